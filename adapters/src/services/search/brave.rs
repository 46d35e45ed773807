//! Brave's Web Search API.

use reqwest::{Client, RequestBuilder, header::ACCEPT};
use wardroom_core::policy::SearchSettings;
use wardroom_schema::room::SearchProvider;

use super::{
    SERVICE, SearchResults,
    pages::{Hit, collect_results},
};
use crate::{
    keys,
    services::http::{self, HttpAnswer},
};

pub fn request(client: &Client, settings: &SearchSettings, query: &str) -> Result<RequestBuilder, String> {
    let key =
        keys::header("", settings.api_key_env.as_deref().unwrap_or_default()).map_err(http::redacted_key_error)?;
    // More are asked for than are kept, since some may be dropped.
    let fields = [("q", query), ("count", "10"), ("result_filter", "web,query"), ("text_decorations", "false")];
    let get = client.get(format!("{}/res/v1/web/search", settings.url)).query(&fields);
    Ok(get.header(ACCEPT, "application/json").header("x-subscription-token", key))
}

pub fn read(answer: &HttpAnswer) -> Result<SearchResults, String> {
    let answer = SERVICE.json(answer)?;
    if answer["type"] != "search" {
        return Err(SERVICE.unreadable_message());
    }
    // `altered` is the query with its spelling corrected. `web` is absent when nothing was found.
    let altered = answer["query"]["altered"].as_str().filter(|query| !query.is_empty());
    let hits = answer["web"]["results"].as_array().into_iter().flatten().map(|result| Hit::of(result, "description"));
    Ok(collect_results(SearchProvider::Brave, altered.or(answer["query"]["original"].as_str()), hits))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use wardroom_schema::room::WebPage;

    use super::*;

    #[test]
    fn results_come_with_the_query_as_corrected() {
        let answer = json!({
            "type": "search",
            "query": {"original": "tapsa", "altered": "tapas"},
            "web": {"type": "search", "results": [{
                "type": "search_result",
                "title": "Pepe&#x27;s",
                "url": "https://example.org/?a=1&copy=2",
                "description": "<strong>Tapas</strong> &amp; wine",
            }]},
        });
        let SearchResults { ran, pages } = read(&HttpAnswer::of(200, answer)).unwrap();
        let (title, url, snippet) = ("Pepe's".into(), "https://example.org/?a=1&copy=2".into(), "Tapas & wine".into());
        assert_eq!(pages, [WebPage { title, url, snippet, source: SearchProvider::Brave }]);
        assert_eq!(ran, ["tapas".into()]);
    }

    #[test]
    fn finding_nothing_is_not_a_failure() {
        let none = read(&HttpAnswer::of(200, json!({"type": "search", "query": {"original": "zzqx"}}))).unwrap();
        assert_eq!((none.ran, none.pages), (vec!["zzqx".into()], vec![]));
        let error = json!({"type": "ErrorResponse", "error": {"code": "RATE_LIMITED"}});
        assert_eq!(read(&HttpAnswer::of(429, &error)).unwrap_err(), "the search service answered 429");
        assert_eq!(read(&HttpAnswer::of(200, &error)).unwrap_err(), SERVICE.unreadable_message());
    }
}
