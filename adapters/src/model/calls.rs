//! Running a step's calls: which need a card, and which are effects because they act outward. Each is a step.
//!
//! A turn never waits on a card. It parks, and the turn that the answer starts resumes the same step. So a card
//! survives any number of restarts, and the call that runs is the one that the person saw.

use serde_json::{Value, json};
use wardroom_core::{
    Fault, Result,
    text::{MAX_MESSAGE_BYTES, MAX_NOTE_BYTES, check_json, truncate},
};
use wardroom_schema::{
    Body, Refusal, Text,
    runtime::{
        Card, CardKind, Decision, EffectResult, EffectState, HistoryRole, Level, Mode, NewCard, Speaker, StepKind,
        StepState, Tool as RuntimeTool,
    },
};
use wardroom_tree::{MAX_STEP_NAME_BYTES, StepOutcome, StepStart, text::defuse};

use super::{
    answer::RecordedResult,
    page_tools,
    toolbox::{AskPersonArgs, McpTool, ModelTool, ToolSource, find_tool, sanitize_name},
    turn::ModelTurn,
    with_heartbeat,
};
use crate::{
    mcp::{Class, McpCallOutcome, call_meta},
    providers::{CallStage, Image, ModelCall, ModelStep},
};

/// The runtime's limit on cards raised at once. Further calls get their cards in the next round.
const MAX_CARDS: usize = 16;

const NO_SUCH_TOOL: &str = "there is no tool with this name.";
const BROKEN_ARGUMENTS: &str =
    "its arguments did not arrive as one whole JSON object. Send it again, shorter if need be.";

/// This engine has no reviewer of its own, so `auto` allows no more than `edits`.
fn needs_card(class: Class, level: Level) -> bool {
    match class {
        Class::Read => false,
        Class::Edit => level == Level::Ask,
        Class::Outward => level != Level::Full,
    }
}

fn not_run(why: impl std::fmt::Display) -> CallStage {
    CallStage::Failed(format!("Not run: {why}"))
}

/// One call of an answer, as its step records it.
struct CallStep {
    entry: u64,
    index: usize,
    call_id: Option<Text>,
    /// The name by which people know its tool.
    name: Text,
    args: Value,
    /// The card that decided it, and who allowed it.
    card: Option<u32>,
    allowed_by: Option<Text>,
}

impl CallStep {
    fn start(&self) -> StepStart {
        StepStart::new(StepKind::Tool, self.name.clone(), self.args.clone())
    }

    fn role(&self) -> HistoryRole {
        let (call_id, allowed_by) = (self.call_id.clone(), self.allowed_by.clone());
        HistoryRole::Call { entry: self.entry, index: self.index, call_id, card: self.card, allowed_by }
    }
}

impl<'a> ModelTurn<'a> {
    /// Runs the waiting calls of entry `n` in order, up to the first that needs the person. Returns the cards to raise.
    pub(super) async fn run_calls(&mut self, n: u64) -> Result<Vec<NewCard>> {
        let tools = self.tools.clone();
        let mut cards = Vec::new();
        for index in 0.. {
            let Some((step, call)) = self.history.step(n).and_then(|step| Some((step, step.calls.get(index)?))) else {
                break;
            };
            if call.stage != CallStage::Waiting {
                continue;
            }
            let mut recorded = self.call_step(n, index, call);
            let kind = find_tool(&tools, &call.name).map(|tool| &tool.kind);
            let result = match kind.map(|kind| (kind, self.card_for(kind, step, call))) {
                _ if call.is_broken => not_run(BROKEN_ARGUMENTS),
                None => not_run(NO_SUCH_TOOL),
                Some((_, Err(why))) => not_run(why),
                Some((_, Ok(card))) if !cards.is_empty() => {
                    // A later call may depend on an earlier one, so it waits too. Its card goes out with the first.
                    if cards.len() < MAX_CARDS {
                        cards.extend(card);
                    }
                    continue;
                }
                Some((kind, Ok(None))) => {
                    self.run_call(kind, recorded).await?;
                    continue;
                }
                Some((kind, Ok(Some(card)))) => {
                    let Some(decided) = self.unused_cards(step).find(|decided| is_for(decided, &card)) else {
                        cards.push(card);
                        continue;
                    };
                    recorded.card = Some(decided.id.n);
                    let who = decided.decided_by.as_ref().map_or("The person", Speaker::name);
                    match (card.kind, &decided.decision) {
                        _ if card.tool_call.is_some() => page_tools::result(decided),
                        (CardKind::Question, _) => CallStage::Done(answer(decided)),
                        (_, Some(Decision { allow: Some(true), .. })) => {
                            self.run_call(kind, CallStep { allowed_by: Some(who.into()), ..recorded }).await?;
                            continue;
                        }
                        _ => not_run(format!("{who} denied this call. Do not try for the same end by other means.")),
                    }
                }
            };
            self.record_without_running(recorded, result).await?;
        }
        Ok(cards)
    }

