//! A tree's rows in the index tables.

use std::collections::BTreeSet;

use serde::Serialize;
use wardroom_core::index::{Cell, IndexTable, Row, tables};
use wardroom_schema::{
    Body,
    body::stored_json,
    chain::Logged,
    runtime::{
        Card, CardKind, CardState, Change, Event, Metadata, Outcome, Requester, StepRecord, StepState, ThreadKind,
        Until, Wait, WaitState,
    },
};

use super::{Node, Tree};

/// A live tree's root has a row in `root_records` from this event on. Until then the tree is quick to fold, and most trees
/// end sooner and so write that row once.
const LONG_TREE_EVENTS: u32 = 64;

fn text(value: impl ToString) -> Cell {
    value.to_string().into()
}

fn optional(value: Option<impl ToString>) -> Cell {
    value.map_or(Cell::Null, text)
}

fn json(value: &impl Serialize) -> Cell {
    stored_json(value).0.into()
}

pub(crate) fn rows(tree: &Tree, events: &[Logged<Event>]) -> Vec<Row> {
    let origin = &tree.origin;
    let mut rows = Vec::new();
    let mut row = |table: &'static IndexTable, n, cells| rows.push(Row { table, n, cells });
    let mut changed_status = BTreeSet::new();
    for Logged { seq, at, event } in events {
        let node = tree.node(event.assignment_id.n);
        let item = |n| tree.inbox.get(&n).map(|_| vec![text(&origin.person), text(origin.outsider())]);
        if matches!(event.change, Change::Parked { .. } | Change::Reported { .. }) && tree.inbox.contains_key(seq) {
            row(&tables::INBOX, *seq, item(*seq));
        }
        if matches!(event.change, Change::Enqueued { .. }) {
            row(&tables::ASSIGNMENTS, node.id.n, Some(assignment(tree, node)));
            for ((key, value), n) in node.work.metadata.iter().flat_map(Metadata::pairs).zip(0..) {
                row(&tables::ROOT_METADATA, n, Some(vec![text(key), value.into()]));
            }
            if let Some(fork) = &node.work.fork {
                row(&tables::FORKS, node.id.n, Some(vec![text(fork.step_id.root)]));
            }
        }
        if let Change::Settled { status, outcome, .. } = event.change
            && outcome != Outcome::Done
        {
            row(&tables::UNSUCCESSFUL_ASSIGNMENTS, node.id.n, Some(vec![text(status), text(outcome)]));
        }
        if let Some(record) = event.change.step_number().map(|number| tree.step(number))
            && let Some(place) = record.history.as_ref().filter(|_| record.step.state != StepState::Running)
            && event.change.step_opening().is_none()
        {
            // A history needs no arguments but those in the model's answer.
            let record = StepRecord { args: Body::default(), ..record.clone() };
            let cells = vec![text(node.work.assignee.thread_id), (place.position as i64).into(), json(&record)];
            row(&tables::THREAD_STEPS, record.step.id.n, Some(cells));
        }
        match &event.change {
            Change::Acknowledged { item_id } => row(&tables::INBOX, item_id.n, None),
            Change::ThreadClosed { thread_id } => {
                row(&tables::CLOSED_THREADS, *seq, Some(vec![text(thread_id), at.0.into()]))
            }
            Change::EffectBegun { effect_id, .. } | Change::EffectSettled { effect_id, .. } => {
                let effect = tree.effect(effect_id.n);
                row(&tables::EFFECTS, effect_id.n, Some(vec![text(&origin.person), text(effect.state)]));
                row(&tables::EFFECT_RECORDS, effect_id.n, Some(vec![effect.assignment_id.n.into(), json(effect)]));
            }
            Change::CardRaised { card_id, .. }
            | Change::CardDecided { card_id, .. }
            | Change::CardClosed { card_id, .. } => {
                let card = &tree.card(card_id.n).card;
                row(&tables::CARD_RECORDS, card_id.n, open_card(card));
                let for_chiefs = card.kind == CardKind::Question && !card.person_only && !origin.is_set_apart();
                row(
                    &tables::CARDS,
                    card_id.n,
                    (card.state == CardState::Open).then(|| vec![text(&origin.person), for_chiefs.into()]),
                );
            }
            Change::Reminded => {
                for &card in &node.open_cards {
                    row(&tables::CARD_RECORDS, card, open_card(&tree.card(card).card));
                }
            }
            Change::Downtime { .. } => {
                for wait in tree.open_waits() {
                    row(&tables::WAITS, wait.id.n, open_wait(tree, wait));
                }
            }
            Change::WaitSet { wait_id, .. } | Change::WaitEnded { wait_id, .. } => {
                row(&tables::WAITS, wait_id.n, open_wait(tree, tree.wait(wait_id.n)))
            }
            Change::Enqueued { .. }
            | Change::Started { .. }
            | Change::Returned { .. }
            | Change::Waiting
            | Change::Resume
            | Change::Continued { .. }
            | Change::Settled { .. }
            | Change::RestartReconciled { .. }
            | Change::Parked { .. }
            | Change::Answered { .. }
            | Change::Joined { .. }
            | Change::Unjoined => drop(changed_status.insert(node.id.n)),
            Change::HeldUp { .. }
            | Change::TurnEnded { .. }
            | Change::Stalled { .. }
            | Change::Reported { .. }
            | Change::Steered { .. }
            | Change::LinesSeen { .. }
            | Change::LineForwarded { .. }
            | Change::StepBegun { .. }
            | Change::StepEnded { .. }
            | Change::Used { .. }
            | Change::Observed { .. }
            | Change::ResourceSelected { .. }
            | Change::ClocksChanged { .. }
            | Change::Held { .. } => {}
            Change::Released if tree.hold.is_none() => row(&tables::HELD_ROOTS, 0, None),
            Change::Released => {}
        }
    }
    if let Some(hold) = tree.hold {
        row(&tables::HELD_ROOTS, 0, tree.is_unfinished().then(|| vec![hold.taken_at.0.into()]));
    }
    if changed_status.contains(&0) || (!changed_status.is_empty() && tree.live.is_empty()) {
        let root = tree.node(0);
        let live = !tree.live.is_empty();
        let cells = vec![
            text(&origin.person),
            text(&root.work.assignee.bot),
            text(root.status()),
            optional(root.outcome()),
            live.into(),
        ];
        row(&tables::ROOTS, 0, Some(cells));
    }
    if !events.is_empty() && (tree.live.is_empty() || tree.seq >= LONG_TREE_EVENTS) {
        row(&tables::ROOT_RECORDS, 0, Some(vec![json(&tree.listed_record())]));
    }
    let first_seq = events.first().map_or(u32::MAX, |logged| logged.seq);
    if let Some(said) = tree.node(0).moments.last().filter(|said| said.seq >= first_seq && is_conversation(tree)) {
        let root = tree.node(0);
        let (assignee, name) = (&root.work.assignee, root.extra(|extras| &extras.thread_name));
        let cells =
            vec![text(assignee.thread_id), text(&origin.person), text(&assignee.bot), optional(name), said.at.0.into()];
        row(&tables::CONVERSATION_ROOTS, 0, Some(cells));
    }
    rows
}

