//! The supervisor's state and rules. Commit summaries and the time go in; actions come out.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    time::Duration,
};

use wardroom_core::{
    index::OpenWait,
    policy::{Bot, Policy},
};
use wardroom_schema::{
    AssignmentId, BotId, RootId, Text, ThreadId, Timestamp, TurnId, WaitId,
    runtime::{BotLoad, CutCause, WaitKind},
};
use wardroom_tree::{Facts, News, Presence, Stage, Standing};

use super::{
    admission::{Admission, Ticket},
    claims::{Claim, ClaimId, Claims},
    leases::Leases,
    matching::Matching,
    threads::Threads,
};

/// The delay before retrying something that could not be committed.
pub const RETRY: Duration = Duration::from_secs(1);
/// Work that has waited this long has its reason logged, for whoever replays it.
const HELD_UP: Duration = Duration::from_secs(1);
/// While a wall-clock deadline is pending, a jump of that clock is noticed within this long.
pub const CLOCK_CHECK: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq)]
pub enum Action {
    /// Start these assignments for a claim, and call `dispatched` for each.
    /// An empty list means that the claim timed out.
    Dispatch(ClaimId, Vec<AssignmentId>),
    Cut(TurnId, CutCause),
    Stall(TurnId),
    Expire(RootId),
    NoteHoldUp(AssignmentId),
    /// Have the follower join, or call `refuse_join`.
    Join {
        follower: AssignmentId,
        leader: AssignmentId,
        /// The threads in which earlier work would make the two requests differ.
        new_threads: Vec<ThreadId>,
    },
    Share {
        follower: AssignmentId,
        leader: AssignmentId,
    },
    /// The bot that this wait is set on has gone idle.
    Fire(WaitId),
    DeliverOutbox,
}

struct Entry {
    facts: Facts,
    stage: Stage,
    asks: Option<Timestamp>,
}

/// The threads of two requests, and of their requesters, whose bots are shown what was said there before.
fn remembered_threads(requests: [&Facts; 2], policy: &Policy) -> Vec<ThreadId> {
    let own = requests.map(|facts| (&facts.bot, facts.thread));
    let senders = requests.iter().filter_map(|facts| facts.sender.as_ref()).map(|(bot, thread)| (bot, *thread));
    let remembers = |bot: &BotId| policy.bots.get(bot).is_some_and(Bot::remembers_threads);
    own.into_iter().chain(senders).filter(|(bot, _)| remembers(bot)).map(|(_, thread)| thread).collect()
}

#[derive(Default)]
pub struct Board {
    /// Whether scheduling has started. Until all live trees are reconciled, commit summaries are only recorded.
    open: bool,
    /// The live assignments. Boxed, since the nodes of a B-tree that is filled in order stay half empty.
    entries: BTreeMap<AssignmentId, Box<Entry>>,
    threads: Threads,
    /// Assignments admitted but not yet started or declined. Each keeps its slot,
    /// thread and resource whatever updates arrive.
    reserved: BTreeSet<AssignmentId>,
    admission: Admission,
    claims: Claims,
    leases: Leases,
    matching: Matching,
    alarms: HashMap<RootId, Timestamp>,
    alarm_order: BTreeSet<(Timestamp, RootId)>,
    /// The open waits on each bot going idle.
    watches: BTreeMap<BotId, BTreeSet<WaitId>>,
    offered: VecDeque<(Duration, AssignmentId)>,
    actions: Vec<Action>,
}

impl Board {
    /// Requests delivery of a row that a commit left in the outbox.
    pub fn owe(&mut self) {
        self.actions.push(Action::DeliverOutbox);
    }

    pub fn hear(&mut self, news: News, now: Duration, policy: &Policy) {
        self.set_alarm(news.root, news.alarm);
        if news.owes {
            self.owe();
        }
        for (bot, id, open) in news.watches {
            if open {
                self.watches.entry(bot).or_default().insert(id);
            } else if self.watches.get_mut(&bot).is_some_and(|waits| waits.remove(&id) && waits.is_empty()) {
                self.watches.remove(&bot);
            }
        }
        for standing in news.standings {
            self.update(standing, now, policy);
        }
    }

