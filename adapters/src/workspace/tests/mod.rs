//! The tools on real clones. Commands and whole units are in `tests/interop/unit-tools.test.mjs`.

mod committing;
mod confinement;
mod files;
mod left_out;
mod rebasing;

use std::{fs, path::PathBuf, process::Command, sync::Arc};

use serde_json::Value;
use tempfile::TempDir;
use wardroom_runtime::units::UnitRun;
use wardroom_schema::{runtime::UnitRole, unit::Repo};

use super::{
    Workspace,
    WorkspaceTool::{self, *},
};
use crate::forge::SideFiles;

/// Adds a submodule `dep` that is not checked out, and whose changes git is told to ignore.
const SUBMODULE: &str = r#"printf '[submodule "dep"]\npath = dep\nurl = ./dep\nignore = all\n' > .gitmodules; mkdir dep
    git update-index --add --cacheinfo 160000,1111111111111111111111111111111111111111,dep"#;
const SECRET: &str = "the text of a file outside";

/// A clone on the branch `topic`, beside a folder `outside` that holds `secret.txt`.
struct TestClone {
    home: TempDir,
    workspace: Arc<Workspace>,
}

impl TestClone {
    /// The shell line `base` makes the files of the base's commit.
    fn new(role: UnitRole, base: &str) -> Self {
        let home = TempDir::new().unwrap();
        for folder in ["clone", "outside"] {
            fs::create_dir(home.path().join(folder)).unwrap();
        }
        fs::write(home.path().join("outside/secret.txt"), SECRET).unwrap();
        let clone = Self { workspace: open(&home, role), home };
        clone.sh(&format!(
            "git init -q -b topic\n{base}\ngit add -A; git commit -qm base --allow-empty
             git update-ref refs/remotes/origin/main HEAD"
        ));
        clone
    }

    /// Runs a shell line as `setup`, which leaves the paths `noted`. All of it is dated long before any edit.
    fn set_up(&self, line: &str, noted: &[&str]) {
        fs::write(&self.workspace.setup_note, noted.join("\n")).unwrap();
        self.sh(&format!(
            "{line}; find . -name .git -prune -o -exec touch -t 202001010000 {{}} +; touch -t 202001010001 ../setup"
        ));
    }

    fn next_turn(&mut self) {
        self.workspace = open(&self.home, self.workspace.role);
    }

    fn file(&self, path: &str) -> PathBuf {
        self.workspace.root.join(path)
    }

    /// Does what a sandboxed command could, and returns its output.
    fn sh(&self, line: &str) -> String {
        let mut command = Command::new("sh");
        command.args(["-ec", line]).current_dir(&self.workspace.root).env("HOME", self.home.path());
        command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null")]);
        command.envs([("GIT_AUTHOR_NAME", "Ann"), ("GIT_COMMITTER_NAME", "Ann"), ("EMAIL", "ann@example.org")]);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        self.workspace.repository.distrust();
        String::from_utf8_lossy(&output.stdout).trim_end().into()
    }

    async fn ok(&self, tool: WorkspaceTool, args: Value) -> String {
        self.workspace.call(tool, &args).await.unwrap_or_else(|error| panic!("{tool:?} {args}: {error:#}"))
    }

    async fn refuses(&self, tool: WorkspaceTool, args: Value, words: &str) {
        match self.workspace.call(tool, &args).await {
            Ok(text) => panic!("{tool:?} {args} gave {text}"),
            Err(error) => assert_has(&format!("{error:#}"), words),
        }
    }

    /// Every page of a call, without the lines that number them.
    async fn pages(&self, tool: WorkspaceTool, mut args: Value) -> Vec<String> {
        let mut pages = Vec::new();
        loop {
            args["page"] = (pages.len() + 1).into();
            let page = self.ok(tool, args.clone()).await;
            assert!(page.len() < super::paging::PAGE_BYTES + 200);
            let (text, footer) = page.rsplit_once("\n[Page ").unwrap();
            pages.push(text.to_owned());
            if footer.contains("the last") {
                return pages;
            }
        }
    }
}

fn open(home: &TempDir, role: UnitRole) -> Arc<Workspace> {
    let repo = Repo { forge: "main".into(), name: "acme/shop".into() };
    let run = UnitRun { role, repo, branch: "topic".into(), base: "main".into() };
    let side_files = SideFiles { setup_note: home.path().join("setup"), git_folder: home.path().join("tools") };
    Arc::new(Workspace::new(home.path().join("clone"), &run, side_files, None))
}

#[track_caller]
fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in:\n{text}");
}

#[test]
fn a_reviewer_only_reads_and_commands_need_a_sandbox() {
    assert!(WorkspaceTool::offered(UnitRole::Review, true).all(WorkspaceTool::only_reads));
    let runs_commands = |has_sandbox| WorkspaceTool::offered(UnitRole::Code, has_sandbox).any(|it| it == RunCommand);
    assert_eq!((runs_commands(false), runs_commands(true)), (false, true));
}

#[test]
fn each_argument_has_one_type() {
    for tool in super::coder_tools(true) {
        let properties = tool.schema["properties"].as_object().unwrap();
        assert!(properties.values().all(|property| property["type"].is_string()), "{}", tool.name);
    }
}
