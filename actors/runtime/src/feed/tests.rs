//! Tests of feed behaviour that a socket's buffers would hide from a test of the binary.

use actix::{Arbiter, System};
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use wardroom_core::policy::Policy;
use wardroom_schema::SeatId;
use wardroom_store::{Journal, MemoryDatabase};

use super::{actor::MAX_QUEUED_FRAMES, *};
use crate::{
    Services,
    access::{Caller, IdempotencyKey, IdempotencyKeys, ServerSecrets},
    rooms::Rooms,
};

const OWNER: SeatId = SeatId(1);

fn with_room(test: impl AsyncFnOnce(std::sync::Arc<Rooms>, RoomId, IdempotencyKey)) {
    System::new().block_on(async {
        let (journal, mut writer) = Journal::with_manual_writer(&MemoryDatabase::new().unwrap());
        actix::spawn(async move {
            while let Some(batch) = writer.next_batch(64).await {
                writer.commit(batch);
            }
        });
        let secrets = ServerSecrets { operator: "operator".into(), turn_key: "key".into() };
        let services =
            Services::new(Arbiter::current(), journal, crate::system_world(), Policy::default(), secrets).unwrap();
        let idempotency_key = services.context.idempotency_keys().unkeyed();
        let rooms = services.rooms;
        let new = serde_json::from_value(json!({"goal": "Dinner", "name": "Ann", "seats": 2})).unwrap();
        let room = rooms.open(&Caller::Operator, new, idempotency_key.clone(), "").await.unwrap().owner.room_id;
        test(rooms, room, idempotency_key).await;
    });
}

fn event(frame: &[u8]) -> Value {
    serde_json::from_str(str::from_utf8(frame).unwrap().split_once("data: ").unwrap().1).unwrap()
}

#[test]
fn a_reader_that_falls_behind_gets_a_bounded_queue_and_then_a_new_snapshot() {
    with_room(async |rooms, room, idempotency_key| {
        let mut slow = rooms.follow(room, Viewer::Watchers).await.unwrap();
        let mut quick = rooms.follow(room, Viewer::Watchers).await.unwrap();
        quick.next().await.unwrap();
        for n in 0..MAX_QUEUED_FRAMES + 50 {
            let line = serde_json::from_value(json!({"text": n.to_string(), "to": "room"})).unwrap();
            rooms.say(room, OWNER, line, idempotency_key.clone()).await.unwrap();
            let mut frame = frames::KEEP_ALIVE;
            while frame == frames::KEEP_ALIVE {
                frame = quick.next().await.unwrap();
            }
            assert_eq!(event(&frame)["type"], "STATE_DELTA");
        }

        for _ in 0..MAX_QUEUED_FRAMES {
            slow.next().await.unwrap();
        }
        let caught_up = event(&slow.next().await.unwrap());
        assert_eq!(caught_up["snapshot"]["room"]["activity"][99]["label"], (MAX_QUEUED_FRAMES + 49).to_string());
    });
}

#[test]
fn connections_share_an_actor_and_its_bytes_and_the_last_takes_it_along() {
    with_room(async |rooms, room, _| {
        let mut pair = try_join_all([(); 2].map(|()| rooms.follow(room, Viewer::Watchers))).await.unwrap();
        let (first, second) = (pair[0].next().await.unwrap(), pair[1].next().await.unwrap());
        assert_eq!(first.as_ptr(), second.as_ptr());

        let feed = pair[0].subscription.feed.clone();
        pair.pop();
        assert!(feed.send(Attach(u64::MAX)).await.is_ok());
        pair.pop();
        assert!(feed.send(Attach(u64::MAX)).await.is_err());
        assert!(rooms.feeds.0.open.is_empty());
    });
}

#[test]
fn viewers_share_a_lines_frame_unless_it_is_private() {
    with_room(async |rooms, room, idempotency_key| {
        let viewers = [Viewer::Seat(OWNER), Viewer::Watchers].map(|viewer| rooms.follow(room, viewer));
        let mut pair = try_join_all(viewers).await.unwrap();
        for (text, to) in [("A secret", "private"), ("Hello", "room")] {
            let line = serde_json::from_value(json!({"text": text, "to": to})).unwrap();
            rooms.say(room, OWNER, line, idempotency_key.clone()).await.unwrap();
        }
        try_join_all(pair.iter_mut().map(FeedConnection::next)).await.unwrap();
        assert_eq!(event(&pair[0].next().await.unwrap())["delta"][0]["value"]["text"], "A secret");
        let (own, watched) = (pair[0].next().await.unwrap(), pair[1].next().await.unwrap());
        assert_eq!(event(&watched)["delta"][0]["value"]["label"], "Hello");
        assert_eq!(own.as_ptr(), watched.as_ptr());
    });
}

