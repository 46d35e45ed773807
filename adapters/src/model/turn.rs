//! One turn: ask the model, run its calls, and go round until it has an answer or its steps run out.

use std::rc::Rc;

use serde_json::Value;
use tokio::sync::Mutex;
use wardroom_core::Result;
use wardroom_runtime::turns::StepBatch;
use wardroom_schema::{
    BotId,
    runtime::{
        End, Ending, Evidence, HistoryRole, NewCard, Outcome, StepKind, StepRecord, Tool as RuntimeTool, TurnKind,
    },
};
use wardroom_tree::{StepOutcome, StepStart};

use super::{
    ModelEngine, TurnError,
    answer::{Reply, Verdict},
    answer_stream::UntaggedReasoners,
    history::ThreadHistory,
    request_writer::{RequestContent, RequestWriter},
    toolbox::{self, ModelTool},
};
use crate::{
    providers::{CallStage, Endpoint, ModelCall},
    secrets::Redactor,
    turn::{EngineTurn, StepLog, unfinished::CONTINUE_ANSWER},
};

const DEFAULT_MAX_STEPS: u32 = 50;
/// Prose runs to about four bytes a token, and JSON to about three.
const BYTES_PER_TOKEN: usize = 3;
/// Bounds on the history in a request. Below the minimum a prompt loses its meaning, and the maximum bounds a turn's
/// memory.
pub(super) const MIN_HISTORY_BYTES: usize = 2048;
const MAX_HISTORY_BYTES: usize = 4 << 20;
/// How often an answer that reaches the output limit is continued, before the turn fails.
const MAX_CONTINUATIONS: usize = 3;
const EMPTY_ANSWER_REMINDER: &str = "[From Wardroom (runtime) · your answer was empty · information only]\n\n\
    Your answer was empty. If the work is done, reply with your result. Otherwise go on, without redoing your steps.";
/// After one of these tools a turn needs no final text: it waits for its teammates, or has given its result.
const CLOSING_TOOLS: [RuntimeTool; 4] =
    [RuntimeTool::CoordinateBots, RuntimeTool::SubmitWork, RuntimeTool::SubmitReview, RuntimeTool::DecideGoal];

/// What a turn's work borrows, since it must outlast that work being dropped.
pub(super) struct TurnRecord<'a> {
    pub log: &'a StepLog<'a>,
    pub evidence: &'a mut Evidence,
    /// Held from a request to the model until its usage is noted, so that a stopped turn is not dropped in between.
    pub request_lock: &'a Mutex<()>,
}

pub(super) struct ModelTurn<'a> {
    pub running: &'a EngineTurn,
    pub secrets: &'a Redactor,
    pub record: TurnRecord<'a>,
    pub tools: Rc<[ModelTool]>,
    pub history: ThreadHistory,
    pub reply: Reply,
    pub writer: RequestWriter<'a>,
    pub untagged_reasoners: &'a UntaggedReasoners,
    /// How many bytes of history a request may hold. It shrinks if the provider takes less.
    pub capacity: usize,
    /// The capacity that requests record. If it is what the next turn has, that turn keeps to their window.
    pub recorded_capacity: usize,
}

/// What a turn does next.
pub(super) enum Next {
    Ask,
    /// Act on the latest answer, which is this entry if it has one.
    Follow(Option<u64>, Verdict),
}

impl<'a> ModelTurn<'a> {
    pub async fn open(
        running: &'a EngineTurn,
        engine: &'a ModelEngine,
        secrets: &'a Redactor,
        record: TurnRecord<'a>,
    ) -> Result<Self, TurnError> {
        let name = running.turn.model.as_ref().or(running.bot().model.as_ref()).cloned().unwrap_or_default();
        let (name, model) = (running.settings.models.get_key_value(&name))
            .ok_or_else(|| TurnError::Provider(format!("[models.{name}] is no longer in the configuration.")))?;
        let endpoint = Endpoint::new(name, model, &engine.clients).map_err(TurnError::Provider)?;
        let tools: Rc<[_]> = toolbox::gather(running, engine, secrets).await?.into();
        let system = system_prompt(&running.turn.bot, running.turn.instructions.as_deref());
        let content = RequestContent { system, tools: tools.clone(), response_schema: None };
        let writer = RequestWriter::new(endpoint, content, &engine.adjustments);
        let capacity = (model.context - model.answer_tokens()) as usize * BYTES_PER_TOKEN;
        let capacity = capacity.saturating_sub(writer.head.as_str().len()).clamp(MIN_HISTORY_BYTES, MAX_HISTORY_BYTES);
        Ok(Self {
            running,
            secrets,
            record,
            tools,
            history: ThreadHistory::default(),
            reply: Reply::default(),
            writer,
            untagged_reasoners: &engine.untagged_reasoners,
            capacity,
            recorded_capacity: capacity,
        })
    }

