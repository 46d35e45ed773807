//! Runs many seeds of the simulator, and prints what they reached. One seed alone also prints its log.

use std::{process::ExitCode, time::Instant};

use wardroom_scenarios::sim::{self, SeedRun, Tally};

fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1).peekable();
    let of_units = arguments.next_if_eq("units").is_some();
    let run = if of_units { sim::units::run } else { sim::run };
    let numbers: Result<Vec<u64>, _> = arguments.map(|argument| argument.parse()).collect();
    let (from, count, threads) = match numbers.as_deref() {
        Ok(&[from, count]) => (from, count, 1),
        Ok(&[from, count, threads @ 1..=1024]) => (from, count, threads),
        _ => {
            eprintln!("usage: simulate [units] FROM COUNT [THREADS]");
            return ExitCode::from(2);
        }
    };
    let started = Instant::now();
    let mut tally = Tally::default();
    let mut failed = 0;
    let share = |thread| (thread..count).step_by(threads as usize).map(|offset| from.wrapping_add(offset));
    std::thread::scope(|scope| {
        let running: Vec<_> =
            (0..threads).map(|thread| scope.spawn(move || run_all(run, share(thread), count == 1))).collect();
        for thread in running {
            let (reached, failures) = thread.join().expect("a run catches its own panics");
            tally.merge(&reached);
            failed += failures;
        }
    });
    println!("{tally}\n{count} seeds from {from} in {:.1?}: {failed} failed", started.elapsed());
    match &if of_units { sim::units::unreached(&tally) } else { tally.unreached() }[..] {
        [] if of_units => println!("reached every ending, outcome of maintenance and way of settling a call"),
        [] => println!("reached every status, outcome, restart row and step boundary"),
        unreached => println!("not reached: {}", unreached.join(", ")),
    }
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Runs the seeds. Returns what they reached, and how many failed.
fn run_all(
    run: fn(u64) -> wardroom_core::Result<SeedRun>,
    seeds: impl Iterator<Item = u64>,
    with_log: bool,
) -> (Tally, u64) {
    let mut tally = Tally::default();
    let mut failed = 0;
    for seed in seeds {
        let run = run(seed).expect("a database in memory opens");
        if with_log {
            for link in &run.log {
                println!("{} {:>3} {}", link.at, link.seq, link.json);
            }
        }
        if !run.violations.is_empty() {
            println!("{run}");
            failed += 1;
        }
        tally.merge(&run.tally);
    }
    (tally, failed)
}
