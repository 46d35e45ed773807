//! `show_diff`, and how much of a diff its reviewer must have read.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Workspace,
    paging::{Page, page_count},
    parse,
    path::RepoPath,
    repository::STAGING_INDEX,
};

/// An approval needs this many pages of a longer diff, which is about half of a usual context. The first page lists the
/// files, from which the reviewer picks what else to read.
const MAX_REQUIRED_PAGES: usize = 8;
const DIFF: [&str; 6] = ["diff", "--no-ext-diff", "--no-textconv", "--stat=160", "--stat-count=100", "--patch"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShowDiff {
    path: String,
    uncommitted: bool,
    page: Page,
}

/// The page of the branch's whole diff that a call of `show_diff` asks for, if it does.
pub fn whole_diff_page(args: Value) -> Option<usize> {
    let ShowDiff { path, uncommitted, page } = parse(args).ok()?;
    (!uncommitted && matches!(&*path, "" | "." | "./")).then(|| page.number())
}

impl Workspace {
    pub(super) async fn show_diff(&self, args: ShowDiff) -> Result<String> {
        let diff = self.diff(&self.path(&args.path)?, args.uncommitted).await?;
        let page = args.page.of(if diff.is_empty() { "There is no difference." } else { &diff })?;
        Ok(match page_count(&diff) {
            1 => page,
            _ if diff.len() >= Page::LAST_POSSIBLE.bytes_needed() => {
                format!("[This diff is too long to page through whole. Ask for it by path.]\n{page}")
            }
            pages => format!("[This diff has {pages} pages.]\n{page}"),
        })
    }

    /// The commit at which the branch left its base.
    pub(super) async fn merge_base(&self) -> Result<String> {
        let found = self.repository.run(&["merge-base", &self.repository.base_ref().await?, "HEAD"]).await;
        found.context("The commit at which the branch left its base was not found")
    }

    /// A reviewer's diff is of commits alone. A coder's also has what it has yet to commit.
    async fn diff(&self, path: &RepoPath, only_uncommitted: bool) -> Result<String> {
        let from = if only_uncommitted { "HEAD".into() } else { self.merge_base().await? };
        let git = if self.is_for_review() {
            self.repository.git(&[&DIFF[..], &[&from, "HEAD", "--", path.pathspec()]].concat()).await?
        } else {
            let mut changes = self.changes().await?;
            changes.retain(|change| !change.is_from_setup && change.path.starts_with(&**path));
            self.stage(&self.folder()?, &changes).await?;
            let args = [&DIFF[..], &["--cached", &from, "--", path.pathspec()]].concat();
            self.repository.git_with_index(STAGING_INDEX, &args).await?
        };
        Ok(String::from_utf8_lossy(&git.first_bytes(Page::LAST_POSSIBLE.bytes_needed()).await?).into())
    }

    /// Refuses an approval from a reviewer that has been shown only the pages `seen` of the whole diff.
    pub async fn check_diff_was_read(self: &Arc<Self>, seen: &BTreeSet<usize>) -> Result<()> {
        let diff = self.on_own_thread(async |workspace| workspace.diff(&workspace.path("")?, false).await).await?;
        let required = 1..=page_count(&diff).min(MAX_REQUIRED_PAGES);
        let unread: Vec<_> = required.filter(|page| !seen.contains(page)).map(|page| page.to_string()).collect();
        ensure!(
            unread.is_empty(),
            "you cannot approve what you have not read. Call show_diff with no path for each of these pages: {}. Submit \
             your review once you have their results. A page that was clipped to fit does not count: ask for those one at a time.",
            unread.join(", ")
        );
        Ok(())
    }
}
