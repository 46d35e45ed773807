//! Rooms: their signed events, what a viewer sees of them, and the bodies of their routes.

mod act;
mod bots;
mod brief;
mod chat;
mod device;
mod event;
mod hosting;
mod pack;
#[cfg(test)]
mod published;
mod result;
mod services;
mod view;
mod view_parts;
mod wire;
mod work;

pub use act::*;
pub use bots::*;
pub use brief::*;
pub use chat::*;
pub use device::*;
pub use event::*;
pub use hosting::*;
pub use pack::*;
pub use result::*;
pub use services::*;
pub use view::*;
pub use view_parts::*;
pub use wire::*;
pub use work::*;
