//! The configuration's tables that the rules read, and their defaults.

use std::collections::BTreeMap;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use wardroom_schema::{
    BotId, Person, Text,
    room::{SearchProvider, Service},
    runtime::{Clocks, Level},
    time::{Patience, Period},
};

use crate::spend::SpendLimit;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub depth: u32,
    pub requests: u32,
    pub executions: u32,
    pub wakes: u32,
    pub queue: Period,
    pub stall: Period,
    pub turn_stall: Period,
    pub input_wait: Patience,
    pub input_remind: Patience,
    pub worker_lease: Period,
    /// How long a server that is asked to stop waits for its own outward calls and agents' turns.
    pub drain: Period,
    /// What one person may store. By default it follows the room that is left on the disk.
    pub stored_bytes: Option<StorageSize>,
    pub seat_rate: u32,
    /// How many live assignments one person, or one outsider, may have and still begin a tree. 0 is no limit.
    pub live_assignments: u32,
    /// What one person may spend in each period. By default there is no limit.
    pub person_spend: Option<SpendLimit>,
}

/// A number of bytes, written as people do: `"500 MB"`, `"20 GiB"`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct StorageSize(pub u64);

impl TryFrom<String> for StorageSize {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        match text.parse() {
            Ok(ByteSize(bytes @ 1..)) => Ok(Self(bytes)),
            _ => Err(format!("{text:?} is not a size; write one above zero, such as \"500 MB\" or \"20 GiB\"")),
        }
    }
}

impl From<StorageSize> for String {
    fn from(size: StorageSize) -> Self {
        format!("{} B", size.0)
    }
}

impl Default for Limits {
    fn default() -> Self {
        const HOUR: u64 = 3600;
        Self {
            depth: 4,
            requests: 64,
            executions: 96,
            wakes: 48,
            queue: Period::seconds(24 * HOUR),
            stall: Period::seconds(4 * HOUR),
            turn_stall: Period::seconds(20 * 60),
            input_wait: Patience(Some(Period::seconds(72 * HOUR))),
            input_remind: Patience(Some(Period::seconds(24 * HOUR))),
            worker_lease: Period::seconds(60),
            drain: Period::seconds(25),
            stored_bytes: None,
            seat_rate: 20,
            live_assignments: 250_000,
            person_spend: None,
        }
    }
}

impl Limits {
    /// The upper bound on `depth`, because the rules walk a chain of hand-offs on the stack.
    pub(super) const MAX_DEPTH: u32 = 100;

