//! Admitting work. The forge is read first, and then one commit makes the units and claims their targets.

use std::time::Duration;

use wardroom_core::{
    Fault, Result,
    policy::is_repo_name,
    text::{check_size, truncate},
};
use wardroom_schema::{
    Refusal, ShipmentId, Text, UnitId,
    chain::Digest,
    runtime::Origin,
    time::Period,
    unit::{
        PlanSource, RebasePull, Repo, ReportDelivery, Ship, ShipOrder, Shipped, UnitChange, UnitEvent, UnitJob,
        UnitStage,
    },
};

use super::{
    Outside, OutsideError, OutsideResult, Pull, PullState, UnitService, index::ClaimTarget, lifetime::UnitTransaction,
    plan,
};
use crate::access::{Caller, IdempotencyKey};

/// Leaves room in a brief for findings and answers.
const MAX_TASK_BYTES: usize = 24 * 1024;
const MAX_PREAMBLE_BYTES: usize = 8 * 1024;
const MAX_JOB_DESCRIPTION_BYTES: usize = 8 * 1024;
const MAX_PLAN_BYTES: usize = 512 * 1024;
const MAX_JOB_TITLE_CHARS: usize = 80;
const MAX_ROUNDS: u32 = 100;
pub(super) const DEFAULT_LEASE: Period = Period::seconds(24 * 3600);
const MAX_LEASE_DURATION: Duration = Duration::from_secs(30 * 24 * 3600);

pub(super) fn or_refusal<T>(what: &'static str, found: OutsideResult<T>) -> Result<T, Refusal> {
    found.map_err(|trouble| match trouble {
        OutsideError::Missing(_) => Refusal::NotFound { what },
        OutsideError::Transient { why, .. } | OutsideError::Permanent(why) => Refusal::ForgeFailed { why },
    })
}

/// Checks that git accepts the name as a branch, and that it cannot be mistaken for an option.
fn check_branch(name: &str) -> Result<(), Refusal> {
    let odd = |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with('.') || part.ends_with(".lock");
    let sound = name.len() <= 200
        && !name.starts_with('-')
        && !name.split('/').any(odd)
        && !["..", "@{"].iter().any(|signs| name.contains(signs))
        && !name.chars().any(|c| c.is_control() || " ~^:?*[\\".contains(c));
    if sound { Ok(()) } else { Err(Refusal::invalid(format!("{name:?} cannot be the name of a branch"))) }
}

fn slug(words: &str, most: usize) -> String {
    let words = words.to_lowercase();
    let words: Vec<_> = words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").chars().take(most).collect::<String>().trim_end_matches('-').into()
}

fn title_of(text: &str) -> Text {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    line.chars()
        .take(MAX_JOB_TITLE_CHARS)
        .chain(line.chars().nth(MAX_JOB_TITLE_CHARS).map(|_| '…'))
        .collect::<String>()
        .into()
}

fn job_of(pull: Pull, task: Option<Text>) -> UnitJob {
    UnitJob {
        title: title_of(&pull.title),
        task,
        branch: Some(pull.branch),
        pull: Some(pull.link),
        description: (!pull.body.is_empty()).then(|| truncate(&pull.body, MAX_JOB_DESCRIPTION_BYTES)),
        ..UnitJob::default()
    }
}

