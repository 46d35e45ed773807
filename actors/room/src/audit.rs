//! Checks that the hash chain cannot make: that each event was signed by its sender, and that the stored keys and
//! vaults match the log.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use wardroom_core::{History, Result};
use wardroom_schema::{
    chain::{Digest, Head, Logged},
    room::{Act, Consent, Medium, Paper, PublicKey, RoomEvent, Sender},
};
use wardroom_store::Store;

use super::{
    Room,
    pen::{Signer, canonical_json, is_signed_by, is_strong_key},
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

/// Reports each key, picture and vault row that the log requires and the store lacks, or that the store should not
/// hold.
pub fn check_secrets(store: &Store, history: &History<Room>) -> Result<Vec<String>> {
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

    let left = |seat| history.events.iter().any(|logged| logged.event.statement.act == Act::Leave { seat });
    let unrevoked = store.seats_with_tokens(history.id)?.into_iter().filter(|seat| left(*seat));
    let mut problems: Vec<_> = unrevoked.map(|seat| format!("{seat} was left, and still has a token")).collect();
    for Logged { seq, event, .. } in &history.events {
        if let Act::Drawn { picture: Some(Medium { hash, .. }), .. } = event.statement.act
            && store.room_media(history.id, hash)?.is_none_or(|(_, bytes)| Digest::of(bytes) != hash)
        {
            problems.push(format!("the picture of event {seq} is missing from room_media, or was changed"));
        }
    }
    let mut held: BTreeMap<_, _> = store.room_keys(history.id)?.into_iter().collect();
    for (sender, (seq, key)) in keys {
        if held.remove(&sender).map(|secret| Signer::new(history.id, sender, secret).public_key()) != Some(key) {
            problems.push(format!("event {seq} gives {sender} a key that is not the one in room_keys"));
        }
    }
    problems.extend(held.into_keys().map(|sender| format!("room_keys holds a key of {sender} that it should not")));
    let called_for: BTreeSet<_> = lines.into_iter().chain(papers.into_iter().map(|(seat, seq)| (seq, seat))).collect();
    let stored: BTreeSet<_> = store.vault_row_keys(history.id)?.into_iter().collect();
    let missing = called_for.difference(&stored);
    problems.extend(missing.map(|(seq, seat)| format!("what event {seq} kept is missing from the vault of {seat}")));
    let stray = stored.difference(&called_for);
    problems.extend(stray.map(|(seq, seat)| format!("row {seq} of the vault of {seat} follows from no event")));
    Ok(problems)
}
