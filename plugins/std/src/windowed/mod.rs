//! The components that work on windows, and the bolt that they have in common.

mod join;
mod options;
mod top;
mod window;

use gale_plugin_api::prelude::*;
use gale_plugin_api::window::{Accumulator, Arrival, Window, Windowing, Windows};
use gale_plugin_api::{EventTime, Fields, Stream};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

pub use join::Join;
pub use top::Top;
pub use window::Summary;

const LATE: &str = "late";

/// What a component remembers of a window's tuples, and emits when it fires.
pub trait Job: Sized + Send + 'static {
    type Config: DeserializeOwned + JsonSchema;
    type Memory: Accumulator;

    fn declare(config: &Self::Config, inputs: &Inputs) -> Result<(Spec, Windowing)>;

    fn prepare(config: Self::Config, context: &Context<'_>) -> Result<Self>;

    /// Rejects a tuple that `add` could not take.
    fn check(&self, _: Tuple<'_>) -> Result {
        Ok(())
    }

    fn add(&self, tuple: Tuple<'_>, memory: &mut Self::Memory);

    fn fire(&self, window: Window<'_, Self::Memory>, out: &mut Output<'_>);
}

pub struct Windowed<J: Job> {
    job: J,
    windows: Windows<J::Memory>,
    /// The `late` stream if it has a reader, and its fields if the inputs agree on them.
    late: Option<(Stream, Option<Fields>)>,
}

impl<J: Job> Windowed<J> {
    #[cold]
    fn divert(&self, tuple: Tuple<'_>, arrival: Arrival, out: &mut Output<'_>) -> Result {
        match &self.late {
            None => return arrival.or_reject(),
            Some((stream, Some(fields))) => out.emit_to(*stream, tuple.select(fields)),
            Some((stream, None)) => {
                let source = tuple.source();
                let values = source.fields.iter().cloned().zip(tuple.to_values()).collect();
                out.emit_to(*stream, (&source.component, Value::Map(values)));
            }
        }
        Ok(())
    }
}

impl<J: Job> Bolt for Windowed<J> {
    type Config = J::Config;

    fn declare(config: &J::Config, inputs: &Inputs) -> Result<Spec> {
        let (spec, windowing) = J::declare(config, inputs)?;
        Ok(windowing.declare(match inputs.fields() {
            Ok(fields) => spec.stream(LATE, fields),
            Err(_) => spec.stream(LATE, ["input", "tuple"]),
        }))
    }

    fn prepare(config: J::Config, context: &mut Context<'_>) -> Result<Self> {
        let (_, windowing) = J::declare(&config, &context.inputs)?;
        let fields = context.inputs.fields().and_then(|fields| context.fields(fields)).ok();
        Ok(Self {
            job: J::prepare(config, context)?,
            windows: Windows::open(context, "windows", &windowing)?,
            late: context.has_subscribers(LATE).then_some((context.stream(LATE)?, fields)),
        })
    }

    #[inline]
    fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output<'_>) -> Result {
        let job = &self.job;
        job.check(tuple)?;
        let add = |memory: &mut J::Memory| job.add(tuple, memory);
        match self.windows.add(tuple, add, out, |window, out| job.fire(window, out))? {
            Arrival::OnTime => Ok(()),
            late => self.divert(tuple, late, out),
        }
    }

    fn advance(&mut self, time: EventTime, out: &mut Output<'_>) -> Result {
        self.windows.advance(time, out, |window, out| self.job.fire(window, out))
    }

    fn tick(&mut self, out: &mut Output<'_>) -> Result {
        self.windows.tick(out, |window, out| self.job.fire(window, out))
    }

    fn end(&mut self, end: End, out: &mut Output<'_>) -> Result {
        self.windows.end(end, out, |window, out| self.job.fire(window, out))
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        self.windows.state()
    }
}

/// The fields that every emitted tuple starts with.
fn key_and_times(key: &[String]) -> Vec<&str> {
    key.iter().map(String::as_str).chain(["start", "end"]).collect()
}