impl<O: Outside> UnitService<O> {
    /// Validates a request and builds its order, leaving `base` empty.
    fn build_order(&self, origin: Origin, ship: &Ship) -> Result<ShipOrder, Refusal> {
        let policy = self.context.policy();
        let sole = policy.forges.keys().next().filter(|_| policy.forges.len() == 1);
        let forge = ship
            .forge
            .as_ref()
            .or(sole)
            .ok_or_else(|| Refusal::invalid("name in `forge` one of the configuration's [forges.NAME]"))?;
        if !is_repo_name(&ship.repo) || ship.repo.to_lowercase().ends_with(".git") {
            return Err(Refusal::invalid("repo is written owner/name, with no address before it and no .git after it"));
        }
        let repo = Repo { forge: forge.clone(), name: ship.repo.clone() };
        let reporter = policy.may_ship(&origin, &repo)?.coder.clone();
        let (rounds, renewals) = (ship.rounds.unwrap_or(8), ship.renewals.unwrap_or(0));
        let lease = ship.lease.unwrap_or(DEFAULT_LEASE);
        if !(1..=MAX_ROUNDS).contains(&rounds) || renewals > MAX_ROUNDS || lease.0 > MAX_LEASE_DURATION {
            return Err(Refusal::invalid(format!(
                "rounds is 1 to {MAX_ROUNDS}, renewals 0 to {MAX_ROUNDS}, and lease at most 30 days"
            )));
        }
        if ship.merge && origin.is_outside() {
            return Err(Refusal::not_allowed("only a person can let Wardroom merge"));
        }
        let deliver = ship.deliver.unwrap_or(ReportDelivery::Thread);
        Ok(ShipOrder {
            origin,
            repo,
            base: Text::default(),
            merge: ship.merge,
            rounds,
            lease,
            renewals,
            deliver,
            reporter,
            plan: None,
        })
    }

    async fn read_workable_pull(&self, repo: &Repo, number: u64) -> Result<Pull, Refusal> {
        let pull = or_refusal("pull request", self.outside.pull(repo, number).await)?;
        match pull.state {
            _ if pull.fork => Err(Refusal::UnfitPull { why: "its head is in a fork, to which Wardroom does not push" }),
            PullState::Closed | PullState::Merged => Err(Refusal::UnfitPull { why: "it is closed or merged" }),
            PullState::Open if pull.branch == or_refusal("repository", self.outside.default_branch(repo).await)? => {
                Err(Refusal::UnfitPull { why: "its head is the default branch, to which Wardroom does not push" })
            }
            PullState::Open => check_branch(&pull.branch).and(check_branch(&pull.base)).map(|()| pull),
        }
    }

