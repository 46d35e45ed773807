//! Opening a chat room, and talking in it.

use super::{
    follower::{FeedFollower, view},
    party::{Party, items},
    *,
};
use crate::support::eventually;

/// A chat room with the default number of seats, in which `people` sit: Ann, Bo and so on.
pub fn open_chat(server: &TestServer, people: usize) -> Party<'_> {
    Party::seated(server, json!({"kind": "chat", "title": "Kitchen table", "seats": null}), people)
}

pub fn ends_with(words: &str) -> impl Fn(&Value) -> bool {
    move |chat| items(&chat["lines"]).last().is_some_and(|line| line["text"] == words)
}

#[test]
fn a_chat_room_is_live_at_once_and_plans_nothing() {
    let server = TestServer::start(UNPACED);
    let chat = open_chat(&server, 2);
    let long = format!("Dinner is moved to Friday instead.\n\n{}", "word ".repeat(1500));
    assert_eq!(chat.post(1, "say", json!({"text": long})).ok()["route"], "room");

    let seen = view(&server, &chat.watcher);
    let expected =
        json!({"kind": "chat", "phase": "live", "goal": "Kitchen table", "needs": [], "tools": [], "activity": []});
    assert_eq!(seen, with(&seen, expected));
    assert_eq!([&seen["closes"], &seen["change"], &chat.view(0)["begin"]], [&Value::Null; 3]);
    assert_eq!((&seen["chat"]["title"], &seen["chat"]["open_seats"]), (&json!("Kitchen table"), &json!(30)));
    assert_eq!(each(&seen["chat"]["lines"], "text"), json!(["Joined", "Joined", long]));
    assert_eq!(each(&seen["chat"]["lines"], "name"), json!(["Ann", "Bo", "Bo"]));
    assert_eq!(each(&seen["chat"]["lines"], "kind"), json!(["notice", "notice", "message"]));
    assert_eq!(chat.view(1)["mine"]["asks"], json!([]));
    assert_eq!(server.get(OPERATOR, "/v1/notices").ok()["notices"], json!([]));

    let preview = HttpReply::of(guest(&server, "/v1/room/preview").json(&json!({"invite": chat.invite}))).ok();
    assert_eq!(
        preview,
        json!({"kind": "chat", "goal": "Kitchen table", "closes": null, "open_seats": 30, "names": ["Ann", "Bo"], "phase": "live"})
    );
    server.assert_sound();
}

#[test]
fn what_belongs_to_the_other_kind_of_room_is_refused() {
    let server = TestServer::start(UNPACED);
    let chat = open_chat(&server, 1);
    let before = log(&server, &chat.watcher);
    for (route, body) in [
        ("begin", json!({})),
        ("decide", json!({"kind": "charter", "id": chat.id, "revision": 1, "consent": true})),
        ("brief", json!({"question_id": "times", "skip": true})),
        ("done", json!({"task_id": "nd_1"})),
        ("devices", json!({"template": "device"})),
        ("say", json!({"text": "Later", "to": "change"})),
        ("say", json!({"text": "Later", "to": "talk"})),
    ] {
        assert!(chat.post(0, route, body).refused(409, "wrong_room_kind").contains("chat room"), "{route}");
    }
    chat.post(0, "say", json!({"text": "é".repeat(8001)})).refused(400, "invalid_arguments");
    assert_eq!(log(&server, &chat.watcher), before);
    server.get(&TestRoom::open(&server).ann, "/v1/room/lines").refused(409, "wrong_room_kind");

    for new in [
        json!({"kind": "chat", "title": "Ours", "goal": "Lunch"}),
        json!({"kind": "chat", "title": "x".repeat(201)}),
        json!({"kind": "chat", "brief_wait": "1m"}),
        json!({"kind": "chat", "seats": 33}),
        json!({"title": "Ours", "seats": 2}),
        json!({"goal": "Lunch"}),
        json!({"seats": 2}),
    ] {
        server.post(OPERATOR, "/v1/rooms", with(&new, json!({"name": "Ann"}))).refused(400, "invalid_arguments");
    }
}

