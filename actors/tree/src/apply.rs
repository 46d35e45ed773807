//! How each event changes a tree. An event changes the phase of its own assignment and of no other.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use wardroom_schema::{
    AssignmentId, Body, CardId, Text, Timestamp, TurnId,
    chain::Logged,
    runtime::{
        Card, CardState, Change, CutCause, Decision, Effect, EffectState, Ending, Event, ItemKind, Outcome, Reconciled,
        Reply, RestartNote, Speaker, TurnKind, Until, Wait, WaitState, Work,
    },
};

use super::{
    BudgetUsage, Execution, InboxEntry, LineState, Node, Phase, RaisedCard, RestoreHold, SentLine, StoredWait, Tree,
    TurnInputs, TurnState, changes::concerns_whole_tree,
};

fn numbers(ids: &[AssignmentId]) -> Vec<u32> {
    ids.iter().map(|id| id.n).collect()
}

fn speaker_label(by: &Speaker) -> Text {
    if by.is_person() { "person" } else { by.name() }.into()
}

impl Tree {
    pub(crate) fn apply_event(&mut self, logged: &Logged<Event>) {
        let n = logged.event.assignment_id.n;
        let at = logged.at;
        (self.seq, self.last_event_at) = (logged.seq, at);
        let paused = self.nodes.get(n as usize).is_some_and(Node::pauses_window);
        let deadline = self.deadline_key(n);
        let change = &logged.event.change;
        self.apply_change(n, at, change);
        if let Some(usage) = change.usage() {
            self.node_mut(n).usage.get_or_insert_default().add(usage);
            self.usage.get_or_insert_default().add(usage);
        }
        self.note_moment(n, at, change);
        self.note_change(n, change);
        if concerns_whole_tree(change) {
            self.index_deadlines();
        } else {
            self.reindex_deadline(n, deadline);
        }
        match (paused, self.node(n).pauses_window()) {
            (false, true) => self.pause_stall_window(at),
            (true, false) => self.resume_stall_window(at),
            (true, true) | (false, false) => {}
        }
    }

