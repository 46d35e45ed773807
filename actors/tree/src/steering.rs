//! Steering: lines sent into a running turn. A line is seen, or runs next as work of its own, or is dropped by a stop.

use wardroom_core::outbox::NewRoot;
use wardroom_schema::{
    AssignmentId, Refusal, ThreadId, TurnId,
    runtime::{Change, Line, Mode, Progress, Requester, Seen, Speaker, Steer, Steering, Via},
};

use super::{MAX_ITEMS_PER_TREE, Node, TreeTransaction, text::envelope};

/// With this many unseen lines, a turn is assumed not to be reading them, and further messages queue as new work.
const MAX_UNSEEN_LINES: usize = 64;

impl TreeTransaction<'_, '_> {
    pub(crate) fn accepts_line(&self, node: &Node, line: &Line) -> bool {
        // A bot would never get a reply to a line that it sends into work whose result nobody awaits.
        let parent_awaits = node.work.is_awaited() && node.parent().is_some_and(|parent| self.node(parent).is_live());
        node.turn().is_some()
            && (parent_awaits || line.from.is_person())
            && node.work.mode != Mode::Consult
            && line.origin.has_same_audience(&self.origin)
            && self.policy.bots.get(&node.work.assignee.bot).is_some_and(|bot| bot.capabilities.steer)
            && self.unseen_lines(node.id.n).count() < MAX_UNSEEN_LINES
            && self.lines.len() < MAX_ITEMS_PER_TREE
    }

    pub(crate) fn steer(&mut self, n: u32, line: Line) {
        self.emit(n, Change::Steered { line: self.lines.len() as u32 + 1, sent: Box::new(line) });
        if !self.node(n).is_live() {
            self.forward_lines(n);
        }
    }

    pub fn report_progress(&mut self, turn: TurnId, progress: &Progress) -> Result<Steering, Refusal> {
        let n = self.running_assignment(turn)?.id.n;
        self.save_worker_state(n, progress.state.as_ref())?;
        self.mark_seen(n, progress.seen.as_ref());
        let steer = self.unseen_lines(n).map(|seq| {
            let line = &self.line(seq).line;
            Steer {
                seq,
                from: line.from.name().into(),
                text: line.text.clone(),
                envelope: envelope::of_line(self, n, line),
            }
        });
        Ok(Steering { steer: steer.collect() })
    }

    pub(crate) fn mark_seen(&mut self, n: u32, seen: Option<&Seen>) {
        let lines: Vec<_> = self.unseen_lines(n).filter(|&line| seen.is_some_and(|seen| seen.covers(line))).collect();
        if !lines.is_empty() {
            self.emit(n, Change::LinesSeen { lines });
        }
    }

    pub(crate) fn drop_lines(&mut self, n: u32) {
        for line in self.unseen_lines(n).collect::<Vec<_>>() {
            self.emit(n, Change::LineForwarded { line, to: None });
        }
    }

    /// Drops the lines that these assignments sent and no turn has seen, so that a stopped request is not carried out later.
    pub fn withdraw_lines(&mut self, is_stopped: impl Fn(AssignmentId, ThreadId) -> bool) {
        for n in self.live.clone() {
            for line in self.unseen_lines(n).collect::<Vec<_>>() {
                if let Speaker::Bot { assignment_id, thread_id, .. } = self.line(line).line.from
                    && is_stopped(assignment_id, thread_id)
                {
                    self.emit(n, Change::LineForwarded { line, to: None });
                }
            }
        }
    }

    /// Makes new work in the same thread of each line that no turn saw.
    pub(crate) fn forward_lines(&mut self, n: u32) {
        for number in self.unseen_lines(n).collect::<Vec<_>>() {
            let Line { from, origin, text, metadata, extras } = self.line(number).line.clone();
            let assignee = self.node(n).work.assignee.clone();
            let to = match self.awaiting_sender(n, &from) {
                Some(sender) => self.add_assignment(self.child_work(sender, assignee, text), true),
                None => {
                    let requester = match from {
                        Speaker::Bot { bot, thread_id, chief, .. } => Requester::Bot { bot, thread_id, chief },
                        Speaker::Runtime { name } => Requester::Outside { via: Via::Api, name },
                        Speaker::Person { name } => Requester::Person { name },
                        Speaker::Chief { .. } | Speaker::Default => Requester::Person { name: origin.person.clone() },
                    };
                    let root = NewRoot::new(origin, requester, assignee, self.draft.read(&text));
                    let extras = extras.map(|extras| Box::new(self.read_extras(&extras)));
                    self.queue_new_root(NewRoot { metadata, extras, ..root }).assignment()
                }
            };
            self.emit(n, Change::LineForwarded { line: number, to: Some(to) });
            // The line may have gone unseen because access closed, and nothing else would check the new work.
            if to.root == self.id {
                self.refuse_if_closed(to.n);
            }
        }
    }

    /// The assignment in this tree that can still receive a line's result: its sender, or else the parent of `n` if
    /// that is in the sender's conversation.
    fn awaiting_sender(&self, n: u32, from: &Speaker) -> Option<u32> {
        let Speaker::Bot { assignment_id, thread_id, .. } = from else { return None };
        let parent = self.node(n).parent().map(|parent| self.node(parent));
        let parent = parent.filter(|parent| parent.work.assignee.thread_id == *thread_id);
        let can_take_work = |node: &&Node| node.is_live() && node.depth < self.policy.limits.depth;
        let sender = self.find(*assignment_id).into_iter().chain(parent).find(can_take_work)?;
        (self.nodes.len() < MAX_ITEMS_PER_TREE).then_some(sender.id.n)
    }
}
