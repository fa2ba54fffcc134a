//! The host's handle on a worker process.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gale_plugin_api::hosting::{Desk, Event, Executed, Port};
use gale_plugin_api::{Error, Next, Result, Rows, TaskInfo, Transaction, abi};
use rustix::fs::MemfdFlags;

use super::callbacks::answer;
use super::channel::{Cargo, Receiver, Sender, channel, send_files};
use super::protocol::{Call, Message, Method, Open, Returned};
use crate::loader::probe::own_program;
use crate::plan::Component;

/// A worker has died.
pub struct Crash {
    /// How, as in "the worker died (signal: 11 (SIGSEGV))".
    pub reason: String,
    /// Whether it was in a call. If not, nothing that it was asked to do is to blame.
    pub in_call: bool,
    /// The input row that it had last started on.
    pub row: usize,
}

/// An instance in another process. Dropping it kills the process.
pub struct Worker {
    process: Child,
    sender: Sender,
    receiver: Receiver,
    /// Holds the worker's `abi::Task`.
    shared: File,
    desk: Arc<Desk>,
    port: Arc<dyn Port>,
    hung_up: Arc<AtomicBool>,
    crash: Option<Crash>,
    /// The transaction that the following calls belong to.
    pub transaction: Transaction,
    /// Where the worker stopped in the rows that it has, and how many those are.
    unfinished: Option<(usize, usize)>,
}

impl Worker {
    /// Starts a process, and opens an instance in it that emits onto `desk`.
    pub fn open(
        component: &Component,
        info: &TaskInfo,
        state: &[u8],
        desk: Arc<Desk>,
        port: Arc<dyn Port>,
    ) -> Result<Self> {
        let mut worker = Self::start(desk, port)
            .map_err(|error| Error::from(error).context("cannot start a worker"))?;
        let open = Open {
            library: component.library.copy.clone().zip(component.library.path.clone()),
            entry: component.entry.clone(),
            info: serde_json::to_string(info)?,
            label: format!("{}[{}]", info.component, info.task_index),
            log_level: log::max_level() as usize,
        };
        worker.exchange(&open, Cargo::bytes(state))?.0.outcome.map(|_| worker)
    }

    fn start(desk: Arc<Desk>, port: Arc<dyn Port>) -> io::Result<Self> {
        let ((ours, theirs), (side, their_side)) = (UnixStream::pair()?, UnixStream::pair()?);
        let shared = File::from(rustix::fs::memfd_create("task", MemfdFlags::CLOEXEC)?);
        shared.set_len(size_of::<abi::Task>() as u64)?;
        send_files(&ours, [their_side.as_fd(), shared.as_fd()])?;
        let ((sender, receiver), (mut answers, mut callbacks)) = (channel(ours)?, channel(side)?);

        let hung_up = Arc::new(AtomicBool::new(false));
        let (its_desk, its_port, flag) = (desk.clone(), port.clone(), hung_up.clone());
        std::thread::Builder::new().spawn(move || {
            while let Ok(callback) = callbacks.receive()
                && answer(&*its_port, &its_desk, callback, callbacks.received.rows(), &mut answers)
                    .is_ok()
            {}
            flag.store(true, Ordering::SeqCst);
            its_port.wake();
        })?;
        let process =
            Command::new(own_program()).arg(super::COMMAND).stdin(OwnedFd::from(theirs)).spawn()?;
        Ok(Self {
            process,
            sender,
            receiver,
            shared,
            desk,
            port,
            hung_up,
            crash: None,
            transaction: Transaction::default(),
            unfinished: None,
        })
    }

    /// How the worker died, if a call has found that it did.
    pub fn take_crash(&mut self) -> Option<Crash> {
        self.crash.take()
    }

    fn call(&mut self, method: Method, cargo: Cargo<'_>) -> Result<(Returned, Vec<u8>)> {
        let transaction = (self.transaction.id, self.transaction.attempt);
        let call = Call {
            method,
            transaction,
            allowance: self.desk.allowance(),
            log_level: log::max_level() as usize,
        };
        self.exchange(&call, cargo)
    }

    fn bytes_from(&mut self, method: Method, cargo: Cargo<'_>) -> Result<Vec<u8>> {
        let (returned, bytes) = self.call(method, cargo)?;
        returned.outcome.map(|_| bytes)
    }

