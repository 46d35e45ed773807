//! The HTTP edge. One table of routes gives both the router and `/openapi.json`.

mod ag_ui;
mod auth_throttle;
mod bearer;
mod body;
mod call;
mod connections;
mod content;
mod download;
mod handler;
mod json_answer;
mod mcp;
mod observe;
mod openapi;
mod pages;
mod problem;
mod route_table;
mod router;
mod routes;
mod services;
mod shedding;
mod sse;

use std::{net::TcpListener, sync::Arc};

use actix_web::{App, HttpServer, dev, middleware::from_fn, web};
pub use connections::listen;

use crate::server::{Server, memory};

pub fn start(server: Arc<Server>, listener: TcpListener) -> std::io::Result<dev::Server> {
    let server = web::Data::from(server);
    let router = Arc::new(router::Router::new(routes::table()));
    let app = move || {
        actix::spawn(memory::release_periodically());
        App::new()
            .wrap(from_fn(auth_throttle::throttle))
            .wrap(from_fn(connections::guard))
            .wrap(pages::cors(server.config.clone()))
            .app_data(server.clone())
            .configure(|app| router.mount(app))
            .configure(pages::mount)
    };
    let limiter = connections::ConnectionLimiter::for_this_process();
    let web = HttpServer::new(app)
        .max_connections(limiter.max_accepted_per_thread)
        .on_connect(move |_, connection| limiter.grant_permit(connection))
        .client_request_timeout(connections::HEADER_READ_TIMEOUT)
        // A connection keeps the largest buffer that it has needed. A snapshot past this size goes round it.
        .h1_write_buffer_size(8 << 10)
        // A handler is dropped as soon as its client leaves, which is how a claim and a feed learn of it.
        .h1_allow_half_closed(false)
        .tcp_nodelay(true)
        .keep_alive(connections::KEEP_ALIVE_TIMEOUT)
        .shutdown_timeout(2)
        .disable_signals();
    Ok(web.listen(listener)?.run())
}
