//! Questions and cards: raising them, parking on them, and every way in which they are answered.

use wardroom_core::text;
use wardroom_schema::{
    Body, CardId, Refusal, Text, TurnId,
    runtime::{
        Card, CardKind, CardState, Change, Decision, Level, Line, MessageExtras, NewCard, Outcome, Reply, Speaker,
    },
};

use super::{
    MAX_ITEMS_PER_TREE, Node, Phase, Tree, TreeTransaction,
    text::{ParsedQuestion, compose_paragraph, envelope, is_for_person},
};

const MAX_OPEN_CARDS: usize = 16;
const MAX_CHOICES: usize = 32;

pub(crate) fn check_cards(tree: &Tree, cards: &[NewCard]) -> Result<(), Refusal> {
    if cards.len() > MAX_OPEN_CARDS {
        return Err(Refusal::invalid(format!("a turn raises at most {MAX_OPEN_CARDS} cards at once")));
    }
    if !cards.is_empty() && tree.cards.len() + cards.len() > MAX_ITEMS_PER_TREE {
        return Err(Refusal::TreeFull { what: "cards", limit: MAX_ITEMS_PER_TREE });
    }
    for card in cards {
        let (title, choices) = (card.title.whole(), card.choices.whole());
        if title.trim().is_empty() || choices.len() > MAX_CHOICES {
            return Err(Refusal::invalid(format!("a card has a title, and at most {MAX_CHOICES} choices")));
        }
        text::check_size("a card's title", title, text::MAX_MESSAGE_BYTES)?;
        text::check_json("a card's args", card.args.whole(), text::MAX_MESSAGE_BYTES)?;
        choices.iter().try_for_each(|choice| text::check_size("a choice", choice, text::MAX_NOTE_BYTES))?;
    }
    Ok(())
}

fn check_decision(kind: CardKind, choices: &[Text], decision: &Decision) -> Result<(), Refusal> {
    match (kind, decision) {
        (CardKind::Approval | CardKind::Action, Decision { allow: Some(_), choice: None, text: None }) => Ok(()),
        (CardKind::Approval, _) => Err(Refusal::invalid("an approval takes {\"allow\": true} or {\"allow\": false}")),
        (_, Decision { allow: None, choice: None, text: Some(words) }) => text::check_message(words.whole()),
        (_, Decision { allow: None, choice: Some(choice), text: None }) if choices.contains(choice) => Ok(()),
        (_, Decision { allow: None, choice: Some(_), text: None }) => Err(Refusal::invalid(format!(
            "that is not one of this card's choices, {choices:?}; send other words as text"
        ))),
        (CardKind::Question, _) => Err(Refusal::invalid("a question takes one of choice and text")),
        (CardKind::Action, _) => Err(Refusal::invalid("an action takes one of allow, choice and text")),
    }
}

impl TreeTransaction<'_, '_> {
    /// Parks on a question asked in words. At Full access a child's requester decides it, unless only the person can.
    pub(crate) fn ask(&mut self, n: u32, ParsedQuestion { text, default, person_only }: ParsedQuestion) {
        let node = self.node(n);
        let deciding =
            node.parent().is_some() && node.work.level == Level::Full && !self.origin.is_outside() && !person_only;
        let parent_awaits =
            node.work.reply == Reply::Resume && node.parent().is_some_and(|parent| self.node(parent).is_live());
        let card = NewCard {
            kind: CardKind::Question,
            title: text.into(),
            args: Body::default(),
            choices: Vec::from_iter(default).into(),
            tool_call: None,
        };
        let state = if deciding { CardState::Deciding } else { CardState::Open };
        self.emit(
            n,
            Change::CardRaised {
                card_id: self.next_card_id(),
                card,
                state,
                typed: true,
                person_only,
                for_approvers: false,
            },
        );
        self.emit(n, Change::Parked { inbox: self.node(n).work.is_awaited(), interrupts: true });
        if !parent_awaits {
            self.apply_default_answer(n);
        }
    }

    pub(crate) fn park_on(&mut self, n: u32, cards: Vec<NewCard>) {
        for card in cards {
            self.raise_card(n, card);
        }
        // The last card may have been decided while the turn's end was in flight.
        // Then the requester need not be notified.
        let Node { work, open_cards, .. } = self.node(n);
        let inbox = work.is_awaited() && !open_cards.is_empty();
        // A requester can do nothing about a card for approvers, so it is not woken for one.
        let interrupts = work.level == Level::Full && !self.waits_on_approvers(n);
        self.emit(n, Change::Parked { inbox, interrupts });
        self.unpark(n);
    }

    /// Raises a card that the turn waits on without ending.
    pub fn raise_in_turn(&mut self, turn: TurnId, card: NewCard) -> Result<Card, Refusal> {
        let node = self.running_assignment(turn)?;
        check_cards(self, std::slice::from_ref(&card))?;
        self.check_page_calls(node, std::slice::from_ref(&card))?;
        if node.open_cards.len() >= MAX_OPEN_CARDS {
            return Err(Refusal::invalid(format!(
                "{MAX_OPEN_CARDS} of this turn's cards are open; wait for one to be decided"
            )));
        }
        let id = self.raise_card(node.id.n, card);
        Ok(self.card(id.n).card.clone())
    }

    pub(crate) fn raise_card(&mut self, n: u32, card: NewCard) -> CardId {
        let card_id = self.next_card_id();
        let person_only = card.kind != CardKind::Question
            || is_for_person(&format!(
                "{}\n{}\n{}",
                card.title.whole(),
                card.choices.whole().join("\n"),
                card.args.whole()
            ));
        let for_approvers = card.kind == CardKind::Approval && self.needs_approvers(n);
        self.emit(
            n,
            Change::CardRaised { card_id, card, state: CardState::Open, typed: false, person_only, for_approvers },
        );
        card_id
    }

