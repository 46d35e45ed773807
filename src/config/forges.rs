//! `[forges.NAME]` and `[watches.NAME]`.

use std::path::Path;

use wardroom_adapters::{
    forge::{Forge, Kind},
    keys::secret,
    process::locate,
};
use wardroom_core::policy::{InvalidSetting, Setup, ShipSettings, is_plain_name, is_repo_name};

use super::{
    settings::{Config, Watch},
    validate::{InvalidKey, check_variable_name, parse_base_url},
};

fn resolve_forge(forge: &mut Forge) -> Result<(), InvalidKey> {
    if forge.kind == Kind::GitHub && ["", "https://github.com"].contains(&forge.url.trim_end_matches('/')) {
        forge.url = "https://api.github.com".into();
    }
    forge.url = parse_base_url("url", &forge.url)?;
    check_variable_name("token_env", &forge.token_env)
}

/// The sandbox starts in the workspace, where a relative path would name a program that the bot can write.
fn resolve_sandbox(ship: &mut ShipSettings, home: &Path) -> Result<(), InvalidSetting> {
    if ship.command_timeout.0.is_zero() {
        return Err(InvalidSetting::at(&["ship", "command_timeout"], "must be more than zero"));
    }
    let Some(sandbox) = &mut ship.sandbox else { return Ok(()) };
    let invalid = |why: String| InvalidSetting::at(&["ship", "sandbox"], why);
    let program = sandbox.first_mut().ok_or_else(|| invalid("is empty; leave it out to run no commands".into()))?;
    if program.contains('/') {
        let path = std::path::absolute(home.join(&program)).map_err(|error| invalid(error.to_string()))?;
        *program = path.display().to_string();
    }
    Ok(())
}

impl Watch {
    fn check(&self, config: &Config) -> Result<(), InvalidKey> {
        check_variable_name("secret_env", &self.secret_env)?;
        InvalidKey::ensure(
            config.policy.ship.is_some(),
            "repo",
            "needs a [ship] table, which says who reviews a rebase",
        )?;
        InvalidKey::ensure(
            config.forges.contains_key(&self.forge),
            "forge",
            format!("there is no [forges.{}]", self.forge),
        )?;
        InvalidKey::ensure(is_repo_name(&self.repo), "repo", "must be written owner/name")?;
        InvalidKey::ensure(self.model_rounds <= 1, "model_rounds", "must be 0 or 1")
    }
}

pub(super) fn resolve(config: &mut Config) -> Result<(), InvalidSetting> {
    for (name, forge) in &mut config.forges {
        resolve_forge(forge).map_err(|invalid| invalid.in_table("forges", name))?;
    }
    for (name, watch) in &config.watches {
        if !is_plain_name(name) {
            return Err(InvalidSetting::at(&["watches", name], "a name is 1 to 64 bytes of letters, digits, - and _"));
        }
        watch.check(config).map_err(|invalid| invalid.in_table("watches", name))?;
    }
    let is_token = |variable: &&String| config.forges.values().any(|forge| forge.token_env == **variable);
    for bot in config.policy.ship.iter().flat_map(|ship| [&ship.coder, &ship.reviewer]) {
        if let Some(variable) = config.policy.bots[bot].env.iter().find(is_token) {
            return Err(InvalidSetting::at(
                &["bots", bot, "env"],
                format!("would hand it {variable}, and only units publish"),
            ));
        }
    }
    if let Some(ship) = &mut config.policy.ship {
        resolve_sandbox(ship, &config.home)?;
    }
    match config.policy.ship.as_ref().and_then(|ship| ship.setup.as_ref()) {
        Some(Setup::Program(command)) if command.is_empty() => Err(InvalidSetting::at(&["ship", "setup"], "is empty")),
        _ => Ok(()),
    }
}

/// What this environment lacks for the forges and the watches.
pub fn probe(config: &Config) -> Vec<String> {
    let tokens = config.forges.iter().map(|(name, forge)| (format!("forges.{name}"), &forge.token_env));
    let secrets = config.watches.iter().map(|(name, watch)| (format!("watches.{name}"), &watch.secret_env));
    let unset = tokens.chain(secrets).filter(|(_, variable)| secret(variable).is_none());
    let git = config.policy.ship.as_ref().and_then(|_| locate(&["git".into()], Path::new(".")).err());
    let sandbox = config.policy.ship.as_ref().and_then(|ship| locate(ship.sandbox.as_ref()?, Path::new(".")).err());
    unset
        .map(|(table, variable)| format!("{table}: {variable} is unset or empty"))
        .chain(git.map(|why| format!("ship: {why}")))
        .chain(sandbox.map(|why| format!("ship.sandbox: {why}")))
        .collect()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crate::config::parse;

    #[test]
    fn a_sandbox_is_never_empty_nor_looked_for_in_the_workspace() {
        let read = |sandbox: &str| {
            let text = format!("[bots.a]\n[bots.b]\n[ship]\ncoder = 'a'\nreviewer = 'b'\nsandbox = {sandbox}");
            parse(Path::new("/etc/wardroom/w.toml"), &text).map(|config| config.policy.ship.unwrap().sandbox.unwrap())
        };
        assert_eq!(read("['./confine', './home']").unwrap(), ["/etc/wardroom/confine", "./home"]);
        assert_eq!(read("['bwrap']").unwrap(), ["bwrap"]);
        assert!(read("[]").is_err());
    }
}
