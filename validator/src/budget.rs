//! When to stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// The time allowed for one pair, and the caller's way to end it early.
pub(crate) struct Budget<'c> {
    started: Instant,
    allowed: Duration,
    cancelled: Option<&'c AtomicBool>,
}

impl<'c> Budget<'c> {
    pub(crate) fn new(allowed: Duration, cancelled: Option<&'c AtomicBool>) -> Self {
        Self { started: Instant::now(), allowed, cancelled }
    }

    pub(crate) fn time_left(&self) -> Duration {
        self.allowed.saturating_sub(self.started.elapsed())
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
