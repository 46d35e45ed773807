//! What happens to a task by itself: it is put up for signing, reported done, reopened or succeeded.

use wardroom_schema::{
    NeedId, SeatId,
    room::{Act, EvidenceKind, Need, NeedStatus, SeatRole, Sender, TaskEvidence},
};

use crate::{
    state::work_state::{SeatRecord, Task, WorkState},
    transaction::RoomTransaction,
};

/// Done is terminal, so a change to a done task makes a new need.
pub fn publish_successor(tx: &mut RoomTransaction) -> bool {
    let tasks = &tx.work().tasks;
    let Some(done) = tasks.values().find(|task| task.outdated && task.successor.is_none()) else { return false };
    let need = Need { id: NeedId(tasks.len() as u32 + 1), ..done.need.clone() };
    tx.emit_public(Sender::Host, Act::Need { need, source: done.source, succeeds: Some(done.need.id) });
    true
}

/// The needs that depended on a seat that has left: its unfinished tasks, a resource's bookings, and the results that
/// give it a share or a thing to bring.
fn abandoned_needs(work: &WorkState, id: SeatId, seat: &SeatRecord) -> Vec<NeedId> {
    let counts_on_them = |task: &Task| {
        let mut stored = work.results.iter().map(|entry| &entry.stored);
        stored.any(|stored| {
            Some(stored.id) == task.result && stored.seq < seat.left_at && stored.document.made.involves(&seat.label)
        })
    };
    let unfinished = |task: &Task| {
        (task.status != NeedStatus::Done || seat.role == SeatRole::Device)
            && task.holder.is_some_and(|holder| holder.seat == id)
    };
    work.live_tasks().filter(|task| unfinished(task) || counts_on_them(task)).map(|task| task.need.id).collect()
}

pub fn reopen_abandoned(tx: &mut RoomTransaction) -> bool {
    let work = tx.work();
    let mut departed =
        work.seats.iter().filter(|(_, seat)| seat.left).map(|(id, seat)| (seat, abandoned_needs(work, *id, seat)));
    let Some((seat, needs)) = departed.find(|(_, needs)| !needs.is_empty()) else { return false };
    let text = format!("{} is no longer in the room.", seat.label).into();
    tx.emit_public(Sender::Host, Act::Ripple { text, needs, withdraws: false, via: None });
    true
}

pub fn ask_to_commit(tx: &mut RoomTransaction) -> bool {
    let unasked = tx.work().with_status(NeedStatus::Assigned).find_map(|task| {
        let holder = task.holder.filter(|holder| holder.commit.is_none())?;
        Some((holder.seat, Act::Commit { need: task.need.id, minutes: holder.minutes, revision: task.commitments + 1 }))
    });
    let Some((seat, act)) = unasked else { return false };
    tx.emit_public(tx.work().sender_for(seat), act);
    true
}

/// A person marks their own task done. A helper's or a resource's is done once its result is in.
pub fn report_done(tx: &mut RoomTransaction) -> bool {
    let work = tx.work();
    let made = work.with_status(NeedStatus::Ready).find_map(|task| {
        let seat = task.holder?.seat;
        let evidence = vec![TaskEvidence { kind: EvidenceKind::Result, r#ref: task.result?, verified_by: seat }];
        (!work.is_person(seat)).then_some((seat, Act::Done { task_id: task.need.id, evidence }))
    });
    let Some((seat, act)) = made else { return false };
    tx.emit_public(seat, act);
    true
}
