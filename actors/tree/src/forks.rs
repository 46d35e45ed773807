//! Forks: the root that one begins.

use serde_json::Value;
use wardroom_core::{outbox::NewRoot, policy::Engine, text, thread};
use wardroom_schema::{
    Person, Refusal, RootId, StepId, TokenId,
    runtime::{Fork, MessageExtras, Mode, NewFork, Origin, Requester, StepKind},
};

use super::TreeTransaction;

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
