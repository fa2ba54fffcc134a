//! Drives a [`Spout`].

use super::{Instance, Writer, config};
use crate::{Context, Next, Result, Spout, SpoutOutput, State, abi};

struct Driven<S>(S);

pub(super) fn open<S: Spout>(context: &mut Context<'_>) -> Result<Box<dyn Instance>> {
    Ok(Box::new(Driven(S::open(config::parse(&context.config)?, context)?)))
}

impl<S: Spout> Instance for Driven<S> {
    fn next(&mut self, writer: Writer<'_>) -> Result<Next> {
        let mut out = SpoutOutput { writer, partition: 0, emitted: false };
        loop {
            (out.partition, out.emitted) = (0, false);
            let next = self.0.next_tuple(&mut out)?;
            if next != Next::Ready || !out.emitted || out.flow().should_return() {
                return Ok(next);
            }
        }
    }

    fn settled(&mut self, ids: &[u64], acked: bool) -> Result {
        // Each id gets its callback even if an earlier one goes wrong.
        let mut outcome = Ok(());
        let mut ids = ids.iter();
        while ids.len() > 0 {
            let rest = super::gate::catch(|| {
                ids.try_for_each(|&id| if acked { self.0.ack(id) } else { self.0.fail(id) })
            });
            outcome = outcome.and(rest);
        }
        outcome
    }

    fn notify(&mut self, event: abi::Event, writer: Writer<'_>) -> Result {
        match event.kind {
            abi::EVENT_ACTIVATE => self.0.activate(),
            abi::EVENT_DEACTIVATE => self.0.deactivate(),
            abi::EVENT_FINISH_BATCH => self.0.finish_batch(writer.transaction()),
            abi::EVENT_COMMITTED => self.0.committed(event.number as u64),
            _ => Ok(()),
        }
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        self.0.state()
    }

    fn close(&mut self) -> Result {
        self.0.close()
    }
}
