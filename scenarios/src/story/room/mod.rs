//! The steps of a story about a room.

mod unfold;

use serde::Deserialize;
use serde_json::{Value, json};
use wardroom_runtime::room::{Viewer, result_file};
use wardroom_schema::{BotId, DeviceId, RoomId, SeatId, room::AskKind};

use super::{
    Trouble, pattern,
    play::{Answer, Play},
    script::{Table, by_verb, parse},
};
use crate::venue::{self, Request, Venue, items};

/// A reserved word that `seat` accepts in place of a name, like `EVERYONE`.
const WATCHER: &str = "watcher";
const EVERYONE: &str = "everyone";

/// A story's one room.
pub struct Gathering {
    pub venue: Venue,
    pub id: RoomId,
    /// Each person's name and seat, in the order in which they joined.
    people: Vec<(String, SeatId)>,
}

#[derive(Deserialize)]
pub struct SeatStep {
    seat: String,
    #[serde(flatten)]
    act: Table,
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
enum Act {
    Accepts(Decision),
    Declines(Decision),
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
struct Decision {
    #[serde(rename = "accepts", alias = "declines")]
    kind: AskKind,
    id: Option<String>,
    revision: Option<u32>,
    choice: Option<String>,
}

impl Gathering {
    fn seat(&self, name: &str) -> Result<SeatId, String> {
        let seat = self.people.iter().find(|(known, _)| known == name);
        seat.map(|(_, seat)| *seat).ok_or(format!("nobody called {name:?} has a seat"))
    }

    fn viewer(&self, name: &str) -> Result<Viewer, String> {
        if name == WATCHER { Ok(Viewer::Watchers) } else { self.seat(name).map(Viewer::Seat) }
    }

    /// `state.room` from a new snapshot, with `plans` and `cost_meter` among its fields.
    async fn view(&self, name: &str) -> Answer {
        let mut state = self.venue.follow(self.id, self.viewer(name)?).await?.state;
        let mut view = state["room"].take();
        for field in ["plans", "cost_meter"] {
            view[field] = state[field].take();
        }
        Ok(view)
    }

    /// Builds a decision request. What the step leaves out is taken from the first open ask that fits it.
    async fn decision(&self, name: &str, decision: Decision, consent: bool) -> Result<Request, Trouble> {
        let Decision { kind, id, revision, choice } = decision;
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
        Ok(Request::Decide(json!({"kind": kind, "id": id, "revision": revision, "consent": consent, "choice": choice})))
    }

    /// The value at a path such as `mine.tasks`. Of a list, the last entry that fits.
    async fn find(&self, name: &str, path: &str, wanted: Option<Value>) -> Answer {
        let view = self.view(name).await?;
        let found = view.pointer(&format!("/{}", path.replace('.', "/"))).ok_or(format!("a room has no `{path}`"))?;
        let fits = |item: &&Value| wanted.as_ref().is_none_or(|wanted| pattern::check("", wanted, item).is_ok());
        let candidates = found.as_array().map_or(std::slice::from_ref(found), Vec::as_slice);
        Ok(candidates.iter().rfind(fits).ok_or(format!("nothing fits in {path}, which is {found}"))?.clone())
    }
}

impl Play {
    fn room(&self) -> Result<&Gathering, &'static str> {
        self.room.as_ref().ok_or("there is no room yet; `open` one first")
    }

    pub async fn open_room(&mut self, goal: String, name: String, seats: u32, with: Option<Table>) -> Answer {
        if self.room.is_some() {
            return Err("a story has one room".into());
        }
        let venue = Venue::new(&self.runtime);
        let mut new = with.unwrap_or_default();
        new.extend([("goal".into(), goal.into()), ("name".into(), json!(name)), ("seats".into(), seats.into())]);
        let (id, seat) = venue.open(new.into()).await?;
        self.room = Some(Gathering { venue, id, people: Vec::new() });
        self.labels.keep("room".into(), json!(id))?;
        self.seated(name, seat)
    }

    pub async fn join_room(&mut self, name: String, called: Option<String>) -> Answer {
        let room = self.room()?;
        let seat = room.venue.join(room.id, called.as_ref().unwrap_or(&name)).await?;
        self.seated(name, seat)
    }

