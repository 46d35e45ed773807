//! What a bot is told of the conversation so far. It is only what every member can read.

use serde_json::{Value, json};
use wardroom_goal::text::clip;
use wardroom_schema::{
    EventId, SeatId,
    room::{ChatLineKind, Verb},
};

use crate::state::room::PublicState;

const MAX_LINES: usize = 20;
/// What all the quoted lines may hold together.
const MAX_CHARS: usize = 12_000;
const MAX_PLAN_LINE_CHARS: usize = MAX_CHARS / MAX_LINES;
/// A line is not cut shorter than this to fit.
const MIN_CUT_CHARS: usize = 200;

/// The latest lines but `except`, oldest first. A chat room's are whole for as long as they fit, from the newest back.
pub fn recent_lines(public: &PublicState, except: EventId) -> Vec<Value> {
    let work = &public.work;
    let max_line_chars = if work.is_chat() { MAX_CHARS } else { MAX_PLAN_LINE_CHARS };
    let mut chars_left = MAX_CHARS;
    let mut lines = Vec::new();
    for (id, seat, text) in said(public).rev().filter(|(id, ..)| *id != except).take(MAX_LINES) {
        if chars_left < MIN_CUT_CHARS {
            break;
        }
        let text = clip(text, max_line_chars.min(chars_left));
        chars_left -= text.chars().count();
        let mut entry = json!({"from": seat.map(|seat| work.label(seat)), "text": text});
        if work.bots.stopped_chains.contains(&id) {
            entry["note"] = "This request was stopped.".into();
        }
        lines.push(entry);
    }
    lines.reverse();
    lines
}

/// Each line's event, speaker and text. A room has either activity or chat lines.
fn said(public: &PublicState) -> impl DoubleEndedIterator<Item = (EventId, Option<SeatId>, &str)> {
    let activity = public.activity.iter().map(|line| &line.activity).filter(|line| line.verb == Verb::Saying);
    let messages = public.chat_lines.iter().map(|entry| &entry.line).filter(|line| line.kind == ChatLineKind::Message);
    let messages = messages.filter_map(|line| Some((line.event?, line.seat, &*line.text)));
    activity.map(|line| (line.id, line.seat, &*line.label)).chain(messages)
}
