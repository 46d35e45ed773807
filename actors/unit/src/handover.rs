//! What becomes of an approved head once its checks are in: a merge, or a hand-over.

use std::time::Duration;

use wardroom_schema::unit::{CallState, CheckState, ForgeCall, MergeMethod, Sequel, UnitChange, UnitEnding, UnitStage};

use super::{
    ChangeRequests, HeadChecks, MergeBlock, MergeRules, Pull, RefusedMerge, Unit, UnitTransaction,
    effects::MAX_CALL_RETRIES, short_commit,
};

/// How long to wait while the forge reports a pull request as unmergeable,
/// which it does both for a conflict and while it is still checking.
const UNMERGEABLE_TIMEOUT: Duration = Duration::from_secs(60);
/// The delay after each refused merge. The base may have just moved, or a required check may not have appeared yet.
const MERGE_RETRY_DELAYS_SECS: [u64; 4] = [2, 10, 30, 60];
/// The first of these that the base allows is used. A merge commit keeps the very commits that were checked.
const METHODS_BY_PREFERENCE: [MergeMethod; 5] =
    [MergeMethod::Merge, MergeMethod::Squash, MergeMethod::Rebase, MergeMethod::RebaseMerge, MergeMethod::FastForward];

impl HeadChecks {
    /// Whether any check passed. Call it only when no check is pending or has failed.
    fn is_green(&self) -> bool {
        self.checks.iter().any(|check| check.state == CheckState::Passed)
    }

    /// What settled checks say of their head.
    fn summary(&self) -> &'static str {
        match (self.is_green(), self.is_partial) {
            (true, false) => "passed its checks",
            (true, true) => "passed the checks that the token can read",
            (false, true) => "may have checks that the token cannot read",
            (false, false) if self.checks.is_empty() => "has no checks",
            (false, false) => "all of its checks were skipped",
        }
    }
}

impl Unit {
    /// Whether the request lets Wardroom merge this unit. Maintenance never merges.
    pub fn may_merge(&self) -> bool {
        self.order.merge && self.order.plan.is_some() && self.current_maintenance().is_none()
    }

    /// The merges that were refused since the unit last wrote anything else, such as a review.
    pub fn refused_merges(&self) -> Vec<RefusedMerge> {
        let merges = self.calls.iter().rev().map_while(|call| match call.args {
            ForgeCall::Merge { method, .. } => Some((method, call)),
            _ => None,
        });
        let refused = merges.filter(|(_, call)| call.state == CallState::Refused);
        refused.map(|(method, call)| RefusedMerge { method, why: call.why.clone().unwrap_or_default() }).collect()
    }
}

impl UnitTransaction<'_, '_> {
    /// The method by which to merge, or else why the merge is left to a person. The findings in `requests` were
    /// answered, and are still open on the forge.
    fn merge_method(
        &self,
        requests: &ChangeRequests,
        checks: &HeadChecks,
        rules: Option<MergeRules>,
    ) -> Result<MergeMethod, String> {
        let base = &self.base;
        let open = requests.findings.iter();
        let mut reasons: Vec<_> =
            open.map(|request| format!(" A change request is still open: {}.", request.title)).collect();
        if let Some(login) = requests.unverified.first() {
            reasons.push(format!(" {login} asks for changes, and the forge did not say whether they may write."));
        }
        reasons.extend(self.uncommitted.as_ref().map(|_| " The coder left changes uncommitted.".into()));
        let method = match rules.filter(|_| self.may_merge()) {
            None => Err(String::new()),
            Some(_) if !checks.is_green() => Err(" Wardroom merges only with green checks.".into()),
            Some(_) if *base != self.order.base => Err(" Someone changed its base, so it is left to them.".into()),
            Some(MergeRules { has_queue: true, .. }) => {
                Err(format!(" {base} has a merge queue, which Wardroom does not use; add the pull request to it."))
            }
            Some(MergeRules { methods, .. }) => METHODS_BY_PREFERENCE
                .into_iter()
                .find(|method| methods.contains(method))
                .ok_or_else(|| format!(" The rules of {base} leave no method by which Wardroom can merge.")),
        };
        match method {
            Ok(method) if reasons.is_empty() => Ok(method),
            method => Err(reasons.concat() + &method.err().unwrap_or_default()),
        }
    }

    /// What the forge says stands in the way of a merge. Empty if nothing does.
    fn merge_obstacle(&self, pull: &Pull, method: Option<MergeMethod>) -> String {
        let base = &self.base;
        // Gitea answers an impossible fast-forward with 500, which would leave the merge uncertain.
        let cannot_fast_forward = method == Some(MergeMethod::FastForward) && pull.is_behind;
        match pull.block.or(cannot_fast_forward.then_some(MergeBlock::Behind)) {
            _ if !pull.mergeable => format!(" The forge says that it conflicts with {base}; rebase it."),
            Some(MergeBlock::Protection) => {
                format!(" The forge says that it is blocked by a rule on {base}, such as a required review or check.")
            }
            Some(MergeBlock::Behind) => format!(" The forge says that it is behind {base}; rebase it."),
            None => String::new(),
        }
    }

    pub(crate) fn merge_or_hand_over(
        &mut self,
        pull: &Pull,
        requests: &ChangeRequests,
        checks: &HeadChecks,
        rules: Option<MergeRules>,
    ) {
        let head = self.head.clone().expect("an approved head exists");
        let ready = format!("{} is approved, and {}.", short_commit(&head), checks.summary());
        let unmergeable_for = self.unmergeable_since.map(|since| self.now().since(since));
        let method = self.merge_method(requests, checks, rules);
        let obstacle = self.merge_obstacle(pull, method.as_ref().ok().copied());
        let pause = Duration::from_secs(self.merge_retry_delay_secs().unwrap_or(0));
        match method {
            _ if pull.draft => self.end(UnitEnding::Held, format!("{ready} Its pull request is a draft.")),
            Err(why) if pull.mergeable => self.end(UnitEnding::MergeReady, format!("{ready}{why}{obstacle}")),
            Ok(_) if self.now().since(self.waiting_since) < pause => {}
            // A token that may bypass the base's rules would merge through a block, so none is tried.
            Ok(method) if obstacle.is_empty() => {
                self.publish(vec![ForgeCall::Merge { pr: pull.link.number, head, method }], Sequel::Merged)
            }
            _ if unmergeable_for.is_none() => self.emit(UnitChange::Doubted),
            _ if unmergeable_for < Some(UNMERGEABLE_TIMEOUT) => {}
            Err(why) => self.end(UnitEnding::MergeReady, format!("{ready}{why}{obstacle}")),
            Ok(_) => self.end(UnitEnding::MergeRefused, format!("{ready}{obstacle}")),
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
