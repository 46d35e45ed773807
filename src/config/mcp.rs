//! `[mcp.NAME]`.

use reqwest::header::HeaderName;
use wardroom_adapters::mcp::McpServer;
use wardroom_core::policy::Mistake;

use super::{
    flaw::{Flaw, variable, web_address},
    settings::Config,
};

/// A server's name prefixes each of its tools' names, which providers limit to 64 bytes.
const LONGEST_NAME: usize = 32;

fn check(server: &McpServer) -> Result<(), Flaw> {
    let Some(url) = &server.url else {
        Flaw::unless(server.command.first().is_some_and(|program| !program.is_empty()), "command", "give this or url")?;
        Flaw::unless(server.token_env.is_none(), "token_env", "goes with url; a command takes env")?;
        Flaw::unless(server.headers_env.is_empty(), "headers_env", "goes with url; a command takes env")?;
        return server.env.iter().try_for_each(|name| variable("env", name));
    };
    web_address("url", url)?;
    Flaw::unless(server.command.is_empty(), "command", "give this or url, and not both")?;
    Flaw::unless(server.folder.is_none(), "folder", "goes with command")?;
    Flaw::unless(server.env.is_empty(), "env", "goes with command; a url takes token_env or headers_env")?;
    for (header, name) in &server.headers_env {
        Flaw::unless(header.parse::<HeaderName>().is_ok(), "headers_env", format!("{header:?} is no header's name"))?;
        variable("headers_env", name)?;
    }
    server.token_env.iter().try_for_each(|name| variable("token_env", name))
}

pub(super) fn settle(config: &mut Config) -> Result<(), Mistake> {
    for (name, server) in &config.mcp {
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        if !plain || name.len() > LONGEST_NAME || !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            let why =
                format!("a server's name is an ASCII letter, then letters, digits, - and _, {LONGEST_NAME} at most");
            return Err(Mistake::at(&["mcp", name], why));
        }
        check(server).map_err(|flaw| flaw.within("mcp", name))?;
    }
    Ok(())
}
