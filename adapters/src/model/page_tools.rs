//! The tools of the caller's page, as a model is shown them and reads their results.

use wardroom_schema::{
    Body,
    runtime::{Card, CardKind, Decision, NewCard, PageTool, PageToolCall},
};
use wardroom_tree::MAX_CALL_ID_BYTES;

use super::toolbox::{ModelTool, ToolSource, find_tool};
use crate::{
    mcp,
    providers::{CallStage, ModelCall, ToolDefinition},
};

/// Adds them last, so that none takes the name of one of the bot's own, even after a reload.
pub fn add_page_tools(tools: &mut Vec<ModelTool>, offered: &[PageTool]) -> Result<(), String> {
    for PageTool { name, description, parameters } in offered {
        if find_tool(tools, name).is_some() {
            continue;
        }
        let schema = mcp::schema::simplify(&parameters.as_object().cloned().unwrap_or_default())
            .map_err(|why| format!("The page's tool {name} cannot be offered: {why}."))?;
        let description = if description.trim().is_empty() { name } else { description }.to_string();
        let definition = ToolDefinition { name: name.to_string(), description, schema };
        tools.push(ModelTool { definition, kind: ToolSource::Page });
    }
    Ok(())
}

/// The card on which a call waits for the page.
pub fn card(call: &ModelCall) -> NewCard {
    let id = &call.id[..call.id.floor_char_boundary(MAX_CALL_ID_BYTES)];
    NewCard {
        kind: CardKind::Action,
        title: format!("Run {} in the page", call.name).into(),
        args: call.args.clone().into(),
        choices: Body::default(),
        tool_call: Some(PageToolCall { id: id.into(), name: call.name.as_str().into() }),
    }
}

/// The result that a decided card gives its call.
pub fn result(card: &Card) -> CallStage {
    let decision = card.decision.clone().unwrap_or_default();
    match decision.words().unwrap_or_default().whole() {
        _ if matches!(decision, Decision { allow: Some(false), .. }) => {
            CallStage::Failed("The page gave no result, so this call may not have run.".into())
        }
        // Providers refuse an empty text.
        words if words.trim().is_empty() => CallStage::Done("(It ran, and returned nothing.)".into()),
        words => CallStage::Done(words.to_string()),
    }
}
