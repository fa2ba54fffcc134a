//! Rows on their way to another process. They go as they are, after their sizes.

use std::io::{self, Read, Write};

use super::Emitted;
use crate::abi::Cell;
use crate::{MAX_TUPLE_BYTES, Rows};

/// The most that any one part of a batch may claim to take.
const MAX_PART_BYTES: usize = 8 * MAX_TUPLE_BYTES;

/// Rows with no fields take no bytes, so nothing else bounds their number.
const MAX_EMPTY_ROWS: usize = 1 << 20;

/// How many items of a part are taken on trust.
const FIRST_READ: usize = 1 << 12;

/// A type with no padding, for which any bits are a value.
trait Plain: Copy + Default {}

impl Plain for u8 {}
impl Plain for u32 {}
impl Plain for u64 {}
impl Plain for Cell {}

fn bytes_of<T: Plain>(items: &[T]) -> &[u8] {
    // SAFETY: a `Plain` type has no padding.
    unsafe { std::slice::from_raw_parts(items.as_ptr().cast(), size_of_val(items)) }
}

fn read_into<T: Plain>(input: &mut impl Read, items: &mut [T]) -> io::Result<()> {
    // SAFETY: any bits are a value of a `Plain` type.
    input.read_exact(unsafe {
        std::slice::from_raw_parts_mut(items.as_mut_ptr().cast(), size_of_val(items))
    })
}

fn malformed(reason: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.to_string())
}

fn impossible() -> io::Error {
    malformed("malformed batch: its sizes are impossible")
}

/// Writes rows for [`Received::read`], with their origins and ids or with none.
pub fn write_rows(
    out: &mut impl Write,
    rows: Rows<'_>,
    origins: &[u32],
    ids: &[u64],
) -> io::Result<()> {
    let sizes =
        [rows.len, rows.width, rows.arena.len(), origins.len(), ids.len()].map(|size| size as u32);
    let parts =
        [bytes_of(&sizes), bytes_of(rows.cells), rows.arena, bytes_of(origins), bytes_of(ids)];
    parts.into_iter().try_for_each(|part| out.write_all(part))
}

/// Rows from another process, in memory that is used again for the next.
#[derive(Default)]
pub struct Received {
    cells: Vec<Cell>,
    arena: Vec<u8>,
    origins: Vec<u32>,
    ids: Vec<u64>,
    len: usize,
    width: usize,
    arena_len: usize,
}

impl Received {
    /// Reads and checks the next rows. After an error it holds none.
    pub fn read(&mut self, input: &mut impl Read) -> io::Result<()> {
        /// Reads the first `sent` of `len` items. The vector only grows, so it is zeroed just once.
        fn part<T: Plain>(
            input: &mut impl Read,
            items: &mut Vec<T>,
            len: usize,
            sent: usize,
        ) -> io::Result<()> {
            if len > MAX_PART_BYTES / size_of::<T>() || sent > len {
                return Err(impossible());
            }
            // It grows as the items come, so that a false size costs no memory.
            let mut done = 0;
            while done < sent {
                let end = sent.min(items.len().max(2 * done).max(FIRST_READ));
                items.resize(items.len().max(end), T::default());
                read_into(input, &mut items[done..end])?;
                done = end;
            }
            Ok(())
        }
        let mut sizes = [0_u32; 5];
        (self.len, self.arena_len) = (0, 0);
        read_into(input, &mut sizes)?;
        let [len, width, arena_len, origins, ids] = sizes.map(|size| size as usize);
        if width == 0 && len > MAX_EMPTY_ROWS {
            return Err(impossible());
        }
        part(input, &mut self.cells, len * width, len * width)?;
        part(input, &mut self.arena, arena_len, arena_len)?;
        part(input, &mut self.origins, len, origins)?;
        part(input, &mut self.ids, len, ids)?;
        let rows =
            Rows { cells: &self.cells[..len * width], arena: &self.arena[..arena_len], width, len };
        rows.check().map_err(malformed)?;
        self.origins.resize(self.origins.len().max(len), 0);
        self.ids.resize(self.ids.len().max(len), 0);
        (self.len, self.width, self.arena_len) = (len, width, arena_len);
        Ok(())
    }

    /// The rows.
    pub fn rows(&self) -> Rows<'_> {
        let Self { len, width, .. } = *self;
        Rows { cells: &self.cells[..len * width], arena: &self.arena[..self.arena_len], width, len }
    }

    /// The rows, as emitted on this stream. Origins and ids that were not sent mean nothing.
    pub fn emitted(&self, stream: usize) -> Emitted<'_> {
        Emitted {
            stream,
            rows: self.rows(),
            origins: &self.origins[..self.len],
            ids: &self.ids[..self.len],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{RowBuf, Value};

    fn sent() -> (RowBuf, Vec<u8>) {
        let (mut rows, mut bytes) = (RowBuf::new(2), Vec::new());
        rows.push(("short", "a value that goes in the arena")).unwrap();
        rows.push((7, Value::Map(vec![("é".into(), vec![Value::Null].into())]))).unwrap();
        write_rows(&mut bytes, rows.rows(), &[3, 4], &[]).unwrap();
        (rows, bytes)
    }

    #[test]
    fn rows_arrive_as_they_were_sent() {
        let ((rows, bytes), mut received) = (sent(), Received::default());
        received.read(&mut &bytes[..]).unwrap();
        assert!(
            rows.rows().iter().zip(received.rows().iter()).all(|(a, b)| a.values().eq(b.values()))
        );
        assert_eq!(received.emitted(0).origins, [3, 4]);
    }

    #[test]
    fn a_false_size_costs_no_memory() {
        for sizes in [[1 << 24, 2, 0, 0, 0], [0, 1, 1 << 28, 0, 0], [1_u32 << 25, 0, 0, 0, 0]] {
            let mut received = Received::default();
            assert!(received.read(&mut bytes_of(&sizes)).is_err());
            let Received { cells, arena, ids, .. } = received;
            assert!(cells.len() + arena.len() + ids.len() <= FIRST_READ);
        }
    }

    #[test]
    fn damaged_bytes_are_refused_or_can_be_read() {
        let (mut random, mut received, mut refused) =
            (fastrand::Rng::with_seed(1), Received::default(), 0);
        for _ in 0..if cfg!(miri) { 50 } else { 20_000 } {
            let mut bytes = sent().1;
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
            refused += usize::from(received.read(&mut &bytes[..]).is_err());
            let values = received.rows().iter().flat_map(|row| row.values());
            assert!(
                values
                    .map(|value| value.to_string())
                    .all(|text| std::str::from_utf8(text.as_bytes()).is_ok())
            );
        }
        assert!(refused > 0);
    }
}
