//! Asks a component what it emits and needs, and checks the answer.

use std::collections::HashSet;

use gale_plugin_api::hosting::Request;
use gale_plugin_api::{Error, Input, Inputs, Result, Spec};

use super::document::Node;
use super::draft::Draft;
use super::problems::Report;

/// The one field of an input that an error has left unknown.
const UNKNOWN: &str = "\0unknown";

/// Stands in for an input whose fields are unknown. Many bolts emit the same whatever they read, so
/// their readers can still be checked.
pub(super) fn unknown_input() -> Input {
    Input { fields: vec![UNKNOWN.into()], ..Input::default() }
}

/// The spec of this entry of the draft's plugin, unless an error leaves it in doubt.
pub(super) fn declare(
    draft: &Draft<'_>,
    entry: &str,
    inputs: Vec<Input>,
    report: &mut Report,
) -> Option<Spec> {
    let plugin = draft.export.as_ref()?.library.plugin;
    let is_guess = draft.is_faulty || inputs.contains(&unknown_input());
    let request = Request { config: draft.config.read()?, inputs: Inputs(inputs) };
    let spec = plugin.declare(entry, &request);
    match spec.and_then(|spec| check(&spec, &request.inputs).map(|()| spec)) {
        Ok(spec) => {
            let mut fields = spec.streams.iter().flat_map(|stream| &stream.fields);
            // An option that was set aside may have named fields, as only a bolt's usually do.
            let lacks_option = draft.config.is_flawed() && !draft.inputs.is_empty();
            (!lacks_option && !fields.any(|field| field.contains(UNKNOWN))).then_some(spec)
        }
        Err(error) => {
            if !is_guess {
                let (place, message) = locate(draft, &error);
                report.at_span(place.span.clone(), draft.config.redact(&message));
            }
            None
        }
    }
}

fn locate<'a>(draft: &'a Draft<'_>, error: &Error) -> (&'a Node, String) {
    match error.option() {
        Some((option, reason)) => (draft.config.at_path(option), format!("`{option}`: {reason}")),
        None => (draft.node.at("component"), format!("`{}`: {error}", draft.name)),
    }
}

fn check(spec: &Spec, inputs: &[Input]) -> Result {
    if let Some(name) = repeated(spec.streams.iter().map(|stream| &stream.name)) {
        return Err(Error::fatal(format_args!("it declares the stream `{name}` twice")));
    }
    for stream in &spec.streams {
        if let Some(field) = repeated(&stream.fields) {
            let name = &stream.name;
            return Err(Error::fatal(format_args!("the stream `{name}` has two fields `{field}`")));
        }
    }
    for (index, input) in inputs.iter().enumerate() {
        let key = spec.key_of(index).unwrap_or_default().iter().map(String::as_str);
        let time = spec.event_time.as_ref().and_then(|time| time.field_of(index));
        for field in key.chain(time) {
            input.position(field)?;
        }
    }
    Ok(())
}

fn repeated<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = HashSet::new();
    names.into_iter().find(|name| !seen.insert(*name))
}
