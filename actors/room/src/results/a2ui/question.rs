//! A question's tree: one input and a Send button.

use serde_json::{Value, json};
use wardroom_schema::room::{BriefAnswer, Component, Question};

use super::{data_binding, messages, text};

/// The messages that show a question. Its input is bound to `/answer`, which holds `answer` if there is one.
pub fn question_messages(question: &Question, answer: Option<&BriefAnswer>) -> Vec<Value> {
    let Question { id, topic, ask, options, .. } = question;
    let (mut input, blank) = match topic.component() {
        Component::Choice => (json!({"component": "Choice", "options": options}), Value::Null),
        Component::Slots => (json!({"component": "Slots", "options": options}), json!([])),
        Component::Amount => (
            json!({"component": "Amount", "min": 0, "max": BriefAnswer::MAX_LIMIT_MINUTES, "unit": "minutes"}),
            Value::Null,
        ),
        Component::Text => (json!({"component": "TextField", "maxLength": BriefAnswer::MAX_NOTE_CHARS}), json!("")),
    };
    input["id"] = json!("input");
    input["label"] = json!(ask);
    input["value"] = data_binding("/answer");

    let event = json!({"name": "room.brief", "context": {"question_id": id, "value": data_binding("/answer")}});
    let components = [
        json!({"id": "root", "component": "Column", "children": ["input", "send"]}),
        input,
        json!({"id": "send", "component": "Button", "child": "send_label", "action": {"event": event}}),
        text("send_label", "Send"),
    ];
    let answer = match answer {
        None | Some(BriefAnswer::Skipped) => blank,
        Some(BriefAnswer::Times(slots)) => json!(slots),
        Some(BriefAnswer::Limit(minutes)) => json!(minutes),
        Some(BriefAnswer::Preference(need)) => json!(need),
        Some(BriefAnswer::Note(note)) => json!(note),
        Some(BriefAnswer::Values(values)) => json!(values.join(", ")),
    };
    messages(&format!("brief_{id}"), &components, json!({"answer": answer}))
}
