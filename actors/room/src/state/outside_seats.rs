//! Which seats belong to outside agents, and how long a round waits for them.

use std::time::Duration;

use wardroom_schema::{SeatId, Timestamp, room::Sender};

use super::work_state::{WorkStage, WorkState};

const OUTSIDE_AGENT_TIMEOUT: Duration = Duration::from_secs(45);

impl WorkState {
    pub fn is_outside(&self, seat: SeatId) -> bool {
        self.seats.get(&seat).is_some_and(|seat| seat.own_key.is_some())
    }

    /// The sender of an event that the host emits for a seat: the seat itself, or the host if it is an outside seat.
    pub fn sender_for(&self, seat: SeatId) -> Sender {
        if self.is_outside(seat) { Sender::Host } else { seat.into() }
    }

    /// The outside seats that the round still waits for.
    pub fn awaited_outside_seats(&self) -> Vec<SeatId> {
        let waiting: Vec<_> = match &self.stage {
            WorkStage::Offer { waiting, .. } => waiting.iter().copied().collect(),
            WorkStage::Talk { waiting } => waiting.iter().copied().collect(),
            _ => Vec::new(),
        };
        waiting.into_iter().filter(|seat| self.is_outside(*seat)).collect()
    }

    pub fn outside_deadline(&self) -> Option<Timestamp> {
        let (_, since) = self.round?;
        if self.awaited_outside_seats().is_empty() { None } else { Some(since + OUTSIDE_AGENT_TIMEOUT) }
    }
}
