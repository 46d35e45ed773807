//! When a chat room's bots answer, and what they are told.

use super::{
    chat::{ends_with, open_chat},
    follower::FeedFollower,
    party::{Party, items},
    *,
};

const BOTS: &str = "[limits]\nseat_rate = 0\n[bots.scout]\n[bots.writer]";

#[test]
fn a_lone_bot_answers_every_line_of_a_lone_person_through_a_kill() {
    let mut server = TestServer::start(BOTS);
    let Party { seats, .. } = open_chat(&server, 1);
    let ann = &seats[0];
    let earlier = format!("{}and the lighthouse", "tide ".repeat(400));
    say(&server, ann, "room", &earlier);
    server.post(ann, "/v1/room/bots", json!({"bot": "scout"})).ok();
    say(&server, ann, "private", "A secret");
    server.post(ann, "/v1/room/say", json!({"text": "What did I say?"})).ok();
    server.restart();

    let mut feed = FeedFollower::open(&server, ann);
    assert_eq!(feed.state["room"]["chat"]["writing"], json!(["st_2"]));
    let turn = server.claim("scout");
    let told = turn.to_string();
    assert!(told.contains("What did I say?") && told.contains(&earlier) && !told.contains("A secret"), "{told}");
    let reply = format!("**Tides** {}.", "and more ".repeat(3000));
    server.complete(&turn, &reply);
    let chat = feed.until_chat(ends_with(&reply));
    let line = items(&chat["lines"]).last().unwrap();
    assert!(line["name"] == "scout" && text(&line["html"]).starts_with("<p><strong>Tides</strong>"));
    assert_eq!(chat["writing"], json!([]));
    server.assert_sound();
}

#[test]
fn in_company_a_bot_answers_only_a_mention_and_the_steward_reads_its_reply_first() {
    let server = TestServer::start(BOTS);
    let chat = open_chat(&server, 2);
    chat.post(0, "bots", json!({"bot": "scout"})).ok();
    let mut watcher = FeedFollower::open(&server, &chat.watcher);
    chat.post(1, "say", json!({"text": "Hello, Ann"})).ok();
    assert_eq!(chat.view(0)["bots"]["turns"], json!([]));

    chat.post(1, "say", json!({"text": "Whom do we ask, @scout?"})).ok();
    watcher.until_chat(|chat| chat["writing"] == json!(["st_3"]));
    server.complete(&server.claim("scout"), "Write to keeper@example.com");
    let seen = watcher.until_chat(|chat| chat["writing"] == json!([]));
    let last = items(&seen["lines"]).last().unwrap();
    assert!(last["name"] == "scout" && text(&last["text"]).starts_with("The Steward stopped"), "{last}");
    assert!(!watcher.state.to_string().contains("keeper"));

    chat.post(1, "leave", json!({})).ok();
    chat.post(0, "bots", json!({"bot": "writer"})).ok();
    chat.post(0, "say", json!({"text": "Just thinking aloud"})).ok();
    assert_eq!(chat.view(0)["bots"]["turns"], json!([]));
}

#[test]
fn a_bot_that_another_mentions_is_told_the_line_that_began_it() {
    let server = TestServer::start(BOTS);
    let chat = open_chat(&server, 1);
    for bot in ["scout", "writer"] {
        chat.post(0, "bots", json!({"bot": bot})).ok();
    }
    chat.post(0, "say", json!({"text": "@scout a poem about herons"})).ok();
    server.complete(&server.claim("scout"), "That is one for @writer");
    assert!(server.claim("writer").to_string().contains("a poem about herons"));
}
