//! The system's `git`, and the private bare repository from which every push is made.
//!
//! Git reads no configuration of the user's or the system's. A token reaches it only through its environment. Whatever
//! comes from outside is a commit's id, or follows `refs/heads/` or an `=`, and so cannot be taken for an option.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::{Output, Stdio},
    time::Duration,
};

use tokio::{process::Command, sync::Mutex};
use wardroom_core::text::text_file;
use wardroom_schema::Text;
use wardroom_unit::{OutsideError, OutsideResult, WriteOutcome};

use super::{RepoAccess, tethered, workspaces};
use crate::{net::is_loopback, timeout::timeout};

const GIT_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_QUOTE_CHARS: usize = 600;
const INHERITED_VARIABLES: [&str; 12] = [
    "PATH",
    "TMPDIR",
    "http_proxy",
    "https_proxy",
    "HTTPS_PROXY",
    "all_proxy",
    "ALL_PROXY",
    "no_proxy",
    "NO_PROXY",
    "GIT_SSL_CAINFO",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];
/// The default author of commits in these repositories.
pub const IDENTITY: [(&str, &str); 2] = [("user.name", "Wardroom"), ("user.email", "wardroom@localhost")];
/// Overrides `ignore` in `.gitmodules`, which would hide a moved submodule. It is only for diffs of commits or the index:
/// in a diff of the working tree it would run git inside each submodule.
pub const EVERY_SUBMODULE: &str = "--ignore-submodules=none";
const SETTINGS: [(&str, &str); 6] = [
    ("core.quotePath", "false"),
    ("core.hooksPath", "/dev/null"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("fetch.recurseSubmodules", "false"),
    ("safe.directory", "*"),
];

pub fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A command that has yet to be given its arguments, and how many settings it has.
pub struct Git(Command, usize);

pub struct GitOutput {
    pub ok: bool,
    pub out: Vec<u8>,
    pub err: String,
}

impl GitOutput {
    fn of(output: Output) -> Self {
        Self { ok: output.status.success(), out: output.stdout, err: String::from_utf8_lossy(&output.stderr).into() }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.out).trim_end().into()
    }

    pub fn error_message(&self) -> String {
        format!("git said: {}", self.err.trim().chars().take(MAX_QUOTE_CHARS).collect::<String>())
    }
}

