//! The units' outside I/O: a forge's API, the system's `git`, and the workspaces on disk.

mod api;
mod checks;
mod dialect;
mod edit_log;
mod git;
mod inspection;
mod merging;
mod pulls;
mod rebase;
mod settings;
mod setup_note;
mod side_files;
mod tethered;
mod unpushed;
mod workspaces;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use api::ForgeApi;
pub(crate) use edit_log::{Edit, EditLog};
use git::Mirror;
pub(crate) use git::{EVERY_SUBMODULE, Git, GitOutput};
pub(crate) use inspection::{Inspection, inspect};
pub use settings::{Forge, ForgeSettings, Kind};
pub(crate) use setup_note::SetupNote;
pub use side_files::{Mirrors, SideFiles};
use tokio::sync::watch;
use wardroom_core::policy::Setup;
use wardroom_runtime::units::Outside;
use wardroom_schema::{
    Text,
    unit::{ForgeCall, Repo},
};
use wardroom_unit::{
    ChangeRequests, CollectedWork, HeadChecks, MergeRules, OutsideError, OutsideResult, Pull, RebaseOutcome,
    RefusedMerge, WriteOutcome,
};

use crate::keys::secret;

pub struct Forges {
    settings: watch::Receiver<Arc<ForgeSettings>>,
    /// Holds the private repositories, and the workspaces unless the configuration puts them elsewhere.
    folder: PathBuf,
    clients: api::ForgeClients,
}

/// A repository, with its forge's settings and token as they stand now.
struct RepoAccess<'a> {
    repo: &'a Repo,
    forge: Forge,
    token: String,
}

impl RepoAccess<'_> {
    /// Redacts the token. All output of a forge or of git passes through here before it is stored or logged.
    fn redact(&self, words: &str) -> String {
        let credential = self.forge.kind.dialect().git_authorization(&self.token);
        let encoded = credential.rsplit(' ').next().unwrap_or(&self.token);
        words.replace(&self.token, "***").replace(encoded, "***")
    }
}

impl Forges {
    pub fn new(settings: watch::Receiver<Arc<ForgeSettings>>, data: &Path) -> std::io::Result<Self> {
        Ok(Self { settings, folder: std::path::absolute(data)?.join("units"), clients: Default::default() })
    }

    /// A missing setting or token may still be fixed, so the error is retryable.
    fn access<'a>(&self, repo: &'a Repo) -> OutsideResult<RepoAccess<'a>> {
        let forge = self.settings.borrow().forges.get(&repo.forge).cloned();
        let forge = forge.ok_or_else(|| OutsideError::transient(format!("there is no [forges.{}]", repo.forge)))?;
        let token = secret(&forge.token_env).filter(|token| token.bytes().all(|byte| byte.is_ascii_graphic()));
        let token =
            token.ok_or_else(|| OutsideError::transient(format!("the variable {} holds no token", forge.token_env)))?;
        Ok(RepoAccess { repo, forge, token })
    }

    fn api<'a>(&'a self, repo: &'a Repo) -> OutsideResult<ForgeApi<'a>> {
        ForgeApi::new(self.access(repo)?, &self.clients)
    }

    pub fn mirrors(&self) -> Mirrors {
        Mirrors(self.folder.join("repos"))
    }

    async fn mirror(&self, repo: &Repo) -> OutsideResult<Mirror> {
        self.mirrors().open(repo).await
    }

    fn workspace(&self, name: &str) -> PathBuf {
        let settings = self.settings.borrow();
        let chosen = settings.ship.as_ref().and_then(|ship| ship.workspaces.as_deref());
        chosen.map_or_else(|| self.folder.join("workspaces"), |folder| settings.home.join(folder)).join(name)
    }

    /// The mirror, after fetching these commits into it.
    async fn mirror_with(&self, repo: &Repo, commits: &[&str]) -> OutsideResult<Mirror> {
        let mirror = self.mirror(repo).await?;
        let access = self.access(repo)?;
        for commit in commits {
            mirror.fetch(&access, commit).await?;
        }
        Ok(mirror)
    }
}

impl Outside for Forges {
    async fn default_branch(&self, repo: &Repo) -> OutsideResult<Text> {
        self.api(repo)?.default_branch().await
    }

    async fn pull(&self, repo: &Repo, number: u64) -> OutsideResult<Pull> {
        self.api(repo)?.pull(number).await
    }

    async fn pulls_from(&self, repo: &Repo, branches: &[Text]) -> OutsideResult<Vec<Pull>> {
        self.api(repo)?.pulls_from(branches).await
    }

