use serde_json::{Value, json};
use wardroom_schema::{
    NeedId, SlotId,
    room::{BriefAnswer, Made, NeedKind, Pick, Question, ResultDocument, Source, Topic},
};

use super::{validate::CATALOG, *};
use crate::results::samples::{self, ID, made};

fn column(id: &str, children: &[&str]) -> Value {
    json!({"id": id, "component": "Column", "children": children})
}

/// A tree whose root has these properties, and a child `x` if it names one.
fn tree_with_root(mut component: Value) -> Vec<Value> {
    component["id"] = json!("root");
    let has_child = component.get("child").or(component.get("children")).is_some();
    std::iter::once(component).chain(has_child.then(|| text("x", "X"))).collect()
}

fn document(title: &str, made: Made) -> ResultDocument {
    ResultDocument { components: result_components(&made), ..samples::document(title, made) }
}

#[test]
fn every_component_and_property_of_the_catalog_is_accepted_and_the_required_ones_are_required() {
    let (at, options) = (data_binding("/a"), json!([{"id": "a", "label": "A"}]));
    let examples = json!({
        "Column": {"children": ["x"]},
        "Row": {"children": ["x"]},
        "Card": {"child": "x"},
        "Text": {"text": at, "variant": "h3"},
        "Divider": {},
        "Table": {"label": "L", "columns": [{"key": "k", "label": "K", "align": "end"}], "rows": at},
        "Timeline": {"items": at},
        "Checklist": {"label": "L", "items": at},
        "Image": {"src": "https://example.org/a.png", "alt": "A"},
        "Link": {"text": "T", "url": "http://example.org:8080/?q=a@b#c"},
        "Choice": {"label": "L", "options": options, "value": at},
        "Slots": {"label": "L", "options": options, "value": at},
        "Amount": {"label": "L", "value": at, "min": 0, "max": 9, "unit": "minutes"},
        "TextField": {"label": "L", "value": at, "maxLength": 9},
        "Button": {"child": "x", "action": {"event": {"name": "go", "context": {"a": at, "b": 1}}}},
    });
    let components = CATALOG["components"].as_object().unwrap();
    assert_eq!(CATALOG["catalogId"], CATALOG_ID);
    assert_eq!(components.len(), examples.as_object().unwrap().len());
    let listed: Value = components.keys().map(|name| json!({"$ref": format!("#/components/{name}")})).collect();
    assert_eq!(CATALOG["$defs"]["anyComponent"]["oneOf"], listed);

    for (name, schema) in components {
        let mut example = examples[name].clone();
        example["component"] = json!(name);
        let tree = tree_with_root(example);
        assert_eq!(validate(&tree), Ok(()), "{name}");
        for key in schema["properties"].as_object().unwrap().keys() {
            let (mut without, mut wrong) = (tree.clone(), tree.clone());
            without[0].as_object_mut().unwrap().remove(key).expect("the example has every property");
            let required = schema["required"].as_array().unwrap().contains(&json!(key));
            assert_eq!(validate(&without).is_err(), required, "{name} without {key}");
            wrong[0][key] = json!(true);
            assert!(validate(&wrong).is_err(), "{name} with a wrong {key}");
        }
    }
}

#[test]
fn a_bad_component_is_refused_by_name() {
    let binding = "`text` must be a string or a binding to an absolute path";
    for (component, why) in [
        (json!({"component": "Script"}), "`component` names nothing in the catalog"),
        (json!({"component": "Text"}), "it needs `text`"),
        (json!({"component": "Divider", "onclick": "x"}), "it has a property that the catalog does not"),
        (json!({"component": "Text", "text": {"call": "f"}}), binding),
        (json!({"component": "Text", "text": {"path": "a"}}), binding),
        (json!({"component": "Text", "text": {"path": "/a", "b": 1}}), binding),
        (
            json!({"component": "Text", "text": "", "variant": "h1"}),
            r#"`variant` must be one of ["h3","body","caption"]"#,
        ),
        (
            json!({"component": "Row", "children": {"componentId": "x", "path": "/a"}}),
            "`children` must be a list of ids",
        ),
        (
            json!({"component": "Table", "rows": data_binding("/a"), "columns": [{"key": "k"}]}),
            "each of `columns` needs `label`",
        ),
        (json!({"component": "Link", "text": "", "url": data_binding("/a")}), "`url` must be a string"),
        (json!({"component": "Image", "alt": "", "src": "data:image/png,a"}), "`src` must be an http or https URL"),
        (
            json!({"component": "Button", "child": "x", "action": {"functionCall": {"call": "openUrl"}}}),
            "`action` must be an event with a name, and a context of plain values and bindings",
        ),
    ] {
        assert_eq!(validate(&tree_with_root(component)), Err(format!("components[0]: {why}")));
    }
    for url in [
        "javascript:alert(1)",
        "javascript:1//https://a.example",
        " https://a.example",
        "//a.example",
        "https://",
        "https:///a",
        "https://a.example@b.example",
        "https://a.example\\b",
        "https://a.example/\n",
    ] {
        let link = tree_with_root(json!({"component": "Link", "text": "T", "url": url}));
        assert_eq!(validate(&link).unwrap_err(), "components[0]: `url` must be an http or https URL", "{url}");
    }
}

