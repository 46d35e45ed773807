//! The events of `assignment_events`. A tree's whole state is a fold over them.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{
    CardState, Clocks, ContentRef, Decision, EffectState, Ending, Evidence, Guard, Level, MessageExtras, Metadata,
    NewCard, Origin, Outcome, Speaker, Status, StepEnding, StepOpening, TurnKind, Until, Usage, WaitKind, WaitState,
    Witness, Work,
};
use crate::{
    AssignmentId, Body, CardId, EffectId, ItemId, Person, RootId, StepId, Text, ThreadId, Timestamp, TokenId, TurnId,
    WaitId, chain::Digest, time::Period, words,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Event {
    pub assignment_id: AssignmentId,
    #[serde(flatten)]
    pub change: Change,
}

words! {
    /// Why a turn stopped without ending.
    pub enum CutCause { Restart, LeaseLapsed, WorkerRevoked }
}

words! {
    /// The row of the restart table that applied.
    pub enum Reconciled {
        /// It had no turn, or has a worker's, which goes on. Its windows start over.
        Kept,
        /// Its turn recorded its steps, and the next goes on from the last of them.
        Continues,
        Rerun,
        AwaitChildren,
        ActedOutward,
        CutTwice,
        /// It is a step of a goal run, and the run ended with the restart.
        RunEnded,
    }
}

/// A message sent into work that was already under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Line {
    pub from: Speaker,
    /// The sender's origin, which the line keeps if it has to run as work of its own.
    pub origin: Origin,
    #[schema(value_type = Text)]
    pub text: Body,
    /// The message's metadata, for the root that the line may become.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Metadata>,
    /// It has no attachments, since a message with any does not steer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extras: Option<Box<MessageExtras>>,
}

