//! What a model is told of a chat room.

use serde_json::{Value, json};

use super::{
    mock::{MockModel, MockReply},
    serve,
};
use crate::support::{OPERATOR, TestServer, checks::assert_says, eventually, text};

/// A chat room in which Ann, Bo and the bot `a` sit.
struct Chat {
    server: TestServer,
    id: String,
    ann: String,
    bo: String,
}

impl Chat {
    fn open(model: &MockModel, as_me: bool) -> Self {
        let server = serve(model, "openai", "");
        let opened = server.post(OPERATOR, "/v1/rooms", json!({"kind": "chat", "name": "Ann", "as_me": as_me})).ok();
        let (id, ann) = (text(&opened["room_id"]), text(&opened["token"]));
        let bo = text(&server.post(OPERATOR, &format!("/v1/rooms/{id}/seats"), json!({"name": "Bo"})).ok()["token"]);
        server.post(&ann, "/v1/room/bots", json!({"bot": "a"})).ok();
        Self { server, id, ann, bo }
    }

    /// Says a line, and waits until no bot is writing.
    fn say(&self, token: &str, line: &str) {
        self.server.post(token, "/v1/room/say", json!({"text": line})).ok();
        eventually(|| (self.room()["chat"]["writing"] == json!([])).then_some(()));
    }

    fn room(&self) -> Value {
        self.server.get(OPERATOR, &format!("/v1/rooms/{}", self.id)).ok()["state"]["room"].take()
    }
}

#[test]
fn a_model_reads_each_line_once_through_a_kill() {
    let model = MockModel::saying(["Herons", "Otters", "Voles", "Newts"].map(MockReply::text));
    let mut chat = Chat::open(&model, true);
    chat.say(&chat.bo, "Upstream");
    chat.say(&chat.ann, "@a Birds?");
    chat.say(&chat.bo, "@a Mammals?");
    chat.say(&chat.ann, "@a Rodents?");
    chat.server.restart();
    chat.say(&chat.ann, "@a Amphibians?");
    let told = model.await_request(3).body.to_string();
    for line in ["Upstream", "Birds?", "Herons", "Mammals?", "Otters", "Rodents?", "Voles", "Amphibians?"] {
        assert_eq!(told.matches(line).count(), 1, "{line} in {told}");
    }
    chat.server.assert_sound();
}

#[test]
fn an_answer_comes_with_what_others_said_meanwhile_and_its_request_stands() {
    for as_me in [true, false] {
        let replies = ["NEEDS INPUT: Which day?", "NEEDS INPUT: For how many?", "Booked"];
        let model = MockModel::saying(replies.map(MockReply::text));
        let chat = Chat::open(&model, as_me);
        chat.say(&chat.ann, "@a book the Boathouse");
        chat.say(&chat.bo, "I can only do Tuesday");
        chat.say(&chat.ann, "@a the day that Bo said");
        assert_says(model.await_request(1).last(), "I can only do Tuesday");
        chat.say(&chat.ann, "@a two");
        if !as_me {
            assert_says(model.await_request(2).last(), "unless the reply withdraws it:\n@a book the Boathouse");
        }
        chat.server.assert_sound();
    }
}