    fn call_step(&self, entry: u64, index: usize, call: &ModelCall) -> CallStep {
        let name = find_tool(&self.tools, &call.name).map_or_else(|| sanitize_name(&call.name), ModelTool::label);
        let call_id = (1..=MAX_STEP_NAME_BYTES).contains(&call.id.len()).then(|| call.id.as_str().into());
        CallStep { entry, index, call_id, name: name.into(), args: call.args.clone(), card: None, allowed_by: None }
    }

    /// Records the result that a fork was given for a call.
    pub(super) async fn take_given_result(&mut self, entry: u64, index: usize, result: String) -> Result<()> {
        let call = self.history.step(entry).and_then(|step| step.calls.get(index)).ok_or(Fault::Bug)?;
        let call = self.call_step(entry, index, call);
        let outcome = self.take_result(&call, CallStage::Done(result));
        self.begin_step(StepStart { given: true, ..call.start() }, call.role(), Some(outcome)).await.map(drop)
    }

    /// Whether a call changes nothing, so that it can be made again when its turn was cut during it.
    pub(super) fn is_safe_to_repeat(&self, entry: u64, index: usize) -> bool {
        let Some(call) = self.history.step(entry).and_then(|step| step.calls.get(index)) else { return false };
        match find_tool(&self.tools, &call.name).map(|tool| &tool.kind) {
            Some(ToolSource::Mcp(tool)) => tool.class == Class::Read,
            Some(ToolSource::Workspace(_, tool)) => tool.only_reads(),
            Some(ToolSource::Runtime) => call.name.parse().is_ok_and(RuntimeTool::is_safe_to_repeat),
            Some(ToolSource::AskPerson | ToolSource::Page) | None => false,
        }
    }

    /// The card that a call must have before it runs, or why it cannot run at all.
    fn card_for(&self, kind: &ToolSource, step: &ModelStep, call: &ModelCall) -> Result<Option<NewCard>, String> {
        let turn = &self.running.turn;
        let card = match kind {
            // A workspace is the unit's own clone, which its bots were asked to work in.
            ToolSource::Runtime | ToolSource::Workspace(..) => return Ok(None),
            ToolSource::AskPerson => AskPersonArgs::card(&call.args)?,
            ToolSource::Page => page_tools::card(call),
            ToolSource::Mcp(tool) if tool.class != Class::Read && turn.mode == Mode::Consult => {
                return Err(Refusal::ConsultOnly.to_string());
            }
            ToolSource::Mcp(tool) => {
                let title = format!("Call {}", tool.label()).into();
                let card = NewCard {
                    kind: CardKind::Approval,
                    title,
                    args: call.args.clone().into(),
                    choices: Body::default(),
                    tool_call: None,
                };
                // A denial stands even if a reload has since given the tool a milder class.
                if !needs_card(tool.class, self.running.level())
                    && !self.unused_cards(step).any(|decided| is_for(decided, &card))
                {
                    return Ok(None);
                }
                card
            }
        };
        check_json("what a card shows", &call.args, MAX_MESSAGE_BYTES).map_err(|refusal| refusal.to_string())?;
        Ok(Some(card))
    }

