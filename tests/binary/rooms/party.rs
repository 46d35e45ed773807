//! A group that takes a room along as its screen would: by answering what its own feed asks.

use super::{follower::view, *};

pub struct Party<'a> {
    pub server: &'a TestServer,
    pub id: String,
    /// The seats' tokens, the owner's first.
    pub seats: Vec<String>,
    pub invite: String,
    pub watcher: String,
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

impl<'a> Party<'a> {
    /// Opens a room with `new`, and fills `people` of its seats. Nobody has signed.
    pub fn seated(server: &'a TestServer, new: Value, people: usize) -> Self {
        let opened = server.post(OPERATOR, "/v1/rooms", with(&json!({"name": "Ann", "seats": people}), new)).ok();
        let [id, owner, watcher, invite] =
            ["room_id", "token", "watch_token", "invite"].map(|field| text(&opened[field]));
        let names = ["Bo", "Cy", "Di"].map(String::from).into_iter().chain((5..).map(|n| format!("Guest {n}")));
        let guests = names.take(people - 1).map(|name| text(&join(server, &invite, &name).ok()["token"]));
        Self { server, id, seats: [owner].into_iter().chain(guests).collect(), invite, watcher }
    }

    pub fn view(&self, seat: usize) -> Value {
        view(self.server, &self.seats[seat])
    }

    /// A request to `/v1/room/{route}`.
    pub fn post(&self, seat: usize, route: &str, body: Value) -> HttpReply {
        self.server.post(&self.seats[seat], &format!("/v1/room/{route}"), body)
    }

    pub fn decide(&self, seat: usize, ask: &Value, consent: bool) -> HttpReply {
        self.post(seat, "decide", with(ask, json!({"summary": null, "consent": consent})))
    }

    /// Everyone says yes to their first ask, is free at every time and has an hour, until the room is in `phase`.
    pub fn play_until(&self, phase: &str) {
        crate::support::eventually(|| (0..self.seats.len()).find(|&seat| self.take_turn(seat, phase)));
    }

    fn take_turn(&self, seat: usize, until: &str) -> bool {
        let seen = self.view(seat);
        if seen["phase"] == until {
            return true;
        }
        if let Some(ask) = items(&seen["mine"]["asks"]).first() {
            self.decide(seat, ask, true).ok();
        }
        for question in items(&seen["mine"]["brief"]).iter().filter(|question| question["status"] == "open") {
            let answer = match question["component"].as_str().unwrap() {
                "slots" => json!({"value": each(&seen["slots"], "id")}),
                "amount" => json!({"value": 60}),
                "choice" => json!({"value": seen["needs"][seat % items(&seen["needs"]).len()]["id"]}),
                _ => json!({"skip": true}),
            };
            self.post(seat, "brief", with(&answer, json!({"question_id": question["id"]}))).ok();
        }
        false
    }
}
