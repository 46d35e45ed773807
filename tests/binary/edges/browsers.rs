//! What browsers are served, how they sign in, and which origins may call.

use std::fs::{self, File};

use reqwest::{Method, blocking::Response};
use serde_json::{Value, json};

use crate::support::{HttpReply, OPERATOR, TestServer, eventually, text};

fn fetch(server: &TestServer, path: &str) -> Response {
    server.request(Method::GET, "", path).send().unwrap()
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name).map(|value| value.to_str().unwrap())
}

fn redeem(server: &TestServer, link: &str) -> HttpReply {
    server.post("", "/v1/signin", json!({"code": link.split_once("/#signin=").unwrap().1}))
}

#[test]
fn pages_and_assets_come_with_their_type_and_a_policy() {
    let server = TestServer::start("");
    for (path, media_type) in [
        ("/", "text/html"),
        ("/inspector", "text/html"),
        ("/inspector/", "text/html"),
        ("/web/shared/feed.js", "text/javascript"),
        ("/web/shared/base.css", "text/css"),
        ("/web/shared/icon.svg", "image/svg+xml"),
    ] {
        let response = fetch(&server, path);
        assert!(header(&response, "content-type").unwrap().starts_with(media_type), "{path}");
        let policy = header(&response, "content-security-policy").unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
        let others = ["x-content-type-options", "referrer-policy", "cache-control"].map(|name| header(&response, name));
        assert_eq!(others, ["nosniff", "no-referrer", "no-cache"].map(Some));

        let again = |tag| server.request(Method::GET, "", path).header("if-none-match", tag).send().unwrap().status();
        assert_eq!([again(header(&response, "etag").unwrap()), again("\"older\"")], [304, 200]);
    }
}

