//! AG-UI's messages, each as an entry of a snapshot and as the events that add it to a chat.

use serde::Serialize;
use serde_json::{Value, json};
use wardroom_core::{
    Result,
    steps::read_step,
    text::{MAX_MESSAGE_BYTES, truncate},
};
use wardroom_schema::{
    AssignmentId, Body, BotId, Text,
    body::{ComposedText, JsonWithGaps},
    runtime::{Card, CardState, Decision, PageToolCall, StepContent, StepKind},
};

use super::items::{Ending, PersonMessage, ToolCall};
use crate::{
    access::Caller,
    context::RuntimeContext,
    feed::frames::{FrameBuffer, WithField},
};

const APPROVAL: &str = "approval";
const FAILURE: &str = "failure";
pub(super) const ACTIVITY_TYPES: [&str; 2] = [APPROVAL, FAILURE];

pub(super) struct ChatMessage {
    pub id: String,
    content: MessageContent,
}

enum MessageContent {
    Person(PersonMessage),
    Bot(BotId, ComposedText),
    Call {
        name: Text,
        arguments: String,
        subagent: Option<AssignmentId>,
    },
    Result {
        call: String,
        text: Body,
        state: Option<&'static str>,
        subagent: Option<AssignmentId>,
    },
    /// Something that a page shows in its own way, by its type.
    Activity(&'static str, Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum ContentPart<'a> {
    Text { text: &'a ComposedText },
    Image { source: WithField<&'a Body> },
}

impl ChatMessage {
    pub fn of_person(id: String, message: PersonMessage) -> Self {
        Self { id, content: MessageContent::Person(message) }
    }

    pub fn of_bot(id: String, bot: BotId, text: ComposedText) -> Self {
        Self { id, content: MessageContent::Bot(bot, text) }
    }

    /// A tool's call. Its arguments are empty if the reader may not see them, or they are longer than a message.
    pub async fn call(context: &RuntimeContext, reader: &Caller, call: &ToolCall) -> Result<Self> {
        let input = shown_content(context, reader, call).await?.map(|content| content.input);
        let shown = input.filter(|input| !input.is_null()).map(|input| input.to_string());
        let arguments = shown.filter(|json| json.len() <= MAX_MESSAGE_BYTES).unwrap_or_else(|| "{}".into());
        let content = MessageContent::Call { name: call.record.step.name.clone(), arguments, subagent: call.subagent };
        Ok(Self { id: call.record.step.id.to_string(), content })
    }

    /// A call's result. A reader who may not see it gets the step's state in its place.
    pub async fn result(context: &RuntimeContext, reader: &Caller, call: &ToolCall) -> Result<Self> {
        let (id, state) = (call.record.step.id.to_string(), call.record.step.state.as_str());
        let text = shown_content(context, reader, call).await?.map_or(state.into(), result_text);
        Ok(Self::result_of(id, truncate(&text, MAX_MESSAGE_BYTES).into(), Some(state), call.subagent))
    }

    fn result_of(call: String, text: Body, state: Option<&'static str>, subagent: Option<AssignmentId>) -> Self {
        Self { id: format!("{call}.result"), content: MessageContent::Result { call, text, state, subagent } }
    }

    /// A card's question, with its choices as a list.
    pub async fn question(context: &RuntimeContext, card: &Card) -> Result<Self> {
        let (title, choices): (Text, Vec<Text>) = context.long_texts().whole(&(&card.title, &card.choices)).await?;
        let list: String = choices.iter().map(|choice| format!("\n- {choice}")).collect();
        let text = if list.is_empty() { title } else { format!("{title}\n{list}").into() };
        Ok(Self::of_bot(card.id.to_string(), card.bot.clone(), ComposedText::Whole(text)))
    }

    /// The call that a card asks the page to make, if it asks for one.
    pub async fn page_call(context: &RuntimeContext, card: &Card) -> Result<Option<Self>> {
        let Some(PageToolCall { name, .. }) = &card.tool_call else { return Ok(None) };
        let arguments = context.long_texts().whole::<Value, _>(&card.args).await?.to_string();
        let content = MessageContent::Call { name: name.clone(), arguments, subagent: None };
        Ok(Some(Self { id: card.id.to_string(), content }))
    }

    /// What became of a call in the page, once it no longer waits.
    pub fn page_result(card: &Card) -> Option<Self> {
        card.tool_call.as_ref().filter(|_| !card.state.awaits_answer())?;
        let text = card.decision.as_ref().and_then(Decision::words).unwrap_or_else(|| card.state.as_str().into());
        Some(Self::result_of(card.id.to_string(), text, None, None))
    }

    /// How a card stands, if staff are to decide it.
    pub async fn approval(context: &RuntimeContext, card: &Card) -> Result<Option<Self>> {
        if !card.for_approvers {
            return Ok(None);
        }
        let state = match (card.state, card.decision.as_ref().and_then(|decision| decision.allow)) {
            (CardState::Open | CardState::Deciding, _) => "waiting",
            (CardState::Answered, Some(true)) => "allowed",
            (CardState::Answered, _) => "denied",
            (CardState::Stopped | CardState::Closed, _) => "closed",
        };
        let title: Text = context.long_texts().whole(&card.title).await?;
        let content = MessageContent::Activity(APPROVAL, json!({"state": state, "title": title, "bot": card.bot}));
        Ok(Some(Self { id: card.id.to_string(), content }))
    }

    pub async fn failure(context: &RuntimeContext, work: AssignmentId, ending: &Ending) -> Result<Self> {
        let message: Text = context.long_texts().whole(&ending.message()).await?;
        let content = MessageContent::Activity(FAILURE, json!({"code": ending.outcome, "message": message}));
        Ok(Self { id: format!("{work}.failure"), content })
    }

    pub fn is_activity(&self) -> bool {
        matches!(self.content, MessageContent::Activity(..))
    }

    /// Puts a note in place of a person's images.
    pub fn without_images(mut self) -> Self {
        if let MessageContent::Person(message) = &mut self.content
            && !std::mem::take(&mut message.attachments).is_empty()
            && message.text == ComposedText::default()
        {
            message.text = ComposedText::Whole("(An image)".into());
        }
        self
    }

    /// The message as a snapshot lists it.
    pub fn to_json(&self) -> JsonWithGaps {
        fn with_content(message: Value, content: Option<impl Serialize>) -> JsonWithGaps {
            JsonWithGaps::of(&WithField::new(message, "content", content))
        }
        let id = &self.id;
        match &self.content {
            MessageContent::Person(PersonMessage { text, attachments, .. }) if attachments.is_empty() => {
                with_content(json!({"id": id, "role": "user"}), Some(text))
            }
            MessageContent::Person(PersonMessage { text, attachments, .. }) => {
                let words = (*text != ComposedText::default()).then_some(ContentPart::Text { text });
                let images = attachments.iter().map(|image| ContentPart::Image {
                    source: WithField::new(
                        json!({"type": "data", "mimeType": image.media_type}),
                        "value",
                        Some(&image.data),
                    ),
                });
                with_content(
                    json!({"id": id, "role": "user"}),
                    Some(words.into_iter().chain(images).collect::<Vec<_>>()),
                )
            }
            MessageContent::Bot(bot, text) => {
                with_content(json!({"id": id, "role": "assistant", "name": bot}), Some(text))
            }
            MessageContent::Call { name, arguments, subagent } => {
                let call = json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
                let message = json!({"id": id, "role": "assistant", "toolCalls": [call], "subagentRunId": subagent});
                with_content(message, None::<()>)
            }
            MessageContent::Result { call, text, state, subagent } => {
                let metadata = state.map(|state| json!({"state": state}));
                let message = json!({"id": id, "role": "tool", "toolCallId": call, "subagentRunId": subagent, "metadata": metadata});
                with_content(message, Some(text))
            }
            MessageContent::Activity(kind, content) => {
                with_content(json!({"id": id, "role": "activity", "activityType": kind}), Some(content))
            }
        }
    }

    pub fn emit(&self, frames: &mut FrameBuffer) {
        let id = &self.id;
        match &self.content {
            // The person's own client has it, and any other gets it with its next snapshot.
            MessageContent::Person(_) => {}
            MessageContent::Bot(bot, text) => {
                frames.push(text_start(id, bot));
                frames.push_with(json!({"type": "TEXT_MESSAGE_CONTENT", "messageId": id}), "delta", Some(text));
                frames.push_text_end(id);
            }
            MessageContent::Call { name, arguments, subagent } => {
                frames.push(json!({"type": "TOOL_CALL_START", "toolCallId": id, "toolCallName": name, "subagentRunId": subagent}));
                frames.push(
                    json!({"type": "TOOL_CALL_ARGS", "toolCallId": id, "delta": arguments, "subagentRunId": subagent}),
                );
                frames.push(json!({"type": "TOOL_CALL_END", "toolCallId": id, "subagentRunId": subagent}));
            }
            MessageContent::Result { call, text, state, subagent } => {
                let metadata = state.map(|state| json!({"state": state}));
                let event = json!({"type": "TOOL_CALL_RESULT", "messageId": id, "toolCallId": call, "subagentRunId": subagent, "metadata": metadata});
                frames.push_with(event, "content", Some(text));
            }
            MessageContent::Activity(kind, content) => {
                frames.push(
                    json!({"type": "ACTIVITY_SNAPSHOT", "messageId": id, "activityType": kind, "content": content}),
                );
            }
        }
    }
}

pub(super) fn text_start(id: &str, bot: &BotId) -> Value {
    json!({"type": "TEXT_MESSAGE_START", "messageId": id, "role": "assistant", "name": bot})
}

async fn shown_content(context: &RuntimeContext, reader: &Caller, call: &ToolCall) -> Result<Option<StepContent>> {
    if !reader.is_operator() && !context.policy().shows_to_owner(&call.bot, StepKind::Tool) {
        return Ok(None);
    }
    let record = call.record.clone();
    context.long_texts().threads().run(move |store| read_step(store.bodies(), &record)).await.map(Some)
}

/// A result's pictures are left out.
fn result_text(StepContent { output, error, .. }: StepContent) -> Text {
    let words = if output["images"].is_array() { &output["text"] } else { &output };
    error.unwrap_or_else(|| match words {
        Value::Null => Text::default(),
        Value::String(text) => text.as_str().into(),
        other => other.to_string().into(),
    })
}
