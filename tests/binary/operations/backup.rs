use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use super::{database, finished_root, metric, open_room, rows, succeeds};
use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says, column},
    eventually, text,
};

const BOTS: &str = "[bots.a]\n[bots.b]\n[bots.c]\n";

/// Takes a backup while the server runs, and goes on as a server that was restored from it.
fn become_a_copy(server: &mut TestServer) {
    fs::remove_file(server.home.path().join("backup")).ok();
    succeeds(server, &["backup", "backup"]);
    server.replace_data(|server| drop(succeeds(server, &["restore", "backup"])));
}

fn release(server: &TestServer, id: &str) -> Value {
    server.post(OPERATOR, &format!("/v1/assignments/{id}/release"), json!({})).ok()
}

#[track_caller]
fn assert_held(server: &TestServer, id: &str) {
    assert_has(&server.record(id), json!({"outcome": null, "waiting_on": {"kind": "held", "deadline": null}}));
}

fn held(server: &TestServer) -> Vec<String> {
    column(&server.get(OPERATOR, "/v1/roots?held=true").ok()["roots"], "id")
}

#[track_caller]
fn refusal(server: &TestServer, args: &[&str]) -> String {
    let output = server.run(args);
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_copy_holds_unfinished_work_through_restarts_until_it_is_released_or_cancelled() {
    let mut server = TestServer::start(BOTS);
    let done = finished_root(&server);
    let (lead, child) = server.delegate("a", "b", "Count the stock");
    server.claim("b");
    let queued = server.ask("a", "Send the invoices");
    let room = open_room(&server);
    become_a_copy(&mut server);

    for _ in 0..2 {
        [&lead, &child, &queued].into_iter().for_each(|id| assert_held(&server, id));
        ["a", "b"].into_iter().for_each(|bot| server.assert_idle(bot));
        assert_eq!((held(&server), metric(&server, "held")), (vec![queued.clone(), lead.clone()], 2.0));
        server.restart();
    }
    assert_has(&server.record(&done), json!({"result": "Done", "waiting_on": null}));
    assert_says(&succeeds(&server, &["replay", &lead]), "is held");

    // It shares its thread with what is held.
    let fresh = server.ask("a", "Something new");
    let turn = server.claim("a");
    assert_eq!(turn["assignment_id"], fresh);
    server.complete(&turn, "New");
    server.post(&text(&room["token"]), "/v1/room/say", json!({"text": "Still here", "to": "room"})).ok();

    server.post(OPERATOR, &format!("/v1/assignments/{queued}/cancel"), json!({})).ok();
    assert_eq!(release(&server, &lead), release(&server, &lead));
    assert_eq!(held(&server), [""; 0]);
    server.restart();
    let rerun = server.claim("b");
    assert_has(&rerun, json!({"assignment_id": child, "kind": "rerun"}));
    server.complete(&rerun, "Twelve");
    server.complete(&server.claim("a"), "There are twelve");
    assert_has(&server.record(&lead), json!({"result": "There are twelve"}));
    server.assert_idle("a");
    server.assert_sound();
}

#[test]
fn held_work_runs_out_no_clock_and_takes_no_new_message_or_request() {
    let mut server = TestServer::start(BOTS);
    let brief = "Work out what the whole of last quarter's stock is worth";
    let (_, leader) = server.delegate("a", "b", brief);
    let asking = server.ask("c", "Book a table");
    server.complete(&server.claim("c"), "NEEDS INPUT: For how many?");
    assert_has(&server.record(&asking), json!({"status": "needs_input"}));
    become_a_copy(&mut server);

    let (_, same) = server.delegate("a", "b", brief);
    assert_eq!(server.claim("b")["assignment_id"], same);
    let message = server.ask("c", "Also order flowers");
    assert_ne!(message, asking);
    server.reply_to(&asking, json!({"text": "Four"})).ok();

    // The new message never starts, so its end shows that the clock has come round.
    server.reload(&format!("{BOTS}[limits]\nqueue = \"1s\"")).ok();
    assert_has(&server.await_end(&message), json!({"outcome": "expired"}));
    assert_held(&server, &leader);
    assert_held(&server, &asking);
    server.assert_sound();
}

#[test]
fn what_a_backup_owes_or_waits_for_begins_held() {
    let mut server = TestServer::start(BOTS);
    server.ask("a", "Watch for the delivery");
    let turn = server.claim("a");
    assert_has(&server.in_turn(&turn, "tools/wait_until", json!({"signal": "delivered"})).ok(), json!({"ok": true}));
    server.complete(&turn, "Watching");
    // As if the backup had been taken between a commit that owes a root and the one that begins it.
    let (model, owed) = (server.record(&text(&turn["root_id"])), "as_01MAQJ8H6ZV6YTGGZ205ETD226");
    let root = json!({"origin": model["origin"], "requester": model["requester"], "assignee": model["assignee"],
        "brief": "Pay the bill", "mode": "work"});
    let body = json!({"kind": "root", "id": owed, "root": root}).to_string();
    database(&server).execute("INSERT INTO outbox VALUES (NULL, ?, ?)", [owed, &body]).unwrap();
    become_a_copy(&mut server);
    assert_held(&server, owed);

    let before = held(&server);
    server.post(OPERATOR, "/v1/signals/delivered", json!({}));
    let woken = eventually(|| held(&server).into_iter().find(|root| !before.contains(root)));
    assert_held(&server, &woken);
    server.assert_idle("a");

    // A copy of a copy holds the same, and no more.
    become_a_copy(&mut server);
    assert_eq!(held(&server).len(), 2);
    assert_says(&succeeds(&server, &["release", "--all"]), &woken);
    server.claim("a");
    assert_eq!(rows(&server, "held_roots") + rows(&server, "backup"), 0);
    server.assert_sound();
}

#[test]
fn neither_command_replaces_anything_or_takes_a_file_that_is_not_whole() {
    let mut server = TestServer::start(BOTS);
    finished_root(&server);
    server.kill();
    succeeds(&server, &["backup", "my backup's.db"]);
    let home = server.home.path();
    let whole = fs::read(home.join("my backup's.db")).unwrap();
    assert_eq!(home.join("my backup's.db").metadata().unwrap().permissions().mode() & 0o077, 0);
    assert_says(&refusal(&server, &["backup", "my backup's.db"]), "exists");
    assert_says(&refusal(&server, &["backup", "other", "--data", "nowhere"]), "no Wardroom database");
    assert_says(&refusal(&server, &["restore", "my backup's.db"]), "not empty");
    assert_says(&refusal(&server, &["restore", "missing", "--data", "new"]), "No such file");

    let at = whole.windows(5).position(|bytes| bytes == b"Do it").unwrap();
    let edited = [&whole[..at], b"Do IT", &whole[at + 5..]].concat();
    let faulty: [(&[u8], &str); 4] = [
        (b"", "not a whole Wardroom backup"),
        (b"Some other file, of no great length", "not a whole Wardroom backup"),
        (&whole[..whole.len() / 2], "malformed"),
        (&edited, "does not match its hash"),
    ];
    for (bytes, cause) in faulty {
        fs::write(home.join("faulty"), bytes).unwrap();
        assert_says(&refusal(&server, &["restore", "faulty", "--data", "new"]), cause);
    }
    succeeds(&server, &["restore", "my backup's.db", "--data", "new"]);
    assert_says(&succeeds(&server, &["verify", "--data", "new"]), "1 stream");
    assert!(fs::read(home.join("my backup's.db")).unwrap() == whole);
}
