//! The end of a turn, and what its assignment does next.

use wardroom_core::{text, write::Write};
use wardroom_schema::{
    Refusal, Text, TurnId,
    runtime::{Change, End, Ended, Ending, Evidence, Guard, NewCard, Opaque, Outcome, Usage},
};

use super::{MOST_IN_TREE, Rules, TurnState, questions::check_cards, settle::Verdict, text::Question};

/// Continuations in a row without a successful tool call, and identical errors in a row, that stop an assignment.
const MOST_STRIKES: u32 = 2;
const MOST_SAME_ERRORS: usize = 3;

enum Next {
    Ask(Question),
    /// Park on these cards, and on any that the turn raised and left open.
    Cards(Vec<NewCard>),
    Wait,
    Continue,
    Settle(Outcome),
}

impl Rules<'_, '_> {
    pub fn end(&mut self, id: TurnId, end: End) -> Result<Ended, Refusal> {
        let turn = self.find_turn(id)?;
        let n = turn.node;
        if turn.state != TurnState::Ended {
            self.running(id)?;
            self.finish(id, n, end)?;
            self.conclude();
        }
        Ok(Ended { assignment_id: self.node(n).id, status: self.node(n).status() })
    }

    fn finish(&mut self, turn_id: TurnId, n: u32, mut end: End) -> Result<(), Refusal> {
        let next = self.next_after(turn_id.n, &mut end)?;
        self.save(n, end.state.as_ref())?;
        self.mark_seen(n, end.seen.as_ref());
        let said = text::cut(&end.text, text::LONGEST_RESULT);
        let evidence = end.evidence.map(trimmed);

        if self.policy.closed_to(&self.origin, &self.node(n).work).is_some() {
            self.emit(n, Change::TurnEnded { turn_id, ending: Ending::Failed, text: None, evidence: None });
            self.refuse_if_closed(n);
            return Ok(());
        }
        let ending = if matches!(next, Next::Ask(_) | Next::Cards(_)) { Ending::NeedsInput } else { end.kind };
        let text = if matches!(next, Next::Settle(_)) { None } else { Some(said.clone()) };
        self.emit(n, Change::TurnEnded { turn_id, ending, text, evidence: evidence.clone() });
        self.wind_up(turn_id.n, matches!(next, Next::Cards(_)));
        self.forward_lines(n);
        let parks = matches!(next, Next::Ask(_) | Next::Cards(_));
        let defaulted = if parks { Vec::new() } else { self.let_defaults_stand(turn_id.n) };

        match next {
            Next::Ask(_) if self.cards.len() >= MOST_IN_TREE => {
                self.settle(n, Verdict::of(Outcome::Budget, format!("The tree asked {MOST_IN_TREE} questions.")));
            }
            Next::Ask(question) => self.ask(n, question),
            Next::Cards(cards) => self.park_on(n, cards),
            Next::Wait => self.emit(n, Change::Waiting),
            Next::Continue => self.carry_on(n, evidence),
            Next::Settle(Outcome::Done) => self.settle(n, Verdict::own(Outcome::Done, None, Some(said))),
            Next::Settle(outcome) => {
                let detail = Some(said).filter(|said| !said.is_empty());
                self.settle(n, Verdict::own(outcome, detail, None).sparing(defaulted));
            }
        }
        if parks && self.waits_on_person(n) {
            self.pass_questions_to_person(turn_id.n);
        } else if parks {
            self.let_defaults_stand(turn_id.n);
        }
        Ok(())
    }

