//! The facts read from a goal, with each later change applied.

use jiff::tz::TimeZone;
use wardroom_schema::{Timestamp, room::Provenance};

use super::{
    Setting, asides,
    days::Days,
    heads,
    line::{Line, Tongue, overlap, stems},
    money::{self, Money, NO_CURRENCY, OTHERS_PAY},
    places::{self, Part, Place},
    rates::{Term, Unit},
    things::{self, Thing},
    topic,
    when::When,
    words::{AFFAIRS, MONEY_TALK, PLACE_TALK},
    writing::Writing,
};
use crate::room::text::{clip, on_one_line};

/// The kind of activity that a goal is, in the order of the values of `GOAL_KINDS`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Affair {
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
pub struct Facts {
    pub tongue: Tongue,
    /// The goal's language was not recognised, so only its numbers were understood.
    pub foreign: bool,
    pub topic: String,
    pub affair: Option<Affair>,
    pub when: When,
    pub money: Vec<Money>,
    pub heads: Option<u32>,
    pub places: Vec<Place>,
    pub things: Vec<Thing>,
    /// Items that a change removed, kept so that they are not suggested again.
    pub dropped: Vec<String>,
    pub writings: Vec<Writing>,
    pub notes: Vec<String>,
    /// Who is not to be invited or told. Shown to the group, and never put in a draft.
    pub left_out: Vec<String>,
    /// Changes that altered no fact, as they were written.
    pub unread: Vec<String>,
    pub cancelled: bool,
    pub others_pay: bool,
    pub speaks_of_money: bool,
    pub speaks_of_place: bool,
}

impl Facts {
    pub fn of_goal(goal: &str, zone: &TimeZone, opened: Timestamp) -> Self {
        Self::read(goal, zone, opened, None)
    }

