//! Tests of the limits that would take too long to reach in a test of the binary, and of what a room keeps in memory.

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
    Draft, Fault, Fold,
    world::{World, WorldSource},
};
use wardroom_schema::{
    NeedId, Refusal, RoomId, SeatId, Timestamp,
    chain::Digest,
    room::{Act, Audience, DeviceField, NeedKind, Observed, Routed, SeatRole, Sender, Source},
};

use crate::{
    lifecycle::opening,
    lines::say::say,
    membership::{
        invites::{self, JoinPermit},
        relinking, seating,
    },
    negotiation::decide::decide,
    results::samples,
    state::{
        quotas::Quota,
        room::Room,
        signer::{EventStamp, Signer, canonical_json},
        viewer::Viewer,
        work_state::{MAX_REPLACED_RESULT_BYTES, TaskHolder, WorkState},
    },
    transaction::{FindCommittedEvent, RoomTransaction, line_quota::MAX_LINES_PER_SEAT},
    view::{ResultDownload, result_download, state_for},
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
    two_seated_in(json!({"goal": "Lunch", "name": "Ann", "seats": 3, "closes": CLOSES}))
}

fn two_seated_in(new: serde_json::Value) -> Room {
    let host = Signer::new(ID, Sender::Host, [0; 32]);
    let new = from_value(new).unwrap();
    let charter = opening::build_charter(&new, &Default::default(), host.public_key(), Timestamp(0)).unwrap();
    let first = host.sign(EventStamp::new([0; 32]), Audience::Room, None, Act::Charter(charter));
    let mut room = Room::initial_state(ID, &first).unwrap();
    Draft::new(&mut room, 0, Timestamp(0), &Default::default()).emit(first);
    Draft::new(&mut room, 1, Timestamp(0), &Default::default()).write([host.key_write()]);
    at(&mut room, Timestamp(0), |tx| ["Ann", "Bo"].map(|name| seating::join(tx, name, None).unwrap()));
    room
}

fn at<T>(room: &mut Room, now: Timestamp, rule: impl FnOnce(&mut RoomTransaction) -> T) -> T {
    with_store(room, now, &|_| Ok(None), rule)
}

fn with_store<T>(
    room: &mut Room,
    now: Timestamp,
    store: FindCommittedEvent,
    rule: impl FnOnce(&mut RoomTransaction) -> T,
) -> T {
    let version = room.public.seq;
    let world = World::new(Arc::new(CountingSource));
    rule(&mut RoomTransaction::new(
        &mut Draft::new(room, version, now, &Default::default()),
        &world,
        Default::default(),
        store,
    ))
}

fn speak(tx: &mut RoomTransaction, seat: u32, input_id: &str) -> Result<Routed, Fault> {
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
        assert_eq!(speak(late, 1, "second").err(), closed.clone().map(Fault::from));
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
        assert_eq!(speak(tx, 1, "one more"), Err(Refusal::TooManyLines { limit: MAX_LINES_PER_SEAT }.into()));
        assert!(speak(tx, 2, "first").is_ok());
    });
}

