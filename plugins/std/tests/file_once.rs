//! `std.file` on files that are finished.

use std::fs;
use std::io::Write;

use gale_plugin_api::prelude::*;
use gale_plugin_api::testing::*;
use gale_plugin_api::{Progress, Source};
use gale_std::PLUGIN;
use tempfile::{TempDir, tempdir};

fn file(directory: &TempDir, glob: &str, mut config: serde_json::Value) -> Setup<TestSpout> {
    config["path"] = json!(directory.path().join(glob));
    TestSpout::named(&PLUGIN, "file").config(config)
}

/// The lines and the dead letters, with a crash after every `stride` lines.
fn read(bytes: &[u8], config: serde_json::Value, stride: usize) -> Result<(Tuples, Tuples)> {
    let directory = tempdir()?;
    fs::write(directory.path().join("in"), bytes)?;
    let mut spout = file(&directory, "in", config).open()?;
    let (mut lines, mut rejected) = (Vec::new(), Vec::new());
    loop {
        let taken = spout.take(stride)?;
        let is_done = taken.len() < stride;
        lines.extend(taken);
        rejected.extend(spout.rejected());
        if is_done {
            return Ok((lines.into_iter().collect(), rejected.into_iter().collect()));
        }
        spout.finish_batch()?;
        spout.restart()?;
    }
}

fn gzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes)?;
    Ok(packer.finish()?)
}

#[test]
fn a_text_gives_the_same_lines_however_it_was_saved() -> Result {
    let text = "café\n\nlast\n";
    let utf16: Vec<u8> =
        "\u{feff}café\r\n\r\nlast".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = [
        text.into(),
        text.trim_end().into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        format!("\u{feff}{text}").into(),
        [gzip(b"caf")?, gzip("é\n\nlast\n".as_bytes())?].concat(),
        gzip(&utf16)?,
        utf16,
    ];
    for (bytes, stride) in saved.iter().flat_map(|bytes| [(bytes, 1), (bytes, 9)]) {
        assert_eq!(read(bytes, json!({}), stride)?.0, ["café", "", "last"], "{bytes:?}");
    }
    assert_eq!(read(b"caf\xe9", json!({ "encoding": "latin-1" }), 9)?.0, ["café"]);
    assert_eq!(read(b"", json!({}), 9)?.0.len(), 0);
    Ok(())
}

#[test]
fn lines_of_any_length_and_bytes_agree_with_a_plain_split() -> Result {
    let mut random = fastrand::Rng::with_seed(2);
    for max_line in [100, 200_000, 1 << 20] {
        let (mut bytes, mut expected, mut too_long) = (Vec::new(), Vec::new(), 0);
        for _ in 0..1500 {
            let longest = if random.u8(..) < 2 { 400_000 } else { 150 };
            let mut line = "aé".repeat(random.usize(..longest) / 3).into_bytes();
            if random.u8(..) < 8 {
                line.insert(random.usize(..=line.len()), 0xff);
            }
            match String::from_utf8_lossy(&line) {
                text if text.len() > max_line => too_long += 1,
                text => expected.push(text.into_owned()),
            }
            bytes.extend(line);
            bytes.extend(if random.bool() { &b"\n"[..] } else { b"\r\n" });
        }
        let (lines, rejected) = read(&bytes, json!({ "max_line": max_line }), 97)?;
        assert!(lines == expected, "with max_line = {max_line}");
        assert_eq!(rejected.len(), too_long);
    }
    Ok(())
}

#[test]
fn an_over_long_last_line_is_reported_too() -> Result {
    let (lines, rejected) = read(b"short\nmuch too long", json!({ "max_line": "5B" }), 9)?;
    assert_eq!(lines, ["short"]);
    assert_eq!(rejected, ["much "]);
    Ok(())
}

#[test]
fn gzip_that_is_cut_short_gives_its_lines_and_a_dead_letter() -> Result {
    let whole = gzip(b"one\ntwo\n")?;
    let (lines, rejected) = read(&whole[..whole.len() - 4], json!({}), 9)?;
    assert_eq!(lines, ["one", "two"]);
    assert_eq!(rejected.len(), 1);
    Ok(())
}

#[test]
fn records_stay_whole_across_a_restart() -> Result {
    let log = b" stray\nERROR a\n  at f\r\n  at g\nINFO b\nINFO c\n  more";
    for stride in [1, 9] {
        let (records, _) = read(log, json!({ "record_start": r"^\S" }), stride)?;
        assert_eq!(records, [" stray", "ERROR a\n  at f\n  at g", "INFO b", "INFO c\n  more"]);
    }
    Ok(())
}

#[test]
fn each_line_comes_once_through_changes_of_parallelism() -> Result {
    let directory = tempdir()?;
    let expected: Vec<_> = (0..250).map(|number| format!("{number:03}")).collect();
    for (number, lines) in expected.chunks(50).enumerate() {
        fs::write(directory.path().join(format!("{number}.txt")), lines.join("\n"))?;
    }
    let (mut saved, mut lines) = (Vec::new(), Vec::new());
    for (tasks, share) in [(2, 60), (7, 10), (1, 25), (3, 999)] {
        let before = saved.clone();
        for task in 0..tasks {
            let setup = file(&directory, "*.txt", json!({})).task(task, tasks);
            let mut spout = setup.restore(&before).open()?;
            lines.extend(spout.take(share)?);
            spout.finish_batch()?;
            saved.extend(&spout.saved()[before.len()..]);
        }
    }
    assert_eq!(lines.into_iter().collect::<Tuples>().sorted(), expected);
    Ok(())
}

#[test]
fn every_file_has_a_partition_before_any_is_read() -> Result {
    let directory = tempdir()?;
    ["a", "b"].iter().try_for_each(|name| fs::write(directory.path().join(name), "1\n2\n"))?;
    let mut spout = file(&directory, "*", json!({})).open()?;
    assert_eq!(spout.partitions(), [Progress::Behind, Progress::Behind]);
    spout.take(3)?;
    assert_eq!(spout.partitions(), [Progress::Finished, Progress::Behind]);
    Ok(())
}

#[test]
fn a_checkpoint_fits_only_the_same_files() -> Result {
    let directory = tempdir()?;
    let declare = |glob| file(&directory, glob, json!({})).declare();
    assert!(declare("in[1]").unwrap_err().to_string().contains("no file matches"));
    assert!(declare("in").unwrap_err().to_string().contains("no such file"));
    assert!(declare("").unwrap_err().to_string().contains("is a directory"));

    fs::write(directory.path().join("in[1]"), "one\n")?;
    let before = declare("in[1]")?;
    fs::write(directory.path().join("in[1]"), "one\ntwo\n")?;
    let after = declare("in*")?;
    assert_eq!((before.source, &before.finite_input), (Source::Rewinding, &after.finite_input));
    assert_ne!(before.state_shape, after.state_shape);
    Ok(())
}
