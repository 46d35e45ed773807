//! What outside services bring into a room: pages, readings and pictures.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use crate::{BotId, EventId, NeedId, SeatId, Text, chain::Digest, words};

words! {
    pub enum Service { Search, Voice, Photo, Image }
}
words! {
    pub enum SearchProvider { Meta, Ddg, Brave }
}

/// Its words are anyone's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WebPage {
    pub title: Text,
    /// `http` or `https`.
    pub url: Text,
    pub snippet: Text,
    pub source: SearchProvider,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct WebLink {
    pub title: Text,
    pub url: Text,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SearchView {
    pub id: EventId,
    pub seat: SeatId,
    pub need: Option<NeedId>,
    /// What left the host. Empty if it was refused.
    pub query: Text,
    pub provider: SearchProvider,
    /// What the provider says that it ran.
    pub ran: Vec<Text>,
    pub count: usize,
    /// The first page's title.
    pub first: Text,
    /// Null while it runs, and if it was refused.
    pub ms: Option<u64>,
    /// Why it was refused, or failed.
    pub stopped: Option<Text>,
}

/// A picture that `GET /v1/room/media/{hash}` serves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Medium {
    /// The SHA-256 of its bytes.
    pub hash: Digest,
    pub width: u32,
    pub height: u32,
}

words! {
    pub enum InputKind { Voice, Photo }
}

/// The text read from a recording or a photo. It has no `Debug`, since it is private.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub id: EventId,
    pub kind: InputKind,
    pub text: Text,
    pub ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct InputView {
    pub kind: InputKind,
    pub text: Text,
    pub ms: u64,
}

#[derive(Debug, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct InputQuery {
    /// The entry of `mine.brief` that it is meant to answer.
    pub question_id: Option<Text>,
}

/// It counts for nothing until the person sends it to `say` or `brief`.
#[derive(Serialize, ToSchema)]
pub struct InputRead {
    /// Pass it to `say`, to mark the line as spoken or read from a photo.
    pub input_id: EventId,
    pub text: Text,
    /// A `value` for the question, or null if the words do not answer it.
    #[schema(required)]
    pub answer: Option<Value>,
    pub ms: u64,
}

/// What this server offers a room.
#[derive(Debug, Serialize, ToSchema)]
pub struct RoomServices {
    /// Those that are configured.
    pub services: Vec<Service>,
    /// Whether a device can be minted from a sentence.
    pub model: bool,
    /// Those that the owner can seat. It is empty for anyone else.
    pub bots: Vec<BotId>,
    pub templates: Vec<super::DeviceTemplate>,
}
