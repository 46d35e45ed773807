//! What a page needs besides the work itself: signing in and out, learning whose token it holds, and QR codes.

use actix_web::{HttpResponse, http::StatusCode, web};
use qrcode::{QrCode, render::svg};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use wardroom_core::{Fault, Result};
use wardroom_room::Viewer;
use wardroom_runtime::{
    LongTexts,
    access::{Caller, Tokens},
    admin::TokenAdmin,
    rooms::Rooms,
    turns::Turns,
};
use wardroom_schema::{
    BotId, Person, Refusal, Text,
    runtime::Empty,
    token::{Grant, IssuedToken, TokenKind},
};

use super::callers::{OPERATOR, PEOPLE, STAFF};
use crate::{
    http::{
        call::{Anyone, ApiCall, NoCustomers, TokenKinds},
        content::{Content, Schemas},
        handler::IntoResponse,
        problem::Problem,
        route_table::{NoQuery, Routes},
    },
    server::SignInLinks,
};

const ANY_TOKEN: TokenKinds = TokenKinds(TokenKind::ALL);
/// An issuer and its customers have no page that shows a code.
const QR_TOKENS: NoCustomers = {
    use TokenKind::*;
    NoCustomers(TokenKinds(&[Operator, Person, Worker, Runtime, Turn, Seat, Watcher, Invite, Device]))
};
/// Ample for a link, and about as dense a code as a phone reads from a screen.
const MAX_QR_TEXT_BYTES: usize = 1024;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SignIn {
    /// What follows `#signin=` in a link. Give either this or `token`.
    code: Option<String>,
    /// An operator's or a person's token.
    token: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Identity {
    kind: TokenKind,
    /// The person as whom it acts, if it is an operator's or a person's.
    #[schema(required)]
    person: Option<Person>,
    /// An issuer's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Text>,
    /// The bots of a customer or an issuer.
    #[serde(skip_serializing_if = "Option::is_none")]
    bots: Option<Vec<BotId>>,
}

impl Identity {
    fn of(caller: &Caller) -> Self {
        let (name, bots) = match caller.grant().cloned() {
            Some(Grant::Issuer { name, bots }) => (Some(name), Some(bots)),
            Some(Grant::Person { bots, .. }) => (None, bots),
            _ => (None, None),
        };
        Self { kind: caller.kind(), person: caller.person().ok(), name, bots }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct QrText {
    text: String,
}

struct Svg(String);

impl IntoResponse for Svg {
    fn content(_: &mut Schemas) -> Content {
        Content { media_type: "image/svg+xml", schema: json!({ "type": "string" }) }
    }

    fn respond(self, _: &LongTexts) -> HttpResponse {
        HttpResponse::Ok().content_type("image/svg+xml").body(self.0)
    }
}

pub fn add(routes: &mut Routes) {
    let summary = "Make a link that signs one browser in as the operator";
    routes.post("/v1/signin/links", OPERATOR, summary, async |links: &SignInLinks, call: ApiCall<(), Empty>| {
        Ok::<_, Fault>(links.issue(call.caller.token_id()))
    });
    routes.post("/v1/signin", Anyone, "Exchange a link's code, or a token, for a browser's own token", sign_in);
    routes.post(
        "/v1/signout",
        STAFF,
        "Revoke the calling browser's token",
        async |token_admin: &TokenAdmin, call: ApiCall<(), Empty>| token_admin.sign_out(&call.caller).await,
    );
    routes.get(
        "/v1/me",
        ANY_TOKEN,
        "What kind of token this is, and whose",
        async |turns: &Turns, call: ApiCall<(), NoQuery>| {
            turns.check_turn_token(&call.caller).await?;
            Ok::<_, Fault>(Identity::of(&call.caller))
        },
    );
    routes.post("/v1/qr", QR_TOKENS, "Draw a text as a QR code", qr);
}

async fn sign_in(
    token_admin: &TokenAdmin,
    tokens: &Tokens,
    links: &SignInLinks,
    ApiCall { input, idempotency_key, .. }: ApiCall<(), SignIn, ()>,
) -> Result<IssuedToken, Problem> {
    let parent = match (input.code, input.token) {
        (Some(code), None) => {
            let spent = "this sign-in link was used or has expired; `wardroom signin` prints another";
            let code = links.redeem(code.trim());
            code.ok_or_else(|| Problem::unauthorized(spent))?.issuer
        }
        (None, Some(token)) => {
            let caller = tokens.identify(token.trim())?;
            let caller = caller.ok_or_else(|| Problem::unauthorized("this token is unknown, or was revoked"))?;
            if !PEOPLE.0.contains(&caller.kind()) {
                let detail = format!("that token is of the kind “{}”; use an operator's or a person's", caller.kind());
                return Err(Problem::new(StatusCode::FORBIDDEN, "wrong_token_kind", detail));
            }
            caller.token_id()
        }
        _ => return Err(Refusal::invalid("give exactly one of code and token").into()),
    };
    Ok(token_admin.sign_in(parent, idempotency_key).await?)
}

async fn qr(
    turns: &Turns,
    rooms: &Rooms,
    ApiCall { caller, input: QrText { text }, .. }: ApiCall<(), QrText>,
) -> Result<Svg> {
    turns.check_turn_token(&caller).await?;
    if let Some((room, viewer)) = caller.grant().and_then(Viewer::from_grant) {
        rooms.check_rate(room, viewer)?;
    }
    if text.is_empty() {
        return Err(Refusal::invalid("text is empty").into());
    }
    if text.len() > MAX_QR_TEXT_BYTES {
        return Err(Refusal::TooLarge { what: "a QR code's text", limit: MAX_QR_TEXT_BYTES }.into());
    }
    let draw = move || QrCode::new(text).ok().map(|code| Svg(code.render::<svg::Color>().build()));
    web::block(draw).await.ok().flatten().ok_or(Fault::Bug)
}
