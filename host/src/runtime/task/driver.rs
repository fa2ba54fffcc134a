//! A task's instance, in this process or in a worker.

use std::sync::Arc;

use gale_plugin_api::hosting::{Event, Executed, Instance};
use gale_plugin_api::{Next, Result, Rows, Timestamp, Transaction};

use super::Station;
use crate::isolate::{Crash, Worker};
use crate::runtime::outlet::Seat;

pub enum Driver {
    Local(Instance),
    Isolated(Box<Worker>),
}

macro_rules! either {
    ($driver:expr, $instance:ident => $call:expr) => {
        match $driver {
            Driver::Local($instance) => $call,
            Driver::Isolated($instance) => $call,
        }
    };
}

impl Driver {
    pub fn open(station: &Arc<Station>, seat: &Seat, state: &[u8]) -> Result<Self> {
        let (component, desk, port) = (seat.component(), station.desk.clone(), station.clone());
        let mut info = seat.env.plan.task_info(seat.component, seat.index, seat.env.run_id);
        info.replaying = seat.env.services.replaying;
        info.may_write_behind &= !info.replaying;
        if component.isolate {
            return Ok(Self::Isolated(Box::new(Worker::open(
                component, &info, state, desk, port,
            )?)));
        }
        Instance::open(
            component.library.plugin,
            &component.entry,
            &info,
            state,
            Timestamp::now(),
            desk,
            port,
        )
        .map(Self::Local)
    }

    pub fn take_crash(&mut self) -> Option<Crash> {
        if let Self::Isolated(worker) = self { worker.take_crash() } else { None }
    }

    pub fn set_transaction(&mut self, transaction: Transaction) {
        either!(self, it => it.transaction = transaction);
    }

    pub fn next_tuples(&mut self) -> Result<Next> {
        either!(self, it => it.next_tuples())
    }

    pub fn settled(&mut self, ids: &[u64], acked: bool) -> Result {
        either!(self, it => it.settled(ids, acked))
    }

    pub fn execute(
        &mut self,
        input: usize,
        source_task: u32,
        rows: Rows<'_>,
        from: usize,
    ) -> Executed {
        either!(self, it => it.execute(input, source_task, rows, from))
    }

    pub fn notify(&mut self, event: Event) -> Result {
        either!(self, it => it.notify(event))
    }

    pub fn snapshot(&mut self, full: bool) -> Result<Vec<u8>> {
        either!(self, it => it.snapshot(full))
    }

    pub fn look_up(&mut self, keys: &[u8]) -> Result<Vec<u8>> {
        either!(self, it => it.look_up(keys))
    }

    pub fn stage(&mut self) -> Result<Vec<u8>> {
        either!(self, it => it.stage())
    }

    pub fn commit(&mut self, transaction: u64, staged_by: u32, staged: &[u8]) -> Result {
        either!(self, it => it.commit(transaction, staged_by, staged))
    }

    pub fn close(self) -> Result {
        either!(self, it => it.close())
    }
}
