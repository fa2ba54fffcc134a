//! Keeps two hosts from pinning the same partitions, and commits a pinned spout's offsets.
//!
//! A pinned spout reads outside its group, so that no rebalance can move its partitions. A second
//! consumer joins the group for it, reads nothing, and has a client id that says what is claimed.
//! It looks at the other members after each rebalance, and gives way to an earlier claim.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use gale_plugin_api::{Error, Result, Timestamp, Waker};
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, RebalanceProtocol};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientConfig, ClientContext, TopicPartitionList};

use super::config::Share;
use super::topic::{TIMEOUT, list, places};
use super::unsettled::Offsets;
use crate::client;

/// What a member claims.
#[derive(Clone, PartialEq)]
pub struct Terms {
    pub topic: String,
    pub share: Share,
    pub run: u64,
    pub since: Timestamp,
}

impl Terms {
    fn client_id(&self) -> String {
        format!("gale {} {} {} {}", self.topic, self.share, self.run, self.since.micros())
    }

    fn parse(client_id: &str) -> Option<Self> {
        let ["gale", topic, share, run, since] = client_id.split(' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (share, run) = (share.parse().ok()?, run.parse().ok()?);
        Some(Self {
            topic: topic.into(),
            share,
            run,
            since: Timestamp::from_micros(since.parse().ok()?),
        })
    }

    fn gives_way_to(&self, other: &Self) -> bool {
        (other.run != self.run && other.topic == self.topic && other.share.overlaps(self.share))
            && (other.since, other.run) < (self.since, self.run)
    }
}

/// A spout's end of its claim.
pub struct Claim {
    verdict: Arc<Mutex<Result<bool>>>,
    commits: Sender<Offsets>,
    thread: JoinHandle<()>,
}

impl Claim {
    /// `note` goes with each commit, and `why` ends the message that refuses a second host.
    pub fn stake(
        settings: &ClientConfig,
        terms: Terms,
        (note, why): (String, String),
        waker: Waker,
    ) -> Result<Self> {
        let mut settings = settings.clone();
        settings.set("client.id", terms.client_id()).set("statistics.interval.ms", "0");
        let session = settings.get("session.timeout.ms").and_then(|ms| ms.parse().ok());
        let member = Member {
            consumer: settings.create_with_context(Rebalances::default()).map_err(Error::fatal)?,
            group: settings.get("group.id").unwrap_or_default().into(),
            terms,
            note,
            why,
            patience: 2 * Duration::from_millis(session.unwrap_or(0)) + TIMEOUT,
            rival_since: None,
            granted: false,
        };
        member.consumer.subscribe(&[&member.terms.topic]).map_err(Error::fatal)?;
        let verdict = Arc::new(Mutex::new(Ok(false)));
        let (shared, (commits, to_commit)) = (verdict.clone(), mpsc::channel());
        let thread = std::thread::Builder::new().name("kafka claim".into()).spawn(move || {
            member.serve(&to_commit, |verdict| {
                *shared.lock() = verdict;
                waker.wake();
            });
        })?;
        Ok(Self { verdict, commits, thread })
    }

    /// Whether the spout may read yet.
    pub fn verdict(&self) -> Result<bool> {
        self.verdict.lock().clone()
    }

    pub fn commit(&self, offsets: Offsets) {
        _ = self.commits.send(offsets);
    }

    /// Makes the last commit and leaves the group.
    pub fn give_up(self) {
        drop(self.commits);
        _ = self.thread.join();
    }
}

#[derive(Default)]
struct Rebalances(AtomicBool);

impl ClientContext for Rebalances {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        client::log(level, facility, message);
    }

    /// The spout's own consumer reports outages.
    fn error(&self, _: KafkaError, _: &str) {}
}

impl ConsumerContext for Rebalances {
    /// Takes up none of what the group assigns.
    fn rebalance(
        &self,
        consumer: &BaseConsumer<Self>,
        change: RDKafkaRespErr,
        _: &mut TopicPartitionList,
    ) {
        self.0.store(true, Ordering::Relaxed);
        let (nothing, assigns) = (
            TopicPartitionList::new(),
            change == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS,
        );
        _ = match (consumer.rebalance_protocol(), assigns) {
            (RebalanceProtocol::Cooperative, true) => consumer.incremental_assign(&nothing),
            (RebalanceProtocol::Cooperative, false) => consumer.incremental_unassign(&nothing),
            (_, true) => consumer.assign(&nothing),
            (_, false) => consumer.unassign(),
        };
    }
}

struct Member {
    consumer: BaseConsumer<Rebalances>,
    group: String,
    terms: Terms,
    note: String,
    why: String,
    /// How long a host that died may still be listed. Its session starts anew if a rebalance that it
    /// had joined ends, or if the broker restarts.
    patience: Duration,
    rival_since: Option<Instant>,
    granted: bool,
}

impl Member {
    fn serve(mut self, commits: &Receiver<Offsets>, announce: impl Fn(Result<bool>)) {
        let (mut uncommitted, mut in_doubt) = (Offsets::new(), true);
        loop {
            let pause = Duration::from_millis(if in_doubt { 50 } else { 250 });
            let received = commits.recv_timeout(pause);
            let closing = received == Err(RecvTimeoutError::Disconnected);
            uncommitted.extend(received.into_iter().chain(commits.try_iter()).flatten());
            // A commit fails during a rebalance, and is then made with the next.
            if !uncommitted.is_empty() && self.commit(&uncommitted).is_ok() {
                uncommitted.clear();
            }
            if closing {
                return;
            }
            while let Some(event) = self.consumer.poll(Duration::from_millis(1)) {
                if let Some(code) = event.err().and_then(|error| error.rdkafka_error_code())
                    && client::is_forbidden(code)
                {
                    return announce(Err(Error::fatal(format_args!("Kafka: {code}"))));
                }
            }
            in_doubt |= self.consumer.context().0.swap(false, Ordering::Relaxed);
            if in_doubt && let Some(verdict) = self.judge() {
                in_doubt = verdict.is_err();
                self.granted |= !in_doubt;
                announce(verdict.map(|()| true));
            }
        }
    }

    fn commit(&self, offsets: &Offsets) -> KafkaResult<()> {
        let offsets = list(&self.terms.topic, places(offsets))?;
        offsets.elements().iter_mut().for_each(|place| place.set_metadata(&self.note));
        self.consumer.commit(&offsets, CommitMode::Sync)
    }

    /// Nothing, until the group lists this member: from then on any newcomer will see it.
    fn judge(&mut self) -> Option<Result> {
        let groups = self.consumer.fetch_group_list(Some(&self.group), TIMEOUT).ok()?;
        let members = groups.groups().first()?.members();
        members.iter().find(|member| member.client_id() == self.terms.client_id())?;
        let rival = members.iter().find(|member| match Terms::parse(member.client_id()) {
            Some(terms) => self.terms.gives_way_to(&terms),
            // One that strays in later takes nothing from a spout that is reading.
            None => !self.granted,
        });
        let Some(rival) = rival else {
            self.rival_since = None;
            return Some(Ok(()));
        };
        let Self { group, why, .. } = self;
        let taken = format!(
            "a consumer at {} already reads `{}` in the group `{group}`",
            rival.client_host().trim_start_matches('/'),
            self.terms.topic
        );
        Some(Err(
            match self.rival_since.get_or_insert_with(Instant::now).elapsed() > self.patience {
                true => Error::fatal(format_args!("{taken}, and {why}")),
                false => {
                    Error::wait(format_args!("{taken}; if it has died, the group will soon know"))
                }
            },
        ))
    }
}
