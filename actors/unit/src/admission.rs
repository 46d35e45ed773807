//! The checks of a request for work, and the order and jobs that it becomes. The caller reads the forge between them.

use std::time::Duration;

use wardroom_core::{
    Fault, Result,
    policy::{Policy, is_repo_name},
    text::{check_size, truncate},
};
use wardroom_schema::{
    Body, Refusal, ShipmentId, Text, UnitId,
    chain::Digest,
    runtime::Origin,
    time::Period,
    unit::{Repo, ReportDelivery, Ship, ShipOrder, Shipped, UnitChange, UnitEvent, UnitJob, UnitStage},
};

use super::{OutsideError, OutsideResult, Pull, PullState, UnitTransaction, plan};

/// Leaves room in a brief for findings and answers.
const MAX_TASK_BYTES: usize = 24 * 1024;
const MAX_PREAMBLE_BYTES: usize = 8 * 1024;
const MAX_JOB_DESCRIPTION_BYTES: usize = 8 * 1024;
const MAX_PLAN_BYTES: usize = 512 * 1024;
const MAX_JOB_TITLE_CHARS: usize = 80;
const DEFAULT_ROUNDS: u32 = 8;
const MAX_ROUNDS: u32 = 100;
pub(crate) const DEFAULT_LEASE: Period = Period::seconds(24 * 3600);
const MAX_LEASE_DURATION: Duration = Duration::from_secs(30 * 24 * 3600);

/// Turns a failed read of the forge into a refusal. `what` names the thing that was read.
pub fn or_refusal<T>(what: &'static str, found: OutsideResult<T>) -> Result<T, Refusal> {
    found.map_err(|error| match error {
        OutsideError::Missing(_) => Refusal::NotFound { what },
        OutsideError::Transient { why, .. } | OutsideError::Denied(why) | OutsideError::Permanent(why) => {
            Refusal::ForgeFailed { why }
        }
    })
}

/// Checks that git accepts the name as a branch, and that it cannot be mistaken for an option.
fn check_branch(name: &str) -> Result<(), Refusal> {
    let is_bad_part =
        |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with('.') || part.ends_with(".lock");
    let is_valid = name.len() <= 200
        && !name.starts_with('-')
        && !name.split('/').any(is_bad_part)
        && !["..", "@{"].iter().any(|signs| name.contains(signs))
        && !name.chars().any(|c| c.is_control() || " ~^:?*[\\".contains(c));
    if is_valid { Ok(()) } else { Err(Refusal::invalid(format!("{name:?} cannot be the name of a branch"))) }
}

fn slug(words: &str, max_chars: usize) -> String {
    let words = words.to_lowercase();
    let words: Vec<_> = words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").chars().take(max_chars).collect::<String>().trim_end_matches('-').into()
}

fn title_of(text: &str) -> Text {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    line.chars()
        .take(MAX_JOB_TITLE_CHARS)
        .chain(line.chars().nth(MAX_JOB_TITLE_CHARS).map(|_| '…'))
        .collect::<String>()
        .into()
}

pub fn job_of_pull(pull: Pull, task: Option<Text>) -> UnitJob {
    UnitJob {
        title: title_of(&pull.title),
        task: task.map(Body::from),
        branch: Some(pull.branch),
        pull: Some(pull.link),
        description: (!pull.body.is_empty()).then(|| truncate(&pull.body, MAX_JOB_DESCRIPTION_BYTES).into()),
        ..UnitJob::default()
    }
}

/// A task's job, on a new branch that is named after its title and its shipment.
pub fn job_of_task(id: ShipmentId, task: Option<Text>) -> UnitJob {
    let title = title_of(task.as_deref().unwrap_or_default());
    let ulid = id.0.to_string();
    let branch = format!("wardroom/{}", slug(&format!("{} {}", slug(&title, 40), &ulid[ulid.len() - 8..]), 60));
    UnitJob { title, task: task.map(Body::from), branch: Some(branch.into()), ..UnitJob::default() }
}

