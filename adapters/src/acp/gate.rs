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
    EffectId, Refusal, Text,
    runtime::{Card, CardKind, EffectResult, EffectState, Evidence, Level, Mode, NewCard, NewEffect, ToolSpec},
};

use super::{
    call_log::CallLog,
    calls::{Calls, Class},
    folder, level,
};
use crate::{secrets::Secrets, turn::Running};

const LONGEST_LABEL: usize = 256;
const MOST_ERRORS: usize = 16;

enum Ruling {
    Allow,
    Ask,
    Refuse,
}

fn rule(class: Class, level: Level, mode: Mode) -> Ruling {
    match class {
        Class::Ours | Class::Read => Ruling::Allow,
        _ if mode == Mode::Consult => Ruling::Refuse,
        _ if level == Level::Full => Ruling::Allow,
        Class::ChangeOfMode => Ruling::Refuse,
        Class::Edit if level >= Level::Edits => Ruling::Allow,
        Class::Edit | Class::Outward => Ruling::Ask,
    }
}

/// A permission request that has no answer yet.
struct Request {
    call: ToolCallId,
    class: Class,
    title: Text,
    args: Value,
    /// The effect to begin if the call is outward and is allowed.
    effect: NewEffect,
    options: Vec<PermissionOption>,
    responder: Responder<RequestPermissionResponse>,
}

/// A request's number, and what became of its card.
pub type Decided = (u64, Result<Card>);

pub struct Gate<'a> {
    running: &'a Running,
    secrets: &'a Secrets,
    ours: Vec<ToolSpec>,
    calls: Calls,
    log: CallLog,
    waiting: BTreeMap<u64, Request>,
    cards: FuturesUnordered<LocalBoxFuture<'a, Decided>>,
    asked: u64,
    /// The effect that covers every outward call which the agent makes without asking.
    unasked: Option<EffectId>,
    succeeded: u32,
    errors: Vec<Text>,
    /// Whether the last request was turned down.
    pub denied: bool,
    /// Whether the latest status of any call was `completed`.
    pub last_succeeded: bool,
}

impl<'a> Gate<'a> {
    pub fn new(running: &'a Running, secrets: &'a Secrets) -> Self {
        let (ours, calls, waiting, cards, errors) = Default::default();
        Self {
            running,
            secrets,
            ours,
            calls,
            log: CallLog::default(),
            waiting,
            cards,
            asked: 0,
            unasked: None,
            succeeded: 0,
            errors,
            denied: false,
            last_succeeded: false,
        }
    }

    /// Loads the tools and the call log. An agent reports a command after the fact, so a turn that need not ask
    /// permission records its effect before the prompt.
    pub async fn open(&mut self) -> Result<()> {
        self.ours = self.running.tools().await?;
        self.log = CallLog::load(self.running)?;
        if level(self.running) >= Level::Auto { self.cover_unasked().await } else { Ok(()) }
    }

    async fn cover_unasked(&mut self) -> Result<()> {
        if self.unasked.is_none() && self.running.turn.mode != Mode::Consult {
            // Naming the turn keeps a later one, which is a new act, from being refused as a repeat of this.
            let args = json!({"turn_id": self.running.turn.id, "folder": folder(self.running)});
            self.unasked = Some(self.running.begin_effect(NewEffect { label: "agent.turn".into(), args }).await?);
        }
        Ok(())
    }

    pub async fn request(&mut self, asked: RequestPermissionRequest, responder: Responder<RequestPermissionResponse>) {
        self.last_succeeded = false;
        let call = self.calls.update(asked.tool_call);
        if !call.granted {
            self.log.forget(self.running, &call.report.tool_call_id).await;
        }
        let (label, args) = call.action();
        let label = text::cut(&self.secrets.blank(&label).into(), LONGEST_LABEL);
        let request = Request {
            call: call.report.tool_call_id.clone(),
            class: call.class(folder(self.running), &self.ours),
            title: self.secrets.quote(call.title()).into(),
            args: self.secrets.blank_json(call.args()),
            effect: NewEffect { label, args: self.secrets.blank_json(args) },
            options: asked.options,
            responder,
        };
        if request.option(PermissionOptionKind::AllowOnce).is_none() {
            return self.refuse(request, "the agent offered no way to allow it just once");
        }
        match rule(request.class, level(self.running), self.running.turn.mode) {
            Ruling::Allow => self.allow(request).await,
            Ruling::Refuse => self.refuse(request, "this turn may not do that"),
            Ruling::Ask => {
                let (title, args) = (request.title.clone(), request.args.clone());
                let card = self.running.ask(NewCard { kind: CardKind::Approval, title, args, choices: Vec::new() });
                let number = self.asked;
                self.asked += 1;
                self.cards.push(card.map(move |card| (number, card)).boxed_local());
                self.waiting.insert(number, request);
            }
        }
    }