    fn next_after(&self, turn: u32, end: &mut End) -> Result<Next, Refusal> {
        let turn = self.turn(turn);
        let node = self.node(turn.node);
        let cards = end.cards.take().unwrap_or_default();
        check_cards(self, &cards)?;
        let failure = match (end.kind, end.outcome) {
            (_, None) => Outcome::ProviderError,
            (Ending::Failed, Some(outcome @ (Outcome::ProviderError | Outcome::Denied | Outcome::Refused))) => outcome,
            (_, Some(_)) => {
                return Err(Refusal::invalid("only a failed turn has an outcome: provider_error, denied or refused"));
            }
        };
        let handed_out = turn.children.iter().any(|&child| self.node(child).work.is_awaited());
        let owed = !node.awaiting.is_empty() || !node.unread.is_empty();
        let done = if owed { Next::Wait } else { Next::Settle(Outcome::Done) };
        Ok(match end.kind {
            Ending::Failed | Ending::Continue if !cards.is_empty() => {
                return Err(Refusal::invalid("cards wait on a person, so end with needs_input to raise them"));
            }
            Ending::Failed | Ending::Continue if handed_out => Next::Wait,
            Ending::Failed => Next::Settle(failure),
            // A goal run routes its own steps, so a step neither parks nor continues.
            _ if node.work.goal_run_id.is_some() => done,
            Ending::Continue => Next::Continue,
            Ending::Completed | Ending::NeedsInput if !cards.is_empty() => Next::Cards(cards),
            Ending::Completed => Question::closing(&end.text).map_or(done, Next::Ask),
            // Words beside a card that is still open, such as "waiting for your approval", do not replace it.
            Ending::NeedsInput if !node.open_cards.is_empty() && Question::closing(&end.text).is_none() => {
                Next::Cards(cards)
            }
            Ending::NeedsInput => match Question::closing(&end.text).or_else(|| Question::bare(&end.text)) {
                Some(question) => Next::Ask(question),
                None if !turn.decided.is_empty() => Next::Cards(cards),
                None => return Err(Refusal::invalid("needs_input takes the question as its text, or cards")),
            },
        })
    }

    /// Queues the assignment again, unless one of the two loop guards stops it.
    fn carry_on(&mut self, n: u32, evidence: Option<Evidence>) {
        let Evidence { ok_tool_calls, errors } = evidence.unwrap_or_default();
        let mut guard = self.node(n).guard.clone().unwrap_or_default();
        guard.continuations += 1;
        guard.strikes = match ok_tool_calls {
            Some(0) => guard.strikes + 1,
            Some(_) => 0,
            None => guard.strikes,
        };
        guard.errors.extend(errors);
        guard.errors.drain(..guard.errors.len().saturating_sub(MOST_SAME_ERRORS));

        let Guard { strikes, errors, .. } = &guard;
        if *strikes >= MOST_STRIKES {
            let cause = errors.last().map_or("no tool call succeeded", |error| error);
            self.stall(n, format!("Stopped after {strikes} continuations without progress: {cause}").into());
        } else if errors.len() == MOST_SAME_ERRORS && errors.iter().all(|error| *error == errors[0]) {
            self.stall(n, format!("Stopped after {MOST_SAME_ERRORS} identical errors: {}", errors[0]).into());
        } else {
            self.emit(n, Change::Continued { guard });
        }
    }

    /// Records a model call's usage, which counts even if the turn has since been stopped.
    pub fn count_usage(&mut self, turn: TurnId, usage: Usage) {
        self.emit(self.turn(turn.n).node, Change::Used { usage });
    }

    /// Records a turn's evidence, unless the turn has ended, in which case its ending carried the evidence.
    pub fn count_evidence(&mut self, turn: TurnId, evidence: Evidence) {
        if self.turn(turn.n).state != TurnState::Ended {
            self.emit(self.turn(turn.n).node, Change::Observed { evidence: trimmed(evidence) });
        }
    }

    /// Keeps a worker's own state for the assignment's later turns.
    pub(super) fn save(&mut self, n: u32, state: Option<&Opaque>) -> Result<(), Refusal> {
        let Some(state) = state.map(|state| state.0.get().to_owned()) else { return Ok(()) };
        text::check_size("a worker's state", &state, text::LARGEST_STATE)?;
        // State that a worker's own parser could not read would break every claim response that carried it.
        let value =
            serde_json::from_str(&state).map_err(|error| Refusal::invalid(format!("in a worker's state, {error}")))?;
        text::check_json("a worker's state", &value, usize::MAX)?;
        self.draft.write([Write::WorkerState { id: self.node(n).id, state: Some(state) }]);
        Ok(())
    }
}

fn trimmed(evidence: Evidence) -> Evidence {
    let latest = &evidence.errors[evidence.errors.len().saturating_sub(Evidence::MAX_ERRORS)..];
    Evidence { errors: latest.iter().map(|error: &Text| text::cut(error, text::LONGEST_NOTE)).collect(), ..evidence }
}
