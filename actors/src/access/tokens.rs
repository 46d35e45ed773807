//! Turning a bearer token into a caller.

use std::sync::atomic::{AtomicU64, Ordering};

use dashmap::DashMap;
use hmac::Mac;
use unicode_normalization::UnicodeNormalization;
use wardroom_schema::{
    BotId, Person, Refusal, RoomId, Timestamp, TokenId, TurnId,
    chain::Digest,
    runtime::{Lineage, Origin, Via},
    token::{Grant, Token, TokenKind},
};

use super::{keyed, tickets};
use crate::{
    Result,
    journal::{Store, Write},
    notifier::{Notifier, Subscription},
    world::World,
};

/// The cache is emptied when it reaches this many tokens.
const MOST_CACHED: usize = 50_000;
const LONGEST_NAME: usize = 80;

/// The two secrets that live in files, outside the database.
pub struct Secrets {
    pub operator: String,
    /// Turns' tokens are derived from this, so that none is stored and a repeated claim gives the same ones.
    /// It also signs tickets.
    pub turn_key: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Caller {
    /// The holder of the operator's own token.
    Operator,
    Stored {
        id: TokenId,
        grant: Grant,
    },
    Turn(TurnId),
    /// The server itself, claiming for its model and ACP bots. No token stands for it.
    Engines,
}

impl Caller {
    pub fn kind(&self) -> TokenKind {
        match self {
            Self::Operator => TokenKind::Operator,
            Self::Stored { grant, .. } => grant.kind(),
            Self::Turn(_) => TokenKind::Turn,
            Self::Engines => TokenKind::Worker,
        }
    }

    pub fn is_operator(&self) -> bool {
        self.kind() == TokenKind::Operator
    }

    pub fn token_id(&self) -> Option<TokenId> {
        match self {
            Self::Stored { id, .. } => Some(*id),
            Self::Operator | Self::Turn(_) | Self::Engines => None,
        }
    }

    pub fn grant(&self) -> Option<&Grant> {
        match self {
            Self::Stored { grant, .. } => Some(grant),
            Self::Operator | Self::Turn(_) | Self::Engines => None,
        }
    }

    /// The person whom it acts as.
    pub fn person(&self) -> Result<Person, Refusal> {
        match self.grant() {
            Some(Grant::Person { name }) => Ok(name.clone()),
            _ if self.is_operator() => Ok(Person::operator()),
            _ => Err(Refusal::not_allowed("this needs a person's token")),
        }
    }

    /// The origin of the work that it starts.
    pub fn origin(&self) -> Result<Origin, Refusal> {
        let (lineage, person) = match self.grant() {
            Some(Grant::Runtime { name, person }) => {
                (Lineage::Outside { via: Via::Api, name: name.clone() }, person.clone())
            }
            _ => (Lineage::Person, self.person()?),
        };
        Ok(Origin { lineage, person, token_id: self.token_id() })
    }

    /// Whether work of this origin is the caller's to read and to act on.
    pub fn owns(&self, origin: &Origin) -> bool {
        match self.grant() {
            Some(Grant::Person { name }) => *name == origin.person,
            Some(Grant::Runtime { .. }) => self.origin().is_ok_and(|own| own.mixes_with(origin)),
            _ => self.is_operator(),
        }
    }

    pub fn works_for(&self, bot: &BotId) -> bool {
        self.is_operator() || matches!(self.grant(), Some(Grant::Worker { bots, .. }) if bots.contains(bot))
    }
}

/// A name as it is stored and compared: trimmed, composed, on one line and not empty.
pub fn clean_name(name: &str) -> Result<String, Refusal> {
    let name: String = name.trim().nfc().collect();
    if name.is_empty() || name.chars().count() > LONGEST_NAME || name.chars().any(char::is_control) {
        return Err(Refusal::invalid(format!("a name is 1 to {LONGEST_NAME} characters on one line")));
    }
    Ok(name)
}

pub struct Tokens {
    operator: Digest,
    turn_key: String,
    store: Store,
    world: World,
    cache: DashMap<Digest, Caller>,
    revocations: AtomicU64,
    forgotten: Notifier<TokenId>,
}

impl Tokens {
    pub fn new(secrets: Secrets, store: Store, world: World) -> Self {
        let operator = Digest::of(secrets.operator);
        Self {
            operator,
            turn_key: secrets.turn_key,
            store,
            world,
            cache: DashMap::new(),
            revocations: AtomicU64::new(0),
            forgotten: Notifier::default(),
        }
    }

