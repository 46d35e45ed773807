//! Issuing and revoking the operator's kinds of token.

use tokio::time::Instant;
use wardroom_schema::{
    Person, Refusal, TokenId,
    runtime::CutCause,
    token::{Grant, IssuedToken, NewToken, Token, TokenKind, TokenList},
};

use super::{LONGEST_WAIT, Runtime};
use crate::{
    Fault, Result,
    access::{Once, clean_name},
    journal::Write,
    lock,
    policy::Policy,
};

fn grant(NewToken { kind, name, bots, person }: NewToken) -> Result<Grant, Refusal> {
    let name = clean_name(&name)?;
    if person.is_some() && kind != TokenKind::Runtime {
        return Err(Refusal::invalid("only a runtime's token names a person"));
    }
    match (kind, bots.filter(|bots| !bots.is_empty())) {
        (TokenKind::Worker, Some(bots)) => Ok(Grant::Worker { name: name.into(), bots }),
        (TokenKind::Worker, None) => Err(Refusal::invalid("a worker's token names the bots whose turns it may take")),
        (_, Some(_)) => Err(Refusal::invalid("only a worker's token names bots")),
        (TokenKind::Operator, None) => Ok(Grant::Operator { name: name.into() }),
        (TokenKind::Person, None) if Person::from(&*name).is_operator() => {
            Err(Refusal::invalid("\"operator\" is the name under which the operator works; choose another"))
        }
        (TokenKind::Person, None) => Ok(Grant::Person { name: name.into() }),
        (TokenKind::Runtime, None) => {
            let person = person.map_or(Ok(Person::operator()), |person| clean_name(&person).map(Into::into))?;
            Ok(Grant::Runtime { name: name.into(), person })
        }
        (TokenKind::Turn | TokenKind::Seat | TokenKind::Watcher | TokenKind::Invite | TokenKind::Device, None) => Err(
            Refusal::invalid("a token's kind is operator, person, worker or runtime; turns and rooms issue their own"),
        ),
    }
}

impl Runtime {
    pub async fn issue_token(&self, new: NewToken, once: Once) -> Result<IssuedToken> {
        let token = once.secret("token");
        if let Some(id) = once.kept()? {
            return Ok(IssuedToken { id, token });
        }
        let (id, write) = self.tokens().mint(grant(new)?, &token);
        self.journal().write([write].into_iter().chain(once.keep(&id)).collect()).await?;
        Ok(IssuedToken { id, token })
    }

    pub fn list_tokens(&self) -> Result<TokenList> {
        Ok(TokenList { tokens: self.store().issued_tokens()? })
    }

    /// Ends the work that the token started, and cuts the turns that it claimed.
    pub async fn revoke_token(&self, id: TokenId) -> Result<Token> {
        let token =
            || self.store().token(id)?.filter(|token| token.grant.room().is_none()).ok_or(Fault::not_found("token"));
        token()?;
        let revoke = vec![Write::Revoke { id, at: self.world().now() }];
        self.write_then(revoke, move |runtime| async move { runtime.enforce_revocation(id).await }).await?;
        token()
    }

    /// Runs `wait` for as long as `token` stands. A revocation comes before anything that it causes, such as the end of
    /// the work that is waited for.
    pub async fn unless_revoked<T>(&self, token: Option<TokenId>, wait: impl Future<Output = T>) -> Result<T> {
        let Some(token) = token else { return Ok(wait.await) };
        let mut forgotten = self.tokens().watch(token);
        let revoked = async {
            while !self.policy().revoked.contains(&token) {
                forgotten.changed_before(Instant::now() + LONGEST_WAIT).await;
            }
        };
        tokio::select! {
            biased;
            () = revoked => Err(Fault::Revoked),
            answer = wait => Ok(answer),
        }
    }

    async fn enforce_revocation(&self, id: TokenId) {
        self.hub()
            .change_policy(|old| Policy { revoked: old.revoked.iter().copied().chain([id]).collect(), ..old.clone() });
        self.tokens().forget(id);
        lock(&self.hub().claimants).retain(|_, claimant| claimant.worker != Some(id));
        let turns = self.hub().board().turns_of(id);
        for turn in turns {
            self.attempt(turn.root, move |rules| rules.cut(turn, CutCause::WorkerRevoked)).await.ok();
        }
        self.revalidate().await;
    }
}
