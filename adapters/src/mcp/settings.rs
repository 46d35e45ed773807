//! The settings of the bots' MCP servers.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;
use wardroom_schema::{Text, time::Period};

pub struct McpSettings {
    /// The folder from which a server's relative `folder` starts.
    pub home: PathBuf,
    pub servers: BTreeMap<Text, McpServer>,
}

/// What a tool's call does, which with the level decides whether it needs a card.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Read,
    Edit,
    Outward,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    /// Over HTTP: its address, the variable with its bearer token, and the variable for each other header.
    pub url: Option<String>,
    pub token_env: Option<String>,
    pub headers_env: BTreeMap<String, String>,
    /// On stdio: its program and arguments, where it runs, and the variables passed on to it.
    pub command: Vec<String>,
    pub folder: Option<String>,
    pub env: Vec<String>,
    /// How long the server may take to start, or to answer a call.
    pub timeout: Period,
    /// Each tool's class, by name. Overrides the server's own hints.
    pub classes: BTreeMap<String, Class>,
}

impl Default for McpServer {
    fn default() -> Self {
        Self {
            url: None,
            token_env: None,
            headers_env: BTreeMap::new(),
            command: Vec::new(),
            folder: None,
            env: Vec::new(),
            timeout: Period::seconds(60),
            classes: BTreeMap::new(),
        }
    }
}
