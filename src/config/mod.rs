//! The configuration file.

mod agents;
mod file;
mod forges;
mod mcp;
mod models;
mod packs;
mod services;
mod settings;
mod spend;
mod triggers;
mod validate;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub use file::ConfigError;
use file::{TomlFile, read};
use serde::Deserialize;
pub use settings::Config;
use settings::{Settings, Watch, Webhook};
use wardroom_adapters::{forge::Forge, mcp::McpServer, notify::Notify, providers::Model, traces::TraceSettings};
use wardroom_core::policy::{
    Bot, InvalidSetting, Limits, Policy, Resource, RoomSettings, ShipSettings, schedule::Routine,
};
use wardroom_schema::{BotId, Text};

pub const DEFAULT_PATH: &str = "wardroom.toml";
const MAX_CONFIG_BYTES: u64 = 4 << 20;

impl Config {
    /// What this environment lacks for the triggers, the forges and web search. Nothing is contacted.
    pub fn environment_problems(&self) -> Vec<String> {
        let traces = Vec::from_iter(TraceSettings::from_environment().err().map(|error| error.to_string()));
        [triggers::probe(self), forges::probe(self), services::probe(self), traces].concat()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tables {
    public_url: Option<String>,
    allowed_origins: Vec<String>,
    limits: Limits,
    bots: BTreeMap<BotId, Bot>,
    resources: BTreeMap<Text, Resource>,
    models: BTreeMap<Text, Model>,
    mcp: BTreeMap<Text, McpServer>,
    routines: BTreeMap<Text, Routine>,
    webhooks: BTreeMap<Text, Webhook>,
    notify: Option<Notify>,
    retention: Option<Settings>,
    rooms: RoomSettings,
    ship: Option<ShipSettings>,
    forges: BTreeMap<Text, Forge>,
    watches: BTreeMap<Text, Watch>,
}

/// Where the configuration is read from, at boot and at each reload.
pub struct ConfigSource {
    path: PathBuf,
    required: bool,
}

impl ConfigSource {
    pub fn new(named: Option<PathBuf>) -> Self {
        Self { required: named.is_some(), path: named.unwrap_or_else(|| DEFAULT_PATH.into()) }
    }

    /// Once a file has been read, its absence is an error, so that a reload never drops every bot by accident.
    pub fn load(&mut self) -> Result<Config, ConfigError> {
        if !self.required && !self.path.exists() {
            let packs = packs::load(".".as_ref(), None)?;
            let policy = Policy { packs, ..Policy::default() };
            return Ok(Config { is_file_absent: true, policy, ..Config::default() });
        }
        let config = parse(&self.path, &read(&self.path, MAX_CONFIG_BYTES)?)?;
        self.required = true;
        Ok(config)
    }
}

fn parse(path: &Path, text: &str) -> Result<Config, ConfigError> {
    let file = TomlFile::new(path, text);
    let Tables {
        public_url,
        allowed_origins,
        limits,
        mut bots,
        resources,
        models,
        mcp,
        routines,
        webhooks,
        notify,
        retention,
        rooms,
        ship,
        forges,
        watches,
    } = file.parse()?;
    for folder in bots.values_mut().filter_map(|bot| bot.folder.as_mut()) {
        let beside_file = std::path::absolute(path.with_file_name("").join(&**folder));
        *folder = beside_file
            .map_err(|cause| file.error(None, format!("folder {folder:?}: {cause}")))?
            .display()
            .to_string()
            .into();
    }
    let names = models.iter().map(|(id, model)| (id.clone(), model.model.as_str().into())).collect();
    let repos = forges.iter().map(|(name, forge)| (name.clone(), forge.repos.clone())).collect();
    let home = std::path::absolute(path.with_file_name(".")).map_err(|cause| file.error(None, cause.to_string()))?;
    let packs = packs::load(&home, rooms.packs.as_deref())?;
    let policy = Policy {
        limits,
        bots,
        resources,
        routines,
        rooms,
        packs,
        ship,
        forges: repos,
        models: names,
        ..Policy::default()
    };
    let config = Config {
        is_file_absent: false,
        home,
        public_url,
        allowed_origins,
        policy,
        models,
        mcp,
        webhooks,
        notify,
        retention,
        forges,
        watches,
    };
    resolve(config).map_err(|invalid| file.setting_error(&invalid))
}

/// Checks what parsing cannot, and fills in what follows from the rest.
fn resolve(mut config: Config) -> Result<Config, InvalidSetting> {
    config.public_url = config.public_url.map(base_url).transpose()?;
    config.allowed_origins = config.allowed_origins.iter().map(|text| origin(text)).collect::<Result<_, _>>()?;
    config.policy.check()?;
    models::resolve(&mut config)?;
    services::resolve(&mut config)?;
    spend::check(&config)?;
    mcp::validate(&mut config)?;
    agents::resolve(&mut config)?;
    triggers::check(&config)?;
    forges::resolve(&mut config)?;
    config.policy.add_room_bot();
    Ok(config)
}

fn base_url(url: String) -> Result<String, InvalidSetting> {
    let usable = |url: &reqwest::Url| {
        matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.fragment().is_none()
    };
    match reqwest::Url::parse(&url).ok().filter(usable) {
        Some(url) => Ok(url.as_str().trim_end_matches('/').into()),
        None => Err(InvalidSetting::at(&["public_url"], "must be like https://rooms.example.org")),
    }
}

fn origin(text: &str) -> Result<String, InvalidSetting> {
    let is_bare_origin = |url: &reqwest::Url| {
        matches!(url.scheme(), "http" | "https") && url.as_str() == url.origin().ascii_serialization() + "/"
    };
    match reqwest::Url::parse(text).ok().filter(|url| is_bare_origin(url) && !text.contains('*')) {
        Some(url) => Ok(url.origin().ascii_serialization()),
        None => {
            let why = format!("{text:?} must be like https://app.example.org, with no path and no wildcard");
            Err(InvalidSetting::at(&["allowed_origins"], why))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mistake_is_named_with_its_line() {
        for (text, line, words) in [
            ("[bots.a]\nslot = 2", 2, "unknown field `slot`"),
            ("[limits]\n\nstall = \"4 hrs later\"", 3, "not a length of time"),
            ("[bots.a]\nlevel = \"max\"", 2, "expected one of"),
            ("[bots.a]\n[bots.b]\nteammates = [\"c\"]", 3, "there is no [bots.c]"),
            ("[bots.a]\nslots = 0", 2, "at least 1"),
            ("[rooms]\nmodel = \"main\"", 2, "there is no [models.main]"),
            ("[bots.a]\n[ship]\ncoder = 'a'\nreviewer = 'b'", 4, "there is no [bots.b]"),
            ("[forges.f]\nkind = 'gitea'\ntoken_env = 'T'\nurl = 'https://u:p@example.org'", 4, "no password"),
            ("[forges.f]\nkind = 'github'\ntoken_env = 'T'\nrepos = ['site']", 4, "owner/name"),
            ("[forges.f]\nkind = 'github'\ntoken_env = 'ghp-123'", 3, "name of an environment variable"),
            ("[rooms]\nslots = 0", 2, "at least 1"),
            ("[bots.\"room.steps\"]", 1, "a bot's name"),
            ("[bots.a]\n[bots.a]", 2, "duplicate"),
            ("public_url = \"rooms.example.org\"", 1, "https://"),
            ("\nallowed_origins = [\"*\"]", 2, "no wildcard"),
            ("allowed_origins = [\"https://*.example.org\"]", 1, "no wildcard"),
            ("allowed_origins = [\"https://example.org/app\"]", 1, "no path"),
        ] {
            let error = parse(Path::new("w.toml"), text).unwrap_err().to_string();
            assert!(error.starts_with(&format!("w.toml, line {line}: ")) && error.contains(words), "{error}");
        }
    }

    #[test]
    fn a_bad_trigger_is_named_with_its_line() {
        let good = "[bots.a]\n[routines.r]\nbot = 'a'\ncron = '0 9 * * *'\ntimezone = 'UTC'\nprompt = 'Go'\n\
                    [webhooks.w]\nbot = \"a\"\nsecret_env = 'HOOK'\n[notify]\nurl = 'http://x/'\nsecret_env = 'KEY'";
        parse(Path::new("w.toml"), good).unwrap();
        for (right, wrong, line, words) in [
            ("'a'", "'b'", 3, "there is no [bots.b]"),
            ("0 9 * * *", "0 25 * * *", 4, "write minute, hour"),
            ("0 9 * * *", "0 9 30 2 *", 4, "no date"),
            ("UTC", "Europe/Berln", 5, "Europe/Berlin"),
            ("'Go'", "' '", 6, "empty"),
            ("webhooks.w", "webhooks.'a/b'", 7, "a name is"),
            ("\"a\"", "'c'", 8, "there is no [bots.c]"),
            ("HOOK", "s3cr3t!", 9, "name of an environment variable"),
            ("http://x/", "x.example", 11, "https://"),
        ] {
            let error = parse(Path::new("w.toml"), &good.replace(right, wrong)).unwrap_err().to_string();
            assert!(error.starts_with(&format!("w.toml, line {line}: ")) && error.contains(words), "{error}");
        }
    }

    #[test]
    fn the_first_configuration_is_valid_with_every_setting_turned_on() {
        let all = include_str!("../cli/wardroom.toml").replace("\n# ", "\n");
        let config = parse(Path::new("w.toml"), &all).unwrap();
        assert_eq!((config.policy.bots.len(), config.policy.limits), (4, Limits::default()));
    }

    #[test]
    fn every_example_is_valid() {
        let examples = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples")).unwrap();
        let paths =
            examples.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("toml".as_ref()));
        let bots: Vec<_> = paths.map(|path| ConfigSource::new(Some(path)).load().unwrap().policy.bots.len()).collect();
        assert!(bots.len() > 1 && !bots.contains(&0), "{bots:?}");
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let text = "[bots.a]\ninstructions = \"\"\"\none\ntwo\"\"\"\nfolder = \"work\"\n";
        let read = |text: &str| {
            let text = wardroom_core::text::text_file::decode(text.as_bytes()).unwrap();
            parse(Path::new("/etc/wardroom/w.toml"), &text).unwrap().policy
        };
        assert_eq!(read(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), read(text));
        assert_eq!(read(text).bots["a"].folder.as_deref(), Some("/etc/wardroom/work"));
    }
}
