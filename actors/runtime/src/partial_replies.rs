//! Replies that are still being written. They live in memory alone: a viewer keeps only its place in one, so nothing
//! queues up behind a slow reader, and what is stored is the finished text.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use dashmap::DashMap;
use wardroom_core::{lock, policy::Policy, text::MAX_RESULT_BYTES};
use wardroom_schema::{
    AssignmentId, BotId, Refusal, RootId, TurnId,
    runtime::{Origin, Work},
};
use wardroom_tree::{Tree, text::QUESTION_MARKER};

use crate::supervisor::SupervisorHandle;

/// The most text in one frame, and so the most that waits in memory for a reader that has stopped.
const MAX_PIECE_BYTES: usize = 16 << 10;

/// The text of one passage so far. It only grows: other words take a new `PartialReply`.
pub(crate) struct PartialReply {
    pub assignment: AssignmentId,
    pub bot: BotId,
    /// See `Node::passage`.
    pub passage: u32,
    /// Whether the tree's owner may read it. The operator always may.
    pub is_for_owner: bool,
    words: Mutex<Words>,
}

#[derive(Default)]
struct Words {
    text: String,
    /// How much of `text` viewers get. A closing question is kept back, since it becomes a card.
    shown_bytes: usize,
    /// Whether it was given up, and is no part of what the bot said.
    is_withdrawn: bool,
}

impl Words {
    fn append(&mut self, piece: &str) {
        self.text.push_str(&piece[..piece.floor_char_boundary(MAX_RESULT_BYTES - self.text.len())]);
        let unshown = self.shown_bytes..self.text.len();
        self.shown_bytes = unshown.into_iter().find(|&at| self.may_be_question(at)).unwrap_or(self.text.len());
    }

    /// Whether the text from `at` is the marker of a question, or may yet become one. That begins a line or a sentence.
    fn may_be_question(&self, at: usize) -> bool {
        self.text.as_bytes()[at..].iter().zip(QUESTION_MARKER.bytes()).all(|(found, expected)| *found == expected)
            && !self.text[..at]
                .trim_end_matches(' ')
                .ends_with(|before: char| before.is_alphanumeric() || before == ',')
    }

    /// Shows what only looked like the start of a question.
    fn finish(&mut self) {
        if !self.text[self.shown_bytes..].starts_with(QUESTION_MARKER) {
            self.shown_bytes = self.text.len();
        }
    }
}

impl PartialReply {
    pub fn is_withdrawn(&self) -> bool {
        lock(&self.words).is_withdrawn
    }

    fn withdraw(&self) {
        lock(&self.words).is_withdrawn = true;
    }
}

/// A viewer's place in a partial reply.
pub(crate) struct ReplyCursor {
    pub reply: Arc<PartialReply>,
    read_bytes: usize,
}

impl ReplyCursor {
    pub fn new(reply: Arc<PartialReply>) -> Self {
        Self { reply, read_bytes: 0 }
    }

    /// The next words, if any have come.
    pub fn next_piece(&mut self) -> Option<String> {
        let words = lock(&self.reply.words);
        let unread = &words.text[self.read_bytes..words.shown_bytes];
        let piece = &unread[..unread.floor_char_boundary(MAX_PIECE_BYTES)];
        self.read_bytes += piece.len();
        (!piece.is_empty()).then(|| piece.into())
    }

    /// Passes over the first words. `rest_of` is given those so far, and returns the ones to read. Returns whether it did.
    pub fn skip(&mut self, rest_of: impl FnOnce(&str) -> Option<&str>) -> bool {
        let words = lock(&self.reply.words);
        let skipped = rest_of(&words.text[..words.shown_bytes]).map(|rest| words.shown_bytes - rest.len());
        self.read_bytes = skipped.unwrap_or(0);
        skipped.is_some()
    }

    /// What the finished `text` adds to the words that were read, or `None` if it does not begin with them.
    pub fn rest_of<'t>(&self, text: &'t str) -> Option<&'t str> {
        let read = &lock(&self.reply.words).text[..self.read_bytes];
        text.strip_prefix(read).or_else(|| (read.trim_end() == text.trim_end()).then_some(""))
    }
}

#[derive(Clone)]
pub(crate) struct PartialReplies {
    /// By tree, and then by the assignment's number.
    trees: Arc<DashMap<RootId, BTreeMap<u32, Arc<PartialReply>>>>,
    supervisor: Arc<SupervisorHandle>,
}

impl PartialReplies {
    pub fn new(supervisor: Arc<SupervisorHandle>) -> Self {
        Self { trees: Arc::default(), supervisor }
    }

