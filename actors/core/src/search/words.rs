//! Splitting text into words, and hashing those into the index's terms.
//!
//! Stored indexes depend on both. A change to either needs a migration that empties the index.

use std::{hash::Hasher, ops::Range};

use fnv::FnvHasher;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// A name can be found by any part of at least this many characters.
const FRAGMENT_CHARS: usize = 3;

/// A word, a fragment of a name or a reader, as the index holds it: two bits for which of those it is, and 38 of a hash.
/// So no word that anyone writes can pass for a reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term(pub [u8; Self::BYTES]);

enum TermKind {
    Word,
    Fragment,
    Reader,
}

impl Term {
    pub const BYTES: usize = 5;
    const HASH_BITS: u32 = 38;

    fn new(kind: TermKind, parts: &[&str]) -> Self {
        let mut hasher = FnvHasher::default();
        for part in parts {
            hasher.write(part.as_bytes());
            // No UTF-8 text has this byte.
            hasher.write(&[0xff]);
        }
        // FNV gives words that differ only at their end the same high bits, and this multiplication spreads them.
        let hash = hasher.finish().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - Self::HASH_BITS);
        let [_, _, _, bytes @ ..] = ((kind as u64) << Self::HASH_BITS | hash).to_be_bytes();
        Self(bytes)
    }

    pub(super) fn of_reader(names: &[&str]) -> Self {
        Self::new(TermKind::Reader, names)
    }

    /// Appends the term as eight digits and lower-case letters.
    pub fn write_to(self, text: &mut String) {
        let bits = self.0.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        text.extend((0..8).rev().filter_map(|digit| char::from_digit((bits >> (5 * digit)) as u32 & 31, 32)));
    }
}

/// Whether a character is a word by itself: an emoji, or one of a script that does not mark where its words end.
fn stands_alone(c: char) -> bool {
    match c {
        '\u{2600}'..='\u{27bf}' | '\u{1f300}'..='\u{1faff}' => true,
        // Thai, Lao, Myanmar, Khmer, kana, ideographs, Hangul, and half-width kana.
        '\u{e00}'..='\u{eff}'
        | '\u{1000}'..='\u{109f}'
        | '\u{1780}'..='\u{17ff}'
        | '\u{3005}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7af}'
        | '\u{f900}'..='\u{faff}'
        | '\u{ff66}'..='\u{ff9d}'
        | '\u{20000}'..='\u{3ffff}' => c.is_alphanumeric(),
        _ => false,
    }
}

/// Whether a character only changes the one before it.
fn is_mark(c: char) -> bool {
    // The last two are the half-width voicing marks of kana.
    !c.is_ascii() && (is_combining_mark(c) || matches!(c, '\u{ff9e}' | '\u{ff9f}'))
}

/// Appends a word without its case and its accents. The marks that are letters of their script stay.
fn fold_word(word: &str, folded: &mut String) {
    if word.is_ascii() {
        let start = folded.len();
        folded.push_str(word);
        return folded[start..].make_ascii_lowercase();
    }
    for c in word.nfkd().flat_map(char::to_lowercase) {
        match c {
            // Accents, the vowel points of Hebrew and Arabic, and variation selectors.
            '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5c7}' | '\u{64b}'..='\u{65f}' | '\u{fe00}'..='\u{fe0f}' | ' ' => {}
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' => folded.push('d'),
            'ı' => folded.push('i'),
            'ς' => folded.push('σ'),
            c => folded.push(c),
        }
    }
}

/// Where each word of a text is, and whether it is one character that stands alone.
fn word_spans(text: &str) -> impl Iterator<Item = (Range<usize>, bool)> {
    let mut chars = text.char_indices().peekable();
    std::iter::from_fn(move || {
        let (start, first) = chars.find(|&(_, c)| c.is_alphanumeric() || stands_alone(c))?;
        let is_alone = stands_alone(first);
        let continues = |&(_, c): &(usize, char)| is_mark(c) || !is_alone && c.is_alphanumeric() && !stands_alone(c);
        while chars.next_if(continues).is_some() {}
        Some((start..chars.peek().map_or(text.len(), |&(end, _)| end), is_alone))
    })
}

/// Adds a term for each word, and one for each pair of characters that stand alone, since those are common one by one.
pub fn add_word_terms(text: &str, terms: &mut Vec<Term>) {
    let (mut word, mut previous) = (String::new(), String::new());
    for (span, is_alone) in word_spans(text) {
        word.clear();
        fold_word(&text[span], &mut word);
        terms.push(Term::new(TermKind::Word, &[&word]));
        if !is_alone {
            previous.clear();
            continue;
        }
        if !previous.is_empty() {
            terms.push(Term::new(TermKind::Word, &[&previous, &word]));
        }
        previous.clone_from(&word);
    }
}

/// Adds the terms by which any part of a name is found.
pub fn add_fragment_terms(name: &str, terms: &mut Vec<Term>) {
    let letters: Vec<char> = FoldedText::new(name).unspaced().chars().collect();
    terms
        .extend(letters.windows(FRAGMENT_CHARS).map(|part| Term::new(TermKind::Fragment, &[&String::from_iter(part)])));
}

/// A text as searches compare it: its folded words, with a space before and after each.
pub struct FoldedText {
    words: String,
    /// Where each word starts: in `words`, and in the text.
    starts: Vec<(usize, usize)>,
}

impl FoldedText {
    pub fn new(text: &str) -> Self {
        let (mut words, mut starts) = (String::from(" "), Vec::new());
        for (span, _) in word_spans(text) {
            starts.push((words.len(), span.start));
            fold_word(&text[span], &mut words);
            words.push(' ');
        }
        Self { words, starts }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    pub(super) fn unspaced(&self) -> String {
        self.words.replace(' ', "")
    }

    /// Where in the text the words of `other` first stand together.
    pub(super) fn find(&self, other: &Self) -> Option<usize> {
        let space = self.words.find(&other.words)?;
        let word = self.starts.partition_point(|&(start, _)| start <= space);
        Some(self.starts.get(word)?.1)
    }
}
