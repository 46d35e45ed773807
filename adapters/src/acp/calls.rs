//! Assembles an agent's tool calls from its updates, and classifies each.

use std::{
    collections::{HashMap, HashSet},
    path::{Component, Path},
};

use agent_client_protocol::v1::schema::{
    ContentBlock, ToolCall, ToolCallContent, ToolCallId, ToolCallStatus, ToolCallUpdate, ToolKind,
};
use serde_json::{Value, json};
use wardroom_schema::{EffectId, StepId, runtime::ToolSpec};

use super::{message, session::TOOL_SERVER};

/// An agent may never report a call's end. Past this many open calls, those that were not granted are dropped.
const MAX_OPEN_CALLS: usize = 1024;
/// How the name of an argument that holds a path ends, in any case and in the singular.
const PATH_ENDINGS: [&str; 7] = ["path", "file", "filename", "file_name", "dir", "directory", "folder"];
/// Other exact names of arguments that hold a path.
const PATH_NAMES: [&str; 9] = ["cwd", "source", "src", "from", "destination", "dest", "dst", "target", "to"];
/// The arguments of a command that explain it, number it or say how to wait for it. They do not change what is run.
const IGNORED_COMMAND_ARGS: [&str; 10] = [
    "description",
    "explanation",
    "justification",
    "reason",
    "call_id",
    "turn_id",
    "timeout",
    "timeout_ms",
    "is_background",
    "run_in_background",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallClass {
    /// One of the server's own tools, which the runtime authorizes itself.
    RuntimeTool,
    Read,
    Edit,
    Outward,
    ChangeOfMode,
}

pub struct AgentCall {
    pub report: ToolCall,
    /// Whether the agent asked permission for this call and got it.
    pub granted: bool,
    /// One effect for each time that the call was permitted to act outward.
    pub effects: Vec<EffectId>,
    /// The step that stands for it, if it began to run with no effect of its own.
    pub step: Option<StepId>,
}

/// The calls that have not ended. Agents reuse ids, so nothing is kept of a call that has ended.
#[derive(Default)]
pub struct OpenCalls {
    open: HashMap<ToolCallId, AgentCall>,
    /// Some agents go on to report a refused call as failed, and some never mention it again.
    refused: HashSet<ToolCallId>,
}

impl OpenCalls {
    pub fn update(
        &mut self,
        ToolCallUpdate { tool_call_id: id, mut fields, meta, .. }: ToolCallUpdate,
    ) -> &mut AgentCall {
        if self.open.len() >= MAX_OPEN_CALLS {
            self.open.retain(|_, call| call.granted);
        }
        let fresh =
            || AgentCall { report: ToolCall::new(id.clone(), ""), granted: false, effects: Vec::new(), step: None };
        let call = self.open.entry(id.clone()).or_insert_with(fresh);
        fields.raw_input = fields.raw_input.map(message::unpack);
        fields.raw_output = fields.raw_output.map(message::unpack);
        call.report.update(fields);
        call.report.meta.get_or_insert_default().extend(meta.unwrap_or_default());
        call
    }

    pub fn get(&self, id: &ToolCallId) -> Option<&AgentCall> {
        self.open.get(id)
    }

    /// Removes and returns a call. `None` if it failed because it was refused, and so never ran.
    pub fn end(&mut self, id: &ToolCallId) -> Option<AgentCall> {
        let refused = self.refused.remove(id);
        self.open.remove(id).filter(|call| !refused || call.granted || call.report.status != ToolCallStatus::Failed)
    }

    /// Drops a refused call. A call that was granted earlier, and was only refused something further, stays open.
    pub fn drop_refused(&mut self, id: &ToolCallId) {
        self.open.retain(|open, call| open != id || call.granted);
        if self.refused.len() < MAX_OPEN_CALLS {
            self.refused.insert(id.clone());
        }
    }

    pub fn any_running(&self) -> bool {
        self.open.values().any(|call| call.granted || call.report.status == ToolCallStatus::InProgress)
    }
}

impl AgentCall {
    /// Classifies the call. A read or an edit that leaves the folder, or touches hidden files such as the agent's own
    /// settings, counts as outward.
    pub fn class(&self, folder: &Path, runtime_tools: &[ToolSpec]) -> CallClass {
        if self.runtime_tool_name().is_some_and(|name| runtime_tools.iter().any(|tool| tool.name.as_str() == name)) {
            return CallClass::RuntimeTool;
        }
        let plain = || self.paths().all(|path| is_plain_file_of(folder, path));
        match self.report.kind {
            ToolKind::Read | ToolKind::Search | ToolKind::Think if plain() => CallClass::Read,
            // An edit that names no path could be anywhere.
            ToolKind::Edit | ToolKind::Delete | ToolKind::Move if self.paths().next().is_some() && plain() => {
                CallClass::Edit
            }
            ToolKind::SwitchMode => CallClass::ChangeOfMode,
            _ => CallClass::Outward,
        }
    }

    /// Every path that the call names. The protocol makes `locations` optional, so diffs and arguments count too.
    fn paths(&self) -> impl Iterator<Item = &Path> {
        let ToolCall { raw_input, content, locations, .. } = &self.report;
        let diffs = content.iter().filter_map(|content| match content {
            ToolCallContent::Diff(diff) => Some(diff.path.as_path()),
            _ => None,
        });
        let arguments = raw_input.iter().flat_map(|input| paths_in("", input));
        locations.iter().map(|location| location.path.as_path()).chain(diffs).chain(arguments)
    }

    /// The Wardroom tool that is called, if any. Only fields set by the agent's program are trusted, since its model
    /// writes the title and the arguments.
    fn runtime_tool_name(&self) -> Option<&str> {
        if self.meta("is_mcp_tool_call").is_some_and(|mcp| mcp == true) {
            // Codex wraps an MCP call's arguments, and names the server beside them.
            return self.report.raw_input.as_ref().filter(|call| call["server"] == TOOL_SERVER)?["tool"].as_str();
        }
        self.tool_name()?.strip_prefix("mcp__")?.strip_prefix(TOOL_SERVER)?.strip_prefix("__")
    }

    fn tool_name(&self) -> Option<&str> {
        let noted = || self.meta("toolName").or_else(|| self.meta("claudeCode")?.get("toolName"))?.as_str();
        self.report.name.as_deref().or_else(noted)
    }

    fn meta(&self, key: &str) -> Option<&Value> {
        self.report.meta.as_ref()?.get(key)
    }

    /// The label and arguments that identify a repeat of this call. A model rewords the title and description each
    /// time, so the title is used only if nothing else says what is run.
    pub fn label_and_args(&self) -> (String, Value) {
        let mut args = self.args();
        let command = match args.get("command").or(args.get("cmd")) {
            _ if self.report.kind != ToolKind::Execute => None,
            Some(Value::String(line)) => Some(line.clone()),
            Some(Value::Array(words)) => Some(words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")),
            _ => None,
        };
        if command.is_some()
            && let Some(fields) = args.as_object_mut()
        {
            fields.retain(|name, _| !IGNORED_COMMAND_ARGS.contains(&name.as_str()));
        }
        let tool = self.report.raw_input.as_ref().and(self.tool_name());
        let label = command.as_deref().or(tool).filter(|label| !label.trim().is_empty());
        (label.unwrap_or(self.title()).into(), args)
    }

    pub fn title(&self) -> &str {
        let given = [Some(self.report.title.as_str()), self.report.name.as_deref()];
        given
            .into_iter()
            .flatten()
            .find(|title| !title.trim().is_empty())
            .unwrap_or("A call that the agent did not name")
    }

    /// The call's arguments or, if there are none, its content and locations.
    pub fn args(&self) -> Value {
        let ToolCall { raw_input, content, locations, .. } = &self.report;
        raw_input.clone().unwrap_or_else(|| json!({"content": content, "locations": locations}))
    }

    /// What the call gave, or why it failed, as far as the agent says.
    pub fn result(&self) -> Option<String> {
        let said = self.report.content.iter().filter_map(|content| match content {
            ToolCallContent::Content(said) => match &said.content {
                ContentBlock::Text(said) => Some(&*said.text),
                _ => None,
            },
            _ => None,
        });
        let said = Some(said.collect::<Vec<_>>().join("\n")).filter(|said| !said.is_empty());
        said.or_else(|| self.report.raw_output.as_ref().map(Value::to_string))
    }

    /// The name of its step. A title may quote the arguments, and a step's name is shown to the work's owner.
    pub fn step_name(&self) -> String {
        let kind = || json!(self.report.kind).as_str().unwrap_or("other").to_owned();
        self.tool_name().filter(|name| !name.trim().is_empty()).map_or_else(kind, Into::into)
    }
}

/// The paths in the argument `name`, at any depth.
fn paths_in<'a>(name: &str, value: &'a Value) -> Vec<&'a Path> {
    match value {
        Value::String(path) if names_a_path(name) => vec![Path::new(path)],
        Value::Array(items) => items.iter().flat_map(|item| paths_in(name, item)).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(name, field)| paths_in(name, field)).collect(),
        _ => Vec::new(),
    }
}

