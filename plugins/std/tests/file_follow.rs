//! `std.file` with `follow`, through each way in which logs rotate.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use gale_plugin_api::Progress;
use gale_plugin_api::prelude::*;
use gale_plugin_api::testing::*;
use gale_std::PLUGIN;
use tempfile::{TempDir, tempdir};

struct Logs(TempDir);

impl Logs {
    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn append(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result {
        let mut file = File::options().append(true).create(true).open(self.path(name))?;
        Ok(file.write_all(bytes.as_ref())?)
    }

    fn log(&self, name: &str, numbers: Range<u32>) -> Result {
        self.append(name, lines(numbers).iter().flat_map(|line| [line, "\n"]).collect::<String>())
    }

    fn rename(&self, from: &str, to: &str) -> Result {
        Ok(fs::rename(self.path(from), self.path(to))?)
    }

    /// Keeps the time of the last write, as `gzip` does, and the original too.
    fn pack(&self, name: &str) -> Result {
        let file = File::create(self.path(&format!("{name}.gz")))?;
        let mut packer = flate2::write::GzEncoder::new(file, flate2::Compression::fast());
        packer.write_all(&fs::read(self.path(name))?)?;
        Ok(packer.finish()?.set_modified(fs::metadata(self.path(name))?.modified()?)?)
    }

    fn remove(&self, name: &str) -> Result {
        Ok(fs::remove_file(self.path(name))?)
    }

    fn follow(&self, glob: &str, mut config: serde_json::Value) -> Result<TestSpout> {
        (config["path"], config["follow"]) = (json!(self.path(glob)), json!(true));
        TestSpout::named(&PLUGIN, "file").config(config).open()
    }
}

fn lines(numbers: Range<u32>) -> Vec<String> {
    numbers.map(|number| format!("line {number:06}")).collect()
}

/// All that it emits in so many tenths of a second.
fn poll(spout: &mut TestSpout, tenths: u32) -> Result<Tuples> {
    for _ in 0..tenths {
        spout.elapse(Duration::from_millis(100));
        while spout.next_tuple()? == Next::Ready {}
    }
    Ok(spout.emitted())
}

#[test]
fn the_tasks_that_do_not_follow_can_resume_too() -> Result {
    let logs = Logs(tempdir()?);
    logs.log("app.log", 0..3)?;
    let config = json!({ "path": logs.path("app.log"), "follow": true });
    let setup = TestSpout::named(&PLUGIN, "file").config(config);
    let mut first = setup.clone().task(0, 2).open()?;
    assert_eq!(poll(&mut first, 1)?, lines(0..3));
    first.finish_batch()?;
    assert_eq!(setup.task(1, 2).restore(first.saved()).open()?.next_tuple()?, Next::Done);
    Ok(())
}

#[test]
fn a_half_written_line_comes_whole_even_after_a_restart() -> Result {
    let logs = Logs(tempdir()?);
    let mut spout = logs.follow("app.log", json!({}))?;
    logs.append("app.log", b"one\ncaf\xc3")?;
    assert_eq!(poll(&mut spout, 100)?, ["one"]);
    spout.finish_batch()?;
    spout.restart()?;
    logs.append("app.log", b"\xa9\r")?;
    assert_eq!(poll(&mut spout, 100)?.len(), 0);
    logs.append("app.log", "\n")?;
    assert_eq!(poll(&mut spout, 1)?, ["café"]);
    Ok(())
}

#[test]
fn files_that_start_alike_are_each_read() -> Result {
    let logs = Logs(tempdir()?);
    let mut spout = logs.follow("*.log", json!({}))?;
    for name in ["a.log", "b.log", "other.txt"] {
        logs.log(name, 0..1000)?;
    }
    assert_eq!(poll(&mut spout, 1)?.len(), 2000);
    Ok(())
}

#[test]
fn a_first_start_passes_over_what_was_not_asked_for() -> Result {
    let logs = Logs(tempdir()?);
    logs.log("app.log.1", 0..5)?;
    logs.append("app.log", "old\nhalf")?;
    assert_eq!(poll(&mut logs.follow("app.log", json!({}))?, 100)?, ["old"]);

    let mut spout = logs.follow("app.log", json!({ "start": "end" }))?;
    spout.finish_batch()?;
    logs.append("app.log", " a line\n")?;
    logs.pack("app.log.1")?;
    logs.remove("app.log.1")?;
    spout.restart()?;
    assert_eq!(poll(&mut spout, 100)?, ["half a line"]);
    Ok(())
}

#[test]
fn a_renamed_file_is_read_while_its_writer_lingers_and_then_to_its_last_byte() -> Result {
    let logs = Logs(tempdir()?);
    logs.append("app.log", "one\n")?;
    let mut spout = logs.follow("app.log", json!({}))?;
    logs.rename("app.log", "archived")?;
    logs.append("app.log", "two\n")?;
    assert_eq!(poll(&mut spout, 1)?, ["one", "two"]);
    logs.append("archived", "three\nfour")?;
    assert_eq!(poll(&mut spout, 1)?, ["three"]);
    assert_eq!(poll(&mut spout, 100)?, ["four"]);
    let open: Vec<_> =
        spout.partitions().into_iter().filter(|&it| it != Progress::Finished).collect();
    assert_eq!(open, [Progress::CaughtUp]);
    Ok(())
}

#[test]
fn a_truncated_file_is_read_anew_even_if_it_has_outgrown_its_old_length() -> Result {
    for restarts in [false, true] {
        let logs = Logs(tempdir()?);
        logs.log("app.log", 0..1000)?;
        let mut spout = logs.follow("app.log", json!({}))?;
        poll(&mut spout, 1)?;
        spout.finish_batch()?;
        File::create(logs.path("app.log"))?;
        logs.log("app.log", 0..500)?;
        logs.log("app.log", 2000..3000)?;
        if restarts {
            spout.restart()?;
        }
        assert!(poll(&mut spout, 2)? == [lines(0..500), lines(2000..3000)].concat());
    }
    Ok(())
}

#[test]
fn a_record_ends_with_the_next_one_or_with_silence() -> Result {
    let logs = Logs(tempdir()?);
    logs.append("app.log", "INFO a\nERROR b\n  at f\n")?;
    let mut spout = logs.follow("app.log", json!({ "record_start": r"^\S" }))?;
    assert_eq!(poll(&mut spout, 5)?, ["INFO a"]);
    logs.append("app.log", "  at g\n")?;
    assert_eq!(poll(&mut spout, 8)?.len(), 0);
    assert_eq!(poll(&mut spout, 5)?, ["ERROR b\n  at f\n  at g"]);
    Ok(())
}

#[test]
fn more_files_than_it_keeps_open_are_all_followed() -> Result {
    let logs = Logs(tempdir()?);
    let mut spout = logs.follow("*.log", json!({}))?;
    for first in [0, 600] {
        (0..600).try_for_each(|at| logs.log(&format!("{at}.log"), first + at..first + at + 1))?;
        assert!(poll(&mut spout, 7)?.sorted() == lines(first..first + 600));
    }
    Ok(())
}

/// One round of `logrotate`, with the spout given a turn between any two of its steps.
fn rotate(logs: &Logs, by_copy: bool, packs: bool, mut pause: impl FnMut() -> Result) -> Result {
    for (number, suffix) in (1..20).rev().flat_map(|number| [(number, ""), (number, ".gz")]) {
        let name = |number| format!("app.log.{number}{suffix}");
        if logs.path(&name(number)).exists() {
            logs.rename(&name(number), &name(number + 1))?;
        }
    }
    pause()?;
    if by_copy {
        fs::copy(logs.path("app.log"), logs.path("app.log.1"))?;
    } else {
        logs.rename("app.log", "app.log.1")?;
    }
    pause()?;
    File::create(logs.path("app.log"))?;
    if packs {
        pause()?;
        logs.pack("app.log.1")?;
        pause()?;
        logs.remove("app.log.1")?;
    }
    Ok(())
}

#[test]
fn each_line_comes_once_through_any_mix_of_rotations_lag_and_crashes() -> Result {
    for seed in 0..48 {
        let (logs, mut random) = (Logs(tempdir()?), fastrand::Rng::with_seed(seed));
        let (by_copy, packs) = (seed & 1 == 0, seed & 2 == 0);
        let mut spout =
            logs.follow(if seed & 4 == 0 { "app.log" } else { "app.log*" }, json!({}))?;
        spout.finish_batch()?;
        let (mut committed, mut written, mut whims) = (Vec::new(), 0, random.fork());
        let mut pause = || {
            for _ in 0..whims.usize(..3) {
                match whims.usize(..6) {
                    0 => {
                        spout.emitted();
                        spout.restart()?;
                    }
                    1 | 2 => {
                        committed.extend(spout.emitted());
                        spout.finish_batch()?;
                    }
                    _ => {
                        spout.elapse(Duration::from_millis([1, 100, 6000][whims.usize(..3)]));
                        (0..whims.usize(..300)).try_for_each(|_| spout.next_tuple().map(drop))?;
                    }
                }
            }
            Ok(())
        };
        for _ in 0..6 {
            for _ in 0..2 {
                let count = [1, 20, if seed < 8 { 12_000 } else { 400 }][random.usize(..3)];
                logs.log("app.log", written..written + count)?;
                written += count;
                pause()?;
            }
            rotate(&logs, by_copy, packs, &mut pause)?;
        }
        committed.extend(poll(&mut spout, 60)?);
        let seen = committed.into_iter().collect::<Tuples>().sorted();
        let wrong =
            seen.iter().zip(lines(0..written)).find(|(seen, line)| seen[0] != (**line).into());
        assert_eq!((seen.len(), wrong), (written as usize, None), "seed {seed}");
    }
    Ok(())
}