    /// Registers a wait that was open at boot. Any later summary from its tree replaces the deadline.
    pub fn arm(&mut self, &OpenWait { id, ref idle, deadline }: &OpenWait) {
        self.set_alarm(id.root, Some(self.alarms.get(&id.root).map_or(deadline, |set| deadline.min(*set))));
        if let Some(bot) = idle {
            self.watches.entry(bot.clone()).or_default().insert(id);
        }
    }

    /// Starts scheduling: schedules every recorded assignment, oldest first, as if they had arrived in that order.
    pub fn open(&mut self, now: Duration, policy: &Policy) {
        self.open = true;
        self.threads.pack();
        let mut recorded: Vec<_> = self.entries.iter().map(|(&id, entry)| (entry.facts.created_at, id)).collect();
        recorded.sort();
        // Existing followers come first, so that no new join forms a cycle through them.
        let (joined, others): (Vec<_>, Vec<_>) =
            recorded.into_iter().partition(|(_, id)| matches!(self.entries[id].stage, Stage::Joined { .. }));
        for (_, id) in joined.into_iter().chain(others) {
            self.place(id, true, now, policy);
        }
    }

    fn update(&mut self, Standing { id, facts, stage, asks, .. }: Standing, now: Duration, policy: &Policy) {
        let fresh = !self.entries.contains_key(&id);
        if fresh {
            let Some(mut facts) = facts else { return };
            // One copy of a bot's name serves all its work.
            if let Some((name, _)) = policy.bots.get_key_value(&facts.bot) {
                facts.bot = name.clone();
            }
            self.threads.add(id, &facts);
            self.entries.insert(id, Box::new(Entry { facts, stage: Stage::Idle, asks: None }));
        }
        let Some(entry) = self.entries.get_mut(&id) else { return };
        self.threads.set_asking(id, entry.facts.thread, std::mem::replace(&mut entry.asks, asks), asks);
        if entry.stage == stage {
            return;
        }
        self.threads.set_running(id, entry.facts.thread, matches!(stage, Stage::Running(_)));
        if let Stage::Running(was) = std::mem::replace(&mut entry.stage, stage)
            && !matches!(&entry.stage, Stage::Running(is) if is.turn == was.turn)
        {
            self.leases.remove(was.turn);
        }
        if entry.stage == Stage::Ended {
            self.forget(id);
        } else if self.open && !self.reserved.contains(&id) {
            self.place(id, fresh, now, policy);
        }
    }

    /// Queues an assignment, records what it holds, or joins it to a leader, according to its stage.
    fn place(&mut self, id: AssignmentId, fresh: bool, now: Duration, policy: &Policy) {
        let Entry { facts, stage, .. } = &*self.entries[&id];
        let ticket = |resource: &Option<Text>| Ticket {
            place: (facts.created_at, id),
            bot: facts.bot.clone(),
            thread: facts.thread,
            conversation: facts.conversation,
            resource: resource.clone(),
        };
        self.matching.remove(id, facts);
        if !matches!(stage, Stage::Running(_)) {
            self.admission.remove(id);
        }
        match stage {
            Stage::Ready { resource, may_join } => {
                let bot = policy.bots.get(&facts.bot).filter(|_| fresh && *may_join);
                match bot.and_then(|bot| Some((bot, self.matching.leader_for(id, facts, bot)?))) {
                    Some((bot, leader)) => {
                        self.matching.follow(id, leader);
                        let both = [facts, &self.entries[&leader].facts];
                        let new_threads = if bot.share_answers { Vec::new() } else { remembered_threads(both, policy) };
                        self.actions.push(Action::Join { follower: id, leader, new_threads });
                    }
                    None => {
                        self.admission.offer(ticket(resource));
                        self.offered.push_back((now + HELD_UP, id));
                    }
                }
            }
            &Stage::Joined { leader } => {
                self.matching.follow(id, leader);
                if !self.entries.contains_key(&leader) {
                    self.actions.push(Action::Share { follower: id, leader });
                }
            }
            Stage::Running(running) => {
                self.admission.hold(ticket(&running.resource), !running.on_card);
                self.leases.set(running.turn, running.worker, running.on_card, now, policy);
            }
            Stage::Held => return,
            Stage::Idle | Stage::Ended => {}
        }
        if !self.matching.is_following(id) {
            self.matching.lead(id, facts);
        }
    }

