//! A room's recordings, as calls to a model.

use reqwest::Method;
use serde_json::json;

use super::loopback::Loopback;
use crate::support::{HttpReply, OPERATOR, TestServer, checks::assert_says, text};

#[test]
fn a_silent_recording_is_the_senders_mistake_and_counts_as_a_call() {
    let answer = json!({"text": "", "usage": {"input_tokens": 14, "output_tokens": 1}});
    let model = Loopback::start(move |mut exchange| exchange.reply(200, "", &answer));
    let address = model.address;
    let server =
        TestServer::start(&format!("[models.ear]\nbase_url = 'http://{address}'\nmodel = 'm'\n[rooms]\nvoice = 'ear'"));
    let room = json!({"goal": "Picnic on Saturday", "name": "Ann", "seats": 2, "as_me": true});
    let seat = text(&server.post(OPERATOR, "/v1/rooms", room).ok()["token"]);
    let upload = server.request(Method::POST, &seat, "/v1/room/voice").body(&b"RIFF\x24\0\0\0WAVEfmt "[..]);
    assert_says(&HttpReply::of(upload).refused(400, "invalid_arguments"), "no words");
    let metrics = server.request(Method::GET, OPERATOR, "/metrics").send().unwrap().text().unwrap();
    assert_says(&metrics, "model_calls_total 1\n");
    assert_says(&metrics, "model_tokens_total{direction=\"input\"} 14\n");
}
