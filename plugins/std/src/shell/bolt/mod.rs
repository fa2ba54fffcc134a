//! A bolt that is another program.
//!
//! The task's thread only holds each tuple and posts it to an [`Inbox`]. A [`Keeper`], on a thread
//! of its own, writes tuples ahead of the child's answers, and emits and settles as those come.

mod inbox;
mod keeper;
mod pace;
mod suspects;

use std::sync::Arc;
use std::thread::JoinHandle;

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Guarantee, Row};
use serde::{Serialize, Serializer};

use super::config::Config;
use super::program::Program;
use crate::multilang::{BoltInput, frame};
use inbox::{Inbox, Job};
use keeper::Keeper;

pub struct ShellBolt {
    inbox: Arc<Inbox>,
    keeper: Option<JoinHandle<()>>,
    /// Under at-most-once, children need not ack, so nothing can wait for that.
    tracked: bool,
    last_id: u64,
}

impl Bolt for ShellBolt {
    type Config = Config;

    fn declare(config: &Config, _: &Inputs) -> Result<Spec> {
        if config.end_when_idle.is_some() {
            return Err(Error::config("end_when_idle", "only a spout has this option"));
        }
        config.spec()
    }

    fn prepare(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let inbox = Arc::new(Inbox::new()?);
        let keeper = Keeper::start(Program::new(config, context)?, inbox.clone(), context)?;
        let thread = std::thread::Builder::new().name(format!("{} keeper", context.component));
        let keeper = Some(thread.spawn(|| keeper.run())?);
        Ok(Self { inbox, keeper, tracked: context.guarantee != Guarantee::AtMostOnce, last_id: 0 })
    }

    fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output<'_>) -> Result {
        self.last_id += 1;
        let (mut message, mut digits) = (Vec::new(), itoa::Buffer::new());
        let input = BoltInput {
            id: digits.format(self.last_id).into(),
            comp: Some(tuple.source().component.as_str().into()),
            stream: tuple.source().stream.as_str().into(),
            task: tuple.source_task().into(),
            tuple: Values(tuple.row()),
        };
        frame(&mut message, &input);
        self.inbox.wait_for_room()?;
        self.inbox.post(Job::new(self.last_id, message, self.tracked.then(|| out.hold())));
        Ok(())
    }

    fn before_ack(&mut self, _: &mut Output<'_>) -> Result {
        self.inbox.ring();
        Ok(())
    }

    /// What the child makes of the tuples so far must not fall behind their event time.
    fn before_marker(&mut self, _: &mut Output<'_>) -> Result {
        self.inbox.wait_until_caught_up()
    }

    fn woken(&mut self, _: &mut Output<'_>) -> Result {
        self.inbox.check()
    }

    fn cleanup(&mut self) -> Result {
        self.inbox.close(Error::closed());
        match self.keeper.take().map(JoinHandle::join) {
            Some(Err(_)) => Err(Error::fatal("the thread that keeps the child panicked")),
            _ => Ok(()),
        }
    }
}

struct Values<'a>(Row<'a>);

impl Serialize for Values<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.values())
    }
}
