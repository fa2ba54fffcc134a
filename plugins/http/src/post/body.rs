//! Makes a request's body from a tuple, so that no value can change the body's structure.

use gale_connector::render::{self, Object};
use gale_plugin_api::{Error, Input, Result, Row};
use serde_json::Value as Json;

const JSON: &str = "application/json";

pub enum Body {
    Tuple(Object),
    Template(Vec<Part>),
}

pub enum Part {
    Literal(String),
    Field(usize, Escape),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Escape {
    None,
    JsonValue,
    InJsonString,
    Form,
    Markup,
}

impl Body {
    /// Also gives the content type to send if none is `stated`.
    pub fn new(body: Option<&Json>, stated: Option<&str>, input: &Input) -> Result<(Self, String)> {
        let pieces = match body {
            None => return Ok((Self::Tuple(Object::new(&input.fields)), JSON.into())),
            Some(Json::String(name)) if input.fields.contains(name) => {
                let whole = Part::Field(input.position(name)?, Escape::None);
                return Ok((Self::Template(vec![whole]), "text/plain; charset=utf-8".into()));
            }
            Some(Json::String(template)) => split(template, input)?,
            Some(table) => split(&as_template(table), input)?,
        };
        let guessed = if is_json(&pieces) { JSON } else { "text/plain; charset=utf-8" };
        let kind = stated.unwrap_or(guessed).to_lowercase();
        let escapes = [
            ("json", Escape::JsonValue),
            ("x-www-form-urlencoded", Escape::Form),
            ("xml", Escape::Markup),
            ("html", Escape::Markup),
        ];
        let escape = escapes.iter().find(|(sign, _)| kind.contains(sign));
        Ok((
            Self::Template(escaped(pieces, escape.map_or(Escape::None, |it| it.1))),
            guessed.into(),
        ))
    }

    pub fn render(&self, row: Row<'_>) -> Vec<u8> {
        let mut out = Vec::new();
        match self {
            Self::Tuple(object) => object.write(row, &mut out),
            Self::Template(parts) => parts.iter().for_each(|part| part.render(row, &mut out)),
        }
        out
    }
}

impl Part {
    fn render(&self, row: Row<'_>, out: &mut Vec<u8>) {
        let (value, escape) = match *self {
            Self::Literal(ref text) => return out.extend_from_slice(text.as_bytes()),
            Self::Field(position, escape) => (row.get(position).expect("it was declared"), escape),
        };
        match escape {
            Escape::None => render::plain(value, out),
            Escape::JsonValue => render::json(value, out),
            Escape::InJsonString => {
                let quoted = Json::from(value.to_string()).to_string();
                out.extend_from_slice(&quoted.as_bytes()[1..quoted.len() - 1]);
            }
            Escape::Form => {
                let text = value.to_string();
                out.extend(form_urlencoded::byte_serialize(text.as_bytes()).flat_map(str::bytes));
            }
            Escape::Markup => {
                out.extend_from_slice(
                    html_escape::encode_quoted_attribute(&value.to_string()).as_bytes(),
                );
            }
        }
    }
}

/// Finds each `{name}`. Braces around anything else are text, so JSON needs no escaping.
fn split(template: &str, input: &Input) -> Result<Vec<Part>> {
    let (mut parts, mut done) = (Vec::new(), 0);
    for (at, _) in template.match_indices('{') {
        let name = template[at + 1..].split_once('}').map(|(name, _)| name);
        if let Some(name) = name.filter(|name| is_name(name)) {
            let position = input.position(name).map_err(|error| Error::config("body", error))?;
            parts.push(Part::Literal(template[done..at].into()));
            parts.push(Part::Field(position, Escape::None));
            done = at + name.len() + 2;
        }
    }
    parts.push(Part::Literal(template[done..].into()));
    Ok(parts)
}

/// A table as a template. A value that is just `"{name}"` loses its quotes, and so keeps its type.
fn as_template(table: &Json) -> String {
    match table {
        Json::String(text)
            if text.strip_prefix('{').and_then(|it| it.strip_suffix('}')).is_some_and(is_name) =>
        {
            text.clone()
        }
        Json::Array(items) => {
            format!("[{}]", items.iter().map(as_template).collect::<Vec<_>>().join(","))
        }
        Json::Object(entries) => {
            let entry = |(name, value): (&String, _)| {
                format!("{}:{}", Json::from(&**name), as_template(value))
            };
            format!("{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    }
}

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|it| it.is_alphanumeric() || "_-.".contains(it))
}

fn is_json(parts: &[Part]) -> bool {
    let sample = parts.iter().map(|part| if let Part::Literal(text) = part { text } else { "0" });
    matches!(
        serde_json::from_str(&sample.collect::<String>()),
        Ok(Json::Object(_) | Json::Array(_))
    )
}

fn escaped(mut parts: Vec<Part>, escape: Escape) -> Vec<Part> {
    let mut in_string = false;
    for part in &mut parts {
        match part {
            Part::Literal(text) => in_string ^= toggles_string(text),
            Part::Field(_, own) if in_string && escape == Escape::JsonValue => {
                *own = Escape::InJsonString;
            }
            Part::Field(_, own) => *own = escape,
        }
    }
    parts
}

/// Whether this piece of JSON has an odd number of real quotes.
fn toggles_string(json: &str) -> bool {
    json.replace("\\\\", "").replace("\\\"", "").matches('"').count() % 2 == 1
}
