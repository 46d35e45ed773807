//! All the services, wired together, and the order in which they boot and close.

use std::{collections::BTreeSet, sync::Arc};

use actix::{Actor, ArbiterHandle};
use wardroom_admission::RETRY_DELAY;
use wardroom_core::{Fault, Result, policy::Policy, world::World, write::Write};
use wardroom_schema::{AssignmentId, RootId, Timestamp};
use wardroom_store::Journal;
use wardroom_tree::{LastStop, TreeTransaction};

use crate::{
    access::ServerSecrets,
    admin::{Eraser, MetricsScraper, Pruner, Reloader, SpendReports, TokenAdmin},
    context::RuntimeContext,
    feed::{Chats, TreeFeeds},
    migration::migrate_streams,
    notices::Notices,
    outbox::Outbox,
    rooms::{RoomHosting, RoomSteps, Rooms},
    routines::Routines,
    signals::Signals,
    supervisor::Supervisor,
    supervisor_actions::ActionRunner,
    tools::Tools,
    trees::{Jobs, TreeActors, TreeReads, Trees},
    turns::Turns,
    units::{Outside, UnitRegistry, UnitService},
};

/// One service for each domain. Routes, adapters, scenarios and the simulator each take those that they need.
#[derive(Clone)]
pub struct Services {
    pub context: RuntimeContext,
    pub trees: Trees,
    pub tree_reads: TreeReads,
    pub tree_feeds: TreeFeeds,
    pub chats: Chats,
    pub turns: Turns,
    pub tools: Tools,
    pub jobs: Jobs,
    pub rooms: Arc<Rooms>,
    pub room_hosting: RoomHosting,
    pub room_steps: RoomSteps,
    pub signals: Signals,
    pub routines: Routines,
    pub notices: Notices,
    pub token_admin: TokenAdmin,
    pub reloader: Reloader,
    pub pruner: Pruner,
    pub eraser: Eraser,
    pub spend_reports: SpendReports,
    pub metrics: MetricsScraper,
    actors: TreeActors,
    units: UnitRegistry,
    outbox: Outbox,
}

impl Services {
    /// Starts the supervisor on `arbiter`, where all other actors will run too. Nothing is dispatched before `boot`.
    pub fn new(
        arbiter: ArbiterHandle,
        journal: Journal,
        world: World,
        policy: Policy,
        secrets: ServerSecrets,
    ) -> Result<Self> {
        let context = RuntimeContext::new(arbiter, journal, world, policy, secrets)?;
        let actors = TreeActors::new(context.clone());
        let units = UnitRegistry::new(context.clone());
        let rooms = Arc::new(Rooms::new(context.clone()));
        let trees = Trees::new(actors.clone());
        let outbox = Outbox::new(actors.clone(), rooms.clone());
        let routines = Routines::new(actors.clone());
        let services = Self {
            tree_reads: TreeReads::new(actors.clone()),
            tree_feeds: TreeFeeds::new(TreeReads::new(actors.clone())),
            chats: Chats::new(trees.clone()),
            turns: Turns::new(actors.clone()),
            tools: Tools::new(trees.clone(), rooms.clone(), units.clone()),
            jobs: Jobs::new(actors.clone()),
            room_hosting: RoomHosting { context: context.clone(), rooms: rooms.clone() },
            room_steps: RoomSteps { rooms: rooms.clone() },
            signals: Signals { context: context.clone(), outbox: outbox.clone() },
            notices: Notices::new(context.clone()),
            token_admin: TokenAdmin { context: context.clone(), actors: actors.clone(), units: units.clone() },
            reloader: Reloader {
                context: context.clone(),
                actors: actors.clone(),
                units: units.clone(),
                routines: routines.clone(),
            },
            pruner: Pruner {
                context: context.clone(),
                actors: actors.clone(),
                units: units.clone(),
                rooms: rooms.clone(),
            },
            eraser: Eraser {
                context: context.clone(),
                actors: actors.clone(),
                units: units.clone(),
                rooms: rooms.clone(),
                deletion_lock: Arc::default(),
            },
            spend_reports: SpendReports { context: context.clone() },
            metrics: MetricsScraper {
                context: context.clone(),
                actors: actors.clone(),
                units: units.clone(),
                rooms: rooms.clone(),
            },
            context,
            trees,
            rooms,
            routines,
            actors,
            units,
            outbox,
        };
        services.start_supervisor();
        Ok(services)
    }

    /// The units' service, which reaches forges through `outside`. No unit is driven until its `run` is polled.
    pub fn unit_service<O: Outside>(&self, outside: O) -> UnitService<O> {
        UnitService::new(self.units.clone(), self.trees.clone(), outside)
    }

    fn start_supervisor(&self) {
        let runner = Arc::new(ActionRunner {
            context: self.context.clone(),
            actors: self.actors.clone(),
            turns: self.turns.clone(),
            outbox: self.outbox.clone(),
        });
        let start_action = move |action, claimant| drop(actix::spawn(runner.clone().run(action, claimant)));
        let services = self.clone();
        // Without the supervisor nothing is admitted and no deadline fires, so the server must stop being ready.
        let on_stop = move || {
            if services.context.is_ready() {
                tracing::error!("the supervisor stopped; restart the server");
                services.stop_scheduling();
            }
        };
        let handle = self.context.supervisor().clone();
        Supervisor::start_in_arbiter(self.context.arbiter(), |_| Supervisor::new(handle, start_action, on_stop));
    }

