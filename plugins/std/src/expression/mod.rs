//! Expressions in CEL, the Common Expression Language.
//!
//! The `cel` crate parses them and supplies the functions. Its interpreter looks each name up and
//! allocates for each comparison, so the tree is first [compiled](compile) into [nodes](node) that know
//! their fields' positions and do the plain [operations](operation) on a tuple's values in place.

mod compile;
mod datum;
mod node;
mod operation;

use std::fmt::Display;
use std::sync::{Arc, LazyLock};

use cel::{Env, extensions};
use gale_plugin_api::prelude::*;
use gale_plugin_api::{Row, RowBuf};

use datum::Datum;
use node::Node;

/// The longest expression, in bytes.
const MAX_LENGTH: usize = 64 << 10;
/// How deeply an expression may nest.
const MAX_NESTING: u16 = 96;
/// Enough for that nesting. Unoptimised, the parser takes over 100 KiB for each level.
const PARSER_STACK: usize = 64 << 20;

static LIBRARY: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut library = Env::stdlib();
    for extension in [extensions::strings, extensions::math] {
        extension(&mut library).expect("the standard extensions do not clash");
    }
    Arc::new(library)
});

pub struct Expression {
    /// The option that it was written in.
    option: String,
    root: Node,
}

impl Expression {
    /// Compiles the text of an option for tuples with these fields.
    pub fn compile(option: impl Display, source: &str, fields: &[String]) -> Result<Self> {
        let root = parse(source).and_then(|tree| compile::compile(&tree, fields));
        let root = root.map_err(|reason| Error::config(&option, reason))?;
        Ok(Self { option: option.to_string(), root })
    }

    /// Whether it is true of a tuple. Null is not true.
    #[inline]
    pub fn holds(&self, row: Row<'_>) -> Result<bool> {
        self.root.truth(row).map(|truth| truth == Some(true)).map_err(|error| self.blame(error))
    }

    /// Adds its value to a column of results.
    #[inline]
    pub fn evaluate(&self, row: Row<'_>, results: &mut RowBuf) -> Result {
        let pushed = self.root.evaluate(row).and_then(|datum| match (datum.leaf(), &datum) {
            (None, Datum::Computed(value)) => results.push(datum::from_cel(value)?),
            (leaf, _) => results.push(leaf),
        });
        pushed.map_err(|error| self.blame(error))
    }

    #[cold]
    fn blame(&self, error: Error) -> Error {
        error.context(format_args!("`{}`", self.option))
    }
}

fn parse(source: &str) -> Result<cel::IdedExpr> {
    if source.len() > MAX_LENGTH {
        return Err(Error::fatal("an expression may take at most 64 KiB"));
    }
    let source = source.to_owned();
    let parser = std::thread::Builder::new().stack_size(PARSER_STACK);
    let parser = parser.spawn(move || parse_here(&source))?;
    parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn parse_here(source: &str) -> Result<cel::IdedExpr> {
    LIBRARY.parser().max_recursion_depth(MAX_NESTING).parse(source).map_err(|errors| {
        if errors.errors.iter().any(|error| error.msg.contains("Recursion limit")) {
            return Error::fatal(format_args!("an expression may nest at most {MAX_NESTING} deep"));
        }
        let Some(first) = errors.errors.first() else { return Error::fatal(errors) };
        // The list of every token that could have come helps nobody.
        let what = first.msg.split(" expecting ").next().unwrap_or_default();
        let habits = [(" = ", "=="), (" and ", "&&"), (" or ", "||"), ("not ", "!"), ("<>", "!=")];
        let habit = habits.iter().find(|habit| source.to_lowercase().contains(habit.0));
        let hint = habit.map(|(wrong, right)| format!("; for `{}` write `{right}`", wrong.trim()));
        Error::fatal(format_args!("{what}, at column {}{}", first.pos.1, hint.unwrap_or_default()))
    })
}
