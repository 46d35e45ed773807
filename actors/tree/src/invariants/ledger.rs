//! An independent fold of a tree's events, which keeps only what the invariants need.

use std::collections::{BTreeSet, HashMap, HashSet};

use wardroom_core::thread;
use wardroom_schema::{
    AssignmentId, Body, BotId, ThreadId,
    runtime::{
        CardKind, CardState, Change, EffectState, Ending, Event, Mode, Outcome, Reconciled, Reply, Speaker, Status,
        Witness, Work,
    },
};

/// A request's parent, brief, `done_when`, mode, bot and thread.
/// The thread is `None` if it was opened for this request.
pub(crate) type RequestIdentity<'a> = (u32, &'a Body, Option<&'a str>, Mode, &'a BotId, Option<ThreadId>);

#[derive(Default)]
pub(crate) struct TreeLedger<'a> {
    pub accounts: Vec<AssignmentAccount<'a>>,
    pub outside: bool,
    pub requests: HashSet<RequestIdentity<'a>>,
    pub busy_threads: HashSet<ThreadId>,
    pub cards: HashMap<u32, (CardKind, CardState)>,
    /// Each effect's turn and state.
    pub effects: HashMap<u32, (u32, EffectState)>,
    pub unacknowledged: HashSet<u32>,
    pub open_waits: HashSet<u32>,
    /// The assignments that may have changed since the last commit.
    pub touched: BTreeSet<u32>,
    seq: u32,
}

pub(crate) struct AssignmentAccount<'a> {
    pub work: &'a Work,
    pub status: Status,
    pub outcome: Option<Outcome>,
    pub joined: bool,
    /// The assignment's turn, while its status is `running`.
    pub turn: Option<LedgerTurn<'a>>,
    /// How many of the assignment's turns reached a worker.
    pub runs: u32,
    /// The cut turn that the next is to continue.
    pub cut: Option<LedgerTurn<'a>>,
    pub rerun_due: bool,
    /// A turn was cut after handing out work, so the assignment is due a resume even if that work was all notices.
    pub resume_due: bool,
    pub reports: u32,
    pub result: DeliveryState,
    pub question: DeliveryState,
    pub children: Vec<u32>,
    /// How many children the assignment awaits, and how many have a result or a question posted.
    pub awaited: usize,
    pub results: usize,
    pub questions: usize,
    pub open_cards: BTreeSet<u32>,
    /// Whether an open card was decided since the assignment's last turn began.
    pub decided: bool,
    pub took_default: bool,
    pub unseen_lines: BTreeSet<u32>,
    pub running_steps: BTreeSet<u32>,
    /// The latest outward step under each key.
    pub outward_keys: HashMap<&'a str, u32>,
}

/// Where a child's result or question is on its way to the parent.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DeliveryState {
    Unwritten,
    Posted,
    Carried { turn: u32 },
}

#[derive(Clone)]
pub(crate) struct LedgerTurn<'a> {
    pub n: u32,
    /// The turn that it continues, however indirectly, or else `n`.
    pub first: u32,
    pub records_steps: bool,
    /// Whether an outward step was in flight when it stopped.
    pub was_acting: bool,
    /// Its cuts since a step last finished, but for orderly ones.
    pub idle_cuts: u32,
    pub ending: Option<Ending>,
    pub resumes: bool,
    pub is_rerun: bool,
    pub handed_out: bool,
    /// How many of the turn's effects may have happened.
    pub possible_effects: usize,
    settled: &'a [AssignmentId],
    asked: &'a [AssignmentId],
}

impl<'a> AssignmentAccount<'a> {
    fn new(work: &'a Work) -> Self {
        Self {
            work,
            status: if work.takes_turns() { Status::Queued } else { Status::Waiting },
            outcome: None,
            joined: false,
            turn: None,
            runs: 0,
            cut: None,
            rerun_due: false,
            resume_due: false,
            reports: 0,
            result: DeliveryState::Unwritten,
            question: DeliveryState::Unwritten,
            children: Vec::new(),
            awaited: 0,
            results: 0,
            questions: 0,
            open_cards: BTreeSet::new(),
            decided: false,
            took_default: false,
            unseen_lines: BTreeSet::new(),
            running_steps: BTreeSet::new(),
            outward_keys: HashMap::new(),
        }
    }

