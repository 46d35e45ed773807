//! The server's own engines. Each is a worker inside the process: it claims turns and ends them by the same rules.

use std::{
    future::pending,
    panic::AssertUnwindSafe,
    rc::Rc,
    sync::{Arc, Weak},
    time::Duration,
};

use actix::Arbiter;
use futures_util::FutureExt;
use tokio::{
    sync::{oneshot, watch},
    task::JoinSet,
};
use wardroom_core::{Fault, policy::Engine};
use wardroom_runtime::{access::Caller, long_poll::MAX_POLL_TIMEOUT};
use wardroom_schema::runtime::{Claim, End, Ending, Turn};

use crate::{
    acp, model,
    timeout::timeout,
    turn::{EngineContext, EngineSettings, EngineTurn, FAULT_RETRY_DELAY},
};

/// How long an engine has to tidy up once its turn is over, before it is dropped.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(2);
/// The pause after a refused claim. The runtime takes a new configuration a moment after the engines do.
const RELOAD_RETRY_DELAY: Duration = Duration::from_millis(50);

pub struct Engines(oneshot::Receiver<()>);

impl Engines {
    /// Resolves once the server is stopping and every turn has cleaned up what it started.
    pub async fn stopped(self) {
        self.0.await.ok();
    }
}

/// Engines have a thread of their own, so that a provider's stream never delays a tree.
///
/// `reloads` must also change once the runtime has closed, so that the engines notice.
pub fn start(context: EngineContext, reloads: watch::Receiver<Arc<EngineSettings>>) -> Engines {
    let (running, stopped) = oneshot::channel();
    Arbiter::new().spawn_fn(|| {
        actix::spawn(async move {
            claim_turns(Arc::new(context), reloads).await;
            drop(running);
        });
    });
    Engines(stopped)
}

async fn claim_turns(context: Arc<EngineContext>, mut reloads: watch::Receiver<Arc<EngineSettings>>) {
    let runtime = &context.runtime;
    let models = Rc::new(model::ModelEngine::default());
    let mut turns = JoinSet::new();
    let mut configured = Weak::new();
    while runtime.takes_up_work() {
        let settings = reloads.borrow_and_update().clone();
        if !Weak::ptr_eq(&configured, &Arc::downgrade(&settings)) {
            models.configure(&settings);
            configured = Arc::downgrade(&settings);
        }
        let bots: Vec<_> = settings
            .policy
            .bots
            .iter()
            .filter(|(_, bot)| bot.engine != Engine::Worker)
            .map(|(id, _)| id.clone())
            .collect();
        let has_bots = !bots.is_empty();
        let claim = Claim { bots, max: Some(64), wait: Some(MAX_POLL_TIMEOUT.as_secs_f64()), steps: None };
        tokio::select! {
            claimed = context.turns.claim(&Caller::Engines, claim, runtime.idempotency_keys().unkeyed()), if has_bots => match claimed {
                Ok(claimed) => for turn in claimed.turns {
                    turns.spawn_local(run_turn(context.clone(), settings.clone(), turn, models.clone()));
                },
                Err(Fault::Refused(_)) => tokio::time::sleep(RELOAD_RETRY_DELAY).await,
                Err(_) if !runtime.is_ready() => {}
                Err(_) => tokio::time::sleep(FAULT_RETRY_DELAY).await,
            },
            _ = reloads.changed() => {}
            () = runtime.draining() => {}
        }
        while turns.try_join_next().is_some() {}
    }
    turns.join_all().await;
}

async fn run_turn(
    context: Arc<EngineContext>,
    settings: Arc<EngineSettings>,
    turn: Turn,
    models: Rc<model::ModelEngine>,
) {
    let id = turn.id;
    let running = match context.turns.read_for_engine(turn).await {
        Ok(turn) => EngineTurn::new(context, settings, turn),
        Err(fault) => {
            return tracing::error!(turn = %id, %fault, "this turn cannot be read, and is cut when its lease lapses");
        }
    };
    let work = async {
        let ended = match running.bot().engine {
            Engine::Acp => AssertUnwindSafe(acp::run_turn(&running)).catch_unwind().await,
            Engine::Model | Engine::Worker => AssertUnwindSafe(model::run_turn(&running, &models)).catch_unwind().await,
        };
        let end = ended.unwrap_or(Err(Fault::Bug)).unwrap_or_else(|fault| End::new(Ending::Failed, fault.to_string()));
        running.end(end).await;
    };
    let cleanup_deadline = async {
        running.renew_lease_until_over().await;
        timeout(CLEANUP_TIMEOUT, pending::<()>()).await.ok();
    };
    tokio::select! {
        () = work => {}
        () = cleanup_deadline => {}
    }
}
