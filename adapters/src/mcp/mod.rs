//! Clients of the bots' MCP servers. One connection to each serves every turn, and no call is ever sent twice.

mod http;
mod settings;

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    rc::Rc,
    time::Duration,
};

use reqwest::header::AUTHORIZATION;
use rmcp::{
    ErrorData, RoleClient, ServiceError,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ClientConfig, Implementation, ProtocolVersion, Tool,
    },
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService},
    transport::streamable_http_client::{StreamableHttpClientTransport, StreamableHttpClientTransportConfig},
};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use wardroom_schema::Text;

use self::http::{HttpError, McpHttpClient};
pub use self::settings::{Class, McpServer, McpSettings};
use crate::{
    keys::{self, KeyError},
    net,
    process::ChildProcess,
    timeout::timeout,
};

/// How long a program that failed to start is given to say why.
const EXIT_REPORT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct McpClients(RefCell<BTreeMap<Text, Rc<McpClient>>>);

impl McpClients {
    /// Drops the client of a server that is changed, removed or unused. It closes with the last turn that holds it.
    pub fn configure<'a>(&self, used: impl Iterator<Item = &'a Text>, mcp_settings: &McpSettings) {
        let mut servers = self.0.borrow_mut();
        let mut earlier = std::mem::take(&mut *servers);
        for name in used {
            let unchanged =
                earlier.remove(name).filter(|server| mcp_settings.servers.get(name) == Some(&server.settings));
            servers
                .entry(name.clone())
                .or_insert_with(|| unchanged.unwrap_or_else(|| McpClient::new(name, mcp_settings).into()));
        }
    }

    /// The clients of the named servers. A turn that was claimed under other settings gets a client of its own.
    pub fn named(&self, names: &[Text], mcp_settings: &McpSettings) -> Vec<Rc<McpClient>> {
        let servers = self.0.borrow();
        let server = |name: &Text| {
            let shared = servers.get(name).filter(|server| mcp_settings.servers.get(name) == Some(&server.settings));
            shared.cloned().unwrap_or_else(|| McpClient::new(name, mcp_settings).into())
        };
        names.iter().map(server).collect()
    }
}

pub(crate) struct McpClient {
    pub name: Text,
    pub settings: McpServer,
    folder: PathBuf,
    connection: RefCell<Option<Rc<McpConnection>>>,
    /// Held while connecting, so that turns which begin together start one program.
    connecting: Mutex<()>,
    cached_tools: RefCell<Option<Vec<Tool>>>,
}

pub(crate) struct McpConnection {
    client: RunningService<RoleClient, ClientConfig>,
    _process: Option<ChildProcess>,
    /// Each call in flight holds a copy.
    calls: Rc<()>,
    /// A call has timed out since the last listing, so the server may be stuck.
    timed_out: Cell<bool>,
}

impl McpConnection {
    fn new(client: RunningService<RoleClient, ClientConfig>, process: Option<ChildProcess>) -> Self {
        Self { client, _process: process, calls: Rc::default(), timed_out: Cell::default() }
    }

