//! `wardroom verify`: checking a data folder against itself.

use anyhow::ensure;
use wardroom_runtime::verify::{Report, verify_watched};
use wardroom_store::Store;

use super::{
    args::Data,
    foreign, progress,
    screen::{self, count},
};

#[derive(clap::Args)]
pub struct Verify {
    #[command(flatten)]
    data: Data,
}

fn extent(report: &Report) -> String {
    format!("{} and {}", count(report.streams, "stream"), count(report.events, "event"))
}

/// Verifies the store, showing progress and then each problem.
pub fn check(store: &Store) -> anyhow::Result<Report> {
    let line = progress::spinner("Verifying");
    let report = foreign::reading(|| Ok(verify_watched(store, |so_far| line.set_message(extent(so_far)))?))?;
    drop(line);
    for problem in &report.problems {
        screen::note(screen::line(problem));
    }
    Ok(report)
}

impl Verify {
    pub fn run(self) -> anyhow::Result<()> {
        let report = check(&Store::open(&self.data.data)?)?;
        let checked = extent(&report);
        ensure!(report.problems.is_empty(), "found {} in {checked}", count(report.problems.len(), "problem"));
        screen::print(format!("Verified {checked}: every chain, invariant and index row holds."))
    }
}
