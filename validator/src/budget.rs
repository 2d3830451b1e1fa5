//! When to stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// The time allowed for one pair, and the caller's way to end it early.
pub(crate) struct Budget<'c> {
    started: Instant,
    allowed: Duration,
    /// Whether the last third of the time is being kept for later.
    is_saving: AtomicBool,
    cancelled: Option<&'c AtomicBool>,
}

impl<'c> Budget<'c> {
    pub(crate) fn new(allowed: Duration, cancelled: Option<&'c AtomicBool>) -> Self {
        Self { started: Instant::now(), allowed, is_saving: AtomicBool::new(false), cancelled }
    }

    pub(crate) fn time_left(&self) -> Duration {
        let saved =
            if self.is_saving.load(Ordering::Relaxed) { self.allowed / 3 } else { Duration::ZERO };
        (self.allowed - saved).saturating_sub(self.started.elapsed())
    }

    /// Runs `work` with some time held back, and says whether it used up the rest.
    pub(crate) fn saving_some<T>(&self, work: impl FnOnce() -> T) -> (T, bool) {
        self.is_saving.store(true, Ordering::Relaxed);
        let outcome = (work(), self.is_spent());
        self.is_saving.store(false, Ordering::Relaxed);
        outcome
    }

    pub(crate) fn can_be_cancelled(&self) -> bool {
        self.cancelled.is_some()
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancelled.is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.is_cancelled() || self.time_left().is_zero()
    }
}
