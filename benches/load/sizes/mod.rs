//! Whether one large tree, text or token costs everyone else. Each figure is printed beside its target.

mod memory;
mod queues;
mod search;
mod tenfold;
mod texts;
mod work;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::{
    BenchOptions,
    figures::{Runs, millis},
    process::Wardroom,
};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum SizesPart {
    /// A listing and a heartbeat, on trees of large results
    Results,
    /// A child's end with a feed open, and `?at=`, on wide trees
    Width,
    /// Revoking an unused token
    Revocation,
    /// A Chief's claim
    Chief,
    /// A room's first request after a restart
    Room,
    /// Searches for rare and common words
    Search,
    /// The memory of a boot with parked trees
    Boot,
    /// A large resume, feeds and listings at once
    Resume,
    /// The worst texts against plain words
    Texts,
    /// What reads add to a log
    Reads,
    /// One person's message behind another's threads
    Fairness,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Options of `sizes`")]
pub struct SizesOptions {
    /// The parts to run, all by default
    #[arg(long, value_delimiter = ',')]
    part: Vec<SizesPart>,
    /// Multiplies every size, as far as the server's limits allow
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// A server whose resident memory passes this many MiB is killed, and its part fails
    #[arg(long, default_value_t = 1024.0)]
    memory_cap: f64,
}

struct Sizes<'a>(&'a BenchOptions);

impl Sizes<'_> {
    fn scaled(&self, size: usize) -> usize {
        self.0.size((size as f64 * self.0.sizes.scale).round() as usize).max(1)
    }

    fn start(&self, configuration: &str) -> Result<Wardroom> {
        Wardroom::start_with_cap(configuration, Some(self.0.sizes.memory_cap))
    }

    /// Long enough for idle actors to sleep, and for what the server does a second after work is queued.
    async fn settle(&self) {
        tokio::time::sleep(Duration::from_millis(if self.0.bench { 2000 } else { 10 })).await;
    }

    /// The most rounds of a quick measurement.
    fn max_rounds(&self) -> usize {
        20 * self.0.runs() - 19
    }

    /// Times each case in each round, in milliseconds. The cases take turns to go first, so that a change in the machine's
    /// speed affects them all. Past `--runs` rounds, it stops once `--seconds` have passed. `time` is given a case and a round.
    async fn alternate(
        &self,
        cases: usize,
        max_rounds: usize,
        mut time: impl AsyncFnMut(usize, usize) -> Result<Duration>,
    ) -> Result<Vec<Runs>> {
        let until = Instant::now() + self.0.run_duration();
        let mut times = vec![Runs::default(); cases];
        for round in (0..max_rounds).take_while(|&round| round < self.0.runs() || Instant::now() < until) {
            for case in (0..cases).map(|n| (n + round) % cases) {
                times[case].0.push(millis(time(case, round).await?));
            }
        }
        Ok(times)
    }
}

async fn timed<T>(operation: impl Future<Output = Result<T>>) -> Result<Duration> {
    let began = Instant::now();
    operation.await.map(|_| began.elapsed())
}

fn show_target(what: &str, figure: &str, target: &str, is_met: bool) {
    println!("  {what:<62} {figure:<10} {:<6} {target}", if is_met { "met" } else { "MISSED" });
}

/// Prints the ratio of two medians, which should be at most `target`.
fn show_ratio(what: &str, times: &Runs, base: &Runs, target: f64) {
    let ratio = times.median() / base.median();
    let detail = format!("within ×{target}; ms: {times} against {base}, of {}", times.0.len());
    show_target(what, &format!("×{ratio:.2}"), &detail, ratio <= target);
}

fn show_peak(what: &str, server: &Wardroom, target: f64) -> Result<()> {
    let peak = server.stats().peak_memory()?;
    show_target(what, &format!("{peak:.0} MiB"), &format!("under {target} MiB"), peak < target);
    Ok(())
}

/// A part that fails does not keep the others from running. A missed target is only printed, since times are noisy.
pub async fn run(options: &BenchOptions) -> Result<()> {
    let sizes = Sizes(options);
    let chosen = &options.sizes.part;
    let mut failed = Vec::new();
    for part in SizesPart::value_variants().iter().filter(|part| chosen.is_empty() || chosen.contains(part)) {
        let began = Instant::now();
        let result = match part {
            SizesPart::Results => tenfold::large_results(&sizes).await,
            SizesPart::Width => tenfold::wide_trees(&sizes).await,
            SizesPart::Revocation => tenfold::revocation(&sizes).await,
            SizesPart::Chief => tenfold::chiefs_claim(&sizes).await,
            SizesPart::Room => tenfold::room_wake(&sizes).await,
            SizesPart::Search => search::many_roots(&sizes).await,
            SizesPart::Boot => memory::boot(&sizes).await,
            SizesPart::Resume => memory::resume(&sizes).await,
            SizesPart::Texts => texts::worst_texts(&sizes).await,
            SizesPart::Reads => queues::log_growth(&sizes).await,
            SizesPart::Fairness => queues::next_slot(&sizes).await,
        };
        match result {
            Ok(()) => println!("  ({part:?} took {:.0} s)", began.elapsed().as_secs_f64()),
            Err(error) => {
                println!("  {part:?} FAILED: {error:#}");
                failed.push(part);
            }
        }
    }
    ensure!(failed.is_empty(), "these parts failed: {failed:?}");
    Ok(())
}
