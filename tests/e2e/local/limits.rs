//! More declarations than a NodeReport can hold.

use std::time::Instant;

use anyhow::Result;
use nodevouch_api::MAX_CHECKS_PER_KIND;
use nodevouch_lab::{LOCAL_NODE, Local, Statuses, shell::Run};
use serde_json::{Value, json};

use super::gated;
use crate::{Test, support::*};

pub const ALL: [(&str, Test<Local>); 2] = tests![
    one_identity_too_many_is_refused_though_its_name_sorts_first,
    an_identity_that_would_make_the_report_too_large_is_refused,
];

/// Declares `sshd`, `count` identities with these fields, and one more. Checks that the last is refused for `reason`.
fn the_newcomer_is_refused(lab: &Local, statuses: &Statuses, count: usize, fields: Value, reason: &str) -> Result<()> {
    let cluster = &lab.cluster;
    let filler =
        |name: &str| identity(name, merged(json!({"init": "None", "pidFile": "/none", "uid": 0}), fields.clone()));
    gated(lab, statuses, "sshd")?;
    let began = Instant::now();
    let fillers = list((1..=count).map(|number| filler(&format!("filler-{number}"))));
    cluster.kubectl("create --filename -").feed(fillers.to_string().as_bytes())?;
    statuses.until(&identity_key(&format!("filler-{count}")), "False/PidFileMissing")?;
    cluster.apply(filler("a-newcomer"))?;
    statuses.until(&identity_key("a-newcomer"), &format!("Unknown/{reason}"))?;
    await_renewals(cluster, LOCAL_NODE, 1)?;
    assert!(readies(statuses, &identity_key("sshd"), began).iter().all(|ready| !ready.contains(reason)));
    await_gate(cluster, LOCAL_NODE, "True/Verified")?;
    cluster.run("delete daemonidentity filler-1")?;
    statuses.until(&identity_key("a-newcomer"), "False/PidFileMissing").map(drop)
}

fn one_identity_too_many_is_refused_though_its_name_sorts_first(lab: &Local, statuses: &Statuses) -> Result<()> {
    the_newcomer_is_refused(lab, statuses, MAX_CHECKS_PER_KIND - 1, json!({}), "TooManyDeclarations")
}

/// Each identity takes a little over 8 kB, so there is room for 86.
fn an_identity_that_would_make_the_report_too_large_is_refused(lab: &Local, statuses: &Statuses) -> Result<()> {
    let children: Vec<_> = (0..8).map(|child| json!({"executable": format!("/{child}{}", "x".repeat(1000))})).collect();
    the_newcomer_is_refused(lab, statuses, 86, json!({"children": children}), "ReportTooLarge")
}
