//! `[mcp.NAME]`.

use reqwest::header::HeaderName;
use wardroom_adapters::mcp::McpServer;
use wardroom_core::policy::InvalidSetting;

use super::{
    settings::Config,
    validate::{InvalidKey, check_variable_name, parse_http_url},
};

/// A server's name prefixes each of its tools' names, which providers limit to 64 bytes.
const MAX_NAME_BYTES: usize = 32;

fn check(server: &McpServer) -> Result<(), InvalidKey> {
    let Some(url) = &server.url else {
        InvalidKey::ensure(
            server.command.first().is_some_and(|program| !program.is_empty()),
            "command",
            "give this or url",
        )?;
        InvalidKey::ensure(server.token_env.is_none(), "token_env", "goes with url; a command takes env")?;
        InvalidKey::ensure(server.headers_env.is_empty(), "headers_env", "goes with url; a command takes env")?;
        return server.env.iter().try_for_each(|name| check_variable_name("env", name));
    };
    parse_http_url("url", url)?;
    InvalidKey::ensure(server.command.is_empty(), "command", "give this or url, and not both")?;
    InvalidKey::ensure(server.folder.is_none(), "folder", "goes with command")?;
    InvalidKey::ensure(server.env.is_empty(), "env", "goes with command; a url takes token_env or headers_env")?;
    for (header, name) in &server.headers_env {
        InvalidKey::ensure(
            header.parse::<HeaderName>().is_ok(),
            "headers_env",
            format!("{header:?} is no header's name"),
        )?;
        check_variable_name("headers_env", name)?;
    }
    server.token_env.iter().try_for_each(|name| check_variable_name("token_env", name))
}

pub(super) fn validate(config: &mut Config) -> Result<(), InvalidSetting> {
    for (name, server) in &config.mcp {
        let has_valid_chars = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        if !has_valid_chars || name.len() > MAX_NAME_BYTES || !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            let why =
                format!("a server's name is an ASCII letter, then letters, digits, - and _, {MAX_NAME_BYTES} at most");
            return Err(InvalidSetting::at(&["mcp", name], why));
        }
        check(server).map_err(|invalid| invalid.in_table("mcp", name))?;
    }
    Ok(())
}
