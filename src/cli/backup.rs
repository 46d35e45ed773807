//! `wardroom backup` and `wardroom restore`.

use std::path::PathBuf;

use anyhow::ensure;
use wardroom_runtime::system_world;
use wardroom_store::{PendingRestore, back_up};

use super::{
    args::DataArgs,
    progress,
    screen::{self, count},
    verify,
};

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The backup's file
    file: PathBuf,
    #[command(flatten)]
    data: DataArgs,
}

fn with_copy_spinner<T>(copy: impl FnOnce() -> T) -> T {
    let _line = progress::spinner("Copying");
    copy()
}

impl BackupArgs {
    pub fn create(self) -> anyhow::Result<()> {
        with_copy_spinner(|| back_up(&self.data.data, &self.file, system_world().now()))?;
        screen::print(format!("Wrote {}. It holds private lines and rooms' keys.", self.file.display()))
    }

    pub fn restore(self) -> anyhow::Result<()> {
        let (file, data) = (self.file.display(), self.data.data.display());
        let restoring = with_copy_spinner(|| PendingRestore::begin(&self.file, &self.data.data, system_world().now()))?;
        let report = verify::check(&restoring.store())?;
        ensure!(
            report.problems.is_empty(),
            "found {} in {file}, and restored nothing. To serve what is sound in it, copy it to {data}/wardroom.db",
            count(report.problems.len(), "problem")
        );
        restoring.finish()?;
        screen::print(format!(
            "Restored and verified {} in {data}. A server there holds all unfinished work until `wardroom release`.",
            count(report.streams, "stream")
        ))
    }
}
