//! Reading tokens.

use rusqlite::params;
use wardroom_core::Result;
use wardroom_schema::{
    Timestamp, TokenId,
    chain::Digest,
    token::{Grant, Token},
};

use super::pool::Readers;
use crate::sql::{conversion_error, parse_column};

const TOKEN_COLUMNS: &str = "id, grants, created_at, revoked_at, expires_at, signed_in_by";
/// The expression of the index `tokens_by_holder`.
pub(super) const HOLDER_NAME: &str = "CASE WHEN NOT json_valid(grants) THEN NULL
    WHEN json_extract(grants, '$.kind') = 'operator' THEN '' ELSE json_extract(grants, '$.name') END";
/// The condition of the index `customer_tokens_by_expiry`.
const IS_CUSTOMERS: &str = "CASE WHEN json_valid(grants)
    THEN json_extract(grants, '$.kind') = 'person' AND json_extract(grants, '$.bots') IS NOT NULL ELSE 0 END";

/// What a token is looked up by.
pub enum TokenKey {
    Id(TokenId),
    /// The hash of the token's secret.
    Hash(Digest),
}

/// An issued token, with what the API does not show of it.
pub struct StoredToken {
    pub token: Token,
    /// For a browser's token: another token's id, or a fingerprint of the admin token.
    pub signed_in_by: Option<String>,
}

/// The tokens that the operator issued, as opposed to rooms' tokens, in the order of their ids.
#[derive(Default)]
pub struct IssuedTokens {
    pub readable: Vec<StoredToken>,
    pub damaged: Vec<DamagedToken>,
    /// The tokens, readable or not, whose revocation also stopped their work.
    pub with_stopped_work: Vec<TokenId>,
}

/// A row of `tokens` that cannot be read. Its token is refused, and no other.
pub struct DamagedToken {
    pub id: String,
    why: rusqlite::Error,
}

impl DamagedToken {
    pub fn log(&self) {
        tracing::error!(id = self.id, why = %self.why, "this row of `tokens` cannot be read, so its token is refused");
    }
}

type TokenRow = Result<StoredToken, DamagedToken>;

fn token_row(row: &rusqlite::Row) -> rusqlite::Result<TokenRow> {
    let id = String::from_utf8_lossy(row.get_ref(0)?.as_bytes()?);
    let stored = token(row).and_then(|token| Ok(StoredToken { token, signed_in_by: row.get(5)? }));
    Ok(stored.map_err(|why| DamagedToken { id: id.into(), why }))
}

fn token(row: &rusqlite::Row) -> rusqlite::Result<Token> {
    Ok(Token {
        id: parse_column(row, 0)?,
        grant: serde_json::from_str(row.get_ref(1)?.as_str()?).map_err(|error| conversion_error(1, error))?,
        created_at: Timestamp(row.get(2)?),
        revoked_at: row.get::<_, Option<i64>>(3)?.map(Timestamp),
        expires_at: row.get::<_, Option<i64>>(4)?.map(Timestamp),
        browser: row.get::<_, Option<String>>(5)?.is_some(),
    })
}

/// The stored tokens.
pub struct TokenStore<'a>(pub(super) &'a Readers);

