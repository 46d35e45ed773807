//! A goal or a line as tokens, and the vocabularies that are matched against it.

use std::{ops::Range, sync::OnceLock};

use rustc_hash::FxHashMap;

use super::{
    tokens::{TextToken, TokenRole, TokenShape, normalise_text, tokenize},
    words::{AND, COMMON, FUNCTION_WORDS, GOAL_KINDS, OR, WEEKDAYS},
};

/// The supported languages, in the order of a `Vocabulary`'s sections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    English,
    German,
    French,
    Spanish,
    Italian,
    Portuguese,
    Dutch,
}

const LANGUAGES: [Language; 7] = {
    use Language::*;
    [English, German, French, Spanish, Italian, Portuguese, Dutch]
};

/// A vocabulary, in lower case and without accents. `|` ends each language's section, and an eighth section holds for
/// every language. `_` joins the tokens of a phrase and `/` its synonyms. A phrase's value follows `=`, or is its place
/// in the section.
pub struct Vocabulary {
    source: &'static str,
    /// Each token is looked up dozens of times. The keys are ours, so a fast hash is safe.
    by_first_key: OnceLock<FxHashMap<&'static str, Vec<Phrase>>>,
}

struct Phrase {
    keys: Vec<&'static str>,
    section: usize,
    value: i32,
    /// Whether the phrase is too long to be an everyday word of another language.
    distinct: bool,
}

impl Vocabulary {
    pub const fn new(source: &'static str) -> Self {
        Self { source, by_first_key: OnceLock::new() }
    }

    /// Whether `key` is a one-word phrase in any language.
    pub fn contains_word(&self, key: &str) -> bool {
        self.phrases_starting_with(key).iter().any(|phrase| phrase.keys.len() == 1)
    }

    fn phrases_starting_with(&self, key: &str) -> &[Phrase] {
        let index = || {
            let mut index = FxHashMap::<_, Vec<_>>::default();
            for (section, entries) in self.source.split('|').enumerate() {
                for (position, entry) in (0..).zip(entries.split_whitespace()) {
                    let (synonyms, value) = entry.split_once('=').unwrap_or((entry, ""));
                    for phrase in synonyms.split('/') {
                        let keys = phrase.split('_').collect::<Vec<_>>();
                        let value = value.parse().unwrap_or(position);
                        index.entry(keys[0]).or_default().push(Phrase {
                            keys,
                            section,
                            value,
                            distinct: phrase.len() > 4,
                        });
                    }
                }
            }
            index
        };
        self.by_first_key.get_or_init(index).get(key).map_or(&[], Vec::as_slice)
    }
}

/// A tokenized text. Any index is valid: one before the first token (by wrapping) or after the last matches nothing.
pub struct TokenizedLine {
    text: String,
    tokens: Vec<TextToken>,
    pub language: Language,
    /// Whether there were enough words to identify the language.
    language_is_certain: bool,
}

/// The limit on a scan for a clause's start or end, which keeps reading time linear.
const MAX_CLAUSE_SCAN_TOKENS: usize = 40;

impl TokenizedLine {
    pub fn new(text: &str, usual: Language) -> Self {
        let text = normalise_text(text);
        let tokens = tokenize(&text);
        let mut scores = [0; LANGUAGES.len()];
        for (i, token) in tokens.iter().enumerate() {
            // A short word before a number, like the "am" of "am 14.3.", is better evidence than the "de" of a name.
            let weight = 1 + i32::from(
                token.key.len() < 3 && tokens.get(i + 1).is_some_and(|next| next.shape == TokenShape::Number),
            );
            let phrases = [&COMMON, &FUNCTION_WORDS, &WEEKDAYS]
                .into_iter()
                .flat_map(|words| words.phrases_starting_with(&token.key));
            let sections =
                phrases.filter(|phrase| phrase.keys.len() == 1).fold(0, |set, phrase| set | 1 << phrase.section);
            for (section, score) in (0..).zip(&mut scores) {
                *score += weight * (sections >> section & 1);
            }
        }
        let best = LANGUAGES.into_iter().rev().max_by_key(|&language| (scores[language as usize], language == usual));
        // One short word is not enough to decide the language, but a weekday is.
        let weekday =
            tokens.iter().any(|token| WEEKDAYS.phrases_starting_with(&token.key).iter().any(|phrase| phrase.distinct));
        let language = best.filter(|&best| weekday || scores[best as usize] > 1).unwrap_or(usual);
        Self { text, tokens, language, language_is_certain: scores[language as usize] > 2 }
    }

