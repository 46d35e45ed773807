//! The routes for standard protocols, which stock clients use unchanged: MCP and AG-UI.

use wardroom_core::{Fault, Result, world::World};
use wardroom_runtime::feed::{TreeFeed, TreeFeeds};
use wardroom_schema::{
    RootId,
    room::FeedRun,
    token::TokenKind::{Runtime, Turn},
};

use super::callers::PEOPLE;
use crate::http::{
    call::{ApiCall, TokenKinds},
    mcp,
    route_table::{NoQuery, Routes},
    sse,
    sse::EventStream,
};

pub fn add(routes: &mut Routes) {
    routes.rpc("/v1/mcp", TokenKinds(&[Turn, Runtime]), "The tools, over MCP's streamable HTTP", mcp::mount);
    routes.get(
        "/v1/roots/{id}/feed",
        PEOPLE,
        "Follow a tree",
        async |feeds: &TreeFeeds, call: ApiCall<RootId, NoQuery>| {
            let frames = feeds.open(call.caller, call.path, None).await?;
            Ok::<_, Fault>(EventStream { frames, run: None })
        },
    );
    routes.post("/v1/roots/{id}/feed", PEOPLE, "Follow a tree until it has ended, as an AG-UI run", follow);
}

async fn follow(
    feeds: &TreeFeeds,
    world: &World,
    ApiCall { caller, path, input, .. }: ApiCall<RootId, FeedRun>,
) -> Result<EventStream<TreeFeed>> {
    let run = sse::run_ids(world, input.thread_id.unwrap_or_else(|| path.to_string()), input.run_id)?;
    let started = run.started(None);
    Ok(EventStream { frames: feeds.open(caller, path, Some(run)).await?, run: Some(started) })
}
