//! Running routines. One task sleeps until the next is due; a run's root, its record and the routine's cursor are
//! committed together.

use std::{collections::BTreeMap, sync::Arc};

use tokio::sync::{Mutex, Notify};
use wardroom_admission::{CLOCK_CHECK_INTERVAL, RETRY_DELAY};
use wardroom_core::{
    Fault, Result,
    outbox::NewRoot,
    policy::{
        Policy,
        schedule::{MAX_LATENESS, Routine, Schedule},
    },
    thread,
    write::{RoutineCursor, Write},
};
use wardroom_schema::{
    RootId, Text, Timestamp,
    routine::{RoutineList, RoutineRun, RoutineRunState, RoutineView, RunPage, RunQuery},
    runtime::{Lineage, Origin, Requester},
};

use crate::{access::Caller, context::RuntimeContext, paging::page, trees::TreeActors};

const PAGE_SIZE: u32 = 100;

/// The service that runs and lists routines.
#[derive(Clone)]
pub struct Routines {
    context: RuntimeContext,
    actors: TreeActors,
    /// Taken out while in use, so that after a failure it is planned again from committed data.
    agenda: Arc<Mutex<Option<Agenda>>>,
    wakeup: Arc<Notify>,
}

struct Agenda {
    /// The policy under which this agenda was planned.
    policy: Arc<Policy>,
    due: BTreeMap<(Timestamp, Text), (Schedule, RoutineCursor)>,
    /// The latest `through` of any routine's cursor.
    reached: Timestamp,
}

impl Agenda {
    fn add(&mut self, name: Text, schedule: Schedule, cursor: RoutineCursor) {
        self.reached = self.reached.max(cursor.through);
        self.due.extend(schedule.next_after(cursor.through).map(|due| ((due, name), (schedule, cursor))));
    }
}

/// A routine's current cursor, given its stored one. A new or rescheduled routine does not run for past times.
fn current_cursor(routine: &Routine, stored: Option<&RoutineCursor>, now: Timestamp) -> RoutineCursor {
    let schedule = routine.schedule_key();
    let Some(stored) = stored else { return RoutineCursor { schedule, through: now, last_root: None, runs: 0 } };
    let through = match stored.through {
        // A clock that was far ahead has been put right, and waiting for it to get there again might take years.
        through if through > now + MAX_LATENESS => now,
        through if stored.schedule == schedule => through,
        through => through.max(now),
    };
    RoutineCursor { schedule, through, ..stored.clone() }
}

fn origin(name: &Text, routine: &Routine) -> Origin {
    Origin::new(Lineage::Routine { name: name.clone() }, routine.person.clone(), None)
}

impl Routines {
    pub(crate) fn new(actors: TreeActors) -> Self {
        Self { context: actors.context().clone(), actors, agenda: Arc::default(), wakeup: Arc::default() }
    }

    /// Has the loop look at the policy and the clock now.
    pub(crate) fn wake(&self) {
        self.wakeup.notify_one();
    }

    /// Commits the cursors of the routines that the policy names, and deletes those of removed routines.
    pub(crate) async fn plan(&self) -> Result<()> {
        let mut slot = self.agenda.lock().await;
        *slot = Some(self.agenda(slot.take()).await?);
        Ok(())
    }

    /// Runs until the server stops.
    pub(crate) async fn run_loop(self) {
        while self.context.is_ready() {
            let pause = match self.run_due_routine().await {
                Ok(next) => next.map(|next| next.since(self.context.world().now()).min(CLOCK_CHECK_INTERVAL)),
                Err(fault) => {
                    tracing::warn!(%fault, "the routines will be looked at again");
                    Some(RETRY_DELAY)
                }
            };
            let wakeup = self.wakeup.notified();
            match pause {
                Some(pause) => drop(tokio::time::timeout(pause, wakeup).await),
                None => wakeup.await,
            }
        }
    }

    /// Runs the earliest routine, if it is due. Returns when the next one is due.
    async fn run_due_routine(&self) -> Result<Option<Timestamp>> {
        let mut slot = self.agenda.lock().await;
        let mut agenda = self.agenda(slot.take()).await?;
        if let Some(first) = agenda.due.first_entry().filter(|first| first.key().0 <= self.context.world().now()) {
            let ((first_due, name), (schedule, cursor)) = first.remove_entry();
            let due = schedule.latest_due(first_due, self.context.world().now());
            let cursor = self.run_routine(&name, &agenda.policy.routines[&name], cursor, first_due, due).await?;
            agenda.add(name, schedule, cursor);
        }
        Ok(slot.insert(agenda).due.first_key_value().map(|((due, _), _)| *due))
    }

