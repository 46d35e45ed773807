//! No path, link or setting leads out of the clone.

use serde_json::json;

use super::*;

impl TestClone {
    /// Calls each tool that takes a path, and checks that nothing outside was shown or changed.
    async fn try_each_tool(&self, path: &str) -> Vec<WorkspaceTool> {
        let calls = [
            (ReadFile, json!({"path": path})),
            (ListFiles, json!({"path": path})),
            (ListFiles, json!({"path": path, "glob": "*"})),
            (SearchFiles, json!({"path": path, "pattern": "."})),
            (ShowDiff, json!({"path": path})),
            (EditFile, json!({"path": path, "old_text": "the", "new_text": "a"})),
            (WriteFile, json!({"path": path, "content": "x"})),
            (RenameFile, json!({"path": "a", "new_path": path})),
            (Commit, json!({"message": "Take it", "paths": [path]})),
            (DeleteFile, json!({"path": path})),
        ];
        let mut taken = Vec::new();
        for (tool, args) in calls {
            let result = self.workspace.call(tool, &args).await;
            taken.extend(result.is_ok().then_some(tool));
            let text = result.unwrap_or_else(|error| format!("{error:#}"));
            assert!(!text.contains(SECRET) && !text.contains("[core]"), "{tool:?} {args} gave {text}");
        }
        self.assert_outside_is_untouched();
        taken
    }

    fn assert_outside_is_untouched(&self) {
        assert_eq!(self.sh("ls ../outside; cat ../outside/secret.txt"), format!("secret.txt\n{SECRET}"));
    }
}

#[tokio::test]
async fn a_path_that_leaves_or_names_git_is_refused_by_every_tool() {
    let clone = TestClone::new(UnitRole::Code, "echo a > a; mkdir src; touch src/b");
    let absolute = clone.home.path().join("outside/secret.txt").display().to_string();
    let through_clone = clone.file("../outside/secret.txt").display().to_string();
    let leaving = ["..", "../outside/secret.txt", "src/../../outside/new", &absolute, &through_clone];
    let naming_git =
        [".git", "./.git/config", ".GIT/config", "src/.git", "src/.Git/hooks/x", ".git./config", "GIT~1/x"];
    for path in leaving.into_iter().chain(naming_git).chain([".g\u{200c}it/config", ".git::$INDEX_ALLOCATION/x"]) {
        assert_eq!(clone.try_each_tool(path).await, [], "{path}");
        assert!(clone.workspace.call(RestoreFile, &json!({"path": path})).await.is_err());
        assert!(clone.workspace.call(RenameFile, &json!({"path": path, "new_path": "taken"})).await.is_err());
    }
}

#[tokio::test]
async fn no_link_or_pipe_is_opened() {
    let links = "echo a > a; mkdir was; echo b > was/secret.txt; ln -s ../outside out; ln -s .git inner
        ln -s ../outside/secret.txt link; ln -s ../outside/new dangling";
    let clone = TestClone::new(UnitRole::Code, links);
    clone.sh("rm -r was; ln -s ../outside was; ln ../outside/secret.txt hard; mkfifo pipe");
    assert_eq!(clone.ok(SearchFiles, json!({"pattern": "text of|core"})).await, "Nothing matches.");
    clone.refuses(ShowDiff, json!({}), "Delete hard: it is a hard link").await;
    clone.refuses(ReadFile, json!({"path": "out/secret.txt"}), "out is a symbolic link to ../outside").await;
    for path in ["out/secret.txt", "out/new/new", "was/secret.txt", "inner/config", "link", "dangling", "hard", "pipe"]
    {
        let taken = clone.try_each_tool(path).await;
        assert!([ReadFile, EditFile, WriteFile, RenameFile].iter().all(|tool| !taken.contains(tool)), "{path}");
    }
    clone.ok(RestoreFile, json!({"path": "was/secret.txt", "from": "base"})).await;
    clone.ok(DeleteFile, json!({"path": "out"})).await;
    clone.ok(Commit, json!({"message": "Tidy"})).await;
    clone.assert_outside_is_untouched();
    assert_eq!(clone.sh("git ls-files; git log -p | grep -c 'text of' || true"), "a\ninner\nwas/secret.txt\n0");
}

