//! The images of people's messages in a thread's history. The history names their bodies, and a turn reads only the latest.

use serde::{Deserialize, Serialize};
use wardroom_core::{BodyReader, Result};
use wardroom_schema::{
    Body, Text,
    body::BodyRef,
    runtime::{Attachment, ContentRef},
};
use wardroom_tree::MAX_ATTACHMENTS_BYTES;

use super::{entry::PromptEntry, loading::readable};
use crate::providers::Image;

/// Anthropic takes more than this many images in a request only if each is small.
const MAX_LOADED_IMAGES: usize = 20;
/// Room for the largest message's images and some earlier ones, within the 32 MB of a request to Anthropic.
const MAX_LOADED_BYTES: usize = MAX_ATTACHMENTS_BYTES + (4 << 20);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct AttachedImage {
    media_type: Text,
    source: ImageSource,
    /// The base64, if this turn's requests show the image.
    #[serde(skip)]
    loaded: Option<Text>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ImageSource {
    Base64(Text),
    /// A body of the message's tree.
    Body(ContentRef),
}

impl From<&Attachment> for AttachedImage {
    fn from(Attachment { media_type, data }: &Attachment) -> Self {
        let source = match data {
            Body::Inline(base64) => ImageSource::Base64(base64.clone()),
            Body::Stored(body) => ImageSource::Body(ContentRef { digest: body.digest(), size: body.size() }),
        };
        Self { media_type: media_type.clone(), source, loaded: None }
    }
}

/// Reads the images of `prompts`, which come latest first, for as long as a request has room.
pub fn load_images<'a>(prompts: impl Iterator<Item = &'a mut PromptEntry>, bodies: &BodyReader) -> Result<()> {
    let mut bytes = 0;
    for image in prompts.flat_map(|prompt| prompt.images.iter_mut().rev()).take(MAX_LOADED_IMAGES) {
        let data = match &image.source {
            ImageSource::Base64(base64) => Body::Inline(base64.clone()),
            ImageSource::Body(ContentRef { digest, size }) => Body::Stored(BodyRef::saved(*digest, *size)),
        };
        bytes += data.stored_bytes();
        if bytes > MAX_LOADED_BYTES {
            break;
        }
        image.loaded = readable(bodies.read(&data))?;
    }
    Ok(())
}

impl PromptEntry {
    pub fn shown_images(&self) -> impl Iterator<Item = Image> {
        let show =
            |image: &AttachedImage| Some(Image { media_type: image.media_type.clone(), base64: image.loaded.clone()? });
        self.images.iter().filter_map(show)
    }

    pub fn hide_images(&mut self) {
        for image in &mut self.images {
            image.loaded = None;
        }
    }

    /// Its words and images as a request shows them. The words say if any image is missing.
    pub fn into_message(self) -> (String, Vec<Image>) {
        let shown: Vec<_> = self.shown_images().collect();
        let text = match self.images.len() - shown.len() {
            0 => self.text,
            missing => format!(
                "{}\n\n(You cannot see {missing} of this message's images: they did not fit, or your provider does not \
                 take them. Tell the sender so if it matters, and do not guess what they show.)",
                self.text
            ),
        };
        (text, shown)
    }
}
