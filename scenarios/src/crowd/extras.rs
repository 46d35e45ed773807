//! The optional features of a seeded room: its pack and services, its devices and its bots.

use std::sync::Arc;

use serde_json::{Value, from_value, json};
use wardroom_core::{
    Fault, Result,
    policy::{Bot, Engine, Policy},
};
use wardroom_room::{
    lines::InputRequest,
    results::{Picture, SearchResults},
    steps::StepRef,
};
use wardroom_runtime::access::Caller;
use wardroom_schema::{
    SeatId,
    room::{InputKind, Step},
    runtime::Claim,
};

use super::{RoomSim, vault_marker};
use crate::{
    room_client::{SeatRequest, items},
    sim::dice::Dice,
};

const BOTS: [&str; 2] = ["ada", "bert"];

fn from_json<T: serde::de::DeserializeOwned>(value: Value) -> T {
    from_value(value).unwrap()
}

pub fn configure_extras(policy: &mut Policy, dice: &Dice) {
    policy.packs.insert("dinner".into(), Arc::new(toml::from_str(include_str!("dinner.pack")).unwrap()));
    policy.bots.extend(BOTS.map(|bot| (bot.into(), Bot { engine: Engine::Model, ..Bot::default() })));
    policy.rooms.search = dice.chance(60).then(|| from_json(json!({"provider": "meta"})));
    policy.rooms.image = dice.chance(60).then(|| "brush".into());
    (policy.rooms.voice, policy.rooms.photo) = (Some("ears".into()), Some("eyes".into()));
}

impl RoomSim {
    /// Runs a request. Returns `None` if it is refused, and panics on any other fault.
    pub(super) fn try_request<T>(&self, request: impl Future<Output = Result<T>>) -> Option<T> {
        self.rig.run(request).inspect_err(|fault| assert!(matches!(fault, Fault::Refused(_)), "{fault}")).ok()
    }

    pub(super) fn use_device_upload_or_bot(&mut self) {
        let seat = self.dice.one_of(&self.seats);
        match self.dice.between(1, 10) {
            1..=4 => self.use_a_device(seat),
            5 => self.upload(seat),
            _ => self.use_a_bot(seat),
        }
        self.sync_and_check(None);
    }

    fn use_a_device(&self, seat: SeatId) {
        let dice = &self.dice;
        let room = self.room;
        let rooms = &self.room_client.rooms;
        let idempotency_key = self.rig.services.context.idempotency_keys().unkeyed();
        let device = dice.pick(items(&self.view(None)["devices"])).filter(|_| dice.chance(80));
        match device.map(|device| (device, device["state"].as_str().unwrap())) {
            Some((device, "approve")) => {
                let owner = from_json(device["owner"].clone());
                let manifest = from_json(json!({"manifest": device["manifest"]}));
                self.try_request(rooms.approve(
                    (room, owner),
                    from_json(device["id"].clone()),
                    manifest,
                    idempotency_key,
                ));
            }
            Some((device, "seated")) if dice.chance(10) => {
                self.try_request(rooms.dismiss(room, seat, from_json(device["seat"].clone())));
            }
            Some((device, "seated")) => {
                for _ in 0..dice.one_of(&[1, 2, 26]) {
                    let reading = from_json(json!({"field": "heat", "value": dice.one_of(&[1, 2, 3, 4, 5, 6, 7, 9])}));
                    self.try_request(rooms.report_reading(
                        room,
                        from_json(device["seat"].clone()),
                        from_json(device["id"].clone()),
                        reading,
                    ));
                }
            }
            _ => {
                let (start, end) = (self.rig.now(), self.rig.now() + std::time::Duration::from_secs(20 * 86_400));
                let forms = [
                    json!({"template": "device", "label": "Fridge", "fields": [{"id": "heat", "threshold": 8}]}),
                    json!({"template": "resource", "label": "Van", "windows": [{"start": start, "end": end}], "needs": ["nd_1", "nd_2"]}),
                    json!({"sentence": "A van"}),
                ];
                self.try_request(rooms.mint(room, seat, from_json(dice.pick(forms).unwrap()), idempotency_key));
            }
        }
    }

