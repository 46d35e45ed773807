//! `rebase`: it begins, goes on once conflicts are resolved, or gives up. Its state lasts from one run to the next.

use anyhow::{Result, bail, ensure};
use serde::Deserialize;

use super::{
    Workspace,
    changes::{Change, name_some},
    editing::read_text,
    folder::Folder,
    paging,
    path::one_line,
};

const CONFLICT_MARKERS: [&[u8]; 3] = [b"<<<<<<< ", b"||||||| ", b">>>>>>> "];
const HOW_TO_RESOLVE: &str = "In each, the base's lines follow <<<<<<<, the lines that both began with follow |||||||, \
    and the branch's follow =======. Edit each file to what it should be, or delete or restore it. Then call rebase again.";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rebase {
    abort: bool,
}

fn has_markers(folder: &Folder, change: &Change) -> bool {
    let text = folder.entry(&change.path).and_then(|entry| read_text(&entry, &one_line(&change.path)));
    let is_marker = |line: &[u8]| CONFLICT_MARKERS.iter().any(|marker| line.starts_with(marker));
    text.is_ok_and(|(content, _)| content.split(|&byte| byte == b'\n').any(is_marker))
}

impl Workspace {
    pub(super) async fn rebase(&self, args: Rebase) -> Result<String> {
        let (repository, folder) = (&self.repository, self.folder()?);
        // A rebase asks each submodule for its status, which runs git there under that repository's own settings.
        repository.distrust();
        if let Some(nested) = repository.prepare().await?.nested_repository {
            bail!("{} holds another repository. Delete that folder first.", one_line(&nested));
        }
        let ran = match (repository.is_rebasing(), args.abort) {
            (false, true) => bail!("No rebase is under way."),
            (true, true) => {
                repository.forget_rebase()?;
                self.discard_changes().await?;
                return Ok("The branch is as it was before the rebase.".into());
            }
            (false, false) => {
                let mut changes = self.changes().await?;
                changes.retain(|change| !change.is_from_setup && !change.is_untracked());
                ensure!(changes.is_empty(), "Commit or restore these first: {}", name_some(&changes));
                self.discard_changes().await?;
                repository.run(&["rebase", "--quiet", "--merge", &repository.base_ref().await?]).await
            }
            (true, false) => {
                self.stage_resolution(&folder).await?;
                repository.run(&["rebase", "--continue"]).await
            }
        };
        if !repository.is_rebasing() {
            ran?;
            repository.update_clone(&folder)?;
            return Ok(format!("The rebase is finished, and the branch now follows origin/{}.", repository.base));
        }
        let conflicts: Vec<_> =
            self.changes().await?.iter().filter(|it| it.is_conflict()).map(Change::describe).collect();
        if conflicts.is_empty() {
            ran?;
        }
        let commit = repository.run(&["log", "--max-count=1", "--format=%h %s", "REBASE_HEAD", "--"]).await?;
        let text = format!("The commit {commit:.200} conflicts. {HOW_TO_RESOLVE}\n{}", conflicts.join("\n"));
        // `show_status` lists them all.
        Ok(paging::first_page(&text).into())
    }

    /// Puts the tracked files back as the last commit has them.
    async fn discard_changes(&self) -> Result<()> {
        self.repository.run(&["read-tree", "--reset", "-u", "HEAD"]).await.map(drop)
    }

    async fn stage_resolution(&self, folder: &Folder) -> Result<()> {
        let mut changes = self.changes().await?;
        changes.retain(|change| !(change.is_from_setup && change.is_untracked()));
        let unresolved = name_some(changes.iter().filter(|change| change.is_conflict() && has_markers(folder, change)));
        ensure!(unresolved.is_empty(), "These still have conflict markers: {unresolved}");
        self.stage(folder, &changes).await?;
        self.repository.keep_staged()
    }
}
