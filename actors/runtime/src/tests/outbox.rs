//! One receiver's rows keep their order, and hold up no other's.

use serde_json::json;
use wardroom_core::{
    outbox::{NewRoot, OutboxMessage},
    thread,
    write::Write,
};
use wardroom_room::Room;
use wardroom_schema::{RoomId, RootId, room::Act, runtime::Requester};

use super::{TestRuntime, parse, settle};
use crate::{access::Caller, shell::read_history};

/// A row that leaves `calls` in the room's log.
fn usage(room: RoomId, calls: u32) -> Write {
    let usage = parse(json!({"model_calls": calls, "input_tokens": 0, "output_tokens": 0}));
    OutboxMessage::Usage { room, bot: "a".into(), usage }.to_write()
}

fn new_root(id: RootId) -> Write {
    let origin = Caller::Operator.origin().unwrap();
    let (requester, assignee) =
        (Requester::Person { name: origin.person.clone() }, thread::standing(&"a".into(), &origin));
    OutboxMessage::Root { id, root: Box::new(NewRoot::new(origin, requester, assignee, "Work".into())) }.to_write()
}

impl TestRuntime {
    async fn open_room(&self) -> RoomId {
        let new = parse(json!({"goal": "Dinner", "name": "Ann", "seats": 2}));
        let key = self.services.context.idempotency_keys().unkeyed();
        self.services.rooms.open(&Caller::Operator, new, key, "").await.unwrap().owner.room_id
    }

    async fn enqueue(&self, rows: impl IntoIterator<Item = Write>) {
        self.services.context.journal().write(rows.into_iter().collect()).await.unwrap();
    }

    async fn deliver(&self) {
        self.services.context.supervisor().request_outbox_delivery();
        settle().await;
    }

    fn received_by(&self, room: RoomId) -> Vec<u32> {
        let events = read_history::<Room>(self.services.context.store(), room).unwrap().events;
        let calls = events.iter().filter_map(|logged| match logged.event.statement.act {
            Act::Used { calls, .. } => Some(calls),
            _ => None,
        });
        calls.collect()
    }

    fn rows_left(&self) -> usize {
        self.services.context.store().outbox().receivers(0, u32::MAX).unwrap().len()
    }
}

#[test]
fn a_stuck_receiver_holds_up_no_other_and_then_takes_its_rows_once_and_in_order() {
    TestRuntime::run(async |runtime| {
        let (stuck, other) = (runtime.open_room().await, runtime.open_room().await);
        runtime.enqueue((1..=300).map(|n| usage(stuck, n))).await;
        let stall = runtime.stall_next_append();
        runtime.deliver().await;
        for n in 1..=3 {
            runtime.enqueue([usage(stuck, 300 + n), usage(other, n)]).await;
            runtime.deliver().await;
            assert_eq!(runtime.received_by(other), Vec::from_iter(1..=n));
        }
        assert_eq!(runtime.rows_left(), 303);

        drop(stall);
        settle().await;
        assert_eq!(runtime.received_by(stuck), Vec::from_iter(1..=303));
        assert_eq!(runtime.rows_left(), 0);
    });
}

#[test]
fn receivers_that_keep_failing_hold_up_no_other_however_many_they_are() {
    TestRuntime::run(async |runtime| {
        let room = runtime.open_room().await;
        let roots: Vec<_> = (0..100).map(|_| RootId(runtime.services.context.world().id())).collect();
        // The journal turns away each attempt to begin a tree for the second time, with a retryable fault.
        runtime.enqueue(roots.iter().flat_map(|&root| [new_root(root), new_root(root)])).await;
        runtime.deliver().await;
        runtime.enqueue([usage(room, 1)]).await;
        runtime.deliver().await;
        assert_eq!(runtime.received_by(room), [1]);
        assert_eq!(runtime.rows_left(), roots.len());
    });
}

#[test]
fn a_row_that_cannot_be_delivered_is_kept_and_not_read_at_each_delivery() {
    TestRuntime::run(async |runtime| {
        let room = runtime.open_room().await;
        let root = RootId(runtime.services.context.world().id());
        runtime.enqueue([OutboxMessage::Stop { id: root.assignment() }.to_write()]).await;
        runtime.deliver().await;
        // Now that its tree exists, another attempt at the kept row would succeed.
        runtime.enqueue([new_root(root)]).await;
        runtime.deliver().await;
        runtime.enqueue([usage(room, 1)]).await;
        runtime.deliver().await;
        assert_eq!(runtime.received_by(room), [1]);
        assert_eq!(runtime.rows_left(), 1);
    });
}