#[tokio::test]
async fn a_name_is_never_taken_for_an_option_or_a_pattern() {
    let clone = TestClone::new(UnitRole::Code, "echo a > a");
    clone.sh("echo changed > a");
    for name in ["--output=leak", "-f", ":(top)a", ":!a", "*", "two\nlines", "HEAD"] {
        clone.ok(WriteFile, json!({"path": name, "content": "odd\n"})).await;
        let diff = clone.ok(ShowDiff, json!({"path": name})).await;
        assert!(diff.contains("+odd") && diff.contains("1 file changed"), "{diff}");
        assert_eq!(clone.ok(SearchFiles, json!({"path": name, "pattern": "."})).await.lines().count(), 1);
        assert_has(&clone.ok(Commit, json!({"message": "Odd", "paths": [name]})).await, "Still not committed: a");
        clone.ok(RestoreFile, json!({"path": name})).await;
    }
    assert_eq!(clone.sh("git status --short"), " M a");
}

/// Has each program that a repository's settings can name leave a mark in `outside`.
const PLANT: &str = r#"
    plant() {
        printf '#!/bin/sh\ntouch "%s/outside/ran"\n' "$HOME" > "$HOME/mark"; chmod +x "$HOME/mark"; mkdir -p .git/hooks .git/info
        for hook in pre-commit post-commit post-checkout pre-rebase post-rewrite reference-transaction post-index-change; do
            cp "$HOME/mark" .git/hooks/$hook
        done
        for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.external merge.x.driver gpg.program; do
            git config $key "$HOME/mark"
        done
        git config commit.gpgSign true; echo '* filter=x diff=x merge=x' | tee .gitattributes > .git/info/attributes
    }
"#;

#[tokio::test]
async fn nothing_that_was_planted_runs() {
    let clone = TestClone::new(
        UnitRole::Resolve,
        "echo a > a; git init -q sub; (cd sub; echo s > s; git add s; git commit -qm s)
         printf '[submodule \"sub\"]\npath = sub\nurl = ./sub\nignore = none\n' > .gitmodules",
    );
    clone.sh(&format!(
        "git switch -qd; echo base > a; git commit -qam moved; git update-ref refs/remotes/origin/main HEAD; git switch -q topic
         {PLANT} plant; (cd sub; plant; echo t > s); mkdir other; echo \"gitdir: $PWD/sub/.git\" > other/.git; touch other/f
         git config core.worktree \"$HOME/outside\""
    ));
    clone.ok(WriteFile, json!({"path": "a", "content": "branch\n"})).await;
    assert_has(&clone.ok(ShowStatus, json!({})).await, "another repository, which cannot be committed: other/");
    assert_has(&clone.ok(ShowDiff, json!({})).await, "+branch");
    assert_has(&clone.ok(SearchFiles, json!({"pattern": "branch"})).await, "a:1:");
    assert_has(&clone.ok(Commit, json!({"message": "Change"})).await, ": a, .gitattributes\n");
    clone.ok(RestoreFile, json!({"path": "."})).await;
    clone.refuses(Rebase, json!({}), "holds another repository").await;
    for path in ["sub", "other"] {
        clone.ok(DeleteFile, json!({"path": path})).await;
    }
    clone.ok(RestoreFile, json!({"path": "sub"})).await;
    assert_has(&clone.ok(Rebase, json!({})).await, "conflict: a");
    clone.ok(WriteFile, json!({"path": "a", "content": "both\n"})).await;
    assert_has(&clone.ok(Rebase, json!({})).await, "finished");
    clone.assert_outside_is_untouched();
    // Git on the clone's own settings does run it.
    assert_has(&clone.sh("git status >/dev/null 2>&1 || true; ls ../outside"), "ran");
}

#[tokio::test]
async fn git_is_not_run_on_a_clone_that_would_lead_it_out() {
    for (line, words) in [
        ("mv .git ../moved; ln -s ../moved .git", ".git is no folder"),
        ("mv .git ../moved; echo 'gitdir: ../moved' > .git", ".git is no folder"),
        ("echo ../../outside > .git/commondir", "points to another repository"),
        ("echo \"$HOME/outside\" > .git/objects/info/alternates", "points to another repository"),
        ("ln -s \"$HOME/outside\" .git/objects/00", "is a symbolic link"),
        ("ln -sf \"$HOME/outside/secret.txt\" .git/refs/heads/topic", "is a symbolic link"),
        ("ln -s \"$HOME/outside/secret.txt\" .git/packed-refs", "is a symbolic link"),
        ("mkfifo .git/packed-refs", "is a named pipe"),
        ("mkdir b; mkfifo b/.gitignore", "is a named pipe"),
        ("mkdir -p b/.git/objects b/.git/refs; mkfifo b/.git/HEAD", "is a named pipe"),
    ] {
        let clone = TestClone::new(UnitRole::Code, "echo a > a");
        clone.ok(ShowStatus, json!({})).await;
        clone.sh(&format!("echo b > a; {line}"));
        clone.refuses(Commit, json!({"message": "Change"}), words).await;
        clone.assert_outside_is_untouched();
    }
}
