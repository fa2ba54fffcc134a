//! `std.write` to a regular file: its formats, and what a resume does to the file.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use gale_plugin_api::prelude::*;
use gale_plugin_api::testing::*;
use gale_plugin_api::{Emit, Guarantee};
use gale_std::PLUGIN;
use tempfile::{TempDir, tempdir_in};

struct Out(TempDir);

impl Out {
    /// Not in the system's temporary directory, which may have no extended attributes.
    fn new() -> Result<Self> {
        Ok(Self(tempdir_in(env!("CARGO_TARGET_TMPDIR"))?))
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("out")
    }

    fn read(&self) -> String {
        fs::read_to_string(self.path()).unwrap()
    }

    fn append(&self, text: &str) -> Result {
        let mut file = File::options().append(true).create(true).open(self.path())?;
        Ok(file.write_all(text.as_bytes())?)
    }

    fn writer(&self, mut config: serde_json::Value, guarantee: Guarantee) -> Setup<TestBolt> {
        config["path"] = json!(self.path());
        TestBolt::named(&PLUGIN, "write").config(config).with(|info| info.guarantee = guarantee)
    }

    /// A CSV writer whose last checkpoint has the line `1`.
    fn begun(&self, guarantee: Guarantee) -> Result<TestBolt> {
        let config = json!({ "format": "csv", "mode": "replace" });
        let mut write = self.writer(config, guarantee).input(["n"]).open()?;
        write.send(1)?;
        write.finish_batch()?;
        Ok(write)
    }
}

fn formatted(format: &str, tuple: impl Emit) -> Result<String> {
    let out = Out::new()?;
    let setup = out.writer(json!({ "format": format }), Guarantee::ExactlyOnce);
    setup.input(["a", "b\""]).open()?.send(tuple)?;
    Ok(out.read())
}

#[test]
fn text_stays_text_in_every_format() -> Result {
    let tuple = ("x\t\"y\",\\\n\0", Timestamp::from_millis(1500));
    let time = "1970-01-01T00:00:01.5Z";
    let json = format!(r#"{{"a":"x\t\"y\",\\\n\u0000","b\"":"{time}"}}"#);
    assert_eq!(formatted("jsonl", tuple)?, json + "\n");
    assert_eq!(formatted("tsv", tuple)?, format!("x\\t\"y\",\\\\\\n\0\t{time}\n"));
    assert_eq!(formatted("csv", tuple)?, format!("a,\"b\"\"\"\n\"x\t\"\"y\"\",\\\n\0\",{time}\n"));
    assert_eq!(formatted("text", ("a\tb", 1.0))?, "a\tb 1.0\n");
    assert_eq!(formatted("jsonl", (f64::NAN, None::<i64>))?, "{\"a\":null,\"b\\\"\":null}\n");
    Ok(())
}

#[test]
fn a_formula_is_text_to_a_spreadsheet_and_a_number_is_a_number() -> Result {
    let cells = [
        ("=1+1", "\"'=1+1\""),
        ("@a", "\"'@a\""),
        ("-2+3", "\"'-2+3\""),
        ("a;=1", "\"a;=1\""),
        ("-2", "-2"),
    ];
    for (text, cell) in cells {
        assert_eq!(formatted("csv", (text, -2))?.lines().last(), Some(&*format!("{cell},-2")));
    }
    Ok(())
}

#[test]
fn appending_adds_no_second_header_and_refuses_other_columns() -> Result {
    let out = Out::new()?;
    out.append("\u{feff}n\r\n1")?;
    let writer = || out.writer(json!({ "format": "csv" }), Guarantee::ExactlyOnce);
    writer().input(["n"]).open()?.send(2)?;
    assert_eq!(out.read(), "\u{feff}n\r\n1\n2\n");
    let refusal = writer().input(["m"]).open().map(drop).unwrap_err();
    assert!(refusal.to_string().contains("its header is not `m`"), "{refusal}");
    Ok(())
}

#[test]
fn a_resume_cuts_back_to_the_checkpoint_and_does_not_replace_again() -> Result {
    let out = Out::new()?;
    out.append("from an earlier run\n")?;
    let mut write = out.begun(Guarantee::ExactlyOnce)?;
    for _ in 0..3 {
        write.send(2)?;
        write.restart()?;
    }
    write.send(2)?;
    assert_eq!(out.read(), "n\n1\n2\n");
    Ok(())
}

#[test]
fn at_least_once_cuts_only_a_half_line_and_provisional_totals() -> Result {
    let out = Out::new()?;
    let mut write = out.begun(Guarantee::AtLeastOnce)?;
    write.send_all([2, 333])?;
    File::options().write(true).open(out.path())?.set_len("n\n1\n2\n3".len() as u64)?;
    write.restart()?;
    assert_eq!(out.read(), "n\n1\n2\n");

    write.finish_batch()?;
    write.send(99)?;
    write.notify(gale_plugin_api::hosting::Event::End(End::Suspended))?;
    write.restart()?;
    assert_eq!(out.read(), "n\n1\n2\n");
    Ok(())
}

#[test]
fn what_someone_else_wrote_is_never_cut() -> Result {
    for (before, after) in [("", ""), ("2\n", ""), ("", "2\n")] {
        let out = Out::new()?;
        let mut write = out.begun(Guarantee::ExactlyOnce)?;
        write.send_all(before.lines())?;
        out.append("theirs\n")?;
        write.send_all(after.lines())?;
        write.restart()?;
        assert_eq!(out.read(), format!("n\n1\n{before}theirs\n{after}"));
    }

    let out = Out::new()?;
    let mut write = out.begun(Guarantee::ExactlyOnce)?;
    write.send_all([2, 3, 4])?;
    fs::write(out.path(), "n\nedited\n")?;
    write.restart()?;
    assert_eq!(out.read(), "n\nedited\n");
    Ok(())
}

#[test]
fn a_rotated_or_truncated_file_starts_again_with_its_header() -> Result {
    let out = Out::new()?;
    let mut write = out.begun(Guarantee::ExactlyOnce)?;
    fs::rename(out.path(), out.path().with_extension("1"))?;
    write.send(2)?;
    assert_eq!(out.read(), "n\n2\n");
    File::create(out.path())?;
    write.send(3)?;
    write.finish_batch()?;
    write.send(4)?;
    write.restart()?;
    assert_eq!(out.read(), "n\n3\n");
    assert_eq!(fs::read_to_string(out.path().with_extension("1"))?, "n\n1\n");
    Ok(())
}

#[test]
fn a_full_disk_is_fatal() -> Result {
    let setup = TestBolt::named(&PLUGIN, "write").config(json!({ "path": "/dev/full" }));
    let error = setup.input(["n"]).open()?.send(1).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Fatal);
    assert!(error.to_string().contains("/dev/full: No space left"), "{error}");
    Ok(())
}
