//! Telling one assignment as a run's events: its bot's words as text, and the work beneath it as subagents.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::{Value, json};
use wardroom_core::{Fault, Result};
use wardroom_schema::{
    AssignmentId, Text,
    body::ComposedText,
    runtime::{Card, CardState, Outcome},
};

use super::{
    ChatClient,
    interrupts::{InterruptId, interrupt},
    items::{ChatItem, ChatItemKind, Ending, Subagent, WorkState},
    messages::{ChatMessage, text_start},
};
use crate::{
    context::RuntimeContext,
    feed::frames::{FrameBuffer, WithField, message_id},
    partial_replies::{PartialReplies, ReplyCursor},
};

/// What a run has for its client.
pub(super) struct RunOutput {
    pub context: RuntimeContext,
    pub client: ChatClient,
    pub frames: FrameBuffer,
    /// Whether the client has words that are not the conversation's, or lacks some that no event can put in place.
    pub needs_snapshot: bool,
}

impl RunOutput {
    fn add(&mut self, message: &ChatMessage) {
        if self.client.messages.add(&message.id) {
            message.emit(&mut self.frames);
        }
    }
}

pub(super) struct WorkNarrator {
    pub state: Arc<WorkState>,
    /// The message that has been started and not ended.
    writing: Option<ReplyCursor>,
    /// The subagents that this run has started, and those of them that it has yet to finish.
    started: BTreeSet<u32>,
    open: BTreeSet<u32>,
    /// How each of the approvers' cards stood when it was last told.
    approvals: BTreeMap<u32, CardState>,
}

impl WorkNarrator {
    /// Begins with `items`, which are all of the work's, and tells those past the event `after`.
    pub async fn begin(
        state: Arc<WorkState>,
        items: &[Arc<ChatItem>],
        after: u32,
        output: &mut RunOutput,
    ) -> Result<Self> {
        let (started, open, approvals) = Default::default();
        let mut narrator = Self { state: state.clone(), writing: None, started, open, approvals };
        let (earlier, later) = items.split_at(items.partition_point(|item| item.seq <= after));
        let mut at_work = BTreeMap::new();
        for item in earlier {
            match &item.kind {
                ChatItemKind::SubagentStarted(subagent) => drop(at_work.insert(subagent.id, subagent)),
                ChatItemKind::SubagentEnded(id, _) => drop(at_work.remove(id)),
                _ => {}
            }
        }
        // A subagent belongs to one run, so those still at work start again in this one.
        for subagent in at_work.into_values() {
            narrator.start_subagent(subagent, &mut output.frames);
        }
        let is_said = |passage| {
            items.iter().any(|item| matches!(item.kind, ChatItemKind::BotSaid { passage: said, .. } if said == passage))
        };
        let mut held = output.client.messages.passages(state.focus.root);
        // A restart or a second request took the place of words that the client was sent.
        output.needs_snapshot |= held.any(|passage| Some(passage) != state.passage && !is_said(passage));
        drop(held);
        narrator.catch_up(state, later, output).await?;
        Ok(narrator)
    }

    /// Tells the items that have led to `state`.
    pub async fn catch_up(
        &mut self,
        state: Arc<WorkState>,
        items: &[Arc<ChatItem>],
        output: &mut RunOutput,
    ) -> Result<()> {
        self.state = state.clone();
        for item in items {
            let (context, reader) = (&output.context, &output.client.caller);
            match &item.kind {
                ChatItemKind::PersonSaid(_) => {}
                ChatItemKind::BotSaid { passage, text } => self.finish_passage(*passage, text, output).await?,
                ChatItemKind::SubagentStarted(subagent) => self.start_subagent(subagent, &mut output.frames),
                ChatItemKind::SubagentEnded(id, ending) => self.finish_subagent(*id, ending, &mut output.frames),
                ChatItemKind::CallBegan(call) => output.add(&ChatMessage::call(context, reader, call).await?),
                ChatItemKind::CallEnded(call) => output.add(&ChatMessage::result(context, reader, call).await?),
                ChatItemKind::CardRaised(card) => {
                    let card = state.card(*card).ok_or(Fault::Bug)?;
                    let call = ChatMessage::page_call(context, card).await?;
                    call.iter().for_each(|call| output.add(call));
                    self.tell_approval(card, output).await?;
                }
            }
        }
        for card in state.cards.iter().filter(|card| card.for_approvers) {
            self.tell_approval(card, output).await?;
        }
        for card in &state.cards {
            if output.client.is_asked_in_text(card) {
                output.add(&ChatMessage::question(&output.context, card).await?);
            }
        }
        if self.writing.as_ref().is_some_and(|cursor| Some(cursor.reply.passage) != state.passage) {
            self.end_message(&mut output.frames);
            // Someone who stops a reply keeps what they have read of it.
            output.needs_snapshot |= state.ending.as_ref().is_none_or(|ending| ending.outcome != Outcome::Stopped);
        }
        Ok(())
    }

