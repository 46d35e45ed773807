//! AG-UI's `RunAgentInput`: a message, the answers to interrupts, or the results of the page's tools.
//!
//! On every route that takes this type, `transcript_condenser` has cut the body down before it is parsed.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use utoipa::ToSchema;
use wardroom_core::text::{MAX_MESSAGE_BYTES, truncate};
use wardroom_runtime::feed::{ClientMessages, Resumed, TextPrint, ToolResult};
use wardroom_schema::{
    Refusal, Text,
    chain::Digest,
    runtime::{Attachment, Message, PageTool},
};

use super::body::MAX_BYTES_WITH_ATTACHMENTS;

/// The client's `state` is ignored, and so are its earlier messages: a bot remembers its own thread.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunAgentInput {
    /// Any string of up to 1,024 bytes. It names one thread for each person and bot.
    pub thread_id: String,
    /// A repeat follows the same work, and starts none.
    pub run_id: Option<String>,
    /// The newest from the user is sent to the bot, unless this run resumes.
    #[schema(value_type = Option<Vec<ChatMessage>>)]
    pub messages: TranscriptEnd,
    pub resume: Option<Vec<Resumed>>,
    /// The tools that run in the page.
    tools: Option<Vec<ClientTool>>,
    /// What the page shows, for the bot to read.
    context: Option<Vec<ContextItem>>,
    /// Its `output_schema` and `metadata` are the message's. With `wait_for_staff: false`, a run ends once only staff are awaited.
    #[serde(default)]
    forwarded_props: Value,
}

/// A message as a client sends it.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
#[expect(dead_code, reason = "it only describes the input in /openapi.json")]
struct ChatMessage {
    id: Option<String>,
    role: String,
    /// A string, or a list of text and image parts.
    content: Option<Value>,
    tool_call_id: Option<String>,
    error: Option<String>,
}

/// What is kept of a run's `messages`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TranscriptEnd {
    count: usize,
    /// Those of the last 512 messages, oldest first.
    ids: Vec<String>,
    /// The last 512 that have a bot's words.
    replies: Vec<(String, TextPrint)>,
    /// The `tool` messages that follow the last message of the assistant or the user.
    pub tool_results: Vec<ToolResult>,
    /// Those just before the newest user message, as when a page runs a tool and starts no run for its result.
    pub earlier_tool_results: Vec<ToolResult>,
    newest_user: Option<UserMessage>,
}

impl TranscriptEnd {
    pub fn take_known(&mut self) -> ClientMessages {
        ClientMessages::new(self.count, std::mem::take(&mut self.ids), std::mem::take(&mut self.replies))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UserMessage {
    id: Option<Text>,
    content: Value,
    /// Whether its content was too large to keep.
    is_too_large: bool,
}

/// Unlike a `PageTool`, it may have fields that we do not know.
#[derive(Deserialize, ToSchema)]
struct ClientTool {
    name: Text,
    description: Option<Text>,
    #[serde(default)]
    parameters: Value,
}

#[derive(Deserialize, ToSchema)]
struct ContextItem {
    description: Option<String>,
    #[serde(default)]
    value: Value,
}

impl RunAgentInput {
    /// Takes the newest user message, with the run's tools, context and forwarded properties. `None` if there is none.
    pub fn take_message(&mut self) -> Result<Option<Message>, Refusal> {
        let Some(UserMessage { id, content, is_too_large }) = self.messages.newest_user.take() else { return Ok(None) };
        if is_too_large {
            return Err(Refusal::TooLarge { what: "a user message", limit: MAX_BYTES_WITH_ATTACHMENTS });
        }
        let (text, attachments) = read_content(&content)?;
        let page_tool = |ClientTool { name, description, parameters }| PageTool {
            name,
            description: description.unwrap_or_default(),
            parameters,
        };
        let context: Vec<_> = self.context.iter().flatten().map(ContextItem::to_line).collect();
        Ok(Some(Message {
            text,
            thread: None,
            metadata: self.forwarded("metadata")?,
            message_id: id,
            attachments,
            context: Some(truncate(&context.join("\n").into(), MAX_MESSAGE_BYTES)),
            tools: self.tools.take().into_iter().flatten().map(page_tool).collect(),
            output_schema: self.forwarded("output_schema")?,
        }))
    }

    pub fn forwarded<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Refusal> {
        // Deserializing from a `Value` could respell its numbers.
        serde_json::from_str(&self.forwarded_props[name].to_string())
            .map_err(|error| Refusal::invalid(format!("in forwardedProps.{name}, {error}")))
    }
}

/// What must be equal for a run to repeat another. The page's tools and context may have changed in between.
pub fn fingerprint(message: &Message) -> Digest {
    if message.attachments.is_empty() && message.output_schema.is_none() {
        return Digest::of(&*message.text);
    }
    let schema = message.output_schema.as_ref().map(Value::to_string).unwrap_or_default();
    let images = message.attachments.iter().map(|attachment| &**attachment.data.whole());
    Digest::of_parts(&[&*message.text, &*schema].into_iter().chain(images).collect::<Vec<_>>())
}

impl ContextItem {
    fn to_line(&self) -> String {
        let value = self.value.as_str().map_or_else(|| self.value.to_string(), Into::into);
        format!("- {}: {value}", self.description.as_deref().unwrap_or("Context"))
    }
}

fn read_content(content: &Value) -> Result<(Text, Vec<Attachment>), Refusal> {
    let parts = match content {
        Value::String(words) => return Ok((words.as_str().into(), Vec::new())),
        Value::Array(parts) => parts,
        _ => return Err(Refusal::invalid("a user message's content is a string, or a list of text and image parts")),
    };
    let (mut texts, mut attachments) = (Vec::new(), Vec::new());
    for part in parts {
        match part["text"].as_str() {
            Some(words) if part["type"] == "text" => texts.push(words),
            _ => attachments.push(read_image(part)?),
        }
    }
    Ok((texts.join("\n").into(), attachments))
}

/// Any other part is refused and not dropped, or the bot would answer about something that it never saw.
fn read_image(part: &Value) -> Result<Attachment, Refusal> {
    if part["type"] != "image" {
        return Err(Refusal::Unsupported {
            what: "attachments other than images",
            instead: "send text and image parts",
        });
    }
    let source = &part["source"];
    match (source["type"].as_str(), source["value"].as_str()) {
        (Some(kind), Some(data)) if kind == "data" || (kind == "url" && data.starts_with("data:")) => {
            Ok(Attachment { media_type: source["mimeType"].as_str().unwrap_or_default().into(), data: data.into() })
        }
        _ => Err(Refusal::Unsupported {
            what: "way to fetch an image",
            instead: "give it a source of type data, or a data: URL",
        }),
    }
}
