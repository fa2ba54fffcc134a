//! What is remembered of some tuples, to give their aggregates.

use gale_plugin_api::prelude::*;
use gale_plugin_api::window::Accumulator;
use gale_plugin_api::{Emit, KeyMap, Sink};
use serde::{Deserialize, Serialize};

use super::Function;

#[derive(Default, Serialize, Deserialize)]
pub struct Totals {
    pub(super) tuples: u64,
    /// One for each aggregate of a field. A plain count needs none, and so allocates nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) fields: Vec<Total>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Total {
    Count(u64),
    Sum(Sum),
    Mean(Sum),
    Min(Value),
    Max(Value),
    Distinct(Box<KeyMap<()>>),
}

impl Accumulator for Totals {
    fn merge(&mut self, later: &Self) {
        self.tuples += later.tuples;
        if self.fields.is_empty() {
            self.fields.extend(later.fields.iter().map(|total| Total::new(total.function())));
        }
        self.fields.iter_mut().zip(&later.fields).for_each(|(total, later)| total.merge(later));
    }

    fn size(&self) -> usize {
        let size = |total: &Total| if let Total::Distinct(seen) = total { seen.len() } else { 0 };
        self.fields.iter().map(size).sum()
    }
}

impl Total {
    pub fn new(function: Function) -> Self {
        match function {
            Function::Count => Self::Count(0),
            Function::Sum => Self::Sum(Sum::default()),
            Function::Mean => Self::Mean(Sum::default()),
            Function::Min => Self::Min(Value::Null),
            Function::Max => Self::Max(Value::Null),
            Function::Distinct => Self::Distinct(Box::default()),
        }
    }

    fn function(&self) -> Function {
        match self {
            Self::Count(_) => Function::Count,
            Self::Sum(_) => Function::Sum,
            Self::Mean(_) => Function::Mean,
            Self::Min(_) => Function::Min,
            Self::Max(_) => Function::Max,
            Self::Distinct(_) => Function::Distinct,
        }
    }

    #[inline]
    pub fn add(&mut self, value: ValueRef<'_>) {
        let held =
            |extreme: &Value| extreme.leaf().filter(|it| !it.is_null()).map(|it| value.compare(it));
        match self {
            _ if value.is_null() => {}
            Self::Count(count) => *count += 1,
            Self::Sum(sum) | Self::Mean(sum) => sum.add(value),
            Self::Min(min) if held(min).is_none_or(|order| order.is_lt()) => *min = value.into(),
            Self::Max(max) if held(max).is_none_or(|order| order.is_gt()) => *max = value.into(),
            Self::Min(_) | Self::Max(_) => {}
            Self::Distinct(seen) => *seen.entry(value) = (),
        }
    }

    fn merge(&mut self, later: &Self) {
        match (self, later) {
            (Self::Count(count), Self::Count(more)) => *count += more,
            (Self::Sum(sum), Self::Sum(more)) | (Self::Mean(sum), Self::Mean(more)) => {
                sum.merge(more)
            }
            (Self::Distinct(seen), Self::Distinct(more)) => seen.merge(more),
            (extreme, later) => extreme.add(later.result()),
        }
    }

    pub fn result(&self) -> ValueRef<'_> {
        match self {
            Self::Count(count) => ValueRef::Int(*count as i64),
            Self::Sum(sum) | Self::Mean(sum) if sum.values == 0 => ValueRef::Null,
            Self::Sum(sum) => sum.exact().map_or(ValueRef::Float(sum.nearest()), ValueRef::Int),
            Self::Mean(sum) => ValueRef::Float(sum.nearest() / sum.values as f64),
            Self::Min(value) | Self::Max(value) => value.leaf().unwrap_or(ValueRef::Null),
            Self::Distinct(seen) => ValueRef::Int(seen.len() as i64),
        }
    }
}

/// A sum that hardly depends on the order of its values, which a shuffle changes.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Sum {
    values: u64,
    /// No count of 64-bit integers overflows it.
    ints: i128,
    /// The floats' sum, and what rounding has left out of that.
    floats: Option<(f64, f64)>,
}

impl Sum {
    #[inline]
    fn add(&mut self, value: ValueRef<'_>) {
        self.values += 1;
        match value {
            ValueRef::Int(int) => self.ints += i128::from(int),
            other => self.add_float(other.as_float().unwrap_or_default()),
        }
    }

    /// Knuth's two-sum.
    fn add_float(&mut self, value: f64) {
        let (sum, lost) = self.floats.get_or_insert_default();
        let rounded = *sum + value;
        if rounded.is_finite() {
            let added = rounded - *sum;
            *lost += (*sum - (rounded - added)) + (value - added);
        }
        *sum = rounded;
    }

    fn merge(&mut self, other: &Self) {
        self.values += other.values;
        self.ints += other.ints;
        other.floats.into_iter().flat_map(<[f64; 2]>::from).for_each(|it| self.add_float(it));
    }

    fn exact(&self) -> Option<i64> {
        self.ints.try_into().ok().filter(|_| self.floats.is_none())
    }

    fn nearest(&self) -> f64 {
        let (sum, lost) = self.floats.unwrap_or_default();
        self.ints as f64 + sum + lost
    }
}

/// The aggregates of some [`Totals`], in their written order.
#[derive(Clone, Copy)]
pub struct Results<'a> {
    pub(super) totals: &'a Totals,
    /// For each, its position in the totals' fields and its function. None is a plain count.
    pub(super) columns: &'a [Option<(usize, Function)>],
}

impl<'a> Results<'a> {
    pub fn get(self, column: usize) -> ValueRef<'a> {
        let Some((position, function)) = self.columns[column] else {
            return ValueRef::Int(self.totals.tuples as i64);
        };
        match (self.totals.fields.get(position), function) {
            (Some(total), _) => total.result(),
            (None, Function::Count | Function::Distinct) => ValueRef::Int(0),
            (None, _) => ValueRef::Null,
        }
    }
}

impl Emit for Results<'_> {
    fn emit_into(&self, row: &mut impl Sink) {
        (0..self.columns.len()).for_each(|column| self.get(column).emit_into(row));
    }
}
