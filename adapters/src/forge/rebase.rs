//! Merges or rebases a pull request against its base, in a scratch clone that no bot has used.

use std::path::Path;

use wardroom_unit::{OutsideError, OutsideResult, RebaseOutcome};

use super::{
    git::{EVERY_SUBMODULE, Git, Mirror},
    workspaces::remove,
};

impl Mirror {
    /// The lines that `head` changes and those around them, without where in their files they stand.
    async fn patch(&self, head: &str, base: &str) -> OutsideResult<Vec<Vec<u8>>> {
        let ran = self
            .git()
            .try_run(&[
                "diff",
                "--binary",
                "--no-ext-diff",
                "--no-renames",
                EVERY_SUBMODULE,
                &format!("{base}...{head}"),
            ])
            .await?;
        if !ran.ok {
            return Err(OutsideError::Permanent(ran.error_message()));
        }
        let lines = ran.out.split(|byte| *byte == b'\n');
        Ok(lines.filter(|line| !line.starts_with(b"@@") && !line.starts_with(b"index ")).map(Vec::from).collect())
    }

    /// A rebase can stop at a conflict that a merge on the branch has already settled, so this merges.
    pub async fn conflicts(&self, head: &str, base: &str) -> OutsideResult<bool> {
        let scratch = self.0.join(format!("merge-{head}-{base}"));
        self.clone_to(&scratch, ("work", head), ("base", base)).await?;
        let unmerged = async {
            Git::new(&scratch).try_run(&["merge", "--quiet", "--no-commit", "--no-ff", base]).await?;
            Git::new(&scratch).run_local(&["ls-files", "--unmerged"]).await
        };
        let unmerged = unmerged.await;
        remove(scratch).await.and(unmerged).map(|files| !files.is_empty())
    }

    /// A rebase leaves merge commits out, and with them whatever they changed by hand.
    async fn check_merges(&self, head: &str, onto: &str) -> OutsideResult<()> {
        for merge in self.git().run_local(&["rev-list", "--merges", &format!("{onto}..{head}")]).await?.lines() {
            if !self
                .git()
                .run_local(&["show", "--remerge-diff", "--no-ext-diff", EVERY_SUBMODULE, "--format=", merge])
                .await?
                .is_empty()
            {
                return Err(OutsideError::Permanent(format!(
                    "The merge commit {merge} has changes of its own, which a rebase would drop. Merge the base by hand."
                )));
            }
        }
        Ok(())
    }

    pub async fn rebase(&self, head: &str, onto: &str) -> OutsideResult<RebaseOutcome> {
        if self.descends_from(head, onto).await? {
            return Ok(RebaseOutcome::UpToDate);
        }
        self.check_merges(head, onto).await?;
        let scratch = self.0.join(format!("rebase-{head}-{onto}"));
        self.clone_to(&scratch, ("work", head), ("base", onto)).await?;
        let rebased = self.rebase_in(&scratch, head, onto).await;
        remove(scratch).await.and(rebased)
    }

    async fn rebase_in(&self, scratch: &Path, head: &str, onto: &str) -> OutsideResult<RebaseOutcome> {
        let ran = Git::new(scratch).try_run(&["rebase", "--quiet", onto]).await?;
        if !ran.ok {
            let files = Git::new(scratch).run_local(&["diff", "--name-only", "--diff-filter=U"]).await?;
            let files: Vec<_> = files.lines().map(Into::into).collect();
            return if files.is_empty() {
                Err(OutsideError::Permanent(ran.error_message()))
            } else {
                Ok(RebaseOutcome::Conflict { onto: onto.into(), files })
            };
        }
        let commit = self.fetch_head(scratch, &self.refs_of(scratch).await?).await?;
        if commit == onto {
            return Err(OutsideError::Permanent("Its base already has all of its changes.".into()));
        }
        Ok(RebaseOutcome::Clean {
            same_patch: self.patch(head, onto).await? == self.patch(&commit, onto).await?,
            commit: commit.into(),
        })
    }
}
