//! Limits how many connections are open, and how long one may stay idle.

use std::{
    cell::RefCell,
    io,
    net::{SocketAddr, TcpListener},
    num::NonZeroUsize,
    rc::Rc,
    time::Duration,
};

use actix_web::{
    HttpMessage,
    body::MessageBody,
    dev::{Payload, ServiceRequest, ServiceResponse},
    middleware::Next,
};
use futures_util::{StreamExt, stream};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::{eviction, held_body::holding};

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

/// How the process's files are divided. A sixteenth is kept for the journal and for calls outward.
///
/// A connection is busy while a request with a token is under way on it. Each limit is a little below the one before,
/// which keeps room for those whom only the earlier limit binds.
#[derive(Clone, Copy)]
pub struct ConnectionBudget {
    /// Past this many for each of its threads, actix accepts no more.
    pub max_accepted_per_thread: usize,
    /// Past this many, a new connection evicts one that is not busy.
    pub max_open: usize,
    /// With this many busy, the operator opens no long poll or feed.
    pub max_busy_for_operators_waits: usize,
    /// With this many busy, only the operator's token is served.
    pub max_busy: usize,
    /// With this many busy, only the operator opens a long poll or feed.
    pub max_busy_for_waits: usize,
}

impl ConnectionBudget {
    pub fn for_this_process() -> Self {
        let files = getrlimit(Resource::Nofile).current.map_or(TARGET_OPEN_FILES, |files| files.min(TARGET_OPEN_FILES));
        Self::new(files as usize, std::thread::available_parallelism().map_or(2, NonZeroUsize::get))
    }

    pub fn new(files: usize, threads: usize) -> Self {
        let files = files.saturating_sub(threads * FILES_PER_THREAD).max(files / 2);
        let sixty_fourths = |parts: usize| files * parts / 64;
        Self {
            max_accepted_per_thread: sixty_fourths(60).div_ceil(threads),
            max_open: sixty_fourths(59),
            max_busy_for_operators_waits: sixty_fourths(57),
            max_busy: sixty_fourths(56),
            max_busy_for_waits: sixty_fourths(55),
        }
    }
}

/// Notes that a connection is active, and closes one whose request body was left unfinished.
pub async fn guard(
    mut request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse> {
    eviction::postpone();
    let chunked = request.chunked().unwrap_or(false).then(|| share_payload(&mut request));
    let response = next.call(request).await?.map_into_boxed_body();
    Ok(match chunked {
        // actix drains a chunked body that was dropped, with no limit on time or size, and closes the connection of one
        // that is still held.
        Some(payload) => response.map_body(|_, body| holding(body, payload)),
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
