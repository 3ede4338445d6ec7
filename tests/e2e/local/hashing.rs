//! Hashing a large executable.

use std::process::Command;

use anyhow::Result;
use nodevouch_lab::{LOCAL_NODE, Local, StandIn, Statuses, shell::Run, state::Process};
use rustix::process::Signal;
use serde_json::json;

use super::proven;
use crate::{Test, support::*};

pub const ALL: [(&str, Test<Local>); 2] = tests![
    a_large_executable_is_hashed_only_once_across_edits_and_restarts,
    hashing_a_huge_executable_delays_no_other_verdict,
];

fn megabytes_read_by_reporter(lab: &Local) -> Result<u64> {
    let reporter = procfs::process::Process::new(lab.cluster.state.process("reporter")?.pid)?;
    Ok(reporter.io()?.rchar / 1_000_000)
}

/// Starts and declares a daemon whose executable is padded to `size`.
fn padded<'a>(lab: &'a Local, name: &str, size: &str) -> Result<(StandIn<'a>, Process)> {
    let daemon = lab.stand_in(name)?;
    Command::new("truncate").args(["--size", size]).arg(daemon.executable()).read()?;
    let process = daemon.start()?;
    lab.cluster.apply(daemon.manifest()?)?;
    Ok((daemon, process))
}

/// Sets the digests that a receipt allows.
fn pin(lab: &Local, name: &str, digests: &[&str]) -> Result<String> {
    let patch = json!({"spec": {"executable": {"sha256": digests}}});
    lab.cluster.run(&format!("patch {} --type merge --patch {patch}", receipt_key(name)))
}

fn a_large_executable_is_hashed_only_once_across_edits_and_restarts(lab: &Local, statuses: &Statuses) -> Result<()> {
    let key = receipt_key("large");
    let before = megabytes_read_by_reporter(lab)?;
    let (large, process) = padded(lab, "large", "200MB")?;
    let sum = Command::new("sha256sum").arg(large.executable()).read()?;
    let wrong = "0".repeat(64);
    pin(lab, "large", &[&wrong])?;
    assert!(status(&statuses.until(&key, "False/WrongDigest")?).problems[0].message.contains(&sum[..64]));
    pin(lab, "large", &[&wrong, &sum[..64]])?;
    statuses.until(&key, "True")?;
    process.end(Signal::KILL)?;
    statuses.until(&key, "False")?;
    large.start()?;
    assert_eq!(status(&statuses.until(&key, "True")?).details.versions[0].sha256.as_deref(), Some(&sum[..64]));
    await_renewals(&lab.cluster, LOCAL_NODE, 1)?;
    assert!((200..220).contains(&(megabytes_read_by_reporter(lab)? - before)));
    Ok(())
}

fn hashing_a_huge_executable_delays_no_other_verdict(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (_, bystander) = proven(lab, statuses, "bystander")?;
    let before = megabytes_read_by_reporter(lab)?;
    // Hashing this takes seconds, so the bystander is sure to die meanwhile.
    padded(lab, "huge", "4G")?;
    pin(lab, "huge", &[&"0".repeat(64)])?;
    statuses.until(&receipt_key("huge"), "Unknown/Hashing")?;
    bystander.signal(Signal::KILL)?;
    statuses.until(&identity_key("bystander"), "False")?;
    assert!(megabytes_read_by_reporter(lab)? - before < 4000, "the verdict waited for the hash");
    Ok(())
}
