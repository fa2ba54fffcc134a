//! A batch of rows on its way to one task, with what each row descends from.

use gale_plugin_api::{RowBuf, abi};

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

/// Rows for one input of one task.
#[derive(Default)]
pub struct Parcel {
    pub rows: RowBuf,
    /// One for each row, or none at all if the run needs no lineage.
    pub roots: Vec<Root>,
    pub input: usize,
    pub source_task: u32,
    /// How often its one row has failed, if it is being retried.
    pub attempts: u32,
    /// How often that row has been put off for an outside service.
    pub waits: u32,
}

impl Parcel {
    pub fn root(&self, row: usize) -> Root {
        self.roots.get(row).copied().unwrap_or_default()
    }

    /// The memory that it takes.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.rows.size() + size_of_val(&*self.roots)
    }

    /// A copy of one row.
    pub fn single(&self, row: usize) -> Self {
        let roots = self.roots.get(row).into_iter().copied().collect();
        Self { rows: RowBuf::of(self.rows.rows().row(row)), roots, ..*self }
    }
}
