//! The example publishers, run as their readers would run them.

use nodevouch_lab::{build, repository, tools::python};
use rustix::process::Signal;

use super::*;

pub const ALL: [(&str, Test<Local>); 2] = tests![
    the_rust_example_is_degraded_while_its_spool_is_missing,
    both_examples_reconnect_after_the_reporter_restarts,
];

fn keygen(lab: &Local, words: &str) -> Result<String> {
    Command::new(&lab.binary).current_dir(&lab.cluster.state.directory).words(words).read()
}

/// Binds and starts the Rust example, and waits until it is Ready. Gives the binding's status key.
fn start_rust_example(lab: &Local, statuses: &Statuses) -> Result<String> {
    let example = fs::read(repository().join("examples/maild/binding.yaml"))?;
    let mut example: Value = serde_yaml::from_slice(&example)?;
    example["spec"]["publicKey"] = keygen(lab, "keygen maild.key")?.into();
    let key = bind(lab, statuses, example)?;
    let mut maild = Command::new(build::debug_binary().with_file_name("examples/maild"));
    lab.cluster.state.spawn("maild-example", maild.words("maild.key maild-state").arg(lab.health_socket()))?;
    statuses.until(&key, "True")?;
    Ok(key)
}

/// Binds and starts the Python example, and waits until it is Ready. Gives the binding's status key.
fn start_python_example(lab: &Local, statuses: &Statuses) -> Result<String> {
    let binding = serde_yaml::from_str(&keygen(lab, "keygen py.key --daemon py --contract py.v1")?)?;
    let key = bind(lab, statuses, binding)?;
    let mut script = Command::new(python()?);
    script.arg(repository().join("examples/health/publisher.py")).words("py.key py py.v1 py-{node}");
    lab.cluster.state.spawn("python-example", script.arg(lab.health_socket()))?;
    statuses.until(&key, "True")?;
    Ok(key)
}

fn the_rust_example_is_degraded_while_its_spool_is_missing(lab: &Local, statuses: &Statuses) -> Result<()> {
    let state = &lab.cluster.state;
    let key = start_rust_example(lab, statuses)?;
    statuses.wait(&key, |seen| seen.object["status"]["grade"] == "DaemonAuthored")?;
    fs::remove_dir(state.path("maild-state/spool"))?;
    statuses.until(&key, "False/HealthDegraded")?;
    fs::create_dir(state.path("maild-state/spool"))?;
    statuses.until(&key, "True").map(drop)
}

fn both_examples_reconnect_after_the_reporter_restarts(lab: &Local, statuses: &Statuses) -> Result<()> {
    let keys = [start_python_example(lab, statuses)?, start_rust_example(lab, statuses)?];
    let all = |ready| keys.iter().try_for_each(|key| statuses.until(key, ready).map(drop));
    restart_reporter(lab, Signal::TERM, || all("Unknown"))?;
    all("True")
}