fn names_a_path(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let name = name.strip_suffix('s').unwrap_or(&name);
    PATH_NAMES.contains(&name) || PATH_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether `path` lies in `folder` once links are followed, with no hidden name such as `.git` on the way.
fn is_plain_file_of(folder: &Path, path: &Path) -> bool {
    // An agent may expand this to a home folder.
    if path.as_os_str().as_encoded_bytes().starts_with(b"~") {
        return false;
    }
    let path = folder.join(path);
    let existing = path.ancestors().find(|above| above.symlink_metadata().is_ok());
    let real = existing.and_then(|above| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?)));
    let shown = |part: Component| matches!(part, Component::Normal(name) if !name.as_encoded_bytes().starts_with(b"."));
    real.zip(folder.canonicalize().ok())
        .is_some_and(|(real, folder)| real.strip_prefix(folder).is_ok_and(|inside| inside.components().all(shown)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_judged_by_where_it_leads() {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join(".work");
        std::fs::create_dir_all(folder.join("src")).unwrap();
        std::os::unix::fs::symlink(home.path(), folder.join("out")).unwrap();
        std::os::unix::fs::symlink(home.path().join("unborn"), folder.join("dangling")).unwrap();
        for path in ["src", "src/new/deep.rs", "./src/../a.txt", folder.join("a.txt").to_str().unwrap()] {
            assert!(is_plain_file_of(&folder, Path::new(path)), "{path}");
        }
        for path in ["../a.txt", "new/../../a.txt", "out/a.txt", "dangling", ".git/config", "src/.env", "/"] {
            assert!(!is_plain_file_of(&folder, Path::new(path)), "{path}");
        }
    }
}
