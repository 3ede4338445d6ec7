//! The benchmarks. The fleet benchmark links the product's reporter, and so is a target of its own.

mod baselines;
mod cost;
mod daemons;
mod detection;
mod plot;
mod snapshots;
mod stages;

use anyhow::Result;
use nodevouch_lab::{build, shell::Run};

#[derive(clap::Subcommand)]
pub enum Bench {
    /// The rate at which signed statements are admitted
    Admission,
    /// On real nodes: how soon a death is in status, and how long a snapshot takes
    Nodes {
        /// How many daemons to kill, one after another
        #[arg(long, default_value = "100", value_parser = clap::value_parser!(u32).range(1..))]
        trials: u32,
    },
    /// On a real node: what the reporter's pod costs, and how large its NodeReport is
    Reporter,
    /// The real API server and operator, under the real reporting and executing code on simulated hosts
    Fleet {
        #[arg(default_values = ["500", "5000"])]
        nodes: Vec<u32>,
    },
}

/// Runs one benchmark, or all of them if none is named.
pub fn run(bench: Option<Bench>) -> Result<()> {
    let all = || {
        vec![Bench::Admission, Bench::Nodes { trials: 100 }, Bench::Reporter, Bench::Fleet { nodes: vec![500, 5000] }]
    };
    let results = bench.map_or_else(all, |one| vec![one]).into_iter().map(|bench| match bench {
        Bench::Admission => build::cargo("bench --locked --package nodevouch-verify --bench admission").show(),
        Bench::Nodes { trials } => detection::measure(trials),
        Bench::Reporter => cost::measure(),
        Bench::Fleet { nodes } => {
            let binary = build::release_binary()?;
            // With the product's package, so that both are built with the same features.
            build::release("build --package nodevouch --package nodevouch-lab --example fleet")?.show()?;
            let mut fleet = std::process::Command::new(binary.with_file_name("examples/fleet"));
            fleet.arg(std::env::current_exe()?).arg(binary).args(nodes.iter().map(u32::to_string)).show()
        }
    });
    results.fold(Ok(()), Result::and)
}
