//! A sink that writes on a thread of its own. No source moves past a tuple until the server has it.
//!
//! One load is written while the next fills, so loads are as large as the server is slow: a lone
//! tuple leaves at once, and a flood makes few round trips. Tuples are written in their order.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Emitter, RowBuf, Rows};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

/// How long a write may take before the host is told that the bolt waits for its server.
const PATIENCE: Duration = Duration::from_secs(3);

/// The rows that a server refused, by their number, each with the reason.
pub type Rejected = Vec<(usize, String)>;

/// Where a [`Relay`] writes.
pub trait Destination: Sized + Send + 'static {
    /// As in [`Bolt`].
    type Config: DeserializeOwned + JsonSchema;

    /// With this many rows or bytes waiting, the bolt takes no more until the last load is written.
    const FULL: (usize, usize) = (65_536, 8 << 20);

    /// Checks the config, and gives the fields whose tuples must be written in order, if any.
    fn declare<'c>(config: &'c Self::Config, inputs: &Inputs) -> Result<&'c [String]>;

    /// Opens it, whether or not its server is up.
    fn open(config: Self::Config, context: &mut Context<'_>) -> Result<Self>;

    /// Writes rows. After [`Error::wait`] it gets the same rows again. Other errors must be fatal.
    fn write(&mut self, rows: Rows<'_>) -> Result<Rejected>;
}

/// The bolt for a [`Destination`].
pub struct Relay<D> {
    rows: RowBuf,
    held: Vec<Held>,
    /// The held tuples of the load that is being written, if one is.
    in_flight: Option<Vec<Held>>,
    /// That load's rows if its write failed, or else a spare buffer. `None` while the thread has it.
    returned: Option<RowBuf>,
    loads: Sender<RowBuf>,
    outcomes: Receiver<(RowBuf, Result<Rejected>)>,
    /// Holding costs about as much as writing, so it is skipped where no ack can lose a tuple.
    holds: bool,
    emitter: Emitter,
    destination: std::marker::PhantomData<D>,
}

impl<D> Relay<D> {
    /// Settles the load in flight, if it is written or `wait` says to see it through, and sends the
    /// next.
    fn advance(&mut self, wait: bool) -> Result {
        if self.in_flight.is_some() {
            let failed = self.returned.take();
            let wait = wait || failed.is_some();
            if let Some(rows) = failed {
                self.send(rows)?;
            }
            let (rows, outcome) =
                match self.outcomes.recv_timeout(if wait { PATIENCE } else { Duration::ZERO }) {
                    Ok(written) => written,
                    Err(RecvTimeoutError::Timeout) if !wait => return Ok(()),
                    Err(RecvTimeoutError::Timeout) => {
                        return Err(self.stalled(Error::wait("the server has not answered yet")));
                    }
                    Err(RecvTimeoutError::Disconnected) => return Err(writer_lost()),
                };
            let settled = outcome.and_then(|rejected| self.settle(rows.rows(), rejected));
            self.returned = Some(rows);
            settled.map_err(|error| self.stalled(error))?;
        }
        if !self.rows.is_empty()
            && let Some(mut spare) = self.returned.take()
        {
            spare.clear();
            self.in_flight = Some(std::mem::take(&mut self.held));
            let load = std::mem::replace(&mut self.rows, spare);
            self.send(load)?;
        }
        Ok(())
    }

    fn send(&self, rows: RowBuf) -> Result {
        self.loads.send(rows).map_err(|_| writer_lost())
    }

    fn stalled(&self, error: Error) -> Error {
        self.in_flight.iter().flatten().chain(&self.held).for_each(Held::reset_timeout);
        error
    }

    fn settle(&mut self, rows: Rows<'_>, mut rejected: Rejected) -> Result {
        rejected.sort_unstable();
        let mut rejected = rejected.into_iter().peekable();
        for (row, tuple) in self.in_flight.take().into_iter().flatten().enumerate() {
            match rejected.next_if(|(bad, _)| *bad == row) {
                Some((_, reason)) => tuple.reject(reason),
                None => tuple.ack(),
            }
        }
        // These are left if no tuple was held.
        rejected.try_for_each(|(row, reason)| self.emitter.reject(0, rows.row(row), reason))
    }
}

impl<D> Drop for Relay<D> {
    /// After a rollback, a load that is still being written could overwrite its successor's values.
    fn drop(&mut self) {
        if self.returned.is_none() {
            _ = self.outcomes.recv_timeout(PATIENCE);
        }
    }
}

fn writer_lost() -> Error {
    Error::fatal("the thread that writes has panicked")
}

impl<D: Destination> Bolt for Relay<D> {
    type Config = D::Config;

    fn declare(config: &D::Config, inputs: &Inputs) -> Result<Spec> {
        inputs.fields()?;
        let (spec, key) = (Spec::sink().stateless(), D::declare(config, inputs)?);
        Ok(if key.is_empty() { spec } else { spec.keyed_by(key) })
    }

    fn prepare(config: D::Config, context: &mut Context<'_>) -> Result<Self> {
        let mut destination = D::open(config, context)?;
        let (loads, to_write) = mpsc::channel::<RowBuf>();
        let (written, outcomes) = mpsc::channel();
        let waker = context.waker();
        std::thread::Builder::new().name(context.component.clone()).spawn(move || {
            for rows in to_write {
                let outcome = destination.write(rows.rows());
                _ = written.send((rows, outcome));
                waker.wake();
            }
        })?;
        let rows = RowBuf::new(context.inputs.fields()?.len());
        Ok(Self {
            returned: Some(rows.clone()),
            rows,
            held: Vec::new(),
            in_flight: None,
            holds: !context.may_write_behind || context.inputs.len() > 1,
            emitter: context.emitter(),
            loads,
            outcomes,
            destination: std::marker::PhantomData,
        })
    }

    #[inline]
    fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output<'_>) -> Result {
        self.rows.push(tuple)?;
        if self.holds {
            self.held.push(out.hold());
        }
        Ok(())
    }

    fn before_ack(&mut self, _: &mut Output<'_>) -> Result {
        self.advance(self.rows.len() >= D::FULL.0 || self.rows.size() >= D::FULL.1)
    }

    fn woken(&mut self, _: &mut Output<'_>) -> Result {
        self.advance(false)
    }

    fn before_marker(&mut self, out: &mut Output<'_>) -> Result {
        self.flush(out)
    }

    fn flush(&mut self, _: &mut Output<'_>) -> Result {
        while self.in_flight.is_some() || !self.rows.is_empty() {
            self.advance(true)?;
        }
        Ok(())
    }
}
