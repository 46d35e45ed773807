//! Builds a draft: a message in the goal's language that can be sent as it is.

use jiff::civil::Date;
use wardroom_goal::{
    days::Days,
    facts::{GoalFacts, GoalKind},
    line::{Language, shared_stem_count, stems},
    money::format_price,
    places::PlaceRole,
    text::{capitalised, clip},
    when::Occasion,
};
use wardroom_schema::room::Letter;

use super::{
    ResultInputs, clip_field, clip_heading,
    phrases::{PhraseKey, format_date, phrase},
    schedule::{self, StartBasis},
};

/// An occasion's days, and its hours if there are any.
fn format_occasion(language: Language, occasion: &Occasion, day: Date, minute: Option<i32>) -> String {
    let clock = |minutes: i32| format!("{:02}:{:02}", minutes / 60 % 24, minutes % 60);
    let end = occasion.hours.and_then(|hours| hours.end).map(|end| format!("–{}", clock(end))).unwrap_or_default();
    let time = minute.map(|minute| format!(", {}{end}", clock(minute))).unwrap_or_default();
    match &occasion.days {
        Some(Days::Span(first, last)) if end.is_empty() => {
            format!("{}{time} – {}", format_date(language, *first), format_date(language, *last))
        }
        Some(Days::Span(first, last)) => {
            format!("{} – {}{time}", format_date(language, *first), format_date(language, *last))
        }
        Some(Days::Series { dates, open }) => {
            let each = dates.iter().take(12).map(|day| format!("\n- {}{time}", format_date(language, *day)));
            each.chain((*open || dates.len() > 12).then(|| "\n- …".into())).collect()
        }
        _ => format!("{}{time}", format_date(language, day)),
    }
}

/// The draft's date and time lines, as (label, text). `for_outsiders` omits the group's internal deadlines.
fn time_lines(inputs: &ResultInputs, facts: &GoalFacts, for_outsiders: bool) -> Vec<(String, String)> {
    let language = facts.language;
    let main = facts.when.main();
    let say = |say| phrase(language, say);
    let mut lines = Vec::new();
    if let Some((day, minute, basis)) = schedule::main_start(inputs, facts).filter(|_| !main.deadline) {
        let agreed = matches!(basis, StartBasis::Named | StartBasis::Common) || main.hours.is_some();
        let text = match (&main.days, basis) {
            (Some(Days::AnyOf(days)), StartBasis::Proposed) => {
                let joint = if days.len() == 2 { say(PhraseKey::Or) } else { "–" };
                let first = format_date(language, days[0]);
                let last = format_occasion(language, main, days[days.len() - 1], agreed.then_some(minute));
                format!("{first} {joint} {last} ({})", say(PhraseKey::Proposed))
            }
            (_, StartBasis::Proposed) => say(PhraseKey::Proposed).into(),
            _ => format_occasion(language, main, day, agreed.then_some(minute)),
        };
        lines.push((if main.label.is_empty() { say(PhraseKey::When).into() } else { main.label.clone() }, text));
    }
    for (_, occasion) in facts.when.occasions.iter().enumerate().filter(|(n, occasion)| *n > 0 || occasion.deadline) {
        let Some(&day) = occasion.days.as_ref().and_then(|days| days.starts().first()) else { continue };
        if for_outsiders
            && occasion.deadline
            && !occasion.label.is_empty()
            && shared_stem_count(&occasion.label, &stems("RSVP reply answer register confirm")) == 0
        {
            continue;
        }
        let label = match (occasion.label.is_empty(), occasion.deadline) {
            (true, deadline) => say(if deadline { PhraseKey::Due } else { PhraseKey::When }).into(),
            (false, true) => format!("{} ({})", occasion.label, say(PhraseKey::Due).to_lowercase()),
            (false, false) => occasion.label.clone(),
        };
        let place = occasion.place.as_ref().map(|place| format!(", {place}")).unwrap_or_default();
        lines.push((label, format_occasion(language, occasion, day, occasion.hours.map(|hours| hours.start)) + &place));
    }
    lines
}

