//! Checking a request for a token: what it grants, to whom, and until when.

use std::time::Duration;

use wardroom_core::{Result, policy::is_plain_name, text::clean_name};
use wardroom_schema::{
    BotId, Person, Refusal, Text, Timestamp,
    time::Period,
    token::{Grant, NewToken, TokenKind},
};

use crate::{access::Caller, context::RuntimeContext};

const DEFAULT_CUSTOMER_LIFETIME: Duration = Duration::from_secs(3600);
/// An issuer gives no longer, since a customer's token is kept in a browser.
const MAX_CUSTOMER_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// The length of the longest e-mail address.
const MAX_CUSTOMER_ID_BYTES: usize = 254;
/// Keeps one customer who reloads a page from using up the server's tokens.
const MAX_LIVE_TOKENS_PER_CUSTOMER: usize = 1000;
/// Each token is held in memory until it has been deleted and forgotten.
const MAX_REMEMBERED_TOKENS: usize = 2_000_000;

/// A token that may be issued.
pub(super) struct CheckedToken {
    pub grant: Grant,
    pub name: Text,
    pub expires_at: Option<Timestamp>,
}

/// Call this with the tokens locked, so that no other token takes the name meanwhile.
pub(super) fn check_new_token(context: &RuntimeContext, caller: &Caller, new: NewToken) -> Result<CheckedToken> {
    if new.person.is_some() && new.kind != TokenKind::Runtime {
        return Err(Refusal::invalid("only a runtime's token names a person").into());
    }
    if matches!(new.kind, TokenKind::Person | TokenKind::Issuer) && new.bots.as_ref().is_some_and(Vec::is_empty) {
        return Err(Refusal::invalid("bots is empty; name the bots with which a customer may chat").into());
    }
    let checked = match caller.grant() {
        Some(Grant::Issuer { name, bots }) => from_issuer(context, caller, name, bots, new)?,
        _ if caller.is_operator() => from_operator(context, new)?,
        _ => return Err(Refusal::not_allowed("only the operator and issuers issue tokens").into()),
    };
    if let Some(person) = person_of(&checked.grant) {
        context.check_not_erased(person, None)?;
    }
    if checked.grant.is_customer() {
        check_room_for_customer(context, &checked.name)?;
    }
    Ok(checked)
}

/// The person whose work a token of this grant begins, and with whom it is erased.
pub(super) fn person_of(grant: &Grant) -> Option<&Person> {
    if let Grant::Person { name: person, .. } | Grant::Runtime { person, .. } = grant { Some(person) } else { None }
}

fn from_issuer(
    context: &RuntimeContext,
    caller: &Caller,
    issuer: &str,
    allowed: &[BotId],
    NewToken { kind, name, bots, expires_in, .. }: NewToken,
) -> Result<CheckedToken> {
    if kind != TokenKind::Person {
        return Err(Refusal::not_allowed("an issuer issues only customers' tokens, whose kind is person").into());
    }
    let bots = bots.unwrap_or_else(|| allowed.to_vec());
    if !bots.iter().all(|bot| allowed.contains(bot)) {
        return Err(Refusal::not_allowed(format!("this issuer's bots are: {}", allowed.join(", "))).into());
    }
    let lifetime = expires_in.map_or(DEFAULT_CUSTOMER_LIFETIME, |period| period.0);
    if lifetime > MAX_CUSTOMER_LIFETIME {
        let longest = Period(MAX_CUSTOMER_LIFETIME);
        return Err(Refusal::invalid(format!("an issuer's tokens last {longest} at most; lower expires_in")).into());
    }
    let now = context.world().now();
    // This also fails if the issuer was revoked while its request waited for the lock.
    let issuer_lifetime = context.tokens().time_left(caller.token_id())?;
    let expires_at = now + issuer_lifetime.map_or(lifetime, |left| left.min(lifetime));
    let name = customer_name(issuer, &name)?;
    let bots = Some(allowed.iter().filter(|bot| bots.contains(bot)).cloned().collect());
    let grant = Grant::Person { name: Person::from(&*name), bots, issued_by: caller.token_id() };
    Ok(CheckedToken { grant, name, expires_at: Some(expires_at) })
}

/// An id is never trimmed, normalized or stripped of a prefix, since two customers might then get one name.
fn customer_name(issuer: &str, id: &str) -> Result<Text, Refusal> {
    if !(1..=MAX_CUSTOMER_ID_BYTES).contains(&id.len()) || id.trim() != id || id.chars().any(char::is_control) {
        return Err(Refusal::invalid(format!(
            "a customer's name is 1 to {MAX_CUSTOMER_ID_BYTES} bytes on one line, with no space at either end"
        )));
    }
    if Person::from(id).issuer() == Some(issuer) {
        return Err(Refusal::invalid(format!("give the customer's name without \"{issuer}/\", which the server adds")));
    }
    Ok(format!("{issuer}/{id}").into())
}

