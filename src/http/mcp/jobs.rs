//! The tools of a runtime's token. Its caller has no turn to be resumed in, so it fetches its results.

use rmcp::model::{Tool, ToolAnnotations};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use utoipa::ToSchema;
use wardroom_core::Result;
use wardroom_runtime::arguments_schema;
use wardroom_runtime::{
    LongTexts, RuntimeContext,
    access::Caller,
    trees::{Jobs, TreeReads},
};
use wardroom_schema::{
    AssignmentId, ItemId, Refusal,
    runtime::{Acknowledge, Coordinate, Empty},
};

use super::tool::tool;

/// The official clients give up on a call after 60 seconds.
const MAX_WAIT_SECS: f64 = 50.0;
/// An MCP answer is built in memory, so it has no more items once their long texts pass this. The rest come after those
/// are acknowledged.
const MAX_INBOX_BYTES: usize = 4 << 20;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AssignmentStatusArgs {
    /// An assignment's id, from a receipt. Leave it out for your inbox and everything that you still wait on.
    #[schema(value_type = Option<String>)]
    id: Option<AssignmentId>,
    /// Seconds to wait for a result or a question, up to 50. 0 by default.
    wait: Option<f64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Items {
    /// The ids of items in the inbox that assignment_status gave.
    #[schema(value_type = Vec<String>)]
    ids: Vec<ItemId>,
}

pub fn tools() -> Vec<Tool> {
    let read_only = |tool: Tool| tool.with_annotations(ToolAnnotations::new().read_only(true));
    let mut coordinate = arguments_schema::<Coordinate>();
    let properties = &mut coordinate["properties"];
    properties["thread"]["description"] =
        "\"standing\", \"new\", or a thread id from a receipt. Leave it out for your usual thread with that bot."
            .into();
    properties["reply"] = json!({
        "type": "string",
        "enum": ["resume", "none"],
        "description": "\"resume\" (the default) puts the result in your inbox. \"none\" is a one-way notice.",
    });
    properties["rework"]["description"] = "Has no effect here: every call is new work.".into();
    vec![
        tool(
            "coordinate_bots",
            "Hand work, a question or a notice to the team's bots. It returns a receipt for each at once, and the work \
             goes on without you: fetch the results with assignment_status. Every call is new work, unless `answers` \
             names an assignment whose question it answers."
                .into(),
            coordinate,
        ),
        read_only(tool(
            "assignment_status",
            "With an id, read that assignment; `wait` waits until it has ended or needs input. Without one, read your \
             inbox of results and questions, and the assignments that you still wait on; `wait` waits for an item \
             while the inbox is empty and work is under way. An item repeats until you acknowledge it."
                .into(),
            arguments_schema::<AssignmentStatusArgs>(),
        )),
        tool(
            "acknowledge",
            "Take items out of your inbox once you have dealt with them.".into(),
            arguments_schema::<Items>(),
        ),
        read_only(tool(
            "list_bots",
            "List the bots to whom you may hand work, with how busy each is.".into(),
            arguments_schema::<Empty>(),
        )),
    ]
}

pub async fn call(
    jobs: &Jobs,
    reads: &TreeReads,
    context: &RuntimeContext,
    caller: &Caller,
    name: &str,
    args: Value,
) -> Result<Value> {
    match name {
        "coordinate_bots" => Ok(json!(jobs.job(caller, parse(args)?, context.idempotency_keys().unkeyed()).await?)),
        "assignment_status" => status(jobs, reads, context.long_texts(), caller, parse(args)?).await,
        "acknowledge" => {
            let Items { ids } = parse(args)?;
            let taken = jobs.acknowledge(caller, Acknowledge { ids }).await?;
            Ok(json!({ "ok": true, "acknowledged": taken.acknowledged }))
        }
        "list_bots" => {
            let Empty {} = parse(args)?;
            Ok(json!({ "ok": true, "bots": reads.bots(caller).bots }))
        }
        _ => {
            let reason = "a runtime's token has no such tool; use one that its tool list shows";
            Ok(json!({ "ok": false, "code": "unknown_tool", "reason": reason }))
        }
    }
}

fn parse<T: DeserializeOwned>(args: Value) -> Result<T, Refusal> {
    serde_path_to_error::deserialize(args).map_err(|error| Refusal::invalid(error.to_string()))
}

async fn status(
    jobs: &Jobs,
    reads: &TreeReads,
    texts: &LongTexts,
    caller: &Caller,
    AssignmentStatusArgs { id, wait }: AssignmentStatusArgs,
) -> Result<Value> {
    let wait = wait.map(|wait| wait.min(MAX_WAIT_SECS));
    if let Some(id) = id {
        let assignment: Value = texts.whole(&reads.assignment(caller, id, wait).await?).await?;
        return Ok(json!({ "ok": true, "assignment": assignment }));
    }
    if wait.is_some() && !jobs.outstanding_jobs(caller).await?.is_empty() {
        jobs.inbox(caller, wait).await?;
    }
    // In this order, work that ends between the two reads is in both lists and not in neither.
    let assignments = jobs.outstanding_jobs(caller).await?;
    let mut items = jobs.inbox(caller, None).await?.items;
    let mut bytes = 0;
    items.retain(|item| {
        let before = bytes;
        bytes += item.assignment.stored_bytes();
        before < MAX_INBOX_BYTES
    });
    let (assignments, inbox): (Value, Value) = texts.whole(&(assignments, items)).await?;
    Ok(json!({ "ok": true, "assignments": assignments, "inbox": inbox }))
}
