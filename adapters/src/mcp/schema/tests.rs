use serde_json::{Value, json};

use super::{MAX_BYTES, simplify};

fn simplified(schema: Value) -> Result<Value, String> {
    simplify(schema.as_object().unwrap())
}

/// What becomes of `schema` as the one argument of a tool that also has `definitions`.
fn as_argument(schema: Value, definitions: Value) -> Value {
    simplified(json!({"properties": {"a": schema}, "$defs": definitions})).unwrap()["properties"]["a"].take()
}

#[test]
fn an_ordinary_schema_is_kept() {
    let schema = json!({
        "type": "object",
        "properties": {
            "to": {"type": "array", "items": {"type": "string", "format": "email", "pattern": "^(?:a|b)+@\\w+$"}},
            "n": {"type": ["integer", "null"], "minimum": 1, "default": null, "description": "How many"},
            "not": {"anyOf": [{"type": "string", "enum": ["x"]}, {"type": "boolean"}]},
        },
        "required": ["n", "to"],
        "additionalProperties": false,
    });
    assert_eq!(simplified(schema.clone()), Ok(schema));
}

#[test]
fn the_top_is_always_one_object() {
    let (text, number) = (json!({"type": "string"}), json!({"type": "number"}));
    let forms = "Give the arguments in one of these forms:";
    for (schema, mut expected) in [
        (json!({}), json!({"properties": {}})),
        (json!({"type": ["object", "null"], "properties": [], "required": null, "not": {}}), json!({"properties": {}})),
        (json!({"enum": [{"a": 1}]}), json!({"properties": {}, "description": "Give one of [{\"a\":1}]."})),
        (json!({"$ref": "#"}), json!({"properties": {}})),
        (json!({"anyOf": [{"type": "null"}, {"properties": {"a": text}}]}), json!({"properties": {"a": text}})),
        (
            json!({"$ref": "#/definitions/In", "definitions": {"In": {"properties": {"a": text}}}}),
            json!({"properties": {"a": text}}),
        ),
        (
            json!({"allOf": [{"properties": {"a": text}, "required": ["a"]}, {"properties": {"b": number}, "required": ["a", "b"]}]}),
            json!({"properties": {"a": text, "b": number}, "required": ["a", "b"]}),
        ),
        (
            json!({"properties": {"a": text}, "if": {"required": ["a"]}, "then": {"properties": {"a": {"const": "x"}, "b": number}}}),
            json!({"properties": {"a": text, "b": number}}),
        ),
        (
            json!({"properties": {"id": number, "name": text}, "oneOf": [{"required": ["id"]}, {"required": ["name"]}]}),
            json!({"properties": {"id": number, "name": text}, "description": format!("{forms}\n- id\n- name")}),
        ),
        (
            json!({"anyOf": [
                {"properties": {"kind": {"const": "a"}, "a": text}, "required": ["kind", "a"], "additionalProperties": false},
                {"properties": {"kind": {"const": "b"}, "b": number}, "required": ["kind"], "description": "By size"},
            ]}),
            json!({
                "properties": {"kind": {"anyOf": [{"enum": ["a"]}, {"enum": ["b"]}]}, "a": text, "b": number},
                "required": ["kind"],
                "description": format!("{forms}\n- a, kind = \"a\"\n- b (optional), kind = \"b\": By size"),
            }),
        ),
    ] {
        expected["type"] = "object".into();
        assert_eq!(simplified(schema), Ok(expected));
    }
}

#[test]
fn what_providers_refuse_below_the_top_is_rewritten() {
    let (text, number) = (json!({"type": "string"}), json!({"type": "number"}));
    let tuple = json!({"type": "array", "items": {"anyOf": [text, number]}, "description": "Its items follow the order of the choices."});
    for (schema, expected) in [
        (json!({"type": "array"}), json!({"type": "array", "items": {}})),
        (
            json!({"oneOf": [text, {"type": "array", "items": true}]}),
            json!({"anyOf": [text, {"type": "array", "items": {}}]}),
        ),
        (json!({"type": "array", "items": [text, number]}), tuple.clone()),
        (json!({"type": "array", "prefixItems": [text, number], "items": false}), tuple),
        (json!({"type": "object"}), json!({"type": "object", "properties": {}, "additionalProperties": true})),
        (
            json!({"patternProperties": {"^x": text}, "additionalProperties": false}),
            json!({"additionalProperties": text}),
        ),
        (json!(true), json!({})),
        (json!({"type": [text]}), json!({})),
        (json!({"type": ["string", null]}), json!({"type": ["string", "null"]})),
        (json!("str"), text.clone()),
        (
            json!({"type": "any", "enum": [], "description": null, "minLength": "1", "x-order": 1, "$id": "a"}),
            json!({}),
        ),
        (json!({"type": "INT", "nullable": true}), json!({"type": ["integer", "null"]})),
        (json!({"minimum": 0, "exclusiveMinimum": true, "exclusiveMaximum": false}), json!({"exclusiveMinimum": 0})),
        (
            json!({"properties": {"a": {"required": true}, "b": false}, "required": ["c", 1]}),
            json!({"properties": {"a": {}, "c": {}}, "required": ["a", "c"]}),
        ),
    ] {
        assert_eq!(as_argument(schema, json!({})), expected);
    }
    for pattern in [r"^(?!\.)a", r"\p{L}", r"(a)\1", r"[a[\]]"] {
        let note = format!("Must match the regular expression {pattern}");
        assert_eq!(as_argument(json!({"pattern": pattern}), json!({})), json!({"description": note}));
    }
}

