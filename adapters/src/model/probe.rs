//! Finding what would fail a model bot's first turn, without spending a token.

use std::{cell::RefCell, time::Duration};

use futures_util::future::{join, join_all};
use reqwest::Url;
use tokio::{net::TcpStream, time::timeout};
use wardroom_schema::Text;

use super::configured_keys;
use crate::{
    keys::secret,
    mcp::{self, McpSettings},
    net::HttpClients,
    providers::{Endpoint, Model},
    turn::EngineSettings,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_LISTED_MODELS: usize = 10;

/// A sentence for each model or MCP server that is not in order.
#[derive(Default)]
pub struct ProbeReport {
    pub problems: Vec<String>,
    /// Servers at whose address nothing answers, which may only mean that they are not started yet.
    pub unreachable: Vec<String>,
    /// Tools that bots go without, which fails no turn.
    pub warnings: Vec<String>,
}

pub async fn probe(settings: &EngineSettings) -> ProbeReport {
    let clients = HttpClients::default();
    let secrets = configured_keys::secrets(settings);
    let models = settings.models.iter().map(|(name, model)| {
        classify_failure(probe_model(name, model, &clients), Some(&model.base_url), model.api_key_env.iter().collect())
    });
    let warnings = RefCell::default();
    let servers = settings.mcp.servers.iter().map(|(name, server)| {
        let variables = server.token_env.iter().chain(server.headers_env.values()).collect();
        classify_failure(probe_server(name, &settings.mcp, &warnings), server.url.as_ref(), variables)
    });
    let (models, servers) = join(join_all(models), join_all(servers)).await;
    let warnings = warnings.take().iter().map(|warning| secrets.redact_and_truncate(warning)).collect();
    let mut report = ProbeReport { warnings, ..Default::default() };
    for (why, is_unreachable) in models.into_iter().chain(servers).flatten() {
        if is_unreachable { &mut report.unreachable } else { &mut report.problems }
            .push(secrets.redact_and_truncate(&why));
    }
    report
}

/// Why a probe failed, and whether that is only because nothing listens at `url`.
async fn classify_failure(
    probe: impl Future<Output = Result<(), String>>,
    url: Option<&String>,
    variables: Vec<&String>,
) -> Option<(String, bool)> {
    let why = probe.await.err()?;
    if variables.iter().any(|name| secret(name).is_none()) {
        return Some((why, false));
    }
    let Some(url) = url.and_then(|url| Url::parse(url).ok()) else { return Some((why, false)) };
    let addresses = url.socket_addrs(|| None).unwrap_or_default();
    let connected = timeout(CONNECT_TIMEOUT, TcpStream::connect(&addresses[..])).await;
    Some((why, !matches!(connected, Ok(Ok(_)))))
}

async fn probe_model(name: &Text, model: &Model, clients: &HttpClients) -> Result<(), String> {
    let listed = Endpoint::new(name, model, clients)?.models().await;
    let listed = listed.map_err(|why| format!("The model {name} is not available: {why}"))?;
    // A list gives `name:latest`, `models/name` or `name-20250101` where a request may say `name`.
    let answers_to = |id: &String| {
        let wanted = model.model.strip_suffix("-latest").unwrap_or(&model.model);
        let rest = id.strip_prefix("models/").unwrap_or(id).strip_prefix(wanted);
        let is_date = |rest: &str| rest.len() == 9 && rest.bytes().skip(1).all(|byte| byte.is_ascii_digit());
        *id == model.model || rest.is_some_and(|rest| rest.is_empty() || rest == ":latest" || is_date(rest))
    };
    match listed {
        Some(ids) if !ids.iter().any(answers_to) => {
            let some = if ids.is_empty() { "none".into() } else { ids[..ids.len().min(MAX_LISTED_MODELS)].join(", ") };
            Err(format!("The model {name} is {:?}, which its server does not list. It lists {some}.", model.model))
        }
        _ => Ok(()),
    }
}

async fn probe_server(name: &Text, settings: &McpSettings, warnings: &RefCell<Vec<String>>) -> Result<(), String> {
    let server = mcp::McpClient::new(name, settings);
    let list = server.tools().await?;
    warnings.borrow_mut().extend(list.warnings.iter().cloned());
    match server.settings.classes.keys().find(|classed| !list.has_entry(classed)) {
        Some(tool) => Err(format!("The MCP server {name} has no tool {tool:?}, which its classes name.")),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
        net::TcpListener,
    };

    use super::*;

    /// Lists one model, and takes no other request.
    async fn list_models(listener: TcpListener) {
        loop {
            let mut head = BufReader::new(listener.accept().await.unwrap().0).lines();
            assert!(head.next_line().await.unwrap().unwrap().starts_with("GET /v1/models"));
            while head.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
            let answer = "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{\"data\": [{\"id\": \"small:latest\"}]}";
            head.get_mut().write_all(answer.as_bytes()).await.unwrap();
        }
    }

    #[tokio::test]
    async fn each_problem_is_named_and_no_token_is_spent() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let unheard = tokio::net::TcpSocket::new_v4().unwrap();
        unheard.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let (live, dead) = (listener.local_addr().unwrap(), unheard.local_addr().unwrap());
        let models = format!(
            r#"a = {{ base_url = "http://{live}/v1", model = "small" }}
            b = {{ base_url = "http://{live}/v1", model = "large", provider = "anthropic" }}
            c = {{ base_url = "http://{live}/v1", model = "small", api_key_env = "NO_SUCH_KEY" }}
            d = {{ base_url = "http://{dead}/v1", model = "small" }}"#
        );
        let servers = format!(
            r#"e = {{ url = "http://{dead}/mcp" }}
            f = {{ command = ["no-such-program"] }}"#
        );
        let settings = EngineSettings {
            policy: Default::default(),
            models: toml::from_str(&models).unwrap(),
            mcp: McpSettings { home: ".".into(), servers: toml::from_str(&servers).unwrap() },
        };
        let found = tokio::select! {
            found = probe(&settings) => found,
            () = list_models(listener) => unreachable!(),
        };
        assert_eq!(found.unreachable.len(), 2);
        let problems = [found.problems, found.unreachable].concat();
        let expected =
            ["It lists small:latest", "NO_SUCH_KEY", "no-such-program", "cannot be reached", "e is not available"];
        assert_eq!(problems.len(), expected.len(), "{problems:#?}");
        assert!(problems.iter().zip(expected).all(|(problem, words)| problem.contains(words)), "{problems:#?}");
    }
}
