//! The supervisor's state and rules. Commit summaries and the time go in; actions come out.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    time::Duration,
};

use wardroom_core::{
    index::OpenWait,
    policy::{Bot, Policy},
    work_owner::WorkOwner,
};
use wardroom_schema::{
    AssignmentId, BotId, RootId, Text, ThreadId, Timestamp, TokenId, TurnId, WaitId,
    runtime::{BotLoad, CutCause, WaitKind},
};
use wardroom_tree::{ActiveAssignment, AssignmentFacts, AssignmentUpdate, CommitSummary, SchedulingStage};

use super::{
    admission::{Admission, AdmissionTicket},
    claims::{ClaimId, Claims, PendingClaim},
    leases::Leases,
    live_work::LiveWork,
    matching::RequestMatcher,
    threads::ThreadIndex,
    token_index::TokenIndex,
};

/// The delay before retrying something that could not be committed.
pub const RETRY_DELAY: Duration = Duration::from_secs(1);
/// Work that has waited this long has its reason logged, for whoever replays it.
const HOLD_UP_LOG_DELAY: Duration = Duration::from_secs(1);
/// While a wall-clock deadline is pending, a jump of that clock is noticed within this long.
pub const CLOCK_CHECK_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq)]
pub enum SupervisorAction {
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

struct TrackedAssignment {
    facts: AssignmentFacts,
    stage: SchedulingStage,
    asked_at: Option<Timestamp>,
}

/// The threads of two requests, and of their requesters, whose bots are shown what was said there before.
fn remembered_threads(requests: [&AssignmentFacts; 2], policy: &Policy) -> Vec<ThreadId> {
    let own = requests.map(|facts| (&facts.bot, facts.thread));
    let senders = requests.iter().filter_map(|facts| facts.sender.as_ref()).map(|(bot, thread)| (bot, *thread));
    let remembers = |bot: &BotId| policy.bots.get(bot).is_some_and(Bot::remembers_threads);
    own.into_iter().chain(senders).filter(|(bot, _)| remembers(bot)).map(|(_, thread)| thread).collect()
}

#[derive(Default)]
pub struct SupervisorState {
    /// Whether scheduling has started. Until all live trees are reconciled, commit summaries are only recorded.
    scheduling: bool,
    /// Whether the server is stopping, and so admits nothing.
    draining: bool,
    /// The live assignments. Boxed, since the nodes of a B-tree that is filled in order stay half empty.
    entries: BTreeMap<AssignmentId, Box<TrackedAssignment>>,
    threads: ThreadIndex,
    live_work: LiveWork,
    /// Assignments admitted but not yet started or declined. Each keeps its slot,
    /// thread and resource whatever updates arrive.
    reserved: BTreeSet<AssignmentId>,
    admission: Admission,
    claims: Claims,
    leases: Leases,
    tokens: TokenIndex,
    matching: RequestMatcher,
    deadlines: HashMap<RootId, Timestamp>,
    deadline_order: BTreeSet<(Timestamp, RootId)>,
    /// The open waits on each bot going idle.
    idle_waits: BTreeMap<BotId, BTreeSet<WaitId>>,
    hold_up_checks: VecDeque<(Duration, AssignmentId)>,
    actions: Vec<SupervisorAction>,
}

impl SupervisorState {
    /// Requests delivery of a row that a commit left in the outbox.
    pub fn request_outbox_delivery(&mut self) {
        self.actions.push(SupervisorAction::DeliverOutbox);
    }

    pub fn apply_summary(&mut self, summary: CommitSummary, now: Duration, policy: &Policy) {
        self.set_deadline(summary.root, summary.next_deadline);
        self.tokens.apply(&summary);
        if summary.wrote_outbox {
            self.request_outbox_delivery();
        }
        for (bot, id, open) in summary.idle_waits {
            if open {
                self.idle_waits.entry(bot).or_default().insert(id);
            } else if self.idle_waits.get_mut(&bot).is_some_and(|waits| waits.remove(&id) && waits.is_empty()) {
                self.idle_waits.remove(&bot);
            }
        }
        for update in summary.updates {
            self.update(update, now, policy);
        }
    }

    /// Registers a wait that was open at boot. Any later summary from its tree replaces the deadline.
    pub fn restore_wait(&mut self, &OpenWait { id, ref idle, deadline }: &OpenWait) {
        self.set_deadline(id.root, Some(self.deadlines.get(&id.root).map_or(deadline, |set| deadline.min(*set))));
        if let Some(bot) = idle {
            self.idle_waits.entry(bot.clone()).or_default().insert(id);
        }
    }

