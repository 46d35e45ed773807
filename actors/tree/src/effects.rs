//! The effect cell: an effect is begun before its call, then accepted, refused or uncertain. It is never replayed.

use serde_json::Value;
use wardroom_core::text;
use wardroom_schema::{
    EffectId, Refusal, Text, TurnId,
    chain::Digest,
    runtime::{CardState, Change, Effect, EffectResult, EffectState, Mode, NewEffect, Outcome, Witness},
};

use super::{MAX_ITEMS_PER_TREE, TreeTransaction};

const MAX_LABEL_BYTES: usize = 256;

/// A digest of an action's label and arguments that ignores key order and the formatting of numbers.
pub(super) fn action_digest(label: &str, args: &Value) -> Digest {
    let args = serde_json_canonicalizer::to_string(&wardroom_schema::number::preserve_digits(args))
        .unwrap_or_else(|_| args.to_string());
    Digest::of_parts(&[label, &args])
}

impl TreeTransaction<'_, '_> {
    pub fn begin_effect(&mut self, turn: TurnId, NewEffect { label, args }: NewEffect) -> Result<Effect, Refusal> {
        let node = self.running_assignment(turn)?;
        if node.work.mode == Mode::Consult {
            return Err(Refusal::ConsultOnly);
        }
        if let Some(why) = self.policy.access_closed_reason(&self.origin, &node.work) {
            return Err(Refusal::not_allowed(format!("access closed: {why}; stop working on this")));
        }
        if label.trim().is_empty() {
            return Err(Refusal::invalid("an effect needs a label that says what it does, such as \"mail.send\""));
        }
        text::check_size("an effect's label", &label, MAX_LABEL_BYTES)?;
        text::check_json("an effect's args", &args, text::MAX_MESSAGE_BYTES)?;
        if self.effects.len() >= MAX_ITEMS_PER_TREE {
            return Err(Refusal::TreeFull { what: "effects", limit: MAX_ITEMS_PER_TREE });
        }
        self.check_repeat(turn.n, &label, action_digest(&label, &args))?;
        let effect_id = EffectId { root: self.id, n: self.effects.len() as u32 + 1 };
        self.emit(node.id.n, Change::EffectBegun { effect_id, label, args });
        Ok(self.effect(effect_id.n).clone())
    }

    /// Returns the first answer to a repeated request, unless that would permit an effect that has since been stopped
    /// or resolved by the operator.
    pub fn answer_repeated_begin(&self, first: Effect) -> Result<Effect, Refusal> {
        let stopped = self.node(first.assignment_id.n).outcome() == Some(Outcome::Stopped);
        match self.effect(first.id.n).settled_by {
            Some(Witness::Operator) => Err(Refusal::StaleTurn),
            Some(Witness::Runtime) if stopped => Err(Refusal::StaleTurn),
            Some(Witness::Runtime | Witness::Engine) | None => Ok(first),
        }
    }

    /// Records the engine's result for an effect. It is accepted even after the turn has ended,
    /// since only the engine knows it.
    pub fn report_effect(&mut self, turn: TurnId, id: EffectId, result: EffectResult) -> Result<Effect, Refusal> {
        let effect = self
            .find_effect(id)
            .ok()
            .filter(|effect| effect.turn_id == turn)
            .ok_or(Refusal::NotFound { what: "effect" })?;
        if result.result == EffectState::Begun {
            return Err(Refusal::invalid("an effect's result is accepted, refused or uncertain"));
        }
        self.record_result(effect.id, result, Witness::Engine)
    }

    pub fn resolve_effect(&mut self, id: EffectId, result: EffectResult) -> Result<Effect, Refusal> {
        if self.find_effect(id)?.state == EffectState::Begun {
            return Err(Refusal::EffectInFlight);
        }
        let known = matches!(result.result, EffectState::Accepted | EffectState::Refused);
        if !known || result.why.as_ref().is_none_or(|why| why.trim().is_empty()) {
            return Err(Refusal::invalid("resolve an effect as accepted or refused, and say in `why` how you know"));
        }
        self.record_result(id, result, Witness::Operator)
    }

    pub fn effects_that_may_have_happened(&self) -> Vec<&Effect> {
        (1..=self.effects.len() as u32)
            .map(|n| self.effect(n))
            .filter(|effect| effect.state.may_have_happened())
            .collect()
    }

    fn record_result(
        &mut self,
        effect_id: EffectId,
        EffectResult { result, why }: EffectResult,
        by: Witness,
    ) -> Result<Effect, Refusal> {
        text::check_size("why", why.as_deref().unwrap_or_default(), text::MAX_NOTE_BYTES)?;
        let effect = self.effect(effect_id.n);
        match effect.state {
            state if state == result => {}
            EffectState::Begun | EffectState::Uncertain => {
                self.emit(effect.assignment_id.n, Change::EffectSettled { effect_id, state: result, by, why });
            }
            state @ (EffectState::Accepted | EffectState::Refused) => {
                return Err(Refusal::EffectSettled { state: state.as_str() });
            }
        }
        Ok(self.effect(effect_id.n).clone())
    }

    /// Marks a stopped turn's unanswered effects as uncertain, since their calls may have arrived.
    pub(super) fn mark_effects_uncertain(&mut self, turn: u32) {
        for number in self.turn(turn).effects.clone() {
            let &Effect { id: effect_id, assignment_id, state, .. } = self.effect(number);
            if state == EffectState::Begun {
                let why = Some(Text::from("Its turn stopped before the result was recorded."));
                self.emit(
                    assignment_id.n,
                    Change::EffectSettled { effect_id, state: EffectState::Uncertain, by: Witness::Runtime, why },
                );
            }
        }
    }

    /// Marks a stopped turn's unanswered effects as uncertain and, unless `keep_cards` is set, closes its cards.
    pub(super) fn clean_up_turn(&mut self, turn: u32, keep_cards: bool) {
        self.mark_effects_uncertain(turn);
        if !keep_cards {
            self.close_cards(self.turn(turn).node, CardState::Closed);
        }
    }
}
