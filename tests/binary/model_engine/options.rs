//! Servers that lack an option, take fewer tools, or hold less than they are sent.

use serde_json::{Value, json};

use super::{
    PROVIDERS, chat, config, failure_of,
    loopback::Loopback,
    mock::{MockModel, MockReply, RecordedRequest, delta, finish, stream},
    serve,
    toolserver::ToolServer,
};
use crate::{
    commands::complaint,
    support::{TestServer, checks::assert_says},
};

fn with_settings(model: &MockModel, provider: &str, settings: &str) -> TestServer {
    TestServer::start(&config(&(model.table("main", provider) + settings), ""))
}

fn count_tools(asked: &RecordedRequest, prefix: &str) -> usize {
    asked.tools.iter().filter(|name| name.starts_with(prefix)).count()
}

#[test]
fn an_option_that_a_server_lacks_is_left_out_from_then_on() {
    for (provider, option) in PROVIDERS.into_iter().zip(["stream_options", "include", "cache_control"]) {
        let model = MockModel::start(move |asked| match asked.body.to_string().contains(&format!("\"{option}\":")) {
            true => MockReply::error(422, "", &format!("Extra inputs are not permitted: {option}")),
            false => MockReply::text("Hello"),
        });
        let server = serve(&model, provider, "");
        assert_eq!([chat(&server, "Hello"), chat(&server, "Again")], ["Hello"; 2]);
        assert_eq!(model.requests().len(), 3);
    }
}

#[test]
fn a_field_that_a_server_streams_and_refuses_back_is_left_out_alone() {
    let model = MockModel::start(|asked| match asked.body["messages"].to_string().contains("channel") {
        true => MockReply::error(400, "", "'messages.2' : property 'channel' is unsupported"),
        false => {
            MockReply::frames(&[delta(json!({"content": "Hi", "channel": "final", "reasoning": "Hm"})), finish("stop")])
        }
    })
    .with_own_fields();
    let server = serve(&model, "openai", "");
    for _ in 0..3 {
        assert_eq!(chat(&server, "Hello"), "Hi");
    }
    let body = model.await_request(3).body;
    assert!(
        model.requests().len() == 4 && body["messages"][4]["reasoning"] == "Hm" && body["stream_options"].is_object()
    );
}

#[test]
fn the_limit_on_an_answer_goes_by_the_name_that_the_server_knows() {
    let model = MockModel::start(|asked| match asked.body.get("max_tokens") {
        Some(_) => {
            MockReply::error(400, "", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        }
        None => MockReply::text(asked.body["max_completion_tokens"].to_string()),
    });
    assert_eq!(chat(&with_settings(&model, "openai", "max_tokens = 900"), "Hello"), "900");
}

#[test]
fn claude_has_room_to_think_unless_its_server_allows_less() {
    let limit = |asked: &RecordedRequest| MockReply::text(asked.body["max_tokens"].to_string());
    assert_eq!(chat(&serve(&MockModel::start(limit), "anthropic", ""), "Hello"), "32000");
    for error in ["max_tokens: 32000 > 8192", "'max_tokens' is too large. The maximum context length is 32768 tokens."]
    {
        let model = MockModel::start(move |asked| match asked.body["max_tokens"].as_u64() {
            Some(..=8192) => limit(asked),
            _ => MockReply::error(400, "", error),
        });
        assert_eq!(chat(&serve(&model, "anthropic", ""), "Hello"), "8192");
        let server = with_settings(&model, "anthropic", "max_tokens = 9000");
        assert_says(&failure_of(&server, &server.ask("a", "Hello")), "max_tokens in [models.main]");
    }
}

#[test]
fn what_helped_one_thread_or_did_not_help_changes_no_other() {
    let error = |message| MockReply::error(400, "", message);
    let bad_call =
        json!({"error": {"code": "tool_use_failed", "message": "parameters for tool mail__send did not match schema"}});
    let model = MockModel::saying([
        error("input length and `max_tokens` exceed context limit"),
        MockReply::text("Noted."),
        MockReply::Json(400, "retry-after: 0\r\n", bad_call),
        MockReply::text("Noted."),
        error("cache_control is in the wrong place"),
        error("Try later"),
    ]);
    let tools = ToolServer::start();
    let server = serve(&model, "anthropic", &tools.table());
    for _ in 0..4 {
        chat(&server, "Hello");
    }
    let [first, last] = [model.await_request(0), model.requests().pop().unwrap()];
    assert!(
        last.tools == first.tools
            && last.body["max_tokens"] == 32000
            && last.body.to_string().contains("cache_control")
    );
}

#[test]
fn a_setting_that_is_refused_is_named() {
    let model = MockModel::start(|asked| match asked.body.get("temperature") {
        Some(_) => MockReply::error(400, "", "Unsupported value: 'temperature' does not support 0.2"),
        None => MockReply::text("Noted."),
    });
    let server = serve(&model, "openai", "");
    chat(&server, "My cat is Biscuit");
    let table = model.table("main", "openai");
    for (table, advice) in [
        (table.clone() + "extra = { temperature = 0.2 }", "Change or remove temperature of extra in [models.main]"),
        (table.replace("model = \"main\"", "model = \"gpt-6-luna\""), "Set provider = \"openai-responses\""),
    ] {
        server.reload(&config(&table, "")).ok();
        assert_says(&failure_of(&server, &server.ask("a", "Hello")), advice);
    }
    server.reload(&config(&table, "")).ok();
    chat(&server, "What is my cat called?");
    assert!(model.requests().pop().unwrap().mentions("Biscuit"));
}

#[test]
fn each_field_of_wardrooms_own_tools_has_one_type() {
    fn has_null(schema: &Value) -> bool {
        let mut inner = schema
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.values())
            .chain(schema.as_array().into_iter().flatten());
        schema.is_null() || schema == "null" || inner.any(has_null)
    }
    let model = MockModel::saying([]);
    let ship = "chief = true\n[forges.f]\nkind = 'gitea'\nurl = 'http://127.0.0.1:1'\ntoken_env = 'T'\n[ship]\ncoder = 'a'\nreviewer = 'a'";
    chat(&serve(&model, "openai", ship), "Hello");
    for tool in model.await_request(0).body["tools"].as_array().unwrap() {
        assert!(!has_null(tool) && !tool.to_string().contains("$ref"), "{tool}");
    }
}

