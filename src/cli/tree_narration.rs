//! Every event of a tree, in plain words.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;
use wardroom_schema::{
    AssignmentId, Body, CardId, EffectId, Text, Timestamp, TurnId,
    chain::Logged,
    runtime::{
        CardKind, CardState, Change, Clocks, CutCause, Decision, Ending, Event, Evidence, LevelSource, Mode, Outcome,
        Reconciled, Requester, Speaker, TurnKind, WaitKind, WaitState, Witness, Work,
    },
};
use wardroom_tree::{Node, Tree, text::wait_brief::describe_condition};

use super::{
    narrator::{EventDescription, StreamNarrator},
    outline::{describe_wait, name, outline},
    screen::{count, format_duration},
    step_narration::{self, StepQuoter},
    step_reader::Absence,
};

#[derive(Default)]
pub struct TreeNarrator {
    /// For each assignment, before the current event: when its phase began, and what it was waiting on.
    before: BTreeMap<u32, (Timestamp, Option<WaitKind>)>,
    /// The assignments whose latest turn a restart left with its worker.
    kept: BTreeSet<u32>,
    /// Without it, no step's content is quoted but an effect's arguments, which its event holds.
    steps: Option<StepQuoter>,
    first_damage: Option<String>,
}

impl TreeNarrator {
    pub fn quoting(steps: StepQuoter) -> Self {
        Self { steps: Some(steps), ..Self::default() }
    }

    /// What is wrong with the first step whose content could not be read.
    pub fn first_damage(&self) -> Option<&str> {
        self.first_damage.as_deref()
    }

    /// A worker keeps its turn through a restart. If it does not return, that turn is cut later, with the same cause.
    fn describe_kept_turn(&mut self, node: &Node, change: &Change) -> Option<String> {
        match change {
            Change::Started { .. } => {
                self.kept.remove(&node.id.n);
                None
            }
            Change::RestartReconciled { action: Reconciled::Kept, .. } => {
                let turn = node.turn()?;
                self.kept.insert(node.id.n);
                Some(format!("the server restarted: its worker keeps turn {turn}"))
            }
            Change::RestartReconciled { cause: CutCause::Restart, action, .. } if self.kept.contains(&node.id.n) => {
                Some(format!("its worker did not return: {}", describe_reconciled(*action)))
            }
            _ => None,
        }
    }

    /// Quotes the content of the step that an event begins or ends, or says why that is absent.
    fn add_step_content(&mut self, tree: &Tree, logged: &Logged<Event>, description: &mut EventDescription) {
        let change = &logged.event.change;
        let Some((steps, number)) = self.steps.as_ref().zip(change.step_number()) else { return };
        let absence = match steps.quote(tree, tree.step(number), change) {
            Ok(lines) if lines.is_empty() => return,
            Ok(lines) => {
                description.quote = Some(lines.join("\n"));
                return;
            }
            Err(Absence::Withheld) => "is withheld from this export".into(),
            Err(Absence::ErasedWithRoom) => "was deleted with its room".into(),
            Err(Absence::Damaged(why)) => {
                self.first_damage.get_or_insert(format!("in event {}, {why}", logged.seq));
                format!("is damaged: {why}")
            }
        };
        description.what += &format!("; its content {absence}");
    }
}

impl StreamNarrator for TreeNarrator {
    type State = Tree;

    fn describe(&mut self, tree: &Tree, logged: &Logged<Event>) -> EventDescription {
        let node = tree.node(logged.event.assignment_id.n);
        let current_phase = (node.since, node.held_up.as_ref().map(|(kind, _)| *kind));
        let (since, held) = self.before.insert(node.id.n, current_phase).unwrap_or(current_phase);
        let who = format!("{}{}", "  ".repeat(node.depth as usize), name(tree, node.id));
        let change = &logged.event.change;
        let took = format_duration(logged.at.since(since));
        let what = self.describe_kept_turn(node, change).unwrap_or_else(|| describe_change(tree, change, &took, held));
        let mut description = EventDescription { who, what, quote: quote(change) };
        self.add_step_content(tree, logged, &mut description);
        description
    }

    fn outline(&self, tree: &Tree) -> Vec<String> {
        outline(tree, 0)
    }

    fn view(&self, tree: &Tree) -> impl Serialize {
        tree.view()
    }
}

