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
struct HistoryBuilder(Vec<Event>);

fn id(prefix: &str, n: u32) -> String {
    format!("{prefix}_{}-{n}", ROOT.0)
}

fn first_event(bot: &str) -> Event {
    let origin = Origin::new(Lineage::Person, Person::operator(), None);
    let assignee = thread::standing(&bot.into(), &origin);
    let root = NewRoot::new(origin, Requester::Person { name: Person::operator() }, assignee, "Do it".into());
    crate::first_event(root, ROOT, &Policy::default())
}

impl HistoryBuilder {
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
    fn assert_violates(self, invariant: &str, what: &str) {
        let found = self.violations(u32::MAX);
        assert!(found.iter().any(|one| one.starts_with(&format!("{invariant} ")) && one.contains(what)), "{found:?}");
    }
}

#[test]
fn sound_histories_pass_whether_live_or_ended() {
    let rerun = HistoryBuilder::resumed().cut("rerun").starts(0, 4, "resume", &[1]);
    for log in [
        HistoryBuilder::new(),
        HistoryBuilder::waiting(),
        HistoryBuilder::parked(),
        HistoryBuilder::resumed().completes(0, 3),
        rerun,
    ] {
        assert_eq!(log.violations(u32::MAX), [""; 0]);
    }
}

#[test]
fn i1_live_work_has_an_owner() {
    HistoryBuilder::new().ends(0, 1, "completed").assert_violates("I1", "never come");
    HistoryBuilder::waiting().completes(1, 2).reports(1).assert_violates("I1", "never come");
    HistoryBuilder::waiting().settles(0, "failed", "refused").assert_violates("I1", "requester that has ended");
}

#[test]
fn i1_holds_after_every_commit_and_not_only_the_last() {
    assert!(HistoryBuilder::new().completes(0, 1).violations(0)[0].starts_with("I1 at event 3"));
}

#[test]
fn i2_a_result_is_reported_once_and_wakes_once() {
    HistoryBuilder::waiting().completes(1, 2).assert_violates("I2", "without a report");
    HistoryBuilder::waiting().completes(1, 2).reports(1).reports(1).assert_violates("I2", "reported twice");
    let waits_again = HistoryBuilder::resumed().ends(0, 3, "completed").then(0, json!({"kind": "waiting"}));
    waits_again.then(0, json!({"kind": "resume"})).starts(0, 4, "resume", &[1]).assert_violates("I2", "woken twice");
    HistoryBuilder::new().hands_out(1).completes(0, 1).assert_violates("I2", "without reading");
}

#[test]
fn i3_nothing_is_delivered_or_dispatched_twice() {
    let continued = json!({"kind": "continued", "guard": {"continuations": 1, "strikes": 0, "errors": []}});
    let continued = HistoryBuilder::resumed().ends(0, 3, "continue").then(0, continued);
    continued.clone().starts(0, 4, "continued", &[1]).assert_violates("I3", "given before");
    continued.starts(0, 4, "first", &[]).assert_violates("I3", "dispatched twice");
    HistoryBuilder::new().hands_out(1).hands_out(2).assert_violates("I3", "without rework");
}

#[test]
fn i4_a_root_ends_once_and_says_so() {
    HistoryBuilder::new().cut("cut_twice").settles(0, "failed", "interrupted").assert_violates("I4", "without a word");
    HistoryBuilder::new().completes(0, 1).settles(0, "cancelled", "stopped").assert_violates("I4", "ended twice");
}

#[test]
fn i5_nothing_is_approved_without_an_allow() {
    HistoryBuilder::parked().settles(0, "completed", "expired").assert_violates("I5", "belies");
    HistoryBuilder::parked().settles(0, "completed", "done").assert_violates("I5", "without an answer");
    let chief = json!({"kind": "chief", "bot": "chief"});
    let allowed = json!({"kind": "card_decided", "card_id": id("cd", 1), "by": chief, "decision": {"allow": true}});
    HistoryBuilder::parked().then(0, allowed).assert_violates("I5", "someone who could not");
    HistoryBuilder::parked()
        .then(0, json!({"kind": "answered", "by": chief, "text": ""}))
        .assert_violates("I5", "without the decisions");
}

#[test]
fn i6_a_turn_runs_at_its_records_level() {
    let raised = json!({"kind": "started", "turn_id": id("tn", 2), "turn_kind": "first", "level": "full"});
    HistoryBuilder::new().hands_out(1).then(1, raised).assert_violates("I6", "level");
}

#[test]
fn i7_every_change_of_status_has_its_event() {
    HistoryBuilder::new().then(0, json!({"kind": "waiting"})).assert_violates("I7", "cannot go this way");
    HistoryBuilder::parked().starts(0, 2, "answered", &[]).assert_violates("I7", "cannot go this way");
    HistoryBuilder::new().reports(7).assert_violates("I7", "no earlier event");
    HistoryBuilder::new().settles(0, "failed", "stopped").assert_violates("I7", "its events do not give");
}

#[test]
fn i8_a_cut_turn_runs_again_once_at_most() {
    HistoryBuilder::new().cut("rerun").starts(0, 2, "rerun", &[]).cut("rerun").assert_violates("I8", "third time");
    HistoryBuilder::new().sends().cut("rerun").assert_violates("I8", "had acted");
    HistoryBuilder::new().hands_out(1).cut("rerun").assert_violates("I8", "had acted");
}

#[test]
fn i9_a_wake_has_a_cause_and_an_idle_owner() {
    HistoryBuilder::waiting().then(0, json!({"kind": "resume"})).assert_violates("I9", "nothing new");
    HistoryBuilder::new().starts(0, 2, "resume", &[]).assert_violates("I9", "in a turn");
}

#[test]
fn i10_no_call_is_left_half_done() {
    HistoryBuilder::waiting().hands_out(2).assert_violates("I10", "by no turn");
    HistoryBuilder::parked().sends().assert_violates("I10", "outside a turn");
    HistoryBuilder::new().sends().completes(0, 1).assert_violates("I10", "in flight");
    HistoryBuilder::parked().settles(0, "cancelled", "stopped").reports(0).assert_violates("I10", "open card");
}

#[test]
fn a_held_tree_starts_no_turn_until_it_is_released() {
    let held = HistoryBuilder::new().then(0, json!({"kind": "held", "taken_at": "2026-01-01T00:00:00Z"})).cut("rerun");
    held.clone().starts(0, 2, "rerun", &[]).assert_violates("I11", "while it was held");
    let released = held.then(0, json!({"kind": "released"})).starts(0, 2, "rerun", &[]);
    assert_eq!(released.violations(u32::MAX), [""; 0]);
}
