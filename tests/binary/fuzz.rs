//! Seeded mutation fuzzing of our own parsers. `docs/torture.md` says how to run it at length.

mod cost;
mod goals;
mod histories;
mod mutation;
mod notes;
mod plans;
mod questions;

use std::{
    collections::BTreeMap,
    fmt::Debug,
    panic::{AssertUnwindSafe, catch_unwind},
};

use wardroom_scenarios::sim::dice::Dice;

/// A run stops at this many failures, since one fault tends to fail many cases.
const MAX_FAILURES: usize = 8;

fn setting(name: &str) -> Option<u64> {
    Some(std::env::var(name).ok()?.parse().unwrap_or_else(|_| panic!("{name} is a whole number")))
}

/// Makes a case from each seed, and has `check` hold it to the properties and name what came of it.
///
/// A run must reach each of `outcomes`, so that it cannot pass by having all its cases refused.
fn fuzz<T: Debug>(quick: u64, outcomes: &[&str], make: impl Fn(&Dice) -> T, check: impl Fn(&T) -> &'static str) {
    let seeds = match setting("FUZZ_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..quick * setting("FUZZ_TIMES").unwrap_or(1),
    };
    let (mut tally, mut failed) = (BTreeMap::<_, u64>::new(), Vec::new());
    for seed in seeds.clone() {
        let case = make(&Dice::new(seed));
        match catch_unwind(AssertUnwindSafe(|| check(&case))) {
            Ok(outcome) => *tally.entry(outcome).or_default() += 1,
            Err(_) => {
                println!("FUZZ_SEED={seed} failed on {case:?}");
                failed.push(seed);
            }
        }
        if failed.len() == MAX_FAILURES {
            break;
        }
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    println!("{}: seeds {seeds:?} gave {tally:?}", std::thread::current().name().unwrap_or_default());
    let missed: Vec<_> = outcomes.iter().filter(|outcome| !tally.contains_key(*outcome)).collect();
    assert!(seeds.count() == 1 || missed.is_empty(), "no case came to {missed:?}");
}
