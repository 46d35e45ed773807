//! `show_status`, `commit` and `restore_file`.

use std::fmt::Write;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::{
    Workspace,
    changes::{Change, ChangeKind, name_some},
    paging::Page,
    path::RepoPath,
    repository::{STAGING_INDEX, paths_in},
};
use crate::forge::Edit;

const MAX_LISTED_COMMITS: &str = "--max-count=50";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShowStatus {
    page: Page,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Commit {
    message: String,
    #[serde(default)]
    paths: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RestoreFile {
    path: String,
    #[serde(default)]
    from: Version,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Version {
    #[default]
    Head,
    Base,
    Branch,
}

fn is_in_any(change: &Change, paths: &[RepoPath]) -> bool {
    paths.iter().any(|path| change.path.starts_with(&**path))
}

/// Whether a commit of `paths` takes this change.
fn is_chosen(change: &Change, paths: &[RepoPath]) -> bool {
    match change.kind {
        ChangeKind::Work => paths.is_empty() || is_in_any(change, paths),
        ChangeKind::FromSetup | ChangeKind::Ignored => {
            let is_folder = change.path.as_os_str().as_encoded_bytes().ends_with(b"/");
            !is_folder && paths.iter().any(|path| change.path == **path)
        }
        ChangeKind::OtherRepository => false,
    }
}

/// A line for each kind of change that a commit of `paths` left out. Of what `setup` left, only that in `paths` is named.
fn describe_left_out(left: &[Change], paths: &[RepoPath]) -> String {
    let headings = [
        (ChangeKind::Work, "Still not committed"),
        (ChangeKind::Ignored, "Left out, since git ignores them (to commit one, name the file in paths)"),
        (ChangeKind::FromSetup, "Left out, since the setup command left them (to commit one, name the file in paths)"),
        (ChangeKind::OtherRepository, "Left out, since they are of another repository"),
    ];
    let line = |(kind, heading)| {
        let is_named = |change: &&Change| kind != ChangeKind::FromSetup || is_in_any(change, paths);
        let names = name_some(left.iter().filter(|change| change.kind == kind).filter(is_named));
        (!names.is_empty()).then(|| format!("\n{heading}: {names}"))
    };
    headings.into_iter().filter_map(line).collect()
}

impl Workspace {
    pub(super) async fn show_status(&self, args: ShowStatus) -> Result<String> {
        let repository = &self.repository;
        let mut text = match repository.is_rebasing() {
            true => format!("{} is being rebased onto origin/{}.\n", repository.branch, repository.base),
            false => format!("On {}, whose base is origin/{}.\n", repository.branch, repository.base),
        };
        let range = format!("{}..HEAD", repository.base_ref().await?);
        let commits = repository.run(&["log", MAX_LISTED_COMMITS, "--format=%h %s", &range, "--"]).await?;
        let (from_setup, own): (Vec<_>, Vec<_>) =
            self.changes().await?.into_iter().partition(|it| it.kind == ChangeKind::FromSetup);
        let own: Vec<_> = own.iter().map(Change::describe).collect();
        for (heading, lines) in [("Commits since the base, newest first", commits), ("Not committed", own.join("\n"))] {
            writeln!(text, "\n{heading}:\n{}", if lines.is_empty() { "none" } else { &lines })?;
        }
        if !from_setup.is_empty() {
            write!(text, "\nLeft by the setup command, and committed only if named: {}", name_some(&from_setup))?;
        }
        args.page.of(&text)
    }

    pub(super) async fn commit(&self, args: Commit) -> Result<String> {
        let (repository, folder) = (&self.repository, self.folder()?);
        ensure!(!args.message.trim().is_empty(), "Give the commit a message.");
        ensure!(!repository.is_rebasing(), "A rebase is under way. Call rebase, which commits what you have resolved.");
        let paths = args.paths.iter().map(|path| self.path(path)).collect::<Result<Vec<_>>>()?;
        let (chosen, left): (Vec<_>, Vec<_>) = self.changes().await?.into_iter().partition(|it| is_chosen(it, &paths));
        let left_out = describe_left_out(&left, &paths);
        for path in paths.iter().filter(|path| !path.is_root()) {
            let is_changed = chosen.iter().any(|change| change.path.starts_with(&**path));
            ensure!(
                is_changed,
                "Nothing was committed, since {path} has no change of yours, or git ignores it.{left_out}"
            );
        }
        self.stage(&folder, &chosen).await?;
        let tree = repository.git_with_index(STAGING_INDEX, &["write-tree"]).await?.text().await?;
        let text = if tree == repository.run(&["rev-parse", "HEAD^{tree}"]).await? {
            "There was nothing to commit.".to_owned()
        } else {
            let message = format!("{}\n", args.message.trim()).into();
            let commit = repository.git(&["commit-tree", "-p", "HEAD", &tree]).await?.input(message).text().await?;
            repository.run(&["update-ref", "HEAD", &commit]).await?;
            format!("Committed {commit:.7}: {}", name_some(&chosen))
        };
        repository.keep_staged()?;
        repository.update_clone(&folder)?;
        self.forget_edits_except(&left)?;
        Ok(text + &left_out)
    }

    pub(super) async fn restore_file(&self, args: RestoreFile) -> Result<String> {
        let (repository, path) = (&self.repository, self.path(&args.path)?);
        let source = match args.from {
            Version::Branch if repository.is_rebasing() => "REBASE_HEAD".into(),
            Version::Head | Version::Branch => "HEAD".into(),
            Version::Base => self.merge_base().await?,
        };
        // The staging index takes whatever git notes of it, so a conflict stays one until the rebase goes on.
        repository.begin_staging().await?;
        let args = ["restore", "--worktree", "--source", &source, "--", path.pathspec()];
        repository.git_with_index(STAGING_INDEX, &args).await?.bytes().await?;
        let mut edits = repository.edits()?;
        edits.add(Edit::Restored, &path);
        if source != "HEAD" {
            let args = ["ls-tree", "-r", "-z", "--name-only", &source, "--", path.pathspec()];
            paths_in(&repository.git(&args).await?.bytes().await?).for_each(|file| edits.add(Edit::Tracked, &file));
        }
        edits.save()?;
        Ok(format!("Restored {path}."))
    }
}
