//! The worker process: opens one instance and makes the calls that its host asks for.

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Context;
use gale_plugin_api::hosting::{Desk, Instance, Received};
use gale_plugin_api::{Next, Result, TaskInfo, Timestamp};
use log::LevelFilter;
use rustix::event::{PollFd, PollFlags};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::callbacks::{RemotePort, or_exit};
use super::channel::{Cargo, channel, receive_files};
use super::protocol::{Call, Message, Method, Open, Returned};
use crate::loader::{Loader, Origin, STD};
use crate::logging;

/// How often what a long call has emitted is sent on.
const SHIPPING_PERIOD: Duration = Duration::from_millis(2);

/// The whole of a worker's life. Its standard input is the socket to its host.
pub fn serve() -> anyhow::Result<()> {
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let [side, shared] = receive_files(&socket).context("only a host can start a worker")?;
    // A signal to the whole process group is for the host, which stops its workers in order.
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    die_with_host(socket.try_clone()?)?;

    let mut calls = channel(socket)?;
    let (open, state): (Open, _) = calls.1.receive()?;
    logging::set_task(Some(open.label.into()));
    follow_level(open.log_level);
    let plugin = match &open.library {
        Some((copy, original)) => Loader::open_copy("", copy, original)?.plugin,
        None => Loader::default().load(STD, &Origin::Linked)?.plugin,
    };
    let info: TaskInfo = serde_json::from_str(&open.info)?;
    let desk = Arc::new(Desk::new(plugin, &info.spec).placed_in(map(&shared.into())?));
    let port = Arc::new(RemotePort::new(
        desk.clone(),
        info.inputs.is_empty(),
        calls,
        channel(side.into())?,
    ));
    let opened =
        Instance::open(plugin, &open.entry, &info, &state, Timestamp::now(), desk, port.clone());
    drop(state);
    reply(
        &port,
        opened.as_ref().map(|_| Vec::new()).map_err(Clone::clone),
        Next::Ready,
        (0, false),
    );
    opened.map_or(Ok(()), |instance| make_calls(instance, &port))
}

#[allow(unsafe_code)]
fn map(file: &File) -> std::io::Result<&'static mut [u8]> {
    // SAFETY: the host made the file for this worker, and reads it only once the worker is dead.
    let mapping = unsafe { memmap2::MmapMut::map_mut(file)? };
    Ok(&mut Box::leak(Box::new(mapping))[..])
}

fn die_with_host(socket: UnixStream) -> std::io::Result<()> {
    let watch = move || {
        // With no events asked for, only a hang-up ends the wait.
        while rustix::event::poll(&mut [PollFd::new(&socket, PollFlags::empty())], None).is_err() {}
        signal_hook::low_level::exit(1);
    };
    thread::Builder::new().spawn(watch).map(drop)
}

fn follow_level(level: usize) {
    if let Some(level) = LevelFilter::iter().nth(level).filter(|&level| level != log::max_level()) {
        logging::set_level(level);
    }
}

fn make_calls(mut instance: Instance, port: &Arc<RemotePort>) -> anyhow::Result<()> {
    // Odd during a call.
    let call_number = Arc::new(AtomicU64::new(0));
    let shipper = thread::Builder::new().spawn({
        let (port, call_number) = (port.clone(), call_number.clone());
        move || ship_during_long_calls(&port, &call_number)
    })?;
    let mut input_rows = Received::default();
    loop {
        let (call, bytes): (Call, _) = or_exit(port.receiver.lock().receive());
        follow_level(call.log_level);
        port.allow(call.allowance);
        (instance.transaction.id, instance.transaction.attempt) = call.transaction;
        call_number.fetch_add(1, Ordering::SeqCst);
        shipper.thread().unpark();
        let (mut next, mut progress, nothing) = (Next::Ready, (0, false), |()| Vec::new());
        let outcome = match call.method {
            Method::Next => instance.next_tuples().map(|said| next = said).map(nothing),
            Method::Settled { ids, acked } => instance.settled(&ids, acked).map(nothing),
            Method::Execute { input, source_task, from, end, new_rows } => {
                if new_rows {
                    std::mem::swap(&mut input_rows, &mut port.receiver.lock().received);
                }
                let executed =
                    instance.execute(input, source_task, input_rows.rows().slice(0..end), from);
                progress = (executed.cursor, executed.wrote_state);
                executed.outcome.map(nothing)
            }
            Method::Notify(event) => instance.notify(event).map(nothing),
            Method::Snapshot { full } => instance.snapshot(full),
            Method::LookUp => instance.look_up(&bytes),
            Method::Stage => instance.stage(),
            Method::Commit { transaction, staged_by } => {
                instance.commit(transaction, staged_by, &bytes).map(nothing)
            }
            Method::Close => break,
        };
        call_number.fetch_add(1, Ordering::SeqCst);
        reply(port, outcome, next, progress);
    }
    reply(port, instance.close().map(|()| Vec::new()), Next::Ready, (0, false));
    Ok(())
}

fn reply(
    port: &RemotePort,
    outcome: Result<Vec<u8>>,
    next: Next,
    (cursor, wrote_state): (usize, bool),
) {
    let outcome = port.ship().and(outcome);
    let (said, metrics) =
        (outcome.as_ref().map(|_| next).map_err(Clone::clone), port.take_metrics());
    let returned = Message::Returned(Returned { outcome: said, cursor, wrote_state, metrics });
    or_exit(
        port.sender.lock().send(&returned, Cargo::bytes(outcome.as_deref().unwrap_or_default())),
    );
}

fn ship_during_long_calls(port: &RemotePort, call_number: &AtomicU64) {
    loop {
        let before = call_number.load(Ordering::SeqCst);
        thread::sleep(SHIPPING_PERIOD);
        match call_number.load(Ordering::SeqCst) {
            now if now != before => {}
            now if now % 2 == 0 => thread::park(),
            _ => {
                port.desk.ask_to_return();
                _ = port.ship();
            }
        }
    }
}
