//! Checking that an image, from a person or a tool, is of a kind that both OpenAI and Anthropic accept.

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
    prelude::BASE64_STANDARD,
};
use imagesize::{ImageSize, ImageType};

/// Anthropic's limit on one image.
const MAX_SIDE_PIXELS: usize = 8000;
/// OpenAI's limit on one image, in squares of `PATCH_PIXELS`.
const MAX_PATCHES: usize = 30_000;
const PATCH_PIXELS: usize = 32;

const ANY_PADDING: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Clone, Debug, PartialEq)]
pub struct CheckedImage {
    /// Read from the bytes, since Anthropic refuses an image whose label is wrong.
    pub media_type: &'static str,
    pub base64: String,
}

impl CheckedImage {
    /// The image in `data`, or why a provider would refuse it. The base64 may also come in lines, or as a `data:` URL.
    pub fn from_base64(data: &str) -> Result<Self, &'static str> {
        let mut digits = Vec::from(data.split_once(";base64,").map_or(data, |(_, digits)| digits));
        digits.retain(|digit| !digit.is_ascii_whitespace());
        let bytes = ANY_PADDING.decode(digits).map_err(|_| "it is not base64")?;
        let media_type = match imagesize::image_type(&bytes) {
            Ok(ImageType::Png) => "image/png",
            Ok(ImageType::Jpeg) => "image/jpeg",
            Ok(ImageType::Webp) => "image/webp",
            Ok(ImageType::Gif) if is_animated(&bytes) => return Err("it is animated"),
            Ok(ImageType::Gif) => "image/gif",
            _ => return Err("it is no PNG, JPEG, GIF or WebP"),
        };
        let size = imagesize::blob_size(&bytes).ok().filter(|size| size.width > 0 && size.height > 0);
        let ImageSize { width, height } = size.ok_or("it is damaged")?;
        if width.max(height) > MAX_SIDE_PIXELS
            || width.div_ceil(PATCH_PIXELS) * height.div_ceil(PATCH_PIXELS) > MAX_PATCHES
        {
            return Err("it has too many pixels");
        }
        Ok(Self { media_type, base64: BASE64_STANDARD.encode(bytes) })
    }
}

/// OpenAI takes only a still GIF. Each frame of an animation opens with a block that gives its delay.
fn is_animated(gif: &[u8]) -> bool {
    gif.windows(9).filter(|block| matches!(block, [0x21, 0xF9, 4, _, _, _, _, 0, 0x2C | 0x21])).count() > 1
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The start of a PNG, in base64.
    fn png(width: u32, height: u32) -> String {
        BASE64_STANDARD.encode(
            [&b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR"[..], &width.to_be_bytes(), &height.to_be_bytes(), &[8]].concat(),
        )
    }

    fn gif(frames: usize) -> String {
        let frame = b"\x21\xF9\x04\0\x0a\0\0\0\x2C\0\0\0\0\x01\0\x01\0\0\x02\x02\x44\x01\0";
        BASE64_STANDARD.encode([&b"GIF89a\x01\0\x01\0\0\0\0"[..], &frame.repeat(frames), b";"].concat())
    }

    #[test]
    fn each_format_is_known_by_its_bytes() {
        let jpeg = BASE64_STANDARD.encode(b"\xFF\xD8\xFF\xC0\0\x0b\x08\0\x02\0\x03\x01\x01\x11\0");
        let webp = BASE64_STANDARD.encode(b"RIFF\x16\0\0\0WEBPVP8X\x0a\0\0\0\0\0\0\0\x02\0\0\x01\0\0");
        for (base64, media_type) in
            [(png(8000, 3000), "image/png"), (jpeg, "image/jpeg"), (webp, "image/webp"), (gif(1), "image/gif")]
        {
            assert_eq!(CheckedImage::from_base64(&base64), Ok(CheckedImage { media_type, base64 }));
        }
    }

    #[test]
    fn loose_base64_is_made_strict() {
        let strict = png(3, 2);
        let loose = format!("data:image/png;base64,{}\r\n{}\n", &strict[..8], strict[8..].strip_suffix("==").unwrap());
        assert_eq!(CheckedImage::from_base64(&loose).unwrap().base64, strict);
    }

    #[test]
    fn what_a_provider_would_refuse_has_its_reason() {
        for (data, why) in [
            ("<svg/>".into(), "it is not base64"),
            (BASE64_STANDARD.encode("<svg width='1' height='1'/>"), "it is no PNG, JPEG, GIF or WebP"),
            (gif(2), "it is animated"),
            (png(3, 2)[..24].into(), "it is damaged"),
            (png(0, 2), "it is damaged"),
            (png(10, 8001), "it has too many pixels"),
            (png(6000, 6000), "it has too many pixels"),
        ] {
            assert_eq!(CheckedImage::from_base64(&data), Err(why));
        }
    }
}
