//! Every route, with every kind of token, with none, and with someone else's. `routes.txt` says what to expect.

use std::collections::BTreeSet;

use reqwest::{blocking::Client, redirect::Policy};
use serde_json::{Value, json};

use super::fixture::{Belongings, PRIVATE, SecurityFixture};
use crate::support::{OPERATOR, checks::assert_has, text};

struct Expectation<'a> {
    method: &'a str,
    path: &'a str,
    who: &'a str,
    gets: &'a str,
    body: String,
}

impl<'a> Expectation<'a> {
    fn read(line: &'a str) -> Self {
        let mut words = line.split_whitespace();
        let [method, path, who, gets] = [(); 4].map(|()| words.next().unwrap_or_else(|| panic!("{line} is short")));
        Self { method, path, who, gets, body: words.collect::<Vec<_>>().join(" ") }
    }

    fn is_open(&self) -> bool {
        self.who == "anyone" || self.who.starts_with("open:")
    }

    fn admitted(&self) -> BTreeSet<&'a str> {
        self.who.trim_start_matches("open:").split(',').collect()
    }
}

#[derive(Debug, PartialEq)]
struct RouteOutcome {
    /// `ok`, or a problem's code.
    code: String,
    /// Empty for a stream.
    body: String,
}

struct Trial {
    fixture: SecurityFixture,
    client: Client,
    /// Every kind of token that the server knows.
    kinds: BTreeSet<String>,
    revoked: String,
    failures: Vec<String>,
}

impl Trial {
    fn ask(&self, route: &Expectation, path: &str, token: Option<&str>) -> RouteOutcome {
        let mut request =
            self.client.request(route.method.parse().unwrap(), format!("{}{path}", self.fixture.server.url));
        if route.method == "POST" {
            let body = route.body.replace("$token", token.unwrap_or_default());
            request = request.header("content-type", "application/json").body(body);
        }
        let response = token.into_iter().fold(request, |request, token| request.bearer_auth(token)).send().unwrap();
        let is_stream = response.headers().get("content-type").is_some_and(|kind| kind == "text/event-stream");
        let (status, body) =
            (response.status().as_u16(), if is_stream { String::new() } else { response.text().unwrap() });
        let problem: Value = serde_json::from_str(&body).unwrap_or_default();
        let code = match problem["code"].as_str() {
            _ if status < 400 => "ok".into(),
            // This test is a guesser itself.
            Some("too_many_guesses") => "unauthorized".into(),
            code => code.map_or(status.to_string(), Into::into),
        };
        RouteOutcome { code, body }
    }

    fn check(
        &mut self,
        holds: bool,
        route: &Expectation,
        who: &str,
        wanted: &str,
        RouteOutcome { code, body }: &RouteOutcome,
    ) {
        if !holds {
            let Expectation { method, path, .. } = route;
            self.failures.push(format!("{method} {path}, for {who}: wanted {wanted}, and got {code} {body:.200}"));
        }
    }

    fn expect(
        &mut self,
        route: &Expectation,
        path: &str,
        (who, token): (&str, Option<&str>),
        codes: &str,
    ) -> RouteOutcome {
        let answer = self.ask(route, path, token);
        self.check(codes.split(',').any(|code| code == answer.code), route, who, codes, &answer);
        answer
    }

    /// A write gets a room or a tree of its own, so that no line depends on another.
    fn belongings_for(&self, route: &Expectation) -> Belongings {
        let (mut ann, server) = (self.fixture.ann.clone(), &self.fixture.server);
        match route.path {
            path if path.ends_with("/lines") => ann.open_chat(server, PRIVATE),
            path if route.method == "GET" || path.contains("/devices/") => {}
            path if path.starts_with("/v1/room") => _ = ann.open_room(server, PRIVATE),
            path if path.starts_with("/v1/tokens") || path == "/v1/signin" => ann.issue_spares(server),
            path if ann.fill(path).1 => ann.begin_tree(server, PRIVATE),
            _ => {}
        }
        ann
    }

    fn try_route(&mut self, route: &Expectation) {
        let (admitted, revoked) = (route.admitted(), self.revoked.clone());
        let ann = self.belongings_for(route);
        let (path, _) = ann.fill(route.path);
        let held = ann.tokens.iter().map(|(kind, token)| (*kind, Some(&**token)));
        let others = [("nobody", None), ("a guesser", Some("wr_guessed")), ("a revoked token", Some(&*revoked))];
        for (kind, token) in held.chain(others).filter(|(kind, _)| !admitted.contains(kind)) {
            let wanted = match route.who {
                "anyone" => route.gets,
                _ if (self.kinds.contains(kind) || kind == "customer") && !route.is_open() => "wrong_token_kind",
                _ => "unauthorized",
            };
            self.expect(route, &path, (kind, token), wanted);
        }
        for kind in admitted.into_iter().filter(|kind| *kind != "anyone") {
            self.try_kind(route, kind);
        }
    }

