//! Measuring a run, and printing several.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::process::ProcStats;

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// One figure's value in each run.
#[derive(Clone, Default)]
pub struct Runs(pub Vec<f64>);

impl Runs {
    fn sorted(&self) -> Vec<f64> {
        let mut runs = self.0.clone();
        runs.sort_by(f64::total_cmp);
        runs
    }

    pub fn median(&self) -> f64 {
        self.sorted()[self.0.len() / 2]
    }
}

impl From<f64> for Runs {
    fn from(value: f64) -> Self {
        Self(vec![value])
    }
}

impl std::fmt::Display for Runs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let runs = self.sorted();
        let median = self.median();
        let places = [100.0, 10.0].iter().filter(|bound| median < **bound).count();
        match &runs[..] {
            [least, .., most] => f.pad(&format!("{median:.places$} ({least:.places$} to {most:.places$})")),
            _ => f.pad(&format!("{median:.places$}")),
        }
    }
}

pub fn show(what: &str, runs: impl Into<Runs>) {
    println!("  {what:<52} {}", runs.into());
}

/// Prints a figure beside another, with the ratio of the first to the second.
pub fn compare(what: &str, runs: &Runs, other: Option<(&str, &Runs)>) {
    match other {
        Some((name, theirs)) => {
            println!("  {what:<52} {runs:<28} {name} {theirs:<28} ×{:.2}", runs.median() / theirs.median())
        }
        None => show(what, runs.clone()),
    }
}

/// The results of one workload's runs. The CPU is in microseconds an operation, and the times in milliseconds.
#[derive(Default)]
pub struct LoadStats {
    pub rate: Runs,
    pub cpu: Runs,
    pub client_cpu: Runs,
    pub p50: Runs,
    pub p99: Runs,
}

impl LoadStats {
    /// Measures one run. `run` returns each operation's time.
    pub async fn measure(&mut self, server: ProcStats, run: impl Future<Output = Result<Vec<Duration>>>) -> Result<()> {
        let client = ProcStats(std::process::id());
        let began = Instant::now();
        let before = [server.cpu()?, client.cpu()?];
        let mut times = run.await?;
        let took = began.elapsed();
        let count = times.len() as f64;
        ensure!(!times.is_empty(), "nothing ran");
        self.cpu.0.push((server.cpu()? - before[0]).as_secs_f64() * 1e6 / count);
        self.client_cpu.0.push((client.cpu()? - before[1]).as_secs_f64() * 1e6 / count);
        times.sort();
        self.rate.0.push(count / took.as_secs_f64());
        self.p50.0.push(millis(times[times.len() / 2]));
        self.p99.0.push(millis(times[times.len() * 99 / 100]));
        Ok(())
    }

    pub fn compare(&self, what: &str, other: Option<(&str, &Self)>) {
        type Figure = fn(&LoadStats) -> &Runs;
        let figures: [(&str, Figure); 5] = [
            ("a second", |load| &load.rate),
            ("server CPU, µs", |load| &load.cpu),
            ("client CPU, µs", |load| &load.client_cpu),
            ("p50, ms", |load| &load.p50),
            ("p99, ms", |load| &load.p99),
        ];
        for (name, figure) in figures {
            compare(&format!("{what}: {name}"), figure(self), other.map(|(peer, load)| (peer, figure(load))));
        }
    }
}

/// Keeps `at_once` operations under way while `more` is true, and returns each one's time. Each is given its number.
pub async fn repeat(
    at_once: usize,
    more: impl Fn(usize) -> bool,
    operation: impl AsyncFn(usize) -> Result<()>,
) -> Result<Vec<Duration>> {
    let begun = std::cell::Cell::new(0);
    let one = async |_| {
        let mut times = Vec::new();
        while more(begun.get()) {
            let began = Instant::now();
            operation(begun.replace(begun.get() + 1)).await?;
            times.push(began.elapsed());
        }
        anyhow::Ok(times)
    };
    Ok(futures_util::future::try_join_all((0..at_once).map(one)).await?.concat())
}

pub fn during(length: Duration) -> impl Fn(usize) -> bool {
    let until = Instant::now() + length;
    move |_| Instant::now() < until
}
