//! The settings of models, MCP servers and model bots.

use super::{chat, config, mock::MockModel, serve};
use crate::support::checks::assert_says;

#[test]
fn a_setting_that_cannot_be_right_is_refused_by_name() {
    let model = MockModel::saying([]);
    let (server, table) = (serve(&model, "openai", ""), model.table("main", "openai"));
    for (of_model, more, words) in [
        ("api_key_env = \"sk-abc\"", "", "models.main.api_key_env"),
        ("max_tokens = 200000", "", "less than context"),
        ("price_in = -1", "", "models.main.price_in"),
        ("extra = { stream = false }", "", "cannot set stream"),
        ("temperature = 1", "", "unknown field"),
        ("", "[models.b]\nmodel = \"b\"", "models.b.base_url"),
        ("", "tools = [\"mail\"]", "there is no [mcp.mail]"),
        ("", "steps = 0", "at least 1"),
        ("", "command = [\"sh\"]", "bots.a.command"),
        ("", "capabilities = { native_reviewer = true }", "bots.a.capabilities"),
        ("", "[bots.b]\nengine = \"model\"", "needs model"),
        ("", "[bots.b]\nmodel = \"main\"", "bots.b.model"),
        ("", "[mcp.mail]", "give this or url"),
        ("", "[mcp.mail]\ncommand = [\"sh\"]\ntoken_env = \"T\"", "goes with url"),
        ("", "[mcp.\"my mail\"]\ncommand = [\"sh\"]", "a server's name"),
    ] {
        let refused = server.reload(&config(&format!("{table}{of_model}"), more));
        assert_ne!(refused.0, 200, "{words}");
        assert_says(refused.1["detail"].as_str().unwrap(), words);
    }
}

#[test]
fn a_base_url_may_end_in_several_ways() {
    let model = MockModel::saying([]);
    let server = serve(&model, "openai", "");
    for (provider, path) in [("openai", "/v1"), ("anthropic", "/"), ("anthropic", "/v1"), ("anthropic", "/v1/")] {
        let url = format!("http://{}{path}", model.server.address);
        let table = format!("[models.main]\nprovider = \"{provider}\"\nbase_url = \"{url}\"\nmodel = \"m\"");
        server.reload(&config(&table, "")).ok();
        assert_eq!(chat(&server, "Hello"), "Noted.");
    }
}
