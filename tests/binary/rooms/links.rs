//! Invitations, tickets, new links, and what becomes of a seat's tokens when it goes.

use super::{
    follower::{FeedFollower, view},
    hosting::{delete, on_disk},
    *,
};
use crate::support::checks::assert_has;

#[test]
fn a_backend_seats_someone_once_under_its_own_name_for_them() {
    let server = TestServer::start("public_url = 'https://rooms.example.org/r/'");
    let room = TestRoom::open(&server);
    let (path, cy) = (format!("/v1/rooms/{}/seats", room.id), json!({"name": "Cy", "ref": "user-9"}));
    let seated = keyed(&server, OPERATOR, &path, "k", cy.clone()).ok();
    assert_eq!(keyed(&server, OPERATOR, &path, "k", cy.clone()).ok(), seated);
    assert_eq!(seated["url"], format!("https://rooms.example.org/r/#seat={}", text(&seated["token"])));
    server.post(OPERATOR, &path, cy).refused(409, "room_full");
    let hosted = server.get(OPERATOR, &format!("/v1/rooms/{}", room.id)).ok();
    assert_eq!(hosted["seat_refs"], json!([{"seat": "st_3", "ref": "user-9"}]));
    assert!(!json!([view(&server, &room.bo), log(&server, &room.bo)]).to_string().contains("user-9"));
}

#[test]
fn a_removed_seat_loses_its_feed_its_vault_and_the_invitations_that_it_made() {
    let server = TestServer::start(UNPACED);
    let room = TestRoom::open(&server);
    let lent = server.post(&room.bo, "/v1/room/invite", json!({})).ok();
    assert_eq!(server.post(&room.bo, "/v1/room/invite", json!({})).ok(), lent);
    let preview = || HttpReply::of(guest(&server, "/v1/room/preview").json(&json!({"invite": lent["invite"]})));
    assert_has(&preview().ok(), json!({"goal": "Dinner on Friday", "names": ["Ann", "Bo"], "open_seats": 1}));
    say(&server, &room.bo, "private", "a thought of Bo's");
    let mut feeds = [&room.bo, &text(&lent["watch_token"])].map(|token| FeedFollower::open(&server, token));
    let mut owner = FeedFollower::open(&server, &room.ann);

    server.post(&room.bo, "/v1/room/remove", json!({"seat": "st_1"})).refused(403, "not_allowed");
    server.post(&room.ann, "/v1/room/remove", json!({"seat": "st_2"})).ok();
    assert_eq!(feeds.each_mut().map(FeedFollower::event), [None, None]);
    owner.delta();
    assert_eq!(each(&owner.state["room"]["seats"], "label"), json!(["Ann", "", ""]));
    assert!(!on_disk(&server, "a thought of Bo's"));
    preview().refused(401, "unauthorized");
    server.post(&room.bo, "/v1/room/say", json!({"text": "Hi"})).refused(401, "unauthorized");
    delete(&server, OPERATOR, &format!("/v1/rooms/{}/seats/st_2", room.id)).refused(404, "not_found");
    server.assert_sound();
}

#[test]
fn a_new_link_revokes_the_old_and_erases_the_vault_unless_the_operator_keeps_it() {
    let server = TestServer::start(UNPACED);
    let shop = server.person("Shop");
    let opened = server.post(&shop, "/v1/rooms", json!({"goal": "Lunch", "name": "Ann", "seats": 2})).ok();
    let (old, path) = (text(&opened["token"]), format!("/v1/rooms/{}/seats/st_1/link", text(&opened["room_id"])));
    say(&server, &old, "private", "for me alone");
    let mut feed = FeedFollower::open(&server, &old);

    server.post(&shop, &path, json!({"keep_vault": true})).refused(403, "not_allowed");
    let kept = text(&server.post(OPERATOR, &path, json!({"keep_vault": true})).ok()["token"]);
    assert_eq!(feed.event(), None);
    assert_eq!(view(&server, &kept)["mine"]["feed"][0]["text"], "for me alone");
    let fresh = text(&server.post(&shop, &path, json!({})).ok()["token"]);
    assert_has(&view(&server, &fresh), json!({"mine": {"feed": []}, "begin": {"open_seats": 1}}));
    for revoked in [old, kept] {
        server.get(&revoked, "/v1/feed").refused(401, "unauthorized");
    }
    server.assert_sound();
}

#[test]
fn a_ticket_opens_its_own_feed_and_nothing_else() {
    let server = TestServer::start(UNPACED);
    let room = TestRoom::open(&server);
    let issued = server.post(&room.bo, "/v1/feed/tickets", json!({})).ok();
    let bare = |url: String| reqwest::blocking::Client::builder().no_proxy().build().unwrap().get(url);
    let mut feed = FeedFollower::of(bare(text(&issued["url"])));
    feed.event();
    assert_eq!(each(&feed.state["room"]["seats"], "you"), json!([false, true, false]));

    server.get(&text(&issued["ticket"]), "/v1/room/events").refused(401, "unauthorized");
    HttpReply::of(bare(format!("{}/v1/feed?ticket={}", server.url, room.bo))).refused(401, "unauthorized");
    server.post(&room.bo, "/v1/room/leave", json!({})).ok();
    assert_eq!(feed.event(), None);
    HttpReply::of(bare(text(&issued["url"]))).refused(401, "unauthorized");
}

#[test]
fn a_new_link_revokes_the_tokens_of_the_seats_devices_until_they_are_approved_again() {
    let server = TestServer::start(UNPACED);
    let room = TestRoom::open(&server);
    server.post(&room.bo, "/v1/room/decide", room.charter(true)).ok();
    let fridge = json!({"template": "device", "label": "Fridge", "fields": [{"id": "heat", "threshold": 8}]});
    server.post(&room.bo, "/v1/room/devices", fridge).ok();
    let manifest = json!({"manifest": view(&server, &room.bo)["devices"][0]["manifest"]});
    let approve =
        |seat: &str| text(&server.post(seat, "/v1/room/devices/dv_1/approve", manifest.clone()).ok()["token"]);
    let report =
        |device: &str| server.post(device, "/v1/room/devices/dv_1/readings", json!({"field": "heat", "value": 1}));
    let relink =
        |seat: &str| server.post(OPERATOR, &format!("/v1/rooms/{}/seats/{seat}/link", room.id), json!({})).ok();
    let device = approve(&room.bo);
    relink("st_1");
    report(&device).ok();

    let bo = text(&relink("st_2")["token"]);
    report(&device).refused(401, "unauthorized");
    report(&approve(&bo)).ok();
    server.assert_sound();
}
