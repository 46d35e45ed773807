//! A step's output, and how it becomes events. Output from rules and from models both passes through here, so the
//! vault's limits and the Steward's checks apply to both.

use std::collections::BTreeMap;

use wardroom_schema::{
    EventId, NeedId, PlanId, SeatId, Text,
    room::{
        Act, CallStatus, Intent, Made, Manifest, Need, NeedStatus, Observed, Paper, PlanNote, Question, ResultDocument,
        SayRoute, Sender, Slot, Source, Step, StewardPolicy, Terms,
    },
};

use super::{
    Picture, SearchResults, a2ui, calls::StepJob, clerk::RoomTransaction, devices, finishing, jobs, pictures, plans,
    search, sets, steward, text::pluralise,
};

pub enum StepOutput {
    Needs {
        needs: Vec<Need>,
        slots: Vec<Slot>,
    },
    Brief(Vec<Question>),
    /// The minutes that each need would take, before the person's limit.
    Offers(BTreeMap<NeedId, u32>),
    /// `revised` holds new terms, or `None` to withdraw.
    Turn {
        line: Option<SpokenLine>,
        revised: BTreeMap<NeedId, Option<Terms>>,
    },
    /// One note for each plan of `plans::candidate_plans`.
    Notes(Vec<PlanNote>),
    Advice(BTreeMap<PlanId, Text>),
    Made(Made),
    /// Where a line that was kept private seems to have been meant to go.
    Route(SayRoute),
    Query(Text),
    /// Every member may read an error's text, here and in the variants below.
    Found(Result<SearchResults, String>),
    Drawn(Result<Picture, String>),
    Design(Result<Manifest, String>),
}

pub struct SpokenLine {
    pub to: Option<SeatId>,
    pub re: Option<EventId>,
    pub intent: Intent,
    pub text: Text,
}

/// Emits the events for a step's output, and returns the call's public result.
pub fn publish(tx: &mut RoomTransaction, job: StepJob, output: StepOutput, source: Source) -> String {
    match output {
        StepOutput::Needs { needs, slots } => {
            let needs = tx.work().merge_pack_needs(needs, source);
            let result =
                format!("Read the goal: {}, {}", pluralise(needs.len(), "need"), pluralise(slots.len(), "time"));
            for (need, source) in needs {
                tx.emit_public(Sender::Host, Act::Need { need, source, succeeds: None });
            }
            tx.emit_public(Sender::Host, Act::Slots { slots, source });
            result
        }
        StepOutput::Brief(mut questions) => {
            questions.extend(tx.work().pack().into_iter().flat_map(|pack| &pack.compare).map(sets::question));
            let result = format!("Asked {} in private", pluralise(questions.len(), "question"));
            tx.update_papers(job.seat(), Paper::Questions, |papers| papers.questions = questions);
            result
        }
        StepOutput::Offers(estimates) => {
            publish_offers(tx, job.seat(), estimates, source);
            "Offers are in".into()
        }
        StepOutput::Turn { line, revised } => take_turn(tx, job.seat(), line, revised, source).into(),
        StepOutput::Notes(notes) => plans::propose(tx, notes),
        StepOutput::Advice(lines) => {
            tx.update_papers(job.seat(), Paper::ForYou, |papers| papers.for_you = lines);
            "Explained the plans in private".into()
        }
        StepOutput::Made(made) => publish_result(tx, job, made, source),
        StepOutput::Query(query) => search::screen_query(tx, job, query).into(),
        StepOutput::Found(searched) => search::publish(tx, job, searched),
        StepOutput::Drawn(picture) => pictures::publish(tx, job, picture),
        StepOutput::Design(manifest) => devices::publish(tx, job.seat(), manifest),
        StepOutput::Route(route) => advise_on_route(tx, job.seat(), route).into(),
    }
}

/// A published line cannot be taken back, so the route that a model suggests is only passed on as advice.
fn advise_on_route(tx: &mut RoomTransaction, seat: SeatId, route: SayRoute) -> &'static str {
    let advice = match route {
        SayRoute::Private => return "It stays private",
        SayRoute::Room | SayRoute::Talk => {
            "That sounded meant for the others, but I kept it private. To tell them, send it to the room."
        }
        SayRoute::Change => {
            "That sounded like a change, but I kept it private. To have the room act on it, send it as a change."
        }
    };
    tx.notify(seat, advice.into());
    "It stays private, unless you send it on"
}

