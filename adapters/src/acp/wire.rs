//! An agent's standard streams as lines of JSON, with a limit on output that is not ACP.

use std::{
    io,
    sync::{Arc, OnceLock},
};

use futures_util::{Sink, Stream, sink, stream};
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
};
use wardroom_schema::lossy_json;

use super::message;

/// Room for a tool's result with a picture in it.
const MAX_LINE_BYTES: u64 = 32 << 20;
/// Agents print the odd banner or log line. This many in a row mean that the program is no agent.
const MAX_STRAY_LINES: usize = 200;

/// Why the server stopped reading, if it did.
pub type ReadErrorSlot = Arc<OnceLock<String>>;

pub fn outgoing(input: ChildStdin) -> impl Sink<String, Error = io::Error> {
    sink::unfold(input, |mut input, line: String| async move {
        // An agent's exit is detected at the end of its output, after all its messages are read.
        input.write_all((line + "\n").as_bytes()).await.ok();
        Ok(input)
    })
}

pub fn incoming(output: ChildStdout, read_error: ReadErrorSlot) -> impl Stream<Item = io::Result<String>> {
    let reader = MessageReader { output: BufReader::new(output), open_chunk: None, read_ahead: None };
    stream::unfold((reader, read_error), |(mut reader, read_error)| async move {
        // The queues downstream are unbounded, so yield to their consumer after each message.
        tokio::task::yield_now().await;
        match reader.next_message().await {
            Ok(message) => Some((Ok(message?), (reader, read_error))),
            Err(why) => {
                read_error.set(why).ok();
                None
            }
        }
    })
}

struct MessageReader {
    output: BufReader<ChildStdout>,
    /// A chunk of the reply that ended within a character, and is held back for the other half.
    open_chunk: Option<String>,
    /// The line that ended the wait for that half.
    read_ahead: Option<String>,
}

impl MessageReader {
    async fn next_message(&mut self) -> Result<Option<String>, String> {
        let Some(line) = self.next_joined_line().await? else { return Ok(None) };
        // The protocol crate would drop such a message in silence, and with it perhaps a part of the answer.
        message::pack(&line).map(Some).map_err(|error| format!("sent a message that cannot be read: {error}"))
    }

    /// The next line, in which a character that is split over two chunks of the reply is whole.
    async fn next_joined_line(&mut self) -> Result<Option<String>, String> {
        let mut chunk = match self.open_chunk.take() {
            Some(chunk) => chunk,
            None => match self.next_line().await? {
                // Only a chunk is held back, since the agent awaits no answer to one.
                Some(line) if lossy_json::ends_mid_pair(&line) && role_of(&line) == LineRole::ReplyChunk => line,
                other => return Ok(other),
            },
        };
        let Some(mut next) = self.next_line().await? else { return Ok(Some(chunk)) };
        match role_of(&next) {
            LineRole::Aside => {
                self.open_chunk = Some(chunk);
                return Ok(Some(next));
            }
            LineRole::ReplyChunk => lossy_json::join_pair(&mut chunk, &mut next),
            LineRole::Break => {}
        }
        self.read_ahead = Some(next);
        Ok(Some(chunk))
    }

    /// The next line that is JSON-RPC.
    async fn next_line(&mut self) -> Result<Option<String>, String> {
        if let Some(line) = self.read_ahead.take() {
            return Ok(Some(line));
        }
        for _ in 0..MAX_STRAY_LINES {
            let mut line = Vec::new();
            match (&mut self.output).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await {
                Ok(0) | Err(_) => return Ok(None),
                Ok(read) if read as u64 == MAX_LINE_BYTES => {
                    return Err(format!("printed a line of more than {MAX_LINE_BYTES} bytes"));
                }
                Ok(_) => {}
            }
            let line = String::from_utf8_lossy(line.trim_ascii());
            if lossy_json::from_str::<JsonRpcMarker>(&line).is_ok() {
                return Ok(Some(line.into()));
            }
        }
        Err(format!(
            "printed {MAX_STRAY_LINES} lines that are not ACP; check that its command starts it as an ACP agent"
        ))
    }
}

/// What a line is to the text of the reply.
#[derive(PartialEq)]
enum LineRole {
    ReplyChunk,
    /// An update that leaves the text as it is, and so may overtake a chunk.
    Aside,
    /// A tool call, a request or an answer, before which the text so far must be passed on.
    Break,
}

fn role_of(line: &str) -> LineRole {
    let message: Value = lossy_json::from_str(line).unwrap_or_default();
    let update = &message["params"]["update"];
    match update["sessionUpdate"].as_str() {
        Some("agent_message_chunk") if update["content"]["text"] != "" => LineRole::ReplyChunk,
        Some("tool_call") | None => LineRole::Break,
        Some(_) => LineRole::Aside,
    }
}

/// The field that distinguishes a JSON-RPC message from a log line that happens to be JSON.
#[derive(serde::Deserialize)]
struct JsonRpcMarker {
    #[serde(rename = "jsonrpc")]
    _version: IgnoredAny,
}
