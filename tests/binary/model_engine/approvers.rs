//! A bot whose outward calls are its approvers' to allow.

use serde_json::{Value, json};

use super::{
    await_cards, cancel, config,
    mock::{MockModel, MockReply},
    result_of, serve,
    toolserver::ToolServer,
};
use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says, column},
    eventually, text,
};

const APPROVERS: &str = "approvers = [\"Sam\"]\n";

fn refund() -> MockReply {
    MockReply::call("mail__send", json!({"refund": 17}))
}

fn allow(server: &TestServer, token: &str, card: &Value) -> u16 {
    server.post(token, &format!("/v1/cards/{}", text(&card["id"])), json!({"allow": true})).0
}

#[test]
fn an_approver_decides_with_the_request_in_front_of_them_and_sees_no_more() {
    let (model, tools) = (MockModel::saying([refund(), MockReply::text("Refunded")]), ToolServer::start());
    let mut server = serve(&model, "openai", &format!("{APPROVERS}{}[bots.front]\nchief = true", tools.table()));
    let (ann, sam, other) = (server.customer("ann", &["front"]), server.person("Sam"), server.person("Olu"));
    let message = json!({"text": "My kettle leaks", "metadata": {"order": "A-17"}});
    let root = text(&server.post(&ann, "/v1/bots/front/messages", message).ok()["id"]);
    let turn = server.claim("front");
    server.post(&ann, "/v1/bots/front/messages", json!({"text": "It is the red one"})).ok();
    let hand_off = json!({"bot_ids": ["a"], "message": "Refund A-17", "reason": "It leaks"});
    let child = text(&server.in_turn(&turn, "tools/coordinate_bots", hand_off).ok()["receipts"][0]["id"]);
    server.in_turn(&turn, "end", json!({"kind": "completed", "seen": 1})).ok();

    let notices = server.get(&sam, "/v1/notices?wait=30").ok();
    assert_has(&notices["notices"], json!([{"kind": "card_raised", "person": "shop/ann", "approvers_of": "a"}]));
    server.restart();
    let context = json!({
        "origin": {"person": "shop/ann"},
        "metadata": {"order": "A-17"},
        "requests": [{"bot": "front", "brief": "My kettle leaks"}, {"bot": "a", "brief": "Refund A-17", "reason": "It leaks"}],
        "follow_ups": ["It is the red one"],
    });
    let cards = server.open_cards(&sam);
    assert_has(&cards, json!([{"for_approvers": true, "args": {"refund": 17}, "context": context}]));
    let id = text(&cards[0]["id"]);
    assert_eq!(server.get(&sam, &format!("/v1/cards/{id}")).ok(), cards[0]);
    let shown = server.command(&["answer", &id, "--url", &server.url, "--token", &sam]).output().unwrap();
    for words in ["shop/ann", "My kettle leaks", "It leaks", "red one", "order: A-17"] {
        assert_says(&String::from_utf8_lossy(&shown.stdout), words);
    }
    assert_eq!(server.get(&sam, &format!("/v1/roots/{root}")).0, 404);
    assert_eq!([&ann, &other].map(|token| server.open_cards(token)), [json!([]), json!([])]);
    assert_eq!(server.get(&other, "/v1/notices").ok()["notices"], json!([]));
    assert_has(
        &server.get(&ann, &format!("/v1/assignments/{child}")).ok(),
        json!({"waiting_on": {"kind": "approvers"}}),
    );
    server.assert_idle("front");

    let (impostor, _) = server.issue(json!({"kind": "person", "name": "Sam", "bots": ["a"]}));
    assert_eq!([&ann, &other, &impostor].map(|token| allow(&server, token, &cards[0])), [403, 404, 404]);
    assert_eq!(server.post(&ann, &format!("/v1/assignments/{child}/answer"), json!({"text": "yes"})).0, 409);
    assert_eq!(tools.calls(), json!([]));
    assert_eq!(allow(&server, &sam, &cards[0]), 200);
    assert_eq!(result_of(&server, &child), "Refunded");
    assert_eq!(column(&tools.calls(), "name"), ["send"]);
    assert_has(&tools.metas(), json!([{"wardroom/person": "shop/ann", "wardroom/root": root}]));
    server.assert_sound();
}

