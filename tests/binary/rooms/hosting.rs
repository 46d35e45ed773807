//! A backend that opens rooms for its own users.

use super::{
    follower::{FeedFollower, view},
    party::{Party, items},
    *,
};
use crate::support::checks::{assert_has, assert_says};

const GOAL: &str = "Dinner on Friday at 7pm, €100. Bring cake.";

pub fn delete(server: &TestServer, token: &str, path: &str) -> HttpReply {
    HttpReply::of(server.request(Method::DELETE, token, path))
}

/// Whether any file of the data folder holds these words.
pub fn on_disk(server: &TestServer, words: &str) -> bool {
    let mut files = server.data_files().map(|file| std::fs::read(file).unwrap());
    files.any(|bytes| bytes.windows(words.len()).any(|window| window == words.as_bytes()))
}

#[test]
fn rooms_are_listed_by_ref_and_phase_for_their_opener_alone() {
    let server = TestServer::start(UNPACED);
    let (shop, other) = (server.person("Shop"), server.person("Other"));
    let open = |token: &str, reference: &str| {
        server.post(token, "/v1/rooms", json!({"goal": GOAL, "name": "Ann", "seats": 2, "ref": reference})).ok()
    };
    let rooms = [open(&shop, "a&b"), open(&shop, "a&b"), open(&shop, "c"), open(&other, "a&b")];
    server.post(&text(&rooms[0]["token"]), "/v1/room/finish", json!({})).ok();
    let listed = |token: &str, query: &str| {
        let page = server.get(token, &format!("/v1/rooms?{query}")).ok();
        let place = |room: &Value| rooms.iter().position(|opened| opened["room_id"] == room["id"]).unwrap();
        (items(&page["rooms"]).iter().map(place).collect::<Vec<_>>(), page["next"].clone())
    };
    assert_eq!(listed(&shop, "ref=a%26b").0, [1, 0]);
    assert_eq!(listed(&shop, "ref=a%26b&phase=ended").0, [0]);
    assert_eq!(listed(OPERATOR, "phase=gather").0, [3, 2, 1]);
    let (first, next) = listed(&shop, "limit=2");
    assert_eq!((first, listed(&shop, &format!("after={}", text(&next)))), (vec![2, 1], (vec![0], Value::Null)));
    server.get(&shop, "/v1/rooms?phase=over").refused(400, "invalid_arguments");

    let path = format!("/v1/rooms/{}", text(&rooms[1]["room_id"]));
    for reply in [
        server.get(&other, &path),
        server.get(&other, &format!("{path}/events")),
        server.post(&other, &format!("{path}/seats"), json!({"name": "Eve"})),
        server.post(&other, &format!("{path}/seats/st_1/link"), json!({})),
        delete(&server, &other, &format!("{path}/seats/st_1")),
        delete(&server, &other, &path),
    ] {
        reply.refused(404, "not_found");
    }
    server.get(&shop, &format!("{path}?as=st_1")).refused(403, "not_allowed");
}

#[test]
fn results_and_notices_outlast_the_end_and_vaults_do_not() {
    let mut server = TestServer::start(UNPACED);
    let party = Party::seated(&server, json!({"goal": GOAL, "ref": "order-17"}), 2);
    party.play_until("live");
    say(&server, &party.seats[1], "private", "my overdraft is spent");
    assert!(on_disk(&server, "my overdraft"));
    let mut run = FeedFollower::of(server.request(Method::POST, &party.watcher, "/v1/feed").json(&json!({})));
    assert_eq!(
        [run.event(), run.event()].map(|event| text(&event.unwrap()["type"])),
        ["RUN_STARTED", "STATE_SNAPSHOT"]
    );
    party.post(0, "finish", json!({})).ok();
    assert!(!on_disk(&server, "my overdraft"));
    let rest: Value = std::iter::from_fn(|| run.event()).collect();
    assert_eq!(each(&rest, "type"), json!(["STATE_DELTA", "RUN_FINISHED"]));

    let (path, bo, watcher) = (format!("/v1/rooms/{}", party.id), party.seats[1].clone(), party.watcher.clone());
    server.restart();
    let room = server.get(OPERATOR, &path).ok()["state"]["room"].take();
    assert_eq!((&room["phase"], &room["results"]), (&json!("ended"), &view(&server, &watcher)["results"]));
    let budget = items(&room["results"]).iter().find(|result| result["kind"] == "budget").unwrap();
    for (token, base) in [(OPERATOR, &*path), (&bo, "/v1/room")] {
        let file = server.request(Method::GET, token, &format!("{base}/results/{}/export", text(&budget["id"])));
        let file = file.send().unwrap();
        assert_says(file.headers()["content-disposition"].to_str().unwrap(), ".csv");
        assert_says(&file.text().unwrap(), "50.00");
    }
    server.post(OPERATOR, &format!("{path}/seats"), json!({"name": "Cy"})).refused(409, "room_closed");

    let notices = server.get(OPERATOR, "/v1/notices").ok()["notices"].take();
    let mut kinds: Vec<_> =
        items(&notices).iter().map(|notice| text(notice.get("ask").unwrap_or(&notice["kind"]))).collect();
    kinds.dedup();
    assert_eq!(kinds, ["brief", "plan", "commitment", "room_result", "room_ended"]);
    assert!(
        items(&notices).iter().all(|notice| notice["ref"] == "order-17") && !notices.to_string().contains("Dinner")
    );
    server.assert_sound();
}

