//! The tools of a turn. `catalog.rs` says which a turn is offered, and `dispatch.rs` passes a call to its tool. Each other
//! file holds one family of tools.

mod arguments;
mod catalog;
mod dispatch;
mod hand_offs;
mod models;
mod questions;
mod resources;
mod rooms;
mod status;
mod threads;
mod units;
mod waits;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;
use wardroom_core::Result;
use wardroom_schema::{
    Refusal, TurnId,
    runtime::{Assignee, Origin, ToolList, UnitRole},
};

pub use self::{arguments::arguments_schema, catalog::usual_tools};
use crate::{
    access::{Caller, IdempotencyKey},
    context::RuntimeContext,
    rooms::Rooms,
    trees::{TreeActors, Trees},
    units::UnitRegistry,
};

/// A tool lists at most this many things, since a model reads them all.
const MAX_LISTED_ITEMS: usize = 100;

/// One tool call, by a turn that was still running when last checked.
struct TurnToolCall<'a> {
    caller: &'a Caller,
    turn: TurnId,
    idempotency_key: IdempotencyKey,
}

/// The bot, origin and unit role behind a tool call.
struct ToolCaller {
    assignee: Assignee,
    origin: Origin,
    unit_role: Option<UnitRole>,
}

fn parse_args<T: DeserializeOwned>(args: Value) -> Result<T, Refusal> {
    if !args.is_object() {
        return Err(Refusal::invalid("a tool's arguments are a JSON object"));
    }
    serde_path_to_error::deserialize(args)
        .map_err(|error| Refusal::invalid(format!("{error}; see this tool's input_schema")))
}

/// The service that lists and runs a turn's tools, which reach trees, rooms and units.
#[derive(Clone)]
pub struct Tools {
    context: RuntimeContext,
    actors: TreeActors,
    trees: Trees,
    rooms: Arc<Rooms>,
    units: UnitRegistry,
    allowances: Arc<models::Allowances>,
    wait_locks: Arc<waits::WaitLocks>,
}

impl Tools {
    pub(crate) fn new(trees: Trees, rooms: Arc<Rooms>, units: UnitRegistry) -> Self {
        Self {
            context: trees.context.clone(),
            actors: trees.actors.clone(),
            trees,
            rooms,
            units,
            allowances: Arc::default(),
            wait_locks: Arc::default(),
        }
    }

    pub async fn tools(&self, caller: &Caller, turn: TurnId) -> Result<ToolList> {
        self.actors
            .in_turn(caller, turn, false, move |tx| {
                Ok(ToolList { tools: catalog::tools(tx.policy, &tx.running_assignment(turn)?.work)? })
            })
            .await
    }
}
