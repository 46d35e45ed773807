//! `wardroom effects`: listing outward actions, and saying how an uncertain one went.

use wardroom_schema::{
    EffectId, Text,
    runtime::{EffectQuery, EffectState},
    unit::{AnyEffect, EffectPage, Resolution},
};

use super::{args::one_of, client::RemoteArgs, screen};

#[derive(clap::Args)]
pub struct EffectsArgs {
    #[command(subcommand)]
    action: Option<EffectsCommand>,
    /// Only effects in this state
    #[arg(long, value_parser = one_of(EffectState::ALL))]
    state: Option<EffectState>,
    /// The last id of the page before
    #[arg(long, value_name = "ID")]
    after: Option<EffectId>,
    /// The size of a page
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Print the answer as the API gives it
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(clap::Subcommand)]
enum EffectsCommand {
    /// Say whether an uncertain effect happened
    Resolve {
        id: EffectId,
        #[arg(value_parser = one_of(&[EffectState::Accepted, EffectState::Refused]))]
        result: EffectState,
        /// How you know
        #[arg(long, value_name = "TEXT")]
        why: Text,
        /// The pull request that a unit's pull.create made
        #[arg(long, value_name = "NUMBER")]
        pr: Option<u64>,
    },
}

impl EffectsArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let Some(EffectsCommand::Resolve { id, result, why, pr }) = self.action else { return self.list() };
        let resolution = Resolution { result, why: Some(why), pr };
        let effect: AnyEffect = self.remote.client()?.post(&["effects", &id.to_string(), "resolve"], &resolution)?;
        if self.json { screen::print_json(&effect) } else { screen::print(format!("{id} is {result}.")) }
    }

    fn list(&self) -> anyhow::Result<()> {
        let query = EffectQuery { state: self.state, after: self.after, limit: self.limit };
        let page: EffectPage = self.remote.client()?.get(&["effects"], &query)?;
        if self.json {
            return screen::print_json(&page);
        }
        let rows = page.effects.iter().map(|effect| match effect {
            AnyEffect::Unit(call) => [
                call.id.to_string(),
                call.begun_at.unwrap_or_default().to_string(),
                call.unit_id.to_string(),
                call.state.to_string(),
                call.label.to_string(),
                screen::line(&call.hint.as_ref().map_or_else(
                    || screen::excerpt(&serde_json::json!(call.args).to_string()),
                    |hint| format!("Hint: {hint}"),
                )),
            ],
            AnyEffect::Turn(effect) => [
                effect.id.to_string(),
                effect.begun_at.to_string(),
                effect.bot.to_string(),
                effect.state.to_string(),
                screen::excerpt(&effect.label),
                if effect.args.is_empty() { "-".into() } else { screen::excerpt(&effect.args.whole().to_string()) },
            ],
        });
        screen::print_table(["ID", "BEGUN", "BOT", "STATE", "LABEL", "ARGS"], rows, page.next)
    }
}
