use serde_json::json;

use super::{database, finished_root, open_room, rows};
use crate::support::{OPERATOR, TestServer, checks::assert_has, eventually, text};

const BOTS: &str = "[bots.a]\n[bots.b]\n[limits]\nseat_rate = 0\n";
const BRIEFLY: &str = "[retention]\nkeep = \"1ms\"\n";

fn is_stored(server: &TestServer, stream: &str) -> bool {
    rows(server, &format!("streams WHERE id = '{stream}'")) == 1
}

fn await_pruning(server: &TestServer, stream: &str) {
    eventually(|| (!is_stored(server, stream) && rows(server, "pruned") == 0).then_some(()));
}

#[test]
fn only_what_has_finished_is_pruned_and_only_once_that_is_asked_for() {
    let mut server = TestServer::start(BOTS);
    let doubted = server.begin(OPERATOR, "a", "Send the mail");
    let effect = server.in_turn(&server.claim("a"), "effects", json!({"label": "mail", "args": {}})).ok();
    server.restart_without_workers();
    server.post(OPERATOR, &format!("/v1/assignments/{doubted}/retry"), json!({})).ok();
    let retry = server.claim("a");
    server.complete(&retry, "Checked");

    let waiting = server.begin(OPERATOR, "a", "Watch for it");
    let turn = server.claim("a");
    server.in_turn(&turn, "tools/wait_until", json!({"signal": "delivered"})).ok();
    server.complete(&turn, "Watching");

    let runtime = server.runtime_token("shop");
    server.post(&runtime, "/v1/jobs", json!({"bot_ids": ["a"], "message": "Count"})).ok();
    let unread = server.claim("a");
    server.complete(&unread, "Twelve");

    let (live, open, ended) = (server.ask("b", "Wait here"), open_room(&server), open_room(&server));
    let (seat, gone) = (text(&ended["token"]), text(&ended["room_id"]));
    // More events than go in one commit.
    for n in 0..510 {
        server.post(&seat, "/v1/room/say", json!({"text": format!("Line {n}"), "to": "room"})).ok();
    }
    server.post(&seat, "/v1/room/finish", json!({})).ok();
    let done = finished_root(&server);
    server.reload(&format!("{BOTS}[retention]\nkeep = \"1d\"")).ok();
    server.restart_without_workers();
    assert!(is_stored(&server, &done) && is_stored(&server, &gone));

    server.reload(&format!("{BOTS}{BRIEFLY}")).ok();
    await_pruning(&server, &done);
    await_pruning(&server, &gone);
    server.get(OPERATOR, &format!("/v1/assignments/{done}")).refused(404, "not_found");
    server.get(&seat, "/v1/room/events").refused(401, "unauthorized");
    assert_eq!(rows(&server, &format!("room_events WHERE stream = '{gone}'")), 0);
    let (retry, unread) = (text(&retry["root_id"]), text(&unread["root_id"]));
    for spared in [&doubted, &retry, &waiting, &unread, &live, &text(&open["room_id"])] {
        assert!(is_stored(&server, spared), "{spared} has gone");
    }
    server.assert_sound();

    let resolution = json!({"result": "accepted", "why": "It is in the sent folder"});
    server.post(OPERATOR, &format!("/v1/effects/{}/resolve", text(&effect["id"])), resolution).ok();
    await_pruning(&server, &retry);
    assert!(!is_stored(&server, &doubted));
    server.restart_without_workers();
    assert_eq!(server.claim("b")["root_id"], live);
    server.assert_sound();
}

#[test]
fn a_root_stays_while_its_notice_is_owed() {
    // It takes connections and never answers.
    let receiver = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let notify = format!("[notify]\nurl = \"http://{}\"\nsecret_env = \"UNSET\"\n", receiver.local_addr().unwrap());
    let server = TestServer::start(&format!("{BOTS}{notify}"));
    let (posted, owed) = (finished_root(&server), finished_root(&server));
    database(&server).execute("INSERT OR REPLACE INTO notices_posted VALUES (1, 1)", []).unwrap();
    server.reload(&format!("{BOTS}{notify}{BRIEFLY}")).ok();
    await_pruning(&server, &posted);
    assert!(is_stored(&server, &owed));
    assert_has(&server.get(OPERATOR, "/v1/notices").ok(), json!({"notices": [{"seq": 2, "root_id": owed}]}));
    server.assert_sound();
}

#[test]
fn idempotency_keys_go_after_seven_days_without_retention() {
    let mut server = TestServer::start(BOTS);
    let send = |server: &TestServer, key| {
        server.post_keyed(OPERATOR, "/v1/bots/a/messages", key, &json!({"text": "Hello", "thread": "new"})).ok()
    };
    let age = |server: &TestServer, hours: i64| {
        database(server).execute("UPDATE idempotency SET at = at - ?", [hours * 3_600_000]).unwrap()
    };
    let old = send(&server, "old");
    age(&server, 2);
    let young = send(&server, "young");
    age(&server, 7 * 24 - 1);
    server.restart();
    eventually(|| (rows(&server, "idempotency") == 1).then_some(()));
    assert_eq!(send(&server, "young"), young);
    assert_ne!(send(&server, "old"), old);
}
