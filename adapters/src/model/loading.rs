//! Drawing a thread's history from its steps.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use wardroom_core::{
    BodyReader, Result,
    steps::{RecordedRequest, SentRequest, read_content},
};
use wardroom_schema::{
    ThreadId,
    runtime::{ContentRef, EffectState, HistoryPlace, HistoryRole, StepRecord, StepState},
};

use super::{
    answer::{RecordedAnswer, RecordedResult},
    entry::{HistoryChange, HistoryEntry},
    history::ThreadHistory,
    window::{entry_size, images_size},
};
use crate::{
    providers::{CallStage, Image},
    turn::EngineTurn,
};

const STEPS_PER_PAGE: u32 = 128;
const CONFIRMED_CALL: &str =
    "Its turn stopped during this call. The operator has confirmed that it ran; its result is lost.";

/// A step of a thread, with its content.
pub struct LoadedStep {
    pub record: StepRecord,
    pub place: HistoryPlace,
    changes: Vec<HistoryChange>,
    pub answer: Option<RecordedAnswer>,
    pub result: Option<CallStage>,
    images: Vec<Image>,
}

/// `None` if it is gone or damaged. Each entry stands by itself, so the rest of a history stays valid.
pub(super) fn readable<T>(read: Result<T>) -> Result<Option<T>> {
    read.map(Some).or_else(|fault| if fault.is_retryable() { Err(fault) } else { Ok(None) })
}

fn read<T: DeserializeOwned>(bodies: &BodyReader, content: Option<ContentRef>) -> Result<Option<T>> {
    content.map_or(Ok(None), |content| readable(read_content(bodies, content)))
}

impl LoadedStep {
    fn read(bodies: &BodyReader, record: StepRecord) -> Result<Option<Self>> {
        let Some(place) = record.history.clone() else { return Ok(None) };
        let (mut answer, mut result, mut images) = (None, None, None);
        match &place.role {
            HistoryRole::Request { .. } => answer = read(bodies, record.output)?,
            HistoryRole::Call { allowed_by, .. } => {
                let words;
                (words, images) = read(bodies, record.output.or(record.error))?.map(RecordedResult::into_parts).unzip();
                result = Some(call_stage(&record, words).allowed_by(allowed_by.as_deref()));
            }
            HistoryRole::Changes => {}
        }
        Ok(Some(Self {
            changes: read(bodies, place.changes)?.unwrap_or_default(),
            record,
            place,
            answer,
            result,
            images: images.unwrap_or_default(),
        }))
    }

    /// Roughly what it adds to a history.
    fn size(&self) -> usize {
        let put =
            |change: &HistoryChange| if let HistoryChange::Put(_, entry) = change { entry_size(entry) } else { 0 };
        self.changes.iter().map(put).sum::<usize>()
            + self.answer.as_ref().map_or(0, |answer| answer.text.len())
            + self.result.as_ref().map_or(0, |result| result.result().len())
            + images_size(&self.images)
    }

    /// The window of a request that was answered: its oldest step's position, and the room that it had.
    fn window(&self) -> Option<(u64, usize)> {
        match self.place.role {
            HistoryRole::Request { oldest, capacity, .. } if self.answer.is_some() => Some((oldest, capacity)),
            HistoryRole::Request { .. } | HistoryRole::Call { .. } | HistoryRole::Changes => None,
        }
    }

    fn apply_changes(&mut self, history: &mut ThreadHistory) {
        history.skip_to(self.place.position, 0);
        for change in std::mem::take(&mut self.changes) {
            history.apply(self.place.position, change);
        }
    }

    fn apply(&mut self, history: &mut ThreadHistory) {
        self.apply_changes(history);
        match (&self.place.role, &self.answer, &self.result) {
            (&HistoryRole::Request { entry, after_card, .. }, Some(answer), _) => {
                if let Some(step) = answer.to_step(self.record.step.assignment_id, after_card) {
                    history.apply(self.place.position, HistoryChange::Put(entry, HistoryEntry::Step(step)));
                }
            }
            (&HistoryRole::Call { entry, index, card, .. }, _, Some(stage)) => {
                if let Some(call) = history.call_mut(entry, index) {
                    (call.stage, call.card, call.images) = (stage.clone(), card, std::mem::take(&mut self.images));
                }
            }
            _ => {}
        }
    }
}

