//! The tools with which a model works in a unit's clone. `docs/unit-tools.md` is their manual.
//!
//! Nothing in the clone is trusted, since a pull request, the `setup` command or a sandboxed command may have written
//! it. Files are reached through `folder.rs`, which follows no link. Git is reached through `repository.rs`, which gives
//! it none of the clone's settings.

mod changes;
mod committing;
mod conflicts;
mod diff;
mod editing;
mod folder;
mod paging;
mod path;
mod reading;
mod rebase;
mod renaming;
mod repository;
mod sandbox;
mod search;
#[cfg(test)]
mod tests;
mod text;
mod tools;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Result, anyhow, ensure};
pub use diff::whole_diff_page;
use folder::Folder;
use path::RepoPath;
use repository::Repository;
pub use sandbox::Sandbox;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
pub use tools::{WorkspaceTool, coder_tools};
use wardroom_runtime::units::UnitRun;
use wardroom_schema::runtime::UnitRole;

use crate::{forge::SideFiles, timeout::timeout};

/// The longest that a tool may take, other than a command.
const TOOL_TIMEOUT: Duration = Duration::from_secs(300);

/// One turn's access to its run's clone. The turn makes one call at a time.
pub struct Workspace {
    root: PathBuf,
    role: UnitRole,
    repository: Repository,
    /// Lists what the `setup` command changed, and was written when that ended.
    setup_note: PathBuf,
    sandbox: Option<Sandbox>,
}

impl Workspace {
    pub fn new(root: PathBuf, run: &UnitRun, side_files: SideFiles, sandbox: Option<Sandbox>) -> Self {
        let repository = Repository::new(root.clone(), side_files.git_folder, &run.branch, &run.base);
        Self { root, role: run.role, repository, setup_note: side_files.setup_note, sandbox }
    }

    pub fn is_for_review(&self) -> bool {
        self.role == UnitRole::Review
    }

    pub fn tools(&self) -> impl Iterator<Item = WorkspaceTool> {
        WorkspaceTool::offered(self.role, self.sandbox.is_some())
    }

    /// Runs one of `tools`. The result and the error are both words for the model.
    pub async fn call(self: &Arc<Self>, tool: WorkspaceTool, args: &Value) -> Result<String> {
        let args = args.clone();
        if tool == WorkspaceTool::RunCommand {
            return self.run_command(parse(args)?).await;
        }
        self.on_own_thread(async move |workspace| workspace.run_tool(tool, args).await).await
    }

    async fn run_tool(&self, tool: WorkspaceTool, args: Value) -> Result<String> {
        match tool {
            WorkspaceTool::ListFiles => self.list_files(parse(args)?).await,
            WorkspaceTool::ReadFile => self.read_file(parse(args)?),
            WorkspaceTool::SearchFiles => self.search_files(parse(args)?).await,
            WorkspaceTool::ShowStatus => self.show_status(parse(args)?).await,
            WorkspaceTool::ShowDiff => self.show_diff(parse(args)?).await,
            WorkspaceTool::WriteFile => self.write_file(parse(args)?).await,
            WorkspaceTool::EditFile => self.edit_file(parse(args)?),
            WorkspaceTool::DeleteFile => self.delete_file(parse(args)?),
            WorkspaceTool::RenameFile => self.rename_file(parse(args)?).await,
            WorkspaceTool::RestoreFile => self.restore_file(parse(args)?).await,
            WorkspaceTool::Commit => self.commit(parse(args)?).await,
            WorkspaceTool::Rebase => self.rebase(parse(args)?).await,
            WorkspaceTool::RunCommand => self.run_command(parse(args)?).await,
        }
    }

    /// The text of a file that could be edited, if there is one at `path`.
    pub async fn text_of(self: &Arc<Self>, path: &str) -> Option<String> {
        let path = self.path(path).ok()?;
        let read =
            self.on_own_thread(async move |workspace| editing::read_text(&workspace.folder()?.entry(&path)?, &path));
        Some(String::from_utf8_lossy(&read.await.ok()?.0).into())
    }

    /// Refuses a submission in the middle of a rebase, when the branch is still as it was before.
    pub fn check_work_is_complete(&self) -> Result<()> {
        ensure!(!self.repository.is_rebasing(), "the rebase is not finished. Resolve its conflicts, and call rebase.");
        Ok(())
    }

    /// Runs `work` where it may block on the disk without holding up other turns. Dropping the future stops the work at
    /// its next `await`.
    async fn on_own_thread<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl AsyncFnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (workspace, dropped) = (self.clone(), CancellationToken::new());
        let _stops_work = dropped.clone().drop_guard();
        let thread = tokio::task::spawn_blocking(move || {
            Handle::current().block_on(dropped.run_until_cancelled(timeout(TOOL_TIMEOUT, work(&workspace))))
        });
        let finished = thread.await?.and_then(Result::ok);
        finished.unwrap_or_else(|| Err(anyhow!("It was stopped after {} seconds.", TOOL_TIMEOUT.as_secs())))
    }

    fn folder(&self) -> Result<Folder> {
        Folder::open(&self.root)
    }

    fn path(&self, text: &str) -> Result<RepoPath> {
        RepoPath::parse(text, &self.root)
    }
}

/// Models write `null` for an argument that they mean to leave out.
fn parse<T: DeserializeOwned>(mut args: Value) -> Result<T> {
    if let Some(fields) = args.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    serde_json::from_value(args).map_err(|error| anyhow!("Its arguments do not fit its schema: {error}."))
}