    /// Finishes any migration, reconciles every live tree and delivers the outbox, and only then dispatches. Returns the
    /// number of live trees.
    ///
    /// A tree that cannot be read is logged and left as it is, so that it does not keep the others from running.
    pub async fn boot(&self) -> Result<usize> {
        self.boot_without(BTreeSet::new()).await
    }

    /// As `boot`, but these assignments' workers are known to have died, so their turns are cut without waiting for a lease.
    pub async fn boot_without(&self, dead_workers: BTreeSet<AssignmentId>) -> Result<usize> {
        let store = self.context.store();
        migrate_streams(&self.context).await?;
        self.token_admin.sign_out_stale_browsers().await?;
        let live = store.trees().live_roots()?;
        let waits = store.waits().all_open()?;
        self.context.supervisor().restore_waits(&waits);
        let roots: BTreeSet<_> = waits.iter().map(|wait| wait.id.root).chain(live.iter().copied()).collect();
        let mut unreconciled = Vec::from_iter(roots);
        let backup = store.backup_taken_at()?;
        match self.reconcile(&mut unreconciled, backup, dead_workers).await {
            Ok(()) => self.start_scheduling(),
            // Nothing can be deleted until the server answers.
            Err(Fault::Storage(_)) if backup.is_none() && self.context.is_disk_full() => {
                tracing::warn!(trees = unreconciled.len(), "the disk is full, so no work goes on until it has room");
                self.context.set_ready(true);
                self.context.arbiter().spawn(self.clone().reconcile_when_there_is_room(unreconciled));
            }
            Err(fault) => return Err(fault),
        }
        self.eraser.resume()?;
        Ok(live.len())
    }

    /// Leaves in `roots` those that could not be committed. `backup` is the time of the backup that was restored, if any.
    async fn reconcile(
        &self,
        roots: &mut Vec<RootId>,
        backup: Option<Timestamp>,
        dead_workers: BTreeSet<AssignmentId>,
    ) -> Result<()> {
        let context = self.context.clone();
        let was_orderly = context.store().was_stopped_orderly()?;
        let last_stop = if was_orderly { LastStop::Orderly } else { LastStop::Crash };
        let reconcile = move |tx: &mut TreeTransaction| {
            if let Some(taken_at) = backup {
                tx.hold(taken_at);
            }
            tx.reconcile(last_stop, &dead_workers);
            if let Some(token) = tx.origin.token_id
                && tx.is_unfinished()
            {
                context.supervisor().restore_token(token, tx.id);
            }
        };
        let faults: Vec<_>;
        (*roots, faults) = self.actors.sweep(std::mem::take(roots), reconcile).await.into_iter().unzip();
        if let Some(fault) = faults.into_iter().next() {
            return Err(fault);
        }
        if was_orderly {
            self.context.journal().write(vec![Write::MarkOrderlyStop(false)]).await?;
        }
        match backup {
            Some(taken_at) => self.finish_restore(taken_at).await?,
            None => self.outbox.deliver_all(None).await?,
        }
        self.routines.plan().await
    }

    async fn reconcile_when_there_is_room(self, mut roots: Vec<RootId>) {
        while self.context.is_ready() {
            if !self.context.is_disk_full()
                && self.reconcile(&mut roots, None, BTreeSet::new()).await.is_ok()
                && self.context.is_ready()
            {
                return self.start_scheduling();
            }
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    fn start_scheduling(&self) {
        self.context.supervisor().start_scheduling();
        self.context.set_ready(true);
        self.context.arbiter().spawn(self.routines.clone().run_loop());
        self.context.supervisor().wake();
    }

    /// Holds a restored backup's units and the roots in its outbox, and advances its routines. Call once its trees are
    /// held. The backup's mark is cleared last, so an interrupted boot is repeated.
    async fn finish_restore(&self, taken_at: Timestamp) -> Result<()> {
        self.units.hold_all(taken_at).await?;
        self.outbox.deliver_all(Some(taken_at)).await?;
        let mut writes = self.routines.skip_due_runs()?;
        writes.push(Write::ClearBackupMark);
        self.context.journal().write(writes).await
    }

    /// Admits no more turns, has the engines and the units stop at their next safe point, and tells the next boot that
    /// this stop was asked for. Requests are answered until `close`.
    pub async fn drain(&self) {
        self.context.supervisor().stop_admitting();
        self.context.set_draining();
        self.units.close();
        // Without the mark, as on a full disk, the stop counts as a crash.
        self.context.journal().write(vec![Write::MarkOrderlyStop(true)]).await.ok();
    }

    /// Stops being ready, and ends every long poll and feed.
    pub fn close(&self) {
        self.stop_scheduling();
        self.rooms.close();
        self.context.indexer().close();
    }

    /// As `close`, but leaves the rooms' feeds open, since they do not depend on the supervisor.
    fn stop_scheduling(&self) {
        self.context.set_ready(false);
        self.context.supervisor().close();
        self.notices.close();
        self.units.close();
    }

    /// Whether no assignment is live and the supervisor holds nothing.
    pub fn is_idle(&self) -> bool {
        self.context.supervisor().is_idle()
    }

    /// Has the supervisor and the routines look at the clocks now, as they would within a minute of a jump.
    pub fn check_clocks(&self) {
        self.routines.wake();
        self.context.supervisor().wake();
    }

    /// How many roots and units a restore holds.
    pub fn count_held(&self) -> Result<i64> {
        Ok(self.context.store().operator_counts()?.held)
    }
}