/// `took` is how long the assignment had been in its phase, and `held` what had kept it there.
fn describe_change(tree: &Tree, change: &Change, took: &str, held: Option<WaitKind>) -> String {
    let names = |lead: &str, ids: &[AssignmentId]| {
        let names: Vec<_> = ids.iter().map(|&id| name(tree, id)).collect();
        (!ids.is_empty()).then(|| format!("{lead} {}", names.join(", ")))
    };
    match change {
        Change::Enqueued { work, .. } => describe_enqueued(tree, work),
        Change::HeldUp { on, id } => format!("waits {}", describe_wait(*on, id)),
        Change::Started { turn_id, turn_kind, worker, settled, asked, withheld, continues, .. } => clauses([
            Some(format!(
                "turn {} {} after {took} {}",
                turn_id.n,
                describe_start(*turn_kind, *continues),
                describe_waiting(held)
            )),
            worker.map(|worker| format!("claimed by {worker}")),
            names("with the results of", settled),
            names("with the questions of", asked),
            names("without the words of", withheld),
        ]),
        Change::Returned { turn_id } => format!("turn {} is taken back unrun: its worker had gone", turn_id.n),
        Change::TurnEnded { turn_id, ending, evidence, .. } => {
            let Evidence { ok_tool_calls, errors } = evidence.clone().unwrap_or_default();
            clauses([
                Some(format!("turn {} {} after {took}", turn_id.n, describe_ending(*ending))),
                ok_tool_calls.map(|calls| count(calls, "successful tool call")),
                (!errors.is_empty()).then(|| count(errors.len(), "error")),
            ])
        }
        Change::Waiting => "waits for the work that it handed out".into(),
        Change::Resume => format!("is ready to resume, after {took} of waiting for that work"),
        Change::Continued { guard } => format!(
            "queues again to go on: continuation {}, {} in a row without a successful tool call",
            guard.continuations, guard.strikes
        ),
        Change::Stalled { .. } => "has stalled".into(),
        Change::Settled { outcome: Outcome::Done, .. } => "completes".into(),
        Change::Settled { outcome: Outcome::Stopped, .. } => "is cancelled".into(),
        Change::Settled { outcome, .. } => format!("fails: {outcome}"),
        Change::Reported { inbox: true } => "reports to its requester's inbox".into(),
        Change::Reported { inbox: false } => "reports in its thread, and wakes nobody".into(),
        Change::Acknowledged { item_id } => format!("its requester acknowledges {item_id}"),
        Change::RestartReconciled { cause, action, .. } => {
            format!("{}: {}", describe_cut_cause(*cause), describe_reconciled(*action))
        }

        Change::StepBegun { step_id, .. } => step_narration::describe_beginning(tree.step(step_id.n)),
        Change::StepEnded { step_id, ending } => {
            step_narration::describe_ending(tree.step(step_id.n), ending, tree.seq)
        }
        Change::EffectBegun { effect_id, label, .. } => format!("begins the effect {label} ({effect_id})"),
        Change::EffectSettled { effect_id, state, by, step, .. } => clauses([
            step.as_ref().map(|ending| step_narration::describe_ending(tree.step(effect_id.n), ending, tree.seq)),
            Some(format!("the effect {} is {state}, says {}", effect(tree, *effect_id), witness(*by))),
        ]),

        Change::CardRaised { card_id, card, state, for_approvers, .. } => {
            let recipient = match state {
                CardState::Deciding => "its requester",
                _ if *for_approvers => "its approvers",
                _ => &tree.origin.person,
            };
            let wanted = match card.kind {
                CardKind::Approval => "for approval",
                CardKind::Question => "a question",
                CardKind::Action => "to do something",
            };
            format!("asks {recipient} {wanted} ({card_id})")
        }
        Change::CardDecided { card_id, by, decision, .. } => describe_decision(*card_id, by, decision),
        Change::CardClosed { card_id, .. } => format!("{card_id} closes unanswered"),
        Change::Parked { inbox: true, interrupts: true } => "needs input, and wakes its requester to say so".into(),
        Change::Parked { .. } => "needs input".into(),
        Change::Reminded => format!("reminds {} after {took} without an answer", tree.origin.person),
        Change::Answered { .. } => format!("has its answer after {took}, and queues again"),

        Change::Steered { line, sent } => format!("{} sends line {line} into the work", speaker(&sent.from)),
        Change::LinesSeen { lines } => {
            format!("reads line {}", lines.iter().map(u32::to_string).collect::<Vec<_>>().join(", "))
        }
        Change::LineForwarded { line, to: Some(to) } => format!("never read line {line}, which becomes {to}"),
        Change::LineForwarded { line, to: None } => format!("never read line {line}, which is dropped"),

        Change::Joined { leader } => format!("will share the answer of {}, the same request", name(tree, *leader)),
        Change::Unjoined => "got no answer to share, and queues for a turn of its own".into(),
        Change::Observed { evidence: Evidence { ok_tool_calls, errors } } => {
            format!("had made calls in a stopped turn: {} good, {} failed", ok_tool_calls.unwrap_or(0), errors.len())
        }
        Change::Used { usage } if usage.undercounted_calls > 0 && usage.input_tokens == 0 => {
            "calls its model, which reports no usage".into()
        }
        Change::Used { usage } => format!("uses {}", step_narration::describe_usage(usage)),
        Change::ResourceSelected { resource } => format!("selects the resource {resource} for its later turns"),
        Change::WaitSet { wait_id, until, deadline, .. } => {
            format!("sets wait {}, until {}", wait_id.n, describe_condition(until, *deadline))
        }
        Change::WaitEnded { wait_id, state, to } => {
            let ending = match state {
                WaitState::Open => "stays open",
                WaitState::Fired => "fires",
                WaitState::TimedOut => "times out",
                WaitState::Cancelled => "is taken back",
                WaitState::Stopped => "is stopped with its work",
                WaitState::Refused => "ends, because access closed",
            };
            clauses([Some(format!("wait {} {ending}", wait_id.n)), to.map(|root| format!("and begins {root}"))])
        }
        Change::Held { taken_at } => format!("is held, since it was unfinished in a backup of {taken_at}"),
        Change::Downtime { length } => format!("the server did not run for {length}, which counts against no limit"),
        Change::Released => "is released by the operator".into(),
        Change::ThreadClosed { thread_id } => format!("closes thread {thread_id}"),
        Change::ClocksChanged { clocks: Clocks { queue, stall, input_wait, input_remind } } => format!(
            "the limits change: queue {queue}, stall {stall}, input_wait {input_wait}, input_remind {input_remind}"
        ),
    }
}

