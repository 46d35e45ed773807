//! A conversation as one `MESSAGES_SNAPSHOT`. It restores a chat, and is the only way to take words back.

use std::collections::{HashMap, HashSet};

use futures_util::{StreamExt, stream};
use serde_json::json;
use wardroom_core::{Fault, Result};
use wardroom_schema::{
    AssignmentId, Text, ThreadId, Timestamp,
    body::{Gap, JsonWithGaps},
};

use super::{
    ChatClient, Chats,
    items::{ChatItemKind, is_persons_answer},
    messages::{ACTIVITY_TYPES, ChatMessage},
};
use crate::feed::frames::{FrameBuffer, message_id};

/// A snapshot goes back this many assignments, or further if that is needed to keep what its client has.
const MIN_ASSIGNMENTS: usize = 200;
const MAX_ASSIGNMENTS: usize = 5_000;
/// The stock client gives up on a frame of 10 Mi characters. Older assignments are left out to stay under this.
const MAX_BYTES: usize = 9 << 20;
/// Older images are left out first, so that words are not.
const MAX_BYTES_WITH_IMAGES: usize = 7 << 20;
const CONCURRENT_READS: usize = 8;

/// One message of a conversation.
struct SaidMessage {
    at: Timestamp,
    message: ChatMessage,
    /// The id by which the client knows it, if the client made it.
    client_id: Option<Text>,
}

struct SnapshotEntry {
    at: Timestamp,
    id: String,
    is_activity: bool,
    json: JsonWithGaps,
}

fn size_of(json: &JsonWithGaps) -> usize {
    json.text.len() + json.gaps.iter().map(Gap::source_bytes).sum::<usize>()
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
    // A client keeps the messages that it knows in their places, and puts the others last. It never says which
    // activities it has, and keeps them unless a snapshot names their types.
    let is_new = entries.iter().map(|entry| !client.messages.has(&entry.id));
    let is_in_order = is_new.skip_while(|is_new| *is_new && client.messages.has_older()).is_sorted();
    if !is_in_order || (client.messages.count > 0 && entries.iter().any(|entry| entry.is_activity)) {
        let metadata = json!({"@ag-ui/client": {"authoritativeActivityTypes": ACTIVITY_TYPES}});
        frames.push(json!({"type": "MESSAGES_SNAPSHOT", "messages": [], "metadata": metadata}));
    }
    let mut event = JsonWithGaps { text: r#"{"type":"MESSAGES_SNAPSHOT","messages":["#.into(), gaps: Vec::new() };
    for (index, entry) in entries.iter().enumerate() {
        event.text.push_str(if index == 0 { "" } else { "," });
        event.append(&entry.json);
    }
    event.text.push_str("]}");
    frames.push_json(&event);
    client.messages.replace(entries.into_iter().map(|entry| entry.id));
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
    let read = |id| messages_of(chats, client, id, told.get(&id).copied().unwrap_or(u32::MAX));
    let mut assignments = stream::iter(newest_first).map(read).buffered(CONCURRENT_READS).enumerate();
    let (mut entries, mut bytes, mut client_ids) = (Vec::new(), 0, HashSet::new());
    'assignments: while let Some((count, own)) = assignments.next().await {
        if count >= MIN_ASSIGNMENTS && entries.len() >= client.messages.count {
            break;
        }
        for SaidMessage { at, mut message, client_id } in own.or_else(Fault::skip_damaged)?.into_iter().rev() {
            // A client may have used one id for several messages.
            if let Some(id) = client_id.filter(|id| client_ids.insert(id.clone())) {
                message.id = id.to_string();
            }
            let mut json = message.to_json();
            if bytes + size_of(&json) > MAX_BYTES_WITH_IMAGES {
                message = message.without_images();
                json = message.to_json();
            }
            bytes += size_of(&json);
            if bytes > MAX_BYTES {
                break 'assignments;
            }
            entries.push(SnapshotEntry { at, is_activity: message.is_activity(), id: message.id, json });
        }
    }
    entries.reverse();
    entries.sort_by_key(|entry| entry.at);
    Ok(entries)
}

/// One assignment's messages, up to its tree's event `until`.
async fn messages_of(chats: &Chats, client: &ChatClient, id: AssignmentId, until: u32) -> Result<Vec<SaidMessage>> {
    let (context, reader) = (&chats.trees.context, &client.caller);
    let (state, items) = chats.read_work(id).await?;
    let mut said = Vec::new();
    for item in items.iter().take_while(|item| item.seq <= until) {
        let (mut at, mut client_id) = (item.at, None);
        let messages = match &item.kind {
            // A line that no turn saw is shown with the work that it became.
            ChatItemKind::PersonSaid(_)
                if state.lines.iter().any(|line| line.seq == item.seq && line.forwarded_to.is_some()) =>
            {
                continue;
            }
            ChatItemKind::PersonSaid(message) => {
                at = state.taken_up_at(item, said.is_empty()).unwrap_or(Timestamp(i64::MAX));
                client_id = message.client_id.clone();
                vec![ChatMessage::of_person(message_id(id.root, item.seq), message.clone())]
            }
            ChatItemKind::BotSaid { passage, text } => {
                vec![ChatMessage::of_bot(message_id(id.root, *passage), state.bot.clone(), text.clone())]
            }
            ChatItemKind::CallBegan(call) => vec![ChatMessage::call(context, reader, call).await?],
            ChatItemKind::CallEnded(call) => vec![ChatMessage::result(context, reader, call).await?],
            ChatItemKind::CardRaised(card) => {
                let card = state.card(*card).ok_or(Fault::Bug)?;
                let shows_question = is_persons_answer(card) || client.is_asked_in_text(card);
                let question = if shows_question { Some(ChatMessage::question(context, card).await?) } else { None };
                let page_call = ChatMessage::page_call(context, card).await?;
                let approval = ChatMessage::approval(context, card).await?;
                [question, page_call, ChatMessage::page_result(card), approval].into_iter().flatten().collect()
            }
            ChatItemKind::SubagentStarted(_) | ChatItemKind::SubagentEnded(..) => continue,
        };
        said.extend(messages.into_iter().map(|message| SaidMessage { at, message, client_id: client_id.take() }));
    }
    if let Some(ending) = state.ending.as_ref().filter(|ending| ending.is_failure() && state.seq <= until) {
        said.push(SaidMessage {
            at: state.since,
            message: ChatMessage::failure(context, id, ending).await?,
            client_id: None,
        });
    }
    Ok(said)
}
