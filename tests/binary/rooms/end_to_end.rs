//! Rooms from their goal to their end.

use super::{
    follower::FeedFollower,
    party::{Party, items},
    *,
};
use crate::commands::printed;

const DINNER: &str = "Dinner for 6 on Friday at 7pm at Luigi's, budget €240. Bring wine, bread and candles.";

#[test]
fn rooms_of_one_three_and_thirty_two_people_finish() {
    let server = TestServer::start(UNPACED);
    for people in [1, 3, 32] {
        let party = Party::seated(&server, json!({"goal": DINNER, "timezone": "Europe/Rome"}), people);
        let mut follower = FeedFollower::open(&server, &party.seats[0]);
        party.play_until("live");

        let live = party.view(0);
        assert_eq!(each(&live["results"], "need_id"), each(&live["needs"], "id"));
        assert_eq!(live["common"].is_null(), people == 1);
        for seat in 0..people {
            for task in items(&party.view(seat)["mine"]["tasks"]) {
                let done = || party.post(seat, "done", json!({"task_id": task["task_id"]})).ok();
                assert_eq!(done(), done());
            }
        }
        assert!(items(&party.view(0)["needs"]).iter().all(|need| need["status"] == "done"));

        assert_eq!(party.post(0, "finish", json!({})).ok(), party.post(0, "finish", json!({})).ok());
        party.post(0, "say", json!({"text": "Bye"})).refused(409, "room_closed");
        while follower.state["room"]["phase"] != "ended" {
            follower.event().unwrap();
        }
        assert_eq!(follower.state, FeedFollower::open(&server, &party.seats[0]).state);
        assert_eq!(follower.state["room"]["mine"]["brief"], json!([]));
        assert_eq!(FeedFollower::open(&server, &party.watcher).state["room"]["measured"]["ended"], true);
        join(&server, &party.invite, "Late").refused(409, "room_closed");
        assert!(printed(server.run(&["replay", &party.id])).contains("dissolved the room: finished"));
    }
    server.assert_sound();
}
