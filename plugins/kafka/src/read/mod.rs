//! `kafka.read`: either a member of a group that shares a topic out, or [pinned](Pinned).

mod claim;
mod config;
mod inbox;
mod pinned;
mod topic;
mod unsettled;

use std::time::Duration;

use gale_connector::{Start, text_or_bytes};
use gale_plugin_api::prelude::*;
use gale_plugin_api::{Emitter, Guarantee, Positions, Progress, Source, Tracking, Transaction};
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};

use config::{Config, Format, Share};
use inbox::Record;
use pinned::Pinned;
use topic::{Topic, places};
use unsettled::Unsettled;

/// How far reading may run ahead of a record that is not settled.
const MAX_UNSETTLED: usize = 4 << 20;

/// How often an idle spout looks after its commits and its partitions.
const ROUNDS: Duration = Duration::from_secs(1);

pub struct Read {
    topic: Topic,
    start: Start,
    follow: bool,
    started: bool,
    positions: Positions<i64>,
    records: Records,
}

/// Turns records into tuples, and keeps track of them.
struct Records {
    format: Format,
    pinned: Option<Pinned>,
    /// In a shared group, whether a record is settled by its ack, or as soon as it is read.
    receipts: bool,
    unsettled: Unsettled,
    lost_contact: bool,
    emitter: Emitter,
}

impl Spout for Read {
    type Config = Config;

    fn declare(config: &Config) -> Result<Spec> {
        crate::client::check_topic(&config.topic)?;
        config.settings()?;
        let share = config.share.unwrap_or(Share::ALL);
        let input = format!("share {share} of the topic {}", config.topic);
        let spec = Spec::emits(["value", "key", "topic", "partition", "offset", "time"]);
        let spec = spec.source(Source::Rewinding).state_shape(&input);
        let spec = if config.is_shared() { spec.shared() } else { spec };
        Ok(if config.follow { spec } else { spec.finite(input) })
    }

    fn open(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let mut settings = config.settings()?;
        let mut positions = context.positions("offsets")?;
        let pinned = Pinned::if_needed(&config, &settings, context)?;
        if pinned.is_none() {
            // The client commits what is stored with it, also before it gives a partition up.
            settings.set("enable.auto.commit", "true");
            // Other hosts will move past any places from a time when the spout was pinned.
            let stale: Vec<String> = positions.iter().map(|(part, _)| part.into()).collect();
            stale.iter().for_each(|part| positions.remove(part));
        }
        Ok(Self {
            topic: Topic::open(&settings, &config.topic, context)?,
            start: config.start,
            follow: config.follow,
            started: false,
            positions,
            records: Records {
                format: config.format,
                pinned,
                receipts: context.guarantee != Guarantee::AtMostOnce,
                unsettled: Unsettled::default(),
                lost_contact: false,
                emitter: context.emitter(),
            },
        })
    }

    fn next_tuple(&mut self, out: &mut SpoutOutput<'_>) -> Result<Next> {
        let claim = self.records.pinned.as_ref().and_then(|pinned| pinned.claim.as_ref());
        let granted = claim.map_or(Ok(true), claim::Claim::verdict)?;
        if !self.started {
            return self.start(granted);
        }
        self.records.pinned.iter_mut().for_each(|pinned| pinned.refresh(&self.topic));
        self.commit();
        if self.records.unsettled.len() > MAX_UNSETTLED {
            return Ok(Next::Idle(Duration::from_millis(10)));
        }
        let (topic, records) = (&self.topic, &mut self.records);
        // An outage queues many errors. One for each call would take far longer than it lasted.
        let mut outage = Ok(());
        while let Some(error) = topic.next_error() {
            records.handle(topic, &error, &mut outage)?;
        }
        while !out.flow().should_return() {
            let Some(fetched) = topic.inbox.take() else {
                let rest = records.ran_dry(topic)?;
                return outage.and(Ok(rest));
            };
            match fetched.record() {
                Ok(record) => records.emit(&topic.name, &record, out)?,
                Err((error, reason)) => {
                    topic.consumer.context().health.note(&error, &reason);
                    records.handle(topic, &error, &mut outage)?;
                }
            }
        }
        outage.and(Ok(Next::Ready))
    }

    #[inline]
    fn ack(&mut self, id: u64) -> Result {
        self.records.unsettled.settle(id);
        Ok(())
    }

    fn finish_batch(&mut self, transaction: Transaction) -> Result {
        let Records { pinned, unsettled, .. } = &mut self.records;
        for (&partition, reading) in pinned.iter_mut().flat_map(|it| &mut it.partitions) {
            if let Some(next) = reading.moved_to.take() {
                self.positions.set(&partition.to_string(), next);
                unsettled.push_until_committed(transaction.id, partition, next);
            }
        }
        Ok(())
    }

    fn committed(&mut self, transaction: u64) -> Result {
        self.records.unsettled.committed(transaction);
        self.commit();
        Ok(())
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        vec![&mut self.positions]
    }

    fn close(&mut self) -> Result {
        self.commit();
        if let Some(claim) = self.records.pinned.as_mut().and_then(|pinned| pinned.claim.take()) {
            claim.give_up();
        }
        Ok(())
    }
}

