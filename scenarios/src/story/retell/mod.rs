//! Turning a stored tree into a story: its causes become steps, and its records the expectations.
//!
//! Events that the rules produced by themselves get no step, since the rules produce them again.

mod requests;
mod restarts;
mod settings;
mod steps;
mod turns;
mod writer;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use turns::WorkerSilence;
use wardroom_core::{History, Result};
use wardroom_schema::{
    AssignmentId, Body, BotId,
    chain::Logged,
    runtime::{Change, CutCause, Event, Outcome, Speaker, WaitKind, Witness},
};
use wardroom_tree::{Tree, TurnState};
use writer::{StoryWriter, inline};

/// The fields of a record that the story ends on. Ids, times and the runtime's own wording would not come out the same.
const EXPECTED_FIELDS: [&str; 10] = [
    "status",
    "outcome",
    "level",
    "level_source",
    "executions",
    "restarts",
    "restart",
    "answered_by",
    "question",
    "result",
];

struct StoryBuilder<'a> {
    events: &'a [Logged<Event>],
    /// The tree after its last event.
    final_tree: &'a Tree,
    writer: StoryWriter,
    /// The last event of the latest boot.
    booted_until: u32,
    /// For each turn whose worker never came back from a restart, the event that kept it and the one that cut it.
    lapses_after_boot: BTreeMap<u32, u32>,
    /// The joined assignments whose stand-in leaders have ended.
    released: BTreeSet<AssignmentId>,
    /// The bots that the story has given approvers so far.
    with_approvers: BTreeSet<BotId>,
    /// The workers that have yet to go quiet, in the order in which they will.
    silences: Vec<WorkerSilence>,
}

/// The text of a scenario file that plays this tree again. Fails only if the history cannot be folded.
pub fn from_history(history: &History<Tree>) -> Result<String> {
    let last = history.fold(None)?;
    let events = &history.events[..];
    let page = StoryWriter::new(events[0].at);
    let mut story = StoryBuilder {
        events,
        final_tree: &last,
        writer: page,
        booted_until: 0,
        lapses_after_boot: restarts::find_lapses_after_boot(events),
        released: BTreeSet::new(),
        with_approvers: BTreeSet::new(),
        silences: Vec::new(),
    };
    story.plan_silences();
    history.walk(None, |tree, logged| story.add_event(tree, logged))?;
    story.writer.advance_to(events[events.len() - 1].at);
    for node in &last.nodes {
        let record = json!(last.record(node.id.n));
        let value = |field: &str| if record[field].is_null() { "false".into() } else { inline(&record[field]) };
        let told = EXPECTED_FIELDS.into_iter().filter(|&field| field != "answered_by" || !story.stood_in_for(node.id));
        let fields = told.map(|field| format!("{field} = {}", value(field))).collect::<Vec<_>>().join(", ");
        story.writer.step(format!("expect = {}, {fields}", label(node.id)));
    }
    Ok(story.writer.finish(&format!("What happened in {}.", history.id)))
}

fn label(id: AssignmentId) -> String {
    if id.n == 0 { "\"root\"".into() } else { format!("\"root/{}\"", id.n) }
}

