//! A talk among the agents: who has a turn coming, and publishing a turn.

use std::collections::BTreeMap;

use wardroom_schema::{
    EventId, NeedId, SeatId, Text,
    room::{Act, Intent, NeedStatus, Paper, Sender, Source, StewardPolicy, Terms},
};

use crate::{
    state::work_state::{WorkStage, WorkState},
    steward::leaks_private_text,
    transaction::RoomTransaction,
};

pub const MAX_TALK_ROUNDS: u32 = 2;

pub struct SpokenLine {
    pub to: Option<SeatId>,
    pub re: Option<EventId>,
    pub intent: Intent,
    pub text: Text,
}

pub fn take_turn(
    tx: &mut RoomTransaction,
    seat: SeatId,
    line: Option<SpokenLine>,
    revised: BTreeMap<NeedId, Option<Terms>>,
    source: Source,
) -> &'static str {
    let whisper = tx.vaults.get_or_empty(seat).papers.whisper.clone();
    let (result, cause) = match line {
        None => ("Passed", None),
        Some(SpokenLine { to, re, intent, text }) => match violated_policy(tx, &text, whisper.as_deref(), source) {
            None => ("Spoke", Some(tx.emit_reply(seat, re, Act::Say { to, intent, text, source }))),
            Some(policy) => {
                let notice = format!("The Steward stopped my line. {}", tx.work().explain_policy(&policy));
                tx.emit_public(Sender::Host, Act::Stop { seat: Some(seat), to, route: None, policy });
                tx.notify(seat, notice);
                ("Was stopped", None)
            }
        },
    };
    if whisper.is_some() {
        tx.update_papers(seat, Paper::Spoken, |papers| papers.whisper = None);
    }
    for (need, terms) in revised {
        let task = &tx.work().tasks[&need];
        if task.status == NeedStatus::Open && task.offers.get(&seat).map(|(terms, _)| *terms) != terms {
            tx.emit_private(seat, cause, Act::Offer { need, terms, source });
        }
    }
    result
}

/// The id of the policy that stops a line, if any. A rule-based line is fixed text or a whisper, so only a model's line
/// is checked for leaks.
fn violated_policy(tx: &RoomTransaction, text: &str, whisper: Option<&str>, source: Source) -> Option<Text> {
    let leaks = || source == Source::Model && leaks_private_text(tx, text, whisper);
    tx.work().breached_policy(text).or_else(|| leaks().then(|| StewardPolicy::PrivateAnswer.as_str().into()))
}

/// Whether this seat's agent has a turn to come in the talk that runs or is about to.
pub fn has_turn_coming(work: &WorkState, seat: SeatId) -> bool {
    let talks = &work.talks;
    let another_round = || talks.spoke && talks.round < MAX_TALK_ROUNDS && talks.seats.contains(&seat);
    match &work.stage {
        WorkStage::Begun { .. } | WorkStage::Brief { .. } | WorkStage::Offer { .. } => work.takes_part(seat),
        WorkStage::Talk { waiting } => waiting.contains(&seat) || another_round(),
        WorkStage::Gather | WorkStage::Plan | WorkStage::Idle => false,
    }
}
