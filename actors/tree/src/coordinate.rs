//! A message from one assignment to its teammates: new work, a repeat, an answer, or a line into work under way.

use std::collections::{BTreeMap, BTreeSet};

use wardroom_core::{text, thread, thread::ThreadFacts};
use wardroom_schema::{
    AssignmentId, Body, BotId, Refusal, Text,
    runtime::{Assignee, Coordinate, Delivery, Line, Mode, Receipt, Reply, ReplyChoice, Speaker, ThreadChoice, Work},
};

use super::{CrossTreeIntent, CrossTreeMessage, Node, TreeTransaction, cross_tree::MessageHandling};

const MAX_TEAMMATES_PER_CALL: usize = 16;

/// One call of `coordinate_bots`.
#[derive(Clone, Debug)]
pub struct HandOff {
    pub args: Coordinate,
    pub thread: Option<ThreadChoice>,
    /// What the journal knows of the thread that the call names by id.
    pub named_thread: Option<ThreadFacts>,
    /// The model on which `start_thread` asks for its work to run.
    pub model: Option<Text>,
    /// Other trees' receipts for this call's cross-tree messages. `None` means that the message came too late,
    /// and becomes new work.
    pub delivered: BTreeMap<BotId, Option<Receipt>>,
}

pub enum CoordinateOutcome {
    Done(Vec<Receipt>),
    /// Nothing was emitted. Deliver these messages to their trees, then call again.
    Elsewhere(Vec<(BotId, CrossTreeMessage)>),
}

enum DeliveryPlan {
    Known(Receipt),
    Here(CrossTreeMessage),
    Elsewhere(CrossTreeMessage),
    New(Work),
}

impl HandOff {
    pub fn new(mut args: Coordinate) -> Result<Self, Refusal> {
        if args.bot_ids.len() > MAX_TEAMMATES_PER_CALL {
            return Err(Refusal::TooManyBots { limit: MAX_TEAMMATES_PER_CALL });
        }
        let mut seen = BTreeSet::new();
        args.bot_ids.retain(|bot| seen.insert(bot.clone()));
        if args.bot_ids.is_empty() {
            return Err(Refusal::invalid("bot_ids is empty; name at least one teammate from list_bots"));
        }
        text::check_message(&args.message)?;
        for (what, note) in [("reason", &mut args.reason), ("done_when", &mut args.done_when)] {
            *note = note.take().filter(|note| !note.trim().is_empty());
            text::check_size(what, note.as_deref().unwrap_or_default(), text::MAX_NOTE_BYTES)?;
        }
        let consult = args.consult == Some(true);
        if consult && args.reply == Some(ReplyChoice::None) {
            return Err(Refusal::invalid(
                "a consultation always brings its answer back; leave out either consult or reply",
            ));
        }
        if args.answers.is_some() && (consult || args.bot_ids.len() > 1) {
            return Err(Refusal::invalid(
                "an answer goes to the one teammate that asked, and is no consultation; send it by itself",
            ));
        }
        if args.room_id.is_some() && (args.thread.is_some() || args.answers.is_some()) {
            return Err(Refusal::invalid(
                "work goes either into a room or into a thread; leave out `thread` and `answers`",
            ));
        }
        let thread = args.thread.as_deref().map(str::parse).transpose().map_err(|_| Refusal::UnknownThread)?;
        Ok(Self { args, thread, named_thread: None, model: None, delivered: BTreeMap::new() })
    }

    fn mode(&self) -> Mode {
        match (self.args.consult, self.args.reply) {
            (Some(true), _) => Mode::Consult,
            (_, Some(ReplyChoice::None)) => Mode::Notify,
            (_, Some(ReplyChoice::Resume) | None) => Mode::Work,
        }
    }
}

