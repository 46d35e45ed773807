//! One turn: ask the model, run its calls, and go round until it has an answer or its steps run out.

use std::rc::Rc;

use serde_json::json;
use tokio::sync::Mutex;
use wardroom_core::{
    Fault, Result,
    text::{MAX_RESULT_BYTES, truncate},
};
use wardroom_schema::runtime::{End, Ending, Evidence, NewCard, Outcome, Tool as RuntimeTool, TurnKind};

use super::{
    ModelEngine, TurnError,
    entry::{HistoryEntry, PromptEntry},
    history::ThreadHistory,
    request,
    toolbox::{self, ModelTool},
    window::ContextWindow,
    with_heartbeat,
};
use crate::{
    providers::{
        CallStage, Endpoint, FinishReason, ModelAnswer, ModelCall, ModelRequest, ModelStep, ProviderError, Retries,
        strip_reasoning,
    },
    secrets::Redactor,
    turn::{EngineTurn, unfinished::CONTINUE_ANSWER},
};

const DEFAULT_MAX_STEPS: u32 = 50;
/// Prose runs to about four bytes a token, and JSON to about three.
const BYTES_PER_TOKEN: usize = 3;
/// Bounds on the history in a request. Below the minimum a prompt loses its meaning, and the maximum bounds a thread's
/// size on disk.
const MIN_HISTORY_BYTES: usize = 2048;
const MAX_HISTORY_BYTES: usize = 4 << 20;
/// How often an answer that reaches the output limit is continued, before the turn fails.
const MAX_CONTINUATIONS: usize = 3;
const EMPTY_ANSWER_REMINDER: &str = "[From Wardroom (runtime) · your answer was empty · information only]\n\n\
    Your answer was empty. If the work is done, reply with your result. Otherwise go on, without redoing your steps.";
/// After one of these tools a turn needs no final text: it waits for its teammates, or has given its result.
const CLOSING_TOOLS: [RuntimeTool; 4] =
    [RuntimeTool::CoordinateBots, RuntimeTool::SubmitWork, RuntimeTool::SubmitReview, RuntimeTool::DecideGoal];
const BROKEN_ARGUMENTS: &str =
    "Not run: its arguments did not arrive as one whole JSON object. Send it again, shorter if need be.";

pub(super) struct ModelTurn<'a> {
    pub running: &'a EngineTurn,
    pub secrets: &'a Redactor,
    pub evidence: &'a mut Evidence,
    pub tools: Rc<[ModelTool]>,
    pub history: ThreadHistory,
    /// Held from a request to the model until its usage is counted, so that a stopped turn is not dropped in between.
    request_lock: &'a Mutex<()>,
    endpoint: Endpoint<'a>,
    system: String,
    /// How many bytes of history a request may hold.
    capacity: usize,
    /// The provider rejected an optional field, so requests omit them all.
    plain: bool,
}

impl<'a> ModelTurn<'a> {
    pub async fn open(
        running: &'a EngineTurn,
        engine: &ModelEngine,
        secrets: &'a Redactor,
        evidence: &'a mut Evidence,
        request_lock: &'a Mutex<()>,
    ) -> Result<Self, TurnError> {
        let name = running.turn.model.as_ref().or(running.bot().model.as_ref()).cloned().unwrap_or_default();
        let (name, model) = (running.settings.models.get_key_value(&name))
            .ok_or_else(|| TurnError::Provider(format!("[models.{name}] is no longer in the configuration.")))?;
        let endpoint = Endpoint::new(name, model, &engine.clients).map_err(TurnError::Provider)?;
        let tools = toolbox::gather(running, engine).await?;
        let system = system_prompt(running);
        let listed = tools.iter().map(|ModelTool { definition: tool, .. }| {
            json!([tool.name, tool.description, tool.schema]).to_string().len()
        });
        let capacity = (model.context - model.answer_tokens()) as usize * BYTES_PER_TOKEN;
        let capacity =
            capacity.saturating_sub(system.len() + listed.sum::<usize>()).clamp(MIN_HISTORY_BYTES, MAX_HISTORY_BYTES);
        let mut history = ThreadHistory::load(running)?;
        history.mark_ended(running).await?;
        Ok(Self {
            running,
            secrets,
            evidence,
            tools: tools.into(),
            history,
            request_lock,
            endpoint,
            system,
            capacity,
            plain: false,
        })
    }

