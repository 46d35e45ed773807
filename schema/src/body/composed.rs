//! A text that quotes bodies, such as a turn's envelope. It is put together only as it is sent, a paragraph at a time.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Body, BodyRef};
use crate::Text;

/// Leaves a text that is cut some words beside its mark.
const MIN_SHARE_BYTES: usize = 256;

/// Clients see a string.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(untagged)]
pub enum ComposedText {
    Whole(Text),
    /// With an empty line between each and the next.
    Paragraphs(Arc<[Paragraph]>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Paragraph {
    pub parts: Vec<ParagraphPart>,
    /// Whether imitations of a provenance note are defused in it.
    pub defused: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ParagraphPart {
    Words(String),
    Quote(Body, Excerpt),
    /// The first of a card's choices, of which there is at least one.
    FirstOf(Body<Vec<Text>>),
    /// A value, written as JSON.
    Json(Body<Value>),
}

/// How much of a text is quoted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Excerpt {
    All,
    /// At most this many bytes, with a mark where it is cut.
    AtMost(usize),
    /// What a turn said before its closing question.
    BeforeQuestion,
}

impl ComposedText {
    /// As `Body::whole`.
    #[track_caller]
    pub fn whole(&self) -> &Text {
        match self {
            Self::Whole(text) => text,
            Self::Paragraphs(_) => panic!("a composed text was used before it was put together"),
        }
    }

    /// The bodies that it quotes.
    pub fn quoted_bodies(&self) -> impl Iterator<Item = &BodyRef> {
        let paragraphs = if let Self::Paragraphs(paragraphs) = self { &paragraphs[..] } else { &[] };
        paragraphs.iter().flat_map(|paragraph| &paragraph.parts).filter_map(|part| match part {
            ParagraphPart::Quote(Body::Stored(reference), _)
            | ParagraphPart::FirstOf(Body::Stored(reference))
            | ParagraphPart::Json(Body::Stored(reference)) => Some(reference),
            _ => None,
        })
    }

    /// The same text, unless its bodies have more than `max_bytes`. Each is then cut to an equal share of that.
    pub fn within(&self, max_bytes: usize) -> Self {
        let (count, bytes) = self.quoted_bodies().fold((0, 0), |(count, bytes), body| (count + 1, bytes + body.size()));
        match self {
            Self::Paragraphs(paragraphs) if bytes > max_bytes => {
                let mut paragraphs = paragraphs.to_vec();
                for part in paragraphs.iter_mut().flat_map(|paragraph| &mut paragraph.parts) {
                    if let ParagraphPart::Quote(Body::Stored(_), excerpt @ Excerpt::All) = part {
                        *excerpt = Excerpt::AtMost((max_bytes / count).max(MIN_SHARE_BYTES));
                    }
                }
                Self::Paragraphs(paragraphs.into())
            }
            _ => self.clone(),
        }
    }
}

impl Default for ComposedText {
    fn default() -> Self {
        Self::Whole(Text::default())
    }
}

impl From<Paragraph> for ComposedText {
    fn from(paragraph: Paragraph) -> Self {
        Self::Paragraphs([paragraph].into())
    }
}

impl From<&Body> for ComposedText {
    fn from(body: &Body) -> Self {
        match body {
            Body::Inline(text) => Self::Whole(text.clone()),
            Body::Stored(_) => Paragraph::from(body).into(),
        }
    }
}

impl Paragraph {
    pub fn words(mut self, words: impl Into<String>) -> Self {
        self.parts.push(ParagraphPart::Words(words.into()));
        self
    }

    pub fn quote(self, text: &Body) -> Self {
        self.excerpt(text, Excerpt::All)
    }

    pub fn excerpt(mut self, text: &Body, excerpt: Excerpt) -> Self {
        self.parts.push(ParagraphPart::Quote(text.clone(), excerpt));
        self
    }

    pub fn first_of(mut self, choices: &Body<Vec<Text>>) -> Self {
        self.parts.push(ParagraphPart::FirstOf(choices.clone()));
        self
    }

    pub fn json(mut self, value: &Body<Value>) -> Self {
        self.parts.push(ParagraphPart::Json(value.clone()));
        self
    }

    pub fn then(mut self, rest: Self) -> Self {
        self.parts.extend(rest.parts);
        self
    }

    /// The bytes that are read to put it together.
    pub fn source_bytes(&self) -> usize {
        let bytes = |part: &ParagraphPart| match part {
            ParagraphPart::Words(words) => words.len(),
            ParagraphPart::Quote(Body::Inline(text), _) => text.len(),
            ParagraphPart::Quote(text, _) => text.stored_bytes(),
            ParagraphPart::FirstOf(choices) => choices.stored_bytes(),
            ParagraphPart::Json(value) => value.stored_bytes(),
        };
        self.parts.iter().map(bytes).sum()
    }
}

impl From<String> for Paragraph {
    fn from(words: String) -> Self {
        Self::default().words(words)
    }
}

impl From<&str> for Paragraph {
    fn from(words: &str) -> Self {
        Self::default().words(words)
    }
}

impl From<&Body> for Paragraph {
    fn from(text: &Body) -> Self {
        Self::default().quote(text)
    }
}
