//! Days and times of day: reading them, putting them together into occasions, and writing them out.

mod date_formats;
pub mod days;
mod hours;
mod reschedule;
pub mod times;
pub mod when;
