//! Load shedding: each token's share of the connections, of the requests under way, and of the memory that bodies and
//! answers hold. When overloaded, the server refuses some requests at once rather than answer all of them late.

use std::convert::Infallible;

use actix_web::{
    HttpResponse,
    body::{BodySize, MessageBody},
    http::StatusCode,
};
use tokio::sync::OwnedSemaphorePermit;
use wardroom_core::Fault;

use super::{
    connections::ConnectionBudget,
    eviction::ConnectionInUse,
    held_body::holding,
    ledger::{Account, Counted, Holdings, HoldingsOf, LedgerLease},
    problem::Problem,
};

/// The most that one token, one group of tokens, and all callers together may hold.
struct ShareLimits {
    token: usize,
    group: usize,
    everyone: usize,
}

const MAX_WRITES: ShareLimits = ShareLimits { token: 512, group: 1536, everyone: 2048 };
const MAX_BODY_BYTES: ShareLimits = ShareLimits { token: 64 << 20, group: 192 << 20, everyone: 256 << 20 };
/// A separate budget, so that anonymous requests cannot crowd out those with a token.
const MAX_ANONYMOUS_BODY_BYTES: usize = 32 << 20;
/// There is no limit for everyone, so that one group's unread answers never cost another a read.
const MAX_ANSWER_BYTES: ShareLimits = ShareLimits { token: 64 << 20, group: 256 << 20, everyone: usize::MAX };
/// This much of each body and answer is not counted, so that large ones cannot keep out the usual ones.
const UNCOUNTED_BYTES: usize = 32 << 10;

const MAX_READS_PER_TOKEN: usize = 2048;
/// A token's other reads wait for these, and not in the queues that all tokens share.
const MAX_RUNNING_READS_PER_TOKEN: usize = 32;

/// A token may hold this many connections for each that is still free: two thirds of an empty server's. So whoever
/// holds few gets in, however many others have taken their fill.
const MAX_TOKEN_CONNECTIONS_PER_FREE: usize = 2;
/// The same for a group of tokens: eight ninths of an empty server's.
const MAX_GROUP_CONNECTIONS_PER_FREE: usize = 8;

/// In a response's extensions: the memory that its streamed body holds until it has been sent.
pub struct HeldBytes(pub usize);

/// Which limits apply to a caller.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Usual,
    /// Is never refused for what others hold.
    Operator,
    /// A token that thousands hold, whose pages may all read at once.
    Crowd,
    /// Has no share of the connections, since its own are evicted when others need them.
    Anonymous,
}

/// What a request does, as far as shedding goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Workload {
    Read,
    Write,
    /// A worker's request. These drain the queues, so they do not count as writes.
    Drain,
}

/// A caller, with its share of the server.
#[derive(Clone)]
pub struct Sharer {
    pub account: Account,
    pub standing: Standing,
    pub budget: ConnectionBudget,
}

impl Sharer {
    /// Takes a connection for a request, before its body is read. `waits` is true of a long poll and a feed.
    pub fn connect(&self, waits: bool) -> Result<ConnectionPermit, Problem> {
        let counted = if waits { Counted::WaitingConnections } else { Counted::WorkingConnections };
        let mut lease = self.account.lease(counted);
        let mut in_use = None;
        if self.standing != Standing::Anonymous {
            lease.grow(1, |holdings| self.check_connections(waits, holdings))?;
            in_use = ConnectionInUse::current();
        }
        Ok(ConnectionPermit { sharer: self.clone(), _lease: lease, _in_use: in_use, read: None })
    }

    /// Waiting and working connections are shares apart, so that a token with its fill of feeds can still act.
    fn check_connections(&self, waits: bool, holdings: HoldingsOf) -> Result<(), Problem> {
        let is_operator = self.standing == Standing::Operator;
        let max_busy = match (is_operator, waits) {
            (true, false) => return Ok(()),
            (true, true) => self.budget.max_busy_for_operators_waits,
            (false, false) => self.budget.max_busy,
            (false, true) => self.budget.max_busy_for_waits,
        };
        let (waiting, working) = (holdings(Counted::WaitingConnections), holdings(Counted::WorkingConnections));
        let free = max_busy.saturating_sub(waiting.by_everyone + working.by_everyone);
        let (held, what) = if waits { (waiting, "long polls and feeds") } else { (working, "requests") };
        let (count, whose) = if held.by_group == 0 && free == 0 {
            let detail = "this server has as many connections as it takes; try again in a moment";
            return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", detail).closing());
        } else if !is_operator && held.by_token > 0 && held.by_token >= free * MAX_TOKEN_CONNECTIONS_PER_FREE {
            (held.by_token, "this token has")
        } else if held.by_group >= free * MAX_GROUP_CONNECTIONS_PER_FREE {
            (held.by_group, "this token and others of its owner have")
        } else {
            return Ok(());
        };
        let detail = format!("{whose} {count} {what} open, a full share of this server; close some, or try later");
        Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, "too_many_connections", detail).closing())
    }

    pub fn reserve_body(&self) -> MemoryReservation {
        let is_anonymous = self.standing == Standing::Anonymous;
        let lease = self.account.lease(if is_anonymous { Counted::AnonymousBodyBytes } else { Counted::BodyBytes });
        MemoryReservation { bytes: 0, standing: self.standing, lease }
    }
}

