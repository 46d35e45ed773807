//! Admitting work. The forge is read first, and then one commit makes the units and claims their targets.

use wardroom_core::{Fault, Result};
use wardroom_schema::{
    Refusal, ShipmentId, Text, UnitId,
    actions::UnitActions,
    runtime::Origin,
    unit::{PlanSource, RebasePull, Repo, Ship, ShipOrder, Shipped, UnitJob, UnitRecord, WatchedRebase},
};
use wardroom_unit::{
    ClaimTarget, Pull, UnitTransaction,
    admission::{self, or_refusal},
};

use super::{Outside, UnitService};
use crate::{
    access::{Caller, IdempotencyKey},
    actions::availability,
};

impl<O: Outside> UnitService<O> {
    async fn read_workable_pull(&self, repo: &Repo, number: u64) -> Result<Pull, Refusal> {
        let pull = or_refusal("pull request", self.outside.pull(repo, number).await)?;
        admission::check_pull_is_workable(&pull)?;
        let default_branch = or_refusal("repository", self.outside.default_branch(repo).await)?;
        admission::check_pull_branches(&pull, &default_branch)?;
        or_refusal("pull request", self.outside.probe_checks(repo, &pull.head).await)?;
        Ok(pull)
    }

    pub async fn ship(&self, caller: &Caller, ship: Ship, idempotency_key: IdempotencyKey) -> Result<Shipped> {
        if let Some(shipped) = idempotency_key.stored_answer()? {
            return Ok(shipped);
        }
        let mut order = admission::build_order(&self.context.policy(), caller.origin()?, &ship)?;
        let id = ShipmentId(self.context.world().id());
        admission::check_request(&ship)?;
        self.context.check_storage(&order.origin.person)?;
        self.context.check_spend(&order.origin.person)?;
        self.context.supervisor().check_live_work(&order.origin)?;
        let Ship { base, task, pr, plan, select, .. } = ship;

        if let Some(number) = pr {
            let pull = self.read_workable_pull(&order.repo, number).await?;
            admission::check_requested_base(base, number, &pull)?;
            order.base = pull.base.clone();
            return self.admit(id, order, admission::job_of_pull(pull, task), idempotency_key, |tx| tx.start()).await;
        }
        order.base = match base {
            Some(base) => base,
            None => or_refusal("repository", self.outside.default_branch(&order.repo).await)?,
        };
        let tip = or_refusal("repository", self.outside.tip(&order.repo, &order.base).await)?;
        let commit = admission::base_commit(&order, tip)?;
        or_refusal("repository", self.outside.probe_checks(&order.repo, &commit).await)?;
        match (plan, task) {
            (Some(path), _) => {
                self.ship_plan(id, order, PlanSource { path, commit, landed: Vec::new() }, select, idempotency_key)
                    .await
            }
            (None, task) => {
                self.admit(id, order, admission::job_of_task(id, task), idempotency_key, |tx| tx.start()).await
            }
        }
    }

    async fn ship_plan(
        &self,
        id: ShipmentId,
        mut order: ShipOrder,
        mut source: PlanSource,
        select: Option<Vec<Text>>,
        idempotency_key: IdempotencyKey,
    ) -> Result<Shipped> {
        source.path = admission::normalize_plan_path(&source.path)?;
        let running = self.context.store().units().claim_owner(&ClaimTarget::Plan(&source.path).key(&order.repo))?;
        if let Some(owner) = running {
            let original =
                self.registry.shipments.command(owner.shipment(), |shipment| Ok(shipment.order.clone())).await?;
            source.commit = admission::running_plan_commit(owner, &original, &order, select.is_some())?;
        }
        let text =
            or_refusal("plan at the base commit", self.outside.file(&order.repo, &source.commit, &source.path).await)?;
        let mut jobs = admission::jobs_of_plan(&source.path, &order.base, &text)?;
        let branches: Vec<_> = jobs.iter().filter_map(|job| job.branch.clone()).collect();
        let pulls = or_refusal("repository", self.outside.pulls_from(&order.repo, &branches).await)?;
        source.landed = admission::landed_units(&jobs, &pulls, &order.base);
        if let Some(select) = select {
            admission::select_jobs(&mut jobs, &select, &source.path)?;
        }
        let plan = UnitJob { title: source.path.clone(), ..UnitJob::default() };
        order.plan = Some(source);
        let Some(owner) = running else {
            return self.admit(id, order, plan, idempotency_key, |tx| tx.start_plan(jobs)).await;
        };
        let appended = self.command(owner, move |tx| {
            tx.extend_plan(jobs, &order)?;
            Ok(save_shipped(tx, &idempotency_key))
        });
        appended.await
    }

