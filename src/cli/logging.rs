//! The server's log, on standard error.

use std::io::{IsTerminal, stderr};

use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    /// One object a line
    Json,
}

pub fn start(format: LogFormat) {
    let wanted = std::env::var("WARDROOM_LOG").unwrap_or_else(|_| "info,actix_server=warn".into());
    // Anyone could fill the log with malformed requests, so they are logged only with `actix_http=error`.
    let wanted = format!("actix_http=off,{wanted}");
    // These crates log what their peers send, keys included, so no setting turns them on.
    let filter = EnvFilter::new(format!("{wanted},rmcp=off,agent_client_protocol=off,html5ever=off,selectors=off"));
    // A line that cannot be written, as on a full disk, would otherwise be reported with `eprintln!`, which then panics.
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr).log_internal_errors(false);
    match format {
        LogFormat::Json => log.json().flatten_event(true).with_span_list(false).init(),
        // The default honours `NO_COLOR`.
        LogFormat::Text if stderr().is_terminal() => log.init(),
        LogFormat::Text => log.with_ansi(false).init(),
    }
}
