//! When a routine is due: a cron expression read in a time zone.

use std::time::Duration;

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use wardroom_schema::{BotId, Person, Text, Timestamp};

use crate::{
    policy::{InvalidSetting, Policy, is_plain_name},
    text::{check_message, clean_name},
};

/// A run this late is recorded as missed, since starting it would surprise more than help.
pub const MAX_LATENESS: Duration = Duration::from_secs(12 * 3600);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Routine {
    pub bot: BotId,
    pub cron: Text,
    #[serde(default = "utc")]
    pub timezone: Text,
    pub prompt: Text,
    #[serde(default = "Person::operator")]
    pub person: Person,
}

fn utc() -> Text {
    "UTC".into()
}

pub struct Schedule {
    cron: Cron,
    zone: TimeZone,
}

/// Checks the settings that routines and webhooks share: a name in `table`, a bot and a person.
pub fn check_trigger(
    policy: &Policy,
    table: &str,
    name: &str,
    bot: &BotId,
    person: &Person,
) -> Result<(), InvalidSetting> {
    if !is_plain_name(name) {
        Err(InvalidSetting::at(&[table, name], "a name is 1 to 64 bytes of letters, digits, - and _"))
    } else if !policy.bots.contains_key(bot) {
        Err(InvalidSetting::at(&[table, name, "bot"], format!("there is no [bots.{bot}]")))
    } else if clean_name(person).ok().as_deref() != Some(person) {
        Err(InvalidSetting::at(&[table, name, "person"], "must be a person's name, exactly as their token has it"))
    } else {
        Ok(())
    }
}

impl Routine {
    pub fn check(&self, name: &str, policy: &Policy) -> Result<(), InvalidSetting> {
        check_trigger(policy, "routines", name, &self.bot, &self.person)?;
        check_message(&self.prompt).map_err(|why| InvalidSetting::at(&["routines", name, "prompt"], why))?;
        let never = || InvalidSetting::at(&["routines", name, "cron"], "no date ever matches this");
        self.schedule(name)?.next_after(Timestamp(0)).map(drop).ok_or_else(never)
    }

    pub fn schedule(&self, name: &str) -> Result<Schedule, InvalidSetting> {
        // By croner's own rule `30 1,2 * * *` is an interval, which a change of the clocks would skip or repeat.
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard);
        let parser = parser.seconds(Seconds::Optional).year(Year::Disallowed).sloppy_ranges(true).build();
        let cron = parser.parse(&self.cron).map_err(|error| {
            let why = format!("write minute, hour, day, month and weekday, as in \"30 7 * * 1-5\" ({error})");
            InvalidSetting::at(&["routines", name, "cron"], why)
        })?;
        let zone = TimeZone::get(&self.timezone).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
            let why = format!("there is no time zone named {:?}; write one like \"Europe/Berlin\"", self.timezone);
            InvalidSetting::at(&["routines", name, "timezone"], why)
        })?;
        Ok(Schedule { cron, zone })
    }

    /// A string that changes whenever the routine's due times might.
    pub fn schedule_key(&self) -> String {
        format!("{} {}", self.cron, self.timezone)
    }
}

impl Schedule {
    /// The first due time after `instant`.
    pub fn next_after(&self, instant: Timestamp) -> Option<Timestamp> {
        let from = jiff::Timestamp::from_second(instant.0.div_euclid(1000)).ok()?.to_zoned_datetime(self.zone.clone());
        // croner must take the step itself: a second later may be past a gap, and the times in it would be lost.
        let found = self.cron.find_next_occurrence(&from, false).ok()?;
        Some(Timestamp(found.timestamp().as_millisecond())).filter(|&found| found > instant)
    }

