//! One token or person takes all that it can, and the others are still served.

use std::{io::Read, net::TcpStream};

use serde_json::json;

use super::{
    HEALTH, head,
    limits::{is_answered, last_words},
    send, under_way,
};
use crate::support::{OPERATOR, TestServer, checks::assert_says, eventually, text, wire::read_reply};

const FILES: usize = 512;
/// Of these files, those that long polls and feeds may take.
const WAITS: usize = FILES * 55 / 64;
const MESSAGES: &str = "/v1/bots/a/messages";

fn small_server() -> TestServer {
    let mut server = TestServer::start("[bots.a]");
    server.restart_under(&format!("-n {}", FILES + 8 * std::thread::available_parallelism().unwrap().get()));
    server
}

fn get(path: &str, token: &str) -> String {
    head(&format!("GET {path}"), token, 0)
}

fn post(path: &str, token: &str, body: serde_json::Value) -> String {
    head(&format!("POST {path}"), token, body.to_string().len()) + &body.to_string()
}

fn status_of(socket: &TcpStream) -> u16 {
    let mut start = [0; 12];
    eventually(|| (socket.peek(&mut start).unwrap() == start.len()).then_some(()));
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

/// Repeats a request whose answer begins at once and is left unread. Gives those that were served, and the first refused.
fn fill(server: &TestServer, request: &str) -> (Vec<TcpStream>, TcpStream) {
    let mut served = Vec::new();
    for _ in 0..FILES {
        let socket = send(server, request);
        if status_of(&socket) != 200 {
            return (served, socket);
        }
        served.push(socket);
    }
    panic!("none was refused");
}

/// Each of these comes on a new connection.
fn assert_health_and_operator_get_through(server: &TestServer) {
    let message = post(MESSAGES, OPERATOR, json!({"text": "Work", "thread": "new"}));
    for request in [HEALTH, &get("/readyz", ""), &get("/v1/bots", OPERATOR), &message] {
        read_reply(&send(server, request)).ok();
    }
    read_reply(&send(server, get("/v1/notices?wait=0.01", OPERATOR))).ok();
}

fn tree_feed(server: &TestServer, token: &str) -> String {
    let root = server.record(&server.begin(token, "a", "Work"))["root_id"].take();
    get(&format!("/v1/roots/{}/feed", text(&root)), token)
}

#[test]
fn a_token_and_a_person_have_a_share_of_the_feeds_and_get_it_back() {
    let server = small_server();
    let (ann, anns_other, bob) = (server.person("ann"), server.person("ann"), server.person("bob"));
    let feed = tree_feed(&server, &ann);
    let (first, refused) = fill(&server, &feed);
    assert_eq!(first.len(), (WAITS * 2).div_ceil(3));
    assert_says(&last_words(refused), "too_many_connections");
    server.post(&ann, MESSAGES, json!({"text": "A full share of feeds stops no other request"})).ok();

    let anns_tokens = [anns_other, server.person("ann"), server.person("ann")];
    let more: Vec<_> = anns_tokens.iter().flat_map(|token| fill(&server, &feed.replace(&ann, token)).0).collect();
    assert_eq!(first.len() + more.len(), (WAITS * 8).div_ceil(9));
    assert_eq!(status_of(&send(&server, tree_feed(&server, &bob))), 200);
    assert_health_and_operator_get_through(&server);

    let share = first.len();
    drop((first, more));
    eventually(|| (fill(&server, &feed).0.len() == share).then_some(()));
}

#[test]
fn every_kind_of_long_poll_counts() {
    let server = small_server();
    let (ann, runtime) = (server.person("ann"), server.runtime_token("ci"));
    let worker = server.issue(json!({"kind": "worker", "name": "w", "bots": ["a"]})).0;
    let job = server.post(&runtime, "/v1/jobs", json!({"bot_ids": ["a"], "message": "Work"})).ok();
    server.claim("a");
    let params = json!({"name": "assignment_status", "arguments": {"id": job["receipts"][0]["id"], "wait": 50}});
    for poll in [
        get("/v1/notices?wait=60", &ann),
        post("/v1/turns/claim", &worker, json!({"bots": ["a"], "wait": 60})),
        post("/v1/mcp", &runtime, json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})),
    ] {
        let mut polls: Vec<_> = (0..WAITS).map(|_| send(&server, &poll)).collect();
        eventually(|| {
            for refused in polls.extract_if(.., |socket| is_answered(socket)) {
                assert_eq!(status_of(&refused), 429);
            }
            (polls.len() <= (WAITS * 2).div_ceil(3)).then_some(())
        });
        read_reply(&send(&server, HEALTH)).ok();
        for mut poll in polls {
            poll.shutdown(std::net::Shutdown::Write).unwrap();
            poll.read_to_end(&mut Vec::new()).ok();
        }
    }
}

