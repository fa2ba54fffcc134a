//! The log on standard error: one short line a record, tagged with the task that wrote it.

use std::cell::RefCell;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use env_logger::fmt::Formatter;
use log::{LevelFilter, Log, Metadata, Record};

thread_local! {
    static TASK: RefCell<Option<Arc<str>>> = const { RefCell::new(None) };
}

/// Whether [`set_level`] has taken over from `RUST_LOG`.
static LEVEL_IS_SET: AtomicBool = AtomicBool::new(false);

static SHOWS_PROGRESS: AtomicBool = AtomicBool::new(false);

/// Starts the log, at level info unless `RUST_LOG` says otherwise. Call it before any plugin is
/// initialised, since a linked plugin would install its own logger.
pub fn init() {
    let environment = env_logger::Env::new().default_filter_or("info");
    let filter = env_logger::Builder::from_env(environment).build();
    let writer = env_logger::Builder::new().filter_level(LevelFilter::Trace).format(line).build();
    log::set_max_level(filter.filter());
    _ = log::set_boxed_logger(Box::new(Logger { filter, writer }));
}

/// Changes the level, for the host and every plugin.
pub fn set_level(level: LevelFilter) {
    LEVEL_IS_SET.store(true, Ordering::Relaxed);
    log::set_max_level(level);
}

/// Tags this thread's records, as `component[index]`, until the next call. Returns the last tag.
pub fn set_task(task: Option<Arc<str>>) -> Option<Arc<str>> {
    TASK.try_with(|tag| tag.replace(task)).ok()?
}

/// Lends this thread's tag to `read`.
pub fn with_task<T>(read: impl FnOnce(Option<&str>) -> T) -> Option<T> {
    TASK.try_with(|tag| tag.try_borrow().ok().map(|tag| read(tag.as_deref()))).ok()?
}

/// Shows a line of progress on the terminal, or takes it away. The next record replaces it.
pub fn show_progress(line: Option<String>) {
    // The cursor goes back to the start, so that whatever is written next covers the line.
    if SHOWS_PROGRESS.swap(line.is_some(), Ordering::Relaxed) || line.is_some() {
        _ = write!(std::io::stderr(), "\r\x1b[K{}\r", line.unwrap_or_default());
    }
}

/// An env_logger's filter is fixed once it is built, so a second one, with none, does the writing.
struct Logger {
    filter: env_logger::Logger,
    writer: env_logger::Logger,
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        LEVEL_IS_SET.load(Ordering::Relaxed) || self.filter.enabled(metadata)
    }

    fn log(&self, record: &Record<'_>) {
        if LEVEL_IS_SET.load(Ordering::Relaxed) || self.filter.matches(record) {
            show_progress(None);
            self.writer.log(record);
        }
    }

    fn flush(&self) {}
}

fn line(out: &mut Formatter, record: &Record<'_>) -> std::io::Result<()> {
    let (time, level) = (out.timestamp_seconds(), record.level());
    let style = out.default_level_style(level);
    write!(out, "{time} {style}{level:<5}{style:#} ")?;
    if let Ok(Some(task)) = TASK.try_with(|task| task.borrow().clone()) {
        write!(out, "{task}: ")?;
    }
    writeln!(out, "{}", record.args())
}
