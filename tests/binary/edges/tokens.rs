//! Who may call what, and who may see whose work.

use std::{fs, path::Path};

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says},
    text,
};

#[test]
fn a_wrong_or_revoked_token_is_unauthorized() {
    let mut server = TestServer::start("[bots.a]");
    let (ann, id) = server.issue(json!({"kind": "person", "name": "ann"}));
    let namesake = server.person("ann");
    server.get(&ann, "/v1/roots").ok();
    server.revoke(&id);
    server.get(&ann, "/v1/roots").refused(401, "unauthorized");

    server.restart();
    for token in [&ann, &id, "", &OPERATOR[1..], &format!("{namesake}0")] {
        server.get(token, "/v1/roots").refused(401, "unauthorized");
    }
    server.get(&namesake, "/v1/roots").ok();
    let response = server.request(Method::GET, "wrong", "/v1/roots").send().unwrap();
    assert_eq!(response.headers()["www-authenticate"], "Bearer");
}

#[test]
fn each_kind_of_token_opens_only_its_own_routes() {
    let server = TestServer::start("[bots.a]\n[bots.b]");
    let (person, runtime) = (server.person("ann"), server.runtime_token("ci"));
    let (worker, _) = server.issue(json!({"kind": "worker", "name": "w", "bots": ["a"]}));
    server.ask("a", "Work");
    let turn = text(&server.claim("a")["token"]);
    for (path, others) in [
        ("/v1/tokens", &[&person, &runtime, &worker, &turn][..]),
        ("/v1/config/reload", &[&person, &runtime, &worker, &turn]),
        ("/v1/bots/a/messages", &[&runtime, &worker, &turn]),
        ("/v1/turns/claim", &[&person, &runtime, &turn]),
        ("/v1/jobs", &[&person, &worker, &turn]),
    ] {
        for token in others {
            server.post(token, path, json!({})).refused(403, "wrong_token_kind");
        }
    }
    let refusal = server.post(&worker, "/v1/turns/claim", json!({"bots": ["a", "b"]})).refused(403, "not_allowed");
    assert_says(&refusal, "b's turns");
}

#[test]
fn someone_elses_work_reads_as_if_it_did_not_exist() {
    let server = TestServer::start("[bots.a]");
    let (ann, bob) = (server.person("ann"), server.person("bob"));
    let (root, turn) = (server.begin(&ann, "a", "Private"), server.claim("a"));
    server.in_turn(&turn, "effects", json!({"label": "mail.send"})).ok();
    server.complete(&turn, "NEEDS INPUT: Which day?");
    let (thread, card) = (text(&turn["thread_id"]), text(&server.open_cards(&ann)[0]["id"]));

    for path in [
        format!("/v1/assignments/{root}"),
        format!("/v1/roots/{root}"),
        format!("/v1/roots/{root}?at=1"),
        format!("/v1/roots/{root}/events"),
        format!("/v1/threads/{thread}"),
        format!("/v1/cards/{card}"),
    ] {
        server.get(&bob, &path).refused(404, "not_found");
        server.get(&ann, &path).ok();
        server.get(OPERATOR, &path).ok();
    }
    for (path, body) in [
        (format!("/v1/assignments/{root}/answer"), json!({"text": "Monday"})),
        (format!("/v1/assignments/{root}/cancel"), json!({})),
        (format!("/v1/assignments/{root}/retry"), json!({})),
        (format!("/v1/threads/{thread}/stop"), json!({})),
        (format!("/v1/cards/{card}"), json!({"text": "Monday"})),
        ("/v1/bots/a/messages".into(), json!({"text": "Monday", "thread": thread})),
    ] {
        server.post(&bob, &path, body).refused(404, "not_found");
    }
    for list in ["roots", "cards", "effects"] {
        assert_has(&server.get(&bob, &format!("/v1/{list}")).ok(), json!({list: []}));
        assert_has(&server.get(&ann, &format!("/v1/{list}")).ok(), json!({list: [{"root_id": root}]}));
    }
    assert_has(&server.get(&bob, "/v1/roots?person=ann").ok(), json!({"roots": []}));
    server.get(&server.runtime_token("ann"), &format!("/v1/assignments/{root}")).refused(404, "not_found");
    assert_eq!(server.record(&root)["status"], "needs_input");
}

