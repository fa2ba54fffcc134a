//! Sets, adds and drops fields.

use gale_plugin_api::Tuples;
use gale_plugin_api::prelude::*;
use gale_plugin_api::{Emit, Row, RowBuf, Rows, Sink};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::expression::Expression;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// Each field to set and its expression, as in `{ kb = "bytes / 1024" }`. Expressions see the
    /// input's fields. A field that exists keeps its place, and new ones go at the end.
    #[serde(default)]
    set: IndexMap<String, String>,
    /// The input's fields to carry on, in this order. By default, all.
    keep: Option<Vec<String>>,
}

pub struct Map {
    expressions: Vec<Expression>,
    /// The expressions' values for the tuple in hand, one in each row.
    results: RowBuf,
    fields: IndexMap<String, Origin>,
    /// Whether the output starts with the whole input, which is then copied without being decoded.
    only_adds: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Input(usize),
    Expression(usize),
}

impl Map {
    fn new(Config { set, keep }: &Config, inputs: &Inputs) -> Result<Self> {
        let input = inputs.fields()?;
        let keep = keep.as_deref().unwrap_or(input);
        inputs.require("keep", keep.iter().filter(|name| !set.contains_key(*name)))?;
        let origin = |name: &String| {
            let kept = || input.iter().position(|field| field == name).map(Origin::Input);
            Some((name.clone(), set.get_index_of(name).map(Origin::Expression).or_else(kept)?))
        };
        let fields: IndexMap<_, _> = keep.iter().chain(set.keys()).filter_map(origin).collect();
        let origins =
            (0..input.len()).map(Origin::Input).chain((0..set.len()).map(Origin::Expression));
        let compile = |(name, source): (&String, &String)| {
            Expression::compile(format_args!("set.{name}"), source, input)
        };
        Ok(Self {
            expressions: set.iter().map(compile).collect::<Result<_>>()?,
            results: RowBuf::new(1),
            only_adds: fields.values().copied().eq(origins),
            fields,
        })
    }
}

impl Bolt for Map {
    type Config = Config;

    fn declare(config: &Config, inputs: &Inputs) -> Result<Spec> {
        Ok(Spec::emits(Self::new(config, inputs)?.fields.keys()).stateless())
    }

    fn prepare(config: Config, context: &mut Context<'_>) -> Result<Self> {
        Self::new(&config, &context.inputs)
    }

    #[inline]
    fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output<'_>) -> Result {
        self.results.clear();
        for expression in &self.expressions {
            expression.evaluate(tuple.row(), &mut self.results)?;
        }
        out.emit(Mapped { map: self, input: tuple.row(), results: self.results.rows() });
        Ok(())
    }

    fn execute_all(&mut self, tuples: Tuples<'_>, out: &mut Output<'_>) -> Result {
        if !(self.only_adds && self.expressions.is_empty()) {
            return tuples.each(out, |tuple, out| self.execute(tuple, out));
        }
        tuples.each(out, |tuple, out| {
            out.emit(tuple);
            Ok(())
        })
    }
}

struct Mapped<'a> {
    map: &'a Map,
    input: Row<'a>,
    results: Rows<'a>,
}

impl Emit for Mapped<'_> {
    #[inline]
    fn emit_into(&self, row: &mut impl Sink) {
        if self.map.only_adds {
            self.input.emit_into(row);
            return self.results.iter().for_each(|result| result.emit_into(row));
        }
        for origin in self.map.fields.values() {
            match *origin {
                Origin::Input(position) => self.input.get(position).emit_into(row),
                Origin::Expression(index) => self.results.row(index).emit_into(row),
            }
        }
    }
}
