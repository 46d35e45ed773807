//! What still works on a disk that is full, whether Wardroom or another program filled it.

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};

use super::{metric, open_room};
use crate::support::{
    HttpReply, OPERATOR, TestServer,
    checks::{assert_has, assert_says},
    eventually,
    small_disk::SmallDisk,
    text,
};

const CONFIG: &str = "bots.a.slots = 24\nbots.idle = {}\nlimits.seat_rate = 0\nlimits.worker_lease = \"10m\"";
const MIB: f64 = (1 << 20) as f64;

/// Sends the largest messages to a bot that has no worker. Gives the first refusal, and the ids of the work before it.
fn post_until_refused(server: &TestServer, token: &str) -> (HttpReply, Vec<String>) {
    let mut ids = Vec::new();
    loop {
        let words = format!("{} {}", ids.len(), "word ".repeat(13_000));
        match server.post(token, "/v1/bots/idle/messages", json!({"text": words, "thread": "new"})) {
            HttpReply(200, accepted) => ids.push(text(&accepted["id"])),
            refused => return (refused, ids),
        }
        assert!(ids.len() < 2000, "nothing was refused");
    }
}

fn running_turns(server: &TestServer, token: &str, count: usize) -> Vec<Value> {
    for n in 0..count {
        server.begin(token, "a", &format!("Job {n}"));
    }
    server.ready("a")
}

fn end_with_largest_result(server: &TestServer, turn: &Value) -> HttpReply {
    let mut result = format!("{} {}", turn["id"], "word ".repeat(53_000));
    result.truncate(256 << 10);
    server.in_turn(turn, "end", json!({"kind": "completed", "text": result}))
}

fn delete_room(server: &TestServer, room: &Value) {
    HttpReply::of(server.request(Method::DELETE, OPERATOR, &format!("/v1/rooms/{}", text(&room["room_id"])))).ok();
}

fn await_warning(server: &TestServer, warning: Value) {
    eventually(|| {
        Some(server.get(OPERATOR, "/readyz")).filter(|ready| ready.0 == 200 && ready.1["warning"] == warning)
    });
}

#[test]
fn one_person_cannot_fill_a_small_disk() {
    let mut server = TestServer::start(CONFIG);
    let Some(disk) = SmallDisk::mount(&mut server, 16) else { return };
    let (ann, bob) = (server.person("Ann"), server.person("Bob"));
    let turns = running_turns(&server, &ann, 2);

    let (refused, accepted) = post_until_refused(&server, &ann);
    refused.refused(409, "storage_quota");
    assert!(accepted.len() * 65_000 > 8 << 20, "only {} messages fit", accepted.len());
    for turn in &turns {
        end_with_largest_result(&server, turn).ok();
    }
    let root = server.begin(&bob, "a", "Mine");
    server.complete(&server.claim("a"), "Done");
    assert_eq!(server.record(&root)["outcome"], "done");
    disk.assert_sound();
}

#[test]
fn a_disk_that_work_has_filled_lets_turns_end_and_recovers_through_retention() {
    let mut server = TestServer::start(CONFIG);
    let Some(disk) = SmallDisk::mount(&mut server, 16) else { return };
    let turns = running_turns(&server, OPERATOR, 6);
    let queued = server.begin(OPERATOR, "a", "Not yet started");

    let (refused, accepted) = post_until_refused(&server, OPERATOR);
    refused.refused(503, "disk_full");
    for turn in &turns {
        end_with_largest_result(&server, turn).ok();
    }
    await_warning(&server, json!("disk_full"));
    assert_eq!(metric(&server, "disk_room_bytes"), 0.0);
    eventually(|| server.log().contains("new work is refused").then_some(()));
    server.assert_idle("a");

    disk.boot(&mut server);
    for id in &accepted[..60] {
        server.post(OPERATOR, &format!("/v1/assignments/{id}/cancel"), json!({})).ok();
    }
    server.reload(&format!("{CONFIG}\nretention.keep = \"1ms\"")).ok();
    assert_eq!(server.claim("a")["root_id"], queued);
    await_warning(&server, Value::Null);
    server.begin(OPERATOR, "a", "After");
    eventually(|| server.log().contains("room for new work again").then_some(()));
    disk.assert_sound();
}

#[test]
fn a_disk_that_another_program_keeps_filling_takes_all_that_cannot_wait() {
    let mut server = TestServer::start(CONFIG);
    let Some(disk) = SmallDisk::mount(&mut server, 96) else { return };
    let turns = running_turns(&server, OPERATOR, 6);
    let effect = server.in_turn(&turns[0], "effects", json!({"label": "mail", "args": {}})).ok();
    let (room, queued) = (open_room(&server), server.ask("idle", "Later"));
    let (_, token_id) = server.issue(json!({"kind": "person", "name": "Ann"}));
    let message = json!({"text": "Once", "thread": "new"});
    let first = server.post_keyed(OPERATOR, "/v1/bots/idle/messages", "key", &message).ok();

    disk.fill();
    await_warning(&server, json!("disk_full"));
    server.post(OPERATOR, "/v1/bots/idle/messages", message.clone()).refused(503, "disk_full");
    server.post(&text(&room["token"]), "/v1/room/say", json!({"text": "Hi"})).refused(503, "disk_full");
    assert_eq!(server.post_keyed(OPERATOR, "/v1/bots/idle/messages", "key", &message).ok(), first);
    server.in_turn(&turns[0], &format!("effects/{}", text(&effect["id"])), json!({"result": "accepted"})).ok();
    for turn in &turns[..3] {
        disk.fill();
        end_with_largest_result(&server, turn).ok();
    }
    disk.fill();
    server.post(OPERATOR, &format!("/v1/assignments/{queued}/cancel"), json!({})).ok();
    server.revoke(&token_id);
    delete_room(&server, &room);

    // It boots after a crash, and after a stop that gave the log's space away.
    disk.fill();
    disk.boot(&mut server);
    server.send_signal("TERM");
    assert!(server.await_exit().success());
    fs::remove_file(disk.path("data/server.url")).unwrap();
    disk.fill();
    disk.boot(&mut server);
    assert_has(&server.record(&text(&turns[2]["root_id"])), json!({"outcome": "done"}));
    assert!(metric(&server, "disk_reserve_bytes") < 12.0 * MIB);

    disk.free();
    eventually(|| (metric(&server, "disk_reserve_bytes") == 12.0 * MIB).then_some(()));
    server.begin(OPERATOR, "idle", "After");
    assert_says(&server.log(), "new work is refused");
    disk.assert_sound();
}

