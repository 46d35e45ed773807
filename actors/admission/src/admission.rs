//! Decides which waiting turn runs next. Every operation is a few map lookups, however many turns wait.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use wardroom_schema::{AssignmentId, BotId, Text, ThreadId, Timestamp, runtime::WaitKind};

/// Older work goes first within a thread and within a conversation.
type QueuePosition = (Timestamp, AssignmentId);

/// What a turn needs in order to run.
#[derive(Clone, Debug)]
pub struct AdmissionTicket {
    pub position: QueuePosition,
    pub bot: BotId,
    pub thread: ThreadId,
    pub conversation: ThreadId,
    pub resource: Option<Text>,
}

#[derive(Default)]
pub struct Admission {
    waiting: HashMap<AssignmentId, AdmissionTicket>,
    /// The admitted turns, and whether each holds a slot.
    /// A turn that waits on a card keeps only its thread and resource.
    holding: HashMap<AssignmentId, (AdmissionTicket, bool)>,
    thread_queues: HashMap<ThreadId, ThreadQueue>,
    bot_queues: HashMap<BotId, BotQueue>,
    resources: BTreeMap<Text, ResourceQueue>,
    counter: u64,
}

/// One thread's queue. Only its front competes for a slot or a resource, and only while the thread is free.
#[derive(Default)]
struct ThreadQueue {
    ready: BTreeSet<QueuePosition>,
    busy: bool,
    /// The competing assignment, with its number in its resource's queue.
    front: Option<(AssignmentId, u64)>,
}

/// One bot's queue. Conversations are served round-robin, so a flood in one delays another by one turn at most.
#[derive(Default)]
struct BotQueue {
    running: u32,
    queued: u32,
    last_served: u64,
    rotation: BTreeMap<u64, ThreadId>,
    conversations: HashMap<ThreadId, (u64, BTreeSet<QueuePosition>)>,
}

#[derive(Default)]
struct ResourceQueue {
    held: bool,
    queue: BTreeMap<u64, (BotId, QueuePosition)>,
    /// The waiter for which the idle resource is reserved, and since when. The reservation lapses if no worker comes.
    reserved_for: Option<(u64, Duration)>,
}

impl Admission {
    pub fn enqueue(&mut self, ticket: AdmissionTicket) {
        let (id, thread) = (ticket.position.1, ticket.thread);
        self.bot_queues.entry(ticket.bot.clone()).or_default().queued += 1;
        self.thread_queues.entry(thread).or_default().ready.insert(ticket.position);
        self.waiting.insert(id, ticket);
        self.refresh_front(thread);
    }

    /// Takes an assignment out of the queue, and frees whatever it holds.
    pub fn remove(&mut self, id: AssignmentId) {
        if let Some(thread) = self.take_out(id).map(|ticket| ticket.thread) {
            self.refresh_front(thread);
        }
    }

    pub fn hold(&mut self, ticket: AdmissionTicket, slot: bool) {
        let (id, thread) = (ticket.position.1, ticket.thread);
        self.take_out(id);
        self.bot_queues.entry(ticket.bot.clone()).or_default().running += u32::from(slot);
        self.thread_queues.entry(thread).or_default().busy = true;
        if let Some(name) = &ticket.resource {
            self.resources.entry(name.clone()).or_default().held = true;
        }
        self.holding.insert(id, (ticket, slot));
        self.refresh_front(thread);
    }

    /// Admits one turn for the least recently served of these bots, and gives it the slot,
    /// thread and resource it needs.
    pub fn admit(
        &mut self,
        bots: impl Iterator<Item = (BotId, u32)>,
        now: Duration,
        reservation_timeout: Duration,
    ) -> Option<AssignmentId> {
        let candidates = bots.filter_map(|(bot, slots)| {
            let queue = self.bot_queues.get(&bot).filter(|queue| queue.running < slots)?;
            let rotated = queue.rotation.values().next().and_then(|next| queue.conversations[next].1.first());
            let resourced =
                self.resources.values().filter_map(|resource| resource.next_for(&bot, now, reservation_timeout));
            Some((queue.last_served, rotated.copied().into_iter().chain(resourced).min()?.1))
        });
        let (_, id) = candidates.min()?;
        let ticket = self.waiting[&id].clone();
        let (bot, conversation) = (ticket.bot.clone(), ticket.conversation);
        self.hold(ticket, true);
        self.counter += 1;
        let queue = self.bot_queues.entry(bot).or_default();
        queue.last_served = self.counter;
        if let Some((rank, _)) = queue.conversations.get_mut(&conversation) {
            queue.rotation.remove(rank);
            *rank = self.counter;
            queue.rotation.insert(*rank, conversation);
        }
        Some(id)
    }

    /// Reserves each idle resource for its first waiter. Returns when the next reservation lapses.
    pub fn reserve_idle_resources(&mut self, now: Duration, reservation_timeout: Duration) -> Option<Duration> {
        let idle = self.resources.values_mut().filter(|resource| !resource.held);
        let lapses = idle.filter_map(|resource| {
            let first = *resource.queue.keys().next()?;
            let (_, since) = *resource
                .reserved_for
                .insert(resource.reserved_for.filter(|&(waiter, _)| waiter == first).unwrap_or((first, now)));
            Some(since + reservation_timeout).filter(|&lapse| lapse > now)
        });
        lapses.min()
    }

