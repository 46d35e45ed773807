//! Pictures in tools' results.

use serde_json::json;

use super::{
    PROVIDERS, chat,
    mock::{MockModel, MockReply},
    serve,
    toolserver::{PICTURE, ToolServer},
};

fn take_picture() -> MockReply {
    MockReply::call("mail__look", json!({"then": "picture"}))
}

#[test]
fn a_model_sees_a_results_picture_and_again_after_a_restart() {
    for provider in PROVIDERS {
        let (model, tools) = (MockModel::saying([take_picture(), MockReply::text("A dot.")]), ToolServer::start());
        let mut server = serve(&model, provider, &tools.table());
        assert_eq!(chat(&server, "Look"), "A dot.");
        server.restart();
        chat(&server, "What colour was it?");
        for asked in [1, 2].map(|n| model.await_request(n)) {
            assert!(asked.mentions("[image/png]") && asked.body.to_string().contains(PICTURE), "{:?}", asked.parts);
        }
    }
}

#[test]
fn past_a_providers_limit_on_pictures_the_latest_stays() {
    let model =
        MockModel::start(|asked| match (asked.body.to_string().matches(PICTURE).count(), asked.mentions("left out")) {
            (3, _) => MockReply::error(400, "", "Too many images"),
            (shown, true) => MockReply::text(format!("{shown} shown")),
            (_, false) => take_picture(),
        });
    let tools = ToolServer::start();
    assert_eq!(chat(&serve(&model, "anthropic", &tools.table()), "Look"), "1 shown");
}

#[test]
fn a_body_that_is_too_large_loses_its_picture_and_no_message() {
    let model = MockModel::start(|asked| match asked.last() {
        _ if asked.mentions("[image/png]") => MockReply::error(413, "", "Request Entity Too Large"),
        last if last.contains("\nLook\n") => take_picture(),
        _ => MockReply::text("Noted."),
    });
    let tools = ToolServer::start();
    let server = serve(&model, "anthropic", &tools.table());
    for words in ["My cat is Biscuit", "Look", "And?"] {
        chat(&server, words);
        assert!(model.requests().pop().unwrap().mentions("Biscuit"));
    }
}

#[test]
fn a_model_that_cannot_see_goes_on_with_the_words() {
    let errors =
        [(500, "image input is not supported"), (400, "content must be a string"), (400, "Could not process image")];
    for (provider, (status, error)) in PROVIDERS.into_iter().zip(errors) {
        let model = MockModel::start(move |asked| match asked.last() {
            _ if asked.mentions("[image/png]") => MockReply::error(status, "", error),
            last if last.contains("\nLook\n") => take_picture(),
            _ => MockReply::text("Noted."),
        });
        let tools = ToolServer::start();
        let server = serve(&model, provider, &tools.table());
        assert_eq!([chat(&server, "Look"), chat(&server, "And?")], ["Noted."; 2]);
        let asked = model.requests().pop().unwrap();
        assert!(asked.mentions("Ran look") && asked.mentions("Its images are left out"), "{:?}", asked.parts);
    }
}
