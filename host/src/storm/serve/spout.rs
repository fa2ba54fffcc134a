//! Serves a spout. Storm tracks its tuples, and those that Storm fails are sent again from here.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::Instant;

use gale_plugin_api::hosting::Event;
use gale_plugin_api::{Guarantee, Next, Result, Tracking};
use gale_std::multilang::{Message, SpoutCommand, SpoutInput};

use super::Task;
use super::wire::FromStorm;

struct Served<'a> {
    task: &'a mut Task,
    /// What the spout last said, and when.
    next: (Next, Instant),
    last_cut: Instant,
    /// Transactions that are cut but not committed, each with the number of its last tuple.
    cuts: VecDeque<(u64, u64)>,
    ended: bool,
}

pub fn serve(task: &mut Task, mut input: FromStorm) -> Result {
    let now = Instant::now();
    let mut spout =
        Served { task, next: (Next::Ready, now), last_cut: now, cuts: [].into(), ended: false };
    while let Some(SpoutInput { command, id }) = input.read()? {
        let number = id.as_u64().unwrap_or(0);
        match command {
            SpoutCommand::Activate => spout.notify(Event::Activate),
            SpoutCommand::Deactivate => spout.notify(Event::Deactivate),
            SpoutCommand::Next => spout.next(),
            SpoutCommand::Ack => spout.ack(number),
            SpoutCommand::Fail => spout.fail(number),
        }?;
        spout.keep_transactions()?;
        spout.task.relay.storm.say(&Message::Sync);
    }
    Ok(())
}

impl Served<'_> {
    fn notify(&mut self, event: Event) -> Result {
        self.task.insist(|spout| spout.notify(event))
    }

    fn next(&mut self) -> Result {
        let relay = self.task.relay.clone();
        let woken = relay.woken.swap(false, Ordering::SeqCst);
        let is_due = match self.next {
            (Next::Ready | Next::BatchEnd, _) => true,
            (Next::Idle(pause), since) => woken || since.elapsed() >= pause,
            (Next::Asleep, _) => woken,
            (Next::Done, _) => false,
        };
        if !is_due {
            return Ok(());
        }
        self.next = (self.task.insist(|spout| spout.next_tuples())?, Instant::now());
        relay.collect(|_| Vec::new())?;
        if relay.info.guarantee == Guarantee::AtMostOnce {
            let numbers: Vec<u64> = relay.book.lock().in_flight.keys().copied().collect();
            numbers.into_iter().try_for_each(|number| self.ack(number))?;
        }
        if matches!(self.next.0, Next::BatchEnd | Next::Done) { self.cut() } else { Ok(()) }
    }

    fn ack(&mut self, number: u64) -> Result {
        let landed = self.task.relay.book.lock().in_flight.remove(&number);
        match landed {
            Some((Tracking::Receipt(id) | Tracking::Replay(id), _)) => {
                self.task.instance.settled(&[id], true)
            }
            _ => Ok(()),
        }
    }

    fn fail(&mut self, number: u64) -> Result {
        let Task { instance, relay, .. } = self.task;
        let failed = relay.book.lock().in_flight.get(&number).cloned();
        match failed {
            Some((Tracking::Replay(id), _)) => {
                relay.book.lock().in_flight.remove(&number);
                self.next.0 = Next::Ready;
                return instance.settled(&[id], false);
            }
            Some((_, emit)) => relay.storm.queue(&Message::Emit(emit)),
            None => {}
        }
        Ok(())
    }

    fn cut(&mut self) -> Result {
        self.notify(Event::FinishBatch)?;
        let Task { instance, relay, .. } = self.task;
        let last_tuple = relay.book.lock().last_number;
        self.cuts.pop_back_if(|cut| cut.1 == last_tuple);
        self.cuts.push_back((instance.transaction.id, last_tuple));
        instance.transaction.id += 1;
        self.last_cut = Instant::now();
        Ok(())
    }

    /// Tells the spout how far its tuples are acked, so that it can move an outside position on.
    fn keep_transactions(&mut self) -> Result {
        if self.last_cut.elapsed() >= self.task.checkpoint_interval {
            self.cut()?;
        }
        let oldest = self.task.relay.book.lock().in_flight.keys().next().copied();
        let is_acked = |cut: &mut (u64, u64)| oldest.is_none_or(|oldest| oldest > cut.1);
        while let Some((transaction, _)) = self.cuts.pop_front_if(is_acked) {
            self.notify(Event::Committed(transaction))?;
        }
        if self.next.0 == Next::Done
            && oldest.is_none()
            && !std::mem::replace(&mut self.ended, true)
        {
            self.task.relay.announce_end();
        }
        Ok(())
    }
}
