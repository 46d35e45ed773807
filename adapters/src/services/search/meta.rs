//! The JSON API of a SearXNG instance.

use reqwest::{Client, RequestBuilder, StatusCode};
use wardroom_schema::room::SearchProvider;

use super::{
    SERVICE, SearchResults,
    pages::{Hit, collect_results},
};
use crate::services::http::HttpAnswer;

/// A form keeps the query out of the instance's access log.
pub fn request(client: &Client, url: &str, query: &str) -> RequestBuilder {
    client.post(format!("{url}/search")).form(&[("q", query), ("format", "json"), ("categories", "general")])
}

pub fn read(answer: &HttpAnswer) -> Result<SearchResults, String> {
    if answer.status == StatusCode::FORBIDDEN {
        return Err(format!("{SERVICE} answered 403, as it does when its json format is not enabled"));
    }
    let answer = SERVICE.json(answer)?;
    let results = answer["results"].as_array().ok_or_else(|| SERVICE.unreadable_message())?;
    // An instance answers 200 even when every engine has failed.
    if results.is_empty() && answer["unresponsive_engines"].get(0).is_some() {
        return Err(format!("{SERVICE} found nothing, and some of its engines did not answer"));
    }
    let hits = results.iter().map(|result| Hit::of(result, "content"));
    Ok(collect_results(SearchProvider::Meta, answer["query"].as_str(), hits))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn answered(results: Value, unresponsive: Value) -> Result<SearchResults, String> {
        read(&HttpAnswer::of(200, json!({"query": "tapas", "results": results, "unresponsive_engines": unresponsive})))
    }

    #[test]
    fn a_failed_engine_matters_only_when_nothing_was_found() {
        let results = json!([
            {"title": "Pepe's", "url": "https://example.org/", "content": "Tapas & wine", "engine": "mojeek"},
            {"title": "Lola", "url": "https://example.net/", "content": null},
        ]);
        let SearchResults { ran, pages } = answered(results, json!([["google", "CAPTCHA"]])).unwrap();
        let pages: Vec<_> = pages.iter().map(|page| (&*page.title, &*page.url, &*page.snippet)).collect();
        assert_eq!(pages, [("Pepe's", "https://example.org/", "Tapas & wine"), ("Lola", "https://example.net/", "")]);
        assert_eq!(ran, ["tapas".into()]);
        assert!(answered(json!([]), json!([["google", "CAPTCHA"]])).unwrap_err().ends_with("engines did not answer"));
        assert_eq!(answered(json!([]), json!([])).unwrap().pages, []);
    }

    #[test]
    fn an_instance_without_the_json_format_is_named_as_such() {
        assert!(read(&HttpAnswer::of(403, "<h1>Forbidden</h1>")).unwrap_err().ends_with("json format is not enabled"));
        assert_eq!(read(&HttpAnswer::of(200, "{}")).unwrap_err(), SERVICE.unreadable_message());
    }
}