#[test]
fn a_turn_takes_its_own_token_or_its_workers() {
    let server = TestServer::start("[bots.a]");
    let [own, other] =
        ["w", "other"].map(|name| server.issue(json!({"kind": "worker", "name": name, "bots": ["a"]})).0);
    let [turn, sibling] = [(); 2].map(|()| {
        server.begin(OPERATOR, "a", "Work");
        server.post(&own, "/v1/turns/claim", json!({"bots": ["a"], "wait": 30})).ok()["turns"][0].take()
    });
    let progress = |token: &str| server.post(token, &format!("/v1/turns/{}/progress", text(&turn["id"])), json!({}));
    progress(&own).ok();
    progress(&text(&turn["token"])).ok();
    progress(&other).refused(404, "not_found");
    progress(&text(&sibling["token"])).refused(404, "not_found");
}

#[test]
fn no_token_is_stored_in_clear_even_in_a_kept_answer() {
    let mut server = TestServer::start("[bots.a]");
    let new = json!({"kind": "worker", "name": "findable-name", "bots": ["a"]});
    let worker = text(&server.post_keyed(OPERATOR, "/v1/tokens", "k", &new).ok()["token"]);
    let person = server.person("ann");
    server.post_keyed(&person, "/v1/bots/a/messages", "k", &json!({"text": "Work"})).ok();
    let claimed = server.post_keyed(&worker, "/v1/turns/claim", "k", &json!({"bots": ["a"], "wait": 30})).ok();
    let mut stored = server.get(OPERATOR, "/v1/tokens").ok().to_string();
    let listed = stored.len();
    server.kill();

    for file in server.data_files() {
        stored += &String::from_utf8_lossy(&fs::read(file).unwrap());
    }
    assert!(stored[listed..].contains("findable-name"), "the search cannot see what is stored");
    for token in [OPERATOR, &worker, &person, &text(&claimed["turns"][0]["token"])] {
        // Only the end of a token is sure to be secret.
        assert!(!stored.contains(&token[token.len() - 16..]), "{token} is in clear");
    }
}

#[test]
fn the_commands_rotate_a_token_and_say_what_became_of_its_work() {
    let server = TestServer::start("[bots.a]");
    let said = |args: &[&str]| String::from_utf8(server.run(args).stdout).unwrap();
    let (old, id) = server.issue(json!({"kind": "person", "name": "ann"}));
    let root = server.begin(&old, "a", "Work");
    let new = said(&["tokens", "create", "person", "ann", "--expires-in", "1h"]);
    assert!(server.get(OPERATOR, "/v1/tokens").ok()["tokens"][1]["expires_at"].is_string());

    assert_says(&said(&["tokens", "revoke", &id]), "Still going: 1 root.");
    assert_eq!(server.get(new.trim(), &format!("/v1/assignments/{root}")).ok()["status"], "queued");
    assert_says(&said(&["tokens", "revoke", &id, "--stop-work"]), "Ended: 1 root.");
    assert_eq!(server.record(&root)["outcome"], "refused");
}

#[test]
fn a_finished_turns_token_opens_nothing() {
    let server = TestServer::start("[bots.a]");
    server.ask("a", "Work");
    let turn = server.claim("a");
    let token = text(&turn["token"]);
    server.get(&token, "/v1/me").ok();
    server.complete(&turn, "Done");
    server.get(&token, "/v1/me").refused(401, "unauthorized");
    server.post(&token, "/v1/qr", json!({"text": "Hi"})).refused(401, "unauthorized");
}

