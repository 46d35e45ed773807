//! Schedules the pruning of old data: at boot, at each reload, and then periodically.

use std::{sync::Arc, time::Duration};

use tokio::sync::watch;
use wardroom_runtime::{
    RuntimeContext,
    admin::{Pruner, Retention},
};

use crate::config::Config;

const MIN_PRUNE_INTERVAL: Duration = Duration::from_secs(1);
const MAX_PRUNE_INTERVAL: Duration = Duration::from_secs(3600);

/// Runs until the server stops.
pub async fn run(pruner: Pruner, context: RuntimeContext, mut changes: watch::Receiver<Arc<Config>>) {
    while context.is_ready() {
        let config = changes.borrow_and_update().clone();
        let keep = config.retention.as_ref().map(|settings| settings.keep.0);
        let posts_notices = config.notify.is_some();
        match pruner.apply_retention(keep.map(|keep| Retention { keep, posts_notices })).await {
            Ok(0) => {}
            Ok(streams) => tracing::info!(streams, "pruned finished streams"),
            Err(fault) if context.is_ready() => tracing::warn!(%fault, "pruning will be tried again"),
            Err(_) => {}
        }
        let pause = keep.map_or(MAX_PRUNE_INTERVAL, |keep| (keep / 10).clamp(MIN_PRUNE_INTERVAL, MAX_PRUNE_INTERVAL));
        tokio::time::timeout(pause, changes.changed()).await.ok();
    }
}
