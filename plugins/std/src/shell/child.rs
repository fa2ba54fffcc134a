//! A child process, whose pipes never block for longer than they are told to.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::multilang::{Frames, frame};

/// How long a child has to exit once it is told to, or has closed its output.
const GRACE: Duration = Duration::from_secs(2);
/// How often a silent child is checked for an exit that its own children's pipes would hide.
const LONGEST_WAIT: Duration = Duration::from_millis(250);
const KEPT_LINES: usize = 20;
const MAX_LINE_BYTES: u64 = 4096;

/// A running program. Dropping it ends it, with all that it started.
pub struct Child {
    process: std::process::Child,
    stdin: ChildStdin,
    stdout: ChildStdout,
    frames: Frames,
    unsent: Vec<u8>,
    /// How much of `unsent` has gone after all.
    sent: usize,
    stderr_tail: Arc<Mutex<VecDeque<String>>>,
    /// Disconnects at the end of its standard error.
    stderr_end: mpsc::Receiver<io::Result<std::process::Child>>,
    /// Keeps alive the thread that started it.
    _leash: mpsc::Sender<()>,
    status: Option<ExitStatus>,
}

impl Child {
    /// Starts a command, and logs its standard error under `label`.
    pub fn spawn(mut command: Command, label: String) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // In a group of its own, it outlasts a Ctrl-C for as long as the drain needs it.
        command.process_group(0);
        die_with_this_thread(&mut command);
        let stderr_tail = Arc::<Mutex<_>>::default();
        let (tail, (started, stderr_end)) = (stderr_tail.clone(), mpsc::channel());
        let (leash, dropped) = mpsc::channel();
        std::thread::Builder::new().name("shell stderr".into()).spawn(move || {
            let mut process = command.spawn();
            let stderr = process.as_mut().ok().and_then(|process| process.stderr.take());
            _ = started.send(process);
            stderr.into_iter().for_each(|stderr| log_lines(stderr, &label, &tail));
            drop(started);
            _ = dropped.recv();
        })?;
        let mut process = stderr_end.recv().map_err(io::Error::other)??;
        let (stdin, stdout) = process.stdin.take().zip(process.stdout.take()).expect("piped");
        rustix::io::ioctl_fionbio(&stdin, true)?;
        Ok(Self {
            process,
            stdin,
            stdout,
            frames: Frames::default(),
            unsent: Vec::new(),
            sent: 0,
            stderr_tail,
            stderr_end,
            _leash: leash,
            status: None,
        })
    }

    /// Queues a message, for [`Self::receive`] to write.
    pub fn send(&mut self, message: &impl Serialize) {
        frame(&mut self.unsent, message);
    }

    /// As [`Self::send`], for a message that is framed already.
    pub fn send_framed(&mut self, message: &[u8]) {
        self.unsent.extend_from_slice(message);
    }

    /// The next message, or `None` at the deadline or once `bell` can be read. The end of the
    /// child is an error of the kind `UnexpectedEof`.
    pub fn receive<T: DeserializeOwned>(
        &mut self,
        deadline: Instant,
        bell: Option<BorrowedFd<'_>>,
    ) -> io::Result<Option<T>> {
        loop {
            self.write_what_fits();
            if let Some(message) = self.frames.take()? {
                return Ok(Some(message));
            }
            let wait = deadline.saturating_duration_since(Instant::now());
            let mut pipes = vec![PollFd::new(&self.stdout, PollFlags::IN)];
            pipes.extend(bell.map(|bell| PollFd::from_borrowed_fd(bell, PollFlags::IN)));
            if !self.unsent.is_empty() {
                pipes.push(PollFd::new(&self.stdin, PollFlags::OUT));
            }
            let timeout = Timespec::try_from(wait.min(LONGEST_WAIT)).ok();
            let ready = rustix::io::retry_on_intr(|| poll(&mut pipes, timeout.as_ref()))?;
            let is_ready = |index: usize| !pipes[index].revents().is_empty();
            let (readable, rung) = (is_ready(0), bell.is_some() && is_ready(1));
            if readable && !self.frames.fill(&mut self.stdout)? || ready == 0 && self.has_exited() {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            if rung || wait.is_zero() {
                return self.frames.take();
            }
        }
    }

    /// A child that reads no more shows that by its exit or its silence, so errors can be dropped.
    fn write_what_fits(&mut self) {
        while self.sent < self.unsent.len() {
            match self.stdin.write(&self.unsent[self.sent..]) {
                Ok(count) => self.sent += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(_) => break,
            }
        }
        self.unsent.clear();
        self.sent = 0;
    }

    /// It is left unreaped, so that no other process can take its id, which also names its group.
    fn has_exited(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(process::waitid(WaitId::Pid(Pid::from_child(&self.process)), options), Ok(None))
    }

    /// Gives it a moment to exit, and then kills what is left of its group.
    pub fn finish(&mut self) -> Option<ExitStatus> {
        let deadline = Instant::now() + GRACE;
        while !self.has_exited() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.kill();
        self.status
    }

    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.status = self.process.wait().ok();
        _ = self.stderr_end.recv_timeout(GRACE);
    }

    fn signal(&self, signal: Signal) {
        if self.status.is_none() {
            _ = process::kill_process_group(Pid::from_child(&self.process), signal);
        }
    }

    /// The last lines of its standard error.
    pub fn stderr(&self) -> String {
        let mut lines = self.stderr_tail.lock().unwrap_or_else(PoisonError::into_inner);
        lines.make_contiguous().join("\n")
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.signal(Signal::TERM);
        self.finish();
    }
}

/// Has the kernel kill the child when the thread that starts it ends, however the host does.
#[allow(unsafe_code)]
fn die_with_this_thread(command: &mut Command) {
    let hook = || Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?);
    // SAFETY: between fork and exec, the hook makes one system call and allocates nothing.
    unsafe { command.pre_exec(hook) };
}

fn log_lines(stderr: ChildStderr, label: &str, tail: &Mutex<VecDeque<String>>) {
    let (mut stderr, mut bytes) = (BufReader::new(stderr), Vec::new());
    while let Ok(1..) = (&mut stderr).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes) {
        let line = String::from_utf8_lossy(bytes.trim_ascii_end()).into_owned();
        bytes.clear();
        log::info!("{label}: {line}");
        let mut tail = tail.lock().unwrap_or_else(PoisonError::into_inner);
        if tail.len() == KEPT_LINES {
            tail.pop_front();
        }
        tail.push_back(line);
    }
}
