//! Issuing and revoking the operator's kinds of token, and signing browsers in and out.

use std::{collections::BTreeSet, time::Duration};

use tokio::sync::OwnedMutexGuard;
use wardroom_core::{Fault, Result, policy::Policy, write::Write};
use wardroom_schema::{
    BotId, Refusal, TokenId, TurnId,
    runtime::{CutCause, Origin},
    token::{CreatedToken, Grant, IssuedToken, NewToken, RevokedToken, Token, TokenList, WorkCounts},
};
use wardroom_store::TokenKey;
use wardroom_tree::Tree;

use super::grants::{CheckedToken, check_new_token, person_of};
use crate::{
    access::{Caller, IdempotencyKey, Revocation},
    context::RuntimeContext,
    trees::{SweepScope, TreeActors},
    units::UnitRegistry,
};

const BROWSER_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);
/// A listing has no pages, and customers may have a great many tokens.
const MAX_LISTED_CUSTOMER_TOKENS: u32 = 1000;

/// A piece of live work that some token started or claimed.
enum LiveWork {
    Root,
    Wait,
    Unit,
    Turn(TurnId, BotId),
}

fn started_by(origin: &Origin, tokens: &BTreeSet<TokenId>) -> bool {
    origin.token_id.is_some_and(|id| tokens.contains(&id))
}

fn work_in(tree: &Tree, tokens: &BTreeSet<TokenId>) -> Vec<LiveWork> {
    let mut work = Vec::new();
    if started_by(&tree.origin, tokens) {
        work.extend((!tree.live.is_empty()).then_some(LiveWork::Root));
        work.extend(tree.open_waits().map(|_| LiveWork::Wait));
    }
    for node in tree.live.iter().map(|&n| tree.node(n)) {
        if let Some(n) = node.turn()
            && tree.turn(n).worker.is_some_and(|worker| tokens.contains(&worker))
        {
            work.push(LiveWork::Turn(TurnId { root: tree.id, n }, node.work.assignee.bot.clone()));
        }
    }
    work
}

/// The origins of the live units that a holder may have started, or none if they are temporarily unreadable. This also
/// ends those whose access has closed.
async fn survey_units(units: &UnitRegistry, holder: &Grant) -> Vec<Origin> {
    let person = person_of(holder);
    // An operator may add a unit to anyone's shipment.
    if person.is_none() && !holder.is_operator() {
        return Vec::new();
    }
    units.survey(person).await.into_iter().flatten().map(|(origin, _)| origin).collect()
}

fn count(work: &[LiveWork]) -> WorkCounts {
    let mut counts = WorkCounts::default();
    for piece in work {
        match piece {
            LiveWork::Root => counts.roots += 1,
            LiveWork::Wait => counts.waits += 1,
            LiveWork::Unit => counts.units += 1,
            LiveWork::Turn(..) => counts.turns += 1,
        }
    }
    counts
}

/// The service that issues and revokes tokens.
#[derive(Clone)]
pub struct TokenAdmin {
    pub(crate) context: RuntimeContext,
    pub(crate) actors: TreeActors,
    pub(crate) units: UnitRegistry,
}

impl TokenAdmin {
    pub async fn issue_token(
        &self,
        caller: &Caller,
        new: NewToken,
        idempotency_key: IdempotencyKey,
    ) -> Result<CreatedToken> {
        let token = idempotency_key.derive_token("token");
        if let Some(id) = idempotency_key.stored_answer()? {
            let Some(Token { grant, expires_at, .. }) = self.context.store().tokens().find(TokenKey::Id(id))? else {
                return Err(Refusal::invalid("the token of this Idempotency-Key has expired; send a new key").into());
            };
            let name = grant.name().ok_or(Fault::Bug)?.into();
            return Ok(CreatedToken { issued: IssuedToken { id, token }, name, expires_at });
        }
        let guard = self.lock_tokens().await;
        let CheckedToken { grant, name, expires_at } = check_new_token(&self.context, caller, new)?;
        let person = person_of(&grant).cloned();
        let (id, write) = self.context.tokens().mint_until(grant, &token, expires_at, None);
        // The answer is kept with a digest of the request, which has the name, so it must be erased with that person.
        let answer = match &person {
            Some(person) => idempotency_key.save_charged_answer(person, &id),
            None => idempotency_key.save_answer(&id),
        };
        let writes = [write].into_iter().chain(answer).collect();
        self.context.write_then(writes, async move { drop(guard) }).await?;
        Ok(CreatedToken { issued: IssuedToken { id, token }, name, expires_at })
    }

