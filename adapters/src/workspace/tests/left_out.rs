//! What the tools did is committed or named as left out, and what `setup` did is not committed.

use serde_json::json;

use super::*;

impl TestClone {
    async fn rename(&self, path: &str, new_path: &str) -> String {
        self.ok(RenameFile, json!({"path": path, "new_path": new_path})).await
    }

    async fn commit(&self, paths: &[&str]) -> String {
        self.ok(Commit, json!({"message": "Change", "paths": paths})).await
    }

    fn committed_files(&self) -> String {
        self.sh("git ls-tree -r --name-only HEAD").replace('\n', " ")
    }
}

#[tokio::test]
async fn a_tracked_file_stays_tracked_wherever_it_is_moved() {
    let files = "mkdir fx; echo 1 > fx/sample.log; echo 2 > a; echo 3 > b; git add -A; echo '*.log' > .gitignore";
    let mut clone = TestClone::new(UnitRole::Code, files);
    clone.set_up("mkdir gen; touch gen/out fx/run.log", &["gen/"]);
    for (path, new_path) in [("fx", "data"), ("data", "fixtures"), ("a", "gen/a"), ("b", "b.log")] {
        clone.rename(path, new_path).await;
    }
    clone.next_turn();
    assert!(!clone.commit(&[]).await.contains('\n'));
    assert_eq!(clone.committed_files(), ".gitignore b.log fixtures/sample.log gen/a");

    clone.ok(RestoreFile, json!({"path": "fx", "from": "base"})).await;
    assert!(clone.commit(&[]).await.ends_with(": fx/sample.log"));
}

#[tokio::test]
async fn a_deletion_is_committed_even_of_what_setup_changed() {
    let clone = TestClone::new(UnitRole::Code, "mkdir c d; touch lock c/lock d/removed kept");
    clone.set_up("echo 2 | tee lock c/lock; rm d/removed", &["lock", "c/lock", "d/removed"]);
    for path in ["lock", "c"] {
        clone.ok(DeleteFile, json!({"path": path})).await;
    }
    assert_has(&clone.commit(&["lock"]).await, "Still not committed: c/lock");
    clone.commit(&[]).await;
    assert_eq!(clone.committed_files(), "d/removed kept");
    clone.refuses(RenameFile, json!({"path": "d", "new_path": "e"}), "Restore them first: d/removed").await;
}

#[tokio::test]
async fn a_file_written_at_an_ignored_path_is_left_out_aloud_until_it_is_named() {
    let clone = TestClone::new(UnitRole::Code, "echo lib > .gitignore; mkdir lib; touch lib/built");
    assert_has(&clone.ok(WriteFile, json!({"path": "lib/new", "content": "1"})).await, "Git ignores it");
    assert_has(&clone.ok(ShowStatus, json!({})).await, "ignored by git, and committed only if named: lib/new");
    assert_has(&clone.commit(&[]).await, "git ignores them (to commit one, name the file in paths): lib/new");
    for path in ["lib", "lib/built"] {
        clone.refuses(Commit, json!({"message": "Add", "paths": [path]}), "Nothing was committed").await;
    }
    clone.commit(&["lib/new"]).await;
    assert_eq!(clone.committed_files(), ".gitignore lib/new");
}

#[tokio::test]
async fn naming_or_moving_a_folder_does_not_commit_what_setup_left_in_it() {
    let clone = TestClone::new(UnitRole::Code, "mkdir src; touch src/main src/config; echo /src/key > .gitignore");
    clone.set_up("echo secret | tee src/local.env src/config src/key", &["src/local.env", "src/config"]);
    clone.ok(WriteFile, json!({"path": "src/main", "content": "1"})).await;
    assert_has(&clone.commit(&["src"]).await, "name the file in paths): src/config, src/local.env");
    clone.refuses(RenameFile, json!({"path": "src", "new_path": "lib"}), "Restore them first: src/config").await;
    clone.ok(RestoreFile, json!({"path": "src"})).await;
    assert_has(&clone.rename("src", "lib").await, "only if named: src/local.env");
    clone.commit(&[]).await;
    clone.commit(&["."]).await;
    assert_eq!(clone.committed_files(), ".gitignore lib/config lib/main");
    assert!(!clone.sh("git log -p").contains("secret"));
}

#[tokio::test]
async fn a_submodule_can_be_deleted_but_not_moved_or_written_in() {
    let clone = TestClone::new(UnitRole::Code, &format!("touch a; {SUBMODULE}"));
    clone.refuses(RenameFile, json!({"path": "dep", "new_path": "lib"}), "is a submodule").await;
    clone.refuses(RenameFile, json!({"path": "a", "new_path": "dep/a"}), "another repository").await;
    assert_has(&clone.ok(WriteFile, json!({"path": "dep/x", "content": ""})).await, "cannot be committed");
    clone.refuses(Commit, json!({"message": "Add", "paths": ["dep/x"]}), "of another repository: dep/x").await;

    clone.ok(DeleteFile, json!({"path": "dep"})).await;
    assert_has(&clone.ok(ShowStatus, json!({})).await, "deleted: dep");
    clone.ok(RestoreFile, json!({"path": "dep"})).await;
    assert_eq!(clone.commit(&[]).await, "There was nothing to commit.");
    clone.ok(DeleteFile, json!({"path": "dep"})).await;
    clone.commit(&[]).await;
    assert_eq!(clone.committed_files(), ".gitmodules a");
}
