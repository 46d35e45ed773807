//! Translating what happens to one assignment into an AG-UI run: its replies as text, and the work beneath it as subagents.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;
use serde_json::{Value, json};
use wardroom_schema::{
    AssignmentId, Body,
    body::{ComposedText, JsonWithGaps},
    runtime::{Card, CardState, Entry, EntryKind, Outcome},
};
use wardroom_tree::{Moment, MomentKind, Node, Phase, Tree, TreeTransaction, text::compose};

use super::{
    frames::{AgUiRun, WithField},
    interrupts::{InterruptId, interrupt},
};

pub(super) struct RunNarrator {
    /// The assignment of the bot that the client talks to.
    pub focus: AssignmentId,
    /// Events up to this one came before the run, or have been told.
    after: u32,
    has_begun: bool,
    /// The ids of the messages that the client already has. It would append a repeated message's text to the first.
    pub client_message_ids: HashSet<String>,
    /// The subagents that this run has started, and those of them that it has yet to finish.
    started: BTreeSet<u32>,
    open: BTreeSet<u32>,
    output: JsonWithGaps,
}

impl RunNarrator {
    pub fn new(focus: AssignmentId, after: u32) -> Self {
        Self {
            focus,
            after,
            has_begun: false,
            client_message_ids: HashSet::new(),
            started: BTreeSet::new(),
            open: BTreeSet::new(),
            output: JsonWithGaps::default(),
        }
    }

    /// The frames since the last call, if there are any.
    pub fn take_frames(&mut self) -> Option<JsonWithGaps> {
        (!self.output.text.is_empty()).then(|| std::mem::take(&mut self.output))
    }

    /// Emits the frames for all that has happened since the last call.
    pub fn catch_up(&mut self, tree: &TreeTransaction) {
        let after = std::mem::replace(&mut self.after, tree.seq);
        if !std::mem::replace(&mut self.has_begun, true) {
            // A subagent belongs to one run, so those still at work start again in this one.
            for node in tree.nodes.iter().filter(|node| node.was_live_at(after)) {
                self.start_subagent(tree, node.id.n);
            }
        }
        for (node, moment) in tree.moments_after(tree.changed_since(after), after) {
            match moment.kind {
                MomentKind::Enqueued => self.start_subagent(tree, node.id.n),
                MomentKind::Ended if self.open.remove(&node.id.n) => self.finish_subagent(node),
                _ => {}
            }
            if node.id == self.focus {
                self.reply(tree, node, moment);
            }
        }
    }

    /// Ends the run if the work has ended or waits on the person. Returns whether it did.
    pub fn finish_if_done(&mut self, tree: &Tree, run: &AgUiRun) -> bool {
        let cards = self.open_cards(tree);
        match &tree.node(self.focus.n).phase {
            Phase::Ended { outcome: Outcome::Stopped, .. } => {
                self.suspend_subagents(tree, &[]);
                self.emit(run.finished_event(json!({"type": "cancelled"})));
            }
            Phase::Ended { outcome, detail, .. } if *outcome != Outcome::Done => {
                self.suspend_subagents(tree, &[]);
                self.emit_failure(json!({"type": "RUN_ERROR"}), *outcome, detail);
            }
            _ if !cards.is_empty() => {
                let subagent_of = |card: &Card| Some(card.assignment_id).filter(|id| self.open.contains(&id.n));
                let interrupts: Vec<_> =
                    cards.iter().map(|card| interrupt(card, tree.seq, subagent_of(card))).collect();
                self.suspend_subagents(tree, &cards);
                let outcome = WithField::new(json!({"type": "interrupt"}), "interrupts", Some(interrupts));
                self.emit_with(run.finished_event(Value::Null), "outcome", Some(outcome));
            }
            Phase::Ended { result, .. } => {
                self.suspend_subagents(tree, &[]);
                self.emit_with(run.finished_event(json!({"type": "success"})), "result", result.as_ref());
            }
            _ => return false,
        }
        true
    }

    /// Switches to work in another tree, from that tree's first event.
    pub fn switch_focus(&mut self, tree: &Tree, focus: AssignmentId) {
        self.suspend_subagents(tree, &[]);
        self.started.clear();
        self.focus = focus;
        self.after = 0;
    }

