//! Tests that need a hand on the disk or a look at which actors are awake, which no test of the binary has.

mod outbox;
mod revocation;

use std::{cell::Cell, rc::Rc, time::Duration};

use actix::{Arbiter, System};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use wardroom_store::{Journal, MemoryDatabase};

use crate::{Services, access::ServerSecrets};

/// A booted runtime with one bot, `a`, on a clock that moves only while every task sleeps.
struct TestRuntime {
    services: Services,
    stall: Rc<Cell<Option<oneshot::Receiver<()>>>>,
}

fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// Lets everything run that can, and every idle actor fall asleep.
async fn settle() {
    tokio::time::sleep(Duration::from_secs(10)).await;
}

impl TestRuntime {
    fn run(test: impl AsyncFnOnce(&Self)) {
        let paused = || tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let system = System::with_tokio_rt(paused);
        let handle = system.runtime().tokio_runtime().handle().clone();
        system.block_on(async {
            let runtime = Self::boot().await;
            test(&runtime).await;
            runtime.services.close();
        });
        // An actor may set a timer as it is dropped.
        let _context = handle.enter();
        drop(system);
    }

    async fn boot() -> Self {
        let (journal, mut writer) = Journal::with_manual_writer(&MemoryDatabase::new().unwrap());
        let stall = Rc::<Cell<Option<oneshot::Receiver<()>>>>::default();
        let requested = stall.clone();
        actix::spawn(async move {
            while let Some(batch) = writer.next_batch(1).await {
                if let Some(mut released) = requested.take() {
                    while let Ok(()) | Err(oneshot::error::TryRecvError::Empty) = released.try_recv() {
                        if let Ok(Some(other)) =
                            tokio::time::timeout(Duration::from_secs(1), writer.next_batch(1)).await
                        {
                            writer.commit(other);
                        }
                    }
                }
                writer.commit(batch);
            }
        });
        let secrets = ServerSecrets { operator: "operator".into(), turn_key: "key".into() };
        let policy = parse(json!({"bots": {"a": {}}}));
        let services = Services::new(Arbiter::current(), journal, crate::system_world(), policy, secrets).unwrap();
        services.boot().await.unwrap();
        Self { services, stall }
    }

    /// Keeps the next append from the disk until the returned value is dropped. Later appends pass it.
    fn stall_next_append(&self) -> oneshot::Sender<()> {
        let (release, released) = oneshot::channel();
        self.stall.set(Some(released));
        release
    }
}
