//! Remembers what Unicode's tables say of each character, since asking them costs up to microseconds each time.

use std::sync::OnceLock;

const PAGE_CHARS: usize = 256;
const PAGES: usize = char::MAX as usize / PAGE_CHARS + 1;

type CachePage<T> = Box<[OnceLock<T>; PAGE_CHARS]>;

/// A function of one character, computed at most once for each.
///
/// Past Unicode's first two planes, and apart from the tags, there are only ideographs and characters with no meaning.
/// One of each stands for all of them, so the cache never holds more than 140,000 values.
pub struct CharCache<T> {
    compute: fn(char) -> T,
    pages: [OnceLock<CachePage<T>>; PAGES],
}

impl<T> CharCache<T> {
    pub const fn new(compute: fn(char) -> T) -> Self {
        Self { compute, pages: [const { OnceLock::new() }; PAGES] }
    }

    #[inline]
    pub fn get(&self, c: char) -> &T {
        let c = match c {
            ..='\u{1ffff}' | '\u{e0000}'..='\u{e0fff}' => c,
            ..='\u{3ffff}' if c.is_alphabetic() => '\u{20000}',
            _ => '\u{f0000}',
        };
        let page = self.pages[c as usize / PAGE_CHARS].get_or_init(empty_page);
        page[c as usize % PAGE_CHARS].get_or_init(|| (self.compute)(c))
    }
}

fn empty_page<T>() -> CachePage<T> {
    Box::new([const { OnceLock::new() }; PAGE_CHARS])
}
