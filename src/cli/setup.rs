//! `wardroom init` and `wardroom check`: writing a first configuration, and finding what would stop one.

use std::{
    fs::File,
    io::{ErrorKind, Write},
    path::PathBuf,
};

use anyhow::{anyhow, ensure};
use futures_util::future::join;
use wardroom_adapters::{acp, model};
use wardroom_core::policy::ROOM_BOT;

use super::{
    progress,
    screen::{count, line, note, print},
};
use crate::config::{ConfigSource, DEFAULT_PATH};

const TEMPLATE: &str = include_str!("wardroom.toml");

#[derive(clap::Args)]
pub struct ConfigFileArgs {
    /// The configuration
    #[arg(long, value_name = "FILE", default_value = DEFAULT_PATH)]
    config: PathBuf,
}

impl ConfigFileArgs {
    pub fn init(self) -> anyhow::Result<()> {
        let path = self.config.display();
        let written = File::create_new(&self.config).and_then(|mut file| file.write_all(TEMPLATE.as_bytes()));
        written.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => anyhow!("{path} is already there; edit it, or name another file with --config"),
            _ => anyhow!("cannot create {path}: {error}"),
        })?;
        print(format!("Wrote {path}. Edit it, then run `wardroom check --live` and `wardroom serve`."))
    }
}

#[derive(clap::Args)]
pub struct CheckArgs {
    #[command(flatten)]
    file: ConfigFileArgs,
    /// Also send one small request for each model bot, with its tools. This spends tokens, and runs no tool.
    #[arg(long)]
    live: bool,
}

impl CheckArgs {
    pub fn check(self) -> anyhow::Result<()> {
        let path = self.file.config.display();
        let config = ConfigSource::new(Some(self.file.config.clone())).load()?;
        let settings = config.engine_settings();
        let (live, (mut found, agents)) = {
            let _line = progress::spinner("Asking the model and MCP servers");
            actix::System::new().block_on(async {
                // These come first, since Ollama tells a model's context only once a request has loaded it.
                let live = if self.live { model::check_live(&settings).await } else { Vec::new() };
                (live, join(model::probe(&settings), acp::probe(&config.policy, &config.home)).await)
            })
        };
        for result in live {
            found.warnings.extend(result.warnings);
            match result.verdict {
                Ok(answered) => print(line(&answered))?,
                Err(problem) => found.problems.push(problem),
            }
        }
        for unreachable in &found.unreachable {
            note(format!("Not checked: {}", line(unreachable)));
        }
        for warning in &found.warnings {
            note(format!("Warning: {}", line(warning)));
        }
        let problems = [found.problems, agents, config.environment_problems()].concat();
        for problem in &problems {
            note(line(problem));
        }
        ensure!(problems.is_empty(), "found {} with {path}", count(problems.len(), "problem"));
        let named = config.policy.bots.keys().filter(|bot| &***bot != ROOM_BOT).count();
        print(format!("{path} is valid, and names {}.", count(named, "bot")))?;
        if !self.live && config.policy.bots.values().any(|bot| bot.model.is_some()) {
            print("No model was asked anything. `wardroom check --live` tries each model bot with one small request.")?;
        }
        Ok(())
    }
}