/// The draft's lines for the place, the head count and the prices, as (label, text).
fn detail_lines(facts: &GoalFacts, public: bool) -> Vec<(String, String)> {
    let say = |say| phrase(facts.language, say);
    let mut lines = Vec::new();
    let named =
        |part| facts.places.iter().filter(|place| place.role == part).map(|place| &*place.name).collect::<Vec<_>>();
    lines.extend(named(PlaceRole::Start).first().map(|name| (say(PhraseKey::From).into(), name.to_string())));
    let options = named(PlaceRole::Option);
    match facts.venue() {
        Some(venue) => lines.push((say(PhraseKey::Where).into(), venue.name.clone())),
        None if options.is_empty() => {}
        None => lines.push((
            say(PhraseKey::Where).into(),
            format!("{} ({})", options.join(&format!(" {} ", say(PhraseKey::Or))), say(PhraseKey::Proposed)),
        )),
    }
    lines.extend(facts.head_count.map(|heads| (say(PhraseKey::People).into(), heads.to_string())));
    // A public draft shows fundraising targets only, and not what the group spends.
    for money in facts.money.iter().filter(|money| !public || money.is_fundraising) {
        let label = if money.label.is_empty() {
            say(if money.is_fundraising { PhraseKey::Target } else { PhraseKey::Budget })
        } else {
            &money.label
        };
        let price = format_price(money.amount, money.currency.unwrap_or(facts.currency()));
        let lot = money.units.filter(|units| *units > 1);
        let price = lot.map_or(price.clone(), |units| format!("{units} × {price}"));
        let parts = [
            Some(&*price),
            (money.per_person || money.units.is_some() && lot.is_none()).then(|| say(PhraseKey::Each)),
            money.rate.and_then(|rate| say(PhraseKey::Rates).split(',').nth(rate.unit as usize)),
        ];
        lines.push((label.into(), parts.into_iter().flatten().collect::<Vec<_>>().join(" ")));
    }

    lines
}

/// The draft for a goal in an unknown language: the goal and its changes, quoted as written.
fn verbatim_letter(inputs: &ResultInputs, facts: &GoalFacts) -> Letter {
    let changes = inputs.changes.iter().map(|(_, text)| &**text);
    let said: Vec<_> = std::iter::once(inputs.goal_context.goal).chain(changes).collect();
    let said = said.join("\n\n").replace(|c: char| c.is_control() && c != '\n', " ");
    let body = format!("{}\n\n{}", clip(&said, 3500), clip_field(inputs.maker));
    Letter { subject: clip_heading(&facts.topic), body: body.into() }
}

