//! Making room for a new connection on a full server, by closing the one that has been spare the longest.
//!
//! A connection is spare unless a request with a valid token is under way on it. So those that are silent, idle, refused
//! or anonymous can keep nobody out.

use std::{
    cell::Cell,
    collections::BTreeMap,
    rc::Rc,
    sync::{Arc, Mutex},
};

use futures_util::{
    FutureExt,
    future::{AbortHandle, Abortable},
};
use wardroom_core::lock;

tokio::task_local! {
    /// actix runs a connection's requests in that connection's task.
    static CONNECTION: Rc<OpenConnection>;
}

pub struct OpenConnections {
    max_open: usize,
    table: Mutex<ConnectionTable>,
}

#[derive(Default)]
struct ConnectionTable {
    /// The connections that are open and have not been told to close.
    open: usize,
    /// Oldest first.
    spare: BTreeMap<u64, AbortHandle>,
    counter: u64,
}

impl OpenConnections {
    pub fn new(max_open: usize) -> Arc<Self> {
        Arc::new(Self { max_open, table: Mutex::default() })
    }

    /// Runs a connection until it ends or is evicted.
    pub fn serve<E, F: Future<Output = Result<(), E>>>(
        self: &Arc<Self>,
        serving: F,
    ) -> impl Future<Output = Result<(), E>> + use<E, F> {
        let (evict, eviction) = AbortHandle::new_pair();
        lock(&self.table).open += 1;
        let connection = OpenConnection { all: self.clone(), evict, spare_key: Cell::new(None), uses: Cell::new(0) };
        connection.mark_spare();
        Abortable::new(CONNECTION.scope(Rc::new(connection), serving), eviction).map(|ended| ended.unwrap_or(Ok(())))
    }
}

struct OpenConnection {
    all: Arc<OpenConnections>,
    evict: AbortHandle,
    spare_key: Cell<Option<u64>>,
    /// How many `ConnectionInUse` it has.
    uses: Cell<u32>,
}

impl OpenConnection {
    fn unlist(&self, table: &mut ConnectionTable) {
        if let Some(key) = self.spare_key.take() {
            table.spare.remove(&key);
        }
    }

    /// Makes this the newest spare connection, and evicts older ones while too many are open.
    fn mark_spare(&self) {
        let mut table = lock(&self.all.table);
        if self.evict.is_aborted() {
            return;
        }
        self.unlist(&mut table);
        while table.open > self.all.max_open
            && let Some((_, oldest)) = table.spare.pop_first()
        {
            oldest.abort();
            table.open -= 1;
        }
        table.counter += 1;
        let key = table.counter;
        table.spare.insert(key, self.evict.clone());
        self.spare_key.set(Some(key));
    }
}

impl Drop for OpenConnection {
    fn drop(&mut self) {
        let mut table = lock(&self.all.table);
        self.unlist(&mut table);
        if !self.evict.is_aborted() {
            table.open -= 1;
        }
    }
}

/// Puts the current request's connection last in line for eviction.
pub fn postpone() {
    if let Ok(connection) = CONNECTION.try_with(Rc::clone)
        && connection.uses.get() == 0
    {
        connection.mark_spare();
    }
}

/// Keeps a connection from being evicted.
pub struct ConnectionInUse(Rc<OpenConnection>);

impl ConnectionInUse {
    /// For the current request's connection. `None` outside a connection's task.
    pub fn current() -> Option<Self> {
        let connection = CONNECTION.try_with(Rc::clone).ok()?;
        connection.uses.update(|uses| uses + 1);
        connection.unlist(&mut lock(&connection.all.table));
        Some(Self(connection))
    }
}

impl Drop for ConnectionInUse {
    fn drop(&mut self) {
        self.0.uses.update(|uses| uses - 1);
        if self.0.uses.get() == 0 {
            self.0.mark_spare();
        }
    }
}
