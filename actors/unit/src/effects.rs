//! A unit's writes to its forge. An effect's calls are logged together as a frozen queue, and each passes through
//! `wardroom_core::effect`. A call whose outcome is unknown stops the unit until there is exact evidence or the operator
//! resolves it. A refused call may be repeated, as a new effect.

use std::time::Duration;

use wardroom_core::{effect, text};
use wardroom_schema::{
    Body, EffectId, Refusal, Text,
    runtime::EffectState,
    unit::{
        Aim, CallState, CallWitness, ForgeCall, PullLink, Resolution, Sequel, UnitChange, UnitEffect, UnitEnding,
        UnitStage, Upkeep,
    },
};

use super::{CallEvidence, Pull, UnitTransaction, WriteOutcome, short_commit};

/// How often a call that provably did nothing is retried, and the first and longest delays before a retry.
pub(crate) const MAX_CALL_RETRIES: u32 = 12;
const INITIAL_RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(300);
/// How long a read of the pull request and its checks stays valid for a merge.
const MAX_READ_AGE_FOR_MERGE: Duration = Duration::from_secs(30);

/// The start of the marker on the last line of each body that Wardroom writes.
pub(crate) const MARKER_PREFIX: &str = "<!-- wardroom ";

/// The last line of a body, by which a listing can be searched for it.
pub fn marker(body: &str) -> &str {
    body.lines().next_back().unwrap_or_default()
}

/// How a unit's log writes a state of the effect cell.
fn call_state(state: EffectState) -> CallState {
    match state {
        EffectState::Begun => CallState::Pending,
        EffectState::Accepted => CallState::Accepted,
        EffectState::Refused => CallState::Refused,
        EffectState::Uncertain => CallState::Uncertain,
    }
}

impl UnitTransaction<'_, '_> {
    pub(crate) fn push_call(&self, to: Text) -> ForgeCall {
        ForgeCall::Push { branch: self.branch().clone(), from: self.head.clone(), to }
    }

    /// Ends a body with a marker that names the unit, the next effect and, for a pull request, the `digest` of its text.
    pub(crate) fn with_marker(&self, body: &str, digest: Option<&str>) -> Body {
        let digest = digest.map(|digest| format!(" {digest}")).unwrap_or_default();
        format!("{}\n\n{MARKER_PREFIX}{} {}{digest} -->", body.trim_end(), self.id, self.effect.ordinal + 1).into()
    }

    pub(crate) fn comment_call(&self, body: &str) -> ForgeCall {
        ForgeCall::Comment {
            pr: self.pull.as_ref().expect("a comment is on a pull request").number,
            body: self.with_marker(body, None),
        }
    }

    pub(crate) fn publish(&mut self, calls: Vec<ForgeCall>, then: Sequel) {
        // A merge that was cancelled to read the pull request again keeps its retry count.
        let again = self
            .current_calls()
            .iter()
            .map(|call| (&call.args, call.state))
            .eq(calls.iter().zip([CallState::Cancelled]));
        let repeats = if again { self.effect.repeats } else { 0 };
        self.emit(UnitChange::EffectAdmitted { calls, repeats, not_before: None });
        self.move_to(UnitStage::Publish { then });
    }

    /// Begins and returns the next call, with its body read, if it is still allowed. Once this is committed, the call is
    /// never returned again.
    pub fn begin_next_call(&mut self) -> Option<UnitEffect> {
        self.advance();
        let allowed = matches!(self.stage, UnitStage::Publish { .. }) && self.check_grant().is_ok();
        let mut next = self.current_calls().iter().find(|call| call.state != CallState::Accepted)?.clone();
        if !allowed || next.state != CallState::Unstarted || Some(self.now()) < self.effect.not_before {
            return None;
        }
        let is_fresh = (self.since..=self.since + MAX_READ_AGE_FOR_MERGE).contains(&self.now());
        if matches!(next.args, ForgeCall::Merge { .. }) && !is_fresh {
            self.cancel_unstarted();
            self.move_to(UnitStage::Checks);
            return None;
        }
        if let Some(body) = next.args.body_mut() {
            *body = self.draft.read(body).into();
        }
        self.emit(UnitChange::CallBegun { effect_id: next.id });
        Some(next)
    }

