//! Drives a [`Bolt`].

use std::sync::atomic::Ordering;

use super::{Instance, Writer, config};
use crate::{
    Bolt, Commit, Context, End, EventTime, KeyRef, Output, Result, State, Timestamp, Tuples, Value,
    abi,
};

struct Driven<B>(B);

pub(super) fn open<B: Bolt>(context: &mut Context<'_>) -> Result<Box<dyn Instance>> {
    Ok(Box::new(Driven(B::prepare(config::parse(&context.config)?, context)?)))
}

impl<B: Bolt> Instance for Driven<B> {
    fn execute(&mut self, input: Tuples<'_>, writer: Writer<'_>) -> Result {
        let left = writer.cursor().load(Ordering::Relaxed) as usize..input.rows.len();
        let mut out = Output { writer: writer.copying_from(input.rows), origin: 0 };
        self.0.execute_all(input.slice(left), &mut out)
    }

    fn notify(&mut self, event: abi::Event, writer: Writer<'_>) -> Result {
        let (bolt, out) = (&mut self.0, &mut Output { writer, origin: abi::UNANCHORED });
        let flag = event.flag != 0;
        match event.kind {
            abi::EVENT_ACTIVATE => bolt.activate(),
            abi::EVENT_DEACTIVATE => bolt.deactivate(),
            abi::EVENT_TICK => bolt.tick(out),
            abi::EVENT_BEFORE_ACK => bolt.before_ack(out),
            abi::EVENT_FLUSH => bolt.flush(out),
            abi::EVENT_MARKER => bolt.before_marker(out),
            abi::EVENT_FINISH_BATCH => bolt.finish_batch(out),
            abi::EVENT_ADVANCE => bolt.advance(
                EventTime { time: Timestamp::from_micros(event.number), quiet: flag },
                out,
            ),
            abi::EVENT_END => bolt.end(if flag { End::Suspended } else { End::Finished }, out),
            abi::EVENT_WOKEN => bolt.woken(out),
            _ => Ok(()),
        }
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        self.0.state()
    }

    fn look_up(&mut self, key: KeyRef<'_>) -> Result<Value> {
        self.0.look_up(key)
    }

    fn stage(&mut self) -> Result<Vec<u8>> {
        self.0.stage()
    }

    fn commit(&mut self, commit: Commit<'_>) -> Result {
        self.0.commit(commit)
    }

    fn close(&mut self) -> Result {
        self.0.cleanup()
    }
}
