//! A webhook's delivery: whether it is a repeat, and the outside work that it begins.

use actix_web::{HttpRequest, HttpResponse, http::header};
use bytes::Bytes;
use serde::Serialize;
use utoipa::ToSchema;
use wardroom_adapters::keys::secret;
use wardroom_core::{Fault, outbox::NewRoot, thread};
use wardroom_runtime::{
    LongTexts,
    access::{IdempotencyKey, IdempotencyKeys},
    trees::Trees,
};
use wardroom_schema::{
    AssignmentId, Refusal, Text,
    chain::Digest,
    runtime::{Lineage, Origin, Requester, Via},
};

use super::{
    payload,
    sender::{Proof, authenticate, header_text},
};
use crate::{
    http::{
        call::ApiCall,
        content::{Content, Schemas},
        handler::IntoResponse,
        problem::Problem,
    },
    server::CurrentConfig,
};

const EVENT_HEADERS: [&str; 3] = ["x-github-event", "x-gitea-event", "x-gitlab-event"];
/// GitLab sends `webhook-id` or `idempotency-key`. Neither of its UUID headers names a delivery: one is new at each attempt,
/// and the other is shared by a chain of events.
const DELIVERY_ID_HEADERS: [&str; 4] = [GITHUB_DELIVERY, WEBHOOK_ID, SVIX_ID, IDEMPOTENCY_KEY];
const GITHUB_DELIVERY: &str = "x-github-delivery";
const WEBHOOK_ID: &str = "webhook-id";
const SVIX_ID: &str = "svix-id";
const IDEMPOTENCY_KEY: &str = "idempotency-key";

#[derive(Serialize, ToSchema)]
pub struct HookAccepted {
    /// The root that the delivery began.
    id: AssignmentId,
}

pub enum HookAnswer {
    Accepted(HookAccepted),
    /// For a sender that only tests the endpoint, before its first delivery.
    ChallengeResponse(String),
}

impl IntoResponse for HookAnswer {
    fn content(schemas: &mut Schemas) -> Content {
        HookAccepted::content(schemas)
    }

    fn respond(self, texts: &LongTexts) -> HttpResponse {
        match self {
            Self::Accepted(accepted) => accepted.respond(texts),
            Self::ChallengeResponse(answer) => {
                HttpResponse::Accepted().insert_header(("webhook-challenge-response", answer)).finish()
            }
        }
    }
}

pub async fn deliver(
    trees: &Trees,
    keys: &IdempotencyKeys,
    config: &CurrentConfig,
    call: ApiCall<Text, Bytes, ()>,
) -> Result<HookAnswer, Problem> {
    let ApiCall { path: name, input: body, request, .. } = call;
    let config = config.get();
    let hook = config.webhooks.get(&name).ok_or(Fault::not_found("webhook"))?;
    let secret = secret(&hook.secret_env);
    let proof = authenticate(secret.as_deref(), hook.endpoint_id.as_deref(), &request, &body)?;
    if let (Proof::Standard { verifier, .. }, Some(challenge)) = (&proof, header_text(&request, "webhook-challenge")) {
        return Ok(HookAnswer::ChallengeResponse(verifier.answer_challenge(challenge)));
    }
    let idempotency_key = idempotency_key(keys, &name, &proof, &request, &body).await?;

    let event = EVENT_HEADERS.into_iter().find_map(|name| header_text(&request, name));
    let content_type = header_text(&request, header::CONTENT_TYPE.as_str());
    let brief = payload::brief(event, content_type, &body, &secret.unwrap_or_default());
    let lineage = Lineage::Outside { via: Via::Webhook, name: name.clone() };
    let origin = Origin::new(lineage, hook.person.clone(), None);
    let assignee = thread::standing(&hook.bot, &origin);
    let root = NewRoot::new(origin, Requester::Outside { via: Via::Webhook, name }, assignee, brief);
    let id = trees.begin_tree(trees.new_root_id(), root, idempotency_key).await?.id;
    Ok(HookAnswer::Accepted(HookAccepted { id }))
}

pub fn check_secret(variable: &str, request: &HttpRequest, body: &[u8]) -> Result<(), Problem> {
    authenticate(secret(variable).as_deref(), None, request, body).map(drop)
}

/// A delivery's id is scoped to its webhook and not to the secret, so that it outlasts a new secret.
async fn idempotency_key(
    keys: &IdempotencyKeys,
    name: &str,
    proof: &Proof<'_>,
    request: &HttpRequest,
    body: &[u8],
) -> Result<IdempotencyKey, Fault> {
    let mut ids = DELIVERY_ID_HEADERS.into_iter().filter_map(|header| Some((header, header_text(request, header)?)));
    let delivery_id = match proof {
        // No header that the signature leaves out can make a repeat look new.
        Proof::Standard { id, .. } => ids.find(|(header, text)| [WEBHOOK_ID, SVIX_ID].contains(header) && text == id),
        Proof::Secret => ids.next(),
    };
    let Some((header, id)) = delivery_id else { return Ok(keys.unkeyed()) };
    if id.len() > IdempotencyKeys::MAX_KEY_BYTES {
        return Err(Refusal::invalid(format!("{header} is over {} bytes", IdempotencyKeys::MAX_KEY_BYTES)).into());
    }
    let route = format!("/v1/hooks/{name}");
    let any_body = Digest::of("");
    if header == GITHUB_DELIVERY {
        return keys.keyed(GITHUB_DELIVERY, &route, id, any_body).await;
    }
    // The other three headers share one scope. Database format 1 gave `webhook-id` its own.
    if keys.stored_fingerprint(WEBHOOK_ID, &route, id)?.is_some() {
        return keys.keyed(WEBHOOK_ID, &route, id, any_body).await;
    }
    let this_body = Digest::of(payload::canonical(body));
    match keys.keyed(IDEMPOTENCY_KEY, &route, id, this_body).await {
        // A sender may render a delivery anew when it retries, and it is still that delivery.
        Err(Fault::Refused(Refusal::IdempotencyConflict)) if header != IDEMPOTENCY_KEY => {
            let first_body = keys.stored_fingerprint(IDEMPOTENCY_KEY, &route, id)?;
            keys.keyed(IDEMPOTENCY_KEY, &route, id, first_body.unwrap_or(this_body)).await
        }
        key => key,
    }
}