    /// Drops an assignment that has ended, or whose tree cannot be read.
    pub fn forget(&mut self, id: AssignmentId) {
        let Some(Entry { facts, asks, .. }) = self.entries.remove(&id).map(|entry| *entry) else { return };
        if !self.reserved.contains(&id) {
            self.admission.remove(id);
        }
        self.matching.remove(id, &facts);
        // A follower whose join is still being committed is handled when that commit's summary arrives.
        let joined = |follower: &AssignmentId| matches!(self.entries[follower].stage, Stage::Joined { .. });
        let followers = self.matching.followers(id).into_iter().filter(joined);
        self.actions.extend(followers.map(|follower| Action::Share { follower, leader: id }));
        self.threads.remove(id, &facts, asks);
    }

    /// Drops everything that a damaged tree holds or waits for, since it will send no more summaries.
    pub fn forget_tree(&mut self, root: RootId) {
        self.set_alarm(root, None);
        self.watches.retain(|_, waits| {
            waits.retain(|wait| wait.root != root);
            !waits.is_empty()
        });
        while let Some((&id, entry)) = self.entries.range(root.assignment()..).next().filter(|(id, _)| id.root == root)
        {
            if let Stage::Running(running) = &entry.stage {
                self.leases.remove(running.turn);
            }
            self.forget(id);
        }
    }

    /// Ends a reservation. The tree's summary arrives before its reply, so the stage already shows the outcome.
    pub fn dispatched(&mut self, id: AssignmentId, now: Duration, policy: &Policy) {
        self.reserved.remove(&id);
        if self.entries.contains_key(&id) {
            self.place(id, false, now, policy);
        } else {
            self.admission.remove(id);
        }
    }

    /// Queues a request to run by itself, because its join was refused.
    pub fn refuse_join(&mut self, id: AssignmentId, now: Duration, policy: &Policy) {
        if self.entries.contains_key(&id) && self.matching.is_following(id) {
            self.place(id, false, now, policy);
        }
    }

    pub fn claim(&mut self, bots: Vec<BotId>, most: usize, until: Duration, at: Timestamp) -> ClaimId {
        self.claims.add(Claim { bots, most, until }, at)
    }

    pub fn withdraw(&mut self, claim: ClaimId) {
        self.claims.remove(claim);
    }

    pub fn renew(&mut self, turn: TurnId, activity: bool, now: Duration) {
        self.leases.renew(turn, activity, now);
    }

    pub fn policy_changed(&mut self) {
        self.leases.rearm();
    }

    /// Returns the actions that are due, and the monotonic time at which to poll again if no summary arrives first.
    pub fn poll(&mut self, now: Duration, wall: Timestamp, policy: &Policy) -> (Vec<Action>, Option<Duration>) {
        if !self.open {
            return (Vec::new(), None);
        }
        self.leases.expire(now, policy, &mut self.actions);
        // A deadline stays set until the tree's next summary replaces it, in case that commit fails.
        while let Some(&(_, root)) = self.alarm_order.first().filter(|(at, _)| *at <= wall) {
            self.set_alarm(root, Some(wall + RETRY));
            self.actions.push(Action::Expire(root));
        }
        self.admit(now, policy);
        let idle = self.watches.extract_if(.., |bot, _| self.admission.load(bot) == (0, 0));
        self.actions.extend(idle.flat_map(|(_, waits)| waits).map(Action::Fire));
        while let Some((_, claim)) = self.claims.next_deadline().filter(|(until, _)| *until <= now) {
            self.claims.remove(claim);
            self.actions.push(Action::Dispatch(claim, Vec::new()));
        }
        while let Some((_, id)) = self.offered.pop_front_if(|(due, _)| *due <= now) {
            if self.reason(id, policy).is_some_and(|(kind, _)| kind != WaitKind::Worker) {
                self.actions.push(Action::NoteHoldUp(id));
            }
        }
        let next = [
            self.leases.next(),
            self.claims.next_deadline().map(|(until, _)| until),
            self.offered.front().map(|(due, _)| *due),
            self.admission.keep_resources(now, policy.limits.worker_lease.0),
            self.alarm_order.first().map(|(at, _)| now + at.since(wall).min(CLOCK_CHECK)),
        ];
        (std::mem::take(&mut self.actions), next.into_iter().flatten().min())
    }

