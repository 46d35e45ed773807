//! The tool calls and ends of many turns in one request, for a worker whose turns cost less than its requests.

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use wardroom_actors::{Result, access::Caller, runtime::Runtime};
use wardroom_schema::{
    Refusal, TurnId,
    runtime::{End, Ended},
};

use super::WORKERS;
use crate::http::{call::Call, problem::Problem, table::Table};

/// As many as one claim gives.
const MOST_TURNS: usize = 256;
/// Each waits for a commit of its own.
const MOST_CALLS: usize = 64;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TurnBatch {
    turns: Vec<TurnSteps>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TurnSteps {
    id: TurnId,
    /// Made in order. A refusal stops the rest, and the end.
    calls: Option<Vec<BatchedCall>>,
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
    /// One for each call that was answered.
    answers: Vec<Value>,
    #[schema(required)]
    ended: Option<Ended>,
    /// What the next step's own route would have answered instead.
    #[schema(required)]
    problem: Option<Problem>,
}

pub fn add(table: &mut Table) {
    table.post("/v1/turns/batch", WORKERS, "Call tools in many turns, and end them", run);
}

async fn run(Call { server, caller, input: TurnBatch { turns }, .. }: Call<(), TurnBatch>) -> Result<TurnBatchAnswer> {
    if turns.len() > MOST_TURNS
        || turns.iter().filter_map(|turn| turn.calls.as_ref()).any(|calls| calls.len() > MOST_CALLS)
    {
        return Err(
            Refusal::invalid(format!("a batch holds at most {MOST_TURNS} turns, of {MOST_CALLS} calls each")).into()
        );
    }
    let one = async |steps: TurnSteps| {
        let mut taken = StepsTaken { id: steps.id, answers: Vec::new(), ended: None, problem: None };
        taken.problem = take(&server.runtime, &caller, steps, &mut taken).await.err().map(Problem::from);
        taken
    };
    Ok(TurnBatchAnswer { turns: join_all(turns.into_iter().map(one)).await })
}

async fn take(
    runtime: &Runtime,
    caller: &Caller,
    TurnSteps { id, calls, end }: TurnSteps,
    taken: &mut StepsTaken,
) -> Result<()> {
    for BatchedCall { tool, args } in calls.into_iter().flatten() {
        let answer = runtime.call_tool(caller, id, &tool, args, runtime.keys().unkeyed()).await?;
        if taken.answers.push_mut(answer)["ok"] != true {
            return Ok(());
        }
    }
    if let Some(end) = end {
        taken.ended = Some(runtime.end(caller, id, end).await?);
    }
    Ok(())
}
