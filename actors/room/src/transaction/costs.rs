//! Recording what a request to a model or a service cost.

use wardroom_schema::{
    EventId, Text,
    room::{Act, Sender},
};

use super::RoomTransaction;

/// Canonical JSON writes numbers as doubles, so the log would round a larger cost.
const MAX_MILLIONTHS: u64 = 1 << 53;

/// An amount, and its currency.
pub type ServiceCost = Option<(f64, Text)>;

impl RoomTransaction<'_, '_> {
    pub(crate) fn record_cost(&mut self, cause: Option<EventId>, cost: ServiceCost) {
        if let Some((amount, currency)) = cost
            && self.work().ended.is_none()
        {
            let millionths = ((amount * 1e6).round() as u64).min(MAX_MILLIONTHS);
            self.emit_reply(Sender::Host, cause, Act::Meter { millionths, currency });
        }
    }
}
