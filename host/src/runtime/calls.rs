//! Calls of a topology's functions, from the caller's thread to the reply.
//!
//! A function's spout emits each request with a marker behind it, which goes only through that
//! function's bolts. A task that has the marker from all its senders has all of the request, and the
//! call is over once every task has passed it on. No checkpoint or clock has a part in that.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gale_plugin_api::{FunctionSpec, did_you_mean};
use humantime::format_duration;
use parking_lot::{Condvar, Mutex};

use super::{Handle, Phase};

/// Why a call has no reply.
#[derive(Debug, Clone)]
pub enum CallError {
    /// The topology has no such function. The text suggests another.
    Unknown(String),
    /// A bolt gave up on the request, for this reason.
    Failed(String),
    /// The function's timeout passed, with the topology in this phase.
    TimedOut(Duration, Phase),
    /// The topology is stopping.
    Stopping,
    /// Its components were closed with the request under way.
    Interrupted,
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown(text) => f.write_str(text),
            Self::Failed(reason) => write!(f, "the request failed in {reason}"),
            Self::TimedOut(timeout, phase) => {
                write!(f, "no reply within {}; the topology is {phase}", format_duration(*timeout))
            }
            Self::Stopping => f.write_str("the topology is stopping"),
            Self::Interrupted => f.write_str("the topology rolled back or failed meanwhile"),
        }
    }
}

impl std::error::Error for CallError {}

pub struct Call {
    function: String,
    pub args: String,
    progress: Mutex<Progress>,
    ended: Condvar,
}

#[derive(Default)]
struct Progress {
    /// The tasks that have yet to pass its marker, once it has been handed out.
    tasks_left: Option<usize>,
    reply: String,
    outcome: Option<Result<String, CallError>>,
}

impl Call {
    /// A task has done its part. The one that replies has the text.
    pub fn pass(&self, reply: Option<String>) {
        let mut progress = self.progress.lock();
        if let Some(reply) = reply {
            progress.reply = reply;
        }
        progress.tasks_left = progress.tasks_left.map(|left| left - 1);
        if progress.tasks_left == Some(0) {
            let reply = std::mem::take(&mut progress.reply);
            drop(progress);
            self.end(Ok(reply));
        }
    }

    /// The first outcome counts.
    pub fn end(&self, outcome: Result<String, CallError>) {
        self.progress.lock().outcome.get_or_insert(outcome);
        self.ended.notify_one();
    }

    fn is_handed_out(&self) -> bool {
        self.progress.lock().tasks_left.is_some()
    }

    fn wait(&self, timeout: Duration) -> Option<Result<String, CallError>> {
        let mut progress = self.progress.lock();
        self.ended.wait_while_for(&mut progress, |progress| progress.outcome.is_none(), timeout);
        progress.outcome.take()
    }
}

/// The calls whose callers are waiting. They outlast a reload.
#[derive(Default)]
pub struct Calls(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    calls: VecDeque<Arc<Call>>,
    closed: bool,
}

impl Calls {
    fn add(&self, function: &str, args: String) -> Result<Arc<Call>, CallError> {
        let mut queue = self.0.lock();
        if queue.closed {
            return Err(CallError::Stopping);
        }
        let (progress, ended) = Default::default();
        let call = Arc::new(Call { function: function.into(), args, progress, ended });
        queue.calls.push_back(call.clone());
        Ok(call)
    }

    fn remove(&self, call: &Arc<Call>) {
        self.0.lock().calls.retain(|other| !Arc::ptr_eq(other, call));
    }

    /// The next call of a function that has this many bolt tasks.
    pub fn hand_out(&self, function: &str, tasks: usize) -> Option<Arc<Call>> {
        let queue = self.0.lock();
        let call = queue.calls.iter().find(|it| it.function == function && !it.is_handed_out())?;
        call.progress.lock().tasks_left = Some(tasks);
        Some(call.clone())
    }

    /// Ends the calls that have been handed out, since their tasks are gone.
    pub fn interrupt(&self) {
        let queue = self.0.lock();
        let under_way = queue.calls.iter().filter(|call| call.is_handed_out());
        under_way.for_each(|call| call.end(Err(CallError::Interrupted)));
    }

    /// Refuses the calls that have not been handed out, and all later ones.
    pub fn close(&self) {
        let mut queue = self.0.lock();
        queue.closed = true;
        let (under_way, waiting) = queue.calls.drain(..).partition(|call| call.is_handed_out());
        queue.calls = under_way;
        waiting.iter().for_each(|call| call.end(Err(CallError::Stopping)));
    }
}

impl Handle {
    /// The function of this name.
    pub fn function(&self, name: &str) -> Result<FunctionSpec, CallError> {
        let view = self.view.read();
        let known = || view.plan.components.iter().filter_map(|it| it.spec.serves.as_ref());
        known().find(|function| function.name == name).cloned().ok_or_else(|| {
            let hint = did_you_mean(name, known().map(|function| &function.name));
            CallError::Unknown(format!("there is no function `{name}`{hint}"))
        })
    }

    /// Calls a function, and waits for its reply.
    pub fn call(&self, name: &str, args: String) -> Result<String, CallError> {
        let (timeout, start) = (self.function(name)?.timeout.0, Instant::now());
        let call = self.services.calls.add(name, args)?;
        // Looked for only now: a spout that is wired after this finds the call as it starts.
        let spout = {
            let view = self.view.read();
            let mut components = view.plan.components.iter().zip(&view.tasks);
            let found = components
                .find(|(it, _)| it.spec.serves.as_ref().is_some_and(|it| it.name == name));
            found.map(|(_, tasks)| tasks[0].clone())
        };
        spout.iter().for_each(|spout| spout.station.mailbox.bell.ring());
        let outcome = call.wait(timeout);
        self.services.calls.remove(&call);

        if let Some(stats) = spout.map(|spout| spout.stats) {
            match &outcome {
                Some(Ok(_)) => {
                    stats.acked.add(1);
                    stats.latency.record(start.elapsed(), 1);
                }
                Some(Err(_)) => stats.failed.add(1),
                None => stats.timed_out.add(1),
            }
        }
        outcome.unwrap_or_else(|| Err(CallError::TimedOut(timeout, self.view.read().phase)))
    }
}
