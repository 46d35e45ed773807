//! Goal runs: a lead and one member alternate turns, and the lead decides after each of its own what comes next.

use wardroom_core::text::normalize_words;
use wardroom_schema::{
    AssignmentId, BotId, Refusal, SeatId, Text,
    room::{Act, Cue, GoalDecision, GoalStarted, GoalVerdict, RunState, RunStep, Sender, StartGoal},
    runtime::{Outcome, Record},
};

use super::turns::{MAX_REPLY_CHARS, check_can_queue_turns, check_turns_left};
use crate::{state::bots::GoalRun, text::check_text, transaction::RoomTransaction};

const MAX_RUN_TURNS: u32 = 13;
/// How many times one member may be given the same instruction.
const MAX_SAME_INSTRUCTIONS: usize = 2;
const MAX_RUN_GOAL_CHARS: usize = 2000;

pub fn not_lead_refusal() -> Refusal {
    Refusal::not_allowed("this turn leads no goal run; answer in words")
}

fn check_steward_allows(tx: &RoomTransaction, text: &str) -> Result<(), Refusal> {
    let stopped = tx.work().breached_policy(text).map(|policy| tx.work().explain_policy(&policy));
    stopped.map_or(Ok(()), |why| Err(Refusal::invalid(format!("the Steward would stop these words: {why}"))))
}

pub fn start_run(
    tx: &mut RoomTransaction,
    person: SeatId,
    StartGoal { goal, lead }: StartGoal,
) -> Result<GoalStarted, Refusal> {
    let work = tx.work();
    work.check_signed(person, tx.now())?;
    check_text("a goal", &goal, MAX_RUN_GOAL_CHARS)?;
    check_steward_allows(tx, &goal)?;
    let is_lead = |(seat, bot): &(SeatId, BotId)| {
        lead.as_ref().is_none_or(|lead| lead.trim_start_matches('@') == &**bot || lead.parse() == Ok(*seat))
    };
    let (lead, _) = work.seated_bots().find(is_lead).ok_or(Refusal::NotFound { what: "seated bot to lead it" })?;
    if work.bots.active_run().is_some() {
        return Err(Refusal::NotYet { why: "a goal run is under way; wait for its end, or stop it" });
    }
    check_turns_left(tx, person, MAX_RUN_TURNS as usize)?;
    check_can_queue_turns(tx, person, 1)?;
    let (by_opener, token_id) = (work.is_opener(person), work.claimed_with(person));
    let id = tx.emit_public(person, Act::Run(RunStep::Began { goal: goal.clone(), lead }));
    tx.emit_reply(
        Sender::Host,
        Some(id),
        Act::Cue(Cue {
            seat: lead,
            from: person,
            text: goal,
            person,
            chain: id,
            hop: 0,
            by_opener,
            token_id,
            resumes: None,
        }),
    );
    Ok(GoalStarted { id })
}

/// The part of a step's brief that describes the run and the bot's role in it.
pub fn run_instructions(GoalRun { view: shown, .. }: &GoalRun, cue: &Cue) -> String {
    let goal = serde_json::json!(shown.goal);
    if cue.seat != shown.lead {
        return format!("It is a step of a goal run, towards {goal}. Do just that step, and report to its lead.");
    }
    format!(
        "You lead a goal run towards {goal}, and this is its turn {} of at most {MAX_RUN_TURNS}. Before you end this turn, call \
         decide_goal: continue, with the one other bot that is to act next and its instruction; or completed, needs_input or blocked.",
        shown.turns
    )
}

/// The seated bots to which the lead can give a step.
fn members<'a>(tx: &'a RoomTransaction, lead: SeatId) -> impl Iterator<Item = (SeatId, BotId)> + 'a {
    let leader = tx.policy.bots.get(&BotId::from(&*tx.work().label(lead)));
    let others = tx.work().seated_bots().filter(move |(seat, _)| *seat != lead);
    others.filter(move |(_, bot)| leader.is_some_and(|leader| leader.may_reach(bot)))
}

/// Records the lead's decision. A later decision in the same turn replaces an earlier one.
pub fn decide_run(tx: &mut RoomTransaction, step: AssignmentId, decision: GoalDecision) -> Result<(), Refusal> {
    let work = tx.work();
    work.check_open(tx.now())?;
    let cue = work.bots.turns.get(&step).and_then(|turn| turn.cue.as_ref());
    let run = cue
        .and_then(|cue| work.bots.active_run_of(cue).filter(|run| run.view.lead == cue.seat))
        .ok_or_else(not_lead_refusal)?;
    let decision = match decision.decision {
        GoalVerdict::Continue => {
            if !members(tx, run.view.lead).any(|(_, bot)| Some(bot) == decision.member) {
                return Err(Refusal::invalid("member is one of this room's other bots, and one of your teammates"));
            }
            let instruction = decision.instruction.as_deref().unwrap_or_default();
            check_text("an instruction", instruction, MAX_REPLY_CHARS)?;
            check_steward_allows(tx, instruction)?;
            decision
        }
        verdict => GoalDecision { decision: verdict, member: None, instruction: None },
    };
    if run.decision.as_ref() != Some(&decision) {
        tx.emit_public(run.view.lead, Act::Run(RunStep::Decided(decision)));
    }
    Ok(())
}

