//! Text extracted from a person's recordings and photos. The room is given only the text, and keeps it in that person's
//! vault. It has no effect until the person sends it on.

use wardroom_goal::{
    parse_answer,
    text::{clip, on_one_line},
};
use wardroom_schema::{
    Refusal, RoomId, SeatId, Text,
    room::{Act, Audience, Input, InputKind, InputRead, Paper, Question, Sender, Service},
};

use crate::{
    state::quotas::Quota,
    transaction::{RoomTransaction, costs::ServiceCost},
};

const MAX_INPUTS_KEPT: usize = 10;
/// Each input is a paid request, and any guest can make one.
const MAX_INPUTS: usize = 500;
/// The same as the limit on a line.
const MAX_INPUT_CHARS: usize = 500;

/// A request to extract the text of one recording or photo.
#[derive(Clone)]
pub struct InputRequest {
    pub room: RoomId,
    pub seat: SeatId,
    pub kind: InputKind,
    pub question_id: Option<Text>,
}

impl InputRequest {
    fn question(&self, tx: &RoomTransaction) -> Result<Option<Question>, Refusal> {
        tx.work().check_seated(self.seat, tx.now())?;
        let Some(id) = &self.question_id else { return Ok(None) };
        let asked =
            tx.vaults.get_or_empty(self.seat).papers.questions.iter().find(|question| question.id == *id).cloned();
        asked.map(Some).ok_or(Refusal::NotFound { what: "question" })
    }
}

pub fn service_for(kind: InputKind) -> (Service, Refusal) {
    match kind {
        InputKind::Voice => (Service::Voice, Refusal::ServiceUnset { what: "model for recordings", key: "voice" }),
        InputKind::Photo => (Service::Photo, Refusal::ServiceUnset { what: "model for photos", key: "photo" }),
    }
}

/// Stores the extracted text in the seat's vault. The cost is recorded even if the input is refused.
pub fn finish_input(
    tx: &mut RoomTransaction,
    request: &InputRequest,
    words: Result<String, String>,
    ms: u64,
    cost: ServiceCost,
) -> Result<InputRead, Refusal> {
    tx.record_cost(None, cost);
    let words = on_one_line(&words.map_err(|why| Refusal::ServiceFailed { why })?);
    if words.is_empty() {
        return Err(Refusal::invalid("no words were found in it"));
    }
    let text = Text::from(clip(&words, MAX_INPUT_CHARS));
    let work = tx.work();
    let answer = request.question(tx)?.and_then(|question| parse_answer(&work.slots, &work.zone, &question, &text));
    let stamp = tx.new_stamp();
    tx.update_papers_stamped(stamp, request.seat, Paper::Input, |papers| {
        papers.inputs.drain(..papers.inputs.len().saturating_sub(MAX_INPUTS_KEPT - 1));
        papers.inputs.push(Input { id: stamp.id, kind: request.kind, text: text.clone(), ms });
    });
    Ok(InputRead { input_id: stamp.id, text, answer, ms })
}

/// Counts the request that is about to be made, and returns the question that the input answers, if any.
pub fn begin_input(tx: &mut RoomTransaction, request: &InputRequest) -> Result<Option<Question>, Refusal> {
    let (service, unset) = service_for(request.kind);
    let question = request.question(tx)?;
    let vendor = tx.policy.rooms.vendor(service).ok_or(unset)?;
    if !tx.has_renewable_quota(Quota::Inputs, MAX_INPUTS, request.seat, 1) {
        let what = if tx.work().is_chat() { "recordings and photos in a day" } else { "recordings and photos" };
        return Err(Refusal::RoomLimit { what, limit: MAX_INPUTS });
    }
    let consult = Act::Consult { vendor, service: Some(service), seat: Some(request.seat) };
    tx.sign_and_emit(tx.new_stamp(), Sender::Host, Audience::Host, None, consult);
    Ok(question)
}
