//! Terminal output. Untrusted text is escaped here, so that it cannot move the cursor or forge a line.

use std::{
    fmt::Display,
    io::{self, Write},
    time::Duration,
};

use serde::Serialize;
use wardroom_schema::time::Period;

/// The characters of a text that a listing shows.
const MAX_EXCERPT_CHARS: usize = 72;

/// Whether a terminal would treat `c` as a control, or reorder the text around it.
fn needs_escaping(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str, unescaped: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_escaping(c) && !unescaped.contains(&c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// Escapes the whole text onto one line.
pub fn line(text: &str) -> String {
    escaped(text, &[])
}

/// Escapes the whole text, keeping its newlines and tabs.
pub fn block(text: &str) -> String {
    escaped(&text.replace("\r\n", "\n"), &['\n', '\t'])
}

pub fn clipped(text: &str, max_chars: usize) -> String {
    text.char_indices().nth(max_chars).map_or_else(|| text.into(), |(at, _)| format!("{}…", &text[..at]))
}

/// The start of a text, on one line.
pub fn excerpt(text: &str) -> String {
    line(&clipped(&text.split_whitespace().collect::<Vec<_>>().join(" "), MAX_EXCERPT_CHARS))
}

/// A text's lines, each behind a bar that marks it as someone's words.
pub fn quoted(text: &str) -> Vec<String> {
    block(text).lines().map(|line| format!("│ {line}").trim_end().into()).collect()
}

pub fn format_duration(span: Duration) -> String {
    match span.as_millis() {
        millis @ ..1000 => format!("{millis}ms"),
        ..60_000 => format!("{:.1}s", span.as_secs_f64()),
        _ => Period::seconds(span.as_secs()).to_string(),
    }
}

pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// Writes to stdout. Unlike `println!`, it returns the error of a closed pipe.
pub fn print(text: impl Display) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    print(serde_json::to_string(value)?)
}

/// Writes to stderr, ignoring errors such as a closed pipe.
pub fn note(text: impl Display) {
    writeln!(io::stderr(), "{text}").ok();
}

/// Prints one page of a listing, and says how to get the next.
pub fn print_table<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    next: Option<impl Display>,
) -> anyhow::Result<()> {
    let rows: Vec<_> =
        [heading.map(String::from)].into_iter().chain(rows.map(|row| row.map(|cell| line(&cell)))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    for row in &rows {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| padded(cell, width)).collect();
        print(cells.join("  ").trim_end())?;
    }
    if let Some(next) = next {
        note(format!("There are more: add --after {next}"));
    }
    Ok(())
}

/// Pads `text` with spaces. `format!` would panic on a width past 65,535.
pub fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.chars().count())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_a_terminal_acts_on_gets_through() {
        let text = "é\u{1b}[2J\u{9b}\r\u{202e}\r\nnext";
        assert_eq!(line(text), r"é\u{1b}[2J\u{9b}\r\u{202e}\r\nnext");
        assert_eq!(quoted(text), [r"│ é\u{1b}[2J\u{9b}\r\u{202e}", "│ next"]);
        assert_eq!(excerpt(&"é\n".repeat(100)), format!("{}…", "é ".repeat(36)));
    }
}
