//! One stream's events, from a data folder or from an exported file.

use std::{collections::BTreeMap, fmt, path::Path, str::FromStr};

use anyhow::{anyhow, bail, ensure};
use serde_json::value::RawValue;
use wardroom_core::{BodyReader, Fault, Fold, History, Log, begin_stored, decode};
use wardroom_room::Room;
use wardroom_runtime::files::read_text;
use wardroom_schema::{
    AssignmentId, CardId, RoomId, RootId, StepId, TurnId, UnitId,
    body::BodyContent,
    chain::{Digest, ExportLine, Head, Link},
};
use wardroom_store::Store;
use wardroom_tree::Tree;
use wardroom_unit::Shipment;

type ExportedBodies = BTreeMap<Digest, Box<RawValue>>;

#[derive(Clone, Copy, PartialEq)]
pub enum StreamId {
    Root(RootId),
    Room(RoomId),
    Unit(UnitId),
}

impl StreamId {
    fn log(self) -> Log {
        match self {
            Self::Root(_) => Tree::LOG,
            Self::Room(_) => Room::LOG,
            Self::Unit(_) => Shipment::LOG,
        }
    }
}

impl fmt::Display for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root(id) => id.fmt(f),
            Self::Room(id) => id.fmt(f),
            Self::Unit(id) => id.shipment().fmt(f),
        }
    }
}

/// The id of anything in a stream names that stream.
impl FromStr for StreamId {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let root = (text.parse().map(|id: AssignmentId| id.root))
            .or_else(|_| text.parse().map(|id: TurnId| id.root))
            .or_else(|_| text.parse().map(|id: StepId| id.root))
            .or_else(|_| text.parse().map(|id: CardId| id.root));
        let stream =
            root.map(Self::Root).or_else(|_| text.parse().map(Self::Room)).or_else(|_| text.parse().map(Self::Unit));
        stream.map_err(
            |_| "expected the id of a room or a unit, or of a root or an assignment, turn, step, effect or card in one",
        )
    }
}

/// All of a stream's events, with their chain checked.
pub struct VerifiedStream {
    pub id: StreamId,
    links: Vec<Link>,
    bodies: BodyReader,
    is_export: bool,
    head: Head,
}

impl VerifiedStream {
    fn empty(id: StreamId) -> Self {
        Self {
            id,
            links: Vec::new(),
            bodies: BodyReader::default(),
            is_export: false,
            head: Head::empty(&id.to_string()),
        }
    }

    fn push(&mut self, link: Link) -> anyhow::Result<()> {
        let (seq, next) = (link.seq, self.head.version + 1);
        ensure!(seq >= next, "event {seq} is repeated or out of order");
        ensure!(seq == next, "event {next} is missing");
        let is_sound = link.follows(self.head) && (link.seal.is_none() || self.whole(link.clone())?.follows(self.head));
        ensure!(
            is_sound,
            "event {seq} was changed: it does not match its hash, which covers even spacing and key order"
        );
        self.head = link.head();
        self.links.push(link);
        Ok(())
    }

    fn whole(&self, link: Link) -> anyhow::Result<Link> {
        let seq = link.seq;
        self.bodies.whole_link(link).map_err(|fault| match fault {
            Fault::Damaged { why, .. } => anyhow!("in event {seq}, {why}"),
            Fault::Refused(_) => anyhow!("a body of event {seq} is missing"),
            fault => fault.into(),
        })
    }

    pub fn links(&self) -> &[Link] {
        &self.links
    }

    /// Reads steps' content. From an export, it has only what that holds.
    pub fn bodies(&self) -> &BodyReader {
        &self.bodies
    }

    pub fn is_export(&self) -> bool {
        self.is_export
    }

    /// Checks an export's bodies against their digests, which cover the tree's person, and reads from them from now on.
    fn take_bodies(&mut self, exported: ExportedBodies) -> anyhow::Result<()> {
        let StreamId::Root(id) = self.id else {
            ensure!(exported.is_empty(), "only a tree's export has bodies");
            return Ok(());
        };
        let owner = begin_stored::<Tree>(id, &decode::<Tree>(id, &self.links[0])?.event)?.origin.person;
        let content = move |json: &RawValue| BodyContent { owner: owner.clone(), json: json.get().into() };
        if let Some((digest, _)) = exported.iter().find(|(digest, json)| content(json).digest() != **digest) {
            bail!("body {digest} was changed: it does not match its digest, which covers even spacing and key order");
        }
        self.bodies = BodyReader::new(move |digest| {
            exported.get(&digest).map(|json| content(json)).ok_or(Fault::not_found("text"))
        });
        Ok(())
    }

