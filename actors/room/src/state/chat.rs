//! A chat room's lines, and what sets its state apart from a plan room's.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use wardroom_core::{
    index::{Row, tables},
    markdown::to_safe_html,
};
use wardroom_schema::{
    Refusal, SeatId, Text,
    chain::Logged,
    room::{Act, ChatLine, ChatLineKind, Notice, Observed, RoomEvent, RoomKind, Voice},
};

use super::{activity::summarise_act, room::PublicState, window::push_bounded, work_state::WorkState};

/// How many lines a chat room's feed holds. It is fewer than `activity` does, since each may be far longer.
pub const MAX_CHAT_LINES_SHOWN: usize = 50;

/// A line whose Markdown is rendered when it is first shown, once for all viewers. Folding old history renders nothing.
#[derive(Debug, Serialize, Deserialize)]
pub struct ChatEntry {
    /// The line without its `html`.
    pub(crate) line: ChatLine,
    #[serde(skip)]
    rendered: OnceLock<Arc<ChatLine>>,
}

impl ChatEntry {
    /// The line that everyone sees for an event of a chat room, if any. `work` may be of any later time, since only
    /// seats' names are read from it.
    pub fn public(work: &WorkState, &Logged { seq, at, ref event }: &Logged<RoomEvent>) -> Option<Self> {
        let statement = &event.statement;
        let sender = statement.sender.seat();
        let notice = |seat, text: &str| (ChatLineKind::Notice, seat, Text::from(text));
        let (kind, seat, text) = match statement.act {
            Act::Observe { source: Observed::Chat, ref content, .. } => {
                (ChatLineKind::Message, sender, content.clone())
            }
            Act::Join { .. } => notice(sender, "Joined"),
            Act::Admit { seat, .. } => notice(Some(seat), "Joined"),
            Act::Leave { seat } => notice(Some(seat), if sender == Some(seat) { "Left" } else { "Was removed" }),
            Act::Stop { seat, ref policy, .. } => {
                notice(seat, &format!("The Steward stopped a line. {}", work.explain_policy(policy)))
            }
            Act::Turn { seat, ref why, .. } => notice(Some(seat), why.as_ref()?),
            ref act => notice(sender, &summarise_act(work, act)?.2),
        };
        let name = seat.map(|seat| work.label(seat));
        let line = ChatLine { seq, event: Some(statement.id), at, kind, private: false, seat, name, text, html: None };
        Some(Self { line, rendered: OnceLock::new() })
    }

    /// The line that `seat` alone sees for an entry of its vault.
    pub fn private(work: &WorkState, seat: SeatId, seq: u32, Notice { at, from, text }: Notice) -> Self {
        let (kind, seat) = match from {
            Voice::You => (ChatLineKind::Message, Some(seat)),
            Voice::Agent => (ChatLineKind::Notice, None),
        };
        let name = seat.map(|seat| work.label(seat));
        let line = ChatLine { seq, event: None, at, kind, private: true, seat, name, text, html: None };
        Self { line, rendered: OnceLock::new() }
    }

    pub fn seq(&self) -> u32 {
        self.line.seq
    }

    pub fn rendered(&self) -> Arc<ChatLine> {
        let render = || {
            let html = (self.line.kind == ChatLineKind::Message).then(|| to_safe_html(&self.line.text).into());
            Arc::new(ChatLine { html, ..self.line.clone() })
        };
        self.rendered.get_or_init(render).clone()
    }
}

/// Adds the event's line to a chat room. Call it after the event has been applied to the `WorkState`.
pub fn record(public: &mut PublicState, logged: &Logged<RoomEvent>) {
    if let Some(entry) = ChatEntry::public(&public.work, logged) {
        push_bounded(&mut public.chat_lines, Arc::new(entry), MAX_CHAT_LINES_SHOWN);
    }
    // A chat has no end, so it remembers that a line's turns were stopped only while a brief could quote the line.
    if matches!(logged.event.statement.act, Act::Hush { .. }) {
        let stopped = &mut Arc::make_mut(&mut public.work).bots.stopped_chains;
        stopped.retain(|chain| public.chat_lines.iter().any(|entry| entry.line.event == Some(*chain)));
    }
}

/// The event's row in `chat_lines`, if it is a public line of a chat room.
pub fn index_row(work: &WorkState, logged: &Logged<RoomEvent>) -> Option<Row> {
    let entry = work.is_chat().then(|| ChatEntry::public(work, logged))??;
    Some(Row { table: &tables::CHAT_LINES, n: logged.seq, cells: Some(vec![entry.line.kind.to_string().into()]) })
}

impl WorkState {
    pub fn is_chat(&self) -> bool {
        self.charter.kind == RoomKind::Chat
    }

    /// Refuses a chat room. `lacks` says what it does not have, such as "briefs".
    pub(crate) fn check_plan_room(&self, lacks: &str) -> Result<(), Refusal> {
        if self.is_chat() {
            let why = format!("this is a chat room, which has no {lacks}; open a plan room for that");
            return Err(Refusal::WrongRoomKind { why });
        }
        Ok(())
    }
}
