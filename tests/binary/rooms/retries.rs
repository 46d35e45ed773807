//! What a bot's tools do to rooms when they are called again.

use super::*;

const BOTS: &str = "[bots.lead]\nchief = true\n[bots.crier]\n[bots.scout]";

#[track_caller]
fn open(server: &TestServer, turn: &Value, bots: &[&str], seats: u32) -> String {
    let new = json!({"goal": "Picnic", "bot_ids": bots, "seats": seats});
    text(&server.in_turn(turn, "tools/open_room", new).ok()["room_id"])
}

fn end(server: &TestServer, turn: &Value, kind: &str) {
    server.in_turn(turn, "end", json!({"kind": kind, "text": "That is all."})).ok();
}

/// Fails the lead's turn, and gives that of its retry.
fn retry(server: &TestServer, lead: &Value, body: Value) -> Value {
    end(server, lead, "failed");
    server.post(OPERATOR, &format!("/v1/assignments/{}/retry", text(&lead["assignment_id"])), body).ok();
    server.claim("lead")
}

#[test]
fn a_room_is_opened_once_for_the_same_goal_seats_and_bots() {
    let server = TestServer::start(BOTS);
    server.ask("lead", "Arrange the picnics");
    let lead = server.claim("lead");
    let asked: [(&[&str], u32); 3] = [(&["crier"], 2), (&["crier"], 5), (&["crier", "scout"], 5)];
    let rooms = asked.map(|(bots, seats)| open(&server, &lead, bots, seats));
    assert_eq!(each(&server.get(OPERATOR, "/v1/rooms").ok()["rooms"], "goal"), json!(["Picnic", "Picnic", "Picnic"]));
    assert_eq!(open(&server, &lead, &["scout", "crier"], 5), rooms[2]);

    let again = retry(&server, &lead, json!({}));
    assert_eq!(asked.map(|(bots, seats)| open(&server, &again, bots, seats)), rooms);
}

#[test]
fn a_child_posts_once_across_attempts_and_other_work_posts_the_same_words_again() {
    let server = TestServer::start(BOTS);
    server.ask("lead", "Arrange a picnic");
    let lead = server.claim("lead");
    let room = open(&server, &lead, &["crier"], 1);
    // Has a new child post and end. Gives the lead's next turn.
    let announce = |lead: &Value, brief: &str, ending: &str, posts: usize| {
        let hand = json!({"bot_ids": ["crier"], "message": brief, "rework": true});
        server.in_turn(lead, "tools/coordinate_bots", hand).ok();
        server.complete(lead, "Asked.");
        let child = server.claim("crier");
        let posted = server.in_turn(&child, "tools/post_to_room", json!({"room_id": room, "text": "Zebra at noon"}));
        assert_eq!(posted.ok()["ok"], true);
        let log = server.get(OPERATOR, &format!("/v1/rooms/{room}/events")).ok().to_string();
        assert_eq!(log.matches("Zebra at noon").count(), posts, "{brief}");
        end(&server, &child, ending);
        server.claim("lead")
    };
    let lead = announce(&lead, "Announce it", "failed", 1);
    let lead = announce(&lead, "Announce it", "completed", 1);
    let lead = announce(&lead, "Remind them", "completed", 2);
    let lead = announce(&retry(&server, &lead, json!({})), "Tell the room", "completed", 2);
    let lead = announce(&retry(&server, &lead, json!({})), "Say when it is", "completed", 2);
    announce(&retry(&server, &lead, json!({"repeat_effects": true})), "Say it anew", "completed", 3);
}