    /// Waits for the next card to be decided. Returns `None` at once if no card is open.
    pub async fn next_decided(&mut self) -> Option<Decided> {
        self.cards.next().await
    }

    pub async fn decided(&mut self, (number, card): Decided) {
        let Some(request) = self.waiting.remove(&number) else { return };
        match card.map(|card| card.decision.and_then(|decision| decision.allow)) {
            Ok(Some(true)) => self.allow(request).await,
            Ok(Some(false)) => self.refuse(request, "the person did not allow it"),
            Ok(None) | Err(Fault::Unavailable | Fault::Refused(Refusal::StaleTurn)) => request.answer(None),
            Err(fault) => self.refuse(request, &format!("the person could not be asked: {fault}")),
        }
    }

    async fn allow(&mut self, request: Request) {
        let mut effect = None;
        if request.class == Class::Outward && level(self.running) < Level::Full {
            match self.running.begin_effect(request.effect.clone()).await {
                Ok(begun) => effect = Some(begun),
                Err(fault) => return self.refuse(request, &fault.to_string()),
            }
        }
        let call = self.calls.update(ToolCallUpdate::new(request.call.clone(), Default::default()));
        call.effects.extend(effect);
        (call.granted, self.denied) = (true, false);
        if request.class == Class::Outward {
            self.log.record(self.running, self.secrets, call).await;
        }
        request.answer(Some(PermissionOptionKind::AllowOnce));
    }

    fn refuse(&mut self, request: Request, why: &str) {
        self.calls.drop_refused(&request.call);
        self.note_error(&format!("{}: {why}", request.title));
        self.denied = true;
        request.answer(Some(PermissionOptionKind::RejectOnce));
    }

    /// The protocol wants every open request answered once its prompt is cancelled.
    pub fn withdraw(&mut self) {
        self.cards.clear();
        for request in std::mem::take(&mut self.waiting).into_values() {
            request.answer(None);
        }
    }

    pub async fn observe(&mut self, update: ToolCallUpdate) -> Result<()> {
        let id = update.tool_call_id.clone();
        if let Some(status) = update.fields.status {
            self.last_succeeded = status == ToolCallStatus::Completed;
        }
        let call = self.calls.update(update);
        let status = call.report.status;
        let outward = call.class(folder(self.running), &self.ours) == Class::Outward;
        // The agent's own settings may let a call through at any level. A pending call may still ask permission.
        let unasked = outward && call.effects.is_empty();
        if unasked && status == ToolCallStatus::InProgress {
            self.cover_unasked().await?;
        }
        if !outward {
            self.log.forget(self.running, &id).await;
        }
        if !matches!(status, ToolCallStatus::Completed | ToolCallStatus::Failed) {
            if outward && let Some(call) = self.calls.get(&id) {
                self.log.record(self.running, self.secrets, call).await;
            }
            return Ok(());
        }
        let Some(call) = self.calls.end(&id) else {
            self.log.forget(self.running, &id).await;
            return Ok(());
        };
        if unasked {
            self.cover_unasked().await?;
        }
        if outward {
            self.log.record(self.running, self.secrets, &call).await;
        }
        let failed = status == ToolCallStatus::Failed;
        if failed {
            self.note_error(&call.error());
        } else {
            self.succeeded = self.succeeded.saturating_add(1);
        }
        for &effect in &call.effects {
            // A command that fails has still run.
            let why = failed.then(|| "The agent reports that it ran and failed.".into());
            self.running.report_effect(effect, EffectResult { result: EffectState::Accepted, why }).await?;
        }
        Ok(())
    }

    fn note_error(&mut self, error: &str) {
        if self.errors.len() == MOST_ERRORS {
            self.errors.remove(0);
        }
        self.errors.push(self.secrets.quote(error).into());
    }

    pub fn busy(&self) -> bool {
        self.calls.any_running()
    }

    /// Returns the turn's evidence. `answered` says whether the agent finished its prompt and all its calls. If not,
    /// the turn's effect stays unreported, and the runtime marks it uncertain.
    pub async fn close(self, answered: bool) -> Evidence {
        if answered && let Some(effect) = self.unasked {
            self.running.report_effect(effect, EffectResult { result: EffectState::Accepted, why: None }).await.ok();
        }
        Evidence { ok_tool_calls: Some(self.succeeded), errors: self.errors }
    }
}

impl Request {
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