    /// Tells the next of the words that the bot is writing.
    pub fn tell_new_words(&mut self, replies: &PartialReplies, output: &mut RunOutput) {
        // A reply of another passage waits for the commit that leads to it.
        let current = replies.get(self.state.focus).filter(|reply| Some(reply.passage) == self.state.passage);
        let Some(reply) = current.filter(|reply| reply.is_for_owner) else { return };
        let id = message_id(reply.assignment.root, reply.passage);
        match &mut self.writing {
            Some(cursor) if Arc::ptr_eq(&cursor.reply, &reply) => {
                if let Some(piece) = cursor.next_piece() {
                    output.frames.push_text_content(&id, &piece);
                }
            }
            Some(_) => {
                self.end_message(&mut output.frames);
                output.needs_snapshot = true;
            }
            None => {
                let mut cursor = ReplyCursor::new(reply);
                // A client that comes back with the first words gets the rest.
                let held = output.client.messages.take_words(&id);
                if held.is_some_and(|held| !cursor.skip(|text| held.rest_of(text))) {
                    output.needs_snapshot = true;
                    return;
                }
                let piece = cursor.next_piece();
                if piece.is_some() || held.is_some() {
                    output.client.messages.add(&id);
                    output.frames.push(text_start(&id, &self.state.bot));
                    piece.inspect(|piece| output.frames.push_text_content(&id, piece));
                    self.writing = Some(cursor);
                }
            }
        }
    }

    /// Ends the message that is being written, if there is one.
    pub fn end_message(&mut self, frames: &mut FrameBuffer) {
        if let Some(cursor) = self.writing.take() {
            frames.push_text_end(&message_id(self.state.focus.root, cursor.reply.passage));
        }
    }

    /// Closes what no run may leave open. Descendants go first, and each names only its own interrupts.
    pub fn close(&mut self, interrupting: &[&Card], frames: &mut FrameBuffer) {
        self.end_message(frames);
        while let Some(n) = self.open.pop_last() {
            let own = interrupting.iter().filter(|card| card.assignment_id.n == n);
            let ids: Vec<_> = own.map(|card| InterruptId { card: card.id, seq: self.state.seq }.to_string()).collect();
            let (id, outcome) =
                (AssignmentId { n, ..self.state.focus }, json!({"type": "suspended", "interruptIds": ids}));
            frames.push(json!({"type": "SUBAGENT_FINISHED", "subagentRunId": id, "outcome": outcome}));
        }
    }

