//! The one gate that every crossing of the boundary goes through, so that no panic unwinds across.

use std::cell::Cell;
use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};

use crate::abi::{self, Bytes, Reply, Status};
use crate::{Error, ErrorKind, Result};

#[cfg(panic = "abort")]
compile_error!("a Gale plugin needs `panic = \"unwind\"`, so that a panic costs only one tuple");

thread_local! {
    static IN_GATE: Cell<bool> = const { Cell::new(false) };
    static LAST_PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

/// Makes a panic inside a gate keep its message and place for the host's log, rather than print them.
pub(crate) fn install_panic_hook() {
    let outside = panic::take_hook();
    panic::set_hook(Box::new(move |info| match info.location() {
        Some(place) if IN_GATE.get() => {
            let message = info.payload_as_str().unwrap_or("no message");
            LAST_PANIC.set(Some(format!("panicked at {place}: {message}")));
        }
        _ => outside(info),
    }));
}

/// Runs `body`, and turns a panic or a raised error into an error.
pub(crate) fn catch<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    let outer = IN_GATE.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(body));
    IN_GATE.set(outer);
    result.unwrap_or_else(|payload| {
        Err(match payload.downcast::<Error>() {
            Ok(raised) => *raised,
            Err(payload) => {
                // Dropping an unknown payload could panic again, outside the gate.
                if !(payload.is::<String>() || payload.is::<&str>()) {
                    std::mem::forget(payload);
                }
                Error::new(ErrorKind::Panic, LAST_PANIC.take().as_deref().unwrap_or("panicked"))
            }
        })
    })
}

/// The callee's half of a call: runs `body`, and writes its answer or its error to `reply`.
///
/// # Safety
/// `reply` must be the one that the current call received.
pub(crate) unsafe fn answer<T: AsRef<[u8]>>(
    reply: Reply,
    body: impl FnOnce() -> Result<T>,
) -> Status {
    let write = |bytes: &[u8]| {
        if !bytes.is_empty() {
            // SAFETY: the caller's promise.
            unsafe { (reply.write)(reply.context, Bytes::new(bytes)) }
        }
    };
    match catch(body) {
        Ok(answer) => {
            write(answer.as_ref());
            abi::OK
        }
        Err(error) => {
            write(error.to_string().as_bytes());
            error.status()
        }
    }
}

/// The answer of a call that has none.
pub(crate) fn nothing((): ()) -> [u8; 0] {
    []
}

/// The caller's half of a call: lends it a `Reply`, and returns what was written there.
pub(crate) fn ask(call: impl FnOnce(Reply) -> Status) -> Result<Vec<u8>> {
    unsafe extern "C" fn append(context: *mut c_void, bytes: Bytes) {
        // SAFETY: the context is the vector below, and the callee lends `bytes` for this call.
        unsafe { (*context.cast::<Vec<u8>>()).extend_from_slice(bytes.get()) }
    }
    let mut written = Vec::<u8>::new();
    let status = call(Reply { context: (&raw mut written).cast(), write: append });
    Error::check(status, &written).map(|()| written)
}