    /// The cards that were decided for this step and that none of its calls has used, in the order in which they were raised.
    pub(super) fn unused_cards(&self, step: &ModelStep) -> std::vec::IntoIter<&'a Card> {
        let mut cards: Vec<_> = self.running.turn.decided.iter().filter(|card| card.id.n > step.after_card).collect();
        cards.retain(|card| step.calls.iter().all(|call| call.card != Some(card.id.n)));
        cards.sort_by_key(|card| card.id.n);
        cards.into_iter()
    }

    async fn record_without_running(&mut self, call: CallStep, result: CallStage) -> Result<()> {
        let outcome = self.take_result(&call, result);
        self.begin_step(call.start(), call.role(), Some(outcome)).await.map(drop)
    }

    async fn run_call(&mut self, kind: &ToolSource, call: CallStep) -> Result<()> {
        if let ToolSource::Mcp(tool) = kind {
            return self.call_mcp(tool, call).await;
        }
        if let ToolSource::Workspace(workspace, tool) = kind {
            let _delays_stop = if tool.only_reads() { None } else { Some(self.running.delay_stop().await) };
            let id = self.begin_step(call.start(), call.role(), None).await?.step.id;
            let result = self.call_workspace(workspace, *tool, &call.args).await;
            let text = self.show_workspace_text(result.result());
            let outcome = self.take_shown_result(&call, &result, text, Vec::new());
            self.record.log.end(id, outcome);
            return Ok(());
        }
        if let Some(why) = self.submission_refusal(&call.name, &call.args).await? {
            return self.record_without_running(call, not_run(why)).await;
        }
        let running = self.running;
        let _delays_stop = running.delay_stop().await;
        let id = self.begin_step(call.start(), call.role(), None).await?.step.id;
        let result = match running.call_tool(&call.name, call.args.clone()).await {
            Ok(answer) if answer["ok"] == Value::Bool(false) => CallStage::Failed(answer.to_string()),
            Ok(answer) => CallStage::Done(answer.to_string()),
            Err(fault) => refusal_as_result(fault)?,
        };
        let outcome = self.take_result(&call, result);
        self.record.log.end(id, outcome);
        Ok(())
    }

    async fn call_mcp(&mut self, tool: &McpTool, call: CallStep) -> Result<()> {
        let (running, log) = (self.running, self.record.log);
        if !tool.server.is_connected() {
            // Starting a server may take long, and what has finished must not wait for that.
            log.flush().await?;
        }
        let connection = match with_heartbeat(running, tool.server.connection()).await {
            Ok(connection) => connection,
            Err(why) => return self.record_without_running(call, not_run(why)).await,
        };
        let _delays_stop = if tool.class == Class::Read { None } else { Some(running.delay_stop().await) };
        // Its step uses up the call's card, so that a turn which continues does not make an allowed edit twice.
        let start = StepStart { outward: tool.class == Class::Outward, ..call.start() };
        let id = match self.begin_step(start, call.role(), None).await {
            Ok(record) => record.step.id,
            Err(fault) => return self.record_without_running(call, refusal_as_result(fault)?).await,
        };
        let meta = call_meta(&running.turn, id);
        let answered =
            with_heartbeat(running, tool.server.call(&connection, &tool.name, &call.args, meta, self.secrets)).await;
        let mut shown_images = Vec::new();
        let is_in_doubt = matches!(answered, McpCallOutcome::Uncertain(_)) && tool.class != Class::Read;
        let (result, why, stage) = match answered {
            McpCallOutcome::Answered { text, images, failed: false } => {
                shown_images.extend(
                    images
                        .into_iter()
                        .map(|image| Image { media_type: image.media_type.into(), base64: image.base64.into() }),
                );
                (EffectState::Accepted, None, CallStage::Done(text))
            }
            // A tool can fail after it has acted, and newer SDKs report a malformed output in this way.
            McpCallOutcome::Answered { text, failed: true, .. } => {
                let doubt = if tool.class == Class::Read { "" } else { ", and may have acted before it" };
                let stage = CallStage::Failed(format!("The tool reported an error{doubt}: {text}"));
                (EffectState::Uncertain, Some("The tool reported an error, and may have acted before it."), stage)
            }
            McpCallOutcome::Refused(why) => {
                (EffectState::Refused, Some("It was turned away, and not run."), not_run(why))
            }
            McpCallOutcome::Uncertain(why) => {
                let why = if is_in_doubt { format!("This call may or may not have run: {why}") } else { why };
                (EffectState::Uncertain, Some("No result came, so it may or may not have run."), CallStage::Failed(why))
            }
        };
        let mut outcome = self.take_shown_result(&call, &stage, self.show_text(&stage), shown_images);
        if is_in_doubt {
            outcome.state = StepState::Uncertain;
        }
        // The work's owner reads an effect, and so it has the tool's own words only if they may be shown.
        let shown = outcome.error.as_ref().filter(|_| running.bot().show_tools);
        let why = shown.map(|error| truncate(error, MAX_NOTE_BYTES)).or(why.map(Into::into));
        log.end(id, StepOutcome { effect: Some(EffectResult { result, why }), ..outcome });
        Ok(())
    }

    fn take_result(&mut self, call: &CallStep, stage: CallStage) -> StepOutcome {
        self.take_shown_result(call, &stage, self.show_text(&stage), Vec::new())
    }

    /// A result as the model may read it: with no keys, and nothing that passes for the runtime's note.
    fn show_text(&self, stage: &CallStage) -> String {
        defuse(&self.secrets.redact(stage.result()))
    }

    /// Adds a call's result to the history and the evidence, with `text` for its words.
    fn take_shown_result(
        &mut self,
        call: &CallStep,
        stage: &CallStage,
        text: String,
        images: Vec<Image>,
    ) -> StepOutcome {
        let text = truncate(&text.into(), MAX_MESSAGE_BYTES);
        let is_done = matches!(stage, CallStage::Done(_));
        self.count_as_evidence(&call.name, is_done, &text);
        if let Some(entry) = self.history.call_mut(call.entry, call.index) {
            let stage = if is_done { CallStage::Done(text.to_string()) } else { CallStage::Failed(text.to_string()) };
            (entry.stage, entry.card) = (stage.allowed_by(call.allowed_by.as_deref()), call.card);
            entry.images.clone_from(&images);
        }
        if is_done {
            StepOutcome::done(json!(RecordedResult::new(text.to_string(), images)))
        } else {
            StepOutcome::failed(text)
        }
    }

    pub(super) fn count_as_evidence(&mut self, tool: &str, is_done: bool, result: &str) {
        let evidence = &mut *self.record.evidence;
        if is_done {
            *evidence.ok_tool_calls.get_or_insert(0) += 1;
        } else if [NO_SUCH_TOOL, BROKEN_ARGUMENTS].iter().any(|why| not_run(why).result() == result) {
            // These quote nothing.
            evidence.errors.push(format!("{tool}: {result}").into());
        } else {
            evidence.errors.push(self.running.tool_error_for_owner(tool, result));
        }
    }
}

fn is_for(decided: &Card, card: &NewCard) -> bool {
    decided.kind == card.kind && decided.title == card.title && decided.args == card.args
}

fn answer(card: &Card) -> String {
    let words = card.decision.as_ref().and_then(Decision::words).unwrap_or_default().whole().clone();
    match &card.decided_by {
        Some(Speaker::Person { name }) => format!("{name} answered: {words}"),
        Some(Speaker::Default) | None => "Nobody answered. Choose for yourself, and say so.".into(),
        Some(other) => format!("{}, who is not the person, answered: {words}", other.name()),
    }
}

/// A refusal is the call's result, unless it says that the turn is over.
fn refusal_as_result(fault: Fault) -> Result<CallStage> {
    match fault {
        Fault::Refused(refusal) if refusal != Refusal::StaleTurn => Ok(not_run(refusal)),
        fault => Err(fault),
    }
}
