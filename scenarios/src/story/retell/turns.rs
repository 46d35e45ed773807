//! Writes the steps that start and end turns, and infers when their workers must have gone quiet.

use std::{collections::BTreeMap, time::Duration};

use serde_json::json;
use wardroom_core::policy::Limits;
use wardroom_schema::{
    AssignmentId, Body, Timestamp, TurnId,
    chain::Logged,
    runtime::{Change, CutCause, Ending, Evidence, Outcome, Reconciled, TurnKind, Witness},
    time::Period,
};
use wardroom_tree::{Tree, TurnState};

use super::{
    StoryBuilder, label,
    writer::{field, inline},
};

/// The lease to use if none lapsed in the log. A long one spares the story many heartbeats.
const LONG_LEASE: Period = Period::seconds(3600);
/// The shortest lease that is inferred.
pub const MIN_LEASE: Duration = Duration::from_secs(1);

/// Whether this event shows that its assignment's worker was alive.
pub fn is_workers_call(change: &Change) -> bool {
    match change {
        Change::StepEnded { ending, .. } => !ending.interrupted,
        Change::Started { .. }
        | Change::StepBegun { .. }
        | Change::EffectBegun { .. }
        | Change::EffectSettled { by: Witness::Engine, .. }
        | Change::CardRaised { .. }
        | Change::LinesSeen { .. } => true,
        _ => false,
    }
}

/// A period in which a worker was quiet. The log shows it only when the lease or the stall window runs out.
pub struct WorkerSilence {
    id: AssignmentId,
    pace: &'static str,
    from: Timestamp,
    window: Duration,
    /// The event that ends the silence.
    seq: u32,
}

impl StoryBuilder<'_> {
    pub(super) fn plan_silences(&mut self) {
        let mut heard = BTreeMap::new();
        let mut lapses = Vec::new();
        // A lease that lapsed after a boot shows its whole length.
        let time_of = |seq: u32| self.events[seq as usize - 1].at;
        let mut lease = self.lapses_after_boot.iter().map(|(&kept, &cut)| time_of(cut).since(time_of(kept))).min();
        for Logged { seq, at, event } in self.events {
            let id = event.assignment_id;
            let last_heard = heard.get(&id).copied().unwrap_or(*at);
            match &event.change {
                Change::RestartReconciled { cause: CutCause::LeaseLapsed, .. } => {
                    lease = Some(lease.unwrap_or(Limits::default().worker_lease.0).min(at.since(last_heard)));
                    lapses.push((*seq, *at, id, last_heard));
                }
                Change::Stalled { why } => {
                    let window = why.split_once("no activity for ").and_then(|(_, rest)| rest.strip_suffix('.'));
                    if let Some(window) = window.and_then(|window| window.parse::<Period>().ok()) {
                        self.writer.set_initial("limits.turn_stall", &window);
                        let from = before(*at, window.0).max(last_heard);
                        self.silences.push(WorkerSilence { id, pace: "idle", from, window: window.0, seq: *seq });
                    }
                }
                Change::Enqueued { work, .. } => heard.extend(work.parent_id.map(|parent| (parent, *at))),
                Change::RestartReconciled { action: Reconciled::Kept, .. } => drop(heard.insert(id, *at)),
                change if is_workers_call(change) => drop(heard.insert(id, *at)),
                _ => {}
            }
        }
        let lease = lease.map_or(LONG_LEASE, |lease| Period(lease.max(MIN_LEASE)));
        self.writer.set_initial("limits.worker_lease", &lease);
        self.writer.set_initial("pace", &"busy");
        for (seq, at, id, last_heard) in lapses {
            let from = before(at, lease.0).max(last_heard);
            self.silences.push(WorkerSilence { id, pace: "silent", from, window: lease.0, seq });
        }
        self.silences.sort_by_key(|silence| silence.from);
    }

    /// Writes the steps for the silences that begin before this event.
    pub(super) fn write_silences(&mut self, seq: u32, at: Timestamp) {
        for silence in self.silences.extract_if(.., |silence| silence.from < at || silence.seq == seq) {
            self.writer.advance_to(silence.from);
            self.writer.step(format!("turn = {}, goes = \"{}\"", label(silence.id), silence.pace));
            // A window runs on the monotonic clock, so it passes whole even if the wall clock was put back.
            if silence.seq == seq {
                self.writer.advance_to(silence.from + silence.window);
            }
        }
    }

    pub(super) fn start(&mut self, id: TurnId, kind: TurnKind, records_steps: bool, who: &str) {
        let turn = self.final_tree.turn(id.n);
        if turn.state == TurnState::Returned {
            return self.writer.comment(&format!("A turn of {who} was taken back, because its claim had gone."));
        }
        let revoked = |(_, change): (_, &Change)| {
            matches!(change, Change::RestartReconciled { cause: CutCause::WorkerRevoked, .. })
        };
        let worker = (turn.worker.is_some() && self.changes_after(0).any(revoked)).then(|| worker_token(id.n));
        if let Some(worker) = &worker {
            let bots = [&self.final_tree.node(turn.node).work.assignee.bot];
            self.writer.set(&format!("tokens.{worker}"), &json!({ "kind": "worker", "bots": bots }));
        }
        let claimant = field("by", &worker) + &field("records_steps", &records_steps.then_some(true));
        self.writer.step(format!("turn = {who}{claimant}, given = {{ kind = \"{kind}\" }}"));
    }

    pub(super) fn revoke_worker(&mut self, id: AssignmentId, tree: &Tree) {
        if let Some(place) = tree.turns.iter().rposition(|turn| turn.node == id.n) {
            self.writer.step(format!("revoke = \"{}\"", worker_token(place as u32 + 1)));
        }
    }

    pub(super) fn end(
        &mut self,
        seq: u32,
        id: AssignmentId,
        ending: Ending,
        text: &Option<Body>,
        evidence: &Option<Evidence>,
    ) {
        let mut text = text.clone();
        let mut failure = None;
        let mut cards = Vec::new();
        for (_, change) in self.changes_after(seq).filter(|(whose, _)| *whose == id) {
            match change {
                Change::CardRaised { card, typed: false, .. } => cards.push(card),
                // Access had closed. That step is written when the work settles.
                Change::Settled { detail: Some(detail), .. } if detail.whole().starts_with("Access closed") => return,
                Change::Settled { outcome, detail, result, .. } => {
                    text = text.or(result.clone()).or(detail.clone());
                    failure = Some(*outcome).filter(|outcome| matches!(outcome, Outcome::Denied | Outcome::Refused));
                    break;
                }
                Change::Parked { .. } | Change::Waiting | Change::Continued { .. } => break,
                _ => {}
            }
        }
        let verb = match ending {
            Ending::Completed => "completes",
            Ending::Failed => "fails",
            Ending::NeedsInput => "needs_input",
            Ending::Continue => "continues",
        };
        let cards = Some(cards).filter(|cards| !cards.is_empty());
        let rest = [field("outcome", &failure), field("cards", &cards), field("evidence", evidence)].concat();
        self.writer.step(format!("turn = {}, {verb} = {}{rest}", label(id), inline(&text.unwrap_or_default())));
    }
}

/// The name of a turn's worker token. Each turn has its own, so that revoking one cuts no other turn.
fn worker_token(turn: u32) -> String {
    format!("worker-{turn}")
}

fn before(at: Timestamp, window: Duration) -> Timestamp {
    Timestamp(at.0.saturating_sub((Timestamp(0) + window).0))
}
