//! Which tokens and work a revocation ends. Access belongs to a holder, who may have several tokens.

use std::collections::BTreeSet;

use wardroom_schema::{
    Timestamp, TokenId,
    token::{Grant, Token},
};
use wardroom_store::StoredToken;

#[derive(Debug, PartialEq)]
pub struct Revocation {
    /// A grant of the holder, whose tokens these all are.
    pub holder: Grant,
    /// The tokens that stop working.
    pub tokens: BTreeSet<TokenId>,
    /// Whether the work of all these tokens ends too.
    pub stops_work: bool,
}

impl Revocation {
    /// Revokes `target` and its browsers. If that leaves its holder with no live token, it closes the holder's access:
    /// the work of their earlier tokens ends too.
    pub fn of(issued: &[StoredToken], target: &StoredToken, stop_work: bool, now: Timestamp) -> Self {
        let token = &target.token;
        let family = with_browsers(issued, [token.id].into());
        let held = || issued.iter().map(|other| &other.token).filter(|other| other.grant.has_same_holder(&token.grant));
        let has_successor = held().any(|other| !family.contains(&other.id) && other.is_live(now));
        // The operator always has the admin token. Revoking a token that has already ended takes no access away.
        let keeps_access = has_successor || token.grant.is_operator() || token.browser || !token.is_live(now);
        let holder = token.grant.clone();
        if keeps_access {
            Self { holder, tokens: family, stops_work: stop_work }
        } else {
            Self { holder, tokens: held().map(|other| other.id).collect(), stops_work: true }
        }
    }

    /// Adds the customers' tokens that these tokens of an issuer issued.
    pub fn add_customers(&mut self, customers: &[StoredToken]) {
        for StoredToken { token, .. } in customers {
            if matches!(token.grant, Grant::Person { issued_by: Some(by), .. } if self.tokens.contains(&by)) {
                self.tokens.insert(token.id);
            }
        }
    }

    /// Signs out the browsers whose admin token has been replaced. `admin` is the fingerprint of the present one.
    pub fn of_stale_browsers(issued: &[StoredToken], admin: &str) -> Self {
        let is_former_admin = |parent: &str| parent != admin && parent.parse::<TokenId>().is_err();
        let stale = issued.iter().filter(|stored| {
            stored.token.revoked_at.is_none() && stored.signed_in_by.as_deref().is_some_and(is_former_admin)
        });
        let holder = Grant::Operator { name: "browser".into() };
        Self { holder, tokens: with_browsers(issued, stale.map(|stored| stored.token.id).collect()), stops_work: false }
    }
}

/// Whether the access that the token `id` gave has lasted until `now`, through any rotations.
pub fn access_is_unbroken(issued: &[StoredToken], id: TokenId, now: Timestamp) -> bool {
    let find = |id| issued.iter().find(|stored| stored.token.id == id);
    let Some(StoredToken { token, signed_in_by }) = find(id) else { return false };
    let end = |token: &Token| token.revoked_at.into_iter().chain(token.expires_at).min().unwrap_or(Timestamp(i64::MAX));
    if let Some(parent) = signed_in_by {
        // A browser's token is never rotated. If it was revoked with the token that signed it in, it follows that one's
        // rotations.
        let parent = parent.parse().ok().and_then(find).map(|parent| &parent.token);
        let went_with = parent.filter(|parent| parent.revoked_at == token.revoked_at);
        return token.expires_at.is_none_or(|at| at > now)
            && (token.revoked_at.is_none()
                || went_with.is_some_and(|parent| access_is_unbroken(issued, parent.id, now)));
    }
    // Tokens are in the order of their issue. One that was issued after a gap renews nothing.
    let namesakes =
        issued.iter().map(|other| &other.token).filter(|other| other.grant == token.grant && !other.browser);
    namesakes.fold(end(token), |until, next| if next.created_at <= until { until.max(end(next)) } else { until }) > now
}

/// Adds the browsers that these tokens signed in, and those that the browsers signed in.
fn with_browsers(issued: &[StoredToken], mut tokens: BTreeSet<TokenId>) -> BTreeSet<TokenId> {
    loop {
        let before = tokens.len();
        for stored in issued {
            let parent = stored.signed_in_by.as_ref().and_then(|parent| parent.parse().ok());
            if parent.is_some_and(|parent| tokens.contains(&parent)) {
                tokens.insert(stored.token.id);
            }
        }
        if tokens.len() == before {
            return tokens;
        }
    }
}