pub fn make(inputs: &ResultInputs, facts: &GoalFacts) -> Letter {
    if facts.unknown_language {
        return verbatim_letter(inputs, facts);
    }
    let say = |say| phrase(facts.language, say);
    let title = stems(&inputs.need.title);
    let request = facts.draft_requests.iter().rev().max_by_key(|request| shared_stem_count(&request.name, &title));
    let invites =
        request.map_or(matches!(facts.goal_kind, Some(GoalKind::Meal | GoalKind::Party)), |request| request.invites);
    let outsider = request.and_then(|request| request.to.as_deref());
    let public = request.is_some_and(|request| request.public) || facts.goal_kind == Some(GoalKind::Release);

    let mut lines = time_lines(inputs, facts, invites || public);
    if outsider.is_some() {
        lines.truncate(1);
        lines.retain(|(_, text)| text != say(PhraseKey::Proposed) && !facts.when.main().deadline);
    }
    lines.extend(detail_lines(facts, public));
    let about = request.and_then(|request| request.about.as_deref()).filter(|_| facts.language == Language::English);
    // Drop the verb from a release's topic: "Ship v2.1" announces "v2.1".
    let verb = facts
        .topic
        .split_once(' ')
        .filter(|(verb, rest)| matches!(*verb, "Ship" | "Launch" | "Deploy" | "Release") && !rest.starts_with("of "));
    let topic = verb.filter(|_| facts.goal_kind == Some(GoalKind::Release)).map_or(&*facts.topic, |(_, rest)| rest);
    let thanks = request.is_some_and(|request| request.name.to_lowercase().starts_with("thank"));
    let lead = match (outsider, about) {
        (_, Some(about)) if thanks && about.starts_with("for ") => format!("Thank you very much {about}."),
        _ if thanks => "Thank you very much.".into(),
        // The topic names the recipient, so the goal is only to write to them and needs no opening sentence.
        (Some(to), None) if facts.topic.contains(to) => String::new(),
        (Some(_), Some(about)) if about.starts_with("that") => format!("I am writing to let you know {about}."),
        (Some(_), Some(about)) => format!("I am writing {about}."),
        (Some(_), None) if facts.language == Language::English && facts.goal_kind == Some(GoalKind::Move) => {
            "I am writing to let you know about a move.".into()
        }
        (Some(_), None) => format!("{} {}.", say(PhraseKey::Writing), facts.topic),
        (None, _) if facts.language == Language::English && public => format!("Here is what is coming: {topic}."),
        (None, _) => format!("{} {}.", say(if invites { PhraseKey::Invited } else { PhraseKey::Plan }), facts.topic),
    };
    let colon = if facts.language == Language::French { " :" } else { ":" };
    let greeting =
        outsider.map_or(say(PhraseKey::Hello).into(), |to| format!("{} {},", say(PhraseKey::Dear), capitalised(to)));
    let details: Vec<_> =
        lines.iter().map(|(label, text)| format!("{label}{colon} {text}").replace(" \n", "\n")).collect();
    let unparsed: Vec<_> = facts
        .unparsed_changes
        .iter()
        .rev()
        .take(5)
        .rev()
        .map(|text| format!("{}{colon} \"{}\"", say(PhraseKey::AlsoSaid), clip_field(text)))
        .collect();
    let unparsed = unparsed.join("\n");
    if facts.cancelled {
        let subject = format!("{}{colon} {}", say(PhraseKey::Cancelled), facts.topic);
        let signed = format!("{}\n{}", say(PhraseKey::Regards), clip_field(inputs.maker));
        let body = [&greeting, &format!("{subject}."), &unparsed, say(PhraseKey::Questions), &signed];
        let body: Vec<_> = body.into_iter().filter(|part| !part.is_empty()).collect();
        return Letter { subject: clip_heading(&subject), body: body.join("\n\n").into() };
    }
    let mut parts = vec![greeting, lead, details.join("\n"), unparsed];
    let things = facts.things.iter().filter(|thing| !(thing.is_task && invites) && outsider.is_none());
    let things: String = things
        .map(|thing| {
            format!("\n- {}{}", thing.label, thing.who.as_ref().map(|who| format!(" ({who})")).unwrap_or_default())
        })
        .collect();
    if !things.is_empty() {
        let head =
            if public && facts.language == Language::English { "What it involves" } else { say(PhraseKey::Needed) };
        parts.push(format!("{head}{colon}{things}"));
    }
    // A remark may be out of date once something has changed.
    if outsider.is_none() && inputs.changes.is_empty() {
        parts.push(facts.notes.iter().map(|note| format!("{note}.")).collect::<Vec<_>>().join(" "));
    }
    parts.retain(|part| !part.is_empty());
    let closing = if thanks {
        "It is much appreciated."
    } else {
        say(if invites { PhraseKey::Reply } else { PhraseKey::Questions })
    };
    let body = format!(
        "{}\n\n{closing}\n\n{}\n{}",
        clip(&parts.join("\n\n"), 3500),
        say(PhraseKey::Regards),
        clip(inputs.maker, 300)
    );
    let subject = match about.and_then(|about| about.strip_prefix("about ")) {
        _ if thanks => "Thank you".into(),
        _ if invites => format!("{}{colon} {}", say(PhraseKey::Invitation), facts.topic),
        Some(about) => capitalised(about),
        None if public && outsider.is_none() => {
            format!("{}{colon} {topic}", capitalised(request.map_or(say(PhraseKey::News), |request| &request.name)))
        }
        None => facts.topic.clone(),
    };
    Letter { subject: clip_heading(&subject), body: body.into() }
}
