//! What was said in an assignment, as the entries of its thread's transcript.

use serde::{Deserialize, Serialize};
use wardroom_schema::{
    AssignmentId, Body, Text, Timestamp,
    body::{ComposedText, Excerpt, Paragraph},
    runtime::{Change, Ending, Entry, EntryKind, MessageExtras, Reconciled, Requester, StepState, UnitRole},
};

use super::{Node, Phase, Tree};

const RUNTIME: &str = "wardroom";

/// An event of an assignment that its transcript shows. It points into the tree's state wherever that keeps the words.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moment {
    pub seq: u32,
    pub at: Timestamp,
    /// For a bot's words, the passage that they finish. Otherwise it is `seq`.
    pub passage: u32,
    pub kind: MomentKind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum MomentKind {
    Enqueued,
    Line(u32),
    /// A bot's words before a step. A chat shows them, and a transcript does not.
    Remark(Body),
    Reply {
        turn: u32,
    },
    /// A turn's words before its closing question, whose card takes the place of the rest.
    ReplyBeforeQuestion {
        turn: u32,
    },
    Card(u32),
    /// A card keeps only its last decision.
    Decision {
        by: Text,
        words: Body,
        card: u32,
        extras: Option<Box<MessageExtras>>,
    },
    Ended,
    Joined {
        leader: AssignmentId,
    },
    Reminded,
    Restarted {
        detail: Text,
    },
}

impl Moment {
    fn of(seq: u32, at: Timestamp, change: &Change) -> Option<Self> {
        let kind = match change {
            Change::Enqueued { .. } => MomentKind::Enqueued,
            Change::Steered { line, .. } => MomentKind::Line(*line),
            Change::TurnEnded { turn_id, ending: Ending::NeedsInput, text: Some(_), .. } => {
                MomentKind::ReplyBeforeQuestion { turn: turn_id.n }
            }
            Change::TurnEnded { turn_id, text: Some(text), .. } if !text.is_empty() => {
                MomentKind::Reply { turn: turn_id.n }
            }
            Change::CardRaised { card_id, .. } => MomentKind::Card(card_id.n),
            Change::CardDecided { card_id, by, decision, extras } => {
                let allowed = decision.allow.map(|allow| if allow { "allowed" } else { "denied" }.into());
                let words = decision.words().or(allowed).unwrap_or_default();
                MomentKind::Decision { by: by.name().into(), words, card: card_id.n, extras: extras.clone() }
            }
            Change::Settled { .. } => MomentKind::Ended,
            Change::Joined { leader } => MomentKind::Joined { leader: *leader },
            Change::Reminded => MomentKind::Reminded,
            Change::RestartReconciled { action: Reconciled::Rerun | Reconciled::AwaitChildren, detail, .. } => {
                MomentKind::Restarted { detail: detail.clone() }
            }
            _ => MomentKind::Remark(change.step_opening()?.remark.clone()?),
        };
        Some(Self { seq, at, passage: seq, kind })
    }

    /// Whether its entry may turn out to have no words, and is then left out. Only reading the text can tell.
    pub fn may_be_silent(&self) -> bool {
        matches!(self.kind, MomentKind::ReplyBeforeQuestion { .. })
    }
}

impl Node {
    /// Oldest first.
    pub fn moments(&self) -> &[Moment] {
        &self.moments
    }

    /// Names the words that its bot is writing, by the event at which they began. A passage begins with a turn, after a
    /// remark, and again if a request to the model fails.
    pub fn passage(&self) -> Option<u32> {
        self.turn().and(self.passage)
    }

    /// Whether a passage was finished, and not given up.
    pub fn has_said(&self, passage: u32) -> bool {
        let mut later = self.moments.iter().rev().take_while(|moment| moment.seq > passage);
        later.any(|moment| moment.passage == passage)
    }
}

impl Tree {
    /// Call after applying an event of the assignment `n`.
    pub(crate) fn note_moment(&mut self, n: u32, at: Timestamp, change: &Change) {
        let seq = self.seq;
        let mut moment = Moment::of(seq, at, change);
        let (ends_passage, begins_passage) = match change {
            Change::Started { .. } => (false, true),
            Change::StepEnded { step_id, ending } => {
                let record = self.step(step_id.n);
                let is_own = self.node(n).turn() == Some(record.step.turn_id.n);
                (false, is_own && record.is_request() && ending.state != StepState::Done)
            }
            Change::StepBegun { .. } | Change::EffectBegun { .. } => (moment.is_some(), moment.is_some()),
            Change::TurnEnded { .. } | Change::Settled { result: Some(_), .. } => (true, false),
            _ => (false, false),
        };
        let node = self.node_mut(n);
        if let Some(moment) = moment.as_mut().filter(|_| ends_passage) {
            moment.passage = node.passage.take().unwrap_or(seq);
        }
        if begins_passage {
            node.passage = Some(seq);
        }
        node.moments.extend(moment);
    }

