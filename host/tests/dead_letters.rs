//! The dead letters' file: what is written can be read back, whatever happened to the file between.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use gale_host::state::{DeadLetters, Letter};
use gale_plugin_api::{MAX_DEPTH, RowBuf, Timestamp, Value};

fn letter(value: impl Into<Value>) -> Letter {
    Letter {
        component: "parse".into(),
        from: "lines".into(),
        stream: "default".into(),
        source_task: 3,
        fields: vec!["line".into()],
        row: RowBuf::of(value.into()),
        reason: "it is\nnot \"JSON\"".into(),
        attempts: 5,
    }
}

fn file() -> (tempfile::TempDir, DeadLetters) {
    let directory = tempfile::tempdir().unwrap();
    let letters = DeadLetters::new(DeadLetters::default_path(&directory.path().join("new")));
    (directory, letters)
}

fn values(letters: &DeadLetters) -> Vec<Value> {
    let filed = letters.withdraw().unwrap().read().unwrap();
    filed.iter().map(|it| it.letter.row.rows().row(0).get(0).unwrap().into()).collect()
}

#[test]
fn every_value_comes_back_with_its_type() {
    let map = |pairs: &[(&str, Value)]| {
        Value::Map(pairs.iter().map(|(name, value)| (name.to_string(), value.clone())).collect())
    };
    let deep = |key| (0..MAX_DEPTH).fold(Value::from("\""), |inner, _| map(&[(key, inner)]));
    let written = [
        Value::Null,
        true.into(),
        i64::MIN.into(),
        1.0.into(),
        (-0.0).into(),
        1e300.into(),
        f64::NAN.into(),
        f64::NEG_INFINITY.into(),
        "1970-01-01T00:00:00Z\r\n\0".into(),
        Value::Bytes(vec![0, 0xff, b'\n']),
        Timestamp::from_micros(1_700_000_000_123_456).into(),
        Timestamp::MAX.into(),
        vec![Value::Bytes(vec![]), Value::List(vec![]), map(&[])].into(),
        map(&[("z", 1.into()), ("a", Timestamp::from_micros(-1).into())]),
        map(&[("$bytes", "AA==".into())]),
        map(&[("twice", 1.into()), ("twice", 2.into())]),
        deep("a"),
        deep("$a"),
    ];
    let (_directory, letters) = file();
    letters.append(&written.clone().map(letter)).unwrap();
    // As text, since NaN is not equal to itself.
    assert_eq!(format!("{:?}", values(&letters)), format!("{written:?}"));
}

#[test]
fn the_file_appears_with_the_first_letter_private_and_plain() {
    let (_directory, letters) = file();
    letters.append(&[]).unwrap();
    assert!(!letters.path().parent().unwrap().exists());
    letters.append(&[letter("{oops")]).unwrap();

    let mode = |path| fs::metadata::<&std::path::Path>(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(letters.path()), mode(letters.path().parent().unwrap())), (0o600, 0o700));
    let line: serde_json::Value =
        serde_json::from_slice(&fs::read(letters.path()).unwrap()).unwrap();
    assert_eq!((&line["tuple"]["line"], &line["attempts"]), (&"{oops".into(), &5.into()));
    assert!(line["time"].as_str().unwrap().parse::<Timestamp>().is_ok());
}

#[test]
fn a_letter_torn_at_any_byte_is_cut_off_by_the_next() {
    let (_directory, letters) = file();
    letters.append(&[letter("first"), letter("törn")]).unwrap();
    let whole = fs::read(letters.path()).unwrap();
    let second = whole.iter().position(|&byte| byte == b'\n').unwrap() + 1;
    for end in second..whole.len() - 1 {
        fs::write(letters.path(), &whole[..end]).unwrap();
        letters.append(&[letter("next")]).unwrap();
        assert_eq!(values(&letters), ["first".into(), "next".into()], "cut at {end}");
    }
}

#[test]
fn an_edited_file_is_read_and_a_broken_line_is_named() {
    let (_directory, letters) = file();
    letters.append(&[letter(1), letter(2)]).unwrap();
    let text = fs::read_to_string(letters.path()).unwrap();
    let edited = format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n\r\n"));
    fs::write(letters.path(), edited).unwrap();
    assert_eq!(values(&letters), [1.into(), 2.into()]);

    fs::write(letters.path(), format!("{text}a note")).unwrap();
    let error = letters.withdraw().unwrap().read().err().unwrap();
    assert!(error.to_string().contains("dead-letters.jsonl:3 is not a dead letter"), "{error}");
    assert!(fs::read_to_string(letters.path()).unwrap().contains("a note"));
}

#[test]
fn taking_letters_out_loses_none_that_come_meanwhile() {
    let (_directory, letters) = file();
    letters.append(&[letter(-1)]).unwrap();
    let mut taken = Vec::new();
    std::thread::scope(|scope| {
        let letters = &letters;
        let writers = [0..40, 40..80].map(|numbers| {
            scope.spawn(move || numbers.for_each(|n| letters.append(&[letter(n)]).unwrap()))
        });
        while writers.iter().any(|writer| !writer.is_finished()) {
            let withdrawal = letters.withdraw().unwrap();
            assert!(letters.withdraw().is_err());
            let filed = withdrawal.read().unwrap();
            letters.remove(&filed.iter().map(|it| it.mark).collect::<Vec<_>>()).unwrap();
            taken.extend(filed);
        }
    });
    assert_eq!(taken.len() + values(&letters).len(), 81);
}

#[test]
fn wrapped_text_cannot_nest_past_the_limit() {
    let wrap = |inner: String, _| {
        let escaped = inner.replace('\\', r"\u005c").replace('"', r"\u0022");
        format!(r#"{}{{"$json":"{escaped}"}}{}"#, "[".repeat(100), "]".repeat(100))
    };
    let (_directory, letters) = file();
    letters.append(&[letter("here")]).unwrap();
    let line = fs::read_to_string(letters.path()).unwrap();
    fs::write(letters.path(), line.replace("\"here\"", &(0..150).fold("1".into(), wrap))).unwrap();
    let error = letters.withdraw().unwrap().read().err().unwrap();
    assert!(format!("{error:#}").contains("at most 128 deep"), "{error:#}");
}

#[test]
fn a_mutated_file_is_read_or_its_line_is_named() {
    let (_directory, letters) = file();
    let twice =
        Value::Map(vec![("a".into(), f64::NAN.into()), ("a".into(), Value::Bytes(vec![1]))]);
    let deep = (0..40).fold(Value::from(Timestamp::MAX), |inner, _| vec![inner].into());
    letters.append(&[twice, deep, Timestamp::from_micros(1).into()].map(letter)).unwrap();
    // Their times and ids differ in each run, and a seed would not repeat.
    let line = |line: &str| {
        let mut json: serde_json::Value = line.parse().unwrap();
        (json["time"], json["id"]) = ("".into(), "".into());
        format!("{json}\n")
    };
    let samples: Vec<_> = fs::read_to_string(letters.path()).unwrap().lines().map(line).collect();
    gale_tests::mutate(&samples, 100, |bytes| {
        fs::write(letters.path(), bytes).unwrap();
        let read = letters.withdraw().unwrap().read();
        read.inspect_err(|error| assert!(error.to_string().contains("jsonl:"), "{error}")).is_ok()
    });
}
