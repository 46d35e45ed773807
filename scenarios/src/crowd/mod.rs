//! Seeded histories of a room: people who do anything in any order, a model that repeats whatever private words it is
//! shown, bots, devices, outside agents, waits and crashes.
//! `ROOM_SEEDS=5000 cargo test -p wardroom-scenarios crowd` runs more of them.

mod checks;
mod extras;
mod outsiders;
mod people;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde_json::{Value, json};
use wardroom_core::policy::Policy;
use wardroom_room::{
    Viewer,
    steps::{StepRef, StepReply},
};
use wardroom_schema::{RoomId, SeatId, Timestamp, room::Act};
use wardroom_store::MemoryDatabase;

use crate::{
    echo_model,
    rig::{EPOCH, Rig, reliable_disk},
    room_client,
    room_client::{FeedReader, RoomClient, SeatRequest, items},
    sim::dice::Dice,
};

const DEFAULT_SEEDS: u64 = 16;
const MOVES: usize = 150;
const GOALS: [&str; 3] = [
    "Dinner on Friday at 7pm at Luigi's, €100. Bring cake and candles, and send invitations.",
    "Move house on 12 January: van 120, boxes 40. Email the landlord.",
    "Fix the roof, and make a poster",
];

struct RoomSim {
    /// Declared before `rig` so that it is dropped first, like `room_client`.
    readers: BTreeMap<Option<SeatId>, FeedReader>,
    room_client: RoomClient,
    rig: Rig,
    dice: Dice,
    memory: MemoryDatabase,
    room: RoomId,
    seats: Vec<SeatId>,
    /// How many of the room's events have been checked.
    checked_events: u32,
    /// The cases that this history has reached, so that the test can tell that its checks had something to check.
    reached: BTreeSet<String>,
}

/// A marker text that is put only in this seat's vault, so that a leak can be found by searching for it.
fn vault_marker(seat: SeatId) -> String {
    format!("qzvault{}x", seat.0)
}

fn boot(memory: &MemoryDatabase, policy: Policy, now: Timestamp, life: u64) -> (Rig, RoomClient) {
    let rig = Rig::new(memory, policy, now, life, reliable_disk).unwrap();
    // Less often than in a story, since a room's snapshot is large.
    rig.services.context.set_snapshot_spacing(16 << 10);
    let venue = rig.run(async { RoomClient::new(&rig.services) });
    rig.run(rig.services.boot()).unwrap();
    (rig, venue)
}

impl RoomSim {
    fn open(seed: u64) -> Self {
        let dice = Dice::new(seed);
        let memory = MemoryDatabase::new().unwrap();
        let mut policy = Policy::default();
        policy.rooms.model = dice.chance(50).then(|| "parrot".into());
        policy.rooms.max_model_calls = dice.one_of(&[12, 200, 200]);
        extras::configure_extras(&mut policy, &dice);
        policy.add_room_bot();
        let (rig, venue) = boot(&memory, policy, EPOCH, seed << 16);
        let new = json!({"goal": dice.one_of(&GOALS), "name": "Ann", "seats": dice.between(1, 4), "pack": dice.chance(40).then_some("dinner")});
        let (room, owner) = rig.run(venue.open(new)).unwrap();
        let (readers, reached) = Default::default();
        let mut crowd = Self {
            readers,
            room_client: venue,
            rig,
            dice,
            memory,
            room,
            seats: vec![owner],
            checked_events: 0,
            reached,
        };
        crowd.sync_and_check(None);
        crowd
    }

    fn follow(&self, seat: Option<SeatId>) -> FeedReader {
        self.rig.run(self.room_client.follow(self.room, seat.map_or(Viewer::Watchers, Viewer::Seat))).unwrap()
    }

    fn view(&self, seat: Option<SeatId>) -> &Value {
        &self.readers[&seat].state["room"]
    }

    fn event_count(&self) -> u32 {
        room_client::event_count(&self.memory.store(), self.room).unwrap()
    }

