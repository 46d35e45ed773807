//! Checks that token rotations, empty configuration files and clock jumps end no work. Work may lose its access only
//! where the operator closed that on purpose, and time out only where the server really ran that long.

use std::collections::{BTreeMap, BTreeSet};

use wardroom_schema::{
    BotId, TokenId,
    runtime::{Change, CutCause, Outcome},
    token::Grant,
};
use wardroom_tree::{Node, Tree};

use crate::sim::seed_config::UNREACHABLE_TIMEOUT;

#[derive(Default)]
pub struct OperatorChanges {
    /// The tokens that were rotated, each with its holder.
    pub rotated: BTreeMap<TokenId, Grant>,
    /// The tokens that were revoked so as to end their work, each with its holder.
    pub closed: BTreeMap<TokenId, Grant>,
    pub removed_bots: BTreeSet<BotId>,
}

impl OperatorChanges {
    /// `tree` is the state after the change.
    pub(super) fn check(&self, tree: &Tree, node: &Node, change: &Change) -> Result<(), &'static str> {
        let has_long_windows = tree.clocks.stall == UNREACHABLE_TIMEOUT;
        match change {
            Change::Settled { outcome: Outcome::Expired, .. } if has_long_windows => {
                Err("expired in time that the server never ran for")
            }
            Change::Stalled { why } if has_long_windows && why.starts_with("Nothing in its tree") => {
                Err("stalled in time that the server never ran for")
            }
            Change::Settled { outcome: Outcome::Refused, detail: Some(detail), .. } => {
                let detail = detail.whole();
                let missing_bot =
                    detail.strip_prefix("Access closed: ").and_then(|why| why.split_once(" is no longer in"));
                if missing_bot.is_some_and(|(bot, _)| !self.removed_bots.contains(&BotId::from(bot))) {
                    Err("was ended for a bot that nobody meant to remove")
                } else if detail.contains("was revoked") && !self.was_closed(tree.origin.token_id) {
                    Err("was ended by the rotation of its token")
                } else {
                    Ok(())
                }
            }
            Change::RestartReconciled { cause: CutCause::WorkerRevoked, .. } => {
                let turn = tree.turns.iter().rfind(|turn| turn.node == node.id.n);
                let on_purpose = self.was_closed(turn.and_then(|turn| turn.worker));
                if on_purpose { Ok(()) } else { Err("was cut by the rotation of its worker's token") }
            }
            _ => Ok(()),
        }
    }

    /// Whether the token was closed on purpose. Closing a holder's last token also ends the work of their earlier ones.
    fn was_closed(&self, token: Option<TokenId>) -> bool {
        let Some(token) = token else { return false };
        let holder_was_closed = |holder: &Grant| self.closed.values().any(|closed| closed.has_same_holder(holder));
        self.closed.contains_key(&token) || self.rotated.get(&token).is_some_and(holder_was_closed)
    }
}
