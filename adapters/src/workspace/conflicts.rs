//! The markers that git writes into a file that conflicts.

use anyhow::Result;

use super::{
    changes::Change,
    editing::read_text,
    folder::Folder,
    path::one_line,
    text::{BYTE_ORDER_MARK, without_mark},
};

const FIRST_MARKER: &[u8] = b"<<<<<<< ";
const LAST_MARKER: &[u8] = b">>>>>>> ";
/// The line of `=` is left out, since it also underlines headings.
const MARKERS: [&[u8]; 3] = [FIRST_MARKER, b"||||||| ", LAST_MARKER];

pub fn has_markers(folder: &Folder, change: &Change) -> bool {
    let text = folder.entry(&change.path).and_then(|entry| read_text(&entry, &one_line(&change.path)));
    let is_marker = |line: &[u8]| MARKERS.iter().any(|marker| without_mark(line).starts_with(marker));
    text.is_ok_and(|(content, _)| content.split(|&byte| byte == b'\n').any(is_marker))
}

/// In a conflict on the first line, git leaves each side's byte order mark inside the conflict. This moves it back to the
/// start of the file, where an edit keeps it.
pub fn move_byte_order_mark_to_start(folder: &Folder, change: &Change) -> Result<()> {
    let Ok(entry) = folder.entry(&change.path) else { return Ok(()) };
    let Ok((content, mode)) = read_text(&entry, &one_line(&change.path)) else { return Ok(()) };
    let (mut unmarked, mut is_in_conflict) = (Vec::new(), content.starts_with(FIRST_MARKER));
    for line in content.split_inclusive(|&byte| byte == b'\n') {
        is_in_conflict &= !line.starts_with(LAST_MARKER);
        unmarked.extend(if is_in_conflict { without_mark(line) } else { line });
    }
    if unmarked.len() < content.len() {
        folder.replace(&entry, &[BYTE_ORDER_MARK, &unmarked].concat(), Some(mode))?;
    }
    Ok(())
}
