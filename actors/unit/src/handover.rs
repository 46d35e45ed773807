//! What becomes of an approved head once its checks are in: a merge, or a hand-over.

use std::time::Duration;

use wardroom_schema::unit::{Check, CheckState, ForgeCall, Sequel, UnitChange, UnitEnding, UnitStage};

use super::{ChangeRequests, MergeBlock, Pull, UnitTransaction, effects::MAX_CALL_RETRIES, short_commit};

/// How long to wait while the forge reports a pull request as unmergeable,
/// which it does both for a conflict and while it is still checking.
const UNMERGEABLE_TIMEOUT: Duration = Duration::from_secs(60);
/// The delay after each refused merge. The base may have just moved, or a required check may not have appeared yet.
const MERGE_RETRY_DELAYS_SECS: [u64; 4] = [2, 10, 30, 60];

/// Whether any check passed. Call it only when no check is pending or has failed.
fn is_green(checks: &[Check]) -> bool {
    checks.iter().any(|check| check.state == CheckState::Passed)
}

impl UnitTransaction<'_, '_> {
    /// Why the merge is left to a person, if it is. The findings in `requests` were answered, and are still open on the forge.
    fn manual_merge_reason(&self, requests: &ChangeRequests, checks: &[Check]) -> Option<String> {
        let order = &self.order;
        let open = requests.findings.iter();
        let mut reasons: Vec<_> =
            open.map(|request| format!(" A change request is still open: {}.", request.title)).collect();
        if let Some(login) = requests.unverified.first() {
            reasons.push(format!(" {login} asks for changes, and the forge did not say whether they may write."));
        }
        reasons.extend(self.uncommitted.as_ref().map(|_| " The coder left changes uncommitted.".into()));
        let rule = match order.merge {
            false => Some(""),
            true if order.plan.is_none() => Some(" Wardroom merges only a plan's units."),
            true if !is_green(checks) => Some(" Wardroom merges only with green checks."),
            true if self.base != order.base => Some(" Someone changed its base, so it is left to them."),
            true => None,
        };
        reasons.extend(rule.map(String::from));
        (!reasons.is_empty()).then(|| reasons.concat())
    }

    pub(crate) fn merge_or_hand_over(&mut self, pull: &Pull, requests: &ChangeRequests, checks: &[Check]) {
        let head = self.head.clone().expect("an approved head exists");
        let checked = match is_green(checks) {
            true => "passed its checks",
            false if checks.is_empty() => "has no checks",
            false => "all of its checks were skipped",
        };
        let ready = format!("{} is approved, and {checked}.", short_commit(&head));
        let unmergeable_for = self.unmergeable_since.map(|since| self.now().since(since));
        let obstacle = match pull.block {
            _ if !pull.mergeable => format!(" The forge says that it conflicts with {}; rebase it.", self.base),
            Some(MergeBlock::Protection) => {
                format!(
                    " The forge says that it is blocked by a rule on {}, such as a required review or check.",
                    self.base
                )
            }
            Some(MergeBlock::Behind) => format!(" The forge says that it is behind {}; rebase it.", self.base),
            None => String::new(),
        };
        let pause = Duration::from_secs(self.merge_retry_delay_secs().unwrap_or(0));
        match self.manual_merge_reason(requests, checks) {
            _ if pull.draft => self.end(UnitEnding::Held, format!("{ready} Its pull request is a draft.")),
            Some(why) if pull.mergeable => self.end(UnitEnding::MergeReady, format!("{ready}{why}{obstacle}")),
            None if self.now().since(self.waiting_since) < pause => {}
            // A token that may bypass the base's rules would merge through a block, so none is tried.
            None if obstacle.is_empty() => {
                self.publish(vec![ForgeCall::Merge { pr: pull.link.number, head }], Sequel::Merged)
            }
            _ if unmergeable_for.is_none() => self.emit(UnitChange::Doubted),
            _ if unmergeable_for < Some(UNMERGEABLE_TIMEOUT) => {}
            Some(why) => self.end(UnitEnding::MergeReady, format!("{ready}{why}{obstacle}")),
            None => self.end(UnitEnding::MergeRefused, format!("{ready}{obstacle}")),
        }
    }

    fn merge_retry_delay_secs(&self) -> Option<u64> {
        MERGE_RETRY_DELAYS_SECS.get(self.merge_refusals.checked_sub(1)?).copied()
    }

    /// Handles a refused merge. The call did nothing, so it may be retried after the pull request is read again.
    pub(crate) fn on_merge_refused(&mut self) {
        match self.merge_retry_delay_secs() {
            Some(_) if self.effect.repeats < MAX_CALL_RETRIES => self.move_to(UnitStage::Checks),
            _ => self.end(UnitEnding::MergeRefused, self.last_refusal_text()),
        }
    }
}
