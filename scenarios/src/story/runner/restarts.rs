//! Boots, crashes and restarts the server during one story.

use std::{cell::Cell, collections::BTreeSet, future::pending, pin::pin, rc::Rc, time::Duration};

use futures_util::future::{Either, select};
use tokio::{sync::Notify, time::sleep};
use wardroom_core::{Result, policy::Policy};
use wardroom_schema::{
    AssignmentId, Timestamp,
    runtime::{EffectQuery, EffectState},
};
use wardroom_store::{MemoryDatabase, Store, Writer};
use wardroom_tree::Tree;

use super::play::StoryRunner;
use crate::{rig::Rig, story::script::RestartStep};

pub struct ServerBooter<'a> {
    memory: &'a MemoryDatabase,
    boots: u64,
    /// Whether to crash after each commit at which a crash should change nothing.
    crash_on_commit: bool,
    crash_trigger: Rc<CrashTrigger>,
}

#[derive(Default)]
struct CrashTrigger {
    /// Whether a crash may happen at once. False during a boot, and while a step waits for its answer.
    armed: Cell<bool>,
    /// Whether a commit has asked for a crash that has not happened yet.
    pending: Cell<bool>,
    fired: Notify,
}

/// Whether no turn or call is under way. A crash cuts a running turn and leaves a call uncertain, so a story crashes at
/// such a point only if it says so.
fn is_crash_harmless(store: &Store) -> Result<bool> {
    for root in store.trees().live_roots()? {
        if wardroom_runtime::shell::read_history::<Tree>(store, root)?
            .fold(None)?
            .nodes
            .iter()
            .any(|node| node.turn().is_some())
        {
            return Ok(false);
        }
    }
    let begun = EffectQuery { state: Some(EffectState::Begun), ..EffectQuery::default() };
    Ok(store.units().effects(&begun, None, 1)?.is_empty())
}

async fn disk(mut writer: Writer, store: Store, brittle: bool, crash_trigger: Rc<CrashTrigger>) {
    while let Some(batch) = writer.next_batch(if brittle { 1 } else { usize::MAX }).await {
        let has_only_snapshots = batch.has_only_snapshots();
        writer.commit(batch);
        // A snapshot is saved a while after its events. A restart then would move a driver's next poll, and so change what
        // a unit does near a time limit.
        if has_only_snapshots {
            continue;
        }
        crash_trigger.pending.set(brittle && is_crash_harmless(&store) == Ok(true));
        if crash_trigger.pending.get() && crash_trigger.armed.get() {
            crash_trigger.fired.notify_one();
            return pending().await;
        }
    }
}

impl<'a> ServerBooter<'a> {
    pub fn new(memory: &'a MemoryDatabase, brittle: bool) -> Self {
        Self { memory, boots: 0, crash_on_commit: brittle, crash_trigger: Rc::default() }
    }

    pub fn boot(&mut self, policy: Policy, now: Timestamp, dead_workers: BTreeSet<AssignmentId>) -> Result<Rig> {
        self.crash_trigger = Rc::default();
        let disk = |writer| disk(writer, self.memory.store(), self.crash_on_commit, self.crash_trigger.clone());
        let rig = Rig::new(self.memory, policy, now, self.boots, disk)?;
        self.boots += 1;
        rig.run(rig.services.boot_without(dead_workers))?;
        self.crash_trigger.pending.set(false);
        Ok(rig)
    }

    pub fn restart(&mut self, rig: Rig, runner: &mut StoryRunner, step: RestartStep) -> Result<Rig, String> {
        let RestartStep { down, file, orderly, restored, survivors, .. } = step;
        let policy = runner.policy_in(file);
        let dead_workers = runner.dead_workers(survivors)?;
        if orderly {
            rig.run(rig.services.drain());
        }
        let now = rig.now();
        drop(rig);
        if restored {
            self.memory.mark_as_backup(now).map_err(|fault| fault.to_string())?;
        }
        let booted_at = down.map_or(now, |down| now + down.0);
        let rig = self.boot(policy, booted_at, dead_workers).map_err(|fault| fault.to_string())?;
        runner.attach(&rig);
        Ok(rig)
    }

    /// Lets time pass, restarting after each crash. `attended` is whether the workers send heartbeats meanwhile.
    pub fn advance_time(
        &mut self,
        mut rig: Rig,
        runner: &mut StoryRunner,
        time: Duration,
        attended: bool,
    ) -> Result<Rig, String> {
        let until = rig.now() + time;
        loop {
            if self.crash_trigger.pending.get() {
                rig = self.restart(rig, runner, RestartStep::default())?;
            }
            let left = until.since(rig.now());
            let passing = async {
                if attended {
                    return runner.wait(left).await.map(drop).map_err(|error| error.to_string());
                }
                sleep(left).await;
                Ok(())
            };
            self.crash_trigger.armed.set(true);
            let passed = match rig.run(select(pin!(self.crash_trigger.fired.notified()), pin!(passing))) {
                Either::Left(_) => continue,
                Either::Right((passed, _)) => passed,
            };
            self.crash_trigger.armed.set(false);
            return passed.map(|()| rig);
        }
    }
}
