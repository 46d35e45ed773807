//! The HTTP edge. One table of routes gives both the router and `/openapi.json`.

mod ag_ui;
mod auth_throttle;
mod bearer;
mod body;
mod call;
mod connections;
mod content;
mod download;
mod eviction;
mod handler;
mod held_body;
mod json_answer;
mod ledger;
mod mcp;
mod observe;
mod openapi;
mod pages;
mod problem;
mod route_table;
mod router;
mod routes;
mod run_input;
mod services;
mod sharers;
mod shedding;
mod sse;
mod transcript_condenser;

use std::{net::TcpListener, sync::Arc, time::Duration};

use actix_http::HttpService;
use actix_service::{Service, apply_fn_factory, map_config};
use actix_web::{App, dev, middleware::from_fn, web};
pub use connections::listen;

use crate::server::{Server, memory};

pub fn start(server: Arc<Server>, listener: TcpListener) -> std::io::Result<dev::Server> {
    let server = web::Data::from(server);
    let router = Arc::new(router::Router::new(routes::table()));
    let budget = connections::ConnectionBudget::for_this_process();
    let sharers = web::Data::new(sharers::Sharers::new(budget));
    let app = move || {
        actix::spawn(memory::release_periodically());
        App::new()
            .wrap(from_fn(auth_throttle::throttle))
            .wrap(from_fn(connections::guard))
            .wrap(pages::cors(server.config.clone()))
            .app_data(server.clone())
            .app_data(sharers.clone())
            .configure(|app| router.mount(app))
            .configure(pages::mount)
    };
    // This is what `actix_web::HttpServer` builds, but that gives no way to close a connection.
    let builder = dev::Server::build()
        .max_concurrent_connections(budget.max_accepted_per_thread)
        .shutdown_timeout(2)
        .disable_signals();
    let shutdown = builder.graceful_shutdown_signal();
    let open_connections = eviction::OpenConnections::new(budget.max_open);
    let address = listener.local_addr()?;
    let service = move || {
        let (shutdown, open_connections) = (shutdown.clone(), open_connections.clone());
        let http = HttpService::build()
            .graceful_shutdown_signal(move || {
                let shutdown = shutdown.clone();
                async move { shutdown.notified().await }
            })
            .local_addr(address)
            .client_request_timeout(connections::HEADER_READ_TIMEOUT)
            .client_disconnect_timeout(Duration::from_secs(1))
            // A connection keeps the largest buffer that it has needed. A snapshot past this size goes round it.
            .h1_write_buffer_size(8 << 10)
            // A handler is dropped as soon as its client leaves, which is how a claim and a feed learn of it.
            .h1_allow_half_closed(false)
            .tcp_nodelay(true)
            .keep_alive(connections::KEEP_ALIVE_TIMEOUT)
            .finish(map_config(app(), |()| dev::AppConfig::default()))
            .tcp();
        apply_fn_factory(http, move |socket, http| open_connections.serve(http.call(socket)))
    };
    Ok(builder.listen("http", listener, service)?.run())
}
