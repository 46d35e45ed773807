//! Condensing AG-UI's `RunAgentInput` as it arrives. A client resends its whole transcript with each run, images and all,
//! and a run needs only the end of it.
//!
//! This finds where fields and messages begin and end, and leaves the parsing of what it keeps to serde. It gives the
//! same object with fewer fields, and with `messages` in the form of `run_input::TranscriptEnd`.

use std::{collections::VecDeque, mem::take};

use actix_web::http::StatusCode;
use serde_json::json;
use wardroom_core::text::{MAX_MESSAGE_BYTES, truncate};
use wardroom_runtime::feed::TextPrint;
use wardroom_schema::{Refusal, Text, lossy_json};

use super::{
    body::{MAX_BYTES, MAX_BYTES_WITH_ATTACHMENTS},
    problem::Problem,
};

const KEPT_FIELDS: [&str; 6] = ["threadId", "runId", "resume", "tools", "context", "forwardedProps"];
const MAX_MESSAGE_IDS: usize = 512;
/// Twice the cards that a turn may have open.
const MAX_TOOL_RESULTS: usize = 32;
/// For the JSON of a key, a role or an id. A longer one is none that we know.
const MAX_NAME_BYTES: usize = 1024;

/// How many brackets are open around the input's own fields, around its messages, and around a message's fields.
const INPUT_DEPTH: usize = 1;
const LIST_DEPTH: usize = 2;
const MESSAGE_DEPTH: usize = 3;

#[derive(Default)]
pub struct TranscriptCondenser {
    depth: usize,
    in_string: bool,
    is_escaped: bool,
    in_messages: bool,
    has_ended: bool,
    field: Field,
    message: MessageFields,
    /// The input's kept fields, each followed by a comma.
    kept: Vec<u8>,
    count: usize,
    ids: VecDeque<String>,
    /// The JSON of the id and the `TextPrint` of each message that has a bot's words.
    replies: VecDeque<String>,
    newest_user: Option<MessageFields>,
    /// The JSON of the tools' results since the last message of the assistant or the user.
    tool_results: VecDeque<String>,
    /// Those that came just before the newest user message.
    earlier_tool_results: VecDeque<String>,
}

/// The field that is being read.
#[derive(Default)]
struct Field {
    /// `None` until its colon.
    key: Option<String>,
    /// Its key or its value so far.
    json: Vec<u8>,
    /// How much of its value may be kept.
    max_bytes: usize,
    /// Whether it went past its limit, and `json` was let go.
    is_dropped: bool,
}

impl Field {
    fn append(&mut self, bytes: &[u8]) {
        let max_bytes = if self.key.is_some() { self.max_bytes } else { MAX_NAME_BYTES };
        self.is_dropped |= self.json.len() + bytes.len() > max_bytes;
        if self.is_dropped { self.json = Vec::new() } else { self.json.extend_from_slice(bytes) }
    }

    fn as_string(&self) -> Option<String> {
        lossy_json::from_slice(&self.json).ok()
    }
}

#[derive(Default)]
struct MessageFields {
    id: Option<String>,
    role: Option<String>,
    tool_call_id: Option<String>,
    content: Field,
    error: Field,
}

fn malformed(why: &str) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, "malformed_json", format!("the body is not valid JSON: {why}"))
}

/// A tool's `content` or `error` as text, cut as any tool's result is. A value other than a string stays JSON.
fn tool_text(field: &Field) -> Option<Text> {
    if field.is_dropped {
        return Some("(The result is too large, and is left out.)".into());
    }
    let text = field.as_string().unwrap_or_else(|| String::from_utf8_lossy(&field.json).into_owned());
    (!matches!(&*field.json, b"" | b"null")).then(|| truncate(&text.into(), MAX_MESSAGE_BYTES))
}

fn push_bounded(list: &mut VecDeque<String>, item: String, max_items: usize) {
    if list.len() == max_items {
        list.pop_front();
    }
    list.push_back(item);
}

impl TranscriptCondenser {
    pub fn push(&mut self, mut chunk: &[u8]) -> Result<(), Problem> {
        while let [byte, ..] = *chunk {
            let length = if self.in_string { self.read_string(chunk) } else { self.read_byte(byte).map(|()| 1)? };
            chunk = &chunk[length..];
        }
        Ok(())
    }

    /// Reads within a string, up to its end or its next escape. Returns how many bytes that took.
    fn read_string(&mut self, chunk: &[u8]) -> usize {
        let length = if take(&mut self.is_escaped) {
            1
        } else if let Some(at) = memchr::memchr2(b'"', b'\\', chunk) {
            self.is_escaped = chunk[at] == b'\\';
            self.in_string = self.is_escaped;
            at + 1
        } else {
            chunk.len()
        };
        self.field.append(&chunk[..length]);
        length
    }

