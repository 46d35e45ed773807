//! A running agent: its process, and the connection to it.

use std::{
    io,
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

use agent_client_protocol::{
    Client, Error, ErrorCode, JsonRpcRequest, Lines, UntypedMessage, is_connection_terminated,
    is_incoming_transport_closed, on_receive_notification, on_receive_request,
    v1::{
        ConnectionTo, Responder,
        schema::{
            CancelNotification, RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
            SessionId, SessionNotification,
        },
    },
};
use futures_util::{FutureExt, future::Shared};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
};

use super::{AgentError, wire};
use crate::process::ChildProcess;

/// Qwen Code answers a prompt before its session is on disk, and drops what is unwritten when its input closes.
const SESSION_SAVE_DELAY: Duration = Duration::from_millis(400);

type AcpConnection = ConnectionTo<agent_client_protocol::Agent>;

/// A message that the agent initiates. Handlers only forward it, since a handler that waits blocks the whole
/// connection.
pub enum AgentEvent {
    Update(SessionNotification),
    Permission(RequestPermissionRequest, Responder<RequestPermissionResponse>),
}

pub struct AcpAgent {
    pub handle: AgentHandle,
    process: ChildProcess,
    connection: JoinSet<()>,
    listener: Arc<OnceLock<mpsc::UnboundedSender<AgentEvent>>>,
    read_error: wire::ReadErrorSlot,
}

/// A cloneable handle for sending requests and notifications to an agent.
#[derive(Clone)]
pub struct AgentHandle(Shared<oneshot::Receiver<AcpConnection>>);

impl AcpAgent {
    pub fn start(command: &[String], folder: &Path, env: &[String]) -> io::Result<Self> {
        let (process, input, output) = ChildProcess::start(command, folder, env)?;
        let read_error = wire::ReadErrorSlot::default();
        let listener = Arc::<OnceLock<mpsc::UnboundedSender<_>>>::default();
        let lines = Lines::new(wire::outgoing(input), wire::incoming(output, read_error.clone()));
        let (updates, requests) = (listener.clone(), listener.clone());
        let client = Client
            .v1()
            .on_receive_notification(
                async move |update: SessionNotification, _| {
                    updates.get().and_then(|events| events.send(AgentEvent::Update(update)).ok());
                    Ok(())
                },
                on_receive_notification!(),
            )
            .on_receive_request(
                async move |request: RequestPermissionRequest, responder, _| match requests.get() {
                    Some(events) => events.send(AgentEvent::Permission(request, responder)).or(Ok(())),
                    None => responder.respond(RequestPermissionResponse::new(RequestPermissionOutcome::Cancelled)),
                },
                on_receive_request!(),
            )
            // Without these catch-all handlers, any other message that names a session is queued forever.
            .on_receive_notification(async |_: UntypedMessage, _| Ok(()), on_receive_notification!())
            .on_receive_request(
                async |_: UntypedMessage, responder, _| responder.respond_with_error(Error::method_not_found()),
                on_receive_request!(),
            );
        let (connected, on_connected) = oneshot::channel();
        let mut connection = JoinSet::new();
        let serve = client.connect_with(lines, async |connection: AcpConnection| {
            connected.send(connection.clone()).ok();
            connection.incoming_closed().await;
            Ok(())
        });
        connection.spawn_local(serve.map(drop));
        Ok(Self { handle: AgentHandle(on_connected.shared()), process, connection, listener, read_error })
    }

    /// Subscribes to the agent's events. Earlier ones are dropped, which discards a loaded session's replayed history.
    pub fn listen(&self) -> mpsc::UnboundedReceiver<AgentEvent> {
        let (listener, events) = mpsc::unbounded_channel();
        self.listener.set(listener).ok();
        events
    }

    /// Describes the error. For a lost agent, adds the read error or the process's exit report.
    pub async fn explain_error(&mut self, error: &AgentError) -> String {
        match (error, self.read_error.get()) {
            (AgentError::Lost(_), Some(read_error)) => format!("The agent {read_error}."),
            (AgentError::Lost(_), None) => format!("{error}: {}", self.process.exit_report().await),
            (AgentError::Declined(_) | AgentError::TurnOver | AgentError::Fault(_), _) => error.to_string(),
        }
    }

    /// Lets the agent save its session, then closes its input and waits briefly for it to exit.
    pub async fn shut_down(&mut self) {
        tokio::time::sleep(SESSION_SAVE_DELAY).await;
        self.connection.shutdown().await;
        self.process.wait_for_exit().await;
    }

    pub async fn kill(self) {
        self.process.kill().await;
    }
}

impl AgentHandle {
    pub async fn request<R: JsonRpcRequest>(&self, request: R) -> Result<R::Response, AgentError> {
        let method = request.method().to_owned();
        let lost = || AgentError::Lost(format!("stopped before it answered {method}"));
        let connection = self.0.clone().await.map_err(|_| lost())?;
        connection.send_request(request).block_task().await.map_err(|error| {
            if is_incoming_transport_closed(&error) || is_connection_terminated(&error) {
                return lost();
            }
            let data = error.data.map(|data| format!(" {data}")).unwrap_or_default();
            let advice = match error.code {
                ErrorCode::AUTH_REQUIRED => ". Sign it in as the server's user, or name its key in the bot's env.",
                _ => "",
            };
            AgentError::Declined(format!("failed at {method}: {}{data}{advice}", error.message))
        })
    }

    pub async fn cancel(&self, session: &SessionId) {
        if let Ok(connection) = self.0.clone().await {
            connection.send_notification(CancelNotification::new(session.clone())).ok();
        }
    }
}
