//! Passing a reply's words to its viewers as they arrive, with keys blanked.

use wardroom_runtime::ReplyWriter;

use crate::secrets::Redactor;

pub struct ReplyStream<'a> {
    writer: ReplyWriter,
    secrets: &'a Redactor,
    /// The latest words, while they may be the start of a key.
    held: String,
}

impl<'a> ReplyStream<'a> {
    pub fn new(writer: ReplyWriter, secrets: &'a Redactor) -> Self {
        Self { writer, secrets, held: String::new() }
    }

    pub fn push(&mut self, words: &str) {
        self.held.push_str(words);
        let safe = self.secrets.take_redacted(&mut self.held);
        if !safe.is_empty() {
            self.writer.write(None, &safe);
        }
    }

    /// Makes `text` all of the reply so far.
    pub fn replace(&mut self, text: &str) {
        text.clone_into(&mut self.held);
        self.writer.write(Some(0), &self.secrets.take_redacted(&mut self.held));
    }

    /// Call when no further words can complete a key.
    pub fn finish(&mut self) {
        self.writer.write(None, &self.secrets.redact(&std::mem::take(&mut self.held)));
    }
}
