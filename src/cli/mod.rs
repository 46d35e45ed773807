//! The commands.

mod answer;
mod args;
mod ask;
mod backup;
mod cancel;
mod cards;
mod client;
mod completions;
mod effects;
mod erase;
mod export;
mod follow;
mod fork;
mod help;
mod live_words;
mod logging;
mod narrator;
mod outline;
mod progress;
mod release;
mod replay;
mod retry;
mod room_narration;
mod roots;
mod scenario;
mod screen;
mod search;
mod serve;
mod setup;
mod ship;
mod signin;
mod spend;
mod step_narration;
mod step_reader;
mod stream;
mod tokens;
mod tree_narration;
mod unit_narration;
mod units;
mod untrusted;
mod verify;

use std::{ffi::OsString, io, net::SocketAddr, path::PathBuf, process::ExitCode};

use args::DataArgs;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use wardroom_adapters::process::Tether;

/// Durable work between bots and people: assignment trees, live rooms and reviewed pull requests.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: CliCommand,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Run the server
    Serve {
        #[command(flatten)]
        data: DataArgs,
        /// The address and port to listen on; port 0 takes a free one
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7411", value_parser = address)]
        listen: SocketAddr,
        /// The configuration [default: ./wardroom.toml, if there is one]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
        /// How the log on standard error is written
        #[arg(long, value_name = "FORMAT", env = "WARDROOM_LOG_FORMAT", default_value = "text")]
        log_format: logging::LogFormat,
    },
    /// Write a commented configuration
    Init(setup::ConfigFileArgs),
    /// Validate a configuration, and look for the keys, programs and models that it names
    Check(setup::CheckArgs),
    /// Print a link that signs one browser in as the operator
    Signin(signin::SignInArgs),
    /// Send a bot a message, watch the work, answer its questions, and print the result
    Ask(ask::AskArgs),
    /// List trees of work, newest first
    Roots(roots::RootsArgs),
    /// Answer a question or decide a card, or list those that wait
    Answer(answer::AnswerArgs),
    /// Stop an assignment and all beneath it
    Cancel(cancel::CancelArgs),
    /// Run work again from one of its steps, perhaps with a change, and print the result
    Fork(fork::ForkArgs),
    /// Take a task, a pull request or a plan to reviewed pull requests, and follow the work
    Ship(ship::ShipArgs),
    /// List units, show one, or stop, wake, recover or rebase one
    Units(units::UnitsArgs),
    /// List the bots' and units' outward actions, show one, or resolve an uncertain one
    Effects(effects::EffectsArgs),
    /// List, create or revoke tokens
    Tokens(tokens::TokensArgs),
    /// Show what was spent, by person, bot and day
    Spend(spend::SpendArgs),
    /// Stop a person's work, and erase their trees, threads, rooms, units and tokens
    Erase(erase::EraseArgs),
    /// Show a tree's, a room's or a unit's timeline and state, folded from its events
    Replay(replay::ReplayArgs),
    /// Write a tree's, a room's or a unit's events as JSON Lines, which `replay --file` reads anywhere
    Export(export::ExportArgs),
    /// Run scenario files on a virtual clock
    Scenario(scenario::ScenarioArgs),
    /// Refold every stream, and check its chain, its invariants and its index rows
    Verify(verify::VerifyArgs),
    /// Copy a data folder's database to one file, whether or not a server is running
    Backup(backup::BackupArgs),
    /// Check a backup, and make it the database of an empty data folder
    Restore(backup::BackupArgs),
    /// Let work go on that a restore holds
    Release(release::ReleaseArgs),
    /// Print a script that completes commands and flags in a shell
    Completions(completions::CompletionsArgs),
    /// Run a program for the server, and end it when the server is gone
    #[command(hide = true)]
    Tether { program: OsString, args: Vec<OsString> },
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let found =
        std::net::ToSocketAddrs::to_socket_addrs(text).ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "expected a host and a port, such as 127.0.0.1:7411".into())
}

pub fn run() -> ExitCode {
    let cli = Cli::from_arg_matches(&help::with_examples(Cli::command()).get_matches());
    let outcome = match cli.unwrap_or_else(|mistake| mistake.exit()).command {
        CliCommand::Serve { data, listen, config, log_format } => {
            logging::start(log_format);
            serve::serve(&data.data, listen, config)
        }
        CliCommand::Init(file) => file.init(),
        CliCommand::Check(args) => args.check(),
        CliCommand::Signin(signin) => signin.run(),
        CliCommand::Ask(ask) => ask.run(),
        CliCommand::Roots(roots) => roots.run(),
        CliCommand::Answer(answer) => answer.run(),
        CliCommand::Cancel(cancel) => cancel.run(),
        CliCommand::Fork(fork) => fork.run(),
        CliCommand::Ship(ship) => ship.run(),
        CliCommand::Units(units) => units.run(),
        CliCommand::Effects(effects) => effects.run(),
        CliCommand::Tokens(tokens) => tokens.run(),
        CliCommand::Spend(spend) => spend.run(),
        CliCommand::Erase(erase) => erase.run(),
        CliCommand::Replay(replay) => replay.run(),
        CliCommand::Export(export) => export.run(),
        CliCommand::Scenario(scenario) => scenario.run(),
        CliCommand::Verify(verify) => verify.run(),
        CliCommand::Backup(backup) => backup.create(),
        CliCommand::Restore(backup) => backup.restore(),
        CliCommand::Release(release) => release.run(),
        CliCommand::Completions(completions) => completions.run(&Cli::command()),
        CliCommand::Tether { program, args } => Tether { program, args }.run(),
    };
    match outcome {
        // A reader such as `head` closed the pipe, which is not a failure.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => ExitCode::SUCCESS,
        Err(error) => {
            screen::note(format!("wardroom: {}", screen::block(&error.to_string())));
            ExitCode::FAILURE
        }
        Ok(()) => ExitCode::SUCCESS,
    }
}
