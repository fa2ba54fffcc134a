//! Tuples that a test can compare with literals.

use std::fmt;

use crate::{Emit, Key, Row, RowBuf, Value};

/// Tuples in order. They equal an array or vector of whatever would emit them.
///
/// ```
/// # use gale_plugin_api::{Value, testing::Tuples};
/// let counts: Tuples = [("red", 2), ("fox", 1)].into_iter().collect();
/// assert_eq!(counts[0][1], Value::Int(2));
/// assert_eq!(counts.sorted(), [("fox", 1), ("red", 2)]);
/// ```
#[derive(Clone, Default, PartialEq)]
pub struct Tuples(Vec<Vec<Value>>);

impl Tuples {
    /// Ordered field by field, for a component that emits in no fixed order.
    #[must_use]
    pub fn sorted(mut self) -> Self {
        self.0.sort_by(|a, b| Key::new(a).as_ref().compare(Key::new(b).as_ref()));
        self
    }

    /// One field of each.
    #[must_use]
    pub fn column(&self, position: usize) -> Self {
        self.iter().map(|tuple| &tuple[position]).collect()
    }
}

pub(super) fn owned(row: Row<'_>) -> Vec<Value> {
    row.values().map(Value::from).collect()
}

impl<T: Emit> FromIterator<T> for Tuples {
    fn from_iter<I: IntoIterator<Item = T>>(tuples: I) -> Self {
        Self(tuples.into_iter().map(|tuple| owned(RowBuf::of(tuple).rows().row(0))).collect())
    }
}

impl IntoIterator for Tuples {
    type Item = Vec<Value>;
    type IntoIter = std::vec::IntoIter<Vec<Value>>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl std::ops::Deref for Tuples {
    type Target = [Vec<Value>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T: Emit, const N: usize> PartialEq<[T; N]> for Tuples {
    fn eq(&self, expected: &[T; N]) -> bool {
        *self == expected.iter().collect::<Self>()
    }
}

impl<T: Emit> PartialEq<Vec<T>> for Tuples {
    fn eq(&self, expected: &Vec<T>) -> bool {
        *self == expected.iter().collect::<Self>()
    }
}

impl fmt::Debug for Tuples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
