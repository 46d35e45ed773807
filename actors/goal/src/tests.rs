use jiff::tz::TimeZone;
use wardroom_schema::{
    NeedId, Timestamp,
    room::{Intent, Need, NeedKind::*},
};

use crate::{
    reading::facts::{GoalContext, GoalFacts},
    *,
};

/// A Monday, at 10:00 in Berlin.
fn opened() -> Timestamp {
    "2027-01-04T09:00:00Z".parse().unwrap()
}

fn berlin() -> TimeZone {
    TimeZone::get("Europe/Berlin").unwrap()
}

fn facts(goal: &str) -> GoalFacts {
    GoalFacts::of_goal(goal, &berlin(), opened())
}

fn labels(goal: &str, closes: &str) -> Vec<String> {
    let context = GoalContext { goal, zone: &berlin(), opened: opened(), closes: closes.parse().unwrap() };
    slots(&context).iter().map(|slot| slot.label.to_string()).collect()
}

/// Place, schedule, budget, list and draft, in that order.
fn dinner() -> Vec<Need> {
    let goal = "Birthday dinner on Friday at Luigi's, budget $250. Bring cake and candles.";
    let needs = needs(&GoalContext { goal, zone: &berlin(), opened: opened(), closes: Timestamp(i64::MAX) });
    assert_eq!(needs.iter().map(|need| need.kind).collect::<Vec<_>>(), [Place, Schedule, Budget, List, Draft]);
    needs
}

fn ids(numbers: &[u32]) -> Vec<NeedId> {
    numbers.iter().copied().map(NeedId).collect()
}

#[test]
fn days_are_read_however_they_are_written() {
    let cases: &[(&str, &[&str])] = &[
        (
            "Sun 14 Mar 2027",
            &[
                "2027-03-14",
                "14 March",
                "March 14th",
                "the 14th of March 2027",
                "Mar. 14",
                "14.3.2027",
                "14/3",
                "3/14",
                "14/03/27",
                "3月14日",
                "am 14.3.",
                "le 14 mars",
                "el 14 de marzo",
                "14\u{a0}MARCH",
                "١٤/٣/٢٠٢٧",
                "2027-03-14T19:00",
                "the second Sunday of March",
            ],
        ),
        (
            "Fri 8 Jan 2027",
            &[
                "Friday",
                "this Friday",
                "Fri",
                "am Freitag",
                "vendredi",
                "sexta-feira",
                "on the 8th",
                "in 4 days",
                "Friday the 8th",
                "金曜日",
            ],
        ),
        ("Fri 15 Jan 2027", &["next Friday", "Friday next week", "next week on Friday"]),
        ("Tue 5 Jan 2027", &["tomorrow"]),
        ("Sun 2 Jan 2028", &["2 January"]),
        ("Tue 29 Feb 2028", &["29 February"]),
        ("Thu 4 Mar 2027", &["Thursday 3/4"]),
        (
            "Sat 12 Jun 2027 to Mon 14 Jun 2027",
            &[
                "12–14 June",
                "June 12-14",
                "from 12 to 14 June",
                "du 12 au 14 juin",
                "vom 12. bis 14. Juni",
                "Sat 12 - Mon 14 June",
            ],
        ),
        ("Thu 30 Dec 2027 to Sun 2 Jan 2028", &["30 Dec to 2 Jan"]),
        ("Fri 8 Jan 2027 to Sun 10 Jan 2027", &["from Friday to Sunday"]),
        ("Sat 9 Jan 2027 or Sun 10 Jan 2027", &["this weekend", "Saturday or Sunday", "9 or 10 January"]),
        ("regular days from Fri 29 Jan 2027", &["last Friday of every month"]),
        ("2 days from Sat 9 Jan 2027 to Sun 10 Jan 2027", &["Sat & Sun", "January 9 and 10"]),
        ("Wed 2 Jun 2027", &["June 2 and 20 guests", "June 2 - 4pm", "June 2, otherwise June 9"]),
        ("a day from Mon 11 Jan 2027 to Sun 17 Jan 2027", &["next week"]),
        ("a day from Fri 21 May 2027 to Mon 31 May 2027", &["in late May"]),
        ("Mon 1 Feb 2027 to Sun 14 Feb 2027", &["from 1 Feb for two weeks"]),
        (
            "6 days from Tue 5 Jan 2027 to Tue 9 Feb 2027",
            &["Tuesdays until the exam on 16 February", "every Tuesday for 6 weeks", "Tuesdays until 10 February"],
        ),
        (
            "",
            &[
                "version 2.1.0",
                "with 1/2 kg of flour",
                "open 24/7",
                "on the 3rd floor",
                "with sun cream",
                "we may go",
                "not Friday",
                "31 February",
            ],
        ),
    ];
    for (expected, ways) in cases {
        for way in *ways {
            let days = facts(&format!("Quiz {way}")).when.main().days.clone();
            assert_eq!(days.map(|days| days.describe()).unwrap_or_default(), *expected, "{way}");
        }
    }
}

