//! Wardroom under load, on loopback, and beside its peers if `benches/run` has named them. Linux only, since it reads `/proc`.
//!
//! Under `cargo test` every workload runs once at a hundredth of its size, and only its checks mean anything.

mod agents;
mod chat;
mod client;
mod feeds;
mod figures;
mod growth;
mod memory_cap;
mod model_wire;
mod peers;
mod process;
mod response;
mod rooms;
mod sizes;
mod strain;
mod trees;

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use clap::{Parser, ValueEnum};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Workload {
    Trees,
    Agents,
    Chat,
    Feeds,
    Watchers,
    Rooms,
    Parked,
    History,
    Growth,
    Strain,
    Sizes,
}

#[derive(Parser)]
struct BenchOptions {
    /// All of them by default
    works: Vec<Workload>,
    /// The length of each run, and of the warm-up before them
    #[arg(long, default_value_t = 3.0)]
    seconds: f64,
    #[arg(long, default_value_t = 5)]
    runs: usize,
    /// The `wardroom` to measure, instead of the one built with this benchmark
    #[arg(long)]
    binary: Option<PathBuf>,
    /// Another `wardroom`, such as the last release, to run the agents' workload beside
    #[arg(long)]
    baseline: Option<PathBuf>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
    #[command(flatten)]
    sizes: sizes::SizesOptions,
}

impl BenchOptions {
    fn size(&self, full: usize) -> usize {
        if self.bench { full } else { (full / 100).max(2) }
    }

    fn run_duration(&self) -> Duration {
        Duration::from_secs_f64(if self.bench { self.seconds } else { 0.2 })
    }

    fn runs(&self) -> usize {
        if self.bench { self.runs.max(1) } else { 1 }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = BenchOptions::parse();
    if let Some(binary) = &options.binary {
        process::use_binary(binary)?;
    }
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    for work in
        Workload::value_variants().iter().filter(|work| options.works.is_empty() || options.works.contains(work))
    {
        println!("\n{work:?}: the median of {} (least to most)", options.runs());
        let run = async {
            match work {
                Workload::Trees => trees::compare_with_restate(&options).await,
                Workload::Agents => agents::run(&options).await,
                Workload::Chat => chat::run(&options).await,
                Workload::Feeds => feeds::in_many_rooms(&options).await,
                Workload::Watchers => feeds::in_one_room(&options).await,
                Workload::Rooms => rooms::hosted(&options).await,
                Workload::Parked => growth::parked(&options).await,
                Workload::History => growth::history(&options).await,
                Workload::Growth => growth::tenfold(&options).await,
                Workload::Strain => strain::all(&options).await,
                Workload::Sizes => sizes::run(&options).await,
            }
        };
        // A workload's readers are tasks, which end with it.
        tokio::task::LocalSet::new().run_until(run).await?;
    }
    Ok(())
}
