//! What rows descend from. Neighbours mostly share a root, so roots are kept and counted in runs.

use std::ops::Range;

use gale_plugin_api::abi;
use wide::u32x4;

/// A row's lineage: the counter that tracks it, if any, and its source partition.
///
/// From the lowest bit: 23 bits of slot, 12 of the owning task's id (0 if untracked), one that says
/// that the spout replays it, and 28 of partition. A slot is not reused while any row counts in it,
/// and plugins never see roots, so no generation is needed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Root(u64);

const OWNER_SHIFT: u32 = 23;
const REPLAYS: u64 = 1 << 35;
const PARTITION_SHIFT: u32 = 36;

const _: () = assert!(crate::plan::MAX_TASKS < Root::MAX_OWNERS);
const _: () = assert!(abi::PARTITION_MASK as u64 == u64::MAX >> PARTITION_SHIFT);

impl Root {
    pub const MAX_SLOTS: usize = 1 << OWNER_SHIFT;
    pub const MAX_OWNERS: usize = 1 << 12;

    #[inline]
    pub fn untracked(partition: u32) -> Self {
        Self(u64::from(partition) << PARTITION_SHIFT)
    }

    #[inline]
    pub fn tracked(partition: u32, owner: u32, slot: u32, replays: bool) -> Self {
        let counter = u64::from(owner) << OWNER_SHIFT | u64::from(slot);
        Self(Self::untracked(partition).0 | counter | if replays { REPLAYS } else { 0 })
    }

    #[inline]
    pub fn slot(self) -> u32 {
        self.0 as u32 % Self::MAX_SLOTS as u32
    }

    #[inline]
    pub fn owner(self) -> u32 {
        (self.0 >> OWNER_SHIFT) as u32 % Self::MAX_OWNERS as u32
    }

    pub fn is_tracked(self) -> bool {
        self.owner() != 0
    }

    /// Whether a failure goes back to the spout, rather than being retried where it happened.
    pub fn replays(self) -> bool {
        self.0 & REPLAYS != 0
    }

    #[inline]
    pub fn partition(self) -> u32 {
        (self.0 >> PARTITION_SHIFT) as u32
    }
}

/// The roots of a batch's rows, or of none if the run needs no lineage.
#[derive(Debug, Default, PartialEq)]
pub struct Roots {
    runs: Vec<Run>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Run {
    root: Root,
    start: u32,
    end: u32,
}

impl Roots {
    pub fn clear(&mut self) {
        self.runs.clear();
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.runs.last().map_or(0, |run| run.end as usize)
    }

    /// The memory that it takes.
    pub fn size(&self) -> usize {
        size_of_val(&*self.runs)
    }

    /// Adds this many rows of one root.
    #[inline]
    pub fn push(&mut self, root: Root, rows: usize) {
        match self.runs.last_mut() {
            Some(last) if last.root == root => last.end += rows as u32,
            last => {
                let start = last.map_or(0, |last| last.end);
                self.runs.push(Run { root, start, end: start + rows as u32 });
            }
        }
    }

    pub fn get(&self, row: usize) -> Root {
        self.runs.get(self.run_of(row)).map_or_else(Root::default, |run| run.root)
    }

    fn run_of(&self, row: usize) -> usize {
        self.runs.partition_point(|run| run.end as usize <= row)
    }

    /// Each root among these rows, with the number of neighbours that share it.
    pub fn of(&self, rows: Range<usize>) -> impl Iterator<Item = (Root, usize)> {
        self.runs[self.run_of(rows.start)..].iter().map_while(move |run| {
            let shared = rows.start.max(run.start as usize)..rows.end.min(run.end as usize);
            (!shared.is_empty()).then(|| (run.root, shared.len()))
        })
    }

    pub fn all(&self) -> impl Iterator<Item = (Root, usize)> {
        self.runs.iter().map(|run| (run.root, (run.end - run.start) as usize))
    }

    /// Adds a row for each of these row numbers in `from`, with the same root. One that is flagged
    /// [`abi::UNANCHORED`] keeps only the partition, and one that is not in `from` gets nothing.
    pub fn inherit(&mut self, from: &Self, mut rows: &[u32]) {
        let mut at = 0;
        while let Some(&first) = rows.first() {
            let (row, flag) = (first & !abi::UNANCHORED, first & abi::UNANCHORED);
            let has_row = |at: &usize| from.runs.get(*at).is_some_and(|run| run.has(row));
            at = (at + 1..at + 4).find(has_row).unwrap_or_else(|| from.run_of(row as usize));
            let (root, count) = match from.runs.get(at) {
                Some(run) if flag == 0 => (run.root, run.leading(rows, flag)),
                Some(run) => (Root::untracked(run.root.partition()), run.leading(rows, flag)),
                None => (Root::default(), 1),
            };
            self.push(root, count);
            rows = &rows[count..];
        }
    }
}

impl Run {
    #[inline]
    fn has(self, row: u32) -> bool {
        row.wrapping_sub(self.start) < self.end - self.start
    }

    /// How many of these numbers, from the front, are its rows and have this flag.
    #[inline]
    fn leading(self, rows: &[u32], flag: u32) -> usize {
        // Runs are of no regular length, so a block is tested with no branch, as SIMD.
        let (blocks, rest) = rows.as_chunks::<16>();
        let (first, last) =
            (u32x4::splat(self.start | flag), u32x4::splat(self.end - self.start - 1));
        for (number, block) in blocks.iter().enumerate() {
            let lacks = |&four: &[u32; 4]| (u32x4::from(four) - first).simd_gt(last).to_bitmask();
            let lacking = block.as_chunks().0.iter().rfold(0, |mask, four| mask << 4 | lacks(four));
            if lacking != 0 {
                return 16 * number + lacking.trailing_zeros() as usize;
            }
        }
        16 * blocks.len() + rest.iter().take_while(|&row| self.has(row ^ flag)).count()
    }
}

impl Extend<(Root, usize)> for Roots {
    fn extend<T: IntoIterator<Item = (Root, usize)>>(&mut self, runs: T) {
        runs.into_iter().for_each(|(root, rows)| self.push(root, rows));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn each_row(runs: impl Iterator<Item = (Root, usize)>) -> Vec<Root> {
        runs.flat_map(|(root, rows)| std::iter::repeat_n(root, rows)).collect()
    }

    #[test]
    fn runs_behave_as_a_root_for_each_row() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut parents = Roots::default();
            for _ in 0..random.usize(1..20) {
                let root = Root::tracked(random.u32(..3), 1, random.u32(..4), false);
                parents.push(root, [1, 2, 50][random.usize(..3)]);
            }
            let plain = each_row(parents.all());
            let (start, end) = (random.usize(..=plain.len()), plain.len());
            let range = start..random.usize(start..=end);
            assert_eq!(each_row(parents.of(range.clone())), plain[range]);

            let mut rows: Vec<u32> = (0..200).map(|_| random.u32(..end as u32 + 2)).collect();
            if random.bool() {
                rows.sort_unstable();
            }
            rows[random.usize(..200)] |= abi::UNANCHORED;
            let mut children = Roots::default();
            children.inherit(&parents, &rows);
            for (child, row) in rows.into_iter().enumerate() {
                let parent = plain.get((row & !abi::UNANCHORED) as usize).copied();
                let (parent, anchored) = (parent.unwrap_or_default(), row & abi::UNANCHORED == 0);
                let right = if anchored { parent } else { Root::untracked(parent.partition()) };
                assert_eq!(children.get(child), right, "seed {seed}");
            }
        }
    }
}
