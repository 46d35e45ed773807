//! Running a step's calls: which need a card, and which are begun and reported as effects because they act outward.
//!
//! A turn never waits on a card. It parks, and the turn that the answer starts resumes the same step. So a card
//! survives any number of restarts, and the call that runs is the one that the person saw.

use serde_json::Value;
use wardroom_core::{
    Fault, Result,
    text::{MAX_MESSAGE_BYTES, check_json, truncate},
};
use wardroom_schema::{
    Body, EffectId, Refusal,
    runtime::{Card, CardKind, Decision, EffectResult, EffectState, Level, Mode, NewCard, NewEffect, Speaker},
};
use wardroom_tree::text::defuse;

use super::{
    entry::HistoryEntry,
    steps::ModelTurn,
    toolbox::{AskPersonArgs, McpTool, ToolSource},
    with_heartbeat,
};
use crate::{
    mcp::{Class, McpCallOutcome},
    providers::{CallStage, ModelCall, ModelStep},
};

/// The runtime's limit on cards raised at once. Further calls get their cards in the next round.
const MAX_CARDS: usize = 16;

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

impl<'a> ModelTurn<'a> {
    /// Runs the waiting calls of entry `n` in order, up to the first that needs the person. Returns the cards to raise.
    pub(super) async fn run_calls(&mut self, n: u64, mut step: ModelStep) -> Result<Vec<NewCard>> {
        let tools = self.tools.clone();
        let mut cards = Vec::new();
        for index in 0..step.calls.len() {
            let call = &step.calls[index];
            if call.stage != CallStage::Waiting {
                continue;
            }
            let kind = tools.iter().find(|tool| tool.definition.name == call.name).map(|tool| &tool.kind);
            let stage = match kind.map(|kind| (kind, self.card_for(kind, &step, call))) {
                None => not_run(format!("there is no tool named {:?}.", call.name)),
                Some((_, Err(why))) => not_run(why),
                Some((_, Ok(card))) if !cards.is_empty() => {
                    // A later call may depend on an earlier one, so it waits too. Its card goes out with the first.
                    if cards.len() < MAX_CARDS {
                        cards.extend(card);
                    }
                    continue;
                }
                Some((kind, Ok(None))) => self.run_call(kind, n, &mut step, index).await?,
                Some((kind, Ok(Some(card)))) => {
                    let Some(decided) = self.unused_cards(&step).find(|decided| is_for(decided, &card)) else {
                        cards.push(card);
                        continue;
                    };
                    step.calls[index].card = Some(decided.id.n);
                    let who = decided.decided_by.as_ref().map_or("The person", Speaker::name);
                    match (card.kind, &decided.decision) {
                        (CardKind::Question, _) => CallStage::Done(answer(decided)),
                        (_, Some(Decision { allow: Some(true), .. })) => self
                            .run_call(kind, n, &mut step, index)
                            .await?
                            .prefixed_with(&format!("({who} allowed this call.)")),
                        _ => not_run(format!("{who} denied this call. Do not try for the same end by other means.")),
                    }
                }
            };
            step.calls[index].stage = self.finalize_result(&step.calls[index].name, stage);
            self.save_step(n, &step).await?;
        }
        Ok(cards)
    }

