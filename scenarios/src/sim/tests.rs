use std::time::Duration;

use futures_util::future::join;
use wardroom_core::policy::{Bot, Policy};
use wardroom_runtime::access::Caller;
use wardroom_schema::runtime::Message;
use wardroom_store::MemoryDatabase;

use super::{Tally, error_capture::capture_errors, run, seed_config::INJECTED_FAULTS, units};
use crate::rig::{EPOCH, Rig};

#[test]
fn the_quick_seeds_pass_and_reach_every_status_outcome_and_restart_row() {
    let mut tally = Tally::default();
    // Any change in timing changes what a seed does, and some rows are rare.
    for seed in 0..256 {
        if seed >= 64 && tally.unreached().is_empty() {
            break;
        }
        let run = run(seed).unwrap();
        assert!(run.violations.is_empty(), "{run}");
        tally.merge(&run.tally);
    }
    assert_eq!(tally.unreached(), [""; 0], "{tally}");
    assert!(INJECTED_FAULTS.iter().all(|(_, name, _)| tally.reached("fault", name)), "{tally}");
    assert!(["lost", "damaged"].iter().all(|harm| tally.reached("snapshot", harm)), "{tally}");
    assert!(
        ["enqueued", "steered", "card_raised", "card_decided"].iter().all(|kind| tally.reached("with a body", kind))
    );
}

#[test]
fn the_quick_seeds_of_units_pass_and_reach_every_ending_and_way_of_settling_a_call() {
    let mut tally = Tally::default();
    // Any change in timing changes what a seed does, and some endings are rare.
    for seed in 0..120 {
        if seed >= 24 && units::unreached(&tally).is_empty() {
            break;
        }
        let run = units::run(seed).unwrap();
        assert!(run.violations.is_empty(), "{run}");
        tally.merge(&run.tally);
    }
    assert_eq!(units::unreached(&tally), [""; 0], "{tally}");
}

#[test]
fn a_seed_repeats_exactly() {
    for run in [run, units::run] {
        let log = |seed| run(seed).unwrap().log.into_iter().map(|link| (link.at, link.json)).collect::<Vec<_>>();
        for seed in 0..4 {
            assert_eq!(log(seed), log(seed), "seed {seed}");
        }
        assert_ne!(log(0), log(1));
    }
}

#[test]
fn a_swallowed_panic_and_a_logged_error_are_violations() {
    let caught = capture_errors(|| {
        std::panic::catch_unwind(|| panic!("in a task")).ok();
        tracing::error!("halfway");
        Ok(Vec::new())
    });
    assert!(caught[0].contains("in a task") && caught[1].contains("halfway"), "{caught:?}");
}

/// The reload must fall within one commit and nothing must look at the tree again, which few seeds bring about.
#[test]
fn a_reload_reaches_work_whose_first_commit_is_under_way() {
    let policy = Policy { bots: [("ada".into(), Bot::default())].into(), ..Policy::default() };
    let rig = Rig::new(&MemoryDatabase::new().unwrap(), policy, EPOCH, 0, async |mut writer| {
        while let Some(batch) = writer.next_batch(usize::MAX).await {
            tokio::time::sleep(Duration::from_secs(2)).await;
            writer.commit(batch);
        }
    });
    let rig = rig.unwrap();
    let message = Message { text: "Hello".into(), ..Message::default() };
    let services = &rig.services;
    let reload = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        services.reloader.reload(Policy::default(), true).await.unwrap();
    };
    rig.run(services.boot()).unwrap();
    rig.run(join(
        services.trees.message(&Caller::Operator, "ada".into(), message, services.context.idempotency_keys().unkeyed()),
        reload,
    ))
    .0
    .unwrap();
    assert!(services.is_idle());
}