#[test]
fn only_a_tree_is_a_tree() {
    let (a, root) = (text("a", "A"), |children| column("root", children));
    for (components, why) in [
        (vec![], "no component has the id `root`"),
        (vec![json!(1)], "components[0]: `component` names nothing in the catalog"),
        (vec![root(&[""]), text("", "A")], "components[1]: `id` must not be empty"),
        (vec![root(&["a"]), a.clone(), a.clone()], "components[2]: an earlier component has the same id"),
        (vec![root(&["a"])], "components[0]: a child does not exist"),
        (vec![root(&["a", "a"]), a.clone()], "components[0]: a child already has a place in the tree"),
        (vec![root(&["b"]), column("b", &["root"])], "components[1]: a child already has a place in the tree"),
        (vec![root(&[]), column("b", &["b"])], "components[1]: it cannot be reached from `root`"),
    ] {
        assert_eq!(validate(&components).unwrap_err(), why);
    }
}

#[test]
fn the_limits_are_500_nodes_and_24_levels() {
    let id = |n: usize| if n == 0 { "root".into() } else { n.to_string() };
    let deep = |levels: usize| {
        let parents = (0..levels - 1).map(|n| column(&id(n), &[&id(n + 1)]));
        validate(&parents.chain([text(&id(levels - 1), "")]).collect::<Vec<_>>())
    };
    let wide = |nodes: usize| {
        let root = json!({"id": "root", "component": "Row", "children": Value::from_iter((1..nodes).map(id))});
        validate(&(1..nodes).map(|n| text(&id(n), "")).chain([root]).collect::<Vec<_>>())
    };
    assert_eq!((deep(24), wide(500)), (Ok(()), Ok(())));
    assert_eq!(deep(25).unwrap_err(), "a tree is at most 24 components deep");
    assert_eq!(wide(501).unwrap_err(), "a tree has at most 500 components");
}

/// What a renderer would show, a line for each child of the root.
fn rendered_lines(made: Made) -> Vec<String> {
    fn show(id: &Value, tree: &[Value], data: &Value) -> Vec<String> {
        let node = tree.iter().find(|node| node["id"] == *id).unwrap();
        let at = |binding: &Value| data.pointer(binding["path"].as_str().unwrap()).unwrap();
        let word = |value: &Value| value.as_str().unwrap_or("-").to_owned();
        let each = |list: &Value| list.as_array().unwrap().clone();
        let children = || each(&node["children"]).iter().flat_map(|id| show(id, tree, data)).collect::<Vec<_>>();
        vec![match node["component"].as_str().unwrap() {
            "Column" => return children(),
            "Row" => children().join(" "),
            "Text" => word(if node["text"].is_string() { &node["text"] } else { at(&node["text"]) }),
            "Table" => {
                let line = |cell: &dyn Fn(&Value) -> String| {
                    each(&node["columns"]).iter().map(cell).collect::<Vec<_>>().join("|")
                };
                let rows = each(at(&node["rows"]));
                let rows = rows.iter().map(|row| line(&|column| word(row.get(word(&column["key"])).unwrap())));
                let head = line(&|column| word(&column["label"]));
                format!("{}: {head} / {}", word(&node["label"]), rows.collect::<Vec<_>>().join(" / "))
            }
            "Divider" => "--".into(),
            name => format!("{name} of {}", each(at(&node["items"])).len()),
        }]
    }
    let document = document("Title", made);
    assert_eq!(validate(&document.components), Ok(()));
    show(&json!("root"), &document.components, &result_messages(ID, &document)[2]["updateDataModel"]["value"])
}

