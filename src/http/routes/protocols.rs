//! The routes for standard protocols, which stock clients use unchanged: MCP and AG-UI.

use wardroom_core::{Fault, Result};
use wardroom_runtime::feed::TreeFeed;
use wardroom_schema::{
    RootId,
    room::FeedRun,
    token::TokenKind::{Runtime, Turn},
};

use super::callers::PEOPLE;
use crate::http::{
    agent,
    call::{Call, Tokens},
    mcp,
    sse::{self, EventStream},
    table::{NoQuery, Table},
};

pub fn add(table: &mut Table) {
    table.rpc("/v1/mcp", Tokens(&[Turn, Runtime]), "The tools, over MCP's streamable HTTP", mcp::mount);
    table.post("/v1/agents/{bot}", PEOPLE, "Chat with a bot, as one AG-UI run", agent::run).keyed_by_holder();
    table.get("/v1/roots/{id}/feed", PEOPLE, "Follow a tree", async |call: Call<RootId, NoQuery>| {
        let frames = TreeFeed::open(&call.server.runtime, call.caller, call.path, None).await?;
        Ok::<_, Fault>(EventStream { frames, run: None })
    });
    table.post("/v1/roots/{id}/feed", PEOPLE, "Follow a tree until it has ended, as an AG-UI run", follow);
}

async fn follow(Call { server, caller, path, input, .. }: Call<RootId, FeedRun>) -> Result<EventStream<TreeFeed>> {
    let run = sse::run(&server, input.thread_id.unwrap_or_else(|| path.to_string()), input.run_id)?;
    let started = run.started(None);
    Ok(EventStream { frames: TreeFeed::open(&server.runtime, caller, path, Some(run)).await?, run: Some(started) })
}
