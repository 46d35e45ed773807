//! Tools that run in the caller's page. A call is a card, and the card's decision is the call's result.

use std::collections::BTreeSet;

use serde_json::json;
use wardroom_core::{policy::Bot, text};
use wardroom_schema::{
    Refusal,
    runtime::{Card, CardKind, Decision, NewCard, Outcome, PageTool, Speaker, Tool},
};

use super::{Node, Phase, Tree, TreeTransaction, settle::Settlement};

/// The one tool that the model engine adds to the runtime's.
pub const ASK_PERSON_TOOL: &str = "ask_person";
pub const MAX_CALL_ID_BYTES: usize = 256;
const MAX_PAGE_TOOLS: usize = 64;
/// For all of a message's tools, as JSON. Each request to a model carries them.
const MAX_PAGE_TOOLS_BYTES: usize = 64 << 10;
/// The longest name that every provider takes.
const MAX_NAME_BYTES: usize = 64;

pub(crate) fn check_page_tools(tools: &[PageTool], bot: &Bot) -> Result<(), Refusal> {
    if tools.is_empty() {
        return Ok(());
    }
    if tools.len() > MAX_PAGE_TOOLS {
        return Err(Refusal::invalid(format!("a message has at most {MAX_PAGE_TOOLS} tools")));
    }
    text::check_json("a message's list of tools", &json!(tools), MAX_PAGE_TOOLS_BYTES)?;
    let servers = bot.mcp_servers();
    let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    let mut names = BTreeSet::new();
    for PageTool { name, parameters, .. } in tools {
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.bytes().all(is_name_byte) {
            return Err(Refusal::invalid(format!(
                "a tool's name is 1 to {MAX_NAME_BYTES} ASCII letters, digits, underscores and hyphens"
            )));
        }
        let is_of_server = servers.iter().any(|server| name.starts_with(&format!("{server}__")));
        if name.parse::<Tool>().is_ok() || &**name == ASK_PERSON_TOOL || is_of_server || !names.insert(name) {
            return Err(Refusal::invalid(format!("the name {name:?} is taken by another tool; rename yours")));
        }
        let describes_object = parameters.is_object() && parameters.get("type").is_none_or(|kind| kind == "object");
        if !parameters.is_null() && !describes_object {
            return Err(Refusal::invalid(format!("the parameters of {name} must be a JSON Schema of an object")));
        }
    }
    Ok(())
}

impl Tree {
    /// An assignment's calls for which the page has yet to give a result.
    pub fn open_page_calls(&self, n: u32) -> impl Iterator<Item = &Card> {
        self.node(n).open_cards.iter().map(|&card| &self.card(card).card).filter(|card| card.tool_call.is_some())
    }
}

impl TreeTransaction<'_, '_> {
    /// Refuses a card that calls a tool which the assignment was not offered.
    pub(crate) fn check_page_calls(&self, node: &Node, cards: &[NewCard]) -> Result<(), Refusal> {
        for card in cards {
            let Some(call) = &card.tool_call else { continue };
            if card.kind != CardKind::Action {
                return Err(Refusal::invalid("a card with a tool_call has the kind action"));
            }
            text::check_size("a tool call's id", &call.id, MAX_CALL_ID_BYTES)?;
            if !self.draft.read(&node.extra(|extras| &extras.tools)).iter().any(|tool| tool.name == call.name) {
                return Err(Refusal::invalid("a tool_call names one of the turn's tools"));
            }
        }
        Ok(())
    }

    /// The person has sent a message in place of the results, so none will come. Work that had nothing else under way
    /// gives way to that message. Any other goes on without them.
    pub(crate) fn abandon_page_calls(&mut self, n: u32, by: &Speaker) {
        let calls: Vec<_> = self.open_page_calls(n).map(|card| card.id.n).collect();
        if calls.is_empty() {
            return;
        }
        let node = self.node(n);
        let has_nothing_else = matches!(node.phase, Phase::Parked { .. })
            && node.open_cards.len() == calls.len()
            && node.next_inputs.decided.is_empty()
            && node.awaiting.is_empty()
            && node.unread.is_empty()
            && self.open_waits().next().is_none();
        if has_nothing_else {
            let why = "Stopped, because a new message came in place of a tool's result.";
            return self.settle(n, Settlement::by_runtime(Outcome::Stopped, why));
        }
        for card in calls {
            self.decide_card(card, by.clone(), Decision { allow: Some(false), ..Decision::default() });
        }
    }
}
