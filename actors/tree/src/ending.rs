//! The end of a turn, and what its assignment does next.

use wardroom_core::{text, write::Write};
use wardroom_schema::{
    Body, Refusal, Text, TurnId,
    runtime::{Change, End, Ended, Ending, Evidence, Guard, NewCard, Opaque, Outcome, Usage},
};

use super::{
    MAX_ITEMS_PER_TREE, TreeTransaction, TurnState, questions::check_cards, settle::Settlement, text::ParsedQuestion,
};

/// Continuations in a row without a successful tool call, and identical errors in a row, that stop an assignment.
const MAX_STRIKES: u32 = 2;
const MAX_IDENTICAL_ERRORS: usize = 3;

enum AfterTurn {
    Ask(ParsedQuestion),
    /// Park on these cards, and on any that the turn raised and left open.
    Cards(Vec<NewCard>),
    Wait,
    Continue,
    Settle(Outcome),
}

impl TreeTransaction<'_, '_> {
    pub fn end_turn(&mut self, id: TurnId, end: End) -> Result<Ended, Refusal> {
        let turn = self.find_turn(id)?;
        let n = turn.node;
        if turn.state != TurnState::Ended {
            self.running_assignment(id)?;
            self.finish(id, n, end)?;
            self.propagate();
        }
        Ok(Ended { assignment_id: self.node(n).id, status: self.node(n).status() })
    }

    /// Refuses a reply that would be the assignment's result if the turn completed now, and that does not fit its schema.
    pub fn check_reply(&self, id: TurnId, reply: &Text) -> Result<(), Refusal> {
        let node = self.running_assignment(id)?;
        match self.next_after(id.n, &mut End::new(Ending::Completed, reply.clone()))? {
            AfterTurn::Settle(_) => self.fitted_result(node, reply).map(drop),
            AfterTurn::Ask(_) | AfterTurn::Cards(_) | AfterTurn::Wait | AfterTurn::Continue => Ok(()),
        }
    }

    fn finish(&mut self, turn_id: TurnId, n: u32, mut end: End) -> Result<(), Refusal> {
        let next = self.next_after(turn_id.n, &mut end)?;
        if matches!(next, AfterTurn::Settle(Outcome::Done)) {
            end.text = self.fitted_result(self.node(n), &end.text)?;
        }
        self.save_worker_state(n, end.state.as_ref())?;
        self.mark_seen(n, end.seen.as_ref());
        let final_text = Body::Inline(text::truncate(&end.text, text::MAX_RESULT_BYTES));
        let evidence = end.evidence.map(trim_evidence);

        if self.policy.access_closed_reason(&self.origin, &self.node(n).work).is_some() {
            self.emit(n, Change::TurnEnded { turn_id, ending: Ending::Failed, text: None, evidence: None });
            self.refuse_if_closed(n);
            return Ok(());
        }
        let ending =
            if matches!(next, AfterTurn::Ask(_) | AfterTurn::Cards(_)) { Ending::NeedsInput } else { end.kind };
        let text = if matches!(next, AfterTurn::Settle(_)) { None } else { Some(final_text.clone()) };
        self.emit(n, Change::TurnEnded { turn_id, ending, text, evidence: evidence.clone() });
        self.clean_up_turn(turn_id.n, matches!(next, AfterTurn::Cards(_)));
        self.forward_lines(n);
        let parks = matches!(next, AfterTurn::Ask(_) | AfterTurn::Cards(_));
        let defaulted = if parks { Vec::new() } else { self.apply_default_answers(turn_id.n) };

        match next {
            AfterTurn::Ask(_) if self.cards.len() >= MAX_ITEMS_PER_TREE => {
                self.settle(
                    n,
                    Settlement::by_runtime(Outcome::Budget, format!("The tree asked {MAX_ITEMS_PER_TREE} questions.")),
                );
            }
            AfterTurn::Ask(question) => self.ask(n, question),
            AfterTurn::Cards(cards) => self.park_on(n, cards),
            AfterTurn::Wait => self.emit(n, Change::Waiting),
            AfterTurn::Continue => self.continue_or_stall(n, evidence),
            AfterTurn::Settle(Outcome::Done) => {
                self.settle(n, Settlement::self_reported(Outcome::Done, None, Some(final_text)))
            }
            AfterTurn::Settle(outcome) => {
                let detail = Some(final_text).filter(|final_text| !final_text.is_empty());
                self.settle(n, Settlement::self_reported(outcome, detail, None).sparing(defaulted));
            }
        }
        if parks && self.waits_on_person(n) {
            self.pass_questions_to_person(turn_id.n);
        } else if parks {
            self.apply_default_answers(turn_id.n);
        }
        Ok(())
    }

