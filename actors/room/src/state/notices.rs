//! The notices that a room's events give to whoever opened it.

use wardroom_schema::{
    SeatId,
    chain::Logged,
    notice::{NewNotice, NoticedAsk, Subject},
    room::{Act, CallStatus, Observed, RoomEvent, SeatRef, Step, StepCall},
};

use super::room::Room;

impl Room {
    pub(crate) fn seat_ref(&self, seat: SeatId) -> SeatRef {
        SeatRef { seat, r#ref: self.seat_refs.get(&seat).cloned() }
    }
}

pub fn for_event(room: &Room, Logged { at, event, .. }: &Logged<RoomEvent>) -> Option<NewNotice> {
    let room_id = room.public.room;
    let event_id = event.statement.id;
    let r#ref = room.reference.clone();
    let subject = match event.statement.act {
        Act::Dissolve { why } => Subject::RoomEnded { room_id, r#ref, why },
        Act::Observe { source: Observed::Document, .. } => Subject::RoomResult {
            room_id,
            r#ref,
            result_id: event_id,
            by: room.seat_ref(room.work().results.last()?.stored.by),
        },
        _ => {
            let (ask, mut seats) = ask_and_seats(room, event)?;
            seats.retain(|seat| room.work().is_person(*seat));
            seats.first()?;
            let seats = seats.into_iter().map(|seat| room.seat_ref(seat)).collect();
            Subject::RoomAsked { room_id, r#ref, event_id, ask, seats }
        }
    };
    Some(NewNotice { at: *at, person: room.opener.clone(), subject })
}

/// What an event asks, and of which seats. A join gives no notice, since the newcomer knows that the charter is to be
/// signed.
fn ask_and_seats(room: &Room, event: &RoomEvent) -> Option<(NoticedAsk, Vec<SeatId>)> {
    let work = room.work();
    let sender = || event.statement.sender.seat().into_iter().collect();
    let deciders = || work.undecided_proposal().iter().flat_map(|proposal| &proposal.deciders).copied().collect();
    Some(match event.statement.act {
        Act::Charter(_) => (
            NoticedAsk::Charter,
            work.people().filter(|(_, seat)| work.awaits_signature(seat)).map(|(id, _)| id).collect(),
        ),
        Act::Tool(StepCall { tool: Step::AskBrief, status: CallStatus::Done, .. }) => (NoticedAsk::Brief, sender()),
        Act::Propose(_) => (NoticedAsk::Plan, deciders()),
        Act::Tension { .. } => (NoticedAsk::Tension, deciders()),
        Act::Commit { need, .. } => (NoticedAsk::Commitment, vec![work.tasks[&need].holder?.seat]),
        _ => return None,
    })
}
