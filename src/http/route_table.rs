//! The table of routes. A route cannot be added without saying who may call it and what it takes and gives.

use std::any::TypeId;

use actix_web::{
    http::{Method, StatusCode},
    web,
};
use bytes::Bytes;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use wardroom_schema::token::TokenKind;

use super::{
    body::{self, BodyFormat, BodyLimits},
    call::{self, Access, KeyScope, TokenKinds},
    content::{Content, Schemas},
    handler::{self, BoxedHandler, Handler, InputParser, IntoResponse, RouteChecks},
    run_input::RunAgentInput,
    shedding::Workload,
};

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

/// Describes a body's schema. Runs only when `/openapi.json` is requested.
type Describe = Box<dyn Fn(&mut Schemas) -> Content + Send + Sync>;

/// What a route does with its request.
#[derive(Clone, Copy, PartialEq)]
enum RouteVerb {
    Get,
    PostJson,
    PostBytes,
    Delete,
}

pub enum RouteTarget {
    Handler(BoxedHandler),
    /// Mounts another crate's service at a path, for these kinds of token.
    Service(fn(&mut web::ServiceConfig, &'static str, TokenKinds), TokenKinds),
}

pub struct ApiRoute {
    pub method: Method,
    pub path: &'static str,
    pub summary: &'static str,
    pub kinds: Option<&'static [TokenKind]>,
    pub checks: RouteChecks,
    pub query: fn() -> Vec<Value>,
    pub body: Option<Describe>,
    pub answer: Describe,
    /// The status of a successful answer.
    pub status: StatusCode,
    pub serve: RouteTarget,
}

impl ApiRoute {
    fn new(
        verb: RouteVerb,
        path: &'static str,
        summary: &'static str,
        kinds: Option<&'static [TokenKind]>,
        max_body_bytes: usize,
        answer: Describe,
        handler: BoxedHandler,
    ) -> Self {
        let (method, body_limits) = match verb {
            RouteVerb::Get => (Method::GET, None),
            RouteVerb::PostJson => {
                (Method::POST, Some(BodyLimits { max_bytes: max_body_bytes, format: BodyFormat::Json }))
            }
            RouteVerb::PostBytes => {
                (Method::POST, Some(BodyLimits { max_bytes: max_body_bytes, format: BodyFormat::Bytes }))
            }
            RouteVerb::Delete => (Method::DELETE, None),
        };
        let workload = match verb {
            RouteVerb::Get => Workload::Read,
            _ if path.starts_with("/v1/turns/") => Workload::Drain,
            _ => Workload::Write,
        };
        Self {
            method,
            path,
            summary,
            kinds,
            checks: RouteChecks {
                takes_token: kinds.is_some(),
                body_limits,
                key_scope: None,
                ends_on_revocation: verb == RouteVerb::Get,
                workload,
                always_waits: false,
            },
            query: Vec::new,
            body: None,
            answer,
            status: StatusCode::OK,
            serve: RouteTarget::Handler(handler),
        }
    }

    /// Counts each request as a long poll, on a route whose `wait` is in its body.
    pub fn long_poll(&mut self) -> &mut Self {
        self.checks.always_waits = true;
        self
    }

    /// Gives the body room for a message's attachments.
    pub fn takes_attachments(&mut self) -> &mut Self {
        self.checks.body_limits =
            Some(BodyLimits { max_bytes: body::MAX_BYTES_WITH_ATTACHMENTS, format: BodyFormat::Json });
        self
    }

    /// Makes the route honour `Idempotency-Key`. Its handler must use `ApiCall::idempotency_key`.
    pub fn idempotent(&mut self) {
        self.checks.key_scope = Some(KeyScope::Token);
    }

    /// Like `idempotent`, for a route that starts work and whose answer holds no token.
    pub fn idempotent_by_holder(&mut self) {
        self.checks.key_scope = Some(KeyScope::Holder);
    }
}

#[derive(Default)]
pub struct Routes {
    pub routes: Vec<ApiRoute>,
}

impl Routes {
    pub fn get<A, S, P, Q>(
        &mut self,
        path: &'static str,
        access: A,
        summary: &'static str,
        handler: impl Handler<S, P, Q, A::Principal>,
    ) where
        A: Access,
        P: DeserializeOwned + 'static,
        Q: DeserializeOwned + IntoParams + 'static,
    {
        // Health checks and caches add parameters of their own to an open route.
        let parse_input: InputParser<Q> = match access.kinds() {
            Some(_) => |request, _| call::query(request),
            None => |_, _| call::json(b""),
        };
        let route = self.add(RouteVerb::Get, path, access, summary, handler, parse_input);
        route.query = parameters::<Q>;
    }

    pub fn post<A, S, P, B>(
        &mut self,
        path: &'static str,
        access: A,
        summary: &'static str,
        handler: impl Handler<S, P, B, A::Principal>,
    ) -> &mut ApiRoute
    where
        A: Access,
        P: DeserializeOwned + 'static,
        B: DeserializeOwned + ToSchema + 'static,
    {
        let route = self.add(RouteVerb::PostJson, path, access, summary, handler, |_, body| call::json(body));
        route.body = Some(Box::new(Schemas::json::<B>));
        if TypeId::of::<B>() == TypeId::of::<RunAgentInput>() {
            route.checks.body_limits =
                Some(BodyLimits { max_bytes: body::MAX_TRANSCRIPT_BYTES, format: BodyFormat::Transcript });
        }
        route
    }

    /// A POST that takes its body exactly as it was sent, of any content type, and answers 202.
    pub fn post_raw<A, S, P>(
        &mut self,
        path: &'static str,
        access: A,
        summary: &'static str,
        handler: impl Handler<S, P, Bytes, A::Principal>,
    ) where
        A: Access,
        P: DeserializeOwned + 'static,
    {
        let route = self.add(RouteVerb::PostBytes, path, access, summary, handler, |_, body| Ok(body.clone()));
        route.body = Some(bytes_of("*/*"));
        route.status = StatusCode::ACCEPTED;
    }

    /// A POST whose body is a file, and whose other arguments are in its query.
    pub fn upload<A: Access, S, Q: DeserializeOwned + IntoParams + 'static>(
        &mut self,
        path: &'static str,
        access: A,
        summary: &'static str,
        media_type: &'static str,
        handler: impl Handler<S, (), (Q, Bytes), A::Principal>,
    ) {
        let route = self.add(RouteVerb::PostBytes, path, access, summary, handler, |request, body| {
            Ok((call::query(request)?, body.clone()))
        });
        (route.query, route.body) = (parameters::<Q>, Some(bytes_of(media_type)));
    }

    /// A POST of JSON-RPC, answered by the service that `mount` adds. That service must itself check
    /// readiness, the token and the body.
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
            checks: RouteChecks {
                takes_token: true,
                body_limits: None,
                key_scope: None,
                ends_on_revocation: false,
                workload: Workload::Write,
                always_waits: false,
            },
            query: Vec::new,
            body: Some(Box::new(message)),
            answer: Box::new(message),
            status: StatusCode::OK,
            serve: RouteTarget::Service(mount, tokens),
        });
    }

    pub fn delete<A, S, P, Q>(
        &mut self,
        path: &'static str,
        access: A,
        summary: &'static str,
        handler: impl Handler<S, P, Q, A::Principal>,
    ) where
        A: Access,
        P: DeserializeOwned + 'static,
        Q: DeserializeOwned + IntoParams + 'static,
    {
        let route = self.add(RouteVerb::Delete, path, access, summary, handler, |request, _| call::query(request));
        route.query = parameters::<Q>;
    }

    fn add<A: Access, S, P: DeserializeOwned, I: 'static, H: Handler<S, P, I, A::Principal>>(
        &mut self,
        verb: RouteVerb,
        path: &'static str,
        access: A,
        summary: &'static str,
        handler: H,
        parse_input: InputParser<I>,
    ) -> &mut ApiRoute {
        let handler = handler::boxed(access, handler, parse_input);
        let mut route = ApiRoute::new(
            verb,
            path,
            summary,
            access.kinds(),
            A::MAX_BODY_BYTES,
            Box::new(H::Response::content),
            handler,
        );
        route.checks.always_waits = H::Response::IS_FEED;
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
