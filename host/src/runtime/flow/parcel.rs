//! A batch of rows on its way to one task, with what each row descends from.

use gale_plugin_api::RowBuf;

use super::{Root, Roots};

/// Rows for one input of one task.
#[derive(Default)]
pub struct Parcel {
    pub rows: RowBuf,
    pub roots: Roots,
    pub input: usize,
    pub source_task: u32,
    /// How often its one row has failed, if it is being retried.
    pub attempts: u32,
    /// How often that row has been put off for an outside service.
    pub waits: u32,
}

impl Parcel {
    pub fn root(&self, row: usize) -> Root {
        self.roots.get(row)
    }

    /// The memory that it takes.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.rows.size() + self.roots.size()
    }

    /// A copy of one row.
    pub fn single(&self, row: usize) -> Self {
        let mut roots = Roots::default();
        roots.extend(self.roots.of(row..row + 1));
        Self { rows: RowBuf::of(self.rows.rows().row(row)), roots, ..*self }
    }
}
