//! Throttles an address that keeps sending wrong tokens, invites, sign-in codes, tickets or webhook secrets.
//!
//! Only requests that were already refused are counted. Behind a proxy everyone has one address, so refusing an address
//! before its credential is read would let any guesser lock everyone out.

use std::{
    net::{IpAddr, Ipv6Addr},
    sync::LazyLock,
    time::Instant,
};

use actix_web::{
    body::MessageBody,
    dev::{ServiceRequest, ServiceResponse},
    http::{ConnectionType, StatusCode},
    middleware::Next,
};
use wardroom_runtime::access::RateLimiter;

use super::problem::Problem;

/// Both the sustained rate and the burst size.
const MAX_FAILURES_PER_SECOND: u32 = 20;

static AUTH_FAILURES: LazyLock<(RateLimiter<IpAddr>, Instant)> =
    LazyLock::new(|| (RateLimiter::default(), Instant::now()));

/// The key under which an address is throttled. One IPv6 customer has a whole /64.
fn source(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() & (u128::MAX << 64)).into(),
        address => address,
    }
}

/// Past its rate a guesser also loses its connection, so that each further guess costs it a new one.
pub async fn throttle(
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse> {
    let peer = request.peer_addr();
    let (limiter, began) = &*AUTH_FAILURES;
    let response = next.call(request).await?.map_into_boxed_body();
    let guesser = if response.status() == StatusCode::UNAUTHORIZED { peer } else { None };
    if guesser.is_none_or(|peer| limiter.admit(source(peer.ip()), MAX_FAILURES_PER_SECOND, began.elapsed()).is_ok()) {
        return Ok(response);
    }
    let detail = "this credential is missing or wrong, and so were too many from this address; wait a moment";
    let mut refusal = Problem::new(StatusCode::TOO_MANY_REQUESTS, "too_many_guesses", detail).response();
    refusal.head_mut().set_connection_type(ConnectionType::Close);
    Ok(response.into_response(refusal))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_source_is_an_ipv4_address_or_an_ipv6_network() {
        let source = |address: &str| super::source(address.parse().unwrap());
        assert_eq!(source("2001:db8::1"), source("2001:db8::ffff:2"));
        assert_ne!(source("2001:db8::1"), source("2001:db8:0:1::1"));
        assert_ne!(source("::ffff:192.0.2.1"), source("::ffff:192.0.2.2"));
    }
}
