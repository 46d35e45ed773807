//! The server's own engines. Each is a worker inside the process: it claims turns and ends them by the same rules.

use std::{future::pending, panic::AssertUnwindSafe, rc::Rc, sync::Arc, time::Duration};

use actix::Arbiter;
use futures_util::FutureExt;
use tokio::{
    sync::{oneshot, watch},
    task::JoinSet,
};
use wardroom_admission::RETRY_DELAY;
use wardroom_core::{Fault, policy::Engine};
use wardroom_runtime::{access::Caller, long_poll::MAX_POLL_TIMEOUT};
use wardroom_schema::runtime::{Claim, End, Ending};

use crate::{
    acp, model,
    timeout::timeout,
    turn::{EngineContext, EngineSettings, EngineTurn},
};

/// How long an engine has to tidy up once its turn is over, before it is dropped.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Engines(oneshot::Receiver<()>);

impl Engines {
    /// Resolves once the server has closed and every turn has cleaned up what it started.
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
    let services = &context.services;
    let (models, mut turns) = (Rc::new(model::ModelEngine::default()), JoinSet::new());
    while services.context.is_ready() {
        let settings = reloads.borrow_and_update().clone();
        models.configure(&settings);
        let bots: Vec<_> = settings
            .policy
            .bots
            .iter()
            .filter(|(_, bot)| bot.engine != Engine::Worker)
            .map(|(id, _)| id.clone())
            .collect();
        let wanted = !bots.is_empty();
        let claim = Claim { bots, max: Some(64), wait: Some(MAX_POLL_TIMEOUT.as_secs_f64()) };
        tokio::select! {
            claimed = services.turns.claim(&Caller::Engines, claim, services.context.idempotency_keys().unkeyed()), if wanted => match claimed {
                Ok(claimed) => for turn in claimed.turns {
                    turns.spawn_local(run_turn(EngineTurn::new(context.clone(), settings.clone(), turn), models.clone()));
                },
                // The runtime takes a new configuration a moment after this loop does.
                Err(Fault::Refused(_)) => tokio::time::sleep(RETRY_DELAY / 20).await,
                Err(_) if !services.context.is_ready() => {}
                Err(_) => tokio::time::sleep(RETRY_DELAY).await,
            },
            _ = reloads.changed() => {}
        }
        while turns.try_join_next().is_some() {}
    }
    turns.join_all().await;
}

async fn run_turn(running: EngineTurn, models: Rc<model::ModelEngine>) {
    let work = async {
        let ended = match running.bot().engine {
            Engine::Acp => AssertUnwindSafe(acp::run_turn(&running)).catch_unwind().await,
            Engine::Model | Engine::Worker => AssertUnwindSafe(model::run_turn(&running, &models)).catch_unwind().await,
        };
        let end = ended.unwrap_or(Err(Fault::Bug)).unwrap_or_else(|fault| End::new(Ending::Failed, fault.to_string()));
        running.end(end).await;
    };
    let allowed = async {
        running.renew_lease_until_over().await;
        timeout(CLEANUP_TIMEOUT, pending::<()>()).await.ok();
    };
    tokio::select! {
        () = work => {}
        () = allowed => {}
    }
}
