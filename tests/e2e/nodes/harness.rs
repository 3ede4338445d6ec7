//! The lab's own features that need real nodes: `cargo lab on`, and restoring a lab between tests.

use std::fs;

use anyhow::Result;
use nodevouch_lab::{Nodes, Statuses, shell::Run};
use serde_json::json;

use super::{examples, transitions::Service};
use crate::{Test, people::*, restore::Restore};

pub const ALL: [(&str, Test<Nodes>); 2] =
    tests![on_runs_a_command_in_the_named_lab_or_the_only_one, restoring_a_lab_removes_what_a_test_has_left];

fn on_runs_a_command_in_the_named_lab_or_the_only_one(lab: &Nodes, _: &Statuses) -> Result<()> {
    let scratch = crate::lab::scratch()?;
    let cargo_lab = |words: &str| crate::lab::lab(scratch.path(), words).read();
    // Each of this lab's nodes stands in for the n1 of a different kept lab.
    let keep = |suffix: &str, node: &str| -> Result<u64> {
        let directory = crate::lab::empty_kept_lab(scratch.path(), suffix)?;
        Ok(fs::copy(lab.cluster.state.path(format!("{node}-init.pid")), directory.join("n1-init.pid"))?)
    };
    keep("a", "n1")?;
    assert_eq!(cargo_lab("on n1 uname --nodename")?, "n1");
    keep("b", "n2")?;
    assert_eq!(cargo_lab("on --lab nodevouch-lab-a n1 uname --nodename")?, "n1");
    assert_eq!(cargo_lab("on --lab nodevouch-lab-b n1 uname --nodename")?, "n2");
    Ok(())
}

fn restoring_a_lab_removes_what_a_test_has_left(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let n1 = lab.node(1);
    let host = || {
        n1.run(
            "cat /etc/passwd /etc/hosts /etc/issue; stat -c %a /etc/ssh; ls /etc/systemd/system
            ls /run/left /var/lib/nodevouch/executor/private/journal.jsonl 2> /dev/null || true
            systemctl is-active ssh lab-left || true",
        )
    };
    let objects = || {
        cluster.run("get nodes,clusterrolebindings,daemonidentities,proposals --output jsonpath={..labels}{..taints}{..metadata.name}")
    };
    let baseline = lab.record_baseline()?;
    let before = [host()?, objects()?];

    let people = People::of(cluster)?;
    Service::start(lab, statuses, "lab-left", "")?;
    cluster.apply(policy(json!({"maxTier": "Runtime"})))?;
    people.proposer.nodevouch("propose set-override lab-left --desired leave-alone --node n1 --soak 0s --wait")?;
    n1.run("useradd left; echo >> /etc/hosts; rm /etc/issue; chmod 700 /etc/ssh; touch /run/left; systemctl stop ssh")?;
    fs::write(cluster.state.path("left.key"), "")?;
    cluster.run("label node n1 left=behind")?;
    cluster.run("taint node n2 left=behind:PreferNoSchedule")?;

    lab.restore(&baseline)?;
    assert_eq!([host()?, objects()?], before);
    assert!(!cluster.state.path("left.key").exists());
    examples(lab, statuses)
}
