//! A simulated worker: claims turns, takes a few random actions in each, and ends it in a random way. One that
//! records its steps mostly runs a program instead.

use std::{cell::RefCell, rc::Rc};

use futures_util::future::join_all;
use serde_json::{Value, json};
use wardroom_runtime::{Services, access::Caller};
use wardroom_schema::{
    Text, TurnId,
    runtime::{
        CardKind, Claim, Claimed, EffectResult, EffectState, End, Ending, Evidence, NewCard, NewEffect, Outcome,
        Progress, Seen, Turn, TurnKind,
    },
};

use super::{program, tools};
use crate::{
    sim::{InjectedFault, Sim, network::CallError, observer::LogMark, seed_config::BOTS},
    whole::whole,
};

/// The longest that a claim waits for a turn.
pub const MAX_CLAIM_WAIT_MS: u64 = 3000;

pub async fn serve(sim: &Rc<Sim>, holder: &RefCell<Caller>) {
    loop {
        let caller = holder.borrow().clone();
        let choosy = sim.in_storm.get() && sim.dice.chance(20);
        let bots = sim.policy.borrow().bots.keys().filter(|_| !choosy || sim.dice.chance(70)).cloned().collect();
        let max = sim.dice.between(1, 3) as usize;
        let wait = sim.dice.one_of(&[0, MAX_CLAIM_WAIT_MS, MAX_CLAIM_WAIT_MS]);
        let records_steps = sim.dice.chance(sim.steps_share);
        let claim = Claim { steps: Some(records_steps), bots, max: Some(max), wait: Some(wait as f64 / 1000.0) };
        let claimant = caller.clone();
        match sim
            .call_with_marks([], async move |services: &Services, idempotency_key| {
                whole::<Claimed>(services, &services.turns.claim(&claimant, claim.clone(), idempotency_key).await?)
            })
            .await
        {
            Ok(claimed) => drop(join_all(claimed.turns.iter().map(|turn| run_turn(sim, turn, records_steps))).await),
            Err(CallError::Refused(code)) if code == "revoked" && *holder.borrow() == caller => {
                drop(holder.replace(Caller::Operator))
            }
            Err(_) => sim.sleep_up_to(500).await,
        }
    }
}

async fn run_turn(sim: &Rc<Sim>, turn: &Turn, records_steps: bool) {
    sim.observer.borrow_mut().check_claimed_turn(turn);
    // A reload may change what a bot is told of its engine, and a Chief is shown the questions that are open now.
    let has_fixed_envelope = sim.fault_rates.rate(InjectedFault::Reload) == 0 && *turn.bot != *BOTS[0];
    sim.observer.borrow_mut().check_same_inputs(turn, has_fixed_envelope);
    let mut shift = WorkerTurn { sim, turn, id: turn.id, seen: Vec::new(), actions: 0, waits_on_card: false };
    if records_steps && sim.dice.chance(75) {
        return program::run(shift).await;
    }
    let attempts = sim.observer.borrow().attempts(turn.assignment_id);
    // The worker remembers nothing, so a retry attempts an action of an earlier attempt again.
    if turn.kind == TurnKind::First
        && let Some(action) = sim.dice.pick(attempts.actions)
    {
        shift.performs_effect(action, attempts.may_repeat).await.ok();
    }
    let leads = turn.assignment_id.n == 0 && turn.kind == TurnKind::First;
    let steps = sim.dice.between(u64::from(leads || !turn.asked.is_empty()), 2);
    for step in 0..=steps {
        sim.sleep_up_to(sim.dice.one_of(&[100, 200, 900])).await;
        if sim.should_inject(InjectedFault::DeadWorker) {
            return;
        }
        let done = match sim.dice.between(0, 19) {
            _ if sim.should_inject(InjectedFault::HungWorker) => shift.hangs().await,
            _ if step == steps || shift.waits_on_card => break,
            0..=13 if step == 0 && (leads || !turn.asked.is_empty()) => tools::hands_off(sim, turn).await,
            0..=3 => shift.reports_progress(Some("At work.".into())).await,
            4..=7 => shift.acts_outward().await,
            8..=10 => shift.raises_a_card().await,
            11..=15 => tools::calls_random_tool(sim, turn).await,
            _ => tools::hands_off(sim, turn).await,
        };
        // A worker that is told its turn is over sometimes carries on.
        if done == Err(CallError::Refused("stale_turn".into())) && sim.dice.chance(70) {
            return;
        }
    }
    shift.ends(shift.some_end()).await;
}

pub struct WorkerTurn<'a> {
    pub sim: &'a Rc<Sim>,
    pub turn: &'a Turn,
    id: TurnId,
    seen: Vec<u32>,
    actions: u32,
    /// Whether the worker gave up waiting for a card, and will park the turn on it.
    waits_on_card: bool,
}

impl WorkerTurn<'_> {
    pub async fn reports_progress(&mut self, text: Option<Text>) -> Result<(), CallError> {
        let id = self.id;
        let state = self.sim.dice.chance(60).then(|| json!({ "turn": self.id }));
        let saves = state.is_some();
        let progress = Progress { text, seen: Some(Seen::These(self.seen.clone())), state: state.map(Into::into) };
        let report =
            async move |services: &Services| services.turns.progress(&Caller::Turn(id), id, progress.clone()).await;
        self.seen = self.sim.call(report).await?.steer.iter().map(|line| line.seq).collect();
        if saves {
            self.sim.observer.borrow_mut().saved_state.insert(self.turn.assignment_id);
        }
        Ok(())
    }

    /// Renews the lease for a while, without showing any activity.
    async fn hangs(&mut self) -> Result<(), CallError> {
        for _ in 0..5 {
            self.reports_progress(None).await?;
            self.sim.sleep_up_to(900).await;
        }
        Ok(())
    }

    /// Performs an outward action. The worker remembers nothing, so a rerun would repeat what the cut turn did, unless
    /// the server prevents it.
    async fn acts_outward(&mut self) -> Result<(), CallError> {
        self.actions += 1;
        let ordinal = self.sim.observer.borrow().deliveries.ordinal(self.id);
        self.performs_effect(
            format!("send {} of turn {ordinal} of {}", self.actions, self.turn.assignment_id).into(),
            false,
        )
        .await
    }

    async fn performs_effect(&self, action: Text, may_repeat: bool) -> Result<(), CallError> {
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

    async fn raises_a_card(&mut self) -> Result<(), CallError> {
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
        }
    }

    fn some_end(&self) -> End {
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
