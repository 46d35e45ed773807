//! Decides which waiting turn runs next. Every operation is a few map lookups, however many turns wait.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use wardroom_core::work_owner::WorkOwner;
use wardroom_schema::{AssignmentId, BotId, Person, Text, ThreadId, Timestamp, runtime::WaitKind};

use super::fair_queue::FairQueue;

/// Older work goes first within a thread and within a conversation.
type QueuePosition = (Timestamp, AssignmentId);

/// What a turn needs in order to run.
#[derive(Clone, Debug)]
pub struct AdmissionTicket {
    pub position: QueuePosition,
    pub bot: BotId,
    pub thread: ThreadId,
    pub owner: Arc<WorkOwner>,
    pub conversation: ThreadId,
    pub resource: Option<Text>,
    /// Whether it continues a turn that was cut.
    pub continues: bool,
}

impl AdmissionTicket {
    /// A cut turn goes first in its thread. Other work would read its half-done steps, and might take the rest itself.
    fn place_in_thread(&self) -> (Reverse<bool>, QueuePosition) {
        (Reverse(self.continues), self.position)
    }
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
    ready: BTreeSet<(Reverse<bool>, QueuePosition)>,
    busy: bool,
    /// The competing assignment, with its number in its resource's queue.
    front: Option<(AssignmentId, u64)>,
}

#[derive(Default)]
struct BotQueue {
    running: u32,
    queued: u32,
    last_served: u64,
    /// The candidates that need no resource. It also records who had the bot's turns that did need one.
    candidates: FairQueue<QueuePosition>,
    /// When a claim that named this bot last took a turn of each person's, at whichever of its bots.
    last_claimed: HashMap<Person, u64>,
}

/// Within a conversation, a resource goes to whichever turn began to wait for it first.
type ResourceWaiter = (u64, AssignmentId);

#[derive(Default)]
struct ResourceQueue {
    held: bool,
    waiters: FairQueue<ResourceWaiter>,
    /// The same waiters, for finding a bot's first once a reservation has lapsed.
    waiters_by_bot: HashMap<BotId, FairQueue<ResourceWaiter>>,
    /// When the idle resource was first reserved for each waiter. A reservation lapses if no worker comes.
    reserved_since: HashMap<AssignmentId, Duration>,
}