    fn exchange(
        &mut self,
        request: &impl serde::Serialize,
        cargo: Cargo<'_>,
    ) -> Result<(Returned, Vec<u8>)> {
        let in_call = !self.hung_up.load(Ordering::SeqCst);
        let fault = match self.sender.send(request, cargo).and_then(|()| self.await_return()) {
            Ok(returned) => return Ok(returned),
            Err(fault) => fault,
        };
        // It may be alive but talking nonsense. If it is dead, the kill leaves its status as it was.
        _ = self.process.kill();
        let reason = match self.process.wait() {
            _ if fault.kind() == io::ErrorKind::InvalidData => {
                format!("the worker was killed: {fault}")
            }
            Ok(status) => format!("the worker died ({status})"),
            Err(error) => format!("the worker died: {error}"),
        };
        let mut row = [0; 4];
        _ = self.shared.read_exact_at(&mut row, std::mem::offset_of!(abi::Task, cursor) as u64);
        let error = if in_call { Error::fail(&reason) } else { Error::wait(&reason) };
        self.crash = Some(Crash { reason, in_call, row: u32::from_ne_bytes(row) as usize });
        Err(error)
    }

    fn await_return(&mut self) -> io::Result<(Returned, Vec<u8>)> {
        loop {
            match self.receiver.receive()? {
                (Message::Emitted { stream, cursor }, _) => {
                    let put = self.desk.put(self.receiver.received.emitted(stream));
                    put.map_err(|error| {
                        io::Error::new(io::ErrorKind::InvalidData, error.to_string())
                    })?;
                    self.desk.start_at(cursor);
                    self.port.spill();
                }
                (Message::Callback(callback), bytes) => {
                    answer(
                        &*self.port,
                        &self.desk,
                        (callback, bytes),
                        self.receiver.received.rows(),
                        &mut self.sender,
                    )?;
                }
                (Message::Returned(returned), bytes) => {
                    for (name, gauge, value) in &returned.metrics {
                        let metric = self.port.metric(name, *gauge);
                        if *gauge {
                            metric.store(*value, Ordering::Relaxed)
                        } else {
                            _ = metric.fetch_add(*value, Ordering::Relaxed)
                        }
                    }
                    return Ok((returned, bytes));
                }
            }
        }
    }
}

/// The calls of an [`Instance`](gale_plugin_api::hosting::Instance).
#[allow(missing_docs)]
impl Worker {
    pub fn next_tuples(&mut self) -> Result<Next> {
        self.call(Method::Next, Cargo::default())?.0.outcome
    }

    pub fn settled(&mut self, ids: &[u64], acked: bool) -> Result {
        self.bytes_from(Method::Settled { ids: ids.into(), acked }, Cargo::default()).map(drop)
    }

    pub fn execute(
        &mut self,
        input: usize,
        source_task: u32,
        rows: Rows<'_>,
        from: usize,
    ) -> Executed {
        let end = rows.len();
        let new_rows = self.unfinished.take() != Some((from, end));
        let cargo = if new_rows { Cargo::rows(rows) } else { Cargo::default() };
        match self.call(Method::Execute { input, source_task, from, end, new_rows }, cargo) {
            Ok((Returned { outcome, cursor, wrote_state, .. }, _)) => {
                self.unfinished = (outcome.is_ok() && cursor < end).then_some((cursor, end));
                Executed::checked(from..end, cursor, outcome.map(drop), wrote_state)
            }
            Err(error) => Executed { cursor: from, outcome: Err(error), wrote_state: false },
        }
    }

    pub fn notify(&mut self, event: Event) -> Result {
        self.bytes_from(Method::Notify(event), Cargo::default()).map(drop)
    }

    pub fn snapshot(&mut self, full: bool) -> Result<Vec<u8>> {
        self.bytes_from(Method::Snapshot { full }, Cargo::default())
    }

    pub fn look_up(&mut self, keys: &[u8]) -> Result<Vec<u8>> {
        self.bytes_from(Method::LookUp, Cargo::bytes(keys))
    }

    pub fn stage(&mut self) -> Result<Vec<u8>> {
        self.bytes_from(Method::Stage, Cargo::default())
    }

    pub fn commit(&mut self, transaction: u64, staged_by: u32, staged: &[u8]) -> Result {
        self.bytes_from(Method::Commit { transaction, staged_by }, Cargo::bytes(staged)).map(drop)
    }

    pub fn close(mut self) -> Result {
        self.bytes_from(Method::Close, Cargo::default()).map(drop)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
