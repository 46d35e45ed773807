//! Showing an answer's words as they arrive, without the reasoning that some servers leave in them.

use std::{cell::RefCell, collections::HashSet};

use crate::{providers::strip_reasoning, turn::ReplyStream};

const OPENING_TAG: &str = "<think>";
const CLOSING_TAG: &str = "</think>";

/// The models, by `Endpoint::source`, that have been seen to reason with no opening tag. Nothing else tells their
/// reasoning from their words until it ends.
pub type UntaggedReasoners = RefCell<HashSet<String>>;

pub fn has_untagged_reasoning(text: &str) -> bool {
    strip_reasoning(text).len() < text.len() && !text.trim_start().starts_with(OPENING_TAG)
}

pub struct AnswerStream<'a> {
    reply: ReplyStream<'a>,
    /// The parts of the reply that earlier answers gave.
    earlier: String,
    text: String,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    BeforeWords,
    Reasoning,
    Words,
}

impl<'a> AnswerStream<'a> {
    pub fn new(mut reply: ReplyStream<'a>, earlier: String, opens_with_reasoning: bool) -> Self {
        reply.replace(earlier.trim_start());
        let stage = if opens_with_reasoning { Stage::Reasoning } else { Stage::BeforeWords };
        Self { reply, earlier, text: String::new(), stage }
    }

    pub fn push(&mut self, piece: &str) {
        // The tag may have begun in an earlier piece, and a line break may follow it.
        let unsearched = self.text.floor_char_boundary(self.text.len().saturating_sub(CLOSING_TAG.len()));
        self.text.push_str(piece);
        match self.stage {
            _ if self.text[unsearched..].contains(CLOSING_TAG) => self.show_from_start(),
            Stage::BeforeWords => self.show_from_start(),
            Stage::Reasoning => {}
            Stage::Words => self.reply.push(piece),
        }
    }

    /// Call if the answer came to its own end.
    pub fn finish(&mut self) {
        self.reply.finish();
    }

    fn show_from_start(&mut self) {
        let (opening, words) = (self.text.trim_start(), strip_reasoning(&self.text));
        if opening.starts_with(OPENING_TAG) && !opening.contains(CLOSING_TAG) {
            self.stage = Stage::Reasoning;
        } else if OPENING_TAG.starts_with(opening) || words.trim().is_empty() {
            self.stage = Stage::BeforeWords;
            self.reply.replace(self.earlier.trim_start());
        } else if self.stage != Stage::Reasoning || words.len() < self.text.len() {
            self.stage = Stage::Words;
            self.reply.replace([&self.earlier, words].concat().trim_start());
        }
    }
}