    pub fn get(&self, id: AssignmentId) -> Option<Arc<PartialReply>> {
        self.trees.get(&id.root)?.get(&id.n).cloned()
    }

    pub fn of_tree(&self, root: RootId) -> Vec<Arc<PartialReply>> {
        self.trees.get(&root).map(|replies| replies.values().cloned().collect()).unwrap_or_default()
    }

    /// A writer for the passage that a running turn is at. Call within a command of its tree.
    pub fn writer(&self, tree: &Tree, policy: &Policy, turn: TurnId) -> Result<ReplyWriter, Refusal> {
        self.drop_ended(tree);
        let node = tree.running_assignment(turn)?;
        let (work, passage) = (&node.work, node.passage().ok_or(Refusal::StaleTurn)?);
        let bot = &work.assignee.bot;
        let shows_tools = work.room_id.is_none() && policy.bots.get(bot).is_some_and(|bot| bot.show_tools);
        let is_for_owner = work.speaks_to_owner() || shows_tools;
        let new_reply =
            || PartialReply { assignment: node.id, bot: bot.clone(), passage, is_for_owner, words: Mutex::default() };
        self.trees.entry(tree.id).or_default().entry(node.id.n).or_insert_with(|| new_reply().into());
        Ok(ReplyWriter {
            replies: self.clone(),
            assignment: node.id,
            passage,
            origin: tree.origin.clone(),
            work: work.clone(),
        })
    }

    /// Drops the replies whose passages have ended. Call after each command of a tree. Its commit wakes the viewers.
    pub fn drop_ended(&self, tree: &Tree) {
        self.trees.remove_if_mut(&tree.id, |_, replies| {
            for (n, reply) in replies.extract_if(.., |&n, reply| {
                tree.nodes.get(n as usize).and_then(|node| node.passage()) != Some(reply.passage)
            }) {
                if tree.nodes.get(n as usize).is_some_and(|node| node.has_said(reply.passage)) {
                    lock(&reply.words).finish();
                } else {
                    reply.withdraw();
                }
            }
            replies.is_empty()
        });
    }

    /// Drops the replies of a tree that will take no further command.
    pub fn drop_tree(&self, root: RootId) {
        self.trees.remove(&root);
    }
}

/// Writes one passage of a turn's reply. Once that passage has ended, it does nothing.
pub struct ReplyWriter {
    replies: PartialReplies,
    assignment: AssignmentId,
    passage: u32,
    origin: Origin,
    work: Work,
}

impl ReplyWriter {
    /// Puts `piece` after the words so far or, with an `offset`, in place of all but that many bytes of them. Words
    /// that would leave a gap are dropped.
    pub fn write(&self, offset: Option<usize>, piece: &str) {
        let PartialReplies { trees, supervisor } = &self.replies;
        // The words of work whose access has closed are dropped at the end of its turn, so none may be shown.
        let is_closed = supervisor.policy().access_closed_reason(&self.origin, &self.work).is_some();
        let (offset, piece) = if is_closed { (Some(0), "") } else { (offset, piece) };

        let Some(mut replies) = trees.get_mut(&self.assignment.root) else { return };
        let Some(reply) = replies.get_mut(&self.assignment.n).filter(|reply| reply.passage == self.passage) else {
            return;
        };
        let mut words = lock(&reply.words);
        let Some((kept, replaced)) = words.text.split_at_checked(offset.unwrap_or(words.text.len())) else { return };
        if let Some(added) = piece.strip_prefix(replaced) {
            words.append(added);
            drop(words);
        } else {
            let mut new_words = Words::default();
            new_words.append(&[kept, piece].concat());
            words.is_withdrawn = true;
            drop(words);
            *reply = PartialReply { bot: reply.bot.clone(), words: new_words.into(), ..**reply }.into();
        }
        drop(replies);
        supervisor.publish_words(self.assignment.root);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(pieces: &[&str]) -> Vec<String> {
        let mut words = Words::default();
        let mut steps = Vec::new();
        for piece in pieces {
            words.append(piece);
            steps.push(words.text[..words.shown_bytes].to_owned());
        }
        words.finish();
        steps.push(words.text[..words.shown_bytes].into());
        steps
    }

    #[test]
    fn a_question_is_kept_back_however_its_marker_is_split() {
        assert_eq!(shown(&["Sure.\nNE", "EDS IN", "PUT: Which day?"]), ["Sure.\n"; 4]);
        assert_eq!(shown(&["Oh. NE", "W PLAN. N"]), ["Oh. ", "Oh. NEW PLAN. ", "Oh. NEW PLAN. N"]);
        assert_eq!(shown(&["It says NEEDS INPUT there"]), ["It says NEEDS INPUT there"; 2]);
    }
}