    /// The card that a call must have before it runs, or why it cannot run at all.
    fn card_for(&self, kind: &ToolSource, step: &ModelStep, call: &ModelCall) -> Result<Option<NewCard>, String> {
        let turn = &self.running.turn;
        let card = match kind {
            ToolSource::Runtime => return Ok(None),
            ToolSource::AskPerson => AskPersonArgs::card(&call.args)?,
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
                };
                // A denial stands even if a reload has since given the tool a milder class.
                if !needs_card(tool.class, turn.level) && !self.unused_cards(step).any(|decided| is_for(decided, &card))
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

    async fn run_call(&mut self, kind: &ToolSource, n: u64, step: &mut ModelStep, index: usize) -> Result<CallStage> {
        if let ToolSource::Mcp(tool) = kind {
            return self.call_mcp(tool, n, step, index).await;
        }
        step.calls[index].stage = CallStage::Begun;
        self.save_step(n, step).await?;
        let ModelCall { name, args, .. } = &step.calls[index];
        match self.running.call_tool(name, args.clone()).await {
            Ok(answer) if answer["ok"] == Value::Bool(false) => Ok(CallStage::Failed(answer.to_string())),
            Ok(answer) => Ok(CallStage::Done(answer.to_string())),
            Err(fault) => refusal_as_result(fault),
        }
    }

    async fn call_mcp(&mut self, tool: &McpTool, n: u64, step: &mut ModelStep, index: usize) -> Result<CallStage> {
        let running = self.running;
        let args = step.calls[index].args.clone();
        let connection = match with_heartbeat(running, tool.server.connection()).await {
            Ok(connection) => connection,
            Err(why) => return Ok(not_run(why)),
        };
        let mut effect = None;
        if tool.class == Class::Outward {
            match running.begin_effect(NewEffect { label: tool.label().into(), args: args.clone() }).await {
                Ok(begun) => effect = Some(begun),
                Err(fault) => return refusal_as_result(fault),
            }
        }
        // Saving this uses up the call's card, so that a rerun does not make an allowed edit twice.
        step.calls[index].stage = CallStage::Begun;
        if let Err(fault) = self.save_step(n, step).await {
            self.report_effect(effect, EffectState::Refused, Some("Its turn stopped before the call was sent."))
                .await?;
            return Err(fault);
        }
        let (state, stage) = match with_heartbeat(running, tool.server.call(&connection, &tool.name, &args)).await {
            McpCallOutcome::Answered { text, failed: false } => (EffectState::Accepted, CallStage::Done(text)),
            // A tool can fail after it has acted, and newer SDKs report a malformed output in this way.
            McpCallOutcome::Answered { text, failed: true } => {
                let doubt = if tool.class == Class::Read { "" } else { ", and may have acted before it" };
                (EffectState::Uncertain, CallStage::Failed(format!("The tool reported an error{doubt}: {text}")))
            }
            McpCallOutcome::Refused(why) => (EffectState::Refused, not_run(why)),
            McpCallOutcome::Uncertain(why) if tool.class == Class::Read => {
                (EffectState::Uncertain, CallStage::Failed(why))
            }
            McpCallOutcome::Uncertain(why) => {
                (EffectState::Uncertain, CallStage::Failed(format!("This call may or may not have run: {why}")))
            }
        };
        self.report_effect(effect, state, (!matches!(stage, CallStage::Done(_))).then(|| stage.result())).await?;
        Ok(stage)
    }

    async fn report_effect(&self, effect: Option<EffectId>, result: EffectState, why: Option<&str>) -> Result<()> {
        let Some(effect) = effect else { return Ok(()) };
        let why = why.map(|why| self.secrets.redact_and_truncate(why).into());
        self.running.report_effect(effect, EffectResult { result, why }).await
    }

    async fn save_step(&mut self, n: u64, step: &ModelStep) -> Result<()> {
        self.history.put(n, HistoryEntry::Step(step.clone()));
        self.history.save(self.running).await.map(drop)
    }

    /// Counts a result as evidence, then redacts, defuses and truncates it for storage.
    pub(super) fn finalize_result(&mut self, tool: &str, stage: CallStage) -> CallStage {
        let text = truncate(&defuse(&self.secrets.redact(stage.result())).into(), MAX_MESSAGE_BYTES).to_string();
        self.running.mark_active();
        if matches!(stage, CallStage::Done(_)) {
            *self.evidence.ok_tool_calls.get_or_insert(0) += 1;
            CallStage::Done(text)
        } else {
            self.evidence.errors.push(self.secrets.redact_and_truncate(&format!("{tool}: {text}")).into());
            CallStage::Failed(text)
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
