//! Starting or reaching an MCP server, and agreeing on a version of the protocol.

use std::{cell::Cell, collections::HashMap, path::Path, rc::Rc, time::Duration};

use reqwest::header::AUTHORIZATION;
use rmcp::{
    ErrorData, RoleClient,
    model::{ClientConfig, Implementation, ProtocolVersion},
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService},
    transport::streamable_http_client::{StreamableHttpClientTransport, StreamableHttpClientTransportConfig},
};
use serde_json::json;
use tokio::io::BufReader;
use tokio_util::io::StreamReader;

use super::{
    McpServer,
    http::{HttpError, McpHttpClient},
    incoming,
};
use crate::{
    keys::{self, KeyError},
    net,
    process::ChildProcess,
    timeout::timeout,
};

/// How long a program that failed to start is given to say why.
const EXIT_REPORT_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct McpConnection {
    pub(super) client: RunningService<RoleClient, ClientConfig>,
    _process: Option<ChildProcess>,
    /// Each call in flight holds a copy.
    pub(super) calls: Rc<()>,
    /// A call has timed out since the last listing, so the server may be stuck.
    pub(super) timed_out: Cell<bool>,
}

impl McpConnection {
    fn new(client: RunningService<RoleClient, ClientConfig>, process: Option<ChildProcess>) -> Self {
        Self { client, _process: process, calls: Rc::default(), timed_out: Cell::default() }
    }

    pub(super) fn is_busy(&self) -> bool {
        Rc::strong_count(&self.calls) > 1 && !self.timed_out.get()
    }
}

enum ConnectError {
    /// The server answered the handshake with an error, as one that supports only another version does.
    Declined(ErrorData),
    Failed(String),
}

impl From<String> for ConnectError {
    fn from(why: String) -> Self {
        Self::Failed(why)
    }
}

impl From<KeyError> for ConnectError {
    fn from(error: KeyError) -> Self {
        Self::Failed(error.to_string())
    }
}

pub(super) struct Connector<'a> {
    pub settings: &'a McpServer,
    /// Where a program runs.
    pub folder: &'a Path,
}

impl Connector<'_> {
    pub async fn open(&self) -> Result<McpConnection, String> {
        // Most servers support only the older handshake, and some of those never answer the newer one.
        let mut greeted = self.connect(ProtocolVersion::LATEST_WITH_INITIALIZE).await;
        if let Err(ConnectError::Declined(error)) = &greeted
            && let Some(version) = older_version(error)
        {
            greeted = self.connect(version).await;
        }
        match greeted {
            Err(ConnectError::Declined(error)) => {
                self.connect(ProtocolVersion::LATEST).await.map_err(|_| error.message.into())
            }
            Err(ConnectError::Failed(why)) => Err(why),
            Ok(connection) => Ok(connection),
        }
    }

    async fn connect(&self, version: ProtocolVersion) -> Result<McpConnection, ConnectError> {
        let lifecycle = if version.has_initialize() {
            ClientLifecycleMode::Initialize
        } else {
            ClientLifecycleMode::Discover { preferred_versions: vec![version.clone()] }
        };
        let about = Implementation::new("wardroom", env!("CARGO_PKG_VERSION"));
        let greeting = ClientConfig::new(Default::default(), about).with_protocol_version(version);
        match &self.settings.url {
            Some(url) => self.connect_http(url, greeting, lifecycle).await,
            None => self.connect_stdio(greeting, lifecycle).await,
        }
    }

    async fn connect_http(
        &self,
        url: &str,
        greeting: ClientConfig,
        lifecycle: ClientLifecycleMode,
    ) -> Result<McpConnection, ConnectError> {
        let mut headers = HashMap::new();
        if let Some(variable) = &self.settings.token_env {
            headers.insert(AUTHORIZATION, keys::header("Bearer ", variable)?);
        }
        for (name, variable) in &self.settings.headers_env {
            headers.insert(name.parse().expect("the configuration was checked"), keys::header("", variable)?);
        }
        // On a pooled connection that has since closed, a call that was never sent would look like one that was lost.
        let http = net::builder(url).pool_max_idle_per_host(0).build().map_err(|error| net::root_cause(&error))?;
        // The bots' slots bound the calls. A call queued here would have its effect begun without having been sent.
        let settings = StreamableHttpClientTransportConfig::with_uri(url)
            .custom_headers(headers)
            .reinit_on_expired_session(false)
            .max_concurrent_requests(usize::MAX);
        match greeting
            .serve_with_lifecycle(StreamableHttpClientTransport::with_client(McpHttpClient(http), settings), lifecycle)
            .await
        {
            Ok(client) => Ok(McpConnection::new(client, None)),
            Err(ClientInitializeError::JsonRpcError(error)) => Err(ConnectError::Declined(error)),
            Err(ClientInitializeError::TransportError { error, .. }) => {
                Err(ConnectError::Failed(match error.error.downcast_ref() {
                    Some(HttpError::Client(error)) => net::root_cause(error),
                    Some(HttpError::Io(error)) => error.to_string(),
                    _ => error.error.to_string(),
                }))
            }
            Err(error) => Err(error.to_string().into()),
        }
    }

    async fn connect_stdio(
        &self,
        greeting: ClientConfig,
        lifecycle: ClientLifecycleMode,
    ) -> Result<McpConnection, ConnectError> {
        let McpServer { command, env, .. } = self.settings;
        let (mut process, input, output) = ChildProcess::start(command, self.folder, env)
            .map_err(|error| format!("{} cannot be started: {error}", command[0]))?;
        let output = StreamReader::new(incoming::map_lines(BufReader::new(output), incoming::repair));
        match greeting.serve_with_lifecycle((output, input), lifecycle).await {
            Ok(client) => Ok(McpConnection::new(client, Some(process))),
            Err(ClientInitializeError::JsonRpcError(error)) => Err(ConnectError::Declined(error)),
            Err(error) => {
                let said =
                    timeout(EXIT_REPORT_TIMEOUT, process.exit_report()).await.unwrap_or_else(|_| error.to_string());
                Err(format!("{} did not start: {said}", command[0]).into())
            }
        }
    }
}

/// The newest version that a server's refusal lists, of those known here and older than the one it refused.
fn older_version(refusal: &ErrorData) -> Option<ProtocolVersion> {
    let supported = refusal.data.as_ref()?["supported"].as_array()?;
    let mut known = ProtocolVersion::KNOWN_VERSIONS.iter().rev();
    let older = |version: &str| version < ProtocolVersion::LATEST_WITH_INITIALIZE.as_str();
    known.find(|version| older(version.as_str()) && supported.contains(&json!(version))).cloned()
}