#[test]
fn an_approver_reads_what_led_up_to_a_bare_yes_and_no_result_of_a_pages_tool() {
    let offer = format!("Shall I refund A-17? {}", "Sorry. ".repeat(1000)).trim().to_owned();
    let replies = [MockReply::text("Hi"), MockReply::text(&offer), MockReply::call("read_page", json!({})), refund()];
    let (model, tools) = (MockModel::saying(replies), ToolServer::start());
    let server = serve(&model, "openai", &format!("{APPROVERS}{}", tools.table()));
    let (ann, sam) = (server.customer("ann", &["a"]), server.person("Sam"));
    server.await_end(&server.begin(&ann, "a", "A matter in another thread"));
    let complaint = server.post(&ann, "/v1/bots/a/messages", json!({"text": "My kettle leaks"})).ok();
    server.await_end(&text(&complaint["id"]));
    let yes = json!({"text": "Yes, please", "tools": [{"name": "read_page", "description": "Reads the page"}]});
    server.post(&ann, "/v1/bots/a/messages", yes).ok();
    let call = text(&await_cards(&server)[0]["id"]);
    server.post(&ann, &format!("/v1/cards/{call}"), json!({"text": "<html>"})).ok();

    let card = eventually(|| server.open_cards(&sam).get(0).cloned());
    assert_eq!(card["context"]["earlier"], json!([{"brief": "My kettle leaks", "result": offer}]));
    assert_eq!(card["context"]["follow_ups"], json!([]));
    let id = text(&card["id"]);
    assert_eq!(server.get(&sam, &format!("/v1/cards/{id}")).ok(), card);
    let shown = server.command(&["answer", &id, "--url", &server.url, "--token", &sam]).output().unwrap();
    assert_says(&String::from_utf8_lossy(&shown.stdout), "My kettle leaks");
    server.assert_sound();
}

#[test]
fn what_a_customer_types_meanwhile_is_answered_and_decides_nothing() {
    let replies = [refund(), MockReply::text("It is with our staff"), MockReply::text("Refunded")];
    let (model, tools) = (MockModel::saying(replies), ToolServer::start());
    let server = serve(&model, "openai", &format!("{APPROVERS}{}", tools.table()));
    let (ann, sam) = (server.customer("ann", &["a"]), server.person("Sam"));
    let run = |input: Value| server.request(reqwest::Method::POST, &ann, "/v1/agents/a").json(&input).send().unwrap();
    drop(run(json!({"threadId": "t", "messages": [{"role": "user", "content": "Refund me"}]})));
    let card = await_cards(&server)[0].take();
    let resume = json!([{"interruptId": format!("{}.1", text(&card["id"])), "status": "resolved", "payload": true}]);
    assert_eq!(run(json!({"threadId": "t", "resume": resume})).status(), 403);

    let typed =
        server.post(&ann, "/v1/bots/a/messages", json!({"text": "yes, allow", "thread": card["thread_id"]})).ok();
    assert_eq!(result_of(&server, &text(&typed["id"])), "It is with our staff");
    assert_eq!((server.open_cards(&sam), tools.calls()), (json!([card]), json!([])));
    assert_eq!(allow(&server, &sam, &card), 200);
    assert_eq!(result_of(&server, &text(&card["root_id"])), "Refunded");
    assert_eq!(column(&tools.calls(), "name"), ["send"]);
}

#[test]
fn a_reload_moves_open_approvals_to_whoever_approves_now() {
    let (model, tools) = (MockModel::start(|_| refund()), ToolServer::start());
    let file =
        |more: &str| config(&model.table("main", "openai"), &format!("level = \"ask\"\n{more}{}", tools.table()));
    let server = TestServer::start(&file(""));
    let (ann, sam, olu) = (server.customer("ann", &["a"]), server.person("Sam"), server.person("Olu"));
    let root = server.begin(&ann, "a", "Refund me");
    let own = await_cards(&server)[0].take();
    server.reload(&file(APPROVERS)).ok();
    let card = server.open_cards(&sam)[0].take();
    assert_eq!([&own, &card].map(|card| allow(&server, &ann, card)), [403, 403]);
    server.reload(&file("approvers = [\"Olu\"]\n")).ok();
    assert_eq!((server.open_cards(&sam), allow(&server, &sam, &card)), (json!([]), 404));
    assert_eq!(allow(&server, &olu, &card), 200);

    let next = await_cards(&server)[0].take();
    assert_eq!(column(&tools.calls(), "name"), ["send"]);
    server.reload(&file("")).ok();
    assert_eq!(allow(&server, &ann, &next), 403);
    cancel(&server, &root);
    eventually(|| (server.open_cards(OPERATOR) == json!([])).then_some(()));
    assert_eq!(column(&tools.calls(), "name"), ["send"]);
}

#[test]
fn approvers_who_are_named_during_a_turn_are_asked() {
    let look = MockReply::call("mail__look", json!({"then": "wait"}));
    let (model, tools) = (MockModel::saying([look, refund()]), ToolServer::start());
    let server = serve(&model, "openai", &tools.table());
    server.begin(&server.customer("ann", &["a"]), "a", "Refund me");
    tools.await_call();
    server.reload(&config(&model.table("main", "openai"), &format!("{APPROVERS}{}", tools.table()))).ok();
    tools.answer_waiting_calls();
    assert_has(&await_cards(&server), json!([{"for_approvers": true}]));
    assert_eq!(column(&tools.calls(), "name"), ["look"]);
}
