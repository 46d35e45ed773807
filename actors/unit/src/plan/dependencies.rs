//! Parses a unit's dependencies from a labelled list. Other text that reads as a dependency is refused unless such a
//! list has it too, since otherwise the unit would run too early.

use std::{
    collections::{BTreeSet, HashSet},
    ops::RangeInclusive,
    sync::LazyLock,
};

use regex::Regex;

use super::{MarkdownLine, PlanError, PlanUnit, pattern};

const ID: &str = r"U(?:nit\s*)?([0-9]{1,6})";
/// A word's edge. Unicode's own `\b` makes a search many times slower on any text that is not ASCII.
const EDGE: &str = r"(?-u:\b)";
const SYNTAX_HINT: &str = "write `Dependencies:` and `none`, `U1, U3` or `U2 to U5` on one line";

static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"dependenc(?:y|ies)|depends(?:\s+(?:up)?on)?|deps|prerequisites?|blocked\s+by|requires";
    pattern(&format!(r"(?i){EDGE}(?:(?:{words}){EDGE}|(?:after|needs)\s*:)[\s:.|=–—-]*"))
});
/// What may stand before a label: nothing, a tick box, or a whole sentence or cell.
static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(?:^\P{L}*|^\[x\]|[.;|·])\s*$"));
/// Labels that must be followed by a list of units.
static STRICT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(?:dependencies|depends\s+on)\s*:"));
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?i){EDGE}{ID}")));
static LEADING_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?i)^{ID}")));
static LIST_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"\. |\|"));
static RANGE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?i)^{ID}(?:\s*(?:to|through|[–—-])\s*{ID})?$")));
static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?i)[,;&]|{EDGE}and{EDGE}")));

/// The units of the plan that `words` name, each with the offset of its name.
fn units_named<'a>(words: &'a str, known: &'a [u32]) -> impl Iterator<Item = (usize, u32)> + 'a {
    let number = |name: &str| name.trim_start_matches(|c: char| !c.is_ascii_digit()).parse().ok();
    let names = NAME.find_iter(words).filter_map(move |name| Some((name.start(), number(name.as_str())?)));
    names.filter(|(_, number)| known.contains(number))
}

fn begins_with_unit(words: &str) -> bool {
    LEADING_NAME.is_match(words)
}

/// Whether the line is only a label, with its list beneath it.
pub(crate) fn is_label(line: &MarkdownLine) -> bool {
    LABEL.find(&line.words).is_some_and(|label| {
        label.end() == line.words.len() && !line.words[..label.start()].contains(char::is_alphabetic)
    }) && !line.words.starts_with('|')
}

/// The lines that belong to a label: a heading's section, a list, or else a next line that begins with a unit.
fn lines_under_label<'a>(label: &MarkdownLine, rest: &'a [MarkdownLine]) -> &'a [MarkdownLine] {
    let belongs =
        |line: &&MarkdownLine| line.heading.is_none() && (label.heading.is_some() || line.depth > label.depth);
    let follows = rest.first().is_some_and(|next| next.heading.is_none() && begins_with_unit(&next.words));
    &rest[..rest.iter().take_while(belongs).count().max(follows.into())]
}

/// The rows of a table in which this line, which has a label, heads a column of dependencies.
fn table_rows<'a>(line: &MarkdownLine, rest: &'a [MarkdownLine]) -> &'a [MarkdownLine] {
    let is_rule = |next: &MarkdownLine| next.words.contains('|') && next.words.chars().all(|c| "|-: ".contains(c));
    let heads = rest.first().is_some_and(is_rule) && !NAME.is_match(&line.words);
    &rest[..rest.iter().take_while(|row| heads && row.words.contains('|')).count()]
}

fn lines_with_label(lines: &[MarkdownLine]) -> impl Iterator<Item = (usize, &MarkdownLine)> {
    lines.iter().enumerate().filter(|(_, line)| LABEL.is_match(&line.words))
}

/// The lines that belong to the line at `n`, as `section` finds them, unless they lie in a section found before.
/// `read_to` is where the latest section ended.
fn unread_section<'a>(
    lines: &'a [MarkdownLine],
    n: usize,
    read_to: &mut usize,
    section: fn(&MarkdownLine, &'a [MarkdownLine]) -> &'a [MarkdownLine],
) -> &'a [MarkdownLine] {
    if n + 1 < *read_to {
        return &[];
    }
    let section = section(&lines[n], &lines[n + 1..]);
    *read_to = n + 1 + section.len();
    section
}

/// The parts of a unit's lines that speak of dependencies.
#[derive(Default)]
struct DependencyMentions<'a> {
    /// These must parse as lists of units.
    lists: Vec<(&'a MarkdownLine, &'a str)>,
    /// These may name only units that the lists have.
    hints: Vec<(&'a MarkdownLine, &'a str)>,
}

