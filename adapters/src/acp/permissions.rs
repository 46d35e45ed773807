//! What an agent may do, and the record of what it did: permission requests, cards, effects and evidence.

use std::collections::BTreeMap;

use agent_client_protocol::v1::{
    Responder,
    schema::{
        PermissionOption, PermissionOptionId, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
        RequestPermissionResponse, SelectedPermissionOutcome, ToolCallId, ToolCallStatus, ToolCallUpdate,
    },
};
use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use serde_json::{Value, json};
use wardroom_core::{Fault, Result, text};
use wardroom_schema::{
    Body, EffectId, Refusal, Text,
    runtime::{Card, CardKind, EffectResult, EffectState, Evidence, Level, Mode, NewCard, NewEffect, ToolSpec},
};

use super::{
    call_log::CallLog,
    call_steps::CallSteps,
    calls::{CallClass, OpenCalls},
    folder, level,
};
use crate::{secrets::Redactor, turn::EngineTurn};

const MAX_LABEL_BYTES: usize = 256;
const MAX_ERRORS: usize = 16;

enum PermissionDecision {
    Allow,
    Ask,
    Refuse,
}

fn decide_permission(class: CallClass, level: Level, mode: Mode) -> PermissionDecision {
    match class {
        CallClass::RuntimeTool | CallClass::Read => PermissionDecision::Allow,
        _ if mode == Mode::Consult => PermissionDecision::Refuse,
        _ if level == Level::Full => PermissionDecision::Allow,
        CallClass::ChangeOfMode => PermissionDecision::Refuse,
        CallClass::Edit if level >= Level::Edits => PermissionDecision::Allow,
        CallClass::Edit | CallClass::Outward => PermissionDecision::Ask,
    }
}

/// A permission request that has no answer yet.
struct PendingPermission {
    call: ToolCallId,
    class: CallClass,
    title: Text,
    /// What the turn's evidence calls it. A title may quote the arguments, which the work's owner may not have seen.
    name_for_owner: Text,
    args: Value,
    /// The effect to begin if the call is outward and is allowed.
    effect: NewEffect,
    options: Vec<PermissionOption>,
    responder: Responder<RequestPermissionResponse>,
}

/// A request's number, and what became of its card.
pub type CardOutcome = (u64, Result<Card>);

pub struct PermissionGate<'a> {
    running: &'a EngineTurn,
    secrets: &'a Redactor,
    runtime_tools: Vec<ToolSpec>,
    calls: OpenCalls,
    log: CallLog,
    steps: CallSteps<'a>,
    waiting: BTreeMap<u64, PendingPermission>,
    cards: FuturesUnordered<LocalBoxFuture<'a, CardOutcome>>,
    next_request_number: u64,
    /// The effect that covers every outward call which the agent makes without asking.
    turn_effect: Option<EffectId>,
    succeeded: u32,
    errors: Vec<Body>,
    /// Whether the last request was turned down.
    pub denied: bool,
    /// Whether the latest status of any call was `completed`.
    pub last_succeeded: bool,
}

impl<'a> PermissionGate<'a> {
    pub fn new(running: &'a EngineTurn, secrets: &'a Redactor) -> Self {
        let (runtime_tools, calls, waiting, cards, errors) = Default::default();
        Self {
            running,
            secrets,
            runtime_tools,
            calls,
            log: CallLog::default(),
            steps: CallSteps::new(running, secrets),
            waiting,
            cards,
            next_request_number: 0,
            turn_effect: None,
            succeeded: 0,
            errors,
            denied: false,
            last_succeeded: false,
        }
    }

    /// Loads the tools and the call log. An agent reports a command after the fact, so a turn that need not ask
    /// permission records its effect before the prompt.
    pub async fn open(&mut self) -> Result<()> {
        self.runtime_tools = self.running.tools().await?;
        self.log = CallLog::load(self.running)?;
        if level(self.running) >= Level::Auto { self.begin_turn_effect().await } else { Ok(()) }
    }

