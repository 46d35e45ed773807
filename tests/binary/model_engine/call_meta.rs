//! Each MCP call says whose work it is.

use serde_json::{Value, json};

use super::{
    mock::{MockModel, MockReply},
    result_of, serve,
    toolserver::ToolServer,
};
use crate::support::{OPERATOR, checks::assert_has, eventually, text};

fn forged() -> Value {
    json!({"_meta": {"wardroom/person": "shop/bob"}})
}

/// Calls `mail.look` once in each thread.
fn looking_model() -> MockModel {
    MockModel::start(|request| match request.results().first() {
        Some(result) => MockReply::text(*result),
        None => MockReply::call("mail__look", forged()),
    })
}

#[test]
fn a_call_names_its_person_origin_root_step_and_metadata() {
    let (model, tools) = (looking_model(), ToolServer::start());
    let server = serve(&model, "openai", &tools.table());
    let message = json!({"text": "Look", "metadata": {"plan": "gold"}});
    let root = text(&server.post(&server.customer("ann", &["a"]), "/v1/bots/a/messages", message).ok()["id"]);
    result_of(&server, &root);
    let steps = server.get(OPERATOR, &format!("/v1/roots/{root}/steps")).ok()["steps"].take();
    let own = json!({
        "wardroom/person": "shop/ann",
        "wardroom/origin": server.record(&root)["origin"],
        "wardroom/root": root,
        "wardroom/step": steps[1]["id"],
        "wardroom/metadata": {"plan": "gold"},
    });
    assert_has(&tools.metas()[0], own);
    assert_eq!(tools.calls()[0]["arguments"], forged());

    let fork = server.post(OPERATOR, &format!("/v1/steps/{}/fork", text(&steps[0]["id"])), json!({})).ok();
    let forked = eventually(|| tools.metas().get(1).cloned());
    assert_has(&forked, json!({"wardroom/person": "operator", "wardroom/origin": {"fork": fork["id"]}}));

    let (runtime, _) = server.issue(json!({"kind": "runtime", "name": "ci", "person": "Sam"}));
    server.post(&runtime, "/v1/jobs", json!({"bot_ids": ["a"], "message": "Look"})).ok();
    let outside = eventually(|| tools.metas().get(2).cloned());
    assert_has(&outside, json!({"wardroom/person": "Sam", "wardroom/origin": {"kind": "outside", "via": "api"}}));
    assert_eq!(outside["wardroom/metadata"], json!({}));
}

/// Answers each call with the `wardroom/person` that it came with.
const STDIO_SERVER: &str = r#"
while read -r line; do
  id=$(printf '%s' "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case "$line" in
    *'"initialize"'*) result='{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *'"tools/list"'*) result='{"tools":[{"name":"look","inputSchema":{"type":"object"}}]}' ;;
    *'"tools/call"'*)
      person=$(printf '%s' "$line" | sed 's/"arguments":{"_meta":{[^}]*}}//; s/.*"wardroom\/person":\("[^"]*"\).*/\1/')
      result='{"content":[{"type":"text","text":'$person'}]}' ;;
    *) continue ;;
  esac
  printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done
"#;

#[test]
fn equal_hand_offs_for_two_customers_each_make_their_own_call_on_stdio() {
    let model = looking_model();
    let tables = format!(
        "share_answers = true\ntools = [\"mail\"]\n[mcp.mail]\ncommand = {}\n[bots.front]",
        json!(["sh", "-c", STDIO_SERVER])
    );
    let server = serve(&model, "openai", &tables);
    let turns = ["ann", "cy"].map(|id| {
        server.begin(&server.customer(id, &["front"]), "front", "Where is my order?");
        server.claim("front")
    });
    let children =
        turns.map(|turn| server.hand(&turn, "a", "Look up the latest order of the customer, and report on it"));
    assert_eq!(children.map(|child| result_of(&server, &child)), ["shop/ann", "shop/cy"]);
}
