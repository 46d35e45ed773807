//! Chatting with a bot over AG-UI, at our own addresses and at those that CopilotKit expects under its `runtimeUrl`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use wardroom_core::Fault;
use wardroom_runtime::{RuntimeContext, feed::Chats, trees::TreeReads};
use wardroom_schema::{BotId, Text};

use super::callers::PEOPLE;
use crate::http::{
    ag_ui,
    call::ApiCall,
    route_table::{NoQuery, Routes},
};

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct StopRun {
    thread_id: String,
    /// The run whose reply to stop. By default it is the newest.
    run_id: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct CopilotStop {
    run_id: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct CopilotInfo {
    version: &'static str,
    /// The bots that the caller may talk to.
    #[schema(value_type = BTreeMap<String, CopilotAgent>)]
    agents: BTreeMap<BotId, CopilotAgent>,
    /// Always true, so that a page reports nothing of its users to CopilotKit's makers.
    #[serde(rename = "telemetryDisabled")]
    telemetry_disabled: bool,
}

#[derive(Serialize, ToSchema)]
struct CopilotAgent {
    description: Text,
}

pub fn add(routes: &mut Routes) {
    for path in ["/v1/agents/{bot}", "/v1/copilotkit/agent/{bot}/run"] {
        routes.post(path, PEOPLE, "Chat with a bot, as one AG-UI run", ag_ui::run).idempotent_by_holder();
    }
    for path in ["/v1/agents/{bot}/connect", "/v1/copilotkit/agent/{bot}/connect"] {
        routes.post(path, PEOPLE, "Restore a chat, and follow what is under way in it", ag_ui::connect);
    }
    routes.post(
        "/v1/agents/{bot}/stop",
        PEOPLE,
        "Stop a reply",
        async |chats: &Chats, context: &RuntimeContext, call: ApiCall<BotId, StopRun>| {
            let StopRun { thread_id, run_id } = &call.input;
            ag_ui::stop(chats, context, &call, &call.path, thread_id, run_id.as_deref()).await
        },
    );
    routes.post(
        "/v1/copilotkit/agent/{bot}/stop/{thread}",
        PEOPLE,
        "Stop a reply",
        async |chats: &Chats, context: &RuntimeContext, call: ApiCall<(BotId, String), CopilotStop>| {
            ag_ui::stop(chats, context, &call, &call.path.0, &call.path.1, call.input.run_id.as_deref()).await
        },
    );
    routes.get(
        "/v1/copilotkit/info",
        PEOPLE,
        "The caller's bots, as CopilotKit's agents",
        async |reads: &TreeReads, call: ApiCall<(), NoQuery>| {
            let bots = reads.bots(&call.caller).bots.into_iter();
            let agents = bots.map(|bot| (bot.id, CopilotAgent { description: bot.description.unwrap_or_default() }));
            let version = env!("CARGO_PKG_VERSION");
            Ok::<_, Fault>(CopilotInfo { version, agents: agents.collect(), telemetry_disabled: true })
        },
    );
}
