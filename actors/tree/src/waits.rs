//! Waits. A wait belongs to the tree whose turn set it, and usually outlasts that tree's work. It ends once. If it
//! fires or times out, the same commit queues a new root for its conversation.

use std::time::Duration;

use wardroom_core::{outbox::NewRoot, text};
use wardroom_schema::{
    Refusal, ThreadId, Timestamp, TurnId, WaitId,
    chain::Digest,
    runtime::{Change, Mode, Requester, ThreadKind, Until, Wait, WaitState, WaitUntil},
};

use super::{MAX_ITEMS_PER_TREE, StoredWait, Tree, TreeTransaction, TurnState, text::wait_brief};

const DEFAULT_WAIT_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
const MAX_WAIT_DURATION: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_SIGNAL_NAME_BYTES: usize = 128;
/// How much of the brief that led to a wait is repeated when it ends.
const MAX_REPEATED_BRIEF_BYTES: usize = 16 * 1024;

/// A signal's name is a segment of a path, so it needs no escaping there.
pub fn check_signal(name: &str) -> Result<(), Refusal> {
    let plain = name.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c));
    if plain && name.len() <= MAX_SIGNAL_NAME_BYTES && name.contains(char::is_alphanumeric) {
        return Ok(());
    }
    Err(Refusal::invalid(format!(
        "a signal's name is 1 to {MAX_SIGNAL_NAME_BYTES} bytes of letters, digits, -, _, . and :"
    )))
}

/// The digest that identifies a repeated call.
pub fn wait_request_digest(args: &WaitUntil) -> Digest {
    Digest::of(serde_json::json!(args).to_string())
}

impl Tree {
    pub fn wait(&self, n: u32) -> &Wait {
        &self.waits[n as usize - 1].wait
    }

    pub fn open_waits(&self) -> impl Iterator<Item = &Wait> {
        self.waits.iter().map(|stored| &stored.wait).filter(|wait| wait.state == WaitState::Open)
    }

    /// How many waits in a row led to this tree.
    fn wait_round(&self) -> u32 {
        if let Requester::Wait { round, .. } = self.node(0).work.requester { round } else { 0 }
    }
}

impl TreeTransaction<'_, '_> {
    /// Returns the wait, and whether it was already set.
    /// `capacity` is the result of checking the limits that span trees.
    pub fn set_wait(
        &mut self,
        turn: TurnId,
        args: WaitUntil,
        capacity: Result<(), Refusal>,
    ) -> Result<(Wait, bool), Refusal> {
        let n = self.may_wait(turn)?;
        let request = wait_request_digest(&args);
        // What a cut turn set may have fired by the time that its rerun asks for it again.
        let rerun = self.turn(turn.n).inputs.rerun || self.turn(turn.n).continues.is_some();
        let is_in_force = |stored: &&StoredWait| match stored.wait.state {
            WaitState::Open => true,
            WaitState::Fired | WaitState::TimedOut => rerun && self.turn(stored.turn).state == TurnState::Stale,
            WaitState::Cancelled | WaitState::Stopped | WaitState::Refused => false,
        };
        let same = |stored: &&StoredWait| stored.wait.assignment_id.n == n && stored.request == request;
        if let Some(stored) = self.waits.iter().filter(same).find(is_in_force) {
            return Ok((stored.wait.clone(), true));
        }

        let (until, deadline) = self.condition(n, &args)?;
        text::check_size("a note", args.note.as_deref().unwrap_or_default(), text::MAX_NOTE_BYTES)?;
        capacity?;
        if self.waits.len() >= MAX_ITEMS_PER_TREE {
            return Err(Refusal::TreeFull { what: "waits", limit: MAX_ITEMS_PER_TREE });
        }
        // Each wake is a new tree with new budgets, so nothing else would end a bot that wakes itself for ever.
        let limit = self.policy.limits.wakes;
        if self.wait_round() >= limit {
            return Err(Refusal::not_allowed(format!(
                "waits have woken this work {limit} times in a row; tell the person where it stands, and suggest a routine"
            )));
        }
        let wait_id = WaitId { root: self.id, n: self.waits.len() as u32 + 1 };
        self.emit(n, Change::WaitSet { wait_id, until, deadline, note: args.note, request });
        Ok((self.wait(wait_id.n).clone(), false))
    }