impl<'a> DependencyMentions<'a> {
    /// Reads what follows each label in a line. No part of the line is read again for each label.
    fn read_labels(&mut self, line: &'a MarkdownLine, own: u32, known: &[u32]) {
        let words = &*line.words;
        let mut labels = LABEL.find_iter(words).peekable();
        let named: Vec<_> = units_named(words, known).collect();
        let named_before = |at| &named[..named.partition_point(|(start, _)| *start < at)];
        let (mut end, mut hinted_to) = (0, 0);
        while let Some(label) = labels.next() {
            if end < label.end() {
                // The list ends with its sentence or its cell.
                end = LIST_END.find_at(words, label.end()).map_or(words.len(), |mark| mark.start());
            }
            let (listed, more) = (&words[label.end()..end], &words[end..]);
            let labelled = label.as_str().contains([':', '|', '=', '–', '—', '-']);
            let names_units = named_before(end).len() > named_before(label.end()).len();
            let is_about_units = begins_with_unit(listed) || (labelled && names_units);
            let holds_label = labels.peek().is_some_and(|next| next.start() < end);
            let is_list = is_about_units
                && OPENING.is_match(&words[..label.start()])
                && (labelled || (!holds_label && parse_list(listed, known).is_ok()));
            if is_list || (label.start() == 0 && STRICT.is_match(words)) {
                self.lists.push((line, listed));
                if holds_label {
                    // This list will be refused, whatever else the line says.
                    return;
                }
                if hinted_to < words.len() && begins_with_unit(more.trim_start_matches(['.', '|', ' '])) {
                    self.hints.push((line, more));
                    hinted_to = words.len();
                }
            } else if is_about_units
                && hinted_to < end
                && named_before(label.start()).last().is_none_or(|(_, subject)| *subject == own)
            {
                self.hints.push((line, listed));
                hinted_to = end;
            }
        }
    }
}

/// The units that must merge before `own`, and the last line that lists any.
pub(crate) fn of_unit(own: u32, lines: &[MarkdownLine], known: &[u32]) -> Result<(Vec<u32>, Option<usize>), PlanError> {
    let mut mentions = DependencyMentions::default();
    let (mut table_end, mut list_end) = (0, 0);
    for (n, line) in lines_with_label(lines) {
        let rows = unread_section(lines, n, &mut table_end, table_rows);
        mentions.hints.extend(rows.iter().map(|row| (row, &*row.words)));
        if is_label(line) {
            let lists_units = |line: &&MarkdownLine| {
                (begins_with_unit(&line.words) || units_named(&line.words, known).next().is_some())
                    && !LABEL.is_match(&line.words)
            };
            let listed = unread_section(lines, n, &mut list_end, lines_under_label).iter().filter(lists_units);
            mentions.lists.extend(listed.map(|line| (line, &*line.words)));
        } else {
            mentions.read_labels(line, own, known);
        }
    }
    let mut after = Vec::new();
    let mut unlisted = known.to_vec();
    for (line, listed) in &mentions.lists {
        for span in parse_list(listed, known).map_err(|why| PlanError::at(line, why))? {
            after.extend(unlisted.extract_if(.., |number| span.contains(number)));
        }
    }
    for (line, words) in mentions.hints {
        if let Some((_, other)) = units_named(words, &unlisted).find(|(_, other)| *other != own) {
            return Err(PlanError::at(
                line,
                format!("this reads as a dependency on U{other}; reword it, or {SYNTAX_HINT}"),
            ));
        }
    }
    Ok((after, mentions.lists.last().map(|(line, _)| line.number)))
}

/// Lines that belong to no unit may repeat the units' dependencies, and cannot add to them.
pub(crate) fn check_outside(stretches: &[&[MarkdownLine]], units: &[PlanUnit]) -> Result<(), PlanError> {
    let known: Vec<_> = units.iter().map(|unit| unit.number).collect();
    let ties: HashSet<_> = (units.iter())
        .flat_map(|unit| unit.after.iter().flat_map(|&other| [(unit.number, other), (other, unit.number)]))
        .collect();
    let unlisted = |line: &&MarkdownLine| {
        let named: BTreeSet<_> = units_named(&line.words, &known).map(|(_, number)| number).collect();
        let is_tied = |&one: &u32| named.iter().any(|&other| ties.contains(&(one, other)));
        named.len() > 1 && !named.iter().all(is_tied)
    };
    for lines in stretches {
        let (mut table_end, mut list_end) = (0, 0);
        for (n, line) in lines_with_label(lines) {
            let states = LABEL.find_iter(&line.words).any(|label| begins_with_unit(&line.words[label.end()..]));
            let section = match is_label(line) {
                true => unread_section(lines, n, &mut list_end, lines_under_label),
                false => unread_section(lines, n, &mut table_end, table_rows),
            };
            if let Some(line) = states.then_some(line).into_iter().chain(section).find(unlisted) {
                return Err(PlanError::at(
                    line,
                    format!("this reads as a dependency; under the unit's own heading, {SYNTAX_HINT}"),
                ));
            }
        }
    }
    Ok(())
}

/// The ranges of units' numbers in a list.
fn parse_list(listed: &str, known: &[u32]) -> Result<Vec<RangeInclusive<u32>>, String> {
    let listed = listed.trim().trim_end_matches('.');
    if ["none", "n/a", "nothing"].contains(&&*listed.to_lowercase()) {
        return Ok(Vec::new());
    }
    let mut spans = Vec::new();
    for piece in SEPARATOR.split(listed).map(str::trim).filter(|piece| !piece.is_empty()) {
        if !RANGE.is_match(piece) {
            return Err(format!("{piece:?} names no unit; {SYNTAX_HINT}"));
        }
        let ends: Vec<u32> = piece.split(|c: char| !c.is_ascii_digit()).filter_map(|end| end.parse().ok()).collect();
        if let Some(unknown) = ends.iter().find(|end| !known.contains(end)) {
            return Err(format!("there is no U{unknown} in this plan"));
        }
        let span = ends[0]..=ends[ends.len() - 1];
        if span.is_empty() {
            return Err(format!("{piece} runs backwards"));
        }
        spans.push(span);
    }
    Ok(spans)
}
