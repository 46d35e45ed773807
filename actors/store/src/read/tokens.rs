//! Reading tokens and idempotent answers.

use rusqlite::params;
use wardroom_core::{Result, write::IDEMPOTENCY_KEY_TTL_MILLIS};
use wardroom_schema::{Timestamp, TokenId, chain::Digest, token::Token};

use super::{Store, conversion_error, parse_column};

/// One part of the first answer to a request that carried an idempotency key.
pub struct IdempotentAnswer {
    pub fingerprint: Digest,
    pub salt: [u8; 32],
    pub answer: String,
}

/// An issued token, with what the API does not show of it.
pub struct StoredToken {
    pub token: Token,
    /// For a browser's token: another token's id, or a fingerprint of the admin token.
    pub signed_in_by: Option<String>,
}

const SELECT_TOKENS: &str = "SELECT id, grants, created_at, revoked_at, expires_at, signed_in_by FROM tokens";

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

fn readable(row: Option<TokenRow>) -> Option<Token> {
    Some(row?.inspect_err(DamagedToken::log).ok()?.token)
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

impl Store {
    pub fn token_by_hash(&self, hash: Digest) -> Result<Option<Token>> {
        self.query_first(&format!("{SELECT_TOKENS} WHERE hash = ?"), [hash.0], token_row).map(readable)
    }

    pub fn token(&self, id: TokenId) -> Result<Option<Token>> {
        self.query_first(&format!("{SELECT_TOKENS} WHERE id = ?"), [id.to_string()], token_row).map(readable)
    }

    /// The tokens that the operator issued, as opposed to rooms' tokens.
    pub fn issued_token_rows(&self) -> Result<Vec<TokenRow>> {
        self.query_all(&format!("{SELECT_TOKENS} WHERE room_id IS NULL ORDER BY id"), [], token_row)
    }

    /// The operator-issued tokens whose rows can be read.
    pub fn issued_tokens(&self) -> Result<Vec<StoredToken>> {
        Ok(self.issued_token_rows()?.into_iter().flatten().collect())
    }

    /// The tokens whose revocation also stopped their work.
    pub fn tokens_with_stopped_work(&self) -> Result<Vec<TokenId>> {
        let sql = "SELECT id FROM tokens WHERE room_id IS NULL AND work_stopped";
        Ok(self.query_all(sql, [], |row| Ok(parse_column(row, 0).ok()))?.into_iter().flatten().collect())
    }

    pub fn idempotent_answers(&self, key: Digest, now: Timestamp) -> Result<Vec<IdempotentAnswer>> {
        let sql = "SELECT fingerprint, salt, answer FROM idempotency WHERE key = ? AND at >= ? ORDER BY part";
        self.query_all(sql, params![key.0, now.0 - IDEMPOTENCY_KEY_TTL_MILLIS], |row| {
            Ok(IdempotentAnswer { fingerprint: Digest(row.get(0)?), salt: row.get(1)?, answer: row.get(2)? })
        })
    }
}
