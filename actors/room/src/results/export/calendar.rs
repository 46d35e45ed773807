//! A schedule as iCalendar (RFC 5545).
//!
//! The lines are written here because `icalendar` 0.17 and `ics` 0.5 both fold some of them to 76 octets, and the
//! first never returns on some lines that mix spaces with letters outside ASCII.

use wardroom_schema::{EventId, Timestamp, room::Timetable};

use super::with_lf;

/// RFC 5545's limit on a line, excluding the line ending.
const MAX_LINE_BYTES: usize = 75;

#[derive(Default)]
struct CalendarWriter(String);

impl CalendarWriter {
    fn put_raw(&mut self, name: &str, value: &str) {
        let mut octets = 0;
        for c in format!("{name}:{value}").chars() {
            if octets + c.len_utf8() > MAX_LINE_BYTES {
                self.0.push_str("\r\n ");
                octets = 1;
            }
            self.0.push(c);
            octets += c.len_utf8();
        }
        self.0.push_str("\r\n");
    }

    /// Writes nothing for a blank text.
    fn put_text(&mut self, name: &str, text: &str) {
        if !text.trim().is_empty() {
            let escaped = with_lf(text).replace('\\', r"\\").replace(';', r"\;").replace(',', r"\,");
            self.put_raw(name, &escaped.replace('\n', r"\n").replace(char::is_control, " "));
        }
    }
}

fn utc(instant: jiff::Timestamp) -> String {
    instant.strftime("%Y%m%dT%H%M%SZ").to_string()
}

/// Writes the calendar. Returns `None` if a time does not parse, which `validation::check` rules out.
pub fn write(id: EventId, at: Timestamp, title: &str, Timetable { items, steps }: &Timetable) -> Option<String> {
    let stamp = utc(jiff::Timestamp::from_millisecond(at.0).ok()?);
    let steps = steps.iter().map(|step| format!("- {step}")).collect::<Vec<_>>().join("\n");
    let entry = |lines: &mut CalendarWriter, n: usize, title: &str| {
        lines.put_raw("UID", &format!("{id}-{n}@wardroom"));
        lines.put_raw("DTSTAMP", &stamp);
        lines.put_text("SUMMARY", title);
        lines.put_text("DESCRIPTION", &steps);
    };

    let mut lines = CalendarWriter::default();
    lines.put_raw("BEGIN", "VCALENDAR");
    lines.put_raw("VERSION", "2.0");
    lines.put_raw("PRODID", "-//Wardroom//Rooms//EN");
    for (n, item) in (1..).zip(items) {
        lines.put_raw("BEGIN", "VEVENT");
        entry(&mut lines, n, &item.title);
        lines.put_raw("DTSTART", &utc(item.start.parse().ok()?));
        lines.put_raw("DTEND", &utc(item.end.parse().ok()?));
        lines.put_text("LOCATION", &item.r#where);
        lines.put_raw("END", "VEVENT");
    }
    // A calendar must hold something, and a to-do needs no time.
    if items.is_empty() {
        lines.put_raw("BEGIN", "VTODO");
        entry(&mut lines, 0, title);
        lines.put_raw("END", "VTODO");
    }
    lines.put_raw("END", "VCALENDAR");
    Some(lines.0)
}
