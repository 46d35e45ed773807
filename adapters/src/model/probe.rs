//! Finding what would fail a model bot's first turn, without spending a token.

use std::{cell::RefCell, time::Duration};

use futures_util::future::{join, join_all};
use reqwest::Url;
use serde_json::Value;
use tokio::{net::TcpStream, time::timeout};
use wardroom_core::policy::Bot;
use wardroom_schema::{BotId, Text};

use super::{
    ModelEngine, configured_keys,
    request_writer::MAX_PORTABLE_TOOLS,
    toolbox::{self, ModelTool, ToolSource},
};
use crate::{
    keys::secret,
    mcp::McpSettings,
    net::HttpClients,
    providers::{Endpoint, Model, small_context_advice},
    secrets::Redactor,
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
    /// What fails no turn yet, such as a tool that bots go without or a model that is to be retired.
    pub warnings: Vec<String>,
}

pub async fn probe(settings: &EngineSettings) -> ProbeReport {
    let engine = ModelEngine::default();
    engine.configure(settings);
    let secrets = configured_keys::secrets(settings);
    let warnings = RefCell::default();
    let models = settings.models.iter().map(|(name, model)| {
        classify_failure(
            probe_model(name, model, &engine.clients, &warnings),
            Some(&model.base_url),
            model.api_key_env.iter().collect(),
        )
    });
    let servers = settings.mcp.servers.iter().map(|(name, server)| {
        let variables = server.token_env.iter().chain(server.headers_env.values()).collect();
        classify_failure(
            probe_server(name, &settings.mcp, &engine, &secrets, &warnings),
            server.url.as_ref(),
            variables,
        )
    });
    let (models, servers) = join(join_all(models), join_all(servers)).await;
    let warnings = warnings.take().iter().map(|warning| secrets.redact_and_truncate(warning)).collect();
    let mut report = ProbeReport { warnings, ..Default::default() };
    let answering: Vec<_> =
        settings.mcp.servers.keys().zip(&servers).filter(|(_, failure)| failure.is_none()).collect();
    for (id, bot) in settings.policy.bots.iter().filter(|(_, bot)| !bot.tools.is_empty()) {
        if bot.mcp_servers().iter().all(|server| answering.iter().any(|(name, _)| *name == server))
            && let Ok(tools) = toolbox::gather_for_bot(id, bot, settings, &engine, &secrets).await
        {
            report.check_tools(id, bot, &tools);
        }
    }
    for (why, is_unreachable) in models.into_iter().chain(servers).flatten() {
        if is_unreachable { &mut report.unreachable } else { &mut report.problems }
            .push(secrets.redact_and_truncate(&why));
    }
    report
}

impl ProbeReport {
    fn check_tools(&mut self, id: &BotId, bot: &Bot, tools: &[ModelTool]) {
        for entry in bot.tools.iter().filter(|entry| entry.contains('.')) {
            if !tools.iter().any(|tool| matches!(&tool.kind, ToolSource::Mcp(tool) if tool.is_named_by(entry))) {
                self.problems.push(format!("bots.{id}.tools names {entry}, which its server does not have."));
            }
        }
        if tools.len() > MAX_PORTABLE_TOOLS {
            self.warnings.push(format!(
                "bots.{id} has {} tools, and goes without some on a server that takes only {MAX_PORTABLE_TOOLS}, as OpenAI's \
                 does. Name those that it needs in `tools`, as \"SERVER.TOOL\".",
                tools.len()
            ));
        }
    }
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

async fn probe_model(
    name: &Text,
    model: &Model,
    clients: &HttpClients,
    warnings: &RefCell<Vec<String>>,
) -> Result<(), String> {
    let endpoint = Endpoint::new(name, model, clients)?;
    let listed = endpoint.models().await;
    let listed = listed.map_err(|error| {
        format!("The model {name} is not available: {}{}", error.message(), error.advice(name, model))
    })?;
    // A request to Azure names a deployment, and its list has only the models that can be deployed.
    let Some(listed) = listed.filter(|_| !model.is_hosted_at("azure.com")) else { return Ok(()) };
    let Some(entry) = listed.iter().find(|entry| answers_to(entry["id"].as_str().unwrap_or_default(), &model.model))
    else {
        let ids: Vec<_> = listed.iter().filter_map(|entry| entry["id"].as_str()).take(MAX_LISTED_MODELS).collect();
        let some = if ids.is_empty() { "none".into() } else { ids.join(", ") };
        return Err(format!("The model {name} is {:?}, which its server does not list. It lists {some}.", model.model));
    };
    if entry["lifecycle"] == "retired" {
        return Err(format!("The model {name} is {:?}, which has been retired. Choose another.", model.model));
    }
    if let Some(date) = [&entry["shutdown_date"], &entry["retires_at"]].into_iter().find_map(Value::as_str) {
        let day = date.split('T').next().unwrap_or(date);
        warnings.borrow_mut().push(format!("The model {name} is {:?}, which is to be retired on {day}.", model.model));
    }
    if entry["owned_by"] == "library" || endpoint.has_ollama_port() {
        match endpoint.ollama_context().await {
            Some(context) if context < model.context.into() => {
                return Err(format!(
                    "The model {name} has context = {}, but {}.",
                    model.context,
                    small_context_advice(context)
                ));
            }
            Some(_) => {}
            None => warnings.borrow_mut().push(format!(
                "Ollama has not loaded the model {name}, so its context is not known. That may be only 4096 tokens."
            )),
        }
    }
    Ok(())
}

/// Whether a request may say `wanted` for the model that is listed as `id`.
fn answers_to(id: &str, wanted: &str) -> bool {
    // OpenRouter takes `name:nitro` and the like, and presets of the account's own.
    if id == wanted || wanted.rsplit_once(':').is_some_and(|(base, _)| base == id) || wanted.contains("@preset/") {
        return true;
    }
    // A list gives `name:latest`, `models/name` or `name-20250101` where a request may say `name`.
    let rest = id.strip_prefix("models/").unwrap_or(id).strip_prefix(wanted.strip_suffix("-latest").unwrap_or(wanted));
    let is_date = |rest: &str| rest.len() == 9 && rest.bytes().skip(1).all(|byte| byte.is_ascii_digit());
    rest.is_some_and(|rest| rest.is_empty() || rest == ":latest" || is_date(rest))
}

async fn probe_server(
    name: &Text,
    settings: &McpSettings,
    engine: &ModelEngine,
    secrets: &Redactor,
    warnings: &RefCell<Vec<String>>,
) -> Result<(), String> {
    let server = engine.servers.named(std::slice::from_ref(name), settings).remove(0);
    let list = server.tools(secrets).await?;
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

    #[test]
    fn a_model_is_found_under_each_name_that_its_server_takes() {
        assert!(answers_to("maker/large", "maker/large:nitro") && answers_to("maker/large:free", "maker/large:free"));
        assert!(answers_to("large-20270101", "large-latest") && answers_to("models/large", "large"));
        assert!(!answers_to("large:latest", "large:70b") && !answers_to("maker/small", "maker/large:nitro"));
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