    /// The tokens of one name, or else all but customers' expired and older ones.
    pub fn list_tokens(&self, name: Option<&str>) -> Result<TokenList> {
        let store = self.context.store().tokens();
        let listed = match name {
            Some(name) => store.named(name)?,
            None => store.listed(self.context.world().now(), MAX_LISTED_CUSTOMER_TOKENS)?,
        };
        Ok(TokenList { tokens: listed.into_iter().map(|stored| stored.token).collect() })
    }

    /// Gives a browser a token of its own, which ends no later than `parent`. `None` is the admin token.
    pub async fn sign_in(&self, parent: Option<TokenId>, idempotency_key: IdempotencyKey) -> Result<IssuedToken> {
        let guard = self.lock_tokens().await;
        self.context.tokens().time_left(parent)?;
        let parent = parent.map(|id| self.token(id)).transpose()?;
        let grant = match parent.as_ref().map(|parent| &parent.grant) {
            None | Some(Grant::Operator { .. }) => Grant::Operator { name: "browser".into() },
            Some(person @ Grant::Person { bots: None, .. }) => person.clone(),
            Some(Grant::Person { .. }) => {
                return Err(Refusal::not_allowed("a customer's token does not sign in").into());
            }
            Some(_) => return Err(Refusal::not_allowed("only an operator's or a person's token signs in").into()),
        };
        let latest = self.context.world().now() + BROWSER_LIFETIME;
        let expires_at = parent.as_ref().and_then(|parent| parent.expires_at).map_or(latest, |at| at.min(latest));
        let signed_in_by =
            parent.map_or_else(|| self.context.tokens().admin_fingerprint(), |parent| parent.id.to_string());
        let token = idempotency_key.derive_token("token");
        let (id, write) = self.context.tokens().mint_until(grant, &token, Some(expires_at), Some(signed_in_by));
        self.context.write_then(vec![write], async move { drop(guard) }).await?;
        Ok(IssuedToken { id, token })
    }

    /// Revokes the calling browser's token, and ends no work.
    pub async fn sign_out(&self, caller: &Caller) -> Result<Token> {
        let guard = self.lock_tokens().await;
        let issued = caller.grant().map_or(Ok(Vec::new()), |grant| self.context.store().tokens().of_holder(grant))?;
        let own = issued.iter().find(|stored| stored.token.browser && Some(stored.token.id) == caller.token_id());
        let own = own.ok_or_else(|| {
            Refusal::not_allowed("only a browser's token signs out; revoke any other with DELETE /v1/tokens/{id}")
        })?;
        self.revoke(Revocation::of(&issued, own, false, self.context.world().now()), Vec::new(), guard).await?;
        self.token(own.token.id)
    }

    /// Signs out the browsers that an earlier admin token signed in.
    pub(crate) async fn sign_out_stale_browsers(&self) -> Result<()> {
        let guard = self.lock_tokens().await;
        let stale = Revocation::of_stale_browsers(
            &self.context.store().tokens().issued()?.readable,
            &self.context.tokens().admin_fingerprint(),
        );
        if stale.tokens.is_empty() { Ok(()) } else { self.revoke(stale, Vec::new(), guard).await }
    }

    /// As `revoke_token`, for the operator or for an issuer, which finds only its own customers' tokens.
    pub async fn revoke_token_as(&self, caller: &Caller, id: TokenId, stop_work: bool) -> Result<RevokedToken> {
        let is_own_customers =
            |grant| matches!(grant, Grant::Person { name, bots: Some(_), .. } if caller.may_erase(&name));
        if !caller.is_operator() && !is_own_customers(self.token(id)?.grant) {
            return Err(Fault::not_found("token"));
        }
        self.revoke_token(id, stop_work).await
    }