    async fn begin_turn_effect(&mut self) -> Result<()> {
        if self.turn_effect.is_none() && self.running.turn.mode != Mode::Consult {
            // Naming the turn keeps a later one, which is a new act, from being refused as a repeat of this.
            let args = json!({"turn_id": self.running.turn.id, "folder": folder(self.running)});
            self.turn_effect = Some(self.running.begin_effect(NewEffect { label: "agent.turn".into(), args }).await?);
        }
        Ok(())
    }

    pub async fn handle_request(
        &mut self,
        asked: RequestPermissionRequest,
        responder: Responder<RequestPermissionResponse>,
    ) {
        self.last_succeeded = false;
        let call = self.calls.update(asked.tool_call);
        if !call.granted {
            self.log.remove(self.running, &call.report.tool_call_id).await;
        }
        let (label, args) = call.label_and_args();
        let label = text::truncate(&self.secrets.redact(&label).into(), MAX_LABEL_BYTES);
        let title: Text = self.secrets.redact_and_truncate(call.title()).into();
        let step_name = || self.secrets.redact_and_truncate(&call.step_name()).into();
        let request = PendingPermission {
            name_for_owner: if self.running.bot().show_tools { title.clone() } else { step_name() },
            call: call.report.tool_call_id.clone(),
            class: call.class(folder(self.running), &self.runtime_tools),
            title,
            args: self.secrets.redact_json(call.args()),
            effect: NewEffect { label, args: self.secrets.redact_json(args) },
            options: asked.options,
            responder,
        };
        if request.option(PermissionOptionKind::AllowOnce).is_none() {
            return self.refuse(request, "the agent offered no way to allow it just once");
        }
        match decide_permission(request.class, level(self.running), self.running.turn.mode) {
            PermissionDecision::Allow => self.allow(request).await,
            PermissionDecision::Refuse => self.refuse(request, "this turn may not do that"),
            PermissionDecision::Ask => {
                let (title, args) = (request.title.clone().into(), request.args.clone().into());
                let card = self.running.ask_person(NewCard {
                    kind: CardKind::Approval,
                    title,
                    args,
                    choices: Body::default(),
                    tool_call: None,
                });
                let number = self.next_request_number;
                self.next_request_number += 1;
                self.cards.push(card.map(move |card| (number, card)).boxed_local());
                self.waiting.insert(number, PendingPermission { name_for_owner: request.title.clone(), ..request });
            }
        }
    }

    /// Waits for the next card to be decided. Returns `None` at once if no card is open.
    pub async fn next_decided(&mut self) -> Option<CardOutcome> {
        self.cards.next().await
    }

    pub async fn handle_decision(&mut self, (number, card): CardOutcome) {
        let Some(request) = self.waiting.remove(&number) else { return };
        match card.map(|card| card.decision.and_then(|decision| decision.allow)) {
            Ok(Some(true)) => self.allow(request).await,
            Ok(Some(false)) => self.refuse(request, "the person did not allow it"),
            Ok(None) | Err(Fault::Unavailable | Fault::Refused(Refusal::StaleTurn)) => request.answer(None),
            Err(fault) => self.refuse(request, &format!("the person could not be asked: {fault}")),
        }
    }

    async fn allow(&mut self, request: PendingPermission) {
        let mut effect = None;
        if request.class == CallClass::Outward && level(self.running) < Level::Full {
            match self.running.begin_effect(request.effect.clone()).await {
                Ok(begun) => effect = Some(begun),
                Err(fault) => return self.refuse(request, &fault.to_string()),
            }
        }
        let call = self.calls.update(ToolCallUpdate::new(request.call.clone(), Default::default()));
        call.effects.extend(effect);
        (call.granted, self.denied) = (true, false);
        if request.class == CallClass::Outward {
            self.log.record(self.running, self.secrets, call).await;
        }
        request.answer(Some(PermissionOptionKind::AllowOnce));
    }

