//! The JSON Schemas in `schema/`, which are written from these types: `REWRITE=1 cargo test --workspace published`.

use std::{collections::BTreeMap, fs, path::Path};

use serde_json::json;
use utoipa::ToSchema;

use super::{ResultDocument, RoomEvent, RoomState};
use crate::json_schema::open_all_of_parts;

/// The schemas of OpenAPI 3.1 are JSON Schema, and differ only in where they keep their definitions.
fn schema_of<T: ToSchema>() -> String {
    let mut parts = Vec::new();
    T::schemas(&mut parts);
    let mut schema = json!(T::schema());
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    schema["title"] = json!(T::name());
    let mut parts = BTreeMap::from_iter(parts.into_iter().map(|(name, part)| (name, json!(part))));
    open_all_of_parts(&mut parts);
    schema["$defs"] = json!(parts);
    schema.sort_all_objects();
    format!("{schema:#}\n").replace("#/components/schemas/", "#/$defs/")
}

#[test]
fn the_published_schemas_are_those_of_the_types() {
    for (name, schema) in [
        ("room-event.schema.json", schema_of::<RoomEvent>()),
        ("room-result.schema.json", schema_of::<ResultDocument>()),
        ("room-state.schema.json", schema_of::<RoomState>()),
    ] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
        if std::env::var_os("REWRITE").is_some() {
            fs::write(&path, &schema).unwrap();
        }
        assert!(fs::read_to_string(path).unwrap() == schema, "{name} is out of date; run this test with REWRITE=1");
    }
}
