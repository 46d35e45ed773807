//! Workers that are waiting for turns, in the order in which they came.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use wardroom_schema::{BotId, Timestamp};

pub type ClaimId = u64;

pub struct PendingClaim {
    pub bots: Vec<BotId>,
    pub max_turns: usize,
    pub until: Duration,
}

#[derive(Default)]
pub struct Claims {
    waiting: BTreeMap<ClaimId, PendingClaim>,
    by_bot: BTreeMap<BotId, BTreeSet<ClaimId>>,
    deadlines: BTreeSet<(Duration, ClaimId)>,
    last: BTreeMap<BotId, Timestamp>,
    counter: ClaimId,
}

impl Claims {
    pub fn add(&mut self, claim: PendingClaim, at: Timestamp) -> ClaimId {
        self.counter += 1;
        for bot in &claim.bots {
            self.by_bot.entry(bot.clone()).or_default().insert(self.counter);
            self.last.insert(bot.clone(), at);
        }
        self.deadlines.insert((claim.until, self.counter));
        self.waiting.insert(self.counter, claim);
        self.counter
    }

    pub fn remove(&mut self, id: ClaimId) {
        let Some(claim) = self.waiting.remove(&id) else { return };
        self.deadlines.remove(&(claim.until, id));
        for bot in &claim.bots {
            if let Some(claims) = self.by_bot.get_mut(bot) {
                claims.remove(&id);
            }
        }
    }

    /// The oldest claim on each bot. If none of these can be served, no other can.
    pub fn oldest_per_bot(&self) -> BTreeSet<ClaimId> {
        self.by_bot.values().filter_map(|claims| claims.first().copied()).collect()
    }

    pub fn get(&self, id: ClaimId) -> &PendingClaim {
        &self.waiting[&id]
    }

    pub fn next_deadline(&self) -> Option<(Duration, ClaimId)> {
        self.deadlines.first().copied()
    }

    pub fn last_claim_at(&self, bot: &BotId) -> Option<Timestamp> {
        self.last.get(bot).copied()
    }
}
