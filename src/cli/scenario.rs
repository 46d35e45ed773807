//! `wardroom scenario`: runs scenario files on a virtual clock.

use std::path::PathBuf;

use anyhow::ensure;
use wardroom_scenarios::story;

use super::{
    progress,
    screen::{block, count, print},
};

#[derive(clap::Args)]
pub struct ScenarioArgs {
    /// Files, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl ScenarioArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let files = story::find(&self.paths)?;
        let verdicts: Vec<_> =
            progress::bar("Running", files.len()).wrap_iter(files.into_iter()).map(story::run).collect();
        let printed = verdicts.iter().try_for_each(|verdict| print(block(&verdict.to_string())));
        let failed = verdicts.iter().filter(|verdict| verdict.result.is_err()).count();
        // A failed scenario is reported even if stdout was closed.
        ensure!(failed == 0, "{failed} of {} failed", count(verdicts.len(), "scenario"));
        printed.and_then(|()| print(format!("{} passed.", count(verdicts.len(), "scenario"))))
    }
}
