//! Which requests are the same, and which of them wait on another's answer.

use std::collections::{BTreeMap, BTreeSet, HashMap, hash_map::Entry};

use wardroom_core::policy::Bot;
use wardroom_schema::{AssignmentId, RootId, ThreadId, Timestamp, chain::Digest};
use wardroom_tree::AssignmentFacts;

#[derive(Default)]
pub struct RequestMatcher {
    /// The requests that run for themselves, oldest first, with the conversation that asked.
    leaders: HashMap<Digest, BTreeMap<(Timestamp, AssignmentId), Option<ThreadId>>>,
    /// Each follower's leader. Ids sort by tree, so a range gives all that one tree follows.
    follows: BTreeMap<AssignmentId, AssignmentId>,
    followers: BTreeSet<(AssignmentId, AssignmentId)>,
}

fn sender_thread(facts: &AssignmentFacts) -> Option<ThreadId> {
    facts.sender.as_ref().map(|(_, thread)| *thread)
}

/// A request leads under both keys, since a reload may change which key its bot uses.
fn keys(facts: &AssignmentFacts) -> impl Iterator<Item = Digest> {
    facts.request_keys.iter().flat_map(|keys| [Some(keys.request), keys.with_purpose]).flatten()
}

fn whole_tree(root: RootId) -> std::ops::RangeInclusive<AssignmentId> {
    root.assignment()..=AssignmentId { root, n: u32::MAX }
}

impl RequestMatcher {
    pub fn lead(&mut self, id: AssignmentId, facts: &AssignmentFacts) {
        for key in keys(facts) {
            self.leaders.entry(key).or_default().insert((facts.created_at, id), sender_thread(facts));
        }
    }

    pub fn follow(&mut self, id: AssignmentId, leader: AssignmentId) {
        self.follows.insert(id, leader);
        self.followers.insert((leader, id));
    }

    pub fn is_following(&self, id: AssignmentId) -> bool {
        self.follows.contains_key(&id)
    }

    /// Removes a request as leader and as follower. Its own followers keep following it.
    pub fn remove(&mut self, id: AssignmentId, facts: &AssignmentFacts) {
        if let Some(leader) = self.follows.remove(&id) {
            self.followers.remove(&(leader, id));
        }
        for key in keys(facts) {
            if let Entry::Occupied(mut leaders) = self.leaders.entry(key) {
                leaders.get_mut().remove(&(facts.created_at, id));
                if leaders.get().is_empty() {
                    leaders.remove();
                }
            }
        }
    }

    pub fn followers(&self, leader: AssignmentId) -> Vec<AssignmentId> {
        let from = (leader, RootId(ulid::Ulid::nil()).assignment());
        self.followers.range(from..).take_while(|(of, _)| *of == leader).map(|(_, follower)| *follower).collect()
    }

    /// An earlier request, from another conversation and another tree, whose answer would serve this one.
    pub fn leader_for(&self, id: AssignmentId, facts: &AssignmentFacts, bot: &Bot) -> Option<AssignmentId> {
        let key = facts.request_keys.as_deref()?.for_bot(bot)?;
        let earlier = self.leaders.get(&key)?.iter().take_while(|((at, _), _)| *at <= facts.created_at);
        let mut others = earlier.filter(|(_, from)| **from != sender_thread(facts)).map(|((_, leader), _)| *leader);
        others.find(|leader| !self.reaches(leader.root, id.root))
    }

    /// Whether one tree is, or waits on, another. Two trees that each joined the other would wait for ever.
    fn reaches(&self, from: RootId, to: RootId) -> bool {
        let mut seen = BTreeSet::from([from]);
        let mut unvisited = vec![from];
        while let Some(root) = unvisited.pop() {
            unvisited.extend(
                self.follows.range(whole_tree(root)).map(|(_, leader)| leader.root).filter(|&root| seen.insert(root)),
            );
        }
        seen.contains(&to)
    }
}
