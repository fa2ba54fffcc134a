//! `redis.count`: counts in memory, and adds to Redis together with the transaction's id.

use gale_connector::{Names, render};
use gale_plugin_api::prelude::*;
use gale_plugin_api::{Commit, Delivery, Fields, Guarantee, KeyMap, pack, unpack};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::server::Server;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// As `redis://USER:PASSWORD@HOST:PORT/DATABASE`, or `rediss://` for TLS.
    url: String,
    /// The hash that holds the counts. They add to what is there.
    hash: String,
    /// The fields to count by. One names the hash's field as it is, and several as a JSON array.
    /// With none, the hash's one field is `count`.
    #[serde(default)]
    by: Names,
}

pub struct Count {
    server: Server,
    hash: String,
    component: String,
    by: Fields,
    counts: KeyMap<i64>,
    /// Without exactly-once, a tuple is counted in Redis before it is acked.
    direct: Option<Direct>,
}

/// Numbers direct writes, so that one whose reply was lost is not made twice.
struct Direct {
    writer: String,
    /// Rises from one process to the next, since it starts at the time.
    sequence: u64,
}

impl Bolt for Count {
    type Config = Config;

    fn declare(config: &Config, inputs: &Inputs) -> Result<Spec> {
        Server::parse(&config.url)?;
        inputs.require("by", &*config.by)?;
        // Counts are state, which makes exactly-once the default. They add up, so need no key.
        Ok(Spec::sink().managed().delivery(Delivery::Committed))
    }

    fn prepare(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let direct = (context.guarantee != Guarantee::ExactlyOnce).then(|| Direct {
            writer: format!("{}:{}:{}:direct", context.run_id, context.component, context.task_id),
            sequence: Timestamp::now().micros() as u64,
        });
        Ok(Self {
            server: Server::open(&config.url, &config.hash, "hash")?,
            hash: config.hash,
            component: context.component.clone(),
            by: context.fields(&config.by)?,
            counts: KeyMap::new(),
            direct,
        })
    }

    #[inline]
    fn execute(&mut self, tuple: Tuple<'_>, _: &mut Output<'_>) -> Result {
        *self.counts.entry(tuple.select(&self.by)) += 1;
        Ok(())
    }

    fn before_ack(&mut self, _: &mut Output<'_>) -> Result {
        let Some(Direct { writer, sequence }) = &self.direct else { return Ok(()) };
        let (writer, sequence) = (writer.clone(), *sequence);
        self.add(&writer, sequence, &self.packed())?;
        self.counts.clear();
        self.direct = Some(Direct { writer, sequence: sequence + 1 });
        Ok(())
    }

    fn stage(&mut self) -> Result<Vec<u8>> {
        let staged = self.packed();
        self.counts.clear();
        Ok(staged)
    }

    fn commit(&mut self, commit: Commit<'_>) -> Result {
        let writer = format!("{}:{}:{}", commit.run, self.component, commit.staged_by);
        self.add(&writer, commit.transaction, commit.staged)
    }
}

impl Count {
    /// Each field of the hash, and what to add to it.
    fn packed(&self) -> Vec<u8> {
        let (mut packed, mut field) = (Vec::new(), Vec::new());
        for (key, count) in self.counts.iter() {
            field.clear();
            match key.values().next() {
                Some(_) => render::key(key.values(), &mut field),
                None => field.extend_from_slice(b"count"),
            }
            pack((&field, count), &mut packed);
        }
        packed
    }

    fn add(&mut self, writer: &str, transaction: u64, packed: &[u8]) -> Result {
        if packed.is_empty() {
            return Ok(());
        }
        let mut script = redis::cmd("EVAL");
        script.arg(include_str!("count.lua")).arg(2).arg(&self.hash);
        script.arg(format!("gale:commits:{}", self.hash)).arg(writer).arg(transaction);
        let mut values = unpack(packed);
        while let Some((ValueRef::Bytes(field), ValueRef::Int(amount))) =
            values.next().zip(values.next())
        {
            script.arg(field).arg(amount);
        }
        self.server.call(|connection| script.exec(connection))
    }
}
