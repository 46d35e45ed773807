//! No text may cost a pass much more than plain words of the same size, as one would if the pass were not linear.
//!
//! Costs are the thread's CPU time, which other work on the machine hardly changes.

use std::{hint::black_box, time::Duration};

use jiff::tz::TimeZone;
use rustix::time::{ClockId, clock_gettime};
use wardroom_core::text::{MAX_MESSAGE_BYTES, MAX_RESULT_BYTES, clean_name, normalize_words};
use wardroom_goal::facts::GoalContext;
use wardroom_room::steward::{RepeatFinder, find_contact};
use wardroom_scenarios::sim::dice::Dice;
use wardroom_schema::{NeedId, Timestamp};
use wardroom_tree::text::{ParsedQuestion, defuse};
use wardroom_unit::plan;

use super::setting;

/// A cost below this passes whatever plain words cost, since it is too small to compare.
const NEGLIGIBLE: Duration = Duration::from_millis(20);
const PLAIN_WORDS: &str = "We meet at the old hall on Friday, and Ann brings 2 cakes. ";
/// Punctuation, brackets, combining marks, invisible characters, and characters that normalisation expands.
const PIECES: [&str; 14] =
    ["·", ". ", "-", "[", "(я", "*a", "\u{301}\u{316}", "\u{200b}", " ", "a\n", "٩ ", "ﷺ", "㌀…¼", "é1"];

#[derive(Clone, Copy)]
enum TextSize {
    Bytes(usize),
    Chars(usize),
}

impl TextSize {
    fn filled_with(self, piece: &str) -> String {
        match self {
            Self::Bytes(bytes) => piece.repeat(bytes / piece.len()),
            Self::Chars(chars) => piece.chars().cycle().take(chars).collect(),
        }
    }
}

fn cpu_time(work: impl FnOnce()) -> Duration {
    let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let start = now();
    work();
    now() - start
}

/// Gives `pass` a run of each of `PIECES`, of each of its `own` pieces, and of seeded mixtures of them.
///
/// None may cost more than `max_times` plain words. Each test sets that several times above its dearest text.
fn check_cost<T>(size: TextSize, max_times: u32, own: &[&str], pass: impl Fn(&str) -> T) {
    let pieces: Vec<&str> = PIECES.iter().chain(own).copied().collect();
    let mixtures = (0..4 * setting("FUZZ_TIMES").unwrap_or(1)).map(|seed| {
        let dice = Dice::new(seed);
        (0..dice.between(2, 5)).map(|_| dice.one_of(&pieces).repeat(dice.one_of(&[1, 1, 1, 2, 50]))).collect::<String>()
    });
    let cost = |text: &str| cpu_time(|| drop(black_box(pass(text))));
    // The first call also compiles patterns.
    pass(PLAIN_WORDS);
    let mut too_dear = Vec::new();
    let plain_text = size.filled_with(PLAIN_WORDS);
    let plain = cost(&plain_text);
    for piece in pieces.iter().map(|piece| piece.to_string()).chain(mixtures) {
        let text = size.filled_with(&piece);
        // A room's limits count characters, so its texts differ in bytes.
        let allowed = NEGLIGIBLE.max((plain * max_times).mul_f64(text.len() as f64 / plain_text.len() as f64));
        let first = cost(&text);
        println!("{:5.1} times {plain:.1?}: {piece:.40?}", first.div_duration_f64(plain));
        if first > allowed && cost(&text) > allowed {
            too_dear.push((piece, first));
        }
    }
    assert!(too_dear.is_empty(), "plain words cost {plain:?}, and runs of these cost {too_dear:?}");
}

