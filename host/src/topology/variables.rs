//! `${NAME}` and `${NAME:-default}` in a topology's strings.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::env::{self, VarError};
use std::ops::Range;

use gale_plugin_api::did_you_mean;

use super::Source;

const DIRECTORY: &str = "TOPOLOGY_DIR";
const MAX_NESTING: usize = 16;

/// A string with its variables replaced.
#[derive(Debug, Clone, Default)]
pub(super) struct Expanded {
    pub text: String,
    /// Whether it was one variable and nothing else, and so may stand for a number or a bool.
    pub is_one_variable: bool,
    /// The names and values that came from outside the file.
    pub secrets: Vec<(String, String)>,
}

pub(super) struct Variables<'a> {
    sets: HashMap<&'a str, &'a str>,
    directory: String,
}

impl<'a> Variables<'a> {
    pub fn new(source: &'a Source) -> Self {
        let sets = source.sets.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        Self { sets: sets.collect(), directory: source.directory().to_string_lossy().into() }
    }

    pub fn expand(&self, template: &str) -> Result<Expanded, String> {
        let whole = template.strip_prefix("${").and_then(split_at_closing_brace);
        let is_one_variable = whole.is_some_and(|(_, rest)| rest.is_empty());
        let mut expanded = Expanded { is_one_variable, ..Expanded::default() };
        self.append(template, 0, &mut expanded)?;
        Ok(expanded)
    }

    fn append(&self, mut template: &str, depth: usize, out: &mut Expanded) -> Result<(), String> {
        if depth > MAX_NESTING {
            return Err(format!("defaults nest more than {MAX_NESTING} deep"));
        }
        while let Some((before, after)) = template.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                out.text.extend([before, "${"]);
                template = after;
                continue;
            }
            out.text.push_str(before);
            let (variable, rest) = split_at_closing_brace(after)
                .ok_or("`${` is not closed; write `$${` to mean those two characters")?;
            self.append_variable(variable, depth, out)?;
            template = rest;
        }
        out.text.push_str(template);
        Ok(())
    }

    fn append_variable(&self, inner: &str, depth: usize, out: &mut Expanded) -> Result<(), String> {
        let (name, default) = inner.split_once(":-").map_or((inner, None), |it| (it.0, Some(it.1)));
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)) {
            return Err(format!(
                "`${{{inner}}}` is not `${{NAME}}` or `${{NAME:-default}}`; write `$${{` to mean \
                 those two characters"
            ));
        }
        if name == DIRECTORY {
            out.text.push_str(&self.directory);
            return Ok(());
        }
        match (self.value(name)?, default) {
            (value, Some(default)) if value.as_deref().is_none_or(str::is_empty) => {
                self.append(default, depth + 1, out)
            }
            (Some(value), _) => {
                out.text.push_str(&value);
                out.secrets.push((name.into(), value));
                Ok(())
            }
            (None, _) => {
                let hint = did_you_mean(name, self.sets.keys().chain([&DIRECTORY]));
                let hint = if hint.ends_with('?') { &hint } else { "" };
                Err(format!(
                    "the variable `{name}` is not set{hint}\npass `--set {name}=VALUE`, set it in \
                     the environment, or write `${{{name}:-default}}`"
                ))
            }
        }
    }

    fn value(&self, name: &str) -> Result<Option<String>, String> {
        match self.sets.get(name).map_or_else(|| env::var(name), |value| Ok((*value).into())) {
            Err(VarError::NotUnicode(_)) => Err(format!("the variable `{name}` is not UTF-8")),
            value => Ok(value.ok()),
        }
    }
}

/// What is inside a brace that has just opened, and what follows it.
fn split_at_closing_brace(text: &str) -> Option<(&str, &str)> {
    let mut open = 1;
    let end = text.bytes().position(|byte| {
        open += i32::from(byte == b'{') - i32::from(byte == b'}');
        open == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}

/// Puts each variable's name back wherever its value stands in a message, plain or quoted.
pub(super) fn redact(message: &str, secrets: &[&(String, String)]) -> String {
    let spellings = secrets.iter().flat_map(|(name, value)| {
        let quoted = format!("{value:?}");
        [(name, value.clone()), (name, quoted[1..quoted.len() - 1].to_owned())]
    });
    let mut found = Vec::new();
    for (name, value) in spellings.filter(|(_, value)| !value.trim().is_empty()) {
        let places = message.match_indices(&value).map(|(at, _)| at..at + value.len());
        // A short value inside a longer word is there by chance.
        let is_meant = |place: &Range<usize>| {
            value.len() >= 6
                || !message[..place.start].ends_with(char::is_alphanumeric)
                    && !message[place.end..].starts_with(char::is_alphanumeric)
        };
        found.extend(places.filter(is_meant).map(|place| (place, name)));
    }
    // One value may hold another, as a URL does a user's name.
    found.sort_by_key(|(place, _)| (place.start, Reverse(place.end)));
    let (mut redacted, mut done) = (String::new(), 0);
    for (place, name) in found {
        if place.end > done {
            redacted.extend([&message[done..place.start.max(done)], "${", name, "}"]);
            done = place.end;
        }
    }
    redacted + &message[done..]
}
