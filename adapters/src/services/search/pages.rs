//! Which of a provider's results a room gets.

use reqwest::Url;
use serde_json::Value;
use wardroom_schema::room::{SearchProvider, WebPage};

use super::{
    SearchResults,
    text::{MAX_QUERY_CHARS, html_to_text, line},
};

const MAX_PAGES: usize = 5;
/// Each hit's markup is parsed, so no more than this are read in search of usable ones.
const MAX_HITS: usize = 100;
/// A page with a longer URL is dropped.
const MAX_URL_BYTES: usize = 500;
/// Longer titles and snippets are truncated.
const MAX_TITLE_CHARS: usize = 120;
const MAX_SNIPPET_CHARS: usize = 300;

/// A result as its provider gives it, less the markup.
pub struct Hit {
    pub title: String,
    pub url: String,
    pub snippet: String,
}

impl Hit {
    /// From an object with `title`, `url` and the field named by `snippet`.
    pub fn of(result: &Value, snippet: &str) -> Self {
        let field = |name: &str| result[name].as_str().unwrap_or_default();
        Self { title: html_to_text(field("title")), url: field("url").into(), snippet: html_to_text(field(snippet)) }
    }
}

pub fn collect_results(source: SearchProvider, ran: Option<&str>, hits: impl Iterator<Item = Hit>) -> SearchResults {
    let mut seen = Vec::new();
    let pages = hits.take(MAX_HITS).filter_map(|hit| {
        let title = Some(line(&hit.title, MAX_TITLE_CHARS)).filter(|title| !title.is_empty())?;
        let mut url = Url::parse(&hit.url).ok().filter(|url| is_acceptable(url) && !is_advert(url))?;
        let snippet = line(&hit.snippet, MAX_SNIPPET_CHARS).into();
        let page = WebPage { title: title.into(), url: url.as_str().into(), snippet, source };
        url.set_fragment(None);
        let is_new = !seen.contains(&url);
        seen.push(url);
        is_new.then_some(page)
    });
    let ran = ran.map(|query| line(query, MAX_QUERY_CHARS)).filter(|query| !query.is_empty());
    SearchResults { ran: ran.into_iter().map(Into::into).collect(), pages: pages.take(MAX_PAGES).collect() }
}

fn is_acceptable(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.password().is_none()
        && url.as_str().len() <= MAX_URL_BYTES
}

/// An advert links to its seller's counter of clicks.
fn is_advert(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_start_matches("www.");
    matches!((host, url.path()), ("duckduckgo.com", "/y.js") | ("bing.com" | "google.com", "/aclick" | "/aclk"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(hits: &[(&str, &str)]) -> Vec<WebPage> {
        let hits = hits.iter().map(|&(title, url)| Hit { title: title.into(), url: url.into(), snippet: title.into() });
        collect_results(SearchProvider::Meta, None, hits).pages
    }

    #[test]
    fn unfit_pages_take_none_of_the_five_places() {
        let long = format!("https://example.org/{}", "a".repeat(481));
        let pages = kept(&[
            ("Script", "javascript:alert(1)"),
            ("Password", "https://ann:pw@example.org/"),
            ("Name", "https://bank.example@example.org/"),
            ("Relative", "/menu"),
            ("Long", &long),
            (" \n", "https://example.org/untitled"),
            ("Advert", "https://www.bing.com/aclick?ld=1"),
            ("1", "https://example.org/1"),
            ("Again", "https://EXAMPLE.org/1#menu"),
            ("2", "http://example.org/2"),
            ("3", &long[..500]),
            ("4", "https://example.org/4"),
            ("5", "https://example.org/5"),
            ("6", "https://example.org/6"),
        ]);
        assert_eq!(pages.iter().map(|page| &*page.title).collect::<Vec<_>>(), ["1", "2", "3", "4", "5"]);
    }

    #[test]
    fn long_words_are_cut() {
        let page = &kept(&[(&"é".repeat(400), "https://example.org/")])[0];
        assert_eq!((page.title.chars().count(), page.snippet.chars().count()), (120, 300));
    }
}
