//! How an input is cut into windows.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};

use crate::{Error, EventTimeSpec, Period, Result, Spec};

/// The most sliding windows that one tuple may be in.
const MAX_OVERLAP: i64 = 100_000;

const MAX_TUPLES: u64 = 1_000_000_000_000;
const MAX_TIME: Duration = Duration::from_hours(100 * 8766);

/// A window's length or slide. A config writes it as a duration, `"30s"`, or a number of tuples.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Span {
    /// So many tuples of one key.
    Tuples(u64),
    /// So much time.
    Time(Duration),
}

/// How a bolt's input is cut into windows. They go by arrival time unless told otherwise.
///
/// A wrong length, slide or gap is reported as a fault in the option of that name.
#[derive(Debug, Clone)]
pub struct Windowing {
    pub(super) shape: Shape,
    pub(super) event_time: Option<EventTimeSpec>,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Shape {
    Sliding { length: Span, slide: Span },
    Sessions { gap: Span },
}

impl Windowing {
    /// Windows side by side.
    pub fn tumbling(length: impl Into<Span>) -> Result<Self> {
        let length = length.into();
        Self::sliding(length, length)
    }

    /// A window every `slide`. Windows of time start at multiples of the slide since 1970.
    pub fn sliding(length: impl Into<Span>, slide: impl Into<Span>) -> Result<Self> {
        let (length, slide) = (length.into().check("length")?, slide.into().check("slide")?);
        let alike = std::mem::discriminant(&length) == std::mem::discriminant(&slide);
        if alike && length.units() / slide.units() > MAX_OVERLAP {
            let reason =
                format!("a window may be at most {MAX_OVERLAP} times as long as its slide");
            return Err(Error::config("slide", reason));
        }
        Ok(Self { shape: Shape::Sliding { length, slide }, event_time: None })
    }

    /// Windows that end once their key has had no tuple for `gap`.
    pub fn sessions(gap: Duration) -> Result<Self> {
        Ok(Self { shape: Shape::Sessions { gap: Span::Time(gap).check("gap")? }, event_time: None })
    }

    /// Goes by the times in the tuples, as [`Spec::event_time`] describes.
    #[must_use]
    pub fn by_event_time(
        self,
        fields: impl IntoIterator<Item: AsRef<str>>,
        lag: Duration,
        idle: Duration,
    ) -> Self {
        Self { event_time: Spec::sink().event_time(fields, lag, idle).event_time, ..self }
    }

    /// Adds to a bolt's spec what these windows need. With no key, one window holds all tuples.
    pub fn declare(&self, mut spec: Spec) -> Spec {
        if spec.key.is_empty() {
            spec.key.push(Vec::new());
        }
        spec.state_shape = format!("{self} {}", spec.state_shape).trim_end().into();
        spec.event_time = self.event_time.clone();
        match self.shape {
            Shape::Sliding { slide: Span::Time(step), .. }
            | Shape::Sessions { gap: Span::Time(step) }
                if self.event_time.is_none() =>
            {
                spec.tick((step / 20).clamp(Duration::from_millis(5), Duration::from_millis(250)))
            }
            _ => spec,
        }
        .managed()
    }
}

impl fmt::Display for Windowing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shape {
            Shape::Sliding { length, slide } => write!(f, "windows of {length} every {slide}")?,
            Shape::Sessions { gap } => write!(f, "sessions {gap} apart")?,
        }
        match &self.event_time {
            Some(time) => write!(f, " by `{}`", time.fields.join("`, `")),
            None => f.write_str(" by arrival"),
        }
    }
}

impl Span {
    /// Tuples or microseconds.
    pub(super) fn units(self) -> i64 {
        match self {
            Self::Tuples(tuples) => tuples as i64,
            Self::Time(time) => time.as_micros() as i64,
        }
    }

    fn check(self, option: &str) -> Result<Self> {
        match self {
            Self::Tuples(tuples) if !(1..=MAX_TUPLES).contains(&tuples) => {
                Err(Error::config(option, format_args!("it must be from 1 to {MAX_TUPLES} tuples")))
            }
            Self::Time(time) if !(Duration::from_millis(1)..=MAX_TIME).contains(&time) => {
                Err(Error::config(option, "it must be from 1ms to 100 years"))
            }
            _ => Ok(self),
        }
    }
}

impl From<Duration> for Span {
    fn from(time: Duration) -> Self {
        Self::Time(time)
    }
}

impl From<u64> for Span {
    fn from(tuples: u64) -> Self {
        Self::Tuples(tuples)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Tuples(tuples) => write!(f, "{tuples} tuples"),
            Self::Time(time) => Period(time).fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a duration such as \"30s\", or a number of tuples")]
        enum Written {
            Number(u64),
            Text(String),
        }
        match Written::deserialize(input)? {
            Written::Number(tuples) => Ok(Self::Tuples(tuples)),
            Written::Text(text) => text.parse().map(Self::Tuples).or_else(|_| {
                text.parse().map(|Period(time)| Self::Time(time)).map_err(de::Error::custom)
            }),
        }
    }
}

impl JsonSchema for Span {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [Period::json_schema(generator), { "type": "integer" }] })
    }
}