fn from_operator(
    context: &RuntimeContext,
    NewToken { kind, name, bots, person, expires_in }: NewToken,
) -> Result<CheckedToken> {
    let name = Text::from(clean_name(&name)?);
    let invalid = |why: &str| Err(Refusal::invalid(why).into());
    let grant = match (kind, bots.filter(|bots| !bots.is_empty())) {
        (TokenKind::Worker, Some(bots)) => Grant::Worker { name: name.clone(), bots },
        (TokenKind::Worker, None) => return invalid("a worker's token names the bots whose turns it may take"),
        (TokenKind::Issuer, Some(bots)) => {
            check_bots_exist(context, &bots)?;
            check_issuer_name(context, &name)?;
            Grant::Issuer { name: name.clone(), bots }
        }
        (TokenKind::Issuer, None) => return invalid("an issuer's token names the bots for its customers"),
        (TokenKind::Person, bots) => {
            let name = Person::from(&*name);
            if name.is_operator() {
                return invalid("\"operator\" is the name under which the operator works; choose another");
            }
            match &bots {
                Some(bots) => check_bots_exist(context, bots)?,
                None => check_staff_name(context, &name)?,
            }
            Grant::Person { name, bots, issued_by: None }
        }
        (_, Some(_)) => return invalid("only a worker's, a customer's or an issuer's token names bots"),
        (TokenKind::Operator, None) => Grant::Operator { name: name.clone() },
        (TokenKind::Runtime, None) => {
            let person = person.map_or(Ok(Person::operator()), |person| clean_name(&person).map(Person::from))?;
            check_staff_name(context, &person)?;
            Grant::Runtime { name: name.clone(), person }
        }
        (TokenKind::Turn | TokenKind::Seat | TokenKind::Watcher | TokenKind::Invite | TokenKind::Device, None) => {
            return invalid(
                "a token's kind is operator, person, worker, runtime or issuer; turns and rooms issue their own",
            );
        }
    };
    let lifetime = expires_in.map(|period| period.0).or(grant.is_customer().then_some(DEFAULT_CUSTOMER_LIFETIME));
    Ok(CheckedToken { grant, name, expires_at: lifetime.map(|lifetime| context.world().now() + lifetime) })
}

fn check_bots_exist(context: &RuntimeContext, bots: &[BotId]) -> Result<()> {
    let policy = context.policy();
    Ok(bots.iter().try_for_each(|bot| policy.bot(bot).map(drop))?)
}

/// Whether an issuer ever had this name. Its customers' work outlasts its tokens.
fn is_issuer(context: &RuntimeContext, name: &str) -> Result<bool> {
    Ok(context.store().tokens().named(name)?.iter().any(|stored| stored.token.grant.kind() == TokenKind::Issuer))
}

fn check_staff_name(context: &RuntimeContext, name: &Person) -> Result<()> {
    match name.issuer() {
        Some(issuer) if is_issuer(context, issuer)? => {
            Err(Refusal::invalid(format!("names that begin \"{issuer}/\" are that issuer's customers'")).into())
        }
        Some(_) | None => Ok(()),
    }
}

/// Any person's name may have a slash, so a new issuer could otherwise issue a token for someone who is already here.
fn check_issuer_name(context: &RuntimeContext, name: &str) -> Result<()> {
    if !is_plain_name(name) {
        return Err(Refusal::invalid("an issuer's name is 1 to 64 bytes of letters, digits, - and _").into());
    }
    if !is_issuer(context, name)?
        && let Some(person) = context.store().tokens().name_under_issuer(name)?
    {
        let why = format!("{person:?} would become this issuer's customer; choose another name for the issuer");
        return Err(Refusal::invalid(why).into());
    }
    Ok(())
}

fn check_room_for_customer(context: &RuntimeContext, name: &str) -> Result<()> {
    if context.tokens().remembered() >= MAX_REMEMBERED_TOKENS {
        return Err(Refusal::TooManyTokens { whose: "the server", limit: MAX_REMEMBERED_TOKENS }.into());
    }
    if context.store().tokens().count_expiring(name, context.world().now())? >= MAX_LIVE_TOKENS_PER_CUSTOMER {
        return Err(Refusal::TooManyTokens { whose: "one person", limit: MAX_LIVE_TOKENS_PER_CUSTOMER }.into());
    }
    Ok(())
}
