//! A run as a terminal sees it: signals, the progress line, the summary and the exit status.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use crossbeam::channel::{self, Receiver, select};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::{Exit, Failure, Outcome};
use crate::runtime::{Ending, Handle, Phase, Runtime, Totals};

const PROGRESS_PERIOD: Duration = Duration::from_millis(500);

pub struct Foreground(Runtime);

impl Foreground {
    /// From here on, a first SIGINT or SIGTERM stops the run and a second ends the process.
    pub fn new(runtime: Runtime) -> std::io::Result<Self> {
        // A write past the limit on file size then fails with an error, as on a full disk.
        signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)))?;
        let (mut signals, handle) = (Signals::new([SIGINT, SIGTERM])?, runtime.handle());
        std::thread::Builder::new().name("signals".into()).spawn(move || {
            let mut signals = signals.forever();
            signals.next();
            log::info!("stopping; a second signal exits at once");
            handle.stop();
            if let Some(signal) = signals.next() {
                signal_hook::low_level::exit(128 + signal);
            }
        })?;
        Ok(Self(runtime))
    }

    /// Runs until the input ends, a signal comes or `limit` has passed.
    pub fn run(self, limit: Option<Duration>) -> Outcome {
        let (start, handle) = (Instant::now(), self.0.handle());
        let (running, ended) = channel::bounded::<()>(0);
        let ending = std::thread::scope(|scope| {
            scope.spawn(|| attend(&handle, limit, &ended));
            let _running = running;
            self.0.run()
        });

        let (view, totals) = (handle.view(), handle.totals());
        let summarise = |how: &str| {
            let seconds = start.elapsed().as_secs_f64();
            _ = writeln!(
                std::io::stderr(),
                "{} {how} after {seconds:.2} s: {}",
                view.plan.name,
                figures(totals)
            );
            if totals.dead > 0 {
                _ = writeln!(
                    std::io::stderr(),
                    "dead letters are in {}; `host replay` feeds them back in",
                    view.dead_letters.display()
                );
            }
        };
        match ending {
            Ending::Finished => summarise("finished"),
            Ending::Stopped => summarise("stopped"),
            Ending::Suspended => summarise("stopped, and will resume,"),
            Ending::OutputClosed => {}
            Ending::Refused(reason) => return Err(Failure::wrong(anyhow!(reason))),
            Ending::Failed(reason) => {
                summarise("failed");
                return Err(anyhow!(reason).into());
            }
        }
        Ok(if ending == Ending::Finished && totals.dead > 0 {
            Exit::DeadLetters
        } else {
            Exit::Done
        })
    }
}

fn figures(totals: Totals) -> String {
    let Totals { emitted, acked, failed, timed_out, dead } = totals;
    format!("{emitted} emitted, {acked} acked, {failed} failed, {timed_out} timed out, {dead} dead")
}

/// Keeps the time limit and the progress line until `ended` is disconnected.
fn attend(handle: &Handle, limit: Option<Duration>, ended: &Receiver<()>) {
    let time_is_up = limit.map_or_else(channel::never, channel::after);
    let shows_progress = std::io::stderr().is_terminal();
    let refresh = if shows_progress { channel::tick(PROGRESS_PERIOD) } else { channel::never() };
    let mut before = 0;
    loop {
        select! {
            recv(ended) -> _ => return crate::logging::show_progress(None),
            recv(time_is_up) -> _ => handle.stop(),
            recv(refresh) -> _ => {
                let totals = handle.totals();
                let rate = (totals.emitted - std::mem::replace(&mut before, totals.emitted)) as f64 / PROGRESS_PERIOD.as_secs_f64();
                // It would be left among results that go to the same terminal.
                let view = handle.view();
                let clashes = std::io::stdout().is_terminal() && view.has_printed();
                let shown = view.phase != Phase::Stopping && !clashes;
                crate::logging::show_progress(shown.then(|| format!("{rate:.0}/s, {}", figures(totals))));
            }
        }
    }
}
