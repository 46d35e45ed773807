//! `/v1/roots/{id}/feed`.

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    rooms::follower::FeedFollower,
    support::{OPERATOR, TestServer, checks::assert_has},
};

fn follow(server: &TestServer, method: Method, token: &str, root: &str) -> FeedFollower {
    let mut follower = FeedFollower::of(server.request(method.clone(), token, &format!("/v1/roots/{root}/feed")));
    if method == Method::POST {
        assert_has(&follower.event().unwrap(), json!({"type": "RUN_STARTED", "threadId": root}));
    }
    assert_eq!(follower.event().unwrap()["type"], "STATE_SNAPSHOT");
    follower
}

#[track_caller]
fn assert_catches_up(follower: &mut FeedFollower, server: &TestServer, root: &str) {
    let read = |query: String| server.get(OPERATOR, &format!("/v1/roots/{root}?{query}")).ok();
    let now = read(String::new())["seq"].as_u64().unwrap();
    while follower.seq < now {
        follower.delta();
    }
    assert_eq!(follower.state, read(format!("at={}", follower.seq)));
}

fn last_event(mut follower: FeedFollower) -> Option<Value> {
    std::iter::from_fn(|| follower.event()).last()
}

#[test]
fn the_state_is_the_tree_at_every_step_and_again_after_a_kill() {
    let mut server = TestServer::start("[bots.a]\n[bots.b]");
    let root = server.ask("a", "A long brief");
    let mut follower = follow(&server, Method::GET, OPERATOR, &root);
    assert_catches_up(&mut follower, &server, &root);
    let turn = server.claim("a");
    assert!(!follower.delta().to_string().contains("A long brief"));
    for part in 0..40 {
        server.hand(&turn, "b", &format!("Part {part}"));
    }
    server.complete(&turn, "Handed out");
    assert_catches_up(&mut follower, &server, &root);

    server.restart();
    let mut follower = follow(&server, Method::POST, OPERATOR, &root);
    // The log may not yet say what holds each child up.
    assert_eq!(follower.state["assignments"], server.get(OPERATOR, &format!("/v1/roots/{root}")).ok()["assignments"]);
    server.post(OPERATOR, &format!("/v1/assignments/{root}/cancel"), json!({})).ok();
    assert_catches_up(&mut follower, &server, &root);
    assert_eq!(follower.state["assignments"][40]["status"], "cancelled");
    assert_eq!(last_event(follower).unwrap()["type"], "RUN_FINISHED");
    assert_eq!(last_event(follow(&server, Method::POST, OPERATOR, &root)).unwrap()["type"], "RUN_FINISHED");
}

#[test]
fn a_feed_is_its_owners_until_the_token_is_revoked_or_the_server_stops() {
    let mut server = TestServer::start("[bots.a]");
    let (ann, (second, id)) = (server.person("ann"), server.issue(json!({"kind": "person", "name": "ann"})));
    let root = server.begin(&ann, "a", "Mine");
    server.get(&server.person("bob"), &format!("/v1/roots/{root}/feed")).refused(404, "not_found");

    let [plain, run] = [Method::GET, Method::POST].map(|method| follow(&server, method, &second, &root));
    let kept = follow(&server, Method::POST, &ann, &root);
    server.revoke(&id);
    server.claim("a");
    assert_eq!(last_event(plain), None);
    assert_has(&last_event(run).unwrap(), json!({"type": "RUN_ERROR", "code": "unauthorized"}));

    server.send_signal("TERM");
    assert_has(&last_event(kept).unwrap(), json!({"type": "RUN_ERROR", "code": "not_ready"}));
    assert!(server.await_exit().success());
}
