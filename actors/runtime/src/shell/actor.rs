//! The actix shell around a fold: decide, append, and only after the commit publish and answer.

use std::{
    any::Any,
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use actix::{Actor, ActorContext, ActorFutureExt, AsyncContext, Context, Handler, Message, WrapFuture};
use tokio::sync::oneshot;
use tracing::Span;
use wardroom_core::{Draft, Fault, Log, Result};
use wardroom_schema::chain::Head;
use wardroom_store::Store;

use super::{
    LoadedState, SnapshotLag, Stream,
    appending::append_of,
    read_state,
    registry::{InFlightGuard, RegistryInner},
    snapshots::save_snapshot,
};

/// All actors share a thread, so one with a full mailbox lets the others run after this many commands.
const COMMANDS_PER_YIELD: u32 = 4;
/// An actor's idle timeout is added once more for every this many events, up to `MAX_IDLE_TIMEOUTS` in all, since a long
/// stream's snapshot may be large.
const EVENTS_PER_IDLE_TIMEOUT: u32 = 1000;
const MAX_IDLE_TIMEOUTS: u32 = 8;

/// Caps the idle timeout of an actor that was only read, as when every viewer reconnects at once.
const READ_ONLY_IDLE_TIMEOUT: Duration = Duration::from_secs(2);

/// A command's answer. Its type is erased, so that the shell is compiled once for each kind of stream and not for each
/// command.
pub(super) type AnyAnswer = Box<dyn Any + Send>;
pub(super) type DecideFn<S> = Box<dyn FnOnce(&mut Draft<S>) -> Result<AnyAnswer> + Send>;

pub(super) struct StreamCommand<S: Stream> {
    /// The event that begins the stream, if this command creates it.
    pub first: Option<S::Event>,
    pub decide: DecideFn<S>,
    pub reply: oneshot::Sender<Result<AnyAnswer>>,
    pub in_flight: InFlightGuard,
    /// The tracing span of the request that sent the command, if any.
    pub span: Span,
}

impl<S: Stream> Message for StreamCommand<S> {
    type Result = ();
}

pub(super) enum ShellMessage {
    /// The oldest of the actor's appends has been committed, or has failed.
    Committed(Result<()>),
    /// The stream was changed without going through its actor.
    DropState,
    /// No command is expected soon.
    Rest,
}

impl Message for ShellMessage {
    type Result = ();
}

#[derive(Clone, Copy, PartialEq)]
enum Waking {
    No,
    Reading,
    /// What is being read may be out of date.
    ReadingInVain,
}

/// A command whose answer waits for its own commit, or for the commits whose state it read.
struct PendingCommand<S: Stream> {
    appended: bool,
    /// For the log: the request, and the stream's version before and after.
    span: Span,
    versions: (u32, u32),
    summary: Option<S::Summary>,
    /// The state after this command, if that is to be the next snapshot.
    snapshot: Option<Box<(S, Head)>>,
    decision: Result<AnyAnswer>,
    reply: oneshot::Sender<Result<AnyAnswer>>,
    _in_flight: InFlightGuard,
}

impl<S: Stream> PendingCommand<S> {
    /// Sends the decision, or else the fault of the commit on which it rested.
    fn answer(self, committed: Result<()>) {
        self.reply.send(committed.and(self.decision)).ok();
    }
}

pub(super) struct Shell<S: Stream> {
    id: S::Id,
    /// The id as the journal stores it.
    stream: String,
    shared: Arc<RegistryInner<S>>,
    /// May be ahead of the journal by the pending commits. Dropped whenever it can no longer be trusted.
    state: Option<LoadedState<S>>,
    waking: Waking,
    pending: VecDeque<PendingCommand<S>>,
    /// Commands that wait for the state to be read back, which in turn waits for the pending commits to end.
    backlog: VecDeque<StreamCommand<S>>,
    /// Commands handled since the last idle check.
    recent_commands: u32,
    written: bool,
    asleep: bool,
}

impl<S: Stream> Shell<S> {
    pub fn new(id: S::Id, shared: Arc<RegistryInner<S>>) -> Self {
        Self {
            id,
            stream: id.to_string(),
            shared,
            state: None,
            waking: Waking::No,
            pending: VecDeque::new(),
            backlog: VecDeque::new(),
            recent_commands: 1,
            written: false,
            asleep: false,
        }
    }

    fn sleep_if_idle(&mut self, context: &mut Context<Self>) {
        self.drop_state_if_damaged();
        self.asleep = std::mem::take(&mut self.recent_commands) == 0
            && !self.expects_command()
            && self.shared.unregister_if_idle(self.id);
        if self.asleep {
            self.rest();
            if let Some(summary) = S::sleep_summary(self.id) {
                (self.shared.publish)(summary);
            }
            context.stop();
        } else {
            let events = self.state.as_ref().map_or(0, |loaded| loaded.head.version);
            let idle_timeout = if self.written { S::IDLE_TIMEOUT } else { S::IDLE_TIMEOUT.min(READ_ONLY_IDLE_TIMEOUT) };
            let timeouts = MAX_IDLE_TIMEOUTS.min(1 + events / EVENTS_PER_IDLE_TIMEOUT);
            context.run_later(idle_timeout * timeouts, Self::sleep_if_idle);
        }
    }

    fn expects_command(&self) -> bool {
        self.state.as_ref().is_some_and(|loaded| loaded.state.expects_command())
    }

    /// Lets go of the state, which must all be committed, and leaves a snapshot of it if one is due.
    fn rest(&mut self) {
        let spacing = self.shared.context.snapshot_spacing();
        if let Some(LoadedState { state, head, .. }) =
            self.state.take().filter(|loaded| loaded.lag.is_due_at_rest(spacing))
        {
            actix::spawn(save_snapshot(self.shared.context.clone(), self.stream.clone(), state, head));
        }
    }

    /// A read that bypassed this actor may have found the stream damaged. Nothing is appended to it from then on.
    fn drop_state_if_damaged(&mut self) {
        if self.shared.context.store().streams().is_damaged(&self.stream) {
            self.state = None;
        }
    }

    fn run_backlog(&mut self, context: &mut Context<Self>) {
        while self.waking == Waking::No
            && let Some(next) = self.backlog.front()
        {
            let first = next.first.as_ref().map(|first| S::initial_state(self.id, first));
            self.drop_state_if_damaged();
            let loaded = match (first, self.state.take()) {
                (_, None) if !self.pending.is_empty() => return,
                // If the stream already exists, the journal rejects the append.
                (Some(state), _) => state.map(|state| LoadedState {
                    state,
                    head: Head::empty(&self.stream),
                    lag: SnapshotLag::default(),
                }),
                (None, None) => return self.wake(context),
                (None, loaded) => loaded,
            };
            let command = self.backlog.pop_front().expect("it was at the front");
            match loaded {
                Some(loaded) => self.run(command, loaded, context),
                None => drop(command.reply.send(Err(Fault::Bug))),
            }
        }
    }

    /// Reads the state on another thread, so that the other actors go on meanwhile.
    fn wake(&mut self, context: &mut Context<Self>) {
        self.waking = Waking::Reading;
        let (id, threads) = (self.id, self.shared.context.waking_threads().clone());
        let read = move |store: &Store| {
            let mut loaded = read_state::<S>(store, id, None)?;
            store.streams().unless_damaged(&id.to_string(), || loaded.state.load_side_state(store))?;
            Ok(loaded)
        };
        context.spawn(async move { threads.run(read).await }.into_actor(self).map(|read, shell, context| {
            match (std::mem::replace(&mut shell.waking, Waking::No), read) {
                (Waking::ReadingInVain, _) => {}
                (_, Ok(loaded)) => {
                    if let Some(summary) = loaded.state.wake_summary() {
                        (shell.shared.publish)(summary);
                    }
                    shell.state = Some(loaded);
                }
                (_, Err(fault)) => {
                    while let Some(command) = shell.backlog.pop_front_if(|command| command.first.is_none()) {
                        command.reply.send(Err(fault.clone())).ok();
                    }
                }
            }
            shell.run_backlog(context);
        }));
    }

    fn run(&mut self, command: StreamCommand<S>, mut loaded: LoadedState<S>, context: &mut Context<Self>) {
        let StreamCommand { first, decide, reply, in_flight, span } = command;
        let runtime = &self.shared.context;
        let bodies = runtime.store().bodies();
        let from = loaded.head.version;
        let mut draft = Draft::new(&mut loaded.state, from, runtime.world().now(), bodies);
        let creating = first.map(|first| draft.emit(first)).is_some();
        let decision = catch_unwind(AssertUnwindSafe(|| decide(&mut draft))).unwrap_or(Err(Fault::Bug));
        if let Some(fault) = draft.read_fault() {
            return drop(reply.send(Err(fault.clone())));
        }
        let fault = decision.as_ref().err().cloned();
        let (events, writes) = draft.finish();
        let changed = !events.is_empty() || !writes.is_empty();

        let mut pending = PendingCommand {
            appended: false,
            span,
            versions: (from, from + events.len() as u32),
            summary: None,
            snapshot: None,
            decision,
            reply,
            _in_flight: in_flight,
        };
        match fault {
            Some(_) if creating => {}
            Some(fault) if changed || fault == Fault::Bug => {
                let entered = pending.span.enter();
                tracing::error!(stream = %self.id, %fault, "a command failed halfway; its actor is rebuilt from the log");
                drop(entered);
                return pending.answer(Err(Fault::Bug));
            }
            _ if !changed => self.state = Some(loaded),
            _ => {
                let append = match append_of(&self.stream, &mut loaded, &events, writes, bodies) {
                    Ok(append) => append,
                    Err(fault) => return pending.answer(Err(fault)),
                };
                pending.appended = true;
                self.written = true;
                pending.summary = (!events.is_empty()).then(|| loaded.state.summary(events, bodies));
                if loaded.lag.is_due_while_busy(runtime.snapshot_spacing()) {
                    loaded.lag.reset();
                    pending.snapshot = Some(Box::new((loaded.state.clone(), loaded.head)));
                }
                self.state = Some(loaded);
                let address = context.address();
                runtime.journal().submit(append, move |result| address.do_send(ShellMessage::Committed(result)));
            }
        }
        if pending.appended || !self.pending.is_empty() {
            self.pending.push_back(pending);
        } else {
            pending.answer(Ok(()));
        }
    }

    fn finish_commit(&mut self, mut result: Result<()>, context: &mut Context<Self>) {
        if result.is_err() {
            self.state = None;
        }
        let readers = self.pending.iter().skip(1).take_while(|pending| !pending.appended).count();
        let snapshot = self.pending.front_mut().and_then(|pending| pending.snapshot.take()).filter(|_| result.is_ok());
        for mut pending in self.pending.drain(..=readers) {
            if let (Some(summary), Ok(())) = (pending.summary.take(), &result) {
                pending.span.in_scope(|| log_commit::<S>(self.id, pending.versions));
                (self.shared.publish)(summary);
            }
            pending.answer(result.clone());
            // A refused append concerns only its own command. Commands that merely read its state should retry.
            result = result.map_err(|fault| if fault.is_retryable() { fault } else { Fault::Unavailable });
        }
        if let Some((state, head)) = snapshot.map(|boxed| *boxed) {
            let saved = save_snapshot(self.shared.context.clone(), self.stream.clone(), state, head);
            context.spawn(actix::spawn(saved).into_actor(self).map(|bytes, shell, _| {
                if let (Some(loaded), Ok(Some(bytes))) = (&mut shell.state, bytes) {
                    loaded.lag.set_snapshot_bytes(bytes);
                }
            }));
        }
        self.run_backlog(context);
    }
}

/// Logs a commit's event numbers, for use with `wardroom replay`, but never their content.
fn log_commit<S: Stream>(id: S::Id, (before, seq): (u32, u32)) {
    let of = |log| (S::LOG == log).then_some(tracing::field::display(id));
    let (root, room, unit) = (of(Log::Assignments), of(Log::Rooms), of(Log::Units));
    match before {
        0 => tracing::info!(root, room, unit, "began"),
        _ => tracing::debug!(root, room, unit, from = before + 1, to = seq, "committed"),
    }
}

/// Unregisters an actor that stopped without going to sleep, so that a new one can be started.
impl<S: Stream> Drop for Shell<S> {
    fn drop(&mut self) {
        if !self.asleep {
            self.shared.unregister(self.id);
        }
    }
}

impl<S: Stream> Actor for Shell<S> {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.sleep_if_idle(context);
    }
}

impl<S: Stream> Handler<StreamCommand<S>> for Shell<S> {
    type Result = ();

    fn handle(&mut self, command: StreamCommand<S>, context: &mut Context<Self>) {
        self.recent_commands += 1;
        self.backlog.push_back(command);
        self.run_backlog(context);
        if self.recent_commands.is_multiple_of(COMMANDS_PER_YIELD) && self.pending.len() > 1 {
            context.wait(tokio::task::yield_now().into_actor(self));
        }
    }
}

impl<S: Stream> Handler<ShellMessage> for Shell<S> {
    type Result = ();

    fn handle(&mut self, message: ShellMessage, context: &mut Context<Self>) {
        match message {
            ShellMessage::Committed(result) => self.finish_commit(result, context),
            ShellMessage::DropState if self.waking == Waking::No => self.state = None,
            ShellMessage::DropState => self.waking = Waking::ReadingInVain,
            ShellMessage::Rest if self.pending.is_empty() && !self.expects_command() => self.rest(),
            ShellMessage::Rest => {}
        }
    }
}
