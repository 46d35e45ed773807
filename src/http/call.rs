//! Reading a request: who sent it, its path, its query or body, and its idempotency key.

use std::{any::TypeId, collections::BTreeMap};

use actix_web::{HttpRequest, http::StatusCode, web};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wardroom_core::Fault;
use wardroom_runtime::{
    RuntimeContext,
    access::{Caller, IdempotencyKey, Tokens},
    rooms::Rooms,
};
use wardroom_schema::{Refusal, TokenId, chain::Digest, runtime::MetadataFilter, token::TokenKind};

use super::{
    bearer::bearer,
    body::{self, BodyLimits},
    problem::Problem,
    services::{FromServer, ServiceHandle},
    sharers::record_caller,
    shedding::MemoryReservation,
};

/// Ample for an invite, a name and a key.
const MAX_ANONYMOUS_BODY_BYTES: usize = 16 << 10;

/// A request that has been read. `P` is its path's parameters, and `I` its query for a GET or else its body.
pub struct ApiCall<P, I, W = Caller> {
    pub caller: W,
    pub path: P,
    pub input: I,
    /// Holds the request's `Idempotency-Key`, on a route that takes one.
    pub idempotency_key: IdempotencyKey,
    pub request: HttpRequest,
}

impl<P: Send + 'static, I: Send + 'static, W: Send + 'static> ApiCall<P, I, W> {
    /// Runs a read that goes to the journal on a thread that may block.
    pub async fn blocking<S, T, F>(self, service: &S, read: F) -> Result<T, Fault>
    where
        S: FromServer,
        F: FnOnce(&S, &W, P, I) -> Result<T, Fault> + Send + 'static,
        T: Send + 'static,
    {
        let Self { caller, path, input, request, .. } = self;
        let service = ServiceHandle::keep(service, &request)?;
        web::block(move || read(&service, &caller, path, input)).await.unwrap_or(Err(Fault::Bug))
    }
}

/// Who may call a route.
pub trait Access: Copy + Send + Sync + 'static {
    type Principal;

    const MAX_BODY_BYTES: usize = body::MAX_BYTES;

    /// The kinds of token that the route accepts. `None` on an open route.
    fn kinds(self) -> Option<&'static [TokenKind]>;

    /// `rooms` keeps the rate limits of rooms' tokens.
    fn authorize(self, tokens: &Tokens, rooms: &Rooms, request: &HttpRequest) -> Result<Self::Principal, Problem>;

    /// The token whose revocation ends a read that is waiting. A room's tokens have no read that waits, but for the feed.
    fn token(_: &Self::Principal) -> Option<TokenId> {
        None
    }
}

#[derive(Clone, Copy)]
pub struct Anyone;

impl Access for Anyone {
    type Principal = ();

    const MAX_BODY_BYTES: usize = MAX_ANONYMOUS_BODY_BYTES;

    fn kinds(self) -> Option<&'static [TokenKind]> {
        None
    }

    fn authorize(self, _: &Tokens, _: &Rooms, _: &HttpRequest) -> Result<(), Problem> {
        Ok(())
    }
}

/// Whoever delivers a webhook. The handler checks its secret, since a signature covers the body.
#[derive(Clone, Copy)]
pub struct WebhookSenders;

impl Access for WebhookSenders {
    type Principal = ();

    fn kinds(self) -> Option<&'static [TokenKind]> {
        None
    }

    fn authorize(self, _: &Tokens, _: &Rooms, _: &HttpRequest) -> Result<(), Problem> {
        Ok(())
    }
}

/// The kinds of token that a route takes.
#[derive(Clone, Copy)]
pub struct TokenKinds(pub &'static [TokenKind]);

impl TokenKinds {
    /// Identifies the caller, and refuses a token of any other kind.
    pub fn check(self, tokens: &Tokens, request: &HttpRequest) -> Result<Caller, Problem> {
        let caller = identify(tokens, request)?;
        if !self.0.contains(&caller.kind()) {
            let kinds = self.0.iter().map(|kind| kind.as_str()).collect::<Vec<_>>().join(", ");
            let detail = format!("this token's kind is {}, and this route takes: {kinds}", caller.kind());
            return Err(Problem::new(StatusCode::FORBIDDEN, "wrong_token_kind", detail));
        }
        record_caller(request, &caller);
        Ok(caller)
    }
}

impl Access for TokenKinds {
    type Principal = Caller;

    fn kinds(self) -> Option<&'static [TokenKind]> {
        Some(self.0)
    }

    fn authorize(self, tokens: &Tokens, _: &Rooms, request: &HttpRequest) -> Result<Caller, Problem> {
        self.check(tokens, request)
    }

    fn token(caller: &Caller) -> Option<TokenId> {
        caller.token_id()
    }
}

/// These kinds of token, but for a customer's, which is for chatting alone.
#[derive(Clone, Copy)]
pub struct NoCustomers(pub TokenKinds);

impl Access for NoCustomers {
    type Principal = Caller;

    fn kinds(self) -> Option<&'static [TokenKind]> {
        self.0.kinds()
    }

    fn authorize(self, tokens: &Tokens, _: &Rooms, request: &HttpRequest) -> Result<Caller, Problem> {
        let caller = self.0.check(tokens, request)?;
        if caller.is_customer() {
            let detail = "this is a customer's token, which is for chatting with its bots and nothing else";
            return Err(Problem::new(StatusCode::FORBIDDEN, "wrong_token_kind", detail));
        }
        Ok(caller)
    }

    fn token(caller: &Caller) -> Option<TokenId> {
        caller.token_id()
    }
}

