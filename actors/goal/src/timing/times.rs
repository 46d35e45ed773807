//! Instants in a room's time zone, and the ways in which they are written.

use jiff::{ZonedDateTime, tz::TimeZone};
use wardroom_schema::{Text, Timestamp};

pub fn to_zoned(at: Timestamp, zone: &TimeZone) -> ZonedDateTime {
    at.to_jiff().to_zoned_datetime(zone.clone())
}

/// Formats a time like "Fri 8 Jan, 19:00".
pub fn slot_label(start: Timestamp, zone: &TimeZone) -> Text {
    to_zoned(start, zone).strftime("%a %-d %b, %H:%M").to_string().into()
}

/// Formats a time like "Friday 2027-01-08T19:00".
pub fn day_and_time(at: Timestamp, zone: &TimeZone) -> String {
    to_zoned(at, zone).strftime("%A %Y-%m-%dT%H:%M").to_string()
}

/// Formats a time as in a result's schedule, like "2027-01-08T19:00:00+01:00".
pub fn format_with_offset(time: &ZonedDateTime) -> Text {
    time.strftime("%Y-%m-%dT%H:%M:%S%:z").to_string().into()
}
