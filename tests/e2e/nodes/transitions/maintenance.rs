//! Stops whose approval also covers the start.

use super::*;

pub const ALL: [(&str, Test<Nodes>); 2] = tests![
    one_approval_covers_a_stop_its_lift_by_the_holder_and_the_start,
    a_daemon_is_started_when_its_stop_ends_and_not_after_a_later_stop_by_hand,
];

fn one_approval_covers_a_stop_its_lift_by_the_holder_and_the_start(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let People { proposer, approver, admin, .. } = People::of(&lab.cluster)?;
    let service = Service::start(lab, statuses, "lab-serviced", "")?;
    let shown = proposer.nodevouch("propose stop lab-serviced --until 2h --node n1 --name work --soak 0s")?;
    assert!(shown.contains("and then started again"), "{shown}");
    approver.nodevouch("approve work --yes")?;
    phase(&lab.cluster, "work", "Succeeded")?;
    assert!(admin.nodevouch("propose lift-override lab-serviced --dry-run")?.contains("AskFirst"));
    assert_eq!([service.count("stop")?, service.count("start")?], [[1, 0], [0, 0]]);
    proposer.nodevouch("propose lift-override lab-serviced --wait")?;
    eventually(|| lab.cluster.get("proposal start-after-work-1"))?;
    phase(&lab.cluster, "start-after-work-1", "Succeeded/Proven")?;
    assert_eq!(service.count("start")?, [1, 0]);
    holds!(lab.cluster.run("get transitionapprovals --output name")?.lines().count() == 1)
}

fn a_daemon_is_started_when_its_stop_ends_and_not_after_a_later_stop_by_hand(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let People { proposer, approver, .. } = People::of(&lab.cluster)?;
    let service = Service::start(lab, statuses, "lab-serviced", "")?;
    proposer.nodevouch("propose stop lab-serviced --until 30s --name work --soak 0s")?;
    approver.nodevouch("approve work --yes")?;
    phase(&lab.cluster, "work", "Succeeded")?;
    // The daemon on n2 is started by hand before the time is up, so the operator has no start to make there.
    lab.node(2).run("systemctl start lab-serviced")?;
    assert_eq!(service.count("start")?, [0, 1]);
    eventually(|| lab.cluster.get("proposal start-after-work-1"))?;
    phase(&lab.cluster, "start-after-work-1", "Succeeded/Proven")?;
    service.verified(statuses)?;
    lab.all().try_for_each(|node| node.run("systemctl stop lab-serviced").map(drop))?;
    for node in ["n1", "n2"] {
        assert_eq!(service.shows(node, |unit| unit.state.is_down())?.start_approved_with, None);
    }
    holds!(service.count("start")? == [1, 1])
}
