//! The texts that a search can find in an event, and who may find each. The indexer and a search both read them here.

use serde::Serialize;
use serde_json::Value;
use ulid::Ulid;
use wardroom_core::{
    Log, Result, decode,
    search::{Readership, RowKey},
};
use wardroom_room::{Room, Viewer};
use wardroom_schema::{
    AssignmentId, Body, Person, RoomId, RootId, ShipmentId, Text,
    body::BodyValue,
    chain::Link,
    room::{Act, Observed, Statement},
    runtime::{Change, Event, Evidence, Metadata},
    search::HitField,
    unit::{UnitChange, UnitEvent},
};
use wardroom_store::Store;
use wardroom_tree::Tree;
use wardroom_unit::Shipment;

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
    pub store: &'a Store,
    pub log: Log,
    pub stream: Ulid,
    pub owner: &'a Person,
    /// The readerships whose texts are wanted, or `None` for all. Other texts are not even read.
    pub readerships: Option<&'a [Readership]>,
}

impl TextReader<'_> {
    /// The row of the listing that an event belongs to, and its texts.
    pub fn read(&self, link: &Link) -> Result<(RowKey, Vec<SearchText>)> {
        let mut event = EventTexts {
            reader: self,
            texts: Vec::new(),
            readership: Readership::Owner,
            assignment_id: None,
            step_id: None,
        };
        let mut row = RowKey::of_stream(self.stream);
        match self.log {
            Log::Assignments => event.of_tree(decode::<Tree>(RootId(self.stream), link)?.event)?,
            Log::Rooms => event.of_room(decode::<Room>(RoomId(self.stream), link)?.event.statement),
            Log::Units => {
                let unit_event = decode::<Shipment>(ShipmentId(self.stream), link)?.event;
                row.n = unit_event.unit_id.n;
                event.of_unit(unit_event)?;
            }
        }
        Ok((row, event.texts))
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
    fn of_tree(&mut self, Event { assignment_id, change }: Event) -> Result<()> {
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
            Change::EffectBegun { effect_id, label, args, .. } => {
                self.step_id = Some(effect_id.to_string().into());
                self.add(HitField::Step, label);
                self.add_structured(HitField::Step, &args)?;
            }
            Change::EffectSettled { effect_id, why, .. } => {
                self.step_id = Some(effect_id.to_string().into());
                self.add_each(HitField::Step, why);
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
        let owner = self.reader.owner;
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
    let embedded: Option<Value> = embedded.and_then(|text| serde_json::from_str(text).ok());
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
                if keys == Keys::Kept {
                    text.extend([key, ": "]);
                }
                write_plain(item, keys, text);
            }
        }
    }
}
