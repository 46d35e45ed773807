use serde_json::{Value, json};
use ulid::Ulid;
use wardroom_core::{History, outbox::NewRoot, policy::Policy, thread};
use wardroom_schema::{
    AssignmentId, Person, RootId, Timestamp,
    chain::{Head, Logged},
    runtime::{Change, Event, Lineage, Origin, Reply, Requester, Work},
};

use super::check;

const ROOT: RootId = RootId(Ulid::from_parts(1, 1));

/// Builds a history by hand, starting with a root in its first turn.
#[derive(Clone)]
struct Log(Vec<Event>);

fn id(prefix: &str, n: u32) -> String {
    format!("{prefix}_{}-{n}", ROOT.0)
}

fn first_event(bot: &str) -> Event {
    let origin = Origin { lineage: Lineage::Person, person: Person::operator(), token_id: None };
    let assignee = thread::standing(&bot.into(), &origin);
    let root = NewRoot::new(origin, Requester::Person { name: Person::operator() }, assignee, "Do it".into());
    crate::first_event(root, ROOT, &Policy::default())
}

impl Log {
    fn new() -> Self {
        Self(vec![first_event("chief")]).starts(0, 1, "first", &[])
    }

    /// The root waits on a child, which is in the tree's second turn.
    fn waiting() -> Self {
        Self::new().hands_out(1).ends(0, 1, "completed").then(0, json!({"kind": "waiting"})).starts(1, 2, "first", &[])
    }

    /// The child of `waiting` has completed, and the root is in its resume turn.
    fn resumed() -> Self {
        Self::waiting().completes(1, 2).reports(1).then(0, json!({"kind": "resume"})).starts(0, 3, "resume", &[1])
    }

    /// The root is parked on an approval.
    fn parked() -> Self {
        let card = json!({"kind": "card_raised", "card_id": id("cd", 1), "card": {"kind": "approval", "title": "Pay"},
            "state": "open", "typed": false, "person_only": true});
        let parks = json!({"kind": "parked", "inbox": false, "interrupts": false});
        Self::new().ends(0, 1, "needs_input").then(0, card).then(0, parks)
    }

    fn then(mut self, n: u32, change: Value) -> Self {
        let change = serde_json::from_value(change).unwrap();
        self.0.push(Event { assignment_id: AssignmentId { root: ROOT, n }, change });
        self
    }

    fn hands_out(self, n: u32) -> Self {
        let Change::Enqueued { work, .. } = first_event("helper").change else { unreachable!() };
        let work = Box::new(Work { parent_id: Some(ROOT.assignment()), reply: Reply::Resume, ..*work });
        self.then(n, json!(Change::Enqueued { work, origin: None, clocks: None, fan_out: false }))
    }

    fn starts(self, n: u32, turn: u32, kind: &str, settled: &[u32]) -> Self {
        let settled: Vec<_> = settled.iter().map(|&child| id("as", child)).collect();
        let turn = id("tn", turn);
        self.then(n, json!({"kind": "started", "turn_id": turn, "turn_kind": kind, "level": "ask", "settled": settled}))
    }

    fn ends(self, n: u32, turn: u32, ending: &str) -> Self {
        self.then(n, json!({"kind": "turn_ended", "turn_id": id("tn", turn), "ending": ending}))
    }

    fn settles(self, n: u32, status: &str, outcome: &str) -> Self {
        self.then(n, json!({"kind": "settled", "status": status, "outcome": outcome}))
    }

    fn completes(self, n: u32, turn: u32) -> Self {
        self.ends(n, turn, "completed").settles(n, "completed", "done")
    }

    fn reports(self, n: u32) -> Self {
        self.then(n, json!({"kind": "reported", "inbox": n > 0}))
    }

    fn cut(self, action: &str) -> Self {
        self.then(0, json!({"kind": "restart_reconciled", "cause": "restart", "action": action, "detail": ""}))
    }

    fn sends(self) -> Self {
        self.then(0, json!({"kind": "effect_begun", "effect_id": id("ef", 1), "label": "mail.send", "args": null}))
    }

    /// Each event from `own_commits` on is a commit of its own.
    fn violations(self, own_commits: u32) -> Vec<String> {
        let logged = |(event, seq): (_, u32)| Logged { seq, at: Timestamp(seq.max(own_commits).into()), event };
        check(&History { id: ROOT, head: Head::empty(""), events: self.0.into_iter().zip(1..).map(logged).collect() })
    }

    #[track_caller]
    fn breaks(self, invariant: &str, what: &str) {
        let found = self.violations(u32::MAX);
        assert!(found.iter().any(|one| one.starts_with(&format!("{invariant} ")) && one.contains(what)), "{found:?}");
    }
}

#[test]
fn sound_histories_pass_whether_live_or_ended() {
    let rerun = Log::resumed().cut("rerun").starts(0, 4, "resume", &[1]);
    for log in [Log::new(), Log::waiting(), Log::parked(), Log::resumed().completes(0, 3), rerun] {
        assert_eq!(log.violations(u32::MAX), [""; 0]);
    }
}

