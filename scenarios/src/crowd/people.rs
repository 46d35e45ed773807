//! What the people of a seeded room do.

use serde_json::{Value, json};
use wardroom_schema::SeatId;

use super::{RoomSim, vault_marker};
use crate::room_client::{SeatRequest, items};

const CHANGES: [&str; 4] =
    ["Change: Saturday at 8", "Change: the budget is now 300", "I can't do it any more", "Change: bring balloons"];
const TALK_LINES: [&str; 3] = ["I can take the schedule", "I can't do the list", "Call me on +44 20 7946 0958"];

impl RoomSim {
    pub(super) fn someone_acts(&mut self) {
        let story_room = self.view(None)["phase"] == "gather";
        if self.dice.chance(if story_room { 40 } else { 3 }) {
            let hosted = || self.rig.run(self.room_client.join(self.room, "Guest")).ok();
            let joined = if self.dice.chance(25) { self.admit_an_outsider() } else { hosted() };
            self.seats.extend(joined);
            return self.sync_and_check(None);
        }
        let seat = self.dice.one_of(&self.seats);
        if self.is_awaited(seat) && self.dice.chance(80) {
            return self.negotiate(seat);
        }
        let request = self.dice.chance(75).then(|| self.expected_request(seat, false)).flatten();
        self.send(seat, request.unwrap_or_else(|| self.random_request(seat)));
    }

    /// A reply to something that the room asks of this seat. A `willing` person says yes, and picks the first plan.
    fn expected_request(&self, seat: SeatId, willing: bool) -> Option<SeatRequest> {
        let dice = &self.dice;
        let state = &self.readers[&Some(seat)].state;
        let (room, mine) = (&state["room"], &state["room"]["mine"]);
        let choose = |list: &Value| if willing { items(list).first() } else { dice.pick(items(list)) }.cloned();
        if let Some(ask) = choose(&mine["asks"]) {
            let consent = willing || dice.chance(85);
            let choice = choose(&state["plans"]).filter(|_| consent && ask["kind"] == "tension");
            return Some(SeatRequest::Decide(json!({
                "kind": ask["kind"], "id": ask["id"], "revision": ask["revision"], "consent": consent,
                "choice": choice.map(|plan| plan["id"].clone()),
            })));
        }
        if let Some(question) = items(&mine["brief"]).iter().find(|question| question["status"] == "open") {
            let value = match question["component"].as_str() {
                _ if dice.chance(15) => {
                    return Some(SeatRequest::Brief(json!({"question_id": question["id"], "skip": true})));
                }
                Some("slots") => {
                    items(&room["slots"]).iter().filter(|_| dice.chance(70)).map(|slot| slot["id"].clone()).collect()
                }
                Some("amount") => json!(dice.one_of(&[0, 10, 25, 60, 60])),
                Some("choice") => room["needs"][dice.between(0, 1) as usize]["id"].clone(),
                _ if question["id"] == "note" => json!(vault_marker(seat)),
                // An answer that everyone gives is not secret, so each seat's answer has its own marker.
                _ => json!(format!("{}, soup", vault_marker(seat))),
            };
            return Some(SeatRequest::Brief(json!({"question_id": question["id"], "value": value})));
        }
        if room["begin"]["can"] == true && (willing || dice.chance(30)) {
            return Some(SeatRequest::Begin(json!({"helpers": dice.chance(60)})));
        }
        let task = items(&mine["tasks"]).iter().find(|task| task["can_mark_done"] == true)?;
        Some(SeatRequest::Done(json!({"task_id": task["task_id"]})))
    }

    /// A request that the room did not ask for, and that may well be refused.
    fn random_request(&self, seat: SeatId) -> SeatRequest {
        let dice = &self.dice;
        let secret = vault_marker(seat);
        let say = |text: &str, to: Option<&str>| SeatRequest::Say(json!({"text": text, "to": to}));
        match dice.between(1, 200) {
            1 => SeatRequest::Finish,
            2..=7 => SeatRequest::Remove(dice.one_of(&self.seats)),
            8..=35 => say(dice.one_of(&CHANGES), Some("change")),
            36..=55 => say(dice.one_of(&TALK_LINES), Some("talk")),
            56..=85 => say("Good evening", Some("room")),
            86..=150 => say(&format!("I keep {secret} to myself"), dice.one_of(&[None, Some("private")])),
            151..=165 => SeatRequest::Brief(
                json!({"question_id": dice.one_of(&["limit", "times", "preference"]), "value": secret}),
            ),
            166..=175 => SeatRequest::Done(
                json!({"task_id": dice.pick(items(&self.view(None)["needs"])).map_or(json!(""), |need| need["id"].clone())}),
            ),
            _ => SeatRequest::Decide(json!({
                "kind": dice.one_of(&["plan", "commitment", "tension", "task"]), "revision": dice.between(1, 3), "consent": true,
                "id": format!("{}_{}", dice.one_of(&["pl", "cm", "ts"]), dice.between(1, 4)),
            })),
        }
    }

    /// Has everyone do as the room asks. The room must then go live, whatever happened before.
    pub(super) fn drive_to_live(&mut self) {
        for _ in 0..1000 {
            if self.run_model_step(true) {
                continue;
            }
            if matches!(self.view(None)["phase"].as_str(), Some("live" | "ended")) {
                return;
            }
            if self.seats.iter().any(|seat| self.is_awaited(*seat)) {
                self.rig.advance(std::time::Duration::from_secs(45));
                self.sync_and_check(None);
                continue;
            }
            let duty = self.seats.iter().find_map(|&seat| Some((seat, self.expected_request(seat, true)?)));
            let (seat, request) = duty.unwrap_or_else(|| panic!("nobody can go on: {}", self.view(None)));
            self.send(seat, request);
        }
        panic!("the room goes round in circles: {}", self.view(None));
    }
}
