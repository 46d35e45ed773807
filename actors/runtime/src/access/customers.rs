//! What customers, their issuers and the staff who approve may do.

use wardroom_core::policy::Policy;
use wardroom_schema::{BotId, Person, Refusal, runtime::Card, token::Grant};

use super::Caller;

impl Caller {
    pub fn is_customer(&self) -> bool {
        self.grant().is_some_and(Grant::is_customer)
    }

    /// Whether the caller's token lets it address this bot. The bot's `people` may still keep it out.
    pub fn may_address(&self, bot: &BotId) -> bool {
        !matches!(self.grant(), Some(Grant::Person { bots: Some(bots), .. }) if !bots.contains(bot))
    }

    /// Call this before looking the bot up, so that a customer cannot tell which other bots there are.
    pub fn check_may_address(&self, bot: &BotId) -> Result<(), Refusal> {
        if self.may_address(bot) { Ok(()) } else { Err(Refusal::not_allowed("this token is not for that bot")) }
    }

    /// Whether the caller is the operator, or the issuer whose customer this person is.
    pub fn may_erase(&self, person: &Person) -> bool {
        match self.grant() {
            Some(Grant::Issuer { name, .. }) => person.issuer() == Some(&**name),
            _ => self.is_operator(),
        }
    }

    /// The name under which the caller may be among a bot's `approvers`. A customer never is.
    fn staff_name(&self) -> Option<&Person> {
        if let Some(Grant::Person { name, bots: None, .. }) = self.grant() { Some(name) } else { None }
    }

    /// The bots that name the caller among their `approvers`.
    pub(crate) fn approves_for(&self, policy: &Policy) -> Vec<BotId> {
        let Some(name) = self.staff_name() else { return Vec::new() };
        policy.bots.iter().filter(|(_, bot)| bot.has_approver(name)).map(|(id, _)| id.clone()).collect()
    }

    /// Whether the caller is the operator, or an approver of this card. Nobody else approves their own work.
    pub(crate) fn approves(&self, card: &Card, policy: &Policy) -> bool {
        let is_approver = |name: &Person| {
            *name != card.person && policy.bots.get(&card.bot).is_some_and(|bot| bot.has_approver(name))
        };
        self.is_operator() || (card.for_approvers && self.staff_name().is_some_and(is_approver))
    }
}
