//! Tests of the limits that would take too long to reach in a test of the binary.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use serde_json::{from_value, json};
use ulid::Ulid;
use wardroom_core::{
    Draft, Fold,
    world::{World, WorldSource},
};
use wardroom_schema::{
    Refusal, RoomId, SeatId, Timestamp,
    chain::Digest,
    room::{Act, Audience, Routed, SeatRole, Sender},
};

use crate::{
    lifecycle::opening,
    lines::say::say,
    membership::{
        invites::{self, JoinPermit},
        relinking, seating,
    },
    negotiation::decide::decide,
    state::{
        quotas::Quota,
        room::Room,
        signer::{EventStamp, Signer},
        work_state::WorkState,
    },
    transaction::{RoomTransaction, line_quota::MAX_LINES_PER_SEAT},
};

const ID: RoomId = RoomId(Ulid(1));
const CLOSES: Timestamp = Timestamp(1000);

/// Clocks that stand still, and random bytes that never repeat.
struct CountingSource;

impl WorldSource for CountingSource {
    fn now(&self) -> Timestamp {
        Timestamp(0)
    }

    fn monotonic(&self) -> Duration {
        Duration::ZERO
    }

    fn random(&self) -> [u8; 32] {
        static DRAWS: AtomicU64 = AtomicU64::new(0);
        Digest::of(DRAWS.fetch_add(1, Ordering::Relaxed).to_string()).0
    }
}

fn two_seated() -> Room {
    let host = Signer::new(ID, Sender::Host, [0; 32]);
    let new = from_value(json!({"goal": "Lunch", "name": "Ann", "seats": 3, "closes": CLOSES})).unwrap();
    let charter = opening::build_charter(&new, &Default::default(), host.public_key(), Timestamp(0)).unwrap();
    let first = host.sign(EventStamp::new([0; 32]), Audience::Room, None, Act::Charter(charter));
    let mut room = Room::initial_state(ID, &first).unwrap();
    Draft::new(&mut room, 0, Timestamp(0), &Default::default()).emit(first);
    Draft::new(&mut room, 1, Timestamp(0), &Default::default()).write([host.key_write()]);
    at(&mut room, Timestamp(0), |tx| ["Ann", "Bo"].map(|name| seating::join(tx, name, None).unwrap()));
    room
}

fn at<T>(room: &mut Room, now: Timestamp, rule: impl FnOnce(&mut RoomTransaction) -> T) -> T {
    let version = room.public.seq;
    let world = World::new(Arc::new(CountingSource));
    rule(&mut RoomTransaction::new(
        &mut Draft::new(room, version, now, &Default::default()),
        &world,
        Default::default(),
    ))
}

fn speak(tx: &mut RoomTransaction, seat: u32, input_id: &str) -> Result<Routed, Refusal> {
    say(tx, SeatId(seat), from_value(json!({"text": "Soup", "input_id": input_id})).unwrap())
}

#[test]
fn from_its_deadline_a_room_takes_nothing_but_repeats() {
    let mut room = two_seated();
    let in_time = at(&mut room, Timestamp(CLOSES.0 - 1), |tx| speak(tx, 1, "first")).unwrap();
    at(&mut room, CLOSES, |late| {
        let closed = Some(Refusal::RoomClosed { closes: CLOSES });
        let yes = from_value(json!({"kind": "charter", "id": ID, "revision": 1, "consent": true})).unwrap();
        assert_eq!(speak(late, 1, "first"), Ok(in_time));
        assert_eq!(speak(late, 1, "second").err(), closed);
        assert_eq!(seating::join(late, "Cy", None).err(), closed);
        assert_eq!(decide(late, SeatId(1), yes).err(), closed);
        assert!(late.emitted().is_empty());
    });
}

#[test]
fn a_seat_that_has_used_up_its_lines_silences_nobody_else() {
    let mut room = two_seated();
    room.line_counts.insert(SeatId(1), MAX_LINES_PER_SEAT - 1);
    at(&mut room, Timestamp(0), |tx| {
        assert!(speak(tx, 1, "last").is_ok());
        assert_eq!(speak(tx, 1, "one more"), Err(Refusal::TooManyLines { limit: MAX_LINES_PER_SEAT }));
        assert!(speak(tx, 2, "first").is_ok());
    });
}

fn work_mut(room: &mut Room) -> &mut WorkState {
    Arc::make_mut(&mut Arc::make_mut(&mut room.public).work)
}

#[test]
fn links_that_have_admitted_too_many_are_replaced_and_void_their_permits() {
    let mut room = two_seated();
    let permit = JoinPermit::for_room(&room);
    work_mut(&mut room).links.joins = 1000;
    assert!(permit.is_valid(room.work()) && invites::check_joins(room.work()).is_err());
    at(&mut room, Timestamp(0), |tx| invites::rotate_links(tx, Sender::Host));
    assert!(!permit.is_valid(room.work()) && invites::check_joins(room.work()).is_ok());
}

#[test]
fn a_guests_new_device_tokens_use_up_nobody_elses_links() {
    let mut room = two_seated();
    for _ in 0..1000 {
        work_mut(&mut room).quotas.count(Quota::DeviceTokens, Some(SeatId(2)));
    }
    at(&mut room, Timestamp(0), |tx| {
        assert_eq!(
            relinking::revoke_device_token(tx, SeatId(2), SeatId(3)),
            Err(Refusal::TooManyLinks { limit: 1000 })
        );
        assert_eq!(relinking::revoke_person_token(tx, SeatId(1), false), Ok(()));
    });
}

#[test]
fn a_logged_label_is_shown_without_its_hidden_characters() {
    let mut room = two_seated();
    at(&mut room, Timestamp(0), |tx| {
        let public_key = tx.new_key(SeatId(3).into());
        tx.emit_public(SeatId(3), Act::Join { label: "\u{202e}nnA".into(), role: SeatRole::Member, public_key });
    });
    assert_eq!(&*room.work().label(SeatId(3)), "nnA (2)");
}
