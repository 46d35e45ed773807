//! Goal runs: a lead and one member alternate turns, and the lead decides after each of its own what comes next.

use wardroom_core::text::plain_words;
use wardroom_schema::{
    AssignmentId, BotId, Refusal, SeatId, Text,
    room::{Act, Cue, GoalDecision, GoalStarted, GoalVerdict, RunState, RunStep, Sender, StartGoal},
    runtime::{Outcome, Record},
};

use super::{
    Run,
    turns::{LONGEST_REPLY, check_turns_fit, check_turns_left},
};
use crate::room::{clerk::Clerk, text::check_words};

const MOST_TURNS: u32 = 13;
/// How many times one member may be given the same instruction.
const MOST_ASKS: usize = 2;
const LONGEST_GOAL: usize = 2000;

pub fn leads_no_run() -> Refusal {
    Refusal::not_allowed("this turn leads no goal run; answer in words")
}

fn check_heard(clerk: &Clerk, text: &str) -> Result<(), Refusal> {
    let stopped = clerk.table().breach(text).map(|policy| clerk.table().explain(&policy));
    stopped.map_or(Ok(()), |why| Err(Refusal::invalid(format!("the Steward would stop these words: {why}"))))
}

pub fn start(clerk: &mut Clerk, person: SeatId, StartGoal { goal, lead }: StartGoal) -> Result<GoalStarted, Refusal> {
    let table = clerk.table();
    table.check_signed(person, clerk.now())?;
    check_words("a goal", &goal, LONGEST_GOAL).and(check_heard(clerk, &goal))?;
    let is_lead = |(seat, bot): &(SeatId, BotId)| {
        lead.as_ref().is_none_or(|lead| lead.trim_start_matches('@') == &**bot || lead.parse() == Ok(*seat))
    };
    let (lead, _) = table.seated_bots().find(is_lead).ok_or(Refusal::NotFound { what: "seated bot to lead it" })?;
    if table.bots.running().is_some() {
        return Err(Refusal::NotYet { why: "a goal run is under way; wait for its end, or stop it" });
    }
    check_turns_left(table, person, MOST_TURNS as usize)?;
    check_turns_fit(table, person, 1)?;
    let (by_opener, token_id) = (table.is_opener(person), table.claimed_with(person));
    let id = clerk.tell(person, Act::Run(RunStep::Began { goal: goal.clone(), lead }));
    clerk.reply(
        Sender::Host,
        Some(id),
        Act::Cue(Cue { seat: lead, from: person, text: goal, person, chain: id, hop: 0, by_opener, token_id }),
    );
    Ok(GoalStarted { id })
}

/// The part of a step's brief that describes the run and the bot's role in it.
pub(super) fn part_in(Run { shown, .. }: &Run, cue: &Cue) -> String {
    let goal = serde_json::json!(shown.goal);
    if cue.seat != shown.lead {
        return format!("It is a step of a goal run, towards {goal}. Do just that step, and report to its lead.");
    }
    format!(
        "You lead a goal run towards {goal}, and this is its turn {} of at most {MOST_TURNS}. Before you end this turn, call \
         decide_goal: continue, with the one other bot that is to act next and its instruction; or completed, needs_input or blocked.",
        shown.turns
    )
}

/// The seated bots to which the lead can give a step.
fn members<'a>(clerk: &'a Clerk, lead: SeatId) -> impl Iterator<Item = (SeatId, BotId)> + 'a {
    let leader = clerk.policy.bots.get(&BotId::from(&*clerk.table().label(lead)));
    let others = clerk.table().seated_bots().filter(move |(seat, _)| *seat != lead);
    others.filter(move |(_, bot)| leader.is_some_and(|leader| leader.may_reach(bot)))
}