/// Whether a need is one that the person asked for, or held until a change.
pub fn prefers(tx: &RoomTransaction, seat: SeatId, need: NeedId) -> bool {
    let work = tx.work();
    let chosen = tx.vaults.get_or_empty(seat).preference().is_some_and(|chosen| work.is_or_succeeds(need, chosen));
    chosen || work.tasks[&need].former_holder == Some(seat)
}

/// A person's limit caps each job, and a limit of zero means no offers.
fn publish_offers(tx: &mut RoomTransaction, seat: SeatId, estimates: BTreeMap<NeedId, u32>, source: Source) {
    let check = StepJob::of_seat(Step::CheckVault, seat);
    let is_person = tx.work().is_person(seat);
    let limit = tx.vaults.get_or_empty(seat).limit().unwrap_or(u32::MAX);
    if is_person {
        jobs::start(tx, check, Source::Rules);
    }
    let mut offers = Vec::new();
    let mut told = Vec::new();
    for (need, estimate) in estimates {
        let task = &tx.work().tasks[&need];
        let minutes = estimate.min(limit);
        if minutes > 0 && !task.declined.contains(&seat) {
            told.push(format!("{} ({minutes} min)", task.need.title));
            let terms = Some(Terms { minutes, preferred: prefers(tx, seat, need) });
            offers.push(tx.emit_private(seat, Some(task.event), Act::Offer { need, terms, source }));
        }
    }
    if is_person {
        let result = format!("{} within your answers", pluralise(offers.len(), "offer"));
        jobs::end_call(tx, check, CallStatus::Done, Source::Rules, result, offers);
        let notice = match &told[..] {
            [] => "I offered nothing for you this time.".into(),
            _ => format!("I offered for you: {}. Nothing binds you until you sign.", told.join("; ")),
        };
        tx.notify(seat, notice);
    }
}

fn take_turn(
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
    let betrayed = || source == Source::Model && leaks_private_text(tx, text, whisper);
    tx.work().breached_policy(text).or_else(|| betrayed().then(|| StewardPolicy::PrivateAnswer.as_str().into()))
}

/// Whether `text` repeats what anyone said in private. The prompt behind `text` did not include that, but a provider
/// may remember other prompts.
pub fn leaks_private_text(tx: &RoomTransaction, text: &str, whisper: Option<&str>) -> bool {
    let work = tx.work();
    let titles = work.tasks.values().map(|task| &*task.need.title);
    let said = work.changes.iter().map(|change| &*change.text).chain(work.talks.thread.iter().map(|line| &*line.text));
    let names = work.seats.values().map(|seat| &*seat.label);
    let shared = work.sets.iter().flat_map(|set| set.values.iter().flatten()).map(|value| &**value);
    let pages = work.live_tasks().flat_map(|task| task.pages()).flat_map(|page| [&*page.title, &*page.snippet]);
    let public = titles
        .chain(said)
        .chain(names)
        .chain(shared)
        .chain(pages)
        .chain([&*work.charter.goal])
        .chain(whisper)
        .collect::<Vec<_>>()
        .join("\n");
    work.people().any(|(seat, _)| {
        tx.vaults.get_or_empty(seat).secrets().any(|secret| steward::repeats_secret(text, secret, &public))
    })
}

fn publish_result(tx: &mut RoomTransaction, job: StepJob, made: Made, source: Source) -> String {
    let work = tx.work();
    let (seat, need_id) = work.holder_and_need(job);
    let task = &work.tasks[&need_id];
    let made = finishing::enrich(work, task, made);
    let own_offer = task.offers.get(&seat).map(|(_, event)| *event);
    let overlap = work.overlap().map(|(_, event)| *event);
    let commits = work.live_tasks().filter_map(|task| Some(task.holder?.commit?.event));
    let changes = work.changes.iter().map(|change| change.event);
    let sources = [work.charter_ask.event, task.event].into_iter().chain(own_offer).chain(overlap);
    let sources = sources.chain(changes).chain(commits).collect();
    let title = task.need.title.clone();
    let components = a2ui::result_components(&made);
    let result = format!("Made: {title}");
    let document = ResultDocument { result: 1, need_id, title, source, sources, components, made };
    let content = serde_json::to_string(&document).expect("a result is plain data").into();
    let commit = task.holder.and_then(|holder| holder.commit).map(|commit| commit.event);
    tx.emit_reply(job.by, commit, Act::Observe { source: Observed::Document, content, via: None });
    result
}
