//! A room as its opener sees it.

use wardroom_schema::room::{HostedRoom, ListedRoom};

use super::room_state::state_for;
use crate::state::{room::Room, viewer::Viewer};

pub fn hosted_room_view(
    ListedRoom { id, r#ref, person, .. }: ListedRoom,
    room: &Room,
    viewer: Viewer,
    last_seq: u32,
) -> HostedRoom {
    let seat_refs = room.seat_refs.keys().map(|seat| room.seat_ref(*seat)).collect();
    let seq = room.public.seq;
    let state = state_for(room, viewer);
    HostedRoom { id, r#ref, person, seq, last_seq, r#as: viewer.seat(), seat_refs, state }
}