    /// Revokes a token, and the browsers' or customers' tokens that came from it. Their work ends with `stop_work`, or if it was the holder's last live token.
    pub async fn revoke_token(&self, id: TokenId, stop_work: bool) -> Result<RevokedToken> {
        let guard = self.lock_tokens().await;
        let issued = self.context.store().tokens().of_same_holder(id)?;
        let now = self.context.world().now();
        let target = issued.iter().find(|stored| stored.token.id == id).ok_or(Fault::not_found("token"))?;
        let mut revocation = Revocation::of(&issued, target, stop_work, now);
        if let Grant::Issuer { name, .. } = &target.token.grant {
            let name = name.clone();
            let customers = self.context.past_threads().run(move |store| store.tokens().under_issuer(&name));
            revocation.add_customers(&customers.await?);
        }

        // A worker keeps only the turns of the bots that its remaining tokens name, unless this one had already ended.
        let successors = issued
            .iter()
            .map(|stored| &stored.token)
            .filter(|other| other.id != id && other.is_live(now) && other.grant.has_same_holder(&target.token.grant));
        let successors: Vec<_> = successors.collect();
        let keeps = |bot: &BotId| {
            let names_bot = |other: &&Token| matches!(&other.grant, Grant::Worker { bots, .. } if bots.contains(bot));
            target.token.grant.is_operator() || !target.token.is_live(now) || successors.iter().any(names_bot)
        };
        let ends = |work: &LiveWork| revocation.stops_work || matches!(work, LiveWork::Turn(_, bot) if !keeps(bot));
        // A tree that is flooded, perhaps by this very token, must not keep it from being revoked.
        let work = self.work_of(&revocation.tokens, &revocation.holder).await;
        let (ended, continuing): (Vec<_>, Vec<_>) = work.into_iter().partition(ends);

        let counts = (count(&ended), count(&continuing));
        self.revoke(revocation, ended, guard).await?;
        Ok(RevokedToken { token: self.token(id)?, ended: counts.0, continuing: counts.1 })
    }

    fn token(&self, id: TokenId) -> Result<Token> {
        self.context.store().tokens().find(TokenKey::Id(id))?.ok_or(Fault::not_found("token"))
    }

    /// Locks token changes. Callers hand the guard to the commit, so that it lasts until then even if they are dropped.
    async fn lock_tokens(&self) -> OwnedMutexGuard<()> {
        self.context.tokens().change_lock.clone().lock_owned().await
    }

    /// The live work that these tokens started or claimed. Leaves out what is temporarily unreadable.
    async fn work_of(&self, tokens: &BTreeSet<TokenId>, holder: &Grant) -> Vec<LiveWork> {
        let sought = tokens.clone();
        let (mut work, _) =
            self.actors.survey_trees(SweepScope::Tokens(tokens.clone()), move |tree| work_in(tree, &sought)).await;
        let units = survey_units(&self.units, holder).await.into_iter();
        work.extend(units.filter(|origin| started_by(origin, tokens)).map(|_| LiveWork::Unit));
        work
    }

    async fn revoke(&self, revocation: Revocation, ended: Vec<LiveWork>, guard: OwnedMutexGuard<()>) -> Result<()> {
        let Revocation { holder, tokens, stops_work } = revocation;
        let at = self.context.world().now();
        let writes = tokens.iter().map(|&id| Write::RevokeToken { id, at, stops_work }).collect();
        let Self { context, actors, units } = self.clone();
        let enforce = async move {
            for &id in &tokens {
                context.tokens().mark_revoked(id);
            }
            if stops_work {
                context
                    .supervisor()
                    .change_policy(|old| Policy { stopped_tokens: &old.stopped_tokens | &tokens, ..old.clone() });
            }
            drop(guard);
            for work in ended {
                if let LiveWork::Turn(turn, _) = work {
                    actors.try_command(turn.root, move |tx| tx.cut(turn, CutCause::WorkerRevoked)).await.ok();
                }
            }
            if stops_work {
                actors.revalidate(SweepScope::Tokens(tokens)).await;
                // If this fails, each unit's driver notices within half a minute.
                survey_units(&units, &holder).await;
            }
        };
        self.context.write_then(writes, enforce).await
    }
}
