//! A pack's private sets. Each seat gives values, and the host publishes only those that all share, or their number.

use std::collections::BTreeSet;

use unicode_normalization::UnicodeNormalization;
use wardroom_schema::{
    EventId, Refusal, SeatId, Text,
    room::{
        Act, CallStatus, Observed, PrivateSet, Question, Sender, SetMode, SetState, SetView, SharedValues, Source,
        Step, Topic,
    },
};

use super::{calls::StepJob, clerk::RoomTransaction, jobs, table::WorkState, text::pluralise};

/// Someone who could give every possible value would learn what the others share.
const MAX_SET_VALUES: usize = 20;
const MAX_VALUE_CHARS: usize = 60;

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

/// Normalises width, case and spacing, so that "Thai" and " thai." are the same.
pub fn normalise(text: &str) -> String {
    let folded: String = text.nfkc().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect();
    folded.trim().trim_end_matches(['.', '。']).split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn parse_values(text: &str) -> Result<Vec<Text>, Refusal> {
    let values = text.split([',', '，', '、', '،', ';', '\n']).map(normalise).filter(|value| !value.is_empty());
    let values: BTreeSet<Text> = values.map(Into::into).collect();
    if !(1..=MAX_SET_VALUES).contains(&values.len())
        || values.iter().any(|value| value.chars().count() > MAX_VALUE_CHARS)
    {
        let why = format!(
            "this question takes 1 to {MAX_SET_VALUES} values of up to {MAX_VALUE_CHARS} characters, with commas between"
        );
        return Err(Refusal::invalid(why));
    }
    Ok(values.into_iter().collect())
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
    jobs::start(tx, job, Source::Rules);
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
    jobs::end_call(tx, job, CallStatus::Done, Source::Rules, result, refs);
}

impl WorkState {
    pub(super) fn begin_set_comparison(&mut self, id: &Text) {
        let declared = self.pack().and_then(|pack| pack.compare.iter().find(|set| set.id == *id));
        let PrivateSet { id, label, mode, .. } = declared.expect("a set is its pack's").clone();
        for seat in self.seats.values_mut() {
            seat.answered_sets.retain(|set| *set != id);
        }
        let asking =
            SetView { id, label, mode, state: SetState::Asking, values: None, count: None, compared: 0, event: None };
        match self.sets.iter_mut().find(|set| set.id == asking.id) {
            Some(set) => *set = asking,
            None => self.sets.push(asking),
        }
    }

    /// The set whose comparison is under way.
    pub(super) fn active_set_mut(&mut self) -> Option<&mut SetView> {
        self.sets.iter_mut().find(|set| set.state != SetState::Done)
    }

    pub(super) fn publish_set(&mut self, content: &str, event: EventId) {
        let SharedValues { values, count, .. } = serde_json::from_str(content).expect("a set's content is its values");
        let set = self.active_set_mut().expect("a set is published once it is matched");
        (set.values, set.count, set.event) = (values, Some(count), Some(event));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_the_same_however_they_are_typed() {
        let clean = parse_values("strasse, thai food").unwrap();
        for typed in ["Thai  Food.,STRAßE,, thai food", "ｔｈａｉ food，Straße\r\n", "thai food; strasse"] {
            assert_eq!(parse_values(typed).unwrap(), clean, "{typed}");
        }
        let many: Vec<_> = (0..=MAX_SET_VALUES).map(|n| n.to_string()).collect();
        assert!(parse_values(" , ").is_err() && parse_values(&many.join(",")).is_err());
    }
}
