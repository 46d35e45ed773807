//! The table of routes. A route cannot be added without saying who may call it and what it takes and gives.

use actix_web::{
    HttpRequest, HttpResponse,
    http::{
        Method, StatusCode,
        header::{CONTENT_TYPE, HeaderValue},
    },
    web,
};
use bytes::Bytes;
use futures_util::future::LocalBoxFuture;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use wardroom_schema::token::TokenKind;

use super::{
    bearer::bearer,
    call::{self, Access, ApiCall, KeyScope, TokenKinds},
    content::{Content, Schemas},
    problem::Problem,
    shedding,
};
use crate::server::Server;

/// The query of a route that takes none.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoQuery {}

impl IntoParams for NoQuery {
    fn into_params(
        _: impl Fn() -> Option<utoipa::openapi::path::ParameterIn>,
    ) -> Vec<utoipa::openapi::path::Parameter> {
        Vec::new()
    }
}

/// A value that a handler may return.
pub trait IntoResponse {
    fn content(schemas: &mut Schemas) -> Content;

    fn respond(self) -> HttpResponse;
}

impl<T: Serialize + ToSchema> IntoResponse for T {
    fn content(schemas: &mut Schemas) -> Content {
        schemas.json::<T>()
    }

    fn respond(self) -> HttpResponse {
        // Most answers fit, and are then written without being moved.
        let mut json = Vec::with_capacity(2048);
        serde_json::to_writer(&mut json, &self).expect("an answer is plain data");
        HttpResponse::Ok().insert_header((CONTENT_TYPE, HeaderValue::from_static("application/json"))).body(json)
    }
}

/// A request that has been matched to its route.
pub struct RoutedRequest {
    pub request: HttpRequest,
    pub payload: web::Payload,
    pub server: web::Data<Server>,
    /// The values of the `{names}` in the route's path.
    pub parameters: Vec<String>,
    pub key_scope: Option<KeyScope>,
}

type BoxedHandler = dyn Fn(RoutedRequest) -> LocalBoxFuture<'static, Result<HttpResponse, Problem>> + Send + Sync;

/// Describes a body's schema. Runs only when `/openapi.json` is requested.
type Describe = Box<dyn Fn(&mut Schemas) -> Content + Send + Sync>;

/// Takes a handler's input from a request and its body.
type InputParser<I> = fn(&HttpRequest, &Bytes) -> Result<I, Problem>;

/// What a route does with its request.
#[derive(Clone, Copy, PartialEq)]
enum RouteVerb {
    Get,
    PostJson,
    PostBytes,
    Delete,
}

pub enum RouteTarget {
    Handler(Box<BoxedHandler>),
    /// Mounts another crate's service at a path, for these kinds of token.
    Service(fn(&mut web::ServiceConfig, &'static str, TokenKinds), TokenKinds),
}

pub struct ApiRoute {
    pub method: Method,
    pub path: &'static str,
    pub summary: &'static str,
    pub kinds: Option<&'static [TokenKind]>,
    pub key_scope: Option<KeyScope>,
    pub query: fn() -> Vec<Value>,
    pub body: Option<Describe>,
    pub answer: Describe,
    /// The status of a successful answer.
    pub status: StatusCode,
    pub serve: RouteTarget,
}

impl ApiRoute {
    /// Makes the route honour `Idempotency-Key`. Its handler must use `ApiCall::idempotency_key`.
    pub fn idempotent(&mut self) {
        self.key_scope = Some(KeyScope::Token);
    }

    /// Like `idempotent`, for a route that starts work and whose answer holds no token.
    pub fn idempotent_by_holder(&mut self) {
        self.key_scope = Some(KeyScope::Holder);
    }
}

#[derive(Default)]
pub struct Routes {
    pub routes: Vec<ApiRoute>,
}

/// An `async` function from an `ApiCall` to an answer.
pub trait Handler<P, I, W>: Copy + Send + Sync + 'static {
    type Response: IntoResponse + 'static;

    fn run(self, call: ApiCall<P, I, W>) -> impl Future<Output = Result<Self::Response, Problem>>;
}

impl<P, I, W, H, F, R, E> Handler<P, I, W> for H
where
    H: Fn(ApiCall<P, I, W>) -> F + Copy + Send + Sync + 'static,
    F: Future<Output = Result<R, E>>,
    R: IntoResponse + 'static,
    E: Into<Problem>,
{
    type Response = R;

    async fn run(self, call: ApiCall<P, I, W>) -> Result<R, Problem> {
        self(call).await.map_err(Into::into)
    }
}

impl Routes {
    pub fn get<A, P, Q>(
        &mut self,
        path: &'static str,
        access: A,
        summary: &'static str,
        handler: impl Handler<P, Q, A::Principal>,
    ) where
        A: Access,
        P: DeserializeOwned + 'static,
        Q: DeserializeOwned + IntoParams + 'static,
    {
        // Health checks and caches add parameters of their own to an open route.
        let read: InputParser<Q> = match access.kinds() {
            Some(_) => |request, _| call::query(request),
            None => |_, _| call::json(b""),
        };
        let route = self.add(RouteVerb::Get, path, access, summary, handler, read);
        route.query = parameters::<Q>;
    }

