//! The state of a room's bots: their queued and running turns, and the goal run.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use wardroom_schema::{
    AssignmentId, BotId, EventId, SeatId, Text, Timestamp,
    room::{BotsView, Cue, GoalDecision, RunState, RunStep, RunView, SeatRole, TurnStanding, TurnView},
};

use super::work_state::WorkState;

/// How many hand-ins a chat room remembers, so that a late report on one is not taken for new work.
const MAX_HAND_INS_REMEMBERED: usize = 1024;
/// How long a bot's thread is relied on to hold a turn. Retention may delete an older one.
const REPLY_REMEMBERED_FOR: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bots {
    pub queue: VecDeque<Cue>,
    /// Turns that have not ended.
    pub turns: BTreeMap<AssignmentId, BotTurn>,
    /// The bots already cued in each mention chain, kept while the chain has a queued or unfinished turn.
    pub reached: BTreeMap<EventId, BTreeSet<SeatId>>,
    /// Every assignment that a bot has ever handed into the room.
    handed_in: BTreeSet<AssignmentId>,
    /// The lines whose turns were stopped.
    pub stopped_chains: BTreeSet<EventId>,
    pub run: Option<GoalRun>,
    /// In a chat room, the latest recent reply in each thread.
    last_replies: Vec<LastReply>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastReply {
    thread: ThreadKey,
    /// The turn's brief quoted the lines before this `seq`.
    pub briefed_at_seq: u32,
    pub at: Timestamp,
}

/// What decides a turn's thread: the bot's seat, the person's seat, and whether they spoke as the opener.
type ThreadKey = (SeatId, SeatId, bool);

fn thread_key(cue: &Cue) -> ThreadKey {
    (cue.seat, cue.person, cue.by_opener)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BotTurn {
    pub seat: SeatId,
    pub state: TurnStanding,
    /// `None` for work that a bot handed in.
    pub cue: Option<Cue>,
    pub began_at_seq: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GoalRun {
    pub view: RunView,
    /// The decision made in the lead's current turn.
    pub decision: Option<GoalDecision>,
    /// Every instruction so far, with the seat that it was given to.
    pub instructions: Vec<(SeatId, Text)>,
}

impl Bots {
    pub(crate) fn active_run(&self) -> Option<&GoalRun> {
        self.run.as_ref().filter(|run| run.view.state == RunState::Running)
    }

    pub(crate) fn active_run_of(&self, cue: &Cue) -> Option<&GoalRun> {
        self.active_run().filter(|run| run.view.id == cue.chain)
    }

    pub(crate) fn is_from_ended_run(&self, cue: &Cue) -> bool {
        self.run.as_ref().is_some_and(|run| run.view.id == cue.chain && run.view.state != RunState::Running)
    }

    pub fn turn_state(&self, seat: SeatId) -> Option<TurnStanding> {
        self.turns.values().filter(|turn| turn.seat == seat).map(|turn| turn.state).min()
    }

    /// Whether `id` is work that a bot handed in and that the room has not recorded yet.
    pub fn is_new_hand_in(&self, id: AssignmentId) -> bool {
        id.n > 0 && !self.handed_in.contains(&id)
    }

    /// The person whose line began this assignment's tree, while that turn lasts.
    pub fn initiator_of(&self, id: AssignmentId) -> Option<SeatId> {
        Some(self.turns.get(&id.root.assignment())?.cue.as_ref()?.person)
    }

    pub fn apply_cue(&mut self, cue: &Cue) {
        self.reached.entry(cue.chain).or_default().insert(cue.seat);
        if let Some(run) = self.run.as_mut().filter(|run| run.view.id == cue.chain) {
            run.view.turns += 1;
            run.decision = None;
            if cue.seat != run.view.lead {
                run.instructions.push((cue.seat, cue.text.clone()));
            }
        }
        self.queue.push_back(cue.clone());
    }

    pub fn apply_turn(&mut self, seat: SeatId, id: AssignmentId, state: TurnStanding, seq: u32) {
        let (cue, began_at_seq) = match self.turns.remove(&id) {
            Some(turn) => (turn.cue, turn.began_at_seq),
            None if id.n == 0 => (self.queue.pop_front(), seq),
            None => (None, seq),
        };
        if id.n > 0 {
            self.handed_in.insert(id);
        }
        if state != TurnStanding::Ended {
            self.turns.insert(id, BotTurn { seat, state, cue, began_at_seq });
        }
        self.prune_finished_chains();
    }

    /// Notes a turn that is about to end with no failure. One that is asking was cancelled, and one of an ended goal run
    /// may never have reached its bot.
    pub fn remember_reply(&mut self, id: AssignmentId, at: Timestamp) {
        let Some(turn) = self.turns.get(&id).filter(|turn| turn.state != TurnStanding::Asking) else { return };
        let Some(cue) = turn.cue.as_ref().filter(|cue| !self.is_from_ended_run(cue)) else { return };
        let reply = LastReply { thread: thread_key(cue), briefed_at_seq: turn.began_at_seq, at };
        self.last_replies.retain(|old| old.thread != reply.thread && at < old.at + REPLY_REMEMBERED_FOR);
        self.last_replies.push(reply);
    }

    /// The latest recent reply in the thread that `cue` goes to.
    pub fn last_reply(&self, cue: &Cue, now: Timestamp) -> Option<&LastReply> {
        self.last_replies.iter().find(|last| last.thread == thread_key(cue) && now < last.at + REPLY_REMEMBERED_FOR)
    }

    pub fn forget_old_hand_ins(&mut self) {
        if self.handed_in.len() > MAX_HAND_INS_REMEMBERED
            && let Some(&oldest) = self.handed_in.iter().find(|id| !self.turns.contains_key(id))
        {
            self.handed_in.remove(&oldest);
        }
    }

    /// The bots that are at work on a reply, themselves or through a teammate.
    pub fn writing(&self) -> Vec<SeatId> {
        let at_work =
            self.turns.values().filter(|turn| matches!(turn.state, TurnStanding::Running | TurnStanding::Waiting));
        BTreeSet::from_iter(at_work.map(|turn| turn.seat)).into_iter().collect()
    }

    pub fn apply_hush(&mut self, of: Option<SeatId>) {
        let cues = self.queue.iter().chain(self.turns.values().filter_map(|turn| turn.cue.as_ref()));
        self.stopped_chains.extend(cues.filter(|cue| turn_belongs_to(of, cue.seat, Some(cue))).map(|cue| cue.chain));
        self.queue.retain(|cue| !turn_belongs_to(of, cue.seat, Some(cue)));
        self.turns.retain(|_, turn| !turn_belongs_to(of, turn.seat, turn.cue.as_ref()));
        self.prune_finished_chains();
    }

    fn prune_finished_chains(&mut self) {
        let cues = self.queue.iter().chain(self.turns.values().filter_map(|turn| turn.cue.as_ref()));
        let live: BTreeSet<_> = cues.map(|cue| cue.chain).collect();
        self.reached.retain(|chain, _| live.contains(chain));
    }

    pub fn apply_run_step(&mut self, id: EventId, by: Option<SeatId>, step: &RunStep) {
        match (step.clone(), &mut self.run) {
            (RunStep::Began { goal, lead }, run) => {
                let by = by.expect("a person starts a run");
                let view = RunView { id, goal, by, lead, turns: 0, state: RunState::Running, why: None };
                *run = Some(GoalRun { view, decision: None, instructions: Vec::new() });
            }
            (RunStep::Decided(decision), Some(run)) => run.decision = Some(decision),
            (RunStep::Ended { state, why }, Some(run)) => (run.view.state, run.view.why) = (state, Some(why)),
            (_, None) => unreachable!("a run begins first"),
        }
    }

    pub fn view(&self) -> BotsView {
        let turn =
            |(&assignment_id, turn): (_, &BotTurn)| TurnView { seat: turn.seat, assignment_id, state: turn.state };
        BotsView {
            turns: self.turns.iter().map(turn).collect(),
            queue: self.queue.iter().map(|cue| cue.seat).collect(),
            run: self.run.as_ref().map(|run| run.view.clone()),
        }
    }
}

/// Whether a turn is taken by the bot `whom`, or on the authority of the person `whom`. `None` matches every turn.
pub fn turn_belongs_to(whom: Option<SeatId>, bot: SeatId, cue: Option<&Cue>) -> bool {
    whom.is_none_or(|whom| whom == bot || cue.is_some_and(|cue| cue.person == whom))
}

impl WorkState {
    /// The seated bots and their ids. A bot's seat label is its id.
    pub fn seated_bots(&self) -> impl Iterator<Item = (SeatId, BotId)> {
        let bots = self.seats.iter().filter(|(_, seat)| seat.role == SeatRole::Bot && !seat.left);
        bots.map(|(id, seat)| (*id, BotId::from(&*seat.label)))
    }

    pub(crate) fn bot_seat(&self, bot: &str) -> Option<SeatId> {
        self.seated_bots().find(|(_, name)| &**name == bot).map(|(seat, _)| seat)
    }
}
