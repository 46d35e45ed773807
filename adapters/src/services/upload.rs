//! A member's recording or photo, once its format is known.

use bytes::Bytes;
use wardroom_schema::room::InputKind;

use super::{format::MediaFormat, metadata};

/// A longer label is not repeated in a refusal.
const MAX_LABEL_BYTES: usize = 80;

/// A validated upload. It stays in memory, and has no `Debug` so that it cannot be logged.
pub struct Upload {
    pub(super) format: MediaFormat,
    pub(super) bytes: Bytes,
}

#[derive(Debug, PartialEq)]
pub enum UploadError {
    Empty,
    /// A message that gives the upload's label, its real format, and the accepted formats.
    Mislabelled(String),
}

impl Upload {
    /// The bytes decide the format, and a label must agree with them. A photo loses its metadata here.
    pub fn read(kind: InputKind, content_type: Option<&str>, bytes: Bytes) -> Result<Self, UploadError> {
        if bytes.is_empty() {
            return Err(UploadError::Empty);
        }
        let label = content_type.and_then(|label| label.split(';').next()).map(|label| label.trim().to_lowercase());
        let label = label.as_deref().filter(|label| !matches!(*label, "" | "application/octet-stream"));
        let agrees = |format| label.is_none_or(|label| MediaFormat::from_media_type(label) == Some(format));
        let Some(format) = MediaFormat::detect(&bytes).filter(|&format| format.kind() == kind && agrees(format)) else {
            return Err(mislabelled(kind, label, infer::get(&bytes).map_or("of no known format", |is| is.mime_type())));
        };
        let bytes = match kind {
            InputKind::Voice => bytes,
            InputKind::Photo => metadata::strip(bytes)
                .ok_or_else(|| mislabelled(kind, label, &format!("a damaged {}", format.media_type())))?,
        };
        Ok(Self { format, bytes })
    }
}

fn mislabelled(kind: InputKind, label: Option<&str>, is: &str) -> UploadError {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/.+-".contains(&byte);
    let said = match label {
        None => "has no label".into(),
        Some(label) if label.len() <= MAX_LABEL_BYTES && label.bytes().all(plain) => format!("is labelled {label}"),
        Some(_) => "has an unreadable label".into(),
    };
    let taken = match kind {
        InputKind::Voice => "a recording must be WebM, MP4, Ogg or WAV",
        InputKind::Photo => "a photo must be PNG, JPEG or WebP",
    };
    UploadError::Mislabelled(format!("the upload {said} and is {is}; {taken}, and any label must match"))
}

#[cfg(test)]
mod tests {
    use InputKind::{Photo, Voice};

    use super::{super::format::samples::*, *};

    #[test]
    fn what_browsers_send_is_taken() {
        for (kind, label, bytes, extension) in [
            (Voice, Some("audio/webm;codecs=opus"), webm(), "webm"),
            (Voice, Some("Video/WebM"), webm(), "webm"),
            (Voice, Some("audio/mp4; codecs=\"mp4a.40.2\""), MP4.into(), "mp4"),
            (Voice, Some("video/mp4"), MP4.into(), "mp4"),
            (Voice, Some("audio/ogg; codecs=opus"), OPUS.into(), "ogg"),
            (Voice, Some("audio/wav"), WAV.into(), "wav"),
            (Voice, None, WAV.into(), "wav"),
            (Photo, Some("application/octet-stream"), png(), "png"),
            (Photo, Some("image/jpeg"), jpeg(), "jpeg"),
            (Photo, Some(""), webp(), "webp"),
        ] {
            let upload = Upload::read(kind, label, bytes.clone()).unwrap();
            assert_eq!((upload.format.extension(), upload.bytes), (extension, bytes), "{label:?}");
        }
    }

    #[test]
    fn a_refusal_says_what_the_upload_is_and_what_is_taken() {
        assert_eq!(Upload::read(Voice, Some("audio/webm"), Bytes::new()).err(), Some(UploadError::Empty));
        for (kind, label, bytes, words) in [
            (Photo, Some("image/png"), jpeg(), "is labelled image/png and is image/jpeg; a photo must be PNG"),
            (Voice, Some("image/png"), png(), "is image/png; a recording must be WebM"),
            (Voice, Some("text/plain"), webm(), "is labelled text/plain and is video/webm"),
            (Photo, None, "GIF89a....".into(), "has no label and is image/gif"),
            (Voice, Some("audio/webm"), "hello".into(), "is of no known format"),
            (Photo, Some("<b>"), png(), "has an unreadable label"),
            (Photo, Some("image/png"), png().slice(..20), "is a damaged image/png"),
        ] {
            let unfit = Upload::read(kind, label, bytes).err();
            assert!(matches!(&unfit, Some(UploadError::Mislabelled(why)) if why.contains(words)), "{unfit:?}");
        }
    }
}
