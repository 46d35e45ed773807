//! What health checks, forms and templates send.

use reqwest::Method;

use crate::support::{OPERATOR, TestServer, checks::column};

#[test]
fn an_open_route_answers_head_and_ignores_its_query() {
    let server = TestServer::start("");
    for path in ["/healthz", "/readyz", "/openapi.json"] {
        assert_eq!(server.get("", &format!("{path}?probe=1&x")).ok(), server.get("", path).ok());
        let response = server.request(Method::HEAD, "", path).send().unwrap();
        assert_eq!((response.status().as_u16(), response.text().unwrap().len()), (200, 0), "{path}");
    }
    assert_eq!(server.request(Method::HEAD, OPERATOR, "/v1/bots").send().unwrap().status(), 405);
}

#[test]
fn an_empty_query_value_counts_as_left_out() {
    let server = TestServer::start("[bots.a]");
    let root = server.ask("a", "Hello");
    assert_eq!(column(&server.get(OPERATOR, "/v1/roots?status=&bot=a&after=&limit=").ok()["roots"], "id"), [&*root]);
    server.get(OPERATOR, "/v1/effects?state=").ok();
    assert_eq!(server.get(OPERATOR, &format!("/v1/roots/{root}/events?after=")).ok()["events"][0]["seq"], 1);
}
