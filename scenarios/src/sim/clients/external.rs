//! Work that no person's message begins: an external runtime's jobs, routines, webhooks and goal runs' steps.

use std::rc::Rc;

use serde_json::Value;
use wardroom_core::{outbox::NewRoot, thread};
use wardroom_runtime::{Services, access::Caller};
use wardroom_schema::runtime::{Acknowledge, Lineage, Origin, Requester, Via};

use super::tools;
use crate::sim::{Sim, observer::LogMark, seed_config::PEOPLE};

pub async fn runtime_acts(sim: &Rc<Sim>, caller: &Caller, times: u64) {
    for time in 0..times {
        sim.sleep_up_to(1200).await;
        if time > 0 && sim.dice.chance(40) {
            reads_inbox(sim, caller, 1.0).await;
            continue;
        }
        let args = tools::some_hand_off(sim, None);
        let caller = caller.clone();
        let marks = tools::marks(&args);
        sim.call_with_marks(marks, async move |services: &Services, idempotency_key| {
            services.jobs.job(&caller, args.clone(), idempotency_key).await
        })
        .await
        .ok();
    }
}

/// Reads an external runtime's inbox and acknowledges its items. Returns whether any was acknowledged.
pub async fn reads_inbox(sim: &Rc<Sim>, caller: &Caller, wait: f64) -> bool {
    let reader = caller.clone();
    let caller = caller.clone();
    let inbox = sim.call(async move |services: &Services| services.jobs.inbox(&reader, Some(wait)).await).await;
    let ids: Vec<_> = inbox.into_iter().flat_map(|inbox| inbox.items).map(|item| item.id).collect();
    let sent = ids.clone();
    let acknowledge =
        async move |services: &Services| services.jobs.acknowledge(&caller, Acknowledge { ids: sent.clone() }).await;
    let acknowledged = !ids.is_empty() && sim.call(acknowledge).await.is_ok_and(|done| done.acknowledged > 0);
    if acknowledged {
        for id in ids {
            sim.assert_logged(&LogMark::Acknowledged(id));
        }
    }
    acknowledged
}

pub async fn sends_signals(sim: &Rc<Sim>, times: u64) {
    for _ in 0..times {
        sim.sleep_up_to(2000).await;
        let send = async |services: &Services, idempotency_key| {
            services.signals.signal(&Caller::Operator, tools::SIGNAL, Value::Null, idempotency_key).await
        };
        sim.call_with_marks([], send).await.ok();
    }
}

pub async fn begins_roots(sim: &Rc<Sim>, times: u64) {
    for _ in 0..times {
        sim.sleep_up_to(1500).await;
        let via = Via::Webhook;
        let name = "nightly";
        let person = PEOPLE[0];
        let (lineage, requester, goal_run_id) = match sim.dice.between(0, 2) {
            0 => {
                let run = Requester::RoutineRun { routine: name.into(), run_id: sim.unique_text("Run") };
                (Lineage::Routine { name: name.into() }, run, None)
            }
            1 => (Lineage::Outside { via, name: name.into() }, Requester::Outside { via, name: name.into() }, None),
            _ => (Lineage::Person, Requester::Person { name: person.into() }, Some(sim.unique_text("Goal"))),
        };
        let origin = Origin::new(lineage, person.into(), None);
        let assignee = thread::standing(&sim.some_bot(0), &origin);
        let root = NewRoot { goal_run_id, ..NewRoot::new(origin, requester, assignee, sim.unique_text("Handle")) };
        let mark = LogMark::Said(root.assignee.bot.clone(), root.brief.clone());
        let begin = async move |services: &Services, idempotency_key| {
            services.trees.begin_tree(services.trees.new_root_id(), root.clone(), idempotency_key).await
        };
        sim.call_with_marks([mark], begin).await.ok();
    }
}