    /// Reads a byte outside any string.
    fn read_byte(&mut self, byte: u8) -> Result<(), Problem> {
        let is_among_fields = self.depth == if self.in_messages { MESSAGE_DEPTH } else { INPUT_DEPTH };
        let is_among_messages = self.in_messages && self.depth == LIST_DEPTH;
        let opens_messages =
            !self.in_messages && self.field.key.as_deref() == Some("messages") && self.field.json.is_empty();
        match byte {
            // A space between two other bytes is kept, or it could join two values into one.
            b' ' | b'\t' | b'\r' | b'\n' if self.field.json.last().is_none_or(|last| *last == b' ') => {}
            b' ' | b'\t' | b'\r' | b'\n' => self.field.append(b" "),
            _ if self.has_ended => return Err(malformed("something follows its end")),
            b'{' if self.depth == 0 || is_among_messages => self.depth += 1,
            _ if self.depth == 0 && "\u{feff}".as_bytes().contains(&byte) => {}
            _ if self.depth == 0 => return Err(malformed("it must be one object")),
            b',' if is_among_messages => {}
            b']' if is_among_messages => {
                (self.depth, self.in_messages) = (INPUT_DEPTH, false);
                self.field = Field { key: Some(String::new()), ..Field::default() };
            }
            _ if is_among_messages => return Err(Refusal::invalid("each of messages must be an object").into()),
            b'[' if is_among_fields && opens_messages => {
                (self.depth, self.in_messages, self.field) = (LIST_DEPTH, true, Field::default());
            }
            b':' if is_among_fields && self.field.key.is_none() => self.begin_value()?,
            b',' if is_among_fields => self.end_field()?,
            b'}' if is_among_fields => {
                self.end_field()?;
                self.depth -= 1;
                if self.in_messages { self.end_message()? } else { self.has_ended = true }
            }
            b']' if is_among_fields => return Err(malformed("a bracket closes nothing")),
            _ => {
                match byte {
                    b'"' => self.in_string = true,
                    b'{' | b'[' => self.depth += 1,
                    b'}' | b']' => self.depth -= 1,
                    _ => {}
                }
                self.field.append(&[byte]);
            }
        }
        Ok(())
    }

    fn begin_value(&mut self) -> Result<(), Problem> {
        let key = if self.field.is_dropped { Some(String::new()) } else { self.field.as_string() };
        let key = key.ok_or_else(|| malformed("a key is not a string"))?;
        let may_be_needed = matches!(self.message.role.as_deref(), None | Some("user" | "tool"));
        let max_bytes = match (self.in_messages, &*key) {
            (true, "id" | "role" | "toolCallId") | (false, "messages") => MAX_NAME_BYTES,
            (true, "content") if may_be_needed => MAX_BYTES_WITH_ATTACHMENTS,
            (true, "content" | "error") => MAX_BYTES,
            (false, key) if KEPT_FIELDS.contains(&key) => MAX_BYTES.saturating_sub(self.kept.len()),
            _ => 0,
        };
        self.field = Field { key: Some(key), max_bytes, ..Field::default() };
        Ok(())
    }

    fn end_field(&mut self) -> Result<(), Problem> {
        let mut field = take(&mut self.field);
        field.json.pop_if(|last| *last == b' ');
        let Some(key) = field.key.take() else {
            let is_nothing = field.json.is_empty() && !field.is_dropped;
            return if is_nothing { Ok(()) } else { Err(malformed("a key has no value")) };
        };
        match (self.in_messages, &*key) {
            (true, "id") => self.message.id = field.as_string(),
            (true, "role") => self.message.role = field.as_string(),
            (true, "toolCallId") => self.message.tool_call_id = field.as_string(),
            (true, "content") => self.message.content = field,
            (true, "error") => self.message.error = field,
            (false, "messages") if field.json != b"null" => {
                return Err(Refusal::invalid("messages must be a list").into());
            }
            (false, key) if KEPT_FIELDS.contains(&key) => {
                if field.is_dropped {
                    let what = "a run's input, besides its messages and state,";
                    return Err(Refusal::TooLarge { what, limit: MAX_BYTES }.into());
                }
                self.kept.extend([b"\"", key.as_bytes(), b"\":", &field.json, b","].concat());
            }
            _ => {}
        }
        Ok(())
    }

    fn end_message(&mut self) -> Result<(), Problem> {
        let message = take(&mut self.message);
        self.count += 1;
        if let Some(id) = message.id.clone() {
            push_bounded(&mut self.ids, id, MAX_MESSAGE_IDS);
        }
        match message.role.as_deref().ok_or_else(|| Refusal::invalid("each of messages must have a role"))? {
            "user" => (self.newest_user, self.earlier_tool_results) = (Some(message), take(&mut self.tool_results)),
            "assistant" => {
                self.tool_results.clear();
                if let Some((id, words)) = message.id.zip(message.content.as_string().filter(|words| !words.is_empty()))
                {
                    push_bounded(&mut self.replies, json!([id, TextPrint::of(&words)]).to_string(), MAX_MESSAGE_IDS);
                }
            }
            "tool" => {
                let result = json!({
                    "toolCallId": message.tool_call_id.unwrap_or_default(),
                    "content": tool_text(&message.content).unwrap_or_default(),
                    "error": tool_text(&message.error),
                });
                push_bounded(&mut self.tool_results, result.to_string(), MAX_TOOL_RESULTS);
            }
            _ => {}
        }
        Ok(())
    }

