//! Progress indicators on stderr. They are drawn only on a terminal, and cleared when dropped.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

const TICK_INTERVAL: Duration = Duration::from_millis(120);

/// For work of unknown size. `set_message` says how far it has got.
pub fn spinner(doing: &'static str) -> ProgressBar {
    begin(ProgressBar::new_spinner(), "{spinner} {prefix} ({elapsed}) {wide_msg}", doing)
}

pub fn bar(doing: &'static str, steps: usize) -> ProgressBar {
    begin(ProgressBar::new(steps as u64), "{prefix} {bar:30} {pos}/{len} ({elapsed})", doing)
}

fn begin(line: ProgressBar, template: &str, doing: &'static str) -> ProgressBar {
    let line = line.with_style(ProgressStyle::with_template(template).expect("a template")).with_prefix(doing);
    line.tick();
    line.enable_steady_tick(TICK_INTERVAL);
    line
}