impl TreeTransaction<'_, '_> {
    /// Handles a `coordinate_bots` call, which succeeds for all its teammates or is refused as a whole.
    pub fn coordinate(&mut self, sender: u32, call: &HandOff) -> Result<CoordinateOutcome, Refusal> {
        if self.node(sender).work.mode == Mode::Consult && call.mode() != Mode::Consult {
            return Err(Refusal::ConsultOnly);
        }
        let words = self.body_of(&call.args.message);
        let mut plans = Vec::new();
        let mut new = Vec::new();
        let mut elsewhere = Vec::new();
        for bot in &call.args.bot_ids {
            let plan = self.plan_delivery(sender, call, &words, bot, self.next_id(new.len()))?;
            match &plan {
                DeliveryPlan::New(work) => new.push(work.clone()),
                DeliveryPlan::Elsewhere(message) => elsewhere.push((bot.clone(), message.clone())),
                DeliveryPlan::Known(_) | DeliveryPlan::Here(_) => {}
            }
            plans.push(plan);
        }
        if !elsewhere.is_empty() {
            if !new.is_empty() {
                self.check_capacity(sender, new.len())?;
            }
            return Ok(CoordinateOutcome::Elsewhere(elsewhere));
        }
        let mut new_numbers = self.next_id(0).n..;
        self.enqueue(sender, new)?;
        let mut receipts = Vec::new();
        for plan in plans {
            receipts.extend(match plan {
                DeliveryPlan::Known(receipt) => Some(receipt),
                DeliveryPlan::Here(message) => self.receive_message(&message)?,
                DeliveryPlan::New(_) => new_numbers.next().map(|n| self.receipt(n, Delivery::Work, false)),
                DeliveryPlan::Elsewhere(_) => None,
            });
        }
        Ok(CoordinateOutcome::Done(receipts))
    }

    /// `words` is the call's message.
    fn plan_delivery(
        &self,
        sender: u32,
        call: &HandOff,
        words: &Body,
        bot: &BotId,
        id: AssignmentId,
    ) -> Result<DeliveryPlan, Refusal> {
        if let Some(Some(receipt)) = call.delivered.get(bot) {
            return Ok(DeliveryPlan::Known(receipt.clone()));
        }
        self.policy.check_route(&self.origin, &self.as_requester(sender), bot)?;
        let message = |target, from, intent| {
            let line = Line::new(from, self.origin.clone(), words.clone());
            let message = CrossTreeMessage { target, bot: bot.clone(), line, intent };
            if target.root != self.id {
                Ok(DeliveryPlan::Elsewhere(message))
            } else {
                self.classify_message(&message).map(|_| DeliveryPlan::Here(message))
            }
        };
        if let Some(target) = call.args.answers {
            return message(target, self.as_speaker(sender), CrossTreeIntent::Answer);
        }
        let from = &self.node(sender).work.assignee;
        let to = match call.thread {
            None => match call.args.room_id {
                Some(room) => thread::in_room(bot, room, &self.origin),
                None => thread::work(bot, from.thread_id),
            },
            Some(ThreadChoice::Standing) => thread::standing(bot, &self.origin),
            Some(ThreadChoice::New) => thread::opened_by(bot, id),
            Some(ThreadChoice::Id(_)) => {
                match call.named_thread.as_ref().filter(|named| named.bot == *bot && named.has_audience(&self.origin)) {
                    Some(named) if named.is_open_to(&from.bot, &self.origin) => named.assignee(),
                    Some(named) if self.check_may_answer_for_person(sender, bot).is_ok() => {
                        let asker = self
                            .environment
                            .active_in_thread(named.id)
                            .into_iter()
                            .find(|active| active.is_asking)
                            .ok_or(Refusal::UnknownThread)?;
                        return message(
                            asker.id,
                            Speaker::Chief { bot: from.bot.clone() },
                            CrossTreeIntent::ForPerson(None),
                        );
                    }
                    Some(_) | None => return Err(Refusal::UnknownThread),
                }
            }
        };
        let new_thread = call.thread == Some(ThreadChoice::New);
        self.check_ancestors(sender, bot, new_thread)?;

        let rework = call.args.rework == Some(true);
        match self.find_duplicate_child(sender, call, words, &to) {
            Some(earlier) if rework => self.check_not_retried(earlier)?,
            Some(earlier) => return Ok(DeliveryPlan::Known(self.receipt(earlier, Delivery::Work, true))),
            None => {}
        }
        if !rework
            && !new_thread
            && call.args.room_id.is_none()
            && call.mode() != Mode::Consult
            && let Some(target) = self.find_work_in_progress(sender, call, words, &to)?
        {
            return message(target, self.as_speaker(sender), CrossTreeIntent::Into);
        }
        if call.mode() != Mode::Notify && !new_thread && self.environment.waits_on(to.thread_id, from.thread_id) {
            return Err(Refusal::CircularWait { bot: bot.clone() });
        }
        let work = self.child_work(sender, to, words.clone());
        Ok(DeliveryPlan::New(Work {
            mode: call.mode(),
            reply: if call.mode() == Mode::Notify { Reply::None } else { work.reply },
            done_when: call.args.done_when.clone(),
            reason: call.args.reason.clone(),
            rework,
            model: call.model.clone(),
            room_id: call.args.room_id,
            ..work
        }))
    }

