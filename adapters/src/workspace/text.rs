//! Changing a file's text while its byte order mark, line endings and encoding stay as they are.
//!
//! A model reads and writes UTF-8 with `\n`. An edit works on bytes, so whatever it does not replace is untouched.

use anyhow::{Result, bail, ensure};
use memchr::{memchr, memchr_iter, memmem};

pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
const UTF_16_MARKS: [&[u8]; 2] = [b"\xFF\xFE", b"\xFE\xFF"];
/// How much of a file git looks at to tell whether it is binary.
const SNIFFED_BYTES: usize = 8000;
/// How much of a file that git calls binary is looked at, to tell whether it is mostly text.
pub const SAMPLE_BYTES: usize = 64 << 10;
/// An edit holds the whole file in memory.
pub const MAX_EDITED_BYTES: usize = 16 << 20;

/// UTF-16 counts as binary, as it does for git.
pub fn is_binary(bytes: &[u8]) -> bool {
    memchr(0, &bytes[..bytes.len().min(SNIFFED_BYTES)]).is_some()
        || UTF_16_MARKS.iter().any(|mark| bytes.starts_with(mark))
}

/// Whether a file is shown as text. One NUL makes it binary for git, yet a compiler or a shell may still run it.
pub fn is_readable(bytes: &[u8]) -> bool {
    if !is_binary(bytes) {
        return true;
    }
    let sample = &bytes[..bytes.len().min(SAMPLE_BYTES)];
    let is_odd = |character: &char| character.is_control() && !character.is_whitespace() && *character != '\0';
    let odd: usize =
        sample.utf8_chunks().map(|chunk| chunk.invalid().len() + chunk.valid().chars().filter(is_odd).count()).sum();
    // In UTF-16, up to half of the bytes are NUL.
    3 * memchr_iter(0, sample).count() < sample.len() && 10 * odd < sample.len()
}

pub fn check_has_no_nul(text: &str) -> Result<()> {
    ensure!(
        !text.contains('\0'),
        "The text has a NUL character, which would make the file binary. Write an escape for it."
    );
    Ok(())
}

/// Bytes as a model is shown them.
pub fn shown(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "␀")
}

pub fn shown_line(line: &[u8]) -> String {
    shown(line.strip_suffix(b"\r\n").or_else(|| line.strip_suffix(b"\n")).unwrap_or(line))
}

pub fn without_mark(content: &[u8]) -> &[u8] {
    content.strip_prefix(BYTE_ORDER_MARK).unwrap_or(content)
}

pub struct Replaced {
    pub content: Vec<u8>,
    /// The line on which each replaced piece began.
    pub lines: Vec<usize>,
}

/// Replaces `old`, which must occur once unless `all` is set. A `\n` in it matches either line ending.
pub fn replace(content: &[u8], old: &str, new: &str, all: bool) -> Result<Replaced> {
    ensure!(!old.is_empty(), "old_text is empty. To make a file, use write_file.");
    ensure!(
        str::from_utf8(content).is_ok() || (old.is_ascii() && new.is_ascii()),
        "The file is not UTF-8, and its encoding is unknown, so old_text and new_text may hold only ASCII."
    );
    let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    let (plain, shortened) = without_carriage_returns(content);
    let mut starts: Vec<_> = memmem::find_iter(&plain, &old).collect();
    let Some(&first) = starts.first() else {
        bail!("old_text is not in the file. Copy it exactly, with its indentation and without line numbers.");
    };
    if !all {
        // An occurrence that overlaps the first makes it as unclear which is meant.
        ensure!(
            memmem::find(&plain[first + 1..], old.as_bytes()).is_none(),
            "old_text is in the file more than once. Add some of the lines around it, or set replace_all."
        );
        starts.truncate(1);
    }
    let in_content = |at: usize| at + shortened.partition_point(|&newline| newline < at);
    let newlines: Vec<_> = memchr_iter(b'\n', &plain).collect();
    let (mut replaced, mut copied) = (Replaced { content: Vec::new(), lines: Vec::new() }, 0);
    let new_with_crlf = new.replace('\n', "\r\n");
    for start in starts {
        // New lines end as the line on which they begin does, or the one before if that is the last and has no ending.
        let line = newlines.partition_point(|&newline| newline < start);
        let is_crlf = newlines.get(line).or(newlines.last()).is_some_and(|end| shortened.binary_search(end).is_ok());
        replaced.content.extend(&content[copied..in_content(start)]);
        replaced.content.extend(if is_crlf { &new_with_crlf } else { &new }.as_bytes());
        replaced.lines.push(line + 1);
        copied = in_content(start + old.len());
        ensure!(replaced.content.len() <= 2 * MAX_EDITED_BYTES, "The file would become too large.");
    }
    replaced.content.extend(&content[copied..]);
    Ok(replaced)
}

/// `content` with each `\r\n` as `\n`, and the positions in the result of those `\n`.
fn without_carriage_returns(content: &[u8]) -> (Vec<u8>, Vec<usize>) {
    let (mut plain, mut shortened, mut copied) = (Vec::with_capacity(content.len()), Vec::new(), 0);
    for at in memmem::find_iter(content, b"\r\n") {
        plain.extend(&content[copied..at]);
        shortened.push(plain.len());
        copied = at + 1;
    }
    plain.extend(&content[copied..]);
    (plain, shortened)
}

/// `text` as the whole new content of a file that held `old`, with its mark and the ending that most of its lines had.
pub fn rewrite(old: &[u8], text: &str) -> Result<Vec<u8>> {
    ensure!(
        str::from_utf8(old).is_ok(),
        "The file is not UTF-8, so writing it whole would lose characters. Use edit_file, or delete it first."
    );
    ensure!(
        !old.contains(&0),
        "The file has NUL bytes, which writing it whole would lose. Use edit_file, or delete it first."
    );
    let is_crlf = 2 * memmem::find_iter(old, b"\r\n").count() > memchr_iter(b'\n', old).count();
    let text = if is_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text.into() };
    let lost_mark = old.starts_with(BYTE_ORDER_MARK) && !text.as_bytes().starts_with(BYTE_ORDER_MARK);
    Ok([if lost_mark { BYTE_ORDER_MARK } else { b"" }, text.as_bytes()].concat())
}