    pub(crate) fn live_turn(&self) -> Option<&LedgerTurn<'a>> {
        self.turn.as_ref().filter(|turn| turn.ending.is_none())
    }

    fn end_step(&mut self, step: u32, interrupted: bool) {
        if self.running_steps.remove(&step)
            && let Some(turn) = self.turn.as_mut().filter(|_| !interrupted)
        {
            turn.idle_cuts = 0;
        }
    }

    pub(crate) fn has_cause_to_wake(&self) -> bool {
        self.questions > 0 || (self.awaited == 0 && (self.results > 0 || self.resume_due))
    }
}

pub(crate) fn request_identity(id: AssignmentId, work: &Work) -> Option<RequestIdentity<'_>> {
    let to = &work.assignee;
    let thread = (*to != thread::opened_by(&to.bot, id)).then_some(to.thread_id);
    Some((work.parent_id?.n, &work.brief, work.done_when.as_deref(), work.mode, &to.bot, thread))
}

impl<'a> TreeLedger<'a> {
    pub(crate) fn account(&self, n: u32) -> Option<&AssignmentAccount<'a>> {
        self.accounts.get(n as usize)
    }

    pub(crate) fn parent(&self, account: &AssignmentAccount) -> Option<&AssignmentAccount<'a>> {
        self.account(account.work.parent_id?.n)
    }

    /// Applies an event to the ledger. Returns `None` if the event names something that does not exist.
    pub(crate) fn apply(&mut self, Event { assignment_id: id, change }: &'a Event) -> Option<()> {
        let n = id.n;
        self.seq += 1;
        if let Change::Enqueued { work, origin, .. } = change {
            self.outside |= origin.as_ref().is_some_and(|origin| origin.is_outside());
            return self.open_account(*id, work);
        }
        let account = self.touch(n)?;
        let reply = account.work.reply;
        match change {
            Change::Started { turn_id, steps, continues: Some(_), lines, .. } => {
                account.unseen_lines.extend(lines);
                let turn = LedgerTurn { n: turn_id.n, records_steps: *steps, ..account.cut.take()? };
                self.enter(n, Status::Running)?;
                self.occupy_thread(n, turn)?;
            }
            Change::Started { turn_id, settled, asked, steps, .. } => {
                self.start(n, turn_id.n, settled, asked, *steps)?
            }
            Change::Returned { turn_id } if account.turn.as_ref()?.first != turn_id.n => self.hold_to_continue(n)?,
            Change::Returned { .. } => {
                (account.runs, account.rerun_due) = (account.runs.checked_sub(1)?, account.turn.as_ref()?.is_rerun);
                self.requeue(n)?;
            }
            Change::TurnEnded { ending, .. } => {
                (account.turn.as_mut()?.ending, account.resume_due) = (Some(*ending), false)
            }
            Change::Waiting => {
                account.rerun_due = false;
                self.enter(n, Status::Waiting)?;
            }
            Change::Resume => self.enter(n, Status::Resume)?,
            Change::Continued { .. } | Change::Answered { .. } | Change::Unjoined => self.enter(n, Status::Queued)?,
            Change::Joined { .. } => {
                self.enter(n, Status::Waiting)?;
                self.touch(n)?.joined = true;
            }
            Change::Settled { status, outcome, .. } => self.settle(n, *status, *outcome)?,
            Change::Reported { inbox } => {
                account.reports += 1;
                self.write_item(n, *inbox);
                if *inbox && reply == Reply::Resume {
                    self.set_result_delivery(n, DeliveryState::Posted)?;
                }
            }
            Change::Parked { inbox, interrupts } => {
                self.enter(n, Status::NeedsInput)?;
                self.write_item(n, *inbox);
                if *inbox && *interrupts && reply == Reply::Resume {
                    self.set_question_delivery(n, DeliveryState::Posted)?;
                }
            }
            Change::WaitSet { wait_id, .. } => drop(self.open_waits.insert(wait_id.n)),
            Change::WaitEnded { wait_id, .. } => drop(self.open_waits.remove(&wait_id.n)),
            Change::Acknowledged { item_id } => drop(self.unacknowledged.remove(&item_id.n)),
            Change::RestartReconciled { action: Reconciled::Rerun, .. } => {
                account.rerun_due = true;
                self.requeue(n)?;
            }
            Change::RestartReconciled { action: Reconciled::AwaitChildren, .. } => {
                account.resume_due = true;
                self.enter(n, Status::Waiting)?;
            }
            Change::RestartReconciled { action: Reconciled::Continues, orderly, .. } => {
                account.turn.as_mut()?.idle_cuts += u32::from(!orderly);
                self.hold_to_continue(n)?;
            }
            Change::RestartReconciled { action: Reconciled::Kept, .. } => {}
            Change::RestartReconciled { .. } => {
                if let Some(turn) = &mut account.turn {
                    turn.ending = Some(Ending::Failed);
                }
            }
            Change::StepBegun { step_id, .. } => drop(account.running_steps.insert(step_id.n)),
            Change::StepEnded { step_id, ending } => account.end_step(step_id.n, ending.interrupted),
            Change::EffectBegun { effect_id, step, .. } => {
                account.running_steps.insert(effect_id.n);
                account.outward_keys.extend(step.as_ref().and_then(|step| Some((step.key.as_deref()?, effect_id.n))));
                let turn = account.turn.as_mut()?;
                turn.possible_effects += 1;
                let begun = (turn.first, EffectState::Begun);
                self.effects.insert(effect_id.n, begun);
            }
            Change::EffectSettled { effect_id, state, by, .. } => {
                account.end_step(effect_id.n, *by == Witness::Runtime);
                if let Some(turn) = &mut account.turn {
                    turn.was_acting |= *by == Witness::Runtime;
                }
                let effect = self.effects.get_mut(&effect_id.n)?;
                let effect_turn = effect.0;
                let ruled_out = effect.1 != EffectState::Refused && *state == EffectState::Refused;
                effect.1 = *state;
                let AssignmentAccount { turn, cut, .. } = self.touch(n)?;
                if let Some(turn) = turn.as_mut().or(cut.as_mut()).filter(|turn| turn.first == effect_turn && ruled_out)
                {
                    turn.possible_effects -= 1;
                }
            }
            Change::CardRaised { card_id, card, state, .. } => {
                account.open_cards.insert(card_id.n);
                self.cards.insert(card_id.n, (card.kind, *state));
            }
            Change::CardDecided { card_id, by, .. } => {
                account.took_default |= *by == Speaker::Default;
                account.decided |= account.open_cards.remove(&card_id.n);
                self.cards.get_mut(&card_id.n)?.1 = CardState::Answered;
            }
            Change::CardClosed { card_id, state } => {
                account.open_cards.remove(&card_id.n);
                self.cards.get_mut(&card_id.n)?.1 = *state;
            }
            Change::Steered { line, .. } => drop(account.unseen_lines.insert(*line)),
            Change::LinesSeen { lines } => account.unseen_lines.retain(|line| !lines.contains(line)),
            Change::LineForwarded { line, .. } => drop(account.unseen_lines.remove(line)),
            Change::Enqueued { .. }
            | Change::HeldUp { .. }
            | Change::Stalled { .. }
            | Change::Reminded
            | Change::Used { .. }
            | Change::Observed { .. }
            | Change::ResourceSelected { .. }
            | Change::ThreadClosed { .. }
            | Change::ClocksChanged { .. }
            | Change::Downtime { .. }
            | Change::Held { .. }
            | Change::Released => {}
        }
        Some(())
    }

    fn open_account(&mut self, id: AssignmentId, work: &'a Work) -> Option<()> {
        if id.n as usize != self.accounts.len() {
            return None;
        }
        if let Some(parent) = work.parent_id {
            let parent = self.touch(parent.n)?;
            parent.children.push(id.n);
            parent.awaited += usize::from(work.is_awaited());
            if let Some(turn) = &mut parent.turn {
                turn.handed_out = true;
            }
        }
        self.requests.extend(request_identity(id, work));
        self.accounts.push(AssignmentAccount::new(work));
        self.touch(id.n).map(drop)
    }

    fn start(
        &mut self,
        n: u32,
        turn: u32,
        settled: &'a [AssignmentId],
        asked: &'a [AssignmentId],
        records_steps: bool,
    ) -> Option<()> {
        let resumes = self.account(n)?.status == Status::Resume;
        self.enter(n, Status::Running)?;
        let account = self.touch(n)?;
        let is_rerun = std::mem::take(&mut account.rerun_due);
        (account.runs, account.decided) = (account.runs + 1, false);
        let started = LedgerTurn {
            n: turn,
            first: turn,
            records_steps,
            was_acting: false,
            idle_cuts: 0,
            ending: None,
            resumes,
            is_rerun,
            handed_out: false,
            possible_effects: 0,
            settled,
            asked,
        };
        self.occupy_thread(n, started)?;
        settled.iter().try_for_each(|child| self.set_result_delivery(child.n, DeliveryState::Carried { turn }))?;
        asked.iter().try_for_each(|child| self.set_question_delivery(child.n, DeliveryState::Carried { turn }))
    }

    fn occupy_thread(&mut self, n: u32, turn: LedgerTurn<'a>) -> Option<()> {
        let account = self.touch(n)?;
        account.turn = Some(turn);
        let thread = account.work.assignee.thread_id;
        self.busy_threads.insert(thread);
        Some(())
    }

    /// Queues an assignment again, and leaves with its turn all that was delivered to it.
    fn hold_to_continue(&mut self, n: u32) -> Option<()> {
        let turn = self.account(n)?.turn.clone();
        self.enter(n, Status::Queued)?;
        self.touch(n)?.cut = turn;
        Some(())
    }

    /// Undoes the deliveries to a turn that never ran or is to be rerun, and queues its assignment again.
    fn requeue(&mut self, n: u32) -> Option<()> {
        let &LedgerTurn { first: turn, resumes, settled, asked, .. } = self.account(n)?.turn.as_ref()?;
        settled.iter().try_for_each(|child| self.set_result_delivery(child.n, DeliveryState::Posted))?;
        for child in asked {
            if self.account(child.n)?.question == (DeliveryState::Carried { turn }) {
                self.set_question_delivery(child.n, DeliveryState::Posted)?;
            }
        }
        self.enter(n, if resumes { Status::Resume } else { Status::Queued })
    }

    fn settle(&mut self, n: u32, status: Status, outcome: Outcome) -> Option<()> {
        self.enter(n, status)?;
        let account = self.touch(n)?;
        let work = account.work;
        account.cut = None;
        let children = std::mem::take(&mut account.children);
        if account.outcome.replace(outcome).is_none() && work.is_awaited() {
            self.touch(work.parent_id?.n)?.awaited -= 1;
        }
        self.touched.extend(children);
        Some(())
    }

    fn enter(&mut self, n: u32, status: Status) -> Option<()> {
        let account = self.touch(n)?;
        (account.status, account.joined) = (status, false);
        let thread = account.work.assignee.thread_id;
        if let Some(turn) = account.turn.take() {
            self.busy_threads.remove(&thread);
            self.touched.extend(turn.asked.iter().map(|child| child.n));
        }
        self.set_question_delivery(n, DeliveryState::Unwritten)
    }

    fn write_item(&mut self, n: u32, inbox: bool) {
        if inbox && self.accounts[n as usize].work.reply == Reply::Poll {
            self.unacknowledged.insert(self.seq);
        }
    }

    fn set_result_delivery(&mut self, n: u32, to: DeliveryState) -> Option<()> {
        let from = std::mem::replace(&mut self.touch(n)?.result, to);
        self.recount(n, from, to, |parent| &mut parent.results)
    }

    fn set_question_delivery(&mut self, n: u32, to: DeliveryState) -> Option<()> {
        let from = std::mem::replace(&mut self.touch(n)?.question, to);
        self.recount(n, from, to, |parent| &mut parent.questions)
    }

    fn recount(
        &mut self,
        n: u32,
        from: DeliveryState,
        to: DeliveryState,
        posted: for<'b> fn(&'b mut AssignmentAccount) -> &'b mut usize,
    ) -> Option<()> {
        if from != to {
            let posted = posted(self.touch(self.account(n)?.work.parent_id?.n)?);
            *posted = *posted + usize::from(to == DeliveryState::Posted) - usize::from(from == DeliveryState::Posted);
        }
        Some(())
    }

    fn touch(&mut self, n: u32) -> Option<&mut AssignmentAccount<'a>> {
        self.touched.insert(n);
        self.accounts.get_mut(n as usize)
    }
}
