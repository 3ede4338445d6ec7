//! A registry's accounts and directories, made by the nodes' own systemd-sysusers and systemd-tmpfiles.

use anyhow::Result;
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use nodevouch_api::{PurgeStatus, Reason};
use nodevouch_lab::{Nodes, Statuses, node::Node, shell::Run};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{Test, support::*};

pub const ALL: [(&str, Test<Nodes>); 5] = tests![
    installing_a_registry_again_changes_nothing,
    each_fault_of_an_account_is_named_and_left_alone,
    an_acl_on_a_secret_is_wrong_ownership,
    a_unit_or_a_pod_that_uses_the_registrys_accounts_or_prefix_is_named,
    a_citizens_number_is_reclaimed_only_after_its_quarantine_and_purge,
];

/// Installs a registry on a node as docs/reference/identityregistry.md says to. Leaves it in `/root/registry.json`.
pub fn install(node: &Node, registry: &Value) -> Result<()> {
    node.install_binary()?;
    let script = "cat > /root/registry.json; f='-f /root/registry.json'
        nodevouch preflight $f --phase install
        nodevouch sysusers $f | install -D -m 644 /dev/stdin /etc/sysusers.d/acme.conf
        nodevouch tmpfiles $f | install -D -m 644 /dev/stdin /etc/tmpfiles.d/acme.conf
        systemd-sysusers acme.conf
        test -z \"$(systemd-tmpfiles --create acme.conf 2>&1)\"
        nodevouch preflight $f --phase installed";
    node.command(script)?.feed(registry.to_string().as_bytes()).map(drop)
}

/// A description with every character that the sysusers format treats specially.
const DESCRIPTION: &str = r#"Mail "it's" 100% %H \n \ $HOME #1 dæmon"#;

/// Declares the example registry, with secrets and [`DESCRIPTION`], and installs it on both nodes. Gives its manifest.
fn install_example(lab: &Nodes, statuses: &Statuses) -> Result<Value> {
    let mut registry = example_registry()?;
    registry["spec"]["daemons"][1]["description"] = json!(DESCRIPTION);
    registry["spec"]["daemons"][0]["secrets"] = json!(true);
    lab.cluster.apply(&registry)?;
    statuses.until(REGISTRY_KEY, "False/AccountMissing")?;
    lab.all().try_for_each(|node| install(&node, &registry))?;
    statuses.until(REGISTRY_KEY, "True")?;
    Ok(registry)
}

/// A node's accounts, and the owners and modes of the registry's directories.
fn accounts_and_directories(node: &Node) -> Result<String> {
    node.run("cat /etc/passwd /etc/group /etc/sysusers.d/acme.conf; stat -c '%n %u %g %a' /etc/acme/* /var/lib/acme/*")
}

fn installing_a_registry_again_changes_nothing(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    let registry = install_example(lab, statuses)?;
    let installed = accounts_and_directories(&node)?;
    install(&node, &registry)?;
    assert_eq!(accounts_and_directories(&node)?, installed);
    assert_eq!(node.run("getent passwd 501 | cut -d : -f 5")?, DESCRIPTION);
    statuses.until(REGISTRY_KEY, "True").map(drop)
}