impl Line {
    pub fn new(from: Speaker, origin: Origin, text: Body) -> Self {
        Self { from, origin, text, metadata: None, extras: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Change {
    /// A tree's first event also carries its origin and clocks.
    Enqueued {
        #[serde(flatten)]
        work: Box<Work>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        origin: Option<Origin>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        clocks: Option<Clocks>,
        /// It costs no request of its own: the call that made it has already been counted.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        fan_out: bool,
    },
    /// What keeps it from being admitted, when that is not what the log last said.
    HeldUp {
        on: WaitKind,
        id: Text,
    },
    /// A turn was dispatched. That delivers the results and questions named here.
    Started {
        turn_id: TurnId,
        turn_kind: TurnKind,
        level: Level,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        worker: Option<TokenId>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        settled: Vec<AssignmentId>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        asked: Vec<AssignmentId>,
        /// Those of `settled` whose words were kept back, because access closed.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        withheld: Vec<AssignmentId>,
        /// Whether the turn records its steps, and so can be continued if it is cut.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        steps: bool,
        /// The cut turn that this one continues, on the same inputs.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        continues: Option<TurnId>,
        /// The steering lines that the cut turn had seen, and that this one is given again.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        lines: Vec<u32>,
    },
    /// The claim's caller left before the turn could be handed over, so it never ran.
    Returned {
        turn_id: TurnId,
    },
    /// `text` is left out when the `settled` event that follows holds it, or when the words were dropped.
    TurnEnded {
        turn_id: TurnId,
        ending: Ending,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[schema(value_type = Option<Text>)]
        text: Option<Body>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        evidence: Option<Evidence>,
    },
    Waiting,
    Resume,
    Continued {
        guard: Guard,
    },
    Stalled {
        why: Text,
    },
    Settled {
        status: Status,
        outcome: Outcome,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[schema(value_type = Option<Text>)]
        detail: Option<Body>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[schema(value_type = Option<Text>)]
        result: Option<Body>,
    },
    /// The outcome was told to its requester, through an inbox item if `inbox`.
    Reported {
        inbox: bool,
    },
    Acknowledged {
        item_id: ItemId,
    },
    RestartReconciled {
        cause: CutCause,
        action: Reconciled,
        detail: Text,
        /// Set if the server had been asked to stop, and the turn continues. Such a cut is not held against it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        orderly: bool,
    },

    /// An outward step begins with `effect_begun` instead.
    StepBegun {
        step_id: StepId,
        name: Text,
        #[serde(flatten)]
        opening: Box<StepOpening>,
    },
    /// A step that was interrupted may end once more, to add its usage.
    StepEnded {
        step_id: StepId,
        #[serde(flatten)]
        ending: Box<StepEnding>,
    },
    EffectBegun {
        effect_id: EffectId,
        label: Text,
        #[schema(value_type = Value)]
        args: Body<Value>,
        /// The hash by which a repeat of the action is known. Only long `args` have it, so that they need not be read.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        action: Option<Digest>,
        /// Set if it was begun as a step.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        step: Option<Box<StepOpening>>,
    },
    EffectSettled {
        effect_id: EffectId,
        state: EffectState,
        by: Witness,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        why: Option<Text>,
        /// Set if it was ended as a step.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        step: Option<Box<StepEnding>>,
    },

    CardRaised {
        card_id: CardId,
        card: NewCard,
        state: CardState,
        /// Whether it stands for a question asked in words, whose default is then its one choice.
        typed: bool,
        person_only: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        for_approvers: bool,
    },
    CardDecided {
        card_id: CardId,
        by: Speaker,
        decision: Decision,
        /// What came with the message that answered it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        extras: Option<Box<MessageExtras>>,
    },
    CardClosed {
        card_id: CardId,
        state: CardState,
    },
    /// `inbox` writes an item for its requester, and `interrupts` lets that item wake a requester that waits.
    Parked {
        inbox: bool,
        interrupts: bool,
    },
    Reminded,
    Answered {
        by: Speaker,
        #[schema(value_type = Text)]
        text: Body,
    },

    Steered {
        line: u32,
        #[serde(flatten)]
        sent: Box<Line>,
    },
    LinesSeen {
        lines: Vec<u32>,
    },
    /// A line that no turn saw became the work `to`, or was dropped with the stopped work.
    LineForwarded {
        line: u32,
        to: Option<AssignmentId>,
    },

    WaitSet {
        wait_id: WaitId,
        until: Until,
        deadline: Timestamp,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<Text>,
        /// The hash of the call's arguments, by which a repeat is known.
        request: Digest,
    },
    /// `to` is the root that it began, if it fired or timed out.
    WaitEnded {
        wait_id: WaitId,
        state: WaitState,
        to: Option<RootId>,
    },

    Joined {
        leader: AssignmentId,
    },
    Unjoined,
    /// Usage that belongs to no step, as an ACP agent reports it.
    Used {
        usage: Usage,
    },
    /// The evidence of a turn that was stopped before it could end.
    Observed {
        evidence: Evidence,
    },
    ResourceSelected {
        resource: Text,
    },
    ThreadClosed {
        thread_id: ThreadId,
    },
    ClocksChanged {
        clocks: Clocks,
    },
    /// The server did not run for this long since the tree's last event, so each of its windows ends that much later.
    Downtime {
        length: Period,
    },

    /// It was unfinished in the backup from which this server was restored, so the original may have done it since.
    Held {
        taken_at: Timestamp,
    },
    Released,
}

impl Change {
    pub fn kind(&self) -> &'static str {
        self.into()
    }

    /// The number of the step that this begins or ends.
    pub fn step_number(&self) -> Option<u32> {
        match self {
            Self::StepBegun { step_id, .. } | Self::StepEnded { step_id, .. } => Some(step_id.n),
            Self::EffectBegun { effect_id, .. } | Self::EffectSettled { effect_id, .. } => Some(effect_id.n),
            _ => None,
        }
    }

    pub fn step_opening(&self) -> Option<&StepOpening> {
        match self {
            Self::StepBegun { opening, .. } => Some(opening),
            Self::EffectBegun { step, .. } => step.as_deref(),
            _ => None,
        }
    }

    pub fn step_ending(&self) -> Option<&StepEnding> {
        match self {
            Self::StepEnded { ending, .. } => Some(ending),
            Self::EffectSettled { step, .. } => step.as_deref(),
            _ => None,
        }
    }

    /// The content that this names.
    pub fn step_contents(&self) -> impl Iterator<Item = ContentRef> {
        let (opening, ending) = (self.step_opening(), self.step_ending());
        let begun = opening.map(|opening| [opening.input, opening.history.as_ref().and_then(|place| place.changes)]);
        begun.into_iter().chain(ending.map(|ending| [ending.output, ending.error])).flatten().flatten()
    }

    /// What this adds to its assignment's usage.
    pub fn usage(&self) -> Option<&Usage> {
        if let Self::Used { usage } = self { Some(usage) } else { self.step_ending()?.usage.as_ref() }
    }

    /// Turns each long value into a reference to a body of `owner`'s. What stays inline is a note of a few KiB at most.
    pub fn store_long_values(&mut self, owner: &Person) {
        let store = |text: &mut Body| text.store_if_long(owner);
        let store_extras = |extras: &mut Box<MessageExtras>| extras.store_long_values(owner);
        match self {
            Self::Enqueued { work, .. } => {
                store(&mut work.brief);
                work.extras.iter_mut().for_each(store_extras);
                work.fork.iter_mut().for_each(|fork| fork.output.store_if_long(owner));
                work.retry_of.iter_mut().flat_map(|attempt| &mut attempt.told).for_each(store);
            }
            Self::TurnEnded { text, evidence, .. } => {
                text.iter_mut().chain(evidence.iter_mut().flat_map(|evidence| &mut evidence.errors)).for_each(store);
            }
            Self::Continued { guard: Guard { errors, .. } } | Self::Observed { evidence: Evidence { errors, .. } } => {
                errors.iter_mut().for_each(store);
            }
            Self::Settled { detail, result, .. } => detail.iter_mut().chain(result).for_each(store),
            Self::StepBegun { opening, .. } => opening.remark.iter_mut().for_each(store),
            Self::EffectBegun { args, step, .. } => {
                args.store_if_long(owner);
                step.iter_mut().flat_map(|opening| &mut opening.remark).for_each(store);
            }
            Self::CardRaised { card, .. } => {
                store(&mut card.title);
                card.args.store_if_long(owner);
                card.choices.store_if_long(owner);
            }
            Self::CardDecided { decision, extras, .. } => {
                decision.text.iter_mut().for_each(store);
                extras.iter_mut().for_each(store_extras);
            }
            Self::Answered { text, .. } => store(text),
            Self::Steered { sent, .. } => {
                store(&mut sent.text);
                sent.extras.iter_mut().for_each(store_extras);
            }
            Self::HeldUp { .. }
            | Self::Started { .. }
            | Self::Returned { .. }
            | Self::Waiting
            | Self::Resume
            | Self::Stalled { .. }
            | Self::Reported { .. }
            | Self::Acknowledged { .. }
            | Self::RestartReconciled { .. }
            | Self::StepEnded { .. }
            | Self::EffectSettled { .. }
            | Self::CardClosed { .. }
            | Self::Parked { .. }
            | Self::Reminded
            | Self::LinesSeen { .. }
            | Self::LineForwarded { .. }
            | Self::WaitSet { .. }
            | Self::WaitEnded { .. }
            | Self::Joined { .. }
            | Self::Unjoined
            | Self::Used { .. }
            | Self::ResourceSelected { .. }
            | Self::ThreadClosed { .. }
            | Self::ClocksChanged { .. }
            | Self::Downtime { .. }
            | Self::Held { .. }
            | Self::Released => {}
        }
    }
}
