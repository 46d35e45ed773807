//! Bounds the requests that are under way. Past what the server can do, it refuses some at once, and does not answer all late.

use std::{
    hash::{BuildHasher, RandomState},
    sync::LazyLock,
};

use actix_web::{HttpRequest, http::Method};
use tokio::sync::{Semaphore, SemaphorePermit};
use wardroom_actors::Fault;

use super::call::bearer;

const MOST: usize = 2048;
/// For one token, so that it cannot keep the others out.
const SHARE: usize = 512;

static ALL: Semaphore = Semaphore::const_new(MOST);
/// Two tokens may fall in one, and then share it.
static SHARES: [Semaphore; 256] = [const { Semaphore::const_new(SHARE) }; 256];
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// Held until the request is answered.
pub type Place = Option<[SemaphorePermit<'static>; 2]>;

/// Reads take none, and nor do workers, since they are what drains the queues.
pub fn place(request: &HttpRequest) -> Result<Place, Fault> {
    if request.method() != Method::POST || request.path().starts_with("/v1/turns/") {
        return Ok(None);
    }
    let share = &SHARES[HASHER.hash_one(bearer(request)) as usize % SHARES.len()];
    let take = |places: &'static Semaphore| places.try_acquire().map_err(|_| Fault::Overloaded);
    Ok(Some([take(share)?, take(&ALL)?]))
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
