//! Parses the `NEEDS INPUT:` block with which a turn asks a question.

use std::sync::LazyLock;

use regex::Regex;
use wardroom_core::text::{MAX_MESSAGE_BYTES, MAX_NOTE_BYTES, normalize_words, truncate};
use wardroom_schema::Text;

use super::person_only::{has_personal_line, is_personal, names_money};

pub const QUESTION_MARKER: &str = "NEEDS INPUT";
const DEFAULT: &str = "default";
const MIN_FENCE_BYTES: usize = 3;
/// The search for each `For: person` may read to the end of its line, so only this many are taken out of a question.
const MAX_REMOVED_MARKS: usize = 4;
/// What Markdown may put around a label.
const DECORATION: [char; 8] = ['*', '_', '#', '>', '-', '`', ' ', '\t'];
/// Matches `For: person` with any Markdown formatting: at the end of a line or before the default,
/// or with a remark in brackets.
static FOR_PERSON: LazyLock<Regex> = LazyLock::new(|| {
    let label = r"(?:^|[ \t])[-*_`>#(\[ \t]*for[*_` ]*[:：][*_` \t]*";
    let value = r"(?:the +)?(?:person|user|human)(?: +\(.*\))?[*_`.)\] \t]*";
    Regex::new(&format!("(?imR){label}{value}(?:$|{DEFAULT})")).expect("the pattern is valid")
});

#[derive(Debug, PartialEq)]
pub struct ParsedQuestion {
    pub text: Text,
    pub default: Option<Text>,
    /// Whether only the person may answer, and no bot or default.
    pub person_only: bool,
}

/// Whether a question is marked as the person's, or is about something that only they can decide.
pub(crate) fn is_for_person(question: &str) -> bool {
    is_marked_for_person(question) || is_personal(question)
}

fn is_marked_for_person(text: &str) -> bool {
    // A line such as "For: Ann" can only be meant as the mark.
    text.lines().any(|line| after_label(line, "for").is_some()) || FOR_PERSON.is_match(text)
}

/// A question with a line break in place of each of its first `For: person` marks.
fn without_marks(block: &str) -> String {
    let mut text = String::with_capacity(block.len());
    let mut copied = 0;
    for mark in FOR_PERSON.find_iter(block).take(MAX_REMOVED_MARKS) {
        text.extend([&block[copied..mark.start()], "\n"]);
        // The pattern also takes the label of a default that follows, in any case, and that must stay.
        let tail = mark.end().saturating_sub(DEFAULT.len());
        let took_label = block.as_bytes()[tail..mark.end()].eq_ignore_ascii_case(DEFAULT.as_bytes());
        copied = if took_label { tail } else { mark.end() };
    }
    text + &block[copied..]
}

fn last_paragraph(text: &str) -> &str {
    let text = text.trim_end();
    let lines = text.split_inclusive('\n').rev().take_while(|line| !line.trim().is_empty());
    &text[text.len() - lines.map(str::len).sum::<usize>()..]
}

impl ParsedQuestion {
    /// Parses the question on which a text ends. A text that only mentions the marker, or continues past it, has none.
    pub fn parse_trailing(text: &str) -> Option<Self> {
        let (before, block) = split_at_marker(text)?;
        // After the question's own paragraph, prose that neither asks nor ends on a default means that it moved on.
        let later = block.trim_start().lines().skip_while(|line| !line.trim().is_empty());
        let last = later.map(str::trim).filter(|line| !line.is_empty() && !is_option(line)).last();
        let asks = last.is_none_or(|line| line.contains(['?', '？']) || line.ends_with(':'));
        let asks = asks || FOR_PERSON.is_match(block);
        let empty = |question: &Self| {
            let words = normalize_words(question.text.trim_matches(DECORATION)).to_lowercase();
            matches!(&*words, "none" | "nothing" | "no" | "n/a")
        };
        Self::parse_block(before, block).filter(|question| (asks || question.default.is_some()) && !empty(question))
    }

    /// Parses a text that is known to be a question, separating out any `For: person` and `Default:`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (before, block) = split_at_marker(text).unwrap_or(("", text));
        Self::parse_block(before, block)
    }

    fn parse_block(before: &str, block: &str) -> Option<Self> {
        // "Shall I go ahead?" is about whatever was said last, and about any sum that was named.
        let said_last = last_paragraph(before);
        let person_only = is_for_person(block)
            || is_marked_for_person(said_last)
            || has_personal_line(said_last)
            || names_money(before);
        let text = &*without_marks(block);
        let default = sentence_starts(text)
            .rev()
            .filter(|&(at, _)| at > 0)
            .find_map(|(at, _)| Some((at, after_label(&text[at..], DEFAULT)?)));
        let (question, default) = default.map_or((text, ""), |(at, default)| (&text[..at], default));
        let tidy = |text: &str, limit| {
            Some(text.trim()).filter(|text| !text.is_empty()).map(|text| truncate(&text.into(), limit))
        };
        Some(Self { text: tidy(question, MAX_MESSAGE_BYTES)?, default: tidy(default, MAX_NOTE_BYTES), person_only })
    }

    /// What a text says before its question.
    pub fn text_before(text: &str) -> Option<&str> {
        split_at_marker(text).map(|(before, _)| before.trim_end()).filter(|before| !before.is_empty())
    }
}

/// The text before and after its last marker outside a code fence.
fn split_at_marker(text: &str) -> Option<(&str, &str)> {
    if !text
        .as_bytes()
        .windows(QUESTION_MARKER.len())
        .any(|window| window.eq_ignore_ascii_case(QUESTION_MARKER.as_bytes()))
    {
        return None;
    }
    sentence_starts(text).rev().find_map(|(at, opens_line)| {
        // In the middle of a line, "needs input:" in lower case is just prose.
        let marked = opens_line || text[at..].trim_start_matches(DECORATION).starts_with(QUESTION_MARKER);
        if marked { Some((&text[..at], after_label(&text[at..], QUESTION_MARKER)?)) } else { None }
    })
}