    /// The goal's facts after `changes`, which are oldest first, each with the time it was said.
    pub fn after<'a>(setting: &Setting, changes: impl Iterator<Item = (Timestamp, &'a str)>) -> Self {
        let mut facts = Self::of_goal(setting.goal, setting.zone, setting.opened);
        for (said, text) in changes {
            facts.change(text, setting.zone, said);
        }
        facts
    }

    /// The facts of one change alone, read in the context of the facts so far.
    pub fn of_change(&self, text: &str, zone: &TimeZone, said: Timestamp) -> Self {
        let (shared, own) = asides::without_own_times(&Line::new(text, self.tongue));
        let facts = Self::read(if own.is_empty() { text } else { &shared }, zone, said, Some(self));
        Self { unread: own, ..facts }
    }

    fn read(text: &str, zone: &TimeZone, said: Timestamp, known: Option<&Self>) -> Self {
        use Affair::*;
        let origin = if known.is_some() { Provenance::Change } else { Provenance::Goal };
        let mut line = Line::new(text, known.map_or(Tongue::English, |known| known.tongue));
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
                    line.tongue != Tongue::English && line.key(i).ends_with(end) && line.key(i) != "vergessen"
                })
                .map(|(_, affair)| affair)
        };
        let named = |i| {
            line.value(i, &AFFAIRS)
                .map(|(n, _)| [Meal, Party, Trip, Move, Release, Fundraiser, Study, Meeting][n as usize])
                .or_else(|| compound(i))
        };
        let first = line.all().find(|&i| named(i).is_some());
        let affair = first.and_then(|i| named(i + 1).filter(|next| *next != Meeting).or(named(i)));
        let affair = known.map_or(affair, |known| known.affair);

        let mentions = When::mentions(&mut line, zone, said, affair == Some(Trip), known.map(|known| &known.when));
        let heads = heads::read(&mut line);
        let priced: Vec<_> =
            known.iter().flat_map(|known| &known.money).flat_map(|money| stems(&money.label)).collect();
        let money = money::read(&mut line, zone.iana_name().unwrap_or(""), origin, &priced);
        let mut places = places::read(&mut line, origin);
        let left_out = asides::left_out(&mut line);
        let asked = things::read(&line, origin);
        let mut when = When::new(&line, mentions, known.is_some());
        // In "rehearsal at 5 at the church, dinner at 7 at the mill", the mill is the dinner's alone.
        for (n, place) in places.iter_mut().enumerate().filter(|(_, place)| place.part == Part::Venue) {
            let beside = when.occasions[1..].iter_mut().find(|one| line.phrase(one.at.start).contains(&place.at));
            if let Some(one) = beside.filter(|one| n > 0 && !one.deadline) {
                (one.place, place.part) = (Some(place.name.clone()), Part::Aside);
            }
        }
        // "Dinner is off, we meet on Saturday instead" moves the plan, and does not cancel it.
        let moved = when.main().days.is_some() && !asides::in_cancellation(&line, when.main().at.start);
        let cancelled = known.is_some_and(|known| asides::calls_off(&line, known)) && !moved;
        Self {
            tongue: line.tongue,
            foreign: line.foreign(),
            topic: clip(&topic::read(&line), 100),
            affair,
            when,
            money,
            heads,
            places,
            things: asked.things,
            dropped: asked.dropped,
            writings: asked.writings,
            notes: asked.notes,
            left_out,
            unread: Vec::new(),
            cancelled,
            others_pay: line.has(line.all(), &OTHERS_PAY),
            speaks_of_money: line.has(line.all(), &MONEY_TALK),
            speaks_of_place: line.has(line.all(), &PLACE_TALK),
        }
    }

    fn change(&mut self, text: &str, zone: &TimeZone, said: Timestamp) {
        let mut new = self.of_change(text, zone, said);
        let before = self.clone();
        let own = std::mem::take(&mut new.unread);
        if new.cancelled {
            self.cancelled = true;
            self.left_out.append(&mut new.left_out);
        } else {
            let line = Line::new(text, self.tongue);
            if self.cancelled && (new.when.main().days.is_some() || line.has(line.all(), &asides::BACK_ON)) {
                self.cancelled = false;
                self.unread.retain(|earlier| !before.of_change(earlier, zone, said).cancelled);
            }
            self.lay_over(new, text);
        }
        // A cancellation is quoted, since it may give its reason.
        if self.same_plan(&before) && (self.cancelled || !before.cancelled) {
            self.unread.push(on_one_line(text));
        } else {
            self.unread.extend(own);
        }
    }

    fn same_plan(&self, other: &Self) -> bool {
        let (a, b) = (&self.when, &other.when);
        (&a.occasions, a.length, &a.ruled_out, &a.hours_ruled_out)
            == (&b.occasions, b.length, &b.ruled_out, &b.hours_ruled_out)
            && (&self.money, self.heads, &self.places, &self.things)
                == (&other.money, other.heads, &other.places, &other.things)
            && (&self.left_out, self.others_pay) == (&other.left_out, other.others_pay)
    }

    fn lay_over(&mut self, new: Self, text: &str) {
        self.left_out.extend(new.left_out);
        self.others_pay |= new.others_pay;
        // The length that a rate was given for may no longer hold.
        if new.when.nights.is_some() || matches!(new.when.main().days, Some(Days::Span(..))) {
            for rate in self.money.iter_mut().filter_map(|money| money.rate.as_mut()) {
                if rate.term != Term::Unsaid && rate.unit != Unit::Hour {
                    rate.term = Term::Unclear;
                }
            }
        }
        self.when.change(new.when, &stems(text));
        self.heads = new.heads.or(self.heads);
        for mut money in new.money {
            let words = stems(&money.label);
            if self.money.iter().all(|old| overlap(&old.label, &words) == 0) && overlap(&self.topic, &words) > 0 {
                money.label.clear();
            }
            let same = |old: &Money| {
                if money.label.is_empty() { old.label.is_empty() } else { overlap(&old.label, &words) > 0 }
            };
            let best = (0..self.money.len())
                .filter(|&n| same(&self.money[n]))
                .min_by_key(|&n| (self.money[n].raise != money.raise, self.money[n].each != money.each));
            match best.map(|n| &mut self.money[n]) {
                Some(old) => {
                    let priced = !old.label.is_empty();
                    old.units = money.units.filter(|units| *units > 1).or(old.units.filter(|_| priced)).or(money.units);
                    old.each = old.units.is_none() && (money.each || priced && old.each);
                    old.rate = match (money.rate, old.rate) {
                        (Some(new), Some(old)) if new.unit == old.unit && new.term == Term::Unsaid => Some(old),
                        (new, old) => new.or(old),
                    };
                    (old.extra, old.doubt) = (old.extra || money.extra, money.doubt);
                    (old.amount, old.currency, old.origin) =
                        (money.amount, money.currency.or(old.currency), money.origin);
                }
                None => self.money.push(money),
            }
        }
        self.money.truncate(40);

        let (out, named): (Vec<_>, Vec<_>) = new.places.into_iter().partition(|place| place.part == Part::RuledOut);
        let struck: Vec<_> = out.iter().flat_map(|place| stems(&place.name)).collect();
        if let (Some(old), Some(new)) = (self.venue(), named.first())
            && self.topic.ends_with(&old.name)
        {
            self.topic = clip(&self.topic.replace(&old.name, &new.name), 100);
        }
        self.places.retain(|old| match old.part {
            Part::RuledOut => named.iter().chain(&out).all(|new| new.name != old.name),
            _ if named.is_empty() => overlap(&old.name, &struck) == 0,
            part => matches!(part, Part::Start | Part::Aside),
        });
        self.places.extend(named.into_iter().chain(out));

        for dropped in new.dropped {
            let words = stems(&dropped);
            let gone =
                |label: &str| !words.is_empty() && overlap(label, &words) >= words.len().min(stems(label).len()).max(1);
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
    pub fn venue(&self) -> Option<&Place> {
        let first = self.places.iter().find(|place| matches!(place.part, Part::Venue | Part::Option))?;
        (first.part == Part::Venue).then_some(first)
    }
}
