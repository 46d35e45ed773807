//! The configuration once it is read, and each adapter's part of it.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;
use wardroom_adapters::{
    forge::{Forge, ForgeSettings},
    mcp::{McpServer, McpSettings},
    notify::Notify,
    providers::Model,
    turn::EngineSettings,
};
use wardroom_core::policy::Policy;
use wardroom_schema::{BotId, Person, Text, time::Period};

#[derive(Debug, Default)]
pub struct Config {
    /// Whether no configuration file was found, so that these are the defaults.
    pub is_file_absent: bool,
    /// The file's folder, from which its relative paths start.
    pub home: PathBuf,
    /// The base of every link, with no slash at its end.
    pub public_url: Option<String>,
    /// Each origin is in the form of a browser's `Origin` header.
    pub allowed_origins: Vec<String>,
    pub policy: Policy,
    pub models: BTreeMap<Text, Model>,
    pub mcp: BTreeMap<Text, McpServer>,
    pub webhooks: BTreeMap<Text, Webhook>,
    pub notify: Option<Notify>,
    pub retention: Option<Settings>,
    pub forges: BTreeMap<Text, Forge>,
    pub watches: BTreeMap<Text, Watch>,
}

impl Config {
    pub fn engine_settings(&self) -> EngineSettings {
        let mcp = McpSettings { home: self.home.clone(), servers: self.mcp.clone() };
        EngineSettings { policy: self.policy.clone(), models: self.models.clone(), mcp }
    }

    pub fn forge_settings(&self) -> ForgeSettings {
        ForgeSettings { home: self.home.clone(), forges: self.forges.clone(), ship: self.policy.ship.clone() }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub bot: BotId,
    pub secret_env: String,
    /// What a Standard Webhooks sender calls this endpoint, if it signs with a private key.
    pub endpoint_id: Option<String>,
    #[serde(default = "Person::operator")]
    pub person: Person,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Watch {
    pub secret_env: String,
    pub forge: Text,
    pub repo: Text,
    /// The requester, whose units' pull requests it rebases.
    #[serde(default = "Person::operator")]
    pub person: Person,
    #[serde(default)]
    pub model_rounds: u32,
}

/// The `[retention]` table. Parse errors quote this type's name.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub keep: Period,
}
