//! Turning a bearer token into a caller.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use dashmap::DashMap;
use hmac::Mac;
use tokio::time::Instant;
use wardroom_admission::CLOCK_CHECK_INTERVAL;
use wardroom_core::{Fault, Result, mac::hmac_of, policy::Policy, world::World, write::Write};
use wardroom_schema::{
    BotId, Person, Refusal, RoomId, Text, Timestamp, TokenId, TurnId,
    chain::Digest,
    runtime::{Lineage, Origin, Via},
    token::{Grant, Token, TokenKind},
};
use wardroom_store::{Store, TokenKey};

use super::{
    access_is_unbroken, tickets,
    token_cache::{TokenCache, TokenGroup},
};
use crate::{
    long_poll::MAX_POLL_TIMEOUT,
    notifier::{Notifier, Subscription},
};

/// The two secrets that live in files, outside the database.
pub struct ServerSecrets {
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

    /// The person whom this caller acts as.
    pub fn person(&self) -> Result<Person, Refusal> {
        match self.grant() {
            Some(Grant::Person { name, .. }) => Ok(name.clone()),
            _ if self.is_operator() => Ok(Person::operator()),
            _ => Err(Refusal::not_allowed("this needs a person's token")),
        }
    }

    /// The origin of the work that this caller starts.
    pub fn origin(&self) -> Result<Origin, Refusal> {
        let (lineage, person) = match self.grant() {
            Some(Grant::Runtime { name, person }) => {
                (Lineage::Outside { via: Via::Api, name: name.clone() }, person.clone())
            }
            _ => (Lineage::Person, self.person()?),
        };
        Ok(Origin { customer: self.is_customer(), ..Origin::new(lineage, person, self.token_id()) })
    }

    /// Whether work of this origin is the caller's to read and to act on.
    pub fn owns(&self, origin: &Origin) -> bool {
        match self.grant() {
            Some(Grant::Person { name, .. }) => *name == origin.person,
            Some(Grant::Runtime { .. }) => self.origin().is_ok_and(|own| own.has_same_audience(origin)),
            _ => self.is_operator(),
        }
    }

    pub(crate) fn works_for(&self, bot: &BotId) -> bool {
        self.is_operator() || matches!(self.grant(), Some(Grant::Worker { bots, .. }) if bots.contains(bot))
    }
}

/// How long a deleted token's end is remembered, for the requests that were under way when it expired.
const DELETED_TOKEN_MEMORY: Duration = Duration::from_secs(3600);

/// How an issued token has ended, or will.
#[derive(Clone, Copy)]
enum TokenEnd {
    Revoked,
    Expires(Timestamp),
    /// It had expired or was erased, and its row was deleted at this time.
    Deleted(Timestamp),
}

pub struct Tokens {
    operator: Digest,
    turn_key: String,
    store: Store,
    world: World,
    cache: TokenCache,
    /// The end of each issued token that was revoked or has an expiry, so that a waiting request need not read the
    /// store.
    ends: DashMap<TokenId, TokenEnd>,
    /// Held from when a revocation or a new token is decided until it is committed, so that each sees the one before.
    pub(crate) change_lock: Arc<tokio::sync::Mutex<()>>,
    revocation_notifier: Notifier<TokenId>,
}

impl Tokens {
    pub fn new(secrets: ServerSecrets, store: Store, world: World) -> Result<Self> {
        let operator = Digest::of(secrets.operator);
        let end = |Token { id, revoked_at, expires_at, .. }| {
            Some((id, if revoked_at.is_some() { TokenEnd::Revoked } else { TokenEnd::Expires(expires_at?) }))
        };
        let issued = store.tokens().issued()?;
        let readable = issued.readable.into_iter().filter_map(|stored| end(stored.token));
        let damaged = issued.damaged.into_iter().filter_map(|damaged| {
            damaged.log();
            Some((damaged.id.parse().ok()?, TokenEnd::Revoked))
        });
        let ends = readable.chain(damaged).collect();
        Ok(Self {
            operator,
            turn_key: secrets.turn_key,
            store,
            world,
            cache: TokenCache::default(),
            ends,
            change_lock: Arc::default(),
            revocation_notifier: Notifier::default(),
        })
    }

    /// Returns the caller for a bearer token, or `None` if the token is unknown or revoked. An expired token is a
    /// fault.
    pub fn identify(&self, bearer: &str) -> Result<Option<Caller>> {
        let caller = self.look_up(bearer)?;
        self.time_left(caller.as_ref().and_then(Caller::token_id))?;
        Ok(caller)
    }

