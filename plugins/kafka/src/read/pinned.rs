//! Partitions that stay with this task, with their offsets in the checkpoint.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use gale_connector::Start;
use gale_plugin_api::prelude::*;
use gale_plugin_api::{Guarantee, Partition, Positions, Progress};
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaResult;
use rdkafka::{ClientConfig, Offset};

use super::claim::{Claim, Terms};
use super::config::{Config, Share};
use super::topic::Topic;
use super::unsettled::Offsets;

/// How often to look for new partitions.
const REFRESH: Duration = Duration::from_secs(30);

/// Marks a commit whose records are in the state of one run, and nowhere else.
const STATEFUL: &str = "gale state ";

pub struct Pinned {
    share: Share,
    task: (usize, usize),
    follow: bool,
    pub claim: Option<Claim>,
    /// What this run's commits are marked with, if it feeds state that it saves.
    note: String,
    /// Holds event time back until the real partitions are known.
    placeholder: Partition,
    pub partitions: BTreeMap<i32, Reading>,
    /// How many partitions the topic had, and when.
    known: (usize, Instant),
}

pub struct Reading {
    pub partition: Partition,
    pub progress: Progress,
    /// The next offset, if it has moved since the last checkpoint.
    pub moved_to: Option<i64>,
}

impl Reading {
    #[inline]
    pub fn report(&mut self, progress: Progress) {
        if self.progress != Progress::Finished {
            self.progress = progress;
            self.partition.report(progress);
        }
    }
}

impl Pinned {
    /// `None` if the group may share the partitions out.
    pub fn if_needed(
        config: &Config,
        settings: &ClientConfig,
        context: &Context<'_>,
    ) -> Result<Option<Self>> {
        let why = match &context.feeds_state {
            Some(bolt) => format!("sharing it would split the state of `{bolt}`"),
            None if context.guarantee == Guarantee::ExactlyOnce => {
                "hosts can share it only under `guarantee = \"at-least-once\"`".into()
            }
            None if config.is_shared() => {
                return Ok(None);
            }
            None => "`share` or `follow = false` pins its partitions".into(),
        };
        let share = config.share.unwrap_or(Share::ALL);
        let saves_state = context.feeds_state.is_some() && context.durable;
        let note =
            if saves_state { format!("{STATEFUL}{}", context.run_id) } else { String::new() };
        let stake = |_| {
            let (topic, since) = (config.topic.clone(), Timestamp::now());
            let terms = Terms { topic, share, run: context.run_id, since };
            let why = format!("{why}. Give each host a `share` of its own, or use another group");
            Claim::stake(settings, terms, (note.clone(), why), context.waker())
        };
        Ok(Some(Self {
            share,
            task: (context.task_index, context.task_count),
            follow: config.follow,
            claim: config.group.as_ref().map(stake).transpose()?,
            note,
            placeholder: context.partition(),
            partitions: BTreeMap::new(),
            known: (0, Instant::now()),
        }))
    }

    /// Starts on the first `count` partitions: from the checkpoint, or the group, or `start`.
    pub fn begin(
        &mut self,
        topic: &Topic,
        count: usize,
        start: Start,
        positions: &mut Positions<i64>,
    ) -> KafkaResult<()> {
        let saved = positions.iter().filter_map(|(part, next)| Some((part.parse().ok()?, *next)));
        let mut from = self.committed(topic, count)?;
        from.extend::<Offsets>(saved.collect());
        // Beside partitions that have a place, one without is new, and all that it holds is unread.
        if start == Start::End && !from.keys().any(|partition| self.owns(*partition)) {
            from = topic.ends(count)?;
        }
        self.take_up(topic, count, &from)?;
        self.placeholder.report(Progress::Finished);
        Ok(())
    }

    fn committed(&self, topic: &Topic, count: usize) -> KafkaResult<Offsets> {
        if self.claim.is_none() {
            return Ok(Offsets::new());
        }
        let all = topic.committed(count, |_| true)?;
        let usable = topic.committed(count, |note| {
            self.note.is_empty() || note == self.note || !note.starts_with(STATEFUL)
        })?;
        if all.keys().any(|partition| self.owns(*partition) && !usable.contains_key(partition)) {
            log::warn!("the group's offsets go with another run's state, so this run starts over");
        }
        Ok(usable)
    }

    fn owns(&self, partition: i32) -> bool {
        self.share.task_for(partition as usize, self.task.1) == Some(self.task.0)
    }

    fn take_up(&mut self, topic: &Topic, count: usize, from: &Offsets) -> KafkaResult<()> {
        let new: Vec<_> = (self.known.0 as i32..count as i32).filter(|it| self.owns(*it)).collect();
        let place =
            |it: &i32| (*it, from.get(it).map_or(Offset::Beginning, |at| Offset::Offset(*at)));
        topic.assign(&topic.list(new.iter().map(place))?)?;
        for number in new {
            let (partition, moved_to) = (self.placeholder.sibling(), from.get(&number).copied());
            self.partitions
                .insert(number, Reading { partition, progress: Progress::Behind, moved_to });
        }
        self.known.0 = self.known.0.max(count);
        Ok(())
    }

    /// Takes up partitions that were added to the topic. If that fails, it is tried again later.
    pub fn refresh(&mut self, topic: &Topic) {
        if self.follow && self.known.1.elapsed() > REFRESH {
            _ = topic
                .partition_count()
                .and_then(|count| self.take_up(topic, count, &Offsets::new()));
            self.known.1 = Instant::now();
        }
    }

    pub fn reached_end(&mut self, partition: i32) {
        if let Some(reading) = self.partitions.get_mut(&partition) {
            reading.report(if self.follow { Progress::CaughtUp } else { Progress::Finished });
        }
    }

    pub fn is_done(&self) -> bool {
        !self.follow && self.partitions.values().all(|it| it.progress == Progress::Finished)
    }

    /// The silence of an outage must not pass for a quiet stream, which would close windows early.
    pub fn lost_contact(&mut self, topic: &Topic) -> KafkaResult<()> {
        let caught_up =
            self.partitions.iter_mut().filter(|(_, it)| it.progress == Progress::CaughtUp);
        let in_doubt = topic.list(caught_up.map(|(number, reading)| {
            reading.report(Progress::Behind);
            (*number, Offset::Invalid)
        }))?;
        // A fetch that is restarted reports the partition's end anew.
        topic.consumer.pause(&in_doubt)?;
        topic.consumer.resume(&in_doubt)
    }
}
