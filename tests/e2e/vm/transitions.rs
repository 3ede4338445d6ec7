//! Transitions under AppArmor and cgroup v2.

use nodevouch_api::{Phase, ProposalStatus};
use serde::Deserialize;

use super::*;
use crate::people::*;

pub const ALL: [(&str, Test<Vm>); 2] = tests![
    containerd_and_the_kubelet_are_restarted_and_proven,
    a_change_is_applied_and_one_that_breaks_the_daemon_is_undone,
];

/// Has a proposal with these fields made and approved, and waits until it ends. Gives its status.
pub(super) fn carry_out(lab: &Vm, name: &str, daemon: &str, changes: Value) -> Result<ProposalStatus> {
    let people = People::of(&lab.cluster)?;
    let rollout = json!({"rollout": {"soak": "1s", "timeout": "2m"}});
    eventually(|| people.admin.apply(proposal(name, daemon, merged(rollout.clone(), changes.clone()))))?;
    within(BOOT_PATIENCE, || {
        let status = ProposalStatus::deserialize(&lab.cluster.get(&format!("transitionproposal {name}"))?["status"])?;
        if status.phase == Phase::AwaitingApproval {
            people.approver.nodevouch(&format!("approve {name} --yes"))?;
        }
        holds!(status.phase.is_final(), "{status:#?}").map(|()| status)
    })
}

/// Like [`carry_out`], for a proposal that must succeed.
pub(super) fn prove(lab: &Vm, name: &str, daemon: &str, changes: Value) -> Result<()> {
    let status = carry_out(lab, name, daemon, changes)?;
    holds!(status.phase == Phase::Succeeded, "{status:#?}")
}

fn containerd_and_the_kubelet_are_restarted_and_proven(lab: &Vm, statuses: &Statuses) -> Result<()> {
    for unit in ["containerd", "kubelet"] {
        let main_pid = || lab.run(&format!("systemctl show --value --property MainPID {unit}"));
        let before = main_pid()?;
        lab.cluster.apply(identity(unit, json!({"unit": unit, "user": "root", "sensitivity": ["Routine"]})))?;
        statuses.until(&identity_key(unit), "True")?;
        prove(lab, unit, unit, json!({}))?;
        assert_ne!(main_pid()?, before);
    }
    Ok(())
}

fn a_change_is_applied_and_one_that_breaks_the_daemon_is_undone(lab: &Vm, statuses: &Statuses) -> Result<()> {
    sleeper(lab, statuses, "lab-needy", "ExecStartPre=/usr/bin/test -w /etc")?;
    lab.cluster.apply(policy(json!({"maxTier": "Tested"})))?;
    prove(lab, "nice", "lab-needy", json!({"action": "ApplyChange", "change": {"Nice": 3}}))?;
    let broken =
        carry_out(lab, "strict", "lab-needy", json!({"action": "ApplyChange", "change": {"ProtectSystem": "strict"}}))?;
    assert!(format!("{broken:?}").contains("Undone"), "{broken:#?}");
    assert_eq!(lab.run("systemctl show --property Nice,ProtectSystem lab-needy")?, "Nice=3\nProtectSystem=no");
    both(statuses, "lab-needy", "True").map(drop)
}
