//! The plugin's side of the boundary: turns the safe traits into a [`Plugin`](crate::abi::Plugin)
//! table. The loops here are generic, so an author's code is inlined into them.
#![allow(unsafe_code, missing_docs)]

mod bolt;
mod config;
mod export;
pub(crate) mod gate;
mod grouping;
mod link;
mod logger;
mod spout;
mod table;
mod writer;

pub use export::{Component, Library};
pub use link::Link;
pub use table::{Exported, table};
pub(crate) use writer::Writer;

use crate::{Commit, Error, KeyRef, Next, Result, State, Tuples, Value, abi};

/// A running spout, bolt or grouping. Each kind answers only the calls that it gets.
#[allow(unused_variables)]
pub(crate) trait Instance: Send {
    fn next(&mut self, writer: Writer<'_>) -> Result<Next> {
        Err(Error::fatal("not a spout"))
    }

    fn settled(&mut self, ids: &[u64], acked: bool) -> Result {
        Ok(())
    }

    fn execute(&mut self, input: Tuples<'_>, writer: Writer<'_>) -> Result {
        Err(Error::fatal("not a bolt"))
    }

    fn choose(&mut self, input: Tuples<'_>, receivers: usize) -> Result<Vec<u8>> {
        Err(Error::fatal("not a grouping"))
    }

    fn notify(&mut self, event: abi::Event, writer: Writer<'_>) -> Result {
        Ok(())
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        Vec::new()
    }

    fn look_up(&mut self, key: KeyRef<'_>) -> Result<Value> {
        Err(Error::fatal("not a bolt"))
    }

    fn stage(&mut self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn commit(&mut self, commit: Commit<'_>) -> Result {
        Ok(())
    }

    fn close(&mut self) -> Result {
        Ok(())
    }
}
