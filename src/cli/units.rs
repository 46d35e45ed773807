//! `wardroom units`: listing units, showing one, and moving one on.

use serde_json::json;
use wardroom_schema::{
    Text, UnitId,
    chain::Digest,
    unit::{RebasePull, RecoverUnit, UnitEnding, UnitPage, UnitQuery, UnitRecord, UnitState, WakeUnit},
};

use super::{
    args::one_of,
    client::RemoteArgs,
    screen,
    search::{SearchArgs, print_hits},
    ship,
    unit_narration::outline,
};

#[derive(clap::Args)]
pub struct UnitsArgs {
    #[command(subcommand)]
    action: Option<UnitsCommand>,
    /// Show this unit or plan, in place of the list
    id: Option<UnitId>,
    /// Only units in this state
    #[arg(long, value_parser = one_of(UnitState::ALL))]
    state: Option<UnitState>,
    /// Only units that ended so
    #[arg(long, value_parser = one_of(UnitEnding::ALL))]
    ending: Option<UnitEnding>,
    /// Only this repository's
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<Text>,
    #[command(flatten)]
    search: SearchArgs,
    /// The last id of the page before
    #[arg(long, value_name = "ID")]
    after: Option<UnitId>,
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
enum UnitsCommand {
    /// Follow a unit or plan to its end, as `ship` does
    Follow { id: UnitId },
    /// Stop a unit, or a whole plan
    Stop { id: UnitId },
    /// Answer an idle unit's wait
    Wake { id: UnitId, wait: u32, text: Text },
    /// Have an ended unit go on, under what is left of its bounds
    Recover {
        id: UnitId,
        /// What the coder is to be told
        text: Text,
        /// Your name for this recovery [default: one that follows from the text, so that a repeat does nothing]
        #[arg(long)]
        source: Option<Text>,
    },
    /// Rebase a pull request onto its base, and follow that
    Rebase {
        /// The repository, as owner/name
        repo: Text,
        pr: u64,
        /// A [forges.NAME] [default: the only one]
        #[arg(long)]
        forge: Option<Text>,
        /// 1 lets the coder resolve a conflict [default: 0]
        #[arg(long, value_name = "N")]
        model_rounds: Option<u32>,
    },
}

impl UnitsArgs {
    pub fn run(mut self) -> anyhow::Result<()> {
        let mut client = self.remote.client()?;
        let unit: UnitRecord = match (self.action.take(), self.id) {
            (None, None) => return self.list(),
            (None, Some(id)) => client.get(&["units", &id.to_string()], &())?,
            (Some(UnitsCommand::Follow { id }), _) => return ship::follow(client, &self.remote, id, false),
            (Some(UnitsCommand::Stop { id }), _) => client.post(&["units", &id.to_string(), "stop"], &json!({}))?,
            (Some(UnitsCommand::Wake { id, wait, text }), _) => {
                client.post(&["units", &id.to_string(), "wake"], &WakeUnit { wait, text })?
            }
            (Some(UnitsCommand::Recover { id, text, source }), _) => {
                let source = source.unwrap_or_else(|| Digest::of(&*text).to_string().into());
                client.post(&["units", &id.to_string(), "recover"], &RecoverUnit { source, text })?
            }
            (Some(UnitsCommand::Rebase { repo, pr, forge, model_rounds }), _) => {
                let begun =
                    ship::start(&mut client, &["pulls", "rebase"], &RebasePull { forge, repo, pr, model_rounds })?;
                return if self.json {
                    screen::print_json(&begun)
                } else {
                    ship::follow(client, &self.remote, begun.id, true)
                };
            }
        };
        if self.json { screen::print_json(&unit) } else { outline(&unit).iter().try_for_each(screen::print) }
    }

    fn list(self) -> anyhow::Result<()> {
        let Self { state, ending, repo, search, after, limit, json, remote, .. } = self;
        let SearchArgs { search: q, since, until } = search;
        let page: UnitPage =
            remote.client()?.get(&["units"], &UnitQuery { state, ending, repo, q, since, until, after, limit })?;
        if json {
            return screen::print_json(&page);
        }
        let rows = page.units.iter().map(|unit| {
            let kept = unit.workspaces.iter().find_map(|workspace| workspace.kept.as_ref());
            [
                unit.id.to_string(),
                match (unit.state, unit.ending) {
                    (UnitState::Ended, Some(ending)) => ending.to_string(),
                    (state, _) => state.to_string(),
                },
                format!("{}{}", unit.repo, unit.pr.map(|number| format!("#{number}")).unwrap_or_default()),
                unit.rounds.to_string(),
                screen::excerpt(&unit.title),
                kept.map_or("-".into(), |why| screen::line(why)),
            ]
        });
        screen::print_table(["ID", "STATE", "PULL", "ROUNDS", "TITLE", "WORKSPACE KEPT"], rows, page.next)?;
        print_hits(page.units.iter().map(|unit| unit.id.to_string()), page.hits.as_ref(), page.index_behind)
    }
}
