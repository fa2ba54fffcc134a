//! The keys of a query, as they cross the boundary: each a value of type bytes, with its fields in it.

use crate::{Emit, Error, KeyRef, Result, ValueRef, pack, unpack};

/// Appends one key.
pub fn pack_key(key: impl Emit, keys: &mut Vec<u8>) {
    let mut fields = Vec::new();
    pack(key, &mut fields);
    pack(ValueRef::Bytes(&fields), keys);
}

/// The keys that were [packed](pack_key) into these bytes.
pub fn unpack_keys(keys: &[u8]) -> impl Iterator<Item = Result<KeyRef<'_>>> {
    unpack(keys).map(|key| match key {
        ValueRef::Bytes(fields) => Ok(KeyRef::from_stored(fields)),
        _ => Err(Error::fatal("a query's keys are malformed")),
    })
}
