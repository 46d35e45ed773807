//! The facts read from a goal, with each later change applied.

use jiff::tz::TimeZone;
use wardroom_schema::{Timestamp, room::Provenance};

use super::{
    asides,
    draft_request::DraftRequest,
    head_count, places,
    places::{NamedPlace, PlaceRole},
    things,
    things::GoalItem,
    topic,
};
use crate::{
    lexicon::{
        line::{Language, TokenizedLine, shared_stem_count, stems},
        words::{GOAL_KINDS, MONEY_WORDS, PLACE_WORDS},
    },
    prices::{
        money,
        money::{Money, NO_CURRENCY, OTHERS_PAY},
        rates::{RateTerm, RateUnit},
    },
    text::{clip, on_one_line},
    timing::{days::Days, when::When},
};

pub struct GoalContext<'a> {
    pub goal: &'a str,
    pub zone: &'a TimeZone,
    pub opened: Timestamp,
    pub closes: Timestamp,
}

/// The kind of activity that a goal is, in the order of the values of `GOAL_KINDS`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GoalKind {
    Meal,
    Party,
    Trip,
    Move,
    Release,
    Fundraiser,
    Study,
    Meeting,
}

#[derive(Clone)]
pub struct GoalFacts {
    pub language: Language,
    /// The goal's language was not recognised, so only its numbers were understood.
    pub unknown_language: bool,
    pub topic: String,
    pub goal_kind: Option<GoalKind>,
    pub when: When,
    pub money: Vec<Money>,
    pub head_count: Option<u32>,
    pub places: Vec<NamedPlace>,
    pub things: Vec<GoalItem>,
    /// Items that a change removed, kept so that they are not suggested again.
    pub dropped: Vec<String>,
    pub draft_requests: Vec<DraftRequest>,
    pub notes: Vec<String>,
    /// Who is not to be invited or told. Shown to the group, and never put in a draft.
    pub exclusions: Vec<String>,
    /// Changes that altered no fact, as they were written.
    pub unparsed_changes: Vec<String>,
    pub cancelled: bool,
    pub others_pay: bool,
    pub mentions_money: bool,
    pub mentions_place: bool,
}

impl GoalFacts {
    pub fn of_goal(goal: &str, zone: &TimeZone, opened: Timestamp) -> Self {
        Self::read(goal, zone, opened, None)
    }

