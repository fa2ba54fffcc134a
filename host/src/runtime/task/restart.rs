//! What a task does when its worker process dies.

use gale_plugin_api::{Error, Memory, Row};

use super::runner::Runner;
use crate::isolate::Crash;
use crate::runtime::backoff::backoff;
use crate::runtime::shared::{Halt, Setback};

/// The crashes in a row, with no tuple handled, that end the run.
const MAX_IN_A_ROW: u32 = 50;

impl Runner {
    /// Starts another worker, unless what the dead one knew calls for a rollback.
    pub(super) fn survive(&mut self, crash: &Crash, culprit: Option<Row<'_>>) -> Result<(), Halt> {
        let (seat, error) = (self.seat.clone(), Error::fail(&crash.reason));
        let (component, env) = (seat.component(), &seat.env);
        seat.warn(&error);
        let was_active = self.discard();
        // Under exactly-once even a stateless bolt may have kept something for the next marker.
        if env.rules.exactly_once || component.is_checkpointed() || component.is_committer() {
            if !env.plan.durable {
                return Err(seat.fatal(&Error::fatal(format_args!(
                    "{error}, and this run keeps no checkpoint of its state"
                ))));
            }
            seat.stats.failed.add(culprit.is_some().into());
            return Err(Halt::Rollback(match culprit {
                _ if !crash.in_call => Setback::Outage,
                Some(row) => Setback::Tuple(env.services.poison.record(
                    &component.name,
                    row,
                    &error,
                    env.rules.max_attempts,
                )),
                None => Setback::Batch(format!("{}: {error}", seat.label)),
            }));
        }
        match component.function {
            Some(_) => self.station.outlet.lock().fail_request(&error),
            None => self.crashes_in_a_row += 1,
        }
        if self.crashes_in_a_row >= MAX_IN_A_ROW {
            return Err(
                seat.fatal(&Error::fatal(format_args!("{MAX_IN_A_ROW} times in a row, {error}")))
            );
        }
        if component.spec.memory == Memory::Unmanaged {
            seat.warn("restarting it; what it kept in its own memory is lost");
        }
        self.station.outlet.lock().lose_instance(&crash.reason);
        self.sleep(backoff(self.crashes_in_a_row.min(3)))?;
        self.reopen(was_active).map_err(Halt::Fatal)
    }
}
