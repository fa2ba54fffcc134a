//! Pairs up the tuples of several inputs that share a key and a window.

use gale_plugin_api::prelude::*;
use gale_plugin_api::window::{Window, Windowing};
use gale_plugin_api::{Emit, Key, Sink};
use schemars::JsonSchema;
use serde::Deserialize;

use super::options::{PerInput, name_of};
use super::{Job, key_and_times};

super::options::config_with_windows! {
    /// The fields that must be equal: a list for all inputs, or a table with a list for each, as in
    /// `{ users = ["id"], orders = ["user_id"] }`. A null equals nothing.
    by: PerInput<Vec<String>>,
    /// What becomes of a tuple with no match. By default, `inner`.
    #[serde(default)]
    kind: Kind,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    /// A row needs a tuple from every input.
    #[default]
    Inner,
    /// Every tuple of the first input is emitted, with nulls for the inputs that have no match.
    Left,
}

pub struct Join {
    kind: Kind,
    sides: Vec<Side>,
}

struct Side {
    /// The positions of the fields that are not the key's.
    kept: Vec<usize>,
    /// Stands in for a tuple that is missing.
    nulls: Key,
}

fn sides(keys: &[&Vec<String>], inputs: &Inputs) -> Vec<Side> {
    let side = |(input, key): (&gale_plugin_api::Input, &&Vec<String>)| {
        let positions = 0..input.fields.len();
        let kept: Vec<_> = positions.filter(|&at| !key.contains(&input.fields[at])).collect();
        Side { nulls: Key::new(vec![ValueRef::Null; kept.len()]), kept }
    };
    inputs.iter().zip(keys).map(side).collect()
}

/// A name that would come twice gets its input's in front.
fn emitted_fields(keys: &[&Vec<String>], inputs: &Inputs) -> Result<Vec<String>> {
    let (leading, sides) = (key_and_times(keys[0]), sides(keys, inputs));
    let kept: Vec<_> = (inputs.iter().zip(&sides))
        .flat_map(|(input, side)| side.kept.iter().map(move |&at| (input, &input.fields[at])))
        .collect();
    let mut fields: Vec<_> = leading.iter().map(|&name| name.to_owned()).collect();
    for &(input, name) in &kept {
        let uses = kept.iter().filter(|other| other.1 == name).count();
        let clashes = uses > 1 || leading.contains(&name.as_str());
        fields.push(if clashes {
            format!("{}_{name}", name_of(input, inputs))
        } else {
            name.clone()
        });
    }
    match (0..fields.len()).find(|&at| fields[..at].contains(&fields[at])) {
        None => Ok(fields),
        Some(at) => Err(Error::fatal(format_args!(
            "two emitted fields would be called `{}`; rename one with `std.map`",
            fields[at]
        ))),
    }
}

struct Kept<'a>(Tuple<'a>, &'a Side);

impl Emit for Kept<'_> {
    fn emit_into(&self, row: &mut impl Sink) {
        self.1.kept.iter().for_each(|&position| self.0.row().get(position).emit_into(row));
    }
}

impl Job for Join {
    type Config = Config;
    /// Each tuple's input and kept fields.
    type Memory = Vec<(usize, Key)>;

    fn declare(config: &Config, inputs: &Inputs) -> Result<(Spec, Windowing)> {
        if inputs.len() < 2 {
            return Err(Error::fatal("a join needs two inputs or more"));
        }
        let keys = config.by.resolve("by", inputs, Vec::as_slice)?;
        if keys.iter().any(|key| key.is_empty() || key.len() != keys[0].len()) {
            return Err(Error::config("by", "each input needs as many fields, and at least one"));
        }
        let fields = emitted_fields(&keys, inputs)?;
        let shape: Vec<_> = inputs.iter().map(|input| input.fields.join(", ")).collect();
        let spec = Spec::emits(fields).state_shape(shape.join(" with "));
        Ok((keys.into_iter().fold(spec, Spec::keyed_by), config.windowing(inputs)?))
    }

    fn prepare(config: Config, context: &Context<'_>) -> Result<Self> {
        let keys = config.by.resolve("by", &context.inputs, Vec::as_slice)?;
        Ok(Self { kind: config.kind, sides: sides(&keys, &context.inputs) })
    }

    fn add(&self, tuple: Tuple<'_>, tuples: &mut Self::Memory) {
        let input = tuple.input();
        if input == 0 || !tuple.key().values().any(ValueRef::is_null) {
            tuples.push((input, Key::new(Kept(tuple, &self.sides[input]))));
        }
    }

    fn fire(&self, window: Window<'_, Self::Memory>, out: &mut Output<'_>) {
        let mut choices = vec![Vec::new(); self.sides.len()];
        window.value.iter().for_each(|(input, tuple)| choices[*input].push(tuple));
        if self.kind == Kind::Left {
            let unmatched =
                choices.iter_mut().zip(&self.sides).skip(1).filter(|it| it.0.is_empty());
            unmatched.for_each(|(tuples, side)| tuples.push(&side.nulls));
        }
        each_combination(&choices, &mut Vec::new(), &mut |row| {
            out.emit((window.key, window.start, window.end, row));
        });
    }
}

fn each_combination<'a>(
    choices: &[Vec<&'a Key>],
    chosen: &mut Vec<&'a Key>,
    each: &mut impl FnMut(&[&'a Key]),
) {
    let Some((first, rest)) = choices.split_first() else { return each(chosen) };
    if rest.iter().any(Vec::is_empty) {
        return;
    }
    for choice in first {
        chosen.push(choice);
        each_combination(rest, chosen, each);
        chosen.pop();
    }
}