    /// `None` for a token that is unknown or revoked.
    pub fn identify(&self, bearer: &str) -> Result<Option<Caller>> {
        if let Some(turn) = self.turn_of(bearer) {
            return Ok(Some(Caller::Turn(turn)));
        }
        let hash = Digest::of(bearer);
        if hash == self.operator {
            return Ok(Some(Caller::Operator));
        }
        if let Some(caller) = self.cache.get(&hash) {
            return Ok(Some(caller.clone()));
        }
        let revocations = self.revocations.load(Ordering::SeqCst);
        let Some(Token { id, grant, revoked_at: None, .. }) = self.store.token_by_hash(hash)? else { return Ok(None) };
        if self.cache.len() >= MOST_CACHED {
            self.cache.clear();
        }
        let caller = Caller::Stored { id, grant };
        self.cache.insert(hash, caller.clone());
        // What was read before a revocation must not be cached after it.
        if self.revocations.load(Ordering::SeqCst) != revocations {
            self.cache.remove(&hash);
        }
        Ok(Some(caller))
    }

    /// A ticket that stands for a stored token, and when it expires.
    pub fn ticket(&self, token: TokenId) -> (String, Timestamp) {
        tickets::issue(&self.turn_key, token, self.world.now())
    }

    /// `None` for a ticket that is unknown or has expired, or whose token was revoked.
    pub fn identify_ticket(&self, ticket: &str) -> Result<Option<Caller>> {
        let Some(id) = tickets::read(&self.turn_key, ticket, self.world.now()) else { return Ok(None) };
        let token = self.store.token(id)?.filter(|token| token.revoked_at.is_none());
        Ok(token.map(|Token { grant, .. }| Caller::Stored { id, grant }))
    }

    fn fresh(&self, grant: Grant) -> Token {
        Token { id: TokenId(self.world.id()), grant, created_at: self.world.now(), revoked_at: None }
    }

    /// A new token's id, and the write that stores the hash of its `secret`.
    pub fn mint(&self, grant: Grant, secret: &str) -> (TokenId, Write) {
        let token = self.fresh(grant);
        (token.id, Write::Token { token, hash: Digest::of(secret) })
    }

    /// Likewise for a token that lasts as long as the seat's token `lender`.
    pub fn lend(&self, lender: TokenId, grant: Grant, secret: &str) -> Write {
        Write::Lend { lender, token: self.fresh(grant), hash: Digest::of(secret) }
    }

    /// Call once a `Write::Revoke` is committed.
    pub fn forget(&self, revoked: TokenId) {
        self.forget_each(|caller| caller.token_id() == Some(revoked));
        self.forgotten.notify(&revoked);
    }

    /// Changes when `forget` is called for this token.
    pub(crate) fn watch(&self, token: TokenId) -> Subscription<TokenId> {
        self.forgotten.subscribe(token)
    }

    /// Call once any of a room's tokens are erased.
    pub fn forget_room(&self, room: RoomId) {
        self.forget_each(|caller| caller.grant().and_then(Grant::room) == Some(room));
    }

    fn forget_each(&self, doubtful: impl Fn(&Caller) -> bool) {
        self.revocations.fetch_add(1, Ordering::SeqCst);
        self.cache.retain(|_, caller| !doubtful(caller));
    }

    pub fn for_turn(&self, turn: TurnId) -> String {
        let turn = turn.to_string();
        let tag = keyed(self.turn_key.as_bytes(), &[turn.as_bytes()]).finalize().into_bytes();
        format!("{turn}.{}", hex::encode(tag))
    }

    fn turn_of(&self, bearer: &str) -> Option<TurnId> {
        let (turn, tag) = bearer.split_once('.')?;
        keyed(self.turn_key.as_bytes(), &[turn.as_bytes()]).verify_slice(&hex::decode(tag).ok()?).ok()?;
        turn.parse().ok()
    }
}
