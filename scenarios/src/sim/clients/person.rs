//! What a person does: write, answer, stop, try again and look.

use std::{cell::RefCell, rc::Rc};

use wardroom_runtime::{Services, access::Caller};
use wardroom_schema::{
    AssignmentId, BotId,
    runtime::{Answer, Assignee, Card, CardKind, Decision, Message, Retry, Status},
};
use wardroom_tree::Node;

use crate::sim::{Sim, observer::LogMark};

pub async fn acts(sim: &Rc<Sim>, holder: &RefCell<Caller>, times: u64) {
    for _ in 0..times {
        sim.sleep_up_to(900).await;
        let caller = holder.borrow().clone();
        let acted = match sim.dice.between(0, 19) {
            0..=7 => decides_a_card(sim, caller.clone()).await,
            8 => cancels(sim, caller.clone()).await,
            9 => stops(sim, caller.clone()).await,
            10..=11 => retries(sim, caller.clone(), if sim.dice.chance(90) { has_failed } else { Node::is_live }).await,
            12 => reads_work(sim, caller.clone()).await,
            _ => None,
        };
        if acted.is_none() {
            sends_message(sim, caller).await;
        }
    }
}

/// Decides every card that the server lists, as the operator, whose token is never revoked.
pub async fn answers_all(sim: &Rc<Sim>) {
    let listed = sim.call(async |services: &Services| services.tree_reads.cards(&Caller::Operator, None, None)).await;
    for card in listed.into_iter().flat_map(|page| page.cards) {
        decides(sim, Caller::Operator, card).await;
    }
}

/// One of the caller's assignments, and now and then someone else's.
fn some_work(sim: &Sim, caller: &Caller, wanted: fn(&Node) -> bool) -> Option<(AssignmentId, Assignee)> {
    let observer = sim.observer.borrow();
    let anyones = sim.dice.chance(5);
    let trees = observer.trees.values().filter(|tree| anyones || caller.owns(&tree.origin));
    let node = sim.dice.pick(trees.flat_map(|tree| &tree.nodes).filter(|node| wanted(node)))?;
    Some((node.id, node.work.assignee.clone()))
}

async fn sends_message(sim: &Rc<Sim>, caller: Caller) {
    let (bot, thread): (BotId, _) = match some_work(sim, &caller, Node::is_live).filter(|_| sim.dice.chance(25)) {
        Some((_, Assignee { bot, thread_id, .. })) => (bot, Some(thread_id.to_string())),
        None => (sim.some_bot(0), sim.dice.chance(40).then(|| "new".into())),
    };
    let message = Message { text: sim.unique_text("Please"), thread, ..Message::default() };
    let mark = LogMark::Said(bot.clone(), message.text.clone());
    let send = async move |services: &Services, idempotency_key| {
        services.trees.message(&caller, bot.clone(), message.clone(), idempotency_key).await
    };
    if let Ok(accepted) = sim.call_with_marks([mark], send).await {
        sim.count("person's message", accepted.delivery.as_str());
    }
}

/// Decides an open card, or one that a bot, a default or Stop has already decided.
async fn decides_a_card(sim: &Rc<Sim>, caller: Caller) -> Option<()> {
    let card = {
        let observer = sim.observer.borrow();
        let any = sim.dice.chance(15);
        let cards = observer.trees.values().filter(|tree| caller.owns(&tree.origin)).flat_map(|tree| &tree.cards);
        let picked = |card: &Card| card.decided_by.as_ref().is_some_and(|by| !by.is_person());
        let cards = cards.map(|raised| &raised.card).filter(|card| any || card.state.awaits_answer() || picked(card));
        sim.dice.pick(cards)?.clone()
    };
    decides(sim, caller, card).await;
    Some(())
}

async fn decides(sim: &Rc<Sim>, caller: Caller, card: Card) {
    let Card { id, kind, assignment_id, bot, choices, .. } = card;
    let decision = match (kind, choices.whole().first()) {
        (CardKind::Approval | CardKind::Action, _) => {
            Decision { allow: Some(sim.dice.chance(70)), ..Decision::default() }
        }
        (CardKind::Question, Some(choice)) if sim.dice.chance(30) => {
            Decision { choice: Some(choice.clone()), ..Decision::default() }
        }
        (CardKind::Question, _) => Decision::in_words(sim.unique_text("Take").into()),
    };
    let text = decision.text.as_ref().map(|text| text.whole().clone());
    let mark = text.clone().map_or(LogMark::DecidedWithoutText(id), |text| LogMark::Said(bot, text));
    if let Some(text) = text.filter(|_| sim.dice.chance(40)) {
        let answer = Answer { text, question_id: sim.dice.chance(50).then(|| id.to_string()) };
        let send = async move |services: &Services, idempotency_key| {
            services.trees.answer(&caller, assignment_id, answer.clone(), idempotency_key).await
        };
        sim.call_with_marks([mark], send).await.ok();
    } else {
        let send = async move |services: &Services, idempotency_key| {
            services.trees.act_on_card(&caller, id, decision.clone(), idempotency_key).await
        };
        sim.call_with_marks([mark], send).await.ok();
    }
}

async fn cancels(sim: &Rc<Sim>, caller: Caller) -> Option<()> {
    let (id, _) = some_work(sim, &caller, Node::is_live)?;
    sim.observer.borrow_mut().deliveries.cancelled.insert(id.root);
    if sim.call(async move |services: &Services| services.trees.cancel(&caller, id).await).await.is_ok() {
        sim.assert_logged(&LogMark::Ended(id));
    }
    Some(())
}

async fn stops(sim: &Rc<Sim>, caller: Caller) -> Option<()> {
    let (_, Assignee { thread_id, .. }) = some_work(sim, &caller, Node::is_live)?;
    sim.observer.borrow_mut().deliveries.stopped.insert(thread_id);
    let stopped = sim.call(async move |services: &Services| services.trees.stop_thread(&caller, thread_id).await).await;
    if let Ok(stopped) = stopped {
        for id in stopped.stopped {
            sim.assert_logged(&LogMark::Ended(id));
        }
    }
    Some(())
}

fn has_failed(node: &Node) -> bool {
    matches!(node.status(), Status::Failed | Status::Cancelled)
}

/// Has the operator retry some work that had acted outward before it failed.
pub async fn retries_what_acted(sim: &Rc<Sim>) {
    retries(sim, Caller::Operator, |node| has_failed(node) && !node.effects.is_empty()).await;
}

async fn retries(sim: &Rc<Sim>, caller: Caller, wanted: fn(&Node) -> bool) -> Option<()> {
    let (id, _) = some_work(sim, &caller, wanted)?;
    let repeat_effects = Some(sim.dice.chance(15));
    let retry = async move |services: &Services, idempotency_key| {
        services.trees.retry(&caller, id, Retry { repeat_effects }, idempotency_key).await
    };
    sim.call_with_marks([LogMark::Retried(id)], retry).await.ok();
    Some(())
}

async fn reads_work(sim: &Rc<Sim>, caller: Caller) -> Option<()> {
    let (id, Assignee { thread_id, .. }) = some_work(sim, &caller, Node::is_live)?;
    let look = async move |services: &Services| {
        services.tree_reads.thread(&caller, thread_id, None, Some(2)).await?;
        services.tree_reads.tree(&caller, id.root).await?;
        services.tree_reads.assignment(&caller, id, Some(0.5)).await
    };
    if sim.call(look).await.is_ok_and(|record| record.status.is_terminal()) {
        sim.assert_logged(&LogMark::Ended(id));
    }
    Some(())
}
