//! Counts what each token holds of the server, what its group holds, and what everyone does. `shedding` sets the limits.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::{Arc, Mutex},
};

use tokio::sync::Semaphore;
use wardroom_core::lock;
use wardroom_schema::{Person, Text, TokenId, TurnId};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum TokenHolder {
    /// The holder of the operator's own token.
    Admin,
    Stored(TokenId),
    /// All of a customer's tokens, since each load of a page may give them another.
    Customer(Person),
    Turn(TurnId),
    /// Requests that take no token count by their path, so that one webhook crowds out no other.
    Path(Text),
}

/// Tokens that are limited together, since whoever has one can get more.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum TokenGroup {
    Operator,
    /// A person's tokens, and those of the runtimes that act for them.
    Person(Person),
    /// The tokens of the rooms that a person opened. They stand apart, so that guests cannot lock out their host.
    RoomsOf(Person),
    Worker(Text),
    /// An issuer's own tokens. Each of its customers is a person apart, so that none can lock out the others.
    Issuer(Text),
    Turns,
    Anonymous,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Counted {
    /// Connections with a long poll or a feed.
    WaitingConnections,
    /// Connections with any other request.
    WorkingConnections,
    Reads,
    Writes,
    BodyBytes,
    AnonymousBodyBytes,
    AnswerBytes,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum LedgerScope {
    Token(TokenHolder),
    Group(TokenGroup),
    Everyone,
}

#[derive(Default)]
pub struct Ledger(Mutex<LedgerEntries>);

#[derive(Default)]
struct LedgerEntries {
    /// No count is 0, so only those with a request under way take memory.
    counts: HashMap<(LedgerScope, Counted), usize>,
    /// Kept for as long as the token's count of `Reads`.
    read_slots: HashMap<LedgerScope, Arc<Semaphore>>,
}

/// One token's entries in the ledger.
#[derive(Clone)]
pub struct Account {
    ledger: Arc<Ledger>,
    scopes: Arc<[LedgerScope; 3]>,
}

/// How much of one thing is held.
pub struct Holdings {
    pub by_token: usize,
    pub by_group: usize,
    pub by_everyone: usize,
}

/// Looks up holdings while the ledger is locked.
pub type HoldingsOf<'a> = &'a dyn Fn(Counted) -> Holdings;

impl Account {
    pub fn new(ledger: Arc<Ledger>, token: TokenHolder, group: TokenGroup) -> Self {
        let scopes = [LedgerScope::Token(token), LedgerScope::Group(group), LedgerScope::Everyone];
        Self { ledger, scopes: Arc::new(scopes) }
    }

    /// A lease of nothing yet.
    pub fn lease(&self, counted: Counted) -> LedgerLease {
        LedgerLease { account: self.clone(), counted, amount: 0 }
    }

    pub fn holdings(&self, counted: Counted) -> Holdings {
        self.holdings_in(&lock(&self.ledger.0), counted)
    }

    /// The semaphore that this token's reads share. Call it while holding a lease of `Reads`.
    pub fn read_slots(&self, slots: usize) -> Arc<Semaphore> {
        let mut entries = lock(&self.ledger.0);
        entries.read_slots.entry(self.scopes[0].clone()).or_insert_with(|| Arc::new(Semaphore::new(slots))).clone()
    }

    fn holdings_in(&self, entries: &LedgerEntries, counted: Counted) -> Holdings {
        let count = |scope: &LedgerScope| entries.counts.get(&(scope.clone(), counted)).copied().unwrap_or(0);
        let [by_token, by_group, by_everyone] = self.scopes.each_ref().map(count);
        Holdings { by_token, by_group, by_everyone }
    }
}

/// An amount that is given back when this is dropped.
pub struct LedgerLease {
    account: Account,
    counted: Counted,
    amount: usize,
}

impl LedgerLease {
    pub fn amount(&self) -> usize {
        self.amount
    }

    /// Takes `more`, if `check` passes on what is held without it.
    pub fn grow<E>(&mut self, more: usize, check: impl FnOnce(HoldingsOf) -> Result<(), E>) -> Result<(), E> {
        if more == 0 {
            return Ok(());
        }
        let mut entries = lock(&self.account.ledger.0);
        check(&|counted| self.account.holdings_in(&entries, counted))?;
        for scope in &*self.account.scopes {
            *entries.counts.entry((scope.clone(), self.counted)).or_default() += more;
        }
        self.amount += more;
        Ok(())
    }
}

impl Drop for LedgerLease {
    fn drop(&mut self) {
        if self.amount == 0 {
            return;
        }
        let mut entries = lock(&self.account.ledger.0);
        for scope in &*self.account.scopes {
            let Entry::Occupied(mut count) = entries.counts.entry((scope.clone(), self.counted)) else { continue };
            *count.get_mut() -= self.amount;
            if *count.get() == 0 {
                count.remove();
                if self.counted == Counted::Reads {
                    entries.read_slots.remove(scope);
                }
            }
        }
    }
}
