//! `show_diff`, and how much of a diff its reviewer must have read.

use std::{collections::BTreeSet, ffi::OsStr, sync::Arc};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Workspace,
    changes::ChangeKind,
    paging::{Page, page_count},
    parse,
    path::RepoPath,
    repository::{GitCall, STAGING_INDEX, path_of},
    text::{self, SAMPLE_BYTES},
};
use crate::forge::EVERY_SUBMODULE;

/// An approval needs this many pages of a longer diff, which is about half of a usual context. The first page lists the
/// files, from which the reviewer picks what else to read.
const MAX_REQUIRED_PAGES: usize = 8;
const DIFF: [&str; 4] = ["diff", "--no-ext-diff", "--no-textconv", EVERY_SUBMODULE];
const AS_TEXT_NOTE: &[u8] = b"\n[Git calls the next file binary, but it is mostly text.]\n";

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
        if !self.is_for_review() {
            let mut changes = self.changes().await?;
            changes.retain(|change| change.kind == ChangeKind::Work && change.path.starts_with(&**path));
            self.stage(&self.folder()?, &changes).await?;
        }
        let limit = Page::LAST_POSSIBLE.bytes_needed();
        let git = self.git_diff(&from, &["--stat=160", "--stat-count=100", "--patch"]).await?;
        let mut diff = git.arg(path.pathspec()).first_bytes(limit).await?;
        if memchr::memmem::find(&diff, b"\nBinary files ").is_some() {
            self.add_mostly_text_files(&from, path, &mut diff, limit).await?;
        }
        Ok(text::shown(&diff))
    }

    /// Adds the changes of each file that git calls binary though it can be read, until `diff` has `limit` bytes.
    async fn add_mostly_text_files(&self, from: &str, path: &RepoPath, diff: &mut Vec<u8>, limit: usize) -> Result<()> {
        let counts = self.git_diff(from, &["--numstat", "-z", "--no-renames", "--diff-filter=d"]).await?;
        let counts = counts.arg(path.pathspec()).bytes().await?;
        let binary = counts.split(|&byte| byte == 0).filter_map(|line| line.strip_prefix(b"-\t-\t")).map(path_of);
        for file in binary {
            if diff.len() >= limit {
                break;
            }
            let version = OsStr::new(if self.is_for_review() { "HEAD:" } else { ":0:" });
            let git = self.repository.git_with_index(STAGING_INDEX, &["cat-file", "blob"]).await?;
            let start = git.arg([version, file.as_os_str()].join(OsStr::new(""))).first_bytes(SAMPLE_BYTES).await;
            // What has become a submodule has no content to read, and is shown.
            if start.ok().is_none_or(|start| text::is_readable(&start)) {
                let git = self.git_diff(from, &["--text"]).await?.arg(file);
                diff.extend([AS_TEXT_NOTE, &git.first_bytes(limit - diff.len()).await?].concat());
            }
        }
        Ok(())
    }

    /// A diff up to the last commit for a reviewer, and up to the staging index for a coder. It awaits its path.
    async fn git_diff(&self, from: &str, options: &[&str]) -> Result<GitCall> {
        match self.is_for_review() {
            true => self.repository.git(&[&DIFF, options, &[from, "HEAD", "--"]].concat()).await,
            false => {
                let args = [&DIFF, options, &["--cached", from, "--"]].concat();
                self.repository.git_with_index(STAGING_INDEX, &args).await
            }
        }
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
