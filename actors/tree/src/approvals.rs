//! Outward calls that need a card at any level: those of a fork, and those of a bot with `approvers`.

use wardroom_schema::{
    Body, CardId, Refusal, TurnId,
    runtime::{Card, CardContext, CardKind, CardRequest, CardState, Change, EffectState, NewCard, NewEffect, Speaker},
};

use super::{MAX_ITEMS_PER_TREE, MomentKind, Phase, Tree, TreeTransaction, effects::action_digest};

/// Every card for approvers carries this many of the person's lines and answers at most.
const MAX_FOLLOW_UPS: usize = 8;

fn verdict(card: &Card) -> Option<bool> {
    card.decision.as_ref()?.allow
}

impl Tree {
    /// Who asked for assignment `n`, and why.
    pub(crate) fn card_context(&self, n: u32) -> CardContext {
        let mut chain: Vec<_> = self.self_and_ancestors(n).collect();
        chain.reverse();
        let is_owner = |by: &Speaker| matches!(by, Speaker::Person { name } if *name == self.origin.person);
        let moments = self.moments_after(chain.iter().map(|node| node.id.n), 0);
        let said = moments.iter().rev().filter_map(|(_, moment)| match moment.kind {
            MomentKind::Line(line) => {
                let line = &self.line(line).line;
                is_owner(&line.from).then(|| line.text.clone())
            }
            MomentKind::Card(card) => {
                let Card { decided_by, decision, tool_call, .. } = &self.card(card).card;
                // The result of a page's tool is not the person's words.
                if tool_call.is_none() && is_owner(decided_by.as_ref()?) { decision.as_ref()?.words() } else { None }
            }
            _ => None,
        });
        let mut follow_ups: Vec<_> = said.take(MAX_FOLLOW_UPS).collect();
        follow_ups.reverse();
        let requests = chain.iter().filter(|node| node.work.takes_turns()).map(|node| CardRequest {
            bot: node.work.assignee.bot.clone(),
            brief: node.work.brief.clone(),
            reason: node.work.reason.clone(),
        });
        CardContext {
            origin: self.origin.clone(),
            metadata: self.node(0).work.metadata.clone(),
            earlier: Vec::new(),
            requests: requests.collect(),
            follow_ups,
        }
    }

    /// Whether an assignment has open cards, and all of them are for approvers.
    pub(crate) fn waits_on_approvers(&self, n: u32) -> bool {
        let open = &self.node(n).open_cards;
        !open.is_empty() && open.iter().all(|&card| self.card(card).card.for_approvers)
    }
}

impl TreeTransaction<'_, '_> {
    /// Whether an assignment's approvals are for its bot's approvers. A fork's are the operator's alone.
    pub(crate) fn needs_approvers(&self, n: u32) -> bool {
        self.origin.fork.is_none() && self.policy.has_approvers(&self.node(n).work.assignee.bot)
    }

    /// Whether only approvers and the operator may decide a card. A reload that gives its bot approvers counts at once.
    pub fn is_for_approvers(&self, card: &Card) -> bool {
        card.for_approvers || (card.kind == CardKind::Approval && self.needs_approvers(card.assignment_id.n))
    }

    /// The card that must be decided before a worker may begin this effect, if it needs one. It is raised here if need be.
    ///
    /// The server's own engines ask by themselves, since no such turn has a level that spares them from it.
    pub fn ask_approval(&mut self, turn: TurnId, effect: &NewEffect) -> Result<Option<CardId>, Refusal> {
        let node = self.running_assignment(turn)?;
        let for_approvers = self.needs_approvers(node.id.n);
        if self.origin.fork.is_none() && !for_approvers {
            return Ok(None);
        }
        let action = self.check_effect(turn, effect)?;
        let title = Body::from(format!("Call {}", effect.label));
        let is_for_this_call = |card: &Card| {
            card.assignment_id == node.id
                && card.kind == CardKind::Approval
                && card.for_approvers == for_approvers
                && card.title == title
                && (card.state.awaits_answer() || card.decision.is_some())
                && action_digest(&effect.label, &self.draft.read(&card.args)) == action
        };
        let cards: Vec<_> = self.cards.iter().filter(|raised| is_for_this_call(&raised.card)).collect();
        // Each approval covers one call. Calls from before the bot had approvers used none.
        let steps_before = cards.first().map_or(u32::MAX, |raised| raised.steps_before);
        let calls = node.effects.iter().filter(|&&number| number > steps_before).map(|&number| self.effect(number));
        let used = calls.filter(|call| call.state != EffectState::Refused && self.action_of(call) == action).count();
        match cards.get(used).map(|raised| (raised.card.id, verdict(&raised.card))) {
            Some((_, Some(true))) => Ok(None),
            Some((_, Some(false))) => {
                let who = if for_approvers { "an approver" } else { "the operator" };
                Err(Refusal::not_allowed(format!("{who} denied this call; go on without it")))
            }
            Some((open, None)) => Ok(Some(open)),
            None => {
                let args = effect.args.clone().into();
                let card = NewCard { kind: CardKind::Approval, title, args, choices: Body::default(), tool_call: None };
                Ok(Some(self.raise_in_turn(turn, card)?.id))
            }
        }
    }

    /// Refuses a model's outward call unless `card` is its approvers' leave. The engine may have asked the person, or
    /// nobody, before a reload named them.
    pub(crate) fn check_model_call_approved(&self, n: u32, card: Option<u32>) -> Result<(), Refusal> {
        let card = card.map(|card| &self.card(card).card);
        if self.needs_approvers(n) && !card.is_some_and(|card| card.for_approvers && verdict(card) == Some(true)) {
            return Err(Refusal::not_allowed("this call now needs an approver's leave; make it again to ask for that"));
        }
        Ok(())
    }

    /// Takes from the person each open approval whose bot has since been given approvers. A parked assignment gets a
    /// new card in its place, and a running turn asks again by itself.
    pub(crate) fn pass_approvals_to_approvers(&mut self, n: u32) {
        for number in self.node(n).open_cards.clone() {
            let card = &self.card(number).card;
            // In a full tree the card stays open, for the operator.
            if card.for_approvers || !self.is_for_approvers(card) || self.cards.len() >= MAX_ITEMS_PER_TREE {
                continue;
            }
            let Card { id: card_id, kind, title, args, choices, .. } = card.clone();
            self.emit(n, Change::CardClosed { card_id, state: CardState::Closed });
            if matches!(self.node(n).phase, Phase::Parked { .. }) {
                self.raise_card(n, NewCard { kind, title, args, choices, tool_call: None });
            }
        }
    }
}
