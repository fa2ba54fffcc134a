//! The operations on two plain values that need no allocation.

use std::cmp::Ordering;

use cel::common::ast::operators;
use gale_plugin_api::ValueRef::{self, Bool, Float, Int, Null, Text};

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Contains,
    StartsWith,
    EndsWith,
}

impl Operation {
    pub fn named(function: &str) -> Option<Self> {
        Some(match function {
            operators::EQUALS => Self::Equal,
            operators::NOT_EQUALS => Self::NotEqual,
            operators::LESS => Self::Less,
            operators::LESS_EQUALS => Self::LessOrEqual,
            operators::GREATER => Self::Greater,
            operators::GREATER_EQUALS => Self::GreaterOrEqual,
            operators::ADD => Self::Add,
            operators::SUBSTRACT => Self::Subtract,
            operators::MULTIPLY => Self::Multiply,
            operators::DIVIDE => Self::Divide,
            operators::MODULO => Self::Remainder,
            "contains" => Self::Contains,
            "startsWith" => Self::StartsWith,
            "endsWith" => Self::EndsWith,
            _ => return None,
        })
    }

    /// `None` leaves it to the library, which also words any error.
    #[inline(always)]
    pub fn apply(self, left: ValueRef<'_>, right: ValueRef<'_>) -> Option<ValueRef<'static>> {
        let ordered = |test: fn(Ordering) -> bool| order(left, right).map(test).map(Bool);
        match (self, left, right) {
            (Self::Equal, ..) => is_equal(left, right).map(Bool),
            (Self::NotEqual, ..) => is_equal(left, right).map(|equal| Bool(!equal)),
            (_, Null, _) | (_, _, Null) => Some(Null),
            (Self::Less, ..) => ordered(Ordering::is_lt),
            (Self::LessOrEqual, ..) => ordered(Ordering::is_le),
            (Self::Greater, ..) => ordered(Ordering::is_gt),
            (Self::GreaterOrEqual, ..) => ordered(Ordering::is_ge),
            (Self::Contains, Text(text), Text(part)) => Some(Bool(text.contains(part))),
            (Self::StartsWith, Text(text), Text(part)) => Some(Bool(text.starts_with(part))),
            (Self::EndsWith, Text(text), Text(part)) => Some(Bool(text.ends_with(part))),
            (_, Int(a), Int(b)) => self.on_ints(a, b).map(Int),
            _ => self.on_floats(left.as_float()?, right.as_float()?).map(Float),
        }
    }

    #[inline]
    fn on_ints(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => a.checked_div(b),
            Self::Remainder => a.checked_rem(b),
            _ => None,
        }
    }

    #[inline]
    fn on_floats(self, a: f64, b: f64) -> Option<f64> {
        match self {
            Self::Add => Some(a + b),
            Self::Subtract => Some(a - b),
            Self::Multiply => Some(a * b),
            Self::Divide => Some(a / b),
            _ => None,
        }
    }
}

#[inline]
pub fn is_equal(left: ValueRef<'_>, right: ValueRef<'_>) -> Option<bool> {
    match (left, right) {
        (Text(a), Text(b)) => Some(a == b),
        (Null, other) | (other, Null) => Some(other.is_null()),
        _ => order(left, right).map(Ordering::is_eq),
    }
}

#[inline]
fn order(left: ValueRef<'_>, right: ValueRef<'_>) -> Option<Ordering> {
    match (left, right) {
        (Int(a), Int(b)) => Some(a.cmp(&b)),
        (Text(a), Text(b)) => Some(a.cmp(b)),
        (Bool(a), Bool(b)) => Some(a.cmp(&b)),
        (ValueRef::Timestamp(a), ValueRef::Timestamp(b)) => Some(a.cmp(&b)),
        _ => left.as_float()?.partial_cmp(&right.as_float()?),
    }
}