fn quote(change: &Change) -> Option<String> {
    let unlabelled = |text: &Body| Some(text.whole().to_string());
    let labelled = |label: &str, text: &Text| format!("{label}: {text}");
    let arguments = |args: &Body<Value>| (!args.is_empty()).then(|| args.whole().to_string());
    let lines: Vec<String> = match change {
        Change::Enqueued { work, .. } => {
            let done_when = work.done_when.as_ref().map(|text| labelled("Done when", text));
            let reason = work.reason.as_ref().map(|text| labelled("Reason", text));
            let fork = work.fork.as_deref();
            let output = fork.and_then(|fork| arguments(&fork.output)).map(|output| format!("Given output: {output}"));
            let instructions = fork.and_then(|fork| Some(labelled("Instructions", fork.instructions.as_ref()?)));
            [unlabelled(&work.brief), done_when, reason, output, instructions].into_iter().flatten().collect()
        }
        Change::TurnEnded { text, evidence, .. } => {
            let errors = evidence.iter().flat_map(|evidence| &evidence.errors);
            text.iter().filter_map(unlabelled).chain(errors.map(|error| labelled("Error", error.whole()))).collect()
        }
        Change::Settled { detail, result, .. } => detail.iter().chain(result).filter_map(unlabelled).collect(),
        Change::CardRaised { card, typed, .. } => {
            let choices =
                card.choices.whole().iter().map(|choice| labelled(if *typed { "Default" } else { "Choice" }, choice));
            unlabelled(&card.title).into_iter().chain(arguments(&card.args)).chain(choices).collect()
        }
        Change::Stalled { why } | Change::EffectSettled { why: Some(why), .. } => return Some(why.to_string()),
        Change::EffectBegun { args, .. } => return arguments(args),
        Change::CardDecided { decision, .. } => return decision.words().as_ref().and_then(unlabelled),
        Change::Steered { sent, .. } => return unlabelled(&sent.text),
        _ => return None,
    };
    Some(lines.join("\n"))
}

