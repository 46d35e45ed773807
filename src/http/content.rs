//! The media type and schema of a route's body or answer.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use utoipa::{
    ToSchema,
    openapi::{RefOr, Schema},
};

/// A body's media type and schema.
pub struct Content {
    pub media_type: &'static str,
    pub schema: Value,
}

/// The named schemas that the routes refer to.
#[derive(Default)]
pub struct Schemas(pub BTreeMap<String, Value>);

impl Schemas {
    pub fn json<T: ToSchema>(&mut self) -> Content {
        let mut found = vec![(T::name().into_owned(), T::schema())];
        T::schemas(&mut found);
        self.add(&T::name(), found)
    }

    /// The part of `json` that is compiled once for all types.
    fn add(&mut self, root: &str, found: Vec<(String, RefOr<Schema>)>) -> Content {
        for (name, schema) in found {
            let earlier = self.0.insert(name.clone(), json!(schema));
            debug_assert!(earlier.is_none_or(|earlier| earlier == self.0[&name]), "two types are named {name}");
        }
        Content { media_type: "application/json", schema: json!({ "$ref": format!("#/components/schemas/{root}") }) }
    }
}

impl Content {
    pub fn describe(&self) -> Value {
        json!({ self.media_type: { "schema": self.schema } })
    }
}
