//! What a bot is told of the conversation so far. It is only what every member can read.

use serde_json::{Value, json};
use wardroom_core::policy::Engine;
use wardroom_goal::text::clip;
use wardroom_schema::{
    EventId, SeatId,
    room::{ChatLine, ChatLineKind, Cue, Verb},
};

use crate::{
    state::{bots::BotTurn, room::PublicState},
    text::MAX_CHAT_LINE_CHARS,
    transaction::RoomTransaction,
};

const MAX_LINES: usize = 20;
/// What all the lines that a brief quotes may hold together.
const MAX_CHARS: usize = 12_000;
/// The same for an answer, which must stay within a tree's limit on its size.
const MAX_ANSWER_CHARS: usize = 4_000;
const MAX_PLAN_LINE_CHARS: usize = MAX_CHARS / MAX_LINES;
/// A line is not cut shorter than this to fit.
const MIN_CUT_CHARS: usize = 200;

/// A line's event, speaker and text.
type Said<'a> = (Option<EventId>, Option<SeatId>, &'a str);

/// The lines for a turn's brief, without the one that it replies to. A model rereads its thread at every turn, so in a
/// chat room it is told only the lines that the thread lacks.
pub fn lines_for_brief(tx: &RoomTransaction, cue: &Cue) -> Vec<Value> {
    let (public, work) = (&*tx.public, tx.work());
    let is_other = |(id, ..): &Said| cue.hop > 0 || *id != Some(cue.chain);
    if !work.is_chat() {
        let activity = public.activity.iter().map(|line| &line.activity).filter(|line| line.verb == Verb::Saying);
        let said = activity.map(|line| (Some(line.id), line.seat, &*line.label));
        return quote_latest(public, said.filter(is_other), MAX_CHARS);
    }
    let is_model = tx.policy.bots.get(&*work.label(cue.seat)).is_some_and(|bot| bot.engine == Engine::Model);
    let last = work.bots.last_reply(cue, tx.now()).filter(|_| is_model);
    let is_known = |line: &ChatLine| {
        last.is_some_and(|last| line.seq < last.briefed_at_seq || (line.seat, line.at) == (Some(cue.seat), last.at))
    };
    quote_latest(public, messages(public).filter(|line| !is_known(line)).map(said).filter(is_other), MAX_CHARS)
}

/// What others have said in a chat room since `turn` began, beside its bot and the `person` who now answers it.
pub fn lines_for_answer(public: &PublicState, turn: &BotTurn, person: SeatId) -> Vec<Value> {
    let is_by_other = |line: &ChatLine| line.seat.is_some_and(|seat| seat != turn.seat && seat != person);
    let lines = messages(public).filter(|line| line.seq > turn.began_at_seq && is_by_other(line));
    quote_latest(public, lines.map(said), MAX_ANSWER_CHARS)
}

fn messages(public: &PublicState) -> impl DoubleEndedIterator<Item = &ChatLine> {
    public.chat_lines.iter().map(|entry| &entry.line).filter(|line| line.kind == ChatLineKind::Message)
}

fn said(line: &ChatLine) -> Said<'_> {
    (line.event, line.seat, &line.text)
}

/// The latest of `lines`, oldest first. They take `chars_left` from the newest back.
fn quote_latest<'a>(
    public: &PublicState,
    lines: impl DoubleEndedIterator<Item = Said<'a>>,
    mut chars_left: usize,
) -> Vec<Value> {
    let work = &public.work;
    let max_line_chars = if work.is_chat() { MAX_CHAT_LINE_CHARS } else { MAX_PLAN_LINE_CHARS };
    let mut quoted = Vec::new();
    for (id, seat, text) in lines.rev().take(MAX_LINES) {
        if chars_left < MIN_CUT_CHARS {
            break;
        }
        let text = clip(text, max_line_chars.min(chars_left));
        chars_left -= text.chars().count();
        let mut entry = json!({"from": seat.map(|seat| work.label(seat)), "text": text});
        if id.is_some_and(|id| work.bots.stopped_chains.contains(&id)) {
            entry["note"] = "This request was stopped.".into();
        }
        quoted.push(entry);
    }
    quoted.reverse();
    quoted
}
