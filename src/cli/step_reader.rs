//! Reads steps' content for a replay, and tells content that is rightly absent from content that is damaged.

use std::collections::HashSet;

use serde_json::Value;
use wardroom_core::{
    BodyReader, Fault, Result,
    steps::{RecordedRequest, conversation_field, read_content, read_value},
};
use wardroom_schema::{
    BotId,
    body::BodyRef,
    runtime::{ContentRef, StepKind, StepRecord},
};
use wardroom_tree::Tree;

use super::stream::VerifiedStream;

/// Why a part of a step cannot be shown.
pub enum Absence {
    Withheld,
    ErasedWithRoom,
    Damaged(String),
}

pub struct StepReader {
    bodies: BodyReader,
    /// For what may be an owner's export, the bots whose tool calls it shows. `None` if nothing was withheld.
    shown_bots: Option<HashSet<BotId>>,
}

fn bot_of<'a>(tree: &'a Tree, record: &StepRecord) -> &'a BotId {
    &tree.node(record.step.assignment_id.n).work.assignee.bot
}

impl StepReader {
    /// An export does not say whose it is. But an owner's has only tool calls' content, and all of a bot's or none.
    pub fn new(stream: &VerifiedStream, tree: &Tree) -> Self {
        let bodies = stream.bodies().clone();
        if !stream.is_export() {
            return Self { bodies, shown_bots: None };
        }
        let is_present = |content: ContentRef| bodies.content(&BodyRef::saved(content.digest, content.size)).is_ok();
        let has_content =
            |record: &&StepRecord| [record.input, record.output, record.error].into_iter().flatten().any(is_present);
        let bot_of_call =
            |record: &StepRecord| (record.step.kind == StepKind::Tool).then(|| bot_of(tree, record).clone());
        Self { shown_bots: tree.steps.iter().filter(has_content).map(bot_of_call).collect(), bodies }
    }

    /// A step's input, which for a model bot's request is the body as it was sent.
    pub fn input(&self, tree: &Tree, record: &StepRecord) -> Result<Value, Absence> {
        let read = match record.input {
            Some(input) if record.is_request() => self.request(input).and_then(|request| request.body(&self.bodies)),
            Some(input) => read_value(&self.bodies, input),
            None => self.bodies.read(&record.args),
        };
        read.map_err(|fault| self.absence(tree, record, fault))
    }

    /// A model step's input without the messages that it repeats, and the input before it if that can be read.
    pub fn new_input(&self, tree: &Tree, record: &StepRecord) -> Result<(Value, Option<Value>), Absence> {
        if let Some(input) = record.input.filter(|_| record.is_request()) {
            let read = self.request(input).and_then(|request| {
                let previous = request
                    .previous_content()
                    .map(|previous| self.request(previous)?.into_shortened_body(&self.bodies));
                Ok((request.into_shortened_body(&self.bodies)?, previous.and_then(Result::ok)))
            });
            return read.map_err(|fault| self.absence(tree, record, fault));
        }
        let mut input = self.input(tree, record)?;
        let previous = tree.previous_model_step(record).and_then(|id| self.input(tree, tree.step(id.n)).ok());
        let field = conversation_field(&input);
        let earlier = previous.as_ref().and_then(|previous| previous[field].as_array());
        if let (Some(Value::Array(messages)), Some(earlier)) = (input.get_mut(field), earlier) {
            let repeated = messages.iter().zip(earlier).take_while(|(message, earlier)| message == earlier).count();
            messages.drain(..repeated);
        }
        Ok((input, previous))
    }

    /// For a model bot's request: how many messages the one before had, and how many of those it repeats.
    pub fn kept_messages(&self, record: &StepRecord) -> Option<(usize, usize)> {
        let request = self.request(record.input.filter(|_| record.is_request())?).ok()?;
        Some((self.request(request.previous_content()?).ok()?.message_counts().0, request.message_counts().1))
    }

    /// A step's output or error.
    pub fn value(&self, tree: &Tree, record: &StepRecord, content: Option<ContentRef>) -> Result<Value, Absence> {
        let read = content.map_or(Ok(Value::Null), |content| read_value(&self.bodies, content));
        read.map_err(|fault| self.absence(tree, record, fault))
    }

    fn request(&self, content: ContentRef) -> Result<RecordedRequest> {
        read_content(&self.bodies, content)
    }

    fn absence(&self, tree: &Tree, record: &StepRecord, fault: Fault) -> Absence {
        let is_shown =
            |bots: &HashSet<BotId>| record.step.kind == StepKind::Tool && bots.contains(bot_of(tree, record));
        match fault {
            Fault::Refused(_) if !self.shown_bots.as_ref().is_none_or(is_shown) => Absence::Withheld,
            Fault::Refused(_) if record.room_id.is_some() => Absence::ErasedWithRoom,
            Fault::Refused(_) => Absence::Damaged("a body is missing".into()),
            Fault::Damaged { why, .. } => Absence::Damaged(why),
            Fault::Bug => Absence::Damaged("a body is not of the form that its step needs".into()),
            fault => Absence::Damaged(fault.to_string()),
        }
    }
}