#[test]
fn a_seat_is_replayed_as_it_saw_the_room_less_its_vault() {
    let server = TestServer::start(UNPACED);
    let party = Party::seated(&server, json!({"goal": GOAL}), 2);
    party.play_until("decide");
    say(&server, &party.seats[1], "private", "between us");
    let FeedFollower { state: mut seen, seq, .. } = FeedFollower::open(&server, &party.seats[1]);
    party.play_until("live");

    let past = server.get(OPERATOR, &format!("/v1/rooms/{}?at={seq}&as=st_2", party.id)).ok();
    assert_eq!(seen["room"]["mine"]["feed"].as_array().unwrap().last().unwrap()["text"], "between us");
    for (field, empty) in [("feed", json!([])), ("brief", json!([])), ("for_you", json!({}))] {
        seen["room"]["mine"][field] = empty;
    }
    seen["room"]["common"]["count_private"] = Value::Null;
    assert_eq!(past["state"], seen);
    let replay = |more: &[&str]| server.run(&[&["replay", &party.id, "--until", &seq.to_string()], more].concat());
    assert_eq!(serde_json::from_slice::<Value>(&replay(&["--as", "st_2", "--json"]).stdout).unwrap(), seen);
    let told = String::from_utf8(replay(&["--as", "st_2"]).stdout).unwrap();
    assert!(told.contains("asked  Vote for this plan") && told.contains("(not for this seat)"), "{told}");
    assert!(told.lines().filter(|line| line.contains(" offered ")).all(|line| line.contains("Bo (st_2)")), "{told}");
    assert_says(&String::from_utf8(replay(&["--as", "st_9"]).stderr).unwrap(), "nobody has sat in st_9");
    server.get(OPERATOR, &format!("/v1/rooms/{}?as=st_9", party.id)).refused(404, "not_found");
}

#[test]
fn a_deleted_room_leaves_nothing() {
    let mut server = TestServer::start(UNPACED);
    let (party, kept) = (
        Party::seated(&server, json!({"goal": "Plot the zeppelin's escape", "ref": "case-4711"}), 2),
        TestRoom::open(&server),
    );
    party.play_until("live");
    let mut feed = FeedFollower::open(&server, &party.seats[1]);
    let (path, tokens) = (format!("/v1/rooms/{}", party.id), [party.seats[0].clone(), party.watcher.clone()]);
    assert_has(&delete(&server, OPERATOR, &path).ok(), json!({"id": party.id}));

    assert_eq!(feed.event(), None);
    assert!(!on_disk(&server, "zeppelin") && !on_disk(&server, "case-4711"));
    join(&server, &party.invite, "Cy").refused(401, "unauthorized");
    for _ in 0..2 {
        for token in &tokens {
            server.get(token, "/v1/feed").refused(401, "unauthorized");
        }
        server.get(OPERATOR, &path).refused(404, "not_found");
        delete(&server, OPERATOR, &path).refused(404, "not_found");
        assert_eq!(view(&server, &kept.bo)["phase"], "gather");
        server.assert_sound();
        server.restart();
    }
}
