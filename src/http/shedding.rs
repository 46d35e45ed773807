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

const MOST: usize = 2048;
/// Keeps one token from crowding out the others.
const SHARE: usize = 512;

static ALL: Semaphore = Semaphore::const_new(MOST);
/// Indexed by a hash of the token. Two tokens may fall in one bucket, and then share it.
static SHARES: [Semaphore; 256] = [const { Semaphore::const_new(SHARE) }; 256];
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// The memory budget for the bodies of requests with a token.
static BYTES: Semaphore = Semaphore::const_new(256 << 20);
static BYTE_SHARES: [Semaphore; 256] = [const { Semaphore::const_new(64 << 20) }; 256];
/// A separate budget, so that anonymous requests cannot crowd out those with a token.
static STRANGERS_BYTES: Semaphore = Semaphore::const_new(32 << 20);
/// This much of each body is not counted, so that large requests cannot keep out the usual ones.
const UNCOUNTED: usize = 32 << 10;

fn share(request: &HttpRequest) -> usize {
    HASHER.hash_one(bearer(request)) as usize % SHARES.len()
}

/// The memory that one body holds.
pub struct Load {
    bytes: usize,
    /// Each budget that the body counts against, with the bytes taken from it.
    budgets: [Option<(&'static Semaphore, usize)>; 2],
}

impl Load {
    pub fn of_token(request: &HttpRequest) -> Self {
        Self { bytes: 0, budgets: [Some((&BYTE_SHARES[share(request)], 0)), Some((&BYTES, 0))] }
    }

    pub fn of_stranger() -> Self {
        Self { bytes: 0, budgets: [Some((&STRANGERS_BYTES, 0)), None] }
    }

    pub fn add(&mut self, bytes: usize) -> Result<(), Fault> {
        self.bytes += bytes;
        let counted = self.bytes.saturating_sub(UNCOUNTED);
        for (budget, taken) in self.budgets.iter_mut().flatten().filter(|(_, taken)| *taken < counted) {
            budget.try_acquire_many((counted - *taken) as u32).map_err(|_| Fault::Overloaded)?.forget();
            *taken = counted;
        }
        Ok(())
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        for (budget, taken) in self.budgets.iter().flatten() {
            budget.add_permits(*taken);
        }
    }
}

/// Held until the request is answered.
pub type Place = Option<[SemaphorePermit<'static>; 2]>;

/// Only a POST needs a permit. Workers' requests are exempt too, since they are what drains the queues.
pub fn place(request: &HttpRequest) -> Result<Place, Fault> {
    if request.method() != Method::POST || request.path().starts_with("/v1/turns/") {
        return Ok(None);
    }
    let take = |places: &'static Semaphore| places.try_acquire().map_err(|_| Fault::Overloaded);
    Ok(Some([take(&SHARES[share(request)])?, take(&ALL)?]))
}

#[cfg(test)]
mod tests {
    use actix_web::test::TestRequest;

    use super::*;

    #[test]
    fn a_token_past_its_share_is_refused_until_one_of_its_requests_is_answered() {
        let post = |path, token: &str| {
            let request = TestRequest::post().uri(path).insert_header(("authorization", format!("Bearer {token}")));
            place(&request.to_http_request())
        };
        let mut held: Vec<_> = (0..SHARE).map(|_| post("/v1/rooms", "loud").unwrap()).collect();
        assert_eq!(post("/v1/rooms", "loud").err(), Some(Fault::Overloaded));
        assert!(post("/v1/turns/claim", "loud").is_ok());
        assert!((0..8).any(|n| post("/v1/rooms", &format!("quiet {n}")).is_ok()));
        held.pop();
        assert!(post("/v1/rooms", "loud").is_ok());
    }
}
