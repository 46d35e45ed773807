//! Finding a server and calling its routes.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{anyhow, bail, ensure};
use reqwest::{Method, StatusCode, Url, blocking::RequestBuilder, redirect};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use wardroom_adapters::{keys::TOKEN_VARIABLE, net::is_loopback};

use super::{args::DataArgs, screen};
use crate::server::{TOKEN_FILE, URL_FILE, token_from_environment};

/// Longer than any long poll of ours.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct RemoteArgs {
    /// The server [default: the one on --data]
    #[arg(long, global = true, value_parser = base_url)]
    url: Option<Url>,
    /// A bearer token [default: WARDROOM_ADMIN_TOKEN, or else the operator's in --data]
    #[arg(long, global = true)]
    token: Option<String>,
    #[command(flatten)]
    data: DataArgs,
}

fn base_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected a URL such as http://127.0.0.1:7411")
}

fn read_server_url(data: &Path) -> anyhow::Result<Url> {
    let path = data.join(URL_FILE);
    let text = std::fs::read_to_string(&path).map_err(|error| {
        anyhow!("cannot read {}: {error}; run `wardroom serve`, or name a server with --data or --url", path.display())
    })?;
    base_url(text.trim()).map_err(|why| anyhow!("{}: {why}", path.display()))
}

impl RemoteArgs {
    pub fn client(&self) -> anyhow::Result<ApiClient> {
        let data = &self.data.data;
        let url = self.url.clone().map_or_else(|| read_server_url(data), Ok)?;
        let token =
            self.token.clone().or_else(token_from_environment).map_or_else(|| read_admin_token(data, &url), Ok)?;
        ensure!(token.trim().bytes().all(|byte| !byte.is_ascii_control()), "a token is one line of text");

        let mut http = reqwest::blocking::Client::builder().timeout(REQUEST_TIMEOUT).redirect(redirect::Policy::none());
        // A server found through its data folder is on this machine, whatever address it listens on.
        if self.url.is_none() || is_loopback(url.as_str()) {
            http = http.no_proxy();
        }
        // A machine with no certificates can still speak plain HTTP.
        if url.scheme() == "http" {
            http = http.tls_certs_only([]);
        }
        let folder = self.url.is_none().then(|| data.clone());
        Ok(ApiClient { http: http.build()?, url, token: token.trim().into(), folder })
    }

    /// The flags that point another command at the same server. A token is never printed.
    pub fn flags(&self) -> String {
        let url = self.url.as_ref().map(|url| format!(" --url {url}"));
        let data = (!self.data.is_default()).then(|| format!(" --data {:?}", self.data.data));
        [url, data, self.token.as_ref().map(|_| " --token TOKEN".into())].into_iter().flatten().collect()
    }
}

/// Reads the data folder's token, but only for that folder's server, so that a mistyped `--url` does not leak it.
fn read_admin_token(data: &Path, url: &Url) -> anyhow::Result<String> {
    if read_server_url(data).ok().as_ref() != Some(url) {
        bail!("{url} is not the server on {}; give its token with --token or {TOKEN_VARIABLE}", data.display());
    }
    let path = data.join(TOKEN_FILE);
    std::fs::read_to_string(&path)
        .map_err(|error| anyhow!("cannot read {}: {error}; give --token or {TOKEN_VARIABLE}", path.display()))
}

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    /// The request was never sent.
    #[error("cannot reach {url}: {why}; check the address, and that the server is running")]
    Unreachable { url: Url, why: String },
    #[error("{url} gave no answer: {why}")]
    Unanswered { url: Url, why: String },
    #[error("{}", screen::line(detail))]
    Refused { status: StatusCode, detail: String },
    /// Unlike any other 429, this one may last for days.
    #[error("{}", screen::line(detail))]
    OverBudget { detail: String },
}

impl ApiError {
    /// Whether the same request may succeed later. A proxy in front of a server that is down says 502 or 504.
    pub fn is_retryable(&self) -> bool {
        !matches!(self, Self::OverBudget { .. })
            && self.status().is_none_or(|status| matches!(status.as_u16(), 429 | 502..=504))
    }

    pub fn status(&self) -> Option<StatusCode> {
        if let Self::Refused { status, .. } = self { Some(*status) } else { None }
    }
}

/// The part of the server's problem document that is shown. An unreadable answer's error quotes this type's name.
#[derive(Deserialize)]
struct Problem {
    code: Option<String>,
    detail: String,
}

#[derive(Clone)]
pub struct ApiClient {
    http: reqwest::blocking::Client,
    url: Url,
    token: String,
    /// The data folder from which `url` was read. `None` if `--url` was given.
    folder: Option<PathBuf>,
}

impl ApiClient {
    /// `path` is the route's segments after `/v1`.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().push("v1").extend(path);
        self.http.request(method, url).bearer_auth(&self.token)
    }

    pub fn get<T: DeserializeOwned>(&self, path: &[&str], query: &impl Serialize) -> Result<T, ApiError> {
        self.send(self.request(Method::GET, path).query(query))
    }

    pub fn post<T: DeserializeOwned>(&self, path: &[&str], body: &impl Serialize) -> Result<T, ApiError> {
        self.send(self.request(Method::POST, path).json(body))
    }

    pub fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, ApiError> {
        let (status, body) =
            request.send().and_then(|answer| Ok((answer.status(), answer.bytes()?))).map_err(|error| {
                let url = self.url.clone();
                let may_have_been_sent = !error.is_connect();
                let why = anyhow::Error::from(error).root_cause().to_string();
                if may_have_been_sent { ApiError::Unanswered { url, why } } else { ApiError::Unreachable { url, why } }
            })?;
        let refused = |detail| ApiError::Refused { status, detail };
        let unexpected_answer =
            |error| refused(format!("{} answered {status}, and not as this release does: {error}", self.url));
        if status.is_success() {
            return serde_json::from_slice(&body).map_err(unexpected_answer);
        }
        Err(serde_json::from_slice(&body).map_or_else(unexpected_answer, |Problem { code, detail }| {
            if code.as_deref() == Some("over_budget") { ApiError::OverBudget { detail } } else { refused(detail) }
        }))
    }

    /// Reads the URL from the data folder again, since a restarted server may listen on another port.
    pub fn reload_url(&mut self) {
        if let Some(url) = self.folder.as_deref().and_then(|folder| read_server_url(folder).ok()) {
            self.url = url;
        }
    }
}
