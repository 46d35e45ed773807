//! How a tree handles a message addressed to one of its existing assignments.

use wardroom_schema::{
    AssignmentId, BotId, CardId, Refusal, Text,
    runtime::{Card, Decision, Delivery, Line, Origin, Receipt, Speaker},
};

use super::{Node, Rules};

/// A message for work that already exists. That work's tree alone decides what becomes of it.
#[derive(Clone, Debug)]
pub struct Errand {
    pub target: AssignmentId,
    pub bot: BotId,
    pub line: Line,
    pub intent: Intent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intent {
    /// The sender named the work whose question it answers. The message is refused if there is no such question.
    Answer,
    /// A Chief answers in the person's place: this card, or else the latest question.
    ForPerson(Option<CardId>),
    /// An answer if the work has an open question, a steering line if it is running, and otherwise not delivered.
    Into,
}

pub(super) enum Taken {
    Answer(u32),
    Steer,
    Repeat(Delivery),
}

impl Errand {
    pub fn new(target: AssignmentId, bot: BotId, from: Speaker, origin: Origin, text: Text, intent: Intent) -> Self {
        Self { target, bot, line: Line { from, origin, text }, intent }
    }
}

impl Rules<'_, '_> {
    /// Delivers a message to its assignment. Returns `None` if the message came too late.
    pub fn receive(&mut self, errand: &Errand) -> Result<Option<Receipt>, Refusal> {
        let n = errand.target.n;
        let Some(taken) = self.taken(errand)? else { return Ok(None) };
        let (delivery, duplicate) = match taken {
            Taken::Answer(card) => {
                self.decide(card, errand.line.from.clone(), Decision::in_words(errand.line.text.clone()));
                (Delivery::Answer, false)
            }
            Taken::Steer => {
                self.steer(n, errand.line.clone());
                (Delivery::Steer, false)
            }
            Taken::Repeat(delivery) => (delivery, true),
        };
        Ok(Some(self.receipt(n, delivery, duplicate)))
    }

    pub(super) fn taken(&self, Errand { target, bot, line, intent }: &Errand) -> Result<Option<Taken>, Refusal> {
        let node = self.find(*target).ok().filter(|_| line.origin.mixes_with(&self.origin) || line.from.is_person());
        let node = node.ok_or(Refusal::NotFound { what: "assignment" })?;
        if node.work.assignee.bot != *bot {
            let asker = &node.work.assignee.bot;
            return Err(Refusal::invalid(format!(
                "that assignment is {asker}'s; put {asker:?} in bot_ids to answer it"
            )));
        }
        if matches!(line.from, Speaker::Bot { assignment_id, .. } if assignment_id == *target) {
            return Err(Refusal::invalid("that is your own question; wait for someone else to answer it"));
        }
        let answerable = |card: &&Card| !card.person_only || line.from.is_person();
        let meant = |card: CardId| !matches!(intent, Intent::ForPerson(Some(named)) if *named != card);
        if let Some(card) = self.questions(target.n).filter(|card| meant(card.id)).filter(answerable).last() {
            return Ok(Some(Taken::Answer(card.id.n)));
        }
        let mut open = node.open_cards.iter().map(|&n| CardId { root: self.id, n });
        match intent {
            Intent::Answer | Intent::ForPerson(_) if open.any(meant) => Err(Refusal::PersonOnly),
            Intent::Answer | Intent::ForPerson(_) => Err(Refusal::QuestionClosed),
            Intent::Into => {
                Ok(self.repeats(node, line).map(Taken::Repeat).or(self.takes_line(node, line).then_some(Taken::Steer)))
            }
        }
    }

    /// Detects a duplicate message, as sent by a turn that is rerun. A person's repeats are deliberate,
    /// and never count.
    fn repeats(&self, node: &Node, line: &Line) -> Option<Delivery> {
        if line.from.is_person() {
            return None;
        }
        if node.lines.iter().any(|&earlier| self.line(earlier).line == *line) {
            return Some(Delivery::Steer);
        }
        let last = self.cards.iter().rev().map(|raised| &raised.card).find(|card| card.assignment_id == node.id)?;
        let same = last.decided_by.as_ref() == Some(&line.from) && last.decision.as_ref()?.words() == Some(&line.text);
        same.then_some(Delivery::Answer)
    }
}