impl<'a> StoryBuilder<'a> {
    /// The changes after event `seq`, each with its assignment.
    fn changes_after(&self, seq: u32) -> impl Iterator<Item = (AssignmentId, &'a Change)> + use<'a> {
        self.events[seq as usize..].iter().map(|logged| (logged.event.assignment_id, &logged.event.change))
    }

    /// Writes the steps for one event. `tree` is the state after the event.
    fn add_event(&mut self, tree: &Tree, &Logged { seq, at, ref event }: &Logged<Event>) {
        self.write_silences(seq, at);
        let id = event.assignment_id;
        let who = label(event.assignment_id);
        match event.change {
            _ if self.is_part_of_boot(seq) => self.restart(tree, seq, at),
            Change::Downtime { length } => {
                self.writer.jump(length);
                self.writer.advance_to(at);
            }
            _ => self.writer.advance_to(at),
        }
        self.raise_limits_for(tree);
        self.name_approvers(tree, seq);
        match &event.change {
            Change::Enqueued { .. } if id.n == 0 => self.begin(tree),
            Change::Enqueued { fan_out: false, .. } => self.hand_off(tree, seq, id),
            Change::Started { turn_id, turn_kind, steps, continues, lines, .. } => {
                self.start(*turn_id, *turn_kind, *steps, &who);
                if continues.is_some() && lines.is_empty() {
                    self.keep_lines_seen(seq, id, *turn_id);
                }
            }
            Change::TurnEnded { ending, text, evidence, .. } => self.end(seq, id, *ending, text, evidence),
            Change::Settled { outcome, detail, result, .. } => {
                self.settle(tree, id, seq, *outcome, detail.clone().unwrap_or_default().whole());
                self.end_leader(id, result.as_ref().map(Body::whole).filter(|_| *outcome == Outcome::Done));
            }
            Change::Unjoined => self.end_leader(id, None),
            Change::RestartReconciled { cause: CutCause::WorkerRevoked, .. } => self.revoke_worker(id, tree),
            Change::StepBegun { step_id, .. } => self.begin_step(tree.step(step_id.n)),
            Change::EffectBegun { effect_id, step: Some(_), .. } => self.begin_step(tree.step(effect_id.n)),
            Change::StepEnded { step_id, ending } => self.end_step(tree.step(step_id.n), ending),
            Change::EffectSettled { effect_id, by: Witness::Engine, step: Some(ending), .. } => {
                self.end_step(tree.step(effect_id.n), ending)
            }
            Change::Released => self.writer.step(format!("release = {who}")),
            Change::EffectBegun { label, args, .. } => {
                self.writer.step(format!("turn = {who}, begins = {}{}", inline(label), writer::field("with", args)));
            }
            Change::EffectSettled { effect_id, state, by: Witness::Engine, .. } => {
                self.writer.step(format!("effect = \"root/{}\", result = \"{state}\"", effect_id.n));
            }
            Change::EffectSettled { effect_id, state, by: Witness::Operator, why, .. } => {
                let why = writer::field("why", why);
                self.writer.step(format!("resolve = \"root/{}\", result = \"{state}\"{why}", effect_id.n));
            }
            Change::CardRaised { card, .. }
                if tree.node(id.n).turn().is_some_and(|n| tree.turn(n).state == TurnState::Live) =>
            {
                self.writer.step(format!("turn = {who}, raises = {}", inline(card)));
            }
            Change::CardDecided { by: Speaker::Default, .. } => {}
            Change::CardDecided { card_id, by, decision, .. } => self.decide(id, *card_id, by, decision),
            Change::Steered { sent, .. } => self.steer(seq, id, sent),
            Change::LinesSeen { lines } => {
                self.writer.step(format!("turn = {who}, progress = \"\", seen = {}", inline(lines)));
            }
            Change::Acknowledged { .. } => {
                let reader = inline(&tree.node(0).work.assignee.bot);
                self.writer.step(format!("inbox = {reader}"));
                self.writer.step(format!("ack = {reader}, of = {who}"));
            }
            Change::ResourceSelected { resource } => self.select_resource(id, resource),
            Change::ClocksChanged { clocks } => self.set_clocks(clocks),
            Change::Used { .. } | Change::Observed { .. } | Change::Downtime { .. } => {}
            Change::HeldUp { on: WaitKind::MissingBot, .. } => self.stop_clocks(&who),
            Change::HeldUp { on, .. } => self.writer.comment(&format!("{who} was waiting for a {on}.")),
            Change::LineForwarded { to: Some(to), .. } if to.root != id.root => {
                self.writer.comment(&format!("A line that no turn saw became {to}, which this log does not hold."));
            }
            Change::WaitSet { .. } => {
                self.writer.comment("A wait was set here. What it began is another tree's story.")
            }
            Change::WaitEnded { .. } => {}
            Change::ThreadClosed { thread_id } => {
                self.writer.comment(&format!("{who} closed {thread_id}, which changes no record here."));
            }
            Change::Enqueued { .. }
            | Change::Returned { .. }
            | Change::Waiting
            | Change::Resume
            | Change::Continued { .. }
            | Change::Stalled { .. }
            | Change::Reported { .. }
            | Change::RestartReconciled { .. }
            | Change::EffectSettled { by: Witness::Runtime, .. }
            | Change::CardRaised { .. }
            | Change::CardClosed { .. }
            | Change::Parked { .. }
            | Change::Reminded
            | Change::Held { .. }
            | Change::Answered { .. }
            | Change::LineForwarded { .. }
            | Change::Joined { .. } => {}
        }
    }

    /// Writes the step that ended the work, if any. Only the outcome's detail tells who or what ended it.
    fn settle(&mut self, tree: &Tree, id: AssignmentId, seq: u32, outcome: Outcome, detail: &str) {
        let node = tree.node(id.n);
        match outcome {
            Outcome::Stopped if detail.starts_with("Cancelled") => self.writer.step(format!("cancel = {}", label(id))),
            Outcome::Stopped if detail.contains("conversation") => self.writer.step(format!("stop = {}", label(id))),
            // Descendants end before their ancestors, so under a parent that had ended it was cancelled from above.
            Outcome::Stopped if node.parent().is_some_and(|parent| !tree.node(parent).is_live()) => {
                self.writer.step(format!("cancel = {}", label(id)));
            }
            Outcome::Refused if detail.starts_with("Access closed") => self.close_access(&node.work, detail),
            Outcome::Interrupted if detail.starts_with("Cut, and claimed by") => {
                self.writer.step(format!("claim = {}", inline(&node.work.assignee.bot)));
            }
            Outcome::Budget if detail.contains("spending limit") => self.reach_spending_limit(id, seq),
            Outcome::Budget => self.exhaust_budget(&node.work, detail),
            _ => {}
        }
    }
}
