//! The end-to-end tests. They mostly wait, so several run at a time.
//!
//! Each test has one scenario, and sets up what it needs. Starting a lab is slow, so after a test the harness restores
//! the lab and hands it to the next test of the same tier: see [`restore`].
#![allow(clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking")]

/// Lists test functions with their names.
macro_rules! tests {
    ($($test:ident),+ $(,)?) => {
        [$((concat!(module_path!(), "::", stringify!($test)), $test as $crate::Test<_>)),+]
    };
}

/// Like `ensure!`, but gives a `Result` and does not return. For use in `eventually`.
macro_rules! holds {
    ($($condition:tt)+) => {
        (|| -> anyhow::Result<()> {
            anyhow::ensure!($($condition)+);
            Ok(())
        })()
    };
}

mod lab;
mod local;
mod long;
mod nodes;
mod people;
mod restore;
mod speaker;
mod support;
mod vm;

use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::{Mutex, OnceLock},
    time::Instant,
};

use anyhow::{Context, Result, anyhow};
use libtest_mimic::{Arguments, Trial};
use nodevouch_lab::{
    Cluster, Local, Nodes, Statuses, Vm, build, is_root, package,
    shell::{Run, write},
    target_directory,
    vm::SecurityModule,
};

use crate::restore::Restore;

/// The program behind `cargo lab`.
const PROGRAM: &str = env!("CARGO_BIN_EXE_nodevouch-lab");

type Test<L> = fn(&L, &Statuses) -> Result<()>;

/// A kind of lab, such as [`Local`] or [`Nodes`].
trait Tier: Restore + Sized + Send + 'static {
    fn start() -> Result<Self>;
    fn cluster(&self) -> &Cluster;
}

/// Builds the product once, with the same features as the tests, so that cargo usually has nothing to do.
fn build_debug_binary() -> Result<()> {
    static BUILT: OnceLock<()> = OnceLock::new();
    if BUILT.get().is_none() {
        build::cargo("test --workspace --no-run --quiet").show()?;
    }
    BUILT.get_or_init(|| ());
    Ok(())
}

impl Tier for Local {
    fn start() -> Result<Self> {
        build_debug_binary()?;
        Local::start(Path::new(PROGRAM), &build::debug_binary())
    }

    fn cluster(&self) -> &Cluster {
        &self.cluster
    }
}

/// The archive of the working tree's image, which is built once.
fn image() -> Result<&'static Path> {
    static IMAGE: OnceLock<PathBuf> = OnceLock::new();
    let image = match (IMAGE.get(), std::env::var_os(build::TEST_RELEASE)) {
        (Some(image), _) => image.clone(),
        (None, Some(_)) => package::image()?,
        (None, None) => build_debug_binary().and_then(|()| package::debug_image())?,
    };
    Ok(IMAGE.get_or_init(|| image))
}

impl Tier for Nodes {
    fn start() -> Result<Self> {
        Nodes::require_root()?;
        let lab = Nodes::start(Path::new(PROGRAM), 2, image()?)?;
        // Many tests need the binary on a node, and it is too large to copy for each of them.
        lab.all().try_for_each(|node| node.install_binary())?;
        Ok(lab)
    }

    fn cluster(&self) -> &Cluster {
        &self.cluster
    }
}

/// How many tests run at a time, unless `--test-threads` says.
const LANES: usize = 4;
/// The labs that are up and not in use. Each is a [`Lab`] of either tier.
static IDLE: Mutex<Vec<Box<dyn Any + Send>>> = Mutex::new(Vec::new());
/// Held while a lab starts, which may fetch and build what the next one needs too.
static STARTING: Mutex<()> = Mutex::new(());

/// A running lab, with the state that each test finds it in.
struct Lab<L: Tier> {
    lab: L,
    baseline: L::Baseline,
}

/// Takes an idle lab of this tier, or starts one. Idle labs of the other tier are removed, since its tests are over.
fn take_lab<L: Tier>() -> Result<Box<Lab<L>>> {
    let idle = {
        let mut idle = IDLE.lock().unwrap();
        idle.retain(|lab| lab.is::<Lab<L>>());
        idle.pop()
    };
    if let Some(lab) = idle {
        return Ok(lab.downcast().unwrap());
    }
    let lab = {
        let _starting = STARTING.lock().unwrap();
        L::start()?
    };
    let baseline = lab.record_baseline()?;
    Ok(Box::new(Lab { lab, baseline }))
}

/// Runs a test on a lab, and hands the lab on if the test passes and the lab can be restored.
fn run<L: Tier>(name: &str, test: Test<L>) -> Result<()> {
    let taken = take_lab::<L>()?;
    let began = Instant::now();
    check(name, taken.lab.cluster(), |statuses| test(&taken.lab, statuses))?;
    let took = began.elapsed().as_secs_f64();
    match taken.lab.restore(&taken.baseline) {
        Ok(()) => {
            let restoring = began.elapsed().as_secs_f64() - took;
            eprintln!("{name} took {took:.0} s, and {restoring:.1} s to restore its lab");
            IDLE.lock().unwrap().push(taken);
        }
        Err(error) => eprintln!("{name} took {took:.0} s; its lab cannot be restored and is discarded: {error:#}"),
    }
    Ok(())
}