    pub async fn run(mut self) -> Result<End, TurnError> {
        let cards = self.begin_or_resume().await?;
        if !cards.is_empty() {
            return Ok(parked(String::new(), cards));
        }
        let steps = self.running.bot().steps.unwrap_or(DEFAULT_MAX_STEPS);
        let mut said = String::new();
        // The parts of an answer that the limit of output has cut so far.
        let mut parts = Vec::<String>::new();
        let mut reminded = false;
        for taken in 1..=steps {
            let answer = self.next_answer().await?;
            let finish = answer.finish.clone();
            let part = strip_reasoning(&answer.text).to_owned();
            let is_silent = part.trim().is_empty();
            let words = parts.concat() + &part;
            let is_cut = finish == FinishReason::Length && answer.calls.is_empty();
            if is_cut {
                parts.push(part);
            } else if !is_silent && let Some(last) = parts.last_mut() {
                // If calls follow, the words after them are a new paragraph.
                last.extend([part.trim_end(), "\n\n"]);
            }
            let step = self.step_of(answer);
            if finish == FinishReason::Refused {
                let why = format!("The model declined to answer. {}", step.text);
                return Ok(End { outcome: Some(Outcome::Refused), ..End::new(Ending::Failed, why.trim()) });
            }
            if is_silent && step.calls.is_empty() {
                if is_cut {
                    return Err(self.failed("reached its limit of output before it said anything."));
                }
                if self.ends_with_closing_tool() {
                    return Ok(End::new(Ending::Completed, said));
                }
                if reminded || taken == 1 && self.running.turn.kind == TurnKind::First {
                    return Err(self.failed("gave an empty answer."));
                }
                reminded = true;
                self.history.push(HistoryEntry::Line(EMPTY_ANSWER_REMINDER.into()));
                continue;
            }
            if !is_silent {
                said = self.secrets.redact(words.trim());
            }
            let n = self.history.push(HistoryEntry::Step(step.clone()));
            let unseen = self.history.save(self.running).await?;
            if is_cut {
                if parts.len() > MAX_CONTINUATIONS || taken == steps {
                    return Err(self.failed(&format!("reached its limit of output before it had finished: {said}")));
                }
                self.history.push(HistoryEntry::Line(CONTINUE_ANSWER.into()));
                continue;
            }
            if step.calls.is_empty() {
                // A line that came during the last answer gets a step of its own, or else runs next as new work.
                if unseen.is_empty() || taken == steps {
                    return Ok(End::new(Ending::Completed, said));
                }
                parts.clear();
            }
            let text =
                if is_silent { String::new() } else { truncate(&said.as_str().into(), MAX_RESULT_BYTES).to_string() };
            let cards = self.run_calls(n, step).await?;
            if !cards.is_empty() {
                return Ok(parked(text, cards));
            }
        }
        Ok(End::new(Ending::Continue, format!("It used its {steps} steps. {said}").trim()))
    }

    /// Adds the turn's envelope to the history, and resumes the step that parked on the cards which the turn carries.
    async fn begin_or_resume(&mut self) -> Result<Vec<NewCard>> {
        let turn = &self.running.turn;
        let prompt = HistoryEntry::Prompt(PromptEntry {
            text: self.secrets.redact(turn.envelope.whole()),
            open: Some(turn.assignment_id),
        });
        let latest = self.history.steps().find(|(_, step)| step.assignment == turn.assignment_id);
        let carried =
            |step: &ModelStep| step.has_waiting_calls() && turn.decided.iter().any(|card| card.id.n > step.after_card);
        let Some((n, step)) = latest.filter(|(_, step)| carried(step)).map(|(n, step)| (n, step.clone())) else {
            self.history.push(prompt);
            return Ok(Vec::new());
        };
        if n != self.history.last() {
            // Other work has used the thread meanwhile. The step moves past it, so that its results are read last.
            self.history.push(prompt);
            self.history.remove(n);
            let n = self.history.push(HistoryEntry::Step(step.clone()));
            self.history.save(self.running).await?;
            return self.run_calls(n, step).await;
        }
        let cards = self.run_calls(n, step).await?;
        // The calls' results say what was decided. The envelope is needed only for any other news.
        if !turn.settled.is_empty() || !turn.asked.is_empty() {
            self.history.push(prompt);
            self.history.save(self.running).await?;
        }
        Ok(cards)
    }

    /// Whether the history ends in a step in which one of `CLOSING_TOOLS` succeeded.
    fn ends_with_closing_tool(&self) -> bool {
        let closes = |call: &ModelCall| {
            matches!(call.stage, CallStage::Done(_)) && CLOSING_TOOLS.iter().any(|tool| tool.as_str() == call.name)
        };
        self.history.steps().next().is_some_and(|(n, step)| n == self.history.last() && step.calls.iter().any(closes))
    }

