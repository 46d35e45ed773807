//! Reads a room's keys, vaults, pictures and tokens, to check them against its log.

use std::collections::{BTreeMap, BTreeSet};

use wardroom_core::{History, Result};
use wardroom_room::{Room, audit::ExpectedSecrets};
use wardroom_schema::{
    chain::{Digest, Logged},
    room::{Act, Medium},
};
use wardroom_store::Store;

/// Reports each key, picture and vault row that the log requires and the store lacks, or that the store should not
/// hold.
pub fn check_secrets(store: &Store, history: &History<Room>) -> Result<Vec<String>> {
    let left = |seat| history.events.iter().any(|logged| logged.event.statement.act == Act::Leave { seat });
    let inventory = store.audit().room_inventory(history.id)?;
    let unrevoked = inventory.seats_with_tokens.into_iter().filter(|seat| left(*seat));
    let mut problems: Vec<_> = unrevoked.map(|seat| format!("{seat} was left, and still has a token")).collect();
    for Logged { seq, event, .. } in &history.events {
        if let Act::Drawn { picture: Some(Medium { hash, .. }), .. } = event.statement.act
            && store.rooms().media(history.id, hash)?.is_none_or(|(_, bytes)| Digest::of(bytes) != hash)
        {
            problems.push(format!("the picture of event {seq} is missing from room_media, or was changed"));
        }
    }
    let expected = ExpectedSecrets::of(history);
    let held: BTreeMap<_, _> = inventory.keys.into_iter().collect();
    problems.extend(expected.check_keys(held));
    let stored: BTreeSet<_> = inventory.vault_rows.into_iter().collect();
    problems.extend(expected.check_vault_rows(&stored));
    Ok(problems)
}
