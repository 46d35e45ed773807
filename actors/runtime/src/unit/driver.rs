//! A driver performs the I/O that its unit's stage needs, and passes the result to the rules. It keeps no state outside
//! the log, so a driver that starts after a crash continues in the same way.

use std::{collections::BTreeMap, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, sleep};
use wardroom_admission::RETRY;
use wardroom_core::{Fault, Result, lock};
use wardroom_schema::{
    RootId, Text, UnitId,
    unit::{Aim, CallState, ForgeCall, Repo, UnitChange, UnitEffect, UnitRole, UnitStage, Upkeep},
};

use super::{
    ChangeRequests, Found, Outside, PullState, Trouble, Units,
    effects::marker,
    lifetime::{Rules, Sighting},
    short,
    state::{Fate, Unit, Workspace},
};

/// A forge is polled often at first, and less often as a stage goes on.
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
/// The longest poll interval also bounds how late a closed grant is noticed, or a deadline after a wall-clock jump.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// The result of a driver's step, as a closure that applies it to the unit.
type News = Box<dyn FnOnce(&mut Rules) + Send>;

fn news(tell: impl FnOnce(&mut Rules) + Send + 'static) -> Found<News> {
    Ok(Box::new(tell))
}

impl<O: Outside> Units<O> {
    /// Gives each active unit one driver, until the runtime has closed and the writes in flight have their answers.
    pub async fn run(&self) -> Result<()> {
        let signals = &self.runtime.yard().signals;
        lock(&signals.due).extend(self.runtime.store().active_units()?);
        // For each unit with a driver, whether the unit has changed since the driver began. If so, it may need another.
        let mut driven = BTreeMap::<UnitId, bool>::new();
        let mut drivers = FuturesUnordered::new();
        while self.runtime.is_ready() {
            for id in std::mem::take(&mut *lock(&signals.due)) {
                if !*driven.entry(id).and_modify(|again| *again = true).or_default() {
                    drivers.push(self.drive(id));
                }
            }
            tokio::select! {
                biased;
                Some(id) = drivers.next() => lock(&signals.due).extend(driven.remove(&id).filter(|again| *again).map(|_| id)),
                () = signals.poked.notified() => {}
            }
        }
        drivers.count().await;
        Ok(())
    }

