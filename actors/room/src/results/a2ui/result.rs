//! A result's component tree. The tree binds to the result's text instead of holding it, and omits empty parts.

use serde_json::{Value, json};
use wardroom_goal::amounts::{MINUTES, format_amount};
use wardroom_schema::{
    EventId,
    room::{Budget, BudgetRow, List, Made, Places, Provenance, ResultDocument, Timetable},
};

use super::{data_binding, messages, text};

/// The root's children from top to bottom, and the components under those.
#[derive(Default)]
struct ResultLayout {
    top: Vec<Value>,
    nested: Vec<Value>,
}

impl ResultLayout {
    fn add(&mut self, component: Value) {
        self.top.push(component);
    }

    fn add_caption(&mut self, id: &str, words: &str) {
        self.add(json!({"id": id, "component": "Text", "text": words, "variant": "caption"}));
    }

    /// Adds a row with a label, followed by the values at `paths`.
    fn add_labelled_row(&mut self, id: &str, label: &str, paths: &[&str]) {
        let values = std::iter::once(json!(label)).chain(paths.iter().map(|path| data_binding(path)));
        let parts: Vec<_> = values.enumerate().map(|(n, value)| text(&format!("{id}_{n}"), value)).collect();
        self.add(json!({"id": id, "component": "Row", "children": ids(&parts)}));
        self.nested.extend(parts);
    }

    /// Adds a table bound to the data's list named `list`. The last column shows each row's provenance.
    fn add_table(&mut self, list: &str, label: &str, columns: &[(&str, &str)]) {
        let columns = columns.iter().chain(&[("provenance", "From")]).map(|&(key, label)| match key {
            "amount" => json!({"key": key, "label": label, "align": "end"}),
            _ => json!({"key": key, "label": label}),
        });
        let columns = Value::from_iter(columns);
        let rows = data_binding(&format!("/{list}"));
        self.add(json!({"id": list, "component": "Table", "label": label, "columns": columns, "rows": rows}));
    }

    fn explain_estimates(&mut self, mut provenances: impl Iterator<Item = Provenance>) {
        if provenances.any(|provenance| provenance == Provenance::Estimate) {
            self.add_caption("estimates", "An estimate is a suggestion: nobody in the room said it.");
        }
    }
}

fn ids(components: &[Value]) -> Value {
    components.iter().map(|component| component["id"].clone()).collect()
}

/// The fixed tree of a result. The screen shows the title, so the tree does not.
pub fn result_components(made: &Made) -> Vec<Value> {
    let mut layout = ResultLayout::default();
    match made {
        Made::Place(data) => places(&mut layout, data),
        Made::Schedule(data) => timetable(&mut layout, data),
        Made::Budget(data) => budget(&mut layout, data),
        Made::List(data) => list(&mut layout, data),
        Made::Draft(_) => {
            layout.add_labelled_row("subject", "Subject:", &["/subject"]);
            layout.add(json!({"id": "rule", "component": "Divider"}));
            layout.add(text("body", data_binding("/body")));
        }
        Made::Image(image) => {
            layout.add(match image.hash {
                Some(_) => {
                    json!({"id": "picture", "component": "Image", "src": data_binding("/image/src"), "alt": data_binding("/alt")})
                }
                None => json!({"id": "why", "component": "Text", "text": data_binding("/why"), "variant": "caption"}),
            });
            layout.add(text("words", data_binding("/words")));
        }
    }
    if !made.web().is_empty() {
        layout.add_caption("web", "Found on the web. Nobody has checked these pages.");
    }
    for (n, found) in made.web().iter().enumerate() {
        layout.add(json!({"id": format!("web_{n}"), "component": "Link", "text": data_binding(&format!("/web/{n}/title")), "url": found.url}));
    }
    let root = json!({"id": "root", "component": "Column", "children": ids(&layout.top)});
    std::iter::once(root).chain(layout.top).chain(layout.nested).collect()
}

