//! Sharing one answer between identical requests.

use wardroom_core::{BodyReader, policy::Bot, text};
use wardroom_schema::{
    AssignmentId, Body,
    chain::Digest,
    runtime::{Change, Mode, Outcome, Speaker, ThreadKind, TurnKind},
};

use super::{LineState, Node, Phase, Tree, TreeTransaction, settle::Settlement};

/// Shorter requests, such as "go on", mean different things in different conversations.
const MIN_SHARED_BRIEF_CHARS: usize = 40;

/// The `outcome_detail` of a request that was given another's answer.
const SHARED_ANSWER_DETAIL: &str = "A teammate had just made the same request, so one answer serves both";

/// What must be equal in two requests for one answer to serve both.
#[derive(Clone, Copy, Debug)]
pub struct RequestKeys {
    /// The digest of the request alone, which is enough for a bot with `share_answers`.
    pub request: Digest,
    /// A digest that also covers the purpose shown to the bot: the reason, and what the person asked.
    /// `None` if any requester above the assignment had been told more than its brief.
    pub with_purpose: Option<Digest>,
}

impl RequestKeys {
    pub fn for_bot(&self, bot: &Bot) -> Option<Digest> {
        if bot.share_answers { Some(self.request) } else { self.with_purpose }
    }
}

/// A result, with the request that it answers.
#[derive(Clone)]
pub struct SharedAnswer {
    keys: RequestKeys,
    result: Body,
}

/// `None` for a request that is never shared, or whose words cannot be read.
pub(crate) fn request_keys(tree: &Tree, node: &Node, bodies: &BodyReader) -> Option<RequestKeys> {
    let (origin, work) = (&tree.origin, &node.work);
    let eligible = work.is_awaited()
        && work.mode != Mode::Notify
        && !work.rework
        && work.model.is_none()
        && !origin.is_set_apart()
        && work.assignee.thread_kind != ThreadKind::Room;
    let brief =
        eligible.then(|| bodies.read(&work.brief))?.ok().filter(|brief| brief.len() >= MIN_SHARED_BRIEF_CHARS)?;
    let words = Some(text::normalize_words(&brief)).filter(|words| words.chars().count() >= MIN_SHARED_BRIEF_CHARS)?;
    // Tools are told the origin and the metadata, and may answer by them.
    let metadata = serde_json::json!(tree.node(0).work.metadata).to_string();
    let request = Digest::of_parts(&[
        &work.assignee.bot,
        work.mode.as_str(),
        work.level.as_str(),
        work.done_when.as_deref().unwrap_or_default(),
        &origin.person,
        if origin.customer { "customer" } else { "" },
        &metadata,
        work.workspace.as_deref().unwrap_or_default(),
        &words,
    ]);
    let reason = text::normalize_words(work.reason.as_deref().unwrap_or_default());
    let purpose = match tree.root_brief_digest.get() {
        Some(purpose) => purpose,
        None => {
            let root_brief = bodies.read(&tree.node(0).work.brief).ok()?;
            tree.root_brief_digest.get_or_init(|| Digest::of(text::normalize_words(&root_brief)))
        }
    };
    let with_purpose = Digest::of_parts(&[&request.to_string(), &reason, &purpose.to_string()]);
    let knew_only_its_brief = |handed_out: &Node| {
        handed_out.parent_turn.map(|turn| tree.turn(turn)).is_some_and(|turn| {
            let requester = tree.node(turn.node);
            let was_asked = tree.cards.iter().any(|raised| raised.card.assignment_id == requester.id);
            turn.kind == TurnKind::First && requester.lines.is_empty() && !was_asked
        })
    };
    let is_plain = tree.self_and_ancestors(node.id.n).filter(|above| above.parent().is_some()).all(knew_only_its_brief);
    Some(RequestKeys { request, with_purpose: is_plain.then_some(with_purpose) })
}

impl Node {
    pub(crate) fn may_join(&self) -> bool {
        self.phase == Phase::Queued && self.executions == 0 && !self.has_joined
    }
}

impl TreeTransaction<'_, '_> {
    pub fn join(&mut self, n: u32, leader: AssignmentId) {
        if self.node(n).may_join() {
            self.emit(n, Change::Joined { leader });
        }
    }

    fn request_keys(&self, node: &Node) -> Option<RequestKeys> {
        self.draft.read_with(|bodies| Ok(request_keys(self, node, bodies)))
    }

    /// An assignment's result for sharing, unless steering or answers have since changed what it was asked.
    pub fn shareable_answer(&self, n: u32) -> Option<SharedAnswer> {
        let node = self.node(n);
        let steered = node.lines.iter().any(|&line| self.line(line).state == LineState::Seen);
        let answered = self.cards.iter().map(|raised| &raised.card).any(|card| {
            card.decided_by.as_ref().is_some_and(|by| *by != Speaker::Default)
                && self.is_within(card.assignment_id.n, n)
        });
        let shares_answers = self.policy.bots.get(&node.work.assignee.bot).is_some_and(|bot| bot.share_answers);
        if steered || (answered && !shares_answers) {
            return None;
        }
        Some(SharedAnswer { keys: self.request_keys(node)?, result: node.result()?.clone() })
    }

    /// Called when the leader that `n` joined has ended. `n` takes its answer, or runs its own turn if there is none.
    pub fn resolve_join(&mut self, n: u32, leader: AssignmentId, answer: Option<SharedAnswer>) {
        if self.node(n).phase != (Phase::Joined { leader }) || self.refuse_if_closed(n) {
            return;
        }
        // What counts as the same request may have narrowed since it joined, by a reload or an upgrade.
        let node = self.node(n);
        let bot = self.policy.bots.get(&node.work.assignee.bot);
        let own_key = self.request_keys(node).zip(bot).and_then(|(keys, bot)| keys.for_bot(bot));
        match answer.filter(|answer| own_key.is_some() && own_key == bot.and_then(|bot| answer.keys.for_bot(bot))) {
            Some(answer) => self.settle(
                n,
                Settlement::self_reported(
                    Outcome::Done,
                    Some(format!("{SHARED_ANSWER_DETAIL} ({leader}).").into()),
                    Some(answer.result),
                ),
            ),
            None => self.emit(n, Change::Unjoined),
        }
    }
}