#[test]
fn an_unreadable_row_refuses_only_its_own_token() {
    let mut server = TestServer::start("[bots.a]");
    let (ann, anns_id) = server.issue(json!({"kind": "person", "name": "ann"}));
    let bo = server.person("bo");
    server.kill();
    let database = rusqlite::Connection::open(server.data().join("wardroom.db")).unwrap();
    database.execute("UPDATE tokens SET grants = '{' WHERE id = ?", [&anns_id]).unwrap();
    server.boot();

    assert_eq!([&ann, &bo].map(|token| server.get(token, "/v1/me").0), [401, 200]);
    assert_eq!(server.get(OPERATOR, "/v1/tokens").ok()["tokens"].as_array().unwrap().len(), 1);
}

/// Replaces a stopped server's database with one of format 1 that has its tokens and trees, and runs `changes` on that.
fn rewrite_as_format_1(server: &TestServer, changes: &str) {
    let (current, rewritten) = (server.data().join("wardroom.db"), server.data().join("rewritten.db"));
    let database = rusqlite::Connection::open(&rewritten).unwrap();
    database.execute_batch(include_str!("../../../schema/migrations/0001_initial.sql")).unwrap();
    database.pragma_update(None, "user_version", 1).unwrap();
    database.execute("ATTACH ? AS newer", [current.to_str()]).unwrap();
    for table in ["tokens", "streams", "assignment_events", "roots", "assignments", "notices"] {
        let columns = "SELECT group_concat(name) FROM pragma_table_info(?, 'main')";
        let columns: String = database.query_row(columns, [table], |row| row.get(0)).unwrap();
        database.execute_batch(&format!("INSERT INTO main.{table} SELECT {columns} FROM newer.{table}")).unwrap();
    }
    database.execute_batch(changes).unwrap();
    database.close().unwrap();
    fs::rename(rewritten, current).unwrap();
}

#[test]
fn format_1_keeps_its_revocations_and_signs_its_browsers_out() {
    let mut server = TestServer::start("[bots.a]");
    let (ann, anns_id) = server.issue(json!({"kind": "person", "name": "ann"}));
    let (browser, _) = server.issue(json!({"kind": "operator", "name": "browser"}));
    let namesake = server.person("ann");
    let (_, damaged) = server.issue(json!({"kind": "person", "name": "bo"}));
    let [anns, browsers] = [&ann, &browser].map(|token| server.begin(token, "a", "Work"));
    server.kill();
    // As format 1 left it, had it crashed between a revocation and the end of that token's work.
    let changes = format!(
        "UPDATE tokens SET grants = '{{' WHERE id = '{damaged}';
         UPDATE tokens SET revoked_at = created_at WHERE id = '{anns_id}'"
    );
    rewrite_as_format_1(&server, &changes);
    server.boot();

    assert_eq!([&ann, &browser, &namesake].map(|token| server.get(token, "/v1/me").0), [401, 401, 200]);
    assert_eq!(server.record(&anns)["outcome"], "refused");
    assert_eq!(server.record(&browsers)["status"], "queued");
}

#[test]
fn format_1_is_read_backed_up_and_restored_without_a_server() {
    let server = TestServer::start("");
    let (home, stored) = (server.home.path(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-1"));
    let held: Value = serde_json::from_slice(&fs::read(stored.join("contents.json")).unwrap()).unwrap();
    fs::create_dir(home.join("old")).unwrap();
    fs::copy(stored.join("wardroom.db"), home.join("old/wardroom.db")).unwrap();
    for args in [
        &["verify", "--data", "old"][..],
        &["replay", &text(&held["live_root"]), "--data", "old"],
        &["replay", &text(&held["live_room"]), "--data", "old"],
        &["backup", "copy.db", "--data", "old"],
        &["restore", "copy.db", "--data", "restored"],
        &["verify", "--data", "restored"],
    ] {
        let output = server.run(args);
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    }
    assert!(fs::read(home.join("old/wardroom.db")).unwrap() == fs::read(stored.join("wardroom.db")).unwrap());
}