    pub fn held_bytes(&self) -> usize {
        let messages = self.newest_user.iter().chain([&self.message]);
        let fields = messages.flat_map(|message| [&message.content, &message.error]).chain([&self.field]);
        let lists = self.ids.iter().chain(&self.replies).chain(&self.tool_results).chain(&self.earlier_tool_results);
        self.kept.len() + fields.map(|field| field.json.len()).sum::<usize>() + lists.map(String::len).sum::<usize>()
    }

    /// The condensed input.
    pub fn finish(mut self) -> Result<Vec<u8>, Problem> {
        if self.depth > 0 {
            return Err(malformed("it ends too soon"));
        }
        let mut json = [b"{", &*self.kept].concat();
        let lists = format!(
            r#""messages":{{"count":{},"ids":{},"replies":[{}],"toolResults":[{}],"earlierToolResults":[{}]"#,
            self.count,
            json!(self.ids),
            self.replies.make_contiguous().join(","),
            self.tool_results.make_contiguous().join(","),
            self.earlier_tool_results.make_contiguous().join(","),
        );
        json.extend(lists.as_bytes());
        if let Some(MessageFields { id, content, .. }) = self.newest_user {
            let user = format!(r#","newestUser":{{"id":{},"isTooLarge":{},"content":"#, json!(id), content.is_dropped);
            let content: &[u8] = if content.json.is_empty() { b"null" } else { &content.json };
            json.reserve_exact(user.len() + content.len() + "}}}".len());
            for part in [user.as_bytes(), content, b"}"] {
                json.extend_from_slice(part);
            }
        }
        json.extend(b"}}");
        Ok(json)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn condense(input: &str, chunk_bytes: usize) -> Result<Value, &'static str> {
        let mut condenser = TranscriptCondenser::default();
        let pushed = input.as_bytes().chunks(chunk_bytes).try_for_each(|chunk| condenser.push(chunk));
        let json = pushed.and_then(|()| condenser.finish()).map_err(|problem| problem.code)?;
        serde_json::from_slice(&json).map_err(|_| "unparsed")
    }

    #[test]
    fn the_end_of_a_transcript_is_kept_wherever_its_chunks_break() {
        let odd = "\"}],:{[\\";
        let input = json!({
            "state": {"messages": [odd]},
            "messages": [
                {"id": "1", "role": "user", "content": "old"},
                {"id": "2", "role": "tool", "toolCallId": "answered", "content": "x"},
                {"id": "3", "role": "assistant", "content": odd, "toolCalls": [{"id": "inner", "role": "user"}]},
                {"id": "4", "role": "tool", "toolCallId": "a", "content": {"n": 1}},
                {"content": [{"type": "text", "text": odd}], "role": "user", "id": "5"},
                {"id": "6", "role": "tool", "toolCallId": "b", "content": odd, "error": "no"},
                {"role": "activity", "content": {}},
            ],
            "threadId": odd,
        });
        let expected = json!({"threadId": odd, "messages": {
            "count": 7,
            "replies": [["3", TextPrint::of(odd)]],
            "ids": ["1", "2", "3", "4", "5", "6"],
            "toolResults": [{"toolCallId": "b", "content": odd, "error": "no"}],
            "earlierToolResults": [{"toolCallId": "a", "content": "{\"n\":1}", "error": null}],
            "newestUser": {"id": "5", "isTooLarge": false, "content": [{"type": "text", "text": odd}]},
        }});
        for chunk_bytes in [1, 2, 3, 7, 4096] {
            assert_eq!(condense(&input.to_string(), chunk_bytes).as_ref(), Ok(&expected));
            assert_eq!(condense(&format!("\u{feff}{input:#}\n"), chunk_bytes).unwrap()["threadId"], odd);
        }
    }

    #[test]
    fn only_the_last_ids_are_kept() {
        let messages = Value::from_iter((0..600).map(|n| json!({"id": n.to_string(), "role": "assistant"})));
        let condensed = condense(&json!({"messages": messages}).to_string(), 100).unwrap();
        assert_eq!(condensed["messages"]["ids"], Value::from_iter((88..600).map(|n| n.to_string())));
    }

    #[test]
    fn a_broken_input_is_refused() {
        for (input, code) in [
            (r#"{"messages": [{"role": "user"}"#, "malformed_json"),
            (r#"{"threadId": "t"} {}"#, "malformed_json"),
            (r#"{"threadId"}"#, "malformed_json"),
            (r#"{"state": ]}"#, "malformed_json"),
            (r#"{"runId": 1 2}"#, "unparsed"),
            (r#"{"messages": [1]}"#, "invalid_arguments"),
            (r#"{"messages": [{}]}"#, "invalid_arguments"),
            (r#"{"messages": {"ids": []}}"#, "invalid_arguments"),
        ] {
            assert_eq!(condense(input, 5), Err(code), "{input}");
        }
    }
}
