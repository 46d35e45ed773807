//! What a `$ref` points to within its own document. No other document is fetched.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::keywords::entries;

pub struct References<'a> {
    root: &'a Value,
    /// The definitions by their `$id`, and by their `$anchor`.
    by_id: HashMap<&'a str, &'a Value>,
    by_anchor: HashMap<&'a str, &'a Value>,
}

impl<'a> References<'a> {
    pub fn new(root: &'a Value) -> Self {
        let index = |keyword: &str| {
            let definitions = entries(&root["$defs"]).chain(entries(&root["definitions"]));
            definitions.filter_map(|(_, schema)| Some((schema[keyword].as_str()?, schema))).collect()
        };
        Self { root, by_id: index("$id"), by_anchor: index("$anchor") }
    }

    pub fn resolve(&self, reference: &str) -> Option<&'a Value> {
        let (document, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let fragment = percent_decode_str(fragment).decode_utf8().ok()?;
        if !document.is_empty() && self.root["$id"] != document {
            return self.by_id.get(document)?.pointer(&fragment);
        }
        self.root.pointer(&fragment).or_else(|| self.by_anchor.get(&*fragment).copied())
    }
}