/// Where each line and sentence outside a code fence begins, and whether it opens a line.
fn sentence_starts(text: &str) -> impl DoubleEndedIterator<Item = (usize, bool)> {
    let mut starts = Vec::new();
    let mut at = 0;
    let mut open = None;
    for line in text.split_inclusive('\n') {
        if line.len() < MIN_FENCE_BYTES {
            // Too short to hold a fence or a label.
        } else if let Some(opening) = open {
            if line.trim_start().starts_with(opening) {
                open = None;
            }
        } else if let Some(opening) = opening_fence(line) {
            open = Some(opening);
        } else {
            starts.push((at, true));
            let ends =
                line.match_indices(['.', '?', '!']).map(|(end, _)| end + 1).filter(|&end| line[end..].starts_with(' '));
            starts.extend(ends.map(|end| (at + end, false)));
        }
        at += line.len();
    }
    starts.into_iter()
}

/// The fence with which a line opens a code block. Only a run of the same character, at least as long, closes it.
fn opening_fence(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let (run, rest) = line.split_at(line.find(|c| c != mark).unwrap_or(line.len()));
    // A run that comes again on its line is inline code.
    (run.len() >= MIN_FENCE_BYTES && !rest.contains(run)).then_some(run)
}

/// What follows `label:` at the start of a text.
fn after_label<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    let (found, rest) = text.trim_start_matches(DECORATION).split_at_checked(label.len())?;
    let rest = rest.trim_start_matches(['*', '_', '`', ' ']).strip_prefix([':', '：'])?;
    found.eq_ignore_ascii_case(label).then(|| rest.trim_start_matches(['*', '_']))
}

fn is_option(line: &str) -> bool {
    let label = line.split_once(['.', ')']).map(|(label, _)| label.trim_start_matches('('));
    line.starts_with(['-', '*', '•', '+']) || label.is_some_and(|label| label.len() == 1 || label.parse::<u8>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closing_block_is_a_question_however_it_is_dressed() {
        for (text, question, default) in [
            ("NEEDS INPUT: Which day?", "Which day?", None),
            ("Booked the hall.\r\n\r\nNEEDS INPUT: Which day?\r\nDefault: Friday\r\n", "Which day?", Some("Friday")),
            ("Booked the hall. NEEDS INPUT: Which day? Default: Friday", "Which day?", Some("Friday")),
            ("**Needs input:** Which day?\n\n**Default:** Friday", "Which day?", Some("Friday")),
            (
                "## NEEDS INPUT:\n\nWhich day?\n\n- Friday\n- Monday\n\nDefault: Friday",
                "Which day?\n\n- Friday\n- Monday",
                Some("Friday"),
            ),
            (
                "NEEDS INPUT: Which day?\n\nFriday is cheaper.\nDefault: Friday",
                "Which day?\n\nFriday is cheaper.",
                Some("Friday"),
            ),
            ("NEEDS INPUT: Two venues.\n\nWhich one? Both are free.", "Two venues.\n\nWhich one? Both are free.", None),
            ("NEEDS INPUT: First?\nNEEDS INPUT: Second?", "Second?", None),
        ] {
            assert_eq!(
                ParsedQuestion::parse_trailing(text),
                Some(ParsedQuestion { text: question.into(), default: default.map(Into::into), person_only: false }),
                "{text}"
            );
        }
    }

    #[test]
    fn a_mention_of_the_marker_is_no_question() {
        for text in [
            "The log line reads NEEDS INPUT: and nothing more.",
            "Done. The form needs input: name and date.",
            "```\nNEEDS INPUT: Which day?\n```",
            "NEEDS INPUT: Which day?\n\nNever mind, I found it and booked Friday.",
            "All done.\nNEEDS INPUT:",
            "All done.\nNeeds input: none",
            "All done.\nNeeds input: *N/A*",
        ] {
            assert_eq!(ParsedQuestion::parse_trailing(text), None, "{text}");
        }
    }

    #[test]
    fn the_asker_can_keep_a_question_for_the_person() {
        for text in [
            "NEEDS INPUT: Which day?\nFor: person\nDefault: Friday",
            "NEEDS INPUT: Which day?\r\nDefault: Friday\r\nFor: person\r\n",
            "NEEDS INPUT: Which day? For: person Default: Friday",
            "NEEDS INPUT:\nFor: person\nWhich day?\nDefault: Friday",
            "NEEDS INPUT: Which day?\n\n**For:** the person.\n\n**Default:** Friday",
            "NEEDS INPUT: Which day?\nDefault: Friday\nFor: user (only she knows)",
            "I need to sign in.\nThe page is open.\n\nNEEDS INPUT: Which day?\nDefault: Friday",
            "The hall costs £200.\n\nIt seats sixty.\n\nNEEDS INPUT: Which day?\nDefault: Friday",
        ] {
            let expected =
                ParsedQuestion { text: "Which day?".into(), default: Some("Friday".into()), person_only: true };
            assert_eq!(ParsedQuestion::parse_trailing(text), Some(expected), "{text}");
        }
        assert!(
            ParsedQuestion::parse_trailing("NEEDS INPUT: Which day?\n\nFor: person")
                .is_some_and(|asked| asked.person_only)
        );
        assert!(is_for_person("Which day?\nFor: Ann"));
        assert!(!is_for_person("Who is it for: person A or person B?"));
    }
}