#[test]
fn more_results_than_the_reserve_holds_leave_room_to_cancel_delete_and_boot() {
    let mut server = TestServer::start(CONFIG);
    let Some(disk) = SmallDisk::mount(&mut server, 32) else { return };
    let (turns, room) = (running_turns(&server, OPERATOR, 24), open_room(&server));
    disk.fill();
    let ended = turns.iter().filter(|turn| end_with_largest_result(&server, turn).0 == 200).count();
    assert!((8..16).contains(&ended), "{ended} turns ended");
    server.get(OPERATOR, "/readyz").refused(503, "storage_failed");

    disk.fill();
    server.post(OPERATOR, &format!("/v1/assignments/{}/cancel", text(&turns[23]["root_id"])), json!({})).ok();
    // Small writes then use up their part too.
    let effect = |n| json!({"label": "mail", "args": {"n": n, "text": "x".repeat(6000)}});
    let mut effects = (0..500).map(|n| server.in_turn(&turns[22], "effects", effect(n)));
    effects.find(|reply| reply.0 != 200).unwrap().refused(503, "storage_failed");
    delete_room(&server, &room);
    disk.fill();
    disk.boot(&mut server);
    assert!(!server.log().contains("a checkpoint failed"), "{}", server.log());
    disk.free();
    await_warning(&server, Value::Null);
    end_with_largest_result(&server, &turns[21]).ok();
    disk.assert_sound();
}

#[test]
fn a_boot_that_cannot_reconcile_still_deletes_and_goes_on_once_there_is_room() {
    let mut server = TestServer::start(CONFIG);
    let Some(disk) = SmallDisk::mount(&mut server, 16) else { return };
    let (turns, room) = (running_turns(&server, OPERATOR, 24), open_room(&server));
    // A boot logs an event for each.
    for _ in 0..1500 {
        server.begin(OPERATOR, "idle", "Wait");
    }
    disk.fill();
    let effect = |n| json!({"label": "mail", "args": {"n": n, "text": "x".repeat(1000)}});
    let mut effects = (0..5000).map(|n| server.in_turn(&turns[0], "effects", effect(n)));
    effects.find(|reply| reply.0 != 200).unwrap().refused(503, "storage_failed");
    disk.boot(&mut server);
    assert_says(&server.log(), "no work goes on until it has room");
    delete_room(&server, &room);
    disk.free();
    server.lapse_leases();
    assert_eq!(server.claim("a")["kind"], "rerun");
    assert_eq!(server.await_end(&text(&turns[0]["root_id"]))["outcome"], "interrupted");
    disk.assert_sound();
}

#[test]
fn a_room_with_more_tokens_than_one_commit_could_delete_is_deleted() {
    let mut server = TestServer::start(CONFIG);
    let Some(disk) = SmallDisk::mount(&mut server, 4) else { return };
    let room = open_room(&server);
    let path = format!("/v1/rooms/{}/invite", text(&room["room_id"]));
    let (mut last, mut reply) = (Value::Null, server.post(OPERATOR, &path, json!({})));
    while reply.0 == 200 {
        (last, reply) = (reply.1, server.post(OPERATOR, &path, json!({})));
    }
    reply.refused(503, "disk_full");
    disk.fill();
    delete_room(&server, &room);
    server.get(&text(&last["watch_token"]), "/v1/room/events").refused(401, "unauthorized");
    disk.free();
    disk.assert_sound();
}

#[test]
fn a_room_that_is_larger_than_the_reserve_is_deleted_and_overwritten() {
    let mut server = TestServer::start(CONFIG);
    let Some(disk) = SmallDisk::mount(&mut server, 6) else { return };
    let room = open_room(&server);
    let line = json!({"text": format!("findable {}", "𝒶".repeat(480)), "to": "private"});
    let empty = metric(&server, "disk_room_bytes");
    while empty - metric(&server, "disk_room_bytes") < 1.5 * MIB {
        for _ in 0..20 {
            server.post(&text(&room["token"]), "/v1/room/say", line.clone()).ok();
        }
    }
    let is_on_disk = |server: &TestServer| {
        server.data_files().any(|file| memchr::memmem::find(&fs::read(file).unwrap(), b"findable").is_some())
    };
    assert!(is_on_disk(&server));

    disk.fill();
    delete_room(&server, &room);
    assert!(!is_on_disk(&server));
    disk.free();
    eventually(|| (metric(&server, "disk_room_bytes") > empty - MIB / 4.0).then_some(()));
    open_room(&server);
    disk.assert_sound();
}
