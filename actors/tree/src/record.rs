//! A tree as clients read it. Everything here comes from events alone, so a replay shows what the live server showed.

use wardroom_core::policy::Policy;
use wardroom_schema::{
    CardId, EffectId, ItemId, Text,
    body::{Excerpt, Paragraph},
    runtime::{InboxItem, Outcome, Record, TreeSummary, TreeView, WaitKind, WaitingOn},
};

use super::{Node, Phase, Tree};

impl Tree {
    pub fn view(&self) -> TreeView {
        TreeView { seq: self.seq, assignments: self.nodes.iter().map(|node| self.record(node.id.n)).collect() }
    }

    pub fn view_under_policy(&self, policy: &Policy) -> TreeView {
        TreeView {
            seq: self.seq,
            assignments: self.nodes.iter().map(|node| self.record_under_policy(policy, node.id.n)).collect(),
        }
    }

    /// What an assignment's last turn said before its closing question.
    pub fn text_before_question(&self, n: u32) -> Option<Paragraph> {
        let final_text = self.turns.iter().rfind(|turn| turn.node == n)?.final_text.as_ref()?;
        Some(Paragraph::default().excerpt(final_text, Excerpt::BeforeQuestion))
    }

    pub fn record(&self, n: u32) -> Record {
        let node = self.node(n);
        let work = &node.work;
        let question = self.questions(n).next();
        let detail = if let Phase::Ended { detail, .. } = &node.phase { detail.clone() } else { None };
        Record {
            id: node.id,
            root_id: self.id,
            parent_id: work.parent_id,
            depth: node.depth,
            origin: self.origin.clone(),
            requester: work.requester.clone(),
            assignee: work.assignee.clone(),
            mode: work.mode,
            reply: work.reply,
            brief: work.brief.clone(),
            done_when: work.done_when.clone(),
            metadata: work.metadata.clone(),
            status: node.status(),
            outcome: node.outcome(),
            outcome_detail: detail,
            level: work.level,
            level_source: work.level_source,
            executions: node.executions,
            restarts: node.restarts,
            restart: node.restart,
            goal_run_id: work.goal_run_id.clone(),
            guard: node.guard.clone(),
            question: question.map(|card| card.title.clone()),
            question_id: question.map(|card| card.id),
            cards: node
                .open_cards
                .iter()
                .filter(|&&card| !self.card(card).asked_in_text)
                .map(|&n| CardId { root: self.id, n })
                .collect(),
            answered_by: node.answered_by.clone(),
            result: node.result().cloned(),
            evidence: node.evidence.clone(),
            usage: node.usage.clone(),
            waiting_on: self.waiting_on(node),
            effects: node.effects.iter().map(|&n| EffectId { root: self.id, n }).collect(),
            resource: node.resource.clone(),
            retry_of: work.retry_of.as_ref().map(|attempt| attempt.assignment_id),
            fork_of: work.fork.as_ref().map(|fork| fork.step_id),
            created_at: node.created_at,
            ended_at: (!node.is_live()).then_some(node.since),
            previews: Vec::new(),
            tree: None,
        }
    }

    /// The root's record as its listing holds it. Its effects, and the summary's other counts, are left to the indexes that
    /// have them, so that this stays short and is quick to make.
    pub fn listed_record(&self) -> Record {
        let summary =
            TreeSummary { assignments: self.nodes.len() as u32, usage: self.usage.clone(), ..TreeSummary::default() };
        Record { effects: Vec::new(), tree: Some(summary.into()), ..self.record(0) }
    }

    /// The record as a bot or an external runtime may read it: without its reply, if access to it has closed.
    pub fn record_under_policy(&self, policy: &Policy, n: u32) -> Record {
        match policy.access_closed_reason(&self.origin, &self.node(n).work) {
            Some(_) => self.withheld_record(n),
            None => self.record(n),
        }
    }

    pub(crate) fn withheld_record(&self, n: u32) -> Record {
        let record = self.record(n);
        let outcome_detail = match record.outcome {
            Some(Outcome::Done | Outcome::ProviderError | Outcome::Denied) => {
                Some("Its reply is withheld, because access closed before it was delivered.".into())
            }
            _ => record.outcome_detail,
        };
        Record { result: None, question: None, evidence: None, outcome_detail, ..record }
    }

    pub fn inbox_item(&self, policy: &Policy, id: ItemId) -> Option<InboxItem> {
        let item = self.inbox.get(&id.n)?;
        let assignment = self.record_under_policy(policy, item.node);
        Some(InboxItem { id, kind: item.kind, at: item.at, assignment_id: assignment.id, assignment })
    }

    /// The last logged reason why a ready assignment has not started.
    pub(crate) fn held_up_by(&self, node: &Node) -> (WaitKind, Text) {
        node.held_up.clone().unwrap_or_else(|| (WaitKind::Worker, (&*node.work.assignee.bot).into()))
    }

    fn waiting_on(&self, node: &Node) -> Option<WaitingOn> {
        if let Some(hold) = self.hold
            && node.is_live()
        {
            let id = self.id.to_string().into();
            return Some(WaitingOn { kind: WaitKind::Held, id, since: hold.since, deadline: None });
        }
        let mut since = node.since;
        let (kind, id) = match node.phase {
            Phase::Queued | Phase::Resume => self.held_up_by(node),
            Phase::Joined { leader } => (WaitKind::SharedAnswer, leader.to_string().into()),
            Phase::Waiting => {
                let child = node.awaiting.first().map_or(node.id, |&child| self.node(child).id);
                (WaitKind::Children, child.to_string().into())
            }
            Phase::Parked { .. } | Phase::Running { .. } => {
                let card = &self.card(*node.open_cards.first()?).card;
                since = card.raised_at;
                let kind = if self.waits_on_approvers(node.id.n) { WaitKind::Approvers } else { WaitKind::Person };
                (kind, card.id.to_string().into())
            }
            Phase::Ended { .. } => return None,
        };
        Some(WaitingOn { kind, id, since, deadline: self.deadline(node) })
    }
}