fn each_fault_of_an_account_is_named_and_left_alone(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    install_example(lab, statuses)?;

    let squat = |id| format!("useradd --non-unique --uid {id} --no-user-group squatter");
    let record = r#"mkdir -p /etc/userdb; echo '{"userName": "hidden", "uid": 600}' > /etc/userdb/hidden.user"#;
    let source = |source| format!("cp /etc/nsswitch.conf /root; sed -i '/^passwd:/s/$/ {source}/' /etc/nsswitch.conf");
    let restore = "cp /root/nsswitch.conf /etc; rm -rf /etc/userdb /usr/lib/passwd";
    for (fault, ready, says, mend) in [
        (&*squat(501), "False/NumberTaken", "user squatter holds 501, which belongs to acme-maild", "userdel squatter"),
        (
            "usermod --uid 999 --non-unique acme-cache",
            "False/NameTaken",
            "user acme-cache has 999, and the registry says 600",
            "usermod --uid 600 acme-cache",
        ),
        (
            "gpasswd --delete acme-maild acme-tls",
            "False/MembershipMissing",
            "acme-maild is not in group acme-tls",
            "systemd-sysusers acme.conf",
        ),
        (
            "gpasswd --add nobody acme-tls",
            "False/UnlistedMember",
            "nobody is in group acme-tls",
            "gpasswd --delete nobody acme-tls",
        ),
        (
            "usermod --shell /bin/sh acme-maild",
            "False/LoginShell",
            "user acme-maild has the login shell",
            "usermod --shell /sbin/nologin acme-maild",
        ),
        (
            &squat(502),
            "False/TombstoneInUse",
            "user squatter (502) uses 502, the tombstoned number of acme-oldd",
            "userdel squatter",
        ),
        (
            "echo 'm acme-cache acme-tls' >> /etc/sysusers.d/acme.conf",
            "False/FragmentDiffers",
            "`m acme-cache acme-tls`",
            "sed -i '$d' /etc/sysusers.d/acme.conf",
        ),
        (
            "chown acme-maild /etc/acme/maild",
            "False/WrongOwnership",
            "/etc/acme/maild is 501:0",
            "chown root /etc/acme/maild",
        ),
        (
            "install -m 660 -g acme-tls /dev/null /etc/acme/key",
            "False/WrongOwnership",
            "/etc/acme/key is 0:510",
            "chmod 640 /etc/acme/key",
        ),
        (
            "ln -s /var/lib/acme/maild /etc/acme/maild/more",
            "False/WrongOwnership",
            "/var/lib/acme/maild is 501:501",
            "rm /etc/acme/maild/more",
        ),
        (&format!("{record}; {}", source("systemd")), "False/NumberTaken", "user hidden holds 600", restore),
        (
            &format!("echo vendor:x:500:500::/: > /usr/lib/passwd; {}", source("altfiles")),
            "False/NumberTaken",
            "user vendor holds 500",
            restore,
        ),
        (&source("sss"), "Unknown/AccountUnresolved", "nsswitch.conf lists sss", restore),
    ] {
        node.run(&format!("{fault}; systemd-tmpfiles --create acme.conf"))?;
        let broken = accounts_and_directories(&node)?;
        let seen = blames(statuses, REGISTRY_KEY, ready, "n1")?;
        // The command may make several changes, so the first message need not be the last.
        statuses
            .wait(REGISTRY_KEY, |seen| status(seen).problems.iter().any(|problem| problem.message.contains(says)))?;
        assert_never_true(statuses, REGISTRY_KEY, seen.at);
        assert_eq!(accounts_and_directories(&node)?, broken);
        node.run(mend)?;
        statuses.until(REGISTRY_KEY, "True")?;
    }
    Ok(())
}

fn a_unit_or_a_pod_that_uses_the_registrys_accounts_or_prefix_is_named(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    install_example(lab, statuses)?;
    let sleeper = |lines: &str| format!("ExecStart=/bin/sleep inf\n{lines}");
    super::start(
        lab,
        &[
            ("acme-maild", &sleeper("User=acme-maild\nSupplementaryGroups=acme-tls adm")),
            ("acme-tool", &sleeper("User=nobody")),
        ],
    )?;
    let mut pod = super::transitions::pod("squatter", "n2");
    pod["spec"]["securityContext"] = json!({"runAsUser": 501});
    lab.cluster.apply(pod)?;
    let says = |node: &str, words: &str| {
        let has = |problem: &nodevouch_api::Problem| problem.node == node && problem.message.contains(words);
        statuses.wait(REGISTRY_KEY, |seen| status(seen).problems.iter().any(has))
    };
    let seen = says("n2", "pod nodevouch-system/squatter runs as user acme-maild (501)")?;
    assert_eq!((seen.ready(), status(&seen).problems.len()), ("False/AccountMisused".into(), 1));

    let strays = [
        ("acme-backup", sleeper("")),
        ("foreign", sleeper("User=acme-cache")),
        ("acme-noded", sleeper("User=acme-noded\nSupplementaryGroups=acme-tls")),
    ];
    super::start(lab, &strays.each_ref().map(|(name, lines)| (*name, &**lines)))?;
    says("n1", "(and 2 more)")?;
    let said = refusal(node.run("nodevouch check -f /root/registry.json"));
    assert!(said.contains("(and 2 more)"), "{said}");
    node.run("systemctl stop foreign acme-noded")?;
    says("n1", "acme-backup.service has the registry's prefix and no row, and runs as root").map(drop)
}

