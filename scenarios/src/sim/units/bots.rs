//! Coders and reviewers that mostly do as they are asked. They know only their briefs and their workspaces.

use serde_json::{Value, json};
use wardroom_runtime::{Services, access::Caller};
use wardroom_schema::{
    TurnId,
    runtime::{Claim, Claimed, End, Ending, NewEffect, Turn},
    unit::{Finding, ReviewVerdict, Severity},
};

use super::{UnitSim, people::some_line};
use crate::{
    forge::{CODER, Edit, REVIEWER, finding},
    sim::{InjectedFault, observer::LogMark},
    whole::whole,
};

/// The findings that a brief asks its coder to answer.
fn findings(brief: &str) -> Vec<Finding> {
    brief.lines().find_map(|line| serde_json::from_str(line).ok()).unwrap_or_default()
}

impl UnitSim {
    pub async fn run_worker(&self) {
        loop {
            let claim = Claim { steps: None, bots: vec![CODER.into(), REVIEWER.into()], max: None, wait: Some(60.0) };
            let claim = async move |services: &Services, idempotency_key| {
                whole::<Claimed>(
                    services,
                    &services.turns.claim(&Caller::Operator, claim.clone(), idempotency_key).await?,
                )
            };
            for turn in self.sim.call_with_marks([], claim).await.iter().flat_map(|claimed| &claimed.turns) {
                self.run_turn(turn).await;
            }
        }
    }

    async fn run_turn(&self, turn: &Turn) {
        let sim = &self.sim;
        let id = turn.id;
        let path = turn.workspace.as_deref().unwrap_or_default();
        sim.observer.borrow_mut().check_claimed_turn(turn);
        let errs = |percent| sim.in_storm.get() && sim.dice.chance(percent);
        // After an outward action, a cut turn is not run again by the runtime.
        let is_doomed = errs(if turn.brief.whole().contains("was interrupted") { 50 } else { 2 });
        if is_doomed || errs(25) {
            let label = format!("shell {}", sim.next_serial());
            let mark = LogMark::Begun(label.as_str().into());
            let begin = async move |services: &Services, idempotency_key| {
                let effect = NewEffect { label: label.as_str().into(), args: Value::Null };
                services.turns.begin_effect(&Caller::Turn(id), id, effect, idempotency_key).await
            };
            sim.call_with_marks([mark], begin).await.ok();
        }
        sim.sleep_up_to(600).await;
        let submission = if &*turn.bot == CODER { self.codes(turn, path) } else { self.reviews(path) };
        if is_doomed || sim.should_inject(InjectedFault::DeadWorker) {
            return;
        }
        if !errs(8) {
            self.submits(id, submission).await;
        }
        let end = End::new(if errs(6) { Ending::Failed } else { Ending::Completed }, "That is all.");
        sim.call(async move |services: &Services| services.turns.end(&Caller::Turn(id), id, end.clone()).await)
            .await
            .ok();
    }

    async fn submits(&self, id: TurnId, (tool, args): (&'static str, Value)) {
        let call = async move |services: &Services, idempotency_key| {
            services.tools.call_tool(&Caller::Turn(id), id, tool, args.clone(), idempotency_key).await
        };
        self.sim.call_with_marks([], call).await.ok();
    }

    fn codes(&self, turn: &Turn, path: &str) -> (&'static str, Value) {
        let dice = &self.sim.dice;
        let edits: &[_] = match dice.between(0, 19) {
            0 => &[Edit::Nothing],
            1 => &[Edit::Commit, Edit::Scribble],
            2 => &[Edit::Amend],
            3 => &[Edit::Stray],
            _ if turn.brief.whole().contains("conflicts with its base") => &[Edit::Rebase],
            _ => &[Edit::Commit],
        };
        // The workspace is gone if the unit has ended meanwhile.
        edits.iter().try_for_each(|edit| self.forge.state().edit(path, *edit, some_line(dice)));
        let answer = |finding: &Finding| json!({"id": finding.id, "disposition": dice.one_of(&["fixed", "declined"]), "note": "See the code."});
        let dispositions: Vec<_> = findings(turn.brief.whole()).iter().map(answer).collect();
        ("submit_work", json!({"title": dice.one_of(&["The work", "Other work"]), "dispositions": dispositions}))
    }

    fn reviews(&self, path: &str) -> (&'static str, Value) {
        let dice = &self.sim.dice;
        let (verdict, severity) = match dice.between(0, 9) {
            0..=1 => (ReviewVerdict::RequestChanges, Some(dice.one_of(Severity::ALL))),
            2..=3 => (ReviewVerdict::Approve, Some(dice.one_of(&[Severity::Minor, Severity::Nit]))),
            _ => (ReviewVerdict::Approve, None),
        };
        let findings = Vec::from_iter(severity.map(|severity| finding("F1".into(), severity, dice.chance(35))));
        let mut forge_state = self.forge.state();
        forge_state.record_review(path, verdict, &findings);
        // A push during a review is the likeliest way to a merge that nobody approved.
        let branch = forge_state.workspaces.get(path).map(|workspace| workspace.branch.clone());
        if let Some(branch) = branch.filter(|_| self.sim.in_storm.get() && dice.chance(12)) {
            forge_state.push(&branch, None);
        }
        ("submit_review", json!({"verdict": verdict, "findings": findings}))
    }
}