    pub async fn ship(&self, caller: &Caller, ship: Ship, idempotency_key: IdempotencyKey) -> Result<Shipped> {
        if let Some(shipped) = idempotency_key.stored_answer()? {
            return Ok(shipped);
        }
        let mut order = self.build_order(caller.origin()?, &ship)?;
        let id = ShipmentId(self.context.world().id());
        let Ship { base, task, pr, plan, select, .. } = ship;
        if plan.is_some() == (task.is_some() || pr.is_some())
            || task.as_ref().is_some_and(|task| task.trim().is_empty())
        {
            return Err(Refusal::invalid("give a `task`, a `pr`, both of those, or else a `plan`").into());
        }
        if select.as_ref().is_some_and(|select| select.is_empty() || plan.is_none()) {
            return Err(Refusal::invalid("`select` names at least one unit of a `plan`").into());
        }
        check_size("a task", task.as_deref().unwrap_or_default(), MAX_TASK_BYTES)?;
        base.iter().try_for_each(|base| check_branch(base))?;

        if let Some(number) = pr {
            let pull = self.read_workable_pull(&order.repo, number).await?;
            if base.is_some_and(|base| base != pull.base) {
                return Err(Refusal::invalid(format!("#{number} goes into {}; leave `base` out", pull.base)).into());
            }
            order.base = pull.base.clone();
            return self.admit(id, order, job_of(pull, task), idempotency_key, |tx| tx.start()).await;
        }
        order.base = match base {
            Some(base) => base,
            None => or_refusal("repository", self.outside.default_branch(&order.repo).await)?,
        };
        let tip = or_refusal("repository", self.outside.tip(&order.repo, &order.base).await)?;
        let commit = tip.ok_or_else(|| {
            let (repo, base) = (&order.repo.name, &order.base);
            Refusal::invalid(format!("{repo} has no branch {base}; name another base, or push a first commit to it"))
        })?;
        match (plan, task) {
            (Some(path), _) => {
                self.ship_plan(id, order, PlanSource { path, commit, landed: Vec::new() }, select, idempotency_key)
                    .await
            }
            (None, task) => {
                let title = title_of(task.as_deref().unwrap_or_default());
                let ulid = id.0.to_string();
                let branch =
                    format!("wardroom/{}", slug(&format!("{} {}", slug(&title, 40), &ulid[ulid.len() - 8..]), 60));
                let job = UnitJob { title, task, branch: Some(branch.into()), ..UnitJob::default() };
                self.admit(id, order, job, idempotency_key, |tx| tx.start()).await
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
        source.path = source.path.trim_start_matches("./").into();
        if source.path.chars().any(char::is_control)
            || source.path.split('/').any(|part| ["", ".", ".."].contains(&part))
        {
            return Err(Refusal::invalid("plan is a path from the top of the repository, such as docs/plan.md").into());
        }
        let running = self.context.store().claim_owner(&ClaimTarget::Plan(&source.path).key(&order.repo))?;
        if let Some(owner) = running {
            // Units added to a running plan are read from the same commit as the others.
            let original = self.registry.shipments.history(owner.shipment())?.fold(Some(1))?.order;
            if select.is_none() || !original.origin.has_same_audience(&order.origin) || original.base != order.base {
                return Err(Refusal::Owned { owner }.into());
            }
            source.commit = original.plan.as_ref().ok_or(Fault::Bug)?.commit.clone();
        }
        let text =
            or_refusal("plan at the base commit", self.outside.file(&order.repo, &source.commit, &source.path).await)?;
        check_size("a plan", &text, MAX_PLAN_BYTES)?;
        let mut jobs = jobs_of(&source.path, &order.base, &text)?;
        let branches: Vec<_> = jobs.iter().filter_map(|job| job.branch.clone()).collect();
        let pulls = or_refusal("repository", self.outside.pulls_from(&order.repo, &branches).await)?;
        let merged = |job: &&UnitJob| {
            pulls.iter().any(|pull| {
                pull.state == PullState::Merged && pull.base == order.base && Some(&pull.branch) == job.branch.as_ref()
            })
        };
        source.landed = jobs.iter().filter(merged).filter_map(|job| job.name.clone()).collect();
        if let Some(select) = select {
            let is =
                |job: &UnitJob, name: &Text| job.name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name.trim()));
            if let Some(unknown) = select.iter().find(|name| !jobs.iter().any(|job| is(job, name))) {
                return Err(Refusal::invalid(format!("there is no {unknown:?} in {}", source.path)).into());
            }
            jobs.retain(|job| select.iter().any(|name| is(job, name)));
        }
        let plan = UnitJob { title: source.path.clone(), ..UnitJob::default() };
        order.plan = Some(source);
        let Some(owner) = running else {
            let fill = |tx: &mut UnitTransaction| {
                tx.move_to(UnitStage::Sequencing);
                tx.add_plan_units(jobs, None);
            };
            return self.admit(id, order, plan, idempotency_key, fill).await;
        };
        let appended = self.command(owner, move |tx| {
            jobs.retain(|job| !tx.draft.work_units().iter().any(|unit| unit.job.name == job.name));
            if jobs.is_empty() || tx.stopping || tx.has_ended() {
                return Err(Refusal::Owned { owner }.into());
            }
            tx.add_plan_units(jobs, Some(&order));
            Ok(tx.record_shipped(&idempotency_key))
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
        let first =
            UnitEvent { unit_id: id.unit(0), change: UnitChange::Admitted { order: Some(Box::new(order)), job } };
        let context = self.context.clone();
        let created = self.registry.shipments.create(id, first, move |draft| {
            super::service::run_transaction(&context, draft, 0, |tx| {
                begin(tx);
                Ok(tx.record_shipped(&idempotency_key))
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
        let order = self.build_order(caller.origin()?, &Ship { forge, repo, ..Ship::default() })?;
        let origin = order.origin.clone();
        let model_rounds = model_rounds.unwrap_or(0);
        if model_rounds > 1 {
            return Err(Refusal::invalid("model_rounds is 0 or 1").into());
        }
        let pull = self.read_workable_pull(&order.repo, pr).await?;
        let Some(id) = self.context.store().last_unit_of(&order.repo, pr)? else {
            let id = ShipmentId(self.context.world().id());
            let order = ShipOrder { base: pull.base.clone(), ..order };
            let begin =
                move |tx: &mut UnitTransaction| tx.begin_maintenance("command".into(), origin, model_rounds, false);
            return self.admit(id, order, job_of(pull, None), idempotency_key, begin).await;
        };
        let reused = self.command(id, move |tx| {
            tx.maintain("command".into(), origin, model_rounds, false)?;
            let shipped = Shipped { id, units: vec![id] };
            tx.draft.write(idempotency_key.save_answer(&shipped));
            Ok(shipped)
        });
        reused.await
    }

    /// Rebases the open pull requests into `base` whose last unit is this requester's and handed them over.
    /// Returns those units.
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
        for id in self.context.store().units_targeting_base(repo, base)? {
            let (by, origin) = (watch.clone(), origin.clone());
            match self.command(id, move |tx| Ok(tx.maintain_for_watch(by, origin, model_rounds)?)).await {
                Ok(()) => begun.push(id),
                Err(Fault::Refused(_) | Fault::Damaged { .. }) => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(begun)
    }
}

/// A short hash of a title that ignores letter case, spacing and punctuation.
fn title_hash(title: &str) -> String {
    let letters: String = title.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
    Digest::of(letters).to_string()[..6].into()
}

/// A unit's branch follows from its plan's path and base and its own number and title. So issuing the plan again finds
/// what it did before, and another unit under an old number is new work.
fn jobs_of(path: &str, base: &str, text: &str) -> Result<Vec<UnitJob>, Refusal> {
    let plan = plan::read(text).map_err(|flaw| Refusal::invalid(format!("{path}, {flaw}")))?;
    let stem = path.rsplit('/').next().unwrap_or(path).trim_end_matches(".md");
    let hash = Digest::of_parts(&[path, base]).to_string();
    let folder = slug(&format!("{} {}", slug(stem, 40), &hash[..6]), 60);
    let context = truncate(&plan.preamble.into(), MAX_PREAMBLE_BYTES);
    let job = |(place, part): (u32, plan::PlanUnit)| {
        check_size("a plan's unit", &part.text, MAX_TASK_BYTES)?;
        Ok(UnitJob {
            name: Some(format!("U{}", part.number).into()),
            place,
            title: title_of(&part.title),
            task: Some(
                format!("{}\n\nThis is one unit of the plan {path}. Do this unit alone.\n\n{context}", part.text)
                    .trim()
                    .into(),
            ),
            branch: Some(format!("wardroom/{folder}/u{}-{}", part.number, title_hash(&part.title)).into()),
            pull: None,
            description: None,
            after: part.after.iter().map(|number| format!("U{number}").into()).collect(),
        })
    };
    (0..).zip(plan.units).map(job).collect()
}

impl UnitTransaction<'_, '_> {
    /// Adds units to a plan. `order` is set for a request after the plan's first,
    /// and gives these units its grant and limits.
    fn add_plan_units(&mut self, jobs: Vec<UnitJob>, order: Option<&ShipOrder>) {
        for job in jobs {
            let unit_id = self.draft.id.unit(self.draft.units.len() as u32);
            self.draft
                .emit(UnitEvent { unit_id, change: UnitChange::Admitted { order: order.cloned().map(Box::new), job } });
        }
    }

    fn record_shipped(&mut self, idempotency_key: &IdempotencyKey) -> Shipped {
        let shipped = Shipped { id: self.id, units: self.draft.work_units().iter().map(|unit| unit.id).collect() };
        self.draft.write(idempotency_key.save_answer(&shipped));
        shipped
    }
}