    fn upload(&self, seat: SeatId) {
        let rooms = &self.room_client.rooms;
        let kind = self.dice.one_of(InputKind::ALL);
        let reading = InputRequest { room: self.room, seat, kind, question_id: None };
        if self.try_request(rooms.begin_input(reading.clone())).is_some() {
            self.try_request(rooms.finish_input(reading, Ok(format!("I said {}", vault_marker(seat))), 5, None));
        }
    }

    fn use_a_bot(&mut self, seat: SeatId) {
        let dice = &self.dice;
        let room = self.room;
        let rooms = &self.room_client.rooms;
        let services = &self.rig.services;
        let new_key = || services.context.idempotency_keys().unkeyed();
        let bot = dice.one_of(&BOTS);
        let claim = Claim { steps: None, bots: BOTS.map(Into::into).into(), max: None, wait: Some(0.001) };
        let turn = self.rig.run(services.turns.claim(&Caller::Engines, claim, new_key())).unwrap().turns.pop();
        if let Some(turn) = turn.filter(|_| dice.chance(90)) {
            let decision =
                json!({"decision": dice.one_of(&["continue", "completed"]), "member": bot, "instruction": "Look"});
            self.try_request(services.tools.call_tool(&Caller::Engines, turn.id, "decide_goal", decision, new_key()));
            let kind = dice.one_of(&["completed", "completed", "needs_input", "failed"]);
            let text = format!("Ask @{bot}");
            self.try_request(services.turns.end(
                &Caller::Engines,
                turn.id,
                from_json(json!({"kind": kind, "text": text})),
            ));
            return;
        }
        match dice.between(1, 10) {
            1 => drop(self.try_request(rooms.stop(room, seat))),
            2..=3 => drop(self.try_request(rooms.start_goal(
                room,
                seat,
                from_json(json!({"goal": "Find a van"})),
                new_key(),
            ))),
            _ => {
                self.try_request(rooms.seat_bot(room, self.seats[0], bot.into()));
                self.send(seat, SeatRequest::Say(json!({"text": format!("@{bot} what do you think?")})));
            }
        }
    }

    /// Answers a service request. Unless `soundly` is set, the service may be down, or so slow that the room goes on
    /// without it.
    pub(super) fn run_service_request(&mut self, step: StepRef, soundly: bool) {
        let steps = self.rig.services.room_steps.clone();
        let Some(errand) = self.rig.run(steps.begin_service_request(step)).unwrap() else { return };
        self.assert_no_foreign_marker(&errand.text, None, "what a service is sent");
        if !soundly && self.dice.chance(30) {
            self.rig.advance(errand.time_left);
            self.sync_and_check(None);
            let is_late =
                |call: &Value| call["id"] == json!(step.call) && call["result"].to_string().contains("in time");
            assert!(items(&self.view(None)["tools"]).iter().any(is_late), "{step:?} is awaited past its time");
            self.reached.insert("a slow service".into());
        }
        let up = if soundly || self.dice.chance(80) { Ok(()) } else { Err("it is down".to_owned()) };
        let page =
            json!({"title": "A hall", "url": "https://hall.example/", "snippet": "Sign for all.", "source": "meta"});
        let picture = Picture { bytes: vec![1], media_type: "image/png", width: 1, height: 1 };
        match step.step {
            Step::SearchWeb => self.rig.run(steps.finish_search(
                step,
                up.map(|()| SearchResults { ran: Vec::new(), pages: vec![from_json(page)] }),
                None,
            )),
            _ => self.rig.run(steps.finish_drawing(step, up.map(|()| picture), None)),
        }
        .unwrap();
    }
}
