//! A thread's session with its agent: creating or resuming it, and what is stored of it between turns.

use std::{path::PathBuf, time::Duration};

use agent_client_protocol::{
    JsonRpcRequest,
    schema::ProtocolVersion,
    v1::schema::{
        AgentCapabilities, ContentBlock, Cost, HttpHeader, ImageContent, Implementation, InitializeRequest,
        LoadSessionRequest, McpServer, McpServerHttp, NewSessionRequest, ResumeSessionRequest, SessionId, SystemPrompt,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wardroom_core::Result;
use wardroom_runtime::turns::Checkpoint;
use wardroom_schema::{
    AssignmentId, Text,
    runtime::{Attachment, Usage},
};

use super::{
    AgentError,
    agent::AgentHandle,
    call_log::CallLog,
    folder, level,
    modes::{AvailableModes, RequiredMode},
    session_options,
};
use crate::{
    timeout::timeout,
    turn::{
        EngineTurn,
        unfinished::{EarlierAssignment, check_earlier_assignment},
    },
};

/// The name under which an agent knows the server's tools.
pub const TOOL_SERVER: &str = "wardroom";
/// How long an agent has for each request before the prompt.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(60);
/// Costs that differ by less than this are the same sum, added up in another order.
const COST_EPSILON: f64 = 1e-9;
/// The session's entry in a thread's memory.
const SESSION_ENTRY: u64 = 0;
/// How many of a session's assignments are tracked until they end. Past this limit, the oldest are dropped.
const MAX_OPEN_ASSIGNMENTS: usize = 64;
const NO_TOOLS: &str = "You cannot reach Wardroom's tools, such as coordinate_bots, so do the work yourself.";
const NO_IMAGES: &str =
    "\n\nYou take no images, so you cannot see them. Tell the sender so, and do not guess what they show.";
const NO_BACKGROUND_WORK: &str = "Whatever you leave running is killed when you end your turn, and nothing tells you when \
                                  it would have finished. Wait for every command that you need before you answer.";

pub struct AcpSession {
    pub mode: Option<RequiredMode>,
    pub supports_steering: bool,
    takes_images: bool,
    stored: StoredSession,
    /// What the agent must be told ahead of the envelope.
    preface: Vec<String>,
    /// The assignments that the preface reports as unfinished.
    unfinished: Vec<AssignmentId>,
    /// The previous turn, whose agent may report a last cost while this one starts.
    previous: Option<AssignmentCost>,
}

#[derive(Serialize, Deserialize)]
struct StoredSession {
    session: SessionId,
    folder: PathBuf,
    /// The modes that the agent last listed for this session.
    offer: AvailableModes,
    /// The instructions that the agent is known to have read.
    told: Option<Text>,
    /// An agent reports a session's cost so far, and this much of it has been counted.
    counted: f64,
    /// The latest turn's assignment, and the cost that its record had when `counted` was stored.
    #[serde(default)]
    charged: Option<AssignmentCost>,
    /// The assignments that the agent was given. Each stays until it is done, or the agent has read that it was ended.
    #[serde(default)]
    open: Vec<AssignmentId>,
}

type AssignmentCost = (AssignmentId, f64);

impl StoredSession {
    /// A stopped turn records its cost but cannot update this entry, so the difference is read from the assignment's
    /// record. Returns the assignment with its current cost.
    async fn catch_up_cost(&mut self, running: &EngineTurn, charged: Option<AssignmentCost>) -> Option<AssignmentCost> {
        let (id, before) = charged?;
        let now = recorded_cost(running, id).await.max(before);
        self.counted += now - before;
        Some((id, now))
    }

    /// Adds this turn's assignment to the open ones. Returns those that have ended unfinished, each with its note.
    async fn review_open(&mut self, running: &EngineTurn) -> Result<Vec<(AssignmentId, String)>> {
        let current = running.turn.assignment_id;
        let mut unfinished = Vec::new();
        for id in std::mem::take(&mut self.open).into_iter().filter(|&id| id != current) {
            match check_earlier_assignment(running, id).await? {
                EarlierAssignment::Done => continue,
                EarlierAssignment::Live => {}
                EarlierAssignment::Unfinished(note) => unfinished.push((id, format!("{note}\n\n"))),
            }
            self.open.push(id);
        }
        self.open.push(current);
        self.open.drain(..self.open.len().saturating_sub(MAX_OPEN_ASSIGNMENTS));
        Ok(unfinished)
    }
}

/// What an agent is given with any session, new or old.
struct SessionOpener<'a> {
    running: &'a EngineTurn,
    handle: &'a AgentHandle,
    capabilities: AgentCapabilities,
    tools: Vec<McpServer>,
    system: Option<SystemPrompt>,
    additional_directories: Vec<PathBuf>,
}

impl AcpSession {
    pub async fn open(running: &EngineTurn, handle: &AgentHandle) -> Result<Self, AgentError> {
        let client_info = Implementation::new("wardroom", env!("CARGO_PKG_VERSION"));
        let initialized =
            startup_request(running, handle, InitializeRequest::new(ProtocolVersion::V1).client_info(client_info))
                .await?;
        if initialized.protocol_version != ProtocolVersion::V1 {
            return Err(AgentError::Declined(format!(
                "speaks version {} of ACP, not 1.",
                initialized.protocol_version
            )));
        }
        let supports_steering = Value::from(initialized.meta.unwrap_or_default())["steering"]["supported"] == true;
        let directories = session_options::additional_directories(running, initialized.agent_info.as_ref()).await?;
        let takes_images = initialized.agent_capabilities.prompt_capabilities.image;
        let opener = SessionOpener::new(running, handle, initialized.agent_capabilities, directories);
        let restored = opener.restore().await?;
        let is_new = restored.is_none();
        let mut stored = match restored {
            Some(restored) => restored,
            None => opener.create().await?,
        };
        let mode = stored.offer.choose(&running.bot().modes, level(running))?;
        if let Some(mode) = mode.clone() {
            with_startup_timeout("take its mode", mode.set(handle.clone(), stored.session.clone())).await?;
        }
        let new_instructions = match &running.turn.instructions {
            Some(now) if opener.system.is_none() && stored.told.as_ref() != Some(now) => {
                Some(format!("Your instructions:\n{now}\n\n"))
            }
            _ => None,
        };
        let previous = stored.catch_up_cost(running, stored.charged).await;
        stored.charged = Some((running.turn.assignment_id, recorded_cost(running, running.turn.assignment_id).await));
        let (unfinished, notes): (Vec<_>, Vec<_>) = stored.review_open(running).await?.into_iter().unzip();
        let toolless = opener.tools.is_empty().then(|| format!("{NO_TOOLS}\n\n"));
        let calls = CallLog::load(running)?.earlier_calls_note(running, &unfinished, is_new).await;
        let standing_notes = new_instructions.into_iter().chain(toolless).chain([format!("{NO_BACKGROUND_WORK}\n\n")]);
        let preface = standing_notes.chain(notes).chain(calls).collect();
        let session = Self { mode, supports_steering, takes_images, stored, preface, unfinished, previous };
        save_session(running, Some(&session.stored)).await?;
        Ok(session)
    }

    pub fn id(&self) -> &SessionId {
        &self.stored.session
    }

    pub fn prompt(&self, running: &EngineTurn) -> Result<Vec<ContentBlock>> {
        let texts = self.preface.iter().map(String::as_str).chain([&**running.turn.envelope.whole()]);
        let mut prompt: Vec<ContentBlock> = texts.map(Into::into).collect();
        if self.leaves_out_images(running) {
            prompt.push(NO_IMAGES.into());
            return Ok(prompt);
        }
        for Attachment { media_type, data } in &running.turn.attachments {
            let base64 = running.context.runtime.store().bodies().read(data)?;
            prompt.push(ContentBlock::Image(ImageContent::new(base64.to_string(), media_type.to_string())));
        }
        Ok(prompt)
    }

    /// Whether the turn has images that the agent does not take.
    pub fn leaves_out_images(&self, running: &EngineTurn) -> bool {
        !self.takes_images && !running.turn.attachments.is_empty()
    }

    /// Records that the agent has read the preface. Only an answered prompt proves that.
    pub async fn mark_answered(&mut self, running: &EngineTurn) -> Result<()> {
        if self.stored.told == running.turn.instructions && self.unfinished.is_empty() {
            return Ok(());
        }
        self.stored.told = running.turn.instructions.clone();
        self.stored.open.retain(|id| !self.unfinished.contains(id));
        save_session(running, Some(&self.stored)).await
    }

    pub async fn record_cost(&mut self, running: &EngineTurn, Cost { amount, currency, .. }: Cost) -> Result<()> {
        self.stored.catch_up_cost(running, self.previous.take()).await;
        // Some agents count from zero each time they start.
        let more = if amount < self.stored.counted - COST_EPSILON { amount } else { amount - self.stored.counted };
        if more <= COST_EPSILON {
            return Ok(());
        }
        self.stored.counted = amount;
        if let Some((_, charged)) = &mut self.stored.charged {
            *charged += more;
        }
        let currency = Some(currency.chars().take(8).collect::<String>().into());
        running.count_usage(Usage { cost: Some(more), currency, ..Usage::default() }).await?;
        save_session(running, Some(&self.stored)).await
    }
}

impl<'a> SessionOpener<'a> {
    fn new(
        running: &'a EngineTurn,
        handle: &'a AgentHandle,
        capabilities: AgentCapabilities,
        additional_directories: Vec<PathBuf>,
    ) -> Self {
        let bearer = HttpHeader::new("Authorization", format!("Bearer {}", running.turn.token));
        let tool_server = McpServerHttp::new(TOOL_SERVER, format!("{}/v1/mcp", running.context.local_url));
        let tools = Vec::from_iter(
            capabilities.mcp_capabilities.http.then(|| McpServer::Http(tool_server.headers(vec![bearer]))),
        );
        if tools.is_empty() {
            tracing::warn!(bot = %running.turn.bot, "its agent takes no MCP server over HTTP, so it cannot hand work on");
        }
        let takes_system_prompt = capabilities.session_capabilities.system_prompt.is_some();
        let system = if takes_system_prompt { running.turn.instructions.as_deref() } else { None };
        let system = system.map(|text| SystemPrompt::new(vec![text.into()]));
        Self { running, handle, capabilities, tools, system, additional_directories }
    }

    async fn create(&self) -> Result<StoredSession, AgentError> {
        let folder = folder(self.running);
        let request = NewSessionRequest::new(folder).mcp_servers(self.tools.clone()).system_prompt(self.system.clone());
        let request = request.additional_directories(self.additional_directories.clone()).meta(session_options::meta());
        let new = startup_request(self.running, self.handle, request).await?;
        let offer = AvailableModes::of(new.modes, new.config_options);
        Ok(StoredSession {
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
    async fn restore(&self) -> Result<Option<StoredSession>, AgentError> {
        let entry = self.running.memory()?.into_iter().find(|(n, _)| *n == SESSION_ENTRY);
        let stored = entry.and_then(|(_, body)| serde_json::from_str::<StoredSession>(&body).ok());
        let Some(stored) = stored.filter(|stored| stored.folder == folder(self.running)) else { return Ok(None) };
        match self.resume_or_load(&stored).await {
            Ok(offer) => Ok(offer.map(|offer| StoredSession { offer: offer.or(stored.offer), ..stored })),
            Err(error) => {
                // A session that crashes its agent would otherwise fail every later turn of the thread.
                save_session(self.running, None).await?;
                Err(error)
            }
        }
    }

    /// Tries `session/resume` and then `session/load`, since an agent may advertise both and implement only one.
    async fn resume_or_load(
        &self,
        StoredSession { session, folder, .. }: &StoredSession,
    ) -> Result<Option<AvailableModes>, AgentError> {
        if self.capabilities.session_capabilities.resume.is_some() {
            let request = ResumeSessionRequest::new(session.clone(), folder).system_prompt(self.system.clone());
            let request =
                request.additional_directories(self.additional_directories.clone()).meta(session_options::meta());
            if let Some(resumed) = self.try_request(request.mcp_servers(self.tools.clone())).await? {
                return Ok(Some(AvailableModes::of(resumed.modes, resumed.config_options)));
            }
        }
        if !self.capabilities.load_session {
            return Ok(None);
        }
        let request = LoadSessionRequest::new(session.clone(), folder).system_prompt(self.system.clone());
        let request = request.additional_directories(self.additional_directories.clone()).meta(session_options::meta());
        let loaded = self.try_request(request.mcp_servers(self.tools.clone())).await?;
        Ok(loaded.map(|loaded| AvailableModes::of(loaded.modes, loaded.config_options)))
    }

    async fn try_request<R: JsonRpcRequest>(&self, request: R) -> Result<Option<R::Response>, AgentError> {
        match startup_request(self.running, self.handle, request).await {
            Err(AgentError::Declined(_)) => Ok(None),
            answer => answer.map(Some),
        }
    }
}

async fn startup_request<R: JsonRpcRequest>(
    running: &EngineTurn,
    handle: &AgentHandle,
    request: R,
) -> Result<R::Response, AgentError> {
    let answer = with_startup_timeout(&format!("answer {}", request.method()), handle.request(request)).await;
    running.mark_active();
    answer
}

async fn with_startup_timeout<T>(
    what: &str,
    answer: impl Future<Output = Result<T, AgentError>>,
) -> Result<T, AgentError> {
    let timed_out = |_| AgentError::Lost(format!("did not {what} within {} seconds", STARTUP_TIMEOUT.as_secs()));
    timeout(STARTUP_TIMEOUT, answer).await.map_err(timed_out)?
}

async fn recorded_cost(running: &EngineTurn, id: AssignmentId) -> f64 {
    running.assignment_record(id).await.ok().and_then(|record| record.usage?.cost).unwrap_or(0.0)
}

async fn save_session(running: &EngineTurn, stored: Option<&StoredSession>) -> Result<()> {
    let body = stored.and_then(|stored| serde_json::to_string(stored).ok());
    running.checkpoint(Checkpoint { memory: vec![(SESSION_ENTRY, body)], seen: None }).await.map(drop)
}
