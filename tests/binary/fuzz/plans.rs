//! Plans in Markdown.

use wardroom_scenarios::sim::dice::Dice;
use wardroom_unit::{plan, plan::ParsedPlan};

use super::{fuzz, mutation::Mutator};

const HEADINGS: [&str; 5] =
    ["### U{n}. {title}", "## Unit {n}: {title}", "### **U{n}** – {title}", "# u{n}) {title}", "U{n}. {title}\n---"];
const LABELS: [&str; 7] = [
    "Dependencies: {}",
    "- **Depends on:** {}",
    "**Goal:** x. **Dependencies:** {}. **Files:** y",
    "#### Dependencies\n{}",
    "| Dependencies | {} |\n|--|--|",
    "<p><b>Blocked by:</b> {}</p>",
    "> Prerequisites — {}",
];
const PROSE: [&str; 6] = [
    "Read it, café and all.",
    "```\n### U9. An example\nDependencies: U3\n```",
    "<!--\n### U8. Dropped\nDependencies: U2\n-->",
    "Requires: Node 20. The speed depends on the disk.",
    "#### Unit tests\n- u8: a byte\n  - and more",
    "    ### U7. Indented code",
];
const WORDS: &str = "U1,U2,U3,U4,U0,Unit 2,U2a.,### ,## U5. ,#### ,Dependencies:,Depends on,After:,none,to,and,–,|,|--|--|,\
    - ,  - ,1. ,> ,```,~~~,<!--,-->,<br>,<div>,**,`,---,===,[x],[a]: b,&#10;,\\,.";

/// Each unit's number, title and dependencies.
type Outline = Vec<(u32, String, Vec<u32>)>;

fn outline(plan: &ParsedPlan) -> Outline {
    plan.units.iter().map(|unit| (unit.number, unit.title.clone(), unit.after.clone())).collect()
}

/// A plan whose units stand in any order, and depend only on lower numbers.
fn write(dice: &Dice) -> (String, Outline) {
    let (heading, mut units) = (dice.one_of(&HEADINGS), Outline::new());
    for number in 1..=dice.between(1, 7) as u32 {
        let unit = (number, format!("Step {number} of the café"), (1..number).filter(|_| dice.chance(40)).collect());
        units.insert(dice.between(0, units.len() as u64) as usize, unit);
    }
    let mut blocks = vec![dice.one_of(&["", "# Our plan", "---\ntitle: Plan\n---"]).to_owned()];
    for (number, title, after) in &units {
        blocks.push(heading.replace("{n}", &number.to_string()).replace("{title}", title));
        blocks.extend((0..dice.between(0, 2)).map(|_| format!("Notes.\n\n{}", dice.one_of(&PROSE))));
        let names: Vec<_> = after.iter().map(|other| format!("{}{other}", dice.one_of(&["U", "u", "Unit "]))).collect();
        let listed = names.join(dice.one_of(&[", ", " and ", "; ", ",\u{a0}"]));
        blocks.push(dice.one_of(&LABELS).replace("{}", if after.is_empty() { "none" } else { &listed }));
    }
    (blocks.join("\n\n"), units)
}

#[test]
fn a_plan_is_read_as_it_was_meant_in_any_dress() {
    fuzz(300, &["read"], write, |(text, meant)| {
        assert_eq!(plan::read(text).map(|plan| outline(&plan)).as_ref(), Ok(meant));
        "read"
    });
}

#[test]
fn a_damaged_plan_can_be_run_or_is_refused_by_its_line() {
    let samples: Vec<_> = (0..50).map(|seed| write(&Dice::new(seed)).0).collect();
    let plans = Mutator { samples: samples.iter().map(String::as_str).collect(), words: WORDS.split(',').collect() };
    fuzz(
        1000,
        &["read", "refused"],
        |dice| plans.text(dice),
        |text| match plan::read(text) {
            Ok(plan) => {
                check_runnable(&plan, text);
                "read"
            }
            Err(flaw) => {
                let flaw = flaw.to_string();
                let line: usize = flaw["line ".len()..flaw.find(':').unwrap()].parse().unwrap();
                assert!((1..=text.split('\n').count()).contains(&line), "{flaw}");
                "refused"
            }
        },
    );
}

fn check_runnable(plan: &ParsedPlan, text: &str) {
    let mut rest = text.trim_start().strip_prefix(&*plan.preamble).expect("the preamble opens the file");
    for unit in &plan.units {
        assert!(!unit.text.is_empty());
        rest = rest.split_once(&*unit.text).expect("the units are the file's own words, in order").1;
    }
    // A number that is repeated, unknown or in a cycle leaves a unit that never merges.
    let mut merged = Vec::new();
    while let Some(next) =
        plan.units.iter().find(|unit| !merged.contains(&unit.number) && unit.after.iter().all(|n| merged.contains(n)))
    {
        merged.push(next.number);
    }
    assert!(!merged.is_empty() && merged.len() == plan.units.len(), "{plan:?}");
}