    fn admit(&mut self, now: Duration, policy: &Policy) {
        let mut tried = BTreeSet::new();
        while let Some(id) = self.claims.fronts().into_iter().find(|&claim| tried.insert(claim)) {
            let Claim { bots, most, .. } = self.claims.get(id);
            let bots = || bots.iter().filter_map(|bot| Some((bot.clone(), policy.bots.get(bot)?.slots)));
            let admitted = std::iter::from_fn(|| self.admission.admit(bots(), now, policy.limits.worker_lease.0));
            let admitted: Vec<_> = admitted.take(*most).collect();
            if !admitted.is_empty() {
                self.reserved.extend(&admitted);
                self.claims.remove(id);
                self.actions.push(Action::Dispatch(id, admitted));
            }
        }
    }

    fn set_alarm(&mut self, root: RootId, alarm: Option<Timestamp>) {
        let old = match alarm {
            Some(at) => self.alarms.insert(root, at),
            None => self.alarms.remove(&root),
        };
        old.map(|at| self.alarm_order.remove(&(at, root)));
        self.alarm_order.extend(alarm.map(|at| (at, root)));
    }

    pub fn reason(&self, id: AssignmentId, policy: &Policy) -> Option<(WaitKind, Text)> {
        let reason = self.admission.reason(id, |bot| policy.bots.get(bot).map_or(0, |bot| bot.slots))?;
        let bot = &self.entries.get(&id)?.facts.bot;
        Some(if policy.bots.contains_key(bot) { reason } else { (WaitKind::MissingBot, (&**bot).into()) })
    }

    /// The bots that have work ready, and that the policy lacks.
    pub fn missing_bots(&self, policy: &Policy) -> Vec<BotId> {
        let ready = self.entries.values().filter(|entry| matches!(entry.stage, Stage::Ready { .. }));
        let bots: BTreeSet<_> = ready.map(|entry| &entry.facts.bot).collect();
        bots.into_iter().filter(|bot| !policy.bots.contains_key(*bot)).cloned().collect()
    }

    /// A thread's assignments with an open question, latest first, followed by the running one.
    pub fn present_in(&self, thread: ThreadId) -> Vec<Presence> {
        let running = self.threads.running(thread).filter(|running| self.entries[running].asks.is_none());
        let presence = |id| {
            let entry: &Entry = &self.entries[&id];
            Presence { id, sender: entry.facts.sender.as_ref().map(|(bot, _)| bot.clone()), asks: entry.asks.is_some() }
        };
        self.threads.asking(thread).rev().chain(running).map(presence).collect()
    }

    /// A thread's live assignments, in no particular order.
    pub fn live_in(&self, thread: ThreadId) -> impl Iterator<Item = AssignmentId> {
        self.threads.live(thread)
    }

    pub fn awaited_by(&self, thread: ThreadId) -> impl Iterator<Item = AssignmentId> {
        self.threads.awaited_by(thread)
    }

    pub fn waits_on(&self, waiter: ThreadId, on: ThreadId) -> bool {
        let mut seen = BTreeSet::new();
        let mut unvisited = vec![waiter];
        while let Some(thread) = unvisited.pop() {
            unvisited.extend(
                self.awaited_by(thread).map(|id| self.entries[&id].facts.thread).filter(|&thread| seen.insert(thread)),
            );
        }
        seen.contains(&on)
    }

    pub fn live_roots(&self) -> Vec<RootId> {
        let mut roots: Vec<_> = self.entries.keys().map(|id| id.root).collect();
        roots.dedup();
        roots
    }

    pub fn loads(&self, policy: &Policy) -> Vec<BotLoad> {
        let load = |(id, bot): (&BotId, &Bot)| {
            let (running, queued) = self.admission.load(id);
            let description = bot.description.clone();
            let last_claim = self.claims.last_on(id);
            BotLoad { id: id.clone(), description, chief: bot.chief, slots: bot.slots, running, queued, last_claim }
        };
        policy.bots.iter().map(load).collect()
    }

    /// Whether no state remains for any assignment, as must be true once all work has ended.
    pub fn is_clear(&self) -> bool {
        self.entries.is_empty()
            && self.threads.is_empty()
            && self.alarms.is_empty()
            && self.watches.is_empty()
            && self.admission.is_empty()
            && self.leases.next().is_none()
    }
}