    fn apply_change(&mut self, n: u32, at: Timestamp, change: &Change) {
        match change {
            Change::Enqueued { work, fan_out, .. } => self.apply_enqueued(n, at, work, *fan_out),
            Change::HeldUp { on, id } => {
                let node = self.node_mut(n);
                if node.waits_for_missing_bot() {
                    node.queued_from = at;
                }
                node.held_up = Some((*on, id.clone()));
            }
            Change::Started { turn_id, worker, steps, continues: Some(cut), lines, .. } => {
                let cut_turn = self.turn(cut.n);
                let execution = Execution {
                    seq: self.seq,
                    state: TurnState::Live,
                    worker: *worker,
                    resource: self.node(n).resource.clone(),
                    records_steps: *steps,
                    continues: cut_turn.continues.or(Some(cut.n)),
                    ..cut_turn.clone()
                };
                self.apply_continued(turn_id.n, at, execution, lines);
            }
            Change::Started { turn_id, turn_kind, worker, settled, asked, withheld, steps, .. } => {
                let execution = Execution {
                    node: n,
                    seq: self.seq,
                    kind: *turn_kind,
                    state: TurnState::Live,
                    worker: *worker,
                    resource: self.node(n).resource.clone(),
                    inputs: TurnInputs::default(),
                    settled: numbers(settled),
                    asked: numbers(asked),
                    withheld: numbers(withheld),
                    children: Vec::new(),
                    effects: Vec::new(),
                    decided: Vec::new(),
                    final_text: None,
                    failed: false,
                    records_steps: *steps,
                    running_steps: BTreeSet::new(),
                    seen_lines: Vec::new(),
                    continues: None,
                    was_cut_since_progress: false,
                    was_kept_through_orderly_stop: false,
                };
                self.apply_started(turn_id.n, at, execution);
            }
            Change::Returned { turn_id } => self.apply_returned(turn_id.n, at),
            Change::TurnEnded { turn_id, ending, text, evidence } => {
                let turn = self.turn_mut(turn_id.n);
                (turn.state, turn.final_text, turn.failed) =
                    (TurnState::Ended, text.clone(), *ending == Ending::Failed);
                if let Some(evidence) = evidence {
                    self.node_mut(n).evidence.get_or_insert_default().add(evidence);
                }
                if *ending == Ending::Failed {
                    self.pass_on_decisions(n);
                    self.carry_over_inputs(turn_id.n);
                }
                self.node_mut(n).next_inputs.unfinished =
                    matches!(ending, Ending::Failed | Ending::Continue).then_some(turn_id.n);
                if *ending == Ending::Completed {
                    self.record_progress(at);
                }
            }
            Change::Waiting => {
                self.enter_phase(n, at, Phase::Waiting);
                let node = self.node_mut(n);
                (node.guard, node.next_inputs.rerun) = (None, false);
            }
            Change::Resume => self.enter_phase(n, at, Phase::Resume),
            Change::Continued { guard } => {
                let final_text = self.node(n).turn().and_then(|turn| self.turn(turn).final_text.clone());
                self.enter_phase(n, at, Phase::Queued);
                let node = self.node_mut(n);
                (node.guard, node.next_inputs.continued) = (Some(guard.clone()), Some(final_text.unwrap_or_default()));
            }
            Change::Settled { outcome, detail, result, .. } => {
                self.enter_phase(
                    n,
                    at,
                    Phase::Ended { outcome: *outcome, detail: detail.clone(), result: result.clone() },
                );
                let node = self.node_mut(n);
                (node.guard, node.continues) = (None, None);
                self.live.remove(&n);
                if let Some(parent) = self.parent_mut(n) {
                    parent.awaiting.remove(&n);
                }
                // Running out of budget is not progress, since progress resets the budget.
                if *outcome != Outcome::Budget {
                    self.record_progress(at);
                }
            }
            Change::Reported { inbox: true } => self.post_to_requester(n, at, ItemKind::Result),
            Change::Acknowledged { item_id } => drop(self.inbox.remove(&item_id.n)),
            Change::RestartReconciled { cause, action, orderly, .. } => {
                self.apply_reconciled(n, at, *cause, *action, *orderly)
            }

            Change::StepBegun { step_id, name, opening } => {
                self.apply_step_begun(n, at, (*step_id, name), Body::default(), Some(opening))
            }
            Change::StepEnded { step_id, ending } => self.apply_step_ended(step_id.n, at, ending),
            Change::EffectBegun { effect_id, label, args, action, step } => {
                self.apply_step_begun(n, at, ((*effect_id).into(), label), args.clone(), step.as_deref());
                self.long_actions.extend(action.map(|action| (effect_id.n, action)));
                let turn = self.node(n).turn().expect("an effect begins in a turn");
                self.effects.push(Effect {
                    id: *effect_id,
                    root_id: self.id,
                    assignment_id: self.node(n).id,
                    turn_id: TurnId { root: self.id, n: turn },
                    bot: self.node(n).work.assignee.bot.clone(),
                    label: label.clone(),
                    args: args.clone(),
                    state: EffectState::Begun,
                    begun_at: at,
                    settled_at: None,
                    settled_by: None,
                    why: None,
                });
                self.turn_mut(turn).effects.push(effect_id.n);
                self.node_mut(n).effects.push(effect_id.n);
            }
            Change::EffectSettled { effect_id, state, by, why, step } => {
                self.apply_outward_step_ended(effect_id.n, at, (*state, *by), step.as_deref());
                let index = self.effect_index(effect_id.n).expect("the effect was begun");
                let effect = &mut self.effects[index];
                (effect.state, effect.settled_at, effect.settled_by, effect.why) =
                    (*state, Some(at), Some(*by), why.clone());
            }

            Change::CardRaised { card_id, card, state, typed, person_only, for_approvers } => {
                let node = self.node(n);
                let card = Card {
                    id: *card_id,
                    kind: card.kind,
                    title: card.title.clone(),
                    args: card.args.clone(),
                    choices: card.choices.clone(),
                    tool_call: card.tool_call.clone(),
                    state: *state,
                    person_only: *person_only,
                    for_approvers: *for_approvers,
                    context: for_approvers.then(|| self.card_context(n).into()),
                    root_id: self.id,
                    assignment_id: node.id,
                    bot: node.work.assignee.bot.clone(),
                    thread_id: node.work.assignee.thread_id,
                    person: self.origin.person.clone(),
                    raised_at: at,
                    reminded_at: None,
                    decided_by: None,
                    decision: None,
                };
                let steps_before = self.steps.len() as u32;
                self.cards.push(RaisedCard {
                    card,
                    asked_in_text: *typed,
                    answer_extras: None,
                    steps_before,
                    downtime: Duration::ZERO,
                });
                self.node_mut(n).open_cards.push(card_id.n);
                // A turn that ends on a new question no longer needs the decisions on cards that it raised while
                // running.
                if let Some(turn) = self.node(n).turn().filter(|&turn| self.turn(turn).state == TurnState::Ended) {
                    self.turn_mut(turn).decided.clear();
                }
            }
            Change::CardDecided { card_id, by, decision, extras } => {
                self.cards[card_id.n as usize - 1].answer_extras.clone_from(extras);
                self.apply_card_decided(n, *card_id, by, decision);
            }
            Change::CardClosed { card_id, state } => self.close_card(n, *card_id, *state),
            Change::Parked { inbox, interrupts } => {
                self.pass_on_decisions(n);
                self.enter_phase(n, at, Phase::Parked { interrupts: *interrupts });
                self.node_mut(n).guard = None;
                if *inbox {
                    self.post_to_requester(n, at, ItemKind::Question);
                }
            }
            Change::Reminded => {
                for card in self.node(n).open_cards.clone() {
                    let raised = &mut self.cards[card as usize - 1];
                    (raised.card.reminded_at, raised.downtime) = (Some(at), Duration::ZERO);
                }
            }
            Change::Answered { text, .. } => {
                self.enter_phase(n, at, Phase::Queued);
                let next = &mut self.node_mut(n).next_inputs;
                (next.answered, next.answer) = (true, Some(text.clone()).filter(|text| !text.is_empty()));
            }

            Change::Steered { line, sent } => {
                self.lines.push(SentLine {
                    line: (**sent).clone(),
                    state: LineState::Unseen,
                    seen_at: None,
                    forwarded_to: None,
                });
                self.node_mut(n).lines.push(*line);
            }
            Change::LinesSeen { lines } => {
                for &line in lines {
                    let sent = &mut self.lines[line as usize - 1];
                    (sent.state, sent.seen_at) = (LineState::Seen, sent.seen_at.or(Some(at)));
                }
                if let Some(turn) = self.node(n).turn() {
                    self.turn_mut(turn).seen_lines.extend(lines);
                }
            }
            Change::LineForwarded { line, to } => {
                let sent = &mut self.lines[*line as usize - 1];
                (sent.state, sent.forwarded_to) = (LineState::Forwarded, *to);
            }

            Change::WaitSet { wait_id, until, deadline, note, request } => {
                let node = self.node(n);
                let wait = Wait {
                    id: *wait_id,
                    assignment_id: node.id,
                    thread_id: node.work.assignee.thread_id,
                    until: until.clone(),
                    note: note.clone(),
                    set_at: at,
                    deadline: *deadline,
                    state: WaitState::Open,
                };
                let turn = node.turn().expect("a wait is set in a turn");
                self.waits.push(StoredWait { wait, turn, request: *request });
            }
            Change::WaitEnded { wait_id, state, .. } => self.waits[wait_id.n as usize - 1].wait.state = *state,

            Change::Joined { leader } => {
                self.enter_phase(n, at, Phase::Joined { leader: *leader });
                self.node_mut(n).has_joined = true;
            }
            Change::Unjoined => self.enter_phase(n, at, Phase::Queued),
            Change::Observed { evidence } => self.node_mut(n).evidence.get_or_insert_default().add(evidence),
            Change::ResourceSelected { resource } => self.node_mut(n).resource = Some(resource.clone()),
            Change::ClocksChanged { clocks } => self.clocks = *clocks,
            Change::Downtime { length } => self.extend_windows(length.0),
            Change::Held { taken_at } => self.hold = Some(RestoreHold { since: at, taken_at: *taken_at }),
            Change::Released => {
                self.hold = None;
                for n in self.live.clone() {
                    self.restart_windows(n, at);
                }
            }
            Change::Stalled { .. }
            | Change::Used { .. }
            | Change::Reported { inbox: false }
            | Change::ThreadClosed { .. } => {}
        }
    }

