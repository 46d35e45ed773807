//! A driver performs the I/O that its unit's stage needs, and passes the result to the rules. It keeps no state outside
//! the log, so a driver that starts after a crash continues in the same way.

use std::{collections::BTreeMap, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, sleep};
use wardroom_admission::RETRY_DELAY;
use wardroom_core::{Fault, Result, lock};
use wardroom_schema::{
    RootId, Text, UnitId,
    runtime::UnitRole,
    unit::{Aim, ForgeCall, Repo, UnitEffect, UnitStage, Upkeep},
};
use wardroom_unit::{
    CallEvidence, ChangeRequests, OutsideError, OutsideResult, PullSnapshot, PullState, Unit, UnitTransaction,
    WorkspaceState, marker,
};

use super::{Outside, UnitService};

/// A forge is polled often at first, and less often as a stage goes on.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(200);
/// The longest poll interval also bounds how late a closed grant is noticed, or a deadline after a wall-clock jump.
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(30);

/// The result of a driver's step, as a closure that applies it to the unit.
type StepResult = Box<dyn FnOnce(&mut UnitTransaction) + Send>;

fn step_result(apply: impl FnOnce(&mut UnitTransaction) + Send + 'static) -> OutsideResult<StepResult> {
    Ok(Box::new(apply))
}

impl<O: Outside> UnitService<O> {
    /// Gives each active unit one driver, until the runtime has closed and the writes in flight have their answers.
    pub async fn run(&self) -> Result<()> {
        let signals = &self.registry.signals;
        lock(&signals.needs_driver).extend(self.context.store().units().active()?);
        // For each unit with a driver, whether the unit has changed since the driver began. If so, it may need another.
        let mut driven = BTreeMap::<UnitId, bool>::new();
        let mut drivers = FuturesUnordered::new();
        while self.context.takes_up_work() {
            for id in std::mem::take(&mut *lock(&signals.needs_driver)) {
                if !*driven.entry(id).and_modify(|again| *again = true).or_default() {
                    drivers.push(self.drive(id));
                }
            }
            tokio::select! {
                biased;
                Some(id) = drivers.next() => {
                    if driven.remove(&id) == Some(true) {
                        lock(&signals.needs_driver).insert(id);
                    }
                }
                () = signals.wakeup.notified() => {}
            }
        }
        drivers.count().await;
        Ok(())
    }

    async fn drive(&self, id: UnitId) -> UnitId {
        while self.context.takes_up_work() {
            match self.take_step(id).await {
                Ok(true) => {}
                Ok(false) => break,
                Err(fault) if fault.is_retryable() => sleep(RETRY_DELAY).await,
                Err(fault) => {
                    tracing::error!(%id, %fault, "this unit is left as it is until a restart; run `wardroom verify`");
                    break;
                }
            }
        }
        id
    }

