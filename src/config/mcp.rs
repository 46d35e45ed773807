//! `[mcp.NAME]`.

use std::collections::BTreeMap;

use reqwest::header::HeaderName;
use serde::Deserialize;
use wardroom_core::policy::Mistake;
use wardroom_schema::time::Period;

use super::{
    Config,
    flaw::{Flaw, variable, web_address},
};

/// It begins the name of each of its tools, which providers limit to 64 bytes.
const LONGEST_NAME: usize = 32;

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
    /// The longest that it may take to start, or to answer a call.
    pub timeout: Period,
    /// By tool. This overrules what the server says of itself.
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

impl McpServer {
    fn check(&self) -> Result<(), Flaw> {
        let Some(url) = &self.url else {
            Flaw::unless(
                self.command.first().is_some_and(|program| !program.is_empty()),
                "command",
                "give this or url",
            )?;
            Flaw::unless(self.token_env.is_none(), "token_env", "goes with url; a command takes env")?;
            Flaw::unless(self.headers_env.is_empty(), "headers_env", "goes with url; a command takes env")?;
            return self.env.iter().try_for_each(|name| variable("env", name));
        };
        web_address("url", url)?;
        Flaw::unless(self.command.is_empty(), "command", "give this or url, and not both")?;
        Flaw::unless(self.folder.is_none(), "folder", "goes with command")?;
        Flaw::unless(self.env.is_empty(), "env", "goes with command; a url takes token_env or headers_env")?;
        for (header, name) in &self.headers_env {
            Flaw::unless(
                header.parse::<HeaderName>().is_ok(),
                "headers_env",
                format!("{header:?} is no header's name"),
            )?;
            variable("headers_env", name)?;
        }
        self.token_env.iter().try_for_each(|name| variable("token_env", name))
    }
}

pub(super) fn settle(config: &mut Config) -> Result<(), Mistake> {
    for (name, server) in &config.mcp {
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        if !plain || name.len() > LONGEST_NAME || !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            let why =
                format!("a server's name is an ASCII letter, then letters, digits, - and _, {LONGEST_NAME} at most");
            return Err(Mistake::at(&["mcp", name], why));
        }
        server.check().map_err(|flaw| flaw.within("mcp", name))?;
    }
    Ok(())
}
