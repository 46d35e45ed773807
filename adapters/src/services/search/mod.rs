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
    Paid, Searched, Services,
    http::{Service, Unanswered},
};

/// A page of results takes some tens of kilobytes.
const SERVICE: Service = Service { name: "the search service", largest_answer: 1 << 20 };
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

impl Services {
    pub async fn search(&self, settings: &SearchSettings, query: &str) -> Paid<Searched> {
        let price = settings.price_call.zip(settings.currency.clone());
        match self.find(settings, &text::query(query)).await {
            Ok(searched) => Paid { value: Ok(searched), cost: price },
            Err(failure) => Paid::failed(failure, price),
        }
    }

    async fn find(&self, settings: &SearchSettings, query: &str) -> Result<Searched, Unanswered> {
        if query.is_empty() {
            return Err(String::from("the query has no words").into());
        }
        let client = self.clients.to(&settings.url)?;
        let send = |request| SERVICE.send(request, LONGEST_SILENCE);
        let searched = match settings.provider {
            SearchProvider::Brave => brave::read(&send(brave::request(client, settings, query)?).await?),
            SearchProvider::Ddg => ddg::read(&send(ddg::request(client, &settings.url, query)).await?),
            SearchProvider::Meta => meta::read(&send(meta::request(client, &settings.url, query)).await?),
        };
        Ok(searched?)
    }
}