    /// Performs one step. Returns whether there may be more to do.
    async fn take_step(&self, id: UnitId) -> Result<bool> {
        let mut changes = self.registry.signals.changed.subscribe(id.shipment());
        let read = self.command(id, |tx| {
            // Only this driver makes the unit's calls and it has none in flight, so any pending call was interrupted.
            tx.mark_pending_call_uncertain();
            tx.propagate();
            let granted = tx.has_ended() || tx.check_grant().is_ok();
            Ok((tx.begin_next_call(), Unit::clone(tx), tx.order.repo.clone(), granted))
        });
        let (call, unit, repo, granted) = read.await?;
        if let Some(UnitEffect { id: effect, args, .. }) = call {
            let written = self.outside.write(&repo, &args).await;
            return self.commit_with_retry(id, move |tx| tx.on_written(effect, written)).await.map(|()| true);
        }
        if !unit.is_active() {
            return Ok(false);
        }
        let world = self.context.world();
        let pause = (world.now().since(unit.since) / 8).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL);
        let work = async {
            let (apply, pause): (StepResult, _) = match granted.then_some(self.perform_step(&unit, &repo)) {
                None => (Box::new(|_| ()), MAX_POLL_INTERVAL),
                Some(step) => match step.await? {
                    Ok(apply) => (apply, pause),
                    // A failed read says nothing about a write, and does not undo an ending.
                    Err(_) if unit.has_ended() || unit.open_call().is_some() => (Box::new(|_| ()), pause),
                    Err(error) => {
                        let retry_after =
                            if let OutsideError::Transient { after: Some(after), .. } = error { after } else { pause };
                        (Box::new(|tx| tx.on_read_error(error)), retry_after.max(pause))
                    }
                },
            };
            let step = unit.step;
            let progressed = self.command(id, move |tx| {
                let before = tx.draft.emitted().len();
                if tx.step == step {
                    apply(tx);
                }
                Ok(tx.draft.emitted().len() > before && tx.blocked_reason.is_none())
            });
            if !progressed.await? {
                sleep(pause).await;
            }
            Ok::<_, Fault>(())
        };
        let interruption = async {
            loop {
                let left = match unit.deadline {
                    Some(deadline) if !unit.has_ended() => deadline.since(world.now()),
                    _ => MAX_POLL_INTERVAL,
                };
                let changed = changes.changed_before(Instant::now() + left.min(MAX_POLL_INTERVAL)).await;
                let lost_access =
                    granted && !unit.has_ended() && self.context.policy().may_ship(&unit.origin, &repo).is_err();
                if left.is_zero()
                    || lost_access
                    || !self.context.takes_up_work()
                    || (changed && self.has_changed_step(&unit).await)
                {
                    break;
                }
            }
        };
        tokio::select! {
            biased;
            () = interruption => Ok(true),
            worked = work => worked.map(|()| true),
        }
    }

    /// Whether someone else has changed what the unit has to do.
    async fn has_changed_step(&self, unit: &Unit) -> bool {
        let position = |unit: &Unit| (unit.step, unit.effect.ordinal, unit.open_call().map(|call| call.id));
        self.command(unit.id, move |tx| Ok(position(tx))).await != Ok(position(unit))
    }

    /// Commits a command, retrying on retryable faults, because a write's response cannot be fetched again.
    async fn commit_with_retry(
        &self,
        id: UnitId,
        apply: impl FnOnce(&mut UnitTransaction) + Clone + Send + 'static,
    ) -> Result<()> {
        loop {
            let apply = apply.clone();
            let committed = self.command(id, |tx| {
                apply(tx);
                Ok(())
            });
            match committed.await {
                Err(fault) if fault.is_retryable() && self.context.is_ready() => sleep(RETRY_DELAY).await,
                result => return result,
            }
        }
    }

    /// Does the I/O for the unit's current step. The outer error is a server fault; the inner one comes from `Outside`.
    async fn perform_step(&self, unit: &Unit, repo: &Repo) -> Result<OutsideResult<StepResult>> {
        if let Some(run) = unit.open_run() {
            return self.await_run(run.root, unit.has_ended()).await;
        }
        if unit.report.as_ref().is_some_and(|report| report.pending_root.is_some()) {
            return self.await_report_delivery(unit).await;
        }
        if let Some(mut call) = unit.uncertain_call().cloned() {
            if let Some(body) = call.args.body_mut() {
                *body = self.context.store().bodies().read(body)?.into();
            }
            return Ok(self.check_uncertain_call(repo, &call).await);
        }
        Ok(self.read_for_stage(unit, repo).await)
    }

    async fn await_run(&self, root: RootId, cancel: bool) -> Result<OutsideResult<StepResult>> {
        match self.trees.actors.await_run_end(root, cancel).await {
            Ok((outcome, detail, effects)) => Ok(step_result(move |tx| tx.on_run_ended(outcome, detail, effects))),
            Err(damage @ Fault::Damaged { .. }) => Ok(step_result(move |tx| tx.on_run_lost(damage.to_string().into()))),
            Err(fault) => Err(fault),
        }
    }

    async fn await_report_delivery(&self, unit: &Unit) -> Result<OutsideResult<StepResult>> {
        let root = unit.report.as_ref().and_then(|report| report.pending_root).ok_or(Fault::Bug)?;
        // A damaged tree cannot carry the report, which the record still has.
        self.trees.actors.await_run_end(root, false).await.map(drop).or_else(Fault::skip_damaged)?;
        Ok(step_result(|tx| tx.on_report_delivered()))
    }

    async fn read_for_stage(&self, unit: &Unit, repo: &Repo) -> OutsideResult<StepResult> {
        if let Some(workspace) = unit.workspace_to_release() {
            return self.release_workspace(repo, workspace).await;
        }
        let head = || unit.head.as_deref().unwrap_or_default();
        match unit.stage {
            UnitStage::Look { then } => {
                let snapshot = self.read_pull_snapshot(unit, repo, then).await?;
                step_result(move |tx| tx.on_pull_read(then, snapshot))
            }
            UnitStage::Prepare => self.prepare(unit, repo).await,
            UnitStage::Collect => {
                let WorkspaceState { path, onto, synced_commit, .. } = unit.workspace(&unit.last_run().workspace);
                let path = path.as_deref().unwrap_or_default();
                let from = onto.as_ref().or(synced_commit.as_ref());
                let from = from.map_or("", |from| from);
                let base = self.base_tip(unit, repo).await?;
                let collected = self.outside.collect(repo, path, unit.branch(), from, &base).await?;
                let snapshot = match unit.pull {
                    Some(_) => Some(self.read_pull_snapshot(unit, repo, Aim::Fix).await?),
                    None => None,
                };
                step_result(|tx| tx.on_collected(collected, snapshot))
            }
            UnitStage::Checks => {
                // The pull request is read last, so that as little as possible can come between that and a merge.
                let checks = self.outside.checks(repo, unit.approved.as_deref().unwrap_or_default()).await?;
                let rules = match unit.may_merge() && checks.have_settled() {
                    true => Some(self.outside.merge_rules(repo, &unit.base, &unit.refused_merges()).await?),
                    false => None,
                };
                let number = unit.pull.as_ref().expect("an approval is of a pull request").number;
                let requests = self.outside.change_requests(repo, number).await?;
                let snapshot = PullSnapshot { requests, ..self.read_pull_snapshot(unit, repo, Aim::Fix).await? };
                step_result(|tx| tx.on_checks_read(snapshot, checks, rules))
            }
            UnitStage::Rebase => {
                let base = self.base_tip(unit, repo).await?;
                if unit.only_conflict && !self.outside.conflicts(repo, head(), &base).await? {
                    let why = "It does not conflict, and its branch is not Wardroom's.";
                    return step_result(move |tx| tx.end_maintenance_after_checks(Upkeep::UpToDate, why));
                }
                let rebased = self.outside.rebase(repo, head(), &base).await?;
                step_result(|tx| tx.on_rebased(rebased))
            }
            UnitStage::Idle => {
                sleep(MAX_POLL_INTERVAL).await;
                step_result(|_| ())
            }
            UnitStage::Publish { .. }
            | UnitStage::Waiting
            | UnitStage::Sequencing
            | UnitStage::Run
            | UnitStage::Ended => step_result(|_| ()),
        }
    }

    async fn base_tip(&self, unit: &Unit, repo: &Repo) -> OutsideResult<Text> {
        self.outside
            .tip(repo, &unit.base)
            .await?
            .ok_or_else(|| OutsideError::Missing(format!("There is no branch {}.", unit.base)))
    }

    async fn read_pull_snapshot(&self, unit: &Unit, repo: &Repo, aim: Aim) -> OutsideResult<PullSnapshot> {
        // A forge may delete the branch as it merges, so the branch is read first.
        let tip = self.outside.tip(repo, unit.branch()).await?;
        let pull = match &unit.pull {
            Some(link) => Some(self.outside.pull(repo, link.number).await?),
            // An earlier request for the same plan may have opened a pull request.
            None if unit.job.name.is_some() && aim == Aim::Open => {
                let earlier = self.outside.pulls_from(repo, std::slice::from_ref(unit.branch())).await?.into_iter();
                let earlier = earlier.filter(|pull| pull.base == unit.base && pull.state != PullState::Closed);
                earlier.max_by_key(|pull| (pull.state == PullState::Merged, pull.link.number))
            }
            None => None,
        };
        let before_review = matches!(aim, Aim::Open | Aim::Review) && unit.current_maintenance().is_none();
        let requests = match pull.as_ref().filter(|pull| before_review && pull.state == PullState::Open) {
            Some(pull) => self.outside.change_requests(repo, pull.link.number).await?,
            None => ChangeRequests::default(),
        };
        let inherited = match &pull {
            Some(pull) if unit.pull.is_none() => {
                let earlier = self.last_unit_of(repo, pull.link.number).await.or_else(Fault::skip_damaged);
                let earlier = earlier.map_err(|fault| OutsideError::transient(fault.to_string()))?;
                earlier.is_some_and(|earlier| !earlier.has_foreign_commits && earlier.head == tip)
            }
            _ => false,
        };
        Ok(PullSnapshot { pull, tip, inherited, requests })
    }

    async fn last_unit_of(&self, repo: &Repo, pr: u64) -> Result<Option<Unit>> {
        let Some(id) = self.context.store().units().last_of_pull(repo, pr)? else { return Ok(None) };
        self.registry.shipments.command(id.shipment(), move |shipment| Ok(Some(shipment.unit(id.n).clone()))).await
    }

    async fn prepare(&self, unit: &Unit, repo: &Repo) -> OutsideResult<StepResult> {
        let WorkspaceState { name, onto, .. } = unit.workspaces.last().expect("a workspace is planned first").clone();
        let base = match onto {
            Some(onto) => onto,
            None => self.base_tip(unit, repo).await?,
        };
        let commit = unit.head.clone().unwrap_or(base.clone());
        let path = self.outside.prepare(repo, &name, (unit.branch(), &commit), (&unit.base, &base)).await?;
        step_result(|tx| tx.on_workspace_prepared(name, path, commit))
    }

    async fn release_workspace(&self, repo: &Repo, workspace: &WorkspaceState) -> OutsideResult<StepResult> {
        let WorkspaceState { name, role, path, synced_commit, inherited, .. } = workspace;
        let pushed = if *role == UnitRole::Review { None } else { synced_commit.as_deref() };
        let why_kept = match inherited {
            true => Ok(Some("It was made before a restore, and the original server may still use it.".into())),
            false => self.outside.release(repo, name, path.as_deref(), pushed).await,
        };
        let why_kept = why_kept
            .unwrap_or_else(|error| Some(format!("It could not be checked or removed: {}", error.why()).into()));
        let name = name.clone();
        step_result(|tx| tx.on_workspace_released(name, why_kept))
    }

    /// Looks on the forge for evidence of an uncertain call, whose body has been read.
    async fn check_uncertain_call(&self, repo: &Repo, call: &UnitEffect) -> OutsideResult<StepResult> {
        let evidence = match &call.args {
            ForgeCall::Push { branch, to, .. } => {
                CallEvidence::of_push(branch, to, self.outside.tip(repo, branch).await?)
            }
            ForgeCall::UpdatePull { pr, body, .. } => {
                CallEvidence::of_update(body.whole(), &self.outside.pull(repo, *pr).await?)
            }
            ForgeCall::Merge { pr, head, .. } => CallEvidence::of_merge(*pr, head, self.outside.pull(repo, *pr).await?),
            ForgeCall::OpenPull { branch, body, .. } => {
                let pulls = self.outside.pulls_from(repo, std::slice::from_ref(branch)).await?;
                CallEvidence::of_open_pull(body.whole(), &pulls)
            }
            ForgeCall::Comment { pr, body } => {
                CallEvidence::of_comment(self.outside.find_comment(repo, *pr, marker(body.whole())).await?)
            }
        };
        let id = call.id;
        step_result(move |tx| tx.on_call_checked(id, evidence))
    }
}