/// How far a call got. `words` are its output or its error, if it has either.
fn call_stage(record: &StepRecord, words: Option<String>) -> CallStage {
    match (words, record.step.effect_state) {
        (Some(words), _) if record.output.is_some() => CallStage::Done(words),
        (Some(words), _) => CallStage::Failed(words),
        (None, Some(EffectState::Accepted)) if record.resolved => CallStage::Done(CONFIRMED_CALL.into()),
        (None, Some(EffectState::Refused)) => CallStage::Waiting,
        (None, _) => CallStage::Begun,
    }
}

/// What to load of a thread.
pub struct HistoryQuery {
    pub thread: ThreadId,
    /// How many bytes of history a request may hold.
    pub capacity: usize,
    /// Steps that are needed however old they are.
    pub own_steps: Vec<StepRecord>,
    /// For a fork: the step before which the history ends.
    pub until: Option<StepRecord>,
}

/// Returns the history, and the steps from which it was drawn, oldest first.
pub fn load(running: &EngineTurn, query: HistoryQuery) -> Result<(ThreadHistory, Vec<LoadedStep>)> {
    let HistoryQuery { thread, capacity, own_steps, until } = query;
    let bodies = running.context.runtime.store().bodies();
    let until = until.map(|record| LoadedStep::read(bodies, record)).transpose()?.flatten();
    let (mut steps, oldest) = read_window(running, thread, capacity, until.as_ref())?;
    let has_own_answer = own_steps.iter().any(|record| record.is_request() && record.step.state == StepState::Done);
    for record in own_steps {
        if record.history.as_ref().is_some_and(|place| !steps.contains_key(&place.position)) {
            steps.extend(LoadedStep::read(bodies, record)?.map(|step| (step.place.position, step)));
        }
    }
    let mut history = ThreadHistory::default();
    // Format 1 kept a thread's entries in its memory. They stay there, and come before all steps.
    if oldest == 0 || (!has_own_answer && !running.turn.decided.is_empty()) {
        for (n, body) in running.context.turns.memory(thread)? {
            if let Ok(entry) = serde_json::from_str(&body) {
                history.apply(0, HistoryChange::Put(n, entry));
            }
        }
    }
    let mut steps: Vec<_> = steps.into_values().collect();
    for step in &mut steps {
        step.apply(&mut history);
    }
    let own = running.turn.assignment_id;
    history.forget_unless(|origin, entry| {
        origin >= oldest || matches!(entry, HistoryEntry::Step(step) if step.assignment == own)
    });
    match until {
        Some(mut last) => last.apply_changes(&mut history),
        None => history.last_request = read_last_request(bodies, &steps)?,
    }
    Ok((history, steps))
}

/// Reads a thread's latest steps, by position. Also returns the position at which the window begins, which is 0 if it
/// takes in the whole thread.
///
/// The window begins where the last request's did, so that a provider's cache carries over, or further back if there is more
/// room now.
fn read_window(
    running: &EngineTurn,
    thread: ThreadId,
    capacity: usize,
    until: Option<&LoadedStep>,
) -> Result<(BTreeMap<u64, LoadedStep>, u64)> {
    let store = running.context.runtime.store();
    let mut last_window = until.and_then(LoadedStep::window);
    let mut before = until.map_or(i64::MAX as u64, |step| step.place.position);
    let (mut steps, mut size) = (BTreeMap::new(), 0);
    loop {
        let page = store.threads().steps_before(thread, before, STEPS_PER_PAGE)?;
        let is_last_page = page.len() < STEPS_PER_PAGE as usize;
        for record in page {
            let position = record.history.as_ref().map_or(0, |place| place.position);
            match last_window {
                Some((oldest, room)) if position < oldest && room >= capacity => return Ok((steps, oldest)),
                Some((oldest, _)) if position < oldest && size > 2 * capacity => return Ok((steps, before)),
                Some(_) | None => before = position,
            }
            if let Some(step) = LoadedStep::read(store.bodies(), record)? {
                last_window = last_window.or_else(|| step.window());
                size += step.size();
                steps.insert(position, step);
            }
        }
        if is_last_page {
            return Ok((steps, last_window.filter(|&(_, room)| room >= capacity).map_or(0, |(oldest, _)| oldest)));
        }
    }
}

/// The thread's latest request, against which the next is stored.
fn read_last_request(bodies: &BodyReader, steps: &[LoadedStep]) -> Result<Option<SentRequest>> {
    let mut requests = steps.iter().rev().map(|step| &step.record).filter(|record| record.is_request());
    let Some((step_id, content)) = requests.find_map(|record| Some((record.step.id, record.input?))) else {
        return Ok(None);
    };
    let messages = read_content::<RecordedRequest>(bodies, content).and_then(|request| request.conversation(bodies));
    Ok(readable(messages)?.map(|messages| SentRequest { step_id, content, messages }))
}