    /// Whether so few of the line's words are known that it is probably in an unsupported language.
    pub fn is_unknown_language(&self) -> bool {
        let long = |&i: &usize| self.has_shape(i, TokenShape::Word) && self.key(i).len() > 2;
        let known = |&i: &usize| {
            self.key(i).is_ascii()
                && [&COMMON, &FUNCTION_WORDS, &WEEKDAYS, &GOAL_KINDS].iter().any(|words| self.matches_at(i, words))
        };
        let (words, known) = (self.indices().filter(long).count(), self.indices().filter(long).filter(known).count());
        let plain =
            self.indices().all(|i| !self.has_shape(i, TokenShape::Word) || self.source_text(i..i + 1).is_ascii());
        !self.language_is_certain && known * 6 < words && words >= if plain { 6 } else { 2 }
    }

    pub fn indices(&self) -> Range<usize> {
        0..self.tokens.len()
    }

    pub fn key(&self, i: usize) -> &str {
        self.tokens.get(i).map_or("", |token| &token.key)
    }

    pub fn key_before(&self, i: usize) -> &str {
        self.key(i.wrapping_sub(1))
    }

    pub fn has_shape(&self, i: usize, shape: TokenShape) -> bool {
        self.tokens.get(i).is_some_and(|token| token.shape == shape)
    }

    pub fn has_role(&self, i: usize, role: TokenRole) -> bool {
        self.tokens.get(i).is_some_and(|token| token.role == role)
    }

    pub fn is_unclaimed(&self, i: usize) -> bool {
        self.has_role(i, TokenRole::Unclaimed)
    }

    pub fn claim(&mut self, span: Range<usize>, role: TokenRole) {
        for token in &mut self.tokens[span] {
            token.role = role;
        }
    }

    /// Whether no space comes before the token.
    pub fn is_attached(&self, i: usize) -> bool {
        (1..self.tokens.len()).contains(&i) && self.tokens[i - 1].bytes.end == self.tokens[i].bytes.start
    }

    pub fn is_capitalised(&self, i: usize) -> bool {
        self.source_text(i..i.saturating_add(1)).starts_with(char::is_uppercase)
    }

    /// Whether the token is an unclaimed word with a meaning of its own: no function word, conjunction or "not".
    pub fn is_content_word(&self, i: usize) -> bool {
        self.is_unclaimed(i)
            && self.has_shape(i, TokenShape::Word)
            && !self.matches_at(i, &FUNCTION_WORDS)
            && !self.is_conjunction(i)
            && self.key(i) != "not"
    }

    pub fn is_conjunction(&self, i: usize) -> bool {
        self.matches_at(i, &AND) || self.matches_at(i, &OR)
    }

    /// The token's text, if it is an unclaimed number and not part of a name such as "v2", "Q3" or "#12".
    pub fn number_text(&self, i: usize) -> Option<&str> {
        let before = self.key_before(i);
        let named = self.is_attached(i) && (before == "#" || before.ends_with(|c: char| c.is_ascii_alphabetic()));
        (self.is_unclaimed(i) && self.has_shape(i, TokenShape::Number) && !named).then(|| self.key(i))
    }

    pub fn integer(&self, i: usize) -> Option<i32> {
        self.number_text(i)?.parse().ok()
    }

    /// The value and the end of the longest phrase that starts at `i`.
    pub fn lookup(&self, i: usize, words: &Vocabulary) -> Option<(i32, usize)> {
        let own = |phrase: &Phrase| phrase.section == self.language as usize || phrase.section == LANGUAGES.len();
        let fits = |phrase: &&Phrase| {
            let spoken = own(phrase) || phrase.distinct && (phrase.section == 0 || !self.language_is_certain);
            spoken && (i..).zip(&phrase.keys).all(|(i, key)| self.key(i) == *key)
        };
        let best = words
            .phrases_starting_with(self.key(i))
            .iter()
            .filter(fits)
            .max_by_key(|phrase| (phrase.keys.len(), own(phrase)))?;
        Some((best.value, i + best.keys.len()))
    }

    pub fn match_end(&self, i: usize, words: &Vocabulary) -> Option<usize> {
        self.lookup(i, words).map(|(_, end)| end)
    }

    pub fn matches_at(&self, i: usize, words: &Vocabulary) -> bool {
        self.lookup(i, words).is_some()
    }

    pub fn contains(&self, mut span: Range<usize>, words: &Vocabulary) -> bool {
        span.any(|i| self.matches_at(i, words))
    }

