//! The ACP engine: each turn starts the bot's agent, gives it one prompt and ends it.

mod agent;
mod call_log;
mod call_steps;
mod calls;
mod message;
mod mode_keeper;
mod modes;
mod permissions;
mod prompt;
mod reply;
mod session;
mod session_options;
mod steering;
mod wire;

use std::path::Path;

use wardroom_core::{
    Fault, Result,
    policy::{Engine, Policy},
};
use wardroom_schema::runtime::{End, Ending, Level, Mode};

use self::{agent::AcpAgent, prompt::PromptRunner, session::AcpSession};
use crate::{process, turn::EngineTurn};

/// Why an agent's turn cannot go on.
#[derive(Debug, thiserror::Error)]
enum AgentError {
    /// The agent exited, hung or sent unreadable output, so what it was doing is unknown.
    #[error("The agent {0}")]
    Lost(String),
    /// The agent answered with an error, or with something unusable.
    #[error("The agent {0}")]
    Declined(String),
    #[error("The turn was stopped")]
    TurnOver,
    #[error(transparent)]
    Fault(#[from] Fault),
}

pub(crate) async fn run_turn(running: &EngineTurn) -> Result<End> {
    let bot = running.bot();
    let secrets = process::secrets(&bot.env).with_secret(running.turn.token.as_bytes());
    let mut agent = match AcpAgent::start(&bot.command, folder(running), &bot.env) {
        Ok(agent) => agent,
        Err(error) => return Ok(End::new(Ending::Failed, format!("The agent could not be started: {error}."))),
    };
    let opened = tokio::select! {
        opened = AcpSession::open(running, &agent.handle) => opened,
        () = running.over() => Err(AgentError::TurnOver),
    };
    let mut end = match opened {
        Ok(session) => PromptRunner::new(running, session, agent.handle.clone(), &secrets).run(agent).await,
        Err(error) => {
            let why = agent.explain_error(&error).await;
            agent.kill().await;
            End::new(Ending::Failed, why)
        }
    };
    end.text = secrets.redact(&end.text).into();
    Ok(end)
}

/// What would stop each ACP bot's first turn, as far as that shows without starting its agent.
pub async fn probe(policy: &Policy, home: &Path) -> Vec<String> {
    let mut problems = Vec::new();
    for (id, bot) in policy.bots.iter().filter(|(_, bot)| bot.engine == Engine::Acp) {
        let folder = Path::new(bot.folder.as_deref().unwrap_or_default());
        if !folder.is_dir() {
            problems.push(format!("bots.{id}.folder: there is no folder {}", folder.display()));
        }
        if let Err(error) = process::locate(&bot.command, home) {
            problems.push(format!("bots.{id}.command: {error}"));
        }
        let unset = bot.env.iter().filter(|name| std::env::var_os(name).is_none_or(|value| value.is_empty()));
        problems.extend(unset.map(|name| format!("bots.{id}.env: the variable {name} is not set")));
    }
    problems
}

fn folder(running: &EngineTurn) -> &Path {
    Path::new(running.turn.workspace.as_deref().or(running.bot().folder.as_deref()).unwrap_or_default())
}

/// A consultation acts on nothing, whatever its level, so its agent must ask before it acts.
fn level(running: &EngineTurn) -> Level {
    if running.turn.mode == Mode::Consult { Level::Ask } else { running.level() }
}
