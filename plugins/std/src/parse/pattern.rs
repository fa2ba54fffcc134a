//! The groups of a regular expression.

use gale_plugin_api::did_you_mean;
use gale_plugin_api::prelude::*;
use indexmap::IndexMap;
use regex::{CaptureLocations, Regex};

use super::Config;
use super::record::{Record, Type};

pub struct Pattern {
    regex: Regex,
    /// Each field's group.
    groups: Vec<usize>,
    found: CaptureLocations,
}

fn compile(config: &Config) -> Result<Regex> {
    let pattern = config.pattern.as_deref();
    let pattern = pattern.ok_or_else(|| Error::config("format", "`regex` needs a `pattern`"))?;
    Regex::new(pattern).map_err(|error| Error::config("pattern", error))
}

pub fn named_groups(config: &Config) -> Result<IndexMap<String, Type>> {
    Ok(compile(config)?.capture_names().flatten().map(|name| (name.into(), Type::Text)).collect())
}

impl Pattern {
    /// Groups go by name or, if none has a name and there is one for each field, in order.
    pub fn new(config: &Config, record: &Record) -> Result<Self> {
        let regex = compile(config)?;
        let names = || regex.capture_names().flatten();
        let in_order = names().next().is_none() && regex.captures_len() == record.names().len() + 1;
        let group = |(field, name): (usize, &str)| {
            let named = regex.capture_names().position(|group| group == Some(name));
            named.or(in_order.then_some(field + 1)).ok_or_else(|| {
                let hint = did_you_mean(name, names());
                let reason = format_args!("`pattern` has no group `(?<{name}>...)`{hint}");
                Error::config(format_args!("fields.{name}"), reason)
            })
        };
        let groups = record.names().enumerate().map(group).collect::<Result<_>>()?;
        Ok(Self { found: regex.capture_locations(), regex, groups })
    }

    pub fn read(&mut self, line: &str, record: &mut Record) -> Result {
        if self.regex.captures_read(&mut self.found, line).is_none() {
            return Err(Error::reject("it does not match `pattern`"));
        }
        for (field, &group) in self.groups.iter().enumerate() {
            if let Some((start, end)) = self.found.get(group) {
                record.convert(field, &line[start..end], line)?;
            }
        }
        Ok(())
    }
}
