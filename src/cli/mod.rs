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
mod export;
mod follow;
mod foreign;
mod help;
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
mod serve;
mod setup;
mod ship;
mod signin;
mod stream;
mod tokens;
mod tree_narration;
mod unit_narration;
mod units;
mod verify;

use std::{ffi::OsString, io, net::SocketAddr, path::PathBuf, process::ExitCode};

use args::Data;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use wardroom_adapters::process::Tether;

/// Durable work between bots and people: assignment trees, live rooms and reviewed pull requests.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve {
        #[command(flatten)]
        data: Data,
        /// The address and port to listen on; port 0 takes a free one
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7411", value_parser = address)]
        listen: SocketAddr,
        /// The configuration [default: ./wardroom.toml, if there is one]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
        /// How the log on standard error is written
        #[arg(long, value_name = "FORMAT", env = "WARDROOM_LOG_FORMAT", default_value = "text")]
        log_format: logging::Format,
    },
    /// Write a commented configuration
    Init(setup::ConfigFile),
    /// Validate a configuration, and look for the keys, programs and models that it names
    Check(setup::ConfigFile),
    /// Print a link that signs one browser in as the operator
    Signin(signin::SignIn),
    /// Send a bot a message, watch the work, answer its questions, and print the result
    Ask(ask::Ask),
    /// List trees of work, newest first
    Roots(roots::Roots),
    /// Answer a question or decide a card, or list those that wait
    Answer(answer::Answer),
    /// Stop an assignment and all beneath it
    Cancel(cancel::Cancel),
    /// Take a task, a pull request or a plan to reviewed pull requests, and follow the work
    Ship(ship::ShipCode),
    /// List units, show one, or stop, wake, recover or rebase one
    Units(units::Units),
    /// List the bots' and units' outward actions, or resolve an uncertain one
    Effects(effects::Effects),
    /// List, create or revoke tokens
    Tokens(tokens::Tokens),
    /// Show a tree's, a room's or a unit's timeline and state, folded from its events
    Replay(replay::Replay),
    /// Write a tree's, a room's or a unit's events as JSON Lines, which `replay --file` reads anywhere
    Export(export::Export),
    /// Run scenario files on a virtual clock
    Scenario(scenario::Scenario),
    /// Refold every stream, and check its chain, its invariants and its index rows
    Verify(verify::Verify),
    /// Copy a data folder's database to one file, whether or not a server is running
    Backup(backup::Backup),
    /// Check a backup, and make it the database of an empty data folder
    Restore(backup::Backup),
    /// Let work go on that a restore holds
    Release(release::Release),
    /// Print a script that completes commands and flags in a shell
    Completions(completions::Completions),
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
        Command::Serve { data, listen, config, log_format } => {
            logging::start(log_format);
            serve::serve(&data.data, listen, config)
        }
        Command::Init(file) => file.init(),
        Command::Check(file) => file.check(),
        Command::Signin(signin) => signin.run(),
        Command::Ask(ask) => ask.run(),
        Command::Roots(roots) => roots.run(),
        Command::Answer(answer) => answer.run(),
        Command::Cancel(cancel) => cancel.run(),
        Command::Ship(ship) => ship.run(),
        Command::Units(units) => units.run(),
        Command::Effects(effects) => effects.run(),
        Command::Tokens(tokens) => tokens.run(),
        Command::Replay(replay) => replay.run(),
        Command::Export(export) => export.run(),
        Command::Scenario(scenario) => scenario.run(),
        Command::Verify(verify) => verify.run(),
        Command::Backup(backup) => backup.take(),
        Command::Restore(backup) => backup.restore(),
        Command::Release(release) => release.run(),
        Command::Completions(completions) => completions.run(&Cli::command()),
        Command::Tether { program, args } => Tether { program, args }.run(),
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