impl Read {
    /// Looks for the topic even before the claim is granted, so as to report what is wrong.
    fn start(&mut self, granted: bool) -> Result<Next> {
        let count = self.topic.partition_count().map_err(|error| self.cannot_start(&error))?;
        if count == 0 {
            let kind = if self.follow { ErrorKind::Wait } else { ErrorKind::Fatal };
            return Err(Error::new(kind, format_args!("Kafka has no topic `{}`", self.topic.name)));
        }
        if !granted {
            return Ok(Next::Idle(ROUNDS));
        }
        let begun = match &mut self.records.pinned {
            Some(pinned) => pinned.begin(&self.topic, count, self.start, &mut self.positions),
            None => self.join(count),
        };
        begun.map_err(|error| self.cannot_start(&error))?;
        self.started = true;
        // The topic's end moves, so that starting place is saved at once.
        Ok(if self.start == Start::End { Next::BatchEnd } else { Next::Ready })
    }

    /// The cause is among the consumer's events. Nothing is assigned yet, so they hold no record.
    fn cannot_start(&self, error: &KafkaError) -> Error {
        while self.topic.consumer.poll(Duration::from_millis(10)).is_some() {}
        self.topic.fault(error)
    }

    fn join(&self, count: usize) -> KafkaResult<()> {
        let topic = &self.topic;
        // Fixed once for the group, or a host that took a partition over would skip to its end.
        if self.start == Start::End && topic.committed(count, |_| true)?.is_empty() {
            topic.consumer.commit(&topic.list(places(&topic.ends(count)?))?, CommitMode::Sync)?;
        }
        topic.consumer.subscribe(&[&topic.name])
    }

    fn commit(&mut self) {
        let safe = self.records.unsettled.take_safe();
        match &self.records.pinned {
            _ if safe.is_empty() => {}
            Some(pinned) => pinned.claim.iter().for_each(|claim| claim.commit(safe.clone())),
            // This fails only for a partition that has moved, whose records its new owner repeats.
            None => {
                _ = (self.topic.list(places(&safe)))
                    .and_then(|offsets| self.topic.consumer.store_offsets(&offsets));
            }
        }
    }
}

impl Records {
    #[inline]
    fn emit(&mut self, topic: &str, record: &Record<'_>, out: &mut SpoutOutput<'_>) -> Result {
        let (partition, next) = (record.partition, record.offset + 1);
        if let Some(pinned) = &mut self.pinned {
            let reading = pinned.partitions.get_mut(&partition);
            let Some(reading) = reading.filter(|it| it.progress != Progress::Finished) else {
                return Ok(());
            };
            reading.moved_to = Some(next);
            reading.report(Progress::Behind);
            out.read_from(&reading.partition);
        }
        let rest = (record.key.map(text_or_bytes), topic, partition, record.offset, record.time);
        match (record.value, self.format) {
            (Some(json), Format::Json) => match serde_json::from_slice::<serde_json::Value>(json) {
                Ok(value) => out.emit_with(self.track(partition, next), (Value::from(value), rest)),
                Err(why) => {
                    self.unsettled.push_until_committed(out.transaction().id, partition, next);
                    let why = format_args!("the value is not JSON: {why}");
                    return self.emitter.reject(0, (text_or_bytes(json), rest), why);
                }
            },
            (bytes, Format::Bytes) => out.emit_with(self.track(partition, next), (bytes, rest)),
            (text, _) => {
                out.emit_with(self.track(partition, next), (text.map(text_or_bytes), rest))
            }
        };
        Ok(())
    }

    /// A pinned spout commits whole checkpoints, so it need not hear of each record.
    #[inline]
    fn track(&mut self, partition: i32, next: i64) -> Tracking {
        if self.pinned.is_some() {
            return Tracking::Host;
        }
        let id = self.unsettled.push(partition, next);
        if !self.receipts {
            self.unsettled.settle(id);
        }
        Tracking::Receipt(id)
    }

    /// Leaves in `outage` an error that calls for waiting.
    fn handle(&mut self, topic: &Topic, error: &KafkaError, outage: &mut Result) -> Result {
        match error {
            KafkaError::PartitionEOF(partition) => {
                self.pinned.iter_mut().for_each(|pinned| pinned.reached_end(*partition))
            }
            KafkaError::MessageConsumptionFatal(_) => return Err(Error::fatal(error)),
            _ => {
                let fault = topic.fault(error);
                if fault.kind() != ErrorKind::Wait {
                    return Err(fault);
                }
                self.pinned.iter_mut().try_for_each(|pinned| pinned.lost_contact(topic))?;
                (self.lost_contact, *outage) = (true, Err(fault));
            }
        }
        Ok(())
    }

    /// Errors overtake the inbox, so a partition's end that was in it may date from before an outage.
    fn ran_dry(&mut self, topic: &Topic) -> Result<Next> {
        let Some(pinned) = &mut self.pinned else { return Ok(Next::Idle(ROUNDS)) };
        if std::mem::take(&mut self.lost_contact) {
            pinned.lost_contact(topic)?;
        }
        Ok(if pinned.is_done() { Next::Done } else { Next::Idle(ROUNDS) })
    }
}
