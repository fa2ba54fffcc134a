//! A spout that keeps each sentence until it is acked.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use gale_plugin_api::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

const SENTENCES: [&str; 5] = [
    "the wind backed to the north at dusk",
    "a gale blew the gulls inland",
    "the ferry stayed in port",
    "rain ran down the harbour wall",
    "by dawn the sea was flat",
];

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The time between two sentences of one task.
    interval: Period,
}

pub struct Random {
    interval: Duration,
    last_id: u64,
    pending: HashMap<u64, &'static str>,
    failed: VecDeque<u64>,
}

impl Spout for Random {
    type Config = Config;

    fn declare(_: &Config) -> Result<Spec> {
        Ok(Spec::emits(["sentence"]))
    }

    fn open(config: Config, _: &mut Context) -> Result<Self> {
        let (pending, failed) = Default::default();
        Ok(Random { interval: config.interval.0, last_id: 0, pending, failed })
    }

    fn next_tuple(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let id = self.failed.pop_front().unwrap_or_else(|| {
            self.last_id += 1;
            self.last_id
        });
        let pick = || SENTENCES[fastrand::usize(..SENTENCES.len())];
        out.emit_with_id(id, *self.pending.entry(id).or_insert_with(pick));
        Ok(Next::Idle(self.interval))
    }

    fn ack(&mut self, id: u64) -> Result {
        if let Some(sentence) = self.pending.remove(&id) {
            log::info!("ack {id}: {sentence}");
        }
        Ok(())
    }

    fn fail(&mut self, id: u64) -> Result {
        log::warn!("fail {id}");
        self.failed.push_back(id);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use gale_plugin_api::Tracking::Replay;
    use gale_plugin_api::testing::*;

    use super::*;

    #[test]
    fn a_failed_sentence_comes_again_with_its_id() -> Result {
        let mut random = TestSpout::of::<Random>().config(json!({ "interval": "1s" })).open()?;
        random.run(2)?;
        random.ack(1)?;
        random.fail(2)?;
        random.run(2)?;
        let sent = random.sent();
        let ids: Vec<_> = sent.iter().map(|sent| sent.tracking).collect();
        assert_eq!(ids, [Replay(1), Replay(2), Replay(2), Replay(3)]);
        assert_eq!(sent[1].values, sent[2].values);
        Ok(())
    }
}