#[test]
fn nothing_but_an_asset_is_served() {
    let server = TestServer::start("");
    let outside = concat!("/web/", env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    for path in ["/web/", "/web/none.js", "/web/inspector/index.html", "/web/..%2Ftests%2Fbrowser%2Fembed.js", outside]
    {
        assert_eq!(HttpReply::of(server.request(Method::GET, "", path)).1["code"], "not_found", "{path}");
    }
}

#[test]
fn the_printed_link_signs_in_once_and_holds_no_token() {
    let mut server = TestServer::start("public_url = 'https://example.org/wardroom/'");
    let printed = server.home.path().join("printed");
    server.restart_with(|command| command.stdout(File::create(&printed).unwrap()));
    let output =
        eventually(|| fs::read_to_string(&printed).ok().filter(|out| out.contains("#signin=") && out.ends_with('\n')));
    let link = output.lines().last().unwrap();
    assert!(link.starts_with("https://example.org/wardroom/#signin=") && !output.contains(OPERATOR), "{output}");

    let token = text(&redeem(&server, link).ok()["token"]);
    assert_eq!(redeem(&server, link).0, 401);
    let unused = String::from_utf8(server.run(&["signin"]).stdout).unwrap();
    server.restart();
    assert_eq!(redeem(&server, &unused).0, 401);
    assert_eq!(server.get(&token, "/v1/me").ok(), json!({"kind": "operator", "person": "operator"}));
}

#[test]
fn only_the_operator_makes_a_link() {
    let server = TestServer::start("");
    redeem(&server, &String::from_utf8(server.run(&["signin"]).stdout).unwrap()).ok();
    let ann = server.person("Ann");
    assert_eq!(server.post(&ann, "/v1/signin/links", json!({})).0, 403);
    assert_eq!(server.get(&ann, "/v1/me").ok(), json!({"kind": "person", "person": "Ann"}));
    assert_eq!(server.post("", "/v1/signin", json!({"code": ""})).0, 401);
}

fn exchange(server: &TestServer, token: &str) -> String {
    text(&server.post("", "/v1/signin", json!({"token": token})).ok()["token"])
}

fn link_from(server: &TestServer, token: &str) -> String {
    text(&server.post(token, "/v1/signin/links", json!({})).ok()["url"])
}

#[test]
fn signing_out_revokes_that_browser_alone_and_ends_no_work() {
    let mut server = TestServer::start("[bots.a]");
    let ann = server.person("Ann");
    let [laptop, phone] = [(); 2].map(|()| exchange(&server, &ann));
    let root = server.begin(&laptop, "a", "Work");
    server.post(&laptop, "/v1/signout", json!({})).ok();
    server.post(&ann, "/v1/signout", json!({})).refused(403, "not_allowed");
    server.get(&laptop, "/v1/me").refused(401, "unauthorized");
    server.restart();
    assert_eq!([&laptop, &phone, &ann].map(|token| server.get(token, "/v1/me").0), [401, 200, 200]);
    assert_eq!(server.record(&root)["status"], "queued");
}

#[test]
fn a_browser_has_no_more_than_the_token_that_signed_it_in() {
    let server = TestServer::start("[bots.a]");
    let (ann, id) = server.issue(json!({"kind": "person", "name": "Ann", "expires_in": "1h"}));
    let browser = exchange(&server, &ann);
    let second = exchange(&server, &browser);
    exchange(&server, OPERATOR);
    let tokens = server.get(OPERATOR, "/v1/tokens").ok()["tokens"].take();
    let expiries = |name: &str| -> Vec<Value> {
        let own = tokens.as_array().unwrap().iter().filter(|token| token["name"] == name);
        own.map(|token| token["expires_at"].clone()).collect()
    };
    assert_eq!(expiries("Ann"), vec![expiries("Ann")[0].clone(); 3]);
    assert!(expiries("Ann")[0].is_string() && expiries("browser")[0].is_string());
    assert_eq!(server.get(&second, "/v1/me").ok(), json!({"kind": "person", "person": "Ann"}));
    server.post("", "/v1/signin", json!({"token": server.runtime_token("ci")})).refused(403, "wrong_token_kind");

    // Her browsers do not count as other tokens of hers, so this closes her access.
    let root = server.begin(&second, "a", "Work");
    server.revoke(&id);
    assert_eq!([&browser, &second].map(|token| server.get(token, "/v1/me").0), [401, 401]);
    assert_eq!(server.record(&root)["outcome"], "refused");
}

#[test]
fn a_link_and_its_browser_end_with_the_token_that_made_the_link() {
    let mut server = TestServer::start("[bots.a]");
    let (deputy, id) = server.issue(json!({"kind": "operator", "name": "deputy"}));
    let [used, unused] = [(); 2].map(|()| link_from(&server, &deputy));
    let deputys = text(&redeem(&server, &used).ok()["token"]);
    server.revoke(&id);
    assert_eq!([server.get(&deputys, "/v1/me").0, redeem(&server, &unused).0], [401, 401]);

    let admins = text(&redeem(&server, &link_from(&server, OPERATOR)).ok()["token"]);
    let (heir, root) = (exchange(&server, &admins), server.begin(&admins, "a", "Work"));
    server.restart_with(|command| command.env("WARDROOM_ADMIN_TOKEN", "another-admin-token-entirely"));
    assert_eq!([&admins, &heir].map(|token| server.get(token, "/v1/me").0), [401, 401]);
    server.restart();
    assert_eq!(server.get(&admins, "/v1/me").0, 401);
    assert_eq!(server.record(&root)["status"], "queued");
}

#[test]
fn only_a_listed_origin_is_allowed_and_a_reload_changes_the_list() {
    let server = TestServer::start("");
    let allowed = |origin| {
        let preflight = server.request(Method::OPTIONS, "", "/v1/me").header("access-control-request-method", "GET");
        let others = ["/v1/me", "/web/shared/feed.js"].map(|path| server.request(Method::GET, "", path));
        let answers = [preflight].into_iter().chain(others).map(|request| request.header("origin", origin).send());
        answers.filter(|answer| header(answer.as_ref().unwrap(), "access-control-allow-origin").is_some()).count()
    };
    assert_eq!(allowed("https://app.example.org"), 0);
    server.configure("allowed_origins = ['https://App.Example.org:443/']");
    server.post(OPERATOR, "/v1/config/reload", json!({})).ok();
    assert_eq!(allowed("https://app.example.org"), 3);
    assert_eq!([allowed("http://app.example.org"), allowed("https://app.example.org.example.com")], [0, 0]);
}

#[test]
fn any_token_gets_a_qr_code_of_a_bounded_text() {
    let server = TestServer::start("");
    let ann = server.person("Ann");
    let draw = |words: &str| {
        let response = server.request(Method::POST, &ann, "/v1/qr").json(&json!({"text": words})).send().unwrap();
        assert_eq!(header(&response, "content-type"), Some("image/svg+xml"));
        response.text().unwrap()
    };
    let code = draw("<script>one</script>");
    assert!(code.contains("<svg") && !code.contains("script") && code != draw("<script>two</script>"));
    draw(&"é".repeat(512));
    let refused = |words: String| server.post(&ann, "/v1/qr", json!({"text": words})).0;
    assert_eq!([refused(String::new()), refused("a".repeat(1025))], [400, 413]);
}
