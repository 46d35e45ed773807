//! Limits how many connections are open, and how long one may stay idle.

use std::{
    cell::RefCell,
    io,
    net::{SocketAddr, TcpListener},
    num::NonZeroUsize,
    pin::Pin,
    rc::Rc,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use actix_web::{
    HttpMessage,
    body::{BodySize, BoxBody, MessageBody},
    dev::{Extensions, Payload, ServiceRequest, ServiceResponse},
    http::{ConnectionType, StatusCode},
    middleware::Next,
};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::problem::Problem;

/// Connections that may wait to be accepted, as when every viewer reconnects at once.
const BACKLOG: i32 = 4096;
/// Each feed holds a file descriptor, and many systems start a process with 1,024 of those that it may have.
const TARGET_OPEN_FILES: u64 = 65_536;
/// Each of actix's threads uses a few file descriptors for its event loop.
const FILES_PER_THREAD: usize = 8;

pub const HEADER_READ_TIMEOUT: Duration = Duration::from_secs(5);
pub const KEEP_ALIVE_TIMEOUT: Duration = Duration::from_secs(75);
/// Drops a peer that reads nothing of what it is sent. actix has no such timeout, so the kernel enforces it.
#[cfg(target_os = "linux")]
const WRITE_STALL_TIMEOUT: Duration = Duration::from_secs(120);

fn raise_open_file_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(TARGET_OPEN_FILES, |maximum| maximum.min(TARGET_OPEN_FILES));
    if let Some(current) = current.filter(|current| *current < wanted)
        && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })
    {
        tracing::warn!(%error, "the limit on open files stays at {current}, and so bounds the open feeds");
    }
}

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    raise_open_file_limit();
    let socket = socket2::Socket::new(socket2::Domain::for_address(address), socket2::Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(WRITE_STALL_TIMEOUT))?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

/// Seven eighths of the process's files are for connections that are served, and a sixteenth for those that are being
/// refused. The rest are kept for the journal and for calls outward.
pub struct ConnectionLimiter {
    free: Arc<Semaphore>,
    /// Past this many for each of its threads, actix accepts no more.
    pub max_accepted_per_thread: usize,
}

/// Held by a connection that is served.
struct ConnectionPermit {
    _permit: OwnedSemaphorePermit,
}

impl ConnectionLimiter {
    pub fn for_this_process() -> Self {
        let files = getrlimit(Resource::Nofile).current.map_or(TARGET_OPEN_FILES, |files| files.min(TARGET_OPEN_FILES))
            as usize;
        let threads = std::thread::available_parallelism().map_or(2, NonZeroUsize::get);
        let files = files.saturating_sub(threads * FILES_PER_THREAD).max(files / 2);
        Self {
            free: Arc::new(Semaphore::new(files / 8 * 7)),
            max_accepted_per_thread: (files / 16 * 15).div_ceil(threads),
        }
    }

    pub fn grant_permit(&self, connection: &mut Extensions) {
        if let Ok(permit) = self.free.clone().try_acquire_owned() {
            connection.insert(ConnectionPermit { _permit: permit });
        }
    }
}

/// Refuses a connection that got no permit, and closes one whose request body was left unfinished.
pub async fn guard(
    mut request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse> {
    let chunked = request.chunked().unwrap_or(false).then(|| share_payload(&mut request));
    let response = if request.conn_data::<ConnectionPermit>().is_some() {
        next.call(request).await?.map_into_boxed_body()
    } else {
        let detail = "this server has as many connections as it takes; try again in a moment";
        let mut refusal = Problem::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", detail).response();
        refusal.head_mut().set_connection_type(ConnectionType::Close);
        request.into_response(refusal)
    };
    Ok(match chunked {
        Some(payload) => response.map_body(|_, body| BodyWithPayload { body, _payload: payload }.boxed()),
        None => response,
    })
}

fn share_payload(request: &mut ServiceRequest) -> Rc<RefCell<Payload>> {
    let payload = Rc::new(RefCell::new(request.take_payload()));
    let shared = payload.clone();
    let chunks = stream::poll_fn(move |context| shared.borrow_mut().poll_next_unpin(context));
    request.set_payload(Payload::Stream { payload: Box::pin(chunks) });
    payload
}

/// An answer that keeps its request's payload until it is sent. actix drains a chunked body that was dropped, with no
/// limit on time or size, and closes the connection of one that is still held.
struct BodyWithPayload {
    body: BoxBody,
    _payload: Rc<RefCell<Payload>>,
}

impl MessageBody for BodyWithPayload {
    type Error = <BoxBody as MessageBody>::Error;

    fn size(&self) -> BodySize {
        self.body.size()
    }

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Bytes, Self::Error>>> {
        Pin::new(&mut self.body).poll_next(context)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn an_accepted_connection_has_the_listeners_limit_on_stalling() {
        let listener = listen(([127, 0, 0, 1], 0).into()).unwrap();
        let _peer = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let accepted = socket2::Socket::from(listener.accept().unwrap().0);
        assert_eq!(accepted.tcp_user_timeout().unwrap(), Some(WRITE_STALL_TIMEOUT));
    }
}
