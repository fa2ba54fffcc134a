//! Components that do what a test tells them to, and record every call in the file `journal`.

mod chaos;
mod journal;
mod source;
mod step;
mod tally;

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Grouping, Receivers};

export! {
    /// Emits `n` from 0, and an `item` that names this attempt at it.
    spout source: source::Numbers,
    /// Passes tuples on, and treats some as its rules say.
    bolt step: step::Step,
    /// Passes tuples on, with seeded fails, panics, rejects and holds.
    bolt chaos: chaos::Chaos,
    /// Counts each `word` in managed state, unless it is given a flaw.
    bolt tally: tally::Tally,
    /// Sends `n` to as many tasks, from the first, as its remainder by one more than their number.
    grouping some: Remainder,
}

struct Remainder;

impl Grouping for Remainder {
    fn prepare(_: &mut Context) -> Result<Self> {
        Ok(Self)
    }

    fn choose(&mut self, tuple: Tuple, to: &mut Receivers) -> Result {
        (0..tuple.int("n")? as usize % (to.count() + 1)).for_each(|index| to.send(index));
        Ok(())
    }
}

fn hang() -> ! {
    loop {
        std::thread::park();
    }
}