/// Validates a request and builds its order, leaving `base` empty.
pub fn build_order(policy: &Policy, origin: Origin, ship: &Ship) -> Result<ShipOrder, Refusal> {
    let only_forge = if policy.forges.len() == 1 { policy.forges.keys().next() } else { None };
    let forge = ship
        .forge
        .as_ref()
        .or(only_forge)
        .ok_or_else(|| Refusal::invalid("name in `forge` one of the configuration's [forges.NAME]"))?;
    if !is_repo_name(&ship.repo) || ship.repo.to_lowercase().ends_with(".git") {
        return Err(Refusal::invalid("repo is written owner/name, with no address before it and no .git after it"));
    }
    let repo = Repo { forge: forge.clone(), name: ship.repo.clone() };
    let reporter = policy.may_ship(&origin, &repo)?.coder.clone();
    let rounds = ship.rounds.unwrap_or(DEFAULT_ROUNDS);
    let renewals = ship.renewals.unwrap_or(0);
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

/// Checks what a request says of its task, pull request, plan and base.
pub fn check_request(Ship { base, task, pr, plan, select, merge, .. }: &Ship) -> Result<(), Refusal> {
    if plan.is_some() == (task.is_some() || pr.is_some()) || task.as_ref().is_some_and(|task| task.trim().is_empty()) {
        return Err(Refusal::invalid("give a `task`, a `pr`, both of those, or else a `plan`"));
    }
    if select.as_ref().is_some_and(|select| select.is_empty() || plan.is_none()) {
        return Err(Refusal::invalid("`select` names at least one unit of a `plan`"));
    }
    if *merge && plan.is_none() {
        return Err(Refusal::invalid("Wardroom merges only a plan's units; give a `plan`, or leave `merge` out"));
    }
    check_size("a task", task.as_deref().unwrap_or_default(), MAX_TASK_BYTES)?;
    base.iter().try_for_each(|base| check_branch(base))
}

pub fn check_model_rounds(model_rounds: Option<u32>) -> Result<u32, Refusal> {
    match model_rounds.unwrap_or(0) {
        rounds @ (0 | 1) => Ok(rounds),
        _ => Err(Refusal::invalid("model_rounds is 0 or 1")),
    }
}

pub fn check_pull_is_workable(pull: &Pull) -> Result<(), Refusal> {
    match pull.state {
        _ if pull.fork => Err(Refusal::UnfitPull { why: "its head is in a fork, to which Wardroom does not push" }),
        PullState::Closed | PullState::Merged => Err(Refusal::UnfitPull { why: "it is closed or merged" }),
        PullState::Open => Ok(()),
    }
}

pub fn check_pull_branches(pull: &Pull, default_branch: &Text) -> Result<(), Refusal> {
    if pull.branch == *default_branch {
        return Err(Refusal::UnfitPull { why: "its head is the default branch, to which Wardroom does not push" });
    }
    check_branch(&pull.branch).and(check_branch(&pull.base))
}

/// A request for a pull request may name only the base that the pull request has.
pub fn check_requested_base(base: Option<Text>, number: u64, pull: &Pull) -> Result<(), Refusal> {
    if base.is_some_and(|base| base != pull.base) {
        return Err(Refusal::invalid(format!("#{number} goes into {}; leave `base` out", pull.base)));
    }
    Ok(())
}

/// The commit at the tip of the order's base, which must exist.
pub fn base_commit(order: &ShipOrder, tip: Option<Text>) -> Result<Text, Refusal> {
    tip.ok_or_else(|| {
        let (repo, base) = (&order.repo.name, &order.base);
        Refusal::invalid(format!("{repo} has no branch {base}; name another base, or push a first commit to it"))
    })
}

pub fn normalize_plan_path(path: &str) -> Result<Text, Refusal> {
    let path = path.trim_start_matches("./");
    if path.chars().any(char::is_control) || path.split('/').any(|part| ["", ".", ".."].contains(&part)) {
        return Err(Refusal::invalid("plan is a path from the top of the repository, such as docs/plan.md"));
    }
    Ok(path.into())
}

/// The commit from which to read units that are added to the running plan `owner`: the same as for its other units.
/// Only its requester may add to it, by selecting units for the same base.
pub fn running_plan_commit(owner: UnitId, original: &ShipOrder, order: &ShipOrder, selects: bool) -> Result<Text> {
    if !selects || !original.origin.has_same_audience(&order.origin) || original.base != order.base {
        return Err(Refusal::Owned { owner }.into());
    }
    Ok(original.plan.as_ref().ok_or(Fault::Bug)?.commit.clone())
}

/// A short hash of a title that ignores letter case, spacing and punctuation.
fn title_hash(title: &str) -> String {
    let letters: String = title.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
    Digest::of(letters).to_string()[..6].into()
}

/// A unit's branch follows from its plan's path and base and its own number and title. So issuing the plan again finds
/// what it did before, and another unit under an old number is new work.
pub fn jobs_of_plan(path: &str, base: &str, text: &str) -> Result<Vec<UnitJob>, Refusal> {
    check_size("a plan", text, MAX_PLAN_BYTES)?;
    let plan = plan::read(text).map_err(|error| Refusal::invalid(format!("{path}, {error}")))?;
    let stem = path.rsplit('/').next().unwrap_or(path).trim_end_matches(".md");
    let hash = Digest::of_parts(&[path, base]).to_string();
    let folder = slug(&format!("{} {}", slug(stem, 40), &hash[..6]), 60);
    let context = truncate(&plan.preamble.into(), MAX_PREAMBLE_BYTES);
    let job = |(place, unit): (u32, plan::PlanUnit)| {
        check_size("a plan's unit", &unit.text, MAX_TASK_BYTES)?;
        Ok(UnitJob {
            name: Some(format!("U{}", unit.number).into()),
            place,
            title: title_of(&unit.title),
            task: Some(
                format!("{}\n\nThis is one unit of the plan {path}. Do this unit alone.\n\n{context}", unit.text)
                    .trim()
                    .into(),
            ),
            branch: Some(format!("wardroom/{folder}/u{}-{}", unit.number, title_hash(&unit.title)).into()),
            pull: None,
            description: None,
            after: unit.after.iter().map(|number| format!("U{number}").into()).collect(),
        })
    };
    (0..).zip(plan.units).map(job).collect()
}

/// The names of the plan's units whose pull requests have merged into `base`.
pub fn landed_units(jobs: &[UnitJob], pulls: &[Pull], base: &Text) -> Vec<Text> {
    let merged = |job: &&UnitJob| {
        pulls.iter().any(|pull| {
            pull.state == PullState::Merged && pull.base == *base && Some(&pull.branch) == job.branch.as_ref()
        })
    };
    jobs.iter().filter(merged).filter_map(|job| job.name.clone()).collect()
}

/// Keeps only the jobs that `select` names, of the plan at `path`.
pub fn select_jobs(jobs: &mut Vec<UnitJob>, select: &[Text], path: &str) -> Result<(), Refusal> {
    let is_named =
        |job: &UnitJob, name: &Text| job.name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name.trim()));
    if let Some(unknown) = select.iter().find(|name| !jobs.iter().any(|job| is_named(job, name))) {
        return Err(Refusal::invalid(format!("there is no {unknown:?} in {path}")));
    }
    jobs.retain(|job| select.iter().any(|name| is_named(job, name)));
    Ok(())
}

