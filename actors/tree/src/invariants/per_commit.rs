//! What must be true of an assignment between commits. Within a commit, a command may be halfway through its events.

use wardroom_schema::runtime::{CardState, Outcome, Status};

use super::{
    Invariant::*,
    Violations,
    ledger::{AssignmentAccount, DeliveryState, TreeLedger},
};

pub(crate) fn check(ledger: &TreeLedger, n: u32) -> Violations {
    let account = &ledger.accounts[n as usize];
    let mut violations = Violations::default();
    match account.outcome {
        None => check_live(ledger, account, &mut violations),
        Some(outcome) => check_ended(account, outcome, &mut violations),
    }
    let in_turn = account.live_turn().is_some();
    violations.require(in_turn || account.running_steps.is_empty(), WholeCalls, "has a step in flight and no turn");
    let may_ask = in_turn || account.status == Status::NeedsInput;
    violations.require(may_ask || account.open_cards.is_empty(), WholeCalls, "has an open card that nothing waits on");
    violations
}

fn check_live(ledger: &TreeLedger, account: &AssignmentAccount, violations: &mut Violations) {
    let owned = match account.status {
        Status::Queued | Status::Resume => account.work.takes_turns(),
        Status::Running => account.live_turn().is_some(),
        Status::Waiting => account.joined || (account.awaited > 0 && account.questions == 0),
        Status::NeedsInput => !account.open_cards.is_empty(),
        Status::Completed | Status::Failed | Status::Cancelled => false,
    };
    violations.require(owned, Owned, "waits for something that will never come");

    let parent = ledger.parent(account);
    // Stopping a conversation spares the children that have started, and so does the spending limit. A child given its
    // default answer continues too.
    let orphaned = parent
        .and_then(|parent| parent.outcome)
        .is_some_and(|outcome| !matches!(outcome, Outcome::Stopped | Outcome::Budget));
    let spared = account.took_default || !account.work.is_awaited();
    violations.require(!orphaned || spared, Owned, "works on for a requester that has ended");

    // No clock runs on a question that the requester is to decide, and the person is not shown it.
    if account.open_cards.iter().any(|card| ledger.cards[card].1 == CardState::Deciding) {
        let has_decider = parent.is_some_and(|parent| match account.question {
            DeliveryState::Unwritten => false,
            DeliveryState::Posted => parent.outcome.is_none(),
            DeliveryState::Carried { turn } => {
                parent.live_turn().or(parent.cut.as_ref()).is_some_and(|live| live.first == turn)
            }
        });
        violations.require(has_decider, Owned, "asks a question that nobody is to decide");
    }
}

fn check_ended(account: &AssignmentAccount, outcome: Outcome, violations: &mut Violations) {
    if account.work.parent_id.is_some() {
        violations.require(account.reports > 0, ReportedOnce, "ended without a report");
    } else {
        // A root's own turn speaks for itself, and so does the room of a goal run.
        let by_runtime = match outcome {
            Outcome::Interrupted => account.work.goal_run_id.is_none(),
            Outcome::Stalled | Outcome::Budget | Outcome::Expired | Outcome::Stopped => true,
            Outcome::Done | Outcome::ProviderError | Outcome::Denied | Outcome::Refused => false,
        };
        violations.require(
            !by_runtime || account.reports > 0,
            RootsEnd,
            "was ended without a word to its conversation",
        );
    }
    violations.require(
        account.unseen_lines.is_empty(),
        WholeCalls,
        "ended on a line that was neither seen nor passed on",
    );
}
