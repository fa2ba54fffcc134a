//! Works out how far each partition may be committed.

use std::collections::{BTreeMap, VecDeque};

/// For each partition, the offset of the next record to read.
pub type Offsets = BTreeMap<i32, i64>;

/// Places in the topic, in the order in which they were reached. One may be committed once it and
/// all before it are settled. Only places that were really reached are listed, so the gaps that
/// compaction and transactions leave hold nothing up.
#[derive(Default)]
pub struct Unsettled {
    places: VecDeque<Place>,
    /// The id of the first in `places`.
    first: u64,
    /// The ids of places that are settled when a transaction is committed.
    by_transaction: VecDeque<(u64, u64)>,
}

struct Place {
    partition: i32,
    next: i64,
    settled: bool,
}

impl Unsettled {
    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// Adds the place before the offset `next`, and returns its id.
    #[inline]
    pub fn push(&mut self, partition: i32, next: i64) -> u64 {
        self.places.push_back(Place { partition, next, settled: false });
        self.first + self.places.len() as u64 - 1
    }

    pub fn push_until_committed(&mut self, transaction: u64, partition: i32, next: i64) {
        let id = self.push(partition, next);
        self.by_transaction.push_back((transaction, id));
    }

    #[inline]
    pub fn settle(&mut self, id: u64) {
        if let Some(place) = self.places.get_mut(id.wrapping_sub(self.first) as usize) {
            place.settled = true;
        }
    }

    pub fn committed(&mut self, transaction: u64) {
        while let Some((_, id)) = self.by_transaction.pop_front_if(|(at, _)| *at <= transaction) {
            self.settle(id);
        }
    }

    /// What has become safe to commit since the last call.
    pub fn take_safe(&mut self) -> Offsets {
        let mut safe = Offsets::new();
        while let Some(place) = self.places.pop_front_if(|place| place.settled) {
            self.first += 1;
            if self.places.front().is_none_or(|it| !it.settled || it.partition != place.partition) {
                safe.insert(place.partition, place.next);
            }
        }
        safe
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_stops_at_the_first_unsettled_record() {
        let mut unsettled = Unsettled::default();
        let ids = [0, 1, 2, 3, 4].map(|offset| unsettled.push(0, offset + 1));
        [0, 1, 3, 4].into_iter().for_each(|at| unsettled.settle(ids[at]));
        assert_eq!(unsettled.take_safe(), Offsets::from([(0, 2)]));
        unsettled.settle(ids[2]);
        assert_eq!(unsettled.take_safe(), Offsets::from([(0, 5)]));
    }

    #[test]
    fn gaps_in_the_offsets_hold_nothing_up() {
        let mut unsettled = Unsettled::default();
        let ids = [1, 2, 5, 6].map(|offset| unsettled.push(0, offset + 1));
        unsettled.settle(ids[3]);
        assert_eq!(unsettled.take_safe(), Offsets::new());
        ids[..3].iter().for_each(|&id| unsettled.settle(id));
        assert_eq!(unsettled.take_safe(), Offsets::from([(0, 7)]));
    }

    #[test]
    fn a_transaction_settles_its_places_and_those_of_earlier_ones() {
        let mut unsettled = Unsettled::default();
        for (transaction, partition, next) in [(1, 0, 10), (2, 1, 4), (3, 0, 20)] {
            unsettled.push_until_committed(transaction, partition, next);
        }
        unsettled.committed(2);
        assert_eq!(unsettled.take_safe(), Offsets::from([(0, 10), (1, 4)]));
    }
}
