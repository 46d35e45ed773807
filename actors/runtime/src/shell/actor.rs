//! The actix shell around a fold: decide, append, and only after the commit publish and answer.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use actix::{Actor, ActorContext, AsyncContext, Context, Handler, Message, WrapFuture};
use tracing::Span;
use wardroom_core::{Draft, Fault, Log, Result};
use wardroom_schema::chain::{Digest, Head, Link};
use wardroom_store::{Append, Extension};

use super::{
    Stream, read_history,
    registry::{Shared, Ticket},
};

/// All actors share a thread, so one with a full mailbox lets the others run after this many commands.
const AT_A_STRETCH: u32 = 4;
/// An actor's idle timeout is added once more for every this many events, so that waking costs a long stream no larger
/// a share of its time than a short one.
const EVENTS_A_LINGER: u32 = 1000;

/// Caps the idle timeout of an actor that was only read, as when every viewer reconnects at once.
const READERS_LINGER: Duration = Duration::from_secs(2);

type Run<S> = Box<dyn FnOnce(Result<&mut Draft<S>>) -> Decided + Send>;

pub(super) struct Command<S: Stream> {
    pub first: Option<S::Event>,
    pub run: Run<S>,
    pub ticket: Ticket,
    /// The tracing span of the request that sent the command, if any.
    pub span: Span,
}

impl<S: Stream> Message for Command<S> {
    type Result = ();
}

pub(super) struct Decided {
    pub fault: Option<Fault>,
    pub answer: Box<dyn FnOnce(Result<()>)>,
}

/// Tells an actor to drop its state, because its stream was changed without going through it.
pub(super) struct Forget;

impl Message for Forget {
    type Result = ();
}

struct Committed(Result<()>);

impl Message for Committed {
    type Result = ();
}

/// A command whose answer waits for its own commit, or for the commits whose state it read.
struct Pending<S: Stream> {
    appended: bool,
    /// For the log: the request, and the stream's version before and after.
    span: Span,
    versions: (u32, u32),
    news: Option<S::News>,
    answer: Box<dyn FnOnce(Result<()>)>,
    _ticket: Ticket,
}

pub(super) struct Shell<S: Stream> {
    id: S::Id,
    /// The id as the journal stores it.
    stream: String,
    shared: Arc<Shared<S>>,
    /// May be ahead of the journal by the pending commits. Dropped whenever it can no longer be trusted.
    state: Option<(S, Head)>,
    pending: VecDeque<Pending<S>>,
    /// Commands that wait for the pending commits to end, so that the state can be read back.
    backlog: VecDeque<Command<S>>,
    /// Commands handled since the last idle check.
    used: u32,
    written: bool,
    asleep: bool,
}

impl<S: Stream> Shell<S> {
    pub fn new(id: S::Id, shared: Arc<Shared<S>>) -> Self {
        let (pending, backlog) = Default::default();
        Self {
            id,
            stream: id.to_string(),
            shared,
            state: None,
            pending,
            backlog,
            used: 1,
            written: false,
            asleep: false,
        }
    }

    fn linger(&mut self, context: &mut Context<Self>) {
        self.asleep = std::mem::take(&mut self.used) == 0 && self.shared.let_sleep(self.id);
        if self.asleep {
            if let Some(summary) = S::slept(self.id) {
                (self.shared.publish)(summary);
            }
            context.stop();
        } else {
            let events = self.state.as_ref().map_or(0, |(_, head)| head.version);
            let linger = if self.written { S::LINGER } else { S::LINGER.min(READERS_LINGER) };
            context.run_later(linger * (1 + events / EVENTS_A_LINGER), Self::linger);
        }
    }

