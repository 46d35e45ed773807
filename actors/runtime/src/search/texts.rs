//! The texts that a search can find in an event, and who may find each. The indexer and a search both read them here.

use serde::Serialize;
use serde_json::Value;
use ulid::Ulid;
use wardroom_core::{
    Log, Result, decode,
    search::{Readership, RowKey},
    steps::read_value,
    text::MAX_RESULT_BYTES,
};
use wardroom_room::{Room, Viewer};
use wardroom_schema::{
    AssignmentId, Body, Person, RoomId, RootId, ShipmentId, Text,
    body::BodyValue,
    chain::Link,
    lossy_json,
    room::{Act, Observed, Statement},
    runtime::{Change, Event, Evidence, HistoryPlace, HistoryRole, Metadata, StepEnding, StepKind, StepOpening},
    search::HitField,
    unit::{UnitChange, UnitEvent},
};
use wardroom_store::Store;
use wardroom_tree::Tree;
use wardroom_unit::Shipment;

use super::steps::StepKinds;

pub(super) struct SearchText {
    pub field: HitField,
    pub readership: Readership,
    pub text: Text,
    /// Whether it is a name that any part of it finds.
    pub is_found_by_part: bool,
    pub assignment_id: Option<AssignmentId>,
    pub step_id: Option<Text>,
}

/// Reads the texts of one stream's events.
pub(super) struct TextReader<'a> {
    store: &'a Store,
    log: Log,
    stream: Ulid,
    pub owner: Person,
    /// The readerships whose texts are wanted, or `None` for all. Other texts are not even read.
    readerships: Option<&'a [Readership]>,
    step_kinds: StepKinds,
}

impl<'a> TextReader<'a> {
    pub fn new(store: &'a Store, log: Log, stream: Ulid, owner: Person, readerships: Option<&'a [Readership]>) -> Self {
        Self { store, log, stream, owner, readerships, step_kinds: StepKinds::default() }
    }

    /// The row of the listing that an event belongs to, and its texts.
    pub fn read(&mut self, link: &Link) -> Result<(RowKey, Vec<SearchText>)> {
        let mut row = RowKey::of_stream(self.stream);
        let texts = match self.log {
            Log::Assignments => {
                let event = decode::<Tree>(RootId(self.stream), link)?.event;
                let step_readership = self.step_kinds.readership(self.store, link.seq, &event)?;
                self.collect(|texts| texts.of_tree(event, step_readership))?
            }
            Log::Rooms => {
                let statement = decode::<Room>(RoomId(self.stream), link)?.event.statement;
                self.collect(|texts| {
                    texts.of_room(statement);
                    Ok(())
                })?
            }
            Log::Units => {
                let event = decode::<Shipment>(ShipmentId(self.stream), link)?.event;
                row.n = event.unit_id.n;
                self.collect(|texts| texts.of_unit(event))?
            }
        };
        Ok((row, texts))
    }

    fn collect(&self, add: impl FnOnce(&mut EventTexts) -> Result<()>) -> Result<Vec<SearchText>> {
        let readership = Readership::Owner;
        let mut event = EventTexts { reader: self, texts: Vec::new(), readership, assignment_id: None, step_id: None };
        add(&mut event).map(|()| event.texts)
    }
}

/// Collects one event's texts. Each is added with the readership and the ids that are set at the time.
struct EventTexts<'a> {
    reader: &'a TextReader<'a>,
    texts: Vec<SearchText>,
    readership: Readership,
    assignment_id: Option<AssignmentId>,
    step_id: Option<Text>,
}

