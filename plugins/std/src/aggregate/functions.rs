//! The `aggregates` option, which `aggregate`, `window` and `top` share.

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Fields, did_you_mean};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::totals::{Results, Total, Totals};

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    Count,
    Sum,
    Min,
    Max,
    Mean,
    Distinct,
}

const FUNCTIONS: [(&str, Function); 6] = [
    ("count", Function::Count),
    ("sum", Function::Sum),
    ("min", Function::Min),
    ("max", Function::Max),
    ("mean", Function::Mean),
    ("distinct", Function::Distinct),
];

/// A function of a field, or none for the count of tuples.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Call(Option<(Function, String)>);

impl TryFrom<String> for Call {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let call = text.trim().strip_suffix(')').and_then(|call| call.split_once('('));
        let (name, field) = call.unwrap_or((&text, ""));
        let name = name.trim().to_lowercase();
        let Some(&(_, function)) = FUNCTIONS.iter().find(|known| known.0 == name) else {
            let hint = did_you_mean(&name, FUNCTIONS.map(|known| known.0));
            return Err(format!("there is no aggregate `{name}`{hint}"));
        };
        match (function, field.trim()) {
            (Function::Count, "" | "*") => Ok(Self(None)),
            (_, "") => Err(format!("`{name}` needs a field, as in \"{name}(bytes)\"")),
            (_, field) => Ok(Self(Some((function, field.into())))),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Aggregates(#[schemars(with = "IndexMap<String, String>")] IndexMap<String, Call>);

impl Default for Aggregates {
    fn default() -> Self {
        Self([("count".into(), Call(None))].into())
    }
}

impl Aggregates {
    fn calls(&self) -> impl Iterator<Item = &(Function, String)> {
        self.0.values().filter_map(|call| call.0.as_ref())
    }

    /// The fields that they read.
    pub fn fields(&self) -> impl Iterator<Item = &String> {
        self.calls().map(|(_, field)| field)
    }

    pub fn has_distinct(&self) -> bool {
        self.calls().any(|call| call.0 == Function::Distinct)
    }

    /// The spec of a bolt that emits these fields and then the aggregates.
    pub fn declare(&self, leading: &[&str], inputs: &Inputs) -> Result<Spec> {
        for (name, call) in &self.0 {
            let option = format!("aggregates.{name}");
            inputs.require(&option, call.0.iter().map(|(_, field)| field))?;
            if leading.contains(&name.as_str()) {
                return Err(Error::config(option, "another emitted field has this name"));
            }
        }
        if let Some(at) = (0..leading.len()).find(|&at| leading[..at].contains(&leading[at])) {
            let reason = format!("two emitted fields would be called `{}`", leading[at]);
            return Err(Error::config("by", reason));
        }
        let shape = self.calls().map(|(function, field)| {
            let name = FUNCTIONS.iter().find(|known| known.1 == *function).map_or("", |it| it.0);
            format!(", {name}({field})")
        });
        let fields = leading.iter().copied().chain(self.0.keys().map(String::as_str));
        Ok(Spec::emits(fields).state_shape(format!("count{}", shape.collect::<String>())))
    }
}

/// [`Aggregates`], with their fields found.
pub struct Aggregator {
    calls: Vec<(Function, String)>,
    fields: Fields,
    columns: Vec<Option<(usize, Function)>>,
}

impl Aggregator {
    pub fn new(aggregates: &Aggregates, context: &Context<'_>) -> Result<Self> {
        let mut positions = 0..;
        let column =
            |call: &Call| call.0.as_ref().and_then(|call| Some((positions.next()?, call.0)));
        Ok(Self {
            calls: aggregates.calls().cloned().collect(),
            fields: context.fields(&aggregates.fields().collect::<Vec<_>>())?,
            columns: aggregates.0.values().map(column).collect(),
        })
    }

    /// Rejects a tuple that cannot be added, before any state is written.
    #[inline]
    pub fn check(&self, tuple: Tuple<'_>) -> Result {
        for ((function, field), value) in self.calls.iter().zip(tuple.select(&self.fields).values())
        {
            let needed = match (function, value) {
                (_, ValueRef::Null | ValueRef::Int(_) | ValueRef::Float(_)) => continue,
                (Function::Sum | Function::Mean, _) => "a number",
                (Function::Min | Function::Max, ValueRef::List(_) | ValueRef::Map(_)) => {
                    "one value"
                }
                _ => continue,
            };
            let kind = value.type_name();
            return Err(Error::reject(format_args!("field `{field}` is {kind}, not {needed}")));
        }
        Ok(())
    }

    #[inline]
    pub fn add(&self, tuple: Tuple<'_>, totals: &mut Totals) {
        totals.tuples += 1;
        if self.calls.is_empty() {
            return;
        }
        if totals.fields.is_empty() {
            totals.fields = self.calls.iter().map(|call| Total::new(call.0)).collect();
        }
        let values = tuple.select(&self.fields).values();
        totals.fields.iter_mut().zip(values).for_each(|(total, value)| total.add(value));
    }

    pub fn results<'a>(&'a self, totals: &'a Totals) -> Results<'a> {
        Results { totals, columns: &self.columns }
    }
}