    fn apply_enqueued(&mut self, n: u32, at: Timestamp, work: &Work, fan_out: bool) {
        assert_eq!(n as usize, self.nodes.len(), "assignments are numbered in order");
        let parent = work.parent_id.map(|parent| self.node(parent.n));
        let parent_turn = parent.and_then(Node::turn).filter(|&turn| self.turn(turn).state == TurnState::Live);
        self.nodes.push(Node {
            id: AssignmentId { root: self.id, n },
            work: work.clone(),
            depth: parent.map_or(0, |parent| parent.depth + 1),
            created_at: at,
            parent_turn,
            phase: if work.takes_turns() { Phase::Queued } else { Phase::Waiting },
            since: at,
            queued_from: at,
            held_up: None,
            has_joined: false,
            children: Vec::new(),
            awaiting: BTreeSet::new(),
            unread: BTreeSet::new(),
            asking: BTreeSet::new(),
            next_inputs: TurnInputs::default(),
            continues: None,
            executions: 0,
            first_turn_at: None,
            restarts: 0,
            restart: None,
            guard: None,
            evidence: None,
            usage: None,
            answered_by: None,
            resource: work.resource.clone(),
            open_cards: Vec::new(),
            effects: Vec::new(),
            step_keys: BTreeMap::new(),
            passage: None,
            lines: Vec::new(),
            moments: Vec::with_capacity(2),
        });
        self.live.insert(n);
        if let Some(parent) = self.parent_mut(n) {
            parent.children.push(n);
            parent.awaiting.extend(work.is_awaited().then_some(n));
            self.spent.requests += u32::from(!fan_out);
        }
        if let Some(turn) = parent_turn {
            self.turn_mut(turn).children.push(n);
        }
    }