    async fn drive(&self, id: UnitId) -> UnitId {
        while self.runtime.is_ready() {
            match self.take_step(id).await {
                Ok(true) => {}
                Ok(false) => break,
                Err(fault) if fault.is_passing() => sleep(RETRY).await,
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
        let mut changes = self.runtime.yard().signals.changed.subscribe(id.shipment());
        let read = self.command(id, |rules| {
            // Only this driver makes the unit's calls and it has none in flight, so any pending call was interrupted.
            rules.doubt();
            rules.conclude();
            let granted = rules.has_ended() || rules.grant().is_ok();
            Ok((rules.begin(), Unit::clone(rules), rules.order.repo.clone(), granted))
        });
        let (call, unit, repo, granted) = read.await?;
        if let Some(UnitEffect { id: effect, args, .. }) = call {
            let written = self.outside.write(&repo, &args).await;
            return self.insist(id, move |rules| rules.written(effect, written)).await.map(|()| true);
        }
        if !unit.is_active() {
            return Ok(false);
        }
        let world = self.runtime.world();
        let pause = (world.now().since(unit.since) / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let work = async {
            let (told, pause): (News, _) = match granted.then_some(self.errand(&unit, &repo)) {
                None => (Box::new(|_| ()), LONGEST_PAUSE),
                Some(errand) => match errand.await? {
                    Ok(told) => (told, pause),
                    // A failed read says nothing about a write, and does not undo an ending.
                    Err(_) if unit.has_ended() || unit.open_call().is_some() => (Box::new(|_| ()), pause),
                    Err(trouble) => {
                        let asked =
                            if let Trouble::Passing { after: Some(after), .. } = trouble { after } else { pause };
                        (Box::new(|rules| rules.troubled(trouble)), asked.max(pause))
                    }
                },
            };
            let step = unit.step;
            let heard = self.command(id, move |rules| {
                let before = rules.draft.emitted().len();
                if rules.step == step {
                    told(rules);
                }
                Ok(rules.draft.emitted().len() > before && rules.trouble.is_none())
            });
            if !heard.await? {
                sleep(pause).await;
            }
            Ok::<_, Fault>(())
        };
        let interruption = async {
            loop {
                let left =
                    unit.deadline.filter(|_| !unit.has_ended()).map_or(LONGEST_PAUSE, |end| end.since(world.now()));
                let changed = changes.changed_before(Instant::now() + left.min(LONGEST_PAUSE)).await;
                let shut_out =
                    granted && !unit.has_ended() && self.runtime.policy().may_ship(&unit.origin, &repo).is_err();
                if left.is_zero() || shut_out || !self.runtime.is_ready() || (changed && self.has_moved(&unit).await) {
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
    async fn has_moved(&self, unit: &Unit) -> bool {
        let place = |unit: &Unit| (unit.step, unit.effect.ordinal, unit.open_call().map(|call| call.id));
        self.command(unit.id, move |rules| Ok(place(rules))).await != Ok(place(unit))
    }

    /// Commits a command, retrying on retryable faults, because a write's response cannot be fetched again.
    async fn insist(&self, id: UnitId, tell: impl FnOnce(&mut Rules) + Clone + Send + 'static) -> Result<()> {
        loop {
            let tell = tell.clone();
            let told = self.command(id, |rules| {
                tell(rules);
                Ok(())
            });
            match told.await {
                Err(fault) if fault.is_passing() && self.runtime.is_ready() => sleep(RETRY).await,
                told => return told,
            }
        }
    }

    /// Does the I/O for the unit's current step. The outer error is a server fault; the inner one comes from `Outside`.
    async fn errand(&self, unit: &Unit, repo: &Repo) -> Result<Found<News>> {
        if let Some(run) = unit.open_run() {
            return self.await_run(run.root, unit.has_ended()).await;
        }
        if unit.report.as_ref().is_some_and(|report| report.owed.is_some()) {
            return self.deliver(unit).await;
        }
        Ok(self.read(unit, repo).await)
    }

    async fn await_run(&self, root: RootId, cancel: bool) -> Result<Found<News>> {
        match self.runtime.see_out(root, cancel).await {
            Ok((outcome, detail, did)) => Ok(news(move |rules| rules.ran(outcome, detail, did))),
            Err(damage @ Fault::Damaged { .. }) => Ok(news(move |rules| rules.lose_run(damage.to_string().into()))),
            Err(fault) => Err(fault),
        }
    }

    async fn deliver(&self, unit: &Unit) -> Result<Found<News>> {
        let root = unit.report.as_ref().and_then(|report| report.owed).ok_or(Fault::Bug)?;
        // A damaged tree cannot carry the report, which the record still has.
        self.runtime.see_out(root, false).await.map(drop).or_else(Fault::skip_damaged)?;
        Ok(news(|rules| rules.emit(UnitChange::Reported)))
    }

    async fn read(&self, unit: &Unit, repo: &Repo) -> Found<News> {
        if let Some(call) = unit.open_call().filter(|call| call.state == CallState::Uncertain) {
            return self.observe(repo, call).await;
        }
        // A reviewer's clone holds nothing to keep, so it goes as soon as its review is over.
        let spent = |workspace: &&Workspace| {
            unit.has_ended() || (workspace.role == UnitRole::Review && matches!(unit.stage, UnitStage::Look { .. }))
        };
        if let Some(workspace) = unit.workspaces.iter().filter(|workspace| workspace.fate == Fate::InUse).find(spent) {
            return self.clear_away(repo, workspace).await;
        }
        let head = || unit.head.as_deref().unwrap_or_default();
        match unit.stage {
            UnitStage::Look { then } => {
                let sighting = self.look(unit, repo, then).await?;
                news(move |rules| rules.looked(then, sighting))
            }
            UnitStage::Prepare => self.prepare(unit, repo).await,
            UnitStage::Collect => {
                let Workspace { path, onto, holds, .. } = unit.workspace(&unit.last_run().workspace);
                let path = path.as_deref().unwrap_or_default();
                let from = onto.as_ref().or(holds.as_ref());
                let from = from.map_or("", |from| from);
                let base = self.base_tip(unit, repo).await?;
                let collected = self.outside.collect(repo, path, unit.branch(), from, &base).await?;
                let sighting = match unit.pull {
                    Some(_) => Some(self.look(unit, repo, Aim::Fix).await?),
                    None => None,
                };
                news(|rules| rules.collected(collected, sighting))
            }
            UnitStage::Checks => {
                // The pull request is read last, so that as little as possible can come between that and a merge.
                let checks = self.outside.checks(repo, unit.approved.as_deref().unwrap_or_default()).await?;
                let number = unit.pull.as_ref().expect("an approval is of a pull request").number;
                let requests = self.outside.change_requests(repo, number).await?;
                let sighting = Sighting { requests, ..self.look(unit, repo, Aim::Fix).await? };
                news(|rules| rules.checked(sighting, checks))
            }
            UnitStage::Rebase => {
                let base = self.base_tip(unit, repo).await?;
                if unit.only_conflict && !self.outside.conflicts(repo, head(), &base).await? {
                    let why = "It does not conflict, and its branch is not Wardroom's.";
                    return news(move |rules| rules.check_upkeep(Upkeep::UpToDate, why));
                }
                let rebased = self.outside.rebase(repo, head(), &base).await?;
                news(|rules| rules.rebased(rebased))
            }
            UnitStage::Idle => {
                sleep(LONGEST_PAUSE).await;
                news(|_| ())
            }
            UnitStage::Publish { .. }
            | UnitStage::Waiting
            | UnitStage::Sequencing
            | UnitStage::Run
            | UnitStage::Ended => news(|_| ()),
        }
    }

    async fn base_tip(&self, unit: &Unit, repo: &Repo) -> Found<Text> {
        self.outside
            .tip(repo, &unit.base)
            .await?
            .ok_or_else(|| Trouble::Missing(format!("There is no branch {}.", unit.base)))
    }

    async fn look(&self, unit: &Unit, repo: &Repo, aim: Aim) -> Found<Sighting> {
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
        let before_review = matches!(aim, Aim::Open | Aim::Review) && unit.upkeep().is_none();
        let requests = match pull.as_ref().filter(|pull| before_review && pull.state == PullState::Open) {
            Some(pull) => self.outside.change_requests(repo, pull.link.number).await?,
            None => ChangeRequests::default(),
        };
        let inherited = match pull.as_ref().filter(|_| unit.pull.is_none()) {
            Some(pull) => {
                let earlier = self.last_unit_of(repo, pull.link.number).or_else(Fault::skip_damaged);
                let earlier = earlier.map_err(|fault| Trouble::passing(fault.to_string()))?;
                earlier.is_some_and(|earlier| !earlier.foreign && earlier.head == tip)
            }
            None => false,
        };
        Ok(Sighting { pull, tip, inherited, requests })
    }

    fn last_unit_of(&self, repo: &Repo, pr: u64) -> Result<Option<Unit>> {
        let Some(id) = self.runtime.store().last_unit_of(repo, pr)? else { return Ok(None) };
        Ok(Some(self.runtime.yard().shipments.history(id.shipment())?.fold(None)?.unit(id.n).clone()))
    }

    async fn prepare(&self, unit: &Unit, repo: &Repo) -> Found<News> {
        let Workspace { name, onto, .. } = unit.workspaces.last().expect("a workspace is planned first").clone();
        let base = match onto {
            Some(onto) => onto,
            None => self.base_tip(unit, repo).await?,
        };
        let commit = unit.head.clone().unwrap_or(base.clone());
        let path = self.outside.prepare(repo, &name, (unit.branch(), &commit), (&unit.base, &base)).await?;
        news(|rules| rules.prepared(name, path, commit))
    }

    async fn clear_away(&self, repo: &Repo, workspace: &Workspace) -> Found<News> {
        let Workspace { name, role, path, holds, inherited, .. } = workspace;
        let pushed = if *role == UnitRole::Review { None } else { holds.as_deref() };
        let kept = match inherited {
            true => Ok(Some("It was made before a restore, and the original server may still use it.".into())),
            false => self.outside.release(repo, name, path.as_deref(), pushed).await,
        };
        let kept = kept
            .unwrap_or_else(|trouble| Some(format!("It could not be checked or removed: {}", trouble.why()).into()));
        let name = name.clone();
        news(|rules| rules.emit(UnitChange::WorkspaceSettled { name, kept }))
    }

    /// Looks on the forge for evidence of an uncertain call. Only the exact commit in the call is evidence; anything
    /// else is a hint for the operator.
    async fn observe(&self, repo: &Repo, call: &UnitEffect) -> Found<News> {
        let mut into = None;
        let seen: Result<String, String> = match &call.args {
            ForgeCall::Push { branch, to, .. } => match self.outside.tip(repo, branch).await? {
                Some(tip) if tip == *to => Ok(format!("{branch} is at {to}.")),
                Some(tip) => Err(format!("{branch} is at {}, and not at {}.", short(&tip), short(to))),
                None => Err(format!("There is no branch {branch}.")),
            },
            ForgeCall::Merge { pr, head } => match self.outside.pull(repo, *pr).await? {
                pull if pull.state != PullState::Merged => Err(format!("#{pr} is not shown as merged.")),
                pull if pull.head == *head => {
                    into = Some(pull.base);
                    Ok(format!("#{pr} is merged at {head}."))
                }
                pull => Err(format!("#{pr} is merged at another head, {}.", short(&pull.head))),
            },
            ForgeCall::OpenPull { branch, body, .. } => {
                let pulls = self.outside.pulls_from(repo, std::slice::from_ref(branch)).await?;
                let marked = pulls.iter().find(|pull| pull.body.contains(marker(body)));
                Err(marked.map_or("No pull request with its marker is listed.".into(), |pull| {
                    format!("#{} has its marker: {}", pull.link.number, pull.link.url)
                }))
            }
            ForgeCall::Comment { pr, body } => {
                let url = self.outside.comment_with(repo, *pr, marker(body)).await?;
                Err(url.map_or("No comment with its marker is listed.".into(), |url| {
                    format!("A comment has its marker: {url}")
                }))
            }
        };
        let id = call.id;
        news(move |rules| match seen {
            Ok(evidence) => rules.observed(id, &evidence, into),
            Err(hint) => rules.hint(id, hint.into()),
        })
    }
}
