//! What must be true of each event, given those before it.

use wardroom_schema::{
    AssignmentId,
    runtime::{
        CardKind, CardState, Change, EffectState, Ending, Event, LevelSource, Outcome, Reconciled, Speaker, Status,
        TurnKind, WaitState, Work,
    },
};

use super::{
    Invariant::*,
    Violations,
    ledger::{AssignmentAccount, DeliveryState, TreeLedger, request_identity},
};

/// Checks one event against the ledger. Returns `None` if the event names something that does not exist.
pub(crate) fn check(
    ledger: &TreeLedger,
    event: &Event,
    next: Option<&Event>,
    violations: &mut Violations,
) -> Option<()> {
    let Event { assignment_id: id, change } = event;
    if let Change::Enqueued { work, .. } = change {
        let forwarded =
            next.is_some_and(|next| matches!(next.change, Change::LineForwarded { to, .. } if to == Some(*id)));
        return check_enqueued(ledger, *id, work, forwarded, violations);
    }
    let account = ledger.account(id.n)?;
    violations.require(may_follow(account, change), Rebuildable, "cannot go this way from the status that it had");
    match change {
        Change::Started { turn_kind, level, settled, asked, continues, .. } => {
            violations.require(*level == account.work.level, LevelKept, "ran at a level other than its record's");
            let idle = !ledger.busy_threads.contains(&account.work.assignee.thread_id);
            violations.require(idle, WakesHaveCause, "started while its conversation was in a turn");
            let cut = account.cut.as_ref().map(|cut| cut.n);
            violations.require(continues.map(|turn| turn.n) == cut, OneRerun, "did not continue the turn that was cut");
            if continues.is_some() {
                return Some(());
            }
            check_started(account, *turn_kind, violations);
            let own = |child: &AssignmentId| ledger.account(child.n).filter(|child| child.work.parent_id == Some(*id));
            for child in settled {
                let result = own(child)?.result;
                let again = matches!(result, DeliveryState::Carried { .. });
                violations.require(!again, DeliveredOnce, "was given a result that it had been given before");
                violations.require(
                    !again || *turn_kind != TurnKind::Resume,
                    ReportedOnce,
                    "was woken twice for a result",
                );
                violations.require(
                    result != DeliveryState::Unwritten,
                    ReportedOnce,
                    "was given a result that nobody reported",
                );
            }
            violations.require(settled.len() >= account.results, ReportedOnce, "started without a result that was due");
            for child in asked {
                violations.require(
                    own(child)?.question == DeliveryState::Posted,
                    DeliveredOnce,
                    "was given a stale question",
                );
            }
        }
        Change::Resume => violations.require(account.has_cause_to_wake(), WakesHaveCause, "was woken with nothing new"),
        Change::Settled { status, outcome, .. } => {
            violations.require(account.outcome.is_none(), RootsEnd, "ended twice");
            violations.require(*status == outcome.status(), NothingAssumed, "has a status that belies its outcome");
            if *outcome == Outcome::Done {
                check_completed(account, violations);
            }
        }
        Change::Reported { inbox } => {
            violations.require(account.outcome.is_some(), ReportedOnce, "was reported before it ended");
            violations.require(account.reports == 0, ReportedOnce, "was reported twice");
            violations.require(
                *inbox == account.work.is_awaited(),
                ReportedOnce,
                "was not reported as it was asked to",
            );
        }
        Change::Acknowledged { item_id } => {
            violations.require(ledger.unacknowledged.contains(&item_id.n), DeliveredOnce, "had an item delivered twice")
        }
        Change::RestartReconciled { action: Reconciled::Rerun, .. } => {
            let turn = account.turn.as_ref()?;
            violations.require(!turn.is_rerun, OneRerun, "is to run a cut turn a third time");
            violations.require(
                turn.possible_effects == 0 && !turn.handed_out,
                OneRerun,
                "is to rerun a turn that had acted",
            );
            violations.require(account.work.goal_run_id.is_none(), OneRerun, "is to rerun a goal run's step");
        }
        Change::RestartReconciled { action: Reconciled::Continues, orderly, .. } => {
            let turn = account.turn.as_ref()?;
            violations.require(turn.records_steps, OneRerun, "is to continue a turn that recorded no steps");
            violations.require(!turn.was_acting, OneRerun, "is to continue past an outward step that was in flight");
            violations.require(
                *orderly || turn.idle_cuts == 0,
                OneRerun,
                "is to continue a turn that makes no progress",
            );
        }
        Change::EffectBegun { step, .. } => {
            violations.require(account.live_turn().is_some(), WholeCalls, "acted outside a turn");
            let earlier = step.as_ref().and_then(|step| account.outward_keys.get(step.key.as_deref()?));
            let repeats = earlier.is_some_and(|earlier| ledger.effects[earlier].1 != EffectState::Refused);
            violations.require(!repeats, OneRerun, "took an outward step twice");
        }
        Change::CardDecided { card_id, by, decision, .. } => {
            let &(kind, state) = ledger.cards.get(&card_id.n)?;
            let in_words = kind == CardKind::Question && decision.allow.is_none();
            let open = state.awaits_answer() && in_words && (*by != Speaker::Default || state == CardState::Deciding);
            let entitled = if by.is_person() { state != CardState::Closed } else { open };
            violations.require(entitled, NothingAssumed, "had a card decided by someone who could not");
        }
        Change::Answered { .. } => {
            let decided = account.decided && account.open_cards.is_empty();
            violations.require(decided, NothingAssumed, "runs on without the decisions that it waited for");
        }
        Change::StepBegun { .. }
        | Change::ResourceSelected { .. }
        | Change::ThreadClosed { .. }
        | Change::WaitSet { .. } => {
            violations.require(account.live_turn().is_some(), WholeCalls, "acted outside a turn")
        }
        Change::CardRaised { .. } => {
            let asks = account.turn.as_ref().is_some_and(|turn| matches!(turn.ending, None | Some(Ending::NeedsInput)));
            // A parked question gets a new card when it passes from its requester to the person.
            violations.require(
                asks || account.status == Status::NeedsInput,
                WholeCalls,
                "raised a card outside a turn",
            );
        }
        Change::WaitEnded { wait_id, state, to } => {
            violations.require(ledger.open_waits.contains(&wait_id.n), DeliveredOnce, "ended a wait that was not open");
            let wakes = matches!(state, WaitState::Fired | WaitState::TimedOut);
            violations.require(
                wakes == to.is_some(),
                WakesHaveCause,
                "has a wait whose ending belies the work it began",
            );
        }
        Change::LineForwarded { line, .. } => {
            violations.require(account.unseen_lines.contains(line), DeliveredOnce, "had a line delivered twice")
        }
        Change::Enqueued { .. }
        | Change::HeldUp { .. }
        | Change::Returned { .. }
        | Change::TurnEnded { .. }
        | Change::Waiting
        | Change::Continued { .. }
        | Change::Stalled { .. }
        | Change::RestartReconciled { .. }
        | Change::StepEnded { .. }
        | Change::EffectSettled { .. }
        | Change::CardClosed { .. }
        | Change::Parked { .. }
        | Change::Reminded
        | Change::Steered { .. }
        | Change::LinesSeen { .. }
        | Change::Joined { .. }
        | Change::Unjoined
        | Change::Used { .. }
        | Change::Observed { .. }
        | Change::ClocksChanged { .. }
        | Change::Downtime { .. }
        | Change::Held { .. }
        | Change::Released => {}
    }
    Some(())
}