    /// How long until a token expires, if it ever does. It fails once the token has expired or been revoked.
    pub fn time_left(&self, token: Option<TokenId>) -> Result<Option<Duration>> {
        match token.and_then(|id| self.ends.get(&id)).map(|end| *end) {
            None => Ok(None),
            Some(TokenEnd::Revoked) => Err(Fault::Revoked),
            Some(TokenEnd::Deleted(_)) => Err(Fault::Expired),
            Some(TokenEnd::Expires(at)) => match at.since(self.world.now()) {
                Duration::ZERO => Err(Fault::Expired),
                left => Ok(Some(left)),
            },
        }
    }

    /// Whether the caller is the worker that claimed a turn of `bot` with the token `claimer`, by any of its tokens.
    pub(crate) fn is_same_worker(&self, caller: &Caller, claimer: Option<TokenId>, bot: &BotId) -> Result<bool> {
        let (Some(claimer), Caller::Stored { id, grant }) = (claimer, caller) else { return Ok(false) };
        if *id == claimer {
            return Ok(true);
        }
        Ok(caller.works_for(bot)
            && self.store.tokens().find(TokenKey::Id(claimer))?.is_some_and(|token| token.grant.has_same_holder(grant)))
    }

    /// Identifies the current admin token in the database. It is an HMAC, so that a backup gives no way to test
    /// guesses.
    pub(crate) fn admin_fingerprint(&self) -> String {
        hex::encode(hmac_of(self.turn_key.as_bytes(), &[b"admin:", &self.operator.0]).finalize().into_bytes())
    }

    /// Identifies an operator's or a person's token without revealing it: its id, or the admin token's fingerprint.
    pub(crate) fn credential(&self, caller: &Caller) -> Text {
        caller.token_id().map_or_else(|| self.admin_fingerprint(), |id| id.to_string()).into()
    }

    /// A person's newest live token. `None` if they were never issued any, like the operator; a fault if all have
    /// ended.
    pub(crate) fn live_token(&self, person: &Person) -> Result<Option<TokenId>> {
        let grant = Grant::person(person.clone());
        let now = self.world.now();
        let issued = self.store.tokens().of_holder(&grant)?.into_iter().map(|stored| stored.token);
        let held: Vec<_> = issued.filter(|token| !token.browser).collect();
        match held.iter().rfind(|token| token.is_live(now)) {
            None if !held.is_empty() => Err(Fault::Revoked),
            live => Ok(live.map(|token| token.id)),
        }
    }

    fn look_up(&self, bearer: &str) -> Result<Option<Caller>> {
        if let Some(turn) = self.turn_of(bearer) {
            return Ok(Some(Caller::Turn(turn)));
        }
        let hash = Digest::of(bearer);
        if hash == self.operator {
            return Ok(Some(Caller::Operator));
        }
        if let Some((id, grant)) = self.cache.get(&hash) {
            return Ok(Some(Caller::Stored { id, grant }));
        }
        let evictions = self.cache.evictions();
        let Some(Token { id, grant, revoked_at: None, .. }) = self.store.tokens().find(TokenKey::Hash(hash))? else {
            return Ok(None);
        };
        self.cache.insert(hash, id, grant.clone(), evictions);
        Ok(Some(Caller::Stored { id, grant }))
    }

    /// Issues a ticket that stands in for a stored token. Returns it with its expiry.
    pub fn ticket(&self, token: TokenId) -> (String, Timestamp) {
        tickets::issue(&self.turn_key, token, self.world.now())
    }

    /// Returns the caller for a ticket, or `None` if the ticket is unknown or has expired, or its token has ended.
    pub fn identify_ticket(&self, ticket: &str) -> Result<Option<Caller>> {
        let Some(id) = tickets::verify(&self.turn_key, ticket, self.world.now()) else { return Ok(None) };
        let token = self.store.tokens().find(TokenKey::Id(id))?.filter(|token| token.is_live(self.world.now()));
        Ok(token.map(|Token { grant, .. }| Caller::Stored { id, grant }))
    }

    fn new_token(&self, grant: Grant) -> Token {
        Token {
            id: TokenId(self.world.id()),
            grant,
            created_at: self.world.now(),
            revoked_at: None,
            expires_at: None,
            browser: false,
        }
    }

    /// A new token's id, and the write that stores the hash of its `secret`.
    pub fn mint(&self, grant: Grant, secret: &str) -> (TokenId, Write) {
        self.mint_until(grant, secret, None, None)
    }

    /// As `mint`, for a token that may expire. With `signed_in_by` it is a browser's.
    pub(crate) fn mint_until(
        &self,
        grant: Grant,
        secret: &str,
        expires_at: Option<Timestamp>,
        signed_in_by: Option<String>,
    ) -> (TokenId, Write) {
        let token = Token { expires_at, browser: signed_in_by.is_some(), ..self.new_token(grant) };
        if let Some(at) = expires_at {
            self.ends.insert(token.id, TokenEnd::Expires(at));
        }
        (token.id, Write::InsertToken { token, hash: Digest::of(secret), signed_in_by })
    }