    /// The sender's latest child that this call would repeat.
    fn find_duplicate_child(&self, sender: u32, call: &HandOff, words: &Body, to: &Assignee) -> Option<u32> {
        self.node(sender).children.iter().rev().copied().find(|&child| {
            let Node { id, work, .. } = self.node(child);
            work.brief == *words
                && work.mode == call.mode()
                && work.model == call.model
                && (call.args.done_when.is_none() || work.done_when == call.args.done_when)
                && match call.thread {
                    Some(ThreadChoice::New) => work.assignee == thread::opened_by(&to.bot, *id),
                    _ => work.assignee == *to,
                }
        })
    }

    /// The work that the sender's bot handed out earlier, and that this message goes into.
    fn find_work_in_progress(
        &self,
        sender: u32,
        call: &HandOff,
        words: &Body,
        to: &Assignee,
    ) -> Result<Option<AssignmentId>, Refusal> {
        let node = self.node(sender);
        let Some(turn) = node.turn() else { return Ok(None) };
        let line = Line::new(self.as_speaker(sender), self.origin.clone(), words.clone());
        let classify = |child: &Node| {
            self.classify_message(&CrossTreeMessage {
                target: child.id,
                bot: to.bot.clone(),
                line: line.clone(),
                intent: CrossTreeIntent::Into,
            })
        };
        let in_thread = |child: &&Node| child.work.assignee.thread_id == to.thread_id;

        let asked = self.turn(turn).asked.iter().map(|&child| self.node(child));
        let asked =
            asked.filter(|child| child.work.assignee.bot == to.bot && (call.thread.is_none() || in_thread(child)));
        let own = self.live.iter().map(|&n| self.node(n)).filter(in_thread).filter(|child| {
            child.parent_turn != Some(turn)
                && child.work.requester.conversation().is_some_and(|(bot, _)| *bot == node.work.assignee.bot)
        });
        let candidates_among = |children: &mut dyn Iterator<Item = &Node>| -> Vec<(AssignmentId, bool)> {
            let accepting = children.filter_map(|child| Some((child.id, classify(child).ok()??)));
            accepting.map(|(id, handling)| (id, matches!(handling, MessageHandling::Answer(_)))).collect()
        };
        let mut candidates = candidates_among(&mut asked.into_iter());
        if !candidates.iter().any(|&(_, asks)| asks) {
            candidates.extend(candidates_among(&mut own.into_iter()));
            if !call.delivered.contains_key(&to.bot) {
                let others = self.environment.active_in_thread(to.thread_id).into_iter();
                let others = others
                    .filter(|other| other.id.root != self.id && other.sender.as_ref() == Some(&node.work.assignee.bot));
                candidates.extend(others.map(|other| (other.id, other.is_asking)));
            }
        }
        let choices: Vec<_> = candidates.iter().filter_map(|&(id, asks)| asks.then_some(id)).collect();
        match choices[..] {
            [] => Ok(candidates.first().map(|&(id, _)| id)),
            [asker] => Ok(Some(asker)),
            _ => Err(Refusal::AmbiguousAnswer { choices }),
        }
    }

    fn as_speaker(&self, n: u32) -> Speaker {
        let Node { id, work, .. } = self.node(n);
        if !work.takes_turns() {
            return Speaker::Runtime { name: (&*work.assignee.bot).into() };
        }
        Speaker::Bot {
            bot: work.assignee.bot.clone(),
            thread_id: work.assignee.thread_id,
            assignment_id: *id,
            chief: self.is_chief(n),
        }
    }

    pub(crate) fn receipt(&self, n: u32, delivery: Delivery, duplicate: bool) -> Receipt {
        let node = self.node(n);
        let Assignee { bot, thread_id, .. } = node.work.assignee.clone();
        Receipt {
            id: node.id,
            bot,
            thread_id,
            duplicate,
            delivery,
            status: node.status(),
            result: node.result().map(|result| self.draft.read(result)),
        }
    }
}
