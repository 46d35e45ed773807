//! The actix shell around a fold: decide, append, and only after the commit publish and answer.

use std::{
    any::Any,
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use actix::{Actor, ActorContext, AsyncContext, Context, Handler, Message, WrapFuture};
use tokio::sync::oneshot;
use tracing::Span;
use wardroom_core::{Draft, Fault, Log, Result};
use wardroom_schema::chain::{Digest, Head, Link, Logged};
use wardroom_store::{Append, StreamExtension};

use super::{
    Stream, read_history,
    registry::{InFlightGuard, RegistryInner},
};

/// All actors share a thread, so one with a full mailbox lets the others run after this many commands.
const COMMANDS_PER_YIELD: u32 = 4;
/// An actor's idle timeout is added once more for every this many events, so that waking costs a long stream no larger
/// a share of its time than a short one.
const EVENTS_PER_IDLE_TIMEOUT: u32 = 1000;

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

/// Tells an actor to drop its state, because its stream was changed without going through it.
pub(super) struct DropState;

impl Message for DropState {
    type Result = ();
}

struct Committed(Result<()>);

impl Message for Committed {
    type Result = ();
}

/// A command whose answer waits for its own commit, or for the commits whose state it read.
struct PendingCommand<S: Stream> {
    appended: bool,
    /// For the log: the request, and the stream's version before and after.
    span: Span,
    versions: (u32, u32),
    summary: Option<S::Summary>,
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
    state: Option<(S, Head)>,
    pending: VecDeque<PendingCommand<S>>,
    /// Commands that wait for the pending commits to end, so that the state can be read back.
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
            pending: VecDeque::new(),
            backlog: VecDeque::new(),
            recent_commands: 1,
            written: false,
            asleep: false,
        }
    }

    fn sleep_if_idle(&mut self, context: &mut Context<Self>) {
        self.asleep = std::mem::take(&mut self.recent_commands) == 0 && self.shared.unregister_if_idle(self.id);
        if self.asleep {
            if let Some(summary) = S::sleep_summary(self.id) {
                (self.shared.publish)(summary);
            }
            context.stop();
        } else {
            let events = self.state.as_ref().map_or(0, |(_, head)| head.version);
            let idle_timeout = if self.written { S::IDLE_TIMEOUT } else { S::IDLE_TIMEOUT.min(READ_ONLY_IDLE_TIMEOUT) };
            context.run_later(idle_timeout * (1 + events / EVENTS_PER_IDLE_TIMEOUT), Self::sleep_if_idle);
        }
    }

    fn take_state(&mut self, first: Option<&S::Event>) -> Result<(S, Head)> {
        // A read that bypassed this actor may have found the stream damaged. Nothing is appended to it from then on.
        if self.shared.journal.store().streams().is_damaged(&self.stream) {
            self.state = None;
        }
        match (first, self.state.take()) {
            // If the stream already exists, the journal rejects the append.
            (Some(first), _) => Ok((S::initial_state(self.id, first).ok_or(Fault::Bug)?, Head::empty(&self.stream))),
            (None, Some(state)) => Ok(state),
            (None, None) => {
                let store = self.shared.journal.store();
                let (state, head) = store.streams().unless_damaged(&self.stream, || {
                    let history = read_history::<S>(store, self.id)?;
                    let mut state = history.fold(None)?;
                    state.load_side_state(store)?;
                    Ok((state, history.head))
                })?;
                if let Some(summary) = state.wake_summary() {
                    (self.shared.publish)(summary);
                }
                Ok((state, head))
            }
        }
    }

    fn run_backlog(&mut self, context: &mut Context<Self>) {
        while (self.state.is_some() || self.pending.is_empty())
            && let Some(command) = self.backlog.pop_front()
        {
            self.run(command, context);
        }
    }

    fn run(&mut self, command: StreamCommand<S>, context: &mut Context<Self>) {
        let StreamCommand { first, decide, reply, in_flight, span } = command;
        let (mut state, from) = match self.take_state(first.as_ref()) {
            Ok(state) => state,
            Err(fault) => return drop(reply.send(Err(fault))),
        };
        let mut draft = Draft::new(&mut state, from.version, self.shared.world.now());
        let creating = first.map(|first| draft.emit(first)).is_some();
        let decision = catch_unwind(AssertUnwindSafe(|| decide(&mut draft))).unwrap_or(Err(Fault::Bug));
        let fault = decision.as_ref().err().cloned();
        let (events, writes) = draft.finish();
        let changed = !events.is_empty() || !writes.is_empty();

        let versions = (from.version, from.version + events.len() as u32);
        let mut pending =
            PendingCommand { appended: false, span, versions, summary: None, decision, reply, _in_flight: in_flight };
        match fault {
            Some(_) if creating => {}
            Some(fault) if changed || fault == Fault::Bug => {
                let entered = pending.span.enter();
                tracing::error!(stream = %self.id, %fault, "a command failed halfway; its actor is rebuilt from the log");
                drop(entered);
                return pending.answer(Err(Fault::Bug));
            }
            _ if !changed => self.state = Some((state, from)),
            _ => {
                let mut head = from;
                let link = |logged: &Logged<S::Event>| {
                    let body = S::encode(&logged.event);
                    head = head.next(logged.at, Digest::of(&body));
                    Link { seq: head.version, at: logged.at, body, hash: head.hash }
                };
                let links = events.iter().map(link).collect();
                let extension = StreamExtension {
                    log: S::LOG,
                    stream: self.stream.clone(),
                    from,
                    links,
                    rows: state.index_rows(&events),
                };
                pending.appended = true;
                self.written = true;
                pending.summary = (!events.is_empty()).then(|| state.summary(events));
                self.state = Some((state, head));
                let address = context.address();
                let append = Append { extension: Some(extension), writes };
                self.shared.journal.submit(append, move |result| address.do_send(Committed(result)));
            }
        }
        if pending.appended || !self.pending.is_empty() {
            self.pending.push_back(pending);
        } else {
            pending.answer(Ok(()));
        }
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

impl<S: Stream> Handler<DropState> for Shell<S> {
    type Result = ();

    fn handle(&mut self, _: DropState, _: &mut Context<Self>) {
        self.state = None;
    }
}

impl<S: Stream> Handler<Committed> for Shell<S> {
    type Result = ();

    fn handle(&mut self, Committed(mut result): Committed, context: &mut Context<Self>) {
        if result.is_err() {
            self.state = None;
        }
        let readers = self.pending.iter().skip(1).take_while(|pending| !pending.appended).count();
        for mut pending in self.pending.drain(..=readers) {
            if let (Some(summary), Ok(())) = (pending.summary.take(), &result) {
                pending.span.in_scope(|| log_commit::<S>(self.id, pending.versions));
                (self.shared.publish)(summary);
            }
            pending.answer(result.clone());
            // A refused append concerns only its own command. Commands that merely read its state should retry.
            result = result.map_err(|fault| if fault.is_retryable() { fault } else { Fault::Unavailable });
        }
        self.run_backlog(context);
    }
}