    pub async fn run(mut self) -> Result<End, TurnError> {
        let max_answers = self.running.bot().steps.unwrap_or(DEFAULT_MAX_STEPS);
        let mut next = self.start().await?;
        self.history.load_images(self.running.context.runtime.store().bodies())?;
        if matches!(next, Next::Ask) {
            self.show_diff_to_reviewer().await?;
        }
        loop {
            let is_last = self.reply.answers >= max_answers;
            let said = &self.reply.said;
            next = match next {
                Next::Ask if is_last => {
                    return Ok(End::new(Ending::Continue, format!("It used its {max_answers} steps. {said}").trim()));
                }
                Next::Ask => self.ask().await?,
                Next::Follow(_, Verdict::Declined(words)) => {
                    let advice =
                        if self.suspect_parts().is_empty() { "" } else { "Reword the message, or use a new thread. " };
                    let why = format!("The model declined to answer. {advice}{words}");
                    return Ok(End { outcome: Some(Outcome::Refused), ..End::new(Ending::Failed, why.trim()) });
                }
                Next::Follow(_, Verdict::Empty { is_cut: true }) => {
                    let name = self.writer.endpoint.name;
                    return Err(self.failed(&format!(
                        "reached its limit of output before it said anything. Raise max_tokens in [models.{name}]."
                    )));
                }
                Next::Follow(_, Verdict::Empty { .. }) if self.ends_with_closing_tool() => match self.complete().await?
                {
                    Some(end) => return Ok(end),
                    None => Next::Ask,
                },
                Next::Follow(_, Verdict::Empty { .. }) => {
                    let is_first = self.reply.answers == 1 && self.running.turn.kind == TurnKind::First;
                    if is_first || self.reply.empty_answers > 1 {
                        return Err(self.failed("gave an empty answer."));
                    }
                    self.history.push_line(EMPTY_ANSWER_REMINDER);
                    Next::Ask
                }
                Next::Follow(_, Verdict::Cut) => {
                    if self.reply.parts.len() > MAX_CONTINUATIONS || is_last {
                        return Err(self.failed(&format!("reached its limit of output before it had finished: {said}")));
                    }
                    self.history.push_line(CONTINUE_ANSWER);
                    Next::Ask
                }
                Next::Follow(entry, Verdict::Final) => {
                    // A line that came during the last answer gets a step of its own, or else runs next as new work.
                    let unseen = self.record.log.commit(StepBatch::default()).await?.steer;
                    if (is_last || (unseen.is_empty() && entry == Some(self.history.last())))
                        && let Some(end) = self.complete().await?
                    {
                        return Ok(end);
                    }
                    Next::Ask
                }
                Next::Follow(entry, Verdict::Calls(words)) => {
                    let cards = self.run_calls(entry.unwrap_or_default()).await?;
                    if !cards.is_empty() {
                        return Ok(self.park(words, cards).await?);
                    }
                    Next::Ask
                }
            };
        }
    }

    /// Ends the turn on cards. The turn that their answers start must find the history as it is now.
    async fn park(&mut self, said: String, cards: Vec<NewCard>) -> Result<End> {
        self.record_history_changes("history", Value::Null).await?;
        Ok(End { cards: Some(cards), ..End::new(Ending::NeedsInput, said) })
    }

    /// Records the history's latest changes, if there are any, in a step of their own.
    pub(super) async fn record_history_changes(&mut self, name: &str, output: Value) -> Result<()> {
        if self.history.has_unrecorded_changes() {
            let start = StepStart::new(StepKind::Custom, name, Value::Null);
            self.begin_step(start, HistoryRole::Changes, Some(StepOutcome::done(output))).await?;
        }
        Ok(())
    }

    /// Begins the thread's next step. With an `outcome`, it also ends at once.
    pub(super) async fn begin_step(
        &mut self,
        start: StepStart,
        role: HistoryRole,
        outcome: Option<StepOutcome>,
    ) -> Result<StepRecord> {
        let is_call = matches!(role, HistoryRole::Call { .. });
        let remark = if is_call { self.reply.remark.clone() } else { None };
        let start = StepStart { history: Some(self.history.next_place(role)), remark, ..start };
        let record = self.record.log.begin(start, outcome).await?;
        if is_call {
            self.reply.remark = None;
        }
        self.history.recorded();
        Ok(record)
    }

    /// Whether the history ends in a step in which one of `CLOSING_TOOLS` succeeded.
    fn ends_with_closing_tool(&self) -> bool {
        let closes = |call: &ModelCall| {
            matches!(call.stage, CallStage::Done(_)) && CLOSING_TOOLS.iter().any(|tool| tool.as_str() == call.name)
        };
        self.history.step(self.history.last()).is_some_and(|step| step.calls.iter().any(closes))
    }

    pub(super) fn failed(&self, why: &str) -> TurnError {
        TurnError::Provider(format!("The model {} {why}", self.writer.endpoint.name))
    }
}

/// The prompt is the same for every turn of a bot, so that a provider's cache carries over.
pub(super) fn system_prompt(bot: &BotId, instructions: Option<&str>) -> String {
    let preamble = format!(
        "You are @{bot}, a bot in a team. Each message opens with a note in brackets that says whom it is from and with what \
         authority. A reply without a tool call ends your turn, and is your result. After handing work to a teammate, end \
         your turn: you are started again with the results."
    );
    instructions.iter().fold(preamble, |preamble, own| format!("{preamble}\n\n{own}"))
}
