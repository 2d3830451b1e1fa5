//! The signals that stop a build. They are caught so that no unchecked output is left behind.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::{fs, thread};

use pipeproof_verdict::Cancellation;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::error::{At, Result};

/// Whether such a signal has come. The default catches none.
#[derive(Clone, Debug, Default)]
pub struct Interrupt {
    signal: Arc<AtomicI32>,
    /// What ends a validation when one does.
    pub cancellation: Cancellation,
}

impl Interrupt {
    /// Catches them from now on, but for those that the caller has had ignored, as `nohup` does.
    pub fn catch() -> Result<Self> {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        let ignored = mask.and_then(|it| u64::from_str_radix(it.trim(), 16).ok()).unwrap_or(0);
        let wanted = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter();
        let mut signals = Signals::new(wanted.filter(|it| ignored >> (it - 1) & 1 == 0))
            .at("catching signals")?;
        let this = Self::default();
        let shared = this.clone();
        thread::spawn(move || {
            for signal in signals.forever() {
                shared.signal.store(signal, Ordering::SeqCst);
                shared.cancellation.cancel();
            }
        });
        Ok(this)
    }

    /// The signal, if one has come.
    pub fn signal(&self) -> Option<i32> {
        Some(self.signal.load(Ordering::SeqCst)).filter(|&signal| signal != 0)
    }

    /// Ends this process as `signal` would have.
    pub fn die_of(signal: i32) -> ! {
        // It fails only for a signal that it does not know.
        let _ = signal_hook::low_level::emulate_default_handler(signal);
        std::process::exit(128 + signal)
    }
}