#[test]
fn defusing_costs_the_same_for_any_result() {
    let own = ["(from", "[from ", "<𝐟𝐫𝐨𝐦", "·я", "·ontheirbehalf", "·ontheirbeha·", "·ﷺ"];
    check_cost(TextSize::Bytes(MAX_RESULT_BYTES), 60, &own, defuse);
    // Every mark of the run looks across the padding that follows it.
    let marks = "(from".repeat(100) + &"·".repeat(400);
    check_cost(TextSize::Bytes(MAX_MESSAGE_BYTES), 60, &[], |padding| {
        defuse(&format!("{marks}{padding}on their behalf"))
    });
}

#[test]
fn comparing_wording_costs_the_same_for_any_message() {
    check_cost(TextSize::Bytes(MAX_MESSAGE_BYTES), 15, &["a ", "Σ"], normalize_words);
}

#[test]
fn a_name_of_any_length_is_refused_at_once() {
    let name = "\u{301}\u{316}".repeat(1 << 20);
    assert!(cpu_time(|| assert!(clean_name(&name).is_err())) < NEGLIGIBLE * 5);
}

#[test]
fn finding_a_question_costs_the_same_after_any_text() {
    let parse = |text: &str| ParsedQuestion::parse_trailing(&format!("{text}\nNEEDS INPUT: Which day?"));
    check_cost(quick_size(MAX_RESULT_BYTES), 12, &["pay down ", "```\n", "NEEDS INPUT. "], parse);
}

#[test]
fn any_question_costs_the_same() {
    let parse = |text: &str| ParsedQuestion::parse_trailing(&format!("NEEDS INPUT: Which day? {text}"));
    check_cost(quick_size(MAX_RESULT_BYTES), 12, &[" for:user ( for:user default", " for:", ". default"], parse);
}

#[test]
fn any_plan_costs_the_same() {
    let own = ["deps ", "é deps U1 ", "·deps U1", "deps|\n-|\n", "; deps:U1. U1", "deps U1 U2 ", "\n# U1", "[a](", ">"];
    let read = |text: &str| plan::read(&format!("{text}\n\n# U1. A\n# U2. B\nDependencies: U1\n\n{text}"));
    check_cost(quick_size(256 * 1024), 100, &own, read);
}

/// The size for passes that are slow in a debug build. `FUZZ_TIMES` raises it, as far as the limit.
fn quick_size(limit: usize) -> TextSize {
    TextSize::Bytes(limit.min(64 * 1024 * setting("FUZZ_TIMES").unwrap_or(1) as usize))
}

#[test]
fn the_stewards_checks_cost_the_same_for_any_reply() {
    let own = ["1234567é ", "0 ", "1.", "a@", "$1", "a "];
    check_cost(TextSize::Chars(4000), 100, &own, |text| {
        let secret: String = text.chars().take(500).collect();
        (find_contact(text), RepeatFinder::new(text, text).repeats(&secret))
    });
}

const GOAL_PIECES: [&str; 14] =
    ["1 ", "1-", "$1 ", "1, ", "the ", "and ", "friday ", "May 1 ", "at A ", "bring a, ", "l'", "\"", "not ", "月"];

fn goal_context<'a>(goal: &'a str, zone: &'a TimeZone) -> GoalContext<'a> {
    GoalContext { goal, zone, opened: Timestamp(1_798_761_600_000), closes: Timestamp(1_799_366_400_000) }
}

#[test]
fn any_goal_costs_the_same() {
    let zone = TimeZone::UTC;
    check_cost(TextSize::Chars(2000), 40, &GOAL_PIECES, |goal| wardroom_goal::needs(&goal_context(goal, &zone)));
}

#[test]
fn any_line_in_a_room_costs_the_same() {
    let needs = wardroom_goal::needs(&goal_context(PLAIN_WORDS, &TimeZone::UTC));
    check_cost(TextSize::Chars(500), 40, &GOAL_PIECES, |line| {
        let is_public = wardroom_goal::addresses_the_room(line) | wardroom_goal::announces_change(line);
        (is_public, wardroom_goal::read_change(line, &needs, &[NeedId(1)]), wardroom_goal::stance(line, &needs))
    });
}