    async fn agenda(&self, last: Option<Agenda>) -> Result<Agenda> {
        let policy = self.context.policy();
        let now = self.context.world().now();
        let before = last.as_ref().map(|last| last.policy.clone());
        if let Some(last) = last.filter(|last| Arc::ptr_eq(&last.policy, &policy) && last.reached <= now + MAX_LATENESS)
        {
            return Ok(last);
        }
        let mut stored: BTreeMap<_, _> = self.context.store().routines().cursors()?.into_iter().collect();
        let mut agenda = Agenda { policy: policy.clone(), due: BTreeMap::new(), reached: Timestamp(0) };
        let mut writes = Vec::new();
        for (name, routine) in &policy.routines {
            let stored = stored.remove(name);
            let cursor = current_cursor(routine, stored.as_ref(), now);
            if stored.as_ref() != Some(&cursor) {
                writes.push(Write::SetRoutineCursor { name: name.clone(), cursor: Some(cursor.clone()) });
            }
            match routine.schedule(name) {
                Ok(schedule) => agenda.add(name.clone(), schedule, cursor),
                Err(mistake) => tracing::error!(%mistake, "this routine does not run"),
            }
        }
        // A routine that is missing at boot, or removed with its bot, may be an accident. It keeps its cursor and
        // records.
        let was_removed = |name: &Text| {
            let routine = before.as_ref().and_then(|before| before.routines.get(name));
            policy.forced || routine.is_some_and(|routine| policy.bots.contains_key(&routine.bot))
        };
        writes
            .extend(stored.into_keys().filter(was_removed).map(|name| Write::SetRoutineCursor { name, cursor: None }));
        self.context.journal().write(writes).await?;
        Ok(agenda)
    }

    async fn run_routine(
        &self,
        name: &Text,
        routine: &Routine,
        cursor: RoutineCursor,
        first_due: Timestamp,
        due: Timestamp,
    ) -> Result<RoutineCursor> {
        let at = self.context.world().now();
        let state = if at.since(due) >= MAX_LATENESS {
            RoutineRunState::Missed
        } else if cursor.last_root.map_or(Ok(false), |root| self.is_running(root))? {
            RoutineRunState::Skipped
        } else if let Err(refusal) = self.context.check_storage(&routine.person) {
            tracing::warn!(
                routine = &**name,
                code = refusal.code(),
                "a run is skipped, since there is no room to store it"
            );
            RoutineRunState::Skipped
        } else if self.context.over_budget(&routine.person, 0.0)?.is_some() {
            tracing::warn!(routine = &**name, "a run is skipped, since its person has reached limits.person_spend");
            RoutineRunState::Skipped
        } else if self.context.check_not_erased(&routine.person, None).is_err() {
            RoutineRunState::Skipped
        } else {
            RoutineRunState::Started
        };
        let root_id = (state == RoutineRunState::Started).then(|| self.actors.new_root_id());
        let cursor =
            RoutineCursor { through: due, last_root: root_id.or(cursor.last_root), runs: cursor.runs + 1, ..cursor };
        let run = RoutineRun { due, first_due, at, state, root_id };
        let writes = vec![Write::RecordRoutineRun { name: name.clone(), run, cursor: cursor.clone() }];
        let Some(id) = root_id else { return self.context.journal().write(writes).await.map(|()| cursor) };

        let origin = origin(name, routine);
        let requester = Requester::RoutineRun { routine: name.clone(), run_id: due.to_string().into() };
        let assignee = thread::standing(&routine.bot, &origin);
        let root = NewRoot::new(origin, requester, assignee, routine.prompt.clone());
        self.actors.begin_unattended_root(id, root, writes).await.map(|()| cursor)
    }

    fn is_running(&self, root: RootId) -> Result<bool> {
        let store = self.context.store();
        // A damaged tree never ends, and must not keep its routine from running again.
        Ok(!store.streams().is_damaged(&root.to_string()) && store.trees().is_root_live(root)?)
    }

    pub fn list(&self, caller: &Caller) -> Result<RoutineList> {
        let policy = self.context.policy();
        let now = self.context.world().now();
        let stored: BTreeMap<_, _> = self.context.store().routines().cursors()?.into_iter().collect();
        let own = policy.routines.iter().filter(|(name, routine)| caller.owns(&origin(name, routine)));
        let view = |(name, routine): (&Text, &Routine)| {
            let through = current_cursor(routine, stored.get(name), now).through;
            let next = routine.schedule(name).ok().and_then(|schedule| schedule.next_after(through));
            let last_run = self.context.store().routines().runs(name, None, 1)?.pop().map(|(_, run)| run);
            let Routine { bot, cron, timezone, person, .. } = routine.clone();
            Ok(RoutineView { name: name.clone(), bot, cron, timezone, person, next, last_run })
        };
        Ok(RoutineList { routines: own.map(view).collect::<Result<_>>()? })
    }

    pub fn runs(&self, caller: &Caller, name: &Text, RunQuery { after }: RunQuery) -> Result<RunPage> {
        if !self.context.policy().routines.get(name).is_some_and(|routine| caller.owns(&origin(name, routine))) {
            return Err(Fault::not_found("routine"));
        }
        let (runs, last) = page(self.context.store().routines().runs(name, after, PAGE_SIZE + 1)?, PAGE_SIZE);
        let next = last.map(|(n, _)| n);
        Ok(RunPage { runs: runs.into_iter().map(|(_, run)| run).collect(), next })
    }

    /// Passes over the runs that are due by now, for a restore: the original server may have made them.
    pub(crate) fn skip_due_runs(&self) -> Result<Vec<Write>> {
        let now = self.context.world().now();
        let skip = |(name, cursor): (Text, RoutineCursor)| Write::SetRoutineCursor {
            name,
            cursor: Some(RoutineCursor { through: cursor.through.max(now), ..cursor }),
        };
        Ok(self.context.store().routines().cursors()?.into_iter().map(skip).collect())
    }
}