    fn settle_call(
        &mut self,
        effect_id: EffectId,
        state: EffectState,
        by: CallWitness,
        why: Option<Text>,
        pull: Option<PullLink>,
    ) {
        self.emit(UnitChange::CallSettled { effect_id, state: call_state(state), by, why, pull });
    }

    /// Settles the open call with a result from the forge. Its words are cut to fit, since a result must not be lost.
    fn report_open_call(&mut self, result: EffectState, by: CallWitness, why: Option<String>, pull: Option<PullLink>) {
        let Some((id, state)) = self.open_effect() else { return };
        if let Ok(Some(state)) = effect::report(state, result, None) {
            let why = why.map(|why| text::truncate(&why.into(), text::MAX_NOTE_BYTES));
            self.settle_call(id, state, by, why, pull);
        }
    }

    /// The open call's id, and its state in the effect cell.
    fn open_effect(&self) -> Option<(EffectId, EffectState)> {
        self.open_call().and_then(|call| Some((call.id, call.state.as_effect()?)))
    }

    /// Records the forge's answer to the call in flight.
    pub fn on_written(&mut self, id: EffectId, written: WriteOutcome) {
        if self.open_effect() != Some((id, EffectState::Begun)) {
            return;
        }
        let by = CallWitness::Forge;
        match written {
            WriteOutcome::Accepted(pull) => self.report_open_call(EffectState::Accepted, by, None, pull),
            WriteOutcome::Refused(why) => self.report_open_call(EffectState::Refused, by, Some(why), None),
            WriteOutcome::Uncertain(why) => self.report_open_call(EffectState::Uncertain, by, Some(why), None),
            WriteOutcome::Deferred { why, after } => {
                self.report_open_call(EffectState::Refused, by, Some(why), None);
                if self.effect.repeats < MAX_CALL_RETRIES {
                    self.retry_calls(
                        after.or(Some((INITIAL_RETRY_DELAY * (1 << self.effect.repeats)).min(MAX_RETRY_DELAY))),
                    );
                }
            }
        }
    }

    /// Marks a pending call as uncertain. Call it only when no call is in flight,
    /// so that a pending one was interrupted.
    pub fn mark_pending_call_uncertain(&mut self) {
        if let Some((id, state)) = self.open_effect()
            && let Some(state) = effect::interrupt(state)
        {
            let why = Text::from("The server stopped before it had the answer.");
            self.settle_call(id, state, CallWitness::Runtime, Some(why), None);
        }
    }

    /// Accepts an uncertain call on proof, or records a new hint.
    pub fn on_call_checked(&mut self, id: EffectId, evidence: CallEvidence) {
        let Some(call) = self.uncertain_call().filter(|call| call.id == id) else { return };
        match evidence {
            CallEvidence::Proof { why, merged_into } => {
                if let Some(base) = merged_into.filter(|base| *base != self.base) {
                    let (head, pull) = (self.head.clone(), self.pull.clone());
                    self.emit(UnitChange::Saw { head, foreign: false, pull, open: false, base });
                }
                self.report_open_call(EffectState::Accepted, CallWitness::Observed, Some(why), None);
            }
            CallEvidence::Hint(hint) if call.hint.as_deref() == Some(&hint) => {}
            CallEvidence::Hint(hint) => self.emit(UnitChange::Hinted { effect_id: id, hint: hint.into() }),
        }
    }

    /// Resolves an uncertain call for the operator. `named` is the pull request that they say was made.
    /// A call resolved as refused is retried.
    pub fn resolve(
        &mut self,
        call: &UnitEffect,
        Resolution { result, why, .. }: Resolution,
        named: Option<Pull>,
    ) -> Result<(), Refusal> {
        let state = call.state.as_effect().ok_or(Refusal::NotFound { what: "effect" })?;
        let Some(state) = effect::resolve(state, result, why.as_deref())? else { return Ok(()) };
        let pull = match (&call.args, named) {
            (ForgeCall::OpenPull { branch, base, body, .. }, named) if state == EffectState::Accepted => {
                let pull =
                    named.ok_or_else(|| Refusal::invalid("name in `pr` the pull request that this call made"))?;
                // Someone may have changed its base since.
                let went_into_base = pull.base == *base || pull.body.contains(marker(&self.draft.read(body)));
                if pull.fork || pull.branch != *branch || !went_into_base {
                    return Err(Refusal::invalid(format!(
                        "#{} is not a pull request from {branch} into {base}",
                        pull.link.number
                    )));
                }
                Some(pull.link)
            }
            (_, Some(_)) => return Err(Refusal::invalid("`pr` goes only with an accepted pull.create")),
            (_, None) => None,
        };
        self.settle_call(call.id, state, CallWitness::Operator, why, pull);
        if state == EffectState::Refused {
            self.retry_calls(None);
        }
        Ok(())
    }

