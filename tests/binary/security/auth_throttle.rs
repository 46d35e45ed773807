//! Guessers are throttled, and those who share their address are not.

use std::io::Read;

use serde_json::json;

use super::{head, send};
use crate::support::{OPERATOR, TestServer, eventually, text, wire::read_reply};

#[test]
fn each_kind_of_guess_is_throttled_and_no_right_credential_is() {
    let mut server = TestServer::start("bots.a = {}\nwebhooks.ci = { bot = 'a', secret_env = 'SECRET' }");
    server.restart_with(|command| command.env("SECRET", "right"));
    let person = server.person("Ann");
    let invite =
        server.post(OPERATOR, "/v1/rooms", json!({"goal": "Lunch", "name": "Ann", "seats": 2})).ok()["invite"].take();
    let link = text(&server.post(OPERATOR, "/v1/signin/links", json!({})).ok()["url"]);
    let code = link.split_once("#signin=").unwrap().1;
    let joining = |invite| json!({"invite": invite, "name": "Bo"});

    for (route, wrong, token, right) in [
        ("POST /v1/qr", json!({}), &*person, json!({"text": "Hi"})),
        ("POST /v1/room/preview", json!({"invite": "wr_0"}), "", json!({"invite": invite})),
        ("POST /v1/room/join", joining(json!("wr_0")), "", joining(invite.clone())),
        ("POST /v1/signin", json!({"code": "0"}), "", json!({"code": code})),
        ("POST /v1/hooks/ci", json!({}), "right", json!({})),
    ] {
        let request = |token, body: String| head(route, token, body.len()) + &body;
        let guess = || send(&server, request("wrong", wrong.to_string()));
        let (mut throttled, _) = (0..2000)
            .map(|_| guess())
            .map(|socket| (read_reply(&socket), socket))
            .find_map(|(reply, socket)| (reply.0 != 401).then(|| (socket, reply.refused(429, "too_many_guesses"))))
            .unwrap_or_else(|| panic!("{route} took every guess"));

        let mut status = [0; 10];
        send(&server, request(token, right.to_string())).read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 2", "{route}");
        assert_eq!(throttled.read(&mut status).unwrap(), 0, "the guesser keeps its connection");
    }
    eventually(|| (server.get("wrong", "/v1/me").0 == 401).then_some(()));
}