fn places(layout: &mut ResultLayout, Places { options, chosen, .. }: &Places) {
    if options.is_empty() {
        return layout.add(text("empty", "Nobody has named a place yet."));
    }
    match chosen {
        Some(_) => layout.add_labelled_row("chosen", "Chosen:", &["/chosen"]),
        None => layout.add(text("chosen", "No place is chosen yet.")),
    }
    layout.add_table("options", "Options", &[("name", "Place"), ("why", "Why"), ("check", "To check")]);
    layout.explain_estimates(options.iter().map(|option| option.provenance));
}

fn timetable(layout: &mut ResultLayout, Timetable { items, steps }: &Timetable) {
    layout.add(match items.is_empty() {
        true => text("empty", "No time is set yet."),
        false => json!({"id": "items", "component": "Timeline", "items": data_binding("/items")}),
    });
    if !steps.is_empty() {
        layout.add(json!({"id": "steps", "component": "Checklist", "label": "Steps", "items": data_binding("/steps")}));
    }
}

fn budget(layout: &mut ResultLayout, budget: &Budget) {
    let in_minutes = &*budget.currency == MINUTES;
    let unit = if in_minutes { "Minutes" } else { &budget.currency };
    let columns = |rows: &[BudgetRow]| {
        let who = rows.iter().any(|row| row.who.is_some()).then_some(("who", "Who"));
        [("label", "Item"), ("amount", unit)].into_iter().chain(who).collect::<Vec<_>>()
    };

    // A time budget's rows are the signed minutes, so showing `amount` and `time` would only repeat them.
    if budget.amount.0 > 0 && !(in_minutes && budget.amount == budget.total) {
        layout.add_labelled_row("amount", "Budget:", &["/amount", "/currency"]);
    }
    if budget.rows.is_empty() {
        layout.add(text("empty", "Nothing is shared out yet."));
    } else {
        layout.add_table("rows", "Shared out", &columns(&budget.rows));
        layout.add_labelled_row("total", "Total:", &["/total", "/currency"]);
    }
    if !budget.how_shared.trim().is_empty() {
        layout.add(text("how_shared", data_binding("/how_shared")));
    }
    if !budget.suggested.is_empty() {
        layout.add_table("suggested", "Suggested, and not in the total", &columns(&budget.suggested));
    }
    if !budget.time.is_empty() && (!in_minutes || budget.rows.is_empty()) {
        layout.add_table("time", "Time", &[("label", "Task"), ("amount", "Minutes")]);
        layout.add_labelled_row("time_total", "Minutes in all:", &["/time_total"]);
    }
    let rows = budget.rows.iter().chain(&budget.suggested).map(|row| row.provenance);
    layout.explain_estimates(rows.chain(budget.time.iter().map(|row| row.provenance)));
}

fn list(layout: &mut ResultLayout, List { items, .. }: &List) {
    if items.is_empty() {
        return layout.add(text("empty", "Nothing is on the list yet."));
    }
    layout.add(json!({"id": "items", "component": "Checklist", "items": data_binding("/items")}));
    layout.explain_estimates(items.iter().map(|item| item.provenance));
}

/// The messages of the result that event `id` holds. In their data, every number is a string.
pub fn result_messages(id: EventId, document: &ResultDocument) -> Vec<Value> {
    let mut data = json!(document.made)["data"].take();
    if let Made::Image(image) = &document.made
        && let Some(((hash, width), height)) = image.hash.zip(image.width).zip(image.height)
    {
        (data["width"], data["height"]) = (json!(width.to_string()), json!(height.to_string()));
        data["image"] = json!({"src": format!("/v1/room/media/{hash}")});
    }
    if let Made::Budget(budget) = &document.made {
        let money = |amount| json!(format_amount(amount, &budget.currency));
        data["amount"] = money(budget.amount);
        data["total"] = money(budget.total);
        data["time_total"] = json!(budget.time_total.to_string());
        for (list, rows) in [("rows", &budget.rows), ("suggested", &budget.suggested)] {
            for (n, row) in rows.iter().enumerate() {
                data[list][n]["amount"] = money(row.amount);
            }
        }
        for (n, row) in budget.time.iter().enumerate() {
            data["time"][n]["amount"] = json!(row.amount.to_string());
        }
    }
    messages(&id.to_string(), &document.components, data)
}