impl ShareLimits {
    fn allow(&self, held: &Holdings, more: usize, standing: Standing) -> bool {
        held.by_token + more <= self.token
            && held.by_group + more <= self.group
            && (standing == Standing::Operator || held.by_everyone + more <= self.everyone)
    }
}

/// The memory that one request's body holds.
pub struct MemoryReservation {
    bytes: usize,
    standing: Standing,
    lease: LedgerLease,
}

impl MemoryReservation {
    /// Reserves `bytes` in all, unless it already has more.
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Fault> {
        self.add(bytes.saturating_sub(self.bytes))
    }

    pub fn add(&mut self, bytes: usize) -> Result<(), Fault> {
        self.bytes += bytes;
        let more = self.bytes.saturating_sub(UNCOUNTED_BYTES).saturating_sub(self.lease.amount());
        self.lease.grow(more, |holdings| {
            let fits = match self.standing {
                Standing::Anonymous => {
                    holdings(Counted::AnonymousBodyBytes).by_everyone + more <= MAX_ANONYMOUS_BODY_BYTES
                }
                standing => MAX_BODY_BYTES.allow(&holdings(Counted::BodyBytes), more, standing),
            };
            if fits { Ok(()) } else { Err(Fault::Overloaded) }
        })
    }
}

/// Held from when a request is authorized until its answer has been sent.
pub struct ConnectionPermit {
    sharer: Sharer,
    _lease: LedgerLease,
    _in_use: Option<ConnectionInUse>,
    read: Option<LedgerLease>,
}

/// Held while a request's handler runs.
#[derive(Default)]
pub struct WorkPermit {
    _write: Option<LedgerLease>,
    _read_slot: Option<OwnedSemaphorePermit>,
}

impl ConnectionPermit {
    /// Admits a request whose body has been read.
    pub async fn admit(&mut self, workload: Workload, waits: bool) -> Result<WorkPermit, Problem> {
        let Sharer { account, standing, .. } = &self.sharer;
        // A write's answer cannot be refused once it is made, so a token that leaves those unread is stopped here.
        // A worker may still end the turns that it has, and a health check is still answered.
        let may_pile_up = *standing != Standing::Anonymous && (workload != Workload::Drain || waits);
        if may_pile_up && !MAX_ANSWER_BYTES.allow(&account.holdings(Counted::AnswerBytes), 0, *standing) {
            return Err(too_many_unread_answers());
        }
        match workload {
            Workload::Write => {
                let mut write = account.lease(Counted::Writes);
                write.grow(1, |holdings| {
                    if MAX_WRITES.allow(&holdings(Counted::Writes), 1, *standing) {
                        Ok(())
                    } else {
                        Err(Fault::Overloaded)
                    }
                })?;
                Ok(WorkPermit { _write: Some(write), _read_slot: None })
            }
            Workload::Read if !waits && *standing != Standing::Anonymous => {
                self.read.insert(account.lease(Counted::Reads)).grow(1, |holdings| {
                    if *standing == Standing::Crowd || holdings(Counted::Reads).by_token < MAX_READS_PER_TOKEN {
                        return Ok(());
                    }
                    Err(too_many_reads(format!("this token has {MAX_READS_PER_TOKEN} reads under way; wait for them")))
                })?;
                let slot = account.read_slots(MAX_RUNNING_READS_PER_TOKEN).acquire_owned().await;
                Ok(WorkPermit { _write: None, _read_slot: Some(slot.map_err(|_| Fault::Bug)?) })
            }
            Workload::Read | Workload::Drain => Ok(WorkPermit::default()),
        }
    }

    /// Holds this permit, and counts the answer's memory, until the answer is sent. Refuses a read's that does not fit.
    pub fn hold_until_sent(self, response: HttpResponse, workload: Workload) -> Result<HttpResponse, Problem> {
        let Sharer { account, standing, .. } = &self.sharer;
        let bytes = match (response.extensions().get::<HeldBytes>(), response.body().size()) {
            (Some(HeldBytes(bytes)), _) => *bytes,
            (None, BodySize::Sized(bytes)) => bytes as usize,
            (None, BodySize::None | BodySize::Stream) => 0,
        };
        // No answer counts as more than a token's whole budget, so one alone always fits.
        let counted = bytes.saturating_sub(UNCOUNTED_BYTES).min(MAX_ANSWER_BYTES.token);
        let mut memory = account.lease(Counted::AnswerBytes);
        if workload == Workload::Read {
            memory.grow(counted, |holdings| {
                let fits = MAX_ANSWER_BYTES.allow(&holdings(Counted::AnswerBytes), counted, *standing);
                if fits { Ok(()) } else { Err(too_many_unread_answers()) }
            })?;
        } else {
            let Ok(()) = memory.grow(counted, |_| Ok::<_, Infallible>(()));
        }
        Ok(response.map_body(|_, body| holding(body, (self, memory))))
    }
}

