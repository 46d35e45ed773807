//! The model engine: a loop of model calls and tool calls over a thread's history.

mod answer;
mod answer_stream;
mod asking;
mod attachments;
mod calls;
mod configured_keys;
mod culprit;
mod entry;
mod history;
mod live_check;
mod loading;
mod mending;
mod omissions;
mod page_tools;
mod probe;
mod recovery;
mod request;
mod request_writer;
mod room;
mod service_request;
mod start;
mod toolbox;
mod trials;
mod turn;
mod window;
mod workspace_calls;

pub use live_check::check_live;
pub use probe::probe;
use tokio::sync::Mutex;
use turn::{ModelTurn, TurnRecord};
use wardroom_core::{
    Fault, Result,
    policy::{Bot, ROOM_BOT},
};
use wardroom_schema::runtime::{End, Ending, Evidence, Outcome};

use crate::{
    mcp, net,
    turn::{EngineSettings, EngineTurn, StepLog},
};

/// What the turns of all model bots share.
#[derive(Default)]
pub(crate) struct ModelEngine {
    clients: net::HttpClients,
    servers: mcp::McpClients,
    adjustments: request_writer::LearnedAdjustments,
    untagged_reasoners: answer_stream::UntaggedReasoners,
}

impl ModelEngine {
    pub fn configure(&self, settings: &EngineSettings) {
        let used = settings.policy.bots.values().flat_map(Bot::mcp_servers);
        self.servers.configure(used.collect::<Vec<_>>().iter(), &settings.mcp);
        self.adjustments.take();
    }
}

/// Why a turn cannot go on.
enum TurnError {
    /// The model or a tool server failed, with this message.
    Provider(String),
    /// A filter turned the request away, for this reason.
    Refused(String),
    Runtime(Fault),
}

impl From<Fault> for TurnError {
    fn from(fault: Fault) -> Self {
        Self::Runtime(fault)
    }
}

pub(crate) async fn run_turn(running: &EngineTurn, engine: &ModelEngine) -> Result<End> {
    if &*running.turn.bot == ROOM_BOT {
        return room::run_step(running, engine).await;
    }
    let secrets = configured_keys::secrets(&running.settings);
    let mut evidence = Evidence { ok_tool_calls: Some(0), errors: Vec::new() };
    let request_lock = Mutex::new(());
    let log = StepLog::new(running);
    let record = TurnRecord { log: &log, evidence: &mut evidence, request_lock: &request_lock };
    let work = async { ModelTurn::open(running, engine, &secrets, record).await?.run().await };
    let over = async {
        running.over().await;
        drop(request_lock.lock().await);
    };
    let ended = tokio::select! {
        biased;
        // Dropping the work cancels a tool's call.
        () = over => Err(Fault::Unavailable.into()),
        ended = work => ended,
    };
    let flushed = log.flush().await;
    let end = match ended.and_then(|end| Ok(flushed.map(|()| end)?)) {
        Ok(end) => end,
        Err(TurnError::Provider(why)) => End::new(Ending::Failed, secrets.redact_and_truncate(&why)),
        Err(TurnError::Refused(why)) => {
            End { outcome: Some(Outcome::Refused), ..End::new(Ending::Failed, secrets.redact_and_truncate(&why)) }
        }
        Err(TurnError::Runtime(fault)) => End::new(Ending::Failed, fault.to_string()),
    };
    Ok(End { evidence: Some(evidence), ..end })
}

/// Keeps the turn marked active during `wait`, since a wait that has its own timeout is not a stall.
async fn with_heartbeat<T>(running: &EngineTurn, wait: impl Future<Output = T>) -> T {
    let beat = async {
        loop {
            running.mark_active();
            tokio::time::sleep(running.settings.policy.limits.turn_stall.0 / 4).await;
        }
    };
    tokio::select! {
        done = wait => done,
        never = beat => never,
    }
}
