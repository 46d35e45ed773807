//! A Markdown file as lines of plain words.

use std::sync::LazyLock;

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};
use regex::Regex;

use super::pattern;

static TAG: LazyLock<Regex> = LazyLock::new(|| pattern("<[^>]*>"));

pub(crate) struct MarkdownLine {
    /// The byte offset at which the line starts.
    pub offset: usize,
    pub number: usize,
    pub heading: Option<HeadingLevel>,
    /// The line's list nesting depth.
    pub depth: usize,
    pub words: String,
}

/// Code blocks and comments are left out, since a heading in one is only an example.
pub(crate) fn parse(text: &str) -> Vec<MarkdownLine> {
    let breaks: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let mut lines = Vec::<MarkdownLine>::new();
    let mut hidden = false;
    let mut depth = 0;
    for (event, span) in Parser::new(text).into_offset_iter() {
        let mut begin = |at, heading, words: &str| {
            let number = breaks.partition_point(|end| *end < at) + 1;
            lines.push(MarkdownLine { offset: at, number, heading, depth, words: words.into() });
        };
        match event {
            Event::Start(Tag::CodeBlock(_)) => hidden = true,
            Event::Start(Tag::HtmlBlock) => hidden = text[span].trim_start().starts_with("<!--"),
            Event::End(TagEnd::CodeBlock | TagEnd::HtmlBlock) => hidden = false,
            Event::Start(Tag::List(_)) => depth += 1,
            Event::End(TagEnd::List(_)) => depth -= 1,
            Event::Start(Tag::Heading { level, .. }) => begin(span.start, Some(level), ""),
            Event::Start(Tag::Paragraph | Tag::Item) => begin(span.start, None, ""),
            Event::SoftBreak | Event::HardBreak => begin(span.end, None, ""),
            Event::InlineHtml(tag) if tag.to_lowercase().starts_with("<br") => begin(span.end, None, ""),
            Event::Html(html) if !hidden => begin(span.start, None, &TAG.replace_all(&html, " ")),
            Event::Text(words) | Event::Code(words) if !hidden => {
                if let Some(line) = lines.last_mut() {
                    line.words += &words;
                }
            }
            _ => {}
        }
    }
    for line in &mut lines {
        line.words = line.words.trim().into();
    }
    lines.retain(|line| line.heading.is_some() || !line.words.is_empty());
    lines
}
