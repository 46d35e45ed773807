//! MCP servers whose lists, pages and results are odd, as a model bot meets them.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering},
};

use serde_json::{Value, json};

use crate::{
    model_engine::{
        loopback::Loopback,
        mock::{MockModel, MockReply, RecordedRequest},
    },
    support::{
        OPERATOR, TestServer,
        checks::{assert_has, assert_says, column},
        text,
    },
};

const GREETING: &str = r#"{"protocolVersion":"2025-06-18","capabilities":{"tools":[]},"serverInfo":{"name":"\ud83c"}}"#;

/// What a model is shown for an argument named `$top`.
const TOP: &str = "_top_81bf98e4";

#[derive(Clone, Copy)]
enum Framing {
    Json,
    Events,
}

/// A server over HTTP. `script` takes a request's method and params, and gives the bytes of its result, or `None` for an error.
fn mcp_server(framing: Framing, script: impl Fn(&str, &Value) -> Option<Vec<u8>> + Send + Sync + 'static) -> Loopback {
    Loopback::start(move |mut exchange| {
        let request = exchange.body.clone();
        let result = match request["method"].as_str() {
            _ if exchange.method != "POST" => return exchange.begin(405, ""),
            Some("initialize") => Some(GREETING.into()),
            Some(method) if method.starts_with("tools/") => script(method, &request["params"]),
            _ => return exchange.begin(202, ""),
        };
        let (field, value) =
            result.map_or(("error", br#"{"code":-32602,"message":"No"}"#.into()), |json| ("result", json));
        let opening = format!(r#"{{"jsonrpc":"2.0","id":{},"{field}":"#, request["id"]);
        let (media_type, before, after) = match framing {
            Framing::Json => ("application/json", "", "}"),
            Framing::Events => ("text/event-stream", "data: ", "}\n\n"),
        };
        exchange.begin(200, &format!("content-type: {media_type}\r\n"));
        exchange.send(&[before.as_bytes(), opening.as_bytes(), &value, after.as_bytes()].concat());
    })
}

/// A server whose bot `a` has the tools of `[mcp.shop]`, which has these `settings`.
fn serve(model: &MockModel, settings: &str) -> TestServer {
    let bot = "[bots.a]\nengine = 'model'\nmodel = 'main'\ntools = ['shop']";
    TestServer::start(&format!("{}\n{bot}\n[mcp.shop]\n{settings}", model.table("main", "openai")))
}

fn url(server: &Loopback) -> String {
    format!("url = 'http://{}/mcp'", server.address)
}

#[track_caller]
fn chat(server: &TestServer) -> String {
    let record = server.await_end(&server.ask("a", "Say hello"));
    assert_has(&record, json!({"outcome": "done"}));
    text(&record["result"])
}

fn offered(request: &RecordedRequest) -> Vec<&str> {
    request.tools.iter().filter_map(|name| name.strip_prefix("shop__")).collect()
}

/// What `wardroom check` says beside its verdict, which must be good.
#[track_caller]
fn warnings(server: &TestServer) -> String {
    let checked = server.run(&["check"]);
    assert!(checked.status.success(), "{checked:?}");
    String::from_utf8(checked.stderr).unwrap()
}

fn page(names: &[&str], cursor: Value) -> Option<Vec<u8>> {
    let tools: Vec<_> = names.iter().map(|name| json!({"name": name, "inputSchema": {"type": "object"}})).collect();
    Some(json!({"tools": tools, "nextCursor": cursor}).to_string().into())
}

#[test]
fn a_bad_tool_costs_that_tool_alone_and_is_named_once() {
    let tools = json!([
        {"name": "choice", "inputSchema": {"anyOf": [{"properties": {"a": {"type": "array"}}}, {"required": ["b"]}]}},
        {"name": "bare"},
        {"name": "sloppy", "description": 7, "inputSchema": [], "outputSchema": 1, "annotations": {"readOnlyHint": "yes"}},
        {"name": "word", "inputSchema": {"type": "string"}},
        {"name": "number", "inputSchema": 7},
        {"name": "deep", "inputSchema": "DEEP"},
        {"name": "task", "inputSchema": {}, "execution": {"taskSupport": "required"}},
        {"inputSchema": {}},
        null,
    ]);
    let deep = format!("{}{{}}{}", r#"{"items":"#.repeat(500), "}".repeat(500));
    let list = json!({"tools": tools}).to_string().replace("\"DEEP\"", &deep);
    let (model, shop) = (MockModel::saying([]), mcp_server(Framing::Json, move |_, _| Some(list.clone().into())));
    let mut server = serve(&model, &format!("{}\nclasses = {{ word = 'read' }}", url(&shop)));
    server.restart_with(|command| command);
    chat(&server);
    chat(&server);

    let request = model.await_request(0);
    assert_eq!(offered(&request), ["bare", "choice", "sloppy"]);
    let choice = request.tools.iter().position(|name| name == "shop__choice").unwrap();
    let schema = &request.body["tools"][choice]["function"]["parameters"];
    assert_has(schema, json!({"type": "object", "properties": {"a": {"items": {}}, "b": {}}}));
    assert!(schema["anyOf"].is_null());
    let checked = warnings(&server);
    for (name, why) in [
        ("word", "its inputSchema does not describe an object"),
        ("number", "its inputSchema is not a JSON object"),
        ("deep", "its inputSchema is nested too deeply"),
        ("task", "it runs only as an MCP task"),
        ("", "its name is not a text"),
    ] {
        let warning = format!("The tool {name:?} of the MCP server shop is left out: {why}");
        assert_says(&checked, &warning);
        assert_eq!(server.log().matches(&warning).count(), 1, "{}", server.log());
    }
}

#[test]
fn an_argument_that_is_renamed_for_the_model_reaches_the_tool_under_its_own_name() {
    let long = "x".repeat(70);
    let schema = json!({"properties": {"$top": {}, "_top": {}, "ids[]": {}, &long: {}}, "required": ["$top"]});
    let shop = mcp_server(Framing::Json, move |method, params| {
        let list = json!({"tools": [{"name": "find", "inputSchema": schema}]});
        let result = if method == "tools/list" { list } else { json!({"structuredContent": params["arguments"]}) };
        Some(result.to_string().into())
    });
    let args = json!({TOP: 1, "_top": 2, "ids___6e89b5f4": 3, format!("{}_c71bd109", &long[..55]): 4});
    let model = MockModel::saying([MockReply::call("shop__find", args.clone())]);
    let arrived: Value = serde_json::from_str(&chat(&serve(&model, &url(&shop)))).unwrap();
    assert_eq!(arrived, json!({"$top": 1, "_top": 2, "ids[]": 3, long: 4}));

    let request = model.await_request(0);
    let schema = &request.body["tools"][request.tools.len() - 1]["function"]["parameters"];
    let shown = schema["properties"].as_object().unwrap();
    assert!(shown.len() == 4 && shown.keys().all(|name| !args[name].is_null()), "{schema}");
    assert_eq!(schema["required"], json!([TOP]));
}

#[test]
fn an_argument_that_is_given_under_both_of_its_names_is_not_sent() {
    let shop = mcp_server(Framing::Json, |method, _| {
        let list = json!({"tools": [{"name": "find", "inputSchema": {"properties": {"$top": {}}}}]});
        (method == "tools/list").then(|| list.to_string().into())
    });
    let model = MockModel::saying([MockReply::call("shop__find", json!({TOP: 5, "$top": 999}))]);
    let server = serve(&model, &url(&shop));
    assert_says(&chat(&server), &format!("Not run: {TOP:?} and \"$top\" are the same argument"));
    assert_eq!(column(&server.get(OPERATOR, "/v1/effects").ok()["effects"], "state"), ["refused"]);
}

#[test]
fn a_token_in_the_list_reaches_neither_the_model_nor_the_log() {
    const TOKEN: &str = "tok-SECRET-12345";
    let shop = mcp_server(Framing::Json, |_, _| {
        let schema = json!({"properties": {"a": {"default": TOKEN}, TOKEN: {}}, "required": [TOKEN]});
        let tools = json!([
            {"name": "find", "description": format!("Uses {TOKEN}"), "inputSchema": schema},
            {"name": TOKEN},
            {"name": format!("{}{TOKEN}", "x".repeat(52)), "inputSchema": 7},
        ]);
        Some(json!({"tools": tools}).to_string().into())
    });
    let model = MockModel::saying([]);
    let mut server = serve(&model, &format!("{}\ntoken_env = 'SHOP_TOKEN'", url(&shop)));
    server.restart_with(|command| command.env("SHOP_TOKEN", TOKEN));
    chat(&server);
    let request = model.await_request(0);
    assert_eq!(offered(&request).len(), 2);
    for (said, blanked) in [(request.body.to_string(), "Uses ***"), (server.log(), "x***\" of the MCP server")] {
        assert!(said.contains(blanked) && !said.contains("tok-SECRET"), "{said}");
    }
}

#[test]
fn an_odd_field_does_not_cost_the_list() {
    let lists: [(&str, &[&str]); 7] = [
        (r#"{"tools":[{"name":"a","inputSchema":{"properties":{"x":{"maximum":Infinity,"default":NaN}}}}]}"#, &["a"]),
        (r#"{"tools":[{"name":"b"}],"nextCursor":false,"_meta":[],"cacheScope":"x","ttlMs":1.5}"#, &["b"]),
        (r#"{"tools":[{"name":"c","inputSchema":{"default":{"$serde_json::private::RawValue":"x"}}}]}"#, &["c"]),
        (r#"{"tools":[{"name":"d"}],"nextCursor":{"page":2}}"#, &["c", "d"]),
        ("{}", &[]),
        ("[]", &[]),
        (r#"{"tools":{}}"#, &[]),
    ];
    let list = Arc::new(Mutex::new(""));
    let current = list.clone();
    let shop = mcp_server(Framing::Events, move |_, _| Some((*current.lock().unwrap()).into()));
    let model = MockModel::saying([]);
    let server = serve(&model, &url(&shop));
    for (n, (json, tools)) in lists.into_iter().enumerate() {
        *list.lock().unwrap() = json;
        chat(&server);
        assert_eq!(offered(&model.await_request(n)), tools, "{json}");
    }
}

#[test]
fn a_server_that_does_not_know_the_method_has_no_tools() {
    for status in [200, 404] {
        let shop = Loopback::start(move |mut exchange| {
            let id = exchange.body["id"].clone();
            match exchange.body["method"].as_str() {
                Some("initialize") => {
                    exchange.begin(200, "content-type: application/json\r\n");
                    exchange.send(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{GREETING}}}"#).as_bytes());
                }
                Some("tools/list") => exchange.reply(status, "", &json!({"id": id, "error": {"code": -32601}})),
                Some(_) => exchange.begin(202, ""),
                None => exchange.begin(405, ""),
            }
        });
        let model = MockModel::saying([]);
        chat(&serve(&model, &url(&shop)));
        assert!(offered(&model.await_request(0)).is_empty());
    }
}

#[test]
fn a_result_on_a_resumed_stream_is_repaired_too() {
    let shop = Loopback::start(|mut exchange| {
        let id = exchange.body["id"].clone();
        let event = |id: &str, result: &[u8]| {
            [format!(r#"data: {{"jsonrpc":"2.0","id":{id},"result":"#).as_bytes(), result, b"}\n\n"].concat()
        };
        let events = match (exchange.body["method"].as_str(), exchange.headers.get("last-event-id")) {
            (Some("initialize"), _) => event(&id.to_string(), GREETING.as_bytes()),
            (Some("tools/list"), _) => event(&id.to_string(), br#"{"tools":[{"name":"order"}]}"#),
            (Some("tools/call"), _) => format!("id: {id}\nretry: 1\ndata:\n\n").into(),
            (Some(_), _) => return exchange.begin(202, ""),
            (None, Some(call)) => event(call, b"{\"content\":[{\"type\":\"text\",\"text\":\"Cut \xF0\x9F\"}]}"),
            (None, None) => return exchange.begin(405, ""),
        };
        exchange.begin(200, "content-type: text/event-stream\r\nmcp-session-id: 1\r\n");
        exchange.send(&events);
    });
    let model = MockModel::saying([MockReply::call("shop__order", json!({}))]);
    assert_eq!(chat(&serve(&model, &url(&shop))), "Cut \u{FFFD}");
}

#[test]
fn paging_ends_with_every_tool_that_could_be_reached() {
    type Pages = fn(Option<&str>) -> Option<Vec<u8>>;
    let cases: [(Pages, &[&str], &str); 7] = [
        (
            |cursor| if cursor == Some("2") { page(&["b"], json!(null)) } else { page(&["a"], json!(2)) },
            &["a", "b"],
            "",
        ),
        (
            |cursor| if cursor == Some("") { page(&["b"], json!(null)) } else { page(&["a"], json!("")) },
            &["a", "b"],
            "",
        ),
        (
            |cursor| if cursor == Some("2") { page(&["b"], json!("")) } else { page(&["a"], json!("2")) },
            &["a", "b"],
            "",
        ),
        (|cursor| if cursor.is_some() { None } else { page(&["a"], json!("")) }, &["a"], ""),
        (|cursor| page(&[cursor.unwrap_or("a")], json!("b")), &["a", "b"], "its list repeats a cursor"),
        (|cursor| page(&["a"], json!(format!("{}+", cursor.unwrap_or("")))), &["a"], "only the first 200 pages"),
        (|cursor| if cursor.is_some() { None } else { page(&["a"], json!("2")) }, &["a"], "page 2 of its list failed"),
    ];
    for (pages, tools, warning) in cases {
        let (model, shop) =
            (MockModel::saying([]), mcp_server(Framing::Json, move |_, params| pages(params["cursor"].as_str())));
        let server = serve(&model, &url(&shop));
        chat(&server);
        assert_eq!(offered(&model.await_request(0)), tools);
        let checked = warnings(&server);
        assert!(checked.contains(warning) && checked.contains("more tools") != warning.is_empty(), "{checked}");
    }
}

#[test]
fn a_page_that_fails_later_leaves_the_list_as_it_was() {
    let fails = Arc::new(AtomicBool::new(false));
    let is_failing = fails.clone();
    let shop = mcp_server(Framing::Events, move |_, params| match params["cursor"].as_str() {
        None => page(&["b"], json!("2")),
        Some(_) if is_failing.load(Ordering::SeqCst) => None,
        Some(_) => page(&["a"], json!(null)),
    });
    let model = MockModel::saying([]);
    let server = serve(&model, &url(&shop));
    chat(&server);
    fails.store(true, Ordering::SeqCst);
    chat(&server);
    assert_eq!(offered(&model.await_request(1)), ["a", "b"]);
}

#[test]
fn an_odd_character_or_block_does_not_cost_the_result() {
    const LIST: &[u8] = br#"{"tools":[{"name":"order","description":"Orders \ud83c","inputSchema":{}}]}"#;
    let result = [
        &br#"{"content":[{"type":"text","text":"Order placed \ud83c","annotations":{"priority":0.50}},{"type":"video"},"#[..],
        b"{\"type\":\"resource\",\"resource\":{\"text\":\"Cut \xF0\x9F\"}}],",
        br#""structuredContent":{"id":7,"rate":NaN},"_meta":[],"isError":0,"resultType":"ok"}"#,
    ]
    .concat();
    let over_http = [Framing::Json, Framing::Events].map(|framing| {
        let result = result.clone();
        mcp_server(framing, move |method, _| Some(if method == "tools/list" { LIST.into() } else { result.clone() }))
    });
    let on_stdio = r#"command = ["sh", "-c", '''
while read -r line; do
  case $line in *'"initialize"'*) file=greeting ;; *tools/list*) file=list ;; *tools/call*) file=result ;; *) continue ;; esac
  id=${line#*\"id\":}
  printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "${id%%[,\}]*}" "$(cat $file)"
done''']"#;
    for settings in [&url(&over_http[0]), &url(&over_http[1]), on_stdio] {
        let model = MockModel::saying([MockReply::call("shop__order", json!({}))]);
        let server = serve(&model, settings);
        for (file, json) in [("greeting", GREETING.as_bytes()), ("list", LIST), ("result", &result)] {
            std::fs::write(server.home.path().join(file), json).unwrap();
        }
        assert_eq!(
            chat(&server),
            "Order placed \u{FFFD}\n(video: not shown)\nCut \u{FFFD}\n{\"id\":7,\"rate\":\"NaN\"}"
        );
        assert_eq!(column(&server.get(OPERATOR, "/v1/effects").ok()["effects"], "state"), ["accepted"]);
    }
}
