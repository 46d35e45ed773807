//! One answer to the same request.

use wardroom_schema::{
    AssignmentId, Text,
    chain::Digest,
    runtime::{Change, Mode, Origin, Outcome, ThreadKind, Work},
};

use super::{LineState, Node, Phase, Rules, settle::Verdict, text};

/// Shorter requests, such as "go on", mean different things in different conversations.
const SHORTEST_SHARED: usize = 40;

/// The `outcome_detail` of a request that was given another's answer.
const SHARED_ANSWER: &str = "A teammate had just made the same request, so one answer serves both";

/// Equal for two requests exactly when one answer may serve both.
pub(super) fn request_key(origin: &Origin, work: &Work) -> Option<Digest> {
    let eligible = work.is_awaited()
        && work.mode != Mode::Notify
        && !work.rework
        && work.model.is_none()
        && !origin.is_outside()
        && work.assignee.thread_kind != ThreadKind::Room
        && work.brief.len() >= SHORTEST_SHARED;
    let words =
        eligible.then(|| text::plain_words(&work.brief)).filter(|words| words.chars().count() >= SHORTEST_SHARED)?;
    Some(Digest::of_parts(&[
        &work.assignee.bot,
        work.mode.as_str(),
        work.level.as_str(),
        work.done_when.as_deref().unwrap_or_default(),
        &origin.person,
        work.workspace.as_deref().unwrap_or_default(),
        &words,
    ]))
}

impl Node {
    pub(super) fn may_join(&self) -> bool {
        self.phase == Phase::Queued && self.executions == 0 && !self.has_joined
    }
}

impl Rules<'_, '_> {
    pub fn join(&mut self, n: u32, leader: AssignmentId) {
        if self.node(n).may_join() {
            self.emit(n, Change::Joined { leader });
        }
    }

    /// The result of an assignment, unless a line sent into it made it the answer to another request.
    pub fn shareable(&self, n: u32) -> Option<Text> {
        let node = self.node(n);
        let steered = node.lines.iter().any(|&line| self.line(line).state == LineState::Seen);
        node.result().filter(|_| !steered).cloned()
    }

    /// The request that this one joined has ended. Without an answer, this one runs its own turn.
    pub fn share(&mut self, n: u32, leader: AssignmentId, answer: Option<Text>) {
        if self.node(n).phase != (Phase::Joined { leader }) || self.refuse_if_closed(n) {
            return;
        }
        match answer {
            Some(answer) => self.settle(
                n,
                Verdict::own(Outcome::Done, Some(format!("{SHARED_ANSWER} ({leader}).").into()), Some(answer)),
            ),
            None => self.emit(n, Change::Unjoined),
        }
    }
}
