//! Markdown that anyone may have written, as HTML that is safe to put in a page.

use std::{collections::BTreeSet, fmt};

use linkify::{LinkFinder, LinkKind};
use pulldown_cmark::{
    Alignment, CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeStream, html::write_html_fmt,
};

/// A longer text is not parsed.
const MAX_MARKDOWN_BYTES: usize = 64 * 1024;
/// Deeper quotes and lists are unreadable, and slow to lay out.
const MAX_DEPTH: usize = 24;
/// The HTML may be this many times as long as its text, plus `SPARE_HTML_BYTES`. Link references and ragged tables could
/// otherwise make it thousands of times as long.
const MAX_GROWTH: usize = 4;
const SPARE_HTML_BYTES: usize = 32 * 1024;
const EXTENSIONS: Options = Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH);
const LINK_PREFIXES: [&str; 3] = ["https://", "http://", "mailto:"];

/// Renders CommonMark with tables and strikethrough, in which a line end is a line break and a bare web address is a
/// link. Raw HTML becomes text. An image, or a link that is not `http`, `https` or `mailto`, becomes its words. A text that
/// is too long, too deep or too expansive is shown as it was written.
pub fn to_safe_html(markdown: &str) -> String {
    render(markdown).unwrap_or_else(|| {
        let mut html = String::new();
        let events = [Event::Start(Tag::Paragraph)].into_iter().chain(plain_lines(markdown));
        pulldown_cmark::html::push_html(&mut html, events.chain([Event::End(TagEnd::Paragraph)]));
        html
    })
}

fn render(markdown: &str) -> Option<String> {
    if markdown.len() > MAX_MARKDOWN_BYTES {
        return None;
    }
    let markdown = &show_unused_definitions(markdown)?;
    let mut html = BoundedString { text: String::new(), max_bytes: markdown.len() * MAX_GROWTH + SPARE_HTML_BYTES };
    let mut events = Vec::new();
    // For each open element, its tag in the output, or `None` if only its content is kept.
    let mut open: Vec<Option<TagEnd>> = Vec::new();
    for event in TextMergeStream::new(Parser::new_ext(markdown, EXTENSIONS)) {
        let is_literal = open.iter().any(|tag| matches!(tag, Some(TagEnd::Link | TagEnd::CodeBlock)));
        match event {
            Event::Start(tag) => {
                let tag = safe_tag(tag);
                open.push(tag.as_ref().map(Tag::to_end));
                events.extend(tag.map(Event::Start));
            }
            Event::End(_) => events.extend(open.pop().flatten().map(Event::End)),
            Event::Html(raw) | Event::InlineHtml(raw) => events.extend(plain_lines(&raw)),
            Event::SoftBreak => events.push(Event::HardBreak),
            Event::Text(text) if !is_literal => push_with_links(&mut events, &text),
            event => events.push(event),
        }
        if open.len() > MAX_DEPTH || events.len() > html.max_bytes {
            return None;
        }
    }
    write_html_fmt(&mut html, events.into_iter()).ok().map(|()| html.text)
}

/// CommonMark takes a line such as `[ERROR]: timeout` for a link's definition, and hides it. This escapes each one that no
/// link uses. `None` if some are left, as when a label is repeated.
fn show_unused_definitions(markdown: &str) -> Option<String> {
    let unused = unused_definitions(markdown);
    let mut escaped = markdown.to_owned();
    for start in unused.iter().rev() {
        escaped.insert(*start, '\\');
    }
    (unused.is_empty() || unused_definitions(&escaped).is_empty()).then_some(escaped)
}

/// Where each link definition that no link or image uses begins.
fn unused_definitions(markdown: &str) -> BTreeSet<usize> {
    let mut parser = Parser::new_ext(markdown, EXTENSIONS);
    let mut unused: BTreeSet<_> = parser.reference_definitions().iter().map(|(_, link)| link.span.start).collect();
    while !unused.is_empty()
        && let Some(event) = parser.next()
    {
        if let Event::Start(Tag::Link { id, .. } | Tag::Image { id, .. }) = event
            && let Some(link) = parser.reference_definitions().get(&id)
        {
            unused.remove(&link.span.start);
        }
    }
    unused
}

/// The tag to write for `tag`, if any. No tag keeps a part that would become a `class` or a `style`.
fn safe_tag(tag: Tag<'_>) -> Option<Tag<'_>> {
    match tag {
        Tag::Image { .. } => None,
        Tag::Link { link_type, ref dest_url, .. } => {
            (link_type == LinkType::Email || is_allowed_link(dest_url)).then_some(tag)
        }
        Tag::HtmlBlock => Some(Tag::Paragraph),
        Tag::CodeBlock(_) => Some(Tag::CodeBlock(CodeBlockKind::Indented)),
        Tag::Table(columns) => Some(Tag::Table(vec![Alignment::None; columns.len()])),
        tag => Some(tag),
    }
}

fn is_allowed_link(url: &str) -> bool {
    LINK_PREFIXES.iter().any(|prefix| url.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix)))
}

fn text_event<'a>(text: &str) -> Event<'a> {
    Event::Text(text.to_owned().into())
}

fn plain_lines<'a>(text: &str) -> impl Iterator<Item = Event<'a>> {
    text.split('\n').flat_map(|line| [Event::HardBreak, text_event(line)]).skip(1)
}

fn push_with_links(events: &mut Vec<Event<'_>>, text: &str) {
    for span in LinkFinder::new().kinds(&[LinkKind::Url]).spans(text) {
        let words = span.as_str();
        if span.kind().is_some() && is_allowed_link(words) {
            let dest_url = words.to_owned().into();
            let link = Tag::Link { link_type: LinkType::Autolink, dest_url, title: "".into(), id: "".into() };
            events.extend([Event::Start(link), text_event(words), Event::End(TagEnd::Link)]);
        } else {
            events.push(text_event(words));
        }
    }
}

/// A string that refuses to grow past `max_bytes`.
struct BoundedString {
    text: String,
    max_bytes: usize,
}

impl fmt::Write for BoundedString {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        if self.text.len() + more.len() > self.max_bytes {
            return Err(fmt::Error);
        }
        self.text.push_str(more);
        Ok(())
    }
}
