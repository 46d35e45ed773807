//! The limits that a room's people share. Once the room has reached one, each person may still use an equal share of
//! it, so nobody can lock the others out by using it up. A chat room has no end, so its counts start again each day.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wardroom_schema::{SeatId, Timestamp};

use super::work_state::WorkState;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Quota {
    Changes,
    Devices,
    /// Changes that devices announce, counted against whoever minted them.
    DeviceChanges,
    /// New tokens for devices, counted against whoever minted the device.
    DeviceTokens,
    BotTurns,
    /// Recordings and photos.
    Inputs,
    /// Private lines that a model was asked to route.
    RoutedLines,
}

const DAY_MILLIS: i64 = 24 * 3600 * 1000;

type Counts = BTreeMap<Quota, usize>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct QuotaUse {
    room: Counts,
    people: BTreeMap<SeatId, PersonalUse>,
    /// The counts of people who left. A newcomer inherits one set, or else leaving and rejoining would renew a share.
    vacated: Vec<Counts>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct PersonalUse {
    own: Counts,
    inherited: Counts,
}

fn count_in(counts: &Counts, quota: Quota) -> usize {
    counts.get(&quota).copied().unwrap_or(0)
}

impl QuotaUse {
    pub fn count(&mut self, quota: Quota, person: Option<SeatId>) {
        *self.room.entry(quota).or_default() += 1;
        if let Some(used) = person.and_then(|person| self.people.get_mut(&person)) {
            *used.own.entry(quota).or_default() += 1;
        }
    }

    pub fn by_room(&self, quota: Quota) -> usize {
        count_in(&self.room, quota)
    }

    pub fn by_person(&self, quota: Quota, person: SeatId) -> usize {
        self.people.get(&person).map_or(0, |used| count_in(&used.own, quota) + count_in(&used.inherited, quota))
    }

    pub fn join(&mut self, person: SeatId) {
        let inherited = self.vacated.pop().unwrap_or_default();
        self.people.insert(person, PersonalUse { own: Counts::new(), inherited });
    }

    pub fn leave(&mut self, seat: SeatId) {
        let Some(PersonalUse { own, mut inherited }) = self.people.remove(&seat) else { return };
        for (quota, count) in own {
            *inherited.entry(quota).or_default() += count;
        }
        self.vacated.push(inherited);
    }

    pub fn renew(&mut self) {
        self.room.clear();
        self.vacated.clear();
        for used in self.people.values_mut() {
            *used = PersonalUse::default();
        }
    }

    /// Drops the counts of people who left. Once the links are replaced they cannot return, so nobody need inherit
    /// them.
    pub fn forget_leavers(&mut self) {
        self.vacated.clear();
        for used in self.people.values_mut() {
            used.inherited.clear();
        }
    }
}

impl WorkState {
    /// Whether the counts are of a chat room's earlier day, in UTC. The next change of the state then clears them.
    pub(crate) fn renews_quotas(&self, now: Timestamp) -> bool {
        self.is_chat() && now.0.div_euclid(DAY_MILLIS) > self.at.0.div_euclid(DAY_MILLIS)
    }

    pub fn share_of(&self, limit: usize) -> usize {
        limit.div_ceil(self.capacity.into())
    }

    /// Whether `person` may use `amount` more of a quota whose limit for the room is `limit`.
    pub fn has_quota(&self, quota: Quota, limit: usize, person: SeatId, amount: usize) -> bool {
        self.quotas.by_room(quota) + amount <= limit
            || self.quotas.by_person(quota, person) + amount <= self.share_of(limit)
    }
}
