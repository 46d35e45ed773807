//! The tools that a turn's model is shown, and what each name stands for.

use std::{rc::Rc, sync::Arc};

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use wardroom_core::policy::Bot;
use wardroom_runtime::usual_tools;
use wardroom_schema::{
    BotId, Text,
    runtime::{CardKind, NewCard, ToolSpec},
};
use wardroom_tree::ASK_PERSON_TOOL;

use super::{ModelEngine, TurnError, page_tools::add_page_tools, with_heartbeat, workspace_calls::workspace_tools};
use crate::{
    mcp::{self, Class},
    providers::ToolDefinition,
    secrets::Redactor,
    turn::{EngineSettings, EngineTurn},
    workspace::{Workspace, WorkspaceTool, coder_tools},
};

const MAX_NAME_BYTES: usize = 64;
const MAX_CHOICES: usize = 12;
const MAX_CHOICE_BYTES: usize = 500;

pub struct ModelTool {
    pub definition: ToolDefinition,
    pub kind: ToolSource,
}

pub enum ToolSource {
    Runtime,
    AskPerson,
    /// It runs in the caller's page.
    Page,
    Workspace(Arc<Workspace>, WorkspaceTool),
    Mcp(McpTool),
}

pub struct McpTool {
    pub server: Rc<mcp::McpClient>,
    /// The tool's name on its server.
    pub name: String,
    pub class: Class,
}

impl McpTool {
    /// The tool's name as shown on cards and effects.
    pub fn label(&self) -> String {
        format!("{}.{}", self.server.name, self.name)
    }

    /// Whether an entry of a bot's `tools` stands for this tool: `SERVER`, `SERVER.TOOL` or `SERVER.PREFIX*`.
    pub fn is_named_by(&self, entry: &str) -> bool {
        let (server, wanted) = entry.split_once('.').unwrap_or((entry, "*"));
        *self.server.name == *server
            && wanted.strip_suffix('*').map_or(self.name == wanted, |prefix| self.name.starts_with(prefix))
    }
}

impl ModelTool {
    /// The name by which people know it.
    pub fn label(&self) -> String {
        if let ToolSource::Mcp(tool) = &self.kind { tool.label() } else { self.definition.name.clone() }
    }
}

/// The tool that the model knows by `name`.
pub fn find_tool<'t>(tools: &'t [ModelTool], name: &str) -> Option<&'t ModelTool> {
    tools.iter().find(|tool| tool.definition.name == name)
}

/// Lists the turn's tools. The order depends only on the configuration and the tools' names, so a provider's cache
/// carries over.
pub async fn gather(
    running: &EngineTurn,
    engine: &ModelEngine,
    secrets: &Redactor,
) -> Result<Vec<ModelTool>, TurnError> {
    let mut tools = built_in(running.tools().await?);
    tools.extend(workspace_tools(running).await?);
    let added = add_mcp_tools(&mut tools, running.bot(), &running.settings, engine, secrets);
    with_heartbeat(running, added).await.map_err(TurnError::Provider)?;
    add_page_tools(&mut tools, running.turn.tools.whole()).map_err(TurnError::Provider)?;
    Ok(tools)
}

/// Lists the tools of a bot's turns, where there is no turn.
pub async fn gather_for_bot(
    id: &BotId,
    bot: &Bot,
    settings: &EngineSettings,
    engine: &ModelEngine,
    secrets: &Redactor,
) -> Result<Vec<ModelTool>, String> {
    let mut tools = built_in(usual_tools(&settings.policy, id).map_err(|refusal| refusal.to_string())?);
    if let Some(ship) = settings.policy.ship.as_ref().filter(|ship| ship.coder == *id) {
        // These are only shown, so they need no workspace.
        let shown = coder_tools(ship.sandbox.is_some()).into_iter();
        tools.extend(shown.map(|definition| ModelTool { definition, kind: ToolSource::Runtime }));
    }
    add_mcp_tools(&mut tools, bot, settings, engine, secrets).await?;
    Ok(tools)
}

fn built_in(specs: Vec<ToolSpec>) -> Vec<ModelTool> {
    let own = specs.into_iter().map(|spec| ModelTool {
        definition: ToolDefinition {
            name: spec.name.to_string(),
            description: spec.description,
            schema: spec.input_schema,
        },
        kind: ToolSource::Runtime,
    });
    own.chain([AskPersonArgs::tool()]).collect()
}

async fn add_mcp_tools(
    tools: &mut Vec<ModelTool>,
    bot: &Bot,
    settings: &EngineSettings,
    engine: &ModelEngine,
    secrets: &Redactor,
) -> Result<(), String> {
    let servers = engine.servers.named(&bot.mcp_servers(), &settings.mcp);
    let lists = join_all(servers.iter().map(|server| server.tools(secrets))).await;
    for (server, listed) in servers.iter().zip(lists) {
        for listed in listed?.tools() {
            let tool = McpTool { server: server.clone(), name: listed.name.clone(), class: listed.class };
            if bot.tools.iter().any(|entry| tool.is_named_by(entry)) {
                let description = listed.description.clone().unwrap_or_else(|| secrets.redact(&tool.label()));
                let definition = ToolDefinition {
                    name: name_for(&tool, tools, secrets),
                    description,
                    schema: listed.schema.clone(),
                };
                tools.push(ModelTool { definition, kind: ToolSource::Mcp(tool) });
            }
        }
    }
    Ok(())
}

/// `SERVER__TOOL`, with a hash if that had to be changed or is taken.
fn name_for(tool: &McpTool, taken: &[ModelTool], secrets: &Redactor) -> String {
    let wanted = format!("{}__{}", tool.server.name, tool.name);
    let name = sanitize_name(&format!("{}__{}", tool.server.name, secrets.redact(&tool.name)));
    if name != wanted || find_tool(taken, &name).is_some() {
        return mcp::with_hash(&name, &tool.label(), MAX_NAME_BYTES);
    }
    name
}

/// The closest name that providers accept.
pub fn sanitize_name(name: &str) -> String {
    let plain = name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    if name.is_empty() { "unnamed".into() } else { plain.take(MAX_NAME_BYTES).collect() }
}

/// The arguments of `ask_person`.
#[derive(Deserialize)]
pub struct AskPersonArgs {
    question: Text,
    choices: Option<Vec<Text>>,
}

impl AskPersonArgs {
    fn tool() -> ModelTool {
        let properties = json!({
            "question": {"type": "string", "description": "The whole question, in the person's language"},
            "choices": {"type": "array", "items": {"type": "string"}, "description": "A few short answers to pick from"},
        });
        let definition = ToolDefinition {
            name: ASK_PERSON_TOOL.into(),
            description: "Puts a question to the person, and gives their answer.".into(),
            schema: json!({"type": "object", "properties": properties, "required": ["question"]}),
        };
        ModelTool { definition, kind: ToolSource::AskPerson }
    }

    pub fn card(args: &Value) -> Result<NewCard, String> {
        let Self { question, choices } = Self::deserialize(args).map_err(|error| error.to_string())?;
        let choices = choices.unwrap_or_default();
        let too_much = choices.len() > MAX_CHOICES || choices.iter().any(|choice| choice.len() > MAX_CHOICE_BYTES);
        if question.trim().is_empty() || too_much {
            return Err(format!("give a question, and at most {MAX_CHOICES} choices of {MAX_CHOICE_BYTES} bytes each"));
        }
        Ok(NewCard {
            kind: CardKind::Question,
            title: question.into(),
            args: Value::Null.into(),
            choices: choices.into(),
            tool_call: None,
        })
    }
}
