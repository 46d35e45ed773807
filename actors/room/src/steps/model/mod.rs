//! Room steps that a model takes. Each is a root of the runtime whose brief only identifies a running call. The engine
//! that takes that root's turn asks the room for the prompt, and hands the answer back.

mod answer_schema;
mod answers;
mod device;
mod prompts;
mod results;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wardroom_core::{
    outbox::{NewRoot, OutboxMessage},
    policy::ROOM_BOT,
    thread,
};
use wardroom_schema::{
    EventId, Person, RoomId, RootId, Text,
    chain::Digest,
    room::{Act, Sender, Source, Step},
    runtime::{Lineage, Origin, Requester, Usage, Via},
};

use super::{output, rule_output};
use crate::{
    negotiation::plans,
    state::{calls::StepJob, quotas::Quota},
    transaction::{RoomTransaction, calls},
};

/// Agents speak one after another, so those whose turn comes after this long in a round use the rules instead.
const MAX_ROUND_DURATION: Duration = Duration::from_secs(60);

/// The brief of a step's root.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StepRef {
    pub room: RoomId,
    pub step: Step,
    /// The event that started the call.
    pub call: EventId,
}

/// The prompt for one step. It has no `Debug`, since it may contain vault data.
pub struct StepPrompt {
    pub system: String,
    pub user: String,
    /// The JSON Schema of the answer.
    pub answer_schema: Value,
    /// Whether the prompt contains anything from a vault.
    pub private: bool,
    /// The time until the room falls back to the rules.
    pub time_left: Duration,
}

impl StepPrompt {
    pub fn digest(&self) -> Digest {
        Digest::of_parts(&[&self.system, &self.user])
    }
}

/// The result of one request to a model.
pub struct StepReply {
    /// The digest of the prompt that was sent.
    pub prompt: Digest,
    /// `None` if the request failed.
    pub text: Option<String>,
    pub usage: Option<Usage>,
}

/// What a room did with a reply.
#[derive(Debug, PartialEq)]
pub enum StepReplyOutcome {
    Accepted,
    /// The step was finished or dropped meanwhile.
    Unwanted,
    /// The room has changed since the prompt was built.
    Outdated,
    /// The answer was rejected. The message says what is wrong, and never quotes the answer.
    Invalid(String),
}

/// Whether a job that is about to start goes to the model.
pub fn should_use_model(tx: &RoomTransaction, job: StepJob) -> bool {
    let work = tx.work();
    let worthwhile = match job.step {
        Step::MakeOffers => job.by.seat().is_some_and(|seat| work.is_person(seat)),
        // A resource's result is its booking.
        Step::MakeResult => work.devices.confirmed_hold(work.holder_and_need(job).1).is_none(),
        Step::TakeTurn => tx.now() < work.talks.since + MAX_ROUND_DURATION,
        // Anyone can say any number of lines, so routing gets a quarter of the calls, split equally between people.
        Step::RouteLine => {
            let share = work.share_of(tx.policy.rooms.model_calls().div_ceil(4) as usize);
            work.quotas.by_person(Quota::RoutedLines, job.seat()) < share
        }
        _ => true,
    };
    let waiting = work.calls.running.len() as u32;
    let affordable = work.meter.steps + waiting < call_limit(tx, job);
    affordable
        && worthwhile
        && tx.now() >= work.calls.model_cooldown_until
        && (job.step != Step::ProposePlans || !plans::candidate_plans(work).0.is_empty())
}

/// The model calls that the room may use up to and including `job`. Per-person steps leave a quarter for shared steps.
fn call_limit(tx: &RoomTransaction, job: StepJob) -> u32 {
    let calls = tx.policy.rooms.model_calls();
    match job.step {
        Step::ReadGoal | Step::ProposePlans | Step::MakeResult => calls,
        _ => calls - calls / 4,
    }
}

/// Starts a job's call, and writes its root to the outbox.
pub fn start(tx: &mut RoomTransaction, job: StepJob) {
    let source = if job.step == Step::SearchWeb { Source::Rules } else { Source::Model };
    let step = StepRef { room: tx.public.room, step: job.step, call: calls::start_call(tx, job, source) };
    let id = RootId(tx.fresh_id());
    let via = Via::Room;
    let name = Text::from(step.room.to_string());
    let origin = Origin::new(Lineage::Outside { via, name: name.clone() }, Person::operator(), None);
    let brief = serde_json::to_string(&step).expect("a reference is plain data").into();
    let assignee = thread::opened_by(&ROOM_BOT.into(), id.assignment());
    let root = Box::new(NewRoot::new(origin, Requester::Outside { via, name }, assignee, brief));
    tx.write([OutboxMessage::Root { id, root }.to_write()]);
}

pub fn running_job(tx: &RoomTransaction, call: EventId) -> Option<StepJob> {
    let calls = &tx.work().calls;
    let (job, _) = calls.running.iter().find(|(job, view)| view.id == call && tx.now() < calls.deadlines[job])?;
    if tx.work().check_open(tx.now()).is_ok() { Some(*job) } else { None }
}

/// Counts one request to `vendor`, and returns its prompt. `None` means make no request.
pub fn begin_model_request(tx: &mut RoomTransaction, step: StepRef, vendor: Text) -> Option<StepPrompt> {
    let job = running_job(tx, step.call)?;
    if tx.work().meter.steps >= call_limit(tx, job) {
        rule_output::finish_by_rules(tx, job);
        return None;
    }
    tx.emit_public(Sender::Host, Act::Consult { vendor, service: None, seat: None });
    Some(prompts::build(tx, job))
}

/// Records a request's cost, and publishes its answer if that is valid and still wanted.
pub fn receive_model_reply(
    tx: &mut RoomTransaction,
    step: StepRef,
    StepReply { prompt, text, usage }: StepReply,
) -> StepReplyOutcome {
    tx.record_cost(Some(step.call), usage.and_then(|usage| usage.cost.zip(usage.currency)));
    let Some(job) = running_job(tx, step.call) else { return StepReplyOutcome::Unwanted };
    let Some(text) = text else { return StepReplyOutcome::Invalid("there was no answer".into()) };
    if prompts::build(tx, job).digest() != prompt {
        return StepReplyOutcome::Outdated;
    }
    match answers::read(tx, job, &text) {
        Ok(output) => {
            output::finish(tx, job, output, Source::Model);
            StepReplyOutcome::Accepted
        }
        Err(why) => StepReplyOutcome::Invalid(why),
    }
}

/// Finishes a step by rules, unless it has been finished or dropped meanwhile.
pub fn fall_back_to_rules(tx: &mut RoomTransaction, step: StepRef) {
    if let Some(job) = running_job(tx, step.call) {
        rule_output::finish_by_rules(tx, job);
    }
}