    pub fn clocks(&self) -> Clocks {
        Clocks { queue: self.queue, stall: self.stall, input_wait: self.input_wait, input_remind: self.input_remind }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShipSettings {
    pub coder: BotId,
    pub reviewer: BotId,
    /// How long a head commit may show no checks before it is treated as having none.
    #[serde(default = "usual_grace")]
    pub checks_grace: Period,
    /// The command that prepares each workspace.
    pub setup: Option<Setup>,
    /// The folder in which workspaces are made, if not the data folder.
    pub workspaces: Option<Text>,
    /// The program and arguments under which a model coder's commands run. Without it, a model runs none.
    pub sandbox: Option<Vec<String>>,
    /// The longest that one of those commands may take.
    #[serde(default = "usual_command_timeout")]
    pub command_timeout: Period,
}

fn usual_command_timeout() -> Period {
    Period::seconds(600)
}

fn usual_grace() -> Period {
    Period::seconds(120)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a command: a line for the shell, or a list of a program and its arguments")]
pub enum Setup {
    Shell(String),
    Program(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RoomSettings {
    /// A `[models.NAME]`. Without one every step runs by rules.
    pub model: Option<Text>,
    /// The limit on model calls, per room.
    pub max_model_calls: u32,
    /// The limit on concurrent requests, across all rooms.
    pub slots: u32,
    pub search: Option<SearchSettings>,
    /// The `[models.NAME]` that transcribe recordings, read photos and draw pictures.
    pub voice: Option<Text>,
    pub photo: Option<Text>,
    pub image: Option<Text>,
    /// The folder of packs, if not `packs` beside the configuration.
    pub packs: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SearchSettings {
    pub provider: SearchProvider,
    /// The provider's base URL. Once the configuration is loaded, it has no trailing slash.
    #[serde(default)]
    pub url: String,
    pub api_key_env: Option<String>,
    pub price_call: Option<f64>,
    pub currency: Option<Text>,
}

impl Default for RoomSettings {
    fn default() -> Self {
        Self {
            model: None,
            max_model_calls: 200,
            slots: 8,
            search: None,
            voice: None,
            photo: None,
            image: None,
            packs: None,
        }
    }
}

impl RoomSettings {
    pub fn model_calls(&self) -> u32 {
        if self.model.is_some() { self.max_model_calls } else { 0 }
    }

    /// The name of the model or provider that gives a service, if one is configured.
    pub fn vendor(&self, service: Service) -> Option<Text> {
        match service {
            Service::Search => self.search.as_ref().map(|search| search.provider.as_str().into()),
            Service::Voice => self.voice.clone(),
            Service::Photo => self.photo.clone(),
            Service::Image => self.image.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    #[default]
    Worker,
    Model,
    Acp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bot {
    pub engine: Engine,
    pub description: Option<Text>,
    pub instructions: Option<Text>,
    pub folder: Option<Text>,
    pub chief: bool,
    pub level: Level,
    pub outside_level: Level,
    pub slots: u32,
    pub teammates: Option<Vec<BotId>>,
    /// An entry `ISSUER/*` stands for all of that issuer's customers.
    pub people: Option<Vec<Person>>,
    /// The people who decide its approval cards. With any, each of its outward calls needs a card.
    pub approvers: Option<Vec<Person>>,
    pub manages: Option<Vec<BotId>>,
    /// The resource that each of the bot's turns holds.
    pub resource: Option<Text>,
    /// The resources that `select_computer` may choose from.
    pub resources: Vec<Text>,
    pub capabilities: Capabilities,
    /// Whether the bot's answers depend on the brief alone, so they may be shared whatever the person asked.
    pub share_answers: bool,
    /// Whether the owner of a tree may read the arguments and results of this bot's tool calls.
    pub show_tools: bool,

    /// For the model engine: its `[models.NAME]`, its MCP servers or single tools of theirs, and the most model calls in one turn.
    pub model: Option<Text>,
    pub tools: Vec<Text>,
    pub steps: Option<u32>,
    /// For the ACP engine: the agent's program and arguments, its mode at each level, and the variables passed on to it.
    pub command: Vec<String>,
    pub modes: BTreeMap<Level, String>,
    pub env: Vec<String>,
}

impl Bot {
    /// The `[mcp.NAME]` servers that `tools` draws on, in its order.
    pub fn mcp_servers(&self) -> Vec<Text> {
        let mut servers = Vec::new();
        for entry in &self.tools {
            let server = Text::from(entry.split_once('.').map_or(&**entry, |(server, _)| server));
            if !servers.contains(&server) {
                servers.push(server);
            }
        }
        servers
    }
}

impl Default for Bot {
    fn default() -> Self {
        Self {
            engine: Engine::default(),
            description: None,
            instructions: None,
            folder: None,
            chief: false,
            level: Level::Full,
            outside_level: Level::Ask,
            slots: 4,
            teammates: None,
            people: None,
            approvers: None,
            manages: None,
            resource: None,
            resources: Vec::new(),
            capabilities: Capabilities::default(),
            share_answers: false,
            show_tools: false,
            model: None,
            tools: Vec::new(),
            steps: None,
            command: Vec::new(),
            modes: BTreeMap::new(),
            env: Vec::new(),
        }
    }
}

impl Bot {
    /// Whether the bot's turns see the earlier messages of their thread.
    pub fn remembers_threads(&self) -> bool {
        self.engine != Engine::Worker || self.capabilities.resume
    }
}

/// What a bot's engine really does. The rules read these, never the engine's name.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Capabilities {
    /// The engine remembers an assignment's earlier turns, so later envelopes need not restate the brief.
    pub resume: bool,
    #[serde(alias = "nativeReviewer")]
    pub native_reviewer: bool,
    pub full: bool,
    pub edits: bool,
    /// The engine may stop a turn early, to be continued in another.
    #[serde(alias = "stepCap")]
    pub step_cap: bool,
    pub subagents: bool,
    /// The engine accepts messages in the middle of a turn.
    pub steer: bool,
    /// The engine gives its model the tool `ask_person`, which raises a question card and waits.
    pub ask_tool: bool,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self {
            resume: false,
            native_reviewer: false,
            full: true,
            edits: true,
            step_cap: false,
            subagents: false,
            steer: true,
            ask_tool: false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Resource {
    pub description: Option<Text>,
}
