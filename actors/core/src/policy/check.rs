//! Validates a parsed policy: the errors that parsing alone does not catch.

use wardroom_schema::Person;

use super::{Limits, Policy};
use crate::text::clean_name;

/// A setting that parses but is invalid, with its path in the configuration.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{}: {why}", path.join("."))]
pub struct InvalidSetting {
    pub path: Vec<String>,
    pub why: String,
}

impl InvalidSetting {
    pub fn at(path: &[&str], why: impl ToString) -> Self {
        Self { path: path.iter().map(|&key| key.into()).collect(), why: why.to_string() }
    }
}

/// Whether a name can be used unescaped in a path and in a provenance note.
pub fn is_plain_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_')
}

/// Whether a name has the form `owner/name`, using only characters that both forges allow.
pub fn is_repo_name(name: &str) -> bool {
    let plain = |part: &str| {
        (1..=100).contains(&part.len())
            && !part.bytes().all(|byte| byte == b'.')
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    };
    name.split_once('/').is_some_and(|(owner, name)| plain(owner) && plain(name))
}

fn check_approvers(approvers: &[Person]) -> Result<(), String> {
    if approvers.is_empty() {
        return Err("names nobody; write [\"operator\"] to leave the cards to the operator".into());
    }
    for name in approvers {
        if name.issuer().is_some() {
            return Err(format!("{:?} has a /, as a customer's name does, and no customer approves", &**name));
        }
        if clean_name(name).ok().as_deref() != Some(&**name) {
            return Err(format!("{:?} must be a person's name, exactly as their token has it", &**name));
        }
    }
    Ok(())
}

impl Policy {
    pub fn check(&self) -> Result<(), InvalidSetting> {
        let invalid = |path: &[&str], why: String| Err(InvalidSetting::at(path, why));
        let limits = &self.limits;
        for (key, value) in [("requests", limits.requests), ("executions", limits.executions), ("wakes", limits.wakes)]
        {
            if value == 0 {
                return invalid(&["limits", key], "must be at least 1".into());
            }
        }
        if limits.person_spend.as_ref().is_some_and(|limit| !(limit.amount.is_finite() && limit.amount > 0.0)) {
            return invalid(&["limits", "person_spend"], "its amount must be above 0".into());
        }
        if self.rooms.slots == 0 {
            return invalid(&["rooms", "slots"], "must be at least 1".into());
        }
        if limits.depth > Limits::MAX_DEPTH {
            return invalid(&["limits", "depth"], format!("must be at most {}", Limits::MAX_DEPTH));
        }
        for (id, bot) in &self.bots {
            if !is_plain_name(id) {
                return invalid(&["bots", id], "a bot's name is 1 to 64 bytes of letters, digits, - and _".into());
            }
            if bot.slots == 0 {
                return invalid(&["bots", id, "slots"], "must be at least 1".into());
            }
            if let Some(Err(why)) = bot.approvers.as_deref().map(check_approvers) {
                return invalid(&["bots", id, "approvers"], why);
            }
            if bot.manages.is_some() && !bot.chief {
                return invalid(&["bots", id, "manages"], "only a Chief manages bots; set chief = true".into());
            }
            for (key, names) in [("teammates", &bot.teammates), ("manages", &bot.manages)] {
                if let Some(name) = names.iter().flatten().find(|name| !self.bots.contains_key(*name)) {
                    return invalid(&["bots", id, key], format!("there is no [bots.{name}]"));
                }
            }
            for (key, names) in [("resource", bot.resource.as_slice()), ("resources", &bot.resources)] {
                if let Some(name) = names.iter().find(|name| !self.resources.contains_key(*name)) {
                    return invalid(&["bots", id, key], format!("there is no [resources.{name}]"));
                }
            }
        }
        for (key, bot) in self.ship.iter().flat_map(|ship| [("coder", &ship.coder), ("reviewer", &ship.reviewer)]) {
            if !self.bots.contains_key(bot) {
                return invalid(&["ship", key], format!("there is no [bots.{bot}]"));
            }
        }
        for (name, repos) in &self.forges {
            if !is_plain_name(name) {
                return invalid(
                    &["forges", name],
                    "a forge's name is 1 to 64 bytes of letters, digits, - and _".into(),
                );
            }
            if let Some(repo) = repos.iter().flatten().find(|repo| !is_repo_name(repo)) {
                return invalid(&["forges", name, "repos"], format!("{repo:?} must be written owner/name"));
            }
        }
        self.routines.iter().try_for_each(|(name, routine)| routine.check(name, self))
    }
}
