//! Running the steps of a story about a room.

use serde::Deserialize;
use serde_json::{Value, json};
use wardroom_room::Viewer;
use wardroom_schema::{BotId, DeviceId, RoomId, SeatId, room::AskKind};

use super::play::{StoryRunner, StoryStepResult};
use crate::{
    room_client,
    room_client::{RoomClient, SeatRequest, items},
    story::{
        StepError,
        fields::{StepFields, parse, parse_by_verb},
        pattern,
        script::SeatStep,
    },
};

/// A reserved word that `seat` accepts in place of a name, like `EVERYONE`.
pub(super) const WATCHER: &str = "watcher";
pub(super) const EVERYONE: &str = "everyone";

/// A story's one room.
pub struct StoryRoom {
    pub client: RoomClient,
    pub id: RoomId,
    /// Each person's name and seat, in the order in which they joined.
    pub(super) people: Vec<(String, SeatId)>,
}

const ACTS: &[&str] = &[
    "accepts",
    "declines",
    "begins",
    "answers",
    "skips",
    "says",
    "marks_done",
    "removes",
    "leaves",
    "finishes",
    "mints",
    "installs",
    "reports",
    "seats_bot",
    "stops",
    "plays_until",
    "sees",
    "finds",
    "log",
    "never_reads",
    "exports",
    "stored",
];

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum SeatAction {
    Accepts(AskDecision),
    Declines(AskDecision),
    Begins { begins: Start },
    Answers { answers: String, value: Value },
    Skips { skips: String },
    Says { says: String, to: Option<String>, needs: Option<Value>, input_id: Option<String> },
    MarksDone { marks_done: String },
    Removes { removes: String },
    Leaves { leaves: bool },
    Finishes { finishes: bool },
    Mints { mints: Value },
    Installs { installs: DeviceId },
    Reports { reports: Value, from: DeviceId },
    SeatsBot { seats_bot: BotId },
    Stops { stops: bool },

    Sees { sees: Value },
    Finds { finds: String, r#where: Option<Value> },
    Log { log: Value },
    NeverReads { never_reads: Value },
    Exports { exports: String },
    Stored { stored: Value },
}

#[derive(Deserialize, PartialEq)]
enum Start {
    #[serde(rename = "with helpers")]
    WithHelpers,
    #[serde(rename = "without helpers")]
    WithoutHelpers,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AskDecision {
    #[serde(rename = "accepts", alias = "declines")]
    kind: AskKind,
    id: Option<String>,
    revision: Option<u32>,
    choice: Option<String>,
}

impl StoryRoom {
    fn seat(&self, name: &str) -> Result<SeatId, String> {
        let seat = self.people.iter().find(|(known, _)| known == name);
        seat.map(|(_, seat)| *seat).ok_or(format!("nobody called {name:?} has a seat"))
    }

    fn viewer(&self, name: &str) -> Result<Viewer, String> {
        if name == WATCHER { Ok(Viewer::Watchers) } else { self.seat(name).map(Viewer::Seat) }
    }

    /// `state.room` from a new snapshot, with `plans` and `cost_meter` among its fields.
    pub(super) async fn view(&self, name: &str) -> StoryStepResult {
        let mut state = self.client.follow(self.id, self.viewer(name)?).await?.state;
        let mut view = state["room"].take();
        for field in ["plans", "cost_meter"] {
            view[field] = state[field].take();
        }
        Ok(view)
    }

    /// Builds a decision request. What the step leaves out is taken from the first open ask that fits it.
    async fn decision(&self, name: &str, decision: AskDecision, consent: bool) -> Result<SeatRequest, StepError> {
        let AskDecision { kind, id, revision, choice } = decision;
        let (id, revision) = match (id, revision) {
            (Some(id), Some(revision)) => (json!(id), json!(revision)),
            (id, revision) => {
                let asks = self.view(name).await?["mine"]["asks"].take();
                let fits = |ask: &&Value| ask["kind"] == kind.as_str() && id.as_ref().is_none_or(|id| ask["id"] == *id);
                let none = || format!("{name} has no such ask, so give its `id` and `revision`; the asks are {asks}");
                let ask = items(&asks).iter().find(fits).ok_or_else(none)?;
                (ask["id"].clone(), revision.map_or(ask["revision"].clone(), Value::from))
            }
        };
        Ok(SeatRequest::Decide(
            json!({"kind": kind, "id": id, "revision": revision, "consent": consent, "choice": choice}),
        ))
    }

    /// The value at a path such as `mine.tasks`. Of a list, the last entry that fits.
    async fn find(&self, name: &str, path: &str, wanted: Option<Value>) -> StoryStepResult {
        let view = self.view(name).await?;
        let found = view.pointer(&format!("/{}", path.replace('.', "/"))).ok_or(format!("a room has no `{path}`"))?;
        let fits = |item: &&Value| wanted.as_ref().is_none_or(|wanted| pattern::check("", wanted, item).is_ok());
        let candidates = found.as_array().map_or(std::slice::from_ref(found), Vec::as_slice);
        Ok(candidates.iter().rfind(fits).ok_or(format!("nothing fits in {path}, which is {found}"))?.clone())
    }
}

impl StoryRunner {
    pub(super) fn room(&self) -> Result<&StoryRoom, &'static str> {
        self.room.as_ref().ok_or("there is no room yet; `open` one first")
    }

    pub async fn open_room(
        &mut self,
        goal: String,
        name: String,
        seats: u32,
        with: Option<StepFields>,
    ) -> StoryStepResult {
        if self.room.is_some() {
            return Err("a story has one room".into());
        }
        let venue = RoomClient::new(&self.services);
        let mut new = with.unwrap_or_default();
        new.extend([("goal".into(), goal.into()), ("name".into(), json!(name)), ("seats".into(), seats.into())]);
        let (id, seat) = venue.open(new.into()).await?;
        self.room = Some(StoryRoom { client: venue, id, people: Vec::new() });
        self.labels.bind_value("room".into(), json!(id))?;
        self.register_seat(name, seat)
    }

    pub async fn join_room(&mut self, name: String, called: Option<String>) -> StoryStepResult {
        let room = self.room()?;
        let seat = room.client.join(room.id, called.as_ref().unwrap_or(&name)).await?;
        self.register_seat(name, seat)
    }

    fn register_seat(&mut self, name: String, seat: SeatId) -> StoryStepResult {
        if [WATCHER, EVERYONE].contains(&&*name) {
            return Err(format!("{name:?} cannot be a person's name in a story").into());
        }
        self.labels.bind_value(name.clone(), json!(seat))?;
        if let Some(room) = &mut self.room {
            room.people.push((name.clone(), seat));
        }
        Ok(json!({ "seat": seat }))
    }

    /// How many events the story's room has.
    pub fn room_event_count(&self) -> Result<u32, String> {
        let length = self.room.as_ref().map(|room| room_client::event_count(self.services.context.store(), room.id));
        length.unwrap_or(Ok(0)).map_err(|fault| fault.to_string())
    }

    pub async fn seat_step(&self, SeatStep { seat: name, act }: SeatStep) -> StoryStepResult {
        let room = self.room()?;
        let matching = |what: &str, expected: &Value, found: Value| -> StoryStepResult {
            pattern::check(&format!("{name}'s {what}"), expected, &found)?;
            Ok(found)
        };
        let request = match parse_by_verb(act, ACTS)? {
            SeatAction::Accepts(decision) => room.decision(&name, decision, true).await?,
            SeatAction::Declines(decision) => room.decision(&name, decision, false).await?,
            SeatAction::Begins { begins } => SeatRequest::Begin(json!({"helpers": begins == Start::WithHelpers})),
            SeatAction::Answers { answers, value } => {
                SeatRequest::Brief(json!({"question_id": answers, "value": value}))
            }
            SeatAction::Skips { skips } => SeatRequest::Brief(json!({"question_id": skips, "skip": true})),
            SeatAction::Says { says, to, needs, input_id } => {
                SeatRequest::Say(json!({"text": says, "to": to, "needs": needs, "input_id": input_id}))
            }
            SeatAction::MarksDone { marks_done } => SeatRequest::Done(json!({"task_id": marks_done})),
            SeatAction::Removes { removes } => SeatRequest::Remove(removes.parse().or_else(|_| room.seat(&removes))?),
            SeatAction::Leaves { leaves: true } => SeatRequest::Remove(room.seat(&name)?),
            SeatAction::Finishes { finishes: true } => SeatRequest::Finish,
            SeatAction::Mints { mints } => SeatRequest::Mint(mints),
            SeatAction::Installs { installs: id } => {
                let device = room.find(&name, "devices", Some(json!({ "id": id }))).await?;
                SeatRequest::Approve(id, json!({"manifest": device["manifest"]}))
            }
            SeatAction::Reports { reports, from: id } => {
                let seat = parse(room.find(&name, "devices", Some(json!({ "id": id }))).await?["seat"].take())?;
                return Ok(room.client.send(room.id, seat, SeatRequest::Report(id, reports)).await?);
            }
            SeatAction::SeatsBot { seats_bot } => SeatRequest::SeatBot(seats_bot),
            SeatAction::Stops { stops: true } => SeatRequest::Stop,
            SeatAction::Leaves { .. } | SeatAction::Finishes { .. } | SeatAction::Stops { .. } => {
                return Err("write true, or leave the step out".into());
            }

            SeatAction::Sees { sees } => return matching("room", &sees, room.view(&name).await?),
            SeatAction::Finds { finds, r#where } => return room.find(&name, &finds, r#where).await,
            SeatAction::Log { log } => {
                return matching("log", &log, room.client.log(room.id, room.viewer(&name)?)?.into());
            }
            SeatAction::NeverReads { never_reads } => {
                let all = json!([room.view(&name).await?, room.client.log(room.id, room.viewer(&name)?)?]);
                return matching("state and log", &json!({ "lacks": never_reads }), all.to_string().into());
            }
            SeatAction::Exports { exports } => return self.export(room.id, exports),
            SeatAction::Stored { stored } => {
                return matching("secrets", &stored, self.stored(room.id, room.seat(&name)?)?);
            }
        };
        Ok(room.client.send(room.id, room.seat(&name)?, request).await?)
    }

    fn export(&self, room: RoomId, result: String) -> StoryStepResult {
        let file = self.services.rooms.download_result(room, parse(result.into())?)?;
        Ok(json!({"name": file.name, "media_type": file.media_type, "body": String::from_utf8_lossy(&file.body)}))
    }

    /// What the database holds of a seat outside the log.
    fn stored(&self, room: RoomId, seat: SeatId) -> StoryStepResult {
        let stored = self.services.context.store().audit().room_inventory(room)?;
        let key = stored.keys.iter().any(|(sender, _)| sender.seat() == Some(seat));
        let vault = stored.vault_rows.iter().any(|(_, sender)| sender.seat() == Some(seat));
        Ok(json!({"key": key, "vault": vault}))
    }
}
