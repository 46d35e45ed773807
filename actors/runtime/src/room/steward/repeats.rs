//! Detects text that repeats a private answer. It matches the same words, not the same meaning.

use std::sync::LazyLock;

use regex::Regex;

use super::plain;
use crate::room::text::pattern;

/// The weight of a run: four words, or six characters of a script that has no spaces.
const RUN: usize = 12;
const WORD_WEIGHT: usize = 3;
const CHARACTER_WEIGHT: usize = 2;
/// A word this long seldom matches by chance.
const LONG: usize = 10;
/// The minimum length of a rare word that contains a digit, such as a number or a code.
const LONG_WITH_DIGITS: usize = 4;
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

fn squashed(text: &str) -> String {
    text.replace(['\'', '’', ':', '.', ','], "")
}

/// A text without its spaces and punctuation, and the offsets of the boundaries between its pieces.
struct Squashed {
    letters: String,
    edges: Vec<usize>,
}

impl Squashed {
    fn new(text: &str) -> Self {
        let mut letters = String::new();
        let mut edges = vec![0];
        for piece in PIECE.find_iter(&plain(text)) {
            letters.push_str(&squashed(piece.as_str()));
            edges.push(letters.len());
        }
        Self { letters, edges }
    }

    fn holds(&self, wanted: &str) -> bool {
        let ends_well = |start: usize| self.edges.binary_search(&(start + wanted.len())).is_ok();
        self.edges.iter().any(|&start| self.letters[start..].starts_with(wanted) && ends_well(start))
    }
}

/// Whether `text` contains all of `secret`, a run of its words or a rare word of it, whatever the case, spacing,
/// punctuation and width. Anything that also appears in `public` does not count.
pub fn repeats(text: &str, secret: &str, public: &str) -> bool {
    let words: Vec<_> = WORD.find_iter(&plain(secret)).map(|word| squashed(word.as_str())).collect();
    let (text, public) = (Squashed::new(text), Squashed::new(public));
    let tells = |part: &[String]| {
        // "The dinner on Friday" adds nothing to a public "dinner on Friday".
        text.holds(&part.concat()) && !public.holds(&without_filler(part).unwrap_or(part).concat())
    };
    let runs = (0..words.len()).filter_map(|start| run(&words[start..])).filter(|run| without_filler(run).is_some());
    let rare = words.chunks(1).filter(|word| is_rare(&word[0]));
    !words.is_empty() && (tells(&words) || runs.chain(rare).any(tells))
}

/// Whether `text` holds one of these words or phrases, whatever the case, spacing, punctuation and width.
pub fn mentions(text: &str, phrases: &[wardroom_schema::Text]) -> bool {
    let text = Squashed::new(text);
    let mut phrases = phrases.iter().map(|phrase| Squashed::new(phrase).letters);
    phrases.any(|phrase| !phrase.is_empty() && text.holds(&phrase))
}

/// The shortest run at the start of `words`.
fn run(words: &[String]) -> Option<&[String]> {
    let mut weight = 0;
    let last = words.iter().position(|word| {
        weight += if CHARACTER.is_match(word) { CHARACTER_WEIGHT } else { WORD_WEIGHT };
        weight >= RUN
    })?;
    Some(&words[..=last])
}

/// `words` without leading and trailing filler, or `None` if they are all filler.
fn without_filler(words: &[String]) -> Option<&[String]> {
    let telling = |word: &String| !FILLER.split(' ').any(|filler| filler == word);
    Some(&words[words.iter().position(telling)?..=words.iter().rposition(telling)?])
}

fn is_rare(word: &str) -> bool {
    word.chars().count() >= if word.contains(char::is_numeric) { LONG_WITH_DIGITS } else { LONG }
}
