//! A plan's units run one at a time: the first that is ready, in the plan's order.

use wardroom_schema::{
    Text,
    unit::{UnitEnding, UnitStage},
};

use super::{
    UnitTransaction,
    state::{Shipment, Unit},
};

/// The status of a unit that another depends on.
enum DependencyStatus {
    Landed,
    Pending,
    Unselected,
    NotLanded(UnitEnding),
}

impl Shipment {
    fn dependency(&self, name: &Text) -> DependencyStatus {
        let landed_before = self.order.plan.as_ref().is_some_and(|plan| plan.landed.contains(name));
        match self.work_units().iter().find(|unit| unit.job.name.as_ref() == Some(name)).map(|unit| unit.ending()) {
            _ if landed_before => DependencyStatus::Landed,
            Some(Some(ending)) if ending.has_landed() => DependencyStatus::Landed,
            Some(Some(ending)) => DependencyStatus::NotLanded(ending),
            Some(None) => DependencyStatus::Pending,
            None => DependencyStatus::Unselected,
        }
    }

    fn has_landed(&self, names: &[Text]) -> bool {
        names.iter().all(|name| matches!(self.dependency(name), DependencyStatus::Landed))
    }

    /// The waiting units, in the order of the plan's text, regardless of when each was selected.
    fn waiting(&self) -> Vec<&Unit> {
        let mut waiting: Vec<_> = self
            .work_units()
            .iter()
            .map(AsRef::as_ref)
            .filter(|unit: &&Unit| unit.stage == UnitStage::Waiting)
            .collect();
        waiting.sort_by_key(|unit| unit.job.place);
        waiting
    }

    /// A waiting unit that will never be ready, and why. An unselected dependency blocks only when `idle`, since it may
    /// still be selected while other units run.
    fn blocked(&self, idle: bool) -> Option<(u32, String)> {
        self.waiting().into_iter().filter(|unit| !self.has_landed(unit.job.name.as_slice())).find_map(|unit| {
            let why = unit.job.after.iter().find_map(|name| match self.dependency(name) {
                DependencyStatus::NotLanded(ending) => Some(format!("It depends on {name}, which ended {ending}.")),
                DependencyStatus::Unselected if idle => {
                    Some(format!("It depends on {name}, which is not selected and has not merged."))
                }
                DependencyStatus::Unselected | DependencyStatus::Landed | DependencyStatus::Pending => None,
            });
            Some((unit.id.n, why?))
        })
    }
}

impl UnitTransaction<'_, '_> {
    pub(crate) fn sequence(&mut self) {
        while self.draft.unit(0).stage == UnitStage::Sequencing && self.step_plan() {}
    }

    fn step_plan(&mut self) -> bool {
        let shipment = &**self.draft;
        let running =
            shipment.work_units().iter().any(|unit| unit.ending().is_none() && unit.stage != UnitStage::Waiting);
        let is_ready =
            |unit: &&Unit| shipment.has_landed(&unit.job.after) || shipment.has_landed(unit.job.name.as_slice());
        let ready = shipment.waiting().into_iter().find(is_ready).map(|unit| unit.id.n);
        if !running && let Some(n) = ready {
            self.n = n;
            self.start();
            self.advance();
        } else if let Some((n, why)) = shipment.blocked(!running) {
            self.n = n;
            self.end(UnitEnding::Blocked, why);
        } else if running {
            return false;
        } else {
            self.end_plan();
        }
        true
    }

    fn end_plan(&mut self) {
        self.n = 0;
        let endings: Vec<_> = self.draft.work_units().iter().filter_map(|unit| unit.current_ending()).collect();
        let landed = endings.iter().filter(|ending| ending.has_landed()).count();
        let failure = endings.iter().find(|ending| !ending.is_success());
        let ending = match failure.or(endings.iter().find(|ending| !ending.has_landed())) {
            Some(_) if self.stopping => UnitEnding::Stopped,
            Some(_) if endings.contains(&UnitEnding::Blocked) => UnitEnding::Blocked,
            Some(first) => *first,
            None if endings.contains(&UnitEnding::Merged) => UnitEnding::Merged,
            None => UnitEnding::AlreadyLanded,
        };
        self.end(ending, format!("{landed} of {} selected units are merged.", endings.len()));
    }

    /// A plan that ended `merge_ready` stays so only while none of its units has since been rejected or has failed.
    pub(crate) fn revise_plan(&mut self) {
        if self.n == 0 || self.draft.unit(0).ending() != Some(UnitEnding::MergeReady) {
            return;
        }
        let failure = self.draft.work_units().iter().find_map(|unit| {
            let ending = unit.current_ending().filter(|ending| !ending.is_success())?;
            Some((ending, format!("{} has since ended {ending}.", unit.job.name.as_ref()?).into()))
        });
        self.for_each_unit(0..1, |plan| plan.revise_ending(failure.clone()));
    }
}