    /// What keeps a waiting assignment from starting.
    pub fn wait_reason(&self, id: AssignmentId, slots: impl Fn(&BotId) -> u32) -> Option<(WaitKind, Text)> {
        let ticket = self.waiting.get(&id)?;
        let behind = |name: &&Text| {
            let resource = self.resources.get(*name);
            resource.is_some_and(|resource| {
                resource.held || resource.queue.values().next().is_some_and(|(_, first)| first.1 != id)
            })
        };
        Some(if self.thread_queues[&ticket.thread].front.is_none_or(|(front, _)| front != id) {
            (WaitKind::Thread, ticket.thread.to_string().into())
        } else if let Some(name) = ticket.resource.as_ref().filter(behind) {
            (WaitKind::Resource, name.clone())
        } else if self.load(&ticket.bot).0 >= slots(&ticket.bot) {
            (WaitKind::Slot, (&*ticket.bot).into())
        } else {
            (WaitKind::Worker, (&*ticket.bot).into())
        })
    }

    /// How many of a bot's turns hold a slot, and how many wait.
    pub fn load(&self, bot: &BotId) -> (u32, u32) {
        self.bot_queues.get(bot).map_or((0, 0), |queue| (queue.running, queue.queued))
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.holding.is_empty() && self.thread_queues.is_empty()
    }

    fn take_out(&mut self, id: AssignmentId) -> Option<AdmissionTicket> {
        if let Some((ticket, slot)) = self.holding.remove(&id) {
            self.bot_queues.entry(ticket.bot.clone()).or_default().running -= u32::from(slot);
            self.thread_queues.entry(ticket.thread).or_default().busy = false;
            if let Some(resource) = ticket.resource.as_ref().and_then(|name| self.resources.get_mut(name)) {
                resource.held = false;
            }
            return Some(ticket);
        }
        let thread = self.waiting.get(&id)?.thread;
        if let Some(front) = self.thread_queues.entry(thread).or_default().front.take_if(|(front, _)| *front == id) {
            self.remove_candidate(front);
        }
        let ticket = self.waiting.remove(&id)?;
        self.thread_queues.entry(thread).or_default().ready.remove(&ticket.position);
        self.bot_queues.entry(ticket.bot.clone()).or_default().queued -= 1;
        Some(ticket)
    }

    /// Makes the front of a thread's queue a candidate for admission, if the front has changed.
    fn refresh_front(&mut self, thread: ThreadId) {
        let queue = self.thread_queues.entry(thread).or_default();
        let wanted = if queue.busy { None } else { queue.ready.first().map(|position| position.1) };
        if wanted != queue.front.map(|(front, _)| front) {
            self.counter += 1;
            let front = wanted.map(|id| (id, self.counter));
            if let Some(old) = std::mem::replace(&mut queue.front, front) {
                self.remove_candidate(old);
            }
            if let Some(front) = front {
                self.add_candidate(front);
            }
        }
        if !self.thread_queues[&thread].busy && wanted.is_none() {
            self.thread_queues.remove(&thread);
        }
    }

    fn add_candidate(&mut self, (id, number): (AssignmentId, u64)) {
        let ticket = &self.waiting[&id];
        if let Some(name) = &ticket.resource {
            self.resources.entry(name.clone()).or_default().queue.insert(number, (ticket.bot.clone(), ticket.position));
            return;
        }
        let queue = self.bot_queues.entry(ticket.bot.clone()).or_default();
        let (rank, fronts) =
            queue.conversations.entry(ticket.conversation).or_insert_with(|| (number, BTreeSet::new()));
        fronts.insert(ticket.position);
        queue.rotation.insert(*rank, ticket.conversation);
    }

    fn remove_candidate(&mut self, (id, number): (AssignmentId, u64)) {
        let ticket = &self.waiting[&id];
        if let Some(name) = &ticket.resource {
            self.resources.entry(name.clone()).or_default().queue.remove(&number);
            return;
        }
        let queue = self.bot_queues.entry(ticket.bot.clone()).or_default();
        let (rank, fronts) = queue.conversations.entry(ticket.conversation).or_default();
        fronts.remove(&ticket.position);
        if fronts.is_empty() {
            queue.rotation.remove(rank);
            queue.conversations.remove(&ticket.conversation);
        }
    }
}

impl ResourceQueue {
    fn next_for(&self, bot: &BotId, now: Duration, reservation_timeout: Duration) -> Option<QueuePosition> {
        if self.held {
            return None;
        }
        let first = self.queue.keys().next()?;
        let lapsed =
            self.reserved_for.is_some_and(|(waiter, since)| waiter == *first && now >= since + reservation_timeout);
        let mut eligible = self.queue.values().take(if lapsed { usize::MAX } else { 1 });
        eligible.find(|(waiter, _)| waiter == bot).map(|(_, position)| *position)
    }
}
