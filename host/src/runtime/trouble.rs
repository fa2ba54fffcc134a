//! A task's recent trouble, logged at a limited rate.

use std::collections::VecDeque;
use std::fmt::Display;
use std::time::{Duration, Instant};

use gale_plugin_api::Timestamp;
use parking_lot::Mutex;

const PERIOD: Duration = Duration::from_secs(10);
const MESSAGES_PER_PERIOD: u32 = 5;
const KEPT: usize = 10;

/// The last few things that went wrong in a task.
#[derive(Default)]
pub struct TroubleLog(Mutex<Recent>);

#[derive(Default)]
struct Recent {
    messages: VecDeque<(Timestamp, String)>,
    period_start: Option<Instant>,
    logged: u32,
    left_out: u64,
}

impl TroubleLog {
    /// Logs a message, unless there have been many lately; the next that is logged counts those.
    pub(super) fn report(&self, message: impl Display) {
        let mut recent = self.0.lock();
        if recent.period_start.is_none_or(|start| start.elapsed() >= PERIOD) {
            (recent.period_start, recent.logged) = (Some(Instant::now()), 0);
        }
        if recent.logged == MESSAGES_PER_PERIOD {
            recent.left_out += 1;
            return;
        }
        recent.logged += 1;
        let message = message.to_string();
        match std::mem::take(&mut recent.left_out) {
            0 => log::warn!("{message}"),
            left_out => log::warn!("{message} (and {left_out} more since the last message)"),
        }
        if recent.messages.len() == KEPT {
            recent.messages.pop_front();
        }
        recent.messages.push_back((Timestamp::now(), message));
    }

    /// The messages last logged, oldest first.
    pub fn recent(&self) -> Vec<(Timestamp, String)> {
        self.0.lock().messages.iter().cloned().collect()
    }
}
