//! The calls that a simulated worker makes within a turn.

use std::rc::Rc;

use serde_json::{Value, json};
use wardroom_runtime::{Services, access::Caller};
use wardroom_schema::{
    Text, TurnId,
    runtime::{
        CardKind, EffectResult, EffectState, End, Ending, Evidence, NewCard, NewEffect, Outcome, Progress, Seen, Turn,
        TurnKind,
    },
};

use crate::sim::{Sim, network::CallError, observer::LogMark};

pub struct WorkerTurn<'a> {
    pub sim: &'a Rc<Sim>,
    pub turn: &'a Turn,
    pub id: TurnId,
    pub seen: Vec<u32>,
    pub actions: u32,
    /// Whether the worker gave up waiting for a card, and will park the turn on it.
    pub waits_on_card: bool,
}

impl WorkerTurn<'_> {
    pub async fn reports_progress(&mut self, text: Option<Text>) -> Result<(), CallError> {
        let id = self.id;
        let state = self.sim.dice.chance(60).then(|| json!({ "turn": self.id }));
        let saves = state.is_some();
        let progress = Progress {
            delta: text.clone(),
            offset: None,
            text,
            seen: Some(Seen::These(self.seen.clone())),
            state: state.map(Into::into),
        };
        let report =
            async move |services: &Services| services.turns.progress(&Caller::Turn(id), id, progress.clone()).await;
        self.seen = self.sim.call(report).await?.steer.iter().map(|line| line.seq).collect();
        if saves {
            self.sim.observer.borrow_mut().saved_state.insert(self.turn.assignment_id);
        }
        Ok(())
    }

    /// Renews the lease for a while, without showing any activity.
    pub async fn hangs(&mut self) -> Result<(), CallError> {
        for _ in 0..5 {
            self.reports_progress(None).await?;
            self.sim.sleep_up_to(900).await;
        }
        Ok(())
    }

    /// Performs an outward action. The worker remembers nothing, so a rerun would repeat what the cut turn did, unless
    /// the server prevents it.
    pub async fn acts_outward(&mut self) -> Result<(), CallError> {
        self.actions += 1;
        let ordinal = self.sim.observer.borrow().deliveries.ordinal(self.id);
        self.performs_effect(
            format!("send {} of turn {ordinal} of {}", self.actions, self.turn.assignment_id).into(),
            false,
        )
        .await
    }

    pub async fn performs_effect(&self, action: Text, may_repeat: bool) -> Result<(), CallError> {
        let sim = self.sim;
        let id = self.id;
        loop {
            let effect = NewEffect { label: action.clone(), args: Value::Null };
            let begin = async move |services: &Services, idempotency_key| {
                services.turns.begin_effect(&Caller::Turn(id), id, effect.clone(), idempotency_key).await
            };
            sim.observer.borrow_mut().deliveries.about_to_act.insert(id);
            let begun = sim.call_with_marks([LogMark::Begun(action.clone())], begin).await;
            sim.observer.borrow_mut().deliveries.about_to_act.remove(&id);
            let effect = begun?.id;
            let result = sim.dice.one_of(&[EffectState::Accepted, EffectState::Refused, EffectState::Uncertain]);
            let again = result != EffectState::Refused && !sim.observer.borrow_mut().deliveries.perform(action.clone());
            if again && !may_repeat {
                sim.record_violation(format!("{action:?} was done twice"));
            }
            sim.sleep_up_to(240).await;
            let report = async move |services: &Services| {
                services.turns.report_effect(&Caller::Turn(id), id, effect, EffectResult { result, why: None }).await
            };
            sim.call(report).await?;
            sim.assert_logged(&LogMark::EffectSettled(effect, result));
            if result == EffectState::Accepted || sim.dice.chance(50) {
                return Ok(());
            }
        }
    }

    pub async fn raises_a_card(&mut self) -> Result<(), CallError> {
        let sim = self.sim;
        let id = self.id;
        let card = self.some_card();
        let mark = LogMark::Raised(card.title.whole().clone());
        let raise = async move |services: &Services, idempotency_key| {
            services.turns.raise_card(&Caller::Turn(id), id, card.clone(), idempotency_key).await
        };
        let card = sim.call_with_marks([mark], raise).await?.id;
        let wait =
            async move |services: &Services| services.turns.await_card(&Caller::Turn(id), id, card, Some(1.0)).await;
        self.waits_on_card = sim.call(wait).await?.state.awaits_answer() && sim.dice.chance(70);
        Ok(())
    }

    fn some_card(&self) -> NewCard {
        let kind = self.sim.dice.one_of(CardKind::ALL);
        let title = self.sim.unique_text("May I");
        NewCard {
            kind,
            title: title.into(),
            args: Value::Null.into(),
            choices: vec!["this".into(), "that".into()].into(),
            tool_call: None,
        }
    }

    pub fn some_end(&self) -> End {
        let sim = self.sim;
        let dice = &self.sim.dice;
        let goes_on = self.turn.kind == TurnKind::Continued && dice.chance(60);
        match dice.between(0, 19) {
            _ if self.waits_on_card => End::new(Ending::NeedsInput, ""),
            roll if (goes_on || roll < 2) && sim.spend_work_budget() => {
                let ok_tool_calls = dice.one_of(&[None, Some(0), Some(1)]);
                let error = dice.one_of(&["busy", "busy", "gone"]);
                let evidence = Some(Evidence { ok_tool_calls, errors: vec![error.into()] });
                End { evidence, ..End::new(Ending::Continue, "Out of steps.") }
            }
            2..=6 if sim.spend_work_budget() => {
                let question = dice.one_of(&["Which one?\nDefault: that", "Which one?", "What is the password?"]);
                End::new(dice.one_of(&[Ending::Completed, Ending::NeedsInput]), format!("NEEDS INPUT: {question}"))
            }
            7 if sim.spend_work_budget() => {
                let cards = (0..dice.between(1, 2)).map(|_| self.some_card()).collect();
                End { cards: Some(cards), ..End::new(Ending::NeedsInput, "") }
            }
            8..=9 => {
                let outcome = dice.one_of(&[None, Some(Outcome::Denied), Some(Outcome::Refused)]);
                End { outcome, ..End::new(Ending::Failed, "It broke.") }
            }
            _ => End::new(Ending::Completed, "Done."),
        }
    }

    pub async fn ends(&self, end: End) {
        let id = self.id;
        let end = End { seen: Some(Seen::These(self.seen.clone())), ..end };
        let call = async move |services: &Services| services.turns.end(&Caller::Turn(id), id, end.clone()).await;
        match self.sim.call(call).await {
            Ok(_) => self.sim.assert_logged(&LogMark::TurnEnded(id)),
            Err(CallError::Refused(code)) if code != "stale_turn" => {
                self.sim.record_violation(format!("the end of {id} was refused as {code}"))
            }
            Err(_) => {}
        }
    }
}