impl EventTexts<'_> {
    /// `step_readership` is that of the content of the step that the event begins or ends.
    fn of_tree(&mut self, Event { assignment_id, change }: Event, step_readership: Option<Readership>) -> Result<()> {
        self.assignment_id = Some(assignment_id);
        match change {
            Change::Enqueued { work, origin, .. } => {
                self.add_body(HitField::Brief, &work.brief)?;
                self.add_each(HitField::Brief, work.done_when);
                self.add_metadata(work.metadata);
                self.add(HitField::Name, &*work.assignee.bot);
                if origin.is_some() {
                    self.add_id_and_owner(assignment_id);
                    self.add(HitField::Name, work.assignee.thread_id.to_string());
                }
            }
            Change::Steered { sent, .. } => {
                self.add_body(HitField::Message, &sent.text)?;
                self.add_metadata(sent.metadata);
            }
            Change::TurnEnded { text, evidence, .. } => {
                self.add_bodies(HitField::Result, &text)?;
                self.add_bodies(HitField::Detail, evidence.iter().flat_map(|evidence| &evidence.errors))?;
            }
            Change::Observed { evidence: Evidence { errors, .. } } => self.add_bodies(HitField::Detail, &errors)?,
            Change::Settled { detail, result, .. } => {
                self.add_bodies(HitField::Result, &result)?;
                self.add_bodies(HitField::Detail, &detail)?;
            }
            Change::CardRaised { card, .. } => {
                self.add_body(HitField::Question, &card.title)?;
                self.add_structured(HitField::Question, &card.choices)?;
                self.add_structured(HitField::Question, &card.args)?;
            }
            Change::CardDecided { decision, .. } => self.add_bodies(HitField::Answer, &decision.words())?,
            Change::Answered { text, .. } => self.add_body(HitField::Answer, &text)?,
            Change::StepBegun { step_id, name, opening } => {
                self.step_id = Some(step_id.to_string().into());
                self.add(HitField::Step, name);
                self.add_step_input(step_readership, &opening)?;
            }
            Change::StepEnded { step_id, ending } => {
                self.step_id = Some(step_id.to_string().into());
                self.add_step_ending(step_readership, Some(&ending))?;
            }
            // The owner reads an effect's arguments and its reason in the log, whatever the bot shows.
            Change::EffectBegun { effect_id, label, args, .. } => {
                self.step_id = Some(effect_id.to_string().into());
                self.add(HitField::Step, label);
                self.add_structured(HitField::Step, &args)?;
            }
            Change::EffectSettled { effect_id, why, step, .. } => {
                self.step_id = Some(effect_id.to_string().into());
                self.add_each(HitField::Step, why);
                self.add_step_ending(step_readership, step.as_deref())?;
            }
            Change::Stalled { why } => self.add(HitField::Detail, why),
            Change::WaitSet { note, .. } => self.add_each(HitField::Message, note),
            Change::HeldUp { .. }
            | Change::Started { .. }
            | Change::Returned { .. }
            | Change::Waiting
            | Change::Resume
            | Change::Continued { .. }
            | Change::Reported { .. }
            | Change::Acknowledged { .. }
            | Change::RestartReconciled { .. }
            | Change::CardClosed { .. }
            | Change::Parked { .. }
            | Change::Reminded
            | Change::LinesSeen { .. }
            | Change::LineForwarded { .. }
            | Change::WaitEnded { .. }
            | Change::Joined { .. }
            | Change::Unjoined
            | Change::Used { .. }
            | Change::ResourceSelected { .. }
            | Change::ThreadClosed { .. }
            | Change::ClocksChanged { .. }
            | Change::Downtime { .. }
            | Change::Held { .. }
            | Change::Released => {}
        }
        Ok(())
    }

    /// A model bot's request is left out. It only repeats the brief, lines, answers and results, among the server's own words.
    fn add_step_input(&mut self, readership: Option<Readership>, opening: &StepOpening) -> Result<()> {
        let is_request = matches!(opening.history, Some(HistoryPlace { role: HistoryRole::Request { .. }, .. }));
        let Some(input) = opening.input.filter(|_| !is_request) else { return Ok(()) };
        let bodies = self.reader.store.bodies();
        self.add_step_content(readership, || Ok(vec![read_value(bodies, input)?]))
    }

    fn add_step_ending(&mut self, readership: Option<Readership>, ending: Option<&StepEnding>) -> Result<()> {
        let bodies = self.reader.store.bodies();
        let contents = ending.into_iter().flat_map(|ending| ending.output.into_iter().chain(ending.error));
        self.add_step_content(readership, || contents.map(|content| read_value(bodies, content)).collect())
    }

    fn add_step_content(
        &mut self,
        readership: Option<Readership>,
        read: impl FnOnce() -> Result<Vec<Value>>,
    ) -> Result<()> {
        let Some(readership) = readership else { return Ok(()) };
        // A model's keys, such as `role` and `content`, are the same in every step.
        let is_model = matches!(readership, Readership::Steps { kind: StepKind::Model, .. });
        self.readership = readership;
        if self.is_wanted() {
            for mut value in read()? {
                if let Value::Object(fields) = &mut value {
                    fields.retain(|field, value| match &**field {
                        "finish" | "source" => !is_model,
                        "images" => !value[0]["base64"].is_string(),
                        _ => true,
                    });
                }
                let mut text = plain_text(&value, if is_model { Keys::LeftOut } else { Keys::Kept });
                text.truncate(text.floor_char_boundary(MAX_RESULT_BYTES));
                self.add(HitField::Step, text);
            }
        }
        Ok(())
    }

    /// A room's opener reads its log as a watcher does, and also has the `ref`s that they gave.
    fn of_room(&mut self, statement: Statement) {
        let is_shared = Viewer::Watchers.may_read(&statement);
        match statement.act {
            Act::Open { r#ref, .. } => {
                self.add_id_and_owner(statement.room);
                r#ref.into_iter().for_each(|name| self.add_name(name));
            }
            Act::Enrol { r#ref, .. } => self.add_name(r#ref),
            _ if !is_shared => {}
            Act::Charter(charter) => self.add(HitField::Goal, charter.goal),
            Act::Need { need, .. } => self.add_each(HitField::Goal, [need.title, need.detail]),
            Act::Join { label, .. } | Act::Admit { label, .. } => self.add(HitField::Name, label),
            Act::Say { text, .. }
            | Act::Ripple { text, .. }
            | Act::Observe { source: Observed::Chat, content: text, .. } => self.add(HitField::Message, text),
            Act::Observe { source: Observed::Document, content, .. } => {
                self.add(HitField::Result, plain_text(&Value::from(&*content), Keys::LeftOut));
            }
            // The rest is the room's procedure, and holds no one's words.
            _ => {}
        }
    }

    fn of_unit(&mut self, UnitEvent { unit_id, change }: UnitEvent) -> Result<()> {
        const FIELD: HitField = HitField::Unit;
        match change {
            UnitChange::Admitted { job, .. } => {
                self.add(FIELD, job.title);
                self.add_bodies(FIELD, job.task.iter().chain(&job.description))?;
                self.add_id_and_owner(unit_id);
                self.add_each(HitField::Name, job.name.into_iter().chain(job.branch));
                self.reader.store.units().repo(unit_id)?.into_iter().for_each(|repo| self.add_name(repo));
            }
            UnitChange::WorkSubmitted(work) => {
                self.add(FIELD, work.title);
                self.add_body(FIELD, &work.description)?;
                self.add_structured(FIELD, &work.dispositions)?;
            }
            UnitChange::ReviewSubmitted(review) => self.add_structured(FIELD, &review.findings)?,
            UnitChange::Requested { findings } | UnitChange::Faulted { findings } => {
                self.add_structured(FIELD, &findings)?;
            }
            UnitChange::RunEnded { detail, .. } => self.add_bodies(HitField::Detail, &detail)?,
            UnitChange::Idled { why, .. } => self.add_body(HitField::Question, &why)?,
            UnitChange::Woken { text, .. } | UnitChange::Recovered { text, .. } => {
                self.add_body(HitField::Answer, &text)?;
            }
            UnitChange::Ended { why, report, .. } => {
                self.add(HitField::Detail, why);
                self.add_body(HitField::Result, &report)?;
            }
            UnitChange::Troubled { why }
            | UnitChange::EndingRevised { why, .. }
            | UnitChange::MaintenanceEnded { why, .. }
            | UnitChange::CallSettled { why: Some(why), .. } => self.add(HitField::Detail, why),
            // The rest is bookkeeping, or repeats the texts above.
            _ => {}
        }
        Ok(())
    }

    fn is_wanted(&self) -> bool {
        self.reader.readerships.is_none_or(|wanted| wanted.contains(&self.readership))
    }

    fn add(&mut self, field: HitField, text: impl Into<Text>) {
        self.push(field, text.into(), false);
    }

    /// Adds a name that any part of it finds.
    fn add_name(&mut self, name: Text) {
        self.push(HitField::Name, name, true);
    }

    fn push(&mut self, field: HitField, text: Text, is_found_by_part: bool) {
        if self.is_wanted() && !text.is_empty() {
            let (readership, step_id) = (self.readership.clone(), self.step_id.clone());
            let assignment_id = self.assignment_id;
            self.texts.push(SearchText { field, readership, text, is_found_by_part, assignment_id, step_id });
        }
    }

    fn add_each(&mut self, field: HitField, texts: impl IntoIterator<Item = Text>) {
        for text in texts {
            self.add(field, text);
        }
    }

    fn add_id_and_owner(&mut self, id: impl ToString) {
        self.add(HitField::Name, id.to_string());
        // Otherwise a search for "opera" would find all of the operator's own work.
        let owner = &self.reader.owner;
        self.push(HitField::Name, (&**owner).into(), !owner.is_operator());
    }

    fn add_metadata(&mut self, metadata: Option<Metadata>) {
        for (key, value) in metadata.iter().flat_map(Metadata::pairs) {
            self.add(HitField::Metadata, format!("{key}: {value}"));
        }
    }

    fn add_body(&mut self, field: HitField, body: &Body) -> Result<()> {
        if self.is_wanted() {
            self.add(field, self.reader.store.bodies().read(body)?);
        }
        Ok(())
    }

    fn add_bodies<'b>(&mut self, field: HitField, bodies: impl IntoIterator<Item = &'b Body>) -> Result<()> {
        bodies.into_iter().try_for_each(|body| self.add_body(field, body))
    }

    fn add_structured<T: BodyValue + Serialize>(&mut self, field: HitField, body: &Body<T>) -> Result<()> {
        if self.is_wanted() {
            let value = serde_json::to_value(self.reader.store.bodies().read(body)?).unwrap_or_default();
            self.add(field, plain_text(&value, Keys::Kept));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Keys {
    Kept,
    LeftOut,
}

/// A JSON value without its quotes and escapes, which would run into the words beside them.
fn plain_text(value: &Value, keys: Keys) -> String {
    // Tools often return their JSON as a string.
    let embedded = value.as_str().filter(|text| text.starts_with(['{', '[']));
    let embedded: Option<Value> = embedded.and_then(|text| lossy_json::from_str(text).ok());
    let mut text = String::new();
    write_plain(embedded.as_ref().unwrap_or(value), keys, &mut text);
    text
}

fn write_plain(value: &Value, keys: Keys, text: &mut String) {
    match value {
        Value::Null => {}
        Value::Bool(_) | Value::Number(_) => text.extend([&*value.to_string(), "\n"]),
        Value::String(string) => text.extend([string, "\n"]),
        Value::Array(items) => items.iter().for_each(|item| write_plain(item, keys, text)),
        Value::Object(fields) => {
            for (key, item) in fields.iter().filter(|(_, item)| !item.is_null()) {
                match keys {
                    Keys::Kept => text.extend([key, ": "]),
                    // A model's sealed reasoning has no words.
                    Keys::LeftOut if key == "encrypted_content" || key == "signature" => continue,
                    Keys::LeftOut => {}
                }
                write_plain(item, keys, text);
            }
        }
    }
}