/// Records the lead's decision. A later decision in the same turn replaces an earlier one.
pub fn decide(clerk: &mut Clerk, step: AssignmentId, decision: GoalDecision) -> Result<(), Refusal> {
    let table = clerk.table();
    table.check_open(clerk.now())?;
    let cue = table.bots.turns.get(&step).and_then(|turn| turn.cue.as_ref());
    let run =
        cue.and_then(|cue| table.bots.run_of(cue).filter(|run| run.shown.lead == cue.seat)).ok_or_else(leads_no_run)?;
    let decision = match decision.decision {
        GoalVerdict::Continue => {
            if !members(clerk, run.shown.lead).any(|(_, bot)| Some(bot) == decision.member) {
                return Err(Refusal::invalid("member is one of this room's other bots, and one of your teammates"));
            }
            let instruction = decision.instruction.as_deref().unwrap_or_default();
            check_words("an instruction", instruction, LONGEST_REPLY).and(check_heard(clerk, instruction))?;
            decision
        }
        verdict => GoalDecision { decision: verdict, member: None, instruction: None },
    };
    if run.decision.as_ref() != Some(&decision) {
        clerk.tell(run.shown.lead, Act::Run(RunStep::Decided(decision)));
    }
    Ok(())
}

pub(super) fn end(clerk: &mut Clerk, state: RunState, why: impl Into<Text>) {
    clerk.tell(Sender::Host, Act::Run(RunStep::Ended { state, why: why.into() }));
}

pub(super) fn end_if_its(clerk: &mut Clerk, cue: &Cue, state: RunState, why: String) {
    if clerk.table().bots.run_of(cue).is_some() {
        end(clerk, state, why);
    }
}

/// Cues the step that follows `step`, or ends the run. `said` is the reply that `step` published in the room.
pub(super) fn go_on(clerk: &mut Clerk, cue: &Cue, step: &Record, said: Option<Text>, busy: &[BotId]) {
    match next(clerk, cue, step, said, busy) {
        Ok((seat, from, text)) => {
            clerk.reply(Sender::Host, Some(cue.chain), Act::Cue(Cue { seat, from, text, ..cue.clone() }));
        }
        Err((state, why)) => end(clerk, state, why),
    }
}

/// The seat that acts next, the seat that asks it to, and the instruction; or the run's final state and the reason.
type Next = Result<(SeatId, SeatId, Text), (RunState, String)>;

fn next(clerk: &Clerk, cue: &Cue, step: &Record, said: Option<Text>, busy: &[BotId]) -> Next {
    let table = clerk.table();
    let run = table.bots.run_of(cue).expect("a step is routed while its run is under way");
    let lead = run.shown.lead;
    let name = table.label(cue.seat);
    let over = |state, why: &str| Err((state, why.into()));
    let decision = match (step.outcome, &run.decision) {
        (Some(Outcome::Stopped), _) => return over(RunState::Stopped, "Its step was cancelled."),
        (Some(Outcome::Interrupted), _) => {
            return over(RunState::Interrupted, "A restart or a lost worker cut its step. It can be started again.");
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
            return over(RunState::Blocked, &format!("{name} ended its turn without a decision."));
        }
        _ => return over(RunState::Blocked, &format!("The turn of {name} failed.")),
    };
    let instruction = match decision.decision {
        GoalVerdict::Completed => return over(RunState::Completed, &format!("{name} says that the goal is met.")),
        GoalVerdict::NeedsInput => {
            return over(RunState::NeedsInput, &format!("{name} needs an answer. Start it again with that."));
        }
        GoalVerdict::Blocked => return over(RunState::Blocked, &format!("{name} cannot go on.")),
        GoalVerdict::Continue if run.shown.turns + 2 > MOST_TURNS => {
            return over(RunState::OutOfTurns, &format!("It had all of its {MOST_TURNS} turns."));
        }
        GoalVerdict::Continue => decision.instruction.clone().unwrap_or_default(),
    };
    let mut free: Vec<_> = members(clerk, lead).filter(|(_, bot)| !busy.contains(bot)).collect();
    free.sort_by_key(|(_, bot)| Some(bot) != decision.member.as_ref());
    let Some(&(member, _)) = free.first() else {
        return Ok((
            lead,
            cue.person,
            "No other bot has a slot free. Do it yourself, try again, or end the run.".into(),
        ));
    };
    let words = plain_words(&instruction);
    if run.asked.iter().filter(|(seat, earlier)| *seat == member && plain_words(earlier) == words).count() >= MOST_ASKS
    {
        return over(
            RunState::Blocked,
            &format!("{} was given the same instruction a third time.", table.label(member)),
        );
    }
    Ok((member, lead, instruction))
}
