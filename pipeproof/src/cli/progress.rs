//! The progress bar.

use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// A run that is over sooner shows no bar.
const PATIENCE: Duration = Duration::from_millis(500);

/// A bar that counts `things` on standard error, if that is a terminal. It appears after a moment,
/// and keeps ticking even while one thing takes long.
pub(crate) fn bar(length: u64, things: &'static str) -> ProgressBar {
    let bar = ProgressBar::with_draw_target(Some(length), ProgressDrawTarget::hidden());
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {prefix}{msg}, {elapsed}");
    let bar = bar.with_style(style.expect("the template is valid")).with_prefix(things);
    let later = bar.downgrade();
    thread::spawn(move || {
        thread::sleep(PATIENCE);
        if let Some(bar) = later.upgrade().filter(|bar| !bar.is_finished()) {
            bar.set_draw_target(ProgressDrawTarget::stderr());
            bar.enable_steady_tick(PATIENCE);
        }
    });
    bar
}
