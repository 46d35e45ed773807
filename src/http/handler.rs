//! Handlers, and the checks that a request passes before its handler runs.
//!
//! The body of `boxed` is compiled once for each route, so whatever does not depend on a handler's types is kept out of it.

use std::pin::{Pin, pin};

use actix_web::{HttpRequest, HttpResponse, web};
use bytes::Bytes;
use futures_util::future::LocalBoxFuture;
use serde::{Serialize, de::DeserializeOwned};
use utoipa::ToSchema;
use wardroom_runtime::{
    LongTexts, RuntimeContext,
    access::{IdempotencyKey, Tokens},
};
use wardroom_schema::{TokenId, body::JsonWithGaps};

use super::{
    bearer::bearer,
    body::{self, BodyLimits},
    call::{self, Access, ApiCall, KeyScope},
    content::{Content, Schemas},
    json_answer,
    problem::Problem,
    services::FromServer,
    sharers::Sharers,
    shedding::{ConnectionPermit, WorkPermit, Workload},
};
use crate::server::Server;

/// A value that a handler may return.
pub trait IntoResponse {
    /// Whether the answer keeps its connection for as long as the client likes.
    const IS_FEED: bool = false;

    fn content(schemas: &mut Schemas) -> Content;

    fn respond(self, texts: &LongTexts) -> HttpResponse;
}

impl<T: Serialize + ToSchema> IntoResponse for T {
    fn content(schemas: &mut Schemas) -> Content {
        schemas.json::<T>()
    }

    fn respond(self, texts: &LongTexts) -> HttpResponse {
        json_answer::respond(texts, JsonWithGaps::of(&self))
    }
}

/// An `async` function that takes up to three services by reference, and then an `ApiCall`. `S` is the tuple of the
/// services' types.
pub trait Handler<S, P, I, W>: Copy + Send + Sync + 'static {
    type Response: IntoResponse + 'static;

    fn run(self, server: &Server, call: ApiCall<P, I, W>) -> impl Future<Output = Result<HttpResponse, Problem>>;
}

macro_rules! handler_of {
    ($($service:ident),*) => {
        impl<$($service: FromServer,)* P, I, W, H, R, E> Handler<($($service,)*), P, I, W> for H
        where
            H: AsyncFn($(&$service,)* ApiCall<P, I, W>) -> Result<R, E> + Copy + Send + Sync + 'static,
            R: IntoResponse + 'static,
            E: Into<Problem>,
        {
            type Response = R;

            async fn run(self, server: &Server, call: ApiCall<P, I, W>) -> Result<HttpResponse, Problem> {
                match self($($service::from_server(server),)* call).await {
                    Ok(answer) => Ok(answer.respond(LongTexts::from_server(server))),
                    Err(error) => Err(error.into()),
                }
            }
        }
    };
}

handler_of!();
handler_of!(S1);
handler_of!(S1, S2);
handler_of!(S1, S2, S3);

pub type BoxedHandler =
    Box<dyn Fn(RoutedRequest) -> LocalBoxFuture<'static, Result<HttpResponse, Problem>> + Send + Sync>;

/// Takes a handler's input from a request and its body.
pub type InputParser<I> = fn(&HttpRequest, &Bytes) -> Result<I, Problem>;

/// Puts the checks in front of a handler. Their order decides which error a request with several faults gets.
pub fn boxed<A: Access, S, P: DeserializeOwned, I: 'static>(
    access: A,
    handler: impl Handler<S, P, I, A::Principal>,
    parse_input: InputParser<I>,
) -> BoxedHandler {
    Box::new(move |mut routed| {
        Box::pin(async move {
            let (caller, watched_token) = routed.authorize(access)?;
            let (body, connection, _work) = routed.admit().await?;
            let path = call::path(std::mem::take(&mut routed.parameters))?;
            let input = parse_input(&routed.request, &body)?;
            let idempotency_key = routed.idempotency_key(&body).await?;
            let call = ApiCall { caller, path, input, idempotency_key, request: routed.request };
            let answer = pin!(handler.run(&routed.server, call));
            let response = unless_revoked(Tokens::from_server(&routed.server), watched_token, answer).await?;
            connection.hold_until_sent(response, routed.checks.workload)
        })
    })
}

/// What a route's checks need to know about it.
#[derive(Clone, Copy)]
pub struct RouteChecks {
    pub takes_token: bool,
    /// `None` on a route that reads no body.
    pub body_limits: Option<BodyLimits>,
    pub key_scope: Option<KeyScope>,
    /// Whether revoking the caller's token ends the request. A write that has begun is answered, since it may be the one
    /// that revokes its own token.
    pub ends_on_revocation: bool,
    pub workload: Workload,
    /// Whether every request counts as a long poll or feed. A read also does if its query has a `wait`.
    pub always_waits: bool,
}

/// A request that has been matched to its route.
pub struct RoutedRequest {
    pub request: HttpRequest,
    pub payload: web::Payload,
    pub server: web::Data<Server>,
    /// The values of the `{names}` in the route's path.
    pub parameters: Vec<String>,
    pub checks: RouteChecks,
}

impl RoutedRequest {
    fn context(&self) -> &RuntimeContext {
        RuntimeContext::from_server(&self.server)
    }

    /// Returns the caller, and the token whose revocation ends the request.
    #[inline(never)]
    fn authorize<A: Access>(&self, access: A) -> Result<(A::Principal, Option<TokenId>), Problem> {
        call::check_ready(self.context(), &self.request)?;
        let caller = access.authorize(self.context().tokens(), FromServer::from_server(&self.server), &self.request)?;
        let watched_token = if self.checks.ends_on_revocation { A::token(&caller) } else { None };
        Ok((caller, watched_token))
    }

    /// Takes a connection, reads the body, and then takes a permit. All must be held until the request is answered.
    async fn admit(&mut self) -> Result<(Bytes, ConnectionPermit, WorkPermit), Problem> {
        let sharer = Sharers::of(&self.request, self.context())?;
        let Self { request, payload, server, checks, .. } = self;
        let waits = checks.always_waits || (checks.workload == Workload::Read && call::asks_to_wait(request));
        let mut connection = sharer.connect(waits)?;
        let body = match checks.body_limits {
            Some(limits) if checks.takes_token => {
                let tokens = Tokens::from_server(server);
                call::read_body_with_token(tokens, request, payload, limits, sharer.reserve_body()).await?
            }
            Some(limits) => body::read(request, payload, limits, sharer.reserve_body()).await?,
            None => Bytes::new(),
        };
        let work = connection.admit(checks.workload, waits).await?;
        Ok((body, connection, work))
    }

    async fn idempotency_key(&self, body: &[u8]) -> Result<IdempotencyKey, Problem> {
        match (self.checks.key_scope, bearer(&self.request)) {
            (Some(scope), Some(bearer)) if self.checks.takes_token => {
                call::idempotency_key(self.context(), &self.request, scope, bearer, body).await
            }
            _ => Ok(self.context().idempotency_keys().unkeyed()),
        }
    }
}

/// `answer` is a trait object, so that the code which awaits it is compiled once for all routes.
async fn unless_revoked(
    tokens: &Tokens,
    token: Option<TokenId>,
    answer: Pin<&mut dyn Future<Output = Result<HttpResponse, Problem>>>,
) -> Result<HttpResponse, Problem> {
    tokens.unless_revoked(token, answer).await?
}
