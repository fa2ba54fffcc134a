//! A look at the end of the dead letters' file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

const SHOWN: usize = 20;
const TAIL_BYTES: u64 = 1 << 20;

/// The last few letters, newest first.
pub(super) fn latest(path: &Path) -> Result<Vec<Value>> {
    if !path.is_file() {
        return Ok(Vec::new());
    }
    let read = || {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        let mut tail = vec![0; length.min(TAIL_BYTES) as usize];
        file.read_exact_at(&mut tail, length.saturating_sub(TAIL_BYTES)).map(|()| tail)
    };
    let tail = read().with_context(|| format!("cannot read {}", path.display()))?;
    // The first line may lack its start, and the last its end.
    let lines = tail.rsplit(|&byte| byte == b'\n');
    let letters = lines.filter_map(|line| serde_json::from_slice(line).ok());
    Ok(letters.filter(Value::is_object).take(SHOWN).collect())
}
