//! Checks that the hash chain cannot make: that each event was signed by its sender, and that the stored keys and
//! vaults match the log.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use wardroom_core::History;
use wardroom_schema::{
    RoomId,
    chain::{Digest, Head, Logged},
    room::{Act, Consent, Paper, PublicKey, RoomEvent, Sender},
};

use crate::state::{
    room::Room,
    signer::{Signer, canonical_json, is_signed_by, is_strong_key},
};

/// The public key that an event introduces for its own sender. The host holds the secret key.
fn introduced_key(event: &RoomEvent) -> Option<(Sender, PublicKey)> {
    match (event.statement.sender, &event.statement.act) {
        (Sender::Host, Act::Charter(charter)) => Some((Sender::Host, charter.host_key)),
        (seat @ Sender::Seat(_), Act::Join { public_key, .. }) => Some((seat, *public_key)),
        _ => None,
    }
}

fn is_host_only(act: &Act) -> bool {
    use Act::*;
    matches!(
        act,
        Charter(_)
            | Open { .. }
            | Enrol { .. }
            | Succeed { .. }
            | Relink { .. }
            | Claim { .. }
            | Unclaim { .. }
            | Need { .. }
            | Slots { .. }
            | Stage(_)
            | Query { .. }
            | Match { .. }
            | Propose(_)
            | Unmet { .. }
            | Tension { .. }
            | Settle { .. }
            | Stop { .. }
            | Meter { .. }
            | Admit { .. }
            | Lapse { .. }
            | Found { .. }
            | Drawn { .. }
            | Offline { .. }
            | Cue(_)
            | Turn { .. }
            | Consult { .. }
            | Used { .. }
            | Shift { .. }
    )
}

/// Reports each event that its sender did not sign for this room and context. Only the history is needed, so an export
/// can be checked.
pub fn check_signatures(history: &History<Room>) -> Vec<String> {
    let mut problems = Vec::new();
    let mut keys = BTreeMap::new();
    let mut digests = HashMap::new();
    let mut head = Head::empty(&history.id.to_string());
    for Logged { seq, at, event } in &history.events {
        let mut problem = |why: &str| problems.push(format!("event {seq} {why}"));
        let statement = &event.statement;
        let sender = event.statement.sender;
        let digest = Digest::of(canonical_json(event));
        head = head.next(*at, digest);
        let admitted = if let Act::Admit { seat, public_key, .. } = statement.act {
            Some((seat.into(), public_key))
        } else {
            None
        };
        if let Some((sender, key)) = introduced_key(event).or(admitted) {
            // A sender's first key stands, or anyone could take over a seat by joining it again.
            keys.entry(sender).or_insert(key);
            if !is_strong_key(key) {
                problem(&format!("gives {sender} a key under which anyone can sign"));
            }
        }
        match keys.get(&sender) {
            None => problem(&format!("is from {sender}, who has not joined")),
            Some(key) if !is_signed_by(event, *key) => problem(&format!("does not bear the signature of {sender}")),
            Some(_) => {}
        }
        if statement.room != history.id {
            problem(&format!("was signed for another room, {}", statement.room));
        }
        if digests.insert(statement.id, digest).is_some() {
            problem("repeats an earlier event");
        }
        let cause = statement.causation_id.and_then(|cause| digests.get(&cause));
        match &statement.act {
            act if is_host_only(act) && sender != Sender::Host => problem("may only come from the host"),
            Act::Decide(Consent { terms, .. }) if Some(terms) != cause => {
                problem("decides on other terms than those of the event that it answers")
            }
            _ => {}
        }
    }
    if head != history.head {
        problems.push("an event is not stored as canonical JSON, or holds a field that no signature covers".into());
    }
    problems
}

/// The keys and vault rows that a room's log calls for.
pub struct ExpectedSecrets {
    room: RoomId,
    /// Each key that the host holds, with the `seq` of the event that introduced it.
    keys: BTreeMap<Sender, (u32, PublicKey)>,
    vault_rows: BTreeSet<(u32, Sender)>,
}

impl ExpectedSecrets {
    pub fn of(history: &History<Room>) -> Self {
        let mut keys = BTreeMap::new();
        let mut lines = BTreeSet::new();
        let mut papers = BTreeMap::new();
        for &Logged { seq, ref event, .. } in &history.events {
            if let Some((sender, key)) = introduced_key(event) {
                keys.entry(sender).or_insert((seq, key));
            }
            let sender = event.statement.sender;
            match event.statement.act {
                Act::Note {} | Act::Keep { what: Paper::Notice } => drop(lines.insert((seq, sender))),
                Act::Keep { .. } => drop(papers.insert(sender, seq)),
                Act::Leave { seat } | Act::Relink { seat, erased: true } => {
                    lines.retain(|(_, owner)| *owner != seat.into());
                    papers.remove(&seat.into());
                    if matches!(event.statement.act, Act::Leave { .. }) {
                        keys.remove(&seat.into());
                    }
                }
                Act::Dissolve { .. } => (keys, lines, papers) = Default::default(),
                _ => {}
            }
        }

        let vault_rows = lines.into_iter().chain(papers.into_iter().map(|(seat, seq)| (seq, seat))).collect();
        Self { room: history.id, keys, vault_rows }
    }

    /// Reports each key that is missing from the secret keys that are `held`, and each that should not be there.
    pub fn check_keys(&self, mut held: BTreeMap<Sender, [u8; 32]>) -> Vec<String> {
        let mut problems = Vec::new();
        for (&sender, &(seq, key)) in &self.keys {
            if held.remove(&sender).map(|secret| Signer::new(self.room, sender, secret).public_key()) != Some(key) {
                problems.push(format!("event {seq} gives {sender} a key that is not the one in room_keys"));
            }
        }
        problems.extend(held.into_keys().map(|sender| format!("room_keys holds a key of {sender} that it should not")));
        problems
    }

    /// Reports each vault row that is missing from those `stored`, and each that should not be there.
    pub fn check_vault_rows(&self, stored: &BTreeSet<(u32, Sender)>) -> Vec<String> {
        let mut problems = Vec::new();
        let missing = self.vault_rows.difference(stored);
        problems
            .extend(missing.map(|(seq, seat)| format!("what event {seq} kept is missing from the vault of {seat}")));
        let unexpected = stored.difference(&self.vault_rows);
        problems
            .extend(unexpected.map(|(seq, seat)| format!("row {seq} of the vault of {seat} follows from no event")));
        problems
    }
}