pub fn end(tx: &mut RoomTransaction, state: RunState, why: impl Into<Text>) {
    tx.emit_public(Sender::Host, Act::Run(RunStep::Ended { state, why: why.into() }));
}

pub fn end_if_active(tx: &mut RoomTransaction, cue: &Cue, state: RunState, why: String) {
    if tx.work().bots.active_run_of(cue).is_some() {
        end(tx, state, why);
    }
}

/// Cues the step that follows `step`, or ends the run. `said` is the reply that `step` published in the room.
pub fn advance_run(tx: &mut RoomTransaction, cue: &Cue, step: &Record, said: Option<Text>, busy: &[BotId]) {
    match next_step(tx, cue, step, said, busy) {
        Ok((seat, from, text)) => {
            tx.emit_reply(Sender::Host, Some(cue.chain), Act::Cue(Cue { seat, from, text, ..cue.clone() }));
        }
        Err((state, why)) => end(tx, state, why),
    }
}

/// The seat that acts next, the seat that asks it to, and the instruction; or the run's final state and the reason.
type NextRunStep = Result<(SeatId, SeatId, Text), (RunState, String)>;

fn next_step(tx: &RoomTransaction, cue: &Cue, step: &Record, said: Option<Text>, busy: &[BotId]) -> NextRunStep {
    let work = tx.work();
    let run = work.bots.active_run_of(cue).expect("a step is routed while its run is under way");
    let lead = run.view.lead;
    let name = work.label(cue.seat);
    let end_run = |state, why: &str| Err((state, why.into()));
    let decision = match (step.outcome, &run.decision) {
        (Some(Outcome::Stopped), _) => return end_run(RunState::Stopped, "Its step was cancelled."),
        (Some(Outcome::Interrupted), _) => {
            return end_run(RunState::Interrupted, "A restart or a lost worker cut its step. It can be started again.");
        }
        (Some(Outcome::Done), _) if cue.seat != lead => {
            let report = said.unwrap_or("(The Steward stopped it.)".into());
            return Ok((lead, cue.person, format!("{name} reported: {report}").into()));
        }
        (Some(outcome), _) if cue.seat != lead => {
            return Ok((lead, cue.person, format!("The step of {name} ended {outcome}, with no result.").into()));
        }
        (Some(Outcome::Done), Some(decision)) => decision,
        (Some(Outcome::Done), None) => {
            return end_run(RunState::Blocked, &format!("{name} ended its turn without a decision."));
        }
        _ => return end_run(RunState::Blocked, &format!("The turn of {name} failed.")),
    };
    let instruction = match decision.decision {
        GoalVerdict::Completed => return end_run(RunState::Completed, &format!("{name} says that the goal is met.")),
        GoalVerdict::NeedsInput => {
            return end_run(RunState::NeedsInput, &format!("{name} needs an answer. Start it again with that."));
        }
        GoalVerdict::Blocked => return end_run(RunState::Blocked, &format!("{name} cannot go on.")),
        GoalVerdict::Continue if run.view.turns + 2 > MAX_RUN_TURNS => {
            return end_run(RunState::OutOfTurns, &format!("It had all of its {MAX_RUN_TURNS} turns."));
        }
        GoalVerdict::Continue => decision.instruction.clone().unwrap_or_default(),
    };
    let mut free: Vec<_> = members(tx, lead).filter(|(_, bot)| !busy.contains(bot)).collect();
    free.sort_by_key(|(_, bot)| Some(bot) != decision.member.as_ref());
    let Some(&(member, _)) = free.first() else {
        return Ok((
            lead,
            cue.person,
            "No other bot has a slot free. Do it yourself, try again, or end the run.".into(),
        ));
    };
    let words = normalize_words(&instruction);
    if run.instructions.iter().filter(|(seat, earlier)| *seat == member && normalize_words(earlier) == words).count()
        >= MAX_SAME_INSTRUCTIONS
    {
        return end_run(
            RunState::Blocked,
            &format!("{} was given the same instruction a third time.", work.label(member)),
        );
    }
    Ok((member, lead, instruction))
}