    fn take_state(&mut self, first: Option<&S::Event>) -> Result<(S, Head)> {
        // A read that bypassed this actor may have found the stream damaged. Nothing is appended to it from then on.
        if self.shared.journal.store().is_damaged(&self.stream) {
            self.state = None;
        }
        match (first, self.state.take()) {
            // If the stream already exists, the journal rejects the append.
            (Some(first), _) => Ok((S::before(self.id, first).ok_or(Fault::Bug)?, Head::empty(&self.stream))),
            (None, Some(state)) => Ok(state),
            (None, None) => {
                let store = self.shared.journal.store();
                let (state, head) = store.unless_damaged(&self.stream, || {
                    let history = read_history::<S>(store, self.id)?;
                    let mut state = history.fold(None)?;
                    state.attach(store)?;
                    Ok((state, history.head))
                })?;
                if let Some(summary) = state.woke() {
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

    fn run(&mut self, Command { first, run, ticket, span }: Command<S>, context: &mut Context<Self>) {
        let (mut state, from) = match self.take_state(first.as_ref()) {
            Ok(state) => state,
            Err(fault) => return (run(Err(fault)).answer)(Ok(())),
        };
        let mut draft = Draft::new(&mut state, from.version, self.shared.world.now());
        let creating = first.map(|first| draft.emit(first)).is_some();
        let Decided { fault, answer } = run(Ok(&mut draft));
        let (events, writes) = draft.finish();
        let changed = !events.is_empty() || !writes.is_empty();

        let versions = (from.version, from.version + events.len() as u32);
        let mut pending = Pending { appended: false, span, versions, news: None, answer, _ticket: ticket };
        match fault {
            Some(_) if creating => {}
            Some(fault) if changed || fault == Fault::Bug => {
                let _request = pending.span.enter();
                tracing::error!(stream = %self.id, %fault, "a command failed halfway; its actor is rebuilt from the log");
                return (pending.answer)(Err(Fault::Bug));
            }
            _ if !changed => self.state = Some((state, from)),
            _ => {
                let mut head = from;
                let link = |logged: &wardroom_schema::chain::Logged<S::Event>| {
                    let body = S::encode(&logged.event);
                    head = head.next(logged.at, Digest::of(&body));
                    Link { seq: head.version, at: logged.at, body, hash: head.hash }
                };
                let links = events.iter().map(link).collect();
                let extension =
                    Extension { log: S::LOG, stream: self.stream.clone(), from, links, rows: state.rows(&events) };
                (pending.appended, self.written) = (true, true);
                pending.news = (!events.is_empty()).then(|| state.news(events));
                self.state = Some((state, head));
                let address = context.address();
                let append = Append { extension: Some(extension), writes };
                self.shared.journal.submit(append, move |result| address.do_send(Committed(result)));
            }
        }
        if pending.appended || !self.pending.is_empty() {
            self.pending.push_back(pending);
        } else {
            (pending.answer)(Ok(()));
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
            self.shared.bury(self.id);
        }
    }
}

impl<S: Stream> Actor for Shell<S> {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.linger(context);
    }
}

impl<S: Stream> Handler<Command<S>> for Shell<S> {
    type Result = ();

    fn handle(&mut self, command: Command<S>, context: &mut Context<Self>) {
        self.used += 1;
        self.backlog.push_back(command);
        self.run_backlog(context);
        if self.used.is_multiple_of(AT_A_STRETCH) && self.pending.len() > 1 {
            context.wait(tokio::task::yield_now().into_actor(self));
        }
    }
}

impl<S: Stream> Handler<Forget> for Shell<S> {
    type Result = ();

    fn handle(&mut self, _: Forget, _: &mut Context<Self>) {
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
        for pending in self.pending.drain(..=readers) {
            if let (Some(news), Ok(())) = (pending.news, &result) {
                pending.span.in_scope(|| log_commit::<S>(self.id, pending.versions));
                (self.shared.publish)(news);
            }
            (pending.answer)(result.clone());
            // A refused append concerns only its own command. Commands that merely read its state should retry.
            result = result.map_err(|fault| if fault.is_passing() { fault } else { Fault::Unavailable });
        }
        self.run_backlog(context);
    }
}
