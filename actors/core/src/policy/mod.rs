//! What the configuration tells the rules: the bots, who may reach whom, and the limits.

mod check;
pub mod schedule;
mod settings;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub use check::{InvalidSetting, is_plain_name, is_repo_name};
use serde::{Deserialize, Serialize};
pub use settings::*;
use wardroom_schema::{
    BotId, Person, Refusal, Text, TokenId,
    room::Pack,
    runtime::{Origin, Requester, StepKind, Via, Work},
    unit::Repo,
};

use crate::policy::schedule::Routine;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub limits: Limits,
    pub bots: BTreeMap<BotId, Bot>,
    pub resources: BTreeMap<Text, Resource>,
    pub routines: BTreeMap<Text, Routine>,
    pub rooms: RoomSettings,
    pub packs: BTreeMap<Text, Arc<Pack>>,
    pub ship: Option<ShipSettings>,
    /// Each configured forge, with the only repositories that units may work on there, if not all.
    pub forges: BTreeMap<Text, Option<Vec<Text>>>,
    /// The description of each configured model that bots may see.
    pub models: BTreeMap<Text, Text>,
    /// The revoked tokens whose work must end. This set comes from the journal, never from the configuration file.
    #[serde(skip)]
    pub stopped_tokens: BTreeSet<TokenId>,
    /// Whether this policy came from a forced reload. If so,
    /// work that needs a missing bot or forge ends instead of waiting.
    #[serde(skip)]
    pub forced: bool,
}

/// The bot whose turns are the rooms' model steps. No configured bot can have a name with a dot.
pub const ROOM_BOT: &str = "room.steps";

fn list_allows<T: PartialEq>(list: &Option<Vec<T>>, item: &T) -> bool {
    list.as_ref().is_none_or(|list| list.contains(item))
}

impl Bot {
    pub fn may_reach(&self, teammate: &BotId) -> bool {
        &**teammate != ROOM_BOT && list_allows(&self.teammates, teammate)
    }

    pub fn talks_to(&self, person: &Person) -> bool {
        let stands_for = |entry: &Person| {
            entry == person || entry.strip_suffix("/*").is_some_and(|issuer| person.issuer() == Some(issuer))
        };
        person.is_operator() || self.people.as_ref().is_none_or(|people| people.iter().any(stands_for))
    }

    pub fn has_approver(&self, person: &Person) -> bool {
        self.approvers.as_ref().is_some_and(|approvers| approvers.contains(person))
    }

    pub fn is_chief_of(&self, bot: &BotId) -> bool {
        self.chief && list_allows(&self.manages, bot)
    }
}

impl Policy {
    /// Adds `ROOM_BOT` if rooms have a model. Call it after every check, so that no setting can name that bot.
    pub fn add_room_bot(&mut self) {
        let RoomSettings { model, search, image, .. } = self.rooms.clone();
        if model.is_none() && search.is_none() && image.is_none() {
            return;
        }
        let bot = Bot {
            engine: Engine::Model,
            model,
            description: Some("Takes the rooms' steps that need a model or a search".into()),
            slots: self.rooms.slots,
            people: Some(Vec::new()),
            capabilities: Capabilities { steer: false, ..Capabilities::default() },
            ..Bot::default()
        };
        self.bots.insert(ROOM_BOT.into(), bot);
    }

    pub fn bot(&self, id: &BotId) -> Result<&Bot, Refusal> {
        self.bots.get(id).ok_or_else(|| Refusal::UnknownBot { bot: id.clone() })
    }

    pub fn has_approvers(&self, id: &BotId) -> bool {
        self.bots.get(id).is_some_and(|bot| bot.approvers.is_some())
    }

    /// Whether this is a configured bot that the model engine runs.
    pub fn is_model_bot(&self, id: &BotId) -> bool {
        &**id != ROOM_BOT && self.bots.get(id).is_some_and(|bot| bot.engine == Engine::Model)
    }

    /// Whether a tree's owner may read the content of a step of this kind by this bot.
    pub fn shows_to_owner(&self, bot: &BotId, kind: StepKind) -> bool {
        kind == StepKind::Tool && self.bots.get(bot).is_some_and(|bot| bot.show_tools)
    }

