//! Load shedding: bounds the requests in flight, and the memory that their bodies hold. When overloaded, the server
//! refuses some requests at once rather than answer all of them late.

use std::{
    hash::{BuildHasher, RandomState},
    sync::LazyLock,
};

use actix_web::{HttpRequest, http::Method};
use tokio::sync::{Semaphore, SemaphorePermit};
use wardroom_core::Fault;

use super::bearer::bearer;

const MAX_IN_FLIGHT: usize = 2048;
/// Keeps one token from crowding out the others.
const MAX_IN_FLIGHT_PER_TOKEN: usize = 512;

static IN_FLIGHT: Semaphore = Semaphore::const_new(MAX_IN_FLIGHT);
/// Indexed by a hash of the token. Two tokens may fall in one bucket, and then share it.
static IN_FLIGHT_BY_TOKEN: [Semaphore; 256] = [const { Semaphore::const_new(MAX_IN_FLIGHT_PER_TOKEN) }; 256];
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// The memory budget for the bodies of requests with a token.
static BODY_BYTES: Semaphore = Semaphore::const_new(256 << 20);
static BODY_BYTES_BY_TOKEN: [Semaphore; 256] = [const { Semaphore::const_new(64 << 20) }; 256];
/// A separate budget, so that anonymous requests cannot crowd out those with a token.
static ANONYMOUS_BODY_BYTES: Semaphore = Semaphore::const_new(32 << 20);
/// This much of each body is not counted, so that large requests cannot keep out the usual ones.
const UNCOUNTED_BODY_BYTES: usize = 32 << 10;

fn token_bucket(request: &HttpRequest) -> usize {
    HASHER.hash_one(bearer(request)) as usize % IN_FLIGHT_BY_TOKEN.len()
}

/// The memory that one body holds.
pub struct MemoryReservation {
    bytes: usize,
    /// Each budget that the body counts against, with the bytes taken from it.
    budgets: [Option<(&'static Semaphore, usize)>; 2],
}

impl MemoryReservation {
    pub fn for_token(request: &HttpRequest) -> Self {
        Self { bytes: 0, budgets: [Some((&BODY_BYTES_BY_TOKEN[token_bucket(request)], 0)), Some((&BODY_BYTES, 0))] }
    }

    pub fn anonymous() -> Self {
        Self { bytes: 0, budgets: [Some((&ANONYMOUS_BODY_BYTES, 0)), None] }
    }

    pub fn add(&mut self, bytes: usize) -> Result<(), Fault> {
        self.bytes += bytes;
        let counted = self.bytes.saturating_sub(UNCOUNTED_BODY_BYTES);
        for (budget, taken) in self.budgets.iter_mut().flatten().filter(|(_, taken)| *taken < counted) {
            budget.try_acquire_many((counted - *taken) as u32).map_err(|_| Fault::Overloaded)?.forget();
            *taken = counted;
        }
        Ok(())
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        for (budget, taken) in self.budgets.iter().flatten() {
            budget.add_permits(*taken);
        }
    }
}

/// Held until the request is answered.
pub type RequestPermit = Option<[SemaphorePermit<'static>; 2]>;

/// Only a POST needs a permit. Workers' requests are exempt too, since they are what drains the queues.
pub fn acquire_permit(request: &HttpRequest) -> Result<RequestPermit, Fault> {
    if request.method() != Method::POST || request.path().starts_with("/v1/turns/") {
        return Ok(None);
    }
    let take = |permits: &'static Semaphore| permits.try_acquire().map_err(|_| Fault::Overloaded);
    Ok(Some([take(&IN_FLIGHT_BY_TOKEN[token_bucket(request)])?, take(&IN_FLIGHT)?]))
}

#[cfg(test)]
mod tests {
    use actix_web::test::TestRequest;

    use super::*;

    #[test]
    fn a_token_past_its_share_is_refused_until_one_of_its_requests_is_answered() {
        let post = |path, token: &str| {
            let request = TestRequest::post().uri(path).insert_header(("authorization", format!("Bearer {token}")));
            acquire_permit(&request.to_http_request())
        };
        let mut held: Vec<_> = (0..MAX_IN_FLIGHT_PER_TOKEN).map(|_| post("/v1/rooms", "loud").unwrap()).collect();
        assert_eq!(post("/v1/rooms", "loud").err(), Some(Fault::Overloaded));
        assert!(post("/v1/turns/claim", "loud").is_ok());
        assert!((0..8).any(|n| post("/v1/rooms", &format!("quiet {n}")).is_ok()));
        held.pop();
        assert!(post("/v1/rooms", "loud").is_ok());
    }
}
