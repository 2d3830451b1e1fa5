//! When to stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// The time allowed for one pair, and the caller's way to end it early.
#[derive(Clone, Copy, Debug)]
pub struct Budget<'c> {
    started: Instant,
    /// How long there is, from the start.
    pub allowed: Duration,
    /// Set this, from any thread, to stop.
    pub cancelled: Option<&'c AtomicBool>,
}

impl<'c> Budget<'c> {
    /// Starts the clock.
    pub fn new(allowed: Duration, cancelled: Option<&'c AtomicBool>) -> Self {
        Self { started: Instant::now(), allowed, cancelled }
    }

    pub(crate) fn time_left(&self) -> Duration {
        self.allowed.saturating_sub(self.started.elapsed())
    }

    /// Whether the caller has asked to stop.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    /// Whether to stop.
    pub fn is_spent(&self) -> bool {
        self.is_cancelled() || self.time_left().is_zero()
    }
}
