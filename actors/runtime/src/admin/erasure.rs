//! Erasing a person: closing their access, stopping their work, and deleting all that is theirs.
//!
//! Each stage can be repeated, and the store's mark has the next boot start over. The stages run on the actors' thread, so
//! that a stream is either refused as `BeingErased`, or queued for the writer before the mark and found by what follows.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::{
    sync::{Mutex, oneshot},
    time::{Instant, sleep},
};
use wardroom_admission::RETRY_DELAY;
use wardroom_core::{Fault, Result, policy::Policy, text::clean_name, write::Write};
use wardroom_schema::{Person, Refusal, ShipmentId, TokenId, people::Erased};
use wardroom_store::Store;

use crate::{access::Caller, context::RuntimeContext, rooms::Rooms, trees::TreeActors, units::UnitRegistry};

/// How many streams one commit removes, and how many tokens one revokes.
const BATCH_SIZE: usize = 32;
/// How many trees' ids are read at once.
const TREE_PAGE_SIZE: u32 = 1024;
/// The time that stopped turns get to report what they used, and how their calls ended.
const TURN_GRACE: Duration = Duration::from_millis(500);
/// The time that stopped units get to finish a call to their forge and remove their workspaces, and how often to look.
const UNIT_GRACE: Duration = Duration::from_secs(10);
const UNIT_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The one place that says who may erase whom.
fn authorize(caller: &Caller, person: &Person) -> Result<(), Refusal> {
    if !caller.may_erase(person) {
        return Err(Refusal::not_allowed("an issuer erases only its own customers, by their full names: ISSUER/NAME"));
    }
    if person.is_operator() {
        return Err(Refusal::invalid("the operator cannot be erased; delete their rooms, or use retention"));
    }
    Ok(())
}

/// The service that erases people.
#[derive(Clone)]
pub struct Eraser {
    pub(crate) context: RuntimeContext,
    pub(crate) actors: TreeActors,
    pub(crate) units: UnitRegistry,
    pub(crate) rooms: Arc<Rooms>,
    /// Erasures delete one at a time, so that many at once do not fill the writer's commits.
    pub(crate) deletion_lock: Arc<Mutex<()>>,
}

impl Eraser {
    /// Returns once nothing of the person is stored. The erasure goes on if the caller goes, or after a passing fault.
    pub async fn erase(&self, caller: &Caller, name: &str) -> Result<Erased> {
        // A customer's name is kept exactly as its issuer gave it.
        let exact = Person::from(name);
        let person = if exact.issuer().is_some() { exact } else { Person::from(clean_name(name)?) };
        authorize(caller, &person)?;
        self.start(person).await.unwrap_or(Err(Fault::Unavailable))
    }

    /// Goes on with the erasures that the last server did not finish.
    pub(crate) fn resume(&self) -> Result<()> {
        for person in self.context.store().people().being_erased()? {
            drop(self.start(person));
        }
        Ok(())
    }

    /// The receiver gets the result of the first attempt.
    fn start(&self, person: Person) -> oneshot::Receiver<Result<Erased>> {
        let (done, first_result) = oneshot::channel();
        let eraser = self.clone();
        self.context.arbiter().spawn(async move {
            let mut result = eraser.attempt(&person).await;
            done.send(result.clone()).ok();
            while let Err(fault) = &result {
                tracing::error!(%fault, "an erasure has yet to finish");
                sleep(RETRY_DELAY).await;
                if !fault.is_retryable() || !eraser.context.is_ready() {
                    break;
                }
                result = eraser.attempt(&person).await;
            }
        });
        first_result
    }

    async fn attempt(&self, person: &Person) -> Result<Erased> {
        let mut erased = Erased::default();
        let mut tokens = BTreeSet::new();
        self.close_access(person, &mut tokens).await?;
        self.stop_work(person).await?;

        let _one_at_a_time = self.deletion_lock.lock().await;
        // Another request for the same person may have finished meanwhile, and removed the mark.
        self.close_access(person, &mut tokens).await?;
        while self.remove_streams(person, &mut erased).await? {}
        self.context.journal().delete_remains(person).await?;
        self.context.journal().finish_erasure(person).await?;
        for &id in &tokens {
            self.context.tokens().mark_deleted(id);
        }
        self.context.set_being_erased(person, false);
        let Erased { roots, rooms, units, uncertain_effects, .. } = erased;
        tracing::info!(roots, rooms, units, uncertain_effects, "erased a person");
        Ok(Erased { tokens: tokens.len(), ..erased })
    }

