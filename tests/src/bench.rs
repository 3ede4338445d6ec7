//! The benchmarks' figures, and their targets.

use std::{fmt, ops::Add, time::Duration};

use anyhow::{Result, ensure};

use crate::state::Process;

/// The times of some trials, the shortest first.
pub struct Times(Vec<Duration>);

impl FromIterator<Duration> for Times {
    fn from_iter<I: IntoIterator<Item = Duration>>(times: I) -> Self {
        let mut times = Vec::from_iter(times);
        times.sort();
        Self(times)
    }
}

impl Times {
    /// A percentile by nearest rank, in milliseconds.
    pub fn percentile(&self, percent: usize) -> f64 {
        let rank = (self.0.len() * percent).div_ceil(100).saturating_sub(1);
        self.0.get(rank).map_or(f64::NAN, |time| time.as_secs_f64() * 1000.0)
    }
}

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "median {:.1} ms, p99 {:.1} ms, of {}", self.percentile(50), self.percentile(99), self.0.len())
    }
}

/// What a process costs.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// The resident set size at its highest.
    pub peak_mebibytes: f64,
    /// The proportional set size, in which a page that several processes share is divided among them.
    pub proportional_mebibytes: f64,
    pub percent_of_core: f64,
    pub threads: u64,
}

impl Cost {
    /// Measures these processes for `span`, and blocks meanwhile.
    pub fn over<const N: usize>(processes: [Process; N], span: Duration) -> Result<[Self; N]> {
        let since_start = |process: &Process| -> Result<Self> {
            let process = procfs::process::Process::new(process.pid)?;
            let stat = process.stat()?;
            let status = process.status()?;
            let busy = (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64;
            let peak_mebibytes = status.vmhwm.unwrap_or_default() as f64 / 1024.0;
            let rollup = process.smaps_rollup()?.memory_map_rollup;
            let proportional: u64 = rollup.iter().filter_map(|map| map.extension.map.get("Pss")).sum();
            Ok(Self {
                peak_mebibytes,
                proportional_mebibytes: proportional as f64 / 1024.0 / 1024.0,
                percent_of_core: busy / span.as_secs_f64() * 100.0,
                threads: status.threads,
            })
        };
        let before = processes.each_ref().map(since_start);
        let mut costs = [Self::default(); N];
        std::thread::sleep(span);
        for ((cost, before), process) in costs.iter_mut().zip(before).zip(&processes) {
            *cost = since_start(process)?;
            cost.percent_of_core -= before?.percent_of_core;
        }
        Ok(costs)
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            peak_mebibytes: self.peak_mebibytes + other.peak_mebibytes,
            proportional_mebibytes: self.proportional_mebibytes + other.proportional_mebibytes,
            percent_of_core: self.percent_of_core + other.percent_of_core,
            threads: self.threads + other.threads,
        }
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { peak_mebibytes, proportional_mebibytes, percent_of_core, threads } = self;
        write!(
            f,
            "{proportional_mebibytes:.1} MiB proportional, {peak_mebibytes:.1} MiB resident at its peak, \
             {percent_of_core:.2}% of a core, threads: {threads}"
        )
    }
}

/// The targets that a run has missed. A run goes on after a miss, so that it gives every figure.
#[derive(Default)]
pub struct Targets(Vec<String>);

impl Targets {
    pub fn at_most(&mut self, what: &str, found: f64, most: f64) {
        if found.is_nan() || found > most {
            self.0.push(format!("{what} is {found:.2}, and its target is at most {most}"));
        }
    }

    pub fn met(self) -> Result<()> {
        ensure!(self.0.is_empty(), "missed:\n{}", self.0.join("\n"));
        Ok(())
    }
}
