//! A chat room's latest lines in the feed, and the older ones by pages.

use super::{
    chat::{ends_with, open_chat},
    follower::{FeedFollower, view},
    party::{Party, items},
    *,
};

/// `latest`, after all the lines that lie before it.
fn with_older_lines(server: &TestServer, token: &str, latest: &Value) -> Value {
    let mut lines = items(latest).to_vec();
    let mut before = lines[0]["seq"].clone();
    while !before.is_null() {
        let mut page = server.get(token, &format!("/v1/room/lines?before={before}&limit=7")).ok();
        before = page["next"].take();
        assert!(items(&page["lines"]).len() == 7 || before.is_null());
        lines.splice(..0, items(&page["lines"]).iter().cloned());
    }
    lines.into()
}

#[test]
fn each_reader_pages_back_through_all_that_they_may_read_and_nothing_else() {
    let mut server = TestServer::start(UNPACED);
    let Party { seats, watcher, .. } = open_chat(&server, 2);
    let viewers = [&seats[0], &seats[1], &watcher];
    let mut followers = viewers.map(|token| FeedFollower::open(&server, token));
    let mut expected = [(); 3].map(|()| vec!["Joined".to_string(); 2]);
    for n in 0..160 {
        // Ann's private lines come between the public ones, and Bo's in a run that is longer than the feed's list.
        let (speaker, to) = match n {
            70..130 => (1, "private"),
            _ if n % 5 == 1 => (0, "private"),
            _ => (n % 2, "room"),
        };
        let words = format!("Line {n}");
        say(&server, &seats[speaker], to, &words);
        for reader in (0..3).filter(|reader| to == "room" || *reader == speaker) {
            expected[reader].push(words.clone());
            let shown = followers[reader].until_chat(ends_with(&words));
            assert_eq!(
                each(&shown["lines"], "text"),
                json!(expected[reader][expected[reader].len().saturating_sub(50)..])
            );
        }
    }

    server.restart();
    for ((token, follower), expected) in viewers.into_iter().zip(followers).zip(expected) {
        let latest = view(&server, token)["chat"]["lines"].take();
        assert_eq!(latest, follower.state["room"]["chat"]["lines"]);
        assert_eq!(latest, server.get(token, "/v1/room/lines").ok()["lines"]);
        assert_eq!(each(&with_older_lines(&server, token, &latest), "text"), json!(expected));
    }
    assert_eq!(items(&server.get(&seats[1], "/v1/room/lines?limit=5000").ok()["lines"]).len(), 100);
    assert_eq!(server.get(&watcher, "/v1/room/lines?before=0").ok(), json!({"lines": [], "next": null}));
    server.get(&watcher, "/v1/room/lines?limit=0").refused(400, "invalid_arguments");
    server.assert_sound();
}

#[test]
fn erased_private_lines_leave_the_feed_and_the_history() {
    let server = TestServer::start(UNPACED);
    let chat = open_chat(&server, 2);
    for seat in &chat.seats {
        say(&server, seat, "private", "A secret");
        say(&server, seat, "room", "Hello");
    }
    let relinked = server.post(OPERATOR, &format!("/v1/rooms/{}/seats/st_2/link", chat.id), json!({})).ok();
    let mut ann = FeedFollower::open(&server, &chat.seats[0]);
    chat.post(0, "finish", json!({})).ok();

    let public = server.get(&chat.watcher, "/v1/room/lines").ok()["lines"].take();
    assert_eq!(ann.until_chat(ends_with("The owner finished the room"))["lines"], public);
    for token in [&chat.seats[0], &text(&relinked["token"])] {
        assert_eq!(server.get(token, "/v1/room/lines").ok()["lines"], public);
    }
}
