//! A registry's accounts and directories, put on the nodes by their executors.

use anyhow::Result;
use nodevouch_lab::{Nodes, Statuses};

use super::*;

pub const ALL: [(&str, Test<Nodes>); 2] =
    tests![an_ordinary_proposer_may_not_provision, a_node_is_provisioned_once_and_only_when_it_has_no_conflict];

/// Declares the example registry, which no node has installed, and a policy that allows provisioning.
fn declare_registry(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    lab.cluster.apply(list([example_registry()?, policy(json!({"maxTier": "Tested"}))]))?;
    statuses.until(REGISTRY_KEY, "False/AccountMissing").map(drop)
}

fn an_ordinary_proposer_may_not_provision(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    declare_registry(lab, statuses)?;
    assert!(refusal(people.proposer.nodevouch("propose provision acme")).contains("NoCapability"));
    Ok(())
}

fn a_node_is_provisioned_once_and_only_when_it_has_no_conflict(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let n2 = lab.node(2);
    let state = |node: u8| {
        let places =
            "/etc/passwd /etc/group /etc/sysusers.d /etc/tmpfiles.d /etc/acme /var/lib/acme /run/acme /usr/share/acme";
        lab.node(node).run(&format!("find {places} -printf '%p %i %C@ %U %G %m\\n' 2> /dev/null | sort"))
    };
    let provision = |name: &str, node_flag: &str, end: &str| {
        let shown = people.admin.nodevouch(&format!("propose provision acme --name {name} {node_flag} --soak 1s"))?;
        assert!(shown.contains("NonReversible"), "{shown}");
        people.approver.nodevouch(&format!("approve {name} --yes"))?;
        phase(cluster, name, end)
    };

    declare_registry(lab, statuses)?;

    provision("first", "--node n1", "Succeeded/Proven")?;
    let first = state(1)?;
    let read_only = "mount --bind /usr/share /usr/share; mount -o remount,bind,ro /usr/share";
    for (name, fault, end, says, mend) in [
        ("taken", "useradd --uid 501 --no-user-group squatter", "Conflict", "squatter holds 501", "userdel squatter"),
        (
            "foreign",
            "mkdir -p /etc/tmpfiles.d; echo 'd /srv/x' > /etc/tmpfiles.d/acme.conf",
            "Conflict",
            "would be lost",
            "rm /etc/tmpfiles.d/acme.conf",
        ),
        ("owned", "install -d -o nobody /var/lib/acme", "Conflict", "WrongOwnership", "rmdir /var/lib/acme"),
        ("sealed", read_only, "Unsupported", "/usr/share/acme is read-only", "umount /usr/share"),
    ] {
        n2.run(fault)?;
        let before = state(2)?;
        let ended = provision(name, "--node n2", &format!("Failed/{end}"))?;
        assert!(ended.message.contains(says), "{ended:?}");
        assert_eq!(state(2)?, before);
        n2.run(mend)?;
    }
    provision("whole", "", "Succeeded/Proven")?;
    statuses.until(REGISTRY_KEY, "True")?;
    assert_eq!(first, state(1)?);
    assert_eq!(
        n2.run("id acme-maild; stat -c '%u %g %a' /var/lib/acme/maild")?,
        "uid=501(acme-maild) gid=501(acme-maild) groups=501(acme-maild),510(acme-tls)\n501 501 750"
    );
    Ok(())
}