    fn next_card_id(&self) -> CardId {
        CardId { root: self.id, n: self.cards.len() as u32 + 1 }
    }

    pub(crate) fn close_cards(&mut self, n: u32, state: CardState) {
        for card in self.node(n).open_cards.clone() {
            self.emit(n, Change::CardClosed { card_id: CardId { root: self.id, n: card }, state });
        }
    }

    pub(crate) fn decide_card(&mut self, card: u32, by: Speaker, decision: Decision) {
        self.decide_card_with(card, by, decision, None);
    }

    /// `extras` came with the message that answers it.
    pub(crate) fn decide_card_with(
        &mut self,
        card: u32,
        by: Speaker,
        decision: Decision,
        extras: Option<Box<MessageExtras>>,
    ) {
        let Card { id: card_id, assignment_id, .. } = self.card(card).card;
        let n = assignment_id.n;
        self.emit(n, Change::CardDecided { card_id, by, decision, extras });
        self.unpark(n);
    }

    /// Queues a parked assignment again once none of its cards is open.
    fn unpark(&mut self, n: u32) {
        let node = self.node(n);
        if matches!(node.phase, Phase::Parked { .. }) && node.open_cards.is_empty() {
            let decided: Vec<_> = node.next_inputs.decided.iter().map(|&card| &self.card(card).card).collect();
            let by = decided.last().and_then(|card| card.decided_by.clone()).expect("it parked on a card");
            let text = self.draft.read_with(|bodies| envelope::answer_text(&decided, bodies));
            self.emit(n, Change::Answered { by, text });
        }
    }

    /// The person answers an assignment's question in words.
    pub fn answer(&mut self, n: u32, by: Speaker, words: Text, question: Option<&str>) -> Result<(), Refusal> {
        text::check_message(&words)?;
        let card = self
            .questions(n)
            .find(|card| question.is_none_or(|id| id == card.id.to_string()))
            .ok_or(Refusal::QuestionClosed)?;
        if card.person_only && !by.is_person() {
            return Err(Refusal::PersonOnly);
        }
        self.decide_card(card.id.n, by, Decision::in_words(words.into()));
        Ok(())
    }

    /// Records the person's decision on a card. It replaces a bot's or a default answer, and is final.
    pub fn act_on_card(&mut self, id: CardId, by: Speaker, decision: Decision) -> Result<(), Refusal> {
        let card = &self.find_card(id)?.card;
        let n = card.assignment_id.n;
        let replaces = card.decided_by.as_ref().is_some_and(|earlier| !earlier.is_person());
        // An action done after Stop still happened, so its card records the decision, but no work starts.
        let stopped = card.state == CardState::Stopped && card.kind == CardKind::Action && card.decided_by.is_none();
        if !card.state.awaits_answer() && !replaces && !stopped {
            return Err(Refusal::QuestionClosed);
        }
        match &decision {
            // A tool may return nothing.
            Decision { allow: None, choice: None, text: Some(result) } if card.tool_call.is_some() => {
                text::check_size("a tool's result", result.whole(), text::MAX_MESSAGE_BYTES)?;
            }
            _ => check_decision(card.kind, &self.draft.read(&card.choices), &decision)?,
        }
        let node = self.node(n);
        let is_late_correction = replaces && node.outcome() != Some(Outcome::Stopped);
        let is_late_correction = is_late_correction && (node.unfinished_turn().is_some() || !node.is_live());
        let correction = is_late_correction.then(|| envelope::correction(card, &decision));
        self.decide_card(id.n, by.clone(), decision);
        if let Some(correction) = correction {
            let text = self.draft.read_with(|bodies| compose_paragraph(&correction, bodies)).into();
            self.steer(n, Line::new(by, self.origin.clone(), text));
        }
        Ok(())
    }

    /// Applies the default answer to each question that a turn was given and left undecided. Returns the askers.
    pub(crate) fn apply_default_answers(&mut self, turn: u32) -> Vec<u32> {
        let mut askers = self.unanswered_askers(turn);
        askers.retain(|&child| self.apply_default_answer(child));
        askers
    }

    /// Gives the person a card for each question that a turn left undecided when it asked the person something itself.
    /// No default applies, since it may have asked about those very questions. The requester may still answer them
    /// later.
    pub(crate) fn pass_questions_to_person(&mut self, turn: u32) {
        for child in self.unanswered_askers(turn) {
            let Some(Card { id, kind, title, args, choices, .. }) = self.question_for_requester(child).cloned() else {
                continue;
            };
            self.emit(child, Change::CardClosed { card_id: id, state: CardState::Closed });
            let (card_id, card) = (self.next_card_id(), NewCard { kind, title, args, choices, tool_call: None });
            self.emit(
                child,
                Change::CardRaised {
                    card_id,
                    card,
                    state: CardState::Open,
                    typed: true,
                    person_only: false,
                    for_approvers: false,
                },
            );
        }
    }

    /// The children whose questions a turn was given, except any that has since asked a newer question.
    fn unanswered_askers(&self, turn: u32) -> Vec<u32> {
        let turn = self.turn(turn);
        turn.asked.iter().copied().filter(|child| !self.node(turn.node).asking.contains(child)).collect()
    }

    /// Applies the default answer to the question that an assignment's requester was to decide.
    /// Returns whether there was one.
    pub(crate) fn apply_default_answer(&mut self, n: u32) -> bool {
        let Some(card) = self.question_for_requester(n) else { return false };
        let decision = Decision { choice: self.draft.read(&card.choices).into_iter().next(), ..Decision::default() };
        self.decide_card(card.id.n, Speaker::Default, decision);
        true
    }
}
