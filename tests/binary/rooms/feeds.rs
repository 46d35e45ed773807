//! Following a room live.

use super::{
    follower::{FeedFollower, view},
    *,
};
use crate::support::eventually;

#[test]
fn two_people_see_each_others_lines_and_find_the_same_room_after_a_kill() {
    let mut server = TestServer::start("");
    let room = TestRoom::open(&server);
    let mut states = Vec::new();
    for (question, answer) in [("Soup?", "Yes, soup"), ("Still there?", "Still here")] {
        let [mut ann, mut bo] = [&room.ann, &room.bo].map(|token| FeedFollower::open(&server, token));
        assert!(states.is_empty() || states == [ann.state.clone(), bo.state.clone()]);
        for (token, seat, words) in [(&room.ann, "st_1", question), (&room.bo, "st_2", answer)] {
            let said = say(&server, token, "room", words);
            for follower in [&mut ann, &mut bo] {
                let line = follower.delta()[0]["value"].take();
                let expected = json!({"verb": "saying", "label": words, "seat": seat, "event": said["event_id"]});
                assert_eq!(line, with(&line, expected));
            }
        }
        states = vec![ann.state, bo.state];
        server.restart();
    }
    assert_eq!(each(&view(&server, &room.watcher)["activity"], "seat"), json!([null, "st_1", "st_2", "st_1", "st_2"]));
}

#[test]
fn deltas_add_up_to_a_fresh_snapshot_whenever_a_reader_connects() {
    let mut server = TestServer::start(UNPACED);
    let room = TestRoom::open(&server);
    let viewers = [&room.ann, &room.bo, &room.watcher];
    let mut followers = vec![(&room.ann, FeedFollower::open(&server, &room.ann))];
    std::thread::scope(|scope| {
        let (server, room) = (&server, &room);
        let writers = [(&room.ann, "room"), (&room.ann, "private"), (&room.bo, "room"), (&room.bo, "private")];
        let writers = writers.map(|(token, to)| {
            scope.spawn(move || (0..110).for_each(|n| drop(say(server, token, to, &n.to_string()))))
        });
        for (round, token) in viewers.into_iter().cycle().take(24).enumerate() {
            followers.push((token, FeedFollower::open(server, token)));
            match round {
                3 => drop(server.post(&room.bo, "/v1/room/decide", room.charter(false)).ok()),
                6 => drop(join(server, &room.invite, "Cy").ok()),
                9 | 12 => drop(server.post(token, "/v1/room/decide", room.charter(true)).ok()),
                _ => drop(say(server, &room.bo, "room", "Meanwhile")),
            }
        }
        writers.into_iter().for_each(|writer| writer.join().unwrap());
    });
    say(&server, &room.ann, "room", "The end");

    for (_, follower) in &mut followers {
        follower.until_line("The end");
    }
    let followed: Vec<_> = followers.into_iter().map(|(token, follower)| (token, follower.state)).collect();
    // A new process folds the log afresh, where a new connection would be shown the same actor's document.
    server.restart();
    for (token, state) in followed {
        assert_eq!(state, FeedFollower::open(&server, token).state);
    }

    let mut ann = FeedFollower::open(&server, &room.ann);
    for (to, path) in [("room", "/room/activity"), ("private", "/room/mine/feed")] {
        say(&server, &room.ann, to, "One more");
        let mut delta = ann.delta();
        delta.as_array_mut().unwrap().retain(|operation| operation["path"] != "/room/checked");
        assert_eq!(each(&delta, "op"), json!(["remove", "add"]));
        assert_eq!(each(&delta, "path"), json!([format!("{path}/0"), format!("{path}/-")]));
        assert_eq!(ann.state.pointer(path).unwrap().as_array().unwrap().len(), 100);
    }
}

#[test]
fn a_seat_has_32_feeds_and_gets_back_those_it_closes() {
    let server = TestServer::start("");
    let room = TestRoom::open(&server);
    let mut open: Vec<_> = (0..32).map(|_| FeedFollower::open(&server, &room.ann)).collect();
    server.get(&room.ann, "/v1/feed").refused(429, "too_many_feeds");
    FeedFollower::open(&server, &room.bo);

    open.pop();
    eventually(|| server.request(Method::GET, &room.ann, "/v1/feed").send().unwrap().error_for_status().ok());
}

#[test]
fn a_run_carries_the_same_events_and_a_shutdown_ends_both_kinds_of_feed() {
    let mut server = TestServer::start("");
    let room = TestRoom::open(&server);
    let input = json!({"threadId": "t", "runId": "r", "state": {"old": true}, "messages": [], "tools": []});
    let mut run = FeedFollower::of(server.request(Method::POST, &room.bo, "/v1/feed").json(&input));
    let mut plain = FeedFollower::of(server.request(Method::GET, &room.bo, "/v1/feed"));
    say(&server, &room.ann, "room", "Good night");
    assert_eq!(run.event().unwrap(), json!({"type": "RUN_STARTED", "threadId": "t", "runId": "r"}));
    for kind in ["STATE_SNAPSHOT", "STATE_DELTA"] {
        let event = plain.event().unwrap();
        assert_eq!(event["type"], kind);
        assert_eq!(run.event().unwrap(), event);
    }

    server.send_signal("TERM");
    assert_eq!(plain.event(), None);
    assert_eq!(run.event().unwrap()["type"], "RUN_ERROR");
    assert_eq!(run.event(), None);
    assert!(server.await_exit().success());
}
