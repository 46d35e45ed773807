//! Translating one assignment's events into an AG-UI run: its replies as text, and the work beneath it as subagents.

use std::collections::{BTreeSet, HashSet};

use bytes::Bytes;
use serde_json::{Value, json};
use wardroom_schema::{
    AssignmentId, Text,
    chain::Logged,
    runtime::{Card, CardState, Change, EntryKind, Event, Outcome},
};
use wardroom_tree::{Node, Phase, Tree, transcript};

use super::{
    frames::{self, AgUiRun},
    interrupts::{InterruptId, interrupt},
};

pub(super) struct RunNarrator {
    /// The assignment of the bot that the client talks to.
    pub focus: AssignmentId,
    /// Events up to this one came before the run.
    after: u32,
    /// The ids of the messages that the client already has. It would append a repeated message's text to the first.
    pub client_message_ids: HashSet<String>,
    /// The subagents that this run has started, and those of them that it has yet to finish.
    started: BTreeSet<u32>,
    open: BTreeSet<u32>,
    output: Vec<u8>,
}

impl RunNarrator {
    pub fn new(focus: AssignmentId, after: u32) -> Self {
        Self {
            focus,
            after,
            client_message_ids: HashSet::new(),
            started: BTreeSet::new(),
            open: BTreeSet::new(),
            output: Vec::new(),
        }
    }

    /// The frames since the last call, if there are any.
    pub fn take_frames(&mut self) -> Option<Bytes> {
        (!self.output.is_empty()).then(|| std::mem::take(&mut self.output).into())
    }

    /// Emits the frames for one event. `tree` is the state after that event.
    pub fn on_event(&mut self, tree: &Tree, logged: &Logged<Event>) {
        if logged.seq == self.after {
            // A subagent belongs to one run, so those still at work start again in this one.
            for &n in &tree.live {
                self.start_subagent(tree, n);
            }
        }
        if logged.seq <= self.after {
            return;
        }
        let n = logged.event.assignment_id.n;
        match logged.event.change {
            Change::Enqueued { .. } => self.start_subagent(tree, n),
            Change::Settled { .. } if self.open.remove(&n) => self.finish_subagent(tree.node(n)),
            _ => {}
        }
        for entry in transcript(tree, std::slice::from_ref(logged), &[self.focus]) {
            if entry.kind == EntryKind::Reply {
                self.reply(format!("{}.{}", tree.id, logged.seq), &entry.from, &entry.text);
            }
        }
    }

    /// Ends the run if the work has ended or waits on the person. Returns whether it did.
    pub fn finish_if_done(&mut self, tree: &Tree, run: &AgUiRun) -> bool {
        let cards = self.open_cards(tree);
        let last = match &tree.node(self.focus.n).phase {
            Phase::Ended { outcome: Outcome::Stopped, .. } => run.finished(json!({"type": "cancelled"}), None),
            Phase::Ended { outcome, detail, .. } if *outcome != Outcome::Done => {
                frames::run_error(outcome.as_str(), failure_message(*outcome, detail))
            }
            _ if !cards.is_empty() => {
                let subagent_of = |card: &Card| Some(card.assignment_id).filter(|id| self.open.contains(&id.n));
                let interrupts: Vec<_> =
                    cards.iter().map(|card| interrupt(card, tree.seq, subagent_of(card))).collect();
                self.suspend_subagents(tree, &cards);
                run.finished(json!({"type": "interrupt", "interrupts": interrupts}), None)
            }
            Phase::Ended { result, .. } => run.finished(json!({"type": "success"}), result.as_deref()),
            _ => return false,
        };
        self.suspend_subagents(tree, &[]);
        self.output.extend(last);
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
        self.emit(json!({
            "type": "SUBAGENT_STARTED",
            "subagentRunId": node.id,
            "name": node.work.assignee.bot,
            "description": node.work.brief,
            "parentSubagentRunId": parent.map(|parent| parent.id),
        }));
        self.started.insert(n);
        self.open.insert(n);
    }

    fn finish_subagent(&mut self, Node { id, phase, .. }: &Node) {
        let Phase::Ended { outcome, detail, result } = phase else { return };
        self.emit(if *outcome == Outcome::Done {
            json!({"type": "SUBAGENT_FINISHED", "subagentRunId": id, "outcome": {"type": "success"}, "result": result})
        } else {
            json!({"type": "SUBAGENT_ERROR", "subagentRunId": id, "code": outcome, "message": failure_message(*outcome, detail)})
        });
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

    fn reply(&mut self, id: String, bot: &str, words: &str) {
        if !words.is_empty() && !self.client_message_ids.contains(&id) {
            self.emit(json!({"type": "TEXT_MESSAGE_START", "messageId": id, "role": "assistant", "name": bot}));
            self.emit(json!({"type": "TEXT_MESSAGE_CONTENT", "messageId": id, "delta": words}));
            self.emit(json!({"type": "TEXT_MESSAGE_END", "messageId": id}));
        }
    }

    fn emit(&mut self, event: Value) {
        self.output.extend(frames::event_frame(event));
    }
}

fn failure_message(outcome: Outcome, detail: &Option<Text>) -> &str {
    detail.as_deref().unwrap_or(outcome.as_str())
}
