//! `rebase`: it begins, goes on once conflicts are resolved, or gives up. Its state lasts from one run to the next.

use std::fmt::Write;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;

use super::{
    Workspace,
    changes::{Change, ChangeKind, name_some},
    conflicts::{has_markers, move_byte_order_mark_to_start},
    folder::Folder,
    paging,
    path::one_line,
};
use crate::forge::Edit;

const HOW_TO_RESOLVE: &str = "In each, the base's lines follow <<<<<<<, the lines that both began with follow |||||||, \
    and the branch's follow =======. Edit each file to what it should be, or delete or restore it. Then call rebase again.";
const HOW_TO_CHOOSE: &str = "These have no markers, and may hold only one side. Choose for each: restore_file from head (the \
    base's side) or from branch, write it, or delete it";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rebase {
    abort: bool,
}

impl Workspace {
    pub(super) async fn rebase(&self, args: Rebase) -> Result<String> {
        let (repository, folder) = (&self.repository, self.folder()?);
        // A rebase asks each submodule for its status, which runs git there under that repository's own settings.
        repository.distrust();
        if let Some(nested) = repository.prepare().await?.nested_repository {
            bail!(
                "{} holds another repository. Delete that folder first. If it is a submodule, then restore it, which leaves it empty.",
                one_line(&nested)
            );
        }
        let ran = match (repository.is_rebasing(), args.abort) {
            (false, true) => bail!("No rebase is under way."),
            (true, true) => {
                repository.forget_rebase()?;
                self.discard_changes().await?;
                return Ok("The branch is as it was before the rebase.".into());
            }
            (false, false) => {
                let changes = self.changes().await?;
                let work = name_some(changes.iter().filter(|it| it.kind == ChangeKind::Work && !it.is_untracked()));
                ensure!(work.is_empty(), "Commit or restore these first: {work}");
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
        let mut conflicts = self.changes().await?;
        conflicts.retain(Change::is_conflict);
        if conflicts.is_empty() {
            ran?;
        }
        let commit = repository.run(&["log", "--max-count=1", "--format=%h %s", "REBASE_HEAD", "--"]).await?;
        let mut text = format!("The commit {commit:.200} conflicts. {HOW_TO_RESOLVE}");
        let undecided = self.undecided_conflicts(&folder, &conflicts)?;
        if !undecided.is_empty() {
            write!(text, "\n{HOW_TO_CHOOSE}: {undecided}")?;
        }
        for conflict in &conflicts {
            move_byte_order_mark_to_start(&folder, conflict)?;
            write!(text, "\n{}", conflict.describe())?;
        }
        // `show_status` lists them all.
        Ok(paging::first_page(&text).into())
    }

    /// Puts the tracked files back as the last commit has them.
    async fn discard_changes(&self) -> Result<()> {
        self.repository.run(&["read-tree", "--reset", "-u", "HEAD"]).await?;
        let mut left = self.changes().await?;
        left.retain(Change::is_untracked);
        self.forget_edits_except(&left)
    }

    /// Names the conflicts without markers that nothing has touched since the rebase stopped. Git leaves one side in such a
    /// file, so going on would drop the other unseen.
    fn undecided_conflicts(&self, folder: &Folder, changes: &[Change]) -> Result<String> {
        let (edits, stopped_at) = (self.repository.edits()?, self.repository.rebase_stopped_at());
        let is_decided = |change: &Change| {
            // A command's work shows only in the file's time, or in its absence.
            let is_touched = |modified| stopped_at.is_some_and(|stopped_at| modified > stopped_at);
            edits.has_file(&change.path)
                || edits.covers(Edit::Restored, &change.path)
                || folder.modified(&change.path).is_none_or(is_touched)
        };
        Ok(name_some(changes.iter().filter(|it| it.is_conflict() && !is_decided(it) && !has_markers(folder, it))))
    }

    async fn stage_resolution(&self, folder: &Folder) -> Result<()> {
        let is_taken = |change: &Change| change.kind == ChangeKind::Work || !change.is_untracked();
        let (changes, left): (Vec<_>, Vec<_>) = self.changes().await?.into_iter().partition(is_taken);
        let unresolved = name_some(changes.iter().filter(|change| change.is_conflict() && has_markers(folder, change)));
        ensure!(unresolved.is_empty(), "These still have conflict markers: {unresolved}");
        let undecided = self.undecided_conflicts(folder, &changes)?;
        ensure!(undecided.is_empty(), "The rebase did not go on. {HOW_TO_CHOOSE}: {undecided}");
        self.stage(folder, &changes).await?;
        self.repository.keep_staged()?;
        // The next commit may conflict in the same files, which then need a new choice.
        self.forget_edits_except(&left)
    }
}
