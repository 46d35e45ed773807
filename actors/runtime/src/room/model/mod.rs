//! Room steps that a model takes. Each is a root of the runtime whose brief only identifies a running call. The engine
//! that takes that root's turn asks the room for the prompt, and hands the answer back.

mod answers;
mod device;
mod prompts;
mod results;
mod shape;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wardroom_core::{
    Result,
    outbox::{NewRoot, Owed},
    policy::ROOM_BOT,
    thread,
};
use wardroom_schema::{
    EventId, Person, RoomId, RootId, Text,
    chain::Digest,
    room::{Act, Sender, Source, Step},
    runtime::{Lineage, Origin, Requester, Usage, Via},
};

use super::{Rooms, calls::Job, clerk::Clerk, jobs, plans, quotas::Quota};

/// Agents speak one after another, so those whose turn comes after this long in a round use the rules instead.
const LONGEST_ROUND: Duration = Duration::from_secs(60);

/// The brief of a step's root.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StepRef {
    pub room: RoomId,
    pub step: Step,
    /// The event that started the call.
    pub call: EventId,
}

/// The prompt for one step. It has no `Debug`, since it may contain vault data.
pub struct Prompt {
    pub system: String,
    pub user: String,
    /// The JSON Schema of the answer.
    pub shape: Value,
    /// Whether the prompt contains anything from a vault.
    pub private: bool,
    /// The time until the room falls back to the rules.
    pub time_left: Duration,
}

impl Prompt {
    pub fn digest(&self) -> Digest {
        Digest::of_parts(&[&self.system, &self.user])
    }
}

/// The result of one request to a model.
pub struct Reply {
    /// The digest of the prompt that was sent.
    pub prompt: Digest,
    /// `None` if the request failed.
    pub text: Option<String>,
    pub usage: Option<Usage>,
}

/// What a room did with a reply.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Taken,
    /// The step was finished or dropped meanwhile.
    Unwanted,
    /// The room has changed since the prompt was built.
    Outdated,
    /// The answer was rejected. The message says what is wrong, and never quotes the answer.
    Invalid(String),
}

/// Whether a job that is about to start goes to the model.
pub(super) fn suits(clerk: &Clerk, job: Job) -> bool {
    let table = clerk.table();
    let worthwhile = match job.step {
        Step::MakeOffers => job.by.seat().is_some_and(|seat| table.is_person(seat)),
        // A resource's result is its booking.
        Step::MakeResult => table.devices.confirmed(table.maker(job).1).is_none(),
        Step::TakeTurn => clerk.now() < table.talks.since + LONGEST_ROUND,
        // Anyone can say any number of lines, so routing gets a quarter of the calls, split equally between people.
        Step::RouteLine => {
            let share = table.share_of(clerk.policy.rooms.model_calls().div_ceil(4) as usize);
            table.quotas.by_person(Quota::RoutedLines, job.seat()) < share
        }
        _ => true,
    };
    let waiting = table.calls.running.len() as u32;
    let affordable = table.meter.steps + waiting < allowance(clerk, job);
    affordable
        && worthwhile
        && clerk.now() >= table.calls.model_rests_until
        && (job.step != Step::ProposePlans || !plans::draw(table).0.is_empty())
}

/// The model calls that the room may use up to and including `job`. Per-person steps leave a quarter for shared steps.
fn allowance(clerk: &Clerk, job: Job) -> u32 {
    let calls = clerk.policy.rooms.model_calls();
    match job.step {
        Step::ReadGoal | Step::ProposePlans | Step::MakeResult => calls,
        _ => calls - calls / 4,
    }
}

/// Starts a job's call, and writes its root to the outbox.
pub(super) fn start(clerk: &mut Clerk, job: Job) {
    let source = if job.step == Step::SearchWeb { Source::Rules } else { Source::Model };
    let step = StepRef { room: clerk.scene.room, step: job.step, call: jobs::start(clerk, job, source) };
    let id = RootId(clerk.fresh_id());
    let via = Via::Room;
    let name = Text::from(step.room.to_string());
    let origin =
        Origin { lineage: Lineage::Outside { via, name: name.clone() }, person: Person::operator(), token_id: None };
    let brief = serde_json::to_string(&step).expect("a reference is plain data").into();
    let assignee = thread::opened_by(&ROOM_BOT.into(), id.assignment());
    let root = Box::new(NewRoot::new(origin, Requester::Outside { via, name }, assignee, brief));
    clerk.write([Owed::Root { id, root }.under(id.to_string())]);
}

pub(super) fn running(clerk: &Clerk, call: EventId) -> Option<Job> {
    let calls = &clerk.table().calls;
    let (job, _) = calls.running.iter().find(|(job, view)| view.id == call && clerk.now() < calls.deadlines[job])?;
    if clerk.table().check_open(clerk.now()).is_ok() { Some(*job) } else { None }
}

impl Rooms {
    /// Counts one request to `vendor` before it is made, and returns its prompt. `None` means make no request.
    pub async fn consult(&self, step: StepRef, vendor: Text) -> Result<Option<Prompt>> {
        let consulted = self.act(step.room, move |clerk| {
            let Some(job) = running(clerk, step.call) else { return Ok(None) };
            if clerk.table().meter.steps >= allowance(clerk, job) {
                jobs::finish_by_rules(clerk, job);
                return Ok(None);
            }
            clerk.tell(Sender::Host, Act::Consult { vendor, service: None, seat: None });
            Ok(Some(prompts::of(clerk, job)))
        });
        consulted.await
    }

    /// Records a request's cost, and publishes its answer if that is valid and still wanted.
    pub async fn hear(&self, step: StepRef, Reply { prompt, text, usage }: Reply) -> Result<Verdict> {
        let heard = self.act(step.room, move |clerk| {
            clerk.pay(Some(step.call), usage.and_then(|usage| usage.cost.zip(usage.currency)));
            let Some(job) = running(clerk, step.call) else { return Ok(Verdict::Unwanted) };
            let Some(text) = text else { return Ok(Verdict::Invalid("there was no answer".into())) };
            if prompts::of(clerk, job).digest() != prompt {
                return Ok(Verdict::Outdated);
            }
            Ok(match answers::read(clerk, job, &text) {
                Ok(output) => {
                    jobs::finish(clerk, job, output, Source::Model);
                    Verdict::Taken
                }
                Err(why) => Verdict::Invalid(why),
            })
        });
        heard.await
    }

    /// Finishes a step by rules at once, instead of at its deadline.
    pub async fn give_up(&self, step: StepRef) -> Result<()> {
        let given_up = self.act(step.room, move |clerk| {
            if let Some(job) = running(clerk, step.call) {
                jobs::finish_by_rules(clerk, job);
            }
            Ok(())
        });
        given_up.await
    }
}
