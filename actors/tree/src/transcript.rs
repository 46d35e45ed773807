//! Turns an assignment's events into entries of its thread's transcript.

use wardroom_schema::{
    AssignmentId, Text,
    chain::Logged,
    runtime::{Change, Ending, Entry, EntryKind, Event, Reconciled, Requester, UnitRole},
};

use super::{Tree, text::ParsedQuestion};

const RUNTIME: &str = "wardroom";

/// The transcript entries for `assignments` among a tree's events. `tree` is the state after all those events.
pub fn transcript(tree: &Tree, events: &[Logged<Event>], assignments: &[AssignmentId]) -> Vec<Entry> {
    let entry = |Logged { at, event, .. }: &Logged<Event>| {
        let node = tree.node(event.assignment_id.n);
        let bot = &*node.work.assignee.bot;
        let new_entry = |kind, from: &str, text: Text| Some(Entry::new(*at, node.id, kind, from, text));
        match &event.change {
            Change::Enqueued { work, .. } => new_entry(EntryKind::Message, name(&work.requester), work.brief.clone()),
            Change::Steered { sent, .. } => new_entry(EntryKind::Message, sent.from.name(), sent.text.clone()),
            // A question's card takes the place of its words.
            Change::TurnEnded { ending: Ending::NeedsInput, text: Some(text), .. } => {
                new_entry(EntryKind::Reply, bot, ParsedQuestion::text_before(text)?.into())
            }
            Change::TurnEnded { text: Some(text), .. } if !text.is_empty() => {
                new_entry(EntryKind::Reply, bot, text.clone())
            }
            Change::CardRaised { card_id, card, .. } => Some(Entry {
                card: Some(tree.card(card_id.n).card.clone()),
                ..new_entry(EntryKind::Question, bot, card.title.clone())?
            }),
            Change::CardDecided { by, decision, .. } => {
                let allowed = decision.allow.map(|allow| if allow { "allowed" } else { "denied" }.into());
                new_entry(EntryKind::Answer, by.name(), decision.words().cloned().or(allowed).unwrap_or_default())
            }
            Change::Settled { result: Some(result), .. } => new_entry(EntryKind::Reply, bot, result.clone()),
            // A unit's report is complete in itself, and needs no entry for its outcome.
            Change::Settled { .. } if matches!(node.work.requester, Requester::Unit { role: UnitRole::Report, .. }) => {
                None
            }
            Change::Settled { outcome, detail, .. } => {
                let detail = detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
                new_entry(EntryKind::Report, RUNTIME, format!("{outcome}{detail}").into())
            }
            Change::Joined { leader } => new_entry(
                EntryKind::Note,
                RUNTIME,
                format!("This request is joined to {leader}, which asks the same, and runs no turn.").into(),
            ),
            Change::Reminded => new_entry(EntryKind::Note, RUNTIME, "This still waits for your answer.".into()),
            Change::RestartReconciled { action: Reconciled::Rerun | Reconciled::AwaitChildren, detail, .. } => {
                new_entry(EntryKind::Note, RUNTIME, detail.clone())
            }
            _ => None,
        }
    };
    events.iter().filter(|logged| assignments.contains(&logged.event.assignment_id)).filter_map(entry).collect()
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
