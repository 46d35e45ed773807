//! Detects text that repeats a private answer. It matches the same words, not the same meaning.

use std::{cell::OnceCell, collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use wardroom_goal::text::pattern;
use wardroom_schema::Text;

use super::normalise;

/// The weight of a run: four words, or six characters of a script that has no spaces.
const MIN_RUN_WEIGHT: usize = 12;
const WORD_WEIGHT: usize = 3;
const CHARACTER_WEIGHT: usize = 2;
/// A word this long seldom matches by chance.
const MIN_RARE_WORD_CHARS: usize = 10;
/// The minimum length of a rare word that contains a digit, such as a number or a code.
const MIN_RARE_CODE_CHARS: usize = 4;
const MAX_SORT_KEY_BYTES: usize = 64;
/// Words that reveal nothing by themselves.
const FILLER: &str = "a about also am an and any are as at be been but by can could do for from had has have i id if \
    ill im in is it its ive just like me my of on or our please rather so that the there they this to us want was we \
    were will with would you your";

const UNSPACED: &str = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}";
static CHARACTER: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("[{UNSPACED}]")));
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    let letter = format!(r"[\pL\pM\pN--{UNSPACED}]");
    pattern(&format!(r"[{UNSPACED}]|{letter}+(['’]{letter}+|[:.,]\d+)*"))
});
/// Where a match may begin and end, even inside a word: "45" is in "45min", but not in "19:45" or "45,000".
static PIECE: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"[{UNSPACED}]|\d+(:\d\d|[.,]\d{{3}}\b)*|[\pL\pM\pN--\d{UNSPACED}]+")));

fn strip_punctuation(text: &str) -> String {
    text.replace(['\'', '’', ':', '.', ','], "")
}

/// A text without its spaces and punctuation, and the offsets of the boundaries between its pieces.
struct CompactText {
    letters: String,
    boundaries: Vec<usize>,
    /// The boundaries in the order of the `sort_key` that follows each, so that a search need not try them all.
    sorted: Vec<usize>,
}

/// The first bytes of a text, which are enough to tell most places in it apart.
fn sort_key(text: &str) -> &[u8] {
    &text.as_bytes()[..text.len().min(MAX_SORT_KEY_BYTES)]
}

impl CompactText {
    fn new(text: &str) -> Self {
        let mut letters = String::new();
        let mut boundaries = vec![0];
        for piece in PIECE.find_iter(&normalise(text)) {
            letters.push_str(&strip_punctuation(piece.as_str()));
            boundaries.push(letters.len());
        }
        let mut sorted = boundaries.clone();
        sorted.sort_unstable_by_key(|&start| sort_key(&letters[start..]));
        Self { letters, boundaries, sorted }
    }

    fn contains(&self, wanted: &str) -> bool {
        let ends_well = |start: usize| self.boundaries.binary_search(&(start + wanted.len())).is_ok();
        let key_at = |start: usize| sort_key(&self.letters[start..]);
        let first = self.sorted.partition_point(|&start| key_at(start) < sort_key(wanted));
        let mut starts = self.sorted[first..].iter().take_while(|&&start| key_at(start).starts_with(sort_key(wanted)));
        starts.any(|&start| ends_well(start) && self.letters[start..].starts_with(wanted))
    }
}

/// A text that is to be checked against any number of secrets. Anything that also appears in `public` does not count.
pub struct RepeatFinder<'a> {
    text: CompactText,
    public: &'a str,
    /// Made only when the text matches a secret, since all that a room has said can be long.
    compact_public: OnceCell<CompactText>,
}

impl<'a> RepeatFinder<'a> {
    pub fn new(text: &str, public: &'a str) -> Self {
        Self { text: CompactText::new(text), public, compact_public: OnceCell::new() }
    }

    /// Whether the text contains all of `secret`, a run of its words or a rare word of it, whatever the case, spacing,
    /// punctuation and width.
    pub fn repeats(&self, secret: &str) -> bool {
        let words: Vec<_> = WORD.find_iter(&normalise(secret)).map(|word| strip_punctuation(word.as_str())).collect();
        let public = || self.compact_public.get_or_init(|| CompactText::new(self.public));
        let reveals = |part: &[String]| {
            // "The dinner on Friday" adds nothing to a public "dinner on Friday".
            self.text.contains(&part.concat()) && !public().contains(&without_filler(part).unwrap_or(part).concat())
        };
        let runs = (0..words.len()).filter_map(|start| shortest_run(&words[start..]));
        let rare = words.chunks(1).filter(|word| is_rare(&word[0]));
        let parts: BTreeSet<_> = runs.chain(rare).collect();
        !words.is_empty()
            && (reveals(&words) || parts.into_iter().any(|part| reveals(part) && without_filler(part).is_some()))
    }
}

/// Whether `text` holds one of these words or phrases, whatever the case, spacing, punctuation and width.
pub fn mentions_any(text: &str, phrases: &[Text]) -> bool {
    let text = CompactText::new(text);
    let mut phrases = phrases.iter().map(|phrase| CompactText::new(phrase).letters);
    phrases.any(|phrase| !phrase.is_empty() && text.contains(&phrase))
}

/// The shortest run at the start of `words`.
fn shortest_run(words: &[String]) -> Option<&[String]> {
    let mut weight = 0;
    let last = words.iter().position(|word| {
        weight += if CHARACTER.is_match(word) { CHARACTER_WEIGHT } else { WORD_WEIGHT };
        weight >= MIN_RUN_WEIGHT
    })?;
    Some(&words[..=last])
}

/// `words` without leading and trailing filler, or `None` if they are all filler.
fn without_filler(words: &[String]) -> Option<&[String]> {
    let is_meaningful = |word: &String| !FILLER.split(' ').any(|filler| filler == word);
    Some(&words[words.iter().position(is_meaningful)?..=words.iter().rposition(is_meaningful)?])
}

fn is_rare(word: &str) -> bool {
    word.chars().count() >= if word.contains(char::is_numeric) { MIN_RARE_CODE_CHARS } else { MIN_RARE_WORD_CHARS }
}