    /// The moments of these assignments past the event `after`, in the order of their events.
    pub fn moments_after(&self, assignments: impl Iterator<Item = u32>, after: u32) -> Vec<(&Node, &Moment)> {
        let of_node = |n| {
            let node = self.node(n);
            let start = node.moments.partition_point(|moment| moment.seq <= after);
            node.moments[start..].iter().map(move |moment| (node, moment))
        };
        let mut moments: Vec<_> = assignments.flat_map(of_node).collect();
        moments.sort_by_key(|(_, moment)| moment.seq);
        moments
    }

    /// Whether a reply only says again the remark before it. A turn that has no later words ends on that remark.
    pub fn repeats_remark(&self, node: &Node, reply: &Moment) -> bool {
        let words = match reply.kind {
            MomentKind::Reply { turn } | MomentKind::ReplyBeforeQuestion { turn } => {
                self.turn(turn).final_text.as_ref()
            }
            _ => node.result(),
        };
        let mut earlier = node.moments.iter().rev().skip_while(|moment| moment.seq >= reply.seq);
        let said = earlier.find_map(|moment| match &moment.kind {
            MomentKind::Remark(remark) => Some(words == Some(remark)),
            MomentKind::Reply { .. } | MomentKind::ReplyBeforeQuestion { .. } => Some(false),
            _ => None,
        });
        said.unwrap_or(false)
    }

    pub fn transcript_entry(&self, node: &Node, moment: &Moment) -> Option<Entry> {
        let bot = &*node.work.assignee.bot;
        let entry = |kind, from: &str, text: ComposedText| Some(Entry::new(moment.at, node.id, kind, from, text));
        let note = |words: Text| entry(EntryKind::Note, RUNTIME, ComposedText::Whole(words));
        match &moment.kind {
            MomentKind::Enqueued => {
                let message = entry(EntryKind::Message, name(&node.work.requester), (&node.work.brief).into())?;
                Some(with_extras(message, node.work.extras.as_deref()))
            }
            MomentKind::Line(line) => {
                let line = &self.line(*line).line;
                let message = entry(EntryKind::Message, line.from.name(), (&line.text).into())?;
                Some(with_extras(message, line.extras.as_deref()))
            }
            MomentKind::Remark(_) => None,
            MomentKind::Reply { turn } => entry(EntryKind::Reply, bot, self.turn(*turn).final_text.as_ref()?.into()),
            MomentKind::ReplyBeforeQuestion { turn } => {
                let words =
                    Paragraph::default().excerpt(self.turn(*turn).final_text.as_ref()?, Excerpt::BeforeQuestion);
                entry(EntryKind::Reply, bot, words.into())
            }
            MomentKind::Card(card) => {
                let card = &self.card(*card).card;
                Some(Entry { card: Some(card.clone()), ..entry(EntryKind::Question, bot, (&card.title).into())? })
            }
            MomentKind::Decision { by, words, card, extras } => {
                let page_call = Some(&self.card(*card).card).filter(|card| card.tool_call.is_some());
                let answer = Entry { card: page_call.cloned(), ..entry(EntryKind::Answer, by, words.into())? };
                Some(with_extras(answer, extras.as_deref()))
            }
            MomentKind::Ended => match &node.phase {
                Phase::Ended { result: Some(result), .. } => entry(EntryKind::Reply, bot, result.into()),
                // A unit's report is complete in itself, and needs no entry for its outcome.
                _ if matches!(node.work.requester, Requester::Unit { role: UnitRole::Report, .. }) => None,
                Phase::Ended { outcome, detail: Some(detail), .. } => {
                    entry(EntryKind::Report, RUNTIME, Paragraph::from(format!("{outcome}: ")).quote(detail).into())
                }
                _ => entry(EntryKind::Report, RUNTIME, ComposedText::Whole(node.outcome()?.as_str().into())),
            },
            MomentKind::Joined { leader } => {
                note(format!("This request is joined to {leader}, which asks the same, and runs no turn.").into())
            }
            MomentKind::Reminded => note("This still waits for your answer.".into()),
            MomentKind::Restarted { detail } => note(detail.clone()),
        }
    }
}

fn with_extras(entry: Entry, extras: Option<&MessageExtras>) -> Entry {
    let Some(MessageExtras { message_id, attachments, .. }) = extras else { return entry };
    Entry { message_id: message_id.clone(), attachments: attachments.clone(), ..entry }
}

fn name(requester: &Requester) -> &str {
    match requester {
        Requester::Person { name } => name,
        Requester::Bot { bot, .. } => bot,
        Requester::Wait { .. } | Requester::Unit { .. } => RUNTIME,
        Requester::RoutineRun { routine: name, .. }
        | Requester::ExternalRuntime { name }
        | Requester::Outside { name, .. } => name,
    }
}