#[test]
fn a_line_does_not_wait_for_another_rooms_backlog() {
    with_room(async |rooms, loud, idempotency_key| {
        let new = serde_json::from_value(json!({"goal": "Lunch", "name": "Bo", "seats": 2})).unwrap();
        let fresh = IdempotencyKeys::new(MemoryDatabase::new().unwrap().store(), crate::system_world()).unkeyed();
        let opened = rooms.open(&Caller::Operator, new, fresh, "").await.unwrap();
        let answered = std::cell::RefCell::new(Vec::new());
        let say = async |room| {
            let line = serde_json::from_value(json!({"text": "Me", "to": "room"})).unwrap();
            rooms.say(room, OWNER, line, idempotency_key.clone()).await.map(|_| answered.borrow_mut().push(room))
        };
        try_join_all([loud; 200].into_iter().chain([opened.owner.room_id]).map(say)).await.unwrap();
        assert!(answered.borrow().iter().take_while(|room| **room == loud).count() < 50);
    });
}

#[test]
fn a_feed_rests_with_its_room_and_goes_on_with_a_delta() {
    with_room(async |rooms, room, idempotency_key| {
        tokio::time::pause();
        let mut early = rooms.follow(room, Viewer::Seat(OWNER)).await.unwrap();
        early.next().await.unwrap();
        let next = async |feed: &mut FeedConnection| loop {
            let frame = feed.next().await.unwrap();
            if frame != frames::KEEP_ALIVE {
                break event(&frame);
            }
        };
        let say = |text| {
            let line = serde_json::from_value(json!({"text": text, "to": "room"})).unwrap();
            rooms.say(room, OWNER, line, idempotency_key.clone())
        };
        let sleep = || tokio::time::sleep(std::time::Duration::from_secs(100));
        sleep().await;
        say("Still there?").await.unwrap();
        let delta = next(&mut early).await;
        assert_eq!(delta["delta"][0]["value"]["label"], "Still there?");

        // The new connection reads the room after the line, which the suspended feed has not yet been sent.
        sleep().await;
        let (late, said) = tokio::join!(biased; rooms.follow(room, Viewer::Seat(OWNER)), say("And now?"));
        assert!(said.is_ok());
        assert!(next(&mut early).await.to_string().contains("And now?"));
        assert_eq!(next(&mut late.unwrap()).await["type"], "STATE_SNAPSHOT");
    });
}

#[test]
fn presence_reaches_a_sleeping_chats_viewers_without_waking_it() {
    with_room(async |rooms, _, _| {
        tokio::time::pause();
        let new = serde_json::from_value(json!({"kind": "chat", "name": "Ann"})).unwrap();
        let fresh = IdempotencyKeys::new(MemoryDatabase::new().unwrap().store(), crate::system_world()).unkeyed();
        let room = rooms.open(&Caller::Operator, new, fresh, "").await.unwrap().owner.room_id;
        let mut watcher = rooms.follow(room, Viewer::Watchers).await.unwrap();
        watcher.next().await.unwrap();
        let mut next_present = async || loop {
            let frame = watcher.next().await.unwrap();
            if frame != frames::KEEP_ALIVE {
                break event(&frame)["delta"][0]["value"].take();
            }
        };
        let owner = rooms.follow(room, Viewer::Seat(OWNER)).await.unwrap();
        assert_eq!(next_present().await, json!([OWNER]));

        tokio::time::sleep(std::time::Duration::from_secs(100)).await;
        drop(owner);
        assert_eq!(next_present().await, json!([]));
        assert_eq!(rooms.awake_count(), 0);
    });
}

/// A delta is made from results without their data, so it must never write one that the viewer already has.
#[test]
fn a_list_that_loses_items_in_its_middle_is_patched_without_writing_the_others() {
    let mut delta = patch::Patch::default();
    delta.diff_list("", vec![1, 2, 3, 4, 5], vec![1, 4, 6], |id| *id);
    let operations: json_patch::Patch = serde_json::from_str(&format!("[{}]", delta.0.join(","))).unwrap();
    let mut shown = json!(["one", "two", "three", "four", "five"]);
    json_patch::patch(&mut shown, &operations).unwrap();
    assert_eq!(shown, json!(["one", "four", 6]));
}
