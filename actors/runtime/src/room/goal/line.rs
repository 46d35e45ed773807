//! A goal or a line as tokens, and the vocabularies that are matched against it.

use std::{collections::HashMap, ops::Range, sync::OnceLock};

use super::{
    tokens::{Role, Shape, Token, split, tidy},
    words::{AFFAIRS, AND, COMMON, LINKS, OR, WEEKDAYS},
};

/// The supported languages, in the order of a `Vocabulary`'s sections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tongue {
    English,
    German,
    French,
    Spanish,
    Italian,
    Portuguese,
    Dutch,
}

const TONGUES: [Tongue; 7] = {
    use Tongue::*;
    [English, German, French, Spanish, Italian, Portuguese, Dutch]
};

/// A vocabulary, in lower case and without accents. `|` ends each language's section, and an eighth section holds for
/// every language. `_` joins the tokens of a phrase and `/` its synonyms. A phrase's value follows `=`, or is its place
/// in the section.
pub struct Words {
    source: &'static str,
    by_first: OnceLock<HashMap<&'static str, Vec<Phrase>>>,
}

struct Phrase {
    keys: Vec<&'static str>,
    section: usize,
    value: i32,
    /// Whether the phrase is too long to be an everyday word of another language.
    distinct: bool,
}

impl Words {
    pub const fn new(source: &'static str) -> Self {
        Self { source, by_first: OnceLock::new() }
    }

    /// Whether `key` is a one-word phrase in any language.
    pub fn knows(&self, key: &str) -> bool {
        self.starting(key).iter().any(|phrase| phrase.keys.len() == 1)
    }

