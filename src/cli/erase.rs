//! `wardroom erase`: erasing a person.

use anyhow::ensure;
use reqwest::Method;
use wardroom_schema::{Person, people::Erased};

use super::{
    client::RemoteArgs,
    screen::{self, count},
};

#[derive(clap::Args)]
pub struct EraseArgs {
    /// The person's name, as their tokens have it
    name: Person,
    /// Confirm it. An erasure cannot be undone
    #[arg(long)]
    yes: bool,
    /// Print the answer as the API gives it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl EraseArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let name = screen::line(&self.name);
        ensure!(self.yes, "this stops and erases all of {name}'s work, and cannot be undone; add --yes to do it");
        let client = self.remote.client()?;
        let erased: Erased = client.send(client.request(Method::DELETE, &["people", &self.name]))?;
        if self.json {
            return screen::print_json(&erased);
        }
        if erased == Erased::default() {
            return screen::print(format!("{name} had no work and no token. Names are matched exactly."));
        }
        let Erased { roots, rooms, units, tokens, uncertain_effects } = erased;
        let counts = [count(roots, "root"), count(rooms, "room"), count(units, "unit"), count(tokens, "token")];
        if uncertain_effects > 0 {
            screen::note(format!("{} may or may not have happened.", count(uncertain_effects, "outward action")));
        }
        screen::print(format!("Erased {name}: {}.", counts.join(", ")))
    }
}
