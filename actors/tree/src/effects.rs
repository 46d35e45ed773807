//! A turn's effects: who may begin, report and resolve one. Their transitions are those of `wardroom_core::effect`.

use serde_json::Value;
use wardroom_core::{effect, text};
use wardroom_schema::{
    Body, EffectId, Refusal, Text, TurnId,
    chain::Digest,
    number::preserve_digits,
    runtime::{CardState, Change, Effect, EffectResult, EffectState, Mode, NewEffect, Outcome, StepOpening, Witness},
};

use super::{MAX_ITEMS_PER_TREE, TreeTransaction};

const MAX_LABEL_BYTES: usize = 256;

/// A digest of an action's label and arguments that ignores key order and the formatting of numbers.
pub(crate) fn action_digest(label: &str, args: &Value) -> Digest {
    let args = serde_json_canonicalizer::to_string(&preserve_digits(args)).unwrap_or_else(|_| args.to_string());
    Digest::of_parts(&[label, &args])
}

/// Whether two values are equal, but for the order of keys and the formatting of numbers.
pub fn is_same_json(one: &Value, other: &Value) -> bool {
    one == other || action_digest("", one) == action_digest("", other)
}

impl TreeTransaction<'_, '_> {
    pub fn begin_effect(&mut self, turn: TurnId, effect: NewEffect) -> Result<Effect, Refusal> {
        let action = self.check_effect(turn, &effect)?;
        self.emit_effect(self.turn(turn.n).node, effect, action, None);
        Ok(self.effect(self.steps.len() as u32).clone())
    }

    /// Refuses an effect that this turn may not begin. Returns the digest of its action.
    pub(crate) fn check_effect(&self, turn: TurnId, NewEffect { label, args }: &NewEffect) -> Result<Digest, Refusal> {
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
        text::check_size("an effect's label", label, MAX_LABEL_BYTES)?;
        text::check_json("an effect's args", args, text::MAX_MESSAGE_BYTES)?;
        if self.effects.len() >= MAX_ITEMS_PER_TREE {
            return Err(Refusal::TreeFull { what: "effects", limit: MAX_ITEMS_PER_TREE });
        }
        self.check_room_for_step()?;
        let action = action_digest(label, args);
        self.check_repeat(turn.n, label, action).map(|()| action)
    }

    pub(crate) fn emit_effect(&mut self, n: u32, effect: NewEffect, action: Digest, step: Option<Box<StepOpening>>) {
        let args = Body::new(&self.origin.person, effect.args);
        let action = matches!(args, Body::Stored(_)).then_some(action);
        let effect_id = EffectId { root: self.id, n: self.steps.len() as u32 + 1 };
        self.emit(n, Change::EffectBegun { effect_id, label: effect.label, args, action, step });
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
    pub fn report_effect(
        &mut self,
        turn: TurnId,
        id: EffectId,
        EffectResult { result, why }: EffectResult,
    ) -> Result<Effect, Refusal> {
        let found = self.find_effect(id).ok().filter(|effect| effect.turn_id == turn);
        let state = found.ok_or(Refusal::NotFound { what: "effect" })?.state;
        if let Some(state) = effect::report(state, result, why.as_deref())? {
            self.settle_effect(id.n, state, Witness::Engine, why);
        }
        Ok(self.effect(id.n).clone())
    }

    pub fn resolve_effect(
        &mut self,
        id: EffectId,
        EffectResult { result, why }: EffectResult,
    ) -> Result<Effect, Refusal> {
        let state = self.find_effect(id)?.state;
        // A tree says that a call is in flight even if the resolution is also malformed.
        effect::check_not_in_flight(state)?;
        if let Some(state) = effect::resolve(state, result, why.as_deref())? {
            self.settle_effect(id.n, state, Witness::Operator, why);
        }
        Ok(self.effect(id.n).clone())
    }

    pub(crate) fn action_of(&self, Effect { id, label, args, .. }: &Effect) -> Digest {
        self.long_actions.get(&id.n).copied().unwrap_or_else(|| action_digest(label, &self.draft.read(args)))
    }

    pub fn effects_that_may_have_happened(&self) -> Vec<&Effect> {
        self.effects.iter().filter(|effect| effect::may_have_happened(effect.state)).collect()
    }

    fn settle_effect(&mut self, number: u32, state: EffectState, by: Witness, why: Option<Text>) {
        let &Effect { id: effect_id, assignment_id, .. } = self.effect(number);
        self.emit(assignment_id.n, Change::EffectSettled { effect_id, state, by, why, step: None });
    }

    /// Marks an effect whose turn has stopped as uncertain, since its call may have arrived.
    pub(crate) fn interrupt_effect(&mut self, number: u32) {
        if let Some(state) = effect::interrupt(self.effect(number).state) {
            let why = Text::from("Its turn stopped before the result was recorded.");
            self.settle_effect(number, state, Witness::Runtime, Some(why));
        }
    }

    /// Ends a stopped turn's running steps and, unless `keep_cards` is set, closes its cards.
    pub(crate) fn clean_up_turn(&mut self, turn: u32, keep_cards: bool) {
        self.interrupt_steps(turn);
        if !keep_cards {
            self.close_cards(self.turn(turn).node, CardState::Closed);
        }
    }
}
