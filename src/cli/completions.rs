//! `wardroom completions`: a script that teaches a shell the commands and flags.

use clap::Command;
use clap_complete::Shell;

use super::screen;

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell that will read the script
    shell: Shell,
}

impl CompletionsArgs {
    /// `all` is the whole command line, with its hidden commands.
    pub fn run(self, all: &Command) -> anyhow::Result<()> {
        // clap_complete would offer a hidden command too, and panics if it cannot write.
        let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
        let mut top = Command::new("wardroom").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut top, "wardroom", &mut script);
        screen::print(String::from_utf8(script)?.trim_end())
    }
}