    /// Someone else goes first, so that the owner's answer shows that there was something to be kept from them.
    fn try_kind(&mut self, route: &Expectation, kind: &str) {
        let ann = self.belongings_for(route);
        let (path, is_owned) = ann.fill(route.path);
        let (who, mut refusal) = (format!("someone else's {kind}"), None);
        let mut bob = self.fixture.bob.clone();
        if route.path.ends_with("/lines") {
            bob.open_chat(&self.fixture.server, "Hello");
        }
        match bob.tokens.get(kind).cloned() {
            Some(bob) if is_owned => {
                let answer = self.expect(route, &path, (&who, Some(&bob)), "not_found");
                let of_nothing = self.ask(route, &path.replace("_01", "_00"), Some(&bob));
                self.check(answer == of_nothing, route, &who, &of_nothing.body, &answer);
                refusal = Some(answer);
            }
            Some(bob) if route.method == "GET" => {
                let answer = self.expect(route, &path, (&who, Some(&bob)), "ok");
                let shows = |private: &str| answer.body.contains(private);
                let shown = shows(PRIVATE) || ["roots", "rooms", "units"].iter().any(|word| shows(&ann.ids[word]));
                self.check(!shown, route, &who, "nothing of Ann's", &answer);
            }
            _ => {}
        }
        let answer = self.expect(route, &path, (kind, Some(&ann.tokens[kind])), route.gets);
        self.check(refusal.as_ref() != Some(&answer), route, kind, "more than someone else gets", &answer);
    }
}

fn words(list: &Value) -> BTreeSet<String> {
    list.as_array().unwrap().iter().map(text).collect()
}

/// What `/openapi.json` lists and the expectations do not, or lists otherwise.
fn unexpected(document: &Value, routes: &[Expectation]) -> Vec<String> {
    let mut failures = Vec::new();
    for (path, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let (method, kinds) = (method.to_uppercase(), words(&operation["x-token-kinds"]));
            match routes.iter().find(|route| route.method == method && route.path == path) {
                None => failures.push(format!("{method} {path} has no line in routes.txt")),
                Some(route) if route.is_open() && kinds.is_empty() => {}
                Some(route) if kinds.iter().eq(route.admitted().into_iter().filter(|kind| *kind != "customer")) => {}
                Some(_) => failures.push(format!("{method} {path} says that it takes {kinds:?}")),
            }
        }
    }
    failures
}

#[test]
fn every_route_lets_in_only_those_whom_it_should() {
    let lines =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/binary/security/routes.txt")).unwrap();
    let routes: Vec<_> =
        lines.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(Expectation::read).collect();
    let fixture = SecurityFixture::assemble();
    let document = fixture.server.get("", "/openapi.json").ok();
    let kinds = words(&document["components"]["schemas"]["TokenKind"]["enum"]);
    assert!(kinds.iter().all(|kind| fixture.ann.tokens.contains_key(&**kind)), "Ann needs one of each of {kinds:?}");
    let (revoked, id) = fixture.server.issue(json!({"kind": "operator", "name": "gone"}));
    fixture.server.get(&revoked, "/v1/me").ok();
    fixture.server.revoke(&id);

    let client = Client::builder().no_proxy().redirect(Policy::none()).build().unwrap();
    let mut trial = Trial { fixture, client, kinds, revoked, failures: unexpected(&document, &routes) };
    routes.iter().for_each(|route| trial.try_route(route));
    assert!(trial.failures.is_empty(), "\n{}", trial.failures.join("\n"));
}

#[test]
fn someone_elses_work_cannot_be_reached_through_a_body_either() {
    let SecurityFixture { server, mut ann, bob, .. } = SecurityFixture::assemble();
    let (asked, ended) = (ann.ids["assignments"].clone(), json!({"kind": "completed", "text": "NEEDS INPUT: When?"}));
    ann.begin_tree(&server, PRIVATE);
    let [id, turn, thread] = ["assignments", "turns", "threads"].map(|word| &ann.ids[word]);
    let batch = json!({"turns": [{"id": turn, "end": ended}]});
    let taken = server.post(&bob.tokens["worker"], "/v1/turns/batch", batch.clone()).ok();
    assert_has(&taken, json!({"turns": [{"ended": null, "problem": {"status": 404}}]}));
    assert_has(
        &server.post(&ann.tokens["worker"], "/v1/turns/batch", batch).ok(),
        json!({"turns": [{"problem": null}]}),
    );

    let item = server.get(&ann.tokens["runtime"], "/v1/inbox?wait=30").ok()["items"][0]["id"].take();
    let before = server.events_of(&ann.ids["roots"]);
    let resume = json!([{"interruptId": format!("{}.1", ann.ids["cards"]), "status": "cancelled"}]);
    for (kind, path, body) in [
        ("runtime", "/v1/jobs", json!({"bot_ids": ["own"], "message": "Monday", "answers": id})),
        ("runtime", "/v1/jobs", json!({"bot_ids": ["own"], "message": "Monday", "thread": thread})),
        ("person", "/v1/bots/own/messages", json!({"text": "Monday", "thread": thread})),
        ("person", "/v1/agents/own", json!({"threadId": "t", "resume": resume})),
    ] {
        let reply = server.post(&bob.tokens[kind], path, body.clone());
        assert_eq!(reply.0, 404, "{path} {body}: {}", reply.1);
    }
    let acknowledged = server.post(&bob.tokens["runtime"], "/v1/inbox/ack", json!({"ids": [item]})).ok();
    assert_eq!(acknowledged["acknowledged"], 0);
    for (kind, name, arguments) in [
        ("runtime", "assignment_status", json!({"id": asked})),
        ("turn", "coordinate_bots", json!({"bot_ids": ["own"], "message": "Monday", "answers": id})),
    ] {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}});
        let result = server.post(&bob.tokens[kind], "/v1/mcp", call).ok()["result"].take();
        assert_has(&result, json!({"structuredContent": {"ok": false, "code": "not_found"}}));
    }
    assert_eq!(server.events_of(&ann.ids["roots"]), before);
    assert_eq!(server.get(OPERATOR, &format!("/v1/assignments/{id}")).ok()["status"], "needs_input");
}