    fn next_after(&self, turn: u32, end: &mut End) -> Result<AfterTurn, Refusal> {
        let turn = self.turn(turn);
        let node = self.node(turn.node);
        let cards = end.cards.take().unwrap_or_default();
        check_cards(self, &cards)?;
        self.check_page_calls(node, &cards)?;
        let failure = match (end.kind, end.outcome) {
            (_, None) => Outcome::ProviderError,
            (Ending::Failed, Some(outcome @ (Outcome::ProviderError | Outcome::Denied | Outcome::Refused))) => outcome,
            (_, Some(_)) => {
                return Err(Refusal::invalid("only a failed turn has an outcome: provider_error, denied or refused"));
            }
        };
        let handed_out = turn.children.iter().any(|&child| self.node(child).work.is_awaited());
        let awaits_results = !node.awaiting.is_empty() || !node.unread.is_empty();
        let done = if awaits_results { AfterTurn::Wait } else { AfterTurn::Settle(Outcome::Done) };
        Ok(match end.kind {
            Ending::Failed | Ending::Continue if !cards.is_empty() => {
                return Err(Refusal::invalid("cards wait on a person, so end with needs_input to raise them"));
            }
            Ending::Failed | Ending::Continue if handed_out => AfterTurn::Wait,
            Ending::Failed => AfterTurn::Settle(failure),
            // A goal run routes its own steps, so a step neither parks nor continues.
            _ if node.work.goal_run_id.is_some() => done,
            Ending::Continue => AfterTurn::Continue,
            Ending::Completed | Ending::NeedsInput if !cards.is_empty() => AfterTurn::Cards(cards),
            Ending::Completed => ParsedQuestion::parse_trailing(&end.text).map_or(done, AfterTurn::Ask),
            // Words beside a card that is still open, such as "waiting for your approval", do not replace it.
            Ending::NeedsInput
                if !node.open_cards.is_empty() && ParsedQuestion::parse_trailing(&end.text).is_none() =>
            {
                AfterTurn::Cards(cards)
            }
            Ending::NeedsInput => {
                match ParsedQuestion::parse_trailing(&end.text).or_else(|| ParsedQuestion::parse(&end.text)) {
                    Some(question) => AfterTurn::Ask(question),
                    None if !turn.decided.is_empty() => AfterTurn::Cards(cards),
                    None => return Err(Refusal::invalid("needs_input takes the question as its text, or cards")),
                }
            }
        })
    }

    /// Queues the assignment again, unless one of the two loop guards stops it.
    fn continue_or_stall(&mut self, n: u32, evidence: Option<Evidence>) {
        let Evidence { ok_tool_calls, errors } = evidence.unwrap_or_default();
        let mut guard = self.node(n).guard.clone().unwrap_or_default();
        guard.continuations += 1;
        guard.strikes = match ok_tool_calls {
            Some(0) => guard.strikes + 1,
            Some(_) => 0,
            None => guard.strikes,
        };
        guard.errors.extend(errors.iter().map(|error| self.body_of(error.whole())));
        guard.errors.drain(..guard.errors.len().saturating_sub(MAX_IDENTICAL_ERRORS));

        let Guard { strikes, errors, .. } = &guard;
        if *strikes >= MAX_STRIKES {
            let cause = errors.last().map_or("no tool call succeeded".into(), |error| self.draft.read(error));
            self.stall(n, format!("Stopped after {strikes} continuations without progress: {cause}").into());
        } else if errors.len() == MAX_IDENTICAL_ERRORS && errors.iter().all(|error| *error == errors[0]) {
            let error = self.draft.read(&errors[0]);
            self.stall(n, format!("Stopped after {MAX_IDENTICAL_ERRORS} identical errors: {error}").into());
        } else {
            self.emit(n, Change::Continued { guard });
        }
    }

    /// Records usage that belongs to no step. It counts even if the turn has since been stopped.
    pub fn count_usage(&mut self, turn: TurnId, usage: Usage) {
        self.emit(self.turn(turn.n).node, Change::Used { usage });
    }

    /// Records a turn's evidence, unless the turn has ended, in which case its ending carried the evidence.
    pub fn count_evidence(&mut self, turn: TurnId, evidence: Evidence) {
        if self.turn(turn.n).state != TurnState::Ended {
            self.emit(self.turn(turn.n).node, Change::Observed { evidence: trim_evidence(evidence) });
        }
    }

    /// Keeps a worker's own state for the assignment's later turns.
    pub(crate) fn save_worker_state(&mut self, n: u32, state: Option<&Opaque>) -> Result<(), Refusal> {
        let Some(state) = state.map(|state| state.0.get().to_owned()) else { return Ok(()) };
        text::check_size("a worker's state", &state, text::MAX_WORKER_STATE_BYTES)?;
        // State that a worker's own parser could not read would break every claim response that carried it.
        let value =
            serde_json::from_str(&state).map_err(|error| Refusal::invalid(format!("in a worker's state, {error}")))?;
        text::check_json("a worker's state", &value, usize::MAX)?;
        self.draft.write([Write::SetWorkerState { id: self.node(n).id, state: Some(state) }]);
        Ok(())
    }
}

fn trim_evidence(evidence: Evidence) -> Evidence {
    let latest = &evidence.errors[evidence.errors.len().saturating_sub(Evidence::MAX_ERRORS)..];
    Evidence {
        errors: latest.iter().map(|error| text::truncate(error.whole(), text::MAX_NOTE_BYTES).into()).collect(),
        ..evidence
    }
}