#[test]
fn a_chat_room_takes_a_plan_rooms_request_with_any_goal_or_a_blank_one() {
    let server = TestServer::start(UNPACED);
    let long = "Lunch. ".repeat(100) + "Soup?";
    for (goal, title) in [("", "Chat"), (&*long, &*long)] {
        let chat = Party::seated(&server, json!({"kind": "chat", "goal": goal, "seats": 2}), 1);
        assert_eq!(chat.view(0)["chat"]["title"], title);
        assert_eq!(say(&server, &chat.seats[0], "room", "It is 4821937465")["stopped"], Value::Null);
    }
}

#[test]
fn private_and_stopped_lines_reach_only_their_writer() {
    let mut server = TestServer::start(UNPACED);
    let Party { seats, watcher, .. } = open_chat(&server, 2);
    let viewers = [&seats[0], &seats[1], &watcher];
    let mut followers = viewers.map(|token| FeedFollower::open(&server, token));
    say(&server, &seats[0], "private", "A *secret*");
    assert!(say(&server, &seats[0], "room", "Write to secret@example.com")["stopped"].is_string());
    say(&server, &seats[1], "room", "Hello");
    let followed = followers.each_mut().map(|follower| follower.until_chat(ends_with("Hello"))["lines"].take());

    assert_eq!(each(&followed[0], "private"), json!([false, false, true, false, true, false]));
    assert_eq!(followed[0][2]["html"], "<p>A <em>secret</em></p>\n");
    assert_eq!(followed[1], followed[2]);
    assert!(!followed[1].to_string().contains("secret"));
    assert!(text(&followed[1][2]["text"]).starts_with("The Steward stopped a line."));
    server.restart();
    for (token, lines) in viewers.into_iter().zip(followed) {
        assert_eq!(view(&server, token)["chat"]["lines"], lines);
        assert_eq!(server.get(token, "/v1/room/lines").ok(), json!({"lines": lines, "next": null}));
    }
}

#[test]
fn listings_search_and_replay_know_a_chat_room() {
    let server = TestServer::start(UNPACED);
    let (plan, chat) = (TestRoom::open(&server), open_chat(&server, 1));
    say(&server, &chat.seats[0], "room", "Who has the **marmalade**?");
    let listed = |query: &str| server.get(OPERATOR, &format!("/v1/rooms?{query}")).ok()["rooms"].take();
    assert_eq!(each(&listed("kind=plan"), "id"), json!([plan.id]));
    let chats = listed("kind=chat");
    assert_eq!((each(&chats, "id"), each(&chats, "closes")), (json!([chat.id]), json!([null])));
    for words in ["marmalade", "kitchen"] {
        eventually(|| (listed(&format!("q={words}")) == chats).then_some(()));
    }
    let replayed = String::from_utf8(server.run(&["replay", &chat.id]).stdout).unwrap();
    assert!(replayed.contains("live chat: Kitchen table") && replayed.contains("marmalade"), "{replayed}");

    chat.post(0, "finish", json!({})).ok();
    assert_eq!(each(&listed("phase=ended"), "kind"), json!(["chat"]));
    let lines = server.get(OPERATOR, &format!("/v1/rooms/{}/lines", chat.id)).ok()["lines"].take();
    assert_eq!(each(&lines, "text"), json!(["Joined", "Who has the **marmalade**?", "The owner finished the room"]));
    server.get(&server.person("eve"), &format!("/v1/rooms/{}/lines", chat.id)).refused(404, "not_found");
    server.assert_sound();

    HttpReply::of(server.request(Method::DELETE, OPERATOR, &format!("/v1/rooms/{}", chat.id))).ok();
    assert_eq!(trust::database(&server).query_row("SELECT count(*) FROM chat_lines", [], |row| row.get(0)), Ok(0));
}
