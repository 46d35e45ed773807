//! Web search, through whichever provider is configured.

mod brave;
mod ddg;
mod meta;
mod pages;
mod text;

use std::time::Duration;

use wardroom_core::policy::SearchSettings;
use wardroom_schema::room::SearchProvider;

use super::{
    PricedResult, SearchResults, ServiceClients,
    http::{ExternalService, RequestFailure},
};
use crate::providers::DEFAULT_CURRENCY;

/// A page of results takes some tens of kilobytes.
const SERVICE: ExternalService = ExternalService { name: "the search service", max_response_bytes: 1 << 20 };
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

impl ServiceClients {
    pub async fn search(&self, settings: &SearchSettings, query: &str) -> PricedResult<SearchResults> {
        let price = settings
            .price_call
            .map(|price| (price, settings.currency.clone().unwrap_or_else(|| DEFAULT_CURRENCY.into())));
        match self.find(settings, &text::query(query)).await {
            Ok(searched) => PricedResult { value: Ok(searched), cost: price },
            Err(failure) => PricedResult::failed(failure, price),
        }
    }

    async fn find(&self, settings: &SearchSettings, query: &str) -> Result<SearchResults, RequestFailure> {
        if query.is_empty() {
            return Err(String::from("the query has no words").into());
        }
        let client = self.clients.for_url(&settings.url)?;
        let send = |request| SERVICE.send(request, IDLE_TIMEOUT);
        let searched = match settings.provider {
            SearchProvider::Brave => brave::read(&send(brave::request(client, settings, query)?).await?),
            SearchProvider::Ddg => ddg::read(&send(ddg::request(client, &settings.url, query)).await?),
            SearchProvider::Meta => meta::read(&send(meta::request(client, &settings.url, query)).await?),
        };
        Ok(searched?)
    }
}
