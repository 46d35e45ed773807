//! A tree's export: its log, with the content of those steps that its reader may see.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex},
};

use serde_json::value::RawValue;
use wardroom_core::{
    BodyReader, Fault, Log, Result, decode, lock,
    policy::Policy,
    steps::{RecordedRequest, content_bodies, read_content, unless_erased},
};
use wardroom_schema::{
    BotId, RootId,
    body::{BodyContent, BodyRef},
    chain::{Digest, ExportLine, Link},
    runtime::{Change, ContentRef, Event, HistoryPlace, HistoryRole, StepKind},
};
use wardroom_store::Store;
use wardroom_tree::Tree;

use super::TreeReads;
use crate::{access::Caller, long_texts::LongTexts};

/// A page of an export has this many events at most, and ends with the one that takes it past this many bytes.
const MAX_EXPORT_PAGE_EVENTS: u32 = 64;
const EXPORT_PAGE_BYTES: usize = 128 << 10;

/// Makes the lines of one tree's export, from its events in order.
#[derive(Clone)]
pub struct TreeExporter {
    root: RootId,
    total: u32,
    /// For an owner's export, the policy that says what it shows. `None` shows everything.
    owners_policy: Option<Arc<Policy>>,
    /// Each assignment's bot.
    bots: Vec<BotId>,
    /// The kind of each step that was begun as one. Any other is a tool's.
    kinds: HashMap<u32, StepKind>,
    sent: HashSet<Digest>,
}

impl TreeExporter {
    /// An exporter of all `total` events, with every step's content.
    pub fn new(root: RootId, total: u32) -> Self {
        Self { root, total, owners_policy: None, bots: Vec::new(), kinds: HashMap::new(), sent: HashSet::new() }
    }

    pub fn line(&mut self, bodies: &BodyReader, link: Link) -> Result<ExportLine> {
        let stream = self.root.to_string();
        let damaged = |error: serde_json::Error| Fault::Damaged { stream: stream.clone(), why: error.to_string() };
        let mut contents = BTreeMap::new();
        for (digest, body) in self.step_bodies(bodies, &decode::<Tree>(self.root, &link)?.event)? {
            if self.sent.insert(digest) {
                contents.insert(digest, RawValue::from_string(body.json.clone()).map_err(damaged)?);
            }
        }
        Ok(ExportLine {
            bodies: contents,
            ..ExportLine::of(&stream, self.total, bodies.whole_link(link)?).map_err(damaged)?
        })
    }

    /// The bodies without which the reader could not read what this event names.
    fn step_bodies(&mut self, bodies: &BodyReader, event: &Event) -> Result<Vec<(Digest, Arc<BodyContent>)>> {
        let change = &event.change;
        if let Change::Enqueued { work, .. } = change {
            self.bots.push(work.assignee.bot.clone());
        }
        let Some(number) = change.step_number() else { return Ok(Vec::new()) };
        let opening = change.step_opening();
        self.kinds.extend(opening.map(|opening| (number, opening.step_kind)));
        let kind = self.kinds.get(&number).copied().unwrap_or(StepKind::Tool);
        let bot = self.bots.get(event.assignment_id.n as usize).ok_or(Fault::Bug)?;
        if self.owners_policy.as_ref().is_some_and(|policy| !policy.shows_to_owner(bot, kind)) {
            return Ok(Vec::new());
        }
        let input = opening.and_then(|opening| opening.input);
        let place = opening.and_then(|opening| opening.history.as_ref());
        // A step's changes to its thread's history are no part of what an owner is shown.
        let hidden = place.and_then(|place| place.changes).filter(|_| self.owners_policy.is_some());
        let mut found = Vec::new();
        for content in change.step_contents().filter(|&content| Some(content) != hidden) {
            let stored = unless_erased(content_bodies(bodies, content))?.unwrap_or_default();
            found.extend(stored.into_iter().map(|(name, body)| (name.digest, body)));
        }
        if let (Some(input), Some(HistoryPlace { role: HistoryRole::Request { .. }, .. })) = (input, place) {
            found.extend(self.earlier_requests(bodies, input)?);
        }
        Ok(found)
    }

    /// What a request repeats of those in the thread's earlier trees, and the last of them, with which a replay compares it.
    fn earlier_requests(&self, bodies: &BodyReader, input: ContentRef) -> Result<Vec<(Digest, Arc<BodyContent>)>> {
        let request: RecordedRequest = read_content(bodies, input)?;
        let Some(previous) = request.previous_content().filter(|previous| !self.sent.contains(&previous.digest)) else {
            return Ok(Vec::new());
        };
        let read = Arc::new(Mutex::new(Vec::new()));
        let (noted, bodies) = (read.clone(), bodies.clone());
        let noting = BodyReader::new(move |digest| {
            let body = bodies.content(&BodyRef::saved(digest, 0))?;
            lock(&noted).push((digest, body.clone()));
            Ok(BodyContent { owner: body.owner.clone(), json: body.json.clone() })
        });
        request.conversation(&noting)?;
        unless_erased(
            read_content(&noting, previous).and_then(|last: RecordedRequest| last.into_shortened_body(&noting)),
        )?;
        Ok(std::mem::take(&mut lock(&read)))
    }
}

/// A cursor over the events that a tree had when its export was requested.
#[derive(Clone)]
pub struct TreeExport {
    texts: LongTexts,
    exporter: TreeExporter,
    sent: u32,
}

impl TreeExport {
    pub fn root(&self) -> RootId {
        self.exporter.root
    }

    /// The next lines and the cursor after them, or `None` at the end.
    pub async fn next_page(self) -> Result<Option<(String, Self)>> {
        if self.sent == self.exporter.total {
            return Ok(None);
        }
        self.texts.clone().threads().run(|store| self.read_page(store).map(Some)).await
    }

    fn read_page(mut self, store: &Store) -> Result<(String, Self)> {
        let mut lines = String::new();
        let limit = MAX_EXPORT_PAGE_EVENTS.min(self.exporter.total - self.sent);
        for link in store.streams().checked_links(Log::Assignments, &self.root().to_string(), self.sent, limit)? {
            self.sent = link.seq;
            lines += &serde_json::to_string(&self.exporter.line(store.bodies(), link)?).map_err(|_| Fault::Bug)?;
            lines.push('\n');
            if lines.len() > EXPORT_PAGE_BYTES {
                break;
            }
        }
        if lines.is_empty() { Err(Fault::not_found("assignment")) } else { Ok((lines, self)) }
    }
}

impl TreeReads {
    pub fn export(&self, caller: &Caller, root: RootId) -> Result<TreeExport> {
        self.check_owner(caller, root)?;
        let head = self.context.store().streams().head(&root.to_string())?.ok_or(Fault::not_found("assignment"))?;
        let owners_policy = (!caller.is_operator()).then(|| self.context.policy());
        let exporter = TreeExporter { owners_policy, ..TreeExporter::new(root, head.version) };
        Ok(TreeExport { texts: self.context.long_texts().clone(), exporter, sent: 0 })
    }
}
