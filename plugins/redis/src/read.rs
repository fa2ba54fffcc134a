//! `redis.read`: emits what the fetching thread reads, and sends `XACK` for what is processed.

use std::collections::HashSet;
use std::sync::mpsc::{self, Receiver};
use std::thread::JoinHandle;
use std::time::Duration;

use gale_connector::{Start, text_or_bytes, unless_down};
use gale_plugin_api::prelude::*;
use gale_plugin_api::{Partition, Progress, Source, Tracking, Waker};
use schemars::JsonSchema;
use serde::Deserialize;
use slab::Slab;

use crate::fetch::{Batch, Entry, Member};
use crate::server::Server;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// As `redis://USER:PASSWORD@HOST:PORT/DATABASE`, or `rediss://` for TLS.
    url: String,
    /// The stream. It is created if there is none.
    stream: String,
    /// The consumer group, which is created if there is none. By default, the topology's name.
    group: Option<String>,
    /// Where a new group starts.
    #[serde(default)]
    start: Start,
    /// The entry's fields to emit, as text, or null where it lacks one. An `id` among them replaces
    /// the entry's own.
    #[serde(default)]
    fields: Vec<String>,
    /// How long an entry may go unacked before another consumer takes it over.
    #[serde(default = "a_minute")]
    reclaim_after: Period,
}

fn a_minute() -> Period {
    Period(Duration::from_secs(60))
}

pub struct Read {
    server: Server,
    stream: String,
    group: String,
    fields: Vec<String>,
    fetcher: Option<(Receiver<Result<Batch>>, JoinHandle<()>)>,
    unread: std::vec::IntoIter<Entry>,
    /// How far the stream is read once `unread` is.
    progress: Progress,
    partition: Partition,
    /// The entry ids of the tuples in flight.
    pending: Slab<String>,
    processed: Vec<String>,
    waker: Waker,
}

fn emits_id(fields: &[String]) -> bool {
    !fields.iter().any(|field| field == "id")
}

impl Spout for Read {
    type Config = Config;

    fn declare(config: &Config) -> Result<Spec> {
        Server::parse(&config.url)?;
        let mut fields = config.fields.clone();
        fields.extend(config.fields.is_empty().then(|| "value".into()));
        fields.extend(emits_id(&config.fields).then(|| "id".into()));
        Ok(Spec::emits(fields).stateless().source(Source::Redelivering))
    }

    fn open(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let machine = gethostname::gethostname();
        let member = Member {
            stream: config.stream.clone(),
            group: config.group.unwrap_or_else(|| context.topology.clone()),
            // The same after a restart, so that it finds what it left pending.
            name: format!(
                "{}/{}/{}/{}",
                machine.display(),
                context.topology,
                context.component,
                context.task_index
            ),
            start: if config.start == Start::End { "$" } else { "0" },
            reclaim_after: config.reclaim_after.0,
        };
        let (group, waker) = (member.group.clone(), context.waker());
        let reader = Server::open(&config.url, &config.stream, "stream")?;
        let (fetched, batches) = mpsc::sync_channel(1);
        let thread = std::thread::Builder::new()
            .name(context.component.clone())
            .spawn(move || member.fetch(reader, &fetched, &waker))?;
        Ok(Self {
            server: Server::parse(&config.url)?,
            stream: config.stream,
            group,
            fields: config.fields,
            fetcher: Some((batches, thread)),
            unread: Vec::new().into_iter(),
            progress: Progress::Behind,
            partition: context.partition(),
            pending: Slab::new(),
            processed: Vec::new(),
            waker: context.waker(),
        })
    }

    fn next_tuple(&mut self, out: &mut SpoutOutput<'_>) -> Result<Next> {
        out.read_from(&self.partition);
        loop {
            while let Some(entry) = self.unread.next() {
                self.emit(entry, out);
                if out.flow().should_return() {
                    return Ok(Next::Ready);
                }
            }
            self.partition.report(self.progress);
            let fetched = self.fetcher.as_ref().and_then(|(batches, _)| batches.try_recv().ok());
            match fetched {
                Some(Ok(batch)) => self.take(batch),
                Some(Err(outage)) => {
                    self.progress = Progress::Behind;
                    self.partition.report(self.progress);
                    return Err(outage);
                }
                None => return self.send_acks().map(|()| Next::Asleep),
            }
            self.send_acks()?;
        }
    }

    fn ack(&mut self, id: u64) -> Result {
        if self.processed.is_empty() {
            self.waker.wake();
        }
        self.processed.extend(self.pending.try_remove(id as usize));
        Ok(())
    }

    fn fail(&mut self, id: u64) -> Result {
        self.pending.try_remove(id as usize);
        Ok(())
    }

    // A spout that is deactivated gets no `next_tuple`.
    fn committed(&mut self, _: u64) -> Result {
        unless_down(self.send_acks())
    }

    fn close(&mut self) -> Result {
        if let Err(error) = self.send_acks() {
            log::warn!("{} processed entries will come again: {error}", self.processed.len());
        }
        // Left running, the thread could take entries from under this spout's successor.
        if let Some((batches, thread)) = self.fetcher.take() {
            drop(batches);
            _ = thread.join();
        }
        Ok(())
    }
}

impl Read {
    fn take(&mut self, Batch { mut entries, repeated, caught_up }: Batch) {
        if repeated && !entries.is_empty() {
            let in_hand = self.pending.iter().map(|(_, id)| id).chain(&self.processed);
            let in_hand: HashSet<_> = in_hand.collect();
            entries.retain(|(id, _)| !in_hand.contains(id));
        }
        if !repeated {
            self.progress = if caught_up { Progress::CaughtUp } else { Progress::Behind };
        }
        self.unread = entries.into_iter();
    }

    fn emit(&mut self, (id, contents): Entry, out: &mut SpoutOutput<'_>) {
        let Some(contents) = contents else {
            log::warn!("the entry {id} was deleted before it was processed");
            return self.processed.push(id);
        };
        let pairs = contents.as_chunks().0.iter().map(|[name, value]| (name, value));
        let tracking = Tracking::Receipt(self.pending.vacant_key() as u64);
        if self.fields.is_empty() {
            let object =
                pairs.map(|(name, value)| (String::from_utf8_lossy(name), text_or_bytes(value)));
            let mut json = serde_json::Serializer::new(Vec::new());
            serde::Serializer::collect_map(&mut json, object).expect("names are text");
            out.emit_with(tracking, (text_or_bytes(&json.into_inner()), &id));
        } else {
            let value_of = |field: &String| {
                let found = pairs.clone().find(|(name, _)| *name == field.as_bytes());
                found.map_or(ValueRef::Null, |(_, value)| text_or_bytes(value))
            };
            let own_id = emits_id(&self.fields).then_some(ValueRef::Text(&id));
            let values: Vec<_> = self.fields.iter().map(value_of).chain(own_id).collect();
            out.emit_with(tracking, values);
        }
        self.pending.insert(id);
    }

    fn send_acks(&mut self) -> Result {
        if !self.processed.is_empty() {
            let mut ack = redis::cmd("XACK");
            ack.arg(&self.stream).arg(&self.group).arg(&self.processed);
            self.server.call(|connection| ack.exec(connection))?;
            self.processed.clear();
        }
        Ok(())
    }
}
