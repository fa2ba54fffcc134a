//! A compiled expression, and its evaluation.

use std::borrow::Cow;

use cel::{ExecutionError, IdedExpr, Value as Cel};
use gale_plugin_api::Row;
use gale_plugin_api::prelude::*;
use regex::Regex;

use super::LIBRARY;
use super::datum::{self, Datum};
use super::operation::{Operation, is_equal};

pub enum Node {
    Constant(Cel),
    Field(usize),
    Not(Box<Node>),
    /// `&&` if the value that decides it is false, `||` if it is true.
    Logic(bool, Box<[Node; 2]>),
    Conditional(Box<[Node; 3]>),
    Call(Box<Call>),
}

/// What the library evaluates, unless the shortcut can.
pub struct Call {
    pub shortcut: Shortcut,
    pub expression: IdedExpr,
    /// The variables in that expression.
    pub operands: Vec<(String, Node)>,
}

/// Each but the first two works on the first operand.
pub enum Shortcut {
    None,
    Binary(Operation),
    Matches(Regex),
    IsIn(Vec<Cel>),
    Select(String),
}

impl Node {
    #[inline(always)]
    pub fn evaluate<'a>(&'a self, row: Row<'a>) -> Result<Datum<'a>> {
        match self {
            Self::Constant(value) => Ok(Datum::Computed(Cow::Borrowed(value))),
            Self::Field(position) => Ok(Datum::Plain(row.get(*position).unwrap_or(ValueRef::Null))),
            Self::Call(call) => match call.quickly(row) {
                Some(value) => Ok(Datum::Plain(value)),
                None => call.evaluate(row),
            },
            _ => self.decide(row),
        }
    }

    #[inline(always)]
    fn quickly<'a>(&'a self, row: Row<'a>) -> Option<ValueRef<'a>> {
        match self {
            Self::Constant(value) => datum::leaf(value),
            Self::Field(position) => row.get(*position),
            Self::Call(call) => call.quickly(row),
            _ => None,
        }
    }

    /// Null is neither true nor false, as in SQL.
    #[inline]
    pub fn truth(&self, row: Row<'_>) -> Result<Option<bool>> {
        match self.evaluate(row)?.leaf() {
            Some(ValueRef::Bool(truth)) => Ok(Some(truth)),
            Some(ValueRef::Null) => Ok(None),
            other => Err(Error::reject(format_args!(
                "a condition is {}, not true or false",
                other.map_or("a list, map or duration", ValueRef::type_name)
            ))),
        }
    }

    fn decide<'a>(&'a self, row: Row<'a>) -> Result<Datum<'a>> {
        let truth = match self {
            Self::Not(operand) => operand.truth(row)?.map(|truth| !truth),
            Self::Logic(decisive, operands) => {
                // Either side decides, even if the other is an error.
                let left = operands[0].truth(row);
                if left == Ok(Some(*decisive)) {
                    Some(*decisive)
                } else {
                    let right = operands[1].truth(row)?;
                    if right == Some(*decisive) { right } else { left?.and(right) }
                }
            }
            Self::Conditional(parts) => {
                return parts[if parts[0].truth(row)? == Some(true) { 1 } else { 2 }].evaluate(row);
            }
            Self::Constant(_) | Self::Field(_) | Self::Call(_) => return self.evaluate(row),
        };
        Ok(Datum::Plain(truth.map_or(ValueRef::Null, ValueRef::Bool)))
    }
}

impl Call {
    /// Its value, if it is only operations on fields and constants, and none goes wrong.
    fn quickly(&self, row: Row<'_>) -> Option<ValueRef<'static>> {
        let (Shortcut::Binary(operation), [left, right]) = (&self.shortcut, &*self.operands) else {
            return None;
        };
        operation.apply(left.1.quickly(row)?, right.1.quickly(row)?)
    }

    fn evaluate<'a>(&'a self, row: Row<'a>) -> Result<Datum<'a>> {
        let mut operands = self.operands.iter().map(|(_, operand)| operand.evaluate(row));
        let (first, second) = (operands.next().transpose()?, operands.next().transpose()?);
        match first.as_ref().and_then(|first| self.shortcut.take(first, second.as_ref())) {
            Some(value) => Ok(Datum::Plain(value)),
            None => self.ask_library(first.into_iter().chain(second).map(Ok).chain(operands)),
        }
    }

    #[inline(never)]
    fn ask_library<'a>(
        &self,
        operands: impl Iterator<Item = Result<Datum<'a>>>,
    ) -> Result<Datum<'static>> {
        let (mut context, mut has_null) = (cel::Context::with_env(LIBRARY.clone()), false);
        for ((name, _), operand) in self.operands.iter().zip(operands) {
            let value = operand?.into_cel()?;
            has_null |= matches!(value, Cel::Null);
            context.add_variable_from_value(name, value);
        }
        match context.resolve(&self.expression) {
            Ok(value) => Ok(Datum::Computed(Cow::Owned(value))),
            Err(error) if has_null || matches!(error, ExecutionError::NoSuchKey(_)) => {
                Ok(Datum::Plain(ValueRef::Null))
            }
            Err(error) => Err(Error::reject(error)),
        }
    }
}

impl Shortcut {
    #[inline(always)]
    fn take<'a>(&self, first: &Datum<'a>, second: Option<&Datum<'_>>) -> Option<ValueRef<'a>> {
        match (self, first) {
            (Self::Binary(operation), _) => operation.apply(first.leaf()?, second?.leaf()?),
            (Self::Matches(_) | Self::Select(_), Datum::Plain(ValueRef::Null)) => {
                Some(ValueRef::Null)
            }
            (Self::Matches(regex), _) => {
                Some(ValueRef::Bool(regex.is_match(first.leaf()?.as_text()?)))
            }
            (Self::IsIn(items), _) => {
                let wanted = first.leaf()?;
                let is_found = |found, item| Some(found || is_equal(wanted, datum::leaf(item)?)?);
                items.iter().try_fold(false, is_found).map(ValueRef::Bool)
            }
            (Self::Select(name), Datum::Plain(ValueRef::Map(map))) => {
                Some(map.get(name).unwrap_or(ValueRef::Null))
            }
            _ => None,
        }
    }
}