    fn apply_started(&mut self, turn: u32, at: Timestamp, mut execution: Execution) {
        assert_eq!(turn as usize, self.turns.len() + 1, "turns are numbered in order");
        let n = execution.node;
        let node = self.node_mut(n);
        node.executions += 1;
        node.first_turn_at.get_or_insert(at);
        execution.inputs = node.inputs_of(execution.kind);
        node.next_inputs = if execution.kind == TurnKind::Resume && !node.awaiting.is_empty() {
            TurnInputs {
                cut: node.next_inputs.cut,
                cut_children: std::mem::take(&mut node.next_inputs.cut_children),
                ..TurnInputs::default()
            }
        } else {
            TurnInputs::default()
        };
        for child in &execution.settled {
            node.unread.remove(child);
        }
        for child in &execution.asked {
            node.asking.remove(child);
        }
        self.spent.executions += 1;
        self.spent.wakes += u32::from(execution.kind == TurnKind::Resume);
        self.stall_window.from.get_or_insert(at);
        self.turns.push(execution);
        self.enter_phase(n, at, Phase::Running { turn });
    }

    /// Starts a turn in a cut turn's place. It counts against no budget, and `lines` are unseen again.
    fn apply_continued(&mut self, turn: u32, at: Timestamp, mut execution: Execution, lines: &[u32]) {
        assert_eq!(turn as usize, self.turns.len() + 1, "turns are numbered in order");
        let n = execution.node;
        for &child in &execution.children {
            self.node_mut(child).parent_turn = Some(turn);
        }
        for &line in lines {
            self.lines[line as usize - 1].state = LineState::Unseen;
        }
        execution.seen_lines.retain(|line| !lines.contains(line));
        self.turns.push(execution);
        self.node_mut(n).continues = None;
        self.enter_phase(n, at, Phase::Running { turn });
    }

    fn queue_to_continue(&mut self, turn: u32, at: Timestamp) {
        let n = self.turn(turn).node;
        self.enter_phase(n, at, Phase::Queued);
        self.node_mut(n).continues = Some(turn);
    }

    fn apply_returned(&mut self, turn: u32, at: Timestamp) {
        let Execution { node: n, kind, continues, .. } = *self.turn(turn);
        if continues.is_some() {
            self.queue_to_continue(turn, at);
            self.turn_mut(turn).state = TurnState::Returned;
            return;
        }
        let queued_from = self.node(n).queued_from;
        self.requeue(turn, at);
        self.turn_mut(turn).state = TurnState::Returned;
        let node = self.node_mut(n);
        (node.executions, node.queued_from) = (node.executions - 1, queued_from);
        self.spent.executions = self.spent.executions.saturating_sub(1);
        self.spent.wakes = self.spent.wakes.saturating_sub(u32::from(kind == TurnKind::Resume));
        if self.turns.iter().all(|turn| turn.state == TurnState::Returned) {
            self.stall_window.from = None;
        }
    }

