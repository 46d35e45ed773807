//! An agent's standard streams as lines of JSON, with a limit on output that is not ACP.

use std::{
    io,
    sync::{Arc, OnceLock},
};

use futures_util::{Sink, Stream, sink, stream};
use serde::de::IgnoredAny;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
};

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
    stream::unfold((BufReader::new(output), read_error), |(mut output, read_error)| async move {
        // The queues downstream are unbounded, so yield to their consumer after each message.
        tokio::task::yield_now().await;
        match next_message(&mut output).await {
            Ok(message) => Some((Ok(message?), (output, read_error))),
            Err(why) => {
                read_error.set(why).ok();
                None
            }
        }
    })
}

async fn next_message(output: &mut BufReader<ChildStdout>) -> Result<Option<String>, String> {
    for _ in 0..MAX_STRAY_LINES {
        let mut line = Vec::new();
        match output.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await {
            Ok(0) | Err(_) => return Ok(None),
            Ok(read) if read as u64 == MAX_LINE_BYTES => {
                return Err(format!("printed a line of more than {MAX_LINE_BYTES} bytes"));
            }
            Ok(_) => {}
        }
        let line = String::from_utf8_lossy(line.trim_ascii());
        if serde_json::from_str::<JsonRpcMarker>(&line).is_ok() {
            // The protocol crate would drop such a message in silence, and with it perhaps a part of the answer.
            return message::pack(&line)
                .map(Some)
                .map_err(|error| format!("sent a message that cannot be read: {error}"));
        }
    }
    Err(format!("printed {MAX_STRAY_LINES} lines that are not ACP; check that its command starts it as an ACP agent"))
}

/// The field that distinguishes a JSON-RPC message from a log line that happens to be JSON.
#[derive(serde::Deserialize)]
struct JsonRpcMarker {
    #[serde(rename = "jsonrpc")]
    _version: IgnoredAny,
}
