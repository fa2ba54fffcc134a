//! State as it crosses the boundary.
//!
//! A snapshot is a run of sections: a scope byte, a name, and that state's changes. A change is a
//! key and a value; an empty value removes the key. Names, changes, keys and values each follow
//! their length as a little-endian `u32`. Later changes win.
//!
//! In a full snapshot a [shared](Scope::Shared) state takes two sections: the entries that the task
//! was only given, then those that it set or removed itself. Where several tasks' snapshots are
//! merged, every second section wins over every first.

use crate::{Error, Result};

/// Which task gets an entry back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(u8)]
pub enum Scope {
    /// The one to which tuples with the entry's leading key fields go.
    Keyed = 0,
    /// Every task.
    Shared = 1,
    /// The one whose index is the entry's integer key, modulo the number of tasks.
    Task = 2,
}

/// A snapshot being written.
#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    bytes: Vec<u8>,
    /// Where the open section's changes start.
    section: usize,
}

impl Snapshot {
    /// Starts a section.
    pub fn begin(&mut self, scope: Scope, name: &str) {
        self.bytes.push(scope as u8);
        self.framed(|out| out.extend_from_slice(name.as_bytes()));
        self.framed(|_| {});
        self.section = self.bytes.len();
    }

    /// Adds a change to the open section.
    pub fn push(&mut self, change: Change<'_>) {
        self.push_with(
            |out| out.extend_from_slice(change.key),
            |out| out.extend_from_slice(change.value),
        );
    }

    pub(crate) fn push_with<T>(
        &mut self,
        key: impl FnOnce(&mut Vec<u8>),
        value: impl FnOnce(&mut Vec<u8>) -> T,
    ) -> T {
        self.framed(key);
        let result = self.framed(value);
        if self.bytes.len() - self.section < SECTION_BYTES {
            self.close_frame(self.section);
        } else {
            self.continue_section();
        }
        result
    }

    /// The bytes, which [`Sections`] reads.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// Keeps every length within a `u32`, however large the state.
    #[cold]
    fn continue_section(&mut self) {
        self.close_frame(self.section);
        let last = Sections::new(&self.bytes).map_while(Result::ok).last();
        if let Some((scope, name)) = last.map(|section| (section.scope, section.name.to_owned())) {
            self.begin(scope, &name);
        }
    }

    fn framed<T>(&mut self, contents: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        self.bytes.extend_from_slice(&[0; 4]);
        let start = self.bytes.len();
        let result = contents(&mut self.bytes);
        self.close_frame(start);
        result
    }

    fn close_frame(&mut self, start: usize) {
        let len = (self.bytes.len() - start) as u32;
        self.bytes[start - 4..start].copy_from_slice(&len.to_le_bytes());
    }
}

const SECTION_BYTES: usize = 1 << 30;

fn take_frame<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (len, rest) = bytes.split_first_chunk()?;
    let (frame, rest) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
    *bytes = rest;
    Some(frame)
}

/// Reads one item, and leaves nothing more to read after a malformed one.
fn take<'a, T>(
    bytes: &mut &'a [u8],
    read: impl FnOnce(&mut &'a [u8]) -> Option<T>,
) -> Option<Result<T>> {
    (!bytes.is_empty()).then(|| {
        read(bytes).ok_or_else(|| {
            *bytes = &[];
            Error::fatal("malformed state")
        })
    })
}

/// The changes to one named state.
#[derive(Debug, Clone, Copy)]
pub struct Section<'a> {
    /// Which task gets each entry back.
    pub scope: Scope,
    /// The state's name within its component.
    pub name: &'a str,
    /// Its changes.
    pub changes: Changes<'a>,
}

/// The sections of a snapshot.
pub struct Sections<'a>(&'a [u8]);

impl<'a> Sections<'a> {
    /// Reads a snapshot.
    pub fn new(snapshot: &'a [u8]) -> Self {
        Self(snapshot)
    }
}

impl<'a> Iterator for Sections<'a> {
    type Item = Result<Section<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        take(&mut self.0, |bytes| {
            let scope = *bytes.split_off_first()?;
            Some(Section {
                scope: *[Scope::Keyed, Scope::Shared, Scope::Task].get(usize::from(scope))?,
                name: std::str::from_utf8(take_frame(bytes)?).ok()?,
                changes: Changes(take_frame(bytes)?),
            })
        })
    }
}

/// A key's new value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Change<'a> {
    /// The key's encoded fields, which [`KeyRef::from_stored`](crate::KeyRef::from_stored) reads.
    pub key: &'a [u8],
    /// The value, or nothing if the key was removed.
    pub value: &'a [u8],
}

/// The changes in a section.
#[derive(Debug, Clone, Copy)]
pub struct Changes<'a>(&'a [u8]);

impl Changes<'_> {
    /// Whether nothing changed.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'a> Iterator for Changes<'a> {
    type Item = Result<Change<'a>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        take(&mut self.0, |bytes| {
            Some(Change { key: take_frame(bytes)?, value: take_frame(bytes)? })
        })
    }
}
