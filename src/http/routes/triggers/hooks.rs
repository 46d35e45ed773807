//! A webhook's delivery: whether its sender knows the secret, whether it is a repeat, and the outside work that it begins.

use actix_web::{HttpRequest, http::header};
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use sha2::Sha256;
use utoipa::ToSchema;
use wardroom_adapters::keys::secret;
use wardroom_core::{Fault, outbox::NewRoot, thread};
use wardroom_runtime::{
    access::{IdempotencyKey, IdempotencyKeys},
    trees::Trees,
};
use wardroom_schema::{
    AssignmentId, Text,
    chain::Digest,
    runtime::{Lineage, Origin, Requester, Via},
};

use super::payload;
use crate::{
    http::{bearer::bearer, call::ApiCall, problem::Problem},
    server::CurrentConfig,
};

const EVENT_HEADERS: [&str; 3] = ["x-github-event", "x-gitea-event", "x-gitlab-event"];

#[derive(Serialize, ToSchema)]
pub struct HookAccepted {
    /// The root that the delivery began.
    id: AssignmentId,
}

pub async fn deliver(
    trees: &Trees,
    keys: &IdempotencyKeys,
    config: &CurrentConfig,
    call: ApiCall<Text, Bytes, ()>,
) -> Result<HookAccepted, Problem> {
    let ApiCall { path: name, input: body, request, .. } = call;
    let config = config.get();
    let hook = config.webhooks.get(&name).ok_or(Fault::not_found("webhook"))?;
    check_secret(&hook.secret_env, &request, &body)?;
    let idempotency_key = idempotency_key(keys, &name, &request, &body).await?;

    let event = EVENT_HEADERS.into_iter().find_map(|name| header_text(&request, name));
    let brief = payload::brief(event, header_text(&request, header::CONTENT_TYPE.as_str()), &body);
    let lineage = Lineage::Outside { via: Via::Webhook, name: name.clone() };
    let origin = Origin::new(lineage, hook.person.clone(), None);
    let assignee = thread::standing(&hook.bot, &origin);
    let root = NewRoot::new(origin, Requester::Outside { via: Via::Webhook, name }, assignee, brief);
    Ok(HookAccepted { id: trees.begin_tree(trees.new_root_id(), root, idempotency_key).await?.id })
}

pub fn check_secret(variable: &str, request: &HttpRequest, body: &[u8]) -> Result<(), Problem> {
    let is_proven = secret(variable).is_some_and(|secret| proves_secret(&secret, request, body));
    if is_proven {
        return Ok(());
    }
    Err(Problem::unauthorized("send the webhook's secret as the bearer, or sign with it in X-Hub-Signature-256"))
}

fn header_text<'a>(request: &'a HttpRequest, header: &str) -> Option<&'a str> {
    request
        .headers()
        .get(header)
        .and_then(|value| std::str::from_utf8(value.as_bytes()).ok())
        .filter(|text| !text.is_empty())
}

/// A bearer is compared through its MAC, so that neither way takes a time that depends on the secret or its length.
fn proves_secret(secret: &str, request: &HttpRequest, body: &[u8]) -> bool {
    let Ok(mac) = Hmac::<Sha256>::new_from_slice(secret.as_bytes()) else { return false };
    let mac_of = |message: &[u8]| mac.clone().chain_update(message);
    let signature =
        header_text(request, "x-hub-signature-256").and_then(|text| hex::decode(text.strip_prefix("sha256=")?).ok());
    signature.is_some_and(|signature| mac_of(body).verify_slice(&signature).is_ok())
        || bearer(request).is_some_and(|given| {
            mac_of(given.as_bytes()).verify(&mac_of(secret.as_bytes()).finalize().into_bytes()).is_ok()
        })
}

/// A delivery's id is scoped to its webhook and not to the secret, so that it outlasts a new secret.
async fn idempotency_key(
    keys: &IdempotencyKeys,
    name: &str,
    request: &HttpRequest,
    body: &[u8],
) -> Result<IdempotencyKey, Fault> {
    let named = |header| Some((header, header_text(request, header)?));
    let (key, fingerprint) = match ["x-github-delivery", "webhook-id"].into_iter().find_map(named) {
        // A sender may render a delivery anew when it retries, and it is still that delivery.
        Some(key) => (Some(key), Digest::of("")),
        None => (named("idempotency-key"), Digest::of(payload::canonical(body))),
    };
    let Some((header, key)) = key else { return Ok(keys.unkeyed()) };
    keys.keyed(header, &format!("/v1/hooks/{name}"), key, fingerprint).await
}
