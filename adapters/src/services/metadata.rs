//! Strips a photo's metadata: where, when and with what it was taken.

use bytes::Bytes;
use exif::{In, Tag};
use img_parts::{
    DynImage, ImageEXIF,
    jpeg::{JpegSegment, markers},
};

/// The chunks that decide how a picture looks.
const PNG_CHUNKS: [&[u8; 4]; 10] =
    [b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP"];
const WEBP_CHUNKS: [&[u8; 4]; 7] = [b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ICCP", b"ANIM", b"ANMF"];

/// The photo with its pixels, colours and orientation only. `None` if its container is damaged.
pub fn strip(photo: Bytes) -> Option<Bytes> {
    let mut image = DynImage::from_bytes(photo).ok()??;
    image.dimensions()?;
    let orientation = image.exif().and_then(|exif| orientation(&exif));
    match &mut image {
        DynImage::Jpeg(jpeg) => jpeg.segments_mut().retain(affects_rendering),
        DynImage::Png(png) => png.chunks_mut().retain(|chunk| PNG_CHUNKS.contains(&&chunk.kind())),
        DynImage::WebP(webp) => webp.chunks_mut().retain(|chunk| WEBP_CHUNKS.contains(&&chunk.id())),
    }
    image.set_exif(orientation.map(exif_of));
    let DynImage::Jpeg(jpeg) = image else { return Some(image.encoder().bytes()) };
    // Phones put further pictures or a film after the image's end, each with metadata of its own.
    let scan = 2 + jpeg.segments().iter().map(JpegSegment::len).sum::<usize>();
    let bytes = jpeg.encoder().bytes();
    let end = bytes.get(scan..)?.windows(2).position(|pair| pair == [markers::P, markers::EOI])?;
    Some(bytes.slice(..scan + end + 2))
}

fn affects_rendering(segment: &JpegSegment) -> bool {
    match segment.marker() {
        markers::APP0..=markers::APP15 | markers::COM => {
            [&b"JFIF\0"[..], b"ICC_PROFILE\0", b"Adobe"].iter().any(|name| segment.contents().starts_with(name))
        }
        _ => true,
    }
}

fn orientation(exif: &[u8]) -> Option<u8> {
    let read = exif::Reader::new().continue_on_error(true).read_raw(exif.into());
    let exif = read.or_else(|error| error.distill_partial_result(drop)).ok()?;
    exif.get_field(Tag::Orientation, In::PRIMARY)?.value.get_uint(0)?.try_into().ok()
}

/// A big-endian TIFF header, and one directory whose only entry is the orientation.
fn exif_of(orientation: u8) -> Bytes {
    [&b"MM\0\x2a\0\0\0\x08"[..], b"\0\x01\x01\x12\0\x03\0\0\0\x01", &[0, orientation, 0, 0], &[0; 4]].concat().into()
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use exif::{Field, Value, experimental::Writer};
    use img_parts::{
        png::PngChunk,
        riff::{RiffChunk, RiffContent},
    };

    use super::{super::format::samples, *};

    const PLACE: &[u8] = b"12 Elm Street";

    /// `plain`, on its side, with the place written wherever its format allows.
    fn as_a_phone_saves(plain: Bytes) -> Bytes {
        let fields = [(Tag::Orientation, Value::Short(vec![6])), (Tag::GPSMapDatum, Value::Ascii(vec![PLACE.into()]))];
        let fields = fields.map(|(tag, value)| Field { tag, ifd_num: In::PRIMARY, value });
        let mut writer = Writer::new();
        let mut exif = Cursor::new(Vec::new());
        for field in &fields {
            writer.push_field(field);
        }
        writer.write(&mut exif, true).unwrap();
        let mut image = DynImage::from_bytes(plain).unwrap().unwrap();
        match &mut image {
            DynImage::Jpeg(jpeg) => {
                jpeg.segments_mut().insert(0, JpegSegment::new_with_contents(markers::APP1, PLACE.into()));
            }
            DynImage::Png(png) => png.chunks_mut().insert(1, PngChunk::new(*b"iTXt", PLACE.into())),
            DynImage::WebP(webp) => webp.chunks_mut().push(RiffChunk::new(*b"XMP ", RiffContent::Data(PLACE.into()))),
        }
        image.set_exif(Some(exif.into_inner().into()));
        [&image.encoder().bytes(), PLACE].concat().into()
    }

    #[test]
    fn a_photo_loses_its_place_and_keeps_its_orientation() {
        let count = |bytes: &[u8], part: &[u8]| bytes.windows(part.len()).filter(|window| *window == part).count();
        for photo in [samples::jpeg(), samples::png(), samples::webp()].map(as_a_phone_saves) {
            let sent = strip(photo.clone()).unwrap();
            assert_eq!((count(&photo, PLACE), count(&sent, PLACE), count(&sent, b"pixels")), (3, 0, 1));
            let exif = exif::Reader::new().read_from_container(&mut Cursor::new(&sent)).unwrap();
            let fields: Vec<_> = exif.fields().map(|field| (field.tag, field.value.get_uint(0))).collect();
            assert_eq!(fields, [(Tag::Orientation, Some(6))]);
        }
    }
}