fn identify(tokens: &Tokens, request: &HttpRequest) -> Result<Caller, Problem> {
    let bearer =
        bearer(request).ok_or_else(|| Problem::unauthorized("send a token as `Authorization: Bearer TOKEN`"))?;
    let caller = tokens.identify(bearer)?;
    caller.ok_or_else(|| Problem::unauthorized("this token is unknown, or was revoked"))
}

/// Refuses a request under `/v1/` unless the server is ready. This is the first check of every route.
pub fn check_ready(context: &RuntimeContext, request: &HttpRequest) -> Result<(), Fault> {
    if request.match_info().as_str().starts_with("/v1/") && !context.is_ready() {
        return Err(Fault::Unavailable);
    }
    Ok(())
}

/// `P` is `()`, the one parameter, or a tuple of them.
pub fn path<P: DeserializeOwned>(mut parameters: Vec<String>) -> Result<P, Problem> {
    let path = if parameters.len() > 1 { Value::from(parameters) } else { parameters.pop().into() };
    serde_json::from_value(path).map_err(|error| {
        Problem::new(StatusCode::NOT_FOUND, "not_found", format!("there is nothing at this path: {error}"))
    })
}

/// An empty value counts as left out, since that is how forms and templates write one that they do not have.
/// All parameters `meta.KEY` become the one parameter `meta`.
pub fn query<Q: DeserializeOwned>(request: &HttpRequest) -> Result<Q, Problem> {
    let has_value = |pair: &&str| !pair.split_once('=').is_some_and(|(_, value)| value.is_empty());
    let mut given = form_urlencoded::Serializer::new(String::new());
    let mut metadata = BTreeMap::new();
    for pair in request.query_string().split('&').filter(has_value) {
        let Some((name, value)) = form_urlencoded::parse(pair.as_bytes()).next() else { continue };
        let Some(key) = name.strip_prefix("meta.") else {
            given.append_pair(&name, &value);
            continue;
        };
        if metadata.insert(key.to_owned(), value.into_owned()).is_some() {
            return Err(Refusal::invalid("in the query, a meta.KEY is given twice").into());
        }
    }
    if !metadata.is_empty() {
        given.append_pair("meta", &MetadataFilter::from_iter(metadata).to_string());
    }
    let given = given.finish();
    let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(given.as_bytes()));
    Ok(serde_path_to_error::deserialize(pairs).map_err(|error| Refusal::invalid(format!("in the query, {error}")))?)
}

/// Whether a request's query asks for a long poll.
pub fn asks_to_wait(request: &HttpRequest) -> bool {
    form_urlencoded::parse(request.query_string().as_bytes())
        .any(|(name, seconds)| name == "wait" && seconds.parse().is_ok_and(|seconds: f64| seconds > 0.0))
}

/// Reads an authorized request's body. The token is checked again, since it may have been revoked meanwhile.
pub async fn read_body_with_token(
    tokens: &Tokens,
    request: &HttpRequest,
    payload: &mut web::Payload,
    limits: BodyLimits,
    reservation: MemoryReservation,
) -> Result<Bytes, Problem> {
    let body = body::read(request, payload, limits, reservation).await?;
    identify(tokens, request).map(|_| body)
}

/// Parses a JSON body. An empty body stands for `{}`.
pub fn json<B: DeserializeOwned + 'static>(body: &[u8]) -> Result<B, Problem> {
    let body = &*body::repair_unicode(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body));
    let body = if body.trim_ascii().is_empty() { b"{}" } else { body };
    // serde would take an array for a struct's fields in order.
    let has_right_shape = body.trim_ascii_start().starts_with(b"{") || TypeId::of::<B>() == TypeId::of::<Value>();
    let mut deserializer = serde_json::Deserializer::from_slice(body);
    match has_right_shape.then(|| serde_path_to_error::deserialize(&mut deserializer)) {
        Some(Ok(parsed)) if deserializer.end().is_ok() => Ok(parsed),
        Some(Err(error)) => Err(body_problem(body, error.to_string())),
        Some(Ok(_)) | None => Err(body_problem(body, "the body must be a JSON object".into())),
    }
}

/// A body that is not JSON at all is refused as such, whatever else is wrong with it.
fn body_problem(body: &[u8], why: String) -> Problem {
    match serde_json::from_slice::<Value>(body) {
        Ok(_) => Refusal::invalid(why).into(),
        Err(error) => {
            Problem::new(StatusCode::BAD_REQUEST, "malformed_json", format!("the body is not valid JSON: {error}"))
        }
    }
}

/// The requests among which an `Idempotency-Key` is compared, on one path.
#[derive(Clone, Copy)]
pub enum KeyScope {
    Token,
    /// The requests of every token with the same kind and name.
    Holder,
}

/// Resolves the request's `Idempotency-Key` header, with a fingerprint of its body.
pub async fn idempotency_key(
    context: &RuntimeContext,
    request: &HttpRequest,
    scope: KeyScope,
    bearer: &str,
    body: &[u8],
) -> Result<IdempotencyKey, Problem> {
    let keys = context.idempotency_keys();
    let Some(key) = request.headers().get("idempotency-key") else { return Ok(keys.unkeyed()) };
    let key = std::str::from_utf8(key.as_bytes()).map_err(|_| Refusal::invalid("an Idempotency-Key must be UTF-8"))?;
    // The same JSON is the same body, however it is spaced and ordered.
    let mut value: Value = json(body)?;
    value.sort_all_objects();
    let path = request.path();
    let fingerprint = Digest::of(value.to_string());
    Ok(match scope {
        KeyScope::Token => keys.keyed(bearer, path, key, fingerprint).await?,
        KeyScope::Holder => {
            let caller = context.tokens().identify(bearer)?.ok_or(Fault::Revoked)?;
            keys.keyed_by_holder(&caller, bearer, path, key, fingerprint).await?
        }
    })
}
