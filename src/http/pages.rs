//! The pages of `web/`, and which other origins may use them and the API.

use actix_cors::Cors;
use actix_web::{
    HttpMessage, HttpRequest, HttpResponse, guard,
    http::{
        StatusCode,
        header::{self, EntityTag, IfNoneMatch},
    },
    web,
};
use rust_embed::Embed;

use super::problem::Problem;
use crate::server::CurrentConfig;

#[derive(Embed)]
#[folder = "web"]
struct Files;

/// Pictures and sound may be blobs, since whatever needs a token has to be fetched by a script.
const CSP: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src 'self' blob:; media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// Both pages stand at the top of the server's path, so their relative URLs hold under any prefix.
pub fn mount(app: &mut web::ServiceConfig) {
    let reads = || guard::Any(guard::Get()).or(guard::Head());
    let read = || web::route().guard(reads());
    app.route("/", read().to(async |request: HttpRequest| page(&request, "room/index.html")))
        .route("/inspector", read().to(async |request: HttpRequest| page(&request, "inspector/index.html")))
        .route("/inspector/", read().to(async || redirect("../inspector")))
        .service(web::scope("/web").guard(reads()).default_service(web::to(asset)));
}

/// The CORS middleware. `allowed_origins` is read at each request, so a reload takes effect.
pub fn cors(config: CurrentConfig) -> Cors {
    Cors::default()
        .allowed_origin_fn(move |origin, _| config.get().allowed_origins.iter().any(|allowed| origin == allowed))
        .allow_any_method()
        .allow_any_header()
        .expose_headers([header::RETRY_AFTER, header::CONTENT_DISPOSITION])
        .max_age(600)
}

fn redirect(to: &'static str) -> HttpResponse {
    HttpResponse::TemporaryRedirect().insert_header((header::LOCATION, to)).finish()
}

fn page(request: &HttpRequest, path: &str) -> HttpResponse {
    file(request, path, "text/html; charset=utf-8").unwrap_or_else(missing)
}

async fn asset(request: HttpRequest) -> HttpResponse {
    let path = request.match_info().unprocessed().strip_prefix('/').unwrap_or_default();
    let media_type = match path.rsplit_once('.') {
        Some((_, "js")) => "text/javascript; charset=utf-8",
        Some((_, "css")) => "text/css; charset=utf-8",
        Some((_, "svg")) => "image/svg+xml",
        Some((_, "png")) => "image/png",
        _ => return missing(),
    };
    file(&request, path, media_type).unwrap_or_else(missing)
}

fn missing() -> HttpResponse {
    Problem::new(StatusCode::NOT_FOUND, "not_found", "there is no such file").response()
}

fn file(request: &HttpRequest, path: &str, media_type: &'static str) -> Option<HttpResponse> {
    let file = Files::get(path)?;
    let tag = EntityTag::new_strong(hex::encode(&file.metadata.sha256_hash()[..16]));
    let is_cached = matches!(request.get_header(), Some(IfNoneMatch::Items(cached)) if cached.iter().any(|cached| cached.weak_eq(&tag)));
    let mut response = if is_cached { HttpResponse::NotModified() } else { HttpResponse::Ok() };
    response
        .insert_header(header::ETag(tag))
        .insert_header((header::CACHE_CONTROL, "no-cache"))
        .insert_header((header::CONTENT_SECURITY_POLICY, CSP))
        .insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .insert_header((header::REFERRER_POLICY, "no-referrer"));
    Some(if is_cached { response.finish() } else { response.content_type(media_type).body(file.data) })
}