    /// The goal's facts after `changes`, which are oldest first, each with the time it was said.
    pub fn with_changes<'a>(context: &GoalContext, changes: impl Iterator<Item = (Timestamp, &'a str)>) -> Self {
        let mut facts = Self::of_goal(context.goal, context.zone, context.opened);
        for (said, text) in changes {
            facts.apply_change(text, context.zone, said);
        }
        facts
    }

    /// The facts of one change alone, read in the context of the facts so far.
    pub fn of_change(&self, text: &str, zone: &TimeZone, said: Timestamp) -> Self {
        let (shared, own) = asides::split_personal_times(&TokenizedLine::new(text, self.language));
        let facts = Self::read(if own.is_empty() { text } else { &shared }, zone, said, Some(self));
        Self { unparsed_changes: own, ..facts }
    }

    fn read(text: &str, zone: &TimeZone, said: Timestamp, known: Option<&Self>) -> Self {
        use GoalKind::*;
        let origin = if known.is_some() { Provenance::Change } else { Provenance::Goal };
        let mut line = TokenizedLine::new(text, known.map_or(Language::English, |known| known.language));
        // Of two goal-kind words in a row, the second decides: a "birthday dinner" is a dinner.
        let compound = |i| {
            let ends = [
                ("essen", Meal),
                ("feier", Party),
                ("fest", Party),
                ("feest", Party),
                ("party", Party),
                ("reise", Trip),
                ("treffen", Meeting),
            ];
            ends.into_iter()
                .find(|(end, _)| {
                    line.language != Language::English && line.key(i).ends_with(end) && line.key(i) != "vergessen"
                })
                .map(|(_, goal_kind)| goal_kind)
        };
        let named = |i| {
            line.lookup(i, &GOAL_KINDS)
                .map(|(n, _)| [Meal, Party, Trip, Move, Release, Fundraiser, Study, Meeting][n as usize])
                .or_else(|| compound(i))
        };
        let first = line.indices().find(|&i| named(i).is_some());
        let goal_kind = first.and_then(|i| named(i + 1).filter(|next| *next != Meeting).or(named(i)));
        let goal_kind = known.map_or(goal_kind, |known| known.goal_kind);

        let mentions =
            When::claim_mentions(&mut line, zone, said, goal_kind == Some(Trip), known.map(|known| &known.when));
        let head_count = head_count::read(&mut line);
        let priced: Vec<_> =
            known.iter().flat_map(|known| &known.money).flat_map(|money| stems(&money.label)).collect();
        let money = money::read(&mut line, zone.iana_name().unwrap_or(""), origin, &priced);
        let mut places = places::read(&mut line, origin);
        let exclusions = asides::read_exclusions(&mut line);
        let requests = things::read(&line, origin);
        let mut when = When::new(&line, mentions, known.is_some());
        // In "rehearsal at 5 at the church, dinner at 7 at the mill", the mill is the dinner's alone.
        for (n, place) in places.iter_mut().enumerate().filter(|(_, place)| place.role == PlaceRole::Venue) {
            let beside =
                when.occasions[1..].iter_mut().find(|occasion| line.phrase(occasion.at.start).contains(&place.at));
            if let Some(occasion) = beside.filter(|occasion| n > 0 && !occasion.deadline) {
                (occasion.place, place.role) = (Some(place.name.clone()), PlaceRole::Secondary);
            }
        }
        // "Dinner is off, we meet on Saturday instead" moves the plan, and does not cancel it.
        let moved = when.main().days.is_some() && !asides::in_cancellation(&line, when.main().at.start);
        let cancelled = known.is_some_and(|known| asides::cancels_plan(&line, known)) && !moved;
        Self {
            language: line.language,
            unknown_language: line.is_unknown_language(),
            topic: clip(&topic::read(&line), 100),
            goal_kind,
            when,
            money,
            head_count,
            places,
            things: requests.things,
            dropped: requests.dropped,
            draft_requests: requests.draft_requests,
            notes: requests.notes,
            exclusions,
            unparsed_changes: Vec::new(),
            cancelled,
            others_pay: line.contains(line.indices(), &OTHERS_PAY),
            mentions_money: line.contains(line.indices(), &MONEY_WORDS),
            mentions_place: line.contains(line.indices(), &PLACE_WORDS),
        }
    }

    fn apply_change(&mut self, text: &str, zone: &TimeZone, said: Timestamp) {
        let mut new = self.of_change(text, zone, said);
        let before = self.clone();
        let own = std::mem::take(&mut new.unparsed_changes);
        if new.cancelled {
            self.cancelled = true;
            self.exclusions.append(&mut new.exclusions);
        } else {
            let line = TokenizedLine::new(text, self.language);
            if self.cancelled && (new.when.main().days.is_some() || line.contains(line.indices(), &asides::BACK_ON)) {
                self.cancelled = false;
                self.unparsed_changes.retain(|earlier| !before.of_change(earlier, zone, said).cancelled);
            }
            self.merge_change(new, text);
        }
        // A cancellation is quoted, since it may give its reason.
        if self.same_plan(&before) && (self.cancelled || !before.cancelled) {
            self.unparsed_changes.push(on_one_line(text));
        } else {
            self.unparsed_changes.extend(own);
        }
    }

    fn same_plan(&self, other: &Self) -> bool {
        let (a, b) = (&self.when, &other.when);
        (&a.occasions, a.length, &a.ruled_out, &a.hours_ruled_out)
            == (&b.occasions, b.length, &b.ruled_out, &b.hours_ruled_out)
            && (&self.money, self.head_count, &self.places, &self.things)
                == (&other.money, other.head_count, &other.places, &other.things)
            && (&self.exclusions, self.others_pay) == (&other.exclusions, other.others_pay)
    }

    fn merge_change(&mut self, new: Self, text: &str) {
        self.exclusions.extend(new.exclusions);
        self.others_pay |= new.others_pay;
        // The length that a rate was given for may no longer hold.
        if new.when.nights.is_some() || matches!(new.when.main().days, Some(Days::Span(..))) {
            for rate in self.money.iter_mut().filter_map(|money| money.rate.as_mut()) {
                if rate.term != RateTerm::Unspecified && rate.unit != RateUnit::Hour {
                    rate.term = RateTerm::Unclear;
                }
            }
        }
        self.when.apply_change(new.when, &stems(text));
        self.head_count = new.head_count.or(self.head_count);
        for mut money in new.money {
            let words = stems(&money.label);
            if self.money.iter().all(|old| shared_stem_count(&old.label, &words) == 0)
                && shared_stem_count(&self.topic, &words) > 0
            {
                money.label.clear();
            }
            let same = |old: &Money| {
                if money.label.is_empty() { old.label.is_empty() } else { shared_stem_count(&old.label, &words) > 0 }
            };
            let best = (0..self.money.len()).filter(|&n| same(&self.money[n])).min_by_key(|&n| {
                (self.money[n].is_fundraising != money.is_fundraising, self.money[n].per_person != money.per_person)
            });
            match best.map(|n| &mut self.money[n]) {
                Some(old) => {
                    let priced = !old.label.is_empty();
                    old.units = money.units.filter(|units| *units > 1).or(old.units.filter(|_| priced)).or(money.units);
                    old.per_person = old.units.is_none() && (money.per_person || priced && old.per_person);
                    old.rate = match (money.rate, old.rate) {
                        (Some(new), Some(old)) if new.unit == old.unit && new.term == RateTerm::Unspecified => {
                            Some(old)
                        }
                        (new, old) => new.or(old),
                    };
                    (old.extra, old.uncertainty) = (old.extra || money.extra, money.uncertainty);
                    (old.amount, old.currency, old.origin) =
                        (money.amount, money.currency.or(old.currency), money.origin);
                }
                None => self.money.push(money),
            }
        }
        self.money.truncate(40);

        let (out, named): (Vec<_>, Vec<_>) =
            new.places.into_iter().partition(|place| place.role == PlaceRole::RuledOut);
        let struck: Vec<_> = out.iter().flat_map(|place| stems(&place.name)).collect();
        if let (Some(old), Some(new)) = (self.venue(), named.first())
            && self.topic.ends_with(&old.name)
        {
            self.topic = clip(&self.topic.replace(&old.name, &new.name), 100);
        }
        self.places.retain(|old| match old.role {
            PlaceRole::RuledOut => named.iter().chain(&out).all(|new| new.name != old.name),
            _ if named.is_empty() => shared_stem_count(&old.name, &struck) == 0,
            role => matches!(role, PlaceRole::Start | PlaceRole::Secondary),
        });
        self.places.extend(named.into_iter().chain(out));

        for dropped in new.dropped {
            let words = stems(&dropped);
            let gone = |label: &str| {
                !words.is_empty() && shared_stem_count(label, &words) >= words.len().min(stems(label).len()).max(1)
            };
            self.things.retain(|thing| !gone(&thing.label));
            self.money.retain(|money| money.origin == Provenance::Change || !gone(&money.label));
            self.dropped.push(dropped);
        }
        for thing in new.things {
            let words = stems(&thing.label);
            self.things.retain(|old| stems(&old.label) != words);
            self.things.push(thing);
        }
        self.things.truncate(100);
    }

    pub fn currency(&self) -> &'static str {
        let whole = self.money.iter().filter(|money| money.label.is_empty());
        whole.chain(&self.money).find_map(|money| money.currency).unwrap_or(NO_CURRENCY)
    }

    /// Where it happens, if that is settled.
    pub fn venue(&self) -> Option<&NamedPlace> {
        let first = self.places.iter().find(|place| matches!(place.role, PlaceRole::Venue | PlaceRole::Option))?;
        (first.role == PlaceRole::Venue).then_some(first)
    }
}
