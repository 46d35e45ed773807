//! A room's events and state in plain words.

use serde::Serialize;
use wardroom_room::{
    Room, Viewer,
    view::{describe, state_for},
};
use wardroom_schema::{
    SeatId,
    chain::Logged,
    room::{NeedView, RoomAsk, RoomEvent, RoomState, SeatView},
};

use super::{
    narrator::{EventDescription, StreamNarrator},
    screen::line,
};

pub struct RoomNarrator {
    /// The seat whose view is shown. With `None`, the timeline has every event and the state is a watcher's.
    pub seat: Option<SeatId>,
}

impl RoomNarrator {
    fn state(&self, room: &Room) -> RoomState {
        state_for(room, self.seat.map_or(Viewer::Watchers, Viewer::Seat))
    }
}

impl StreamNarrator for RoomNarrator {
    type State = Room;

    fn describe(&mut self, room: &Room, logged: &Logged<RoomEvent>) -> EventDescription {
        let (who, what) = match self.seat {
            Some(seat) if !Viewer::Seat(seat).may_read(&logged.event.statement) => {
                (String::new(), "(not for this seat)".into())
            }
            _ => describe(room, &logged.event),
        };
        EventDescription { who, what, quote: None }
    }

    fn outline(&self, room: &Room) -> Vec<String> {
        let view = self.state(room).room;
        let seat = |SeatView { seat, role, state, label, .. }: &SeatView| {
            format!("  {seat}  {role}, {state}  {}", line(label))
        };
        let need = |NeedView { id, status, assignee, title, .. }: &NeedView| {
            let holder = assignee.map(|seat| format!(", with {seat}")).unwrap_or_default();
            format!("  {id}  {status}{holder}  {}", line(title))
        };
        let ask = |RoomAsk { summary, .. }: &RoomAsk| format!("  asked  {}", line(summary));
        let kind = if view.kind.is_plan() { "" } else { " chat" };
        let closing = view.closes.map(|closes| format!(", closing {closes}")).unwrap_or_default();
        let mut lines = vec![format!("{}{kind}{closing}: {}", view.phase, line(&view.goal))];
        lines.extend(view.seats.iter().map(seat).chain(view.needs.iter().map(need)));
        lines.extend(view.mine.asks.iter().map(ask));
        lines
    }

    fn view(&self, room: &Room) -> impl Serialize {
        self.state(room)
    }
}
