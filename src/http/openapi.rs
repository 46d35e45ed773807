//! `/openapi.json`, from the table of routes and the types that its handlers take and give.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use wardroom_schema::json_schema::open_all_of_parts;

use super::{
    content::{Content, Schemas},
    problem,
    problem::Problem,
    route_table::{ApiRoute, RouteTarget, Routes},
};

pub fn document(routes: &Routes) -> Value {
    let mut schemas = Schemas::default();
    let problem = Content { media_type: problem::CONTENT_TYPE, ..schemas.json::<Problem>() };
    let mut paths: BTreeMap<_, Map<_, _>> = BTreeMap::new();
    for route in &routes.routes {
        let operation = operation(route, &problem, &mut schemas);
        paths.entry(route.path).or_default().insert(route.method.as_str().to_lowercase(), operation);
    }
    open_all_of_parts(&mut schemas.0);
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Wardroom", "version": env!("CARGO_PKG_VERSION"), "description": env!("CARGO_PKG_DESCRIPTION") },
        "paths": paths,
        "components": { "schemas": schemas.0, "securitySchemes": { "bearer": { "type": "http", "scheme": "bearer" } } },
    })
}

fn operation(route: &ApiRoute, problem: &Content, schemas: &mut Schemas) -> Value {
    let parameter = |name, location, required| json!({ "name": name, "in": location, "required": required, "schema": { "type": "string" } });
    let in_path = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let in_path = in_path.map(|name| parameter(name, "path", true));
    let key = route.checks.key_scope.map(|_| parameter("Idempotency-Key", "header", false));
    let words = route.path.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty() && *word != "v1");
    let mut operation = json!({
        "operationId": format!("{}_{}", route.method.as_str().to_lowercase(), words.collect::<Vec<_>>().join("_")),
        "summary": route.summary,
        "security": route.kinds.map_or(json!([]), |_| json!([{ "bearer": [] }])),
        "x-token-kinds": route.kinds.unwrap_or_default(),
        "parameters": in_path.chain((route.query)()).chain(key).collect::<Vec<_>>(),
        "responses": {
            route.status.as_str(): { "description": "Done, and durable.", "content": (route.answer)(schemas).describe() },
            "default": { "description": "A problem, with a stable `code`.", "content": problem.describe() },
        },
    });
    if matches!(route.serve, RouteTarget::Service(..)) {
        operation["responses"]["202"] = json!({ "description": "A notification was taken." });
        operation["responses"]["default"]["content"]["application/json"] =
            json!({ "schema": { "type": "object", "description": "A JSON-RPC 2.0 error" } });
    }
    if let Some(body) = &route.body {
        operation["requestBody"] = json!({ "required": true, "content": body(schemas).describe() });
    }
    operation
}