#[test]
fn i1_live_work_has_an_owner() {
    Log::new().ends(0, 1, "completed").breaks("I1", "never come");
    Log::waiting().completes(1, 2).reports(1).breaks("I1", "never come");
    Log::waiting().settles(0, "failed", "refused").breaks("I1", "requester that has ended");
}

#[test]
fn i1_holds_after_every_commit_and_not_only_the_last() {
    assert!(Log::new().completes(0, 1).violations(0)[0].starts_with("I1 at event 3"));
}

#[test]
fn i2_a_result_is_reported_once_and_wakes_once() {
    Log::waiting().completes(1, 2).breaks("I2", "without a report");
    Log::waiting().completes(1, 2).reports(1).reports(1).breaks("I2", "reported twice");
    let waits_again = Log::resumed().ends(0, 3, "completed").then(0, json!({"kind": "waiting"}));
    waits_again.then(0, json!({"kind": "resume"})).starts(0, 4, "resume", &[1]).breaks("I2", "woken twice");
    Log::new().hands_out(1).completes(0, 1).breaks("I2", "without reading");
}

#[test]
fn i3_nothing_is_delivered_or_dispatched_twice() {
    let continued = json!({"kind": "continued", "guard": {"continuations": 1, "strikes": 0, "errors": []}});
    let continued = Log::resumed().ends(0, 3, "continue").then(0, continued);
    continued.clone().starts(0, 4, "continued", &[1]).breaks("I3", "given before");
    continued.starts(0, 4, "first", &[]).breaks("I3", "dispatched twice");
    Log::new().hands_out(1).hands_out(2).breaks("I3", "without rework");
}

#[test]
fn i4_a_root_ends_once_and_says_so() {
    Log::new().cut("cut_twice").settles(0, "failed", "interrupted").breaks("I4", "without a word");
    Log::new().completes(0, 1).settles(0, "cancelled", "stopped").breaks("I4", "ended twice");
}

#[test]
fn i5_nothing_is_approved_without_an_allow() {
    Log::parked().settles(0, "completed", "expired").breaks("I5", "belies");
    Log::parked().settles(0, "completed", "done").breaks("I5", "without an answer");
    let chief = json!({"kind": "chief", "bot": "chief"});
    let allowed = json!({"kind": "card_decided", "card_id": id("cd", 1), "by": chief, "decision": {"allow": true}});
    Log::parked().then(0, allowed).breaks("I5", "someone who could not");
    Log::parked().then(0, json!({"kind": "answered", "by": chief, "text": ""})).breaks("I5", "without the decisions");
}

#[test]
fn i6_a_turn_runs_at_its_records_level() {
    let raised = json!({"kind": "started", "turn_id": id("tn", 2), "turn_kind": "first", "level": "full"});
    Log::new().hands_out(1).then(1, raised).breaks("I6", "level");
}

#[test]
fn i7_every_change_of_status_has_its_event() {
    Log::new().then(0, json!({"kind": "waiting"})).breaks("I7", "cannot go this way");
    Log::parked().starts(0, 2, "answered", &[]).breaks("I7", "cannot go this way");
    Log::new().reports(7).breaks("I7", "no earlier event");
    Log::new().settles(0, "failed", "stopped").breaks("I7", "its events do not give");
}

#[test]
fn i8_a_cut_turn_runs_again_once_at_most() {
    Log::new().cut("rerun").starts(0, 2, "rerun", &[]).cut("rerun").breaks("I8", "third time");
    Log::new().sends().cut("rerun").breaks("I8", "had acted");
    Log::new().hands_out(1).cut("rerun").breaks("I8", "had acted");
}

#[test]
fn i9_a_wake_has_a_cause_and_an_idle_owner() {
    Log::waiting().then(0, json!({"kind": "resume"})).breaks("I9", "nothing new");
    Log::new().starts(0, 2, "resume", &[]).breaks("I9", "in a turn");
}

#[test]
fn i10_no_call_is_left_half_done() {
    Log::waiting().hands_out(2).breaks("I10", "by no turn");
    Log::parked().sends().breaks("I10", "outside a turn");
    Log::new().sends().completes(0, 1).breaks("I10", "in flight");
    Log::parked().settles(0, "cancelled", "stopped").reports(0).breaks("I10", "open card");
}

#[test]
fn a_held_tree_starts_no_turn_until_it_is_released() {
    let held = Log::new().then(0, json!({"kind": "held", "taken_at": "2026-01-01T00:00:00Z"})).cut("rerun");
    held.clone().starts(0, 2, "rerun", &[]).breaks("I11", "while it was held");
    let released = held.then(0, json!({"kind": "released"})).starts(0, 2, "rerun", &[]);
    assert_eq!(released.violations(u32::MAX), [""; 0]);
}