    /// The events, each with its long texts read as it is taken.
    pub fn whole_links(&self) -> impl ExactSizeIterator<Item = anyhow::Result<Link>> {
        self.links.iter().map(|link| self.whole(link.clone()))
    }

    pub fn history<S: Fold>(&self, id: S::Id) -> anyhow::Result<History<S>> {
        let events = self.whole_links().map(|link| Ok(decode::<S>(id, &link?)?));
        Ok(History { id, head: self.head, events: events.collect::<anyhow::Result<_>>()? })
    }

    /// A truncated chain still verifies, so only a count stored elsewhere reveals the loss.
    fn check_length(&self, expected: u32) -> anyhow::Result<()> {
        let found = self.head.version;
        ensure!(found >= expected, "event {} is missing: there should be {expected} events", found + 1);
        ensure!(found == expected, "there are {found} events, and there should be {expected}");
        Ok(())
    }

    pub fn load(data: &Path, id: StreamId) -> anyhow::Result<Self> {
        let name = id.to_string();
        let (head, links, bodies) = Store::open(data)?.in_one_read(|store| {
            Ok((store.streams().head(&name)?, store.audit().unchecked_links(id.log(), &name)?, store.bodies().clone()))
        })?;
        ensure!(head.is_some() || !links.is_empty(), "there is no {id} in {}; check the id and --data", data.display());
        let mut stream = Self { bodies, ..Self::empty(id) };
        (links.into_iter().try_for_each(|link| stream.push(link)))
            .and_then(|()| stream.check_length(head.map_or(0, |head| head.version)))
            .map_err(|why| anyhow!("{id} is damaged: {why}"))?;
        ensure!(
            head == Some(stream.head),
            "{id} is damaged: it does not end on the event that is recorded as its last"
        );
        Ok(stream)
    }

    pub fn from_export(path: &Path) -> anyhow::Result<Self> {
        let file = path.display();
        let text = read_text(path).map_err(|error| anyhow!("{file}: {error}"))?;
        let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
        let mut read = None;
        let mut bodies = ExportedBodies::new();
        let mut last = 0;
        for (line, number) in lines {
            read_export_line(&mut read, &mut bodies, line).map_err(|why| anyhow!("{file}, line {number}: {why}"))?;
            last = number;
        }
        let Some((mut stream, of)) = read else { bail!("{file} is empty; write one with `wardroom export ID`") };
        stream.check_length(of).map_err(|why| anyhow!("{file} ends at line {last}: {why}"))?;
        stream.take_bodies(bodies).map_err(|why| anyhow!("{file}: {why}"))?;
        Ok(Self { is_export: true, ..stream })
    }
}

/// Adds one exported line. The first line sets the stream's id and its expected number of events.
fn read_export_line(
    read: &mut Option<(VerifiedStream, u32)>,
    all_bodies: &mut ExportedBodies,
    line: &str,
) -> anyhow::Result<()> {
    let ExportLine { stream: name, seq, of, at, event, hash, bodies } =
        serde_json::from_str(line).map_err(|error| {
            // Each line is parsed alone, so serde's own line number is always 1.
            anyhow!("this is not a line of `wardroom export`: {}", error.to_string().replace(" at line 1 ", " at "))
        })?;
    let id = name.parse().map_err(|why| anyhow!("{why}, and found {name:?}"))?;
    let (stream, expected) = read.get_or_insert_with(|| (VerifiedStream::empty(id), of));
    ensure!(id == stream.id, "this event is of {id}, and those before it are of {}", stream.id);
    ensure!(of == *expected, "this line counts {of} events, and those before it count {expected}");
    all_bodies.extend(bodies);
    stream.push(Link { seq, at, json: event.get().into(), hash, seal: None })
}