#[test]
fn the_rooms_that_one_person_opened_have_one_share() {
    let server = small_server();
    let (ann, bob) = (server.person("ann"), server.person("bob"));
    let watch_new_room = |token: &str| {
        let room = server.post(token, "/v1/rooms", json!({"goal": "Lunch", "name": "Host", "seats": 2})).ok();
        get("/v1/feed", &text(&room["watch_token"]))
    };
    let feeds: Vec<_> = (0..4).flat_map(|_| fill(&server, &watch_new_room(&ann)).0).collect();
    assert_eq!(feeds.len(), (WAITS * 8).div_ceil(9));
    for feed in [watch_new_room(&bob), tree_feed(&server, &ann)] {
        assert_eq!(status_of(&send(&server, feed)), 200);
    }
}

#[test]
fn health_and_the_operator_get_through_when_many_tokens_and_strangers_fill_the_server() {
    let server = small_server();
    let people: Vec<_> = (0..12).map(|n| server.person(&n.to_string())).collect();
    let requests: Vec<_> = people.iter().map(|person| tree_feed(&server, person)).collect();
    let feeds: Vec<_> = requests.iter().flat_map(|feed| fill(&server, feed).0).collect();
    assert_eq!(feeds.len(), WAITS);
    assert_says(&last_words(send(&server, &requests[11])), "overloaded");
    let unfinished = |person: &String| send(&server, head(&format!("POST {MESSAGES}"), person, 2));
    let _slow: Vec<_> = people.iter().cycle().take(100).map(unfinished).collect();
    assert_health_and_operator_get_through(&server);

    let idle: Vec<_> = (0..100).map(|_| under_way(&server, "")).collect();
    let _silent: Vec<_> = (0..100).map(|_| send(&server, "")).collect();
    let _anonymous: Vec<_> = (0..100).map(|_| send(&server, head("POST /v1/room/join", "", 2))).collect();
    assert_health_and_operator_get_through(&server);
    assert_eq!(last_words(idle.into_iter().next().unwrap()), "");
    for mut feed in feeds {
        feed.set_nonblocking(true).unwrap();
        let still_open = feed.read_to_end(&mut Vec::new()).unwrap_err();
        assert_eq!(still_open.kind(), std::io::ErrorKind::WouldBlock);
    }
}

#[test]
fn the_operators_own_feeds_keep_nobody_out() {
    let server = small_server();
    let (_feeds, refused) = fill(&server, &tree_feed(&server, OPERATOR));
    read_reply(&refused).refused(429, "too_many_connections");
    for request in [HEALTH, &get("/v1/bots", OPERATOR), &tree_feed(&server, &server.person("ann"))] {
        assert_eq!(status_of(&send(&server, request)), 200);
    }
}

#[test]
fn unread_answers_count_against_their_token_until_its_client_leaves() {
    let server = TestServer::start("bots.a = { slots = 64 }\nbots.lead = {}");
    let ann = server.person("ann");
    let root = server.begin(&ann, "lead", "Work");
    let lead = server.claim("lead");
    // The answer must be larger than the kernel's buffers for a socket.
    for n in 0..40 {
        let hand_off = json!({"bot_ids": ["a"], "message": format!("Part {n}"), "thread": "new"});
        server.in_turn(&lead, "tools/coordinate_bots", hand_off).ok();
        server.complete(&server.claim("a"), &"word ".repeat(50_000));
    }
    let path = format!("/v1/roots/{}", text(&server.record(&root)["root_id"]));
    let (unread, refused) = fill(&server, &get(&path, &ann));
    read_reply(&refused).refused(429, "too_many_reads");
    // Each is streamed, and holds half a megabyte of the token's 64.
    assert!((100..=128).contains(&unread.len()), "{} were held", unread.len());
    server.get(&ann, "/v1/bots").ok();
    assert_eq!(status_of(&send(&server, get(&path, OPERATOR))), 200);
    drop(unread);
    eventually(|| (status_of(&send(&server, get(&path, &ann))) == 200).then_some(()));
}

#[test]
fn work_past_a_share_is_refused_at_each_door_and_a_repeat_gets_its_first_answer() {
    let mut server = TestServer::start(
        "bots.a = {}\nlimits.live_assignments = 1\nwebhooks.ci = { bot = 'a', secret_env = 'HOOK_SECRET' }",
    );
    server.restart_with(|command| command.env("HOOK_SECRET", "a-secret-that-is-long-enough"));
    let (ann, runtime) = (server.person("ann"), server.runtime_token("ci"));
    let job = json!({"bot_ids": ["a"], "message": "Work"});
    for (token, path, body) in [
        (&*ann, MESSAGES, json!({"text": "Work", "thread": "new"})),
        (&runtime, "/v1/jobs", job.clone()),
        ("a-secret-that-is-long-enough", "/v1/hooks/ci", json!({"build": "red"})),
    ] {
        let first = server.post_keyed(token, path, "first", &body);
        assert!(first.1["id"].is_string(), "{first:?}");
        server.post_keyed(token, path, "second", &body).refused(429, "too_much_work");
        assert_eq!(server.post_keyed(token, path, "first", &body).1, first.1);
    }
    let run = json!({"threadId": "t", "messages": [{"role": "user", "content": "Work"}]});
    server.post(&ann, "/v1/agents/a", run).refused(429, "too_much_work");
    let params = json!({"name": "coordinate_bots", "arguments": job});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    assert_eq!(server.post(&runtime, "/v1/mcp", call).ok()["result"]["structuredContent"]["code"], "too_much_work");
}