/// The event that creates a shipment. `job` is the lone unit's, or the plan's.
pub fn first_event(id: ShipmentId, order: ShipOrder, job: UnitJob) -> UnitEvent {
    UnitEvent { unit_id: id.unit(0), change: UnitChange::Admitted { order: Some(Box::new(order)), job } }
}

impl UnitTransaction<'_, '_> {
    pub fn start_plan(&mut self, jobs: Vec<UnitJob>) {
        self.move_to(UnitStage::Sequencing);
        self.add_plan_units(jobs, None);
    }

    /// Adds to a running plan those of `jobs` that it lacks, under a later request's `order`.
    pub fn extend_plan(&mut self, mut jobs: Vec<UnitJob>, order: &ShipOrder) -> Result<(), Refusal> {
        jobs.retain(|job| !self.draft.work_units().iter().any(|unit| unit.job.name == job.name));
        if jobs.is_empty() || self.stopping || self.has_ended() {
            return Err(Refusal::Owned { owner: self.id });
        }
        self.add_plan_units(jobs, Some(order));
        Ok(())
    }

    /// Adds units to a plan. `order` is set for a request after the plan's first,
    /// and gives these units its grant and limits.
    fn add_plan_units(&mut self, jobs: Vec<UnitJob>, order: Option<&ShipOrder>) {
        for job in jobs {
            let unit_id = self.draft.id.unit(self.draft.units.len() as u32);
            self.draft
                .emit(UnitEvent { unit_id, change: UnitChange::Admitted { order: order.cloned().map(Box::new), job } });
        }
    }

    /// The answer to the request that made or extended this shipment.
    pub fn shipped(&self) -> Shipped {
        Shipped { id: self.id, units: self.draft.work_units().iter().map(|unit| unit.id).collect() }
    }
}
