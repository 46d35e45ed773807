//! Putting together a text that quotes bodies.

use wardroom_core::{BodyReader, Result, text::truncate};
use wardroom_schema::{
    Text,
    body::{ComposedText, Excerpt, Paragraph, ParagraphPart},
};

use super::{ParsedQuestion, defuse};

pub fn compose(text: &ComposedText, bodies: &BodyReader) -> Result<Text> {
    match text {
        ComposedText::Whole(text) => Ok(text.clone()),
        ComposedText::Paragraphs(paragraphs) => {
            let paragraphs = paragraphs.iter().map(|paragraph| compose_paragraph(paragraph, bodies));
            Ok(paragraphs.collect::<Result<Vec<_>>>()?.join("\n\n").into())
        }
    }
}

pub fn compose_paragraph(paragraph: &Paragraph, bodies: &BodyReader) -> Result<String> {
    let mut text = String::new();
    for part in &paragraph.parts {
        match part {
            ParagraphPart::Words(words) => text += words,
            ParagraphPart::Quote(body, Excerpt::All) => text += &bodies.read(body)?,
            ParagraphPart::Quote(body, Excerpt::AtMost(limit)) => text += &truncate(&bodies.read(body)?, *limit),
            ParagraphPart::Quote(body, Excerpt::BeforeQuestion) => {
                text.extend(ParsedQuestion::text_before(&bodies.read(body)?));
            }
            ParagraphPart::Json(value) => text += &bodies.read(value)?.to_string(),
            ParagraphPart::FirstOf(choices) => text.extend(bodies.read(choices)?.first().map(|choice| &**choice)),
        }
    }
    Ok(if paragraph.defused { defuse(&text) } else { text })
}
