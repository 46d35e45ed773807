//! `wardroom effects`: listing outward actions, showing one as a step, and saying how an uncertain one went.

use anyhow::bail;
use reqwest::StatusCode;
use wardroom_schema::{
    EffectId, Text,
    runtime::{EffectQuery, EffectState, Empty, WholeStep},
    unit::{AnyEffect, EffectPage, Resolution},
};

use super::{
    args::one_of,
    client::RemoteArgs,
    screen,
    step_narration::{self, describe_cost},
};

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
    /// Show a bot's effect as the step that it is, with its arguments and its result or error
    Show { id: EffectId },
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
        match self.action {
            None => self.list(),
            Some(EffectsCommand::Show { id }) => self.show(id),
            Some(EffectsCommand::Resolve { id, result, why, pr }) => {
                let resolution = Resolution { result, why: Some(why), pr };
                let path = ["effects", &id.to_string(), "resolve"];
                let effect: AnyEffect = self.remote.client()?.post(&path, &resolution)?;
                if self.json { screen::print_json(&effect) } else { screen::print(format!("{id} is {result}.")) }
            }
        }
    }

    fn show(&self, id: EffectId) -> anyhow::Result<()> {
        let whole: WholeStep = match self.remote.client()?.get(&["steps", &id.to_string()], &Empty {}) {
            Err(failure) if failure.status() == Some(StatusCode::NOT_FOUND) => {
                bail!("no bot's step has the id {id}; a unit's effects are shown by `wardroom units UNIT`")
            }
            answer => answer?,
        };
        if self.json {
            return screen::print_json(&whole);
        }
        let WholeStep { step, content } = whole;
        let effect_state = step.effect_state.map(|state| format!(", and its effect is {state}")).unwrap_or_default();
        let summary = format!("{} is {}{}{effect_state}", step.name, step.state, describe_cost(&step));
        screen::print(screen::line(&summary))?;
        screen::print(format!(
            "It began at {}, in turn {} of {}",
            step.started_at, step.turn_id.n, step.assignment_id
        ))?;
        let parts = [("Input", content.input), ("Output", content.output), ("Error", content.error.as_deref().into())];
        for (label, value) in parts.iter().filter(|(_, value)| !value.is_null()) {
            screen::print(format!("{label}:\n{}", screen::quoted(&step_narration::whole(value)).join("\n")))?;
        }
        if content.withheld {
            screen::print("Its content is withheld from this token.")?;
        }
        screen::print(format!("`wardroom replay {id}` shows the steps around it, from event {}.", step.started_seq))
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
