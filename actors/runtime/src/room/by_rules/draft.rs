//! Builds a draft: a message in the goal's language that can be sent as it is.

use jiff::civil::Date;
use wardroom_schema::room::Letter;

use super::{
    Materials, field, heading,
    phrases::{Say, date, phrase},
    schedule::{self, Basis},
};
use crate::room::{
    goal::{
        days::Days,
        facts::{Affair, Facts},
        line::{Tongue, overlap, stems},
        money::priced,
        places::Part,
        when::Occasion,
    },
    text::{capitalised, clip},
};

/// An occasion's days, and its hours if there are any.
fn dated(tongue: Tongue, one: &Occasion, day: Date, minute: Option<i32>) -> String {
    let clock = |minutes: i32| format!("{:02}:{:02}", minutes / 60 % 24, minutes % 60);
    let end = one.hours.and_then(|hours| hours.end).map(|end| format!("–{}", clock(end))).unwrap_or_default();
    let time = minute.map(|minute| format!(", {}{end}", clock(minute))).unwrap_or_default();
    match &one.days {
        Some(Days::Span(first, last)) if end.is_empty() => {
            format!("{}{time} – {}", date(tongue, *first), date(tongue, *last))
        }
        Some(Days::Span(first, last)) => format!("{} – {}{time}", date(tongue, *first), date(tongue, *last)),
        Some(Days::Series { dates, open }) => {
            let each = dates.iter().take(12).map(|day| format!("\n- {}{time}", date(tongue, *day)));
            each.chain((*open || dates.len() > 12).then(|| "\n- …".into())).collect()
        }
        _ => format!("{}{time}", date(tongue, day)),
    }
}

/// The draft's date and time lines, as (label, text). `outward` omits the group's internal deadlines.
fn times(materials: &Materials, facts: &Facts, outward: bool) -> Vec<(String, String)> {
    let tongue = facts.tongue;
    let main = facts.when.main();
    let say = |say| phrase(tongue, say);
    let mut lines = Vec::new();
    if let Some((day, minute, basis)) = schedule::start(materials, facts).filter(|_| !main.deadline) {
        let agreed = matches!(basis, Basis::Named | Basis::Common) || main.hours.is_some();
        let text = match (&main.days, basis) {
            (Some(Days::AnyOf(days)), Basis::Proposed) => {
                let joint = if days.len() == 2 { say(Say::Or) } else { "–" };
                let (first, last) =
                    (date(tongue, days[0]), dated(tongue, main, days[days.len() - 1], agreed.then_some(minute)));
                format!("{first} {joint} {last} ({})", say(Say::Proposed))
            }
            (_, Basis::Proposed) => say(Say::Proposed).into(),
            _ => dated(tongue, main, day, agreed.then_some(minute)),
        };
        lines.push((if main.label.is_empty() { say(Say::When).into() } else { main.label.clone() }, text));
    }
    for (_, one) in facts.when.occasions.iter().enumerate().filter(|(n, one)| *n > 0 || one.deadline) {
        let Some(&day) = one.days.as_ref().and_then(|days| days.starts().first()) else { continue };
        if outward
            && one.deadline
            && !one.label.is_empty()
            && overlap(&one.label, &stems("RSVP reply answer register confirm")) == 0
        {
            continue;
        }
        let label = match (one.label.is_empty(), one.deadline) {
            (true, deadline) => say(if deadline { Say::Due } else { Say::When }).into(),
            (false, true) => format!("{} ({})", one.label, say(Say::Due).to_lowercase()),
            (false, false) => one.label.clone(),
        };
        let place = one.place.as_ref().map(|place| format!(", {place}")).unwrap_or_default();
        lines.push((label, dated(tongue, one, day, one.hours.map(|hours| hours.start)) + &place));
    }
    lines
}

/// The draft's lines for the place, the head count and the prices, as (label, text).
fn particulars(facts: &Facts, public: bool) -> Vec<(String, String)> {
    let say = |say| phrase(facts.tongue, say);
    let mut lines = Vec::new();
    let named =
        |part| facts.places.iter().filter(|place| place.part == part).map(|place| &*place.name).collect::<Vec<_>>();
    lines.extend(named(Part::Start).first().map(|name| (say(Say::From).into(), name.to_string())));
    let options = named(Part::Option);
    match facts.venue() {
        Some(venue) => lines.push((say(Say::Where).into(), venue.name.clone())),
        None if options.is_empty() => {}
        None => lines.push((
            say(Say::Where).into(),
            format!("{} ({})", options.join(&format!(" {} ", say(Say::Or))), say(Say::Proposed)),
        )),
    }
    lines.extend(facts.heads.map(|heads| (say(Say::People).into(), heads.to_string())));
    // A public draft shows fundraising targets only, and not what the group spends.
    for money in facts.money.iter().filter(|money| !public || money.raise) {
        let label = if money.label.is_empty() {
            say(if money.raise { Say::Target } else { Say::Budget })
        } else {
            &money.label
        };
        let price = priced(money.amount, money.currency.unwrap_or(facts.currency()));
        let lot = money.units.filter(|units| *units > 1);
        let price = lot.map_or(price.clone(), |units| format!("{units} × {price}"));
        let parts = [
            Some(&*price),
            (money.each || money.units.is_some() && lot.is_none()).then(|| say(Say::Each)),
            money.rate.and_then(|rate| say(Say::Rates).split(',').nth(rate.unit as usize)),
        ];
        lines.push((label.into(), parts.into_iter().flatten().collect::<Vec<_>>().join(" ")));
    }

    lines
}

