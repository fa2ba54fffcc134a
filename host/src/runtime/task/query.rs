//! Reads the state of another bolt's tasks. They answer between two calls, ahead of their queues.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, RecvTimeoutError};
use gale_plugin_api::hosting::{pack_key, unpack_keys};
use gale_plugin_api::{Error, Result, RowBuf, pack, unpack};

use crate::plan::{Component, task_for};
use crate::runtime::outlet::Seat;
use crate::runtime::shared::{Env, Order};

/// How often a wait for an answer looks for a halt.
const RECHECK: Duration = Duration::from_millis(50);

/// One encoded value for each key.
pub(super) fn query(seat: &Seat, keys: &[u8]) -> Result<Vec<u8>> {
    let (env, own) = (&seat.env, seat.component());
    let (Some(query), Some(function)) = (&own.spec.queries, &own.function) else {
        return Err(Error::fatal("it makes a query, but declares none"));
    };
    let target = env.plan.components.iter().find(|it| it.name == query.component);
    let target = target.expect("a plan has the components that it queries");
    let blame = |reason: &str| Error::fail(format_args!("querying `{}`: {reason}", target.name));

    let (mut owners, mut shares) = (Vec::new(), BTreeMap::<u32, Vec<u8>>::new());
    let (placement, mut row) = (target.placement(), RowBuf::default());
    for key in unpack_keys(keys) {
        let key = key?;
        row.set(key);
        if row.rows().width() != query.key.len() {
            return Err(Error::fatal(format_args!("a key must have the fields {:?}", query.key)));
        }
        let owner = owner(target, &placement, &row);
        pack_key(key, shares.entry(owner).or_default());
        owners.push(owner);
    }

    let asked: Vec<_> =
        shares.into_iter().map(|(task, keys)| (task, ask(env, task, keys))).collect();
    let (start, mut answers) = (Instant::now(), BTreeMap::new());
    for (task, answer) in asked {
        let is_in_time = || start.elapsed() < function.timeout.0 && !env.is_halted();
        answers.insert(task, wait(&answer, is_in_time).map_err(|reason| blame(&reason))?);
    }

    let mut answers: BTreeMap<_, _> = answers.iter().map(|(task, it)| (task, unpack(it))).collect();
    let mut values = Vec::new();
    for owner in owners {
        let value = answers.get_mut(&owner).and_then(Iterator::next);
        pack(value.ok_or_else(|| blame("its answer is malformed"))?, &mut values);
    }
    Ok(values)
}

/// The id of the task that gets the tuples with this key.
fn owner(target: &Component, placement: &[usize], key: &RowBuf) -> u32 {
    let index = match placement {
        [] => 0,
        fields => task_for(key.rows().row(0).hash(fields), target.tasks.len()),
    };
    target.tasks.start + index as u32
}

type Answer = Result<Vec<u8>, String>;

fn ask(env: &Env, task: u32, keys: Vec<u8>) -> Receiver<Answer> {
    let (mailbox, (values, answer)) = (env.mailbox(task), channel::bounded(1));
    mailbox.orders.push(Order::LookUp { keys, values });
    mailbox.bell.ring();
    answer
}

fn wait(answer: &Receiver<Answer>, is_in_time: impl Fn() -> bool) -> Answer {
    loop {
        match answer.recv_timeout(RECHECK) {
            Ok(answer) => return answer,
            Err(RecvTimeoutError::Timeout) if is_in_time() => {}
            Err(_) => return Err("it does not answer".into()),
        }
    }
}
