//! Clients of the bots' MCP servers. One connection to each serves every turn, and no call is ever sent twice.

mod argument_names;
mod call_meta;
mod connection;
mod http;
mod incoming;
mod json_text;
mod listing;
mod result;
pub(crate) mod schema;
mod settings;
mod tool;

use std::{cell::RefCell, collections::BTreeMap, path::PathBuf, rc::Rc};

use rmcp::{
    ServiceError,
    model::{CallToolRequestParams, CallToolResponse, ListToolsResult, RequestMetaObject},
};
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;
use wardroom_core::image::CheckedImage;
use wardroom_schema::Text;

use self::connection::{Connector, McpConnection};
pub(crate) use self::{argument_names::with_hash, call_meta::call_meta};
pub use self::{
    listing::ToolList,
    settings::{Class, McpServer, McpSettings},
    tool::ListedTool,
};
use crate::{net, secrets::Redactor, timeout::timeout};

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
    cached_tools: RefCell<Option<ToolList>>,
}

/// What is known of a tool call's outcome.
pub(crate) enum McpCallOutcome {
    Answered {
        text: String,
        /// In the order in which `text` numbers them.
        images: Vec<CheckedImage>,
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

    /// The server's tools. While it is down, the cached list is used and each call reports "not run".
    pub async fn tools(&self, secrets: &Redactor) -> Result<ToolList, String> {
        let cached = || self.cached_tools.borrow().clone();
        // A server that does one thing at a time would keep this turn waiting behind another's call.
        if self.connection.borrow().as_ref().is_some_and(|connection| connection.is_busy())
            && let Some(list) = cached()
        {
            return Ok(list);
        }
        let (connection, first_page) = match self.with_timeout(self.first_page()).await {
            Ok(answered) => answered,
            Err(why) => {
                self.connection.take();
                return cached().ok_or(why);
            }
        };
        let earlier = cached().unwrap_or_default();
        let list =
            listing::read_list(&connection.client, &self.name, &self.settings, secrets, first_page, earlier).await;
        let logged = self.cached_tools.replace(Some(list.clone())).unwrap_or_default().warnings;
        for warning in list.warnings.iter().filter(|warning| !logged.contains(warning)) {
            tracing::warn!("{warning}");
        }
        Ok(list)
    }

    async fn first_page(&self) -> Result<(Rc<McpConnection>, ListToolsResult), String> {
        // Listing also detects a dead connection before a call is sent on it.
        let earlier = self.connection.borrow().clone();
        if let Some(connection) = earlier {
            match listing::read_first_page(&connection.client).await {
                Ok(page) => {
                    connection.timed_out.set(false);
                    return Ok((connection, page));
                }
                Err(_) => self.drop_connection(&connection),
            }
        }
        let connection = self.ensure_connected().await?;
        let page = listing::read_first_page(&connection.client).await.map_err(|error| net::root_cause(&error))?;
        Ok((connection, page))
    }

    pub fn is_connected(&self) -> bool {
        self.connection.borrow().is_some()
    }

    pub async fn connection(&self) -> Result<Rc<McpConnection>, String> {
        self.with_timeout(self.ensure_connected()).await
    }

    pub async fn call(
        &self,
        connection: &Rc<McpConnection>,
        tool: &str,
        args: &Value,
        meta: RequestMetaObject,
        secrets: &Redactor,
    ) -> McpCallOutcome {
        let mut params = CallToolRequestParams::new(tool.to_owned());
        params.meta = Some(meta);
        params.arguments = match args.as_object().map(|args| self.server_arguments(tool, args)).transpose() {
            Ok(arguments) => arguments,
            Err(why) => return McpCallOutcome::Refused(why),
        };
        let limit = self.settings.timeout;
        let _in_flight = connection.calls.clone();
        match timeout(limit.0, connection.client.peer().call_tool_once(params)).await {
            Ok(Ok(CallToolResponse::Complete(result))) => {
                let (text, images) = result::show(&json!(result), secrets);
                McpCallOutcome::Answered { text, images, failed: result.is_error == Some(true) }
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

    fn server_arguments(&self, tool: &str, args: &Map<String, Value>) -> Result<Map<String, Value>, String> {
        match self.cached_tools.borrow().iter().flat_map(ToolList::tools).find(|listed| listed.name == tool) {
            Some(listed) => listed.argument_names.restore(args),
            None => Ok(args.clone()),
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
        let connection = Connector { settings: &self.settings, folder: &self.folder }.open().await?;
        Ok(self.connection.borrow_mut().insert(connection.into()).clone())
    }
}

fn never_arrived(error: &ServiceError) -> bool {
    matches!(error, ServiceError::TransportSend(error) if error.error.downcast_ref().is_some_and(http::never_ran))
}
