//! Renders a tree's current state as an outline.

use wardroom_schema::{
    AssignmentId, CardId,
    runtime::{Outcome, Record, WaitKind},
};
use wardroom_tree::{RaisedCard, Tree};

use super::screen::{self, count, excerpt, format_duration};

/// Assignment `n` and all beneath it, as lines that are safe to print.
pub fn outline(tree: &Tree, n: u32) -> Vec<String> {
    let mut lines = Vec::new();
    let mut pending = vec![(n, String::new(), String::new())];
    while let Some((n, branch, trunk)) = pending.pop() {
        let record = tree.record(n);
        let children = &tree.node(n).children;
        lines.push(format!("{branch}{}  {}  {}", name(tree, record.id), status_summary(&record), record.id));
        let bar = if children.is_empty() { ' ' } else { '│' };
        lines.extend(details(tree, &record).iter().map(|detail| format!("{trunk}{bar}  {detail}")));
        for child in children.iter().rev() {
            let (branch, bar) = if children.last() == Some(child) { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            pending.push((*child, format!("{trunk}{branch}"), format!("{trunk}{bar}")));
        }
    }
    lines.iter().map(|line| screen::line(line)).collect()
}

/// An assignment's number and bot, or its id if it is in another tree.
pub fn name(tree: &Tree, id: AssignmentId) -> String {
    tree.find(id).map_or_else(|_| id.to_string(), |node| format!("#{} {}", id.n, node.work.assignee.bot))
}

/// The status, with the outcome where that says more.
pub fn status(record: &Record) -> String {
    match record.outcome {
        None | Some(Outcome::Done | Outcome::Stopped) => record.status.to_string(),
        Some(outcome) => format!("{} ({outcome})", record.status),
    }
}

/// Describes a wait, as the phrase that follows the word "waits".
pub fn describe_wait(kind: WaitKind, id: &str) -> String {
    match kind {
        WaitKind::Worker => format!("for a worker to claim {id}'s turn"),
        WaitKind::Slot => format!("for one of {id}'s slots, which are all taken"),
        WaitKind::Thread => format!("behind earlier work in thread {id}"),
        WaitKind::Resource => format!("for the resource {id}, which other work holds"),
        WaitKind::Children => format!("for the work that it handed out, such as {id}"),
        WaitKind::SharedAnswer => format!("for the answer to the same request in {id}"),
        WaitKind::Held => format!("for `wardroom release {id}`, since it was restored from a backup"),
        WaitKind::MissingBot => format!("for the bot {id}, which the configuration lacks"),
        WaitKind::Approvers => format!("for an approver to decide {id}"),
        WaitKind::Person => format!("for an answer to {id}"),
    }
}

fn status_summary(record: &Record) -> String {
    let took = record.ended_at.map(|at| format!(" after {}", format_duration(at.since(record.created_at))));
    let reruns = (record.restarts > 0).then(|| format!(", {}", count(record.restarts, "rerun")));
    let turns = count(record.executions, "turn");
    format!("{}{}, {turns}{}", status(record), took.unwrap_or_default(), reruns.unwrap_or_default())
}

fn details(tree: &Tree, record: &Record) -> Vec<String> {
    let node = tree.node(record.id.n);
    let mut details =
        vec![format!("brief: {}", excerpt(record.brief.whole())), format!("thread: {}", record.assignee.thread_id)];
    details.extend(record.waiting_on.iter().map(|on| {
        let until = on.deadline.map(|deadline| format!(", until {deadline} at most")).unwrap_or_default();
        format!("waits {}, since {}{until}", describe_wait(on.kind, &on.id), on.since)
    }));
    let cards = node.open_cards.iter().filter_map(|&n| tree.find_card(CardId { root: tree.id, n }).ok());
    details.extend(
        cards.map(|RaisedCard { card, .. }| format!("{} {}: {}", card.kind, card.id, excerpt(card.title.whole()))),
    );
    let effects = record.effects.iter().filter_map(|&id| tree.find_effect(id).ok());
    details.extend(effects.map(|effect| format!("effect {}: {}, {}", effect.id, effect.label, effect.state)));
    details.extend(record.outcome_detail.iter().map(|detail| format!("why: {}", excerpt(detail.whole()))));
    details.extend(record.result.iter().map(|result| format!("result: {}", excerpt(result.whole()))));
    details
}
