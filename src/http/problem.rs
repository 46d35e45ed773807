//! Errors as RFC 9457 problem documents. This is the only place that picks a status code for a refusal.

use actix_web::{
    HttpResponse,
    http::{StatusCode, header},
};
use serde::Serialize;
use utoipa::ToSchema;
use wardroom_core::Fault;
use wardroom_schema::{CardId, Refusal, UnitId};

pub const CONTENT_TYPE: &str = "application/problem+json";

#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    /// Always `about:blank`. Match on `code`.
    r#type: &'static str,
    title: &'static str,
    status: u16,
    /// A name that stays the same from release to release.
    pub code: &'static str,
    /// What was wrong, and what to do about it.
    pub detail: String,
    /// With `owned`, the unit that holds the target.
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<Box<UnitId>>,
    /// With `needs_approval`, the card to wait for.
    #[serde(skip_serializing_if = "Option::is_none")]
    card_id: Option<Box<CardId>>,
    #[serde(skip)]
    closes_connection: bool,
    #[serde(skip)]
    retry_after_seconds: u32,
}

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, detail: impl ToString) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self {
            r#type: "about:blank",
            title,
            status: status.as_u16(),
            code,
            detail: detail.to_string(),
            owner: None,
            card_id: None,
            closes_connection: false,
            retry_after_seconds: 1,
        }
    }

    /// Has the connection closed once this is sent, so that the refused client holds nothing.
    pub fn closing(self) -> Self {
        Self { closes_connection: true, ..self }
    }

    pub fn unauthorized(detail: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthorized", detail)
    }

    pub fn response(&self) -> HttpResponse {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = HttpResponse::build(status);
        match status {
            StatusCode::UNAUTHORIZED => response.insert_header((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => {
                response.insert_header((header::RETRY_AFTER, self.retry_after_seconds))
            }
            _ => &mut response,
        };
        if self.closes_connection {
            response.force_close();
        }
        response.content_type(CONTENT_TYPE).json(self)
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::NotFound { .. }
            | Refusal::UnknownBot { .. }
            | Refusal::UnknownThread
            | Refusal::UnknownTool { .. } => StatusCode::NOT_FOUND,
            Refusal::InvalidArguments { .. } | Refusal::TooManyBots { .. } | Refusal::UnknownComputer { .. } => {
                StatusCode::BAD_REQUEST
            }
            Refusal::UnfitResult { .. } => StatusCode::UNPROCESSABLE_ENTITY,
            Refusal::TooLarge { .. } => StatusCode::PAYLOAD_TOO_LARGE,
            Refusal::NotAllowed { .. }
            | Refusal::ConsultOnly
            | Refusal::PersonOnly
            | Refusal::BadEvent { .. }
            | Refusal::SignsForItself => StatusCode::FORBIDDEN,
            Refusal::IdempotencyConflict
            | Refusal::WouldEndWork { .. }
            | Refusal::StorageQuota
            | Refusal::BeingErased
            | Refusal::BackToAncestor { .. }
            | Refusal::CircularWait { .. }
            | Refusal::TooDeep { .. }
            | Refusal::Budget { .. }
            | Refusal::TreeFull { .. }
            | Refusal::OutsideThread
            | Refusal::ThreadBusy
            | Refusal::StaleTurn
            | Refusal::UncertainEffect { .. }
            | Refusal::AlreadyDone { .. }
            | Refusal::EffectSettled { .. }
            | Refusal::EffectInFlight
            | Refusal::StepConflict { .. }
            | Refusal::NeedsApproval { .. }
            | Refusal::NotForkable { .. }
            | Refusal::QuestionClosed
            | Refusal::AmbiguousAnswer { .. }
            | Refusal::AlreadyRetried { .. }
            | Refusal::StillUnderWay { .. }
            | Refusal::NotRetryable { .. }
            | Refusal::RoomFull { .. }
            | Refusal::RoomClosed { .. }
            | Refusal::StaleRevision { .. }
            | Refusal::AlreadySigned
            | Refusal::AlreadyDecided
            | Refusal::AskClosed
            | Refusal::NotYet { .. }
            | Refusal::WrongRoomKind { .. }
            | Refusal::TooManyChanges { .. }
            | Refusal::InputReused
            | Refusal::Replayed { .. }
            | Refusal::WrongManifest
            | Refusal::RoomLimit { .. }
            | Refusal::Owned { .. }
            | Refusal::UnfitPull { .. }
            | Refusal::WaitClosed
            | Refusal::NotRecoverable { .. }
            | Refusal::RecoveryConflict
            | Refusal::TooManyLinks { .. }
            | Refusal::TooManyLines { .. } => StatusCode::CONFLICT,
            Refusal::ForgeFailed { .. } | Refusal::ServiceFailed { .. } => StatusCode::BAD_GATEWAY,
            Refusal::ServiceUnset { .. } | Refusal::DiskFull => StatusCode::SERVICE_UNAVAILABLE,
            Refusal::TooManyTokens { .. } => StatusCode::TOO_MANY_REQUESTS,
            Refusal::Unsupported { .. } => StatusCode::UNPROCESSABLE_ENTITY,
            Refusal::UnsupportedMedia { .. } => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Refusal::OverBudget { .. } => StatusCode::TOO_MANY_REQUESTS,
            Refusal::TooManyFeeds { .. } | Refusal::RateLimited { .. } | Refusal::TooMuchWork { .. } => {
                StatusCode::TOO_MANY_REQUESTS
            }
        };
        let owner = if let Refusal::Owned { owner } = refusal { Some(owner.into()) } else { None };
        let card_id = if let Refusal::NeedsApproval { card } = refusal { Some(card.into()) } else { None };
        let retry_after_seconds = if let Refusal::OverBudget { wait_seconds, .. } = refusal { wait_seconds } else { 1 };
        Self { owner, card_id, retry_after_seconds, ..Self::new(status, refusal.code(), refusal) }
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        let (status, code) = match fault {
            Fault::Refused(refusal) => return refusal.into(),
            Fault::Revoked | Fault::Expired => return Self::unauthorized(&fault.to_string()),
            Fault::Overloaded => (StatusCode::SERVICE_UNAVAILABLE, "overloaded"),
            Fault::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "not_ready"),
            Fault::Storage(_) => (StatusCode::SERVICE_UNAVAILABLE, "storage_failed"),
            Fault::Damaged { .. } => (StatusCode::INTERNAL_SERVER_ERROR, "damaged"),
            Fault::Bug => (StatusCode::INTERNAL_SERVER_ERROR, "internal"),
        };
        Self::new(status, code, fault)
    }
}