/// The draft for a goal in an unknown language: the goal and its changes, quoted as written.
fn quotation(materials: &Materials, facts: &Facts) -> Letter {
    let changes = materials.changes.iter().map(|(_, text)| &**text);
    let said: Vec<_> = std::iter::once(materials.setting.goal).chain(changes).collect();
    let said = said.join("\n\n").replace(|c: char| c.is_control() && c != '\n', " ");
    let body = format!("{}\n\n{}", clip(&said, 3500), field(materials.maker));
    Letter { subject: heading(&facts.topic), body: body.into() }
}

pub fn make(materials: &Materials, facts: &Facts) -> Letter {
    if facts.foreign {
        return quotation(materials, facts);
    }
    let say = |say| phrase(facts.tongue, say);
    let title = stems(&materials.need.title);
    let writing = facts.writings.iter().rev().max_by_key(|writing| overlap(&writing.name, &title));
    let invites = writing.map_or(matches!(facts.affair, Some(Affair::Meal | Affair::Party)), |writing| writing.invites);
    let outsider = writing.and_then(|writing| writing.to.as_deref());
    let public = writing.is_some_and(|writing| writing.public) || facts.affair == Some(Affair::Release);

    let mut lines = times(materials, facts, invites || public);
    if outsider.is_some() {
        lines.truncate(1);
        lines.retain(|(_, text)| text != say(Say::Proposed) && !facts.when.main().deadline);
    }
    lines.extend(particulars(facts, public));
    let about = writing.and_then(|writing| writing.about.as_deref()).filter(|_| facts.tongue == Tongue::English);
    // Drop the verb from a release's topic: "Ship v2.1" announces "v2.1".
    let verb = facts
        .topic
        .split_once(' ')
        .filter(|(verb, rest)| matches!(*verb, "Ship" | "Launch" | "Deploy" | "Release") && !rest.starts_with("of "));
    let topic = verb.filter(|_| facts.affair == Some(Affair::Release)).map_or(&*facts.topic, |(_, rest)| rest);
    let thanks = writing.is_some_and(|writing| writing.name.to_lowercase().starts_with("thank"));
    let lead = match (outsider, about) {
        (_, Some(about)) if thanks && about.starts_with("for ") => format!("Thank you very much {about}."),
        _ if thanks => "Thank you very much.".into(),
        // The topic names the recipient, so the goal is only to write to them and needs no opening sentence.
        (Some(to), None) if facts.topic.contains(to) => String::new(),
        (Some(_), Some(about)) if about.starts_with("that") => format!("I am writing to let you know {about}."),
        (Some(_), Some(about)) => format!("I am writing {about}."),
        (Some(_), None) if facts.tongue == Tongue::English && facts.affair == Some(Affair::Move) => {
            "I am writing to let you know about a move.".into()
        }
        (Some(_), None) => format!("{} {}.", say(Say::Writing), facts.topic),
        (None, _) if facts.tongue == Tongue::English && public => format!("Here is what is coming: {topic}."),
        (None, _) => format!("{} {}.", say(if invites { Say::Invited } else { Say::Plan }), facts.topic),
    };
    let colon = if facts.tongue == Tongue::French { " :" } else { ":" };
    let greeting = outsider.map_or(say(Say::Hello).into(), |to| format!("{} {},", say(Say::Dear), capitalised(to)));
    let details: Vec<_> =
        lines.iter().map(|(label, text)| format!("{label}{colon} {text}").replace(" \n", "\n")).collect();
    let unread: Vec<_> = facts
        .unread
        .iter()
        .rev()
        .take(5)
        .rev()
        .map(|text| format!("{}{colon} \"{}\"", say(Say::AlsoSaid), field(text)))
        .collect();
    let unread = unread.join("\n");
    if facts.cancelled {
        let subject = format!("{}{colon} {}", say(Say::Cancelled), facts.topic);
        let signed = format!("{}\n{}", say(Say::Regards), field(materials.maker));
        let body = [&greeting, &format!("{subject}."), &unread, say(Say::Questions), &signed];
        let body: Vec<_> = body.into_iter().filter(|part| !part.is_empty()).collect();
        return Letter { subject: heading(&subject), body: body.join("\n\n").into() };
    }
    let mut parts = vec![greeting, lead, details.join("\n"), unread];
    let things = facts.things.iter().filter(|thing| !(thing.job && invites) && outsider.is_none());
    let things: String = things
        .map(|thing| {
            format!("\n- {}{}", thing.label, thing.who.as_ref().map(|who| format!(" ({who})")).unwrap_or_default())
        })
        .collect();
    if !things.is_empty() {
        let head = if public && facts.tongue == Tongue::English { "What it involves" } else { say(Say::Needed) };
        parts.push(format!("{head}{colon}{things}"));
    }
    // A remark may be out of date once something has changed.
    if outsider.is_none() && materials.changes.is_empty() {
        parts.push(facts.notes.iter().map(|note| format!("{note}.")).collect::<Vec<_>>().join(" "));
    }
    parts.retain(|part| !part.is_empty());
    let closing =
        if thanks { "It is much appreciated." } else { say(if invites { Say::Reply } else { Say::Questions }) };
    let body = format!(
        "{}\n\n{closing}\n\n{}\n{}",
        clip(&parts.join("\n\n"), 3500),
        say(Say::Regards),
        clip(materials.maker, 300)
    );
    let subject = match about.and_then(|about| about.strip_prefix("about ")) {
        _ if thanks => "Thank you".into(),
        _ if invites => format!("{}{colon} {}", say(Say::Invitation), facts.topic),
        Some(about) => capitalised(about),
        None if public && outsider.is_none() => {
            format!("{}{colon} {topic}", capitalised(writing.map_or(say(Say::News), |writing| &writing.name)))
        }
        None => facts.topic.clone(),
    };
    Letter { subject: heading(&subject), body: body.into() }
}
