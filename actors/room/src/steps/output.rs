//! A step's output, and how it becomes events. Output from rules and from models both passes through here, so the
//! vault's limits and the Steward's checks apply to both.

use std::collections::BTreeMap;

use wardroom_schema::{
    NeedId, PlanId, SeatId, Text,
    room::{
        Act, Audience, CallStatus, Made, Manifest, Need, Paper, PlanNote, Question, SayRoute, Sender, Slot, Source,
        Terms,
    },
};

use crate::{
    devices,
    negotiation::{
        offers::publish_offers,
        plans, sets,
        talk::{SpokenLine, take_turn},
    },
    results::{
        making::publish_result,
        pictures::{self, Picture},
        search::{self, SearchResults},
    },
    state::calls::StepJob,
    text::pluralise,
    transaction::{RoomTransaction, calls::end_call},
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

/// Publishes the output of a running job.
pub fn finish(tx: &mut RoomTransaction, job: StepJob, output: StepOutput, source: Source) {
    let before = tx.emitted().len();
    let failed = matches!(output, StepOutput::Found(Err(_)) | StepOutput::Drawn(Err(_)) | StepOutput::Design(Err(_)));
    let result = publish(tx, job, output, source);
    let produced = tx.emitted()[before..].iter().map(|logged| &logged.event.statement);
    let refs =
        produced.filter(|statement| statement.audience == Audience::Room).map(|statement| statement.id).collect();
    end_call(tx, job, if failed { CallStatus::Failed } else { CallStatus::Done }, source, result, refs);
}