    /// As `mint`, for a token that lasts as long as the seat's token `lender`.
    pub(crate) fn lend(&self, lender: TokenId, grant: Grant, secret: &str) -> Write {
        Write::InsertLentToken { lender, token: self.new_token(grant), hash: Digest::of(secret) }
    }

    /// Evicts a revoked token and wakes its watchers. Call once its `Write::RevokeToken` is committed.
    pub(crate) fn mark_revoked(&self, revoked: TokenId) {
        self.cache.evict(TokenGroup::Issued(revoked));
        self.ends.insert(revoked, TokenEnd::Revoked);
        self.revocation_notifier.notify(&revoked);
    }

    /// Evicts a token that has expired or been erased. Call once the deletion of its row is committed.
    pub(crate) fn mark_deleted(&self, deleted: TokenId) {
        self.cache.evict(TokenGroup::Issued(deleted));
        self.ends.insert(deleted, TokenEnd::Deleted(self.world.now()));
    }

    /// Forgets the tokens that were deleted long enough ago, and returns them.
    pub(crate) fn forget_deleted(&self) -> BTreeSet<TokenId> {
        let now = self.world.now();
        let mut forgotten = BTreeSet::new();
        self.ends.retain(|id, end| {
            let is_due = matches!(end, TokenEnd::Deleted(at) if now.since(*at) >= DELETED_TOKEN_MEMORY);
            forgotten.extend(is_due.then_some(*id));
            !is_due
        });
        forgotten
    }

    /// How many tokens' ends are held in memory.
    pub(crate) fn remembered(&self) -> usize {
        self.ends.len()
    }

    /// A subscription that fires when `mark_revoked` is called for this token.
    pub(crate) fn watch_revocation(&self, token: TokenId) -> Subscription<TokenId> {
        self.revocation_notifier.subscribe(token)
    }

    /// Evicts a room's tokens from the cache. Call once any of them are erased.
    pub(crate) fn evict_room(&self, room: RoomId) {
        self.cache.evict(TokenGroup::Room(room));
    }

    pub(crate) fn for_turn(&self, turn: TurnId) -> String {
        let turn = turn.to_string();
        let tag = hmac_of(self.turn_key.as_bytes(), &[turn.as_bytes()]).finalize().into_bytes();
        format!("{turn}.{}", hex::encode(tag))
    }

    /// A short mark that is the same for the same text, and from which nobody can tell the text.
    pub fn fingerprint(&self, text: &str) -> String {
        hex::encode(
            &hmac_of(self.turn_key.as_bytes(), &[b"fingerprint ", text.as_bytes()]).finalize().into_bytes()[..4],
        )
    }

    fn turn_of(&self, bearer: &str) -> Option<TurnId> {
        let (turn, tag) = bearer.split_once('.')?;
        hmac_of(self.turn_key.as_bytes(), &[turn.as_bytes()]).verify_slice(&hex::decode(tag).ok()?).ok()?;
        turn.parse().ok()
    }

    /// Runs `wait` until `token` is revoked or expires. A revocation comes before anything that it causes, such as the
    /// end of the work that is waited for.
    pub async fn unless_revoked<T>(&self, token: Option<TokenId>, wait: impl Future<Output = T>) -> Result<T> {
        let Some(token) = token else { return Ok(wait.await) };
        let mut revocation = self.watch_revocation(token);
        let ended = async {
            loop {
                let pause = match self.time_left(Some(token)) {
                    Ok(left) => left.map_or(MAX_POLL_TIMEOUT, |left| left.min(CLOCK_CHECK_INTERVAL)),
                    Err(fault) => return fault,
                };
                revocation.changed_before(Instant::now() + pause).await;
            }
        };
        tokio::select! {
            biased;
            fault = ended => Err(fault),
            answer = wait => Ok(answer),
        }
    }

    /// Whether the access behind a `credential` lasts. A rotation does not end it, unless it stopped the token's work.
    pub(crate) fn has_access(&self, credential: &str, policy: &Policy) -> Result<bool> {
        let Ok(id) = credential.parse() else { return Ok(credential == self.admin_fingerprint()) };
        if self.time_left(Some(id)).is_ok() {
            return Ok(true);
        }
        Ok(!policy.stopped_tokens.contains(&id)
            && access_is_unbroken(&self.store.tokens().of_same_holder(id)?, id, self.world.now()))
    }
}