/// Runs a test, and checks every status that it saw. If either fails, saves the lab's logs.
fn check(name: &str, cluster: &Cluster, test: impl FnOnce(&Statuses) -> Result<()>) -> Result<()> {
    let began = Instant::now();
    let statuses = Statuses::watch(cluster)?;
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        test(&statuses)?;
        statuses.all().iter().for_each(support::assert_coherent);
        Ok(())
    }));
    if let Err(error) = outcome.unwrap_or_else(|payload| Err(panic_message(payload))) {
        let history =
            statuses.all().into_iter().map(|seen| format!("{:9.3?} {} {}\n", seen.at - began, seen.key, seen.ready()));
        let logs = target_directory().join("lab-logs").join(name.replace("::", "-"));
        support::save_logs(cluster, &logs, &history.collect::<String>())?;
        return Err(error).with_context(|| format!("the logs are in {}", logs.display()));
    }
    Ok(())
}

/// The virtual machine that the last test on one has left. Its lock has those tests run one at a time.
static GUEST: Mutex<Option<Vm>> = Mutex::new(None);

/// Like [`run`], on a virtual machine with this security module.
fn run_on_vm(name: &str, module: SecurityModule, test: Test<Vm>) -> Result<()> {
    let mut guest = GUEST.lock().unwrap();
    let lab = match guest.take().filter(|lab| lab.module == module) {
        Some(lab) => lab,
        None => {
            let image = {
                let _starting = STARTING.lock().unwrap();
                build_debug_binary()?;
                // Under emulation, a debug build is quick enough only for the short test's one daemon.
                if build::is_long() { package::image()? } else { image()?.to_owned() }
            };
            Vm::start(Path::new(PROGRAM), module, &build::debug_binary(), &image)?
        }
    };
    let began = Instant::now();
    let result = check(name, &lab.cluster, |statuses| test(&lab, statuses));
    eprintln!("{name} took {:.0} s", began.elapsed().as_secs_f64());
    // An idle guest would take a core from the other tests, so it is kept only if more of its own are to come.
    if build::is_long() {
        *guest = vm::restore(&lab).is_ok().then_some(lab);
    }
    result
}

/// Runs a test of `cargo lab` itself, which starts labs of its own.
fn run_without_lab(test: fn() -> Result<()>) -> Result<()> {
    IDLE.lock().unwrap().clear();
    {
        let _starting = STARTING.lock().unwrap();
        build_debug_binary()?;
    }
    test()
}

/// The seed from which to shuffle the tests, if one is set.
fn shuffle_seed() -> Result<Option<u64>> {
    let Ok(text) = std::env::var(build::TEST_SHUFFLE) else { return Ok(None) };
    let seed =
        text.parse().with_context(|| format!("{} must be a whole number, and is {text:?}", build::TEST_SHUFFLE))?;
    Ok(Some(seed))
}

fn trial(name: &'static str, test: impl FnOnce(&str) -> Result<()> + Send + 'static) -> Trial {
    let name = name.trim_start_matches("e2e::");
    Trial::test(name, move || {
        let Err(error) = test(name) else { return Ok(()) };
        let message = format!("{error:#}");
        write(&build::failures_directory().join(name.replace("::", "-")), 0o644, &message)?;
        Err(message.into())
    })
}

/// The message of a failed assertion.
fn panic_message(payload: Box<dyn Any + Send>) -> anyhow::Error {
    let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    anyhow!("{}", text.unwrap_or("it has panicked"))
}

fn main() -> Result<ExitCode> {
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert(LANES);
    let skip = !is_root() && std::env::var_os("CI").is_none_or(|value| value.is_empty() || value == "false");
    let is_left_out = |trial: &Trial| long::contains(trial.name()) && !build::is_long();
    let local = local::all().into_iter().map(|(name, test)| trial(name, move |name| run(name, test)));
    let local = local.map(|trial| {
        let is_ignored = is_left_out(&trial);
        trial.with_ignored_flag(is_ignored)
    });
    let local: Vec<_> = local.collect();
    let of_the_lab = lab::ALL.map(|(name, test)| trial(name, move |_| run_without_lab(test)));
    let on_nodes = nodes::all().into_iter().map(|(name, test)| trial(name, move |name| run(name, test)));
    let (name, test) = nodes::upgrade::TEST;
    let on_nodes = on_nodes.chain([trial(name, move |name| run(name, test))]);
    let ignore_if_skipped = |trial: Trial| {
        let is_ignored = skip || is_left_out(&trial);
        trial.with_ignored_flag(is_ignored)
    };
    let on_nodes: Vec<_> = on_nodes.map(ignore_if_skipped).collect();
    long::check_names(&local.iter().chain(&on_nodes).map(Trial::name).collect::<Vec<_>>())?;
    let on_vm = |(name, module, test)| trial(name, move |name| run_on_vm(name, module, test));
    let short_on_vm = vec![on_vm(vm::SHORT).with_ignored_flag(skip)];
    let long_on_vm = vm::long().into_iter().map(|test| on_vm(test).with_ignored_flag(skip || !build::is_long()));
    let long_on_vm: Vec<_> = long_on_vm.collect();
    let skipped = on_nodes.len() + short_on_vm.len() + long_on_vm.len();

    // The tiers share no lab, so each is shuffled by itself. Mixing them would only start more labs.
    let mut tiers = if std::env::var_os(build::TEST_VM).is_some() {
        vec![short_on_vm, long_on_vm]
    } else {
        vec![short_on_vm, local, of_the_lab.into(), on_nodes, long_on_vm]
    };
    if let Some(seed) = shuffle_seed()? {
        eprintln!("Shuffling the end-to-end tests with seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        for tier in &mut tiers {
            random.shuffle(tier);
        }
    }
    let conclusion = libtest_mimic::run(&arguments, tiers.into_iter().flatten().collect());
    IDLE.lock().unwrap().clear();
    GUEST.lock().unwrap().take();
    if skip && !arguments.list {
        println!(
            "Skipped the {skipped} tests on real nodes (nodes::* and vm::*), which need root. Under CI they fail instead."
        );
    }
    Ok(conclusion.exit_code())
}
