//! A bolt with managed state, whose later versions can be wrong in several ways.

use gale_plugin_api::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    flaw: Option<Flaw>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Flaw {
    /// It takes the counts for lists of names.
    Misreads,
    /// It looks for the counts under another name.
    Mislays,
    FailsToOpen,
    PanicsInOpen,
    HangsInOpen,
    FailsToActivate,
}

pub struct Tally {
    flaw: Option<Flaw>,
    counts: Keyed<i64>,
    misread: Option<Keyed<Vec<String>>>,
}

impl Bolt for Tally {
    type Config = Config;

    fn declare(_: &Config, _: &Inputs) -> Result<Spec> {
        Ok(Spec::emits(["word", "count"]).keyed_by(["word"]).managed())
    }

    fn prepare(Config { flaw }: Config, context: &mut Context) -> Result<Self> {
        let (mut name, mut misread) = ("counts", None);
        match flaw {
            Some(Flaw::Misreads) => (name, misread) = ("totals", Some(context.keyed_state(name)?)),
            Some(Flaw::Mislays) => name = "totals",
            Some(Flaw::FailsToOpen) => return Err(Error::fail("told not to open")),
            Some(Flaw::PanicsInOpen) => panic!("told to panic"),
            Some(Flaw::HangsInOpen) => crate::hang(),
            Some(Flaw::FailsToActivate) | None => {}
        }
        Ok(Self { flaw, counts: context.keyed_state(name)?, misread })
    }

    fn activate(&mut self) -> Result {
        match self.flaw {
            Some(Flaw::FailsToActivate) => Err(Error::fail("told not to activate")),
            _ => Ok(()),
        }
    }

    fn execute(&mut self, tuple: Tuple, _: &mut Output) -> Result {
        *self.counts.entry(tuple.key()) += 1;
        Ok(())
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        let misread = self.misread.iter_mut().map(|state| state as &mut dyn State);
        misread.chain([&mut self.counts as &mut dyn State]).collect()
    }

    fn end(&mut self, _: End, out: &mut Output) -> Result {
        self.counts.iter().for_each(|count| out.emit(count));
        Ok(())
    }
}
