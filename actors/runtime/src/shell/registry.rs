//! Finds a stream's actor, waking it if it sleeps. There are never two for one stream.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use actix::{Actor, Addr};
use dashmap::DashMap;
use tokio::sync::oneshot;
use wardroom_core::{Draft, Fault, History, Result};

use super::{
    Stream,
    actor::{AnyAnswer, DecideFn, Shell, ShellMessage, StreamCommand},
    read_history, read_state,
};
use crate::context::RuntimeContext;

pub struct Registry<S: Stream>(pub(super) Arc<RegistryInner<S>>);

pub(super) struct RegistryInner<S: Stream> {
    awake: DashMap<S::Id, AwakeActor<S>>,
    pub context: RuntimeContext,
    pub publish: Box<dyn Fn(S::Summary) + Send + Sync>,
}

struct AwakeActor<S: Stream> {
    address: Addr<Shell<S>>,
    in_flight: Arc<AtomicUsize>,
}

/// Counts a command as in flight from before it is sent until it is answered. An actor sleeps only at zero, so no
/// command is lost when it stops.
pub(super) struct InFlightGuard(Arc<AtomicUsize>);

impl Drop for InFlightGuard {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

impl<S: Stream> RegistryInner<S> {
    pub fn unregister(&self, id: S::Id) {
        self.awake.remove(&id);
    }

    pub fn unregister_if_idle(&self, id: S::Id) -> bool {
        self.awake.remove_if(&id, |_, awake| awake.in_flight.load(Ordering::SeqCst) == 0).is_some()
    }
}

impl<S: Stream> Clone for Registry<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: Stream> Registry<S> {
    /// `publish` runs on the arbiter after each commit, in order, and before the command is answered.
    pub(crate) fn new(context: &RuntimeContext, publish: impl Fn(S::Summary) + Send + Sync + 'static) -> Self {
        Self(Arc::new(RegistryInner { awake: DashMap::new(), context: context.clone(), publish: Box::new(publish) }))
    }

    /// Runs `decide` on the stream, and answers once all that it saw and emitted is durable.
    /// The command is sent by this call, and dropping the future does not take it back.
    pub fn command<T, F>(&self, id: S::Id, decide: F) -> impl Future<Output = Result<T>> + Send + use<S, T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Draft<S>) -> Result<T> + Send + 'static,
    {
        self.send(id, None, decide)
    }

    /// Begins a stream with `first`, then runs `decide` on it. If that refuses, there is no stream.
    pub fn create<T, F>(
        &self,
        id: S::Id,
        first: S::Event,
        decide: F,
    ) -> impl Future<Output = Result<T>> + Send + use<S, T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Draft<S>) -> Result<T> + Send + 'static,
    {
        self.send(id, Some(first), decide)
    }

    /// Reads all of a stream's events, without waking its actor. It blocks.
    pub fn history(&self, id: S::Id) -> Result<History<S>> {
        read_history(self.0.context.store(), id)
    }

    /// Reads a stream's committed state after the event `until` or its last, without waking its actor. It blocks.
    pub fn committed_state(&self, id: S::Id, until: Option<u32>) -> Result<S> {
        Ok(read_state(self.0.context.store(), id, until)?.state)
    }

    /// Has an actor that is awake let go of its state now, unless it has more to do.
    pub(crate) fn rest(&self, id: S::Id) {
        if let Some(awake) = self.0.awake.get(&id) {
            awake.address.do_send(ShellMessage::Rest);
        }
    }

    /// Makes the stream's actor, if it is awake, drop its state. Call once the stream is deleted.
    pub fn forget(&self, id: S::Id) {
        self.0.context.store().streams().forget_damage(&id.to_string());
        if let Some(awake) = self.0.awake.get(&id) {
            awake.address.do_send(ShellMessage::DropState);
        }
    }

    pub(crate) fn awake_count(&self) -> usize {
        self.0.awake.len()
    }

    /// The streams whose actors are awake, in no order. Includes a stream whose first commit is in progress.
    pub(crate) fn awake_ids(&self) -> Vec<S::Id> {
        self.0.awake.iter().map(|awake| *awake.key()).collect()
    }

    fn send<T, F>(
        &self,
        id: S::Id,
        first: Option<S::Event>,
        decide: F,
    ) -> impl Future<Output = Result<T>> + Send + use<S, T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Draft<S>) -> Result<T> + Send + 'static,
    {
        let answered = self.enqueue(id, first, Box::new(|draft| Ok(Box::new(decide(draft)?))));
        async move {
            let answer = answered.await.unwrap_or(Err(Fault::Unavailable))?;
            Ok(*answer.downcast().expect("a command is answered with what it returned"))
        }
    }

    /// Never inlined, so that other crates link to this crate's copy of the shell and compile none of their own.
    #[inline(never)]
    fn enqueue(&self, id: S::Id, first: Option<S::Event>, decide: DecideFn<S>) -> oneshot::Receiver<Result<AnyAnswer>> {
        let (reply, answered) = oneshot::channel();
        let awake = self.0.awake.entry(id).or_insert_with(|| {
            let shared = self.0.clone();
            AwakeActor {
                address: Shell::start_in_arbiter(self.0.context.arbiter(), move |_| Shell::new(id, shared)),
                in_flight: Arc::default(),
            }
        });
        let in_flight = InFlightGuard(awake.in_flight.clone());
        if awake.in_flight.fetch_add(1, Ordering::SeqCst) >= S::MAX_QUEUED_COMMANDS {
            reply.send(Err(Fault::Overloaded)).ok();
        } else {
            awake.address.do_send(StreamCommand { first, decide, reply, in_flight, span: tracing::Span::current() });
        }
        answered
    }
}
