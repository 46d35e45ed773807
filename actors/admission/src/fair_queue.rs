//! A queue that is fair across people, then across a person and their outsiders, and then across conversations.
//!
//! Each `now` below is a reading of the caller's counter. It starts above 0, and no two calls pass the same one.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::Hash,
};

use wardroom_core::work_owner::WorkOwner;
use wardroom_schema::{Person, Text, ThreadId};

/// Within a conversation, the least `T` goes first.
pub struct FairQueue<T> {
    people: Rotation<Person, Rotation<Text, Conversations<T>>>,
}

impl<T> Default for FairQueue<T> {
    fn default() -> Self {
        Self { people: Rotation::default() }
    }
}

impl<T: Ord + Copy> FairQueue<T> {
    pub fn insert(&mut self, owner: &WorkOwner, conversation: ThreadId, item: T, now: u64) {
        self.people.join(&owner.person, now).join(&owner.outsider, now).insert(conversation, item, now);
    }

    pub fn remove(&mut self, owner: &WorkOwner, conversation: ThreadId, item: T) {
        let outsiders = self.people.queue_of(&owner.person);
        let conversations = outsiders.queue_of(&owner.outsider);
        conversations.remove(conversation, item);
        if conversations.first().is_none() {
            outsiders.leave(&owner.outsider);
        }
        if outsiders.first().is_none() {
            self.people.leave(&owner.person);
        }
    }

    pub fn first(&self) -> Option<T> {
        self.people.first()?.first()?.first()
    }

    /// Sends the person, the outsider and the conversation each behind the others of their kind.
    pub fn mark_served(&mut self, owner: &WorkOwner, conversation: ThreadId, now: u64) {
        self.people.mark_served(&owner.person, now).mark_served(&owner.outsider, now).mark_served(conversation, now);
    }

    /// When the owner's person, and the owner itself, were last served. 0 stands for never.
    pub fn last_served(&self, owner: &WorkOwner) -> (u64, u64) {
        let Some(person) = self.people.members.get(&owner.person) else { return (0, 0) };
        (person.last_served, person.queue.members.get(&owner.outsider).map_or(0, |outsider| outsider.last_served))
    }
}

/// The member that was served longest ago goes first, so a newcomer waits behind nobody who has had a turn.
///
/// A member is remembered after it leaves. Otherwise two that kept coming back as newcomers would starve a third.
struct Rotation<K, Q> {
    members: HashMap<K, RotationMember<Q>>,
    /// The waiting members, by when each was last served and then by when it joined.
    order: BTreeMap<(u64, u64), K>,
}

#[derive(Default)]
struct RotationMember<Q> {
    last_served: u64,
    waiting_since: Option<u64>,
    queue: Q,
}

impl<K, Q> Default for Rotation<K, Q> {
    fn default() -> Self {
        Self { members: HashMap::new(), order: BTreeMap::new() }
    }
}

impl<K: Clone + Eq + Hash, Q: Default> Rotation<K, Q> {
    fn queue_of(&mut self, key: &K) -> &mut Q {
        &mut self.members.entry(key.clone()).or_default().queue
    }

    fn join(&mut self, key: &K, now: u64) -> &mut Q {
        let member = self.members.entry(key.clone()).or_default();
        if member.waiting_since.is_none() {
            member.waiting_since = Some(now);
            self.order.insert((member.last_served, now), key.clone());
        }
        &mut member.queue
    }

    fn leave(&mut self, key: &K) {
        if let Some(member) = self.members.get_mut(key)
            && let Some(since) = member.waiting_since.take()
        {
            self.order.remove(&(member.last_served, since));
        }
    }

    fn mark_served(&mut self, key: &K, now: u64) -> &mut Q {
        let member = self.members.entry(key.clone()).or_default();
        if let Some(since) = member.waiting_since {
            self.order.remove(&(member.last_served, since));
            self.order.insert((now, since), key.clone());
        }
        member.last_served = now;
        &mut member.queue
    }

    fn first(&self) -> Option<&Q> {
        self.order.values().next().map(|key| &self.members[key].queue)
    }
}

/// Round-robin. Conversations are unbounded in number, so one is forgotten when it leaves, and joins at the back.
struct Conversations<T> {
    order: BTreeMap<u64, ThreadId>,
    /// Each conversation's key in `order`, and its items.
    waiting: HashMap<ThreadId, (u64, BTreeSet<T>)>,
}

impl<T> Default for Conversations<T> {
    fn default() -> Self {
        Self { order: BTreeMap::new(), waiting: HashMap::new() }
    }
}

impl<T: Ord + Copy> Conversations<T> {
    fn insert(&mut self, conversation: ThreadId, item: T, now: u64) {
        let (rank, items) = self.waiting.entry(conversation).or_insert_with(|| (now, BTreeSet::new()));
        items.insert(item);
        self.order.insert(*rank, conversation);
    }

    fn remove(&mut self, conversation: ThreadId, item: T) {
        let Some((rank, items)) = self.waiting.get_mut(&conversation) else { return };
        items.remove(&item);
        if items.is_empty() {
            self.order.remove(rank);
            self.waiting.remove(&conversation);
        }
        if self.waiting.is_empty() {
            // The owner's entry stays, and must not keep the table of its largest backlog.
            self.waiting.shrink_to_fit();
        }
    }

    fn mark_served(&mut self, conversation: ThreadId, now: u64) {
        if let Some((rank, _)) = self.waiting.get_mut(&conversation) {
            self.order.remove(rank);
            *rank = now;
            self.order.insert(now, conversation);
        }
    }

    fn first(&self) -> Option<T> {
        self.waiting[self.order.values().next()?].1.first().copied()
    }
}
