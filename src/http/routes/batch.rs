//! The tool calls and ends of many turns in one request, for a worker whose turns cost less than its requests.

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use wardroom_core::Result;
use wardroom_runtime::{
    Tools,
    access::{Caller, IdempotencyKeys},
    turns::Turns,
};
use wardroom_schema::{
    Refusal, TurnId,
    runtime::{End, Ended},
};

use super::callers::WORKERS;
use crate::http::{call::ApiCall, problem::Problem, route_table::Routes};

/// As many turns as one claim can return.
const MAX_TURNS: usize = 256;
/// As many requests as a tree may make by default.
const MAX_CALLS_PER_TURN: usize = 64;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TurnBatch {
    turns: Vec<TurnSteps>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TurnSteps {
    id: TurnId,
    /// Made at once, so none may depend on another.
    calls: Option<Vec<BatchedCall>>,
    /// Sent after the calls, if they were all answered `ok`.
    end: Option<End>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BatchedCall {
    tool: String,
    args: Value,
}

#[derive(Serialize, ToSchema)]
struct TurnBatchAnswer {
    /// In the order of the request.
    turns: Vec<StepsTaken>,
}

#[derive(Serialize, ToSchema)]
struct StepsTaken {
    id: TurnId,
    /// One for each call: null if it met a problem.
    answers: Vec<Value>,
    #[schema(required)]
    ended: Option<Ended>,
    /// The first that a call or the end met, as its own route would have answered it.
    #[schema(required)]
    problem: Option<Problem>,
}

pub fn add(routes: &mut Routes) {
    routes.post("/v1/turns/batch", WORKERS, "Call tools in many turns, and end them", run);
}

async fn run(
    tools: &Tools,
    turns: &Turns,
    keys: &IdempotencyKeys,
    ApiCall { caller, input: batch, .. }: ApiCall<(), TurnBatch>,
) -> Result<TurnBatchAnswer> {
    if batch.turns.len() > MAX_TURNS
        || batch.turns.iter().filter_map(|turn| turn.calls.as_ref()).any(|calls| calls.len() > MAX_CALLS_PER_TURN)
    {
        return Err(Refusal::invalid(format!(
            "a batch holds at most {MAX_TURNS} turns, of {MAX_CALLS_PER_TURN} calls each"
        ))
        .into());
    }
    let run_turn = async |steps: TurnSteps| {
        let mut taken = StepsTaken { id: steps.id, answers: Vec::new(), ended: None, problem: None };
        taken.problem = run_steps(tools, turns, keys, &caller, steps, &mut taken).await.err().map(Problem::from);
        taken
    };
    Ok(TurnBatchAnswer { turns: join_all(batch.turns.into_iter().map(run_turn)).await })
}

async fn run_steps(
    tools: &Tools,
    turns: &Turns,
    keys: &IdempotencyKeys,
    caller: &Caller,
    TurnSteps { id, calls, end }: TurnSteps,
    taken: &mut StepsTaken,
) -> Result<()> {
    let call = async |BatchedCall { tool, args }| tools.call_tool(caller, id, &tool, args, keys.unkeyed()).await;
    let answers = join_all(calls.into_iter().flatten().map(call)).await;
    let fault = answers.iter().find_map(|answer| answer.as_ref().err()).cloned();
    taken.answers = answers.into_iter().map(Result::unwrap_or_default).collect();
    fault.map_or(Ok(()), Err)?;
    if let Some(end) = end
        && taken.answers.iter().all(|answer| answer["ok"] == true)
    {
        taken.ended = Some(turns.end(caller, id, end).await?);
    }
    Ok(())
}