#[test]
fn too_many_tools_cost_the_largest_server_its_last_ones() {
    let tools = ToolServer::start();
    let servers = format!("{}[mcp.big]\nurl = 'http://{}/many'", tools.table(), tools.server.address);
    for (provider, offered, requests) in [("openai", 128, 3), ("openai-responses", 128, 3), ("anthropic", 170, 2)] {
        let model = MockModel::saying([]);
        let mut server = serve(&model, provider, &servers.replace("[\"mail\"]", "[\"big\", \"mail\"]"));
        server.restart_with(|command| command);
        assert_eq!([chat(&server, "Say hello"), chat(&server, "Again")], ["Noted."; 2]);
        let asked = model.requests().pop().unwrap();
        assert_eq!((asked.tools.len(), count_tools(&asked, "mail__"), model.requests().len()), (offered, 6, requests));
        assert_eq!(server.log().contains("big.tool_149"), provider != "anthropic");
    }
}

#[test]
fn a_bot_has_only_the_tools_that_it_lists() {
    let (model, tools) = (MockModel::saying([MockReply::call("mail__send", json!({}))]), ToolServer::start());
    let listing = |listed| tools.table().replace("[\"mail\"]", listed);
    let server = serve(&model, "openai", &listing("['mail.look', 'mail.a*']"));
    assert_says(&chat(&server, "Send it"), "there is no tool with this name");
    assert_eq!((count_tools(&model.await_request(0), "mail__"), tools.calls()), (3, json!([])));
    server.configure(&config(&model.table("main", "openai"), &listing("['mail.lok']")));
    assert_says(&complaint(server.run(&["check"])), "bots.a.tools names mail.lok, which its server does not have");
}

#[test]
fn a_tool_that_a_provider_refuses_costs_that_tool_alone() {
    let errors: [fn(usize) -> String; 4] = [
        |_| "Invalid schema for function 'mail__draft'".into(),
        |n| format!("tools.{n}.custom.input_schema: JSON schema is invalid"),
        |n| format!("GenerateContentRequest.tools[0].function_declarations[{n}].parameters: missing field"),
        |_| "Failed to build the grammar".into(),
    ];
    for (error, provider) in errors.into_iter().zip(PROVIDERS.into_iter().cycle()) {
        let model = MockModel::start(move |asked| match asked.tools.iter().position(|name| name == "mail__draft") {
            Some(n) => MockReply::error(400, "", &error(n)),
            None => MockReply::text("Hello"),
        });
        let tools = ToolServer::start();
        let mut server = serve(&model, provider, &tools.table());
        server.restart_with(|command| command);
        assert_eq!(chat(&server, "Say hello"), "Hello");
        let before = model.requests().len();
        chat(&server, "Again");
        assert_eq!((model.requests().len(), count_tools(&model.await_request(before), "mail__")), (before + 1, 5));
        assert_says(&server.log(), "left out: mail.draft");
    }
}

/// Reads at most 4,096 tokens of four bytes, and says nothing of the rest.
fn ollama() -> Loopback {
    Loopback::start(|mut exchange| match exchange.path.as_str() {
        "/v1/models" => exchange.reply(200, "", &json!({"data": [{"id": "small:latest", "owned_by": "library"}]})),
        "/api/ps" => exchange.reply(200, "", &json!({"models": [{"name": "small:latest", "context_length": 4096}]})),
        _ => {
            let usage = json!({"prompt_tokens": (exchange.body.to_string().len() / 4).min(3900)});
            let last = json!({"choices": [], "system_fingerprint": "fp_ollama", "usage": usage});
            exchange.begin(200, "");
            exchange.send(stream(&[delta(json!({"content": "Hi"})), finish("stop"), last]).as_bytes());
        }
    })
}

#[test]
fn a_request_that_ollama_cut_gives_no_result() {
    let ollama = ollama();
    let table = format!("[models.main]\nbase_url = 'http://{}/v1'\nmodel = 'small'\n", ollama.address);
    let server = TestServer::start(&config(&table, ""));
    assert_says(&complaint(server.run(&["check"])), "has context = 128000, but its server holds only 4096 tokens");
    assert_eq!(chat(&server, "Hello"), "Hi");
    assert_says(&failure_of(&server, &server.ask("a", &"word ".repeat(4000))), "OLLAMA_CONTEXT_LENGTH");
    server.reload(&config(&(table + "context = 4096"), "")).ok();
    assert_eq!(chat(&server, "Hello"), "Hi");
}
