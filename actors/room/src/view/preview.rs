//! What an invite shows of a room.

use wardroom_core::Draft;
use wardroom_schema::room::RoomPreview;

use crate::state::room::Room;

pub fn preview(room: &Draft<Room>) -> RoomPreview {
    let work = room.work();
    RoomPreview {
        kind: work.charter.kind,
        goal: work.charter.goal.clone(),
        closes: work.charter.closes,
        open_seats: work.check_open(room.now()).map_or(0, |()| work.open_seats()),
        names: work.people().map(|(_, seat)| seat.label.clone()).collect(),
        phase: work.phase(),
    }
}
