//! The end-to-end tests. They mostly wait, so three run at a time, each on a lab that the next test of its tier takes over.
#![allow(clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking")]

/// Lists test functions with their names.
macro_rules! tests {
    ($($test:ident),+ $(,)?) => {
        [$((concat!(module_path!(), "::", stringify!($test)), $test as $crate::Test<_>)),+]
    };
}

/// `ensure!` as a value, for what is tried until it holds.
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
mod nodes;
mod people;
mod speaker;
mod support;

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
use nodevouch_lab::{Cluster, Local, Nodes, Statuses, build, is_root, package, shell::Run, target_directory};

const PROGRAM: &str = env!("CARGO_BIN_EXE_nodevouch-lab");

type Test<L> = fn(&L, &Statuses) -> Result<()>;

trait Tier: Sized + Send + 'static {
    fn start() -> Result<Self>;
    fn cluster(&self) -> &Cluster;
}

/// With the features that the tests were built with, which usually leaves nothing to do.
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
        Nodes::start(Path::new(PROGRAM), 2, image()?)
    }

    fn cluster(&self) -> &Cluster {
        &self.cluster
    }
}

/// How many tests run at a time, unless `--test-threads` says.
const LANES: usize = 3;
/// The labs that are up and not in use.
static IDLE: Mutex<Vec<Box<dyn Any + Send>>> = Mutex::new(Vec::new());
/// Held while a lab starts, which may fetch and build what the next one needs too.
static STARTING: Mutex<()> = Mutex::new(());

/// A test starts with no declarations. One that fails may have broken its lab, so the next gets a new one.
fn run<L: Tier>(name: &str, test: Test<L>) -> Result<()> {
    let idle = {
        let mut idle = IDLE.lock().unwrap();
        idle.retain(|lab| lab.is::<L>());
        idle.pop().and_then(|lab| lab.downcast::<L>().ok())
    };
    let lab = idle.map_or_else(|| STARTING.lock().map(|_held| L::start().map(Box::new)).unwrap(), Ok)?;
    let (began, statuses) = (Instant::now(), Statuses::watch(lab.cluster())?);
    let checked = catch_unwind(AssertUnwindSafe(|| {
        test(&lab, &statuses)?;
        statuses.all().iter().for_each(support::assert_coherent);
        lab.cluster().run(&format!(
            "annotate identityregistries --all --overwrite {}=true",
            nodevouch_api::ALLOW_DELETE_ANNOTATION
        ))?;
        let transitions = ["transitionproposals", "transitionapprovals", "transitionpolicies"];
        let mut kinds = transitions.into_iter().chain(nodevouch_lab::DECLARATIONS);
        kinds.try_for_each(|kind| {
            lab.cluster().run(&format!("delete --raw /apis/nodevouch.dev/v1alpha1/{kind}")).map(drop)
        })
    }));
    if let Err(error) = checked.unwrap_or_else(|_| Err(anyhow!("an assertion failed"))) {
        let history =
            statuses.all().into_iter().map(|seen| format!("{:9.3?} {} {}\n", seen.at - began, seen.key, seen.ready()));
        let logs = target_directory().join("lab-logs").join(name.replace("::", "-"));
        support::save_logs(lab.cluster(), &logs, &history.collect::<String>())?;
        return Err(error).with_context(|| format!("the logs are in {}", logs.display()));
    }
    eprintln!("{name} took {:.0} s", began.elapsed().as_secs_f64());
    IDLE.lock().unwrap().push(lab);
    Ok(())
}

fn trial(name: &'static str, test: impl FnOnce(&str) -> Result<()> + Send + 'static) -> Trial {
    let name = name.trim_start_matches("e2e::");
    Trial::test(name, move || test(name).map_err(|error| format!("{error:#}").into()))
}

fn main() -> ExitCode {
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert(LANES);
    let skip = !is_root() && std::env::var_os("CI").is_none_or(|value| value.is_empty() || value == "false");
    let mut trials: Vec<_> =
        local::all().into_iter().map(|(name, test)| trial(name, move |name| run(name, test))).collect();
    trials.extend(lab::ALL.map(|(name, test)| {
        trial(name, move |_| {
            IDLE.lock().unwrap().clear();
            STARTING.lock().map(|_held| build_debug_binary()).unwrap()?;
            test()
        })
    }));
    let on_nodes = nodes::all();
    let skipped = on_nodes.len();
    trials.extend(
        on_nodes.into_iter().map(|(name, test)| trial(name, move |name| run(name, test)).with_ignored_flag(skip)),
    );
    let (name, test) = nodes::upgrade::TEST;
    trials.push(trial(name, move |name| run(name, test)).with_ignored_flag(skip || !build::is_long()));
    let conclusion = libtest_mimic::run(&arguments, trials);
    IDLE.lock().unwrap().clear();
    if skip && !arguments.list {
        println!("Skipped the {skipped} tests on real nodes (nodes::*), which need root. Under CI they fail instead.");
    }
    conclusion.exit_code()
}
