//! The `wardroom` binary: the commands, the configuration file and the HTTP routes, around the runtime's services.

mod cli;
mod config;
mod http;
mod server;

fn main() -> std::process::ExitCode {
    cli::run()
}
