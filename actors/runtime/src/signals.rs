//! Signals, which end the waits that name them.

use serde_json::Value;
use wardroom_core::{Result, outbox::OutboxMessage, text, write::Write};
use wardroom_schema::{Text, WaitId, runtime::Signalled};
use wardroom_store::WaitFilter;
use wardroom_tree::check_signal;

use crate::{
    access::{Caller, IdempotencyKey},
    context::RuntimeContext,
    outbox::Outbox,
};

/// The service that sends signals.
#[derive(Clone)]
pub struct Signals {
    pub(crate) context: RuntimeContext,
    pub(crate) outbox: Outbox,
}

impl Signals {
    /// Fires the caller's open waits on a signal. Their outbox rows are written in one commit, so a crash cannot skip
    /// some.
    pub async fn signal(
        &self,
        caller: &Caller,
        name: &str,
        data: Value,
        idempotency_key: IdempotencyKey,
    ) -> Result<Signalled> {
        if let Some(signalled) = idempotency_key.stored_answer()? {
            return Ok(signalled);
        }
        check_signal(name)?;
        text::check_json("a signal's body", &data, text::MAX_NOTE_BYTES)?;
        let data = Some(Text::from(data.to_string())).filter(|data| !matches!(&**data, "{}" | "null"));
        let origin = caller.origin()?;
        self.context.check_storage(&origin.person)?;
        self.context.check_not_erased(&origin.person, origin.token_id)?;
        let person = (!caller.is_operator()).then_some(&*origin.person);
        let outsider = origin.outsider();
        let filter = WaitFilter::Signal { name, person, outsider: origin.is_outside().then_some(&outsider) };
        let fired = self.context.store().waits().find(filter)?;

        let message = |&wait_id: &WaitId| OutboxMessage::Signal { wait_id, data: data.clone() };
        let (receivers, mut writes): (Vec<_>, Vec<Write>) =
            fired.iter().map(message).map(|message| (message.receiver(), message.to_write())).unzip();
        let signalled = Signalled { fired };
        writes.extend(idempotency_key.save_charged_answer(&origin.person, &signalled));
        if writes.is_empty() {
            return Ok(signalled);
        }
        let outbox = self.outbox.clone();
        self.context.write_then(writes, async move { outbox.deliver_to(receivers).await }).await?;
        Ok(signalled)
    }
}