    /// Whether the log has events after the first `length`. The downtime of an earlier crash is logged by whatever next
    /// reaches the room, and does not count.
    fn wrote_since(&self, length: u32) -> bool {
        let mut later =
            room_client::history(&self.memory.store(), self.room).unwrap().events.into_iter().skip(length as usize);
        later.any(|logged| !matches!(logged.event.statement.act, Act::Shift { .. }))
    }

    /// Lets the feeds catch up, and checks everything. `consenting` has just asked to decide something or mark it done.
    fn sync_and_check(&mut self, consenting: Option<SeatId>) {
        self.rig.advance(Duration::from_millis(1));
        for seat in self.seats.clone().into_iter().map(Some).chain([None]) {
            if !self.readers.contains_key(&seat) {
                self.readers.insert(seat, self.follow(seat));
            }
        }
        self.check_feeds();
        self.check_events(consenting);
        self.check_waiting();
    }

    fn send(&mut self, seat: SeatId, request: SeatRequest) {
        if self.is_outside(seat) && self.try_send_signed(seat, &request) {
            return;
        }
        let (before, consents) = (self.event_count(), matches!(request, SeatRequest::Decide(_) | SeatRequest::Done(_)));
        let answer = self.rig.run(self.room_client.send(self.room, seat, request.clone()));
        if let Err(fault) = &answer {
            assert!(matches!(fault, wardroom_core::Fault::Refused(_)), "{request:?}: {fault}");
            assert!(self.event_count() == before || !self.wrote_since(before), "{request:?} was refused, and wrote");
            self.assert_no_foreign_marker(&fault.to_string(), None, "a refusal");
        }
        self.sync_and_check(Some(seat).filter(|_| consents));
        let repeats = !matches!(request, SeatRequest::Say(_) | SeatRequest::Remove(_));
        if answer.is_ok() && repeats && self.dice.chance(20) {
            let before = self.event_count();
            let again = self.rig.run(self.room_client.send(self.room, seat, request.clone()));
            assert!(again.is_err() || again == answer, "{request:?} gave {answer:?}, and then {again:?}");
            assert_eq!(self.event_count(), before, "{request:?} was repeated, and wrote");
        }
    }

    /// Answers a running model or service step. Returns whether there was one.
    fn run_model_step(&mut self, soundly: bool) -> bool {
        let calls = self.readers.values().flat_map(|reader| items(&reader.state["room"]["tools"]));
        let Some(call) = self.dice.pick(calls.filter(|call| call["status"] == "started")).cloned() else {
            return false;
        };
        let step: StepRef =
            serde_json::from_value(json!({"room": self.room, "step": call["tool"], "call": call["id"]})).unwrap();
        if step.step.is_service_request() {
            self.run_service_request(step, soundly);
        } else if let Some(prompt) =
            self.rig.run(self.rig.services.room_steps.begin_model_request(step, "parrot".into())).unwrap()
        {
            let own = serde_json::from_value(call["seat"].clone()).ok();
            self.assert_no_foreign_marker(&(prompt.system.clone() + &prompt.user), own, "a prompt");
            let overheard = own.map(vault_marker).filter(|marker| prompt.user.contains(marker));
            self.reached.extend(overheard.as_ref().map(|_| "a marker in its own prompt".into()));
            let material = serde_json::from_str(&prompt.user).unwrap();
            let text = match soundly || self.dice.chance(85) {
                true => {
                    echo_model::answer(&prompt.answer_schema, &material, &overheard.unwrap_or_default()).to_string()
                }
                false => prompt.user.clone(),
            };
            self.sync_and_check(None);
            if !soundly && self.dice.chance(20) {
                self.someone_acts();
            }
            let reply = StepReply { prompt: prompt.digest(), text: Some(text), usage: None };
            let verdict =
                format!("{:?}", self.rig.run(self.rig.services.room_steps.receive_model_reply(step, reply)).unwrap());
            self.assert_no_foreign_marker(&verdict, None, "a verdict");
            self.reached.insert(format!("{} {verdict}", step.step));
            if soundly {
                self.rig.run(self.rig.services.room_steps.fall_back_to_rules(step)).unwrap();
            }
        }
        self.sync_and_check(None);
        true
    }

