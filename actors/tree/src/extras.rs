//! What a person's message carries besides its words: checking it, and finding it again for a turn.

use wardroom_core::{image::CheckedImage, policy::Bot, text};
use wardroom_schema::{
    Body, Refusal, Text,
    runtime::{Attachment, Message, MessageExtras},
};

use super::{Node, Tree, TreeTransaction, output_schema::OutputSchema, page_tools::check_page_tools};

const MAX_ATTACHMENTS: usize = 8;
/// In base64, for one attachment and for all of a message's. The first is a file of 7.5 MiB.
const MAX_ATTACHMENT_BYTES: usize = 10 << 20;
pub const MAX_ATTACHMENTS_BYTES: usize = 16 << 20;
const MAX_MESSAGE_ID_BYTES: usize = 256;

/// The extras of a message to `bot`. This decodes images and compiles a schema, so call it outside the tree's actor.
pub fn checked_extras(message: Message, bot: &Bot) -> Result<MessageExtras, Refusal> {
    let Message { message_id, attachments, context, tools, output_schema, .. } = message;
    let context = context.unwrap_or_default();
    text::check_size("a message's id", message_id.as_deref().unwrap_or_default(), MAX_MESSAGE_ID_BYTES)?;
    text::check_size("a message's context", &context, text::MAX_MESSAGE_BYTES)?;
    check_page_tools(&tools, bot)?;
    if let Some(schema) = &output_schema {
        OutputSchema::compile(schema)?;
    }
    Ok(MessageExtras {
        message_id: message_id.filter(|id| !id.is_empty()),
        thread_name: None,
        attachments: checked_attachments(&attachments)?,
        context: context.into(),
        tools: tools.into(),
        output_schema: output_schema.unwrap_or_default().into(),
    })
}

fn checked_attachments(attachments: &[Attachment]) -> Result<Vec<Attachment>, Refusal> {
    if attachments.len() > MAX_ATTACHMENTS {
        return Err(Refusal::invalid(format!("a message has at most {MAX_ATTACHMENTS} attachments")));
    }
    if attachments.iter().map(|attachment| attachment.data.whole().len()).sum::<usize>() > MAX_ATTACHMENTS_BYTES {
        return Err(Refusal::TooLarge { what: "the base64 of a message's attachments", limit: MAX_ATTACHMENTS_BYTES });
    }
    let check = |(index, attachment): (usize, &Attachment)| {
        text::check_size("an attachment's base64", attachment.data.whole(), MAX_ATTACHMENT_BYTES)?;
        let image = CheckedImage::from_base64(attachment.data.whole()).map_err(|why| Refusal::UnsupportedMedia {
            why: format!(
                "attachments[{index}] is refused because {why}; send a still PNG, JPEG, GIF or WebP in base64, of at \
                 most 8,000 pixels a side and 30 megapixels"
            ),
        })?;
        Ok(Attachment { media_type: image.media_type.into(), data: image.base64.into() })
    };
    attachments.iter().enumerate().map(check).collect()
}

impl Node {
    /// One part of what came with this assignment's request. It is empty if nothing did.
    pub(crate) fn extra<T: Clone + Default>(&self, part: impl FnOnce(&MessageExtras) -> &T) -> T {
        self.work.extras.as_deref().map(part).cloned().unwrap_or_default()
    }
}

impl Tree {
    /// The images that came with the answers to these cards.
    pub(crate) fn answer_attachments(&self, cards: &[u32]) -> impl Iterator<Item = Attachment> {
        let answers = cards.iter().filter_map(|&card| self.card(card).answer_extras.as_ref());
        answers.flat_map(|extras| extras.attachments.clone())
    }
}

impl TreeTransaction<'_, '_> {
    /// Whether a message can answer or steer `node` and lose nothing. If not, it runs as work of its own.
    pub(crate) fn can_take_extras(&self, node: &Node, extras: &MessageExtras) -> bool {
        // Only the start of a turn delivers images.
        let delivers_images = extras.attachments.is_empty() || node.unfinished_turn().is_none();
        let own_schema = node.extra(|own| &own.output_schema);
        delivers_images
            && (extras.output_schema.is_empty()
                || self.draft.read(&extras.output_schema) == self.draft.read(&own_schema))
    }

    /// The same extras with no reference in them, as another owner's tree or the outbox needs them.
    pub(crate) fn read_extras(&self, extras: &MessageExtras) -> MessageExtras {
        let read_text = |text: &Body| Body::<Text>::Inline(self.draft.read(text));
        let read_attachment = |attachment: &Attachment| Attachment {
            media_type: attachment.media_type.clone(),
            data: read_text(&attachment.data),
        };
        MessageExtras {
            message_id: extras.message_id.clone(),
            thread_name: extras.thread_name.clone(),
            attachments: extras.attachments.iter().map(read_attachment).collect(),
            context: read_text(&extras.context),
            tools: self.draft.read(&extras.tools).into(),
            output_schema: self.draft.read(&extras.output_schema).into(),
        }
    }
}
