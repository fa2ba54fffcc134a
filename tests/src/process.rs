//! A child process whose output can be waited on.

use std::os::unix::fs::FileExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

pub use rustix::process::Signal;

/// Long enough for a loaded machine. It only ever ends a test that has failed.
const PATIENCE: Duration = Duration::from_secs(120);

/// Waits until `happened` says so, and panics with `describe()` if it never does.
#[track_caller]
pub fn wait_until(mut happened: impl FnMut() -> bool, describe: impl FnOnce() -> String) {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(1));
    while !happened() {
        if start.elapsed() > PATIENCE {
            panic!("gave up waiting: {}", describe());
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(20));
    }
}

/// A running process. Dropping it kills it.
pub struct Running {
    /// The process.
    pub child: Child,
    stdout: std::fs::File,
    stderr: std::fs::File,
}

/// What a process left.
#[derive(Debug)]
pub struct Finished {
    /// Its exit status, or `None` if a signal killed it.
    pub status: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

fn contents(file: &std::fs::File) -> String {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    String::from_utf8_lossy(&bytes).into()
}

impl Running {
    /// Starts a command, keeping its output.
    pub fn start(mut command: Command) -> Self {
        let (stdout, stderr) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
        command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    /// Its standard output so far.
    pub fn stdout(&self) -> String {
        contents(&self.stdout)
    }

    /// Its standard error so far.
    pub fn stderr(&self) -> String {
        contents(&self.stderr)
    }

    /// Waits until either output holds this text.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> &Self {
        self.wait_until(text, || self.stderr().contains(text) || self.stdout().contains(text))
    }

    /// Waits until `happened` says so.
    #[track_caller]
    pub fn wait_until(&self, what: &str, happened: impl FnMut() -> bool) -> &Self {
        wait_until(happened, || format!("{what}\n{}", self.stderr()));
        self
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal)
            .unwrap();
    }

    /// Sends it a signal and waits for its end.
    #[track_caller]
    pub fn stop(self, signal: Signal) -> Finished {
        self.signal(signal);
        self.wait()
    }

    /// Waits for its end.
    #[track_caller]
    pub fn wait(mut self) -> Finished {
        wait_until(
            || self.child.try_wait().unwrap().is_some(),
            || format!("an exit\n{}", contents(&self.stderr)),
        );
        Finished {
            status: self.child.wait().unwrap().code(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Finished {
    /// Asserts its exit status.
    #[track_caller]
    pub fn exited(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        self
    }

    /// Asserts that its standard error holds this text.
    #[track_caller]
    pub fn said(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    /// The lines of its standard output, sorted.
    pub fn sorted_lines(&self) -> Vec<&str> {
        let mut lines: Vec<_> = self.stdout.lines().collect();
        lines.sort_unstable();
        lines
    }
}
