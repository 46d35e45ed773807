//! A model's words as they are written.

use serde_json::json;

use super::{
    PROVIDERS, cancel, chat, config,
    mock::{MockModel, MockReply, delta, message, message_item, response, stream},
    serve,
};
use crate::{
    streaming::WordsViewer,
    support::{OPERATOR, TestServer},
};

const KEY: &str = "sk-hush-model";

fn stall_after(pieces: &[&str]) -> MockReply {
    MockReply::Stall(stream(&pieces.iter().map(|piece| delta(json!({"content": piece}))).collect::<Vec<_>>()))
}

/// An answer whose two halves have come, and whose end has not.
fn unfinished(provider: &str, words: &str) -> MockReply {
    let (first, second) = words.split_at(words.len() / 2);
    let before = |whole: String, event: &str| MockReply::Stall(whole[..whole.find(event).unwrap()].into());
    match provider {
        "openai" => stall_after(&[first, second]),
        "anthropic" => {
            let deltas = [first, second].map(|half| json!({"type": "text_delta", "text": half}));
            before(
                message(vec![(json!({"type": "text", "text": ""}), deltas.into())], "end_turn"),
                "event: content_block_stop",
            )
        }
        _ => before(response(&[message_item(words, "final_answer")], None), "event: response.output_item.done"),
    }
}

#[test]
fn words_show_before_the_answer_ends_and_a_split_key_is_blanked() {
    for provider in PROVIDERS {
        let model = MockModel::saying([unfinished(provider, &format!("Key {KEY} ok."))]);
        let mut server =
            TestServer::start(&config(&(model.table("main", provider) + "api_key_env = \"MODEL_KEY\""), ""));
        server.restart_with(|command| command.env("MODEL_KEY", KEY));
        let root = server.ask("a", "Hello");
        WordsViewer::open(&server, OPERATOR, &root).await_words("Key *** ok.");
    }
}

#[test]
fn reasoning_in_the_text_is_not_shown() {
    let model = MockModel::saying([
        stall_after(&[" <th", "ink>Hm", "m</th", "ink>\n\n", "Hello"]),
        MockReply::text("Hmm\n</think>\nHello"),
        stall_after(&["Hmm"]),
        stall_after(&["Hmm\n</think>", "\n", "Hello"]),
    ]);
    let server = serve(&model, "openai", "");
    let tagged = server.ask("a", "One");
    WordsViewer::open(&server, OPERATOR, &tagged).await_words("Hello");
    cancel(&server, &tagged);

    // Only a finished answer shows that this model leaves out the opening tag.
    assert_eq!(chat(&server, "Two"), "Hello");
    let unfinished = server.ask("a", "Three");
    let viewer = WordsViewer::open(&server, OPERATOR, &unfinished);
    model.await_request(2);
    std::thread::sleep(std::time::Duration::from_millis(200));
    cancel(&server, &unfinished);
    assert_eq!(viewer.until_end(), "");
    WordsViewer::open(&server, OPERATOR, &server.ask("a", "Four")).await_words("Hello");
}
