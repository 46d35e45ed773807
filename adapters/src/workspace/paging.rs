//! Cutting a tool's output into pages.

use anyhow::{Result, ensure};
use serde::Deserialize;

/// About 7,000 tokens, and well below the size at which a tool's result is cut.
pub const PAGE_BYTES: usize = 24 << 10;
/// Bounds what one call holds in memory, to about 16 MiB.
const MAX_PAGES: usize = 680;

/// A page's number, from 1. A model that leaves it out, or gives 0, means the first.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Page(usize);

impl Page {
    pub const LAST_POSSIBLE: Self = Self(MAX_PAGES);

    pub fn number(self) -> usize {
        self.0.max(1)
    }

    /// How much of an output fills this page and shows whether another follows. A tool may stop once it has as much.
    pub fn bytes_needed(self) -> usize {
        self.number().min(MAX_PAGES) * PAGE_BYTES + 1
    }

    /// This page of `text`, with a line that says whether more follows.
    pub fn of(self, text: &str) -> Result<String> {
        let (number, pages) = (self.number(), split(text));
        ensure!(number <= MAX_PAGES, "No output has more than {MAX_PAGES} pages. Ask for a smaller part.");
        ensure!(number <= pages.len(), "There is no page {number}. The last is {}.", pages.len());
        let page = pages[number - 1].strip_suffix('\n').unwrap_or(pages[number - 1]);
        Ok(match pages.len() {
            1 => page.into(),
            last if last == number => format!("{page}\n[Page {number}, the last.]"),
            _ => format!("{page}\n[Page {number}. For more, make the same call with page {}.]", number + 1),
        })
    }
}

pub fn first_page(text: &str) -> &str {
    split(text)[0]
}

pub fn page_count(text: &str) -> usize {
    split(text).len()
}

/// A page ends with a line, unless that would leave it less than half full.
fn split(mut text: &str) -> Vec<&str> {
    let mut pages = Vec::new();
    while text.len() > PAGE_BYTES {
        let most = text.floor_char_boundary(PAGE_BYTES);
        let line_end = text[..most].rfind('\n').filter(|&end| end >= PAGE_BYTES / 2);
        let (page, rest) = text.split_at(line_end.map_or(most, |end| end + 1));
        pages.push(page);
        text = rest;
    }
    pages.push(text);
    pages
}
