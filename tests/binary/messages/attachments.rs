//! Images in a message to a worker's bot.

use serde_json::json;

use super::{MESSAGES, STEERABLE, image, send, transcript};
use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says},
    eventually,
};

#[test]
fn a_photo_with_no_words_reaches_a_worker_and_its_retry_and_goes_with_its_trees() {
    let mut server = TestServer::start("[bots.a]");
    let photo = image(1, 5 << 20);
    let root = send(&server, json!({"attachments": [{"media_type": "image/jpeg", "data": photo["data"]}]}));
    server.restart();
    let turn = server.claim("a");
    assert!(turn["attachments"] == json!([photo]) && transcript(&server)[0]["attachments"] == json!([photo]));
    server.in_turn(&turn, "end", json!({"kind": "failed", "text": "Blurred"})).ok();
    server.post(OPERATOR, &format!("/v1/assignments/{root}/retry"), json!({})).ok();
    let retry = server.claim("a");
    assert!(retry["attachments"] == json!([photo]));
    server.complete(&retry, "A cat");
    server.assert_sound();

    let database = rusqlite::Connection::open(server.data().join("wardroom.db")).unwrap();
    let count = |sql: &str| database.query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap();
    assert!(count("SELECT max(length(body)) FROM assignment_events") < 2048);
    assert_eq!(count("SELECT count(*) FROM bodies"), 1);
    server.configure("[bots.a]\n[retention]\nkeep = \"1ms\"");
    server.restart();
    eventually(|| (count("SELECT count(*) FROM bodies") == 0).then_some(()));
    assert_has(&server.get(OPERATOR, "/v1/threads").ok(), json!({"threads": []}));
}

#[test]
fn an_image_waits_for_a_running_turn_and_answers_a_question() {
    let server = TestServer::start(STEERABLE);
    let (first, second) = (image(1, 4000), image(2, 10));
    server.ask("a", "Hello");
    let running = server.claim("a");
    let queued = server.post(OPERATOR, MESSAGES, json!({"text": "Look", "attachments": [first]})).ok();
    assert_has(&queued, json!({"delivery": "work"}));
    server.complete(&running, "Hi");
    server.complete(&server.claim("a"), "NEEDS INPUT: And the back?");

    let answered = server.post(OPERATOR, MESSAGES, json!({"attachments": [second]})).ok();
    assert_has(&answered, json!({"delivery": "answer", "id": queued["id"]}));
    assert_has(&server.claim("a"), json!({"kind": "answered", "attachments": [first, second]}));
    let entries = transcript(&server);
    assert_has(entries.as_array().unwrap().last().unwrap(), json!({"kind": "answer", "attachments": [second]}));
    server.assert_sound();
}

#[test]
fn what_is_no_image_or_is_too_much_is_refused() {
    let server = TestServer::start("[bots.a]");
    let with_data = |data: &str| json!([{"media_type": "image/png", "data": data}]);
    for (attachments, status, code, words) in [
        (with_data("PHN2Zz48L3N2Zz48L3N2Zz4="), 415, "unsupported_media", "no PNG"),
        (with_data("http://127.0.0.1:1/a.png"), 415, "unsupported_media", "not base64"),
        (json!([{"media_type": "image/png", "url": "a.png"}]), 400, "invalid_arguments", "url"),
        (json!(vec![image(1, 1); 9]), 400, "invalid_arguments", "at most 8"),
        (with_data(&"A".repeat((10 << 20) + 4)), 413, "too_large", "an attachment"),
    ] {
        let refused = server.post(OPERATOR, MESSAGES, json!({"text": "Look", "attachments": attachments}));
        assert_says(&refused.refused(status, code), words);
    }
    server.assert_idle("a");
}
