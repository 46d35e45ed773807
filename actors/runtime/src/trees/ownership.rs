//! Commands that only the owner of an assignment, or the holder of a turn, may send. To anyone else it is not found.

use wardroom_core::{Fault, Fold, Result};
use wardroom_schema::{AssignmentId, TurnId};
use wardroom_tree::{Tree, TreeTransaction};

use super::TreeActors;
use crate::access::Caller;

impl TreeActors {
    /// As `decide`, on an assignment that the caller owns. Anyone else's is reported as not found.
    pub(crate) async fn decide_as_owner<T, F>(&self, caller: &Caller, id: AssignmentId, command: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&mut TreeTransaction) -> Result<T> + Send + 'static,
    {
        let caller = caller.clone();
        self.decide(id.root, move |tx| {
            if !caller.owns(&tx.origin) {
                return Err(Fault::not_found("assignment"));
            }
            tx.find(id)?;
            command(tx)
        })
        .await
        .map_err(not_found_as("assignment"))
    }

    /// Runs a command for the holder of a turn's token, for the worker that claimed it, or for the operator.
    pub(crate) async fn in_turn<T, F>(&self, caller: &Caller, turn: TurnId, activity: bool, command: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&mut TreeTransaction) -> Result<T> + Send + 'static,
    {
        let caller = caller.clone();
        let actors = self.clone();
        let result = self.decide(turn.root, move |tx| {
            let found = tx.find_turn(turn)?;
            let bot = &tx.node(found.node).work.assignee.bot;
            if !(caller == Caller::Turn(turn)
                || caller.is_operator()
                || actors.context().tokens().is_same_worker(&caller, found.worker, bot)?)
            {
                return Err(Fault::not_found("turn"));
            }
            actors.context().supervisor().renew_lease(turn, activity);
            command(tx)
        });
        result.await.map_err(not_found_as("turn"))
    }
}

/// Maps a missing tree to a missing `what`, so that the refusal is the same as for someone else's `what`.
pub(crate) fn not_found_as(what: &'static str) -> impl Fn(Fault) -> Fault {
    move |fault| if fault == Fault::not_found(Tree::NOUN) { Fault::not_found(what) } else { fault }
}
