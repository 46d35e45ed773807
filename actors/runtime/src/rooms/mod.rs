//! The services for rooms: `Rooms` for members, bots and the outbox, `RoomHosting` for whoever opened a room, and
//! `RoomSteps` for the model engine.
//!
//! They mint tokens, read the store, and run rules in the rooms' actors. The rules are in `wardroom-room`.

mod alarm;
mod audit;
mod bots;
mod chat_history;
mod devices;
mod hosting;
mod inputs;
mod invites;
mod members;
mod opening;
mod reads;
mod seat_tokens;
mod service;
mod steps;
mod stream;
mod transact;

pub(crate) use audit::check_secrets;
pub use chat_history::ChatHistory;
pub use hosting::RoomHosting;
pub use service::Rooms;
pub use steps::RoomSteps;
