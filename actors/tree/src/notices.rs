//! The notices that a tree's events give. Each follows from its event alone, so `verify` can find them all again.

use wardroom_schema::{
    chain::Logged,
    notice::{NewNotice, Subject},
    runtime::{CardState, Change, EffectState, Event, Requester, Via},
};

use super::Tree;

pub(crate) fn of(tree: &Tree, Logged { at, event, .. }: &Logged<Event>) -> Option<NewNotice> {
    // Rooms and units have notices of their own, and the end of one of their steps is nothing that a backend must act on.
    let is_a_step =
        matches!(tree.node(0).work.requester, Requester::Outside { via: Via::Room, .. } | Requester::Unit { .. });
    if is_a_step && matches!(event.change, Change::Settled { .. }) {
        return None;
    }
    let (root_id, assignment_id) = (tree.id, event.assignment_id);
    let bot = || tree.node(assignment_id.n).work.assignee.bot.clone();
    let subject = match event.change {
        Change::Settled { status, outcome, .. } if assignment_id.n == 0 => {
            Subject::RootEnded { root_id, bot: tree.node(0).work.assignee.bot.clone(), status, outcome }
        }
        // A question that the requester is to decide does not wait on the person, and nor does a page's tool.
        Change::CardRaised { card_id, ref card, state: CardState::Open, for_approvers, .. }
            if card.tool_call.is_none() =>
        {
            Subject::CardRaised {
                root_id,
                assignment_id,
                card_id,
                card_kind: card.kind,
                approvers_of: for_approvers.then(bot),
            }
        }
        Change::Reminded => Subject::Reminder {
            root_id,
            assignment_id,
            approvers_of: tree.waits_on_approvers(assignment_id.n).then(bot),
        },
        Change::EffectSettled { effect_id, state: EffectState::Uncertain, .. } => {
            Subject::EffectUncertain { root_id, assignment_id, effect_id }
        }
        _ => return None,
    };
    Some(NewNotice { at: *at, person: tree.origin.person.clone(), subject })
}