    /// The start of the longest phrase that ends just before `i`.
    pub fn match_ending_at(&self, i: usize, words: &Vocabulary) -> Option<usize> {
        (i.saturating_sub(5)..i).find(|&start| self.match_end(start, words) == Some(i))
    }

    /// Whether a phrase of `words` comes before `i`, with at most three function words between.
    pub fn is_preceded_by(&self, i: usize, words: &Vocabulary) -> bool {
        let links =
            (0..i).rev().take(3).take_while(|&at| self.matches_at(at, &FUNCTION_WORDS) || self.key(at) == ":").count();
        (i - links..=i).any(|end| self.match_ending_at(end, words).is_some())
    }

    pub fn skip(&self, mut i: usize, words: &Vocabulary) -> usize {
        while let Some(end) = self.match_end(i, words) {
            i = end;
        }
        i
    }

    pub fn skip_key(&self, i: usize, key: &str) -> usize {
        i + usize::from(self.key(i) == key)
    }

    pub fn ends_sentence(&self, i: usize) -> bool {
        i >= self.tokens.len() || self.is_unclaimed(i) && matches!(self.key(i), "." | "!" | "?" | ";" | "\n" | "。")
    }

    pub fn ends_clause(&self, i: usize) -> bool {
        let dash = self.key(i) == "-" && (!self.is_attached(i) || self.source_text(i..i + 1) == "—");
        self.ends_sentence(i)
            || self.is_unclaimed(i) && (dash || matches!(self.key(i), "," | ":" | "(" | ")" | "、" | "،" | "|"))
    }

    /// The span around `i`, up to the nearest token on each side for which `ends` is true.
    pub fn span_around(&self, i: usize, ends: impl Fn(usize) -> bool) -> Range<usize> {
        let back = (0..i).rev().take(MAX_CLAUSE_SCAN_TOKENS).take_while(|&at| !ends(at)).count();
        i - back..i + (i..self.tokens.len()).take(MAX_CLAUSE_SCAN_TOKENS).take_while(|&at| !ends(at)).count()
    }

    pub fn clause(&self, i: usize) -> Range<usize> {
        self.span_around(i, |at| self.ends_clause(at))
    }

    /// The clause around `i`, also split at each "and".
    pub fn phrase(&self, i: usize) -> Range<usize> {
        self.span_around(i, |at| self.ends_clause(at) || self.is_unclaimed(at) && self.matches_at(at, &AND))
    }

    /// The tokens as they were written.
    pub fn source_text(&self, span: Range<usize>) -> &str {
        match self.tokens.get(span) {
            Some(tokens @ [first, ..]) => &self.text[first.bytes.start..tokens[tokens.len() - 1].bytes.end],
            _ => "",
        }
    }

    /// The unclaimed words of a span, without the function words that introduced the claimed ones.
    pub fn unclaimed_text(&self, span: Range<usize>) -> String {
        let mut runs = Vec::new();
        let mut start = span.start;
        while start < span.end {
            let next = (start..span.end).find(|&i| !self.is_unclaimed(i)).unwrap_or(span.end);
            let solid = |&i: &usize| {
                self.is_content_word(i)
                    || self.has_shape(i, TokenShape::Number)
                    || self.has_shape(i, TokenShape::Address)
            };
            if let Some(last) = (start..next).rfind(solid) {
                let opens = |i: &usize| {
                    solid(i) || !runs.is_empty() && self.has_shape(*i, TokenShape::Word) && !self.is_conjunction(*i)
                };
                let first = (start..next).find(opens).unwrap_or(start);
                let quoted = |i: usize| usize::from(matches!(self.key(i), "\"" | "'" | "%") && self.is_unclaimed(i));
                let (mut first, last) = (first, last + quoted(last + 1));
                first -= quoted(first.wrapping_sub(1));
                runs.push(self.source_text(first..last + 1));
            }
            start = next + 1;
        }
        runs.join(" ")
    }
}

/// The stems of a text's meaningful words, so that "boxes" matches "box" and "invite" matches "invitation".
pub fn stems(text: &str) -> Vec<String> {
    let line = TokenizedLine::new(text, Language::English);
    let stem = |i| line.key(i).trim_end_matches(['s', 'e', '\'']).chars().take(5).collect::<String>();
    line.indices()
        .filter(|&i| line.is_content_word(i) && !line.matches_at(i, &COMMON))
        .map(stem)
        .filter(|stem| stem.len() > 1)
        .collect()
}

/// How many of the stems of `a` are in `b`.
pub fn shared_stem_count(a: &str, b: &[String]) -> usize {
    stems(a).iter().filter(|stem| b.contains(stem)).count()
}
