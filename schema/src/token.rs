//! Bearer tokens. Only their hashes are stored.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{BotId, Person, RoomId, SeatId, Text, Timestamp, TokenId, time::Period, words};

words! {
    pub enum TokenKind { Operator, Person, Worker, Runtime, Issuer, Turn, Seat, Watcher, Invite, Device }
}

/// What a stored token lets its bearer be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Grant {
    Operator {
        name: Text,
    },
    Person {
        name: Person,
        /// Set for a customer, who may chat with these bots and do nothing else.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        bots: Option<Vec<BotId>>,
        /// The issuer's token that issued this one, which is revoked with it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        issued_by: Option<TokenId>,
    },
    Worker {
        name: Text,
        bots: Vec<BotId>,
    },
    Runtime {
        name: Text,
        person: Person,
    },
    Issuer {
        name: Text,
        bots: Vec<BotId>,
    },
    Seat {
        room_id: RoomId,
        seat: SeatId,
    },
    Watcher {
        room_id: RoomId,
    },
    Invite {
        room_id: RoomId,
    },
    Device {
        room_id: RoomId,
        seat: SeatId,
    },
}

impl Grant {
    /// The grant of a person who is no customer.
    pub fn person(name: Person) -> Self {
        Self::Person { name, bots: None, issued_by: None }
    }

    /// Its holder's name. A room's tokens have none.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Person { name, .. } => Some(name),
            Self::Operator { name }
            | Self::Worker { name, .. }
            | Self::Runtime { name, .. }
            | Self::Issuer { name, .. } => Some(name),
            Self::Seat { .. } | Self::Watcher { .. } | Self::Invite { .. } | Self::Device { .. } => None,
        }
    }

    pub fn is_customer(&self) -> bool {
        matches!(self, Self::Person { bots: Some(_), .. })
    }

    pub fn kind(&self) -> TokenKind {
        match self {
            Self::Operator { .. } => TokenKind::Operator,
            Self::Person { .. } => TokenKind::Person,
            Self::Worker { .. } => TokenKind::Worker,
            Self::Runtime { .. } => TokenKind::Runtime,
            Self::Issuer { .. } => TokenKind::Issuer,
            Self::Seat { .. } => TokenKind::Seat,
            Self::Watcher { .. } => TokenKind::Watcher,
            Self::Invite { .. } => TokenKind::Invite,
            Self::Device { .. } => TokenKind::Device,
        }
    }

    pub fn is_operator(&self) -> bool {
        self.kind() == TokenKind::Operator
    }

    /// Whether two issued tokens are the same holder's. A holder is known by name, and there is one operator.
    pub fn has_same_holder(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Operator { .. }, Self::Operator { .. }) => true,
            (Self::Worker { name, .. }, Self::Worker { name: other, .. })
            | (Self::Issuer { name, .. }, Self::Issuer { name: other, .. }) => name == other,
            (Self::Person { name, .. }, Self::Person { name: other_name, .. }) => {
                name == other_name && self.is_customer() == other.is_customer()
            }
            _ => self == other,
        }
    }

    pub fn room(&self) -> Option<RoomId> {
        match self {
            Self::Seat { room_id, .. }
            | Self::Watcher { room_id }
            | Self::Invite { room_id }
            | Self::Device { room_id, .. } => Some(*room_id),
            Self::Operator { .. }
            | Self::Person { .. }
            | Self::Worker { .. }
            | Self::Runtime { .. }
            | Self::Issuer { .. } => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Token {
    pub id: TokenId,
    #[serde(flatten)]
    pub grant: Grant,
    pub created_at: Timestamp,
    pub revoked_at: Option<Timestamp>,
    pub expires_at: Option<Timestamp>,
    /// It came from `POST /v1/signin`, and ends no later than the token that signed it in.
    pub browser: bool,
}

impl Token {
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.revoked_at.is_none() && self.expires_at.is_none_or(|expiry| now < expiry)
    }
}

/// Live work, by its kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WorkCounts {
    /// Trees in which something has yet to end.
    pub roots: usize,
    pub waits: usize,
    pub units: usize,
    /// The running turns that a worker claimed.
    pub turns: usize,
}

/// A token that was revoked, and what became of the work that it started or claimed.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RevokedToken {
    #[serde(flatten)]
    pub token: Token,
    /// Its turns are cut, and may run again.
    pub ended: WorkCounts,
    pub continuing: WorkCounts,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// `operator`, `person`, `worker`, `runtime` or `issuer`.
    pub kind: TokenKind,
    /// An issuer gives its own id for the customer, whose name is then `ISSUER/ID`.
    pub name: Text,
    /// The bots whose turns a worker may take, or with which a customer, or an issuer's customers, may chat.
    pub bots: Option<Vec<BotId>>,
    /// Who gets a runtime's cards and reports. The operator by default.
    pub person: Option<Person>,
    /// A length of time, such as `1h`. By default a customer's token lasts an hour, and any other never expires.
    pub expires_in: Option<Period>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct IssuedToken {
    pub id: TokenId,
    pub token: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CreatedToken {
    #[serde(flatten)]
    pub issued: IssuedToken,
    /// Its holder's full name.
    pub name: Text,
    pub expires_at: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct TokenList {
    pub tokens: Vec<Token>,
}

/// A link that signs one browser in as the operator.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SignInLink {
    pub url: String,
    pub expires_at: Timestamp,
}
