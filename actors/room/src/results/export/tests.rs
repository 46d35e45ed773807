use serde_json::{Value, json};
use wardroom_schema::room::NeedKind::{self, *};

use super::*;
use crate::results::samples::{ID, document, made};

fn exported(kind: NeedKind, changes: &[(&str, Value)]) -> ExportedFile {
    file(ID, "2027-03-01T08:09:10.999Z".parse().unwrap(), &document("Our plan", made(kind, changes))).unwrap()
}

fn crlf(lines: &[&str]) -> String {
    lines.join("\r\n") + "\r\n"
}

#[test]
fn a_schedule_is_a_calendar_in_utc() {
    let body = crlf(&[
        "BEGIN:VCALENDAR",
        "VERSION:2.0",
        "PRODID:-//Wardroom//Rooms//EN",
        "BEGIN:VEVENT",
        "UID:ev_00000000000000000000000007-1@wardroom",
        "DTSTAMP:20270301T080910Z",
        r"SUMMARY:Dinner\, late",
        r"DESCRIPTION:- Book\; then pay\n- Save to C:\\new",
        "DTSTART:20270327T220000Z",
        "DTEND:20270328T013000Z",
        "LOCATION:Café Süd",
        "END:VEVENT",
        "END:VCALENDAR",
    ]);
    let media_type = "text/calendar; charset=utf-8";
    assert_eq!(
        exported(Schedule, &[]),
        ExportedFile { name: "our-plan.ics".into(), media_type: media_type.into(), body }
    );
}

#[test]
fn a_schedule_with_no_time_is_a_to_do() {
    let body = exported(Schedule, &[("/items", json!([])), ("/steps", json!([]))]).body;
    let uid = "UID:ev_00000000000000000000000007-0@wardroom";
    let rest = ["BEGIN:VTODO", uid, "DTSTAMP:20270301T080910Z", "SUMMARY:Our plan", "END:VTODO", "END:VCALENDAR"];
    assert_eq!(body.lines().skip(3).collect::<Vec<_>>(), rest);
}

#[test]
fn calendar_lines_fold_within_75_octets_and_text_starts_none() {
    for letter in ["a", "я", "語", "🎉"] {
        for n in 1..150 {
            let title = letter.repeat(n) + &format!(" {letter}").repeat(70);
            let body = exported(Schedule, &[("/items/0/title", json!(title))]).body;
            assert!(body.split("\r\n").all(|line| line.len() <= 75), "{body}");
            assert!(body.replace("\r\n ", "").contains(&format!("\r\nSUMMARY:{title}\r\n")));
        }
    }
    let body = exported(Schedule, &[("/items/0/where", json!("a\r\nEND:VEVENT\rb\0"))]).body;
    assert!(body.contains("\r\nLOCATION:a\\nEND:VEVENT\\nb \r\n"), "{body}");
}

#[test]
fn only_a_budgets_rows_are_in_its_amount_column() {
    let body = crlf(&[
        "\u{feff}Kind,Item,Amount,Not counted,Unit,Who,From",
        r#"row,"Food, ""good""",100.10,,EUR,Zoë,goal"#,
        "row,Tip,0.20,,EUR,,change",
        "total,Total of the rows,,100.30,EUR,,",
        "budget,Budget,,120.00,EUR,,",
        "suggested,Taxi,,15.00,EUR,,estimate",
        "time,Book,,45,minutes,,offer",
        "time total,Total of the time,,45,minutes,,",
        "how shared,Evenly,,,,,",
    ]);
    assert_eq!(
        exported(Budget, &[]),
        ExportedFile { name: "our-plan.csv".into(), media_type: "text/csv; charset=utf-8".into(), body }
    );
}

#[test]
fn a_list_is_a_sheet_a_draft_is_text_and_a_place_is_nothing() {
    assert_eq!(exported(List, &[]).body, crlf(&["\u{feff}Item,Who,From", "寿司,Zoë,goal", "Cups,,estimate"]));
    let (name, body) = ("our-plan.txt".into(), "Dinner\n\nHello,\n\ncome at seven.\n".into());
    assert_eq!(exported(Draft, &[]), ExportedFile { name, media_type: "text/plain; charset=utf-8".into(), body });
    assert_eq!(file(ID, Timestamp(0), &document("Where", made(Place, &[]))), None);
}

#[test]
fn a_cell_that_begins_like_a_formula_stays_text() {
    for (text, cell) in [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("  =1", "'  =1"),
        ("\t=1", "'\t=1"),
        ("\r=1", "'\r=1"),
        ("\u{a0}\u{200b}＝1", "'\u{a0}\u{200b}＝1"),
        ("a;=1;\"+2", "a;'=1;'\"+2"),
        ("a,=1", "a,=1"),
        ("Wine; +1 = 2-3", "Wine; +1 = 2-3"),
    ] {
        let cells = |kind, pointers: [&str; 2]| {
            let body = exported(kind, &pointers.map(|pointer| (pointer, json!(text)))).body;
            let rows = csv::Reader::from_reader(body.as_bytes()).into_records().map(Result::unwrap);
            rows.map(|row| row.iter().filter(|found| *found == cell).count()).sum::<usize>()
        };
        assert_eq!(cells(List, ["/items/0/label", "/items/0/who"]), 2, "{text:?}");
        assert_eq!(cells(Budget, ["/suggested/0/who", "/how_shared"]), 2, "{text:?}");
    }
}

#[test]
fn a_files_name_is_plain_ascii() {
    for (title, name) in [
        ("Fête à l’Straße 5", "fete-a-l-strasse-5.csv"),
        ("../\"a\";\r\nb.exe", "a-b-exe.csv"),
        ("買い物 3", "list.csv"),
        (&"abc ".repeat(50), &format!("{}abc.csv", "abc-".repeat(14))),
    ] {
        assert_eq!(file(ID, Timestamp(0), &document(title, made(List, &[]))).unwrap().name, name);
    }
}