    /// Logs the refused call and those after it again, as a new effect.
    fn retry_calls(&mut self, pause: Option<Duration>) {
        if self.has_ended() {
            return;
        }
        let left = self.current_calls().iter().filter(|call| call.state != CallState::Accepted);
        let calls = left.map(|call| call.args.clone()).collect();
        self.cancel_unstarted();
        self.emit(UnitChange::EffectAdmitted {
            calls,
            repeats: self.effect.repeats + 1,
            not_before: pause.map(|pause| self.now() + pause),
        });
    }

    pub(crate) fn cancel_unstarted(&mut self) {
        let unstarted = self.current_calls().iter().filter(|call| call.state == CallState::Unstarted);
        for effect_id in unstarted.map(|call| call.id).collect::<Vec<_>>() {
            self.emit(UnitChange::CallCancelled { effect_id });
        }
    }

    /// The last refused call, in words.
    pub(crate) fn last_refusal_text(&self) -> String {
        let call = self.calls.iter().rfind(|call| call.state == CallState::Refused).expect("a call was refused");
        format!("The forge refused {}: {}", call.label, call.why.as_deref().unwrap_or_default())
    }

    /// Moves on from an effect whose calls were all accepted, or one of which was refused.
    /// Returns whether the unit moved on.
    pub(crate) fn advance_after_effect(&mut self) -> bool {
        let UnitStage::Publish { then } = self.stage else { return false };
        let stopped_at = self.current_calls().iter().find(|call| call.state != CallState::Accepted);
        match stopped_at.map(|call| (call.state, call.args.clone())) {
            None => self.run_follow_up(then),
            Some((CallState::Refused, call)) => {
                let unstarted = self.current_calls().iter().filter(|call| call.state == CallState::Unstarted);
                let calls: Vec<_> = unstarted.map(|call| call.args.clone()).collect();
                self.cancel_unstarted();
                match call {
                    ForgeCall::Push { .. } => self.read_pull(Aim::PushRefused),
                    ForgeCall::Merge { .. } => self.read_pull(Aim::MergeRefused),
                    ForgeCall::OpenPull { .. } => self.end(UnitEnding::Failed, self.last_refusal_text()),
                    // Nothing depends on a description or a comment, so the unit goes on without it.
                    ForgeCall::UpdatePull { .. } | ForgeCall::Comment { .. } if calls.is_empty() => {
                        self.run_follow_up(then)
                    }
                    ForgeCall::UpdatePull { .. } | ForgeCall::Comment { .. } => {
                        self.emit(UnitChange::EffectAdmitted { calls, repeats: 0, not_before: None })
                    }
                }
            }
            Some(_) => return false,
        }
        true
    }

    fn run_follow_up(&mut self, then: Sequel) {
        match then {
            Sequel::Review => self.read_pull(Aim::Review),
            Sequel::Continue => self.read_pull(Aim::Continue),
            Sequel::GiveUp => {
                let why = self.incomplete_run_reason("coder", "submit_work");
                self.end(UnitEnding::Aborted, format!("{why} Its commits are pushed, and it has no renewal left."));
            }
            Sequel::Weigh => self.act_on_review(),
            Sequel::Merged => {
                let head = short_commit(self.head.as_deref().unwrap_or_default());
                self.end_merged(UnitEnding::Merged, &format!("{head} was approved, passed its checks and is merged."));
            }
            Sequel::Rebased => {
                let before = self.calls.iter().rev().find_map(|call| match &call.args {
                    ForgeCall::Push { from, .. } => from.as_ref(),
                    _ => None,
                });
                let was_approved = before.is_some() && before == self.approved.as_ref();
                if was_approved && let Some(head) = self.head.clone() {
                    self.emit(UnitChange::ApprovalKept { head });
                }
                self.end_maintenance_after_checks(Upkeep::Rebased, "The patch is the same.");
            }
        }
    }
}
