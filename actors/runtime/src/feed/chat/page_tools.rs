//! The results of the tools that run in a page. Each decides the card that asked for it.

use serde::Deserialize;
use wardroom_core::{
    Fault, Result,
    steps::unless_erased,
    text::{MAX_MESSAGE_BYTES, truncate},
};
use wardroom_schema::{
    Text,
    runtime::{Card, Decision},
};

use super::{ChatClient, ChatRun, Chats, followed_work::Interest, items::ChatItemKind};

/// A message whose role is `tool`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    tool_call_id: String,
    content: Text,
    error: Option<Text>,
}

impl ToolResult {
    fn decision(&self) -> Decision {
        let words = match &self.error {
            Some(error) if !self.content.contains(&**error) => format!("Error: {error}\n{}", self.content).into(),
            Some(_) | None => self.content.clone(),
        };
        Decision::in_words(truncate(&words, MAX_MESSAGE_BYTES).into())
    }
}

impl Chats {
    /// Returns the card of the last result that is a page's. A client also sends back the results of the bot's own tools,
    /// and those that it has given before.
    pub async fn take_tool_results(&self, client: &ChatClient, results: &[ToolResult]) -> Result<Option<Card>> {
        let thread = self.thread(&client.caller, &client.bot, &client.run.thread_id)?;
        let mut last = None;
        for result in results {
            let Ok(id) = result.tool_call_id.parse() else { continue };
            let card = unless_erased(self.trees.reads.card(&client.caller, id).await)?;
            let Some(card) = card.filter(|card| card.thread_id == thread && card.tool_call.is_some()) else { continue };
            if card.state.awaits_answer() {
                self.decide(&client.caller, id, result.decision()).await?;
            }
            last = Some(card);
        }
        Ok(last)
    }

    /// Follows the work that asked for a call, from that call on.
    pub async fn follow_after_call(&self, client: ChatClient, card: &Card) -> Result<ChatRun> {
        let (_, items) = self.read_work(card.assignment_id).await?;
        let raised = items.iter().find(|item| matches!(item.kind, ChatItemKind::CardRaised(id) if id == card.id));
        let after = raised.ok_or(Fault::Bug)?.seq;
        ChatRun::of_work(self, client, card.thread_id, card.assignment_id, Interest::Own { after }).await
    }
}
