//! A thread that steps its tasks in turn, and parks when none has anything to do.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use parking_lot::Mutex;

use super::{Station, Step, Task, soonest};
use crate::runtime::shared::{Env, Halt};

thread_local! {
    /// This thread's tasks, each after those that it reads from.
    static TASKS: RefCell<Vec<Arc<Mutex<Task>>>> = const { RefCell::new(Vec::new()) };
    /// The address of the station whose component this thread is calling.
    static RUNNING: Cell<usize> = const { Cell::new(0) };
}

pub struct Executor {
    thread: JoinHandle<()>,
    retired: Arc<AtomicBool>,
}

impl Executor {
    pub fn start(name: &str, tasks: Vec<Arc<Mutex<Task>>>, env: Arc<Env>) -> std::io::Result<Self> {
        let retired = Arc::new(AtomicBool::new(false));
        let flag = retired.clone();
        let thread = thread::Builder::new().name(name.replace('\0', "")).spawn(move || {
            let _alarm = PanicAlarm(env);
            tasks.iter().for_each(|task| {
                task.lock().runner.station.mailbox.bell.hang_on(thread::current())
            });
            TASKS.set(tasks);
            while !flag.load(Ordering::SeqCst) {
                match step_from(0) {
                    Step::Again => {}
                    Step::Rest(None) => thread::park(),
                    Step::Rest(Some(until)) => {
                        thread::park_timeout(until.saturating_duration_since(Instant::now()))
                    }
                }
            }
            TASKS.take();
        })?;
        Ok(Self { thread, retired })
    }

    /// Has the thread end after its current step.
    pub fn retire(&self) {
        self.retired.store(true, Ordering::SeqCst);
        self.thread.thread().unpark();
    }

    pub fn join(self) {
        _ = self.thread.join();
    }
}

fn step_from(first: usize) -> Step {
    TASKS.with_borrow(|tasks| {
        tasks.iter().skip(first).fold(Step::Rest(None), |all, task| {
            match (all, task.lock().step()) {
                (Step::Rest(a), Step::Rest(b)) => Step::Rest(soonest([a, b])),
                _ => Step::Again,
            }
        })
    })
}

/// For a task that waits for room inside a call: its readers may be on this very thread. Returns
/// whether any of them had work.
pub(super) fn step_tasks_after(turn: usize) -> bool {
    matches!(step_from(turn + 1), Step::Again)
}

pub(super) fn running<T>(station: &Station, call: impl FnOnce() -> T) -> T {
    let outer = RUNNING.replace(std::ptr::from_ref(station).addr());
    let result = call();
    RUNNING.set(outer);
    result
}

/// Whether this is the thread that is calling the station's component, not one of the component's own.
pub(super) fn is_running(station: &Station) -> bool {
    RUNNING.get() == std::ptr::from_ref(station).addr()
}

/// Turns a panic in the runtime itself into a failed run rather than a hung one.
struct PanicAlarm(Arc<Env>);

impl Drop for PanicAlarm {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.halt(Halt::Fatal("an executor panicked; this is a bug in Gale".into()));
        }
    }
}