impl TokenStore<'_> {
    /// A token, unless it is unknown or its row cannot be read.
    pub fn find(&self, key: TokenKey) -> Result<Option<Token>> {
        let select = |column| format!("SELECT {TOKEN_COLUMNS} FROM tokens WHERE {column} = ?");
        let row = match key {
            TokenKey::Id(id) => self.0.query_first(&select("id"), [id.to_string()], token_row)?,
            TokenKey::Hash(hash) => self.0.query_first(&select("hash"), [hash.0], token_row)?,
        };
        Ok(row.and_then(|row| row.inspect_err(DamagedToken::log).ok()).map(|stored| stored.token))
    }

    /// The readable tokens that were issued to a grant's holder, browsers' included, in the order of their ids.
    pub fn of_holder(&self, grant: &Grant) -> Result<Vec<StoredToken>> {
        let Some(name) = (if grant.is_operator() { Some("") } else { grant.name() }) else { return Ok(Vec::new()) };
        Ok(self.named(name)?.into_iter().filter(|stored| stored.token.grant.has_same_holder(grant)).collect())
    }

    /// The readable tokens of any kind but an operator's that have this name, in the order of their ids.
    pub fn named(&self, name: &str) -> Result<Vec<StoredToken>> {
        let sql = format!(
            "SELECT {TOKEN_COLUMNS} FROM tokens INDEXED BY tokens_by_holder
             WHERE room_id IS NULL AND {HOLDER_NAME} = ? ORDER BY id"
        );
        Ok(self.0.query_all(&sql, [name], token_row)?.into_iter().flatten().collect())
    }

    /// The tokens that a listing shows: all but customers', and the `max_customers` live ones of theirs that expire last.
    pub fn listed(&self, now: Timestamp, max_customers: u32) -> Result<Vec<StoredToken>> {
        let sql = format!(
            "SELECT {TOKEN_COLUMNS} FROM tokens WHERE room_id IS NULL AND NOT ({IS_CUSTOMERS})
             UNION ALL SELECT * FROM (
                 SELECT {TOKEN_COLUMNS} FROM tokens INDEXED BY customer_tokens_by_expiry
                 WHERE {IS_CUSTOMERS} AND expires_at > ? ORDER BY expires_at DESC LIMIT ?
             ) ORDER BY id"
        );
        Ok(self.0.query_all(&sql, params![now.0, max_customers], token_row)?.into_iter().flatten().collect())
    }

    /// How many tokens of this name are neither revoked nor expired, among those that have an expiry.
    pub fn count_expiring(&self, name: &str, now: Timestamp) -> Result<usize> {
        let sql = format!(
            "SELECT count(*) FROM tokens INDEXED BY tokens_by_holder
             WHERE room_id IS NULL AND {HOLDER_NAME} = ? AND expires_at > ? AND revoked_at IS NULL"
        );
        let count: Option<u32> = self.0.query_first(&sql, params![name, now.0], |row| row.get(0))?;
        Ok(count.unwrap_or(0) as usize)
    }

    /// The tokens whose names begin `ISSUER/`.
    pub fn under_issuer(&self, issuer: &str) -> Result<Vec<StoredToken>> {
        let sql = format!(
            "SELECT {TOKEN_COLUMNS} FROM tokens INDEXED BY tokens_by_holder
             WHERE room_id IS NULL AND {HOLDER_NAME} >= ?1 || '/' AND {HOLDER_NAME} < ?1 || '0'"
        );
        Ok(self.0.query_all(&sql, [issuer], token_row)?.into_iter().flatten().collect())
    }

    /// A name that begins `ISSUER/` and has a token, a runtime that acts for it, or stored work, if there is one.
    pub fn name_under_issuer(&self, issuer: &str) -> Result<Option<String>> {
        // In ASCII, 0 follows the slash.
        let sql = "SELECT name FROM (
                SELECT person AS name FROM stored_bytes
                UNION ALL SELECT CASE WHEN NOT json_valid(grants) THEN NULL
                    WHEN grants ->> 'kind' = 'person' THEN grants ->> 'name' ELSE grants ->> 'person' END
                FROM tokens WHERE room_id IS NULL
            ) WHERE name >= ?1 || '/' AND name < ?1 || '0' LIMIT 1";
        self.0.query_first(sql, [issuer], |row| row.get(0))
    }

    /// The customers' tokens that have expired by `now`.
    pub fn expired_customers(&self, now: Timestamp) -> Result<Vec<TokenId>> {
        let sql = format!(
            "SELECT id FROM tokens INDEXED BY customer_tokens_by_expiry WHERE {IS_CUSTOMERS} AND expires_at <= ?"
        );
        let ids = self.0.query_all(&sql, [now.0], |row| Ok(parse_column(row, 0).ok()))?;
        Ok(ids.into_iter().flatten().collect())
    }

    /// As `of_holder`, for the holder of a token. There are none if the token is unknown.
    pub fn of_same_holder(&self, id: TokenId) -> Result<Vec<StoredToken>> {
        self.find(TokenKey::Id(id))?.map_or(Ok(Vec::new()), |token| self.of_holder(&token.grant))
    }

    /// Every issued token. A request that concerns one holder uses `of_holder`.
    pub fn issued(&self) -> Result<IssuedTokens> {
        let sql = format!("SELECT {TOKEN_COLUMNS}, work_stopped IS TRUE FROM tokens WHERE room_id IS NULL ORDER BY id");
        let mut issued = IssuedTokens::default();
        self.0.query_all(&sql, [], |row| {
            match token_row(row)? {
                Ok(stored) => issued.readable.push(stored),
                Err(damaged) => issued.damaged.push(damaged),
            }
            if row.get(6)? {
                issued.with_stopped_work.extend(parse_column::<TokenId>(row, 0).ok());
            }
            Ok(())
        })?;
        Ok(issued)
    }
}