    /// Crashes and reboots the server. Every viewer must then see the same state as before, unless the restart affects
    /// a bot's turn.
    fn crash(self, life: u64) -> Self {
        let Self { readers, room_client: venue, rig, dice, memory, room, seats, checked_events: checked, reached } =
            self;
        let before: Vec<_> = readers.into_iter().map(|(seat, reader)| (seat, reader.state)).collect();
        let policy = Policy::clone(&rig.services.context.policy());
        let now = rig.now();
        drop((venue, rig));
        let (rig, venue) = boot(&memory, policy, now, life);
        let mut crowd = Self {
            readers: BTreeMap::new(),
            room_client: venue,
            rig,
            dice,
            memory,
            room,
            seats,
            checked_events: checked,
            reached,
        };
        for (seat, state) in before.into_iter().filter(|(_, state)| state["room"]["bots"]["turns"] == json!([])) {
            assert_eq!(crowd.follow(seat).state, state, "{seat:?} after a crash");
        }
        crowd.sync_and_check(None);
        crowd
    }

    fn wait(&mut self) {
        let seconds = if self.dice.chance(4) { 90_000 } else { self.dice.one_of(&[1, 1, 31, 601]) };
        // The paused clock stops at every keep-alive timer, so the feeds are closed for a long wait.
        if seconds > 1000 {
            self.readers.clear();
        }
        self.rig.advance(Duration::from_secs(seconds));
        self.sync_and_check(None);
    }
}

fn run_seed(seed: u64) -> BTreeSet<String> {
    let mut crowd = RoomSim::open(seed);
    for life in 1..=MOVES as u64 {
        match crowd.dice.between(1, 100) {
            1..=4 => crowd = crowd.crash((seed << 16) + life),
            5..=8 => crowd.wait(),
            9..=28 => crowd.use_device_upload_or_bot(),
            29..=70 if crowd.run_model_step(false) => {}
            _ => crowd.someone_acts(),
        }
    }
    crowd.drive_to_live();
    let mut crowd = crowd.crash((seed << 16) + u64::from(u16::MAX));
    crowd.check_final_state();
    crowd.reached
}

#[test]
fn random_histories_keep_feeds_exact_vaults_private_and_rooms_moving() {
    let seeds = std::env::var("ROOM_SEEDS").map_or(DEFAULT_SEEDS, |seeds| seeds.parse().unwrap());
    let mut reached = BTreeSet::new();
    for seed in 0..seeds {
        let lived = std::panic::catch_unwind(|| run_seed(seed));
        reached.extend(lived.unwrap_or_else(|_| panic!("seed {seed} failed")));
    }
    let steps = [
        "read_goal",
        "ask_brief",
        "make_offers",
        "take_turn",
        "propose_plans",
        "advise_on_plans",
        "make_result",
        "write_query",
    ];
    let types = [
        "tension", "unmet", "ripple", "leave", "done", "stop", "say", "dissolve", "lapse", "found", "drawn", "hold",
        "offline", "turn", "hush", "run",
    ];
    let wanted = (steps.iter().map(|step| format!("{step} Accepted")))
        .chain(types.iter().map(|name| format!("coalition.{name}")))
        .chain(
            [
                "a marker in its own feed",
                "a marker in its own prompt",
                "an export",
                "a slow service",
                "an outsider's offer",
                "an outsider's decide",
                "a set",
                "a reading",
                "a device's ripple",
            ]
            .map(String::from),
        );
    let missed: Vec<_> = wanted.filter(|wanted| !reached.contains(wanted)).collect();
    assert!(missed.is_empty(), "no history reached {missed:?}, only {reached:#?}");
}
