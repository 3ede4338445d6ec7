//! Signed health and the process that it is about.

use anyhow::Result;
use nodevouch_lab::{LOCAL_NODE, Local, Statuses};
use rustix::process::Signal;
use serde_json::json;

use crate::{
    Test,
    local::proven,
    speaker::{Line, Speaker},
    support::*,
};

pub const ALL: [(&str, Test<Local>); 1] =
    tests![health_does_not_outlive_its_process_and_the_next_one_must_speak_for_itself];

fn health_does_not_outlive_its_process_and_the_next_one_must_speak_for_itself(
    lab: &Local,
    statuses: &Statuses,
) -> Result<()> {
    let key = binding_key("mortal");
    let (daemon, process) = proven(lab, statuses, "mortal")?;
    let mut speaker = Speaker::new("mortal", LOCAL_NODE)?;
    let mut line = Line::open(&lab.health_socket())?;
    lab.cluster.apply(speaker.binding(json!({"maxSilence": "1h"})))?;
    statuses.until(&key, "Unknown/AwaitingHealth")?;
    line.ask(&speaker.active())?;
    statuses.until(&key, "True")?;
    process.end(Signal::KILL)?;
    let voided = statuses.until(&key, "Unknown/HealthVoided")?;
    assert_eq!(line.ask(&speaker.active())?, "admitted");
    await_renewals(&lab.cluster, LOCAL_NODE, 1)?;
    daemon.start()?;
    both(statuses, "mortal", "True")?;
    assert_never_true(statuses, &key, voided.at);
    line.ask(&speaker.active())?;
    statuses.until(&key, "True").map(drop)
}
