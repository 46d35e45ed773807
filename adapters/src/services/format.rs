//! The formats of recordings and pictures, and their names.

use wardroom_schema::room::InputKind;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MediaFormat {
    WebM,
    Mp4,
    Ogg,
    Wav,
    Png,
    Jpeg,
    WebP,
}

impl MediaFormat {
    pub fn detect(bytes: &[u8]) -> Option<Self> {
        Self::from_media_type(infer::get(bytes)?.mime_type())
    }

    /// `label` is in lower case and has no parameters. Browsers label some recordings of sound alone as video.
    pub fn from_media_type(label: &str) -> Option<Self> {
        Some(match label {
            "audio/webm" | "video/webm" => Self::WebM,
            "audio/mp4" | "video/mp4" | "audio/m4a" | "audio/x-m4a" => Self::Mp4,
            "audio/ogg" | "video/ogg" | "application/ogg" | "audio/opus" => Self::Ogg,
            "audio/wav" | "audio/x-wav" | "audio/wave" | "audio/vnd.wave" => Self::Wav,
            "image/png" => Self::Png,
            "image/jpeg" | "image/jpg" => Self::Jpeg,
            "image/webp" => Self::WebP,
            _ => return None,
        })
    }

    pub fn kind(self) -> InputKind {
        match self {
            Self::WebM | Self::Mp4 | Self::Ogg | Self::Wav => InputKind::Voice,
            Self::Png | Self::Jpeg | Self::WebP => InputKind::Photo,
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::WebM => "audio/webm",
            Self::Mp4 => "audio/mp4",
            Self::Ogg => "audio/ogg",
            Self::Wav => "audio/wav",
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::WebP => "image/webp",
        }
    }

    pub fn extension(self) -> &'static str {
        self.media_type().rsplit('/').next().unwrap_or_default()
    }
}

/// The containers of each format, around no real sound or pixels. Each picture is 3 by 2.
#[cfg(test)]
pub mod samples {
    use bytes::Bytes;
    use img_parts::png::PngChunk;

    pub const MP4: &[u8] = b"\0\0\0\x18ftypiso5\0\0\0\x01isomiso5";
    pub const OPUS: &[u8] = b"OggS\0\x02\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01\x13OpusHead\x01\x01";
    pub const WAV: &[u8] = b"RIFF\x24\0\0\0WAVEfmt \x10\0\0\0";

    pub fn webm() -> Bytes {
        [&b"\x1a\x45\xdf\xa3\x87\x42\x82\x84webm"[..], &[0; 300]].concat().into()
    }

    pub fn png() -> Bytes {
        let chunk = |kind: &[u8; 4], data| PngChunk::new(*kind, Bytes::from_static(data)).encoder().bytes();
        let header = chunk(b"IHDR", b"\0\0\0\x03\0\0\0\x02\x08\0\0\0\0");
        [&b"\x89PNG\r\n\x1a\n"[..], &header, &chunk(b"IDAT", b"pixels"), &chunk(b"IEND", b"")].concat().into()
    }

    pub fn jpeg() -> Bytes {
        let frame = b"\xff\xd8\xff\xc0\0\x0b\x08\0\x02\0\x03\x01\x01\x11\0";
        [&frame[..], b"\xff\xda\0\x08\x01\x01\0\0\x3f\0pixels\xff\0\xff\xd9"].concat().into()
    }

    pub fn webp() -> Bytes {
        Bytes::from_static(b"RIFF\x18\0\0\0WEBPVP8L\x0c\0\0\0\x2f\x02\x40\0\0pixels\0")
    }
}
