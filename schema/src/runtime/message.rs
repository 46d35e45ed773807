//! A person's message to a bot, and what it carries besides its words.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::Metadata;
use crate::{Body, Person, Text};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    /// It may be left out of a message that has attachments.
    #[serde(default, deserialize_with = "crate::or_default")]
    pub text: Text,
    /// `standing`, the default, `new`, or a thread's id.
    pub thread: Option<String>,
    /// Kept on the root that the message begins. Work that it steers or answers keeps its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Metadata>,
    /// The client's own id for the message, which the transcript gives back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message_id: Option<Text>,
    #[serde(default, deserialize_with = "crate::or_default", skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// What the person has in front of them. The bot reads it, and the transcript leaves it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Text>,
    /// Tools that the caller runs. Like `metadata`, they belong to the root that the message begins.
    #[serde(default, deserialize_with = "crate::or_default", skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<PageTool>,
    /// A JSON Schema that the result must fit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub output_schema: Option<Value>,
}

/// An image in a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Attachment {
    /// `image/png`, `image/jpeg`, `image/gif` or `image/webp`. It is corrected to what the data holds.
    pub media_type: Text,
    /// The file, in base64.
    #[schema(value_type = String)]
    pub data: Body,
}

/// A tool that runs in the caller's page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PageTool {
    pub name: Text,
    #[serde(default, deserialize_with = "crate::or_default")]
    pub description: Text,
    /// A JSON Schema of its arguments, if it takes any.
    #[serde(default)]
    #[schema(value_type = Option<Object>)]
    pub parameters: Value,
}

/// What the log keeps of a message besides its words and its metadata.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct MessageExtras {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<Text>,
    /// The client's own name for the thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_name: Option<Text>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    #[serde(skip_serializing_if = "Body::is_empty")]
    #[schema(value_type = Text)]
    pub context: Body,
    #[serde(skip_serializing_if = "Body::is_empty")]
    #[schema(value_type = Vec<PageTool>)]
    pub tools: Body<Vec<PageTool>>,
    #[serde(skip_serializing_if = "Body::is_empty")]
    #[schema(value_type = Value)]
    pub output_schema: Body<Value>,
}

impl MessageExtras {
    /// The form in which events hold it.
    pub fn unless_empty(self) -> Option<Box<Self>> {
        (self != Self::default()).then(|| Box::new(self))
    }

    /// For work that does a message's work again. The client's id stays with the original.
    pub fn for_another_attempt(&self) -> Option<Box<Self>> {
        Self { message_id: None, ..self.clone() }.unless_empty()
    }

    /// Turns each long value into a reference to a body of `owner`'s.
    pub fn store_long_values(&mut self, owner: &Person) {
        for attachment in &mut self.attachments {
            attachment.data.store_if_long(owner);
        }
        self.context.store_if_long(owner);
        self.tools.store_if_long(owner);
        self.output_schema.store_if_long(owner);
    }
}
