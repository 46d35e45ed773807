use jiff::tz::TimeZone;
use wardroom_goal::{facts::GoalContext, money};
use wardroom_schema::NeedId;

use super::*;
use crate::results::validation;

const DAY: i64 = 24 * 60 * 60 * 1000;

/// A room in Berlin, opened on Monday 4 January 2027, in which Ana makes everything and Ben has signed for one task.
struct GoalCase {
    goal: String,
    zone: TimeZone,
    opened: Timestamp,
    people: Vec<Text>,
    common: Option<Vec<SlotId>>,
    changes: Vec<(Timestamp, Text)>,
}

impl GoalCase {
    fn new(goal: &str, changes: &[&str]) -> Self {
        let opened = "2027-01-04T09:00:00Z".parse().unwrap();
        Self {
            goal: goal.into(),
            zone: TimeZone::get("Europe/Berlin").unwrap(),
            opened,
            people: ["Ana", "Ben", "Cy"].map(Text::from).into(),
            common: None,
            changes: changes.iter().map(|&text| (opened, text.into())).collect(),
        }
    }

    fn goal_context(&self) -> GoalContext<'_> {
        let closes = wardroom_goal::last_day(&self.goal, &self.zone, self.opened)
            .unwrap_or_default()
            .max(Timestamp(self.opened.0 + 7 * DAY));
        GoalContext { goal: &self.goal, zone: &self.zone, opened: self.opened, closes }
    }

    fn make(&self, kind: NeedKind) -> Made {
        let need = Need { id: NeedId(1), title: "Sort it out".into(), kind, detail: Text::default() };
        let made = make(&ResultInputs {
            goal_context: self.goal_context(),
            now: self.opened,
            need: &need,
            maker: "Ana",
            slots: &wardroom_goal::slots(&self.goal_context()),
            common: self.common.as_deref(),
            people: &self.people,
            jobs: &[SignedTask { need: &need, who: "Ben", minutes: 20, commit: EventId(ulid::Ulid::nil()) }],
            changes: &self.changes,
        });
        assert_eq!(validation::check(&made, kind, &self.zone), Ok(()), "{:?}", self.goal);
        made
    }

    /// A result, as the lines that a member would read.
    fn read(&self, kind: NeedKind) -> Vec<String> {
        match self.make(kind) {
            Made::Image(_) => unreachable!("the host adds a picture later"),
            Made::Place(places) => {
                let mark = |name| if places.chosen.as_ref() == Some(name) { " (chosen)" } else { "" };
                places.options.iter().map(|option| format!("{}{}", option.name, mark(&option.name))).collect()
            }
            Made::Schedule(timetable) => {
                let items = timetable
                    .items
                    .iter()
                    .map(|item| format!("{} | {} | {} | {}", item.title, item.start, item.end, item.r#where));
                items.map(|line| line.trim_end_matches([' ', '|']).into()).collect()
            }
            Made::Budget(budget) => {
                let price = |amount| money::format_price(amount, &budget.currency);
                let rows = budget.rows.iter().map(|row| format!("{} {}", row.label, price(row.amount)));
                rows.chain([budget.how_shared.to_string()]).collect()
            }
            Made::List(list) => list
                .items
                .iter()
                .map(|item| {
                    format!("{} ({}, {:?})", item.label, item.who.as_deref().unwrap_or("nobody"), item.provenance)
                })
                .collect(),
            Made::Draft(letter) => std::iter::once(&*letter.subject)
                .chain(letter.body.lines())
                .filter(|line| !line.is_empty())
                .map(String::from)
                .collect(),
        }
    }

    fn steps(&self) -> Vec<String> {
        let Made::Schedule(timetable) = self.make(NeedKind::Schedule) else { panic!("not a schedule") };
        timetable.steps.iter().map(Text::to_string).collect()
    }

    /// Each need's title, with its result indented beneath.
    fn transcript(&self) -> String {
        let section =
            |need: &Need| format!("{}\n  {}\n", need.title, self.read(need.kind).join("\n  ")).replace("  \n", "");
        wardroom_goal::needs(&self.goal_context()).iter().map(section).collect()
    }
}

/// Each case in `goals.txt` is a goal after `#`, any changes after `>`, and then the expected results.
#[test]
fn unlike_goals_give_their_own_results() {
    let cases: Vec<_> = include_str!("goals.txt").split("\n\n").collect();
    assert!(cases.len() >= 8);
    for case in cases {
        let marked = |mark| case.lines().filter_map(move |line| line.strip_prefix(mark)).collect::<Vec<_>>();
        let expected: String =
            case.lines().filter(|line| !line.starts_with(['#', '>'])).flat_map(|line| [line, "\n"]).collect();
        let made = GoalCase::new(&marked("# ").join("\n"), &marked("> ")).transcript();
        assert!(made == expected, "{case}\n\ngave\n\n{made}");
    }
}

#[test]
fn a_common_slot_is_taken_and_a_proposal_says_that_it_is_one() {
    let mut case = GoalCase::new("Team lunch", &[]);
    case.common = Some(vec![SlotId(3), SlotId(4)]);
    assert_eq!(case.read(NeedKind::Schedule), ["Team lunch | 2027-01-07T12:00:00+01:00 | 2027-01-07T14:00:00+01:00"]);
    assert_eq!(case.steps()[0], "Thu 7 Jan, 12:00 suits everyone who gave their times.");
    assert!(case.read(NeedKind::Draft).contains(&"When: Thursday 7 January 2027, 12:00".into()));

    case.changes.push((case.opened, "Change: not Thursday".into()));
    assert_eq!(case.steps()[0], "Fri 8 Jan, 12:00 suits everyone who gave their times.");

    case.common = Some(vec![]);
    assert_eq!(case.steps()[0], "No slot suited everyone. The time is not agreed: Tue 5 Jan, 12:00 is a suggestion.");
    assert_eq!(case.steps().last().unwrap(), "Ben: Sort it out (20 min)");
    assert!(case.read(NeedKind::Draft).contains(&"When: to be confirmed".into()));
}

#[test]
fn a_change_counts_from_when_it_was_said() {
    let start = |goal, change: &str, days| {
        let mut case = GoalCase::new(goal, &[]);
        case.changes.push((Timestamp(case.opened.0 + days * DAY), change.into()));
        case.read(NeedKind::Schedule)[0].split(" | ").nth(1).unwrap()[..16].to_string()
    };
    for (change, days, expected) in [
        ("Change: tomorrow", 2, "2027-01-07T19:00"),
        ("Change: Saturday instead of Friday", 0, "2027-03-13T19:00"),
        ("It moves from Friday to Thursday", 0, "2027-03-11T19:00"),
        ("It moves from 7pm to 8pm", 0, "2027-03-12T20:00"),
        ("Change: at 8, not 7", 0, "2027-03-12T20:00"),
        ("Change: an hour earlier", 0, "2027-03-12T18:00"),
        ("It is postponed by two weeks", 0, "2027-03-26T19:00"),
        ("Change: we are 9 people", 0, "2027-03-12T19:00"),
    ] {
        assert_eq!(start("Dinner on 12 March at 7pm", change, days), expected, "{change}");
    }
}

#[test]
fn offsets_follow_the_clocks() {
    let read = |goal| GoalCase::new(goal, &[]).read(NeedKind::Schedule);
    assert_eq!(read("Trip 27–28 March"), ["Trip | 2027-03-27T09:00:00+01:00 | 2027-03-28T18:00:00+02:00"]);
    assert_eq!(
        read("Vigil on 28 March 02:30-03:00"),
        ["Vigil | 2027-03-28T03:30:00+02:00 | 2027-03-28T04:00:00+02:00"]
    );
}

#[test]
fn money_is_split_to_its_smallest_coin_and_time_is_counted_without_it() {
    let read = |goal| GoalCase::new(goal, &[]).read(NeedKind::Budget);
    assert_eq!(read("Party, ¥10000")[..3], ["Share: Ana 3334 JPY", "Share: Ben 3333 JPY", "Share: Cy 3333 JPY"]);
    assert_eq!(read("Party, KWD 10")[..3], ["Share: Ana 3.334 KWD", "Share: Ben 3.333 KWD", "Share: Cy 3.333 KWD"]);
    assert_eq!(read("Party, budget €100: food €60")[..2], ["Food 60 EUR", "Not yet allocated 40 EUR"]);
    assert!(read("Party, budget €100: food €160")[1].ends_with("That is 60 EUR over the budget of 100 EUR."));
    assert_eq!(read("Plant 30 saplings. Saplings cost £4 each")[0], "Saplings (30 × 4 GBP) 120 GBP");
    assert_eq!(read("Plant a wood. Saplings cost £4 each")[0], "Saplings (price of one) 4 GBP");
    assert!(read("Cup for 48 kids. Entry €10 per child, medals €120")[1].contains("Entry would bring in 480 EUR."));
    assert_eq!(read("Party")[0], "Sort it out 20 minutes");
}

/// A room opened on Saturday 26 December 2026.
fn in_december(goal: &str, changes: &[&str]) -> GoalCase {
    let opened = "2026-12-26T09:00:00Z".parse().unwrap();
    GoalCase {
        opened,
        changes: changes.iter().map(|&text| (opened, text.into())).collect(),
        ..GoalCase::new(goal, &[])
    }
}

#[test]
fn prices_are_multiplied_and_added_or_said_to_be_unsure() {
    let cases: &[(&str, &[&str], u64, bool)] = &[
        ("Concert on 9 January: 4 tickets at $50 each", &[], 200, true),
        ("Concert on 9 January: 4 tickets at $50 each", &["Change: tickets are now $60 each"], 240, true),
        ("Buy 5 pizzas at $12 each and 2 bottles of cola for game night", &[], 60, true),
        ("Party: 5 pizzas at $12 each and 2 bottles of cola at $3 each", &[], 66, true),
        ("Concert, $50 each for 4 tickets", &[], 200, true),
        ("Concert, tickets 4 x $50", &[], 200, true),
        ("Order 5 pizzas, $12 per pizza", &[], 60, true),
        ("Order 5 pizzas, $12 each", &[], 60, false),
        ("Book 2 tables for 8 people at $30 each", &[], 240, true),
        ("A 4 course dinner at $30 each", &[], 90, true),
        ("Dinner Friday for 10, $30 each plus $50 for the cake", &[], 350, true),
        ("15 guests, £25 a head, plus £60 for the cake", &[], 435, true),
        ("Party, budget $200 plus $50 for the cake and $20 for flowers", &[], 270, true),
        ("Party, budget $500: food $200 plus drinks $100", &[], 500, true),
        ("Dinner for 10, $30 each plus 10% tip", &[], 300, false),
        ("Dinner for 10, $30 each and $50 for the cake", &[], 300, false),
        ("Five-a-side every Thursday 8-9pm for 4 weeks starting 18 March, pitch £45 per week", &[], 180, true),
        ("Tennis every Thursday 7-9pm for 4 weeks, court £10 an hour", &[], 80, true),
        ("Yoga every Monday for 6 weeks, £20 each week", &[], 120, true),
        ("Five-a-side every Thursday, pitch £45 per week", &[], 45, false),
        ("Van is $90 a day for 2 days", &[], 180, true),
        ("Trip 12–16 June. Hotel $100 per night, van $90 a day for 2 days", &[], 580, true),
        ("Pay rent $1,200 a month for 3 months", &[], 3600, true),
        ("Storage is $100 a week for 3 months", &[], 100, false),
        ("Plan a day out for $90", &[], 90, true),
    ];
    let wrong = cases.iter().filter_map(|&(goal, changes, total, sure)| {
        let Made::Budget(budget) = in_december(goal, changes).make(NeedKind::Budget) else { panic!("not a budget") };
        let said = (budget.how_shared.contains("in all"), !budget.how_shared.contains("not certain"));
        (budget.total.0 != total * 1000 || said != (sure, sure)).then(|| format!("{goal}: {}", budget.how_shared))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn money_from_others_is_not_split() {
    assert_eq!(
        in_december("Submit the grant application by 29 January: budget 12,000 dollars", &[]).read(NeedKind::Budget),
        ["Not yet allocated 12000 USD", "12000 USD in all. It reads as money from others, so it is not split."]
    );
    assert_eq!(in_december("Dinner with Grant, budget $90", &[]).read(NeedKind::Budget)[0], "Share: Ana 30 USD");
}

#[test]
fn a_holiday_gives_its_day_and_stays_in_the_title() {
    for (goal, expected) in [
        (
            "New Year's Eve party at my flat from 9pm to 2am",
            "New Year's Eve party | 2026-12-31T21:00:00+01:00 | 2027-01-01T02",
        ),
        ("Christmas Eve dinner", "Christmas Eve dinner | 2027-12-24"),
        ("Valentine's Day dinner", "Valentine's Day dinner | 2027-02-14"),
        ("Halloween party", "Halloween party | 2027-10-31"),
        ("Plan a Halloween costume party", "Halloween costume party | 2027-10-31"),
        ("Halloween party on 30 October", "Halloween party | 2027-10-30"),
    ] {
        let read = in_december(goal, &[]).read(NeedKind::Schedule);
        assert!(read.len() == 1 && read[0].starts_with(expected), "{goal}: {read:?}");
    }
}

#[test]
fn a_fortnightly_series_starts_with_its_first_one() {
    let read =
        in_december("Book club every second Wednesday at 19:30, first one 13 January", &[]).read(NeedKind::Schedule);
    let starts: Vec<_> = read.iter().map(|item| &item.split(" | ").nth(1).unwrap()[..16]).collect();
    assert_eq!(starts, ["2027-01-13T19:30", "2027-01-27T19:30", "2027-02-10T19:30", "2027-02-24T19:30"]);
}

const DINNER: &str = "Dinner on 15 January at 7pm at Luigi's, budget $90. Bring cake, wine and candles.";

#[test]
fn a_change_that_moves_nothing_is_quoted() {
    for change in [
        "Change: I'll be 30 minutes late, arriving 7:30pm",
        "Change: Ben will arrive at 8pm",
        "Change: I have to leave at 8:30pm",
        "Change: the dress code is formal",
        "Change: dinner is not cancelled",
    ] {
        let case = in_december(DINNER, &[change]);
        assert_eq!(case.read(NeedKind::Schedule), in_december(DINNER, &[]).read(NeedKind::Schedule), "{change}");
        for lines in [case.steps(), case.read(NeedKind::Draft)] {
            assert!(lines.iter().any(|line| line.contains(change)), "{change}: {lines:?}");
        }
    }
    let moved = in_december(DINNER, &["Change: I'll be late, so dinner moves to 8pm"]);
    assert!(moved.read(NeedKind::Schedule)[0].starts_with("Dinner | 2027-01-15T20:00"));
}

#[test]
fn a_cancellation_does_not_invite() {
    let cases: &[(&[&str], bool)] = &[
        (&["Change: dinner is cancelled"], true),
        (&["Change: Dinner on Friday is cancelled because of the snow"], true),
        (&["Change: we have to call it off"], true),
        (&["Change: cancel the dinner"], true),
        (&["Change: cancel the cake"], false),
        (&["Change: Luigi's is cancelled"], false),
        (&["Change: dinner is off, we meet on Saturday instead"], false),
        (&["Change: dinner is cancelled", "Change: it is back on"], false),
    ];
    for &(changes, cancelled) in cases {
        let case = in_december(DINNER, changes);
        let draft = case.read(NeedKind::Draft).join("\n");
        assert_eq!(
            (draft.starts_with("Cancelled: Dinner"), !draft.contains("invited")),
            (cancelled, cancelled),
            "{changes:?}"
        );
        assert_eq!(case.steps()[0].starts_with("This is cancelled"), cancelled, "{changes:?}");
    }
    let quoted = |changes| in_december(DINNER, changes).read(NeedKind::Draft).join("\n").matches("Also said").count();
    assert_eq!(quoted(&["Change: dinner is cancelled because of the snow"]), 1);
    assert_eq!(quoted(&["Change: dinner is cancelled", "Change: it is back on"]), 0);
    assert_eq!(quoted(&["Change: dinner is cancelled", "Change: we meet on Saturday instead"]), 0);
}

#[test]
fn every_thing_is_listed() {
    let read = |goal| in_december(goal, &[]).read(NeedKind::List);
    assert_eq!(
        read("Bring 3 pizzas and 2 bottles of cola on Friday"),
        ["3 pizzas (Ana, Goal)", "2 bottles of cola (Ben, Goal)"]
    );
    assert_eq!(read("We have £150 for a gift and a card"), ["Gift (Ana, Goal)", "Card (Ben, Goal)"]);
    assert_eq!(read("Party. Bring cake and arrive by 7pm"), ["Cake (Ana, Goal)"]);
}

#[test]
fn who_and_where_is_ruled_out_is_a_step_and_in_no_invitation() {
    let cases: [(&str, &[&str]); 3] = [
        ("Dinner on Friday, not at Nando's, and don't invite Uncle Bob", &[]),
        ("Dinner on Friday but don't invite Uncle Bob. Not at Nando's.", &[]),
        ("Dinner on Friday", &["Change: don't invite Uncle Bob", "Change: not at Nando's"]),
    ];
    for (goal, changes) in cases {
        let case = in_december(goal, changes);
        assert_eq!(case.steps()[..2], ["Don't invite Uncle Bob.", "Ruled out: Nando's."], "{goal}");
        let draft = case.read(NeedKind::Draft).join("\n");
        assert!(!draft.contains("Bob") && !draft.contains("Nando"), "{draft}");
    }
}
