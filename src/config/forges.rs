//! `[forges.NAME]` and `[watches.NAME]`.

use serde::Deserialize;
use wardroom_core::policy::{Mistake, Setup, is_plain_name, is_repo_name};
use wardroom_schema::{Person, Text};

use super::{
    Config,
    flaw::{Flaw, base_address, variable},
};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    GitHub,
    Gitea,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forge {
    pub kind: Kind,
    /// Once settled, it has no slash at its end.
    #[serde(default)]
    pub url: String,
    pub token_env: String,
    pub repos: Option<Vec<Text>>,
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

impl Forge {
    fn settle(&mut self) -> Result<(), Flaw> {
        if self.kind == Kind::GitHub && ["", "https://github.com"].contains(&self.url.trim_end_matches('/')) {
            self.url = "https://api.github.com".into();
        }
        self.url = base_address("url", &self.url)?;
        variable("token_env", &self.token_env)
    }
}

impl Watch {
    fn check(&self, config: &Config) -> Result<(), Flaw> {
        variable("secret_env", &self.secret_env)?;
        Flaw::unless(config.policy.ship.is_some(), "repo", "needs a [ship] table, which says who reviews a rebase")?;
        Flaw::unless(config.forges.contains_key(&self.forge), "forge", format!("there is no [forges.{}]", self.forge))?;
        Flaw::unless(is_repo_name(&self.repo), "repo", "must be written owner/name")?;
        Flaw::unless(self.model_rounds <= 1, "model_rounds", "must be 0 or 1")
    }
}

pub(super) fn settle(config: &mut Config) -> Result<(), Mistake> {
    for (name, forge) in &mut config.forges {
        forge.settle().map_err(|flaw| flaw.within("forges", name))?;
    }
    for (name, watch) in &config.watches {
        if !is_plain_name(name) {
            return Err(Mistake::at(&["watches", name], "a name is 1 to 64 bytes of letters, digits, - and _"));
        }
        watch.check(config).map_err(|flaw| flaw.within("watches", name))?;
    }
    let is_token = |variable: &&String| config.forges.values().any(|forge| forge.token_env == **variable);
    for bot in config.policy.ship.iter().flat_map(|ship| [&ship.coder, &ship.reviewer]) {
        if let Some(variable) = config.policy.bots[bot].env.iter().find(is_token) {
            return Err(Mistake::at(
                &["bots", bot, "env"],
                format!("would hand it {variable}, and only units publish"),
            ));
        }
    }
    match config.policy.ship.as_ref().and_then(|ship| ship.setup.as_ref()) {
        Some(Setup::Program(command)) if command.is_empty() => Err(Mistake::at(&["ship", "setup"], "is empty")),
        _ => Ok(()),
    }
}