    fn failed(&self, why: &str) -> TurnError {
        TurnError::Provider(format!("The model {} {why}", self.endpoint.name))
    }

    async fn next_answer(&mut self) -> Result<ModelAnswer, TurnError> {
        let running = self.running;
        let mut retries = Retries::of(self.endpoint.model);
        self.history.trim(self.capacity);
        loop {
            let lines = self.history.save(running).await?;
            if !lines.is_empty() {
                self.history.push_steering(lines);
                continue;
            }
            let source = self.endpoint.source();
            let window = ContextWindow::of(self.history.entries(), self.capacity, (!self.plain).then_some(&source));
            let tools: Vec<_> = self.tools.iter().map(|tool| &tool.definition).collect();
            let request = ModelRequest {
                system: &self.system,
                tools: &tools,
                messages: &window.messages,
                response_schema: None,
                plain: self.plain,
            };
            let request_guard = self.request_lock.lock().await;
            let (answer, usage) = request::send(running, &self.endpoint, &request, running.over()).await;
            if let Some(usage) = usage {
                running.count_usage(usage).await?;
            }
            drop(request_guard);
            let why = match answer {
                Ok(answer) => {
                    // Trim only now, when a reduced capacity is known to have fixed the overflow.
                    self.history.trim(self.capacity);
                    return Ok(answer);
                }
                Err(ProviderError::ContextOverflow(_)) if window.size.min(self.capacity) > MIN_HISTORY_BYTES => {
                    self.capacity = (window.size.min(self.capacity) / 2).max(MIN_HISTORY_BYTES);
                    continue;
                }
                Err(ProviderError::UnsupportedOption(_)) if !self.plain => {
                    self.plain = true;
                    continue;
                }
                Err(ProviderError::Retryable { why, after }) => match retries.next_delay(after) {
                    Ok(pause) => {
                        // A provider's error may quote the prompt, so the log goes without its words.
                        tracing::warn!(root = %running.turn.root_id, model = %self.endpoint.name, ?pause, "trying again");
                        with_heartbeat(running, tokio::time::sleep(pause)).await;
                        continue;
                    }
                    Err(given_up) => format!("{given_up}: {why}"),
                },
                Err(ProviderError::ContextOverflow(why)) => {
                    format!("has no room for the bot's instructions, tools and request: {why}")
                }
                Err(ProviderError::UnsupportedOption(why) | ProviderError::Permanent(why)) => format!("failed: {why}"),
                Err(ProviderError::Abandoned) => return Err(Fault::Unavailable.into()),
            };
            return Err(self.failed(&why));
        }
    }

    fn step_of(&mut self, answer: ModelAnswer) -> ModelStep {
        let turn = &self.running.turn;
        let mut calls = Vec::new();
        for requested in answer.calls {
            let name = self.secrets.redact(&requested.name);
            let (args, stage) = match requested.complete_args(&answer.finish) {
                Some(args) => (args, CallStage::Waiting),
                None => (json!({}), self.finalize_result(&name, CallStage::Failed(BROKEN_ARGUMENTS.into()))),
            };
            calls.push(ModelCall {
                id: self.secrets.redact(&requested.id),
                name,
                args: self.secrets.redact_json(args),
                attached: self.secrets.redact_json(requested.attached),
                card: None,
                stage,
            });
        }
        ModelStep {
            assignment: turn.assignment_id,
            after_card: turn.decided.iter().map(|card| card.id.n).max().unwrap_or(0),
            source: self.endpoint.source(),
            text: truncate(&self.secrets.redact(answer.text.trim()).into(), MAX_RESULT_BYTES).to_string(),
            attached: self.secrets.redact_json(answer.attached),
            calls,
        }
    }
}

fn parked(said: String, cards: Vec<NewCard>) -> End {
    End { cards: Some(cards), ..End::new(Ending::NeedsInput, said) }
}

/// The prompt is the same for every turn of a bot, so that a provider's cache carries over.
fn system_prompt(running: &EngineTurn) -> String {
    let preamble = format!(
        "You are @{}, a bot in a team. Each message opens with a note in brackets that says whom it is from and with what \
         authority. A reply without a tool call ends your turn, and is your result. After handing work to a teammate, end \
         your turn: you are started again with the results.",
        running.turn.bot
    );
    running.turn.instructions.iter().fold(preamble, |preamble, own| format!("{preamble}\n\n{own}"))
}
