//! What a chat shows of one assignment and the work beneath it, read from its tree.

use wardroom_schema::{
    AssignmentId, Body, BotId, CardId, Text, Timestamp,
    body::ComposedText,
    runtime::{Attachment, Card, CardKind, CardState, Entry, EntryKind, HistoryRole, Outcome, StepKind, StepRecord},
};
use wardroom_tree::{Moment, MomentKind, Node, Phase, SentLine, Tree, TreeTransaction, text::compose};

pub(super) struct ChatItem {
    /// The event that it comes from.
    pub seq: u32,
    pub at: Timestamp,
    pub kind: ChatItemKind,
}

pub(super) enum ChatItemKind {
    PersonSaid(PersonMessage),
    BotSaid {
        passage: u32,
        text: ComposedText,
    },
    SubagentStarted(Subagent),
    SubagentEnded(AssignmentId, Ending),
    CallBegan(ToolCall),
    CallEnded(ToolCall),
    /// `WorkState::card` has the card as it stands.
    CardRaised(CardId),
}

#[derive(Clone)]
pub(super) struct PersonMessage {
    pub client_id: Option<Text>,
    pub text: ComposedText,
    pub attachments: Vec<Attachment>,
}

pub(super) struct Subagent {
    pub id: AssignmentId,
    pub bot: BotId,
    pub brief: Body,
    /// The numbers of the assignments above it, nearest first.
    pub ancestors: Vec<u32>,
}

#[derive(Clone)]
pub(super) struct Ending {
    pub outcome: Outcome,
    pub detail: Option<Body>,
    pub result: Option<Body>,
}

impl Ending {
    fn of(node: &Node) -> Option<Self> {
        let Phase::Ended { outcome, detail, result } = &node.phase else { return None };
        Some(Self { outcome: *outcome, detail: detail.clone(), result: result.clone() })
    }

    pub fn is_failure(&self) -> bool {
        !matches!(self.outcome, Outcome::Done | Outcome::Stopped)
    }

    pub fn message(&self) -> Body {
        self.detail.clone().unwrap_or_else(|| self.outcome.as_str().into())
    }
}

pub(super) struct ToolCall {
    pub record: StepRecord,
    pub bot: BotId,
    /// Set if a teammate made it.
    pub subagent: Option<AssignmentId>,
}

/// How the work stands after the event `seq`.
pub(super) struct WorkState {
    pub focus: AssignmentId,
    pub bot: BotId,
    pub seq: u32,
    /// When it came to its present phase.
    pub since: Timestamp,
    pub is_queued: bool,
    pub has_turn: bool,
    pub ending: Option<Ending>,
    /// The passage that the bot is writing.
    pub passage: Option<u32>,
    /// The cards of the work and of all beneath it, in order.
    pub cards: Vec<Card>,
    pub first_turn_at: Option<Timestamp>,
    pub lines: Vec<SteeringLine>,
}

pub(super) struct SteeringLine {
    pub seq: u32,
    pub client_id: Option<Text>,
    pub seen_at: Option<Timestamp>,
    /// The work that it became, if no turn saw it.
    pub forwarded_to: Option<AssignmentId>,
}

impl WorkState {
    pub fn read(tree: &Tree, focus: AssignmentId) -> Self {
        let node = tree.node(focus.n);
        let cards = tree.cards.iter().map(|raised| &raised.card);
        let line = |moment: &Moment| {
            let MomentKind::Line(n) = moment.kind else { return None };
            let SentLine { line, seen_at, forwarded_to, .. } = tree.line(n);
            let client_id = line.extras.as_ref().and_then(|extras| extras.message_id.clone());
            Some(SteeringLine { seq: moment.seq, client_id, seen_at: *seen_at, forwarded_to: *forwarded_to })
        };
        Self {
            focus,
            bot: node.work.assignee.bot.clone(),
            seq: tree.seq,
            since: node.since,
            is_queued: matches!(node.phase, Phase::Queued | Phase::Resume),
            has_turn: node.turn().is_some(),
            ending: Ending::of(node),
            passage: node.passage(),
            cards: cards.filter(|card| tree.is_within(card.assignment_id.n, focus.n)).cloned().collect(),
            first_turn_at: node.first_turn_at,
            lines: node.moments().iter().filter_map(line).collect(),
        }
    }

    pub fn card(&self, id: CardId) -> Option<&Card> {
        self.cards.binary_search_by_key(&id.n, |card| card.id.n).ok().map(|index| &self.cards[index])
    }

    /// Where a person's message belongs in a chat: at the time when the bot took it up, so that it follows the reply that
    /// was then under way. `None` if that has yet to come.
    pub fn taken_up_at(&self, message: &ChatItem, is_first: bool) -> Option<Timestamp> {
        let taken_up = match self.lines.iter().find(|line| line.seq == message.seq) {
            Some(line) => line.seen_at,
            None if is_first => self.first_turn_at,
            None => Some(message.at),
        };
        taken_up.or(self.ending.as_ref().map(|_| self.since))
    }

    /// A question that a requester is deciding is not among them.
    pub fn open_cards(&self) -> impl Iterator<Item = &Card> {
        self.cards.iter().filter(|card| card.state == CardState::Open)
    }

