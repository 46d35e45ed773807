//! Images in a person's message.

use serde_json::{Value, json};

use super::{
    PROVIDERS, await_cards, chat,
    mock::{MockModel, MockReply, RecordedRequest},
    result_of, serve,
};
use crate::{
    messages::{image, send},
    support::{OPERATOR, checks::assert_says, text},
};

fn times_shown(asked: &RecordedRequest, attachment: &Value) -> usize {
    asked.body.to_string().matches(&text(&attachment["data"])).count()
}

#[test]
fn a_model_sees_a_messages_images_in_later_turns_and_after_a_restart() {
    let (photo, icon) = (image(1, 300_000), image(2, 10));
    for provider in PROVIDERS {
        let model = MockModel::saying([MockReply::text("A cat.")]);
        let mut server = serve(&model, provider, "");
        assert_eq!(result_of(&server, &send(&server, json!({"attachments": [photo, icon]}))), "A cat.");
        server.restart();
        chat(&server, "What colour?");
        for asked in [0, 1].map(|n| model.await_request(n)) {
            assert_eq!([&photo, &icon].map(|attachment| times_shown(&asked, attachment)), [1, 1], "{provider}");
        }
        server.assert_sound();
    }
}

#[test]
fn an_image_that_answers_a_question_reaches_the_model_once() {
    let (front, back) = (image(1, 4000), image(2, 4000));
    for provider in PROVIDERS {
        let model = MockModel::saying([MockReply::call("ask_person", json!({"question": "And the back?"}))]);
        let server = serve(&model, provider, "");
        let root = send(&server, json!({"text": "Is it torn?", "attachments": [front]}));
        await_cards(&server);
        assert_eq!(send(&server, json!({"attachments": [back]})), root);
        result_of(&server, &root);
        let asked = model.await_request(1);
        assert_eq!([&front, &back].map(|attachment| times_shown(&asked, attachment)), [1, 1], "{provider}");
    }
}

#[test]
fn a_model_that_takes_no_images_is_told_of_them_and_so_is_the_sender() {
    for provider in PROVIDERS {
        let model = MockModel::start(|asked| match asked.mentions("[image/png]") {
            true => MockReply::error(400, "", "image input is not supported"),
            false => MockReply::text("I cannot see it."),
        });
        let server = serve(&model, provider, "");
        let record = server.await_end(&send(&server, json!({"text": "Look", "attachments": [image(1, 4000)]})));
        assert_says(&text(&record["evidence"]["errors"][0]), "did not take the message's images");
        assert_says(model.requests().pop().unwrap().last(), "You cannot see 1 of this message's images");
        assert_eq!(chat(&server, "Never mind"), "I cannot see it.");
    }
}

#[test]
fn an_earlier_image_that_is_refused_does_not_cost_a_later_one() {
    let (refused, taken) = (image(1, 4000), image(2, 4000));
    let too_large = refused.clone();
    let model = MockModel::start(move |asked| match times_shown(asked, &too_large) {
        0 => MockReply::text("Noted."),
        _ => MockReply::error(400, "", "image exceeds the maximum"),
    });
    let server = serve(&model, "anthropic", "");
    result_of(&server, &send(&server, json!({"attachments": [refused]})));
    let record = server.await_end(&send(&server, json!({"attachments": [taken]})));
    assert_eq!(record["evidence"]["errors"], json!([]));
    assert_eq!(times_shown(&model.requests().pop().unwrap(), &taken), 1);
}

#[test]
fn a_request_shows_only_the_latest_twenty_images() {
    let model = MockModel::saying([]);
    let server = serve(&model, "openai", "");
    for filler in 1..=3 {
        result_of(&server, &send(&server, json!({"attachments": vec![image(filler, 10); 8]})));
    }
    let asked = model.await_request(2);
    assert_eq!([1, 2, 3].map(|filler| times_shown(&asked, &image(filler, 10))), [4, 8, 8]);
    assert!(asked.mentions("You cannot see 4"));
}

#[test]
fn an_export_with_an_image_replays_and_a_fork_sees_the_image() {
    let (model, photo) = (MockModel::saying([]), image(1, 4000));
    let server = serve(&model, "anthropic", "");
    let ann = server.person("ann");
    let root = text(&server.post(&ann, "/v1/bots/a/messages", json!({"attachments": [photo]})).ok()["id"]);
    result_of(&server, &root);
    let export = server.run(&["export", &root]).stdout;
    std::fs::write(server.home.path().join("tree.jsonl"), &export).unwrap();
    assert!(String::from_utf8(export).unwrap().contains(&text(&photo["data"])));
    assert!(server.run(&["replay", "--file", "tree.jsonl"]).status.success());

    let step = text(&server.get(OPERATOR, &format!("/v1/roots/{root}/steps")).ok()["steps"][0]["id"]);
    result_of(&server, &text(&server.post(OPERATOR, &format!("/v1/steps/{step}/fork"), json!({})).ok()["id"]));
    assert_eq!(times_shown(&model.await_request(1), &photo), 1);
    server.assert_sound();
}
