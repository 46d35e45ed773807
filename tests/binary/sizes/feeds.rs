//! A large tree's feed.

use std::io::Read;

use reqwest::Method;
use serde_json::json;

use super::{BOTS, complete_helpers, long_text, tree, wide_tree};
use crate::{
    operations::database,
    rooms::follower::FeedFollower,
    support::{OPERATOR, TestServer, text},
};

fn follow(server: &TestServer, root: &str) -> FeedFollower {
    let mut follower = FeedFollower::of(server.request(Method::GET, OPERATOR, &format!("/v1/roots/{root}/feed")));
    assert_eq!(follower.event().unwrap()["type"], "STATE_SNAPSHOT");
    follower
}

#[test]
fn a_childs_end_changes_its_own_record_and_its_parents_and_no_other() {
    let server = TestServer::start(BOTS);
    let root = wide_tree(&server, 150);
    let turn = server.claim("helper");
    let mut followers = [follow(&server, &root), follow(&server, &root)];
    server.complete(&turn, &long_text("result", 9000));
    for follower in &mut followers {
        let delta = follower.delta();
        let paths = delta.as_array().unwrap().iter().map(|operation| text(&operation["path"]));
        assert_eq!(
            paths
                .filter(|path| !path.starts_with("/assignments/0/") && !path.starts_with("/assignments/1/"))
                .collect::<Vec<_>>(),
            ["/seq"]
        );
        assert_eq!(follower.state, tree(&server, &root));
    }
}

#[test]
fn a_feed_stays_right_as_its_tree_grows_wide() {
    let server = TestServer::start(BOTS);
    let (root, turn) = (server.ask("lead", "Go"), server.claim("lead"));
    let mut follower = follow(&server, &root);
    for part in 0..66 {
        let args = json!({"bot_ids": ["helper"], "message": format!("Part {part}"), "thread": "new"});
        server.in_turn(&turn, "tools/coordinate_bots", args).ok();
        follower.delta();
        assert_eq!(follower.state, tree(&server, &root), "{part}");
    }
}

#[test]
fn only_a_snapshot_past_its_total_has_previews_and_they_are_marked() {
    const RESULT_BYTES: usize = 220_000;
    let server = TestServer::start(BOTS);
    let root = wide_tree(&server, 20);
    complete_helpers(&server, 4, RESULT_BYTES);
    assert!(follow(&server, &root).state == tree(&server, &root));

    complete_helpers(&server, 15, RESULT_BYTES);
    let mut follower = follow(&server, &root);
    let (previewed, whole) = (&follower.state["assignments"][1], &tree(&server, &root)["assignments"][1]);
    assert_eq!((&previewed["previews"], &whole["previews"]), (&json!(["result"]), &json!(null)));
    let preview = text(&previewed["result"]);
    assert!(preview.len() < 600 && text(&whole["result"]).starts_with(preview.strip_suffix('…').unwrap()), "{preview}");

    complete_helpers(&server, 1, RESULT_BYTES);
    while follower.state["assignments"][20]["result"].is_null() {
        follower.delta();
    }
    assert!(follower.state["assignments"][20]["result"] == long_text(&format!("{root}-20"), RESULT_BYTES));
}

#[test]
fn a_run_that_fails_within_a_frame_is_broken_off_and_sends_no_garbled_event() {
    let server = TestServer::start(BOTS);
    let root = wide_tree(&server, 3);
    complete_helpers(&server, 3, 200_000);
    database(&server).execute("DELETE FROM bodies WHERE rowid = 3", []).unwrap();
    let mut run = server.request(Method::POST, OPERATOR, &format!("/v1/roots/{root}/feed")).send().unwrap();
    let mut sent = Vec::new();
    assert!(run.read_to_end(&mut sent).is_err());
    assert!(!String::from_utf8_lossy(&sent).contains("RUN_ERROR"));
}