    /// Checks that the current policy lets this requester give work to this bot.
    pub fn check_route(&self, origin: &Origin, requester: &Requester, to: &BotId) -> Result<(), Refusal> {
        self.check_token(origin)?;
        let assignee = self.bot(to)?;
        if &**to == ROOM_BOT && !matches!(requester, Requester::Outside { via: Via::Room, .. }) {
            return Err(Refusal::not_allowed(format!("{to} takes work from rooms alone")));
        }
        match requester {
            Requester::Wait { asker, .. } => self.check_route(origin, asker, to),
            Requester::Bot { bot, .. } if bot == to || self.bot(bot)?.may_reach(to) => Ok(()),
            Requester::Bot { bot, .. } => Err(Refusal::not_allowed(format!(
                "{to} is not one of {bot}'s teammates; choose one that list_bots shows"
            ))),
            Requester::Person { .. } | Requester::ExternalRuntime { .. } if !assignee.talks_to(&origin.person) => {
                Err(Refusal::not_allowed(format!("{} is not among the people who may talk to {to}", origin.person)))
            }
            Requester::Person { .. }
            | Requester::ExternalRuntime { .. }
            | Requester::RoutineRun { .. }
            | Requester::Unit { .. }
            | Requester::Outside { .. } => Ok(()),
        }
    }

    /// Checks that the current policy lets work of this origin ship to this repository.
    pub fn may_ship(&self, origin: &Origin, repo: &Repo) -> Result<&ShipSettings, Refusal> {
        let ship = self.ship.as_ref().ok_or_else(|| Refusal::not_allowed("the configuration has no [ship] table"))?;
        let repos = self.forges.get(&repo.forge).ok_or(Refusal::NotFound { what: "forge" })?;
        if repos.as_ref().is_some_and(|repos| !repos.iter().any(|allowed| allowed.eq_ignore_ascii_case(&repo.name))) {
            return Err(Refusal::not_allowed(format!(
                "{} is not among the repos of [forges.{}]",
                repo.name, repo.forge
            )));
        }
        let requester = Requester::Person { name: origin.person.clone() };
        [&ship.coder, &ship.reviewer]
            .into_iter()
            .try_for_each(|bot| self.check_route(origin, &requester, bot))
            .map(|()| ship)
    }

    /// The configuration table that units on this repository need, if it is missing.
    pub fn missing_table_for_units(&self, repo: &Repo) -> Option<String> {
        if self.ship.is_none() {
            Some("[ship]".into())
        } else if !self.forges.contains_key(&repo.forge) {
            Some(format!("[forges.{}]", repo.forge))
        } else {
            None
        }
    }

    /// The missing configuration table that a unit waits for, if that is the only reason why `may_ship` refuses it.
    pub fn table_awaited_by_unit(&self, origin: &Origin, repo: &Repo) -> Option<String> {
        if self.forced || self.check_token(origin).is_err() { None } else { self.missing_table_for_units(repo) }
    }

    /// Why work that was allowed when enqueued is no longer allowed, or `None` if it still is. A missing bot counts as
    /// a reason only when `forced` is set.
    pub fn access_closed_reason(&self, origin: &Origin, work: &Work) -> Option<String> {
        let route = if work.takes_turns() {
            self.check_route(origin, &work.requester, &work.assignee.bot)
        } else {
            self.check_token(origin)
        };
        if matches!(route, Err(Refusal::UnknownBot { .. })) && !self.forced {
            return None;
        }
        route.err().map(|refusal| match (refusal, &work.requester) {
            (Refusal::UnknownBot { bot }, _) => format!("{bot} is no longer in the configuration"),
            (_, Requester::Bot { bot, .. }) if self.check_token(origin).is_ok() => {
                format!("{} is no longer one of {bot}'s teammates", work.assignee.bot)
            }
            (refusal, _) => refusal.to_string(),
        })
    }

    fn check_token(&self, origin: &Origin) -> Result<(), Refusal> {
        match origin.token_id {
            Some(token) if self.stopped_tokens.contains(&token) => {
                Err(Refusal::not_allowed("the token that started this work was revoked"))
            }
            _ => Ok(()),
        }
    }
}
