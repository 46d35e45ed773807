//! The supervisor's actor. It wakes on a commit or at the next deadline, and starts the actions that are due.

use std::{sync::Arc, time::Duration};

use actix::{Actor, AsyncContext, Context, SpawnHandle, StreamHandler};
use wardroom_admission::SupervisorAction;
use wardroom_core::lock;

use super::{Claimant, SupervisorHandle};

pub(crate) struct Supervisor {
    handle: Arc<SupervisorHandle>,
    start_action: Box<dyn Fn(SupervisorAction, Option<Claimant>)>,
    on_stop: Box<dyn Fn()>,
    timer: Option<(Duration, SpawnHandle)>,
}

struct SupervisorWakeup;

impl Supervisor {
    /// `start_action` must not block. With a `Dispatch` it is given the claim's caller, if that is still waiting.
    pub fn new(
        handle: Arc<SupervisorHandle>,
        start_action: impl Fn(SupervisorAction, Option<Claimant>) + 'static,
        on_stop: impl Fn() + 'static,
    ) -> Self {
        Self { handle, start_action: Box::new(start_action), on_stop: Box::new(on_stop), timer: None }
    }

    fn run(&mut self, context: &mut Context<Self>) {
        let handle = &self.handle;
        let now = handle.world.monotonic();
        let policy = handle.policy();
        let mut claimants = lock(&handle.claimants);
        let (actions, next) = handle.state().poll(now, handle.world.now(), &policy);
        for action in actions {
            // Taken under the same lock as the poll, so that a claim is either withdrawn or served.
            let claimant =
                if let SupervisorAction::Dispatch(claim, _) = &action { claimants.remove(claim) } else { None };
            (self.start_action)(action, claimant);
        }
        drop(claimants);
        if let Some(next) = next.filter(|next| self.timer.is_none_or(|(set, _)| *next < set)) {
            if let Some((_, timer)) = self.timer {
                context.cancel_future(timer);
            }
            let timer = context.run_later(next.saturating_sub(now), |supervisor, context| {
                supervisor.timer = None;
                supervisor.run(context);
            });
            self.timer = Some((next, timer));
        }
        handle.world.expect_timer(self.timer.map(|(due, _)| due));
    }
}

impl Actor for Supervisor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.add_stream(futures_util::stream::unfold(self.handle.clone(), |handle| async {
            handle.wakeup.notified().await;
            Some((SupervisorWakeup, handle))
        }));
    }

    fn stopped(&mut self, _: &mut Context<Self>) {
        (self.on_stop)();
    }
}

impl StreamHandler<SupervisorWakeup> for Supervisor {
    fn handle(&mut self, _: SupervisorWakeup, context: &mut Context<Self>) {
        self.run(context);
    }
}
