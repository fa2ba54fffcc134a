//! `postgres.write`: a committer under exactly-once, and otherwise a relay.

use gale_connector::{Names, Relay};
use gale_plugin_api::prelude::*;
use gale_plugin_api::{Commit, Delivery, Guarantee};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::committer::Committer;
use crate::session::Session;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// As `postgres://USER:PASSWORD@HOST:PORT/DATABASE`. Add `?sslmode=require` to insist on TLS
    /// and check the server's certificate.
    pub url: String,
    /// `TABLE` or `SCHEMA.TABLE`, spelled exactly as the server has it, without quotes.
    pub table: String,
    /// Upserts on these fields, which need a unique index. With none, inserts.
    #[serde(default)]
    pub key: Names,
    /// Creates the table if there is none, with the types of the first rows, and `key` as its
    /// primary key.
    #[serde(default)]
    pub create: bool,
}

pub enum Write {
    AtOnce(Box<Relay<Session>>),
    AtCheckpoints(Box<Committer>),
}

impl Bolt for Write {
    type Config = Config;

    fn declare(config: &Config, inputs: &Inputs) -> Result<Spec> {
        Ok(Relay::<Session>::declare(config, inputs)?.delivery(Delivery::Committed).buffers_input())
    }

    fn prepare(config: Config, context: &mut Context<'_>) -> Result<Self> {
        Ok(match context.guarantee {
            Guarantee::ExactlyOnce => Self::AtCheckpoints(Committer::open(config, context)?.into()),
            _ => Self::AtOnce(Box::new(Relay::prepare(config, context)?)),
        })
    }

    fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output<'_>) -> Result {
        match self {
            Self::AtOnce(relay) => return relay.execute(tuple, out),
            Self::AtCheckpoints(committer) => committer.add(tuple),
        }
        Ok(())
    }

    fn before_ack(&mut self, out: &mut Output<'_>) -> Result {
        if let Self::AtOnce(relay) = self { relay.before_ack(out) } else { Ok(()) }
    }

    fn woken(&mut self, out: &mut Output<'_>) -> Result {
        if let Self::AtOnce(relay) = self { relay.woken(out) } else { Ok(()) }
    }

    fn before_marker(&mut self, out: &mut Output<'_>) -> Result {
        self.flush(out)
    }

    fn flush(&mut self, out: &mut Output<'_>) -> Result {
        if let Self::AtOnce(relay) = self { relay.flush(out) } else { Ok(()) }
    }

    fn stage(&mut self) -> Result<Vec<u8>> {
        Ok(if let Self::AtCheckpoints(committer) = self { committer.stage() } else { Vec::new() })
    }

    fn cleanup(&mut self) -> Result {
        if let Self::AtCheckpoints(committer) = self {
            committer.forget_reported();
        }
        Ok(())
    }

    fn commit(&mut self, commit: Commit<'_>) -> Result {
        match self {
            Self::AtCheckpoints(committer) => committer.commit(commit),
            Self::AtOnce(_) if commit.staged.is_empty() => Ok(()),
            Self::AtOnce(_) => Err(Error::fatal(
                "the checkpoint holds rows that were staged under exactly-once; \
                 run once more under that guarantee to publish them",
            )),
        }
    }
}