fn clauses<const N: usize>(clauses: [Option<String>; N]) -> String {
    clauses.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn describe_enqueued(tree: &Tree, work: &Work) -> String {
    let requester = match (work.parent_id, &work.requester) {
        (Some(parent), _) => name(tree, parent),
        (None, Requester::Person { name }) => name.to_string(),
        (None, Requester::Bot { bot, .. }) => format!("the bot {bot}"),
        (None, Requester::RoutineRun { routine, .. }) => format!("the routine {routine}"),
        (None, Requester::Unit { unit_id, .. }) => format!("the unit {unit_id}"),
        (None, Requester::Wait { wait_id, .. }) => format!("its own wait {wait_id}"),
        (None, Requester::ExternalRuntime { name }) => format!("the runtime {name}"),
        (None, Requester::Outside { via, name }) => format!("the outsider {name} ({via})"),
    };
    let given = match work.mode {
        Mode::Work => "is given work",
        Mode::Consult => "is consulted",
        Mode::Notify => "is sent a notice",
    };
    let source = match work.level_source {
        LevelSource::Own => "",
        LevelSource::Chief => " (its Chief's)",
        LevelSource::EngineCap => " (the most that its engine has)",
    };
    clauses([
        Some(format!("{given} by {requester}, at level {}{source}", work.level)),
        work.rework.then(|| "as rework".into()),
        work.retry_of.as_ref().map(|attempt| format!("to retry {}", attempt.assignment_id)),
        work.fork.as_ref().map(|fork| format!("as a fork from {}", fork.step_id)),
        work.model.as_ref().map(|model| format!("on the model {model}")),
    ])
}

fn describe_start(kind: TurnKind, continues: Option<TurnId>) -> String {
    match (continues, kind) {
        (Some(cut), _) => format!("goes on from the last step of turn {}", cut.n),
        (None, TurnKind::First) => "starts".into(),
        (None, TurnKind::Resume) => "resumes it".into(),
        (None, TurnKind::Rerun) => "reruns it".into(),
        (None, TurnKind::Answered) => "starts with the answer".into(),
        (None, TurnKind::Continued) => "continues it".into(),
    }
}

fn describe_waiting(held: Option<WaitKind>) -> &'static str {
    match held {
        None | Some(WaitKind::Worker) => "of waiting for a worker",
        Some(WaitKind::Slot) => "of waiting for a slot",
        Some(WaitKind::Thread) => "of waiting for its thread",
        Some(WaitKind::MissingBot) => "of waiting for its bot",
        Some(WaitKind::Resource) => "of waiting for its resource",
        Some(WaitKind::Children | WaitKind::SharedAnswer | WaitKind::Person | WaitKind::Approvers | WaitKind::Held) => {
            "of waiting"
        }
    }
}

fn describe_ending(ending: Ending) -> &'static str {
    match ending {
        Ending::Completed => "ends",
        Ending::Failed => "fails",
        Ending::NeedsInput => "stops to ask",
        Ending::Continue => "stops short",
    }
}

fn describe_cut_cause(cause: CutCause) -> &'static str {
    match cause {
        CutCause::Restart => "the server restarted",
        CutCause::LeaseLapsed => "its worker fell silent",
        CutCause::WorkerRevoked => "its worker's token was revoked",
    }
}

fn describe_reconciled(action: Reconciled) -> &'static str {
    match action {
        Reconciled::Kept => "it is kept as it was",
        Reconciled::Continues => "its turn was cut, and continues from its last step",
        Reconciled::Rerun => "its turn was cut before it had acted, and runs once more",
        Reconciled::AwaitChildren => "its turn was cut after handing out work, which it now waits for",
        Reconciled::ActedOutward => "its turn was cut after acting outward, and is not run again",
        Reconciled::CutTwice => "its turn was cut a second time, and is not run again",
        Reconciled::RunEnded => "it is a step of a goal run, and is not run again",
    }
}

fn effect(tree: &Tree, id: EffectId) -> String {
    tree.find_effect(id).map_or_else(|_| id.to_string(), |effect| format!("{} ({id})", effect.label))
}

fn witness(by: Witness) -> &'static str {
    match by {
        Witness::Engine => "its worker",
        Witness::Runtime => "the server",
        Witness::Operator => "the operator",
    }
}

fn speaker(by: &Speaker) -> String {
    match by {
        Speaker::Person { name } => name.to_string(),
        Speaker::Bot { bot, .. } => format!("the bot {bot}"),
        Speaker::Chief { bot } => format!("the Chief {bot}"),
        Speaker::Runtime { name } => format!("the runtime {name}"),
        Speaker::Default => "its own default".into(),
    }
}

fn describe_decision(card: CardId, by: &Speaker, decision: &Decision) -> String {
    let verb = match decision.allow {
        Some(true) => "says yes to",
        Some(false) => "says no to",
        None => "answers",
    };
    format!("{} {verb} {card}", speaker(by))
}
