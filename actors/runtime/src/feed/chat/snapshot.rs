//! A conversation as one `MESSAGES_SNAPSHOT`. It restores a chat, and is the only way to take words back.

use std::collections::HashMap;

use futures_util::{StreamExt, stream};
use serde_json::json;
use wardroom_core::{Fault, Result};
use wardroom_schema::{
    AssignmentId, ThreadId, Timestamp,
    body::{Gap, JsonWithGaps},
};

use super::{
    ChatClient, Chats, ClientMessages,
    items::{ChatItemKind, is_persons_answer},
    messages::ChatMessage,
};
use crate::feed::frames::{FrameBuffer, message_id};

/// A snapshot goes back this many assignments, or further if that is needed to keep what its client has.
const MIN_ASSIGNMENTS: usize = 200;
const MAX_ASSIGNMENTS: usize = 5_000;
/// The stock client gives up on a frame of 10 Mi characters. Older assignments are left out to stay under this.
const MAX_BYTES: usize = 8 << 20;
const CONCURRENT_READS: usize = 8;

struct SnapshotEntry {
    at: Timestamp,
    id: String,
    json: JsonWithGaps,
}

impl SnapshotEntry {
    fn bytes(&self) -> usize {
        self.json.text.len() + self.json.gaps.iter().map(Gap::source_bytes).sum::<usize>()
    }
}

/// Emits the snapshot. `told` has the last event that the run has told of each assignment that it follows.
pub(super) async fn emit_snapshot(
    chats: &Chats,
    client: &mut ChatClient,
    thread: ThreadId,
    told: HashMap<AssignmentId, u32>,
    frames: &mut FrameBuffer,
) -> Result<()> {
    let entries = read_entries(chats, client, thread, told).await?;
    // A client keeps the messages that it knows in their places, and puts the others last.
    if !entries.iter().map(|entry| !client.messages.has(&entry.id)).is_sorted() {
        frames.push(json!({"type": "MESSAGES_SNAPSHOT", "messages": []}));
    }
    let mut event = JsonWithGaps { text: r#"{"type":"MESSAGES_SNAPSHOT","messages":["#.into(), gaps: Vec::new() };
    for (index, entry) in entries.iter().enumerate() {
        event.text.push_str(if index == 0 { "" } else { "," });
        event.append(&entry.json);
    }
    event.text.push_str("]}");
    frames.push_json(&event);
    client.messages = ClientMessages::new(entries.len(), entries.into_iter().map(|entry| (entry.id, None)));
    Ok(())
}

/// Oldest first.
async fn read_entries(
    chats: &Chats,
    client: &ChatClient,
    thread: ThreadId,
    told: HashMap<AssignmentId, u32>,
) -> Result<Vec<SnapshotEntry>> {
    let limit = client.messages.count.clamp(MIN_ASSIGNMENTS, MAX_ASSIGNMENTS);
    let newest_first = chats.trees.context.store().threads().assignments(thread, None, limit as u32)?;
    let read = |id| entries_of(chats, client, id, told.get(&id).copied().unwrap_or(u32::MAX));
    let mut assignments = stream::iter(newest_first).map(read).buffered(CONCURRENT_READS);
    let (mut entries, mut bytes) = (Vec::new(), 0);
    'assignments: while let Some(own) = assignments.next().await {
        for entry in own.or_else(Fault::skip_damaged)?.into_iter().rev() {
            bytes += entry.bytes();
            if bytes > MAX_BYTES {
                break 'assignments;
            }
            entries.push(entry);
        }
    }
    entries.reverse();
    entries.sort_by_key(|entry| entry.at);
    Ok(entries)
}

/// One assignment's messages, up to its tree's event `until`.
async fn entries_of(chats: &Chats, client: &ChatClient, id: AssignmentId, until: u32) -> Result<Vec<SnapshotEntry>> {
    let (context, reader) = (&chats.trees.context, &client.caller);
    let (state, items) =
        chats.shared_work(id).lock().await.read(0).await.map(|(state, items)| (state, items.to_vec()))?;
    let mut entries = Vec::new();
    let mut add =
        |at, message: ChatMessage| entries.push(SnapshotEntry { at, json: message.to_json(), id: message.id });
    for item in items.iter().take_while(|item| item.seq <= until) {
        match &item.kind {
            ChatItemKind::PersonSaid { id, text } => add(item.at, ChatMessage::of_person(id.clone(), text.clone())),
            ChatItemKind::BotSaid { passage, text } => {
                add(item.at, ChatMessage::of_bot(message_id(id.root, *passage), state.bot.clone(), text.clone()));
            }
            ChatItemKind::CallBegan(call) => add(item.at, ChatMessage::call(context, reader, call).await?),
            ChatItemKind::CallEnded(call) => add(item.at, ChatMessage::result(context, reader, call).await?),
            ChatItemKind::CardRaised(card) => {
                let card = state.card(*card).ok_or(Fault::Bug)?;
                // An open question is an interrupt.
                let question = is_persons_answer(card)
                    .then(|| ChatMessage::of_bot(card.id.to_string(), card.bot.clone(), (&card.title).into()));
                let page_call = ChatMessage::page_call(context, card).await?;
                let approval = ChatMessage::approval(context, card).await?;
                for message in [question, page_call, ChatMessage::page_result(card), approval].into_iter().flatten() {
                    add(item.at, message);
                }
            }
            ChatItemKind::SubagentStarted(_) | ChatItemKind::SubagentEnded(..) => {}
        }
    }
    if let Some(ending) = state.ending.as_ref().filter(|ending| ending.is_failure() && state.seq <= until) {
        add(state.since, ChatMessage::failure(context, id, ending).await?);
    }
    Ok(entries)
}