    async fn change_requests(&self, repo: &Repo, number: u64) -> OutsideResult<ChangeRequests> {
        self.api(repo)?.change_requests(number).await
    }

    async fn checks(&self, repo: &Repo, head: &str) -> OutsideResult<HeadChecks> {
        self.api(repo)?.checks(head).await
    }

    async fn probe_checks(&self, repo: &Repo, commit: &str) -> OutsideResult<()> {
        self.api(repo)?.probe_checks(commit).await
    }

    async fn merge_rules(&self, repo: &Repo, base: &str, refused: &[RefusedMerge]) -> OutsideResult<MergeRules> {
        self.api(repo)?.merge_rules(base, refused).await
    }

    async fn find_comment(&self, repo: &Repo, number: u64, words: &str) -> OutsideResult<Option<Text>> {
        self.api(repo)?.comment_with(number, words).await
    }

    async fn tip(&self, repo: &Repo, branch: &str) -> OutsideResult<Option<Text>> {
        git::tip(&self.access(repo)?, branch).await
    }

    async fn file(&self, repo: &Repo, commit: &str, path: &str) -> OutsideResult<String> {
        self.mirror_with(repo, &[commit]).await?.file(commit, path).await
    }

    async fn prepare(&self, repo: &Repo, name: &str, branch: (&str, &str), base: (&str, &str)) -> OutsideResult<Text> {
        let mirror = self.mirror_with(repo, &[base.1, branch.1]).await?;
        let path = self.workspace(name);
        mirror.clone_to(&path, branch, base).await?;
        let setup = self.settings.borrow().ship.as_ref().and_then(|ship| ship.setup.clone());
        if let Some(setup) = setup {
            workspaces::set_up(&command(setup), &path).await?;
            mirror.record_setup_changes(&path, branch.1).await?;
        }
        Ok(path.display().to_string().into())
    }

    async fn collect(
        &self,
        repo: &Repo,
        path: &str,
        branch: &str,
        from: &str,
        base: &str,
    ) -> OutsideResult<CollectedWork> {
        self.mirror_with(repo, &[base]).await?.collect(path.as_ref(), branch, from, base).await
    }

    async fn conflicts(&self, repo: &Repo, head: &str, base: &str) -> OutsideResult<bool> {
        self.mirror_with(repo, &[base, head]).await?.conflicts(head, base).await
    }

    async fn rebase(&self, repo: &Repo, head: &str, onto: &str) -> OutsideResult<RebaseOutcome> {
        self.mirror_with(repo, &[onto, head]).await?.rebase(head, onto).await
    }

    async fn release(
        &self,
        repo: &Repo,
        name: &str,
        path: Option<&str>,
        pushed: Option<&str>,
    ) -> OutsideResult<Option<Text>> {
        let path = path.map_or_else(|| self.workspace(name), PathBuf::from);
        let mirror = self.mirror(repo).await?;
        if let Some(pushed) = pushed
            && path.exists()
            && let Some(why) = mirror.unpushed_reason(&path, pushed).await?
        {
            return Ok(Some(why.into()));
        }
        mirror.remove_side_files(&path);
        workspaces::remove(path).await.map(|()| None)
    }

    async fn write(&self, repo: &Repo, call: &ForgeCall) -> WriteOutcome {
        let written = async {
            Ok::<_, OutsideError>(match call {
                ForgeCall::Push { branch, from, to } => {
                    self.mirror(repo).await?.push(&self.access(repo)?, branch, from.as_deref(), to).await
                }
                ForgeCall::OpenPull { branch, base, title, body } => {
                    self.api(repo)?.open_pull(branch, base, title, body.whole()).await
                }
                ForgeCall::UpdatePull { pr, title, body } => {
                    self.api(repo)?.update_pull(*pr, title, body.whole()).await
                }
                ForgeCall::Comment { pr, body } => self.api(repo)?.comment(*pr, body.whole()).await,
                ForgeCall::Merge { pr, head, method } => self.api(repo)?.merge(*pr, head, *method).await,
            })
        };
        // Whatever failed here did so before anything was sent.
        written.await.unwrap_or_else(|error| WriteOutcome::Deferred { why: error.why().into(), after: None })
    }
}

fn command(setup: Setup) -> Vec<String> {
    match setup {
        Setup::Shell(line) => vec!["sh".into(), "-c".into(), line],
        Setup::Program(command) => command,
    }
}
