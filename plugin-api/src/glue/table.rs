//! The functions in a Rust plugin's table. The host keeps the contract in [`abi::Plugin`], which is
//! what every `unsafe` block here rests on.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

use super::gate::{self, answer, nothing};
use super::{Component, Instance, Library, Link, Writer, logger};
use crate::abi::extensions::{Extension, GroupingExtension, LookupExtension, StateExtension};
use crate::abi::{self, Batch, Bytes, Reply, Status, Task};
use crate::component::InputView;
use crate::declare::{Catalog, DEFAULT_STREAM};
use crate::state::{Scope, Section, Sections, Snapshot, unpack_keys};
use crate::{Commit, Context, Error, Result, Rows, TaskInfo, Tuples, pack};

static HOST: OnceLock<&'static abi::Host> = OnceLock::new();

#[inline]
pub(super) fn host() -> &'static abi::Host {
    HOST.get().expect("the host calls `init` first")
}

/// A table that [`export!`](crate::export) made, and which therefore keeps the ABI's contract.
pub struct Exported(abi::Plugin);

impl std::ops::Deref for Exported {
    type Target = abi::Plugin;

    fn deref(&self) -> &abi::Plugin {
        &self.0
    }
}

/// The table of a library's components.
pub const fn table<L: Library>() -> Exported {
    Exported(abi::Plugin {
        abi_version: abi::ABI_VERSION,
        size: size_of::<abi::Plugin>() as u32,
        init: Some(init::<L>),
        catalog: Some(catalog::<L>),
        declare: Some(declare::<L>),
        open: Some(open::<L>),
        next: Some(next),
        settled: Some(settled),
        execute: Some(execute),
        notify: Some(notify),
        close: Some(close),
        extension: Some(extension),
    })
}

/// What `Task::instance` points to.
struct Opened {
    instance: Box<dyn Instance>,
    link: Arc<Link>,
    inputs: Vec<InputView>,
    default_stream: u32,
}

/// The parts of an instance that one call may use.
struct Call<'a> {
    instance: &'a mut dyn Instance,
    inputs: &'a [InputView],
    writer: Writer<'a>,
}

impl<'a> Call<'a> {
    /// # Safety
    /// `batch` must be one that the host lent for this call.
    unsafe fn incoming(&self, batch: *const Batch) -> Tuples<'a> {
        // SAFETY: the host lends only well-formed batches.
        let (batch, rows) = unsafe { (*batch, Rows::from_abi(&*batch)) };
        Tuples {
            first: 0,
            rows,
            view: &self.inputs[batch.input as usize],
            source_task: batch.source_task,
        }
    }
}

/// # Safety
/// `task` and `reply` must be those of the current call on an open instance.
unsafe fn call<T: AsRef<[u8]>>(
    task: *mut Task,
    reply: Reply,
    body: impl FnOnce(Call<'_>) -> Result<T>,
) -> Status {
    logger::follow_level();
    // SAFETY: `open` stored an `Opened`, and calls on it never overlap.
    unsafe {
        let Opened { instance, link, inputs, default_stream } = &mut *(*task).instance.cast();
        link.set_now((*task).now);
        let writer = Writer::new(task, link, *default_stream);
        let status = answer(reply, || body(Call { instance: &mut **instance, inputs, writer }));
        (*task).wrote_state = link.wrote_state().into();
        status
    }
}

fn find<L: Library>(name: &str) -> Result<&'static Component> {
    let found = L::COMPONENTS.iter().find(|component| component.name == name);
    found.ok_or_else(|| Error::fatal(format_args!("this plugin has no component `{name}`")))
}

unsafe extern "C" fn init<L: Library>(host: *const abi::Host) {
    // SAFETY: the host's table lives as long as the process.
    if HOST.set(unsafe { &*host }).is_ok() {
        gate::install_panic_hook();
        logger::install(L::MODULE);
    }
}

unsafe extern "C" fn catalog<L: Library>(reply: Reply) -> Status {
    let describe = || {
        let components = L::COMPONENTS.iter().map(Component::entry).collect();
        Ok(serde_json::to_vec(&Catalog { version: L::VERSION.into(), components })?)
    };
    // SAFETY: the reply is this call's.
    unsafe { answer(reply, describe) }
}

unsafe extern "C" fn declare<L: Library>(component: Bytes, request: Bytes, reply: Reply) -> Status {
    // SAFETY: the arguments are this call's.
    unsafe {
        answer(reply, || {
            let request = serde_json::from_slice(request.get())?;
            Ok(serde_json::to_vec(&(find::<L>(&component.text())?.declare)(&request)?)?)
        })
    }
}

unsafe extern "C" fn open<L: Library>(
    task: *mut Task,
    component: Bytes,
    info: Bytes,
    state: Bytes,
    reply: Reply,
) -> Status {
    // SAFETY: the arguments are this call's, and the link is cut on failure and in `close`.
    unsafe {
        answer(reply, || {
            let link = Arc::new(Link::new(task, serde_json::from_slice(info.get())?));
            let opened = gate::catch(|| start(find::<L>(&component.text())?, &link, state.get()));
            (*task).instance = Box::into_raw(Box::new(opened.inspect_err(|_| link.cut())?)).cast();
            Ok([])
        })
    }
}

