//! The rules of the tools other than `coordinate_bots` that change a tree.

use wardroom_core::thread::ThreadFacts;
use wardroom_schema::{
    BotId, Refusal, Text, TurnId,
    runtime::{Attachment, Attempt, Change, Delivery, Lineage, MessageExtras, Mode, Receipt, Record, Requester, Work},
};

use super::TreeTransaction;

impl TreeTransaction<'_, '_> {
    /// Checks that an assignment belongs to a Chief who may answer this bot's questions in the person's place.
    pub fn check_may_answer_for_person(&self, n: u32, bot: &BotId) -> Result<(), Refusal> {
        self.check_speaks_for_person(n)?;
        self.check_chief_of(n, bot)
    }

    pub fn check_speaks_for_person(&self, n: u32) -> Result<(), Refusal> {
        if !self.is_chief(n)
            || self.origin.lineage != Lineage::Person
            || self.origin.fork.is_some()
            || self.node(n).work.mode == Mode::Consult
        {
            return Err(Refusal::not_allowed(
                "only a Chief's turn that works for a person answers in their place; leave the question to them",
            ));
        }
        Ok(())
    }

    fn check_chief_of(&self, n: u32, bot: &BotId) -> Result<(), Refusal> {
        let chief = &self.node(n).work.assignee.bot;
        if !self.is_chief(n) || chief == bot || !self.policy.bot(chief)?.is_chief_of(bot) {
            return Err(Refusal::not_allowed(format!("you do not manage {bot}; leave this to the person")));
        }
        Ok(())
    }

    /// Retries failed work for a Chief, in the work's original thread, as a child of this turn.
    pub fn retry_as_child(
        &mut self,
        turn: TurnId,
        failed: &Record,
        attachments: Vec<Attachment>,
        attempt: Attempt,
    ) -> Result<Receipt, Refusal> {
        let sender = self.running_assignment(turn)?.id.n;
        let bot = &failed.assignee.bot;
        self.check_chief_of(sender, bot)?;
        if self.node(sender).work.mode == Mode::Consult {
            return Err(Refusal::ConsultOnly);
        }
        self.policy.check_route(&self.origin, &self.as_requester(sender), bot)?;
        self.check_ancestors(sender, bot, false)?;
        let work = self.child_work(sender, failed.assignee.clone(), failed.brief.clone());
        let mode = if failed.mode == Mode::Consult { Mode::Consult } else { Mode::Work };
        let extras = MessageExtras { attachments, ..MessageExtras::default() }.unless_empty();
        let n = self.next_id(0).n;
        self.enqueue(
            sender,
            vec![Work {
                mode,
                extras,
                done_when: failed.done_when.clone(),
                rework: true,
                retry_of: Some(attempt),
                ..work
            }],
        )?;
        Ok(self.receipt(n, Delivery::Work, false))
    }

    pub fn select_resource(&mut self, turn: TurnId, resource: Text) -> Result<(), Refusal> {
        let node = self.running_assignment(turn)?;
        let choices = &self.policy.bot(&node.work.assignee.bot)?.resources;
        if !matches!(node.work.requester, Requester::Person { .. }) || self.origin.is_outside() {
            return Err(Refusal::not_allowed(
                "a computer is chosen only in answer to the person's own message; work where you are",
            ));
        }
        if !choices.contains(&resource) {
            let choices = choices.iter().map(|choice| &**choice).collect::<Vec<_>>().join(", ");
            return Err(Refusal::UnknownComputer { name: resource, choices });
        }
        if node.resource.as_ref() != Some(&resource) {
            self.emit(node.id.n, Change::ResourceSelected { resource });
        }
        Ok(())
    }

    pub fn close_thread(&mut self, turn: TurnId, thread: &ThreadFacts, busy: bool) -> Result<(), Refusal> {
        let node = self.running_assignment(turn)?;
        if !thread.has_audience(&self.origin) || thread.opener.as_ref() != Some(&node.work.assignee.bot) {
            return Err(Refusal::UnknownThread);
        }
        if node.work.mode == Mode::Consult {
            return Err(Refusal::ConsultOnly);
        }
        if busy || self.live.iter().any(|&n| self.node(n).work.assignee.thread_id == thread.id) {
            return Err(Refusal::ThreadBusy);
        }
        self.emit(node.id.n, Change::ThreadClosed { thread_id: thread.id });
        Ok(())
    }
}
