//! What a turn does about a request that failed. A change lasts beyond the turn only if it has proved to be needed.

use wardroom_core::Fault;

use super::{
    TurnError,
    culprit::Culprit,
    omissions::Extra,
    turn::{MIN_HISTORY_BYTES, ModelTurn},
    with_heartbeat,
};
use crate::providers::{ModelMessage, ProviderError, Retries, adjustment::Adjustment};

/// Each search finds one thing that the provider refuses. The thread's next turn goes on from those that were found.
const MAX_SEARCHES: u32 = 8;

/// What has been tried so far to get one answer.
pub(super) struct Recovery {
    pub retries: Retries,
    pub searches: u32,
    /// A search found no single cause.
    is_cause_unknown: bool,
    /// The last entry whose attachments an error has named.
    stale_through: Option<u64>,
    /// The last entries that went without attachments and without images before any of this was tried.
    omitted_before: (u64, u64),
}

impl Recovery {
    pub fn may_search(&self) -> bool {
        self.searches < MAX_SEARCHES && !self.is_cause_unknown
    }
}

impl ModelTurn<'_> {
    pub(super) fn begin_recovery(&self) -> Recovery {
        Recovery {
            retries: Retries::of(self.writer.endpoint.model),
            searches: 0,
            is_cause_unknown: false,
            stale_through: None,
            omitted_before: (self.history.omissions.attachments_through, self.history.omissions.images_through),
        }
    }

    /// Waits, or changes what the next request holds. Fails if nothing is left to try. The request that failed had `size`
    /// bytes of history.
    pub(super) async fn recover(
        &mut self,
        error: ProviderError,
        size: usize,
        recovery: &mut Recovery,
    ) -> Result<(), TurnError> {
        let conversation = self.window(&self.history.omissions).messages;
        let goes_on = match &error {
            ProviderError::TooLong { why, is_certain } => {
                let names_limit = Adjustment::named_in(why).any(|named| named == Adjustment::LowerDefaultLimit);
                (names_limit && self.writer.adjust(Adjustment::LowerDefaultLimit, &conversation))
                    || self.halve_history(size, *is_certain)
            }
            ProviderError::Unsupported(why) => {
                self.writer.adjust_for(why, &conversation)
                    || self.omit_extra(why, &conversation, recovery)
                    || return self.search_for_cause(error, size, recovery).await
            }
            ProviderError::RefusedContent(_) => return self.search_for_cause(error, size, recovery).await,
            ProviderError::Retryable { .. } | ProviderError::Fatal(_) | ProviderError::Abandoned => {
                return self.wait_or_fail(error, recovery).await;
            }
        };
        if goes_on { Ok(()) } else { Err(self.failure(error)) }
    }

    pub(super) async fn wait_or_fail(
        &mut self,
        error: ProviderError,
        recovery: &mut Recovery,
    ) -> Result<(), TurnError> {
        let ProviderError::Retryable { why, delay } = error else { return Err(self.failure(error)) };
        let pause = recovery.retries.next_delay(delay);
        let pause = pause.map_err(|given_up| self.failed(&format!("{given_up}: {}", self.for_owner(why))))?;
        // A provider's error may quote the prompt, so the log goes without its words.
        tracing::warn!(root = %self.running.turn.root_id, model = %self.writer.endpoint.name, ?pause, "trying again");
        self.record.log.flush().await?;
        with_heartbeat(self.running, tokio::time::sleep(pause)).await;
        Ok(())
    }

    /// Keeps what led to an answer.
    pub(super) fn end_recovery(&mut self, recovery: Recovery) {
        let omissions = &self.history.omissions;
        if (omissions.attachments_through, omissions.images_through) != recovery.omitted_before {
            // An adjustment that came before these omissions may have had no part in it.
            self.writer.forget_guesses();
        }
        if self.writer.learn() && !self.writer.left_out_tools().is_empty() {
            let labels: Vec<_> = self.writer.left_out_tools().iter().map(|tool| tool.label()).collect();
            let (bot, model) = (&self.running.turn.bot, self.writer.endpoint.name);
            tracing::warn!(%bot, %model, "the model's server does not take these tools, which are left out: {}", labels.join(", "));
        }
        if let Some(through) = recovery.stale_through {
            self.history.detach(through);
        }
    }

    fn halve_history(&mut self, size: usize, is_certain: bool) -> bool {
        let size = size.min(self.capacity);
        if size <= MIN_HISTORY_BYTES {
            return false;
        }
        self.capacity = (size / 2).max(MIN_HISTORY_BYTES);
        if !is_certain {
            // The next turn sees that this one had less room than it has, and takes up the whole history again.
            self.recorded_capacity = self.capacity;
        }
        tracing::warn!(root = %self.running.turn.root_id, model = %self.writer.endpoint.name,
            "a request was too long, and is sent with less history; if this recurs, lower the model's context");
        true
    }

    /// Leaves out the attachments or the images, starting with those that `error` names.
    fn omit_extra(&mut self, error: &str, conversation: &[ModelMessage], recovery: &mut Recovery) -> bool {
        let present = || Extra::ALL.into_iter().filter(|extra| extra.is_in(conversation));
        let named = present().rfind(|extra| extra.is_named_in(error));
        let Some(extra) = named.or_else(|| present().next()) else { return false };
        // Providers limit the images in one request, so the latest result keeps its own if earlier ones can go.
        let spares_latest = extra == Extra::Images && extra.is_in(&conversation[..conversation.len() - 1]);
        let through = self.history.last() - u64::from(spares_latest);
        self.history.omissions.omit(extra, through);
        if named == Some(Extra::Attachments) {
            recovery.stale_through = Some(through);
        }
        true
    }

    async fn search_for_cause(
        &mut self,
        error: ProviderError,
        size: usize,
        recovery: &mut Recovery,
    ) -> Result<(), TurnError> {
        if !recovery.may_search() {
            let conversation = self.window(&self.history.omissions).messages;
            let goes_on = recovery.is_cause_unknown
                && (self.writer.adjust(Adjustment::FewerTools, &conversation) || self.halve_history(size, false));
            let advice = "Send the message again, or send it in a new thread";
            return if goes_on { Ok(()) } else { Err(self.refusal(error, "", advice)) };
        }
        let omissions = &mut self.history.omissions;
        (omissions.attachments_through, omissions.images_through) = recovery.omitted_before;
        recovery.stale_through = None;
        match self.leave_out_culprit(self.writer.optional_tools(), recovery).await? {
            Culprit::One(()) => {}
            Culprit::Unknown => recovery.is_cause_unknown = true,
            Culprit::Elsewhere => return Err(self.failure(error)),
        }
        Ok(())
    }

    /// Why the turn fails, and what to change.
    fn failure(&self, error: ProviderError) -> TurnError {
        let (name, model) = (self.writer.endpoint.name, self.writer.endpoint.model);
        match error {
            ProviderError::Abandoned => Fault::Unavailable.into(),
            ProviderError::RefusedContent(_) => {
                self.refusal(error, ", whatever came before it", "Reword the message, or else the bot's instructions")
            }
            ProviderError::TooLong { .. } => {
                let (advice, why) = (error.advice(name, model), self.for_owner(error.message().into()));
                self.failed(&format!("has no room for the bot's instructions, tools and request: {why}{advice}"))
            }
            _ => {
                self.failed(&format!("failed: {}{}", self.for_owner(error.message().into()), error.advice(name, model)))
            }
        }
    }

    fn refusal(&self, error: ProviderError, when: &str, advice: &str) -> TurnError {
        let why = self.for_owner(error.message().into());
        let (name, why) = (self.writer.endpoint.name, why.trim_end_matches('.'));
        let message = format!("The model {name} refuses this request{when}: {why}. {advice}.");
        match error {
            ProviderError::RefusedContent(_) => TurnError::Refused(message),
            _ => TurnError::Provider(message),
        }
    }
}