    /// Restores a turn's inputs to its assignment and queues it again, for the replacement turn.
    fn requeue(&mut self, turn: u32, at: Timestamp) {
        let Execution { node: n, kind, mut inputs, settled, mut asked, .. } = self.turn(turn).clone();
        asked.retain(|&child| matches!(self.node(child).phase, Phase::Parked { interrupts: true }));
        let node = self.node_mut(n);
        inputs.cut = inputs.cut.or(node.next_inputs.cut);
        inputs.cut_children.append(&mut node.next_inputs.cut_children);
        inputs.decided.append(&mut node.next_inputs.decided);
        node.next_inputs = inputs;
        node.unread.extend(settled);
        node.asking.extend(asked);
        self.enter_phase(n, at, if kind == TurnKind::Resume { Phase::Resume } else { Phase::Queued });
    }

    /// Passes a turn's inputs on to the next turn.
    /// A turn that handed out work and was then cut or failed may not have used them.
    fn carry_over_inputs(&mut self, turn: u32) {
        let Execution { node: n, mut inputs, settled, .. } = self.turn(turn).clone();
        let next = &mut self.node_mut(n).next_inputs;
        inputs.decided.retain(|card| !next.decided.contains(card));
        next.decided.splice(..0, inputs.decided);
        next.cut_children.splice(..0, inputs.cut_children);
        next.answer = next.answer.take().or(inputs.answer);
        next.repeated_results = [inputs.repeated_results, settled].concat();
        next.takes_over = true;
    }

    fn extend_windows(&mut self, downtime: Duration) {
        for &n in &self.live {
            let node = &mut self.nodes[n as usize];
            node.queued_from = node.queued_from + downtime;
            for &card in &node.open_cards {
                self.cards[card as usize - 1].downtime += downtime;
            }
        }
        // A wait for a fixed time is not a timeout, so its deadline does not move.
        for StoredWait { wait, .. } in &mut self.waits {
            if wait.state == WaitState::Open && wait.until != Until::Time {
                wait.deadline = wait.deadline + downtime;
            }
        }
        // A paused stall window is extended by the whole pause when the pause ends.
        if self.stall_window.pausers == 0 {
            self.stall_window.from = self.stall_window.from.map(|from| from + downtime);
        }
    }

    /// Restarts the queue and stall windows, because neither downtime nor a restore hold counts against them.
    fn restart_windows(&mut self, n: u32, at: Timestamp) {
        self.node_mut(n).queued_from = at;
        self.stall_window.from = self.stall_window.from.map(|_| at);
        self.stall_window.paused_at = at;
    }

    fn apply_reconciled(&mut self, n: u32, at: Timestamp, cause: CutCause, action: Reconciled, orderly: bool) {
        if cause == CutCause::Restart {
            self.restart_windows(n, at);
        }
        let Some(turn) = self.node(n).turn() else { return };
        if action == Reconciled::Kept {
            self.turn_mut(turn).was_kept_through_orderly_stop = orderly;
            return;
        }
        self.turn_mut(turn).state = TurnState::Stale;
        if action != Reconciled::Continues {
            self.pass_on_decisions(n);
        }
        match action {
            // Nothing is lost or repeated, so its requester need not hear of it.
            Reconciled::Continues => {
                self.turn_mut(turn).was_cut_since_progress |= !orderly;
                self.node_mut(n).restart.get_or_insert(RestartNote::Continued);
                return self.queue_to_continue(turn, at);
            }
            Reconciled::Rerun => {
                self.requeue(turn, at);
                let node = self.node_mut(n);
                (node.restarts, node.restart, node.next_inputs.rerun) =
                    (node.restarts + 1, Some(RestartNote::Rerun), true);
            }
            Reconciled::AwaitChildren => {
                self.carry_over_inputs(turn);
                self.enter_phase(n, at, Phase::Waiting);
                let node = self.node_mut(n);
                (node.restart, node.next_inputs.cut, node.guard) = (Some(RestartNote::Cut), Some(turn), None);
            }
            Reconciled::Kept | Reconciled::ActedOutward | Reconciled::CutTwice | Reconciled::RunEnded => {}
        }
        if self.node(n).work.reply == Reply::Resume
            && let Some(parent) = self.parent_mut(n).filter(|parent| parent.is_live())
        {
            parent.restart.get_or_insert(RestartNote::Teammates);
            if !parent.next_inputs.cut_children.contains(&n) {
                parent.next_inputs.cut_children.push(n);
            }
        }
    }