    fn is_busy(&self) -> bool {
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

/// What is known of a tool call's outcome.
pub(crate) enum McpCallOutcome {
    Answered {
        text: String,
        failed: bool,
    },
    /// The call was never sent, or was rejected before the tool ran.
    Refused(String),
    Uncertain(String),
}

impl McpClient {
    pub fn new(name: &Text, mcp_settings: &McpSettings) -> Self {
        let settings = mcp_settings.servers[name].clone();
        let folder = mcp_settings.home.join(settings.folder.as_deref().unwrap_or("."));
        let (connection, connecting, cached_tools) = Default::default();
        Self { name: name.clone(), settings, folder, connection, connecting, cached_tools }
    }

    /// The server's tools, sorted by name. While it is down, the cached list is used and each call reports "not run".
    pub async fn tools(&self) -> Result<Vec<Tool>, String> {
        // A server that does one thing at a time would keep this turn waiting behind another's call.
        if self.connection.borrow().as_ref().is_some_and(|connection| connection.is_busy())
            && let Some(tools) = self.cached_tools.borrow().clone()
        {
            return Ok(tools);
        }
        let list = async {
            // Listing also detects a dead connection before a call is sent on it.
            let earlier = self.connection.borrow().clone();
            if let Some(connection) = earlier {
                match connection.client.list_all_tools().await {
                    Ok(tools) => {
                        connection.timed_out.set(false);
                        return Ok(tools);
                    }
                    Err(_) => self.drop_connection(&connection),
                }
            }
            self.ensure_connected().await?.client.list_all_tools().await.map_err(|error| net::root_cause(&error))
        };
        match self.with_timeout(list).await {
            Ok(mut tools) => {
                tools.sort_by(|a, b| a.name.cmp(&b.name));
                tools.dedup_by(|a, b| a.name == b.name);
                Ok(self.cached_tools.borrow_mut().insert(tools).clone())
            }
            Err(why) => {
                self.connection.take();
                self.cached_tools.borrow().clone().ok_or(why)
            }
        }
    }

    pub fn is_connected(&self) -> bool {
        self.connection.borrow().is_some()
    }

    pub async fn connection(&self) -> Result<Rc<McpConnection>, String> {
        self.with_timeout(self.ensure_connected()).await
    }

    pub async fn call(&self, connection: &Rc<McpConnection>, tool: &str, args: &Value) -> McpCallOutcome {
        let mut params = CallToolRequestParams::new(tool.to_owned());
        params.arguments = args.as_object().cloned();
        let limit = self.settings.timeout;
        let _in_flight = connection.calls.clone();
        match timeout(limit.0, connection.client.peer().call_tool_once(params)).await {
            Ok(Ok(CallToolResponse::Complete(result))) => {
                McpCallOutcome::Answered { text: result_text(&result), failed: result.is_error == Some(true) }
            }
            Ok(Ok(_)) => McpCallOutcome::Uncertain("its server wants more input, or will answer later".into()),
            // No code proves that nothing ran: a tool can raise any, and -32602 is also sent for a malformed output.
            Ok(Err(ServiceError::McpError(error))) => McpCallOutcome::Uncertain(error.message.into()),
            Ok(Err(error)) => {
                self.drop_connection(connection);
                let why = net::root_cause(&error);
                if never_arrived(&error) { McpCallOutcome::Refused(why) } else { McpCallOutcome::Uncertain(why) }
            }
            Err(_) => {
                connection.timed_out.set(true);
                McpCallOutcome::Uncertain(format!("its server did not answer within {limit}"))
            }
        }
    }

    async fn with_timeout<T>(&self, work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
        let limit = self.settings.timeout;
        let done = timeout(limit.0, work).await.unwrap_or_else(|_| Err(format!("it did not answer within {limit}")));
        done.map_err(|why| format!("The MCP server {} is not available: {why}", self.name))
    }

    fn drop_connection(&self, connection: &Rc<McpConnection>) {
        self.connection.borrow_mut().take_if(|current| Rc::ptr_eq(current, connection));
    }

    async fn ensure_connected(&self) -> Result<Rc<McpConnection>, String> {
        let _guard = self.connecting.lock().await;
        if let Some(connection) =
            self.connection.borrow().clone().filter(|connection| !connection.client.is_transport_closed())
        {
            return Ok(connection);
        }
        // Most servers support only the older handshake, and some of those never answer the newer one.
        let mut greeted = self.connect(ProtocolVersion::LATEST_WITH_INITIALIZE).await;
        if let Err(ConnectError::Declined(error)) = &greeted
            && let Some(version) = older_version(error)
        {
            greeted = self.connect(version).await;
        }
        let connection = match greeted {
            Err(ConnectError::Declined(error)) => {
                self.connect(ProtocolVersion::LATEST).await.map_err(|_| error.message)?
            }
            Err(ConnectError::Failed(why)) => return Err(why),
            Ok(connection) => connection,
        };
        Ok(self.connection.borrow_mut().insert(connection.into()).clone())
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
        let McpServer { command, env, .. } = &self.settings;
        let (mut process, input, output) = ChildProcess::start(command, &self.folder, env)
            .map_err(|error| format!("{} cannot be started: {error}", command[0]))?;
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

fn never_arrived(error: &ServiceError) -> bool {
    matches!(error, ServiceError::TransportSend(error) if error.error.downcast_ref().is_some_and(http::never_ran))
}

/// A result's text. What is not text is named, since the model is not shown it.
fn result_text(result: &CallToolResult) -> String {
    let words = |block: Value| match block["text"].as_str().or(block["resource"]["text"].as_str()) {
        Some(text) => text.to_owned(),
        None => {
            let about = [&block["type"], &block["mimeType"], &block["uri"], &block["resource"]["uri"]];
            format!("({}: not shown)", about.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "))
        }
    };
    let text = result.content.iter().map(|block| words(json!(block))).collect::<Vec<_>>().join("\n");
    match &result.structured_content {
        _ if !text.trim().is_empty() => text,
        Some(value) => value.to_string(),
        None => "(The tool gave no output.)".into(),
    }
}
