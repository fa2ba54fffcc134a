//! Makes the last line of a host that crashes name the component that did it.
#![allow(unsafe_code)]

use std::io::Write;

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, c_int};

const SIGNALS: [(c_int, &str); 5] = [
    (SIGSEGV, "SIGSEGV"),
    (SIGBUS, "SIGBUS"),
    (SIGILL, "SIGILL"),
    (SIGFPE, "SIGFPE"),
    (SIGABRT, "SIGABRT"),
];

/// Installs the handlers.
pub fn name_the_culprit() {
    for (signal, _) in SIGNALS {
        // SAFETY: all zeros is a valid `sigaction`, and the handler is async-signal-safe. It runs on
        // the thread's spare stack, since the fault may be an overflow.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = last_words as extern "C" fn(c_int) as libc::sighandler_t;
            action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// It takes no lock and allocates nothing.
extern "C" fn last_words(signal: c_int) {
    let name = SIGNALS.iter().find(|known| known.0 == signal).map_or("a signal", |known| known.1);
    let (mut line, mut thread) = (std::io::Cursor::new([0_u8; 400]), [0_u8; 16]);
    // SAFETY: a thread's name takes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, thread.as_mut_ptr()) };
    // A thread that a component starts inherits the name of its executor, which is the component's.
    let thread =
        std::ffi::CStr::from_bytes_until_nul(&thread).ok().and_then(|name| name.to_str().ok());
    _ = crate::logging::with_task(|task| match task {
        Some(task) => writeln!(
            line,
            "error: {task} crashed the host ({name}); `isolate = true` would contain it"
        ),
        None => writeln!(
            line,
            "error: a thread of `{}` crashed the host ({name})",
            thread.unwrap_or("?")
        ),
    });
    // SAFETY: the bytes are this buffer's. The signal's default action has been put back.
    unsafe {
        libc::write(libc::STDERR_FILENO, line.get_ref().as_ptr().cast(), line.position() as usize);
        libc::raise(signal);
    }
}