    /// The last due time from `first` up to `now`. Bisects with `next_after`, so the two agree at a change of the
    /// clocks.
    pub fn latest_due(&self, first: Timestamp, now: Timestamp) -> Timestamp {
        let due_after = |instant| self.next_after(instant).filter(|&due| due <= now);
        let (mut latest, mut none_after) = (first, now);
        while let Some(next) = due_after(latest) {
            latest = next;
            let middle = Timestamp(latest.0.midpoint(none_after.0));
            match due_after(middle) {
                Some(later) => latest = latest.max(later),
                None => none_after = middle,
            }
        }
        latest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule(cron: &str, timezone: &str) -> Schedule {
        let (bot, prompt, person) = ("a".into(), "Go".into(), Person::operator());
        Routine { bot, cron: cron.into(), timezone: timezone.into(), prompt, person }.schedule("r").unwrap()
    }

    #[track_caller]
    fn assert_times(cron: &str, timezone: &str, from: &str, expected: &[&str]) {
        let (schedule, from) = (schedule(cron, timezone), from.parse().unwrap());
        let times = std::iter::successors(schedule.next_after(from), |&time| schedule.next_after(time));
        let expected: Vec<Timestamp> = expected.iter().map(|time| time.parse().unwrap()).collect();
        assert_eq!(times.take(expected.len()).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_fixed_time_comes_once_on_the_days_when_clocks_change() {
        let (berlin, spring, autumn) = ("Europe/Berlin", "2030-03-31T00:00+01:00", "2030-10-27T00:00+02:00");
        assert_times("30 2 * * *", berlin, spring, &["2030-03-31T03:00+02:00", "2030-04-01T02:30+02:00"]);
        assert_times("30 2 * * *", berlin, "2030-03-31T01:59:59.5+01:00", &["2030-03-31T03:00+02:00"]);
        assert_times("30 2,14 * * *", berlin, spring, &["2030-03-31T03:00+02:00", "2030-03-31T14:30+02:00"]);
        assert_times("30 2 * * *", berlin, autumn, &["2030-10-27T02:30+02:00", "2030-10-28T02:30+01:00"]);
        assert_times("30 2,14 * * *", berlin, autumn, &["2030-10-27T02:30+02:00", "2030-10-27T14:30+01:00"]);
        assert_times("30 2 * * *", berlin, "2030-10-27T02:10+01:00", &["2030-10-28T02:30+01:00"]);
    }

    #[test]
    fn an_interval_keeps_its_pace_through_the_repeated_hour() {
        let expected = ["2030-10-27T02:30+02:00", "2030-10-27T02:30+01:00", "2030-10-27T03:30+01:00"];
        assert_times("30 * * * *", "Europe/Berlin", "2030-10-27T02:00+02:00", &expected);
    }

    #[test]
    fn days_are_read_as_a_crontab_reads_them() {
        let tuesday = "2030-01-01T12:00Z";
        for sunday in ["0 9 * * 0", "0 9 * * 7", "0 9 * * sun"] {
            assert_times(sunday, "UTC", tuesday, &["2030-01-06T09:00Z", "2030-01-13T09:00Z"]);
        }
        assert_times("0 9 * * 1-5", "UTC", "2030-01-04T12:00Z", &["2030-01-07T09:00Z"]);
        assert_times("0 9 3 * 1", "UTC", tuesday, &["2030-01-03T09:00Z", "2030-01-07T09:00Z"]);
        assert_times("@daily", "UTC", tuesday, &["2030-01-02T00:00Z"]);
    }

    #[test]
    fn the_latest_time_is_found_across_years() {
        let time = |text: &str| text.parse::<Timestamp>().unwrap();
        let (first, now) = (time("2030-01-01T09:00Z"), time("2033-06-05T08:59:59.9Z"));
        assert_eq!(schedule("* * * * * *", "UTC").latest_due(first, now), time("2033-06-05T08:59:59Z"));
        assert_eq!(schedule("0 9 * * *", "UTC").latest_due(first, now), time("2033-06-04T09:00Z"));
        assert_eq!(schedule("0 9 * * *", "UTC").latest_due(first, first), first);
    }
}
