//! What a turn does about a request that failed. A change lasts beyond the turn only if it has proved to be needed.

use wardroom_core::Fault;

use super::{
    TurnError,
    culprit::Culprit,
    entry::HistoryEntry,
    omissions::OptionalContent,
    turn::{MIN_HISTORY_BYTES, ModelTurn},
    window::latest_prompt,
    with_heartbeat,
};
use crate::providers::{ModelMessage, ProviderError, Retries, SizeLimit, adjustment::Adjustment};

/// Each search finds one thing that the provider refuses. The thread's next turn goes on from those that were found.
const MAX_SEARCHES: u32 = 8;

/// What has been tried so far to get one answer.
pub(super) struct Recovery {
    pub retries: Retries,
    pub searches: u32,
    /// A search found no single cause.
    is_cause_unknown: bool,
    /// A request that was refused for no reason that is known has been sent again as it was.
    has_repeated: bool,
    /// The last entry whose reasoning an error has named.
    stale_through: Option<u64>,
    /// The last entries that went without reasoning and without images before any of this was tried.
    omitted_before: (u64, u64),
    /// Whether the first request showed the images of the turn's own message.
    showed_own_images: bool,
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
            has_repeated: false,
            stale_through: None,
            omitted_before: (self.history.omissions.reasoning_through, self.history.omissions.images_through),
            showed_own_images: self.shows_own_images(),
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
        let conversation = self.window().messages;
        if let ProviderError::Unsupported(why) = &error
            && self.writer.adjust_for(why, &conversation)
        {
            return Ok(());
        }
        if !matches!(error, ProviderError::Retryable { .. }) {
            self.writer.doubt_last_guess();
        }
        match &error {
            ProviderError::TooLong { why, limit } if self.shorten(why, *limit, size, &conversation) => Ok(()),
            ProviderError::Unsupported(why) if self.try_without_cause(why, &conversation, recovery) => Ok(()),
            ProviderError::Unsupported(_) | ProviderError::RefusedContent(_) => {
                self.search_for_cause(error, size, recovery).await
            }
            _ => self.wait_or_fail(error, recovery).await,
        }
    }

    pub(super) async fn wait_or_fail(
        &mut self,
        error: ProviderError,
        recovery: &mut Recovery,
    ) -> Result<(), TurnError> {
        // A local server may fail on one message or picture for good.
        let may_be_history = error.has_status(500) && !self.suspect_parts().is_empty();
        let advice = if may_be_history { " (If other threads work, use a new one.)" } else { "" };
        let ProviderError::Retryable { why, delay } = error else { return Err(self.failure(error)) };
        let pause = recovery.retries.next_delay(delay);
        let pause = pause.map_err(|given_up| self.failed(&format!("{given_up}: {}{advice}", self.for_owner(why))))?;
        // A provider's error may quote the prompt, so the log goes without its words.
        tracing::warn!(root = %self.running.turn.root_id, model = %self.writer.endpoint.name, ?pause, "trying again");
        self.record.log.flush().await?;
        with_heartbeat(self.running, tokio::time::sleep(pause)).await;
        Ok(())
    }

    /// Keeps what led to an answer.
    pub(super) fn end_recovery(&mut self, recovery: Recovery) {
        self.keep_last_adjustment();
        if let Some(through) = recovery.stale_through {
            self.history.detach(through);
        }
        if recovery.showed_own_images && !self.shows_own_images() {
            let name = self.writer.endpoint.name;
            let note = format!("The model {name} did not take the message's images, and answers without them.");
            self.record.evidence.errors.push(note.into());
        }
    }

    /// If that leaves tools out, it tells the work's owner.
    pub(super) fn keep_last_adjustment(&mut self) {
        if let Some(Adjustment::WithoutTool(_) | Adjustment::FewerTools) = self.writer.keep_last_guess() {
            let labels: Vec<_> = self.writer.left_out_tools().iter().map(|tool| tool.label()).collect();
            let name = self.writer.endpoint.name;
            let note = format!("The model {name} does not take these tools, which are left out: {}", labels.join(", "));
            tracing::warn!(bot = %self.running.turn.bot, "{note}");
            self.record.evidence.errors.push(self.secrets.redact_and_truncate(&note).into());
        }
    }

    /// Makes the next request smaller, if it can be. The last had `size` bytes of history.
    fn shorten(&mut self, error: &str, limit: SizeLimit, size: usize, conversation: &[ModelMessage]) -> bool {
        if limit == SizeLimit::Bytes && OptionalContent::Images.is_in(conversation) {
            self.omit(OptionalContent::Images, conversation);
            return true;
        }
        let names_limit = Adjustment::named_in(error).any(|named| named == Adjustment::LowerDefaultLimit);
        if names_limit && self.writer.adjust(Adjustment::LowerDefaultLimit, conversation) {
            // Shorter threads have room for the whole limit.
            self.writer.doubt_last_guess();
            return true;
        }
        self.halve_history(size, limit == SizeLimit::Context)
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

    /// Leaves out the reasoning or the images that `error` names. If it names neither, the request is first repeated, since
    /// gateways also refuse by chance, and then goes without each. Returns false once all that has been tried.
    fn try_without_cause(&mut self, error: &str, conversation: &[ModelMessage], recovery: &mut Recovery) -> bool {
        if let Some(named) = OptionalContent::named_in(error, conversation) {
            self.omit(named, conversation);
            if named == OptionalContent::Reasoning {
                recovery.stale_through = Some(self.history.last());
            }
            return true;
        }
        let has_suspects = !self.suspect_parts().is_empty() || !self.writer.optional_tools().is_empty();
        if has_suspects && !std::mem::replace(&mut recovery.has_repeated, true) {
            return true;
        }
        let present = OptionalContent::ALL.into_iter().find(|content| content.is_in(conversation));
        present.map(|content| self.omit(content, conversation)).is_some()
    }

    /// Leaves content out of this turn's requests.
    fn omit(&mut self, content: OptionalContent, conversation: &[ModelMessage]) {
        // Providers limit the images in one request, so the latest result keeps its own if earlier ones can go.
        let spares_latest =
            content == OptionalContent::Images && content.is_in(&conversation[..conversation.len() - 1]);
        let mut through = self.history.last() - u64::from(spares_latest);
        if content == OptionalContent::Images && self.shows_own_images() {
            // The person's latest images go only if leaving out all earlier ones has not helped.
            let earlier = latest_prompt(self.history.entries()) - 1;
            if self.history.omissions.images_through < earlier && self.has_images_through(earlier) {
                through = earlier;
            }
        }
        self.history.omissions.omit(content, through);
    }

    /// Whether the message that this turn answers has images, and requests still show them.
    fn shows_own_images(&self) -> bool {
        let entries = self.history.entries();
        let n = latest_prompt(entries);
        n > self.history.omissions.images_through
            && entries.get(&n).and_then(HistoryEntry::as_prompt).is_some_and(|prompt| !prompt.images.is_empty())
    }

    fn has_images_through(&self, last: u64) -> bool {
        self.history.entries().range(..=last).any(|(&n, entry)| {
            entry.as_prompt().is_some_and(|prompt| !prompt.images.is_empty())
                || self.history.step(n).is_some_and(|step| step.calls.iter().any(|call| !call.images.is_empty()))
        })
    }

    async fn search_for_cause(
        &mut self,
        error: ProviderError,
        size: usize,
        recovery: &mut Recovery,
    ) -> Result<(), TurnError> {
        if !recovery.may_search() {
            let conversation = self.window().messages;
            let goes_on = recovery.is_cause_unknown
                && (self.writer.adjust(Adjustment::FewerTools, &conversation) || self.halve_history(size, false));
            let advice = "Send the message again, or send it in a new thread";
            return if goes_on { Ok(()) } else { Err(self.refusal(error, "", advice)) };
        }
        let omissions = &mut self.history.omissions;
        (omissions.reasoning_through, omissions.images_through) = recovery.omitted_before;
        recovery.stale_through = None;
        let is_filter = matches!(error, ProviderError::RefusedContent(_));
        match self.leave_out_culprit(self.writer.optional_tools(), is_filter, recovery).await? {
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
            ProviderError::Unsupported(_) if error.advice(name, model).is_empty() => {
                self.refusal(error, ", whatever came before it", &format!("Check the message, and [models.{name}]"))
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
