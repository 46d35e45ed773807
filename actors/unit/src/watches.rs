//! What a unit does when a watch hears that its base has moved: it rebases at once, or else as soon as it is free.

use wardroom_schema::{
    Refusal,
    unit::{UnitChange, UnitEnding, WatchedRebase},
};

use super::{UnitTransaction, effects::MARKER_PREFIX};

impl UnitTransaction<'_, '_> {
    /// Whether Wardroom made the unit's branch, for this unit or an earlier one.
    fn has_own_branch(&self) -> bool {
        let marked = self.job.description.as_ref().is_some_and(|words| self.draft.read(words).contains(MARKER_PREFIX));
        self.job.pull.is_none() || (marked && self.branch().starts_with("wardroom/"))
    }

    /// A watch pushes without asking, so it leaves alone a unit that ended without handing its work over.
    fn unwatched_ending(&self) -> Option<UnitEnding> {
        self.ending()
            .filter(|ending| !matches!(ending, UnitEnding::MergeReady | UnitEnding::MergeRefused | UnitEnding::Held))
    }

    /// Begins maintenance, or queues it if the unit is busy.
    pub fn on_base_moved(&mut self, rebase: WatchedRebase) -> Result<(), Refusal> {
        if let Some(ending) = self.unwatched_ending() {
            return Err(Refusal::not_allowed(format!("it ended {ending}")));
        }
        match self.check_maintainable(&rebase.origin) {
            Err(Refusal::Owned { .. }) if self.queued_rebase.as_ref() == Some(&rebase) => {}
            Err(Refusal::Owned { .. }) => self.emit(UnitChange::RebaseQueued(rebase)),
            _ => self.maintain_for_watch(rebase)?,
        }
        Ok(())
    }

    /// A person's branch is left alone until it conflicts.
    fn maintain_for_watch(&mut self, WatchedRebase { by, origin, model_rounds }: WatchedRebase) -> Result<(), Refusal> {
        self.maintain(by, origin, model_rounds, !self.has_own_branch())
    }

    /// Begins the queued rebase in the commit that frees the unit, so neither a crash nor another request comes between.
    pub(crate) fn follow_queued_rebase(&mut self) {
        let Some(rebase) = self.queued_rebase.clone() else { return };
        match self.unwatched_ending() {
            Some(ending) => self.drop_queued_rebase(&format!("It ended {ending}.")),
            None if self.stopping => self.drop_queued_rebase("It was stopped."),
            None if self.is_too_busy_to_rebase() => {}
            None if !self.pull_is_open => self.drop_queued_rebase("It has no open pull request."),
            None => {
                if let Err(refusal) = self.maintain_for_watch(rebase) {
                    self.drop_queued_rebase(&format!("It is refused: {refusal}."));
                }
            }
        }
    }

    pub(crate) fn drop_queued_rebase(&mut self, why: &str) {
        if self.queued_rebase.is_some() {
            self.emit(UnitChange::RebaseDropped { why: why.into() });
        }
    }
}
