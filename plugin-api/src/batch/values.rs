//! Values for an outside store that know which transaction last changed them.
//!
//! A bolt gathers a transaction's changes in `execute`. In `finish_batch` it reads each value,
//! updates it once, and writes it back whole. The host calls that for a transaction only when the one
//! before is durable, so only the latest can come again.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, Transaction};

/// A value that skips a transaction which it has seen, for a bolt that declares
/// [`Delivery::Transactional`](crate::Delivery::Transactional).
///
/// ```
/// # use gale_plugin_api::{Transaction, batch::TransactionalValue};
/// let mut count = TransactionalValue::<i64>::default();
/// let transaction = Transaction { run: 7, id: 1, attempt: 0 };
/// assert!(count.update(transaction, |count| *count += 2)?);
/// assert!(!count.update(Transaction { attempt: 1, ..transaction }, |count| *count += 2)?);
/// assert_eq!(count.value, 2);
/// # gale_plugin_api::Result::<()>::Ok(())
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TransactionalValue<V> {
    /// The value.
    pub value: V,
    /// The run that last changed it.
    pub run: u64,
    /// The id of the transaction that did.
    pub transaction: u64,
}

impl<V> TransactionalValue<V> {
    /// Applies all of a transaction's change, unless it has been. Returns whether to write it back.
    pub fn update(
        &mut self,
        transaction: Transaction,
        change: impl FnOnce(&mut V),
    ) -> Result<bool> {
        if is_repeat(self.run, self.transaction, transaction)? {
            return Ok(false);
        }
        change(&mut self.value);
        (self.run, self.transaction) = (transaction.run, transaction.id);
        Ok(true)
    }
}

/// A value that redoes a transaction which it has seen, for a bolt that declares
/// [`Delivery::Opaque`](crate::Delivery::Opaque).
///
/// A repeated transaction may lack a key that its earlier attempt changed. So when
/// [`Transaction::attempt`] is above 0, first [`undo`](Self::undo) the task's values that carry its id.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpaqueValue<V> {
    /// The value.
    pub value: V,
    /// What it was before the transaction that last changed it.
    pub previous: V,
    /// The run that last changed it.
    pub run: u64,
    /// The id of the transaction that did.
    pub transaction: u64,
}

impl<V: Clone> OpaqueValue<V> {
    /// Applies all of a transaction's change, in place of what an earlier attempt applied.
    pub fn update(&mut self, transaction: Transaction, change: impl FnOnce(&mut V)) -> Result {
        if !self.undo(transaction)? {
            self.previous = self.value.clone();
            (self.run, self.transaction) = (transaction.run, transaction.id);
        }
        change(&mut self.value);
        Ok(())
    }

    /// Takes back what an earlier attempt at this transaction applied. Returns whether one had.
    pub fn undo(&mut self, transaction: Transaction) -> Result<bool> {
        let is_repeat = is_repeat(self.run, self.transaction, transaction)?;
        if is_repeat {
            self.value = self.previous.clone();
        }
        Ok(is_repeat)
    }
}

fn is_repeat(run: u64, last: u64, transaction: Transaction) -> Result<bool> {
    match (run == transaction.run).then(|| transaction.id.cmp(&last)) {
        Some(Ordering::Less) => Err(Error::fatal(format_args!(
            "the store has a value from transaction {last}, and the run is only at {}: its \
             checkpoint is older than the store",
            transaction.id
        ))),
        order => Ok(order == Some(Ordering::Equal)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn transaction(id: u64) -> Transaction {
        Transaction { run: 7, id, attempt: 0 }
    }

    #[test]
    fn a_transactional_value_skips_the_transaction_that_it_has_seen() -> Result {
        let stored = |value, transaction| TransactionalValue { value, run: 7, transaction };
        let (mut p, mut q) = (stored(3, 1), stored(4, 3));
        assert!(p.update(transaction(3), |count| *count += 2)?);
        assert!(!q.update(transaction(3), |count| *count += 1)?);
        assert_eq!((p, q), (stored(5, 3), stored(4, 3)));
        Ok(())
    }

    #[test]
    fn an_opaque_value_moves_on_redoes_or_refuses() {
        let stored =
            |value, previous, transaction| OpaqueValue { value, previous, run: 7, transaction };
        let add_two = |id| {
            let mut value = stored(4, 1, 2);
            value.update(transaction(id), |count| *count += 2).map(|()| value)
        };
        assert_eq!(add_two(3), Ok(stored(6, 4, 3)));
        assert_eq!(add_two(2), Ok(stored(3, 1, 2)));
        assert!(add_two(1).unwrap_err().to_string().contains("older than the store"));
    }

    #[test]
    fn another_run_is_never_taken_for_a_repeat() -> Result {
        for id in [1, 2] {
            let mut count = TransactionalValue { value: 4, run: 8, transaction: 2 };
            assert!(count.update(transaction(id), |count| *count += 1)?);
            assert_eq!(count, TransactionalValue { value: 5, run: 7, transaction: id });
        }
        Ok(())
    }
}
