//! How a tree handles a message addressed to one of its existing assignments.

use wardroom_schema::{
    AssignmentId, BotId, CardId, Refusal, Text,
    runtime::{Card, Decision, Delivery, Line, MessageExtras, Metadata, Origin, Receipt, Speaker},
};

use super::{Node, TreeTransaction};

/// A message for work that already exists. That work's tree alone decides what becomes of it.
#[derive(Clone, Debug)]
pub struct CrossTreeMessage {
    pub target: AssignmentId,
    pub(crate) bot: BotId,
    pub(crate) line: Line,
    pub(crate) intent: CrossTreeIntent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CrossTreeIntent {
    /// The sender named the work whose question it answers. The message is refused if there is no such question.
    Answer,
    /// A Chief answers in the person's place: this card, or else the latest question.
    ForPerson(Option<CardId>),
    /// An answer if the work has an open question, a steering line if it is running, and otherwise not delivered.
    Into,
}

pub(crate) enum MessageHandling {
    Answer(u32),
    Steer,
    Repeat(Delivery),
}

impl CrossTreeMessage {
    pub fn new(
        target: AssignmentId,
        bot: BotId,
        from: Speaker,
        origin: Origin,
        text: Text,
        intent: CrossTreeIntent,
    ) -> Self {
        Self { target, bot, line: Line::new(from, origin, text.into()), intent }
    }

    pub fn with_metadata(mut self, metadata: Option<Metadata>) -> Self {
        self.line.metadata = metadata;
        self
    }

    pub fn with_extras(mut self, extras: Option<Box<MessageExtras>>) -> Self {
        self.line.extras = extras;
        self
    }
}

impl TreeTransaction<'_, '_> {
    /// Delivers a message to its assignment. Returns `None` if the message came too late.
    pub fn receive_message(&mut self, message: &CrossTreeMessage) -> Result<Option<Receipt>, Refusal> {
        let n = message.target.n;
        let handling = self.classify_message(message)?;
        if message.line.from.is_person() {
            self.abandon_page_calls(n, &message.line.from);
        }
        let Some(handling) = handling else { return Ok(None) };
        let (delivery, duplicate) = match handling {
            MessageHandling::Answer(card) => {
                let Line { from, text, extras, .. } = message.line.clone();
                self.decide_card_with(card, from, Decision::in_words(text), extras);
                (Delivery::Answer, false)
            }
            MessageHandling::Steer => {
                self.steer(n, message.line.clone());
                (Delivery::Steer, false)
            }
            MessageHandling::Repeat(delivery) => (delivery, true),
        };
        Ok(Some(self.receipt(n, delivery, duplicate)))
    }

    pub(crate) fn classify_message(
        &self,
        CrossTreeMessage { target, bot, line, intent }: &CrossTreeMessage,
    ) -> Result<Option<MessageHandling>, Refusal> {
        if !line.origin.has_same_audience(&self.origin) && !line.from.is_person() {
            return Err(Refusal::NotFound { what: "assignment" });
        }
        let node = self.find(*target)?;
        if node.work.assignee.bot != *bot {
            let asker = &node.work.assignee.bot;
            return Err(Refusal::invalid(format!(
                "that assignment is {asker}'s; put {asker:?} in bot_ids to answer it"
            )));
        }
        if matches!(line.from, Speaker::Bot { assignment_id, .. } if assignment_id == *target) {
            return Err(Refusal::invalid("that is your own question; wait for someone else to answer it"));
        }
        if line.extras.as_ref().is_some_and(|extras| !self.can_take_extras(node, extras)) {
            return Ok(None);
        }
        let answerable = |card: &&Card| !card.person_only || line.from.is_person();
        let is_addressed = |card: CardId| !matches!(intent, CrossTreeIntent::ForPerson(Some(named)) if *named != card);
        if let Some(card) = self.questions(target.n).filter(|card| is_addressed(card.id)).filter(answerable).last() {
            return Ok(Some(MessageHandling::Answer(card.id.n)));
        }
        let mut open = node.open_cards.iter().map(|&n| CardId { root: self.id, n });
        match intent {
            CrossTreeIntent::Answer | CrossTreeIntent::ForPerson(_) if open.any(is_addressed) => {
                Err(Refusal::PersonOnly)
            }
            CrossTreeIntent::Answer | CrossTreeIntent::ForPerson(_) => Err(Refusal::QuestionClosed),
            CrossTreeIntent::Into => Ok(self
                .duplicate_delivery(node, line)
                .map(MessageHandling::Repeat)
                .or(self.accepts_line(node, line).then_some(MessageHandling::Steer))),
        }
    }

    /// Detects a duplicate message, as sent by a turn that is rerun. A person's repeats are deliberate,
    /// and never count.
    fn duplicate_delivery(&self, node: &Node, line: &Line) -> Option<Delivery> {
        if line.from.is_person() {
            return None;
        }
        let mut line = line.clone();
        line.text.store_if_long(&self.origin.person);
        if node.lines.iter().any(|&earlier| self.line(earlier).line == line) {
            return Some(Delivery::Steer);
        }
        let last = self.cards.iter().rev().map(|raised| &raised.card).find(|card| card.assignment_id == node.id)?;
        let mut words = last.decision.as_ref()?.words()?;
        words.store_if_long(&self.origin.person);
        let same = last.decided_by.as_ref() == Some(&line.from) && words == line.text;
        same.then_some(Delivery::Answer)
    }
}
