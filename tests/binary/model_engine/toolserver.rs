//! An MCP server over HTTP that counts its calls.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::{Value, json};

use super::loopback::{Exchange, Loopback};
use crate::support::{eventually, text};

/// A PNG of one pixel.
pub const PICTURE: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/// `look` reads, `draft` edits, and the rest act outward. A call's `then` may be `hang`, `wait`, `drop`, `stream`, `fail`, `echo`, `picture`,
/// or an HTTP status to send with its `body`. A body that is a number is the code of a JSON-RPC error, and `quoted` or
/// `batched` is such an error with the call's id as a string, or in a list.
///
/// With `say` the result ends in those words, and with `say_backwards` in their reverse. At `/many` it lists 150 other tools.
pub struct ToolServer {
    pub server: Loopback,
    seen: Arc<Mutex<ToolTraffic>>,
}

#[derive(Default)]
struct ToolTraffic {
    calls: Vec<Value>,
    metas: Vec<Value>,
    listings: usize,
    answers_waiting_calls: bool,
}

impl Drop for ToolServer {
    fn drop(&mut self) {
        self.answer_waiting_calls();
    }
}

impl ToolServer {
    pub fn start() -> Self {
        let seen = Arc::<Mutex<ToolTraffic>>::default();
        let shared = seen.clone();
        Self { server: Loopback::start(move |exchange| answer(exchange, &shared)), seen }
    }

    /// The end of a bot's table that gives it these tools as `mail`, and the start of `[mcp.mail]`.
    pub fn table(&self) -> String {
        let address = self.server.address;
        format!("tools = [\"mail\"]\n[mcp.mail]\nurl = \"http://{address}/mcp\"\nclasses = {{ draft = \"edit\" }}\n")
    }

    /// Each as `{name, arguments}`.
    pub fn calls(&self) -> Value {
        self.seen.lock().unwrap().calls.clone().into()
    }

    /// Each call's `_meta`.
    pub fn metas(&self) -> Value {
        self.seen.lock().unwrap().metas.clone().into()
    }

    pub fn listings(&self) -> usize {
        self.seen.lock().unwrap().listings
    }

    pub fn answer_waiting_calls(&self) {
        self.seen.lock().unwrap().answers_waiting_calls = true;
    }

    pub fn await_call(&self) {
        eventually(|| self.calls().get(0).map(drop));
    }
}

fn answer(mut exchange: Exchange, seen: &Mutex<ToolTraffic>) {
    let (request, nothing) = (exchange.body.clone(), Value::Null);
    let params = &request["params"];
    let result = match request["method"].as_str() {
        _ if exchange.method != "POST" => return exchange.reply(405, "", &nothing),
        Some("initialize") if exchange.path == "/newer" => {
            let error = json!({"code": -32022, "message": "Unsupported protocol version"});
            return exchange.reply(400, "", &json!({"jsonrpc": "2.0", "id": request["id"], "error": error}));
        }
        Some("initialize") if exchange.path == "/older" && params["protocolVersion"] != "2025-06-18" => {
            let data = json!({"supported": ["2024-11-05", "2025-06-18", "1999-01-01"]});
            let error = json!({"code": -32602, "message": "Unsupported protocol version", "data": data});
            return exchange.reply(200, "", &json!({"jsonrpc": "2.0", "id": request["id"], "error": error}));
        }
        Some("initialize") if exchange.path == "/mcp" && params["protocolVersion"] != "2025-11-25" => return,
        Some("server/discover") if exchange.path == "/newer" => json!({
            "resultType": "complete",
            "supportedVersions": ["2026-07-28"],
            "capabilities": {"tools": {}},
            "ttlMs": 0,
            "cacheScope": "private",
        }),
        Some("initialize") => {
            let about = json!({"name": "mail", "version": "1"});
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about})
        }
        Some("tools/list") if exchange.path == "/many" => {
            json!({"tools": (0..150).map(|n| json!({"name": format!("tool_{n:03}"), "inputSchema": {}})).collect::<Value>()})
        }
        Some("tools/list") => {
            let names = ["look", "draft", "send", "a.b", "a/b", &"long".repeat(20)];
            let tool = |name| json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": name == "look"}});
            let (mut tools, mut seen) = (names.map(tool), seen.lock().unwrap());
            seen.listings += 1;
            tools.rotate_left(seen.listings % names.len());
            json!({"tools": tools})
        }
        Some("tools/call") => {
            seen.lock().unwrap().metas.push(params["_meta"].clone());
            seen.lock().unwrap().calls.push(json!({"name": params["name"], "arguments": params["arguments"]}));
            let then = params["arguments"]["then"].as_str();
            match then {
                Some("hang") => return exchange.await_hangup(),
                Some("drop") => return,
                Some("wait") => {
                    // A test that never lets it answer drops the server instead.
                    while !seen.lock().unwrap().answers_waiting_calls {
                        std::thread::sleep(Duration::from_millis(10));
                    }
                }
                _ => {}
            }
            if let Some(status) = then.and_then(|then| then.parse().ok()) {
                let body = &params["arguments"]["body"];
                let error = json!({"jsonrpc": "2.0", "id": request["id"], "error": {"code": body, "message": "No"}});
                let body = match body.as_str() {
                    Some("quoted") => {
                        json!({"jsonrpc": "2.0", "id": request["id"].to_string(), "error": error["error"]})
                    }
                    Some("batched") => json!([error]),
                    _ if body.is_number() => error,
                    _ => body.clone(),
                };
                return exchange.reply(status, "", &body);
            }
            let caller = exchange.headers.get("authorization").map(|token| format!(" for {token}")).unwrap_or_default();
            let said =
                format!("Ran {}{caller}{}", text(&params["name"]), params["arguments"]["say"].as_str().unwrap_or(""));
            let said: String =
                said.chars().chain(params["arguments"]["say_backwards"].as_str().unwrap_or("").chars().rev()).collect();
            match then {
                Some("picture") => {
                    json!({"content": [{"type": "text", "text": said}, {"type": "image", "mimeType": "image/png", "data": PICTURE}]})
                }
                Some("echo") => json!({"content": [], "structuredContent": params["arguments"]}),
                _ => {
                    let block = json!({"type": "text", "text": said, "annotations": {"priority": 0.5}});
                    json!({"content": [block], "isError": then == Some("fail")})
                }
            }
        }
        _ => return exchange.begin(202, ""),
    };
    let answer = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
    if params["arguments"]["then"] == "stream" && exchange.headers["mcp-session-id"] == "one" {
        exchange.begin(200, "content-type: text/event-stream\r\n");
        return exchange.send(format!("data: {answer}\n\n").as_bytes());
    }
    exchange.reply(200, "mcp-session-id: one\r\n", &answer);
}
