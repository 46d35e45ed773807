//! `search_files`. It opens each file itself, since `git grep` would read through a folder that has become a link.

use std::{fmt::Write, io::Read, path::Path};

use anyhow::Result;
use cap_std::fs::Dir;
use memchr::{memchr, memchr_iter, memrchr};
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::{
    Workspace,
    folder::open_plain_file,
    paging::Page,
    path::one_line,
    text::{MAX_EDITED_BYTES, is_readable, shown_line, without_mark},
};

/// Of a longer line, only this much on each side of the match's start is shown.
const CONTEXT_BYTES: usize = 200;
const MAX_NAMED_FILES: usize = 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SearchFiles {
    pattern: String,
    #[serde(default)]
    path: String,
    #[serde(default)]
    glob: String,
    #[serde(default)]
    ignore_case: bool,
    #[serde(default)]
    page: Page,
}

impl Workspace {
    pub(super) async fn search_files(&self, args: SearchFiles) -> Result<String> {
        let pattern = with_ascii_word_boundaries(&args.pattern);
        let regex =
            RegexBuilder::new(&pattern).case_insensitive(args.ignore_case).multi_line(true).crlf(true).build()?;
        let files = self.find_files(&self.path(&args.path)?, &args.glob).await?;
        let folder = self.folder()?;
        let (mut found, mut too_large, mut content) = (String::new(), Vec::new(), Vec::new());
        'search: for siblings in files.chunk_by(|one, other| one.parent() == other.parent()) {
            let Ok(parent) = folder.subfolder(siblings[0].parent().unwrap_or("".as_ref())) else { continue };
            for file in siblings {
                if found.len() >= args.page.bytes_needed() {
                    break 'search;
                }
                match read_whole(&parent, file, &mut content) {
                    Ok(true) => add_matches(&regex, file, &content, args.page.bytes_needed(), &mut found)?,
                    Ok(false) => too_large.push(one_line(file)),
                    // A link, a submodule or the like, which holds no text of the workspace's.
                    Err(_) => {}
                }
                tokio::task::consume_budget().await;
            }
        }
        if found.is_empty() {
            found.push_str("Nothing matches.\n");
        }
        if !too_large.is_empty() {
            too_large.truncate(MAX_NAMED_FILES);
            write!(found, "Files of over {} MiB were not searched: {}", MAX_EDITED_BYTES >> 20, too_large.join(", "))?;
        }
        args.page.of(&found)
    }
}

/// With Unicode's `\b`, one character outside ASCII sends a whole file to the regex crate's slowest engine. A pattern
/// that has such characters itself is left as it is.
fn with_ascii_word_boundaries(pattern: &str) -> String {
    if !pattern.is_ascii() || pattern.contains(r"\b{") {
        return pattern.into();
    }
    pattern.split(r"\\").map(|part| part.replace(r"\b", r"(?-u:\b)")).collect::<Vec<_>>().join(r"\\")
}

/// Reads a file into `content`, or returns false if it is too large.
fn read_whole(parent: &Dir, file: &Path, content: &mut Vec<u8>) -> Result<bool> {
    let (file, metadata) = open_plain_file(parent, file.file_name().unwrap_or_default())?;
    if metadata.len() > MAX_EDITED_BYTES as u64 {
        return Ok(false);
    }
    content.clear();
    content.reserve(metadata.len() as usize);
    file.take(metadata.len()).read_to_end(content)?;
    Ok(true)
}

/// Adds each line on which a match begins to `found`, until that has `max_bytes`.
fn add_matches(regex: &Regex, file: &Path, content: &[u8], max_bytes: usize, found: &mut String) -> Result<()> {
    if !is_readable(content) {
        return Ok(());
    }
    let content = without_mark(content);
    let (mut number, mut from) = (1, 0);
    while from < content.len()
        && found.len() < max_bytes
        && let Some(at) = regex.find_at(content, from).map(|found| found.start())
    {
        let start = memrchr(b'\n', &content[..at]).map_or(0, |newline| newline + 1);
        if start == content.len() {
            break;
        }
        let end = memchr(b'\n', &content[at..]).map_or(content.len(), |newline| at + newline + 1);
        number += memchr_iter(b'\n', &content[from..start]).count();
        let shown = start.max(at.saturating_sub(CONTEXT_BYTES))..end.min(at + CONTEXT_BYTES);
        let before = if shown.start > start { "…" } else { "" };
        let after = if shown.end < end { "…" } else { "" };
        writeln!(found, "{}:{number}:{before}{}{after}", one_line(file), shown_line(&content[shown]))?;
        (number, from) = (number + 1, end);
    }
    Ok(())
}
