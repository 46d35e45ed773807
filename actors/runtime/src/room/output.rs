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
    Picture, Searched, a2ui, calls::Job, clerk::Clerk, devices, finishing, jobs, pictures, plans, search, sets,
    steward, text::count,
};

pub enum Output {
    Needs {
        needs: Vec<Need>,
        slots: Vec<Slot>,
    },
    Brief(Vec<Question>),
    /// The minutes that each need would take, before the person's limit.
    Offers(BTreeMap<NeedId, u32>),
    /// `revised` holds new terms, or `None` to withdraw.
    Turn {
        line: Option<Spoken>,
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
    Found(Result<Searched, String>),
    Drawn(Result<Picture, String>),
    Design(Result<Manifest, String>),
}

pub struct Spoken {
    pub to: Option<SeatId>,
    pub re: Option<EventId>,
    pub intent: Intent,
    pub text: Text,
}

/// Emits the events for a step's output, and returns the call's public result.
pub fn publish(clerk: &mut Clerk, job: Job, output: Output, source: Source) -> String {
    match output {
        Output::Needs { needs, slots } => {
            let needs = clerk.table().with_packs_needs(needs, source);
            let result = format!("Read the goal: {}, {}", count(needs.len(), "need"), count(slots.len(), "time"));
            for (need, source) in needs {
                clerk.tell(Sender::Host, Act::Need { need, source, succeeds: None });
            }
            clerk.tell(Sender::Host, Act::Slots { slots, source });
            result
        }
        Output::Brief(mut questions) => {
            questions.extend(clerk.table().pack().into_iter().flat_map(|pack| &pack.compare).map(sets::question));
            let result = format!("Asked {} in private", count(questions.len(), "question"));
            clerk.keep(job.seat(), Paper::Questions, |papers| papers.questions = questions);
            result
        }
        Output::Offers(estimates) => {
            offer(clerk, job.seat(), estimates, source);
            "Offers are in".into()
        }
        Output::Turn { line, revised } => take_turn(clerk, job.seat(), line, revised, source).into(),
        Output::Notes(notes) => plans::propose(clerk, notes),
        Output::Advice(lines) => {
            clerk.keep(job.seat(), Paper::ForYou, |papers| papers.for_you = lines);
            "Explained the plans in private".into()
        }
        Output::Made(made) => file(clerk, job, made, source),
        Output::Query(query) => search::screen(clerk, job, query).into(),
        Output::Found(searched) => search::publish(clerk, job, searched),
        Output::Drawn(picture) => pictures::publish(clerk, job, picture),
        Output::Design(manifest) => devices::publish(clerk, job.seat(), manifest),
        Output::Route(route) => advise_on_route(clerk, job.seat(), route).into(),
    }
}

/// A published line cannot be taken back, so the route that a model suggests is only passed on as advice.
fn advise_on_route(clerk: &mut Clerk, seat: SeatId, route: SayRoute) -> &'static str {
    let advice = match route {
        SayRoute::Private => return "It stays private",
        SayRoute::Room | SayRoute::Talk => {
            "That sounded meant for the others, but I kept it private. To tell them, send it to the room."
        }
        SayRoute::Change => {
            "That sounded like a change, but I kept it private. To have the room act on it, send it as a change."
        }
    };
    clerk.notify(seat, advice.into());
    "It stays private, unless you send it on"
}

/// Whether a need is one that the person asked for, or held until a change.
pub fn prefers(clerk: &Clerk, seat: SeatId, need: NeedId) -> bool {
    let table = clerk.table();
    let chosen = clerk.vaults.of(seat).preference().is_some_and(|chosen| table.is_or_succeeds(need, chosen));
    chosen || table.tasks[&need].former == Some(seat)
}

/// A person's limit caps each job, and a limit of zero means no offers.
fn offer(clerk: &mut Clerk, seat: SeatId, estimates: BTreeMap<NeedId, u32>, source: Source) {
    let check = Job::of_seat(Step::CheckVault, seat);
    let is_person = clerk.table().is_person(seat);
    let limit = clerk.vaults.of(seat).limit().unwrap_or(u32::MAX);
    if is_person {
        jobs::start(clerk, check, Source::Rules);
    }
    let mut offers = Vec::new();
    let mut told = Vec::new();
    for (need, estimate) in estimates {
        let task = &clerk.table().tasks[&need];
        let minutes = estimate.min(limit);
        if minutes > 0 && !task.declined.contains(&seat) {
            told.push(format!("{} ({minutes} min)", task.need.title));
            let terms = Some(Terms { minutes, preferred: prefers(clerk, seat, need) });
            offers.push(clerk.confide(seat, Some(task.event), Act::Offer { need, terms, source }));
        }
    }
    if is_person {
        let result = format!("{} within your answers", count(offers.len(), "offer"));
        jobs::close(clerk, check, CallStatus::Done, Source::Rules, result, offers);
        let notice = match &told[..] {
            [] => "I offered nothing for you this time.".into(),
            _ => format!("I offered for you: {}. Nothing binds you until you sign.", told.join("; ")),
        };
        clerk.notify(seat, notice);
    }
}

