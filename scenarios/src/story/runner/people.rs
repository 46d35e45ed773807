//! The steps of those who ask for work: people, routines, webhooks and external runtimes.

use serde_json::{Value, json};
use wardroom_core::{outbox::NewRoot, thread};
use wardroom_schema::{
    BotId, Text,
    runtime::{self, Acknowledge, Decision, EffectResult, EffectState, Lineage, Message, Mode, Origin, Requester, Via},
};

use super::play::{StoryRunner, StoryStepResult};
use crate::story::{fields::parse, script::BeginStep};

impl StoryRunner {
    pub async fn message(&self, by: Option<String>, to: BotId, text: Text, thread: Option<String>) -> StoryStepResult {
        Ok(json!(
            self.services
                .trees
                .message(
                    &self.caller(by)?,
                    to,
                    Message { text, thread, ..Message::default() },
                    self.no_idempotency_key()
                )
                .await?
        ))
    }

    pub async fn begin(&self, step: BeginStep) -> StoryStepResult {
        let id = self.services.trees.new_root_id();
        let origin = self.caller(step.by)?.origin().map_err(|why| why.to_string())?;
        let outsiders = [(Via::Webhook, step.webhook), (Via::Guest, step.guest), (Via::Api, step.api)];
        let mut lineages = outsiders
            .into_iter()
            .filter_map(|(via, name)| Some(Lineage::Outside { via, name: name? }))
            .chain(step.routine.map(|name| Lineage::Routine { name }));
        let origin = Origin { lineage: lineages.next().unwrap_or(origin.lineage), ..origin };
        if lineages.next().is_some() {
            return Err("work begins with one of routine, webhook, guest and api".into());
        }
        let requester = match (step.from_bot, origin.lineage.clone()) {
            (Some(bot), _) => {
                Requester::Bot { thread_id: thread::standing(&bot, &origin).thread_id, bot, chief: false }
            }
            (None, Lineage::Person) => Requester::Person { name: origin.person.clone() },
            (None, Lineage::Routine { name }) => Requester::RoutineRun { routine: name, run_id: id.to_string().into() },
            (None, Lineage::Outside { via, name }) => Requester::Outside { via, name },
        };
        let assignee = if step.new_thread {
            thread::opened_by(&step.to, id.assignment())
        } else {
            thread::standing(&step.to, &origin)
        };
        let root = NewRoot {
            mode: step.mode.unwrap_or(Mode::Work),
            done_when: step.done_when,
            goal_run_id: step.goal_run,
            ..NewRoot::new(origin, requester, assignee, step.begin)
        };
        Ok(json!(self.services.trees.begin_tree(id, root, self.no_idempotency_key()).await?))
    }

    pub async fn answer(
        &self,
        by: Option<String>,
        label: &str,
        text: Text,
        question_id: Option<String>,
    ) -> StoryStepResult {
        let id = self.labels.assignment(label)?;
        let answer = runtime::Answer { text, question_id };
        self.json(&self.services.trees.answer(&self.caller(by)?, id, answer, self.no_idempotency_key()).await?)
    }

    pub async fn decide(&self, by: Option<String>, label: &str, decision: Decision) -> StoryStepResult {
        self.json(
            &self
                .services
                .trees
                .act_on_card(&self.caller(by)?, self.labels.card(label)?.id, decision, self.no_idempotency_key())
                .await?,
        )
    }

    pub async fn resolve(
        &self,
        by: Option<String>,
        label: &str,
        result: EffectState,
        why: Option<Text>,
    ) -> StoryStepResult {
        let id = self.labels.effect(label)?.id;
        self.json(&self.services.trees.resolve_effect(&self.caller(by)?, id, EffectResult { result, why }).await?)
    }

    pub async fn job(&self, by: String, args: Value) -> StoryStepResult {
        Ok(json!(self.services.jobs.job(&self.caller(Some(by))?, parse(args)?, self.no_idempotency_key()).await?))
    }

    pub async fn inbox(&mut self, reader: String) -> StoryStepResult {
        let items = self.services.jobs.inbox(&self.caller(Some(reader.clone()))?, None).await?.items;
        let answer = self.json(&items)?;
        self.last_inbox.insert(reader, items);
        Ok(answer)
    }

    /// Acknowledges what the runtime last read, or as much of it as is `of` one assignment.
    pub async fn acknowledge(&self, reader: String, of: Option<String>) -> StoryStepResult {
        let of = of.map(|label| self.labels.assignment(&label)).transpose()?;
        let read = self.last_inbox.get(&reader).ok_or(format!("{reader} has not read its inbox"))?;
        let ids = read.iter().filter(|item| of.is_none_or(|of| of == item.assignment_id)).map(|item| item.id).collect();
        Ok(json!(self.services.jobs.acknowledge(&self.caller(Some(reader))?, Acknowledge { ids }).await?))
    }
}
