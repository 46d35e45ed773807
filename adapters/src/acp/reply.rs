//! What an agent says in a turn, put together from its chunks.

use agent_client_protocol::v1::schema::{ContentBlock, ContentChunk, EmbeddedResourceResource, MessageId};
use wardroom_core::text::LONGEST_RESULT;

use crate::secrets::Secrets;

const MARK: &str = "(cut here: the agent said more before this than a result may hold) …\n";

/// Collects an agent's reply. Past the size limit it keeps the end, where the conclusion or the question is.
pub struct Reply<'a> {
    secrets: &'a Secrets,
    text: String,
    /// The id, if any, of the message of this turn's latest chunk.
    message: Option<Option<MessageId>>,
    broken_off: bool,
    closed: bool,
}

impl<'a> Reply<'a> {
    /// `earlier` is what the agent said before a limit stopped its last turn. New text is appended with no separator.
    pub fn new(secrets: &'a Secrets, earlier: String) -> Self {
        Self { secrets, text: earlier, message: None, broken_off: false, closed: false }
    }

    pub fn add(&mut self, chunk: ContentChunk) {
        let is_document = matches!(chunk.content, ContentBlock::Resource(_));
        let words = match chunk.content {
            ContentBlock::Text(said) if !said.text.is_empty() => said.text,
            ContentBlock::ResourceLink(link) => link.uri,
            ContentBlock::Resource(embedded) => match embedded.resource {
                EmbeddedResourceResource::TextResourceContents(document) => document.text,
                EmbeddedResourceResource::BlobResourceContents(blob) => blob.uri,
                _ => return,
            },
            _ => return,
        };
        let is_new_message = self.message.as_ref().is_some_and(|latest| *latest != chunk.message_id);
        if (self.broken_off || is_new_message || is_document) && !self.text.is_empty() {
            self.text.truncate(self.text.trim_end().len());
            self.text.push_str("\n\n");
        }
        (self.message, self.broken_off) = (Some(chunk.message_id), is_document);
        self.closed |= !words.trim().is_empty();
        self.text.push_str(&words);
        if self.text.len() > 2 * LONGEST_RESULT {
            self.trim();
        }
    }

    /// Marks a tool call. What follows is a new paragraph.
    pub fn break_off(&mut self) {
        self.broken_off = true;
        self.closed = false;
    }

    /// Whether the agent has said anything in this turn since its last tool call.
    pub fn has_closing_words(&self) -> bool {
        self.closed
    }

    /// Whether more text would continue the reply's last line.
    pub fn is_mid_line(&self) -> bool {
        !self.broken_off && !self.text.is_empty() && !self.text.ends_with("\n\n")
    }

    pub fn finish(mut self) -> String {
        self.trim();
        self.text
    }

    fn trim(&mut self) {
        self.text = self.secrets.blank(&self.text);
        if self.text.len() > LONGEST_RESULT {
            let from = self.text.ceil_char_boundary(self.text.len() - LONGEST_RESULT + MARK.len());
            self.text.replace_range(..from, MARK);
        }
    }
}
