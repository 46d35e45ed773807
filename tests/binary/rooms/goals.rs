//! Unlike goals, taken to their results by rules alone.

use jiff::{Timestamp, civil::Date, tz::TimeZone};

use super::{
    party::{Party, items},
    *,
};

/// The server keeps the real time, so the goals name days of next year.
fn year() -> i16 {
    TimeZone::UTC.to_datetime(Timestamp::now()).year() + 1
}

/// The data of each result, by its kind, once three people in Berlin have taken `goal` to `live`.
fn results(goal: &str) -> Value {
    let server = TestServer::start(UNPACED);
    let goal = goal.replace("YEAR", &year().to_string());
    let party = Party::seated(&server, json!({"goal": goal, "timezone": "Europe/Berlin"}), 3);
    party.play_until("live");
    let live = party.view(1);
    assert_eq!(each(&live["results"], "need_id"), each(&live["needs"], "id"));
    items(&live["results"]).iter().map(|result| (text(&result["kind"]), result["data"].clone())).collect()
}

/// One field of each of a schedule's items, with `YEAR` as in the goal.
fn times(made: &Value, field: &str) -> Vec<String> {
    let time = |item: &Value| text(&item[field]).replace(&year().to_string(), "YEAR");
    items(&made["schedule"]["items"]).iter().map(time).collect()
}

#[track_caller]
fn assert_lists(made: &Value, things: &[&str]) {
    assert_eq!(each(&made["list"]["items"], "label"), json!(things));
    assert!(items(&made["list"]["items"]).iter().all(|item| item["provenance"] == "goal" && item["who"].is_string()));
}

#[track_caller]
fn assert_says(made: &Value, phrases: &[&str]) {
    let body = text(&made["draft"]["body"]);
    assert!(phrases.iter().all(|phrase| body.contains(phrase)), "{body}");
}

#[test]
fn a_dinner_is_split_to_the_cent() {
    let made = results("Birthday dinner on 12 March YEAR at 7pm at Luigi's, budget $250. Bring cake and candles.");
    assert_eq!(made["place"]["chosen"], "Luigi's");
    assert_eq!(times(&made, "start"), ["YEAR-03-12T19:00:00+01:00"]);
    assert_eq!((&made["budget"]["currency"], &made["budget"]["total"]), (&json!("USD"), &json!(250)));
    assert_eq!(each(&made["budget"]["rows"], "amount"), json!([83.34, 83.33, 83.33]));
    assert_lists(&made, &["Cake", "Candles"]);
    assert_says(&made, &["invited", "12 March", "19:00", "Luigi's"]);
}

#[test]
fn a_move_adds_up_its_costs_and_keeps_them_from_the_landlord() {
    let made = results(
        "Help Sam move from 12 Oak Street to Maple Avenue on 16 July YEAR, 9am-3pm. Van €120, boxes €40.50. \
         Need tape and a trolley. Email the landlord about the keys.",
    );
    assert_eq!(each(&made["place"]["options"], "name"), json!(["12 Oak Street", "Maple Avenue"]));
    assert_eq!(times(&made, "start"), ["YEAR-07-16T09:00:00+02:00"]);
    assert_eq!(times(&made, "end"), ["YEAR-07-16T15:00:00+02:00"]);
    assert_eq!(each(&made["budget"]["rows"], "label"), json!(["Van", "Boxes"]));
    assert_eq!(made["budget"]["total"], 160.5);
    assert_lists(&made, &["Tape", "Trolley"]);
    assert_says(&made, &["Dear Landlord", "about the keys", "16 July"]);
    assert!(!text(&made["draft"]["body"]).contains("EUR"));
}

#[test]
fn a_trip_spans_its_days_and_multiplies_a_price_for_each() {
    let made =
        results("Weekend trip to Lisbon 14–16 May YEAR for 4 people, €300 each. Book flights and find a hostel.");
    assert_eq!(made["place"]["chosen"], "Lisbon");
    assert!(times(&made, "start")[0].starts_with("YEAR-05-14") && times(&made, "end")[0].starts_with("YEAR-05-16"));
    assert_eq!(made["budget"]["total"], 1200);
    assert_lists(&made, &["Book flights", "Find a hostel"]);
}

#[test]
fn a_release_has_a_deadline_and_neither_place_nor_budget() {
    let made =
        results("Ship v2.1.0 by 29 October YEAR: fix the login bug, update the docs and write the release notes");
    assert!(made["place"].is_null() && made["budget"].is_null());
    assert_eq!(times(&made, "title").last().unwrap(), "Due: Ship v2.1.0");
    assert!(times(&made, "start").last().unwrap().starts_with("YEAR-10-29"));
    assert_lists(&made, &["Fix the login bug", "Update the docs"]);
    assert_eq!(made["draft"]["subject"], "Release notes: v2.1.0");
}

#[test]
fn a_fundraiser_counts_the_tickets_that_reach_its_target() {
    let made = results(
        "Raise £2,000 for the school library on June 14th YEAR, 2-4pm in the village hall. Tickets £5 each. \
         We need cakes and a cash box.",
    );
    assert_eq!(made["place"]["chosen"], "the village hall");
    assert_eq!(times(&made, "start"), ["YEAR-06-14T14:00:00+02:00"]);
    assert_eq!((&made["budget"]["currency"], &made["budget"]["total"]), (&json!("GBP"), &json!(2000)));
    assert!(text(&made["budget"]["how_shared"]).contains("400 payments of 5 GBP"));
    assert_lists(&made, &["Cakes", "Cash box"]);
    assert_says(&made, &["school library", "2000 GBP", "14:00–16:00"]);
}

#[test]
fn a_study_group_meets_each_week() {
    let made = results("Study group for the statistics exam every Tuesday at 18:30 in the library for 4 weeks");
    let starts = each(&made["schedule"]["items"], "start");
    let day = |start: &Value| text(start)[..10].parse::<Date>().unwrap().strftime("%A").to_string();
    assert_eq!(items(&starts).iter().map(day).collect::<Vec<_>>(), ["Tuesday"; 4]);
    assert!(items(&starts).iter().all(|start| text(start).contains("T18:30")));
    assert_eq!(times(&made, "where"), ["the library"; 4]);
}

#[test]
fn three_words_get_a_time_that_suits_everyone_and_nothing_invented() {
    let made = results("Clean the garage");
    assert!(made["place"].is_null() && made["budget"].is_null());
    assert_eq!(times(&made, "title"), ["Clean the garage"]);
    assert!(text(&made["schedule"]["steps"][0]).contains("suits everyone"));
    assert_eq!(made["list"]["items"][0]["provenance"], "estimate");
    assert_says(&made, &["Clean the garage", &times(&made, "start")[0][11..16]]);
}

#[test]
fn a_german_goal_gets_a_german_invitation() {
    let made = results(
        "Grillfest am 12. Juni YEAR um 17 Uhr im Stadtpark, Budget 1.200,50 €. Bitte Salat und Getränke mitbringen.",
    );
    assert_eq!(made["place"]["chosen"], "Stadtpark");
    assert_eq!(times(&made, "start"), ["YEAR-06-12T17:00:00+02:00"]);
    assert_eq!(made["budget"]["total"], 1200.5);
    assert_lists(&made, &["Salat", "Getränke"]);
    assert_says(&made, &["ihr seid eingeladen", "12. Juni", "Wo: Stadtpark"]);
}