    /// Revokes those of the person's tokens that are not in `revoked`, and adds them to it. That ends their feeds.
    async fn close_access(&self, person: &Person, revoked: &mut BTreeSet<TokenId>) -> Result<()> {
        self.context.set_being_erased(person, true);
        self.context.journal().write(vec![Write::BeginErasure(person.clone())]).await?;
        // This waits for a token that is being issued. Any later one is refused as `BeingErased`.
        let _token_changes = self.context.tokens().change_lock.lock().await;
        let mut tokens = self.read(person, |store, person| store.people().tokens(person)).await?;
        tokens.retain(|id| !revoked.contains(id));
        if tokens.is_empty() {
            return Ok(());
        }
        let at = self.context.world().now();
        for batch in tokens.chunks(BATCH_SIZE) {
            let writes = batch.iter().map(|&id| Write::RevokeToken { id, at, stops_work: true }).collect();
            self.context.journal().write(writes).await?;
            batch.iter().for_each(|&id| self.context.tokens().mark_revoked(id));
        }
        revoked.extend(tokens);
        let stop = |old: &Policy| Policy { stopped_tokens: &old.stopped_tokens | &*revoked, ..old.clone() };
        self.context.supervisor().change_policy(stop);
        Ok(())
    }

    /// Stops the person's units and trees, and gives what was under way a moment to be recorded.
    async fn stop_work(&self, person: &Person) -> Result<()> {
        let shipments = self.read(person, |store, person| store.people().shipments(person)).await?;
        for unit in self.context.store().units().active()? {
            if shipments.contains(&unit.shipment()) {
                let stopped = self.units.on_unit(unit, |tx| {
                    tx.stop();
                    Ok(())
                });
                stopped.await.or_else(|fault| if fault.is_retryable() { Err(fault) } else { Ok(()) })?;
            }
        }
        if self.cancel_trees(person).await? {
            sleep(TURN_GRACE).await;
        }
        let deadline = Instant::now() + UNIT_GRACE;
        while self.has_active_unit(&shipments)? && Instant::now() < deadline {
            sleep(UNIT_POLL_INTERVAL).await;
        }
        Ok(())
    }

    fn has_active_unit(&self, shipments: &[ShipmentId]) -> Result<bool> {
        Ok(self.context.store().units().active()?.iter().any(|unit| shipments.contains(&unit.shipment())))
    }

    /// Returns whether any tree was unfinished.
    async fn cancel_trees(&self, person: &Person) -> Result<bool> {
        let unfinished = self.read(person, |store, person| store.people().unfinished_trees(person)).await?;
        for batch in unfinished.chunks(BATCH_SIZE) {
            if let Some((_, fault)) = self.actors.sweep(batch.to_vec(), |tx| tx.cancel(0)).await.pop() {
                return Err(fault);
            }
        }
        Ok(!unfinished.is_empty())
    }

    /// Removes the person's rooms and units, which could begin trees, and then a page of their trees. Returns whether it
    /// found anything. The removal bypasses the actors, so damaged streams go too.
    async fn remove_streams(&self, person: &Person, erased: &mut Erased) -> Result<bool> {
        let rooms = self.read(person, |store, person| store.people().rooms(person)).await?;
        self.remove(person, &rooms, erased, |room| self.rooms.forget_callback(room)()).await?;
        if !rooms.is_empty() {
            // A token whose row was in a later batch may have been read again meanwhile.
            self.context.journal().delete_remains(person).await?;
            rooms.iter().for_each(|&room| self.rooms.forget_callback(room)());
        }
        let shipments = self.read(person, |store, person| store.people().shipments(person)).await?;
        self.remove(person, &shipments, erased, |shipment| self.units.forget(shipment)).await?;

        let roots = self.read(person, |store, person| store.people().trees(person, TREE_PAGE_SIZE)).await?;
        // A fork may have begun since the work was stopped.
        self.cancel_trees(person).await?;
        let forget_tree = |root| {
            self.actors.registry().forget(root);
            self.context.supervisor().end_polls_of(root);
        };
        self.remove(person, &roots, erased, forget_tree).await?;

        erased.rooms += rooms.len();
        erased.units += shipments.len();
        erased.roots += roots.len();
        Ok(rooms.len() + shipments.len() + roots.len() > 0)
    }

    /// Removes streams from the store, and then calls `forget` with each to drop it from memory.
    async fn remove<Id: Copy + ToString>(
        &self,
        person: &Person,
        ids: &[Id],
        erased: &mut Erased,
        forget: impl Fn(Id),
    ) -> Result<()> {
        for batch in ids.chunks(BATCH_SIZE) {
            let streams: Vec<_> = batch.iter().map(Id::to_string).collect();
            erased.uncertain_effects += self.context.store().people().unsettled_effects(&streams)?;
            self.context.journal().remove_streams(person, streams).await?;
            batch.iter().copied().for_each(&forget);
        }
        Ok(())
    }

    /// Reads off the actors' thread, since a person may have very much.
    async fn read<T: Send + 'static>(&self, person: &Person, read: fn(&Store, &Person) -> Result<T>) -> Result<T> {
        let person = person.clone();
        self.context.past_threads().run(move |store| read(store, &person)).await
    }
}
