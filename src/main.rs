//! The `wardroom` binary: the edges around the rules in `wardroom-actors`.

mod cli;
mod config;
mod http;
mod server;

fn main() -> std::process::ExitCode {
    cli::run()
}
