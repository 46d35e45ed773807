//! The settings of ACP bots.

use std::path::Path;

use wardroom_adapters::keys::TOKEN_VARIABLE;
use wardroom_core::policy::{Bot, Engine, InvalidSetting};
use wardroom_schema::runtime::Level;

use super::settings::Config;

pub(super) fn resolve(config: &mut Config) -> Result<(), InvalidSetting> {
    for (id, bot) in &mut config.policy.bots {
        let invalid = if bot.engine == Engine::Acp { invalid_key(bot) } else { misplaced_key(bot) };
        if let Some((key, why)) = invalid {
            return Err(InvalidSetting::at(&["bots", id, key], why));
        }
        if bot.engine == Engine::Acp {
            fill_in(bot, &config.home);
        }
    }
    Ok(())
}

fn misplaced_key(bot: &Bot) -> Option<(&'static str, &'static str)> {
    [("command", bot.command.is_empty()), ("modes", bot.modes.is_empty()), ("env", bot.env.is_empty())]
        .into_iter()
        .find_map(|(key, absent)| (!absent).then_some((key, "only a bot with engine = \"acp\" has this")))
}

/// No message repeats a value, which may be a key that was pasted in by mistake.
fn invalid_key(bot: &Bot) -> Option<(&'static str, &'static str)> {
    let is_name = |name: &String| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if bot.command.first().is_none_or(|program| program.trim().is_empty()) {
        Some(("command", "an ACP bot needs its agent's program and arguments, such as [\"qwen\", \"--acp\"]"))
    } else if bot.folder.is_none() {
        Some(("folder", "an ACP bot needs a folder to work in"))
    } else if bot.modes.values().any(|mode| mode.trim().is_empty()) {
        Some(("modes", "each level names one of the agent's modes, such as ask = \"default\""))
    } else if !bot.env.iter().all(is_name) {
        Some(("env", "lists the names of variables to pass on, never their values"))
    } else if bot.env.iter().any(|name| name == TOKEN_VARIABLE) {
        Some(("env", "the operator's token is never passed on"))
    } else {
        None
    }
}

fn fill_in(bot: &mut Bot, home: &Path) {
    if bot.command[0].contains('/') {
        bot.command[0] = home.join(&bot.command[0]).display().to_string();
    }
    bot.capabilities.native_reviewer |= bot.modes.contains_key(&Level::Auto);
    // Any session may turn out to be lost, so every envelope restates the brief.
    bot.capabilities.resume = false;
    bot.capabilities.ask_tool = false;
}

#[cfg(test)]
mod tests {
    use super::{super::parse, *};

    const AGENT: &str = "[bots.a]\nengine = \"acp\"\nfolder = \"work\"\ncommand = [\"bin/agent\", \"./x\"]\n";

    #[test]
    fn each_flaw_is_named_with_its_key() {
        for (text, words) in [
            ("[bots.a]\ncommand = [\"x\"]".into(), "line 2: bots.a.command: only a bot with"),
            ("[bots.a]\nmodes.ask = \"x\"".into(), "line 2: bots.a.modes: only a bot with"),
            ("[bots.a]\nengine = \"acp\"".into(), "bots.a.command: an ACP bot needs"),
            ("[bots.a]\nengine = \"acp\"\ncommand = [\"x\"]".into(), "bots.a.folder: an ACP bot needs"),
            (format!("{AGENT}modes.ask = \"\""), "line 5: bots.a.modes: each level"),
            (format!("{AGENT}env = [\"KEY=sk-1\"]"), "line 5: bots.a.env: lists the names"),
            (format!("{AGENT}env = [\"{TOKEN_VARIABLE}\"]"), "never passed on"),
        ] {
            let error = parse(Path::new("w.toml"), &text).unwrap_err().to_string();
            assert!(error.contains(words) && !error.contains("sk-1"), "{error}");
        }
    }

    #[test]
    fn a_program_is_found_beside_the_file_and_a_mode_for_auto_is_a_reviewer() {
        let config = parse(Path::new("/etc/w.toml"), &format!("{AGENT}modes.auto = \"review\"")).unwrap();
        assert_eq!(config.policy.bots["a"].command, ["/etc/bin/agent", "./x"]);
        assert!(config.policy.bots["a"].capabilities.native_reviewer);
    }
}
