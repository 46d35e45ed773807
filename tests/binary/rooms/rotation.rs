//! Replacing a room's links, and what an invite's bearer can do to the others.

use std::{fs, path::Path};

use super::{
    follower::{FeedFollower, view},
    hosting::delete,
    *,
};

fn links(server: &TestServer, seat: &str) -> Value {
    server.post(seat, "/v1/room/invite", json!({})).ok()
}

#[track_caller]
fn assert_refused(server: &TestServer, links: &Value) {
    join(server, &text(&links["invite"]), "Eve").refused(401, "unauthorized");
    server.post("", "/v1/room/preview", json!({"invite": links["invite"]})).refused(401, "unauthorized");
    server.get(&text(&links["watch_token"]), "/v1/room/events").refused(401, "unauthorized");
}

#[track_caller]
fn assert_working(server: &TestServer, links: &Value) {
    server.post("", "/v1/room/preview", json!({"invite": links["invite"]})).ok();
    server.get(&text(&links["watch_token"]), "/v1/room/events").ok();
}

#[test]
fn removing_a_member_replaces_every_link_and_no_repeat_brings_one_back() {
    let mut server = TestServer::start(UNPACED);
    let new = json!({"goal": "Dinner on Friday", "name": "Ann", "seats": 4});
    let opened = keyed(&server, OPERATOR, "/v1/rooms", "k", new.clone()).ok();
    let (ann, bo_joins) = (text(&opened["token"]), json!({"invite": opened["invite"], "name": "Bo"}));
    keyed(&server, "", "/v1/room/join", "k", bo_joins.clone()).ok();
    let cy = text(&join(&server, &text(&opened["invite"]), "Cy").ok()["token"]);
    let old = [opened.clone(), links(&server, &ann), links(&server, &cy)];
    let mut feeds = old.each_ref().map(|links| FeedFollower::open(&server, &text(&links["watch_token"])));
    let ticket = server.post(&text(&opened["watch_token"]), "/v1/feed/tickets", json!({})).ok();

    server.post(&ann, "/v1/room/remove", json!({"seat": "st_2"})).ok();
    assert_refused(&server, &opened);
    assert_eq!(feeds.each_mut().map(FeedFollower::event), [None, None, None]);
    server.get("", &format!("/v1/feed?ticket={}", text(&ticket["ticket"]))).refused(401, "unauthorized");
    keyed(&server, "", "/v1/room/join", "k", bo_joins).refused(401, "unauthorized");

    server.restart();
    keyed(&server, OPERATOR, "/v1/rooms", "k", new).ok();
    let fresh = [links(&server, &ann), links(&server, &cy)];
    old.iter().for_each(|links| assert_refused(&server, links));
    fresh.iter().for_each(|links| assert_working(&server, links));
    delete(&server, OPERATOR, &format!("/v1/rooms/{}/seats/st_3", text(&opened["room_id"]))).ok();
    assert_refused(&server, &fresh[0]);
    server.assert_sound();
}

#[test]
fn the_owner_or_the_opener_replaces_the_links_once_for_each_key() {
    let server = TestServer::start(UNPACED);
    let (room, rotate) = (TestRoom::open(&server), json!({"rotate": true}));
    let first = json!({"invite": room.invite, "watch_token": room.watcher});
    server.post(&room.bo, "/v1/room/invite", rotate.clone()).refused(403, "not_allowed");
    server.post(&room.bo, "/v1/room/leave", json!({})).ok();
    assert_working(&server, &first);

    let owners = keyed(&server, &room.ann, "/v1/room/invite", "k", rotate.clone()).ok();
    assert_eq!(keyed(&server, &room.ann, "/v1/room/invite", "k", rotate.clone()).ok(), owners);
    assert_refused(&server, &first);
    assert_working(&server, &owners);

    let path = format!("/v1/rooms/{}/invite", room.id);
    let hosted = keyed(&server, OPERATOR, &path, "k", json!({})).ok();
    assert_working(&server, &hosted);
    assert_working(&server, &server.post(OPERATOR, &path, rotate).ok());
    assert_eq!(keyed(&server, OPERATOR, &path, "k", json!({})).ok(), hosted);
    assert_refused(&server, &hosted);
    assert_refused(&server, &owners);
    server.assert_sound();
}

