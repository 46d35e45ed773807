//! Whose share a request counts against.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use actix_web::{HttpMessage, HttpRequest, web};
use wardroom_core::{Fault, lock};
use wardroom_runtime::{RuntimeContext, access::Caller};
use wardroom_schema::{Person, RoomId, token::Grant};

use super::{
    connections::ConnectionBudget,
    ledger::{Account, Ledger, TokenGroup, TokenHolder},
    shedding::{Sharer, Standing},
};

/// The cache is emptied when it reaches this many rooms.
const MAX_CACHED_OPENERS: usize = 50_000;

pub struct Sharers {
    ledger: Arc<Ledger>,
    budget: ConnectionBudget,
    openers: Mutex<HashMap<RoomId, Person>>,
}

/// Records who sent a request, for `Sharers::of`.
pub fn record_caller(request: &HttpRequest, caller: &Caller) {
    request.extensions_mut().insert(caller.clone());
}

impl Sharers {
    pub fn new(budget: ConnectionBudget) -> Self {
        Self { ledger: Arc::default(), budget, openers: Mutex::default() }
    }

    /// The sharer of a request that has been authorized.
    pub fn of(request: &HttpRequest, context: &RuntimeContext) -> Result<Sharer, Fault> {
        let sharers = request.app_data::<web::Data<Self>>().ok_or(Fault::Bug)?;
        let caller = request.extensions_mut().remove::<Caller>();
        let (token, group, standing) = match caller {
            None => (TokenHolder::Path(request.path().into()), TokenGroup::Anonymous, Standing::Anonymous),
            Some(Caller::Operator) => (TokenHolder::Admin, TokenGroup::Operator, Standing::Operator),
            Some(Caller::Turn(turn)) => (TokenHolder::Turn(turn), TokenGroup::Turns, Standing::Usual),
            Some(Caller::Stored { grant: Grant::Person { name, bots: Some(_), .. }, .. }) => {
                (TokenHolder::Customer(name.clone()), TokenGroup::Person(name), Standing::Usual)
            }
            Some(Caller::Stored { id, grant }) => {
                let (group, standing) = sharers.group_of(grant, context);
                (TokenHolder::Stored(id), group, standing)
            }
            Some(Caller::Engines) => return Err(Fault::Bug),
        };
        Ok(Sharer { account: Account::new(sharers.ledger.clone(), token, group), standing, budget: sharers.budget })
    }

    fn group_of(&self, grant: Grant, context: &RuntimeContext) -> (TokenGroup, Standing) {
        let rooms_of = |room| TokenGroup::RoomsOf(self.opener(room, context));
        match grant {
            Grant::Operator { .. } => (TokenGroup::Operator, Standing::Operator),
            Grant::Person { name: person, .. } | Grant::Runtime { person, .. } => {
                (TokenGroup::Person(person), Standing::Usual)
            }
            Grant::Worker { name, .. } => (TokenGroup::Worker(name), Standing::Usual),
            Grant::Issuer { name, .. } => (TokenGroup::Issuer(name), Standing::Usual),
            Grant::Watcher { room_id } => (rooms_of(room_id), Standing::Crowd),
            Grant::Seat { room_id, .. } | Grant::Invite { room_id } | Grant::Device { room_id, .. } => {
                (rooms_of(room_id), Standing::Usual)
            }
        }
    }

    /// A room that cannot be read counts as the operator's. Its route reports the fault.
    fn opener(&self, room: RoomId, context: &RuntimeContext) -> Person {
        if let Some(opener) = lock(&self.openers).get(&room) {
            return opener.clone();
        }
        let Ok(Some(listed)) = context.store().rooms().get(room) else { return Person::operator() };
        let mut openers = lock(&self.openers);
        if openers.len() >= MAX_CACHED_OPENERS {
            openers.clear();
        }
        openers.insert(room, listed.person.clone());
        listed.person
    }
}
