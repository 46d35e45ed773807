//! Forks: the root that one begins, and the approval that its workers need before they act outward.

use serde_json::Value;
use wardroom_core::{outbox::NewRoot, policy::Engine, text, thread};
use wardroom_schema::{
    Body, CardId, Person, Refusal, RootId, StepId, TokenId, TurnId,
    runtime::{
        CardKind, EffectState, Fork, MessageExtras, Mode, NewCard, NewEffect, NewFork, Origin, Requester, StepKind,
    },
};

use super::{TreeTransaction, effects::action_digest};

impl TreeTransaction<'_, '_> {
    /// The root `id`, forked from a step of this tree. It is the operator's, so the source's owner never sees it.
    pub fn fork_root(
        &self,
        step_id: StepId,
        fork: NewFork,
        id: RootId,
        by: Option<TokenId>,
    ) -> Result<NewRoot, Refusal> {
        let NewFork { output, instructions, model } = fork;
        let record = self.find_step(step_id)?;
        if !record.step.forkable {
            let why =
                "only a model bot's steps, and those that a worker sent under a key, have a history to start from";
            return Err(Refusal::NotForkable { why });
        }
        let work = &self.node(record.step.assignment_id.n).work;
        let engine = if record.history.is_some() { Engine::Model } else { Engine::Worker };
        if self.policy.bot(&work.assignee.bot)?.engine != engine {
            return Err(Refusal::NotForkable { why: "its bot now has another engine" });
        }
        if let Some(model) = model.as_ref().filter(|model| !self.policy.models.contains_key(*model)) {
            let known = self.policy.models.keys().map(|name| &**name).collect::<Vec<_>>().join(", ");
            return Err(Refusal::invalid(format!("there is no [models.{model}]; choose one of: {known}")));
        }
        if engine == Engine::Model && record.step.kind == StepKind::Model {
            check_answer(&output)?;
        }
        text::check_json("a fork's output", &output, text::MAX_STEP_CONTENT_BYTES)?;
        text::check_size("instructions", instructions.as_deref().unwrap_or_default(), text::MAX_MESSAGE_BYTES)?;

        let origin = Origin { fork: Some(id), ..Origin::new(self.origin.lineage.clone(), Person::operator(), by) };
        let requester = Requester::Person { name: Person::operator() };
        let assignee = thread::opened_by(&work.assignee.bot, id.assignment());
        Ok(NewRoot {
            mode: if work.mode == Mode::Consult { Mode::Consult } else { Mode::Work },
            done_when: work.done_when.clone(),
            fork: Some(Box::new(Fork { step_id, output: output.into(), instructions })),
            model,
            extras: work.extras.as_ref().and_then(|extras| {
                MessageExtras { thread_name: None, ..self.read_extras(extras) }.for_another_attempt()
            }),
            ..NewRoot::new(origin, requester, assignee, self.draft.read(&work.brief))
        })
    }

    /// In a fork, the card that must be decided before a worker may begin this effect. It is raised here if need be.
    ///
    /// The server's own engines ask by themselves, since no work in a fork has a level that spares them from it.
    pub fn ask_approval(&mut self, turn: TurnId, effect: &NewEffect) -> Result<Option<CardId>, Refusal> {
        let node = self.running_assignment(turn)?;
        if self.origin.fork.is_none() {
            return Ok(None);
        }
        let action = self.check_effect(turn, effect)?;
        let title = Body::from(format!("Call {}", effect.label));
        let cards = self.cards.iter().map(|raised| &raised.card).filter(|card| {
            card.assignment_id == node.id
                && card.kind == CardKind::Approval
                && card.title == title
                && (card.state.awaits_answer() || card.decision.is_some())
                && action_digest(&effect.label, &self.draft.read(&card.args)) == action
        });
        // Each approval covers one call.
        let calls = node.effects.iter().map(|&number| self.effect(number));
        let used = calls.filter(|call| call.state != EffectState::Refused && self.action_of(call) == action).count();
        match cards.map(|card| (card.id, card.decision.as_ref().and_then(|decision| decision.allow))).nth(used) {
            Some((_, Some(true))) => Ok(None),
            Some((_, Some(false))) => Err(Refusal::not_allowed("the operator denied this call; go on without it")),
            Some((open, None)) => Ok(Some(open)),
            None => {
                let args = effect.args.clone().into();
                let card = NewCard { kind: CardKind::Approval, title, args, choices: Body::default(), tool_call: None };
                Ok(Some(self.raise_in_turn(turn, card)?.id))
            }
        }
    }
}

/// Checks what a model is to be taken to have answered: nothing, a text, or an output such as a model step shows.
fn check_answer(output: &Value) -> Result<(), Refusal> {
    let is_call = |call: &Value| call["name"].is_string() && call.get("args").is_none_or(Value::is_object);
    let is_answer = match output {
        Value::Null | Value::String(_) => true,
        Value::Object(fields) => {
            let (text, calls) = (fields.get("text"), fields.get("calls"));
            text.or(calls).is_some()
                && text.is_none_or(Value::is_string)
                && calls.is_none_or(|calls| calls.as_array().is_some_and(|calls| calls.iter().all(is_call)))
        }
        Value::Bool(_) | Value::Number(_) | Value::Array(_) => false,
    };
    if is_answer {
        Ok(())
    } else {
        Err(Refusal::invalid("a model's output is a text, or {text, calls: [{name, args}]}"))
    }
}
