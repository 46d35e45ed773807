//! Cleans the queries sent to a search provider, and the text that comes back.

use dom_query::Document;

/// Brave's limits, which are the tightest of the three.
pub const MAX_QUERY_CHARS: usize = 400;
const MAX_QUERY_WORDS: usize = 50;
/// Deeply nested markup is slow to parse, and far less than this is kept.
const MAX_MARKUP_CHARS: usize = 4000;

/// The query, less what a provider would take as a command.
///
/// SearXNG reads a word that begins with `!` as an engine or a redirect, with `:` as a language and with `<` as a
/// timeout; its forerunner adds `?`. DuckDuckGo, which SearXNG may ask in turn, redirects for `!` and `\`.
pub fn query(text: &str) -> String {
    let words = text.split(|c| is_separator(c) || matches!(c, '!' | '\\'));
    let words = words.map(|word| word.trim_start_matches([':', '<', '?'])).filter(|word| !word.is_empty());
    let query: String =
        words.take(MAX_QUERY_WORDS).collect::<Vec<_>>().join(" ").chars().take(MAX_QUERY_CHARS).collect();
    query.trim_end().into()
}

/// What a reader would see of some HTML.
pub fn html_to_text(html: &str) -> String {
    let fragment = Document::fragment(html.chars().take(MAX_MARKUP_CHARS).collect::<String>());
    fragment.select("script, style").remove();
    fragment.select("br").replace_with_html(" ");
    fragment.text().to_string()
}

/// One line of at most `max_chars` characters, which ends in an ellipsis if it was cut.
pub fn line(text: &str, max_chars: usize) -> String {
    let line = text.split(is_separator).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    if line.chars().count() <= max_chars {
        return line;
    }
    format!("{}…", line.chars().take(max_chars - 1).collect::<String>().trim_end())
}

/// Space, control characters, and the invisible ones that reorder or hide text.
fn is_separator(c: char) -> bool {
    c.is_whitespace()
        || c.is_control()
        || matches!(c, '\u{200b}' | '\u{feff}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || ('\u{e0000}'..='\u{e007f}').contains(&c)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_holds_no_command() {
        for (asked, sent) in [
            ("!!g tapas !images", "g tapas images"),
            ("tapas w! !! ! ", "tapas w"),
            ("\\tapas", "tapas"),
            (":de <3 ?maps tapas", "de 3 maps tapas"),
            ("tapas\u{1f}:de\u{a0}<:!:fr", "tapas de fr"),
            ("\"café & bar\" at 19:30? site:example.org", "\"café & bar\" at 19:30? site:example.org"),
            ("!!", ""),
        ] {
            assert_eq!(query(asked), sent);
        }
    }

    #[test]
    fn a_long_query_is_cut_to_what_every_provider_takes() {
        assert_eq!(query(&"a ".repeat(60)), ["a"; 50].join(" "));
        assert_eq!(query(&"é".repeat(500)), "é".repeat(400));
    }

    #[test]
    fn markup_becomes_one_plain_line() {
        let html = "<b>Tom</b>&#x27;s &amp; Co<br>1 < 2<script>run()</script>\n\u{1b}\u{202e}&lt;open&gt;";
        assert_eq!(line(&html_to_text(html), 100), "Tom's & Co 1 < 2 <open>");
        assert_eq!((line("ééé éé", 6), line("ééé ééé", 5)), ("ééé éé".into(), "ééé…".into()));
    }
}
