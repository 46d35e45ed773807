//! Deleting customers' tokens once they have expired. A page may ask for a new one each time that it loads.

use wardroom_core::{Result, policy::Policy, write::Write};

use crate::context::RuntimeContext;

/// Keeps each commit short, since all other writes wait for it.
const MAX_DELETIONS_PER_COMMIT: usize = 500;

/// A token whose work is unfinished stays, so that a revocation still finds that work. Blocks while reading the journal.
pub(super) async fn delete_expired_customer_tokens(context: &RuntimeContext) -> Result<()> {
    let mut expired = context.store().tokens().expired_customers(context.world().now())?;
    expired.retain(|&id| !context.supervisor().token_has_work(id));
    for ids in expired.chunks(MAX_DELETIONS_PER_COMMIT) {
        let writes = ids.iter().map(|&id| Write::DeleteToken { id }).collect();
        let (committed, ids) = (context.clone(), ids.to_vec());
        let evict = async move {
            for id in ids {
                committed.tokens().mark_deleted(id);
            }
        };
        context.write_then(writes, evict).await?;
    }
    let forgotten = context.tokens().forget_deleted();
    if !context.policy().stopped_tokens.is_disjoint(&forgotten) {
        context
            .supervisor()
            .change_policy(|old| Policy { stopped_tokens: &old.stopped_tokens - &forgotten, ..old.clone() });
    }
    Ok(())
}