    /// The assignment whose turn this is, if it may set and cancel waits.
    pub fn may_wait(&self, turn: TurnId) -> Result<u32, Refusal> {
        let node = self.running_assignment(turn)?;
        if node.work.mode == Mode::Consult {
            return Err(Refusal::ConsultOnly);
        }
        if node.work.assignee.thread_kind == ThreadKind::Room || node.work.goal_run_id.is_some() {
            return Err(Refusal::not_allowed("a room holds no waits; say what you are waiting for, and end your turn"));
        }
        Ok(node.id.n)
    }

    fn condition(&self, n: u32, args: &WaitUntil) -> Result<(Until, Timestamp), Refusal> {
        let now = self.draft.now();
        let timeout = now + args.timeout.map_or(DEFAULT_WAIT_TIMEOUT, |timeout| timeout.0);
        let (until, deadline) = match (args.at, args.after, &args.idle, &args.signal) {
            (Some(at), None, None, None) => (Until::Time, at),
            (None, Some(after), None, None) => (Until::Time, now + after.0),
            (None, None, Some(bot), None) => {
                self.policy.check_route(&self.origin, &self.as_requester(n), bot)?;
                (Until::Idle { bot: bot.clone() }, timeout)
            }
            (None, None, None, Some(name)) => {
                check_signal(name)?;
                (Until::Signal { name: name.clone() }, timeout)
            }
            _ => return Err(Refusal::invalid("give exactly one of at, after, idle and signal")),
        };
        if deadline <= now || deadline > now + MAX_WAIT_DURATION {
            return Err(Refusal::invalid(format!("a wait ends in the future, and within 7 days; it is now {now}")));
        }
        Ok((until, deadline))
    }

    /// Ends one of a conversation's own waits without starting a turn. A wait that has already ended keeps its state.
    pub fn drop_wait(&mut self, id: WaitId, thread: ThreadId, state: WaitState) -> Result<Wait, Refusal> {
        self.waits
            .iter()
            .find(|stored| stored.wait.id == id && stored.wait.thread_id == thread)
            .ok_or(Refusal::NotFound { what: "wait" })?;
        self.end_waits(state, |_, wait| wait.id == id);
        Ok(self.wait(id.n).clone())
    }

    /// Ends, without a turn, the open waits that `should_end` picks.
    pub(crate) fn end_waits(&mut self, state: WaitState, should_end: impl Fn(&Self, &Wait) -> bool) {
        let picked = self.open_waits().filter(|wait| should_end(self, wait));
        for (n, wait_id) in picked.map(|wait| (wait.assignment_id.n, wait.id)).collect::<Vec<_>>() {
            self.emit(n, Change::WaitEnded { wait_id, state, to: None });
        }
    }

    pub(crate) fn refuse_closed_waits(&mut self) {
        self.end_waits(WaitState::Refused, |tx, wait| {
            tx.policy.access_closed_reason(&tx.origin, &tx.node(wait.assignment_id.n).work).is_some()
        });
    }

    pub(crate) fn expire_waits(&mut self) {
        let mut due: Vec<_> = self.open_waits().filter(|wait| wait.deadline <= self.draft.now()).cloned().collect();
        due.sort_by_key(|wait| wait.deadline);
        for Wait { id, until, .. } in due {
            self.wake(id, if until == Until::Time { WaitState::Fired } else { WaitState::TimedOut }, None);
        }
    }

    /// Fires a wait whose condition has been met. `data` is the signal's payload.
    pub fn fire_wait(&mut self, id: WaitId, data: Option<&str>) {
        self.wake(id, WaitState::Fired, data);
    }

    fn wake(&mut self, wait_id: WaitId, state: WaitState, data: Option<&str>) {
        self.refuse_closed_waits();
        let wait = self.wait(wait_id.n);
        if wait.state != WaitState::Open {
            return;
        }
        let n = wait.assignment_id.n;
        let work = &self.node(n).work;
        let (asker, brief) = match &work.requester {
            // That brief was itself about a wait, and repeating it would nest one more at each round.
            Requester::Wait { asker, .. } => (asker.clone(), None),
            asker => {
                (Box::new(asker.clone()), Some(text::truncate(&self.draft.read(&work.brief), MAX_REPEATED_BRIEF_BYTES)))
            }
        };
        let brief = wait_brief::brief(wait, state, self.draft.now(), brief.as_deref(), data);
        let requester = Requester::Wait { wait_id, round: self.wait_round() + 1, asker };
        let root = self.queue_new_root(NewRoot::new(self.origin.clone(), requester, work.assignee.clone(), brief));
        self.emit(n, Change::WaitEnded { wait_id, state, to: Some(root) });
    }
}
