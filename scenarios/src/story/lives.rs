//! Boots, crashes and restarts the server during one story.

use std::{cell::Cell, future::pending, pin::pin, rc::Rc, time::Duration};

use futures_util::future::{Either, select};
use tokio::{sync::Notify, time::sleep};
use wardroom_core::{Result, policy::Policy};
use wardroom_schema::{
    Timestamp,
    runtime::{EffectQuery, EffectState},
    time::Period,
};
use wardroom_store::{Memory, Store, Writer};
use wardroom_tree::Tree;

use super::play::Play;
use crate::rig::Rig;

pub struct Lives<'a> {
    memory: &'a Memory,
    count: u64,
    /// Whether to crash after each commit at which a crash should change nothing.
    brittle: bool,
    fuse: Rc<Fuse>,
}

#[derive(Default)]
struct Fuse {
    /// Whether a crash may happen at once. False during a boot, and while a step waits for its answer.
    armed: Cell<bool>,
    /// Whether a commit has asked for a crash that has not happened yet.
    owed: Cell<bool>,
    blown: Notify,
}

/// Whether no turn or call is under way. A crash cuts a running turn and leaves a call uncertain, so a story crashes at
/// such a point only if it says so.
fn is_harmless(store: &Store) -> Result<bool> {
    for root in store.live_roots()? {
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
    Ok(store.unit_effects(&begun, None, 1)?.is_empty())
}

async fn disk(mut writer: Writer, store: Store, brittle: bool, fuse: Rc<Fuse>) {
    while let Some(batch) = writer.next(if brittle { 1 } else { usize::MAX }).await {
        writer.commit(batch);
        fuse.owed.set(brittle && is_harmless(&store) == Ok(true));
        if fuse.owed.get() && fuse.armed.get() {
            fuse.blown.notify_one();
            return pending().await;
        }
    }
}

impl<'a> Lives<'a> {
    pub fn new(memory: &'a Memory, brittle: bool) -> Self {
        Self { memory, count: 0, brittle, fuse: Rc::default() }
    }

    pub fn boot(&mut self, policy: Policy, now: Timestamp) -> Result<Rig> {
        self.fuse = Rc::default();
        let disk = |writer| disk(writer, self.memory.store(), self.brittle, self.fuse.clone());
        let rig = Rig::new(self.memory, policy, now, self.count, disk)?;
        self.count += 1;
        rig.run(rig.runtime.boot())?;
        self.fuse.owed.set(false);
        Ok(rig)
    }

    pub fn restart(&mut self, rig: Rig, play: &mut Play, down: Option<Period>) -> Result<Rig, String> {
        let policy = Policy::clone(&rig.runtime.policy());
        self.restart_under(policy, rig, play, down)
    }

    pub fn restart_under(
        &mut self,
        policy: Policy,
        rig: Rig,
        play: &mut Play,
        down: Option<Period>,
    ) -> Result<Rig, String> {
        let now = rig.now();
        drop(rig);
        let rig = self.boot(policy, down.map_or(now, |down| now + down.0)).map_err(|fault| fault.to_string())?;
        play.attend(&rig);
        Ok(rig)
    }

    /// Lets time pass, restarting after each crash. `attended` is whether the workers send heartbeats meanwhile.
    pub fn pass(&mut self, mut rig: Rig, play: &mut Play, time: Duration, attended: bool) -> Result<Rig, String> {
        let until = rig.now() + time;
        loop {
            if self.fuse.owed.get() {
                rig = self.restart(rig, play, None)?;
            }
            let left = until.since(rig.now());
            let passing = async {
                if attended {
                    return play.wait(left).await.map(drop).map_err(|trouble| trouble.to_string());
                }
                sleep(left).await;
                Ok(())
            };
            self.fuse.armed.set(true);
            let passed = match rig.run(select(pin!(self.fuse.blown.notified()), pin!(passing))) {
                Either::Left(_) => continue,
                Either::Right((passed, _)) => passed,
            };
            self.fuse.armed.set(false);
            return passed.map(|()| rig);
        }
    }
}