fn take_turn(
    clerk: &mut Clerk,
    seat: SeatId,
    line: Option<Spoken>,
    revised: BTreeMap<NeedId, Option<Terms>>,
    source: Source,
) -> &'static str {
    let whisper = clerk.vaults.of(seat).papers.whisper.clone();
    let (result, cause) = match line {
        None => ("Passed", None),
        Some(Spoken { to, re, intent, text }) => match review(clerk, &text, whisper.as_deref(), source) {
            None => ("Spoke", Some(clerk.reply(seat, re, Act::Say { to, intent, text, source }))),
            Some(policy) => {
                let notice = format!("The Steward stopped my line. {}", clerk.table().explain(&policy));
                clerk.tell(Sender::Host, Act::Stop { seat: Some(seat), to, route: None, policy });
                clerk.notify(seat, notice);
                ("Was stopped", None)
            }
        },
    };
    if whisper.is_some() {
        clerk.keep(seat, Paper::Spoken, |papers| papers.whisper = None);
    }
    for (need, terms) in revised {
        let task = &clerk.table().tasks[&need];
        if task.status == NeedStatus::Open && task.offers.get(&seat).map(|(terms, _)| *terms) != terms {
            clerk.confide(seat, cause, Act::Offer { need, terms, source });
        }
    }
    result
}

/// The id of the policy that stops a line, if any. A rule-based line is fixed text or a whisper, so only a model's line
/// is checked for leaks.
fn review(clerk: &Clerk, text: &str, whisper: Option<&str>, source: Source) -> Option<Text> {
    let betrayed = || source == Source::Model && betrays(clerk, text, whisper);
    clerk.table().breach(text).or_else(|| betrayed().then(|| StewardPolicy::PrivateAnswer.as_str().into()))
}

/// Whether `text` repeats what anyone said in private. The prompt behind `text` did not include that, but a provider
/// may remember other prompts.
pub fn betrays(clerk: &Clerk, text: &str, whisper: Option<&str>) -> bool {
    let table = clerk.table();
    let titles = table.tasks.values().map(|task| &*task.need.title);
    let said =
        table.changes.iter().map(|change| &*change.text).chain(table.talks.thread.iter().map(|line| &*line.text));
    let names = table.seats.values().map(|seat| &*seat.label);
    let shared = table.sets.iter().flat_map(|set| set.values.iter().flatten()).map(|value| &**value);
    let pages = table.live().flat_map(|task| task.pages()).flat_map(|page| [&*page.title, &*page.snippet]);
    let public = titles
        .chain(said)
        .chain(names)
        .chain(shared)
        .chain(pages)
        .chain([&*table.charter.goal])
        .chain(whisper)
        .collect::<Vec<_>>()
        .join("\n");
    table
        .people()
        .any(|(seat, _)| clerk.vaults.of(seat).secrets().any(|secret| steward::repeats(text, secret, &public)))
}

fn file(clerk: &mut Clerk, job: Job, made: Made, source: Source) -> String {
    let table = clerk.table();
    let (seat, need_id) = table.maker(job);
    let task = &table.tasks[&need_id];
    let made = finishing::finish(table, task, made);
    let own_offer = task.offers.get(&seat).map(|(_, event)| *event);
    let overlap = table.overlap().map(|(_, event)| *event);
    let commits = table.live().filter_map(|task| Some(task.holder?.commit?.event));
    let changes = table.changes.iter().map(|change| change.event);
    let sources = [table.charter_ask.event, task.event].into_iter().chain(own_offer).chain(overlap);
    let sources = sources.chain(changes).chain(commits).collect();
    let title = task.need.title.clone();
    let components = a2ui::of_result(&made);
    let result = format!("Made: {title}");
    let document = ResultDocument { result: 1, need_id, title, source, sources, components, made };
    let content = serde_json::to_string(&document).expect("a result is plain data").into();
    let commit = task.holder.and_then(|holder| holder.commit).map(|commit| commit.event);
    clerk.reply(job.by, commit, Act::Observe { source: Observed::Document, content, via: None });
    result
}