    /// Whether the bot has a turn that waits on no card of its own.
    pub fn is_writing(&self) -> bool {
        self.has_turn && self.open_cards().all(|card| card.assignment_id != self.focus)
    }

    /// The cards that the person or their page is to answer.
    pub fn cards_for_client(&self) -> impl Iterator<Item = &Card> {
        self.open_cards().filter(|card| !card.for_approvers)
    }
}

/// The items of the events past `after`, in order. No step before the index `first_step` has begun or ended since.
pub(super) fn read_items(tx: &TreeTransaction, focus: AssignmentId, after: u32, first_step: usize) -> Vec<ChatItem> {
    let mut items = Vec::new();
    for (node, moment) in tx.moments_after(tx.changed_since(after).filter(|&n| tx.is_within(n, focus.n)), after) {
        let kind = item_of_moment(tx, node, moment, node.id == focus);
        items.extend(kind.map(|kind| ChatItem { seq: moment.seq, at: moment.at, kind }));
    }
    for record in &tx.steps[first_step..] {
        let step = &record.step;
        if step.kind != StepKind::Tool || !tx.is_within(step.assignment_id.n, focus.n) || is_page_result(tx, record) {
            continue;
        }
        let call = || ToolCall {
            record: record.clone(),
            bot: tx.node(step.assignment_id.n).work.assignee.bot.clone(),
            subagent: Some(step.assignment_id).filter(|id| *id != focus),
        };
        if step.started_seq > after {
            items.push(ChatItem { seq: step.started_seq, at: step.started_at, kind: ChatItemKind::CallBegan(call()) });
        }
        if let Some((seq, at)) = step.ended_seq.filter(|seq| *seq > after).zip(step.ended_at) {
            items.push(ChatItem { seq, at, kind: ChatItemKind::CallEnded(call()) });
        }
    }
    // A remark stays before the call that recorded it.
    items.sort_by_key(|item| item.seq);
    items
}

fn item_of_moment(tx: &TreeTransaction, node: &Node, moment: &Moment, is_focus: bool) -> Option<ChatItemKind> {
    let person_said = |Entry { message_id, text, attachments, .. }| {
        ChatItemKind::PersonSaid(PersonMessage { client_id: message_id, text, attachments })
    };
    match &moment.kind {
        MomentKind::Card(card) => Some(ChatItemKind::CardRaised(tx.card(*card).card.id)),
        MomentKind::Decision { card, .. } if is_persons_answer(&tx.card(*card).card) => {
            tx.transcript_entry(node, moment).map(person_said)
        }
        MomentKind::Enqueued if !is_focus => Some(ChatItemKind::SubagentStarted(Subagent {
            id: node.id,
            bot: node.work.assignee.bot.clone(),
            brief: node.work.brief.clone(),
            ancestors: tx.self_and_ancestors(node.id.n).skip(1).map(|above| above.id.n).collect(),
        })),
        MomentKind::Ended if !is_focus => Some(ChatItemKind::SubagentEnded(node.id, Ending::of(node)?)),
        _ if !is_focus => None,
        MomentKind::Remark(words) => Some(ChatItemKind::BotSaid { passage: moment.passage, text: words.into() }),
        MomentKind::ReplyBeforeQuestion { turn } if !asks_in_text(tx, node, moment) => {
            let words = tx
                .turn(*turn)
                .final_text
                .as_ref()
                .filter(|words| !words.is_empty() && !tx.repeats_remark(node, moment))?;
            Some(ChatItemKind::BotSaid { passage: moment.passage, text: words.into() })
        }
        _ => {
            let entry = tx.transcript_entry(node, moment)?;
            let is_silent = || {
                entry.text == ComposedText::default()
                    || (moment.may_be_silent() && tx.draft.read_with(|bodies| compose(&entry.text, bodies)).is_empty())
            };
            match entry.kind {
                EntryKind::Message if *entry.from == *tx.origin.person => Some(person_said(entry)),
                EntryKind::Reply if !is_silent() && !tx.repeats_remark(node, moment) => {
                    Some(ChatItemKind::BotSaid { passage: moment.passage, text: entry.text })
                }
                _ => None,
            }
        }
    }
}

/// Whether the turn that ended at `reply` asked a question in its words. Otherwise it parked on cards, and they are all a reply.
fn asks_in_text(tree: &Tree, node: &Node, reply: &Moment) -> bool {
    let next = node.moments().iter().find(|moment| moment.seq > reply.seq);
    next.is_some_and(|moment| matches!(moment.kind, MomentKind::Card(card) if tree.card(card).asked_in_text))
}

/// Whether it is a question that the person has answered.
pub(super) fn is_persons_answer(card: &Card) -> bool {
    card.kind == CardKind::Question && card.decided_by.as_ref().is_some_and(|by| by.is_person())
}

/// Whether a step only records what a tool in the page returned. Its card is the call.
fn is_page_result(tree: &Tree, record: &StepRecord) -> bool {
    let Some(HistoryRole::Call { card: Some(card), .. }) = record.history.as_ref().map(|place| &place.role) else {
        return false;
    };
    tree.card(*card).card.tool_call.is_some()
}
