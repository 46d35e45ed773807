//! Lists that keep only their latest entries.

use std::collections::VecDeque;

/// How many lines `activity` and `mine.feed` each show.
pub const MAX_LINES_SHOWN: usize = 100;

pub fn push_bounded<T>(window: &mut VecDeque<T>, item: T, max_len: usize) {
    if window.len() == max_len {
        window.pop_front();
    }
    window.push_back(item);
}