    /// Ends the run on work that has ended, or that waits for the client or for staff.
    pub fn finish_run(&mut self, client: &ChatClient, frames: &mut FrameBuffer) {
        let (state, mut finished) = (self.state.clone(), client.run.finished_event(Value::Null));
        let may_ask = state.ending.as_ref().is_none_or(|ending| ending.outcome == Outcome::Done);
        let cards = state.cards_for_client().filter(|card| may_ask && !client.is_asked_in_text(card));
        let (calls, cards): (Vec<_>, Vec<_>) = cards.partition(|card| card.tool_call.is_some());
        let subagent_of = |card: &Card| Some(card.assignment_id).filter(|id| self.open.contains(&id.n));
        let interrupts: Vec<_> = cards.iter().map(|card| interrupt(card, state.seq, subagent_of(card))).collect();
        self.close(&cards, frames);
        match &state.ending {
            Some(ending) if ending.is_failure() => emit_failure(json!({"type": "RUN_ERROR"}), ending, frames),
            Some(Ending { outcome: Outcome::Stopped, .. }) => {
                finished["outcome"] = json!({"type": "cancelled"});
                frames.push(finished);
            }
            _ if !interrupts.is_empty() => {
                let outcome = WithField::new(json!({"type": "interrupt"}), "interrupts", Some(interrupts));
                frames.push_with(finished, "outcome", Some(outcome));
            }
            Some(Ending { result, .. }) => {
                finished["outcome"] = json!({"type": "success"});
                frames.push_with(finished, "result", result.as_ref());
            }
            None => {
                let calls: Vec<_> = calls.iter().map(|card| card.id).collect();
                finished["outcome"] = json!({"type": "success", "pendingToolCallIds": calls});
                frames.push(finished);
            }
        }
    }

    /// Gives the client whatever it lacks of a passage's finished `text`.
    async fn finish_passage(&mut self, passage: u32, text: &ComposedText, output: &mut RunOutput) -> Result<()> {
        let id = message_id(self.state.focus.root, passage);
        let written = self.writing.take_if(|cursor| cursor.reply.passage == passage);
        let held = output.client.messages.take_words(&id);
        if written.is_none() && held.is_none() {
            output.add(&ChatMessage::of_bot(id, self.state.bot.clone(), text.clone()));
            return Ok(());
        }
        let text: Text = output.context.long_texts().whole(text).await?;
        let rest = written.as_ref().map_or_else(|| held?.rest_of(&text), |cursor| cursor.rest_of(&text));
        output.needs_snapshot |= rest.is_none();
        let rest = rest.filter(|rest| !rest.is_empty());
        if written.is_none() && rest.is_some() {
            output.frames.push(text_start(&id, &self.state.bot));
        }
        rest.inspect(|rest| output.frames.push_text_content(&id, rest));
        if written.is_some() || rest.is_some() {
            output.frames.push_text_end(&id);
        }
        Ok(())
    }

    async fn tell_approval(&mut self, card: &Card, output: &mut RunOutput) -> Result<()> {
        if self.approvals.insert(card.id.n, card.state) != Some(card.state)
            && let Some(approval) = ChatMessage::approval(&output.context, card).await?
        {
            output.client.messages.add(&approval.id);
            approval.emit(&mut output.frames);
        }
        Ok(())
    }

    fn start_subagent(&mut self, Subagent { id, bot, brief, ancestors }: &Subagent, frames: &mut FrameBuffer) {
        // A notice outlives its sender, and the client refuses a parent that this run has not started.
        let parent = ancestors.iter().find(|n| self.started.contains(n)).map(|&n| AssignmentId { n, ..*id });
        let started =
            json!({"type": "SUBAGENT_STARTED", "subagentRunId": id, "name": bot, "parentSubagentRunId": parent});
        frames.push_with(started, "description", Some(brief));
        self.started.insert(id.n);
        self.open.insert(id.n);
    }

    fn finish_subagent(&mut self, id: AssignmentId, ending: &Ending, frames: &mut FrameBuffer) {
        if !self.open.remove(&id.n) {
            return;
        }
        if ending.outcome == Outcome::Done {
            let finished = json!({"type": "SUBAGENT_FINISHED", "subagentRunId": id, "outcome": {"type": "success"}});
            frames.push_with(finished, "result", ending.result.as_ref());
        } else {
            emit_failure(json!({"type": "SUBAGENT_ERROR", "subagentRunId": id}), ending, frames);
        }
    }
}

fn emit_failure(mut event: Value, ending: &Ending, frames: &mut FrameBuffer) {
    event["code"] = ending.outcome.as_str().into();
    frames.push_with(event, "message", Some(ending.message()));
}
