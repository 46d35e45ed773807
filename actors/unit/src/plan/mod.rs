//! Reading a plan: a Markdown file in which each unit is a heading such as `### U1. Title`.

mod dependencies;
mod lines;

use std::sync::LazyLock;

use lines::MarkdownLine;
use regex::Regex;

const MAX_UNITS: usize = 100;

static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(?:U|Unit\s*U?)[ -]?([0-9]{1,6})\b[\s.:)–—-]*"));
/// Such as `U2a.` or `Unit B:`, and not `U2F keys` or `Unit tests`.
static ODD_HEADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?i:U|Unit\s*)[0-9]+(?:[a-z]\b|\w+\s*[.:)–—])|^(?i:Unit)\s+[A-Z]{1,3}\s*[.:)–—]"));
/// A line that begins as a unit's heading does, perhaps after a mark or a number.
static LOOKALIKE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\P{L}*(?:U|Unit )([0-9]{1,6})[.:]\s+\S"));

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a pattern")
}

#[derive(Debug, PartialEq)]
pub struct ParsedPlan {
    /// All that stands before the first unit.
    pub preamble: String,
    pub units: Vec<PlanUnit>,
}

#[derive(Debug, PartialEq)]
pub struct PlanUnit {
    pub number: u32,
    pub title: String,
    /// The unit's heading and everything beneath it.
    pub text: String,
    pub after: Vec<u32>,
    /// The line number of the unit's dependencies, or else of its heading.
    line: usize,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {why}")]
pub struct PlanError {
    line: usize,
    why: String,
}

impl PlanError {
    fn at(line: &MarkdownLine, why: impl Into<String>) -> Self {
        Self { line: line.number, why: why.into() }
    }
}

fn heading(line: &MarkdownLine) -> Option<(u32, String)> {
    let parts = line.heading.and_then(|_| HEADING.captures(&line.words))?;
    Some((parts[1].parse().ok()?, line.words[parts.get_match().end()..].trim().to_owned()))
}

/// Refuses a line that looks like a unit's heading but is not one, since that work would never be done.
fn check_headings(lines: &[MarkdownLine], known: &[u32]) -> Result<(), PlanError> {
    let unknown = |line: &MarkdownLine| {
        LOOKALIKE.is_match(&line.words)
            && LOOKALIKE.captures(&line.words).is_some_and(|parts| parts[1].parse().is_ok_and(|n| !known.contains(&n)))
    };
    let odd = |line: &&MarkdownLine| (line.heading.is_some() && ODD_HEADING.is_match(&line.words)) || unknown(line);
    lines.iter().find(odd).map_or(Ok(()), |line| {
        Err(PlanError::at(
            line,
            "this looks like a unit; give it a heading with a number of its own, such as `### U1. Title`",
        ))
    })
}

/// Parses a plan. `text` must be as `text_file::decode` returns it.
pub fn read(text: &str) -> Result<ParsedPlan, PlanError> {
    let lines = lines::parse(text);
    let starts: Vec<_> = lines.iter().enumerate().filter_map(|(n, line)| Some((n, heading(line)?))).collect();
    let Some((first, _)) = starts.first() else {
        return Err(PlanError {
            line: 1,
            why: "there is no unit; begin each with a heading such as `### U1. Title`".into(),
        });
    };
    if let Some((n, _)) = starts.get(MAX_UNITS) {
        return Err(PlanError::at(&lines[*n], format!("a plan has at most {MAX_UNITS} units")));
    }
    let preamble = text[..lines[*first].offset].trim().into();
    let numbers: Vec<_> = starts.iter().map(|(_, (number, _))| *number).collect();
    check_headings(&lines, &numbers)?;
    let mut units = Vec::<PlanUnit>::new();
    let mut outside = vec![&lines[..*first]];
    for (n, (number, title)) in starts {
        let (start, rest) = (&lines[n], &lines[n + 1..]);
        if units.iter().any(|unit| unit.number == number) {
            return Err(PlanError::at(start, format!("there is already a U{number}")));
        }
        let ends = |line: &MarkdownLine| match line.heading {
            Some(level) if Some(level) == start.heading => !dependencies::is_label(line),
            Some(level) => Some(level) < start.heading || heading(line).is_some(),
            None => false,
        };
        let length = rest.iter().position(ends).unwrap_or(rest.len());
        let end = rest.get(length).map_or(text.len(), |next| next.offset);
        let (after, line) = dependencies::of_unit(number, &rest[..length], &numbers)?;
        units.push(PlanUnit {
            number,
            title,
            text: text[start.offset..end].trim().into(),
            after,
            line: line.unwrap_or(start.number),
        });
        outside.push(rest[length..].split(|line| heading(line).is_some()).next().unwrap_or_default());
    }
    dependencies::check_outside(&outside, &units)?;
    check_no_cycles(&units).map(|()| ParsedPlan { preamble, units })
}

/// Refuses a dependency cycle. Units that could run are removed in turn; each unit left then depends on another that is
/// left, so following the dependencies finds a cycle.
fn check_no_cycles(units: &[PlanUnit]) -> Result<(), PlanError> {
    let mut left: Vec<_> = units.iter().collect();
    let blocker =
        |unit: &PlanUnit, left: &[&PlanUnit]| left.iter().position(|other| unit.after.contains(&other.number));
    while let Some(free) = left.iter().position(|unit| blocker(unit, &left).is_none()) {
        left.remove(free);
    }
    let mut walk: Vec<&PlanUnit> = Vec::new();
    for unit in std::iter::successors(left.first(), |unit| left.get(blocker(unit, &left)?)) {
        if let Some(start) = walk.iter().position(|seen| seen.number == unit.number) {
            let names: Vec<_> = walk[start..].iter().chain([unit]).map(|unit| format!("U{}", unit.number)).collect();
            return Err(PlanError {
                line: unit.line,
                why: format!("the dependencies go round: {}", names.join(" → ")),
            });
        }
        walk.push(unit);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAN: &str =
        "### U1. Parse\nRead it.\n\n### U2. Print\nDependencies: U1\n\n### U3. Both\nDependencies: U1 to U2\n";

    fn outline(text: &str) -> Vec<(u32, String, Vec<u32>)> {
        read(text).unwrap().units.into_iter().map(|unit| (unit.number, unit.title.to_lowercase(), unit.after)).collect()
    }

    #[test]
    fn a_plan_reads_the_same_however_it_was_saved() {
        let expected = [(1, "parse".into(), vec![]), (2, "print".into(), vec![1]), (3, "both".into(), vec![1, 2])];
        for text in [
            PLAN.into(),
            PLAN.to_lowercase(),
            PLAN.to_uppercase(),
            format!("# Our plan\n\nDependencies: many\n\n## Units\n\n{PLAN}\n## Risks\nDependencies: U9\n"),
            PLAN.replace("Dependencies:", "- **Dependencies:**").replace("U1 to U2", "`U1`, and U2."),
            PLAN.replace(". ", ":\u{a0}").replace(" to ", "–").replace("Read it.", "Dependencies: None."),
            PLAN.replace("Read it.", "```\n### U9. An example\nDependencies: U3\n```\n#### Notes"),
        ] {
            assert_eq!(outline(&text), expected, "{text}");
        }
        let windows = format!("\u{feff}{}", PLAN.replace('\n', "\r\n"));
        for bytes in [windows.encode_utf16().flat_map(u16::to_le_bytes).collect(), windows.into_bytes()] {
            assert_eq!(read(&wardroom_core::text::text_file::decode(&bytes).unwrap()), read(PLAN));
        }
        assert_eq!(read(PLAN).unwrap().units[0].text, "### U1. Parse\nRead it.");
    }

    #[test]
    fn a_dependency_is_read_however_it_is_labelled() {
        for written in [
            "Depends on: U1",
            "Depends on U1.",
            "Dependency: Unit 1",
            "Dependencies — U1",
            "**Dependencies.** U1",
            "- [ ] Dependencies: U1",
            "**Goal:** x. **Dependencies:** U1. **Files:** y",
            "Goal: x<br>Dependencies: U1",
            "<p><b>Dependencies:</b> U1</p>",
            "#### Dependencies\nU1",
            "### Dependencies\n- serde\n- U1",
            "Dependencies:\nU1",
            "- Dependencies:\n  - U1\n- Notes: U3 uses this",
            "| Dependencies | U1 |\n|--|--|",
            "Blocked by: U1\n\nIt depends on U1 for its input.",
        ] {
            assert_eq!(outline(&PLAN.replacen("Dependencies: U1", written, 1)), outline(PLAN), "{written}");
        }
        assert_eq!(outline(&PLAN.replace("U3.", "Unit 3.")), outline(PLAN));
    }

    #[test]
    fn prose_and_packages_are_no_dependencies() {
        for prose in [
            "#### Dependencies\n- serde 1.0\n- bytemuck, for u32 casts",
            "Dependencies:\n- serde",
            "Dependencies: N/A",
            "Dependencies are injected, as U2 will do. It does not depend on U3.",
            "U2 depends on U1, so keep it small. After U3 lands, delete it.",
            "Requires: Node 20. The speed depends on the disk.",
            "#### Unit tests\n#### U2F keys\n- u8: a byte",
            "<!--\nDependencies: U2\n-->",
            "## Dependencies\nWe use serde.\n## Order\nU2 depends on U1.",
        ] {
            assert_eq!(outline(&PLAN.replace("Read it.", prose)), outline(PLAN), "{prose}");
        }
    }

    #[test]
    fn a_flaw_is_named_with_its_line() {
        for (right, wrong, flaw) in [
            ("Dependencies: U1\n", "Dependencies: U7\n", "line 5: there is no U7"),
            ("Dependencies: U1\n", "Dependencies: U3\n", "line 5: the dependencies go round: U2 → U3 → U2"),
            ("Dependencies: U1\n", "Dependencies: U2\n", "line 5: the dependencies go round: U2 → U2"),
            (
                "Dependencies: U1\n",
                "Dependencies:\n- U1 if it is ready\n",
                "line 6: \"U1 if it is ready\" names no unit",
            ),
            ("Dependencies: U1\n", "Depends on: 1\n", "line 5: \"1\" names no unit"),
            (
                "Dependencies: U1\n",
                "This one depends on U1 for its input.\n",
                "line 5: this reads as a dependency on U1",
            ),
            ("Dependencies: U1\n", "Depends on U1 for its input.\n", "line 5: this reads as a dependency on U1"),
            (
                "Dependencies: U1\n",
                "| Goal | Depends on |\n|-|-|\n| x | U1 |\n",
                "line 7: this reads as a dependency on U1",
            ),
            ("Dependencies: U1\n", "## Order\nU2 depends on U1.\n", "line 6: this reads as a dependency"),
            ("Dependencies: U1\n", "## Dependencies\n- U1 → U2\n", "line 6: this reads as a dependency"),
            ("Read it.", "### U2a. More", "line 2: this looks like a unit"),
            ("Read it.", "### Unit B: More", "line 2: this looks like a unit"),
            ("Read it.", "**U4. More**", "line 2: this looks like a unit"),
            ("Read it.", "###U4. More", "line 2: this looks like a unit"),
            ("U1 to U2", "U2 to U1", "line 8: U2 to U1 runs backwards"),
            ("U1 to U2", "the parser", "line 8: \"the parser\" names no unit"),
            ("U3. Both", "U1. Both", "line 7: there is already a U1"),
            ("### ", "", "line 1: there is no unit"),
        ] {
            let found = read(&PLAN.replace(right, wrong)).unwrap_err().to_string();
            assert!(found.starts_with(flaw), "{found}");
        }
    }
}