    pub fn post<A, P, B>(
        &mut self,
        path: &'static str,
        access: A,
        summary: &'static str,
        handler: impl Handler<P, B, A::Principal>,
    ) -> &mut ApiRoute
    where
        A: Access,
        P: DeserializeOwned + 'static,
        B: DeserializeOwned + ToSchema + 'static,
    {
        let route = self.add(RouteVerb::PostJson, path, access, summary, handler, |_, body| call::json(body));
        route.body = Some(Box::new(Schemas::json::<B>));
        route
    }

    /// A POST that takes its body exactly as it was sent, of any content type, and answers 202.
    pub fn post_raw<A, P>(
        &mut self,
        path: &'static str,
        access: A,
        summary: &'static str,
        handler: impl Handler<P, Bytes, A::Principal>,
    ) where
        A: Access,
        P: DeserializeOwned + 'static,
    {
        let route = self.add(RouteVerb::PostBytes, path, access, summary, handler, |_, body| Ok(body.clone()));
        route.body = Some(bytes_of("*/*"));
        route.status = StatusCode::ACCEPTED;
    }

    /// A POST whose body is a file, and whose other arguments are in its query.
    pub fn upload<A: Access, Q: DeserializeOwned + IntoParams + 'static>(
        &mut self,
        path: &'static str,
        access: A,
        summary: &'static str,
        media_type: &'static str,
        handler: impl Handler<(), (Q, Bytes), A::Principal>,
    ) {
        let route = self.add(RouteVerb::PostBytes, path, access, summary, handler, |request, body| {
            Ok((call::query(request)?, body.clone()))
        });
        (route.query, route.body) = (parameters::<Q>, Some(bytes_of(media_type)));
    }

    /// A POST of JSON-RPC, answered by the service that `mount` adds. That service must itself call
    /// `call::check_access`.
    pub fn rpc(
        &mut self,
        path: &'static str,
        tokens: TokenKinds,
        summary: &'static str,
        mount: fn(&mut web::ServiceConfig, &'static str, TokenKinds),
    ) {
        let message = |_: &mut Schemas| Content {
            media_type: "application/json",
            schema: json!({ "type": "object", "description": "A JSON-RPC 2.0 message" }),
        };
        self.routes.push(ApiRoute {
            method: Method::POST,
            path,
            summary,
            kinds: tokens.kinds(),
            key_scope: None,
            query: Vec::new,
            body: Some(Box::new(message)),
            answer: Box::new(message),
            status: StatusCode::OK,
            serve: RouteTarget::Service(mount, tokens),
        });
    }

    pub fn delete<A, P, Q>(
        &mut self,
        path: &'static str,
        access: A,
        summary: &'static str,
        handler: impl Handler<P, Q, A::Principal>,
    ) where
        A: Access,
        P: DeserializeOwned + 'static,
        Q: DeserializeOwned + IntoParams + 'static,
    {
        let route = self.add(RouteVerb::Delete, path, access, summary, handler, |request, _| call::query(request));
        route.query = parameters::<Q>;
    }

    fn add<A: Access, P: DeserializeOwned + 'static, I: 'static, H: Handler<P, I, A::Principal>>(
        &mut self,
        verb: RouteVerb,
        path: &'static str,
        access: A,
        summary: &'static str,
        handler: H,
        read: InputParser<I>,
    ) -> &mut ApiRoute {
        let handle = move |RoutedRequest { request, payload, server, parameters, key_scope: keyed }| -> LocalBoxFuture<'static, _> {
            Box::pin(async move {
                let caller = call::check_access(access, &server, &request)?;
                let body = match verb {
                    RouteVerb::PostJson => call::read_body(access, &server, &request, payload, true).await?,
                    RouteVerb::PostBytes => call::read_body(access, &server, &request, payload, false).await?,
                    RouteVerb::Get | RouteVerb::Delete => Bytes::new(),
                };
                let _place = shedding::acquire_permit(&request)?;
                let path = call::path(parameters)?;
                let input = read(&request, &body)?;
                let idempotency_key = match (keyed, bearer(&request)) {
                    (Some(scope), Some(bearer)) if access.kinds().is_some() => {
                        call::idempotency_key(&server, &request, scope, bearer, &body).await?
                    }
                    _ => server.services.context.idempotency_keys().unkeyed(),
                };
                // A write that has begun is answered, since it may be the one that revokes its own token.
                let token = if verb == RouteVerb::Get { A::token(&caller) } else { None };
                let answer = handler.run(ApiCall { server: server.clone(), caller, path, input, idempotency_key, request });
                Ok(server.services.context.tokens().unless_revoked(token, answer).await??.respond())
            })
        };
        let route = ApiRoute {
            method: match verb {
                RouteVerb::Get => Method::GET,
                RouteVerb::PostJson | RouteVerb::PostBytes => Method::POST,
                RouteVerb::Delete => Method::DELETE,
            },
            path,
            summary,
            kinds: access.kinds(),
            key_scope: None,
            query: Vec::new,
            body: None,
            answer: Box::new(H::Response::content),
            status: StatusCode::OK,
            serve: RouteTarget::Handler(Box::new(handle)),
        };
        self.routes.push_mut(route)
    }
}

fn bytes_of(media_type: &'static str) -> Describe {
    Box::new(move |_| Content { media_type, schema: json!({}) })
}

fn parameters<Q: IntoParams>() -> Vec<Value> {
    Q::into_params(|| Some(utoipa::openapi::path::ParameterIn::Query))
        .iter()
        .map(|parameter| json!(parameter))
        .collect()
}
