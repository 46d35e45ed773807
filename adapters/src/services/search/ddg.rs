//! DuckDuckGo's results page for browsers without scripts. It has no API that gives web results.

use dom_query::Document;
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use wardroom_schema::room::SearchProvider;

use super::{
    SERVICE, SearchResults,
    pages::{Hit, collect_results},
};
use crate::services::http::HttpAnswer;

/// A page of results has about a thousand tags. Parsing HTML costs the square of how deeply they nest.
const MAX_TAGS: usize = 10_000;

/// The page's own form, for the first page of results in no particular region.
pub fn request(client: &Client, url: &str, query: &str) -> RequestBuilder {
    client.post(format!("{url}/html/")).form(&[("q", query), ("b", ""), ("kl", "wt-wt")])
}

pub fn read(answer: &HttpAnswer) -> Result<SearchResults, String> {
    if answer.body.iter().filter(|&&byte| byte == b'<').count() > MAX_TAGS {
        SERVICE.check_status(answer)?;
        return Err(SERVICE.unreadable_message());
    }
    let page = Document::from(&*String::from_utf8_lossy(&answer.body));
    if answer.status == StatusCode::ACCEPTED || page.select("#challenge-form, .anomaly-modal__title").exists() {
        return Err(format!("{SERVICE} asked for proof that a person is searching"));
    }
    SERVICE.check_status(answer)?;
    let results = page.select("#links .web-result:not(.result--ad):has(a.result__a)");
    // A page that has changed its shape must not pass for one that found nothing.
    if !results.exists() && !page.select(".no-results, .result--no-result").exists() {
        return Err(SERVICE.unreadable_message());
    }
    let hits = results.iter().filter_map(|result| {
        let link = result.select_single("a.result__a");
        let snippet = result.select_single(".result__snippet").text().to_string();
        Some(Hit { title: link.text().to_string(), url: target(&link.attr("href")?)?, snippet })
    });
    Ok(collect_results(SearchProvider::Ddg, page.select_single("input[name=q]").attr("value").as_deref(), hits))
}

/// A link leads either straight to its page or through DuckDuckGo's redirect. Its other links are not results.
fn target(href: &str) -> Option<String> {
    let url = Url::parse("https://duckduckgo.com/").ok()?.join(href).ok()?;
    if url.host_str() != Some("duckduckgo.com") {
        return Some(url.into());
    }
    url.query_pairs().find(|(name, _)| name == "uddg").map(|(_, target)| target.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(results: &str) -> HttpAnswer {
        HttpAnswer::of(
            200,
            format!("<form><input name=q value='tapas &amp; wine'></form><div id=links>{results}</div>"),
        )
    }

    fn result(class: &str, href: &str, title: &str) -> String {
        format!(
            "<div class='result {class}'><h2 class=result__title><a class=result__a href='{href}'>{title}</a></h2>\
             <a class=result__snippet href='{href}'><b>Tapas</b> &lt;daily&gt;</a></div>"
        )
    }

    #[test]
    fn results_are_unwrapped_and_adverts_dropped() {
        let results = [
            result("result--ad web-result", "https://shop.example/", "Advert"),
            result("web-result", "//duckduckgo.com/l/?uddg=https%3A%2F%2Fduckduckgo.com%2Fy.js%3Fad%3D1", "Advert"),
            result(
                "web-result",
                "//duckduckgo.com/l/?uddg=https%3A%2F%2Fexample.org%2F%3Fa%3D1&amp;rut=9",
                "Pepe&#x27;s",
            ),
            result("web-result", "https://example.net/?uddg=x", "Lola"),
        ];
        let SearchResults { ran, pages } = read(&page(&results.concat())).unwrap();
        let found: Vec<_> = pages.iter().map(|page| (&*page.title, &*page.url)).collect();
        assert_eq!(found, [("Pepe's", "https://example.org/?a=1"), ("Lola", "https://example.net/?uddg=x")]);
        assert_eq!((&*pages[0].snippet, ran), ("Tapas <daily>", vec!["tapas & wine".into()]));
    }

    #[test]
    fn a_page_of_too_many_tags_is_not_parsed() {
        let results = result("web-result", "https://example.net/", "Lola") + &"<br>".repeat(MAX_TAGS);
        assert_eq!(read(&page(&results)).unwrap_err(), SERVICE.unreadable_message());
    }

    #[test]
    fn a_challenge_or_a_strange_page_is_not_an_empty_result() {
        let challenge = "<form id=challenge-form action='//duckduckgo.com/anomaly.js'></form>";
        for answer in [HttpAnswer::of(200, challenge), HttpAnswer::of(403, challenge), HttpAnswer::of(202, "")] {
            assert!(read(&answer).unwrap_err().ends_with("a person is searching"));
        }
        assert_eq!(read(&page("<article>Pepe's</article>")).unwrap_err(), SERVICE.unreadable_message());
        let none = page("<div class='result web-result result--no-result'><span class=no-results></span></div>");
        assert_eq!(read(&none).unwrap().pages, []);
    }
}