impl Git {
    pub fn new(folder: &Path) -> Self {
        let mut command = Command::new("git");
        command.current_dir(folder).env_clear().stdin(Stdio::null()).kill_on_drop(true);
        command.envs(INHERITED_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_TERMINAL_PROMPT", "0")]);
        command.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_NO_REPLACE_OBJECTS", "1"), ("LC_ALL", "C")]);
        // A model's tools read a clone's refs as files.
        command.env("GIT_DEFAULT_REF_FORMAT", "files");
        SETTINGS.iter().chain(&IDENTITY).fold(Self(command, 0), |git, (key, value)| git.set(key, value))
    }

    pub fn set(self, key: &str, value: &str) -> Self {
        let Self(command, n) = self;
        let git = Self(command, n + 1).env("GIT_CONFIG_COUNT", (n + 1).to_string());
        git.env(&format!("GIT_CONFIG_KEY_{n}"), key).env(&format!("GIT_CONFIG_VALUE_{n}"), value)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    /// For a caller that gives git input, or reads only a part of its output.
    pub fn into_command(self) -> Command {
        self.0
    }

    /// curl sends a request again if a connection that it had used before dies unanswered, so none is used twice.
    fn with_remote(self, access: &RepoAccess) -> Self {
        let git = self
            .set(
                "http.extraHeader",
                &format!("Authorization: {}", access.forge.kind.dialect().git_authorization(&access.token)),
            )
            .set("http.extraHeader", "Connection: close")
            .set("http.version", "HTTP/1.1")
            .set("http.followRedirects", "false")
            .set("http.lowSpeedLimit", "1")
            .set("http.lowSpeedTime", "120");
        if is_loopback(&access.forge.url) { git.set("http.proxy", "") } else { git }
    }

    /// An error means that git did not start, or did not finish.
    pub async fn run(mut self, args: &[&str]) -> std::io::Result<GitOutput> {
        Ok(GitOutput::of(timeout(GIT_TIMEOUT, self.0.args(args).output()).await??))
    }

    /// Runs git under a tether, since a write that outlived the server could land after the operator had ruled it out.
    async fn run_tethered(mut self, args: &[&str]) -> std::io::Result<GitOutput> {
        Ok(GitOutput::of(timeout(GIT_TIMEOUT, tethered::output(self.0.args(args).as_std())).await??))
    }

    pub async fn try_run(self, args: &[&str]) -> OutsideResult<GitOutput> {
        self.run(args).await.map_err(|error| OutsideError::transient(format!("git could not be run: {error}")))
    }

    /// Runs a local command and returns its output. A local failure would repeat, so it is permanent.
    pub async fn run_local(self, args: &[&str]) -> OutsideResult<String> {
        let ran = self.try_run(args).await?;
        if ran.ok { Ok(ran.text()) } else { Err(OutsideError::Permanent(ran.error_message())) }
    }

    async fn run_remote(self, access: &RepoAccess<'_>, args: &[&str]) -> OutsideResult<String> {
        let mut ran = self.with_remote(access).try_run(args).await?;
        ran.err = access.redact(&ran.err);
        let says = |words: &[&str]| words.iter().any(|words| ran.err.contains(words));
        match ran.ok {
            true => Ok(ran.text()),
            _ if says(&["' not found", "not our ref"]) => Err(OutsideError::Missing(ran.error_message())),
            _ if says(&ACCESS_DENIED_PHRASES) => Err(OutsideError::Permanent(ran.error_message())),
            _ => Err(OutsideError::transient(ran.error_message())),
        }
    }
}

/// How git reports that the server turned its first request down.
const ACCESS_DENIED_PHRASES: [&str; 4] =
    ["Authentication failed", "could not read Username", "returned error: 403", "returned error: 30"];

fn url(access: &RepoAccess) -> String {
    format!("{}/{}.git", access.forge.kind.dialect().git_url(&access.forge.url), access.repo.name)
}

/// The ref that keeps a commit in the mirror.
pub fn keep_ref(commit: &str) -> String {
    format!("refs/kept/{commit}")
}

pub async fn tip(access: &RepoAccess<'_>, branch: &str) -> OutsideResult<Option<Text>> {
    let name = format!("refs/heads/{branch}");
    let listed = Git::new("/".as_ref()).run_remote(access, &["ls-remote", "--heads", &url(access), &name]).await?;
    // A pattern also matches any ref that ends so.
    let mut refs = listed.lines().filter_map(|line| line.split_once('\t'));
    Ok(refs.find(|(commit, found)| *found == name && is_commit(commit)).map(|(commit, _)| commit.into()))
}

pub struct Mirror(pub PathBuf);

impl Mirror {
    /// Opens the mirror. A new one is built at a temporary path and renamed, so that a crash leaves no partial mirror.
    pub async fn open(path: PathBuf) -> OutsideResult<Self> {
        static CREATION_LOCK: Mutex<()> = Mutex::const_new(());
        let _guard = CREATION_LOCK.lock().await;
        if !path.exists() {
            let temporary = path.with_extension("new");
            let failed = |error| OutsideError::transient(format!("{}: {error}", path.display()));
            workspaces::remove(temporary.clone()).await?;
            std::fs::create_dir_all(&temporary).map_err(failed)?;
            Git::new(&temporary).run_local(&["init", "--quiet", "--bare", "--template="]).await?;
            std::fs::rename(&temporary, &path).map_err(failed)?;
        }
        Ok(Self(path))
    }

    /// A git command in the mirror. Objects are fsynced, since a frozen push names a commit that may be nowhere else.
    pub fn git(&self) -> Git {
        Git::new(&self.0).env("GIT_DIR", &self.0).set("core.fsync", "committed")
    }

    pub async fn has_commit(&self, commit: &str) -> OutsideResult<bool> {
        Ok(self.git().try_run(&["show-ref", "--verify", "--quiet", &keep_ref(commit)]).await?.ok)
    }

    pub(super) async fn fetch(&self, access: &RepoAccess<'_>, commit: &str) -> OutsideResult<()> {
        if !self.has_commit(commit).await? {
            let wanted = format!("{commit}:{}", keep_ref(commit));
            self.git()
                .run_remote(access, &["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", &url(access), &wanted])
                .await?;
        }
        Ok(())
    }

    pub async fn descends_from(&self, commit: &str, from: &str) -> OutsideResult<bool> {
        Ok(self.git().try_run(&["merge-base", "--is-ancestor", from, commit]).await?.ok)
    }

    pub async fn file(&self, commit: &str, path: &str) -> OutsideResult<String> {
        let object = format!("{commit}:{path}");
        let size = self
            .git()
            .run_local(&["cat-file", "-s", &object])
            .await
            .map_err(|error| OutsideError::Missing(error.why().into()))?;
        if size.parse().is_ok_and(|size: u64| size > MAX_FILE_BYTES) {
            return Err(OutsideError::Permanent(format!("{path} is larger than {MAX_FILE_BYTES} bytes")));
        }
        let ran = self.git().try_run(&["cat-file", "blob", &object]).await?;
        let bytes = ran.ok.then_some(ran.out).ok_or_else(|| OutsideError::Missing(format!("{path} is no file")))?;
        text_file::decode(&bytes).map_err(|error| OutsideError::Permanent(format!("{path} {error}")))
    }

    pub(super) async fn push(
        &self,
        access: &RepoAccess<'_>,
        branch: &str,
        from: Option<&str>,
        to: &str,
    ) -> WriteOutcome {
        let name = format!("refs/heads/{branch}");
        let lease = format!("--force-with-lease={name}:{}", from.unwrap_or_default());
        let update = format!("{to}:{name}");
        match self
            .git()
            .with_remote(access)
            .run_tethered(&["push", "--porcelain", "--no-verify", &lease, &url(access), &update])
            .await
        {
            Ok(ran) => classify_push(
                GitOutput { err: access.redact(&ran.err), out: access.redact(&ran.text()).into(), ..ran },
                &update,
            ),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                WriteOutcome::Deferred { why: "there is no git".into(), after: None }
            }
            Err(error) => WriteOutcome::Uncertain(format!("git did not finish: {error}")),
        }
    }
}

/// Git reads the remote's refs first, and sends the update in a second request, whose failure it prints as "RPC
/// failed".
fn classify_push(ran: GitOutput, update: &str) -> WriteOutcome {
    let printed = ran.text();
    let verdict = printed.lines().find_map(|line| match line.split('\t').collect::<Vec<_>>()[..] {
        [flag, found, summary] if found == update => Some((flag, summary)),
        _ => None,
    });
    // Lines from the remote, such as a hook's, can say anything and prove nothing.
    let git_says = |words: &str| ran.err.lines().any(|line| !line.starts_with("remote:") && line.contains(words));
    let sent = git_says("RPC failed");
    match verdict {
        Some((" " | "+" | "*" | "=", _)) if ran.ok && !sent => WriteOutcome::Accepted(None),
        Some(("!", summary)) if summary.starts_with("[rejected]") || summary.starts_with("[remote rejected]") => {
            WriteOutcome::Refused(format!("{summary} {}", ran.error_message()))
        }
        _ if git_says("RPC failed; HTTP 413") => {
            WriteOutcome::Refused(format!("it is larger than the forge takes. {}", ran.error_message()))
        }
        None if !sent && (git_says("' not found") || ACCESS_DENIED_PHRASES.into_iter().any(git_says)) => {
            WriteOutcome::Refused(ran.error_message())
        }
        None if !sent && git_says("fatal: unable to access") => {
            WriteOutcome::Deferred { why: ran.error_message(), after: None }
        }
        _ => WriteOutcome::Uncertain(ran.error_message()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failed_push(err: &str) -> WriteOutcome {
        classify_push(GitOutput { ok: false, out: Vec::new(), err: err.into() }, "c1:refs/heads/topic")
    }

    #[test]
    fn a_hooks_words_do_not_prove_that_a_push_did_nothing() {
        for hook in ["warning: unable to access '/root/.gitconfig'", "file 'x' not found", "Authentication failed"] {
            let written = failed_push(&format!("remote: {hook}\nfatal: the remote end hung up unexpectedly\n"));
            assert!(matches!(written, WriteOutcome::Uncertain(_)), "{hook}: {written:?}");
        }
        let unreachable = failed_push("fatal: unable to access 'http://forge/a.git/': Failed to connect\n");
        assert!(matches!(unreachable, WriteOutcome::Deferred { .. }), "{unreachable:?}");
        let missing = failed_push("remote: Not found.\nfatal: repository 'http://forge/a.git/' not found\n");
        assert!(matches!(missing, WriteOutcome::Refused(_)), "{missing:?}");
    }
}