#[test]
fn joining_and_leaving_does_not_lock_the_room() {
    let server = TestServer::start(UNPACED);
    let room = TestRoom::open(&server);
    let comer = json!({"invite": room.invite, "name": "Eve"});
    for _ in 0..254 {
        let seated = server.post("", "/v1/room/join", comer.clone()).ok();
        server.post(&text(&seated["token"]), "/v1/room/leave", json!({})).ok();
    }
    join(&server, &room.invite, "Cy").ok();
    assert_eq!(each(&view(&server, &room.ann)["seats"], "label"), json!(["Ann", "Bo", "Cy"]));
}

#[test]
fn a_stored_rooms_first_seat_is_a_guests_and_its_links_are_replaced() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-1");
    let held: Value = serde_json::from_slice(&fs::read(stored.join("contents.json")).unwrap()).unwrap();
    let mut server = TestServer::start(&format!("[bots.coder]\n[bots.reviewer]\n[bots.lead]\n[bots.scout]\n{UNPACED}"));
    server.replace_data(|server| {
        fs::create_dir(server.data()).unwrap();
        fs::copy(stored.join("wardroom.db"), server.data().join("wardroom.db")).unwrap();
    });
    let (path, bo) = (format!("/v1/rooms/{}", text(&held["live_room"])), text(&held["seat"]));
    assert_eq!(view(&server, &bo).get("opener"), Some(&Value::Null));
    let ann = text(&server.post(OPERATOR, &format!("{path}/seats/st_1/link"), json!({"as_me": true})).ok()["token"]);
    assert_eq!(view(&server, &bo)["opener"], "st_1");

    server.post(&ann, "/v1/room/remove", json!({"seat": "st_2"})).ok();
    join(&server, &text(&held["invite"]), "Bo").refused(401, "unauthorized");
    join(&server, &text(&links(&server, &ann)["invite"]), "Cy").ok();
    server.assert_sound();
}

#[test]
fn an_ended_rooms_tokens_are_still_revoked_and_its_links_replaced() {
    let server = TestServer::start(UNPACED);
    let (room, rotate) = (TestRoom::open(&server), json!({"rotate": true}));
    let (path, cy) = (format!("/v1/rooms/{}", room.id), text(&join(&server, &room.invite, "Cy").ok()["token"]));
    let lent = links(&server, &room.ann);
    server.post(&room.ann, "/v1/room/finish", json!({})).ok();
    let history = log(&server, &room.ann);
    // Each of these tokens has a feed open, which the request must close.
    let revokes = |token: &str, request: &dyn Fn() -> HttpReply| {
        let mut feed = FeedFollower::open(&server, token);
        let answer = request().ok();
        server.get(token, "/v1/room/events").refused(401, "unauthorized");
        assert_eq!(feed.event(), None);
        answer
    };
    server.post(&room.bo, "/v1/room/invite", rotate.clone()).refused(403, "not_allowed");
    server.post(&room.bo, "/v1/room/remove", json!({"seat": "st_3"})).refused(403, "not_allowed");

    let replace = || keyed(&server, &room.ann, "/v1/room/invite", "k", rotate.clone());
    let owners = revokes(&room.watcher, &replace);
    assert_eq!(replace().ok(), owners);
    server.post(&room.ann, "/v1/room/invite", json!({})).refused(409, "room_closed");
    assert_refused(&server, &lent);
    let replace = || server.post(OPERATOR, &format!("{path}/invite"), rotate.clone());
    let hosted = revokes(&text(&owners["watch_token"]), &replace);
    assert_working(&server, &hosted);

    revokes(&room.bo, &|| server.post(&room.ann, "/v1/room/remove", json!({"seat": "st_2"})));
    assert_refused(&server, &hosted);
    let relinked = revokes(&cy, &|| server.post(OPERATOR, &format!("{path}/seats/st_3/link"), json!({})));
    revokes(&text(&relinked["token"]), &|| delete(&server, OPERATOR, &format!("{path}/seats/st_3")));
    assert_eq!(log(&server, &room.ann), history);
    server.assert_sound();
}