#[test]
fn a_doubtful_date_is_said_to_be() {
    let doubts = |goal, zone| GoalFacts::of_goal(goal, &TimeZone::get(zone).unwrap(), opened()).when.doubts.join(" ");
    assert_eq!(
        doubts("Quiz on 3/4", "Europe/London"),
        "Check the date: \"3/4\" is read as Sat 3 Apr 2027, but could mean Thu 4 Mar 2027."
    );
    assert_eq!(
        doubts("Quiz on 3/4", "America/Chicago"),
        "Check the date: \"3/4\" is read as Thu 4 Mar 2027, but could mean Sat 3 Apr 2027."
    );
    assert_eq!(doubts("Quiz on 31 February", "UTC"), "Check the date: the calendar has no \"31 February\".");
    assert_eq!(
        doubts("Quiz on Friday 14 March", "UTC"),
        "Check the date: the weekday in \"Friday 14 March\" does not match Sun 14 Mar 2027."
    );
    assert_eq!(doubts("Quiz on 14/3", "UTC"), "");
}

#[test]
fn hours_are_read_however_they_are_written() {
    let cases: &[(&str, &[&str])] = &[
        (
            "19:00",
            &[
                "Quiz 7pm",
                "Quiz at 7 P.M.",
                "Quiz um 19 Uhr",
                "Dinner at 7",
                "Quiz 19時",
                "Dîner à 19h",
                "Quiz at seven in the evening",
            ],
        ),
        ("19:30", &["Quiz 19:30", "Quiz 19h30", "Quiz at 7.30pm", "Dinner at half past seven", "Abendessen um halb 8"]),
        ("07:00", &["Breakfast at 7", "Quiz at 07:00"]),
        ("12:00", &["Quiz at noon", "Quiz 12pm"]),
        ("00:00", &["Quiz 12am"]),
        ("14:00-16:00", &["Quiz 2–4pm", "Quiz from 2 to 4", "Quiz 14:00-16:00", "Quiz between 2 and 4pm"]),
        ("11:00-13:00", &["Quiz 11-1pm"]),
        ("22:00-26:00", &["Quiz 10pm to 2am"]),
        (
            "",
            &[
                "Quiz for 8",
                "Quiz at 12 Oak Street",
                "Quiz for 2 hours",
                "Quiz with around 20 people",
                "Tickets at 15 euros",
            ],
        ),
    ];
    let clock = |minutes: i32| format!("{:02}:{:02}", minutes / 60, minutes % 60);
    for (expected, goals) in cases {
        for goal in *goals {
            let hours = facts(goal).when.main().hours;
            let read: Vec<_> =
                hours.iter().flat_map(|hours| [Some(hours.start), hours.end]).flatten().map(clock).collect();
            assert_eq!(read.join("-"), *expected, "{goal}");
        }
    }
}

#[test]
fn amounts_are_read_and_other_numbers_are_not() {
    for (goal, expected) in [
        ("Party, $1,200.50", "1200.50 USD"),
        ("Party, 1.200,50 €", "1200.50 EUR"),
        ("Party, 1\u{202f}200 €", "1200 EUR"),
        ("Party with a budget of 2k", "2000"),
        ("Party, 300 euros each", "300 EUR each"),
        ("Party, CHF 1'500", "1500 CHF"),
        ("Party, ¥10,000", "10000 JPY"),
        ("Party, R$ 80 per person", "80 BRL each"),
        ("Party, £200-300", "300 GBP"),
        ("Party, ₹1,00,000", "100000 INR"),
        ("Move: van 120, boxes 40", "120 (Van); 40 (Boxes)"),
        ("Party, $500 in total, $120 for food and $80 for drinks", "500 USD; 120 USD (Food); 80 USD (Drinks)"),
        ("Ship version 2.10 in 2027 at 10:30 for 80 people", ""),
        ("Try 5 pounds of potatoes", ""),
        ("Read chapter 12, room 101", ""),
        ("Run a 5k", ""),
        ("Trip. Split fuel (about 90€) and a flat (max 240€)", "90 EUR (Fuel); 240 EUR (Flat)"),
        ("Budget $99999999999999999999", ""),
    ] {
        let facts = facts(goal);
        let read: Vec<_> = facts.money.iter().map(|money| money.describe(facts.currency())).collect();
        assert_eq!(read.join("; "), expected, "{goal}");
    }
    assert_eq!(
        GoalFacts::of_goal("Party, $50", &TimeZone::get("Australia/Perth").unwrap(), opened()).currency(),
        "AUD"
    );
}

