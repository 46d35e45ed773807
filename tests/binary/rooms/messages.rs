//! Where a line goes, and who can read it.

use super::{
    follower::{FeedFollower, view},
    *,
};

#[test]
fn a_private_line_reaches_its_owner_and_nothing_else() {
    const SECRET: &str = "  I can only afford €20,\n\"honestly\" ";
    let mut server = TestServer::start(UNPACED);
    let room = TestRoom::open(&server);
    let [mut ann, mut bo, mut watcher] =
        [&room.ann, &room.bo, &room.watcher].map(|token| FeedFollower::open(&server, token));

    let routed = keyed(&server, &room.ann, "/v1/room/say", "k", json!({"text": SECRET})).ok();
    assert_eq!(routed["route"], "private");
    assert_eq!(ann.delta()[0]["value"]["text"], SECRET);
    assert_eq!(server.post(&room.ann, "/v1/room/say", json!({"text": "Everyone, soup?"})).ok()["route"], "room");
    for other in [&mut bo, &mut watcher] {
        assert_eq!(other.delta()[0]["value"]["label"], "Everyone, soup?");
    }

    server.restart();
    assert_eq!(each(&view(&server, &room.ann)["mine"]["feed"], "text"), json!([SECRET]));
    let own = log(&server, &room.ann);
    let note = own.iter().position(|event| event["id"] == routed["event_id"]).unwrap();
    assert_eq!(own[note]["payload"], json!({}));
    for other in [&room.bo, &room.watcher] {
        assert!(!view(&server, other).to_string().contains("afford"));
        let sealed = json!({"seq": own[note]["seq"], "at": own[note]["at"], "digest": own[note]["digest"]});
        assert_eq!(log(&server, other)[note], sealed);
    }
    let elsewhere =
        "SELECT (SELECT count(*) FROM room_events WHERE body LIKE '%afford%') + (SELECT count(*) FROM idempotency)";
    assert_eq!(trust::database(&server).query_row(elsewhere, [], |row| row.get(0)), Ok(0));
}

#[test]
fn a_repeated_input_is_said_once_even_after_a_kill() {
    let mut server = TestServer::start(UNPACED);
    let room = TestRoom::open(&server);
    let lines = ["room", "private"].map(|to| json!({"text": "Soup", "to": to, "input_id": to}));
    let send_all = |server: &TestServer| {
        let by_key = keyed(server, &room.ann, "/v1/room/say", "k", json!({"text": "Bread", "to": "room"})).ok();
        (lines.clone().map(|line| server.post(&room.ann, "/v1/room/say", line).ok()), by_key)
    };
    let first = send_all(&server);
    server.restart();
    assert_eq!(send_all(&server), first);

    for change in [json!({"text": "Salad"}), json!({"to": "room"})] {
        server.post(&room.ann, "/v1/room/say", with(&lines[1], change)).refused(409, "idempotency_conflict");
    }
    // An id is its own seat's, so another's equal id is another line.
    server.post(&room.bo, "/v1/room/say", lines[0].clone()).ok();
    let seen = view(&server, &room.ann);
    assert_eq!(each(&seen["activity"], "label").as_array().unwrap()[1..], ["Bread", "Soup", "Soup"]);
    assert_eq!(each(&seen["mine"]["feed"], "text"), json!(["Soup"]));
}

#[test]
fn a_bad_line_is_refused_and_changes_nothing() {
    let server = TestServer::start(UNPACED);
    let room = TestRoom::open(&server);
    let (before, send) = (log(&server, &room.ann), |line| server.post(&room.ann, "/v1/room/say", line));
    for line in [
        json!({}),
        json!({"text": " \n"}),
        json!({"text": "é".repeat(501)}),
        json!({"text": "\u{1b}[2J"}),
        json!({"text": "Hi", "to": "Bo"}),
        json!({"text": "Hi", "input_id": ""}),
    ] {
        send(line).refused(400, "invalid_arguments");
    }
    send(json!({"text": "Hi", "to": "change"})).refused(409, "not_yet");
    send(json!({"text": "Hi", "needs": ["nd_1"]})).refused(400, "invalid_arguments");
    assert_eq!(log(&server, &room.ann), before);
    assert_eq!(say(&server, &room.ann, "room", &"🍲".repeat(500))["route"], "room");
}

#[test]
fn a_seat_past_its_rate_is_told_to_wait_and_holds_up_nobody_else() {
    let server = TestServer::start("[limits]\nseat_rate = 1");
    let room = TestRoom::open(&server);
    let read = |token| server.request(Method::GET, token, "/v1/room/events").send().unwrap();
    for token in [&room.ann, &room.watcher] {
        let shed = crate::support::eventually(|| Some(read(token)).filter(|response| response.status() != 200));
        assert_eq!(shed.headers()["retry-after"], "1");
        HttpReply(shed.status().as_u16(), shed.json().unwrap()).refused(429, "rate_limited");
        assert_eq!(view(&server, token)["phase"], "gather");
    }
    let lent = server.post(&room.bo, "/v1/room/invite", json!({})).ok();
    server.get(&text(&lent["watch_token"]), "/v1/room/events").ok();
    let cy = text(&join(&server, &room.invite, "Cy").ok()["token"]);
    say(&server, &cy, "room", "Still here");
    for _ in 0..5 {
        server.get(&room.watcher, "/v1/room/services").ok();
        server.get(&room.watcher, &format!("/v1/room/media/{}", "0".repeat(64))).refused(404, "not_found");
    }
}
