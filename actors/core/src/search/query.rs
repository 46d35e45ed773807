//! What a person searches for. A query has no syntax: it is words, and all of them must occur.

use ulid::Ulid;
use wardroom_schema::Refusal;

use super::words::{FoldedText, Term, add_fragment_terms, add_word_terms};

const MAX_QUERY_CHARS: usize = 256;
const MAX_PHRASES: usize = 16;
/// Each term is a lookup in the index, and so many are enough to leave few candidates.
const MAX_TERMS_PER_PHRASE: usize = 12;
const SNIPPET_CHARS: usize = 160;
const SNIPPET_CHARS_BEFORE_HIT: usize = 50;

pub struct Query {
    /// Empty if the query has no letter or digit. It then matches nothing.
    pub phrases: Vec<Phrase>,
}

/// What stands between two spaces of a query. Its words, such as the three of `lost_in_depot`, must occur together.
pub struct Phrase {
    words: FoldedText,
    /// A text that holds the phrase has all of these terms.
    pub word_terms: Vec<Term>,
    /// A name that holds the phrase has all of these. Empty if the phrase is too short to be sought in names.
    pub fragment_terms: Vec<Term>,
}

impl Query {
    /// Returns `None` for a blank query, which is no filter.
    pub fn parse(text: &str) -> Result<Option<Self>, Refusal> {
        if text.chars().nth(MAX_QUERY_CHARS).is_some() || text.split_whitespace().nth(MAX_PHRASES).is_some() {
            return Err(Refusal::invalid(format!("q is at most {MAX_QUERY_CHARS} characters and {MAX_PHRASES} words")));
        }
        let phrases = text.split_whitespace().map(Phrase::new).filter(|phrase| !phrase.words.is_empty()).collect();
        Ok((!text.trim().is_empty()).then_some(Self { phrases }))
    }
}

impl Phrase {
    fn new(text: &str) -> Self {
        let text = ulid_in_id(text).unwrap_or(text);
        let terms_by = |add: fn(&str, &mut Vec<Term>)| {
            let mut terms = Vec::new();
            add(text, &mut terms);
            terms.sort_unstable();
            terms.dedup();
            terms.truncate(MAX_TERMS_PER_PHRASE);
            terms
        };
        Self {
            words: FoldedText::new(text),
            word_terms: terms_by(add_word_terms),
            fragment_terms: terms_by(add_fragment_terms),
        }
    }

    /// Where the phrase first occurs in the text, as whole words.
    pub fn find_in(&self, text: &FoldedText) -> Option<usize> {
        text.find(&self.words)
    }

    pub fn is_part_of(&self, name: &FoldedText) -> bool {
        !self.fragment_terms.is_empty() && name.unspaced().contains(&self.words.unspaced())
    }
}

/// The ULID of an id such as `ef_ULID-2`. Everything in a tree has its root's, so any of those ids finds the tree.
fn ulid_in_id(text: &str) -> Option<&str> {
    let (prefix, rest) = text.split_once('_')?;
    let ulid = rest.split_once('-').map_or(rest, |(ulid, _)| ulid);
    (prefix.len() == 2 && ulid.parse::<Ulid>().is_ok()).then_some(ulid)
}

/// The text around the byte `at`, on one line.
pub fn snippet(text: &str, at: usize) -> String {
    let start = text[..at].char_indices().nth_back(SNIPPET_CHARS_BEFORE_HIT - 1).map_or(0, |(start, _)| start);
    let end = text[start..].char_indices().nth(SNIPPET_CHARS).map_or(text.len(), |(length, _)| start + length);
    let words = text[start..end].split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let ellipsis = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{}{}", ellipsis(start > 0), words.collect::<Vec<_>>().join(" "), ellipsis(end < text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether `query` matches `text`. If it does, the index must name the text as a candidate.
    fn matches(query: &str, text: &str) -> bool {
        let phrase = Phrase::new(query);
        let is_found = phrase.find_in(&FoldedText::new(text)).is_some();
        let mut terms = Vec::new();
        add_word_terms(text, &mut terms);
        assert!(!is_found || phrase.word_terms.iter().all(|term| terms.contains(term)), "{query} in {text}");
        is_found
    }

    #[test]
    fn words_match_in_any_case_and_script() {
        for (query, text) in [
            ("lost_in_depot", r#"{"status":"LOST_IN_DEPOT"}"#),
            ("depot", "lost_in_depot"),
            ("cafe", "Un CAFÉ, merci"),
            ("café", "cafe\u{301}"),
            ("strasse", "Straße 5"),
            ("lodz", "Łódź"),
            ("ΟΔΟΣ", "η οδός"),
            ("чайник", "Где мой ЧАЙНИК?"),
            ("茶壶", "我的茶壶在哪里"),
            ("壶", "我的茶壶在哪里"),
            ("ポット", "ティーﾎﾟｯﾄはどこ"),
            ("주전자", "주전자는 어디에"),
            ("กาน้ำ", "กาน้ำชาอยู่ที่ไหน"),
            ("iphone", "我的iPhone坏了"),
            ("🫖", "my🫖broke"),
            ("ann@example.com", "Write to <Ann@Example.com>."),
            ("ef_01ARZ3NDEKTSV4RRFFQ69G5FAV-2", "as_01ARZ3NDEKTSV4RRFFQ69G5FAV"),
        ] {
            assert!(matches(query, text), "{query} in {text}");
        }
        for (query, text) in
            [("tea", "teapot"), ("lost_in_depot", "in the depot, lost"), ("茶壶", "壶茶"), ("काम", "कम"), ("か", "が")]
        {
            assert!(!matches(query, text), "{query} in {text}");
        }
    }

    #[test]
    fn a_snippet_is_one_short_line_around_its_hit() {
        let text = format!("{}\n\u{1b}teapot {}", "é ".repeat(200), "ü".repeat(500));
        let shown = snippet(&text, Phrase::new("teapot").find_in(&FoldedText::new(&text)).unwrap());
        assert!(shown.starts_with("…é é") && shown.contains("é teapot ü") && shown.ends_with("ü…"), "{shown}");
        assert!(shown.chars().count() <= SNIPPET_CHARS + 2);
        assert_eq!(snippet("A teapot", 2), "A teapot");
    }

    #[test]
    fn terms_are_what_stored_indexes_hold() {
        let mut terms = Vec::new();
        add_word_terms("Teapot", &mut terms);
        let mut text = String::new();
        terms[0].write_to(&mut text);
        assert_eq!(text, "40hd5k6r");
    }
}
