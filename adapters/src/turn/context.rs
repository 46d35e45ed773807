//! What the binary hands to the engines.

use std::{collections::BTreeMap, sync::Arc};

use wardroom_core::policy::Policy;
use wardroom_runtime::{RuntimeContext, Tools, rooms::RoomSteps, trees::TreeReads, turns::Turns};
use wardroom_schema::Text;

use crate::{forge::Mirrors, mcp::McpSettings, providers::Model, services::ServiceClients};

/// The parts of the server that a turn can reach. They last as long as the process.
pub struct EngineContext {
    pub runtime: RuntimeContext,
    pub turns: Turns,
    pub tools: Tools,
    pub tree_reads: TreeReads,
    pub room_steps: RoomSteps,
    pub service_clients: Arc<ServiceClients>,
    pub mirrors: Mirrors,
    /// Where a program on this machine reaches the server.
    pub local_url: String,
}

/// The settings that the engines read. A reload replaces them whole.
pub struct EngineSettings {
    pub policy: Policy,
    pub models: BTreeMap<Text, Model>,
    pub mcp: McpSettings,
}
