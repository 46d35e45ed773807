//! Who is in a chat room now.

use std::time::{Duration, Instant};

use super::{
    chat::{ends_with, open_chat},
    follower::FeedFollower,
    party::items,
    *,
};

#[test]
fn presence_follows_the_feeds_ignores_a_flapping_one_and_is_not_logged() {
    let server = TestServer::start(UNPACED);
    let chat = open_chat(&server, 3);
    let logged = log(&server, &chat.watcher);
    let mut watcher = FeedFollower::open(&server, &chat.watcher);
    assert_eq!(watcher.state["room"]["chat"]["present"], json!([]));
    let [_ann, bo] = [0, 1].map(|seat| FeedFollower::open(&server, &chat.seats[seat]));
    let both = json!(["st_1", "st_2"]);
    watcher.until_chat(|chat| chat["present"] == both);
    assert_eq!(FeedFollower::open(&server, &chat.watcher).state["room"]["chat"]["present"], both);
    assert_eq!(server.get(OPERATOR, &format!("/v1/rooms/{}", chat.id)).ok()["state"]["room"]["chat"]["present"], both);

    drop(bo);
    for _ in 0..10 {
        std::thread::sleep(Duration::from_millis(120));
        drop(FeedFollower::open(&server, &chat.seats[1]));
    }
    let last_closed = Instant::now();
    assert_eq!(watcher.delta(), json!([{"op": "replace", "path": "/room/chat/present", "value": ["st_1"]}]));
    assert!(last_closed.elapsed() > Duration::from_secs(4));
    assert_eq!(log(&server, &chat.watcher), logged);

    // A join rebuilds the whole state, which must leave presence as it is.
    join(&server, &chat.invite, "Di").ok();
    say(&server, &chat.seats[0], "room", "Welcome");
    assert_eq!(watcher.until_chat(ends_with("Welcome"))["present"], json!(["st_1"]));
}

#[test]
fn a_crowd_arrives_in_at_most_two_frames_a_second() {
    let server = TestServer::start(UNPACED);
    let chat = open_chat(&server, 32);
    let mut watcher = FeedFollower::open(&server, &chat.watcher);
    let started = Instant::now();
    let _feeds: Vec<_> = chat.seats.iter().map(|token| FeedFollower::open(&server, token)).collect();
    let mut frames = 0;
    while items(&watcher.state["room"]["chat"]["present"]).len() < 32 {
        watcher.delta();
        frames += 1;
    }
    assert!(frames <= started.elapsed().as_millis() / 500, "{frames} frames in {:?}", started.elapsed());
}
