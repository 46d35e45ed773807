//! Stories and simulations that run the server's own actors on a virtual clock.
//!
//! This crate is internal and has no stable API. It knows nothing of real time or of sockets.

#[cfg(test)]
mod crowd;
pub mod echo_model;
mod forge;
pub mod rig;
pub mod room_client;
#[cfg(feature = "simulator")]
pub mod sim;
#[cfg(test)]
mod snapshot_checks;
pub mod story;
mod whole;
