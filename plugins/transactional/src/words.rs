//! A partitioned source, such as a message queue would be.

use std::num::NonZeroUsize;
use std::ops::Range;

use gale_plugin_api::batch::{PartitionedSpout, Step};
use gale_plugin_api::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

const PARTITIONS: [(&str, &[&str]); 3] = [
    ("light", &["calm", "air", "breeze", "air", "breeze"]),
    ("strong", &["gale", "squall", "gale", "gust"]),
    ("violent", &["storm", "gale", "hurricane", "storm", "typhoon", "cyclone", "storm"]),
];

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Words {
    /// The most words that a batch takes from each list.
    batch: NonZeroUsize,
    /// How many times over each list is read.
    rounds: u32,
}

impl Default for Words {
    fn default() -> Self {
        Self { batch: NonZeroUsize::new(3).unwrap(), rounds: 1 }
    }
}

fn list(partition: &str) -> &'static [&'static str] {
    PARTITIONS.iter().find(|(name, _)| *name == partition).map_or(&[], |(_, words)| words)
}

impl PartitionedSpout for Words {
    type Config = Self;
    type Batch = Range<usize>;

    fn declare(config: &Self) -> Result<Spec> {
        Ok(Spec::emits(["word"]).finite(format!("{} rounds", config.rounds)))
    }

    fn open(config: Self, _: &mut Context) -> Result<Self> {
        Ok(config)
    }

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(PARTITIONS.map(|(name, _)| name.into()).into())
    }

    fn plan(
        &mut self,
        partition: &str,
        previous: Option<&Self::Batch>,
    ) -> Result<Step<Self::Batch>> {
        let start = previous.map_or(0, |batch| batch.end);
        let left = list(partition).len() * self.rounds as usize - start;
        Ok(if left > 0 {
            Step::Batch(start..start + left.min(self.batch.get()))
        } else {
            Step::Done
        })
    }

    fn emit(&mut self, partition: &str, batch: &Self::Batch, out: &mut SpoutOutput) -> Result {
        let words = list(partition);
        batch.clone().for_each(|offset| _ = out.emit(words[offset % words.len()]));
        Ok(())
    }
}
