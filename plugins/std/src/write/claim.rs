//! Which of a file's bytes are a writer's own.
//!
//! A checkpoint cannot know what was written after it. So before each write, the writer notes on the
//! file itself, in an extended attribute, how far its bytes will reach. After a crash that tells
//! them from what anyone else has added.

use std::fs::File;

use rustix::fs::{XattrFlags, fgetxattr, fremovexattr, fsetxattr};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

const ATTRIBUTE: &str = "user.gale.claim";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Claim {
    /// Stands for the run and the component.
    pub writer: u64,
    /// Nobody else wrote between these offsets.
    pub from: u64,
    pub to: u64,
    /// Whether the run was suspended, which makes all past its checkpoint provisional.
    pub suspended: bool,
}

/// What a file says about itself.
pub enum Found {
    Claim(Claim),
    Unclaimed,
    /// Its file system has no extended attributes.
    Unknowable,
}

impl Claim {
    pub fn read(file: &File) -> Found {
        let mut value = [0; 256];
        match fgetxattr(file, ATTRIBUTE, &mut value) {
            Ok(len) => serde_json::from_slice(&value[..len]).map_or(Found::Unclaimed, Found::Claim),
            Err(Errno::NOTSUP) => Found::Unknowable,
            Err(_) => Found::Unclaimed,
        }
    }

    /// A failure leaves an older claim or none, and so errs toward cutting nothing.
    pub fn write(self, file: &File) {
        // As an array it is small enough to live in the inode.
        let value = serde_json::json!([self.writer, self.from, self.to, self.suspended]);
        _ = fsetxattr(file, ATTRIBUTE, value.to_string().as_bytes(), XattrFlags::empty());
    }

    pub fn remove(file: &File) {
        _ = fremovexattr(file, ATTRIBUTE);
    }
}
