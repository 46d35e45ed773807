//! A room's history for a person to read. None of it comes from a vault.

use std::fmt::Display;

use wardroom_core::History;
use wardroom_schema::{
    SeatId,
    room::{
        Act, AskKind, CallStatus, Consent, Minting, Observed, Paper, Proposed, RoomEvent, RoomStage, RunStep,
        Statement, StepCall,
    },
};

use crate::{state::room::Room, text::pluralise};

/// Whether anyone ever took that seat.
pub fn has_seat(history: &History<Room>, seat: SeatId) -> bool {
    let takes = |statement: &Statement| {
        statement.sender == seat.into()
            || matches!(statement.act, Act::Admit { seat: admitted, .. } if admitted == seat)
    };
    history.events.iter().any(|logged| takes(&logged.event.statement))
}

fn comma_list(items: impl IntoIterator<Item: Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".into() } else { items.join(", ") }
}

/// Who sent an event and what it says, each on one line, given the room after it.
pub fn describe(room: &Room, event: &RoomEvent) -> (String, String) {
    let sender = event.statement.sender;
    let seat = sender.seat().and_then(|seat| room.work().seats.get(&seat));
    // People's words are escaped, so that they neither break the line nor steer a terminal.
    let who = seat.map_or_else(|| sender.to_string(), |seat| format!("{} ({sender})", seat.label.escape_debug()));
    let what = match &event.statement.act {
        Act::Charter(charter) if charter.revision > 1 => format!("revised the charter to {} seats", charter.seats),
        Act::Charter(charter) => {
            let what = if charter.kind.is_plan() { "drew up the charter" } else { "set up a chat" };
            let closes = charter.closes.map(|closes| format!(", closes {closes}")).unwrap_or_default();
            format!("{what}: {:?}, {} seats{closes}", charter.goal, charter.seats)
        }
        Act::Open { person, r#ref: None, .. } => format!("opened the room for {person:?}"),
        Act::Open { person, r#ref: Some(reference), .. } => {
            format!("opened the room for {person:?}, ref {reference:?}")
        }
        Act::Join { role, .. } => format!("joined as {role}"),
        Act::Admit { seat, label, .. } => format!("admitted {label:?} to {seat}, with a key of their own"),
        Act::Enrol { seat, r#ref: reference } => format!("seated {seat} under the ref {reference:?}"),
        Act::Leave { seat } if sender.seat() == Some(*seat) => "left".into(),
        Act::Leave { seat } => format!("removed {seat}"),
        Act::Succeed { seat } => format!("made {seat} the owner"),
        Act::Relink { seat, erased } => {
            format!("gave {seat} a new link, and {} its vault", if *erased { "erased" } else { "kept" })
        }
        Act::Claim { seat, .. } => format!("gave {seat} to the room's opener in person"),
        Act::Unclaim { seat } => format!("made {seat} a guest's, since the opener's access had ended"),
        Act::Rotate {} => "replaced the links to join and to watch".into(),
        Act::Decide(Consent { kind, id, revision, consent, choice, .. }) => {
            let verb = if *consent { "signed" } else { "declined" };
            let id = id.escape_debug();
            let choice = choice.map(|plan| format!(", choosing {plan}")).unwrap_or_default();
            match kind {
                AskKind::Charter => format!("{verb} the charter, revision {revision}"),
                _ => format!("{verb} the {kind} {id}, revision {revision}{choice}"),
            }
        }
        Act::Need { need, source, succeeds } => {
            let succeeds = succeeds.map(|done| format!(", after {done}")).unwrap_or_default();
            format!("published the {} need {} by {source}{succeeds}: {:?}", need.kind, need.id, need.title)
        }
        Act::Slots { slots, .. } => format!("put up {}", pluralise(slots.len(), "time slot")),
        Act::Begin { helpers } => format!("began the room{}", if *helpers { ", with helpers" } else { "" }),
        Act::Stage(RoomStage::Brief { closes }) => format!("opened the briefs until {closes}"),
        Act::Stage(RoomStage::Offer { needs, seats }) => {
            format!("asked {} for offers on {}", comma_list(seats), comma_list(needs))
        }
        Act::Stage(RoomStage::Talk { round, seats }) => {
            format!("opened round {round} of a talk among {}", comma_list(seats))
        }
        Act::Stage(RoomStage::Plan { refused }) => format!("turned to plans; refused: {}", comma_list(refused)),
        Act::Ready {} => "finished the brief".into(),
        Act::Offer { need, terms: Some(terms), .. } => format!("offered {} minutes on {need}", terms.minutes),
        Act::Offer { need, terms: None, .. } => format!("withdrew from {need}"),
        Act::Pass {} => "passed".into(),
        Act::Lapse { seats } => format!("went on without {}", comma_list(seats)),
        Act::Query { seats, set } => {
            format!("asked the vaults of {} for {}", comma_list(seats), set.as_deref().unwrap_or("times"))
        }
        Act::Answer { gave } => format!("had {} to compare", if *gave { "something" } else { "nothing" }),
        Act::Match { compared } => format!("compared {}", pluralise(*compared as usize, "answer")),
        Act::Say { intent, text, source, .. } => format!("talked by {source} ({intent}): {text:?}"),
        Act::Propose(Proposed { plans, deciders, .. }) => {
            format!("proposed {} to {}", comma_list(plans.iter().map(|plan| plan.id)), comma_list(deciders))
        }
        Act::Unmet { needs } => format!("found no plan for {}", comma_list(needs)),
        Act::Tension { plans } => format!("called a second vote between {}", comma_list(plans)),
        Act::Settle { plan } => format!("declared {plan} decided"),
        Act::Commit { need, minutes, .. } => format!("drew up a commitment of {minutes} minutes to {need}"),
        Act::Observe { source: Observed::Chat, content, .. } => format!("said {content:?}"),
        Act::Observe { source: Observed::Overlap, content, .. } => format!("published the common times {content:?}"),
        Act::Observe { source: Observed::Document, .. } => "published a result".into(),
        Act::Observe { source: Observed::Set, content, .. } => format!("published a set: {content:?}"),
        Act::Observe { source: Observed::Device, content, .. } => format!("reported {content:?}"),
        Act::Done { task_id, .. } => format!("marked {task_id} done"),
        Act::Ripple { text, needs, .. } => format!("announced a change to {}: {text:?}", comma_list(needs)),
        Act::Note {} => "kept a private line".into(),
        Act::Keep { what: Paper::Spoken } => "cleared a whisper".into(),
        Act::Keep { what } => format!("kept something in the vault: {what}"),
        Act::Stop { seat, policy, .. } => {
            format!("stopped {}: {policy}", seat.map_or("a plan".into(), |seat| format!("a line of {seat}")))
        }
        Act::Tool(StepCall { tool, status: CallStatus::Started, source, .. }) => format!("started {tool} by {source}"),
        Act::Tool(StepCall { tool, status, source, result, .. }) => format!("{tool} {status} by {source}: {result:?}"),
        Act::Search { need, stopped: Some(policy), .. } => format!("had its query for {need} refused: {policy}"),
        Act::Search { need, query, provider, .. } => format!("searches {provider} for {need}: {query:?}"),
        Act::Found { need, failed: Some(why), .. } => format!("could not search for {need}: {why}"),
        Act::Found { need, pages, .. } => format!("found {} for {need}", pluralise(pages.len(), "page")),
        Act::Drawn { need, failed: Some(why), .. } => format!("has no picture for {need}: {why}"),
        Act::Drawn { need, .. } => format!("stored a picture for {need}"),
        Act::Mint { device, step } => match step {
            Minting::Read { words } => format!("asked for {device}: {words:?}"),
            Minting::Design { manifest } => format!("designed {device} as a {}", manifest.kind),
            Minting::Attack { tests } => format!(
                "tested {device}: {} of {} passed",
                tests.iter().filter(|test| test.passed).count(),
                tests.len()
            ),
            Minting::Publish { manifest } => format!("published the manifest of {device}: {manifest}"),
            Minting::Failed { why } => format!("could not mint {device}: {why:?}"),
            Minting::Approved { seat, .. } => format!("approved {device}, which sits at {seat}"),
        },
        Act::Hold { n, hold } => {
            format!("has hold {n} {} for {}, from {} to {}", hold.state, hold.need, hold.start, hold.end)
        }
        Act::Offline { device } => format!("has not heard from {device}"),
        Act::Cue(cue) => format!("queued a turn of {}, at the word of {}", cue.seat, cue.from),
        Act::Turn { seat, assignment_id, state, .. } => {
            format!("records the turn of {seat} as {state}: {assignment_id}")
        }
        Act::Hush { of } => format!("stopped the turns of {}", of.map_or("all bots".into(), |seat| seat.to_string())),
        Act::Run(RunStep::Began { goal, lead }) => format!("started a goal run, led by {lead}: {goal:?}"),
        Act::Run(RunStep::Decided(decided)) => format!("decided: {}", decided.decision),
        Act::Run(RunStep::Ended { state, .. }) => format!("ended the goal run: {state}"),
        Act::Used { vendor, calls } => {
            format!("counted a bot's {} to {vendor:?}", pluralise(*calls as usize, "request"))
        }
        Act::Consult { vendor, .. } => format!("sent a request to {vendor:?}"),
        Act::Meter { millionths, currency } => format!("paid {} {}", *millionths as f64 / 1e6, currency.escape_debug()),
        Act::Shift { millis } => format!("moved the room's windows by {} s", millis / 1000),
        Act::Dissolve { why } => format!("dissolved the room: {why}"),
    };
    (who, what)
}
