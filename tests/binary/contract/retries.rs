//! Retries over HTTP. The stories under `scenarios/effects` cover the rules.

use serde_json::json;

use crate::support::{OPERATOR, TestServer, text};

#[test]
fn a_retry_sends_a_mail_again_only_when_it_is_asked_to() {
    let mut server = TestServer::start("[bots.mailer]");
    let mail = json!({"label": "mail.send", "args": {"to": "ann@example.com"}});
    let first = server.ask("mailer", "Send the invoice");
    let turn = server.claim("mailer");
    let effect = text(&server.in_turn(&turn, "effects", mail.clone()).ok()["id"]);
    server.in_turn(&turn, &format!("effects/{effect}"), json!({"result": "accepted"})).ok();
    server.in_turn(&turn, "end", json!({"kind": "failed", "state": {"sent": true}})).ok();

    let second = text(&server.post_bytes(OPERATOR, &format!("/v1/assignments/{first}/retry"), "").ok()["id"]);
    server.restart();
    let turn = server.claim("mailer");
    assert_eq!(turn["state"], json!({"sent": true}));
    server.in_turn(&turn, "effects", mail.clone()).refused(409, "already_done");
    server.in_turn(&turn, "end", json!({"kind": "failed"})).ok();

    server.post(OPERATOR, &format!("/v1/assignments/{second}/retry"), json!({"repeat_effects": true})).ok();
    assert_eq!(server.in_turn(&server.claim("mailer"), "effects", mail).ok()["state"], "begun");
    server.assert_sound();
}
