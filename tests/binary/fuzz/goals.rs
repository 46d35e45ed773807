//! Goals and changes, through to the results that the rules make of them.

use jiff::tz::TimeZone;
use wardroom_goal::facts::GoalContext;
use wardroom_room::results::{
    by_rules::{self, ResultInputs, SignedTask},
    validation,
};
use wardroom_schema::{
    NeedId, SlotId, Text, Timestamp,
    room::{Need, NeedKind, Slot},
};

use super::{fuzz, mutation::Mutator};

const WORDS: &str = "
    0 1 2 7 12 14 29 31 99 399 2027 9999 1e9 2147483647 9999999999 99999999999999999999 9999-12-31
    31.12.9999 0/0 3/4 1900-01-01 02:30 23:59 24:00 1,200.50 0.001 $ € ¥ £ KWD k m % . , : ; - – ( ) ? \" '
    * @ & / • am pm h Uhr th March Feb Friday Mondays weekend week weeks months nights hours day next this
    every other last first tomorrow noon half in at on by from to until or and not no the a of for each per
    night people budget raise bring need buy write email invitation about that tell book trip move dinner
    release Luigi's Oak Street is closed later postponed Change I can't rather than und mitbringen à l' 月 日
    時 円 😀 é İ ß \u{301} ١ ½ ﷽ ﷺ a@b.c";
/// Among them are clocks that change at midnight, and by half an hour.
const ZONES: [&str; 4] = ["Europe/Berlin", "America/Santiago", "Pacific/Kiritimati", "Australia/Lord_Howe"];
const DAY: i64 = 24 * 60 * 60 * 1000;

#[derive(Debug)]
struct GoalFuzzCase {
    goal: String,
    changes: Vec<(Timestamp, Text)>,
    zone: &'static str,
    opened: Timestamp,
    people: u64,
    common: SlotId,
}

#[test]
fn any_goal_gives_sound_needs_times_and_results() {
    let cases =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/actors/room/src/results/by_rules/goals.txt"))
            .unwrap();
    let marked = |mark| Mutator {
        samples: cases.lines().filter_map(|line| line.strip_prefix(mark)).collect(),
        words: WORDS.split_whitespace().collect(),
    };
    let (goals, changes) = (marked("# "), marked("> "));
    let clipped = |text: String, most| text.chars().take(most).collect::<String>();
    fuzz(
        150,
        &["names a day", "names none"],
        |dice| {
            let opened = Timestamp(1_798_761_600_000 + dice.between(0, 800 * DAY as u64) as i64);
            GoalFuzzCase {
                goal: clipped(goals.text(dice), 1999) + ".",
                changes: (0..dice.between(0, 3)).map(|_| (opened, clipped(changes.text(dice), 500).into())).collect(),
                zone: dice.one_of(&ZONES),
                opened,
                people: dice.between(1, 32),
                common: SlotId(dice.between(1, 7) as u32),
            }
        },
        check,
    );
}

fn check(case: &GoalFuzzCase) -> &'static str {
    let (zone, opened) = (&TimeZone::get(case.zone).unwrap(), case.opened);
    let last_day = wardroom_goal::last_day(&case.goal, zone, opened);
    let closes = last_day.unwrap_or_default().max(Timestamp(opened.0 + 7 * DAY));
    let goal_context = || GoalContext { goal: &case.goal, zone, opened, closes };
    let (needs, slots) = (wardroom_goal::needs(&goal_context()), wardroom_goal::slots(&goal_context()));
    check_outline(&needs, &slots, &goal_context());

    let retyped = case.goal.replace('\n', "\r\n").replace(' ', "\u{a0}").replace('\'', "’");
    let retyped = GoalContext { goal: &retyped, ..goal_context() };
    assert_eq!(
        (&wardroom_goal::needs(&retyped), &wardroom_goal::slots(&retyped)),
        (&needs, &slots),
        "another keyboard gives another reading"
    );

    for (_, text) in &case.changes {
        assert!(
            !(wardroom_goal::announces_change(text) && text.contains(" ? ")),
            "a question is announced to the room"
        );
        let touched = wardroom_goal::read_change(text, &needs, &[NeedId(1)]).touched;
        assert!(!touched.is_empty() && touched.iter().all(|id| needs.iter().any(|need| need.id == *id)));
        let stance = wardroom_goal::stance(text, &needs);
        assert!(stance.takes.iter().all(|id| !stance.drops.contains(id)));
    }

    let people: Vec<Text> = (0..case.people).map(|n| format!("Person {n}").into()).collect();
    for kind in [NeedKind::Place, NeedKind::Schedule, NeedKind::Budget, NeedKind::List, NeedKind::Draft] {
        let need = &needs.iter().find(|need| need.kind == kind).cloned().unwrap_or(Need { kind, ..needs[0].clone() });
        let made = by_rules::make(&ResultInputs {
            goal_context: goal_context(),
            now: opened,
            need,
            maker: &people[0],
            slots: &slots,
            common: Some(&[case.common]),
            people: &people,
            jobs: &[SignedTask {
                need,
                who: &people[0],
                minutes: 20,
                commit: "ev_01MAQJ8H6ZV6YTGGZ205ETD226".parse().unwrap(),
            }],
            changes: &case.changes,
        });
        assert_eq!(validation::check(&made, kind, zone), Ok(()));
    }
    if last_day.is_some() { "names a day" } else { "names none" }
}

fn check_outline(needs: &[Need], slots: &[Slot], goal_context: &GoalContext) {
    assert!((2..=6).contains(&needs.len()) && needs.iter().zip(1..).all(|(need, n)| need.id == NeedId(n)));
    assert!(needs.iter().all(|need| need.title.chars().count() <= 80 && need.detail.chars().count() <= 300));
    assert!([NeedKind::Schedule, NeedKind::Draft].iter().all(|kind| needs.iter().any(|need| need.kind == *kind)));
    let starts = slots.iter().map(|slot| slot.start.unwrap());
    let times = [goal_context.opened].into_iter().chain(starts).chain([goal_context.closes]);
    assert!(slots.len() <= 6 && times.is_sorted_by(|earlier, later| earlier < later), "{slots:?}");
}