#[test]
fn references_are_written_out() {
    let definitions = json!({
        "A b": {"type": "string", "$anchor": "text", "$id": "urn:text"},
        "Node": {"title": "Node", "type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}},
    });
    let referring = |reference| as_argument(json!({"$ref": reference, "description": "It"}), definitions.clone());
    for reference in ["#/$defs/A%20b", "#text", "urn:text"] {
        assert_eq!(referring(reference), json!({"type": "string", "description": "It"}));
    }
    for reference in ["#/$defs/Missing", "https://example.com/a.json"] {
        assert_eq!(referring(reference), json!({"description": "It"}));
    }
    let next = &referring("#/$defs/Node")["properties"]["next"];
    assert_eq!(next["description"], "Has the same form as the Node that holds it.");
}

#[test]
fn depth_and_size_are_bounded() {
    let deep =
        (0..40).fold(json!({"type": "string"}), |inner, _| json!({"type": "object", "properties": {"a": inner}}));
    assert_eq!(simplified(deep).unwrap().to_string().matches("\"object\"").count(), 10);

    // Written out in full, this has 10^30 parts.
    let level = |n: usize| {
        let properties = (0..10).map(|name| (format!("p{name}"), json!({"$ref": format!("#/$defs/{}", n + 1)})));
        json!({"type": "object", "properties": Value::from_iter(properties)})
    };
    let wide = as_argument(level(0), (1..30).map(|n| (n.to_string(), level(n))).collect());
    assert_eq!(wide["properties"]["p9"]["properties"]["p9"]["type"], "object");
    assert!(wide.to_string().len() <= MAX_BYTES);

    let chain = (0..5000).map(|n| (n.to_string(), json!({"$ref": format!("#/$defs/{}", n + 1)})));
    assert_eq!(as_argument(json!({"$ref": "#/$defs/0"}), chain.collect()), json!({}));
}

#[test]
fn what_is_filled_in_counts_toward_the_size() {
    let objects: Value = (0..2000).map(|n| (format!("p{n}"), json!({"type": "object"}))).collect();
    let schema = simplified(json!({"properties": {"a": {"type": "object", "properties": objects}}})).unwrap();
    assert_eq!(schema["properties"]["a"]["properties"], json!({}));
}

#[test]
fn work_that_adds_no_bytes_is_bounded() {
    let unknown: Value = (0..1000).map(|n| (format!("x-{n}"), json!(0))).collect();
    let often = json!({"allOf": vec![json!({"$ref": "#/$defs/unknown"}); 1000], "type": "string"});
    let argument = as_argument(json!({"properties": {"b": often}}), json!({"unknown": unknown}));
    assert_eq!(argument, json!({}));

    let definitions = (0..8000).map(|n| (n.to_string(), json!({}))).collect();
    assert_eq!(as_argument(json!({"allOf": vec![json!({"$ref": "#missing"}); 8000]}), definitions), json!({}));
}

#[test]
fn a_schema_that_cannot_be_used_has_its_reason() {
    for (schema, why) in [
        (json!({"type": "string"}), "does not describe an object"),
        (json!({"oneOf": [{"type": "string"}, {"type": "array"}]}), "does not describe an object"),
        (json!({"$ref": "https://example.com/a.json"}), "refers to a schema that it does not hold"),
        (json!({"properties": {"a": {"enum": Vec::from_iter(0..20_000)}}}), "is over 64 kB"),
    ] {
        assert_eq!(simplified(schema), Err(format!("its inputSchema {why}")));
    }
}