/// The lifecycle: which events may change the status that an assignment has.
fn may_follow(account: &AssignmentAccount, change: &Change) -> bool {
    let status = account.status;
    let turn_ended = account.turn.is_some() && account.live_turn().is_none();
    match change {
        Change::Started { turn_kind: TurnKind::Resume, continues: None, .. } => status == Status::Resume,
        Change::Started { .. } => status == Status::Queued,
        Change::Returned { turn_id } | Change::TurnEnded { turn_id, .. } => {
            account.live_turn().is_some_and(|turn| turn.n == turn_id.n)
        }
        Change::Waiting => turn_ended || status == Status::Resume,
        Change::Resume => status == Status::Waiting && !account.joined,
        Change::Continued { .. } | Change::Parked { .. } => turn_ended,
        Change::Answered { .. } => status == Status::NeedsInput,
        Change::Reminded => !account.open_cards.is_empty(),
        Change::Joined { .. } => status == Status::Queued && account.runs == 0,
        Change::Unjoined => account.joined,
        Change::RestartReconciled { action: Reconciled::Kept, .. } => !status.is_terminal() && !turn_ended,
        Change::RestartReconciled { action: Reconciled::RunEnded, .. } => account.work.goal_run_id.is_some(),
        Change::RestartReconciled { .. } => account.live_turn().is_some(),
        _ => true,
    }
}

fn check_enqueued(
    ledger: &TreeLedger,
    id: AssignmentId,
    work: &Work,
    forwarded: bool,
    violations: &mut Violations,
) -> Option<()> {
    let Some(parent) = work.parent_id else { return (id.n == 0).then_some(()) };
    let parent = ledger.account(parent.n)?;
    let called = parent.live_turn().is_some() || forwarded || !parent.work.takes_turns();
    violations.require(called && parent.outcome.is_none(), WholeCalls, "was handed out by no turn");
    let repeats = ledger.requests.contains(&request_identity(id, work)?);
    violations.require(!repeats || work.rework || forwarded, DeliveredOnce, "repeats a brief without rework");
    violations.require(
        !ledger.outside || work.level_source == LevelSource::Own,
        LevelKept,
        "inherits from outside work",
    );
    Some(())
}

fn check_started(account: &AssignmentAccount, kind: TurnKind, violations: &mut Violations) {
    match kind {
        TurnKind::First => violations.require(account.runs == 0, DeliveredOnce, "had its brief dispatched twice"),
        TurnKind::Resume => violations.require(account.has_cause_to_wake(), WakesHaveCause, "resumed with nothing new"),
        TurnKind::Rerun => violations.require(account.rerun_due, OneRerun, "reran a turn that was not cut"),
        TurnKind::Answered | TurnKind::Continued => {}
    }
}

fn check_completed(account: &AssignmentAccount, violations: &mut Violations) {
    let turn_completed = account.turn.as_ref().and_then(|turn| turn.ending).is_some_and(|ending| {
        ending == Ending::Completed || (ending != Ending::Failed && account.work.goal_run_id.is_some())
    });
    let answered = turn_completed || account.joined || !account.work.takes_turns();
    violations.require(answered, NothingAssumed, "completed without an answer");
    violations.require(account.awaited + account.results == 0, ReportedOnce, "completed without reading its results");
}
