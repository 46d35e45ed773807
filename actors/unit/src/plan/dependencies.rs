//! Parses a unit's dependencies from a labelled list. Other text that reads as a dependency is refused unless such a
//! list has it too, since otherwise the unit would run too early.

use std::sync::LazyLock;

use regex::Regex;

use super::{MarkdownLine, PlanError, PlanUnit, pattern};

const ID: &str = r"U(?:nit\s*)?([0-9]{1,6})";
const SYNTAX_HINT: &str = "write `Dependencies:` and `none`, `U1, U3` or `U2 to U5` on one line";

static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"dependenc(?:y|ies)|depends(?:\s+(?:up)?on)?|deps|prerequisites?|blocked\s+by|requires";
    pattern(&format!(r"(?i)\b(?:(?:{words})\b|(?:after|needs)\s*:)[\s:.|=–—-]*"))
});
/// What may stand before a label: nothing, a tick box, or a whole sentence or cell.
static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(?:^\P{L}*|^\[x\]|[.;|·])\s*$"));
/// Labels that must be followed by a list of units.
static STRICT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(?:dependencies|depends\s+on)\s*:"));
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?i)\b{ID}")));
static RANGE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?i)^{ID}(?:\s*(?:to|through|[–—-])\s*{ID})?$")));
static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)[,;&]|\band\b"));

fn units_named(words: &str, known: &[u32]) -> Vec<u32> {
    NAME.captures_iter(words).filter_map(|name| name[1].parse().ok()).filter(|number| known.contains(number)).collect()
}

fn begins_with_unit(words: &str) -> bool {
    NAME.find(words).is_some_and(|name| name.start() == 0)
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

/// The rows of a table in which this line heads a column of dependencies.
fn table_rows<'a>(line: &MarkdownLine, rest: &'a [MarkdownLine]) -> &'a [MarkdownLine] {
    let is_rule = |next: &MarkdownLine| next.words.contains('|') && next.words.chars().all(|c| "|-: ".contains(c));
    let heads = rest.first().is_some_and(is_rule) && LABEL.is_match(&line.words) && !NAME.is_match(&line.words);
    &rest[..rest.iter().take_while(|row| heads && row.words.contains('|')).count()]
}

/// The units that must merge before `own`, and the last line that lists any.
pub(crate) fn of_unit(own: u32, lines: &[MarkdownLine], known: &[u32]) -> Result<(Vec<u32>, Option<usize>), PlanError> {
    let mut lists = Vec::<(&MarkdownLine, &str)>::new();
    let mut hints = Vec::<(&MarkdownLine, &str)>::new();
    for (n, line) in lines.iter().enumerate() {
        let words = &*line.words;
        let below = &lines[n + 1..];
        hints.extend(table_rows(line, below).iter().map(|row| (row, &*row.words)));
        if is_label(line) {
            let lists_units =
                |line: &&MarkdownLine| begins_with_unit(&line.words) || !units_named(&line.words, known).is_empty();
            let listed =
                lines_under_label(line, below).iter().filter(lists_units).filter(|line| !LABEL.is_match(&line.words));
            lists.extend(listed.map(|line| (line, &*line.words)));
            continue;
        }
        for label in LABEL.find_iter(words) {
            let (before, rest) = (&words[..label.start()], &words[label.end()..]);
            // The list ends with its sentence or its cell.
            let end = [rest.find(". "), rest.find('|')].into_iter().flatten().min().unwrap_or(rest.len());
            let (listed, more) = rest.split_at(end);
            let labelled = label.as_str().contains([':', '|', '=', '–', '—', '-']);
            let is_about_units = begins_with_unit(listed) || (labelled && !units_named(listed, known).is_empty());
            let is_list = is_about_units && OPENING.is_match(before) && (labelled || parse_list(listed, known).is_ok());
            if is_list || (label.start() == 0 && STRICT.is_match(words)) {
                lists.push((line, listed));
                hints.extend(begins_with_unit(more.trim_start_matches(['.', '|', ' '])).then_some((line, more)));
            } else if is_about_units && units_named(before, known).last().is_none_or(|subject| *subject == own) {
                hints.push((line, listed));
            }
        }
    }
    let mut after = Vec::new();
    for (line, listed) in &lists {
        after.extend(parse_list(listed, known).map_err(|why| PlanError::at(line, why))?);
    }
    for (line, words) in hints {
        if let Some(other) = units_named(words, known).into_iter().find(|other| *other != own && !after.contains(other))
        {
            return Err(PlanError::at(
                line,
                format!("this reads as a dependency on U{other}; reword it, or {SYNTAX_HINT}"),
            ));
        }
    }
    Ok((after, lists.last().map(|(line, _)| line.number)))
}

/// Lines that belong to no unit may repeat the units' dependencies, and cannot add to them.
pub(crate) fn check_outside(lines: &[MarkdownLine], units: &[PlanUnit]) -> Result<(), PlanError> {
    let known: Vec<_> = units.iter().map(|unit| unit.number).collect();
    let follows = |one: &u32, other: &u32| units.iter().any(|unit| unit.number == *one && unit.after.contains(other));
    let unlisted = |line: &&MarkdownLine| {
        let named = units_named(&line.words, &known);
        let is_tied = |one| named.iter().any(|other| follows(one, other) || follows(other, one));
        named.iter().any(|other| *other != named[0]) && !named.iter().all(is_tied)
    };
    for (n, line) in lines.iter().enumerate() {
        let below = &lines[n + 1..];
        let states = LABEL.find_iter(&line.words).any(|label| begins_with_unit(&line.words[label.end()..]));
        let section = if is_label(line) { lines_under_label(line, below) } else { table_rows(line, below) };
        if let Some(line) = states.then_some(line).into_iter().chain(section).find(unlisted) {
            return Err(PlanError::at(
                line,
                format!("this reads as a dependency; under the unit's own heading, {SYNTAX_HINT}"),
            ));
        }
    }
    Ok(())
}

fn parse_list(listed: &str, known: &[u32]) -> Result<Vec<u32>, String> {
    let listed = listed.trim().trim_end_matches('.');
    if ["none", "n/a", "nothing"].contains(&&*listed.to_lowercase()) {
        return Ok(Vec::new());
    }
    let mut after = Vec::new();
    for piece in SEPARATOR.split(listed).map(str::trim).filter(|piece| !piece.is_empty()) {
        let range = RANGE.captures(piece).ok_or_else(|| format!("{piece:?} names no unit; {SYNTAX_HINT}"))?;
        let ends: Vec<u32> = range.iter().skip(1).flatten().filter_map(|end| end.as_str().parse().ok()).collect();
        if let Some(unknown) = ends.iter().find(|end| !known.contains(end)) {
            return Err(format!("there is no U{unknown} in this plan"));
        }
        let span = ends[0]..=ends[ends.len() - 1];
        if span.is_empty() {
            return Err(format!("{piece} runs backwards"));
        }
        after.extend(known.iter().filter(|number| span.contains(number)));
    }
    Ok(after)
}
