//! Bounds the requests that are under way, and the memory that their bodies hold. Past what the server can do, it refuses
//! some at once, and does not answer all late.

use std::{
    hash::{BuildHasher, RandomState},
    sync::LazyLock,
};

use actix_web::{HttpRequest, http::Method};
use tokio::sync::{Semaphore, SemaphorePermit};
use wardroom_core::Fault;

use super::bearer::bearer;

const MOST: usize = 2048;
/// For one token, so that it cannot keep the others out.
const SHARE: usize = 512;

static ALL: Semaphore = Semaphore::const_new(MOST);
/// Two tokens may fall in one, and then share it.
static SHARES: [Semaphore; 256] = [const { Semaphore::const_new(SHARE) }; 256];
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// In bytes, of the bodies that came with a token.
static BYTES: Semaphore = Semaphore::const_new(256 << 20);
static BYTE_SHARES: [Semaphore; 256] = [const { Semaphore::const_new(64 << 20) }; 256];
/// Apart from those, so that strangers cannot keep out whoever has a token.
static STRANGERS_BYTES: Semaphore = Semaphore::const_new(32 << 20);
/// This much of each body is not counted, so that large requests cannot keep out the usual ones.
const UNCOUNTED: usize = 32 << 10;

fn share(request: &HttpRequest) -> usize {
    HASHER.hash_one(bearer(request)) as usize % SHARES.len()
}

/// The memory that one body holds.
pub struct Load {
    bytes: usize,
    /// Each budget that it counts against, with what it has taken.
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
        self.budgets.iter().flatten().for_each(|(budget, taken)| budget.add_permits(*taken));
    }
}

/// Held until the request is answered.
pub type Place = Option<[SemaphorePermit<'static>; 2]>;

/// Reads take none, and nor do workers, since they are what drains the queues.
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
