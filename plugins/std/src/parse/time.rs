//! Timestamps as programs and spreadsheets spell them.

use gale_plugin_api::{Error, Result, Timestamp};
use jiff::civil::{Date, Time};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::TimeZone;

const NOT_A_TIME: &str = "is not a time in a known spelling; set `time_format`";

/// The first few can be read with day and month swapped.
const DATES: &[&str] = &[
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d/%b/%Y",
    "%d-%b-%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%a, %d %b %Y",
];
const SWAPPABLE: usize = 4;
const CLOCKS: &[&str] = &["%I:%M:%S%.f %p", "%I:%M %p", "%I:%M%p", "%H:%M:%S%.f", "%H:%M"];

pub struct Times {
    spelling: Spelling,
    zone: TimeZone,
    /// The last date that had to be searched for. The next line is likely to have the same.
    last_date: (String, Date),
}

enum Spelling {
    Any,
    Format(String),
    /// A count since 1970, of units of this many nanoseconds.
    Count(i128),
}

impl Times {
    pub fn new(format: Option<&str>, zone: Option<&str>) -> Result<Self> {
        let zone = zone.map_or(Ok(TimeZone::UTC), TimeZone::get);
        let zone = zone.map_err(|error| Error::config("time_zone", error))?;
        let spelling = match format {
            None => Spelling::Any,
            Some("s") => Spelling::Count(1_000_000_000),
            Some("ms") => Spelling::Count(1_000_000),
            Some("us") => Spelling::Count(1_000),
            Some("ns") => Spelling::Count(1),
            Some(format) => {
                let sample = jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC);
                strtime::format(format, &sample)
                    .and_then(|text| with_format(format, &text, &zone))
                    .map_err(|error| Error::config("time_format", error))?;
                Spelling::Format(format.into())
            }
        };
        Ok(Self { spelling, zone, last_date: ("1970-01-01".into(), jiff::civil::date(1970, 1, 1)) })
    }

    pub fn read(&mut self, text: &str) -> Result<Timestamp, &'static str> {
        let time = match &self.spelling {
            Spelling::Count(unit) => return count(text, Some(*unit)),
            Spelling::Format(format) => {
                with_format(format, text, &self.zone).map_err(|_| "does not fit `time_format`")?
            }
            Spelling::Any => match text.parse::<f64>() {
                Ok(20_000.0..80_000.0) => {
                    return Err(
                        "may be a spreadsheet's day number; save it as a date, or set `time_format`",
                    );
                }
                Ok(19_000_101.0..21_000_101.0) => self.spelled(text)?,
                Ok(_) => return count(text, None),
                Err(_) => self.spelled(text)?,
            },
        };
        Ok(Timestamp::from_micros(time.as_microsecond()))
    }

    /// For a number that is known not to be a date.
    pub fn read_number(&mut self, text: &str) -> Result<Timestamp, &'static str> {
        if matches!(self.spelling, Spelling::Any) { count(text, None) } else { self.read(text) }
    }

    fn spelled(&mut self, text: &str) -> Result<jiff::Timestamp, &'static str> {
        if let Ok(pieces) = jiff::fmt::temporal::Pieces::parse(text) {
            let time = pieces.date().to_datetime(pieces.time().unwrap_or_default());
            let time = match (pieces.to_numeric_offset(), pieces.to_time_zone()) {
                (Some(offset), _) => offset.to_timestamp(time),
                (None, zone) => {
                    zone.and_then(|it| it.as_ref().unwrap_or(&self.zone).to_timestamp(time))
                }
            };
            return time.map_err(|_| NOT_A_TIME);
        }
        let (date, clock) = split_at_clock(text);
        if self.last_date.0 != date {
            self.last_date = (date.into(), find_date(date)?);
        }
        let (clock, zone) = if clock.is_empty() { (Time::MIN, "") } else { find_clock(clock)? };
        let time = self.last_date.1.to_datetime(clock);
        let time = match zone.trim_start() {
            "" => self.zone.to_timestamp(time),
            "Z" | "UTC" | "GMT" => TimeZone::UTC.to_timestamp(time),
            zone => {
                let offset = ["%z", "%:z", "%:::z"]
                    .iter()
                    .find_map(|it| strtime::parse(it, zone).ok()?.offset());
                offset.ok_or(NOT_A_TIME)?.to_timestamp(time)
            }
        };
        time.map_err(|_| NOT_A_TIME)
    }
}

fn with_format(format: &str, text: &str, zone: &TimeZone) -> Result<jiff::Timestamp, jiff::Error> {
    let time = strtime::parse(format, text)?;
    if time.offset().is_some() || time.timestamp().is_some() {
        time.to_timestamp()
    } else if time.iana_time_zone().is_some() {
        time.to_zoned_datetime().map(|zoned| zoned.timestamp())
    } else {
        zone.to_timestamp(time.to_datetime()?)
    }
}

/// With no unit given, it is the one that puts the time between 1973 and 5138. A number that is too
/// small for any counts milliseconds, as everywhere else in Gale.
fn count(text: &str, unit: Option<i128>) -> Result<Timestamp, &'static str> {
    let number = text.parse().ok().filter(|it: &f64| it.is_finite()).ok_or("is not a number")?;
    let unit = unit.unwrap_or(match f64::abs(number) {
        1e8..1e11 => 1_000_000_000,
        ..1e14 => 1_000_000,
        ..1e17 => 1_000,
        _ => 1,
    });
    let micros = match text.parse::<i64>() {
        Ok(int) => (i128::from(int) * unit).div_euclid(1000),
        Err(_) => (number * (unit as f64 / 1000.0)).round() as i128,
    };
    let micros =
        i64::try_from(micros).ok().filter(|&it| jiff::Timestamp::from_microsecond(it).is_ok());
    micros.map(Timestamp::from_micros).ok_or("is too far from 1970")
}

fn split_at_clock(text: &str) -> (&str, &str) {
    let Some(colon) = text.find(':') else { return (text, "") };
    let date = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    // Web servers put a colon between the year and the hour.
    if colon - date.len() == 4 {
        return (&text[..colon], &text[colon + 1..]);
    }
    (date.trim_end_matches([' ', ',', 'T']), &text[date.len()..])
}

fn find_date(text: &str) -> Result<Date, &'static str> {
    // A year of two digits could as well be the day.
    let read = |format: &&str| Date::strptime(format, text).ok().filter(|date| date.year() >= 1000);
    let mut swappable = DATES[..SWAPPABLE].iter().filter_map(read);
    match (swappable.next(), swappable.next()) {
        (Some(one), Some(other)) if one != other => {
            Err(r#"may have its day or its month first; set `time_format`, as in "%d/%m/%Y""#)
        }
        (date, _) => date.or_else(|| DATES[SWAPPABLE..].iter().find_map(read)).ok_or(NOT_A_TIME),
    }
}

/// The time of day, and what follows it.
fn find_clock(text: &str) -> Result<(Time, &str), &'static str> {
    let has_meridiem = text.ends_with(['M', 'm']) || text.contains("M ");
    let found = CLOCKS.iter().filter(|it| it.ends_with("%p") == has_meridiem).find_map(|format| {
        let (time, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
        Some((time.to_time().ok()?, text.get(length..)?))
    });
    found.ok_or(NOT_A_TIME)
}
