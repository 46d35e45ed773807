//! Commands that have no caller to receive a refusal: those of the supervisor, the outbox and the routines.

use wardroom_admission::RETRY_DELAY;
use wardroom_core::{Result, outbox::NewRoot, write::Write};
use wardroom_schema::RootId;
use wardroom_tree::{TreeTransaction, first_event};

use super::TreeActors;

impl TreeActors {
    /// Runs a command once, and logs its failure.
    pub(crate) async fn try_command(
        &self,
        root: RootId,
        command: impl FnOnce(&mut TreeTransaction) + Send + 'static,
    ) -> Result<()> {
        let command = move |tx: &mut TreeTransaction| {
            command(tx);
            Ok(())
        };
        self.decide(root, command)
            .await
            .inspect_err(|fault| tracing::warn!(%root, %fault, "a command of the supervisor's failed"))
    }

    /// Runs a command until it is committed.
    pub(crate) async fn retry_until_committed(
        &self,
        root: RootId,
        command: impl FnOnce(&mut TreeTransaction) + Clone + Send + 'static,
    ) {
        while self.try_command(root, command.clone()).await.is_err_and(|fault| fault.is_retryable()) {
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    /// Begins a root that has no caller to receive a refusal, in one commit with `writes`. If its access has closed,
    /// its record says so.
    pub(crate) async fn begin_unattended_root(&self, id: RootId, root: NewRoot, writes: Vec<Write>) -> Result<()> {
        let held = root.held;
        let context = self.context().clone();
        self.create_owed(first_event(root, id, &self.context().policy()), move |tx| {
            tx.draft.write(writes);
            if let Some(taken_at) = held {
                tx.hold(taken_at);
            }
            tx.revalidate();
            if context.check_not_erased(&tx.origin.person, None).is_err() {
                tx.cancel(0);
            }
            Ok(())
        })
        .await
    }
}
