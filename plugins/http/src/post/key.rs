//! Idempotency keys: the same when a tuple is replayed, and different for different tuples.
//!
//! A key is a digest of the tuple. Under exactly-once, state rewinds together with the input, so
//! equal tuples can also be told apart by counting them.

use gale_plugin_api::{Context, Emit, Guarantee, Keyed, Result, State, ValueRef, pack};
use sha2::{Digest, Sha256};

/// After this many different tuples the counts start anew, in a new generation.
const MAX_COUNTED: usize = 250_000;

pub struct Keys {
    /// Has taken in what sets this bolt's keys apart from another's.
    seed: Sha256,
    /// How often each digest has come, and under null the generation.
    counts: Option<Keyed<u64>>,
}

impl Keys {
    /// `unique` says that the user has named fields that identify a tuple.
    pub fn open(context: &mut Context<'_>, unique: bool) -> Result<Self> {
        let mut seed = Sha256::new_with_prefix(packed(&context.component));
        if unique || context.guarantee != Guarantee::ExactlyOnce {
            return Ok(Self { seed, counts: None });
        }
        seed.update(context.run_id.to_le_bytes());
        Ok(Self { seed, counts: Some(context.keyed_state("sent")?) })
    }

    /// As a UUID, which is what most servers expect.
    pub fn next(&mut self, identity: impl Emit) -> String {
        let mut hasher = self.seed.clone().chain_update(packed(identity));
        if let Some(counts) = &mut self.counts {
            let mut generation = counts.get(ValueRef::Null).copied().unwrap_or(0);
            if counts.len() > MAX_COUNTED {
                generation += 1;
                counts.retain(|_, _| false);
                counts.insert(ValueRef::Null, generation);
            }
            let count = counts.entry(&hasher.clone().finalize()[..12]);
            *count += 1;
            hasher.update(packed((generation, *count)));
        }
        let digest = hasher.finalize();
        let bytes = *digest.first_chunk().expect("a digest has 32 bytes");
        uuid::Builder::from_custom_bytes(bytes).into_uuid().to_string()
    }

    pub fn state(&mut self) -> Vec<&mut dyn State> {
        self.counts.iter_mut().map(|counts| counts as &mut dyn State).collect()
    }
}

fn packed(values: impl Emit) -> Vec<u8> {
    let mut bytes = Vec::new();
    pack(values, &mut bytes);
    bytes
}
