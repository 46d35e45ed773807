//! Splits a text into words, numbers, punctuation marks and addresses.

use std::ops::Range;

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

#[derive(Clone, Copy, PartialEq)]
pub enum TokenShape {
    Word,
    /// Digits, with any separators between them.
    Number,
    Mark,
    /// A web or e-mail address, in which nothing is read.
    Address,
}

/// Which reader has claimed a token.
#[derive(Clone, Copy, PartialEq)]
pub enum TokenRole {
    Unclaimed,
    Time,
    Money,
    HeadCount,
    Place,
    /// A remark for the group alone, such as who is not invited.
    Aside,
}

pub struct TextToken {
    pub key: String,
    pub bytes: Range<usize>,
    pub shape: TokenShape,
    pub role: TokenRole,
}

/// Whether `c` is in a script that is tokenized one character at a time (Chinese, Japanese or Korean).
fn is_unspaced_script(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// Normalises line endings, quotes, spaces and digits, and removes markup and invisible characters.
pub fn normalise_text(text: &str) -> String {
    const ZEROS: [u32; 5] = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50];
    let mut text = text.replace("\r\n", "\n").replace("<br>", "\n");
    for markup in ["**", "__", "`", "<b>", "</b>", "<i>", "</i>", "<p>", "</p>", "\u{200b}", "\u{feff}", "\u{ad}"] {
        text = text.replace(markup, "");
    }
    let plain = |c: char| match c {
        '’' | '‘' => '\'',
        '“' | '”' | '„' => '"',
        '\r' | '\n' | '\u{2028}' => '\n',
        _ if c.is_control() || c.is_whitespace() => ' ',
        _ => ZEROS.iter().find_map(|zero| char::from_digit(u32::from(c).checked_sub(*zero)?, 10)).unwrap_or(c),
    };
    let mut normal = String::with_capacity(text.len());
    for part in text.split_inclusive(is_word_ligature) {
        let before_ligature = part.strip_suffix(is_word_ligature).unwrap_or(part);
        normal.extend(before_ligature.nfkc().map(plain));
        normal.push_str(&part[before_ligature.len()..]);
    }
    normal
}

/// Whether a character holds whole words, as ㌀, ㎯ and ﷺ do. Spelled out, a run of them would be up to 18 times as long.
fn is_word_ligature(c: char) -> bool {
    matches!(c, '\u{3300}'..='\u{3357}' | '\u{337b}'..='\u{337f}' | '\u{fdf0}'..='\u{fdfb}')
        || "㎧㎨㎮㎯㏆㏞㏟".contains(c)
}

fn normalise_key(word: &str) -> String {
    match word {
        "–" | "—" | "−" | "‐" | "〜" => "-".into(),
        _ if word.starts_with(is_unspaced_script) => word.into(),
        _ => word.to_lowercase().replace('ß', "ss").nfd().filter(|&c| !is_combining_mark(c)).collect(),
    }
}

/// The byte length of the prefix whose characters satisfy `inside`, or are `joints` followed by such a character.
fn run_len(text: &str, inside: impl Fn(char) -> bool, joints: &str) -> usize {
    let goes_on = |at: usize, c: char| inside(c) || joints.contains(c) && text[at + 1..].starts_with(&inside);
    text.char_indices().find(|&(at, c)| !goes_on(at, c)).map_or(text.len(), |(at, _)| at)
}

pub fn tokenize(text: &str) -> Vec<TextToken> {
    const MAX_DATE_BYTES: usize = 10;
    const ELIDED: [&str; 11] = ["l", "d", "j", "c", "n", "qu", "un", "all", "dell", "nell", "jusqu"];
    const SHORTENED: [&str; 11] = ["st", "dr", "mr", "mrs", "ms", "mt", "ca", "approx", "max", "incl", "prof"];
    let letter = |c: char| (c.is_alphabetic() || is_combining_mark(c) && c != '\u{fe0f}') && !is_unspaced_script(c);
    let elision_len = |text: &str| {
        let (head, tail) = text.split_at(run_len(text, letter, ""));
        let is_joined = tail.strip_prefix('\'').is_some_and(|word| word.starts_with(letter));
        (is_joined && ELIDED.contains(&normalise_key(head).as_str())).then_some(head.len() + 1)
    };
    let mut tokens = Vec::<TextToken>::new();
    let mut at = 0;
    while let Some(c) = text[at..].chars().next() {
        let rest = &text[at..];
        let starts = |prefix: &str| rest.get(..prefix.len()).is_some_and(|head| head.eq_ignore_ascii_case(prefix));
        let fresh = tokens.last().is_none_or(|last| last.bytes.end < at || last.key == "\n");
        let chunk = if fresh { rest.split([' ', '\n']).next().unwrap_or(rest) } else { "" };
        let mail = chunk.split_once('@').is_some_and(|(name, host)| !name.is_empty() && host.contains('.'));
        let (shape, length) = if c == ' ' {
            at += 1;
            continue;
        } else if c.is_alphanumeric() && (mail || chunk.contains("://") || chunk.starts_with("www.")) {
            (TokenShape::Address, chunk.trim_end_matches(['.', ',', ')', ';']).len())
        } else if c.is_ascii_digit() {
            // Two bytes past a date are enough to see whether the run goes on.
            let dashed = run_len(&rest[..rest.floor_char_boundary(MAX_DATE_BYTES + 2)], |c| c.is_ascii_digit(), "-");
            let date = dashed <= MAX_DATE_BYTES && rest[..dashed].matches('-').count() == 2;
            (TokenShape::Number, if date { dashed } else { run_len(rest, |c| c.is_ascii_digit(), ".,:/'") })
        } else if starts("a.m.") || starts("p.m.") {
            (TokenShape::Word, 4)
        } else if let Some(length) = elision_len(rest) {
            (TokenShape::Word, length)
        } else if letter(c) {
            let word = &rest[..run_len(rest, letter, "'")];
            let after_digit = text[..at].ends_with(|c: char| c.is_ascii_digit());
            let dot = !after_digit
                && rest[word.len()..].starts_with('.')
                && word != "Max"
                && SHORTENED.contains(&normalise_key(word).as_str());
            (TokenShape::Word, word.len() + usize::from(dot))
        } else {
            (if is_unspaced_script(c) { TokenShape::Word } else { TokenShape::Mark }, c.len_utf8())
        };
        let key = normalise_key(&rest[..length]);
        let key = if shape == TokenShape::Word { key.replace('.', "") } else { key };
        tokens.push(TextToken { key, bytes: at..at + length, shape, role: TokenRole::Unclaimed });
        at += length;
    }
    tokens
}