    async fn admit(
        &self,
        id: ShipmentId,
        order: ShipOrder,
        job: UnitJob,
        idempotency_key: IdempotencyKey,
        begin: impl FnOnce(&mut UnitTransaction) + Send + 'static,
    ) -> Result<Shipped> {
        let first = admission::first_event(id, order, job);
        let context = self.context.clone();
        let created = self.registry.shipments.create(id, first, move |draft| {
            context.check_not_erased(&draft.order.origin.person, draft.order.origin.token_id)?;
            UnitTransaction::run(draft, &context.policy(), context.world(), 0, |tx| {
                begin(tx);
                Ok(save_shipped(tx, &idempotency_key))
            })
        });
        created.await
    }

    /// Reuses the last unit that had this pull request, or makes one that does nothing else.
    pub async fn rebase(
        &self,
        caller: &Caller,
        RebasePull { forge, repo, pr, model_rounds }: RebasePull,
        idempotency_key: IdempotencyKey,
    ) -> Result<Shipped> {
        if let Some(shipped) = idempotency_key.stored_answer()? {
            return Ok(shipped);
        }
        let order =
            admission::build_order(&self.context.policy(), caller.origin()?, &Ship { forge, repo, ..Ship::default() })?;
        let origin = order.origin.clone();
        let model_rounds = admission::check_model_rounds(model_rounds)?;
        self.context.check_storage(&origin.person)?;
        self.context.check_spend(&origin.person)?;
        self.context.supervisor().check_live_work(&origin)?;
        let pull = self.read_workable_pull(&order.repo, pr).await?;
        let Some(id) = self.context.store().units().last_of_pull(&order.repo, pr)? else {
            let id = ShipmentId(self.context.world().id());
            let order = ShipOrder { base: pull.base.clone(), ..order };
            let begin =
                move |tx: &mut UnitTransaction| tx.begin_maintenance("command".into(), origin, model_rounds, false);
            return self.admit(id, order, admission::job_of_pull(pull, None), idempotency_key, begin).await;
        };
        let reused = self.command(id, move |tx| {
            tx.maintain("command".into(), origin, model_rounds, false)?;
            let shipped = Shipped { id, units: vec![id] };
            tx.draft.write(idempotency_key.save_answer(&shipped));
            Ok(shipped)
        });
        reused.await
    }

    /// Whether `recover`, and `rebase` of the unit's pull request, would be accepted now.
    pub async fn actions(&self, caller: &Caller, id: UnitId) -> Result<UnitActions> {
        let record = self.command_as_owner(caller, id, |_| Ok(())).await?;
        let origin = caller.origin()?;
        let recover = self.command(id, move |tx| Ok(tx.check_recoverable(&origin)?)).await;
        let rebase = self.check_rebase(caller, record).await;
        Ok(UnitActions { recover: availability(recover)?, rebase: availability(rebase)? })
    }

    /// The checks of `rebase`. The forge is read last, and so only for a unit that is at rest.
    async fn check_rebase(&self, caller: &Caller, UnitRecord { id, forge, repo, pr, .. }: UnitRecord) -> Result<()> {
        let pr = pr.ok_or_else(|| Refusal::not_allowed("it has no pull request"))?;
        let ship = Ship { forge: Some(forge), repo, ..Ship::default() };
        let ShipOrder { origin, repo, .. } = admission::build_order(&self.context.policy(), caller.origin()?, &ship)?;
        let last = self.context.store().units().last_of_pull(&repo, pr)?.unwrap_or(id);
        self.command(last, move |tx| Ok(tx.check_maintainable(&origin)?)).await?;
        self.read_workable_pull(&repo, pr).await?;
        Ok(())
    }

    /// Rebases the open pull requests into `base` whose last unit is this requester's and handed them over.
    /// A unit of theirs that is still busy does so when it ends. Returns those units.
    pub async fn rebase_after_base_moved(
        &self,
        watch: &Text,
        origin: Origin,
        repo: &Repo,
        base: &str,
        model_rounds: u32,
    ) -> Result<Vec<UnitId>> {
        self.context.policy().may_ship(&origin, repo)?;
        let mut begun = Vec::new();
        for id in self.context.store().units().targeting_base(repo, base)? {
            let rebase = WatchedRebase { by: watch.clone(), origin: origin.clone(), model_rounds };
            match self.command(id, move |tx| Ok(tx.on_base_moved(rebase)?)).await {
                Ok(()) => begun.push(id),
                Err(Fault::Refused(_) | Fault::Damaged { .. }) => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(begun)
    }
}

/// The answer to a request that made units, which is stored under its idempotency key in the same commit.
fn save_shipped(tx: &mut UnitTransaction, idempotency_key: &IdempotencyKey) -> Shipped {
    let shipped = tx.shipped();
    tx.draft.write(idempotency_key.save_answer(&shipped));
    shipped
}
