//! A thread's session with its agent: creating or resuming it, and what is stored of it between turns.

use std::{path::PathBuf, time::Duration};

use agent_client_protocol::{
    JsonRpcRequest,
    schema::ProtocolVersion,
    v1::schema::{
        AgentCapabilities, ContentBlock, Cost, HttpHeader, Implementation, InitializeRequest, LoadSessionRequest,
        McpServer, McpServerHttp, NewSessionRequest, ResumeSessionRequest, SessionId, SystemPrompt,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wardroom_core::Result;
use wardroom_runtime::runtime::Checkpoint;
use wardroom_schema::{AssignmentId, Text, runtime::Usage};

use super::{
    Trouble,
    agent::Link,
    call_log::CallLog,
    folder, level,
    modes::{Held, Offer},
};
use crate::turn::{
    Running,
    unfinished::{Fate, fate},
};

/// The name under which an agent knows the server's tools.
pub const TOOL_SERVER: &str = "wardroom";
/// How long an agent has for each request before the prompt.
const STARTING: Duration = Duration::from_secs(60);
/// Costs that differ by less than this are the same sum, added up in another order.
const ROUNDING: f64 = 1e-9;
/// The session's entry in a thread's memory.
const ENTRY: u64 = 0;
/// How many of a session's assignments are tracked until they end. Past this limit, the oldest are dropped.
const MAX_OPEN: usize = 64;
const NO_TOOLS: &str = "You cannot reach Wardroom's tools, such as coordinate_bots, so do the work yourself.";

pub struct Session {
    pub mode: Option<Held>,
    pub steers: bool,
    kept: Kept,
    /// What the agent must be told ahead of the envelope.
    preface: Vec<String>,
    /// The assignments that the preface reports as unfinished.
    unfinished: Vec<AssignmentId>,
    /// The previous turn, whose agent may report a last cost while this one starts.
    previous: Option<Charged>,
}

#[derive(Serialize, Deserialize)]
struct Kept {
    session: SessionId,
    folder: PathBuf,
    /// The modes that the agent last listed for this session.
    offer: Offer,
    /// The instructions that the agent is known to have read.
    told: Option<Text>,
    /// An agent reports a session's cost so far, and this much of it has been counted.
    counted: f64,
    /// The latest turn's assignment, and the cost that its record had when `counted` was stored.
    #[serde(default)]
    charged: Option<Charged>,
    /// The assignments that the agent was given. Each stays until it is done, or the agent has read that it was ended.
    #[serde(default)]
    open: Vec<AssignmentId>,
}

type Charged = (AssignmentId, f64);

impl Kept {
    /// A stopped turn records its cost but cannot update this entry, so the difference is read from the assignment's
    /// record. Returns the assignment with its current cost.
    async fn catch_up_cost(&mut self, running: &Running, charged: Option<Charged>) -> Option<Charged> {
        let (id, before) = charged?;
        let now = recorded_cost(running, id).await.max(before);
        self.counted += now - before;
        Some((id, now))
    }

    /// Adds this turn's assignment to the open ones. Returns those that have ended unfinished, each with its note.
    async fn review_open(&mut self, running: &Running) -> Result<Vec<(AssignmentId, String)>> {
        let current = running.turn.assignment_id;
        let mut unfinished = Vec::new();
        for id in std::mem::take(&mut self.open).into_iter().filter(|&id| id != current) {
            match fate(running, id).await? {
                Fate::Done => continue,
                Fate::Live => {}
                Fate::Unfinished(note) => unfinished.push((id, format!("{note}\n\n"))),
            }
            self.open.push(id);
        }
        self.open.push(current);
        self.open.drain(..self.open.len().saturating_sub(MAX_OPEN));
        Ok(unfinished)
    }
}

/// What an agent is given with any session, new or old.
struct Opening<'a> {
    running: &'a Running,
    link: &'a Link,
    can: AgentCapabilities,
    tools: Vec<McpServer>,
    system: Option<SystemPrompt>,
}

impl Session {
    pub async fn open(running: &Running, link: &Link) -> Result<Self, Trouble> {
        let us = Implementation::new("wardroom", env!("CARGO_PKG_VERSION"));
        let hello = step(running, link, InitializeRequest::new(ProtocolVersion::V1).client_info(us)).await?;
        if hello.protocol_version != ProtocolVersion::V1 {
            return Err(Trouble::Declined(format!("speaks version {} of ACP, not 1.", hello.protocol_version)));
        }
        let steers = Value::from(hello.meta.unwrap_or_default())["steering"]["supported"] == true;
        let opening = Opening::new(running, link, hello.agent_capabilities);
        let restored = opening.restore().await?;
        let is_new = restored.is_none();
        let mut kept = match restored {
            Some(restored) => restored,
            None => opening.create().await?,
        };
        let mode = kept.offer.choose(&running.bot().modes, level(running))?;
        if let Some(mode) = mode.clone() {
            in_time("take its mode", mode.set(link.clone(), kept.session.clone())).await?;
        }
        let untold = running.turn.instructions.as_ref().filter(|&now| kept.told.as_ref() != Some(now));
        let untold = untold.filter(|_| opening.system.is_none()).map(|now| format!("Your instructions:\n{now}\n\n"));
        let previous = kept.catch_up_cost(running, kept.charged).await;
        kept.charged = Some((running.turn.assignment_id, recorded_cost(running, running.turn.assignment_id).await));
        let (unfinished, notes): (Vec<_>, Vec<_>) = kept.review_open(running).await?.into_iter().unzip();
        let toolless = opening.tools.is_empty().then(|| format!("{NO_TOOLS}\n\n"));
        let calls = CallLog::load(running)?.recall(running, &unfinished, is_new).await;
        let preface = untold.into_iter().chain(toolless).chain(notes).chain(calls).collect();
        let session = Self { mode, steers, kept, preface, unfinished, previous };
        remember(running, Some(&session.kept)).await?;
        Ok(session)
    }

    pub fn id(&self) -> &SessionId {
        &self.kept.session
    }

    pub fn prompt(&self, running: &Running) -> Vec<ContentBlock> {
        self.preface.iter().chain([&running.turn.envelope]).map(|text| text.as_str().into()).collect()
    }

    /// Records that the agent has read the preface. Only an answered prompt proves that.
    pub async fn answered(&mut self, running: &Running) -> Result<()> {
        if self.kept.told == running.turn.instructions && self.unfinished.is_empty() {
            return Ok(());
        }
        self.kept.told = running.turn.instructions.clone();
        self.kept.open.retain(|id| !self.unfinished.contains(id));
        remember(running, Some(&self.kept)).await
    }

    pub async fn count(&mut self, running: &Running, Cost { amount, currency, .. }: Cost) -> Result<()> {
        self.kept.catch_up_cost(running, self.previous.take()).await;
        // Some agents count from zero each time they start.
        let more = if amount < self.kept.counted - ROUNDING { amount } else { amount - self.kept.counted };
        if more <= ROUNDING {
            return Ok(());
        }
        self.kept.counted = amount;
        if let Some((_, charged)) = &mut self.kept.charged {
            *charged += more;
        }
        let currency = Some(currency.chars().take(8).collect::<String>().into());
        running.count_usage(Usage { cost: Some(more), currency, ..Usage::default() }).await?;
        remember(running, Some(&self.kept)).await
    }
}

impl<'a> Opening<'a> {
    fn new(running: &'a Running, link: &'a Link, can: AgentCapabilities) -> Self {
        let bearer = HttpHeader::new("Authorization", format!("Bearer {}", running.turn.token));
        let ours = McpServerHttp::new(TOOL_SERVER, format!("{}/v1/mcp", running.context.local_url));
        let tools = Vec::from_iter(can.mcp_capabilities.http.then(|| McpServer::Http(ours.headers(vec![bearer]))));
        if tools.is_empty() {
            tracing::warn!(bot = %running.turn.bot, "its agent takes no MCP server over HTTP, so it cannot hand work on");
        }
        let system = running.turn.instructions.as_deref().filter(|_| can.session_capabilities.system_prompt.is_some());
        Self { running, link, tools, system: system.map(|text| SystemPrompt::new(vec![text.into()])), can }
    }

    async fn create(&self) -> Result<Kept, Trouble> {
        let folder = folder(self.running);
        let request = NewSessionRequest::new(folder).mcp_servers(self.tools.clone()).system_prompt(self.system.clone());
        let new = step(self.running, self.link, request).await?;
        let offer = Offer::of(new.modes, new.config_options);
        Ok(Kept {
            session: new.session_id,
            folder: folder.into(),
            offer,
            told: None,
            counted: 0.0,
            charged: None,
            open: Vec::new(),
        })
    }

    /// None if the thread has no session in this folder, or the agent no longer has it.
    async fn restore(&self) -> Result<Option<Kept>, Trouble> {
        let entry = self.running.memory()?.into_iter().find(|(n, _)| *n == ENTRY);
        let kept = entry.and_then(|(_, body)| serde_json::from_str::<Kept>(&body).ok());
        let Some(kept) = kept.filter(|kept| kept.folder == folder(self.running)) else { return Ok(None) };
        match self.take_up(&kept).await {
            Ok(offer) => Ok(offer.map(|offer| Kept { offer: offer.or(kept.offer), ..kept })),
            Err(trouble) => {
                // A session that crashes its agent would otherwise fail every later turn of the thread.
                remember(self.running, None).await?;
                Err(trouble)
            }
        }
    }

    /// Tries `session/resume` and then `session/load`, since an agent may advertise both and implement only one.
    async fn take_up(&self, Kept { session, folder, .. }: &Kept) -> Result<Option<Offer>, Trouble> {
        if self.can.session_capabilities.resume.is_some() {
            let request = ResumeSessionRequest::new(session.clone(), folder).system_prompt(self.system.clone());
            if let Some(resumed) = self.attempt(request.mcp_servers(self.tools.clone())).await? {
                return Ok(Some(Offer::of(resumed.modes, resumed.config_options)));
            }
        }
        if !self.can.load_session {
            return Ok(None);
        }
        let request = LoadSessionRequest::new(session.clone(), folder).system_prompt(self.system.clone());
        let loaded = self.attempt(request.mcp_servers(self.tools.clone())).await?;
        Ok(loaded.map(|loaded| Offer::of(loaded.modes, loaded.config_options)))
    }

    async fn attempt<R: JsonRpcRequest>(&self, request: R) -> Result<Option<R::Response>, Trouble> {
        match step(self.running, self.link, request).await {
            Err(Trouble::Declined(_)) => Ok(None),
            answer => answer.map(Some),
        }
    }
}

async fn step<R: JsonRpcRequest>(running: &Running, link: &Link, request: R) -> Result<R::Response, Trouble> {
    let answer = in_time(&format!("answer {}", request.method()), link.request(request)).await;
    running.active();
    answer
}

async fn in_time<T>(what: &str, answer: impl Future<Output = Result<T, Trouble>>) -> Result<T, Trouble> {
    let late = |_| Trouble::Lost(format!("did not {what} within {} seconds", STARTING.as_secs()));
    crate::timeout::timeout(STARTING, answer).await.map_err(late)?
}

async fn recorded_cost(running: &Running, id: AssignmentId) -> f64 {
    running.record(id).await.ok().and_then(|record| record.usage?.cost).unwrap_or(0.0)
}

async fn remember(running: &Running, kept: Option<&Kept>) -> Result<()> {
    let body = kept.and_then(|kept| serde_json::to_string(kept).ok());
    running.checkpoint(Checkpoint { memory: vec![(ENTRY, body)], seen: None }).await.map(drop)
}
