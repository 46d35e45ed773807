//! HTTP clients that may carry a key.

use std::{cell::OnceCell, error::Error, net::IpAddr, time::Duration};

use reqwest::{Client, ClientBuilder, Url, redirect::Policy};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A client builder with no redirects, which would leak the key, and no retries, which are the caller's decision.
pub(crate) fn builder(url: &str) -> ClientBuilder {
    let builder = Client::builder()
        .redirect(Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .user_agent(concat!("wardroom/", env!("CARGO_PKG_VERSION")));
    if is_loopback(url) { builder.no_proxy() } else { builder }
}

pub fn is_loopback(url: &str) -> bool {
    let Some(host) = Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_owned)) else { return false };
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

/// One client for loopback and one for the rest, so that turns share connections.
#[derive(Default)]
pub(crate) struct HttpClients([OnceCell<Result<Client, String>>; 2]);

impl HttpClients {
    pub fn for_url(&self, url: &str) -> Result<Client, String> {
        let build = || builder(url).build().map_err(|error| root_cause(&error));
        self.0[usize::from(is_loopback(url))].get_or_init(build).clone()
    }
}

/// The innermost error, which is the one that says what happened.
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
