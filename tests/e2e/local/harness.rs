//! Restoring a lab between tests.

use anyhow::Result;
use nodevouch_lab::{Local, Statuses};

use super::proven;
use crate::{Test, restore::Restore};

pub const ALL: [(&str, Test<Local>); 2] = tests![
    restoring_a_lab_removes_a_tests_daemon_and_declarations,
    a_change_that_cannot_be_undone_fails_the_restore_by_name,
];

fn restoring_a_lab_removes_a_tests_daemon_and_declarations(lab: &Local, statuses: &Statuses) -> Result<()> {
    let baseline = lab.record_baseline()?;
    let (daemon, process) = proven(lab, statuses, "left")?;
    lab.restore(&baseline)?;
    assert!(!process.alive() && !daemon.directory.exists());
    assert_eq!(lab.cluster.run("get daemonidentities,startupreceipts --output name")?, "");
    assert!(!lab.cluster.state.log_tail("reporter").contains("DaemonIdentity/left"));
    Ok(())
}

fn a_change_that_cannot_be_undone_fails_the_restore_by_name(lab: &Local, _: &Statuses) -> Result<()> {
    lab.cluster.run("create configmap precious")?;
    let baseline = lab.record_baseline()?;
    lab.cluster.run("delete configmap precious")?;
    let error = format!("{:#}", lab.restore(&baseline).unwrap_err());
    assert!(error.contains("ConfigMap/precious is missing"), "{error}");
    Ok(())
}
