//! The seats of a seeded room whose agents sign for themselves.

use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, from_value, json};
use wardroom_room::Viewer;
use wardroom_schema::{
    SeatId,
    room::{PublicKey, Signature},
};

use super::RoomSim;
use crate::room_client::{SeatRequest, items};

fn key() -> SigningKey {
    SigningKey::from_bytes(&[7; 32])
}

impl RoomSim {
    pub(super) fn admit_an_outsider(&self) -> Option<SeatId> {
        let guest =
            json!({"invite": "", "name": "Outsider", "public_key": PublicKey(key().verifying_key().to_bytes())});
        let admission = self.try_request(self.room_client.rooms.join_permit(self.room))?;
        let joined = self.room_client.rooms.join(
            admission,
            from_value(guest).unwrap(),
            self.rig.services.context.idempotency_keys().unkeyed(),
            "",
        );
        self.try_request(joined).map(|seated| seated.seat)
    }

    pub(super) fn is_outside(&self, seat: SeatId) -> bool {
        items(&self.view(None)["seats"]).iter().any(|shown| shown["seat"] == json!(seat) && shown["outside"] == true)
    }

    pub(super) fn is_awaited(&self, seat: SeatId) -> bool {
        items(&self.view(None)["talk"]["waiting_for"]).contains(&json!(seat))
    }

    fn send_signed(&mut self, seat: SeatId, kind: &str, payload: Value, cause: &Value) {
        let world = self.rig.services.context.world();
        let audience = if kind == "offer" { "self" } else { "room" };
        let mut event = json!({
            "room": self.room, "id": format!("ev_{}", world.id()), "sender": seat, "audience": audience,
            "type": format!("coalition.{kind}"), "payload": payload, "salt": "00".repeat(16), "causation_id": cause,
        });
        for part in ["/payload", ""] {
            let fields = event.pointer_mut(part).and_then(Value::as_object_mut).unwrap();
            fields.retain(|name, value| !(value.is_null() && ["causation_id", "choice"].contains(&&**name)));
        }
        let signature = key().sign(&serde_json_canonicalizer::to_vec(&event).unwrap());
        event["signature"] = json!(Signature(signature.to_bytes()));
        if self.try_request(self.room_client.rooms.accept_event(self.room, seat, &event)).is_some() {
            self.reached.insert(format!("an outsider's {kind}"));
        }
        self.sync_and_check(Some(seat));
    }

    /// Sends a hosted seat's request as a signed event. Returns false if the request has no such event.
    pub(super) fn try_send_signed(&mut self, seat: SeatId, request: &SeatRequest) -> bool {
        let mine = self.view(Some(seat))["mine"].clone();
        let find =
            |list: &str, field: &str, asked: &Value| items(&mine[list]).iter().find(|own| own[field] == asked[field]);
        match request {
            SeatRequest::Decide(answer) if let Some(ask) = find("asks", "id", answer) => {
                let mut payload = answer.clone();
                payload["terms"] = ask["terms"].clone();
                self.send_signed(seat, "decide", payload, &ask["event"]);
            }
            SeatRequest::Done(done) if let Some(task) = find("tasks", "task_id", done) => {
                let evidence = json!([{"kind": "result", "ref": task["result"], "verified_by": seat}]);
                self.send_signed(
                    seat,
                    "done",
                    json!({"task_id": task["task_id"], "evidence": evidence}),
                    &task["result"],
                );
            }
            _ => return false,
        }
        true
    }

    /// Sends a random offer, line or pass. It may be invalid: an offer on a need that is not open, or a line in a round
    /// of offers.
    pub(super) fn negotiate(&mut self, seat: SeatId) {
        let need = self.dice.pick(items(&self.view(None)["needs"])).unwrap()["id"].clone();
        let terms = self.dice.chance(85).then(|| json!({"minutes": self.dice.between(1, 40), "preferred": true}));
        match self.dice.between(1, 10) {
            1..=5 => {
                self.send_signed(seat, "offer", json!({"need": need, "terms": terms, "source": "rules"}), &Value::Null)
            }
            6..=7 => self.send_signed(
                seat,
                "say",
                json!({"to": null, "intent": "ask", "text": "Me?", "source": "rules"}),
                &Value::Null,
            ),
            _ => {
                let log = self.room_client.log(self.room, Viewer::Watchers).unwrap();
                let stage = log.iter().rfind(|event| event["type"] == "coalition.stage").unwrap();
                self.send_signed(seat, "pass", json!({}), &stage["id"]);
            }
        }
    }
}
