//! The HTTP edge. One table of routes gives both the router and `/openapi.json`.

mod agent;
mod call;
mod download;
mod mcp;
mod observe;
mod openapi;
mod pages;
mod problem;
mod router;
mod routes;
mod shedding;
mod sse;
mod table;

use std::{
    net::{SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use actix_web::{App, HttpServer, dev, web};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{memory, server::Server};

/// Connections that may wait to be accepted, as when every viewer reconnects at once.
const BACKLOG: i32 = 4096;

/// Each feed holds a file descriptor, and many systems start a process with 1,024 of those that it may have.
const FILES_WANTED: u64 = 65_536;

fn allow_many_connections() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(FILES_WANTED, |maximum| maximum.min(FILES_WANTED));
    if let Some(current) = current.filter(|current| *current < wanted)
        && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })
    {
        tracing::warn!(%error, "the limit on open files stays at {current}, and so bounds the open feeds");
    }
}

pub fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    allow_many_connections();
    let socket = socket2::Socket::new(socket2::Domain::for_address(address), socket2::Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

pub fn start(server: Arc<Server>, listener: TcpListener) -> std::io::Result<dev::Server> {
    let (server, router) = (web::Data::from(server), Arc::new(router::Router::new(routes::table())));
    let app = move || {
        actix::spawn(memory::give_back());
        App::new()
            .wrap(pages::cors(server.clone()))
            .app_data(server.clone())
            .configure(|app| router.mount(app))
            .configure(pages::mount)
    };
    let web = HttpServer::new(app)
        // A connection keeps the largest buffer that it has needed. A snapshot past this size goes round it.
        .h1_write_buffer_size(8 << 10)
        // A handler is dropped as soon as its client leaves, which is how a claim and a feed learn of it.
        .h1_allow_half_closed(false)
        .tcp_nodelay(true)
        .keep_alive(Duration::from_secs(75))
        .shutdown_timeout(2)
        .disable_signals();
    Ok(web.listen(listener)?.run())
}
