//! Sends on what a component emits in a call that runs long, such as a spout that emits and sleeps.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::Mutex;

use super::{LINGER, Station};
use crate::runtime::shared::Services;

/// How often a call that has gone quiet is still looked at.
const DOZE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Watchdog {
    /// Each with its call number in the last round.
    stations: Mutex<Vec<(Arc<Station>, u64)>>,
    thread: OnceLock<Thread>,
    asleep: AtomicBool,
    dismissed: AtomicBool,
}

impl Watchdog {
    pub fn start(services: &Arc<Services>) -> std::io::Result<()> {
        let shared = services.clone();
        let spawned = thread::Builder::new()
            .name("watchdog".into())
            .spawn(move || shared.watchdog.patrol())?;
        _ = services.watchdog.thread.set(spawned.thread().clone());
        Ok(())
    }

    pub fn watch(&self, stations: impl Iterator<Item = Arc<Station>>) {
        *self.stations.lock() = stations.map(|station| (station, 0)).collect();
    }

    pub fn dismiss(&self) {
        self.dismissed.store(true, Ordering::SeqCst);
        self.stations.lock().clear();
        self.wake();
    }

    #[inline]
    pub fn wake(&self) {
        if self.asleep.load(Ordering::SeqCst)
            && self.asleep.swap(false, Ordering::SeqCst)
            && let Some(thread) = self.thread.get()
        {
            thread.unpark();
        }
    }

    fn patrol(&self) {
        while !self.dismissed.load(Ordering::SeqCst) {
            // The flag goes up first, so a call that this round misses is sure to wake us.
            self.asleep.store(true, Ordering::SeqCst);
            if !self.round(false) && !self.dismissed.load(Ordering::SeqCst) {
                let any_call = self.stations.lock().iter().any(|(station, _)| station.is_in_call());
                if any_call {
                    thread::park_timeout(DOZE)
                } else {
                    thread::park()
                }
                self.round(true);
            }
            self.asleep.store(false, Ordering::SeqCst);
            thread::sleep(LINGER);
        }
    }

    /// Rescues the calls that were already running in the last round. Returns whether anything stirs.
    fn round(&self, even_if_quiet: bool) -> bool {
        let mut stirs = false;
        for (station, last) in self.stations.lock().iter_mut() {
            let number = station.call_number();
            if std::mem::replace(last, number) != number {
                stirs = true;
            } else if number % 2 == 1 && (station.take_rescue() || even_if_quiet) {
                station.rescue();
                stirs = true;
            }
        }
        stirs
    }
}
