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

use super::{calls::Job, clerk::Clerk, jobs, table::Table, text::count};

/// Someone who could give every possible value would learn what the others share.
const MOST_VALUES: usize = 20;
const LONGEST_VALUE: usize = 60;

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
pub fn folded(text: &str) -> String {
    let folded: String = text.nfkc().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect();
    folded.trim().trim_end_matches(['.', '。']).split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn values(text: &str) -> Result<Vec<Text>, Refusal> {
    let values = text.split([',', '，', '、', '،', ';', '\n']).map(folded).filter(|value| !value.is_empty());
    let values: BTreeSet<Text> = values.map(Into::into).collect();
    if !(1..=MOST_VALUES).contains(&values.len()) || values.iter().any(|value| value.chars().count() > LONGEST_VALUE) {
        let why = format!(
            "this question takes 1 to {MOST_VALUES} values of up to {LONGEST_VALUE} characters, with commas between"
        );
        return Err(Refusal::invalid(why));
    }
    Ok(values.into_iter().collect())
}

/// Compares each of the pack's sets. A published set is not compared again, or a seat could probe the others by
/// changing its answer.
pub fn compare(clerk: &mut Clerk, seats: &[SeatId]) {
    let Some(pack) = clerk.table().charter.pack.clone() else { return };
    for set in &pack.compare {
        if !clerk.table().sets.iter().any(|shown| shown.id == set.id && shown.event.is_some()) {
            compare_one(clerk, set, seats);
        }
    }
}

fn compare_one(clerk: &mut Clerk, set: &PrivateSet, seats: &[SeatId]) {
    let job = Job::of_host(Step::CompareSet);
    jobs::start(clerk, job, Source::Rules);
    let query = clerk.tell(Sender::Host, Act::Query { seats: seats.into(), set: Some(set.id.clone()) });
    let mut given = Vec::new();
    for &seat in seats {
        let values = clerk.vaults.of(seat).values(&set.id).map(<[Text]>::to_vec);
        clerk.confide(seat, Some(query), Act::Answer { gave: values.is_some() });
        given.extend(values);
    }
    let matched = clerk.reply(Sender::Host, Some(query), Act::Match { compared: given.len() as u32 });
    let mut refs = vec![query, matched];
    let result = if given.len() >= set.min_seats as usize {
        let mut shared = given[0].clone();
        shared.retain(|value| given.iter().all(|own| own.contains(value)) && clerk.table().breach(value).is_none());
        let n = shared.len();
        let values = (set.mode == SetMode::Overlap).then_some(shared);
        let content = serde_json::json!(SharedValues { set: set.id.clone(), values, count: n }).to_string().into();
        refs.push(clerk.reply(Sender::Host, Some(matched), Act::Observe { source: Observed::Set, content, via: None }));
        format!("{}: {} in common", set.label, count(n, "thing"))
    } else {
        format!("{}: too few people answered to compare", set.label)
    };
    jobs::close(clerk, job, CallStatus::Done, Source::Rules, result, refs);
}

impl Table {
    pub(super) fn ask_for_set(&mut self, id: &Text) {
        let declared = self.pack().and_then(|pack| pack.compare.iter().find(|set| set.id == *id));
        let PrivateSet { id, label, mode, .. } = declared.expect("a set is its pack's").clone();
        for seat in self.seats.values_mut() {
            seat.gave.retain(|set| *set != id);
        }
        let asking =
            SetView { id, label, mode, state: SetState::Asking, values: None, count: None, compared: 0, event: None };
        match self.sets.iter_mut().find(|set| set.id == asking.id) {
            Some(set) => *set = asking,
            None => self.sets.push(asking),
        }
    }

    /// The set whose comparison is under way.
    pub(super) fn open_set(&mut self) -> Option<&mut SetView> {
        self.sets.iter_mut().find(|set| set.state != SetState::Done)
    }

    pub(super) fn publish_set(&mut self, content: &str, event: EventId) {
        let SharedValues { values, count, .. } = serde_json::from_str(content).expect("a set's content is its values");
        let set = self.open_set().expect("a set is published once it is matched");
        (set.values, set.count, set.event) = (values, Some(count), Some(event));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_the_same_however_they_are_typed() {
        let clean = values("strasse, thai food").unwrap();
        for typed in ["Thai  Food.,STRAßE,, thai food", "ｔｈａｉ food，Straße\r\n", "thai food; strasse"] {
            assert_eq!(values(typed).unwrap(), clean, "{typed}");
        }
        let many: Vec<_> = (0..=MOST_VALUES).map(|n| n.to_string()).collect();
        assert!(values(" , ").is_err() && values(&many.join(",")).is_err());
    }
}