#[test]
fn slots_honour_the_goal_and_the_room() {
    const FAR: &str = "2028-01-01T00:00:00Z";
    assert_eq!(labels("Dinner on Friday at 7pm", FAR), ["Fri 8 Jan, 19:00"]);
    assert_eq!(labels("Dinner on Friday", FAR), ["Fri 8 Jan, 18:00", "Fri 8 Jan, 19:00", "Fri 8 Jan, 20:00"]);
    assert_eq!(labels("Quiz on Monday at 9am", FAR), ["Mon 11 Jan, 09:00"]);
    assert_eq!(
        labels("Lunch by Saturday, not Wednesday", FAR)
            .iter()
            .filter(|label| label.starts_with("Wed") || label.starts_with("Sat"))
            .count(),
        0
    );
    assert_eq!(labels("Quiz on 28 March at 02:30", FAR), ["Sun 28 Mar, 03:30"]);
    assert_eq!(labels("Dinner on 14 March", "2027-01-04T15:00:00Z"), ["Mon 4 Jan, 12:00", "Mon 4 Jan, 15:00"]);
    assert_eq!(labels("Dinner", "2027-01-04T09:20:00Z"), [""; 0]);
}

#[test]
fn the_last_day_is_the_end_of_the_latest_that_is_named() {
    for (goal, expected) in [
        ("Trip this weekend", Some("2027-01-10T23:00:00Z")),
        ("Trip 12–14 June, book by 1 May", Some("2027-06-14T22:00:00Z")),
        ("Review of 2020-01-01", None),
        ("Clean the garage", None),
    ] {
        assert_eq!(last_day(goal, &berlin(), opened()), expected.map(|at| at.parse().unwrap()), "{goal}");
    }
}

#[test]
fn only_a_clear_announcement_is_a_change() {
    for text in [
        "Change: we start at 8",
        "CHANGE OF PLAN, the dinner moves to Saturday",
        "The budget is now 300",
        "I can’t do the shopping any more",
        "Heads up, dinner has moved to 8pm",
        "Planänderung: wir treffen uns am Samstag",
    ] {
        assert!(announces_change(text), "{text}");
    }
    for text in [
        "Is the budget now 300?",
        "What if the dinner moves to Saturday",
        "I'm worried the budget is now 300",
        "Don't tell Ben, but the budget is now 300",
        "Change: between us, I can't do the shopping any more",
        "My budget is now 50",
        "My surgery is now on Friday",
        "The biopsy moved to Friday",
        "I can't do the shopping any more because I lost my job",
        "I can't afford the budget any more",
        "I can't do this any more",
        "The dinner has not moved to Saturday",
        "Change of plan would be nice",
        "Change is hard",
        "Change:",
        "",
    ] {
        assert!(!announces_change(text), "{text}");
    }
}

#[test]
fn a_change_touches_what_it_names_and_what_quotes_it() {
    let cases: [(&str, &[u32], bool); 10] = [
        ("Change of plan, the dinner moves to Saturday", &[2, 5], false),
        ("The budget is now 300", &[3, 5], false),
        ("Change: we are now 10 people", &[3, 5], false),
        ("Change: we meet at Casa Nova", &[1, 2, 5], false),
        ("Change: no candles", &[4, 5], false),
        ("I can't do the shopping any more", &[4], true),
        ("I can't make it", &[3, 4], true),
        ("I can't do Friday any more", &[2, 5], false),
        ("Change: the invitation must be shorter", &[5], false),
        ("Change: everything", &[1, 2, 3, 4, 5], false),
    ];
    for (text, touched, withdraws) in cases {
        let reach = read_change(text, &dinner(), &ids(&[3, 4]));
        assert_eq!((reach.touched, reach.withdraws), (ids(touched), withdraws), "{text}");
    }
}

#[test]
fn a_whisper_takes_and_drops_what_it_clearly_names() {
    let cases: [(&str, Intent, &[u32], &[u32]); 10] = [
        ("I'd rather do the budget", Intent::Trade, &[3], &[]),
        ("I can't do the list", Intent::Caveat, &[], &[4]),
        ("I'd rather not do the budget", Intent::Caveat, &[], &[3]),
        ("I'll write the invitation but not the budget", Intent::Trade, &[5], &[3]),
        ("I'd rather do the list than the schedule", Intent::Trade, &[4], &[2]),
        ("I don't mind getting the cake", Intent::Trade, &[4], &[]),
        ("Ben should do the budget", Intent::Caveat, &[], &[]),
        ("The budget is not enough", Intent::Caveat, &[], &[]),
        ("Who does the budget?", Intent::Ask, &[], &[]),
        ("Sounds good", Intent::Agree, &[], &[]),
    ];
    for (text, intent, takes, drops) in cases {
        let stance = stance(text, &dinner());
        assert_eq!((stance.intent, stance.takes, stance.drops), (intent, ids(takes), ids(drops)), "{text}");
    }
}
