//! The options that say how `window`, `join` and `top` cut their input.

use std::time::Duration;

use gale_plugin_api::prelude::*;
use gale_plugin_api::window::{Span, Windowing};
use gale_plugin_api::{DEFAULT_STREAM, Input, did_you_mean};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

const LAG: Duration = Duration::from_secs(5);
const IDLE: Duration = Duration::from_secs(10);

/// Defines `Config` with these options and the window's. With `#[serde(flatten)]`, a misspelled
/// option would go unreported.
macro_rules! config_with_windows {
    ($($own:tt)*) => {
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        pub struct Config {
            $($own)*
            /// How long a window is: a duration such as `"1m"`, or a number of tuples of one key.
            length: Option<gale_plugin_api::window::Span>,
            /// How often a window starts: a duration or a number of tuples. By default, `length`.
            slide: Option<gale_plugin_api::window::Span>,
            /// In place of `length`, for sessions: how long a key must have no tuple to end one.
            gap: Option<Period>,
            /// The field with each tuple's time, as a timestamp or milliseconds since 1970, or a
            /// table with that field for each input. By default, windows go by arrival time.
            time: Option<super::options::PerInput<String>>,
            /// With `time`: how far out of order tuples may be. By default, `"5s"`.
            lag: Option<Period>,
            /// With `time`: how long a source that has caught up must be silent before windows stop
            /// waiting for it. By default, `"10s"`.
            idle: Option<Period>,
        }

        impl Config {
            fn windowing(&self, inputs: &Inputs) -> Result<gale_plugin_api::window::Windowing> {
                let windowing = super::options::shape(self.length, self.slide, self.gap)?;
                super::options::timed(windowing, self.time.as_ref(), self.lag, self.idle, inputs)
            }
        }
    };
}
pub(super) use config_with_windows;

pub fn shape(length: Option<Span>, slide: Option<Span>, gap: Option<Period>) -> Result<Windowing> {
    match (length, slide, gap) {
        (Some(length), slide, None) => Windowing::sliding(length, slide.unwrap_or(length)),
        (None, None, Some(gap)) => Windowing::sessions(gap.0),
        (.., Some(_)) => Err(Error::config("gap", "a session has no `length` or `slide`")),
        (None, _, None) => Err(Error::fatal("it needs a `length`, such as \"1m\", or a `gap`")),
    }
}

pub fn timed(
    windowing: Windowing,
    time: Option<&PerInput<String>>,
    lag: Option<Period>,
    idle: Option<Period>,
    inputs: &Inputs,
) -> Result<Windowing> {
    let Some(time) = time else { return Ok(windowing) };
    let mut fields = time.resolve("time", inputs, std::slice::from_ref)?;
    if matches!(time, PerInput::All(_)) {
        fields.truncate(1);
    }
    Ok(windowing.by_event_time(fields, lag.map_or(LAG, |it| it.0), idle.map_or(IDLE, |it| it.0)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected fields for all inputs, or a table with those of each")]
pub enum PerInput<T> {
    All(T),
    Each(IndexMap<String, T>),
}

impl<T> PerInput<T> {
    /// Each input's value, once the `fields` that it names are known to exist.
    pub fn resolve(
        &self,
        option: &str,
        inputs: &Inputs,
        fields: fn(&T) -> &[String],
    ) -> Result<Vec<&T>> {
        let names: Vec<_> = inputs.iter().map(|input| name_of(input, inputs)).collect();
        if let Self::Each(table) = self
            && let Some(unknown) = table.keys().find(|name| !names.contains(name))
        {
            let reason = format!("there is no such input{}", did_you_mean(unknown, &names));
            return Err(Error::config(format_args!("{option}.{unknown}"), reason));
        }
        let value_for = |(input, name): (&Input, &String)| {
            let value = match self {
                Self::All(value) => value,
                Self::Each(table) => table.get(name).ok_or_else(|| {
                    Error::config(option, format_args!("it lacks the input `{name}`"))
                })?,
            };
            Inputs(vec![input.clone()]).require(option, fields(value)).map(|()| value)
        };
        inputs.iter().zip(&names).map(value_for).collect()
    }
}

/// An input's component or, if the bolt reads several of that component's streams, its stream.
pub fn name_of(input: &Input, inputs: &Inputs) -> String {
    let is_shared = inputs.iter().filter(|it| it.component == input.component).count() > 1;
    if is_shared && input.stream != DEFAULT_STREAM { &input.stream } else { &input.component }
        .clone()
}