fn an_acl_on_a_secret_is_wrong_ownership(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    install_example(lab, statuses)?;
    node.run("install -m 640 -g acme-tls /dev/null /etc/acme/key")?;
    // user::rw-, user:600:r--, group::r--, mask::r--, other::---
    let acl = [(1u16, 6u16, u32::MAX), (2, 4, 600), (4, 4, u32::MAX), (16, 4, u32::MAX), (32, 0, u32::MAX)];
    let acl = acl
        .map(|(tag, rights, id)| [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat())
        .concat();
    rustix::fs::setxattr(
        node.path("/etc/acme/key")?,
        "system.posix_acl_access",
        &[&[2, 0, 0, 0], &acl[..]].concat(),
        rustix::fs::XattrFlags::empty(),
    )?;
    assert!(
        status(&blames(statuses, REGISTRY_KEY, "False/WrongOwnership", "n1")?).problems[0]
            .message
            .contains("has an ACL")
    );
    Ok(())
}

fn a_citizens_number_is_reclaimed_only_after_its_quarantine_and_purge(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let today = Timestamp::now().to_zoned(TimeZone::UTC).date();
    let n2 = lab.node(2);
    let citizen = |name: &str, id: u32, days: i32| json!({"name": name, "id": id, "description": "Job", "retired": (today - days.days()).to_string()});
    let spec = json!({
        "prefix": "acme", "citizens": [citizen("acme-cache", 600, 30), citizen("acme-early", 601, 29)],
        "nodeSelector": {"matchLabels": {"kubernetes.io/hostname": "n1"}}, "maxUnverified": 1, "purge": ["acme-cache", "acme-early"],
    });
    let registry = object("IdentityRegistry", "acme", spec);
    let purge = |name: &str, reason: Reason, says: &str| -> Result<PurgeStatus> {
        let find = |seen: &_| status(seen).details.purge.into_iter().find(|purge| purge.name == name);
        let seen = statuses.wait(REGISTRY_KEY, |seen| {
            find(seen).is_some_and(|purge| purge.reason == reason && purge.message.contains(says))
        })?;
        Ok(find(&seen).unwrap())
    };
    let reclaimed = |index: usize, token: &str| {
        let mut registry = registry.clone();
        registry["spec"]["citizens"][index]["reclaimed"] = json!({"date": today.to_string(), "verifier": token});
        registry
    };
    n2.run(
        "useradd --uid 600 acme-cache; mkdir -p /var/lib/acme/cache '/srv/a b/c'; install -g 600 /dev/null '/srv/a b/c/left'
        install -o 600 /dev/null /var/lib/containerd/an-images-own
        printf '[Service]\\nUser=600\\n' > /etc/systemd/system/job.service
        systemd-run --unit stray setpriv --reuid 600 sleep inf",
    )?;
    lab.cluster.apply(&registry)?;
    for (says, cure) in [
        ("on n2: user acme-cache (600)", "userdel --force acme-cache"),
        ("on n2: /var/lib/acme/cache is left", "rm -r /var/lib/acme"),
        ("on n2: /etc/systemd/system/job.service uses", "rm /etc/systemd/system/job.service"),
        ("runs with the id 600", "systemctl stop stray"),
    ] {
        assert_eq!(purge("acme-cache", Reason::PurgeLeftover, says)?.token, None);
        n2.run(cure)?;
    }
    purge("acme-cache", Reason::PurgeLeftover, "on n2: /srv/a b/c/left belongs to 600")?;
    assert!(refusal(lab.cluster.apply(reclaimed(0, "purge-0"))).contains("/srv/a b/c/left"));
    n2.run("rm -r '/srv/a b'")?;
    let [token, early] = [purge("acme-cache", Reason::Purged, "")?, purge("acme-early", Reason::Purged, "")?]
        .map(|purge| purge.token.unwrap());
    assert!(refusal(lab.cluster.apply(reclaimed(1, &early))).contains("QuarantineNotOver"));
    assert!(refusal(lab.cluster.apply(reclaimed(0, &early))).contains("not the token"));

    let reporter = n2.reporter()?;
    reporter.signal(Signal::STOP)?;
    purge("acme-cache", Reason::ReporterSilent, "on n2")?;
    assert!(refusal(lab.cluster.apply(reclaimed(0, &token))).contains("is Unknown"));
    reporter.signal(Signal::CONT)?;
    purge("acme-cache", Reason::Purged, "")?;
    let mut reused = reclaimed(0, &token);
    lab.cluster.apply(&reused)?;
    statuses.wait(REGISTRY_KEY, |seen| seen.object["status"]["next"]["citizen"] == 600)?;
    reused["spec"]["citizens"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "acme-next", "id": 600, "description": "Next"}));
    lab.cluster.apply(&reused)?;
    // The harness does not restore containerd's directory.
    n2.run("rm /var/lib/containerd/an-images-own").map(drop)
}