#[test]
fn a_chat_has_no_limit_on_lines_and_renews_its_bots_turns_each_day() {
    let mut room = two_seated_in(json!({"kind": "chat", "name": "Ann"}));
    room.line_counts.insert(SeatId(1), MAX_LINES_PER_SEAT);
    at(&mut room, Timestamp(0), |tx| seating::seat_device_or_bot(tx, "scout".into(), SeatRole::Bot)).unwrap();
    for _ in 0..1000 {
        work_mut(&mut room).quotas.count(Quota::BotTurns, Some(SeatId(1)));
    }
    let mention = |tx: &mut RoomTransaction| say(tx, SeatId(1), from_value(json!({"text": "@scout hello"})).unwrap());
    let midnight = Timestamp(0) + Duration::from_secs(24 * 3600);
    at(&mut room, Timestamp(midnight.0 - 1), |tx| {
        assert!(speak(tx, 1, "one more").is_ok());
        assert_eq!(mention(tx), Err(Refusal::RoomLimit { what: "turns of bots in a day", limit: 1000 }.into()));
    });
    assert!(at(&mut room, midnight, mention).is_ok());
    assert_eq!(room.work().quotas.by_room(Quota::BotTurns), 1);
    // Retention takes a room with no alarm for one that has ended.
    assert!(room.work().next_alarm().is_some());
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

fn snapshot(room: &Room) -> String {
    serde_json::to_string(room).unwrap()
}

#[test]
fn lines_do_not_grow_a_room() {
    let mut room = two_seated();
    let mut size_after = |lines: std::ops::Range<u32>| {
        for n in lines {
            let line = from_value(json!({"text": "Soup", "to": "room", "input_id": n.to_string()})).unwrap();
            at(&mut room, Timestamp(0), |tx| say(tx, SeatId(1), line)).unwrap();
            room.committed().release_event_ids();
        }
        // `Debug` also shows what the snapshot leaves out.
        format!("{room:?}").len()
    };
    // Both sizes are taken with the activity list full, and with as many digits in each `seq`.
    assert_eq!(size_after(0..200), size_after(200..900));
}

#[test]
fn a_repeat_is_recognised_in_memory_until_its_commit_and_then_in_the_store() {
    let mut room = two_seated();
    let before = room.committed();
    let (first, event) =
        at(&mut room, Timestamp(0), |tx| (speak(tx, 1, "id").unwrap().event_id, tx.emitted()[0].event.clone()));
    let repeat = |room: &mut Room, store: FindCommittedEvent| {
        with_store(room, Timestamp(0), store, |tx| {
            (speak(tx, 1, "id").map(|routed| routed.event_id), tx.emitted().len())
        })
    };
    let failing = |_| Err(Fault::Unavailable);
    before.release_event_ids();
    assert_eq!(repeat(&mut room, &failing), (Ok(first), 0));

    room.committed().release_event_ids();
    assert_eq!(repeat(&mut room, &failing), (Err(Fault::Unavailable), 0));
    assert_eq!(repeat(&mut room, &|id| Ok((id == event.statement.id).then(|| event.clone()))), (Ok(first), 0));
}

#[test]
fn a_line_without_an_id_looks_nothing_up() {
    let line = from_value(json!({"text": "Soup", "to": "room"})).unwrap();
    let said = with_store(&mut two_seated(), Timestamp(0), &|_| Err(Fault::Unavailable), |tx| say(tx, SeatId(1), line));
    assert!(said.is_ok());
}

#[test]
fn a_live_rooms_snapshot_is_that_of_its_log_alone() {
    let mut live = two_seated();
    let mut replayed: Room = serde_json::from_str(&snapshot(&live)).unwrap();
    assert!(replayed.signers.is_empty());
    let events = at(&mut live, Timestamp(0), |tx| {
        say(tx, SeatId(1), from_value(json!({"text": "My secret", "to": "private"})).unwrap()).unwrap();
        seating::join(tx, "Cy", None).unwrap();
        Vec::from_iter(tx.emitted().iter().map(|logged| Room::encode(&logged.event)))
    });
    for event in events {
        let version = replayed.public.seq;
        Draft::new(&mut replayed, version, Timestamp(0), &Default::default()).emit(Room::decode(&event.0).unwrap());
    }
    assert_eq!(&*live.vaults.get_or_empty(SeatId(1)).lines[0].text, "My secret");
    assert_eq!(snapshot(&live), snapshot(&replayed));
    assert!(!format!("{live:?}").contains("My secret"));
}

#[test]
fn a_threshold_is_written_the_same_before_and_after_it_is_logged() {
    for threshold in [-0.0, 0.1, 1e21, -5.0] {
        let field = DeviceField { id: "heat".into(), unit: "C".into(), threshold };
        let logged: DeviceField = serde_json::from_str(&canonical_json(&field)).unwrap();
        assert_eq!(serde_json::to_string(&field).unwrap(), serde_json::to_string(&logged).unwrap());
    }
}

#[test]
fn an_outside_agents_repeated_offers_do_not_grow_a_room() {
    let mut room = two_seated();
    let seat = SeatId(3);
    at(&mut room, Timestamp(0), |tx| {
        let public_key = tx.new_key(seat.into());
        tx.emit_public(Sender::Host, Act::Admit { seat, label: "Cy".into(), public_key });
        let need = from_value(json!({"id": NeedId(1), "kind": "place", "title": "A place", "detail": ""})).unwrap();
        tx.emit_public(Sender::Host, Act::Need { need, source: Source::Rules, succeeds: None });
    });
    let mut size_after = |offers| {
        for _ in 0..offers {
            let offer = Act::Offer { need: NeedId(1), terms: None, source: Source::Rules };
            at(&mut room, Timestamp(0), |tx| tx.emit_private(seat, None, offer));
        }
        snapshot(&room).len()
    };
    assert_eq!(size_after(20), size_after(50));
}

#[test]
fn replaced_results_do_not_grow_a_room_and_can_still_be_downloaded() {
    const BODY_BYTES: usize = 30_000;
    let mut room = two_seated();
    for id in [NeedId(1), NeedId(2)] {
        let need = from_value(json!({"id": id, "kind": "draft", "title": "A letter", "detail": ""})).unwrap();
        let act = Act::Need { need, source: Source::Rules, succeeds: None };
        at(&mut room, Timestamp(0), |tx| tx.emit_public(Sender::Host, act));
        work_mut(&mut room).tasks.get_mut(&id).unwrap().holder =
            Some(TaskHolder { seat: SeatId(1), minutes: 5, commit: None });
    }
    let publish = |room: &mut Room, need| {
        let made = samples::made(NeedKind::Draft, &[("/body", "x".repeat(BODY_BYTES).into())]);
        let mut document = samples::document("A letter", made);
        document.need_id = NeedId(need);
        let act = Act::Observe { source: Observed::Document, content: json!(document).to_string().into(), via: None };
        at(room, Timestamp(0), |tx| {
            tx.emit_public(Sender::Host, act);
            tx.emitted()[0].clone()
        })
    };
    let standing = publish(&mut room, 1);
    let fitting = MAX_REPLACED_RESULT_BYTES / BODY_BYTES;
    let versions: Vec<_> = (0..2 * fitting).map(|_| publish(&mut room, 2)).collect();

    assert!(snapshot(&room).len() < MAX_REPLACED_RESULT_BYTES + 4 * BODY_BYTES);
    let shown = state_for(&room, Viewer::Watchers).room.results;
    let expected = [&standing].into_iter().chain(&versions[fitting - 1..]);
    assert!(shown.iter().map(|result| result.seq).eq(expected.map(|logged| logged.seq)));
    assert!(matches!(result_download(&versions[0]), Ok(ResultDownload::Text(file)) if file.body.len() > BODY_BYTES));
}