fn start(component: &Component, link: &Arc<Link>, saved: &[u8]) -> Result<Opened> {
    let inputs = input_views(&link.info)?;
    let mut context = Context { link, saved, opened: Vec::new() };
    let mut instance = (component.open)(&mut context)?;
    let listed = instance.state();
    if let Some(name) =
        context.opened.iter().find(|name| listed.iter().all(|state| state.name() != *name))
    {
        return Err(Error::fatal(format_args!(
            "state `{name}` is opened, but the `state` method does not list it"
        )));
    }
    for section in Sections::new(saved) {
        let Section { scope, name, changes } = section?;
        // Every task is given a shared state, and it is kept so long as the first one opens it.
        let is_spare = scope == Scope::Shared && link.info.task_index > 0;
        if !is_spare && !changes.is_empty() && context.opened.iter().all(|opened| opened != name) {
            return Err(Error::fatal(format_args!(
                "it does not open the saved state `{name}`, which would be lost"
            )));
        }
    }
    let default_stream = link.stream(DEFAULT_STREAM).unwrap_or(u32::MAX);
    Ok(Opened { instance, link: link.clone(), inputs, default_stream })
}

fn input_views(info: &TaskInfo) -> Result<Vec<InputView>> {
    let view = |(index, input): (usize, &crate::Input)| {
        let key = info.spec.key_of(index).unwrap_or(&input.grouped_by);
        let key = key.iter().map(|field| input.position(field)).collect::<Result<_>>()?;
        Ok(InputView { index, input: input.clone(), key })
    };
    info.inputs.iter().enumerate().map(view).collect()
}

unsafe extern "C" fn next(task: *mut Task, next: *mut abi::Next, reply: Reply) -> Status {
    // SAFETY: the arguments are this call's.
    unsafe {
        call(task, reply, |call| {
            call.instance.next(call.writer).map(|when| next.write(when.to_abi())).map(nothing)
        })
    }
}

unsafe extern "C" fn settled(
    task: *mut Task,
    ids: *const u64,
    count: usize,
    verdict: Status,
    reply: Reply,
) -> Status {
    // SAFETY: the arguments are this call's.
    unsafe {
        call(task, reply, |call| {
            call.instance.settled(abi::slice(ids, count), verdict == abi::OK).map(nothing)
        })
    }
}

unsafe extern "C" fn execute(task: *mut Task, batch: *const Batch, reply: Reply) -> Status {
    // SAFETY: the arguments are this call's.
    unsafe {
        call(task, reply, |call| {
            let input = call.incoming(batch);
            call.instance.execute(input, call.writer).map(nothing)
        })
    }
}

unsafe extern "C" fn notify(task: *mut Task, event: abi::Event, reply: Reply) -> Status {
    // SAFETY: the arguments are this call's.
    unsafe { call(task, reply, |call| call.instance.notify(event, call.writer).map(nothing)) }
}

unsafe extern "C" fn close(task: *mut Task, reply: Reply) -> Status {
    // SAFETY: `open` stored a boxed `Opened`, and this is the last call on it.
    unsafe {
        let Opened { mut instance, link, .. } = *Box::from_raw((*task).instance.cast());
        let status = answer(reply, move || instance.close().map(nothing));
        link.cut();
        status
    }
}

unsafe extern "C" fn extension(name: Bytes, revision: u32) -> *const c_void {
    static STATE: StateExtension = StateExtension { snapshot, stage, commit };
    static GROUPING: GroupingExtension = GroupingExtension { choose };
    static LOOKUP: LookupExtension = LookupExtension { look_up };
    // SAFETY: the name is this call's.
    let name = unsafe { name.get() };
    let found = STATE.offer(name, revision).or(GROUPING.offer(name, revision));
    found.or(LOOKUP.offer(name, revision)).unwrap_or_default()
}

unsafe extern "C" fn snapshot(task: *mut Task, full: u32, reply: Reply) -> Status {
    let save = |call: Call<'_>| {
        let mut snapshot = Snapshot::default();
        call.instance
            .state()
            .into_iter()
            .try_for_each(|state| state.save(full != 0, &mut snapshot))?;
        Ok(snapshot.into_bytes())
    };
    // SAFETY: the arguments are this call's.
    unsafe { call(task, reply, save) }
}

unsafe extern "C" fn stage(task: *mut Task, reply: Reply) -> Status {
    // SAFETY: the arguments are this call's.
    unsafe { call(task, reply, |call| call.instance.stage()) }
}

unsafe extern "C" fn commit(
    task: *mut Task,
    transaction: u64,
    staged_by: u32,
    staged: Bytes,
    reply: Reply,
) -> Status {
    // SAFETY: the arguments are this call's.
    unsafe {
        call(task, reply, |call| {
            let run = call.writer.link.info.run_id;
            call.instance
                .commit(Commit { run, transaction, staged_by, staged: staged.get() })
                .map(nothing)
        })
    }
}

unsafe extern "C" fn choose(task: *mut Task, batch: *const Batch, reply: Reply) -> Status {
    // SAFETY: the arguments are this call's.
    unsafe {
        call(task, reply, |call| {
            let input = call.incoming(batch);
            call.instance.choose(input, call.writer.link.info.task_count)
        })
    }
}

unsafe extern "C" fn look_up(task: *mut Task, keys: Bytes, reply: Reply) -> Status {
    // SAFETY: the arguments are this call's.
    unsafe {
        call(task, reply, |call| {
            let mut values = Vec::new();
            for key in unpack_keys(keys.get()) {
                pack(call.instance.look_up(key?)?, &mut values);
            }
            Ok(values)
        })
    }
}
