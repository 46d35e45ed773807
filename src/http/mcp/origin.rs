//! Which browser pages may call `/v1/mcp`. MCP asks for this check against DNS rebinding, in which a site points its own
//! name at this server and so passes the browser's checks.
//!
//! `Host` is not checked: a proxy may pass on any, and a browser sends `Origin` with every POST.

use actix_web::{
    HttpRequest,
    http::{StatusCode, header::ORIGIN},
};
use reqwest::Url;

use crate::{
    http::{problem::Problem, services::ServiceHandle},
    server::{CurrentConfig, ServerUrls},
};

pub fn check(request: &HttpRequest) -> Result<(), Problem> {
    let Some(origin) = request.headers().get(ORIGIN) else { return Ok(()) };
    let config = ServiceHandle::<CurrentConfig>::of(request)?.get();
    let public_url = Url::parse(&ServiceHandle::<ServerUrls>::of(request)?.public());
    let is_allowed = |page: Url| {
        // An editor or a browser's extension has a scheme of its own, which no site can take.
        let is_application = !matches!(page.scheme(), "http" | "https");
        is_application
            || matches!(page.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
            || public_url.is_ok_and(|own| own.origin() == page.origin())
            || config.allowed_origins.iter().any(|allowed| origin == allowed)
    };
    if origin.to_str().ok().and_then(|origin| Url::parse(origin).ok()).is_some_and(is_allowed) {
        return Ok(());
    }
    let detail = "a page of this origin may not call MCP; add the origin to allowed_origins";
    Err(Problem::new(StatusCode::FORBIDDEN, "not_allowed", detail))
}
