use reqwest::Method;
use serde_json::{Value, json};

use super::{finished_root, metric, open_room};
use crate::support::{OPERATOR, TestServer, checks::assert_has, eventually, text};

#[test]
fn the_metrics_follow_queues_feeds_commits_and_doubts() {
    let mut server = TestServer::start("[bots.a]\nslots = 1");
    ["One", "Two", "Three"].into_iter().for_each(|words| drop(server.begin(OPERATOR, "a", words)));
    let (turn, room) = (server.claim("a"), open_room(&server));
    server.in_turn(&turn, "effects", json!({"label": "mail", "args": {}})).ok();
    let feed = server.request(Method::GET, &text(&room["token"]), "/v1/feed").send().unwrap();
    let expected = [
        (r#"turns_queued{bot="a"}"#, 2.0),
        (r#"turns_running{bot="a"}"#, 1.0),
        ("admission_wait_seconds_count", 1.0),
        (r#"actors{kind="room"}"#, 1.0),
        ("feeds", 1.0),
        ("effects_uncertain", 0.0),
        ("ready", 1.0),
    ];
    assert_eq!(expected.map(|(name, _)| (name, metric(&server, name))), expected);
    assert!(metric(&server, "commit_seconds_count") >= 6.0 && metric(&server, "commit_batch_size_sum") >= 6.0);
    assert!(metric(&server, r#"http_responses_total{status="200"}"#) >= 7.0);

    drop(feed);
    eventually(|| (metric(&server, "feeds") == 0.0).then_some(()));
    server.restart_without_workers();
    assert_eq!(metric(&server, "effects_uncertain"), 1.0);
}

#[test]
fn the_log_ties_requests_to_roots_and_rooms_and_quotes_nobody() {
    let mut server = TestServer::start("[bots.a]");
    server.restart_with(|command| command.args(["--log-format", "json"]).env("WARDROOM_LOG", "trace"));
    let (root, room) = (finished_root(&server), open_room(&server));
    let seat = text(&room["token"]);
    let say = |id: &str, to: &str| {
        let request = server.request(Method::POST, &seat, "/v1/room/say").header("x-request-id", id);
        let response = request.json(&json!({"text": "I cannot afford it", "to": to})).send().unwrap();
        assert_eq!(response.status(), 200);
        response.headers()["x-request-id"].to_str().unwrap().to_owned()
    };
    assert_eq!(say("from-the-proxy", "room"), "from-the-proxy");
    let minted = say("not plain: I cannot afford it", "private");

    let log = server.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = |message: &str, fits: &dyn Fn(&Value) -> bool| {
        lines.iter().find(|line| line["message"] == message && fits(line)).unwrap_or_else(|| panic!("{log}"))
    };
    assert_has(line("began", &|line| line["root"] == root), json!({"span": {"route": "/v1/bots/{bot}/messages"}}));
    for id in ["from-the-proxy", &minted] {
        assert_eq!(line("committed", &|line| line["span"]["request_id"] == id)["room"], room["room_id"]);
        assert_eq!(line("answered", &|line| line["span"]["request_id"] == id)["status"], 200);
    }
    for private in ["afford", "Dinner", "Do it", &seat, OPERATOR] {
        assert!(!log.contains(private), "{private} is in {log}");
    }
}
