//! What an agent says in a turn, put together from its chunks.

use agent_client_protocol::v1::schema::{ContentBlock, ContentChunk, EmbeddedResourceResource, MessageId};
use wardroom_core::text::MAX_RESULT_BYTES;

use crate::{secrets::Redactor, turn::ReplyStream};

const TRUNCATION_MARK: &str = "(cut here: the agent said more before this than a result may hold) …\n";

/// Collects an agent's reply. Past the size limit it keeps the end, where the conclusion or the question is.
pub struct ReplyBuffer<'a> {
    secrets: &'a Redactor,
    text: String,
    /// Takes the same words to the reply's viewers.
    stream: Option<ReplyStream<'a>>,
    /// How much of `text` the stream has had.
    shown_bytes: usize,
    /// The id, if any, of the message of this turn's latest chunk.
    message: Option<Option<MessageId>>,
    paragraph_ended: bool,
    has_text_since_call: bool,
}

impl<'a> ReplyBuffer<'a> {
    /// `earlier` is what the agent said before a limit stopped its last turn. New text is appended with no separator.
    pub fn new(secrets: &'a Redactor, earlier: String) -> Self {
        Self {
            secrets,
            text: earlier,
            stream: None,
            shown_bytes: 0,
            message: None,
            paragraph_ended: false,
            has_text_since_call: false,
        }
    }

    /// Shows the reply from now on.
    pub fn show_on(&mut self, mut stream: ReplyStream<'a>) {
        self.shown_bytes = self.text.trim_end().len();
        stream.replace(&self.text[..self.shown_bytes]);
        self.stream = Some(stream);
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
        if (self.paragraph_ended || is_new_message || is_document) && !self.text.is_empty() {
            self.text.truncate(self.text.trim_end().len());
            self.text.push_str("\n\n");
        }
        (self.message, self.paragraph_ended) = (Some(chunk.message_id), is_document);
        self.has_text_since_call |= !words.trim().is_empty();
        self.text.push_str(&words);
        if let Some(stream) = &mut self.stream {
            // A break between paragraphs takes the place of white space, so that is shown only with the words after it.
            let shown_bytes = std::mem::replace(&mut self.shown_bytes, self.text.trim_end().len());
            stream.push(&self.text[shown_bytes..self.shown_bytes]);
        }
        if self.text.len() > 2 * MAX_RESULT_BYTES {
            // Viewers have had as much as a reply may hold.
            self.stream = None;
            self.trim();
        }
    }

    /// Marks a tool call. What follows is a new paragraph.
    pub fn mark_tool_call(&mut self) {
        self.paragraph_ended = true;
        self.has_text_since_call = false;
    }

    /// Whether the agent has said anything in this turn since its last tool call.
    pub fn has_final_text(&self) -> bool {
        self.has_text_since_call
    }

    /// Whether more text would continue the reply's last line.
    pub fn is_mid_line(&self) -> bool {
        !self.paragraph_ended && !self.text.is_empty() && !self.text.ends_with("\n\n")
    }

    pub fn finish(mut self) -> String {
        if let Some(stream) = &mut self.stream {
            stream.finish();
        }
        self.trim();
        self.text
    }

    fn trim(&mut self) {
        self.text = self.secrets.redact(&self.text);
        if self.text.len() > MAX_RESULT_BYTES {
            let from = self.text.ceil_char_boundary(self.text.len() - MAX_RESULT_BYTES + TRUNCATION_MARK.len());
            self.text.replace_range(..from, TRUNCATION_MARK);
        }
    }
}
