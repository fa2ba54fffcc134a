//! What the tasks of a function do for each request.

use gale_plugin_api::hosting::Event;
use gale_plugin_api::{Error, ErrorKind, FunctionSpec};

use super::Step;
use super::driver::Driver;
use super::runner::{OnFailure, Runner};
use crate::runtime::calls::{Call, CallError};
use crate::runtime::shared::Halt;

impl Runner {
    /// A function's spout takes the next call, if its bolts have room.
    pub(super) fn serve(&self, function: &FunctionSpec) -> Result<Step, Halt> {
        let (env, mut outlet) = (&self.seat.env, self.station.outlet.lock());
        outlet.spout.has_answered = true;
        if outlet.router.room(true) == 0 {
            return Ok(Step::Rest(None));
        }
        let parts = env.plan.components.iter().filter(|it| it.function.as_ref() == Some(function));
        let bolt_tasks = parts.filter(|it| !it.is_spout()).map(|it| it.tasks.len()).sum();
        let Some(call) = env.services.calls.hand_out(&function.name, bolt_tasks) else {
            return Ok(Step::Rest(None));
        };
        outlet.send_request(call).map_err(|error| self.seat.fatal(&error))?;
        Ok(Step::Again)
    }

    /// Makes a call in a function, where a failure is the request's and not the run's.
    pub(super) fn attempt<T>(
        &mut self,
        doing: &str,
        mut call: impl FnMut(&mut Driver) -> Result<T, Error>,
    ) -> Result<Option<T>, Halt> {
        let fails_request = |error: &Error| {
            matches!(error.kind(), ErrorKind::Fail | ErrorKind::Panic | ErrorKind::Reject)
        };
        let outcome = self.insist(doing, OnFailure::Repeat, |instance| match call(instance) {
            Err(error) if !fails_request(&error) => Err(error),
            outcome => Ok(outcome),
        })?;
        Ok(outcome.map_err(|error| self.station.outlet.lock().fail_request(error)).ok())
    }

    /// All of a request has reached a bolt. Returns the reply, if the bolt is the one to give it.
    pub(super) fn finish_request(&mut self, call: &Call) -> Result<Option<String>, Halt> {
        self.notify("finish_batch", Event::FinishBatch)?;
        let replies = self.seat.component().spec.replies;
        let reply = if replies { self.attempt("stage", Driver::stage)? } else { None };
        self.transaction += 1;
        if let Some(reason) = self.station.outlet.lock().take_request_failure() {
            call.end(Err(CallError::Failed(reason)));
        }
        Ok(reply.map(|bytes| String::from_utf8_lossy(&bytes).into()))
    }
}
