//! `/v1/agents/{bot}`.

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    rooms::follower::FeedFollower,
    support::{OPERATOR, TestServer, checks::assert_has, text},
};

const AGENT: &str = "/v1/agents/a";

struct FollowedRun {
    follower: FeedFollower,
    /// Our own ids for its work.
    work: Value,
}

impl FollowedRun {
    fn start(server: &TestServer, token: &str, input: &Value) -> Self {
        let mut follower = FeedFollower::of(server.request(Method::POST, token, AGENT).json(input));
        let mut started = follower.event().unwrap();
        assert_has(&started, json!({"type": "RUN_STARTED", "threadId": input["threadId"]}));
        Self { follower, work: started["metadata"].take() }
    }

    fn events(mut self) -> Vec<Value> {
        std::iter::from_fn(|| self.follower.event()).collect()
    }

    /// The replies, and the last event.
    fn told(self) -> (Vec<String>, Value) {
        let mut events = self.events();
        (events.iter().filter_map(|event| event.get("delta")).map(text).collect(), events.pop().unwrap())
    }

    fn interrupt(self) -> Value {
        self.told().1["outcome"]["interrupts"][0].take()
    }
}

fn saying(run: &str, content: impl Into<Value>) -> Value {
    json!({"threadId": "my chat", "runId": run, "messages": [{"id": run, "role": "user", "content": content.into()}]})
}

fn resuming(interrupt: &Value, status: &str, payload: Value) -> Value {
    json!({"threadId": "my chat", "resume": [{"interruptId": interrupt["id"], "status": status, "payload": payload}]})
}

#[test]
fn a_repeated_run_follows_the_same_work_after_its_client_left_and_a_kill() {
    let mut server = TestServer::start("[bots.a]");
    let mut input = saying("1", json!([{"type": "text", "text": "Two"}, {"type": "text", "text": "parts"}]));
    let work = FollowedRun::start(&server, OPERATOR, &input).work;
    server.restart();
    let (run, turn) = (FollowedRun::start(&server, OPERATOR, &input), server.claim("a"));
    assert_eq!((&run.work, &turn["brief"]), (&work, &json!("Two\nparts")));
    server.complete(&turn, "Done");
    let events = run.events();
    assert_has(&json!(events), json!([{}, {"delta": "Done"}, {}, {"outcome": {"type": "success"}, "result": "Done"}]));

    input["messages"].as_array_mut().unwrap().push(json!({"id": events[0]["messageId"], "role": "assistant"}));
    assert_eq!(FollowedRun::start(&server, OPERATOR, &input).events(), events[3..]);
    server.post(OPERATOR, AGENT, saying("1", "Other words")).refused(409, "idempotency_conflict");
    server.assert_idle("a");
    server.assert_sound();
}

#[test]
fn an_idempotency_key_stands_in_for_a_run_id() {
    let server = TestServer::start("[bots.a]");
    let send = |words| {
        let input = json!({"threadId": "my chat", "messages": [{"role": "user", "content": words}]});
        server.request(Method::POST, OPERATOR, AGENT).header("Idempotency-Key", "first").json(&input)
    };
    let work = || FeedFollower::of(send("Hello")).event().unwrap()["metadata"].take();
    let first = work();
    server.complete(&server.claim("a"), "Done");
    assert_eq!(work(), first);
    assert_eq!(send("Other words").send().unwrap().status(), 409);
    server.assert_idle("a");
}

#[test]
fn a_thread_id_names_one_thread_for_each_person() {
    let mut server = TestServer::start("[bots.a]");
    let thread =
        |server: &TestServer, token: &str, input| FollowedRun::start(server, token, &input).work["thread_id"].take();
    let first = thread(&server, &server.person("ann"), saying("1", "Hello"));
    server.restart();
    let ann = server.person("ann");
    assert_eq!(thread(&server, &ann, saying("2", "Again")), first);
    assert_ne!(thread(&server, &server.person("bob"), saying("1", "Hello")), first);
    let mut elsewhere = saying("2", "Again");
    elsewhere["threadId"] = "another".into();
    assert_ne!(thread(&server, &ann, elsewhere), first);
    let transcript = server.get(&ann, &format!("/v1/threads/{}", text(&first))).ok();
    assert_has(&transcript["messages"], json!([{"text": "Hello"}, {"text": "Again"}]));
}