    fn starting(&self, key: &str) -> &[Phrase] {
        let index = || {
            let mut index = HashMap::<_, Vec<_>>::new();
            for (section, entries) in self.source.split('|').enumerate() {
                for (place, entry) in (0..).zip(entries.split_whitespace()) {
                    let (synonyms, value) = entry.split_once('=').unwrap_or((entry, ""));
                    for phrase in synonyms.split('/') {
                        let (keys, value) = (phrase.split('_').collect::<Vec<_>>(), value.parse().unwrap_or(place));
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
        self.by_first.get_or_init(index).get(key).map_or(&[], Vec::as_slice)
    }
}

/// A tokenized text. Any index is valid: one before the first token (by wrapping) or after the last matches nothing.
pub struct Line {
    text: String,
    tokens: Vec<Token>,
    pub tongue: Tongue,
    /// Whether there were enough words to identify the language.
    sure: bool,
}

/// The limit on a scan for a clause's start or end, which keeps reading time linear.
const REACH: usize = 40;

impl Line {
    pub fn new(text: &str, usual: Tongue) -> Self {
        let text = tidy(text);
        let tokens = split(&text);
        let mut scores = [0; TONGUES.len()];
        for (i, token) in tokens.iter().enumerate() {
            // A short word before a number, like the "am" of "am 14.3.", is better evidence than the "de" of a name.
            let weight =
                1 + i32::from(token.key.len() < 3 && tokens.get(i + 1).is_some_and(|next| next.shape == Shape::Number));
            let phrases = [&COMMON, &LINKS, &WEEKDAYS].into_iter().flat_map(|words| words.starting(&token.key));
            let sections =
                phrases.filter(|phrase| phrase.keys.len() == 1).fold(0, |set, phrase| set | 1 << phrase.section);
            (0..).zip(&mut scores).for_each(|(section, score)| *score += weight * (sections >> section & 1));
        }
        let best = TONGUES.into_iter().rev().max_by_key(|&tongue| (scores[tongue as usize], tongue == usual));
        // One short word is not enough to decide the language, but a weekday is.
        let weekday = tokens.iter().any(|token| WEEKDAYS.starting(&token.key).iter().any(|phrase| phrase.distinct));
        let tongue = best.filter(|&best| weekday || scores[best as usize] > 1).unwrap_or(usual);
        Self { text, tokens, tongue, sure: scores[tongue as usize] > 2 }
    }

    /// Whether so few of the line's words are known that it is probably in an unsupported language.
    pub fn foreign(&self) -> bool {
        let long = |&i: &usize| self.shaped(i, Shape::Word) && self.key(i).len() > 2;
        let known = |&i: &usize| {
            self.key(i).is_ascii() && [&COMMON, &LINKS, &WEEKDAYS, &AFFAIRS].iter().any(|words| self.is(i, words))
        };
        let (words, known) = (self.all().filter(long).count(), self.all().filter(long).filter(known).count());
        let plain = self.all().all(|i| !self.shaped(i, Shape::Word) || self.quote(i..i + 1).is_ascii());
        !self.sure && known * 6 < words && words >= if plain { 6 } else { 2 }
    }

    pub fn all(&self) -> Range<usize> {
        0..self.tokens.len()
    }

    pub fn key(&self, i: usize) -> &str {
        self.tokens.get(i).map_or("", |token| &token.key)
    }

    pub fn key_before(&self, i: usize) -> &str {
        self.key(i.wrapping_sub(1))
    }

    pub fn shaped(&self, i: usize, shape: Shape) -> bool {
        self.tokens.get(i).is_some_and(|token| token.shape == shape)
    }

    pub fn plays(&self, i: usize, role: Role) -> bool {
        self.tokens.get(i).is_some_and(|token| token.role == role)
    }

    pub fn free(&self, i: usize) -> bool {
        self.plays(i, Role::Free)
    }

    pub fn claim(&mut self, span: Range<usize>, role: Role) {
        for token in &mut self.tokens[span] {
            token.role = role;
        }
    }

    /// Whether no space comes before the token.
    pub fn glued(&self, i: usize) -> bool {
        (1..self.tokens.len()).contains(&i) && self.tokens[i - 1].bytes.end == self.tokens[i].bytes.start
    }

    pub fn capital(&self, i: usize) -> bool {
        self.quote(i..i.saturating_add(1)).starts_with(char::is_uppercase)
    }

    /// Whether the token is an unclaimed word with a meaning of its own: no function word, conjunction or "not".
    pub fn content(&self, i: usize) -> bool {
        self.free(i) && self.shaped(i, Shape::Word) && !self.is(i, &LINKS) && !self.joins(i) && self.key(i) != "not"
    }

    pub fn joins(&self, i: usize) -> bool {
        self.is(i, &AND) || self.is(i, &OR)
    }

    /// The token's text, if it is an unclaimed number and not part of a name such as "v2", "Q3" or "#12".
    pub fn figure(&self, i: usize) -> Option<&str> {
        let before = self.key_before(i);
        let named = self.glued(i) && (before == "#" || before.ends_with(|c: char| c.is_ascii_alphabetic()));
        (self.free(i) && self.shaped(i, Shape::Number) && !named).then(|| self.key(i))
    }

    pub fn whole(&self, i: usize) -> Option<i32> {
        self.figure(i)?.parse().ok()
    }

    /// The value and the end of the longest phrase that starts at `i`.
    pub fn value(&self, i: usize, words: &Words) -> Option<(i32, usize)> {
        let own = |phrase: &Phrase| phrase.section == self.tongue as usize || phrase.section == TONGUES.len();
        let fits = |phrase: &&Phrase| {
            let spoken = own(phrase) || phrase.distinct && (phrase.section == 0 || !self.sure);
            spoken && (i..).zip(&phrase.keys).all(|(i, key)| self.key(i) == *key)
        };
        let best =
            words.starting(self.key(i)).iter().filter(fits).max_by_key(|phrase| (phrase.keys.len(), own(phrase)))?;
        Some((best.value, i + best.keys.len()))
    }

    pub fn after(&self, i: usize, words: &Words) -> Option<usize> {
        self.value(i, words).map(|(_, end)| end)
    }

    pub fn is(&self, i: usize, words: &Words) -> bool {
        self.value(i, words).is_some()
    }

    pub fn has(&self, mut span: Range<usize>, words: &Words) -> bool {
        span.any(|i| self.is(i, words))
    }

    /// The start of the longest phrase that ends just before `i`.
    pub fn before(&self, i: usize, words: &Words) -> Option<usize> {
        (i.saturating_sub(5)..i).find(|&start| self.after(start, words) == Some(i))
    }

    /// Whether a phrase of `words` comes before `i`, with at most three function words between.
    pub fn led_by(&self, i: usize, words: &Words) -> bool {
        let links = (0..i).rev().take(3).take_while(|&at| self.is(at, &LINKS) || self.key(at) == ":").count();
        (i - links..=i).any(|end| self.before(end, words).is_some())
    }

    pub fn skip(&self, mut i: usize, words: &Words) -> usize {
        while let Some(end) = self.after(i, words) {
            i = end;
        }
        i
    }

    pub fn past(&self, i: usize, key: &str) -> usize {
        i + usize::from(self.key(i) == key)
    }

    pub fn ends_sentence(&self, i: usize) -> bool {
        i >= self.tokens.len() || self.free(i) && matches!(self.key(i), "." | "!" | "?" | ";" | "\n" | "。")
    }

    pub fn ends_clause(&self, i: usize) -> bool {
        let dash = self.key(i) == "-" && (!self.glued(i) || self.quote(i..i + 1) == "—");
        self.ends_sentence(i)
            || self.free(i) && (dash || matches!(self.key(i), "," | ":" | "(" | ")" | "、" | "،" | "|"))
    }

    /// The span around `i`, up to the nearest token on each side for which `ends` is true.
    pub fn around(&self, i: usize, ends: impl Fn(usize) -> bool) -> Range<usize> {
        let back = (0..i).rev().take(REACH).take_while(|&at| !ends(at)).count();
        i - back..i + (i..self.tokens.len()).take(REACH).take_while(|&at| !ends(at)).count()
    }

    pub fn clause(&self, i: usize) -> Range<usize> {
        self.around(i, |at| self.ends_clause(at))
    }

    /// The clause around `i`, also split at each "and".
    pub fn phrase(&self, i: usize) -> Range<usize> {
        self.around(i, |at| self.ends_clause(at) || self.free(at) && self.is(at, &AND))
    }

    /// The tokens as they were written.
    pub fn quote(&self, span: Range<usize>) -> &str {
        match self.tokens.get(span) {
            Some(tokens @ [first, ..]) => &self.text[first.bytes.start..tokens[tokens.len() - 1].bytes.end],
            _ => "",
        }
    }

    /// The unclaimed words of a span, without the function words that introduced the claimed ones.
    pub fn rest(&self, span: Range<usize>) -> String {
        let mut runs = Vec::new();
        let mut start = span.start;
        while start < span.end {
            let next = (start..span.end).find(|&i| !self.free(i)).unwrap_or(span.end);
            let solid = |&i: &usize| self.content(i) || self.shaped(i, Shape::Number) || self.shaped(i, Shape::Address);
            if let Some(last) = (start..next).rfind(solid) {
                let opens = |i: &usize| solid(i) || !runs.is_empty() && self.shaped(*i, Shape::Word) && !self.joins(*i);
                let first = (start..next).find(opens).unwrap_or(start);
                let quoted = |i: usize| usize::from(matches!(self.key(i), "\"" | "'" | "%") && self.free(i));
                let (mut first, last) = (first, last + quoted(last + 1));
                first -= quoted(first.wrapping_sub(1));
                runs.push(self.quote(first..last + 1));
            }
            start = next + 1;
        }
        runs.join(" ")
    }
}

/// The stems of a text's meaningful words, so that "boxes" matches "box" and "invite" matches "invitation".
pub fn stems(text: &str) -> Vec<String> {
    let line = Line::new(text, Tongue::English);
    let stem = |i| line.key(i).trim_end_matches(['s', 'e', '\'']).chars().take(5).collect::<String>();
    line.all().filter(|&i| line.content(i) && !line.is(i, &COMMON)).map(stem).filter(|stem| stem.len() > 1).collect()
}

/// How many of the stems of `a` are in `b`.
pub fn overlap(a: &str, b: &[String]) -> usize {
    stems(a).iter().filter(|stem| b.contains(stem)).count()
}
