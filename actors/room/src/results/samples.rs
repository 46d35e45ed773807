//! A valid result of each kind, for tests. Their time zone is Europe/Berlin.

use serde_json::{Value, json};
use wardroom_schema::{
    EventId, NeedId,
    room::{Made, NeedKind, ResultDocument, Source},
};

pub const ID: EventId = EventId(ulid::Ulid(7));

fn data(kind: NeedKind) -> Value {
    match kind {
        NeedKind::Place => json!({"chosen": "Café Süd", "options": [
            {"name": "Café Süd", "why": "The goal names it", "check": "A table for six", "provenance": "goal"},
            {"name": "At home", "why": "", "check": "", "provenance": "estimate"},
        ]}),
        NeedKind::Schedule => json!({"steps": ["Book; then pay", r"Save to C:\new"], "items": [
            {"title": "Dinner, late", "where": "Café Süd",
             "start": "2027-03-27T23:00:00+01:00", "end": "2027-03-28T03:30:00+02:00"},
        ]}),
        NeedKind::Budget => json!({
            "currency": "EUR", "amount": 120, "total": 100.3, "how_shared": "Evenly", "time_total": 45,
            "rows": [
                {"label": "Food, \"good\"", "amount": 100.1, "who": "Zoë", "provenance": "goal"},
                {"label": "Tip", "amount": 0.2, "who": null, "provenance": "change"},
            ],
            "suggested": [{"label": "Taxi", "amount": 15, "who": null, "provenance": "estimate"}],
            "time": [{"label": "Book", "amount": 45, "provenance": "offer", "ref": ID}],
        }),
        NeedKind::List => json!({"items": [
            {"label": "寿司", "who": "Zoë", "provenance": "goal"},
            {"label": "Cups", "who": null, "provenance": "estimate"},
        ]}),
        NeedKind::Draft => json!({"subject": "Dinner", "body": "Hello,\r\n\r\ncome at seven.\n"}),
    }
}

/// The sample, with the value at each JSON pointer replaced.
pub fn made(kind: NeedKind, changes: &[(&str, Value)]) -> Made {
    let mut data = data(kind);
    for (pointer, value) in changes {
        *data.pointer_mut(pointer).unwrap() = value.clone();
    }
    serde_json::from_value(json!({"kind": kind, "data": data})).unwrap()
}

/// A document with no components.
pub fn document(title: &str, made: Made) -> ResultDocument {
    let need_id = NeedId(1);
    let source = Source::Rules;
    ResultDocument { result: 1, need_id, title: title.into(), source, sources: vec![], components: vec![], made }
}
