//! Opening, joining and the charter.

use super::{follower::view, *};

#[test]
fn each_viewer_sees_the_same_seats_and_only_its_own_part() {
    let server = TestServer::start(UNPACED);
    let room = TestRoom::open(&server);
    let [ann, bo, watcher] = [&room.ann, &room.bo, &room.watcher].map(|token| view(&server, token));

    assert_eq!((&ann["phase"], &ann["goal"]), (&json!("gather"), &json!("Dinner on Friday")));
    assert_eq!(each(&bo["seats"], "label"), json!(["Ann", "Bo", ""]));
    assert_eq!(each(&bo["seats"], "kind"), json!(["person", "person", "open"]));
    assert_eq!(each(&bo["seats"], "role"), json!(["owner", "member", "member"]));
    assert_eq!(each(&bo["seats"], "you"), json!([false, true, false]));
    assert_eq!(each(&watcher["seats"], "you"), json!([false, false, false]));
    assert_eq!((&ann["begin"]["open_seats"], &bo["begin"]), (&json!(1), &Value::Null));
    assert_eq!(each(&bo["mine"]["asks"], "id"), json!([room.id]));
    assert_eq!(watcher["mine"], with(&bo["mine"], json!({"asks": []})));
}

#[test]
fn a_no_can_become_a_yes_and_a_yes_is_final() {
    let server = TestServer::start(UNPACED);
    let room = TestRoom::open(&server);
    let decide = |answer| server.post(&room.bo, "/v1/room/decide", answer);
    let (yes, before) = (room.charter(true), log(&server, &room.bo).len());
    decide(with(&yes, json!({"revision": 2}))).refused(409, "stale_revision");
    decide(with(&yes, json!({"id": "another"}))).refused(404, "not_found");
    decide(with(&yes, json!({"kind": "plan"}))).refused(404, "not_found");
    decide(with(&yes, json!({"consent": "yes"}))).refused(400, "invalid_arguments");
    decide(with(&yes, json!({"choice": "a"}))).refused(400, "invalid_arguments");

    assert_eq!(decide(room.charter(false)).ok(), decide(room.charter(false)).ok());
    let declined = view(&server, &room.bo);
    assert_eq!(each(&declined["seats"], "state"), json!(["joined", "declined", "open"]));
    assert_eq!(each(&declined["mine"]["asks"], "kind"), json!(["charter"]));

    assert_eq!(decide(yes.clone()).ok(), decide(yes).ok());
    decide(room.charter(false)).refused(409, "already_signed");
    let signed = view(&server, &room.bo);
    assert_eq!(each(&signed["seats"], "signed"), json!([false, true, false]));
    assert_eq!(signed["mine"]["asks"], json!([]));
    assert_eq!(log(&server, &room.bo).len(), before + 2);
}

#[test]
fn a_repeated_open_or_join_gets_the_same_tokens_after_a_kill_and_none_is_stored() {
    let mut server = TestServer::start("public_url = \"https://rooms.example.org\"");
    let (ann, new) = (server.person("Ann"), json!({"goal": "Move house", "name": "Ann", "seats": 2}));
    let opened = keyed(&server, &ann, "/v1/rooms", "k", new.clone()).ok();
    let join_once = |server: &TestServer, name: &str| {
        let body = json!({"invite": opened["invite"], "name": name});
        HttpReply::of(guest(server, "/v1/room/join").header("Idempotency-Key", "k").json(&body))
    };
    let joined = join_once(&server, "Bo").ok();
    assert_eq!(joined["feed_url"], "https://rooms.example.org/v1/feed");

    server.restart();
    assert_eq!(keyed(&server, &ann, "/v1/rooms", "k", new.clone()).ok(), opened);
    assert_eq!(join_once(&server, "Bo").ok(), joined);
    join_once(&server, "Cy").refused(409, "idempotency_conflict");
    keyed(&server, &ann, "/v1/rooms", "k", with(&new, json!({"seats": 3}))).refused(409, "idempotency_conflict");

    for file in server.data_files() {
        let stored = String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
        for token in [&opened["token"], &opened["invite"], &opened["watch_token"], &joined["token"]] {
            assert!(!stored.contains(&text(token)));
        }
    }
}

#[test]
fn a_crowd_fills_exactly_the_open_seats_under_labels_of_their_own() {
    let server = TestServer::start("");
    let opened = server.post(OPERATOR, "/v1/rooms", json!({"goal": "Quiz", "name": "Bo", "seats": 4})).ok();
    let invite = text(&opened["invite"]);
    // The last letter of this name is Cyrillic.
    let enter = || join(&server, &invite, "B\u{43e}");
    let replies = std::thread::scope(|scope| [(); 6].map(|()| scope.spawn(enter)).map(|guest| guest.join().unwrap()));

    let (seated, turned_away): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.0 == 200);
    assert_eq!(seated.len(), 3);
    for reply in turned_away {
        reply.refused(409, "room_full");
    }
    let seats = view(&server, &text(&opened["token"]))["seats"].take();
    assert_eq!(each(&seats, "label"), json!(["Bo", "B\u{43e} (2)", "B\u{43e} (3)", "B\u{43e} (4)"]));
}

#[test]
fn a_room_that_cannot_be_is_refused_and_leaves_nothing() {
    let server = TestServer::start("");
    let new = json!({"goal": "Dinner", "name": "Ann", "seats": 2});
    for mistake in [
        json!({"goal": " "}),
        json!({"goal": "x".repeat(2001)}),
        json!({"name": "A\nnn"}),
        json!({"name": null}),
        json!({"seats": 0}),
        json!({"seats": 33}),
        json!({"seats": 258}),
        json!({"closes": "2001-01-01T00:00:00Z"}),
        json!({"closes": "Friday"}),
        json!({"timezone": "Europe/Atlantis"}),
        json!({"brief_wait": "a while"}),
        json!({"brief_wait": "31d"}),
        json!({"pack": "travel"}),
        json!({"colour": "red"}),
    ] {
        server.post(OPERATOR, "/v1/rooms", with(&new, mistake)).refused(400, "invalid_arguments");
    }
    assert_eq!(trust::verify(&server).streams, 0);
}

#[test]
fn each_token_does_its_own_job_and_no_other() {
    let server = TestServer::start(UNPACED);
    let room = TestRoom::open(&server);
    let line = json!({"text": "Hello", "to": "room"});
    for token in [&*room.watcher, &room.invite, OPERATOR] {
        server.post(token, "/v1/room/say", line.clone()).refused(403, "wrong_token_kind");
        server.post(token, "/v1/room/decide", room.charter(true)).refused(403, "wrong_token_kind");
    }
    for path in ["/v1/feed", "/v1/room/events"] {
        server.get(&room.invite, path).refused(403, "wrong_token_kind");
        server.get("wr_unknown", path).refused(401, "unauthorized");
    }
    server.get(&room.ann, "/v1/roots").refused(403, "wrong_token_kind");
    for not_an_invite in [&*room.watcher, &room.ann, OPERATOR, ""] {
        join(&server, not_an_invite, "Cy").refused(401, "unauthorized");
    }
    let own_key = json!({"invite": room.invite, "name": "Cy", "public_key": "00"});
    HttpReply::of(guest(&server, "/v1/room/join").json(&own_key)).refused(400, "invalid_arguments");
}
