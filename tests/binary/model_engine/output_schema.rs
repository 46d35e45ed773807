//! A model's result under a caller's schema.

use serde_json::json;

use super::{
    PROVIDERS, chat, failure_of,
    mock::{MockModel, MockReply},
    result_of, serve,
};
use crate::{
    messages::{send, total_schema},
    support::checks::assert_says,
};

#[test]
fn a_model_mends_its_result_after_a_hand_off() {
    for provider in PROVIDERS {
        let model = MockModel::saying([
            MockReply::call("coordinate_bots", json!({"bot_ids": ["b"], "message": "Count"})),
            MockReply::text("I asked b."),
            MockReply::text("It is seven."),
            MockReply::text(r#"{"total": "7"}"#),
            MockReply::text("```json\n{\"total\": 7}\n```"),
        ]);
        let server = serve(&model, provider, "[bots.b]");
        let root = send(&server, json!({"text": "Add up", "output_schema": total_schema()}));
        server.complete(&server.claim("b"), "Seven");
        assert_eq!(result_of(&server, &root), r#"{"total":7}"#);
        for (n, words) in
            [(0, r#""required":["total"]"#), (2, r#""required":["total"]"#), (3, "not JSON"), (4, "/total")]
        {
            assert_says(model.await_request(n).last(), words);
        }
        assert_eq!(chat(&server, "Thanks"), "Noted.");
        server.assert_sound();
    }
}

#[test]
fn a_model_that_never_fits_fails_after_three_tries() {
    let model = MockModel::saying([]);
    let server = serve(&model, "openai", "");
    let root = send(&server, json!({"text": "Add up", "output_schema": total_schema()}));
    assert_says(&failure_of(&server, &root), "output_schema in 3 tries");
    assert_eq!(model.requests().len(), 3);
}
