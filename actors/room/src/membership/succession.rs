//! Replacing an owner who has left, or who ignores an ask.

use wardroom_schema::room::{Act, Sender};

use crate::transaction::RoomTransaction;

pub fn replace_owner(tx: &mut RoomTransaction) -> bool {
    let work = tx.work();
    let heir = match work.owner() {
        None => work.people().min_by_key(|(_, seat)| (seat.own_key.is_some(), seat.deposed)).map(|(id, _)| id),
        Some(_) => work.succession().filter(|(_, at)| *at <= tx.now()).map(|(heir, _)| heir),
    };
    let Some(seat) = heir else { return false };
    tx.emit_public(Sender::Host, Act::Succeed { seat });
    true
}