#[test]
fn a_resume_after_a_kill_tells_what_happened_between_the_runs() {
    let mut server = TestServer::start("[bots.a]\nlevel = 'ask'\n[bots.b]\nlevel = 'ask'\n[bots.c]");
    let (run, turn) = (FollowedRun::start(&server, OPERATOR, &saying("1", "Plan it")), server.claim("a"));
    let (asker, other) = (server.hand(&turn, "b", "Book"), server.hand(&turn, "c", "Look"));
    server.complete(&turn, "");
    let card = json!({"kind": "approval", "title": "Pay?", "args": {"euros": 9}});
    server.in_turn(&server.claim("b"), "end", json!({"kind": "needs_input", "text": "", "cards": [card]})).ok();
    let interrupt = run.interrupt();
    assert_has(&interrupt, json!({"reason": "approval", "subagentRunId": asker, "metadata": {"card": card}}));
    server.complete(&server.claim("c"), "Seen");
    server.restart();

    let allow = resuming(&interrupt, "resolved", json!(true));
    server.post(&server.person("bob"), AGENT, allow.clone()).refused(404, "not_found");
    server.post(OPERATOR, "/v1/agents/b", allow.clone()).refused(404, "not_found");
    for payload in [json!(null), json!("yes"), json!({"ok": true})] {
        server.post(OPERATOR, AGENT, resuming(&interrupt, "resolved", payload)).refused(400, "invalid_arguments");
    }
    let run = FollowedRun::start(&server, OPERATOR, &allow);
    server.complete(&server.claim("b"), "Booked");
    server.complete(&server.claim("a"), "All set");
    let events = run.events();
    let started = |id| json!({"type": "SUBAGENT_STARTED", "subagentRunId": id});
    let finished = |id, result| json!({"type": "SUBAGENT_FINISHED", "subagentRunId": id, "result": result});
    let subagents = json!([started(&asker), started(&other), finished(&other, "Seen"), finished(&asker, "Booked")]);
    assert_has(&json!(events[..4]), subagents);
    assert_eq!(FollowedRun::start(&server, OPERATOR, &allow).told().0, ["All set"]);
    server.assert_sound();
}

#[test]
fn a_plain_message_answers_the_question_and_a_cancelled_interrupt_stops_the_work() {
    let server = TestServer::start("[bots.a]");
    let run = FollowedRun::start(&server, OPERATOR, &saying("1", "Book a table"));
    server.complete(&server.claim("a"), "Gladly.\nNEEDS INPUT: Where?");
    assert_eq!(run.interrupt()["message"], "Where?");

    let (run, turn) = (FollowedRun::start(&server, OPERATOR, &saying("2", "Nearby")), server.claim("a"));
    assert_eq!(turn["answer"], "Nearby");
    server.complete(&turn, "Good.\nNEEDS INPUT: When?");
    let (replies, last) = run.told();
    assert_eq!(replies, ["Good."]);
    let cancel = resuming(&last["outcome"]["interrupts"][0], "cancelled", Value::Null);
    assert_eq!(FollowedRun::start(&server, OPERATOR, &cancel).told().1["outcome"]["type"], "cancelled");
    assert_eq!(server.record(&text(&turn["root_id"]))["status"], "cancelled");
}

#[test]
fn a_question_that_its_requester_decides_interrupts_nothing() {
    let server = TestServer::start("[bots.a]\n[bots.b]");
    let (run, turn) = (FollowedRun::start(&server, OPERATOR, &saying("1", "Plan it")), server.claim("a"));
    server.hand(&turn, "b", "Pick a colour");
    server.complete(&turn, "");
    for (bot, words) in [("b", "NEEDS INPUT: Which?\nDefault: red"), ("a", ""), ("b", "Red"), ("a", "It is red")] {
        server.complete(&server.claim(bot), words);
    }
    assert_eq!(run.told().1["result"], "It is red");
}

#[test]
fn a_run_follows_a_message_that_its_turn_never_saw() {
    let server = TestServer::start("[bots.a]\ncapabilities = { steer = true }");
    let (first, turn) = (FollowedRun::start(&server, OPERATOR, &saying("1", "One")), server.claim("a"));
    let second = FollowedRun::start(&server, OPERATOR, &saying("2", "Two"));
    assert_eq!(second.work, first.work);
    server.complete(&turn, "First");
    server.complete(&server.claim("a"), "Second");
    assert_eq!(first.told().0, ["First"]);
    assert_eq!(second.told().0, ["First", "Second"]);
}

#[test]
fn a_run_that_cannot_start_gets_a_problem_and_starts_nothing() {
    let server = TestServer::start("[bots.a]");
    server.post(&server.runtime_token("ci"), AGENT, saying("1", "Hi")).refused(403, "wrong_token_kind");
    server.post(OPERATOR, "/v1/agents/zed", saying("1", "Hi")).refused(404, "unknown_bot");
    server.post(OPERATOR, AGENT, saying("1", json!([{"type": "image"}]))).refused(422, "unsupported");
    for input in [json!({}), json!({"threadId": "t"}), saying("1", " "), saying("1", 5)] {
        server.post(OPERATOR, AGENT, input).refused(400, "invalid_arguments");
    }
    server.post(OPERATOR, AGENT, resuming(&json!({"id": "odd"}), "resolved", json!("x"))).refused(404, "not_found");
    server.assert_idle("a");
}
