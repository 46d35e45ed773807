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
    clone.refuses(Rebase, json!({}), "or delete it: old").await;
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

#[tokio::test]
async fn each_conflict_without_markers_needs_a_choice_of_its_own() {
    let mut clone = TestClone::new(UnitRole::Resolve, r"printf '1\0' > logo");
    clone.sh(r"git switch -qd; printf '2\0' > logo; git commit -qam moved
        git update-ref refs/remotes/origin/main HEAD; git switch -q topic
        for n in 3 4 5; do printf '%s\0' $n > logo; git commit -qam $n; done");
    // Neither a choice before the rebase nor one for an earlier commit counts.
    clone.ok(RestoreFile, json!({"path": "logo"})).await;
    for _ in 0..2 {
        assert_has(&clone.ok(Rebase, json!({})).await, "or delete it: logo");
        clone.next_turn();
        clone.refuses(Rebase, json!({}), "or delete it: logo").await;
        clone.ok(RestoreFile, json!({"path": "logo", "from": "head"})).await;
    }
    assert_has(&clone.ok(Rebase, json!({})).await, "or delete it: logo");
    clone.sh(r"printf '6\0' > logo; touch -t 209901010000 logo");
    assert_has(&clone.ok(Rebase, json!({})).await, "finished");
    assert_eq!(clone.sh("git show HEAD:logo"), "6\0");
}

#[tokio::test]
async fn a_conflict_on_the_first_line_keeps_the_byte_order_mark() {
    for tool in [EditFile, WriteFile] {
        let save = r"save() { printf '\357\273\277%s\r\nrest\r\n' $1 > a.cs; }";
        let clone = TestClone::new(UnitRole::Resolve, &format!("{save}; save one"));
        clone.sh(&format!(
            "{save}; git switch -qd; save base; git commit -qam moved; git update-ref refs/remotes/origin/main HEAD
             git switch -q topic; save branch; git commit -qam branch"
        ));
        clone.ok(Rebase, json!({})).await;
        clone.refuses(Rebase, json!({}), "still have conflict markers").await;
        let read = clone.ok(ReadFile, json!({"path": "a.cs", "to_line": 7})).await;
        assert!(!read.contains('\u{feff}'), "{read:?}");
        let block: Vec<_> = read.lines().map(|line| line.split_once('\t').unwrap().1).collect();
        let args = match tool {
            EditFile => json!({"path": "a.cs", "old_text": block.join("\n"), "new_text": "both"}),
            _ => json!({"path": "a.cs", "content": "both\nrest\n"}),
        };
        clone.ok(tool, args).await;
        assert_has(&clone.ok(Rebase, json!({})).await, "finished");
        assert_eq!(fs::read(clone.file("a.cs")).unwrap(), b"\xEF\xBB\xBFboth\r\nrest\r\n");
    }
}
