//! `cargo lab`.

mod bench;
mod chaos;
mod demo;

use std::{fs, os::unix::process::CommandExt, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use nodevouch_lab::{
    build::{self, cargo},
    node, package, repository,
    shell::Run,
    state,
    tools::{OLDEST, Tool, python},
    vm,
};

/// Real clusters for nodevouch's demo, tests and benchmarks
#[derive(Parser)]
#[command(name = "cargo lab", bin_name = "cargo lab")]
enum Command {
    /// Start a cluster, apply the examples, break a daemon and show the verdict
    Demo(demo::Args),
    /// Run every test. Without root, those on real nodes are skipped; under CI that fails
    Test {
        /// Run only the tests whose name has this in it
        filter: Option<String>,
        /// Give the nodes the release image, and not one around the debug binary
        #[arg(long)]
        release_image: bool,
        /// Try every case, where a sample is tried to keep the run short
        #[arg(long)]
        long: bool,
        /// Run the end-to-end tests in an order that is shuffled with this seed
        #[arg(long, value_name = "SEED")]
        shuffle: Option<u64>,
        /// Run the end-to-end tests against the last release, to see that the test of a fix fails without the fix
        #[arg(long, conflicts_with = "release_image")]
        last_release: bool,
        /// Run only the tests on the virtual machine
        #[arg(long)]
        vm: bool,
        /// Run only the end-to-end tests, with Kubernetes 1.30 and Helm 3
        #[arg(long)]
        oldest: bool,
    },
    /// Run rustfmt and clippy with warnings denied, ruff and mypy, cargo-deny and actionlint
    Check,
    /// Fill the cache now with the tools that the tests need, and as root with the nodes' file systems
    Fetch,
    /// Build target/nodevouch.tar, tagged localhost/nodevouch:dev
    Image,
    /// Build target/nodevouch_VERSION_ARCH.deb
    Deb,
    /// Measure the figures of docs/internals/performance.md, and fail if one misses its target
    Bench {
        #[command(subcommand)]
        which: Option<bench::Bench>,
    },
    /// Inject faults into real nodes, and have an oracle judge what nodevouch says and does
    Chaos(chaos::Args),
    /// Write again what is generated: the CRDs, the Kustomize base, and the manual's tables of fields
    Generate,
    /// Run a command as root on a node of a lab that `--keep` left up
    On {
        /// The lab's name, which `--keep` printed [default: the only kept lab]
        #[arg(long, value_name = "NAME")]
        lab: Option<String>,
        /// The node's name, such as n1
        node: String,
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<String>,
    },
    /// Remove labs that `--keep` left up
    Down {
        /// The labs' names, which `--keep` printed [default: every kept lab]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },

    // The lab's own helper processes.
    #[command(hide = true)]
    Janitor { directory: PathBuf },
    #[command(hide = true)]
    Forward,
    #[command(hide = true)]
    Isolate { init: node::Init, node: PathBuf, rootfs: PathBuf, cgroups: Vec<PathBuf> },
    #[command(hide = true)]
    Boot { init: node::Init, node: PathBuf, rootfs: PathBuf },
    #[command(hide = true)]
    Idle,
}

fn main() -> ExitCode {
    // The nodes' files and the stand-in daemons are for other users to read, whatever this user's habit.
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Demo(args) => demo::run(&args),
        Command::Test { filter, release_image, long, shuffle, last_release, vm, oldest } => {
            let only = if vm || oldest { "--test e2e" } else { "" };
            let mut test = cargo(&format!("test --workspace --locked --no-fail-fast {only} --"));
            if vm {
                test.env(build::TEST_VM, "1");
            }
            if oldest {
                test.env(OLDEST, "1");
            }
            if long {
                test.env(build::TEST_LONG, "1");
            }
            if release_image {
                test.env(build::TEST_RELEASE, "1");
            }
            if let Some(seed) = shuffle {
                test.env(build::TEST_SHUFFLE, seed.to_string());
            }
            if last_release {
                let release = nodevouch_lab::released::Release::get()?;
                test.env(build::TEST_BINARY, release.binary)
                    .env(build::TEST_CHART, release.source.join("charts/nodevouch"));
            }
            let _ = fs::remove_dir_all(build::failures_directory());
            test.args(filter).show().inspect_err(|_| repeat_failures())
        }
        Command::Check => {
            cargo("fmt --all --check").show()?;
            for words in ["ruff format --check", "ruff check", "mypy --strict --cache-dir target/mypy examples"] {
                std::process::Command::new(python()?).current_dir(repository()).arg("-m").words(words).show()?;
            }
            for (tool, words) in [
                (Tool::CargoDeny, "--locked check licenses bans sources"),
                (Tool::Actionlint, ".github/workflows/ci.yaml .github/workflows/release.yaml"),
            ] {
                std::process::Command::new(tool.path()?).current_dir(repository()).words(words).show()?;
            }
            cargo("clippy --workspace --all-targets --locked -- --deny warnings").show()
        }
        Command::Fetch => nodevouch_lab::fetch(),
        Command::Image => package::image().map(|archive| println!("{}", archive.display())),
        Command::Bench { which } => bench::run(which),
        Command::Chaos(args) => chaos::run(&args),
        Command::Deb => package::deb(&build::release_binary()?, &nodevouch_lab::target_directory())
            .map(|deb| println!("{}", deb.display())),
        Command::Generate => cargo("test --workspace --test generated").env("NODEVOUCH_REGENERATE", "1").show(),
        Command::On { lab, node, command } => on(lab.as_deref(), &node, &command),
        Command::Down { names } => down(&names),
        Command::Janitor { directory } => state::janitor(&directory),
        Command::Forward => nodevouch_lab::forward(),
        Command::Isolate { init, node, rootfs, cgroups } => node::boot::isolate(init, &node, &rootfs, &cgroups),
        Command::Boot { init, node, rootfs } => node::boot::boot(init, &node, &rootfs),
        Command::Idle => loop {
            std::thread::park();
        },
    }
}

/// Prints the start of each end-to-end test's error again, because much other output has followed it.
fn repeat_failures() {
    for file in fs::read_dir(build::failures_directory()).into_iter().flatten().flatten() {
        let error = fs::read_to_string(file.path()).unwrap_or_default();
        eprintln!("{} has failed: {error:.3000}", file.file_name().display());
    }
}

/// Replaces this process with `command` on a node, and so returns only if that fails.
fn on(lab: Option<&str>, node: &str, command: &[String]) -> Result<()> {
    let lab = match lab {
        Some(name) => state::kept_named(name)?,
        None => state::only_kept()?,
    };
    if vm::has_vm(&lab) {
        ensure!(node == "n1", "no node {node} is running; the virtual machine is n1");
        return Err(vm::enter(&lab, command)?.exec()).context("cannot run nsenter");
    }
    Err(node::enter(&lab, node)?.args(command).exec()).context("cannot run nsenter")
}

/// Removes the named labs, or all kept labs if none is named. Removes none if a name is unknown.
fn down(names: &[String]) -> Result<()> {
    let mut labs = match names {
        [] => state::kept()?,
        names => names.iter().map(|name| state::kept_named(name)).collect::<Result<_>>()?,
    };
    labs.sort();
    labs.dedup();
    for lab in labs {
        state::remove(&lab)?;
        println!("removed {}", lab.display());
    }
    Ok(())
}