    fn apply_card_decided(&mut self, n: u32, id: CardId, by: &Speaker, decision: &Decision) {
        let state = self.card(id.n).card.state;
        let replaces = state == CardState::Answered;
        self.close_card(n, id, if state == CardState::Stopped { state } else { CardState::Answered });
        let card = self.card_mut(id.n);
        (card.decided_by, card.decision) = (Some(by.clone()), Some(decision.clone()));
        let node = self.node_mut(n);
        node.answered_by = Some(speaker_label(by));
        if replaces && node.unfinished_turn().is_none() {
            node.next_inputs.answer = decision.words();
        }
        // A running turn reads the decision for itself.
        match node.unfinished_turn() {
            Some(turn) if !replaces => self.turn_mut(turn).decided.push(id.n),
            None if !node.next_inputs.decided.contains(&id.n) => node.next_inputs.decided.push(id.n),
            Some(_) | None => {}
        }
    }

    /// Passes the cards decided during a turn on to the next. A turn that is cut,
    /// or that parks on the cards it raised, may not have read them.
    fn pass_on_decisions(&mut self, n: u32) {
        let decided = self.node(n).turn().map(|turn| std::mem::take(&mut self.turn_mut(turn).decided));
        self.node_mut(n).next_inputs.decided.extend(decided.into_iter().flatten());
    }

    fn close_card(&mut self, n: u32, id: CardId, state: CardState) {
        self.card_mut(id.n).state = state;
        self.node_mut(n).open_cards.retain(|&card| card != id.n);
    }

    /// Writes an inbox item for an assignment's requester.
    fn post_to_requester(&mut self, n: u32, at: Timestamp, kind: ItemKind) {
        let node = self.node(n);
        let interrupts = matches!(node.phase, Phase::Parked { interrupts: true });
        match (node.work.reply, kind) {
            (Reply::Poll, _) => drop(self.inbox.insert(self.seq, InboxEntry { node: n, kind, at })),
            (Reply::Resume, ItemKind::Result) => {
                if let Some(parent) = self.parent_mut(n) {
                    parent.unread.insert(n);
                }
            }
            (Reply::Resume, ItemKind::Question) if interrupts => {
                if let Some(parent) = self.parent_mut(n) {
                    parent.asking.insert(n);
                }
            }
            (Reply::Resume | Reply::None, _) => {}
        }
    }

    fn enter_phase(&mut self, n: u32, at: Timestamp, phase: Phase) {
        if let Some(turn) = self.node(n).turn().filter(|&turn| self.turn(turn).state == TurnState::Live) {
            self.turn_mut(turn).state = TurnState::Stale;
        }
        if let Some(parent) = self.parent_mut(n) {
            parent.asking.remove(&n);
        }
        let node = self.node_mut(n);
        if phase == Phase::Queued {
            node.queued_from = at;
        }
        (node.phase, node.since, node.held_up) = (phase, at, None);
    }

    fn record_progress(&mut self, at: Timestamp) {
        self.spent = BudgetUsage::default();
        self.stall_window.from = self.stall_window.from.map(|_| at);
        self.stall_window.paused_at = at;
    }

    fn pause_stall_window(&mut self, at: Timestamp) {
        self.stall_window.pausers += 1;
        if self.stall_window.pausers == 1 {
            self.stall_window.paused_at = at;
        }
    }

    fn resume_stall_window(&mut self, at: Timestamp) {
        self.stall_window.pausers -= 1;
        if self.stall_window.pausers == 0 {
            self.stall_window.from =
                self.stall_window.from.map(|from| from + at.since(from.max(self.stall_window.paused_at)));
        }
    }

    pub(crate) fn node_mut(&mut self, n: u32) -> &mut Node {
        &mut self.nodes[n as usize]
    }

    fn parent_mut(&mut self, n: u32) -> Option<&mut Node> {
        self.node(n).parent().map(|parent| self.node_mut(parent))
    }

    pub(crate) fn turn_mut(&mut self, n: u32) -> &mut Execution {
        &mut self.turns[n as usize - 1]
    }

    fn card_mut(&mut self, n: u32) -> &mut Card {
        &mut self.cards[n as usize - 1].card
    }
}

impl Node {
    /// The inputs for a turn of this kind. A resume for a child's question omits the notes about cut turns, which are
    /// kept for the final resume.
    fn inputs_of(&self, kind: TurnKind) -> TurnInputs {
        if kind == TurnKind::Resume && !self.awaiting.is_empty() {
            TurnInputs { cut: None, cut_children: Vec::new(), ..self.next_inputs.clone() }
        } else {
            self.next_inputs.clone()
        }
    }
}
