//! `wardroom verify`: checking a data folder against itself.

use anyhow::ensure;
use wardroom_actors::{
    journal::Store,
    verify::{Report, verify_watched},
};

use super::{
    Data, foreign, progress,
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

impl Verify {
    pub fn run(self) -> anyhow::Result<()> {
        let report = {
            let (store, line) = (Store::open(&self.data.data)?, progress::spinner("Verifying"));
            foreign::reading(|| Ok(verify_watched(&store, |so_far| line.set_message(extent(so_far)))?))?
        };
        let checked = extent(&report);
        report.problems.iter().for_each(|problem| screen::note(screen::line(problem)));
        ensure!(report.problems.is_empty(), "found {} in {checked}", count(report.problems.len(), "problem"));
        screen::print(format!("Verified {checked}: every chain, invariant and index row holds."))
    }
}
