//! `wardroom verify`: checking a data folder against itself.

use anyhow::ensure;
use wardroom_runtime::verify::{VerifyReport, verify_with_progress};
use wardroom_store::Store;

use super::{args::DataArgs, progress, screen, screen::count, untrusted};

#[derive(clap::Args)]
pub struct VerifyArgs {
    #[command(flatten)]
    data: DataArgs,
}

fn describe_counts(report: &VerifyReport) -> String {
    format!("{} and {}", count(report.streams, "stream"), count(report.events, "event"))
}

/// Verifies the store, showing progress and then each problem.
pub fn check(store: &Store) -> anyhow::Result<VerifyReport> {
    let line = progress::spinner("Verifying");
    let report = untrusted::catch_panics(|| {
        Ok(verify_with_progress(store, |so_far| line.set_message(describe_counts(so_far)))?)
    })?;
    drop(line);
    for problem in &report.problems {
        screen::note(screen::line(problem));
    }
    Ok(report)
}

impl VerifyArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let report = check(&Store::open(&self.data.data)?)?;
        let checked = describe_counts(&report);
        ensure!(report.problems.is_empty(), "found {} in {checked}", count(report.problems.len(), "problem"));
        screen::print(format!("Verified {checked}: every chain, invariant and index row holds."))
    }
}
