//! Starting a turn: the root's own check of what the supervisor admitted.

use wardroom_core::policy::{Engine, Policy};
use wardroom_schema::{
    AssignmentId, Text, TokenId, TurnId,
    body::ComposedText,
    runtime::{Card, Change, Effect, Opaque, Outcome, RestartNote, Turn, TurnKind, WaitKind},
};

use super::{Node, Phase, Tree, TreeTransaction, TurnState, level::turn_level, settle::Settlement, text::envelope};

/// The inputs to a turn that come from outside its tree.
#[derive(Default)]
pub struct TurnDispatch {
    pub worker: Option<TokenId>,
    pub state: Opaque,
    /// Whether whoever takes the turn records its steps.
    pub records_steps: bool,
    /// For a Chief: its teammates' open questions to the person.
    pub questions: Vec<Card>,
    /// The tree as it was at the event that `Tree::inputs_seq` names, if it names one.
    pub past: Option<Box<Tree>>,
}

impl Node {
    fn next_kind(&self) -> TurnKind {
        match &self.next_inputs {
            _ if self.phase == Phase::Resume => TurnKind::Resume,
            next if next.rerun => TurnKind::Rerun,
            next if next.answered => TurnKind::Answered,
            next if next.continued.is_some() => TurnKind::Continued,
            _ => TurnKind::First,
        }
    }
}

impl TreeTransaction<'_, '_> {
    /// Starts a turn, which has no token yet. Returns `None` if the assignment has changed since it was admitted,
    /// or ends here instead.
    pub fn start_turn(&mut self, n: u32, dispatch: TurnDispatch) -> Option<Turn> {
        self.expire();
        if self.hold.is_some() || !self.node(n).status().is_ready() || self.refuse_if_closed(n) || self.lacks_bot(n) {
            return None;
        }
        if let Some(cut) = self.node(n).continues {
            return self.continue_turn(n, cut, dispatch);
        }
        if let Some(why) = self.budget_exceeded_reason(self.node(n)) {
            self.settle(n, Settlement::by_runtime(Outcome::Budget, why));
            return None;
        }
        if self.refuse_turn_if_over_budget(n) {
            return None;
        }
        let node = self.node(n);
        let turn_id = TurnId { root: self.id, n: self.turns.len() as u32 + 1 };
        let turn_kind = node.next_kind();
        let id = |&child: &u32| self.node(child).id;
        let settled: Vec<_> = node.unread.iter().map(id).collect();
        let asked: Vec<_> =
            if turn_kind == TurnKind::Resume { node.asking.iter().map(id).collect() } else { Vec::new() };
        let closed =
            |child: &&AssignmentId| self.policy.access_closed_reason(&self.origin, &self.node(child.n).work).is_some();
        let repeated: Vec<_> = node.next_inputs.repeated_results.iter().map(id).collect();
        let withheld = repeated.iter().chain(&settled).filter(closed).copied().collect();
        let level = node.work.level;
        let TurnDispatch { worker, records_steps: steps, .. } = dispatch;
        let (continues, lines) = (None, Vec::new());
        self.emit(
            n,
            Change::Started { turn_id, turn_kind, level, worker, settled, asked, withheld, steps, continues, lines },
        );
        Some(self.describe_turn(self.policy, turn_id, dispatch))
    }

    /// Starts a turn that goes on from the steps of the turn `cut`, on that turn's inputs.
    fn continue_turn(&mut self, n: u32, cut: u32, dispatch: TurnDispatch) -> Option<Turn> {
        // Only whoever recorded the steps in this form can read them back, and any other would act again.
        let is_readable = |effect: &Effect| self.step(effect.id.n).step.key.is_some() == self.is_workers(n);
        if self.outward_actions(cut).any(|effect| !dispatch.records_steps || !is_readable(effect)) {
            let detail = self.describe_outward(cut, "Cut, and claimed by one who cannot continue from its steps,");
            self.settle(n, Settlement::by_runtime(Outcome::Interrupted, detail));
            return None;
        }
        let turn_id = TurnId { root: self.id, n: self.turns.len() as u32 + 1 };
        let started = Change::Started {
            turn_id,
            turn_kind: self.turn(cut).kind,
            level: self.node(n).work.level,
            worker: dispatch.worker,
            settled: Vec::new(),
            asked: Vec::new(),
            withheld: Vec::new(),
            steps: dispatch.records_steps,
            continues: Some(TurnId { root: self.id, n: cut }),
            // A worker runs from the top, while a model has the lines in its history.
            lines: if self.is_workers(n) { self.turn(cut).seen_lines.clone() } else { Vec::new() },
        };
        self.emit(n, started);
        Some(self.describe_turn(self.policy, turn_id, dispatch))
    }

    fn budget_exceeded_reason(&self, node: &Node) -> Option<String> {
        let limits = &self.policy.limits;
        let resumes = node.phase == Phase::Resume;
        if resumes && node.awaiting.is_empty() {
            None
        } else if self.spent.executions >= limits.executions {
            Some(format!("The tree started {} turns without finishing anything.", limits.executions))
        } else if resumes && self.spent.wakes >= limits.wakes {
            Some(format!("The tree woke its requesters {} times without finishing anything.", limits.wakes))
        } else {
            None
        }
    }