    /// Registers the token of a tree that is unfinished at boot. A tree that only has a wait open sends no summary then.
    pub fn restore_token(&mut self, token: TokenId, root: RootId) {
        self.tokens.add_started(token, root);
    }

    /// Starts scheduling: schedules every recorded assignment, oldest first, as if they had arrived in that order.
    pub fn start_scheduling(&mut self, now: Duration, policy: &Policy) {
        self.scheduling = true;
        self.threads.compact();
        let mut recorded: Vec<_> = self.entries.iter().map(|(&id, entry)| (entry.facts.created_at, id)).collect();
        recorded.sort();
        // Existing followers come first, so that no new join forms a cycle through them.
        let (joined, others): (Vec<_>, Vec<_>) =
            recorded.into_iter().partition(|(_, id)| matches!(self.entries[id].stage, SchedulingStage::Joined { .. }));
        for (_, id) in joined.into_iter().chain(others) {
            self.schedule(id, true, now, policy);
        }
        self.leases.mark_inherited();
    }

    pub fn stop_admitting(&mut self) {
        self.draining = true;
    }

    fn update(
        &mut self,
        AssignmentUpdate { id, facts, stage, asked_at, .. }: AssignmentUpdate,
        now: Duration,
        policy: &Policy,
    ) {
        let is_new = !self.entries.contains_key(&id);
        if is_new {
            let Some(mut facts) = facts else { return };
            // One copy of a bot's name serves all its work.
            if let Some((name, _)) = policy.bots.get_key_value(&facts.bot) {
                facts.bot = name.clone();
            }
            facts.owner = self.live_work.add(facts.owner);
            self.threads.add(id, &facts);
            self.entries
                .insert(id, Box::new(TrackedAssignment { facts, stage: SchedulingStage::Idle, asked_at: None }));
        }
        let Some(entry) = self.entries.get_mut(&id) else { return };
        self.threads.set_asking(id, entry.facts.thread, std::mem::replace(&mut entry.asked_at, asked_at), asked_at);
        if entry.stage == stage {
            return;
        }
        self.threads.set_running(id, entry.facts.thread, matches!(stage, SchedulingStage::Running(_)));
        if let SchedulingStage::Running(was) = std::mem::replace(&mut entry.stage, stage)
            && !matches!(&entry.stage, SchedulingStage::Running(is) if is.turn == was.turn)
        {
            self.leases.remove(was.turn);
        }
        if entry.stage == SchedulingStage::Ended {
            self.forget(id);
        } else if self.scheduling && !self.reserved.contains(&id) {
            self.schedule(id, is_new, now, policy);
        }
    }

    /// Queues an assignment, records what it holds, or joins it to a leader, according to its stage.
    fn schedule(&mut self, id: AssignmentId, is_new: bool, now: Duration, policy: &Policy) {
        let TrackedAssignment { facts, stage, .. } = &*self.entries[&id];
        let ticket = |resource: &Option<Text>| AdmissionTicket {
            position: (facts.created_at, id),
            bot: facts.bot.clone(),
            thread: facts.thread,
            owner: facts.owner.clone(),
            conversation: facts.conversation,
            resource: resource.clone(),
            continues: matches!(stage, SchedulingStage::Ready { continues: true, .. }),
        };
        self.matching.remove(id, facts);
        if !matches!(stage, SchedulingStage::Running(_)) {
            self.admission.remove(id);
        }
        match stage {
            SchedulingStage::Ready { resource, may_join, .. } => {
                let bot = if is_new && *may_join { policy.bots.get(&facts.bot) } else { None };
                match bot.and_then(|bot| Some((bot, self.matching.leader_for(id, facts, bot)?))) {
                    Some((bot, leader)) => {
                        self.matching.follow(id, leader);
                        let both = [facts, &self.entries[&leader].facts];
                        let new_threads = if bot.share_answers { Vec::new() } else { remembered_threads(both, policy) };
                        self.actions.push(SupervisorAction::Join { follower: id, leader, new_threads });
                    }
                    None => {
                        self.admission.enqueue(ticket(resource));
                        self.hold_up_checks.push_back((now + HOLD_UP_LOG_DELAY, id));
                    }
                }
            }
            &SchedulingStage::Joined { leader } => {
                self.matching.follow(id, leader);
                if !self.entries.contains_key(&leader) {
                    self.actions.push(SupervisorAction::Share { follower: id, leader });
                }
            }
            SchedulingStage::Running(running) => {
                self.admission.hold(ticket(&running.resource), !running.waits_on_card);
                self.leases.set(running.turn, running.worker, running.waits_on_card, now, policy);
            }
            SchedulingStage::Held => return,
            SchedulingStage::Idle | SchedulingStage::Ended => {}
        }
        if !self.matching.is_following(id) {
            self.matching.lead(id, facts);
        }
    }