    fn covers(&self, tree: &Tree, n: u32) -> bool {
        tree.self_and_ancestors(n).any(|node| node.id == self.focus)
    }

    /// A question that a requester is deciding is not the person's to answer.
    fn open_cards<'a>(&self, tree: &'a Tree) -> Vec<&'a Card> {
        let cards = tree.live.iter().flat_map(|&n| &tree.node(n).open_cards).map(|&card| &tree.card(card).card);
        cards.filter(|card| card.state == CardState::Open && self.covers(tree, card.assignment_id.n)).collect()
    }

    fn start_subagent(&mut self, tree: &Tree, n: u32) {
        if n == self.focus.n || !self.covers(tree, n) {
            return;
        }
        // A notice outlives its sender, and the client refuses a parent that this run has not started.
        let parent = tree.self_and_ancestors(n).find(|above| self.started.contains(&above.id.n));
        let node = tree.node(n);
        let started = json!({
            "type": "SUBAGENT_STARTED",
            "subagentRunId": node.id,
            "name": node.work.assignee.bot,
            "parentSubagentRunId": parent.map(|parent| parent.id),
        });
        self.emit_with(started, "description", Some(&node.work.brief));
        self.started.insert(n);
        self.open.insert(n);
    }

    fn finish_subagent(&mut self, Node { id, phase, .. }: &Node) {
        let Phase::Ended { outcome, detail, result } = phase else { return };
        if *outcome == Outcome::Done {
            let finished = json!({"type": "SUBAGENT_FINISHED", "subagentRunId": id, "outcome": {"type": "success"}});
            self.emit_with(finished, "result", result.as_ref());
        } else {
            self.emit_failure(json!({"type": "SUBAGENT_ERROR", "subagentRunId": id}), *outcome, detail);
        }
    }

    /// No run may end with a subagent open. Descendants go first, and each names only its own `cards`.
    fn suspend_subagents(&mut self, tree: &Tree, cards: &[&Card]) {
        while let Some(n) = self.open.pop_last() {
            let own = cards.iter().filter(|card| card.assignment_id.n == n);
            let ids: Vec<_> = own.map(|card| InterruptId { card: card.id, seq: tree.seq }.to_string()).collect();
            let outcome = json!({"type": "suspended", "interruptIds": ids});
            self.emit(json!({"type": "SUBAGENT_FINISHED", "subagentRunId": tree.node(n).id, "outcome": outcome}));
        }
    }

    fn reply(&mut self, tree: &TreeTransaction, node: &Node, moment: &Moment) {
        let Some(Entry { kind: EntryKind::Reply, from, text, .. }) = tree.transcript_entry(node, moment) else {
            return;
        };
        let id = format!("{}.{}", tree.id, moment.seq);
        let is_silent = || {
            text == ComposedText::default()
                || (moment.may_be_silent() && tree.draft.read_with(|bodies| compose(&text, bodies)).is_empty())
        };
        if !self.client_message_ids.contains(&id) && !is_silent() {
            self.emit(json!({"type": "TEXT_MESSAGE_START", "messageId": id, "role": "assistant", "name": from}));
            self.emit_with(json!({"type": "TEXT_MESSAGE_CONTENT", "messageId": id}), "delta", Some(text));
            self.emit(json!({"type": "TEXT_MESSAGE_END", "messageId": id}));
        }
    }

    fn emit_failure(&mut self, mut event: Value, outcome: Outcome, detail: &Option<Body>) {
        event["code"] = outcome.as_str().into();
        self.emit_with(event, "message", Some(detail.clone().unwrap_or_else(|| outcome.as_str().into())));
    }

    fn emit(&mut self, event: Value) {
        self.emit_with(event, "", None::<()>);
    }

    /// Emits `event` with a field that may hold long texts.
    fn emit_with(&mut self, event: Value, field: &'static str, value: Option<impl Serialize>) {
        self.output.text.push_str("data: ");
        self.output.append(&JsonWithGaps::of(&WithField::new(event, field, value)));
        self.output.text.push_str("\n\n");
    }
}