    /// Takes back a turn that never reached its worker. It uses up neither a rerun nor any budget.
    pub fn return_turn(&mut self, turn_id: TurnId) {
        let turn = self.turn(turn_id.n);
        if turn.state == TurnState::Live {
            self.emit(turn.node, Change::Returned { turn_id });
        }
    }

    /// Logs what keeps a ready assignment from starting, unless the log already says so.
    pub fn record_hold_up(&mut self, n: u32, on: WaitKind, id: Text) {
        let node = self.node(n);
        if node.status().is_ready() && self.held_up_by(node) != (on, id.clone()) {
            self.emit(n, Change::HeldUp { on, id });
        }
    }
}

impl Tree {
    /// If an assignment's next turn continues one whose inputs quote records or cards, the event that started that one.
    /// Those may have changed since, as when the cut turn answered a teammate's question.
    pub fn inputs_seq(&self, n: u32) -> Option<u32> {
        let cut = self.turn(self.node(n).continues?);
        let quoted = [&cut.settled, &cut.asked, &cut.inputs.repeated_results, &cut.inputs.decided];
        let quotes_nothing = quoted.iter().all(|numbers| numbers.is_empty());
        (!quotes_nothing).then(|| cut.continues.map_or(cut, |first| self.turn(first)).seq)
    }

    /// Builds the worker's view of turn `id`, which this tree's last event started.
    pub fn describe_turn(&self, policy: &Policy, id: TurnId, mut dispatch: TurnDispatch) -> Turn {
        let turn = self.turn(id.n);
        if let Some((past, first)) = dispatch.past.take().zip(turn.continues) {
            let questions = TurnDispatch { questions: dispatch.questions.clone(), ..TurnDispatch::default() };
            let Turn { envelope, settled, asked, .. } =
                past.describe_turn(policy, TurnId { n: first, ..id }, questions);
            return Turn { envelope, settled, asked, ..self.describe_turn(policy, id, dispatch) };
        }
        let node = self.node(turn.node);
        let work = &node.work;
        let bot = policy.bots.get(&work.assignee.bot);
        let inputs = &turn.inputs;
        let report = |child: &u32| {
            if turn.withheld.contains(child) { self.withheld_record(*child) } else { self.record(*child) }
        };
        let notes = [
            (turn.continues.is_some(), RestartNote::Continued),
            (inputs.rerun, RestartNote::Rerun),
            (inputs.cut.is_some(), RestartNote::Cut),
            (!inputs.cut_children.is_empty(), RestartNote::Teammates),
        ];
        let capabilities = bot.map(|bot| bot.capabilities).unwrap_or_default();
        // A worker is given the brief on every turn. An agent that resumes has the request's images from its first.
        let has_request =
            bot.is_none_or(|bot| bot.engine == Engine::Worker) || envelope::states_assignment(turn.kind, capabilities);
        let mut attachments = if has_request { node.extra(|extras| &extras.attachments) } else { Vec::new() };
        attachments.extend(self.answer_attachments(&inputs.decided));
        let mut described = Turn {
            id,
            token: String::new(),
            assignment_id: self.node(turn.node).id,
            root_id: self.id,
            origin: Some(self.origin.clone()),
            metadata: self.node(0).work.metadata.clone(),
            bot: work.assignee.bot.clone(),
            thread_id: work.assignee.thread_id,
            kind: turn.kind,
            mode: work.mode,
            level: bot.map_or(work.level, |bot| turn_level(bot, work.level)),
            brief: work.brief.clone(),
            envelope: ComposedText::default(),
            answer: inputs.answer.clone(),
            attachments,
            tools: node.extra(|extras| &extras.tools),
            output_schema: node.extra(|extras| &extras.output_schema),
            decided: inputs.decided.iter().map(|&card| self.card(card).card.clone()).collect(),
            settled: inputs.repeated_results.iter().chain(&turn.settled).map(report).collect(),
            asked: turn.asked.iter().map(|&child| self.record(child)).collect(),
            state: dispatch.state,
            workspace: work.workspace.clone(),
            resource: turn.resource.clone(),
            restart: notes.into_iter().find_map(|(applies, note)| applies.then_some(note)),
            instructions: (work.fork.as_ref().and_then(|fork| fork.instructions.clone()))
                .or_else(|| bot.and_then(|bot| bot.instructions.clone())),
            // If the chosen model has left the configuration, the bot's own model is used.
            model: work.model.clone().filter(|model| policy.models.contains_key(model)),
            continues: turn.continues.map(|n| TurnId { root: self.id, n }),
            retry_of: work.retry_of.as_ref().map(|attempt| attempt.assignment_id),
            fork_of: work.fork.as_ref().map(|fork| fork.step_id),
            lease_ms: policy.limits.worker_lease.0.as_millis().try_into().unwrap_or(u64::MAX),
        };
        described.envelope = envelope::of_turn(self, &described, capabilities, &dispatch.questions);
        // These were decided while the cut turn ran. The envelope stays as that turn had it.
        described.decided.extend(turn.decided.iter().map(|&card| self.card(card).card.clone()));
        described
    }
}