    fn refuse(&mut self, request: PendingPermission, why: &str) {
        self.calls.drop_refused(&request.call);
        self.note_error(&format!("{}: {why}", request.name_for_owner));
        self.denied = true;
        request.answer(Some(PermissionOptionKind::RejectOnce));
    }

    /// The protocol wants every open request answered once its prompt is cancelled.
    pub fn cancel_pending(&mut self) {
        self.cards.clear();
        for request in std::mem::take(&mut self.waiting).into_values() {
            request.answer(None);
        }
    }

    pub async fn handle_update(&mut self, update: ToolCallUpdate) -> Result<()> {
        let id = update.tool_call_id.clone();
        if let Some(status) = update.fields.status {
            self.last_succeeded = status == ToolCallStatus::Completed;
        }
        let call = self.calls.update(update);
        let status = call.report.status;
        let outward = call.class(folder(self.running), &self.runtime_tools) == CallClass::Outward;
        // The agent's own settings may let a call through at any level. A pending call may still ask permission.
        let unasked = outward && call.effects.is_empty();
        if status == ToolCallStatus::InProgress {
            self.steps.begin(call).await;
        }
        if unasked && status == ToolCallStatus::InProgress {
            self.begin_turn_effect().await?;
        }
        if !outward {
            self.log.remove(self.running, &id).await;
        }
        if !matches!(status, ToolCallStatus::Completed | ToolCallStatus::Failed) {
            if outward && let Some(call) = self.calls.get(&id) {
                self.log.record(self.running, self.secrets, call).await;
            }
            return Ok(());
        }
        let Some(call) = self.calls.end(&id) else {
            self.log.remove(self.running, &id).await;
            return Ok(());
        };
        if unasked {
            self.begin_turn_effect().await?;
        }
        if outward {
            self.log.record(self.running, self.secrets, &call).await;
        }
        if status == ToolCallStatus::Failed {
            let error = self.secrets.redact(call.result().as_deref().unwrap_or("failed"));
            let tool = if self.running.bot().show_tools { call.title().into() } else { call.step_name() };
            let noted = self.running.tool_error_for_owner(&tool, &error);
            self.note_error(noted.whole());
        } else {
            self.succeeded = self.succeeded.saturating_add(1);
        }
        self.steps.end(&call).await
    }

    fn note_error(&mut self, error: &str) {
        if self.errors.len() == MAX_ERRORS {
            self.errors.remove(0);
        }
        self.errors.push(self.secrets.redact_and_truncate(error).into());
    }

    /// Whether a request waits for its card, or for that card's decision to be read.
    pub fn is_asking(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn has_running_calls(&self) -> bool {
        self.calls.any_running()
    }

    /// Returns the turn's evidence. `answered` says whether the agent finished its prompt and all its calls. If not,
    /// the turn's effect stays unreported, and the runtime marks it uncertain.
    pub async fn close(self, answered: bool) -> Evidence {
        if answered && let Some(effect) = self.turn_effect {
            self.running.report_effect(effect, EffectResult { result: EffectState::Accepted, why: None }).await.ok();
        }
        Evidence { ok_tool_calls: Some(self.succeeded), errors: self.errors }
    }
}

impl PendingPermission {
    fn option(&self, kind: PermissionOptionKind) -> Option<PermissionOptionId> {
        self.options.iter().find(|option| option.kind == kind).map(|option| option.option_id.clone())
    }

    /// Answers the request. An "always" option is never chosen, since it would outlast this card and this level.
    fn answer(self, kind: Option<PermissionOptionKind>) {
        let outcome = kind.and_then(|kind| self.option(kind)).map_or(RequestPermissionOutcome::Cancelled, |option| {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option))
        });
        self.responder.respond(RequestPermissionResponse::new(outcome)).ok();
    }
}