    fn seated(&mut self, name: String, seat: SeatId) -> Answer {
        if [WATCHER, EVERYONE].contains(&&*name) {
            return Err(format!("{name:?} cannot be a person's name in a story").into());
        }
        self.labels.keep(name.clone(), json!(seat))?;
        if let Some(room) = &mut self.room {
            room.people.push((name.clone(), seat));
        }
        Ok(json!({ "seat": seat }))
    }

    /// How many events the story's room has.
    pub fn room_length(&self) -> Result<u32, String> {
        let length = self.room.as_ref().map(|room| venue::length(self.runtime.store(), room.id));
        length.unwrap_or(Ok(0)).map_err(|fault| fault.to_string())
    }

    pub async fn seat_step(&self, SeatStep { seat: name, act }: SeatStep) -> Answer {
        let room = self.room()?;
        let matching = |what: &str, expected: &Value, found: Value| -> Answer {
            pattern::check(&format!("{name}'s {what}"), expected, &found)?;
            Ok(found)
        };
        let request = match by_verb(act, ACTS)? {
            Act::Accepts(decision) => room.decision(&name, decision, true).await?,
            Act::Declines(decision) => room.decision(&name, decision, false).await?,
            Act::Begins { begins } => Request::Begin(json!({"helpers": begins == Start::WithHelpers})),
            Act::Answers { answers, value } => Request::Brief(json!({"question_id": answers, "value": value})),
            Act::Skips { skips } => Request::Brief(json!({"question_id": skips, "skip": true})),
            Act::Says { says, to, needs, input_id } => {
                Request::Say(json!({"text": says, "to": to, "needs": needs, "input_id": input_id}))
            }
            Act::MarksDone { marks_done } => Request::Done(json!({"task_id": marks_done})),
            Act::Removes { removes } => Request::Remove(removes.parse().or_else(|_| room.seat(&removes))?),
            Act::Leaves { leaves: true } => Request::Remove(room.seat(&name)?),
            Act::Finishes { finishes: true } => Request::Finish,
            Act::Mints { mints } => Request::Mint(mints),
            Act::Installs { installs: id } => {
                let device = room.find(&name, "devices", Some(json!({ "id": id }))).await?;
                Request::Approve(id, json!({"manifest": device["manifest"]}))
            }
            Act::Reports { reports, from: id } => {
                let seat = parse(room.find(&name, "devices", Some(json!({ "id": id }))).await?["seat"].take())?;
                return Ok(room.venue.send(room.id, seat, Request::Report(id, reports)).await?);
            }
            Act::SeatsBot { seats_bot } => Request::SeatBot(seats_bot),
            Act::Stops { stops: true } => Request::Stop,
            Act::Leaves { .. } | Act::Finishes { .. } | Act::Stops { .. } => {
                return Err("write true, or leave the step out".into());
            }

            Act::Sees { sees } => return matching("room", &sees, room.view(&name).await?),
            Act::Finds { finds, r#where } => return room.find(&name, &finds, r#where).await,
            Act::Log { log } => return matching("log", &log, room.venue.log(room.id, room.viewer(&name)?)?.into()),
            Act::NeverReads { never_reads } => {
                let all = json!([room.view(&name).await?, room.venue.log(room.id, room.viewer(&name)?)?]);
                return matching("state and log", &json!({ "lacks": never_reads }), all.to_string().into());
            }
            Act::Exports { exports } => return self.export(room.id, exports),
            Act::Stored { stored } => return matching("secrets", &stored, self.stored(room.id, room.seat(&name)?)?),
        };
        Ok(room.venue.send(room.id, room.seat(&name)?, request).await?)
    }

    fn export(&self, room: RoomId, result: String) -> Answer {
        let room = venue::history(self.runtime.store(), room)?.fold(None)?;
        let file = result_file(&room, parse(result.into())?).map_err(wardroom_core::Fault::from)?;
        Ok(json!({"name": file.name, "media_type": file.media_type, "body": file.body}))
    }

    /// What the database holds of a seat outside the log.
    fn stored(&self, room: RoomId, seat: SeatId) -> Answer {
        let store = self.runtime.store();
        let key = store.room_keys(room)?.iter().any(|(sender, _)| sender.seat() == Some(seat));
        let vault = store.vault_places(room)?.iter().any(|(_, sender)| sender.seat() == Some(seat));
        Ok(json!({"key": key, "vault": vault}))
    }
}
