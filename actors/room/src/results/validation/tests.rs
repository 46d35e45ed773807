use NeedKind::*;
use serde_json::{Value, json};

use super::*;
use crate::results::samples::made;

fn checked(kind: NeedKind, changes: &[(&str, Value)]) -> CheckResult {
    check(&made(kind, changes), kind, &TimeZone::get("Europe/Berlin").unwrap())
}

#[test]
fn sound_results_pass_up_to_each_limit() {
    for &kind in NeedKind::ALL {
        assert_eq!(checked(kind, &[]), Ok(()));
    }
    for (kind, pointer, value) in [
        (Place, "", json!({"options": [], "chosen": null})),
        (List, "/items/0/label", json!("語".repeat(300))),
        (Draft, "/body", json!("語\n".repeat(2000))),
        (Schedule, "/steps", json!(vec!["Go"; 100])),
        (Schedule, "/items/0/start", json!("2027-03-27T23:00:00.000+01:00")),
        (Budget, "/currency", json!("minutes")),
    ] {
        assert_eq!(checked(kind, &[(pointer, value)]), Ok(()), "{pointer}");
    }
}

#[test]
fn each_fault_is_named_without_its_value() {
    let one_line = "must be one line with no control characters";
    for (kind, pointer, value, why) in [
        (Place, "/chosen", json!("café süd"), "chosen must be null or exactly the name of one of the options"),
        (Place, "/options/1/name", json!(" "), "options[1]: name must not be blank"),
        (Place, "/options/0/why", json!("a\nb"), &format!("options[0]: why {one_line}")),
        (Place, "/options/0/check", json!("\u{1b}[2J"), &format!("options[0]: check {one_line}")),
        (List, "/items/0/label", json!("a".repeat(301)), "items[0]: label must have at most 300 characters"),
        (List, "/items/1/who", json!("a\u{9b}"), &format!("items[1]: who {one_line}")),
        (Schedule, "/steps", json!(vec!["Go"; 101]), "steps must have at most 100 entries"),
        (Schedule, "/steps/1", json!(""), "steps[1]: a step must not be blank"),
        (Schedule, "/items/0/title", json!(""), "items[0]: title must not be blank"),
        (Schedule, "/items/0/where", json!("a\r"), &format!("items[0]: where {one_line}")),
        (Schedule, "/items/0/end", json!("2027-03-27T23:00:00.5+01:00"), "items[0]: end must be after start"),
        (Budget, "/currency", json!("eur"), "currency must be three capitals, or `minutes`"),
        (Budget, "/currency", json!("€"), "currency must be three capitals, or `minutes`"),
        (Budget, "/total", json!(100.301), "total must be exactly the sum of the amounts in rows"),
        (Budget, "/total", json!(115.3), "total must be exactly the sum of the amounts in rows"),
        (Budget, "/time_total", json!(44), "time_total must be exactly the sum of the amounts in time"),
        (Budget, "/how_shared", json!("\t"), &format!("how_shared {one_line}")),
        (Budget, "/suggested/0/who", json!("\0"), &format!("suggested[0]: who {one_line}")),
        (Budget, "/time/0/label", json!(""), "time[0]: label must not be blank"),
        (Draft, "/subject", json!(""), "subject must not be blank"),
        (Draft, "/subject", json!("a\nBcc: b"), &format!("subject {one_line}")),
        (Draft, "/body", json!("\n"), "body must not be blank"),
        (Draft, "/body", json!("a".repeat(4001)), "body must have at most 4000 characters"),
        (Draft, "/body", json!("a\u{7}"), "body must have no control characters but line ends"),
    ] {
        assert_eq!(checked(kind, &[(pointer, value)]).unwrap_err(), why);
    }
    assert_eq!(check(&made(List, &[]), Draft, &TimeZone::UTC).unwrap_err(), "kind must be draft");
}

#[test]
fn a_time_is_rfc_3339_with_the_zones_offset() {
    let starting = |start: &str| checked(Schedule, &[("/items/0/start", json!(start))]).unwrap_err();
    for start in [
        "Friday",
        "2027-03-27",
        "2027-03-27T19:00:00",
        "2027-03-27T19:00+01:00",
        "20270327T190000+0100",
        "2027-02-30T19:00:00+01:00",
        "2027-03-27T19:00:60+01:00",
        "2027-03-27T19:00:00+01:00[Europe/Berlin]",
    ] {
        assert_eq!(starting(start), "items[0]: start must be a real time, written as YYYY-MM-DDThh:mm:ss+hh:mm");
    }
    // The last of these times falls in the daylight-saving gap.
    for start in ["2027-03-27T19:00:00Z", "2027-03-27T19:00:00+02:00", "2027-03-28T02:15:00+01:00"] {
        assert_eq!(starting(start), "items[0]: start must have the offset that Europe/Berlin has at that time");
    }
    let between = |start, end| [("/items/0/start", json!(start)), ("/items/0/end", json!(end))];
    let repeated_hour = between("2027-10-31T02:30:00+02:00", "2027-10-31T02:10:00+01:00");
    assert_eq!(checked(Schedule, &repeated_hour), Ok(()));
    let in_utc = made(Schedule, &between("2027-01-01T10:00:00Z", "2027-01-01T11:00:00+00:00"));
    assert_eq!(check(&in_utc, Schedule, &TimeZone::UTC), Ok(()));
}

#[test]
fn sums_do_not_wrap() {
    let Made::Budget(valid) = made(Budget, &[]) else { panic!("a budget") };
    let mut money = valid.clone();
    (money.rows[0].amount, money.rows[1].amount, money.total) = (Amount(u64::MAX), Amount(1), Amount(0));
    assert_eq!(check_budget(&money).unwrap_err(), "rows[0]: amount must be less than a million million");

    let mut time = valid;
    time.time.push(time.time[0].clone());
    (time.time[0].amount, time.time_total) = (u32::MAX, 44);
    assert_eq!(check_budget(&time).unwrap_err(), "time_total must be exactly the sum of the amounts in time");
}
