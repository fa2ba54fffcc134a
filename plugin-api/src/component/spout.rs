//! The trait of a component that brings tuples in.

use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{Context, Result, Spec, SpoutOutput, State, Transaction, abi};

/// A source of tuples. Each task has its own instance, whose methods are called one at a time:
/// `open`, `activate`, then `next_tuple`, `ack` and `fail` as needed, `deactivate`, the last acks,
/// and `close`.
///
/// ```
/// # use gale_plugin_api::prelude::*;
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Countdown {
///     /// The first number.
///     from: u32,
/// }
///
/// impl Spout for Countdown {
///     type Config = Self;
///
///     fn declare(_: &Self) -> Result<Spec> {
///         Ok(Spec::emits(["n"]))
///     }
///
///     fn open(config: Self, _: &mut Context) -> Result<Self> {
///         Ok(config)
///     }
///
///     fn next_tuple(&mut self, out: &mut SpoutOutput) -> Result<Next> {
///         if self.from == 0 {
///             return Ok(Next::Done);
///         }
///         out.emit(self.from);
///         self.from -= 1;
///         Ok(Next::Ready)
///     }
/// }
/// ```
#[allow(unused_variables)]
pub trait Spout: Sized + Send + 'static {
    /// The spout's `config` table. Unknown keys are refused, and doc comments become its manual.
    type Config: DeserializeOwned + JsonSchema;

    /// Checks the config and says what the spout emits. It must start nothing.
    fn declare(config: &Self::Config) -> Result<Spec>;

    /// Makes one task's instance.
    fn open(config: Self::Config, context: &mut Context<'_>) -> Result<Self>;

    /// Emits one tuple, or several until an emit says to return, and says when to ask again.
    ///
    /// It may sleep: what it has emitted is delivered meanwhile. But callbacks, checkpoints and a
    /// stop wait for it, so returning [`Next::Idle`] is better.
    fn next_tuple(&mut self, out: &mut SpoutOutput<'_>) -> Result<Next>;

    /// The tuple with this id, and all that came of it, is processed or in dead letters.
    fn ack(&mut self, id: u64) -> Result {
        Ok(())
    }

    /// The tuple with this id failed or timed out, or the run stops without it. To replay it, emit
    /// it again with the same id; `next_tuple` is called again even after [`Next::Done`].
    fn fail(&mut self, id: u64) -> Result {
        Ok(())
    }

    /// The transaction ends here. This is the place to bring [`Positions`](crate::Positions) up to
    /// date, since they are saved next.
    fn finish_batch(&mut self, transaction: Transaction) -> Result {
        Ok(())
    }

    /// All that was emitted up to the end of this transaction is processed, and saved if the run is
    /// durable. Transactions may be skipped.
    fn committed(&mut self, transaction: u64) -> Result {
        Ok(())
    }

    /// The managed state that `open` opened.
    fn state(&mut self) -> Vec<&mut dyn State> {
        Vec::new()
    }

    /// Calls to `next_tuple` start, or resume.
    fn activate(&mut self) -> Result {
        Ok(())
    }

    /// Calls to `next_tuple` pause or stop. Acks and fails go on.
    fn deactivate(&mut self) -> Result {
        Ok(())
    }

    /// The last call. A crash skips it.
    fn close(&mut self) -> Result {
        Ok(())
    }
}

/// When to call [`Spout::next_tuple`] again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Next {
    /// At once, or after a millisecond if nothing was emitted.
    Ready,
    /// After this long, or when its [`Waker`](crate::Waker) is used.
    Idle(Duration),
    /// When its [`Waker`](crate::Waker) is used.
    Asleep,
    /// In the next transaction: it has emitted all that belongs to this one.
    BatchEnd,
    /// Never, unless a tuple fails: its input is over.
    Done,
}

impl Next {
    pub(crate) fn to_abi(self) -> abi::Next {
        let (kind, wait) = match self {
            Self::Ready => (abi::NEXT_READY, 0),
            Self::Idle(wait) => (abi::NEXT_IDLE, wait.as_micros().try_into().unwrap_or(u64::MAX)),
            Self::Asleep => (abi::NEXT_ASLEEP, 0),
            Self::BatchEnd => (abi::NEXT_BATCH_END, 0),
            Self::Done => (abi::NEXT_DONE, 0),
        };
        abi::Next { kind, wait }
    }

    pub(crate) fn from_abi(next: abi::Next) -> Self {
        match next.kind {
            abi::NEXT_IDLE => Self::Idle(Duration::from_micros(next.wait)),
            abi::NEXT_ASLEEP => Self::Asleep,
            abi::NEXT_BATCH_END => Self::BatchEnd,
            abi::NEXT_DONE => Self::Done,
            _ => Self::Ready,
        }
    }
}
