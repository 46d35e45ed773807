//! What becomes of a room's bots when the access of whoever opened it ends.

use super::{follower::view, hosting::delete, *};
use crate::support::eventually;

fn start() -> TestServer {
    TestServer::start(&format!("[bots.ops]\n{UNPACED}"))
}

/// A new token of Eve's, and its id.
fn eve(server: &TestServer) -> (String, String) {
    server.issue(json!({"kind": "person", "name": "Eve"}))
}

fn browser(server: &TestServer, token: &str) -> String {
    text(&server.post("", "/v1/signin", json!({"token": token})).ok()["token"])
}

/// Opens a room in which `ops` sits. Gives its path and its first seat's token.
fn open(server: &TestServer, token: &str, as_me: bool) -> (String, String) {
    let new = json!({"goal": "Picnic", "name": "Eve", "seats": 2, "as_me": as_me});
    let opened = server.post(token, "/v1/rooms", new).ok();
    let seat = text(&opened["token"]);
    server.post(&seat, "/v1/room/bots", json!({"bot": "ops"})).ok();
    (format!("/v1/rooms/{}", text(&opened["room_id"])), seat)
}

/// The level at which a seat's line runs, or null if it gets no turn.
#[track_caller]
fn level(server: &TestServer, seat: &str) -> Value {
    let is_quiet = || view(server, seat)["bots"]["turns"] == json!([]);
    eventually(|| is_quiet().then_some(()));
    say(server, seat, "room", "@ops do it");
    if is_quiet() {
        return Value::Null;
    }
    let turn = server.claim("ops");
    server.complete(&turn, "Done.");
    turn["level"].clone()
}

#[test]
fn stopping_a_tokens_work_ends_its_seats_work_and_makes_the_seat_a_guests() {
    let server = start();
    let ((leaked, id), (fresh, _)) = (eve(&server), eve(&server));
    let (path, seat) = open(&server, &leaked, true);
    say(&server, &seat, "room", "@ops pay the bill");
    say(&server, &seat, "room", "@ops pay it again");
    let running = text(&server.claim("ops")["assignment_id"]);

    let revoked = delete(&server, OPERATOR, &format!("/v1/tokens/{id}?stop_work=true")).ok();
    assert_eq!(revoked["ended"]["roots"], 1);
    assert_eq!(server.await_end(&running)["outcome"], "refused");
    assert_eq!(level(&server, &seat), "ask");
    assert_eq!(view(&server, &seat)["opener"], Value::Null);

    let again = server.post(&fresh, &format!("{path}/seats/st_1/link"), json!({"as_me": true})).ok();
    assert_eq!(level(&server, &text(&again["token"])), "full");
    server.assert_sound();
}

#[test]
fn a_claim_outlasts_a_rotation_and_no_seat_reaches_a_bot_after_the_last_token() {
    let mut server = start();
    let (old, old_id) = eve(&server);
    let rooms = [open(&server, &old, true), open(&server, &browser(&server, &old), true), open(&server, &old, false)];
    let levels = |server: &TestServer| Value::from_iter(rooms.iter().map(|(_, seat)| level(server, seat)));
    let (_, new_id) = eve(&server);
    server.revoke(&old_id);
    server.restart();
    assert_eq!(levels(&server), json!(["full", "full", "ask"]));

    say(&server, &rooms[2].1, "room", "@ops get cake");
    let guests = text(&server.claim("ops")["assignment_id"]);
    server.revoke(&new_id);
    assert_eq!(server.await_end(&guests)["outcome"], "refused");
    assert_eq!(server.get(OPERATOR, &rooms[0].0).ok()["state"]["room"]["opener"], Value::Null);
    assert_eq!(levels(&server), json!([null, null, null]));
    eve(&server);
    assert_eq!(levels(&server), json!(["ask", "ask", "ask"]));
    server.assert_sound();
}

#[test]
fn a_claim_ends_when_its_token_expires_and_a_later_token_does_not_renew_it() {
    let server = start();
    let (brief, _) = server.issue(json!({"kind": "person", "name": "Eve", "expires_in": "2s"}));
    let [(_, asked), (_, untouched)] = [(); 2].map(|()| open(&server, &brief, true));
    eventually(|| (server.get(&brief, "/v1/me").0 == 401).then_some(()));
    assert_eq!(level(&server, &asked), Value::Null);
    eve(&server);
    // The claim is dropped even though the first command to meet it is refused.
    server.post(&untouched, "/v1/room/bots", json!({"bot": "nobody"})).refused(404, "unknown_bot");
    assert_eq!(level(&server, &untouched), "ask");
}

#[test]
fn a_claim_ends_when_its_browser_signs_out_or_its_admin_token_is_replaced() {
    let mut server = start();
    let eves = browser(&server, &eve(&server).0);
    let [eves_seat, by_admin, by_browser] =
        [&eves, OPERATOR, &browser(&server, OPERATOR)].map(|token| open(&server, token, true).1);
    server.post(&eves, "/v1/signout", json!({})).ok();
    assert_eq!([&eves_seat, &by_admin, &by_browser].map(|seat| level(&server, seat)), ["ask", "full", "full"]);

    server.restart_with(|command| command.env("WARDROOM_ADMIN_TOKEN", "the-operators-next-token"));
    assert_eq!([&by_admin, &by_browser].map(|seat| view(&server, seat)["opener"].is_null()), [true, true]);
}
