//! Tells the kernel how a thread is best scheduled.
#![allow(unsafe_code)]

use std::cell::Cell;

use libc::{SCHED_BATCH, SCHED_OTHER};

/// Says whether this thread's work comes in bulk. If so, waking it no longer interrupts whoever has
/// the core, which is usually the thread that is about to send it more.
pub fn set_bulk(is_bulk: bool) {
    thread_local!(static IS_BULK: Cell<bool> = const { Cell::new(false) });
    if IS_BULK.replace(is_bulk) == is_bulk {
        return;
    }
    // SAFETY: plain calls about this thread, with a parameter that is valid when it is all zeros.
    unsafe {
        // Any other policy is the user's choice.
        if matches!(libc::sched_getscheduler(0), SCHED_OTHER | SCHED_BATCH) {
            let policy = if is_bulk { SCHED_BATCH } else { SCHED_OTHER };
            libc::sched_setscheduler(0, policy, &std::mem::zeroed());
        }
    }
}
