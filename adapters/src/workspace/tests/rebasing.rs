//! Rebases with real conflicts.

use serde_json::json;

use super::*;

/// Each of the branch's three commits conflicts: in a text, in a binary file, and with a deletion.
fn conflicting() -> TestClone {
    let clone = TestClone::new(UnitRole::Resolve, r"echo one > text; printf '1\0' > logo; echo 1 > old");
    clone.sh(r"git switch -qd; echo base > text; printf '2\0' > logo; rm old; git commit -qam moved
        git update-ref refs/remotes/origin/main HEAD; git switch -q topic
        echo branch > text; git commit -qam text; printf '3\0' > logo; git commit -qam logo
        echo 2 > old; git commit -qam old");
    clone
}

#[tokio::test]
async fn a_rebase_goes_from_conflict_to_conflict_and_across_turns() {
    let mut clone = conflicting();
    assert!(clone.ok(Rebase, json!({})).await.ends_with("\nconflict: text"));
    assert_has(&clone.ok(ReadFile, json!({"path": "text"})).await, "2\tbase\n3\t||||||| ");
    clone.refuses(Rebase, json!({}), "still have conflict markers: text").await;
    clone.refuses(Commit, json!({"message": "Both"}), "Call rebase").await;
    assert!(clone.workspace.check_work_is_complete().is_err());

    clone.next_turn();
    assert_has(&clone.ok(ShowStatus, json!({})).await, "conflict: text");
    clone.ok(WriteFile, json!({"path": "text", "content": "both\n"})).await;
    assert_has(&clone.ok(ShowDiff, json!({})).await, "-base\n+both");
    assert!(clone.ok(Rebase, json!({})).await.ends_with("\nconflict: logo"));
    clone.ok(RestoreFile, json!({"path": "logo", "from": "branch"})).await;
    assert_has(&clone.ok(Rebase, json!({})).await, "the base deleted it, and the branch changed it): old");
    clone.ok(DeleteFile, json!({"path": "old"})).await;
    assert_has(&clone.ok(Rebase, json!({})).await, "finished");

    clone.workspace.check_work_is_complete().unwrap();
    assert_eq!(clone.sh("git status --short; git log --format='%an %s'"), "Ann logo\nAnn text\nAnn moved\nAnn base");
    assert_eq!(clone.sh("git show HEAD:text HEAD:logo"), "both\n3\0");
}

#[tokio::test]
async fn a_rebase_loses_no_edit_at_its_start_and_can_be_given_up() {
    let clone = conflicting();
    let head = clone.sh("git rev-parse HEAD");
    clone.ok(WriteFile, json!({"path": "old", "content": "3\n"})).await;
    clone.refuses(Rebase, json!({}), "Commit or restore these first: old").await;
    clone.ok(RestoreFile, json!({"path": "old"})).await;
    clone.ok(Rebase, json!({})).await;
    clone.ok(Rebase, json!({"abort": true})).await;
    assert_eq!(clone.sh("git status --short; git rev-parse HEAD"), head);
    assert_has(&clone.ok(Rebase, json!({})).await, "conflict: text");
}
