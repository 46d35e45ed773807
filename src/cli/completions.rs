//! `wardroom completions`: a script that teaches a shell the commands and flags.

use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::{Cli, screen};

#[derive(clap::Args)]
pub struct Completions {
    /// The shell that will read the script
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> anyhow::Result<()> {
        // clap_complete would offer a hidden command too, and panics if it cannot write.
        let all = Cli::command();
        let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
        let mut top = Command::new("wardroom").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut top, "wardroom", &mut script);
        screen::print(String::from_utf8(script)?.trim_end())
    }
}
