//! What particular agents need in a session in order to work as bots.

use std::path::PathBuf;

use agent_client_protocol::v1::schema::{Implementation, Meta};
use serde_json::json;
use wardroom_core::Result;
use wardroom_schema::runtime::{Requester, UnitRole};

use super::folder;
use crate::turn::EngineTurn;

/// Claude Code's tools that start work, or wake it, after the prompt is answered. By then its process has been ended.
const CLAUDE_CODE_BACKGROUND_TOOLS: [&str; 6] =
    ["Monitor", "Workflow", "ScheduleWakeup", "CronCreate", "CronList", "CronDelete"];

/// A session's `_meta`. An agent ignores the keys that are not its own.
pub fn meta() -> Meta {
    let options = json!({
        "disallowedTools": CLAUDE_CODE_BACKGROUND_TOOLS,
        // This keeps commands and subagents in the foreground, also when they take long.
        "env": {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"},
    });
    Meta::from_iter([("claudeCode".into(), json!({"options": options}))])
}

/// Codex's sandbox keeps `.git` read-only unless it is named, so a unit's coder could not commit. It is named only in a
/// unit's clone, whose hooks and settings the server never uses, and not in a folder where a person runs git.
pub async fn additional_directories(running: &EngineTurn, agent: Option<&Implementation>) -> Result<Vec<PathBuf>> {
    if !agent.is_some_and(|agent| agent.name.ends_with("codex-acp")) {
        return Ok(Vec::new());
    }
    let requester = running.assignment_record(running.turn.assignment_id).await?.requester;
    let commits = matches!(requester, Requester::Unit { role: UnitRole::Code | UnitRole::Resolve, .. });
    Ok(Vec::from_iter(commits.then(|| folder(running).join(".git"))))
}