    /// Drops an assignment that has ended, or whose tree cannot be read.
    pub fn forget(&mut self, id: AssignmentId) {
        let Some(TrackedAssignment { facts, asked_at, .. }) = self.entries.remove(&id).map(|entry| *entry) else {
            return;
        };
        if !self.reserved.contains(&id) {
            self.admission.remove(id);
        }
        self.matching.remove(id, &facts);
        // A follower whose join is still being committed is handled when that commit's summary arrives.
        let joined = |follower: &AssignmentId| matches!(self.entries[follower].stage, SchedulingStage::Joined { .. });
        let followers = self.matching.followers(id).into_iter().filter(joined);
        self.actions.extend(followers.map(|follower| SupervisorAction::Share { follower, leader: id }));
        self.threads.remove(id, &facts, asked_at);
        self.live_work.remove(&facts.owner);
    }

    /// Drops everything that a damaged tree holds or waits for, since it will send no more summaries.
    pub fn forget_tree(&mut self, root: RootId) {
        self.set_deadline(root, None);
        self.tokens.forget_tree(root);
        self.idle_waits.retain(|_, waits| {
            waits.retain(|wait| wait.root != root);
            !waits.is_empty()
        });
        while let Some((&id, entry)) = self.entries.range(root.assignment()..).next().filter(|(id, _)| id.root == root)
        {
            if let SchedulingStage::Running(running) = &entry.stage {
                self.leases.remove(running.turn);
            }
            self.forget(id);
        }
    }

    /// Ends a reservation. The tree's summary arrives before its reply, so the stage already shows the outcome.
    pub fn dispatched(&mut self, id: AssignmentId, now: Duration, policy: &Policy) {
        self.reserved.remove(&id);
        if self.entries.contains_key(&id) {
            self.schedule(id, false, now, policy);
        } else {
            self.admission.remove(id);
        }
    }

    /// Queues a request to run by itself, because its join was refused.
    pub fn refuse_join(&mut self, id: AssignmentId, now: Duration, policy: &Policy) {
        if self.entries.contains_key(&id) && self.matching.is_following(id) {
            self.schedule(id, false, now, policy);
        }
    }

    pub fn add_claim(&mut self, bots: Vec<BotId>, max_turns: usize, until: Duration, at: Timestamp) -> ClaimId {
        self.claims.add(PendingClaim { bots, max_turns, until }, at)
    }

    pub fn withdraw_claim(&mut self, claim: ClaimId) {
        self.claims.remove(claim);
    }

    pub fn renew_lease(&mut self, turn: TurnId, activity: bool, now: Duration) {
        self.leases.renew(turn, activity, now);
    }

    pub fn policy_changed(&mut self) {
        self.leases.recheck_all();
    }

    /// Returns the actions that are due, and the monotonic time at which to poll again if no summary arrives first.
    pub fn poll(
        &mut self,
        now: Duration,
        wall: Timestamp,
        policy: &Policy,
    ) -> (Vec<SupervisorAction>, Option<Duration>) {
        if !self.scheduling {
            return (Vec::new(), None);
        }
        self.leases.expire(now, policy, &mut self.actions);
        // A deadline stays set until the tree's next summary replaces it, in case that commit fails.
        while let Some(&(_, root)) = self.deadline_order.first().filter(|(at, _)| *at <= wall) {
            self.set_deadline(root, Some(wall + RETRY_DELAY));
            self.actions.push(SupervisorAction::Expire(root));
        }
        if !self.draining {
            self.admit(now, policy);
        }
        let idle = self.idle_waits.extract_if(.., |bot, _| self.admission.load(bot) == (0, 0));
        self.actions.extend(idle.flat_map(|(_, waits)| waits).map(SupervisorAction::Fire));
        while let Some((_, claim)) = self.claims.next_deadline().filter(|(until, _)| *until <= now) {
            self.claims.remove(claim);
            self.actions.push(SupervisorAction::Dispatch(claim, Vec::new()));
        }
        while let Some((_, id)) = self.hold_up_checks.pop_front_if(|(due, _)| *due <= now) {
            if self.wait_reason(id, policy).is_some_and(|(kind, _)| kind != WaitKind::Worker) {
                self.actions.push(SupervisorAction::NoteHoldUp(id));
            }
        }
        let next = [
            self.leases.next_check(),
            self.claims.next_deadline().map(|(until, _)| until),
            self.hold_up_checks.front().map(|(due, _)| *due),
            self.admission.reserve_idle_resources(now, policy.limits.worker_lease.0),
            self.deadline_order.first().map(|(at, _)| now + at.since(wall).min(CLOCK_CHECK_INTERVAL)),
        ];
        (std::mem::take(&mut self.actions), next.into_iter().flatten().min())
    }

