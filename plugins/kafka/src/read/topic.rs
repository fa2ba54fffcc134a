//! A consumer of one topic, and the questions that it asks of the brokers.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use gale_plugin_api::{Context, Error, Gauge, Result};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};
use serde::Deserialize;

use super::inbox::{Inbox, Queue};
use super::unsettled::Offsets;
use crate::client::{self, Health};

/// How long a question may hold up the spout.
pub const TIMEOUT: Duration = Duration::from_secs(3);

/// What the consumer reports while it is polled.
pub struct Events {
    pub health: Health,
    /// Whether a poll has served an event. It then returns nothing, though more may be queued.
    served: AtomicBool,
    records: OnceLock<Weak<Queue>>,
    lag: Gauge,
}

impl ClientContext for Events {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.served.store(true, Ordering::Relaxed);
        client::log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.health.note(&error, reason);
    }

    fn stats_raw(&self, statistics: &[u8]) {
        self.served.store(true, Ordering::Relaxed);
        if let Ok(Statistics { topics }) = serde_json::from_slice(statistics) {
            let partitions = topics.values().flat_map(|topic| topic.partitions.values());
            self.lag.set(partitions.map(PartitionStatistics::lag).sum());
        }
    }
}

impl ConsumerContext for Events {
    fn pre_rebalance(&self, _: &BaseConsumer<Self>, change: &Rebalance<'_>) {
        if let Rebalance::Assign(partitions) = change
            && let Some(records) = self.records.get().and_then(Weak::upgrade)
        {
            records.divert(partitions);
        }
    }

    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, _: &Rebalance<'_>) {
        self.served.store(true, Ordering::Relaxed);
        let assigned = consumer.assignment().unwrap_or_default();
        let partitions: Vec<_> = assigned.elements().iter().map(|it| it.partition()).collect();
        log::debug!("the group assigns the partitions {partitions:?}");
    }

    fn commit_callback(&self, _: KafkaResult<()>, _: &TopicPartitionList) {
        self.served.store(true, Ordering::Relaxed);
    }
}

#[derive(Deserialize)]
struct Statistics {
    topics: HashMap<String, TopicStatistics>,
}

#[derive(Deserialize)]
struct TopicStatistics {
    partitions: HashMap<String, PartitionStatistics>,
}

/// An offset that is not known is negative.
#[derive(Deserialize)]
struct PartitionStatistics {
    desired: bool,
    app_offset: i64,
    next_offset: i64,
    ls_offset: i64,
}

impl PartitionStatistics {
    /// The records that the spout has yet to emit.
    fn lag(&self) -> i64 {
        let position = if self.app_offset >= 0 { self.app_offset } else { self.next_offset };
        if self.desired && position >= 0 { (self.ls_offset - position).max(0) } else { 0 }
    }
}

pub struct Topic {
    /// Before the consumer, so that it is dropped first.
    pub inbox: Inbox,
    pub consumer: BaseConsumer<Events>,
    pub name: String,
}

impl Topic {
    pub fn open(settings: &ClientConfig, name: &str, context: &Context<'_>) -> Result<Self> {
        let events = Events {
            health: Health::default(),
            served: false.into(),
            records: OnceLock::new(),
            lag: context.gauge("lag"),
        };
        let mut consumer: BaseConsumer<_> =
            settings.create_with_context(events).map_err(|why| Error::config("options", why))?;
        let waker = context.waker();
        consumer.set_nonempty_callback(move || waker.wake());
        #[allow(unsafe_code)]
        // SAFETY: a topic drops its inbox first, and the queue is shared only within a poll.
        let inbox = unsafe { Inbox::new(&consumer, context.waker()) };
        consumer.context().records.get_or_init(|| Arc::downgrade(&inbox.queue));
        Ok(Self { inbox, consumer, name: name.into() })
    }

    /// Starts to read these partitions, outside the group.
    pub fn assign(&self, places: &TopicPartitionList) -> KafkaResult<()> {
        self.inbox.queue.divert(places);
        self.consumer.incremental_assign(places)
    }

    /// Serves the consumer's events, up to its next error.
    pub fn next_error(&self) -> Option<KafkaError> {
        loop {
            match self.consumer.poll(Duration::ZERO) {
                Some(event) => return Some(event.expect_err("records go to the inbox")),
                None if self.consumer.context().served.swap(false, Ordering::Relaxed) => {}
                None => return None,
            }
        }
    }

    pub fn fault(&self, error: &KafkaError) -> Error {
        match error.rdkafka_error_code() {
            Some(code) if client::is_forbidden(code) => Error::fatal(format_args!("Kafka: {code}")),
            _ => self.consumer.context().health.explain(error),
        }
    }

    /// How many partitions it has: none if there is no such topic.
    pub fn partition_count(&self) -> KafkaResult<usize> {
        let metadata = self.consumer.fetch_metadata(Some(&self.name), TIMEOUT)?;
        self.consumer.context().health.recovered();
        let Some(topic) = metadata.topics().first() else { return Ok(0) };
        match topic.error().map(RDKafkaErrorCode::from) {
            None | Some(RDKafkaErrorCode::UnknownTopicOrPartition) => Ok(topic.partitions().len()),
            Some(code) => Err(KafkaError::MetadataFetch(code)),
        }
    }

    /// The group's offsets, less those whose metadata `wanted` turns down.
    pub fn committed(&self, count: usize, wanted: impl Fn(&str) -> bool) -> KafkaResult<Offsets> {
        let all = self.list((0..count as i32).map(|partition| (partition, Offset::Invalid)))?;
        offsets(&self.consumer.committed_offsets(all, TIMEOUT)?, wanted)
    }

    /// The offsets that the next records will get.
    pub fn ends(&self, count: usize) -> KafkaResult<Offsets> {
        let all = self.list((0..count as i32).map(|partition| (partition, Offset::End)))?;
        offsets(&self.consumer.offsets_for_times(all, TIMEOUT)?, |_| true)
    }

    pub fn list(
        &self,
        places: impl IntoIterator<Item = (i32, Offset)>,
    ) -> KafkaResult<TopicPartitionList> {
        list(&self.name, places)
    }
}

pub fn list(
    topic: &str,
    places: impl IntoIterator<Item = (i32, Offset)>,
) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in places {
        list.add_partition(topic, partition).set_offset(offset)?;
    }
    Ok(list)
}

/// The same, as the client wants them.
pub fn places(offsets: &Offsets) -> impl Iterator<Item = (i32, Offset)> {
    offsets.iter().map(|(&partition, &offset)| (partition, Offset::Offset(offset)))
}

fn offsets(list: &TopicPartitionList, wanted: impl Fn(&str) -> bool) -> KafkaResult<Offsets> {
    let mut offsets = Offsets::new();
    for place in list.elements() {
        place.error()?;
        if let Offset::Offset(offset) = place.offset()
            && wanted(place.metadata())
        {
            offsets.insert(place.partition(), offset);
        }
    }
    Ok(offsets)
}
