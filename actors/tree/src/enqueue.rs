//! Making assignments: a tree's root, and the checks on a child.

use wardroom_core::{
    outbox::{NewRoot, OutboxMessage},
    policy::Policy,
};
use wardroom_schema::{
    AssignmentId, Body, BotId, Refusal, RootId,
    runtime::{Assignee, Change, Event, Level, LevelSource, Mode, Origin, Reply, Requester, Work},
};

use super::{MAX_ITEMS_PER_TREE, Tree, TreeTransaction, level::level};

/// Work with no optional field set, at the level that the level rule gives it.
fn default_work(
    policy: &Policy,
    origin: &Origin,
    chief: Option<Level>,
    requester: Requester,
    to: Assignee,
    brief: Body,
) -> Work {
    let bot = policy.bots.get(&to.bot);
    let (level, level_source) = bot.map_or((Level::Ask, LevelSource::Own), |bot| level(bot, origin, chief));
    Work {
        parent_id: None,
        requester,
        assignee: to,
        mode: Mode::Work,
        reply: Reply::None,
        brief,
        level,
        level_source,
        done_when: None,
        reason: None,
        rework: false,
        retry_of: None,
        goal_run_id: None,
        metadata: None,
        extras: None,
        room_id: None,
        model: None,
        fork: None,
        resource: bot.and_then(|bot| bot.resource.clone()),
        workspace: bot.and_then(|bot| bot.folder.clone()),
    }
}

/// The event that begins the tree which `root` asks for.
pub fn first_event(root: NewRoot, id: RootId, policy: &Policy) -> Event {
    let NewRoot {
        origin,
        requester,
        assignee,
        brief,
        metadata,
        extras,
        mode,
        done_when,
        goal_run_id,
        room_id,
        retry_of,
        workspace,
        fork,
        model,
        ..
    } = root;
    let mut work = Work {
        mode,
        done_when,
        goal_run_id,
        metadata,
        extras,
        room_id,
        retry_of,
        fork,
        model,
        ..default_work(policy, &origin, None, requester, assignee, brief.into())
    };
    work.workspace = workspace.or(work.workspace);
    if !work.takes_turns() {
        // The runtime's name may be a bot's too, and nothing of that bot applies.
        work = Work { reply: Reply::Poll, level: Level::Ask, resource: None, workspace: None, ..work };
    }
    let change = Change::Enqueued {
        work: Box::new(work),
        origin: Some(origin),
        clocks: Some(policy.limits.clocks()),
        fan_out: false,
    };
    Event { assignment_id: id.assignment(), change }
}

impl Tree {
    pub(crate) fn next_id(&self, ahead: usize) -> AssignmentId {
        AssignmentId { root: self.id, n: (self.nodes.len() + ahead) as u32 }
    }
}

impl TreeTransaction<'_, '_> {
    /// Queues a new root in the outbox, so that its tree begins once this command is committed.
    pub(crate) fn queue_new_root(&mut self, root: NewRoot) -> RootId {
        let id = self.environment.new_root_id();
        let root = NewRoot { held: self.hold.map(|hold| hold.taken_at), ..root };
        self.draft.write([OutboxMessage::Root { id, root: Box::new(root) }.to_write()]);
        id
    }

    /// The `Requester` that an assignment appears as in the work that it hands out.
    pub(crate) fn as_requester(&self, n: u32) -> Requester {
        let work = &self.node(n).work;
        if !work.takes_turns() {
            return work.requester.clone();
        }
        let Assignee { bot, thread_id, .. } = &work.assignee;
        Requester::Bot { bot: bot.clone(), thread_id: *thread_id, chief: self.is_chief(n) }
    }

    pub(crate) fn is_chief(&self, n: u32) -> bool {
        let work = &self.node(n).work;
        work.takes_turns() && self.policy.bots.get(&work.assignee.bot).is_some_and(|bot| bot.chief)
    }

    /// Awaited work for `to`, handed out by `parent`.
    pub(crate) fn child_work(&self, parent: u32, to: Assignee, brief: Body) -> Work {
        let chief =
            self.self_and_ancestors(parent).filter(|node| self.is_chief(node.id.n)).map(|node| node.work.level).max();
        let reply = if self.node(parent).work.takes_turns() { Reply::Resume } else { Reply::Poll };
        let work = default_work(self.policy, &self.origin, chief, self.as_requester(parent), to, brief);
        Work { parent_id: Some(self.node(parent).id), reply, ..work }
    }

    /// Refuses work for a bot that is already among the ancestors. The sender itself is exempt only for a new thread.
    pub(crate) fn check_ancestors(&self, parent: u32, to: &BotId, new_thread: bool) -> Result<(), Refusal> {
        let mut chain = self.self_and_ancestors(parent).skip(usize::from(new_thread));
        if chain.any(|node| node.work.takes_turns() && node.work.assignee.bot == *to) {
            return Err(Refusal::BackToAncestor { bot: to.clone() });
        }
        Ok(())
    }

    /// Enqueues the children of one call, which count as one request.
    pub(crate) fn enqueue(&mut self, parent: u32, children: Vec<Work>) -> Result<(), Refusal> {
        if children.is_empty() {
            return Ok(());
        }
        self.check_capacity(parent, children.len())?;
        for (index, work) in children.into_iter().enumerate() {
            self.add_assignment(work, index > 0);
        }
        Ok(())
    }

    pub(crate) fn check_capacity(&self, parent: u32, children: usize) -> Result<(), Refusal> {
        let limits = &self.policy.limits;
        if self.node(parent).depth >= limits.depth {
            return Err(Refusal::TooDeep { limit: limits.depth });
        }
        if self.spent.requests >= limits.requests {
            return Err(Refusal::Budget { limit: limits.requests });
        }
        if self.nodes.len() + children > MAX_ITEMS_PER_TREE {
            return Err(Refusal::TreeFull { what: "assignments", limit: MAX_ITEMS_PER_TREE });
        }
        Ok(())
    }

    pub(crate) fn add_assignment(&mut self, work: Work, fan_out: bool) -> AssignmentId {
        let id = self.next_id(0);
        self.emit(id.n, Change::Enqueued { work: Box::new(work), origin: None, clocks: None, fan_out });
        id
    }
}