    fn admit(&mut self, now: Duration, policy: &Policy) {
        let mut tried = BTreeSet::new();
        while let Some(id) = self.claims.oldest_per_bot().into_iter().find(|&claim| tried.insert(claim)) {
            let PendingClaim { bots, max_turns, .. } = self.claims.get(id);
            let bots = || bots.iter().filter_map(|bot| Some((bot.clone(), policy.bots.get(bot)?.slots)));
            let admitted = std::iter::from_fn(|| self.admission.admit(bots(), now, policy.limits.worker_lease.0));
            let admitted: Vec<_> = admitted.take(*max_turns).collect();
            if !admitted.is_empty() {
                self.reserved.extend(&admitted);
                self.claims.remove(id);
                self.actions.push(SupervisorAction::Dispatch(id, admitted));
            }
        }
    }

    fn set_deadline(&mut self, root: RootId, deadline: Option<Timestamp>) {
        let old = match deadline {
            Some(at) => self.deadlines.insert(root, at),
            None => self.deadlines.remove(&root),
        };
        if let Some(at) = old {
            self.deadline_order.remove(&(at, root));
        }
        self.deadline_order.extend(deadline.map(|at| (at, root)));
    }

    pub fn wait_reason(&self, id: AssignmentId, policy: &Policy) -> Option<(WaitKind, Text)> {
        let reason = self.admission.wait_reason(id, |bot| policy.bots.get(bot).map_or(0, |bot| bot.slots))?;
        let bot = &self.entries.get(&id)?.facts.bot;
        Some(if policy.bots.contains_key(bot) { reason } else { (WaitKind::MissingBot, (&**bot).into()) })
    }

    /// The bots that have work ready, and that the policy lacks.
    pub fn missing_bots(&self, policy: &Policy) -> Vec<BotId> {
        let ready = self.entries.values().filter(|entry| matches!(entry.stage, SchedulingStage::Ready { .. }));
        let bots: BTreeSet<_> = ready.map(|entry| &entry.facts.bot).collect();
        bots.into_iter().filter(|bot| !policy.bots.contains_key(*bot)).cloned().collect()
    }

    /// A thread's assignments with an open question, latest first, followed by the running one.
    pub fn active_in_thread(&self, thread: ThreadId) -> Vec<ActiveAssignment> {
        let running = self.threads.running(thread).filter(|running| self.entries[running].asked_at.is_none());
        let describe = |id| {
            let entry: &TrackedAssignment = &self.entries[&id];
            ActiveAssignment {
                id,
                sender: entry.facts.sender.as_ref().map(|(bot, _)| bot.clone()),
                is_asking: entry.asked_at.is_some(),
            }
        };
        self.threads.asking(thread).rev().chain(running).map(describe).collect()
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

    pub fn live_assignments_of(&self, owner: &WorkOwner) -> u32 {
        self.live_work.count(owner)
    }

    /// The unfinished trees that these tokens started or hold a turn in, and those whose turn one may be about to get.
    pub fn roots_of_tokens(&self, tokens: &BTreeSet<TokenId>) -> BTreeSet<RootId> {
        let starting = self.reserved.iter().map(|id| id.root);
        tokens.iter().flat_map(|&token| self.tokens.roots_of(token)).chain(starting).collect()
    }

    /// Whether a token started a tree that is unfinished, or holds a turn.
    pub fn token_has_work(&self, token: TokenId) -> bool {
        self.tokens.roots_of(token).next().is_some()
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
            let last_claim = self.claims.last_claim_at(id);
            BotLoad {
                id: id.clone(),
                description,
                chief: bot.chief,
                slots: Some(bot.slots),
                running: Some(running),
                queued: Some(queued),
                last_claim,
            }
        };
        policy.bots.iter().map(load).collect()
    }

    /// Whether no state remains for any assignment, as must be true once all work has ended.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
            && self.threads.is_empty()
            && self.live_work.is_empty()
            && self.deadlines.is_empty()
            && self.tokens.is_empty()
            && self.idle_waits.is_empty()
            && self.admission.is_empty()
            && self.leases.next_check().is_none()
    }
}
