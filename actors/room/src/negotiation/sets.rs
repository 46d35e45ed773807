//! A pack's private sets. Each seat gives values, and the host publishes only those that all share, or their number.

use wardroom_schema::{
    SeatId, Text,
    room::{Act, CallStatus, Observed, PrivateSet, Question, Sender, SetMode, SharedValues, Source, Step, Topic},
};

use crate::{
    state::calls::StepJob,
    text::pluralise,
    transaction::{RoomTransaction, calls},
};

pub fn question(PrivateSet { id, question, mode, min_seats, .. }: &PrivateSet) -> Question {
    let shown = match mode {
        SetMode::Overlap => "Only what everyone who answers has named is shown",
        SetMode::Count => "Only how many things everyone who answers has named is shown",
    };
    let why = format!("Separate them with commas. {shown}, once {min_seats} or more have answered.").into();
    Question {
        id: id.clone(),
        topic: Topic::Set,
        ask: question.clone(),
        why,
        options: Vec::new(),
        source: Source::Rules,
    }
}

/// Compares each of the pack's sets. A published set is not compared again, or a seat could probe the others by
/// changing its answer.
pub fn compare(tx: &mut RoomTransaction, seats: &[SeatId]) {
    let Some(pack) = tx.work().charter.pack.clone() else { return };
    for set in &pack.compare {
        if !tx.work().sets.iter().any(|shown| shown.id == set.id && shown.event.is_some()) {
            compare_one(tx, set, seats);
        }
    }
}

fn compare_one(tx: &mut RoomTransaction, set: &PrivateSet, seats: &[SeatId]) {
    let job = StepJob::of_host(Step::CompareSet);
    calls::start_call(tx, job, Source::Rules);
    let query = tx.emit_public(Sender::Host, Act::Query { seats: seats.into(), set: Some(set.id.clone()) });
    let mut given = Vec::new();
    for &seat in seats {
        let values = tx.vaults.get_or_empty(seat).values(&set.id).map(<[Text]>::to_vec);
        tx.emit_private(seat, Some(query), Act::Answer { gave: values.is_some() });
        given.extend(values);
    }
    let matched = tx.emit_reply(Sender::Host, Some(query), Act::Match { compared: given.len() as u32 });
    let mut refs = vec![query, matched];
    let result = if given.len() >= set.min_seats as usize {
        let mut shared = given[0].clone();
        shared
            .retain(|value| given.iter().all(|own| own.contains(value)) && tx.work().breached_policy(value).is_none());
        let n = shared.len();
        let values = (set.mode == SetMode::Overlap).then_some(shared);
        let content = serde_json::json!(SharedValues { set: set.id.clone(), values, count: n }).to_string().into();
        refs.push(tx.emit_reply(
            Sender::Host,
            Some(matched),
            Act::Observe { source: Observed::Set, content, via: None },
        ));
        format!("{}: {} in common", set.label, pluralise(n, "thing"))
    } else {
        format!("{}: too few people answered to compare", set.label)
    };
    calls::end_call(tx, job, CallStatus::Done, Source::Rules, result, refs);
}
