//! Status, diffs and commits.

use std::collections::BTreeSet;

use serde_json::json;

use super::*;

#[tokio::test]
async fn a_commit_takes_all_changes_and_the_clone_agrees() {
    let files = "echo one > a; echo b > b; mkdir c; echo d > c/d; echo '*.log' > .gitignore";
    let clone = TestClone::new(UnitRole::Code, files);
    // The same size within the same second is what git's cache of times would miss.
    for (old, new) in [("one", "two"), ("two", "six")] {
        clone.ok(EditFile, json!({"path": "a", "old_text": old, "new_text": new})).await;
        assert_has(&clone.ok(ShowDiff, json!({"uncommitted": true})).await, &format!("-{old}\n+{new}"));
        clone.ok(Commit, json!({"message": format!("--{new}")})).await;
    }
    for path in ["b", "c"] {
        clone.ok(DeleteFile, json!({"path": path})).await;
    }
    for path in ["b/inner", "c", "x.log"] {
        clone.ok(WriteFile, json!({"path": path, "content": "new\n"})).await;
    }
    let status = clone.ok(ShowStatus, json!({})).await;
    assert_has(&status, "--two\n\nNot committed:\ndeleted: b\ndeleted: c/d\nnew: b/inner\nnew: c");
    assert_has(&clone.ok(Commit, json!({"message": "B", "paths": ["b"]})).await, "Still not committed: c/d, c");
    clone.ok(Commit, json!({"message": "C\n\n# Details"})).await;
    assert_has(&clone.ok(Commit, json!({"message": "Again"})).await, "nothing to commit");

    assert_eq!(clone.sh("git fsck --no-dangling; git status --short; git ls-files"), ".gitignore\na\nb/inner\nc");
    assert_eq!(clone.sh("git log --format=%s%b"), "C# Details\n\nB\n--six\n--two\nbase");
}

#[tokio::test]
async fn a_commit_converts_line_endings_as_the_repository_asks() {
    let clone = TestClone::new(UnitRole::Code, r"echo '*.bat eol=crlf' > .gitattributes; printf 'a\r\n' > x.bat");
    clone.ok(EditFile, json!({"path": "x.bat", "old_text": "a", "new_text": "a\nb"})).await;
    clone.ok(Commit, json!({"message": "Add b"})).await;
    assert_has(&clone.sh("git ls-files --eol x.bat"), "i/lf    w/crlf");
}

#[tokio::test]
async fn what_setup_left_is_committed_only_once_it_is_edited_or_named() {
    let clone = TestClone::new(UnitRole::Code, "echo 1 > lock; echo 1 > version");
    clone.set_up("echo 2 | tee lock version; mkdir built; touch built/a built/b", &["lock", "version", "built/"]);
    clone.ok(WriteFile, json!({"path": "version", "content": "3\n"})).await;
    assert_has(&clone.ok(ShowStatus, json!({})).await, "only if named: lock, built/a, built/b");
    assert!(clone.ok(Commit, json!({"message": "One"})).await.ends_with(": version"));
    assert!(clone.ok(Commit, json!({"message": "Two", "paths": ["lock"]})).await.ends_with(": lock"));
}

#[tokio::test]
async fn the_tools_go_on_from_what_a_command_or_a_killed_git_left() {
    let mut clone = TestClone::new(UnitRole::Code, "echo 1 > a");
    clone.ok(ShowStatus, json!({})).await;
    clone.sh("echo 2 > a; git commit -qam 'By hand'; git pack-refs --all; git switch -qd; echo 1 > b
        git update-ref refs/remotes/origin/earlier origin/main; git update-ref -d refs/remotes/origin/main
        touch ../tools/index.lock ../tools/staging.lock .git/refs/heads/topic.lock");
    clone.next_turn();
    assert_has(&clone.ok(ShowStatus, json!({})).await, " By hand\n\nNot committed:\nnew: b");
    assert!(clone.ok(Commit, json!({"message": "By tool"})).await.ends_with(": b"));
    assert_eq!(clone.sh("git status --short --branch; git log --format=%s"), "## topic\nBy tool\nBy hand\nbase");
}

#[tokio::test]
async fn a_file_is_restored_from_the_last_commit_or_the_base() {
    let clone = TestClone::new(UnitRole::Code, r"printf 'one\0' > logo");
    clone.sh(r"printf 'two\0' > logo; git commit -qam two; rm logo");
    clone.ok(RestoreFile, json!({"path": "logo"})).await;
    assert_eq!(fs::read(clone.file("logo")).unwrap(), b"two\0");
    clone.ok(RestoreFile, json!({"path": "logo", "from": "base"})).await;
    assert_eq!(fs::read(clone.file("logo")).unwrap(), b"one\0");
    assert_eq!(clone.ok(ShowDiff, json!({})).await, "There is no difference.");
}

#[tokio::test]
async fn a_reviewer_sees_the_branchs_changes_whatever_its_attributes_say() {
    let clone = TestClone::new(UnitRole::Review, "");
    clone.sh("git switch -qd; echo later > moved; git add -A; git commit -qm moved
        git update-ref refs/remotes/origin/main HEAD; git switch -q topic
        echo '* binary' > .gitattributes; seq 9000 > hidden; git add -A; git commit -qm hide; echo dirt > hidden");
    let pages = clone.pages(ShowDiff, json!({})).await;
    assert_has(&pages[0], "[This diff has 3 pages.]");
    assert_has(&pages[2], "+9000");
    assert!(!pages.concat().contains("later") && !pages.concat().contains("dirt"));

    let approve = async |seen: &[usize]| clone.workspace.check_diff_was_read(&BTreeSet::from_iter(seen.to_vec())).await;
    assert_has(&approve(&[]).await.unwrap_err().to_string(), "pages: 1, 2, 3.");
    assert_has(&approve(&[1, 3]).await.unwrap_err().to_string(), "pages: 2.");
    approve(&[1, 2, 3]).await.unwrap();
}

#[tokio::test]
async fn a_diff_shows_a_moved_submodule_and_text_with_a_nul() {
    for role in [UnitRole::Review, UnitRole::Code] {
        let clone = TestClone::new(role, &format!("echo old > run.js; {SUBMODULE}"));
        clone.sh(r"printf '// \0\nunseen()\n' > run.js; printf '\211PNG\0\1\2\3pixels' > logo; git add run.js logo
            git update-index --cacheinfo 160000,2222222222222222222222222222222222222222,dep
            git update-ref HEAD $(git commit-tree -p HEAD -m hide $(git write-tree))");
        let diff = clone.ok(ShowDiff, json!({})).await;
        assert_has(&diff, "+Subproject commit 2222");
        assert_has(&diff, "-old\n+// ␀\n+unseen()");
        assert!(diff.contains("b/logo differ") && !diff.contains("pixels"), "{diff}");
        assert_eq!(clone.ok(ReadFile, json!({"path": "run.js"})).await, "1\t// ␀\n2\tunseen()");
        assert_eq!(clone.ok(SearchFiles, json!({"pattern": "unseen|pixels"})).await, "run.js:2:unseen()");
        clone.refuses(ReadFile, json!({"path": "logo"}), "binary").await;
    }
}
