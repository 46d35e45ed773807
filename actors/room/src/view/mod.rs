//! What viewers are shown of a room. Nothing here emits an event.

mod chat;
mod describe;
mod devices;
mod downloads;
mod hosted;
mod mine;
mod preview;
mod room_state;
mod services;
mod viewer_state;

pub use describe::{describe, has_seat};
pub use downloads::{ResultDownload, result_download};
pub use hosted::hosted_room_view;
pub use preview::preview;
pub use room_state::state_for;
pub use services::services_for;
pub use viewer_state::ViewerState;
