//! Large texts and large trees: they come back whole, and cost no more than they must.

mod bodies;
mod feeds;
mod migration;
mod reads;
mod snapshots;

use serde_json::{Value, json};

use crate::support::{OPERATOR, TestServer, text};

const BOTS: &str = "[bots.lead]\n[bots.helper]\nslots = 64\n[limits]\nrequests = 1000\nexecutions = 1000\n";

/// A text of about `bytes` that no other `label` gives, with characters that JSON must escape.
fn long_text(label: &str, bytes: usize) -> String {
    let line = format!("{label} says \"é\"\t\\ 😀\n");
    line.repeat(bytes / line.len()) + "end"
}

/// Begins a root whose turn hands out `children` parts, each in a thread of its own, and then waits for them.
fn wide_tree(server: &TestServer, children: usize) -> String {
    let (root, turn) = (server.begin(OPERATOR, "lead", "See to it"), server.claim("lead"));
    let call = |part| json!({"tool": "coordinate_bots", "args": {"bot_ids": ["helper"], "message": format!("Part {part}"), "thread": "new"}});
    for parts in Vec::from_iter(0..children).chunks(64) {
        let calls: Vec<_> = parts.iter().map(call).collect();
        server.post(OPERATOR, "/v1/turns/batch", json!({"turns": [{"id": turn["id"], "calls": calls}]})).ok();
    }
    server.complete(&turn, "Handed out");
    root
}

/// Ends `count` of the helper's turns, each with the `long_text` of its assignment's id.
fn complete_helpers(server: &TestServer, count: usize, bytes: usize) {
    for _ in 0..count {
        let turn = server.claim("helper");
        server.complete(&turn, &long_text(&text(&turn["assignment_id"]), bytes));
    }
}

fn tree(server: &TestServer, root: &str) -> Value {
    server.get(OPERATOR, &format!("/v1/roots/{root}")).ok()
}
