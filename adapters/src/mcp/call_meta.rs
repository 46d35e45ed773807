//! The `_meta` of a tool call, which tells its server whose work the call is. Nothing in it comes from a model.

use rmcp::model::{MetaObject, RequestMetaObject};
use serde_json::json;
use wardroom_schema::{StepId, runtime::Turn};

pub(crate) fn call_meta(turn: &Turn, step: StepId) -> RequestMetaObject {
    let fields = [
        ("wardroom/person", json!(turn.origin.as_ref().map(|origin| &origin.person))),
        ("wardroom/origin", json!(turn.origin)),
        ("wardroom/root", json!(turn.root_id)),
        ("wardroom/step", json!(step)),
        ("wardroom/metadata", json!(turn.metadata.clone().unwrap_or_default())),
    ];
    RequestMetaObject(MetaObject(fields.into_iter().map(|(key, value)| (key.into(), value)).collect()))
}
