//! The well-formed requests that OpenAI and Anthropic refuse all the same, with errors in the form of theirs.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::{Api, MockReply, requests::list};

const MAX_OPENAI_TOOLS: usize = 128;

pub(super) fn refusal(api: Api, body: &Value) -> Option<MockReply> {
    let tools = list(&body["tools"]);
    let has_odd_schema = |tool: &Value| {
        let schema = tool.get("input_schema").unwrap_or(&tool.get("function").unwrap_or(tool)["parameters"]);
        schema["type"] != "object" || ["anyOf", "oneOf", "allOf"].iter().any(|keyword| schema.get(keyword).is_some())
    };
    let is_current_openai_model = api == Api::ChatCompletions && body["model"].as_str()?.starts_with("gpt-6");
    let message = match (api, tools.iter().position(has_odd_schema)) {
        (Api::Messages, Some(n)) => format!("tools.{n}.custom.input_schema: no oneOf, allOf or anyOf at the top level"),
        (_, Some(n)) => format!("Invalid 'tools[{n}].parameters': the schema must have the type 'object'"),
        (Api::Messages, None) => {
            format!("messages.{}.content.0: Invalid `signature` in `thinking` block.", stale_block(body)?)
        }
        _ if tools.len() > MAX_OPENAI_TOOLS => "Invalid 'tools': array too long.".into(),
        _ if is_current_openai_model && !tools.is_empty() => "To use function tools, use /v1/responses.".into(),
        _ if is_current_openai_model && body.get("max_tokens").is_some() => {
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.".into()
        }
        _ => return None,
    };
    Some(MockReply::Json(400, "", json!({"error": {"type": "invalid_request_error", "message": message}})))
}

/// Binds a thinking block to the system prompt, the tools and the first `count` messages, but for their cache marks and
/// their own thinking.
pub(super) fn signature(body: &Value, count: usize) -> String {
    let mut hasher = DefaultHasher::new();
    (body["system"].to_string(), body["tools"].to_string()).hash(&mut hasher);
    for block in list(&body["messages"]).iter().take(count).flat_map(|message| list(&message["content"])) {
        if let Value::Object(mut fields) = block.clone()
            && fields["type"] != "thinking"
        {
            fields.remove("cache_control");
            json!(fields).to_string().hash(&mut hasher);
        }
    }
    format!("bound:{:x}", hasher.finish())
}

/// The first message with a thinking block whose conversation has changed.
fn stale_block(body: &Value) -> Option<usize> {
    list(&body["messages"]).iter().enumerate().position(|(n, message)| {
        let mut signatures = list(&message["content"]).iter().filter_map(|block| block["signature"].as_str());
        signatures.any(|given| given.starts_with("bound:") && given != signature(body, n))
    })
}