fn too_many_reads(detail: impl ToString) -> Problem {
    Problem::new(StatusCode::TOO_MANY_REQUESTS, "too_many_reads", detail)
}

fn too_many_unread_answers() -> Problem {
    too_many_reads("large answers to this token, or to others of its owner, are still being sent; read those first")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use futures_util::FutureExt;

    use super::*;
    use crate::http::ledger::{Ledger, TokenGroup, TokenHolder};

    struct SharedServer(Arc<Ledger>, ConnectionBudget);

    impl SharedServer {
        fn with_files(files: usize) -> Self {
            Self(Arc::default(), ConnectionBudget::new(files, 2))
        }

        fn token(&self, person: &str, number: usize) -> Sharer {
            let token = TokenHolder::Path(format!("{person} {number}").into());
            let account = Account::new(self.0.clone(), token, TokenGroup::Person(person.into()));
            let standing = if person == "operator" { Standing::Operator } else { Standing::Usual };
            Sharer { account, standing, budget: self.1 }
        }
    }

    fn admit(sharer: &Sharer, workload: Workload) -> Result<(ConnectionPermit, Option<WorkPermit>), &'static str> {
        let mut connection = sharer.connect(false).map_err(|problem| problem.code)?;
        let work = connection.admit(workload, false).now_or_never().transpose().map_err(|problem| problem.code)?;
        Ok((connection, work))
    }

    fn fill(sharer: &Sharer, workload: Workload) -> Vec<(ConnectionPermit, Option<WorkPermit>)> {
        std::iter::from_fn(|| admit(sharer, workload).ok()).collect()
    }

    #[test]
    fn writes_are_shared_exactly_by_token_and_person_and_the_operator_still_gets_in() {
        let server = SharedServer::with_files(65_536);
        let mut anns: Vec<_> = (0..4).map(|n| fill(&server.token("ann", n), Workload::Write)).collect();
        assert_eq!(anns.iter().map(Vec::len).collect::<Vec<_>>(), [512, 512, 512, 0]);
        assert!((0..2000).all(|n| admit(&server.token("bob", n), Workload::Write).is_ok()));
        let _bobs = fill(&server.token("bob", 0), Workload::Write);
        assert_eq!(admit(&server.token("cy", 0), Workload::Write).err(), Some("overloaded"));
        assert!(admit(&server.token("ann", 0), Workload::Drain).is_ok());
        assert!(admit(&server.token("operator", 0), Workload::Write).is_ok());
        anns[0].pop();
        assert!(admit(&server.token("ann", 0), Workload::Write).is_ok());
    }

    #[test]
    fn a_few_of_a_tokens_reads_run_and_more_wait_and_the_rest_are_refused() {
        let server = SharedServer::with_files(65_536);
        let ann = server.token("ann", 0);
        let reads = fill(&ann, Workload::Read);
        let running = reads.iter().filter(|(_, work)| work.is_some()).count();
        assert_eq!((reads.len(), running), (MAX_READS_PER_TOKEN, MAX_RUNNING_READS_PER_TOKEN));
        assert_eq!(admit(&ann, Workload::Read).err(), Some("too_many_reads"));
        assert!(admit(&Sharer { standing: Standing::Crowd, ..ann.clone() }, Workload::Read).is_ok());
        assert!(admit(&server.token("ann", 1), Workload::Read).unwrap().1.is_some());
        drop(reads);
        assert!(admit(&ann, Workload::Read).unwrap().1.is_some());
    }

    #[test]
    fn one_answer_of_any_size_fits_and_unread_ones_stop_the_next() {
        let ann = SharedServer::with_files(65_536).token("ann", 0);
        let answer = |workload, bytes| {
            let mut response = HttpResponse::Ok().finish();
            response.extensions_mut().insert(HeldBytes(bytes));
            admit(&ann, workload)?.0.hold_until_sent(response, workload).map_err(|problem| problem.code)
        };
        let unread = answer(Workload::Read, 1 << 30).unwrap();
        assert_eq!(answer(Workload::Read, 1 << 20).err(), Some("too_many_reads"));
        assert!(answer(Workload::Read, UNCOUNTED_BYTES).is_ok());
        let written = answer(Workload::Write, 1 << 20).unwrap();
        assert_eq!(answer(Workload::Write, 0).err(), Some("too_many_reads"));
        assert!(answer(Workload::Drain, 0).is_ok());
        drop((unread, written));
        assert!(answer(Workload::Read, 1 << 30).is_ok());
    }

    #[test]
    fn the_documented_numbers_of_feeds_fit_in_20_000_files() {
        let server = SharedServer::with_files(20_000);
        assert!((0..10_000).map(|_| server.token("ann", 0).connect(true)).collect::<Result<Vec<_>, _>>().is_ok());
        assert!((0..15_000).map(|n| server.token("ann", n).connect(true)).collect::<Result<Vec<_>, _>>().is_ok());
    }
}