impl Admission {
    pub fn enqueue(&mut self, ticket: AdmissionTicket) {
        let (id, thread) = (ticket.position.1, ticket.thread);
        self.bot_queues.entry(ticket.bot.clone()).or_default().queued += 1;
        self.thread_queues.entry(thread).or_default().ready.insert(ticket.place_in_thread());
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

    /// Admits one turn for a claim on these bots, and gives it the slot, thread and resource it needs.
    ///
    /// Each bot offers its next turn. The least recently served person wins, and then the least recently served bot.
    pub fn admit(
        &mut self,
        bots: impl Iterator<Item = (BotId, u32)> + Clone,
        now: Duration,
        reservation_timeout: Duration,
    ) -> Option<AssignmentId> {
        let offers = bots.clone().filter_map(|(bot, slots)| {
            let queue = self.bot_queues.get(&bot).filter(|queue| queue.running < slots)?;
            let plain = queue.candidates.first().map(|(_, id)| id);
            let resourced =
                self.resources.values().filter_map(|resource| resource.next_for(&bot, now, reservation_timeout));
            let tickets =
                plain.into_iter().chain(resourced).map(|id| &self.waiting[&id]).filter(|ticket| ticket.bot == bot);
            let next = tickets.min_by_key(|ticket| (queue.candidates.last_served(&ticket.owner), ticket.position))?;
            let last_claimed = queue.last_claimed.get(&next.owner.person).copied().unwrap_or(0);
            Some((last_claimed, queue.last_served, next.position.1))
        });
        let (.., id) = offers.min()?;
        let ticket = self.waiting[&id].clone();
        self.hold(ticket.clone(), true);
        self.mark_served(&ticket);
        for (bot, _) in bots {
            self.bot_queues.entry(bot).or_default().last_claimed.insert(ticket.owner.person.clone(), self.counter);
        }
        Some(id)
    }

    fn mark_served(&mut self, AdmissionTicket { bot, owner, conversation, resource, .. }: &AdmissionTicket) {
        self.counter += 1;
        let queue = self.bot_queues.entry(bot.clone()).or_default();
        queue.last_served = self.counter;
        queue.candidates.mark_served(owner, *conversation, self.counter);
        if let Some(resource) = resource.as_ref().and_then(|name| self.resources.get_mut(name)) {
            for waiters in resource.queues_for(bot) {
                waiters.mark_served(owner, *conversation, self.counter);
            }
        }
    }

    /// Reserves each idle resource for its first waiter. Returns when the next reservation lapses.
    pub fn reserve_idle_resources(&mut self, now: Duration, reservation_timeout: Duration) -> Option<Duration> {
        let idle = self.resources.values_mut().filter(|resource| !resource.held);
        let lapses = idle.filter_map(|resource| {
            let (_, first) = resource.waiters.first()?;
            let since = *resource.reserved_since.entry(first).or_insert(now);
            Some(since + reservation_timeout).filter(|&lapse| lapse > now)
        });
        lapses.min()
    }

    /// What keeps a waiting assignment from starting.
    pub fn wait_reason(&self, id: AssignmentId, slots: impl Fn(&BotId) -> u32) -> Option<(WaitKind, Text)> {
        let ticket = self.waiting.get(&id)?;
        let behind = |name: &&Text| {
            let resource = self.resources.get(*name);
            resource
                .is_some_and(|resource| resource.held || resource.waiters.first().is_some_and(|(_, first)| first != id))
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
        self.thread_queues.entry(thread).or_default().ready.remove(&ticket.place_in_thread());
        self.bot_queues.entry(ticket.bot.clone()).or_default().queued -= 1;
        Some(ticket)
    }

    /// Makes the front of a thread's queue a candidate for admission, if the front has changed.
    fn refresh_front(&mut self, thread: ThreadId) {
        let queue = self.thread_queues.entry(thread).or_default();
        let wanted = if queue.busy { None } else { queue.ready.first().map(|&(_, (_, id))| id) };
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
        let AdmissionTicket { position, bot, owner, conversation, resource, .. } = &self.waiting[&id];
        let Some(name) = resource else {
            let queue = self.bot_queues.entry(bot.clone()).or_default();
            return queue.candidates.insert(owner, *conversation, *position, number);
        };
        for waiters in self.resources.entry(name.clone()).or_default().queues_for(bot) {
            waiters.insert(owner, *conversation, (number, id), number);
        }
    }

    fn remove_candidate(&mut self, (id, number): (AssignmentId, u64)) {
        let AdmissionTicket { position, bot, owner, conversation, resource, .. } = &self.waiting[&id];
        let Some(name) = resource else {
            let queue = self.bot_queues.entry(bot.clone()).or_default();
            return queue.candidates.remove(owner, *conversation, *position);
        };
        let resource = self.resources.entry(name.clone()).or_default();
        resource.reserved_since.remove(&id);
        for waiters in resource.queues_for(bot) {
            waiters.remove(owner, *conversation, (number, id));
        }
    }
}

impl ResourceQueue {
    /// The two queues that hold a bot's waiters.
    fn queues_for(&mut self, bot: &BotId) -> [&mut FairQueue<ResourceWaiter>; 2] {
        [&mut self.waiters, self.waiters_by_bot.entry(bot.clone()).or_default()]
    }

    /// The first waiter, whatever its bot, or the first of `bot` once that waiter's reservation has lapsed.
    fn next_for(&self, bot: &BotId, now: Duration, reservation_timeout: Duration) -> Option<AssignmentId> {
        if self.held {
            return None;
        }
        let (_, first) = self.waiters.first()?;
        let lapsed = self.reserved_since.get(&first).is_some_and(|since| now >= *since + reservation_timeout);
        if lapsed { self.waiters_by_bot.get(bot)?.first().map(|(_, id)| id) } else { Some(first) }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use ulid::Ulid;
    use wardroom_schema::RootId;

    use super::*;

    fn ticket(n: u128, bot: &str, person: String) -> AdmissionTicket {
        AdmissionTicket {
            position: (Timestamp(n as i64), RootId(Ulid(n)).assignment()),
            bot: bot.into(),
            thread: ThreadId(Ulid(n)),
            owner: Arc::new(WorkOwner { person: person.into(), outsider: "".into() }),
            conversation: ThreadId(Ulid(n)),
            resource: Some("desk".into()),
            continues: false,
        }
    }

    #[test]
    fn admitting_a_turn_does_not_scan_those_that_wait() {
        const WAITING: u128 = 30_000;
        let began = Instant::now();
        let mut admission = Admission::default();
        for n in 0..WAITING {
            admission.enqueue(ticket(n, "absent", format!("person {}", n % 10_000)));
        }
        admission.reserve_idle_resources(Duration::ZERO, Duration::ZERO);
        for n in WAITING..2 * WAITING {
            let next = ticket(n, "present", "ann".into());
            let id = next.position.1;
            admission.enqueue(next);
            assert_eq!(admission.admit([("present".into(), 1)].into_iter(), Duration::ZERO, Duration::ZERO), Some(id));
            admission.remove(id);
        }
        // Only a scan, of 900 million steps in all, takes this long.
        assert!(began.elapsed() < Duration::from_secs(30));
    }
}