#[test]
fn results_read_well_full_and_empty() {
    use NeedKind::*;
    let estimates = "An estimate is a suggestion: nobody in the room said it.";
    let options =
        "Options: Place|Why|To check|From / Café Süd|The goal names it|A table for six|goal / At home|||estimate";
    assert_eq!(rendered_lines(made(Place, &[])), ["Chosen: Café Süd", options, estimates]);
    assert_eq!(rendered_lines(made(Place, &[("/chosen", Value::Null)]))[0], "No place is chosen yet.");
    assert_eq!(rendered_lines(made(Schedule, &[])), ["Timeline of 1", "Checklist of 2"]);
    assert_eq!(rendered_lines(made(List, &[])), ["Checklist of 2", estimates]);
    assert_eq!(rendered_lines(made(Draft, &[])), ["Subject: Dinner", "--", "Hello,\r\n\r\ncome at seven.\n"]);
    assert_eq!(
        rendered_lines(made(Budget, &[])),
        [
            "Budget: 120.00 EUR",
            "Shared out: Item|EUR|Who|From / Food, \"good\"|100.10|Zoë|goal / Tip|0.20|-|change",
            "Total: 100.30 EUR",
            "Evenly",
            "Suggested, and not in the total: Item|EUR|From / Taxi|15.00|estimate",
            "Time: Task|Minutes|From / Book|45|offer",
            "Minutes in all: 45",
            estimates,
        ]
    );
    let rows = json!([{"label": "Book", "amount": 45, "who": "Zoë", "provenance": "offer"}]);
    let of_time = [
        ("/currency", json!("minutes")),
        ("/rows", rows),
        ("/amount", json!(45)),
        ("/total", json!(45)),
        ("/suggested", json!([])),
    ];
    let work = "Shared out: Item|Minutes|Who|From / Book|45|Zoë|offer";
    assert_eq!(rendered_lines(made(Budget, &of_time)), [work, "Total: 45 minutes", "Evenly"]);

    let empty = |kind, lists: &[&'static str]| {
        rendered_lines(made(kind, &Vec::from_iter(lists.iter().map(|&list| (list, json!([]))))))
    };
    assert_eq!(empty(Place, &["/options"]), ["Nobody has named a place yet."]);
    assert_eq!(empty(Schedule, &["/items", "/steps"]), ["No time is set yet."]);
    assert_eq!(empty(List, &["/items"]), ["Nothing is on the list yet."]);
    assert_eq!(
        empty(Budget, &["/rows", "/suggested", "/time"]),
        ["Budget: 120.00 EUR", "Nothing is shared out yet.", "Evenly"]
    );
}

#[test]
fn a_results_messages_make_one_surface_and_hold_no_number() {
    fn has_number(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(has_number),
            Value::Object(fields) => fields.values().any(has_number),
            other => other.is_number(),
        }
    }
    for &kind in NeedKind::ALL {
        let document = document("Title", made(kind, &[]));
        let [create, components, data] = &result_messages(ID, &document)[..] else { panic!("three messages") };
        assert_eq!(*create, json!({"version": "v0.9", "createSurface": {"surfaceId": ID, "catalogId": CATALOG_ID}}));
        assert_eq!(components["updateComponents"], json!({"surfaceId": ID, "components": document.components}));
        assert_eq!(data["updateDataModel"]["surfaceId"], json!(ID));
        assert!(!has_number(data), "{kind}");
    }
}

#[test]
fn a_question_binds_its_input_and_sends_it() {
    let options = json!([{"id": "a", "label": "A"}]);
    for (topic, mut input, blank, answer, held) in [
        (
            Topic::Times,
            json!({"component": "Slots", "options": options}),
            json!([]),
            BriefAnswer::Times(vec![SlotId(2)]),
            json!(["sl_2"]),
        ),
        (
            Topic::Limit,
            json!({"component": "Amount", "min": 0, "max": 1440, "unit": "minutes"}),
            Value::Null,
            BriefAnswer::Limit(0),
            json!(0),
        ),
        (
            Topic::Preference,
            json!({"component": "Choice", "options": options}),
            Value::Null,
            BriefAnswer::Preference(NeedId(3)),
            json!("nd_3"),
        ),
        (
            Topic::Note,
            json!({"component": "TextField", "maxLength": 500}),
            json!(""),
            BriefAnswer::Note("Hi".into()),
            json!("Hi"),
        ),
    ] {
        let options = vec![Pick { id: "a".into(), label: "A".into() }];
        let question = Question {
            id: topic.as_str().into(),
            topic,
            ask: "Well?".into(),
            why: "So".into(),
            options,
            source: Source::Rules,
        };
        let model = |answer| question_messages(&question, answer)[2]["updateDataModel"]["value"].clone();
        assert_eq!(model(None), json!({"answer": blank}));
        assert_eq!(model(Some(&BriefAnswer::Skipped)), json!({"answer": blank}));
        assert_eq!(model(Some(&answer)), json!({"answer": held}));

        let messages = question_messages(&question, None);
        let tree = messages[1]["updateComponents"]["components"].as_array().unwrap();
        assert_eq!(validate(tree), Ok(()));
        (input["id"], input["label"], input["value"]) = (json!("input"), json!("Well?"), data_binding("/answer"));
        assert_eq!(tree[1], input);
        let context = json!({"question_id": topic, "value": {"path": "/answer"}});
        assert_eq!(tree[2]["action"], json!({"event": {"name": "room.brief", "context": context}}));
    }
}