/// Whether a tree's root is part of a conversation that its person has with a bot.
fn is_conversation(tree: &Tree) -> bool {
    let work = &tree.node(0).work;
    let asker = if let Requester::Wait { asker, .. } = &work.requester { &**asker } else { &work.requester };
    matches!(asker, Requester::Person { .. })
        && matches!(work.assignee.thread_kind, ThreadKind::Standing | ThreadKind::New)
        && !tree.origin.is_set_apart()
}

fn assignment(tree: &Tree, node: &Node) -> Vec<Cell> {
    let sender: Option<&str> = match &node.work.requester {
        Requester::Bot { bot, .. } => Some(bot),
        Requester::ExternalRuntime { name } if node.work.takes_turns() => Some(name),
        Requester::ExternalRuntime { .. }
        | Requester::Person { .. }
        | Requester::RoutineRun { .. }
        | Requester::Wait { .. }
        | Requester::Unit { .. }
        | Requester::Outside { .. } => None,
    };
    let assignee = &node.work.assignee;
    vec![
        text(&assignee.bot),
        text(assignee.thread_id),
        text(assignee.thread_kind),
        text(&tree.origin.person),
        text(tree.origin.outsider()),
        optional(sender),
        optional(node.work.retry_of.as_ref().map(|attempt| attempt.assignment_id)),
        node.created_at.0.into(),
    ]
}

fn open_card(card: &Card) -> Option<Vec<Cell>> {
    (card.state == CardState::Open).then(|| vec![text(&card.bot), card.for_approvers.into(), json(card)])
}

fn open_wait(tree: &Tree, wait: &Wait) -> Option<Vec<Cell>> {
    let (signal, idle) = match &wait.until {
        Until::Time => (None, None),
        Until::Signal { name } => (Some(name), None),
        Until::Idle { bot } => (None, Some(bot)),
    };
    let (person, outsider) = (text(&tree.origin.person), text(tree.origin.outsider()));
    (wait.state == WaitState::Open)
        .then(|| vec![person, outsider, text(wait.thread_id), optional(signal), optional(idle), wait.deadline.0.into()])
}
