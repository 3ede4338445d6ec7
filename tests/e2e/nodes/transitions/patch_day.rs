//! Restarts of all that is stale.

use nodevouch_lab::shell::{PATIENCE, within};

use super::*;

pub const ALL: [(&str, Test<Nodes>); 4] = tests![
    one_approval_restarts_each_daemon_of_an_upgraded_library_once_and_in_order,
    propose_stale_says_which_daemons_it_leaves_out_and_why,
    a_daemon_that_does_not_start_leaves_the_remaining_daemons_alone,
    restart_when_stale_restarts_for_a_library_and_asks_for_a_unit_file,
];

const LIBRARY: &str = "/usr/local/lib/libshared.so.1";

/// Installs the next version of the library on both nodes, in the way that a package manager does.
fn install_library(lab: &Nodes) -> Result<()> {
    let script = format!(
        "cp /usr/lib/*-linux-gnu/libz.so.1 {LIBRARY}.new; date +%N >> {LIBRARY}.new; mv {LIBRARY}.new {LIBRARY}"
    );
    lab.all().try_for_each(|node| node.run(&script).map(drop))
}

/// Starts a service that has the library loaded. `unit` has the settings of its `[Unit]` section.
fn start_with_library<'a>(lab: &'a Nodes, statuses: &Statuses, name: &'a str, unit: &str) -> Result<Service<'a>> {
    Service::start(lab, statuses, name, &format!("Environment=LD_PRELOAD={LIBRARY}\n[Unit]\n{unit}"))
}

/// Upgrades the library, and waits until these daemons are stale on both nodes.
fn upgrade(lab: &Nodes, statuses: &Statuses, names: &[&str]) -> Result<()> {
    install_library(lab)?;
    let is_stale = |seen: &nodevouch_lab::Seen| {
        seen.ready().starts_with("False/LibraryReplaced") && status(seen).problems.len() == 2
    };
    names.iter().try_for_each(|name| statuses.wait(&identity_key(name), is_stale).map(drop))
}

/// `lab-api` is ordered after `lab-db`, and `lab-worker` restarts with it. All three are stale.
fn three_stale_daemons<'a>(lab: &'a Nodes, statuses: &Statuses) -> Result<[Service<'a>; 3]> {
    install_library(lab)?;
    let db = start_with_library(lab, statuses, "lab-db", "")?;
    let api = start_with_library(lab, statuses, "lab-api", "After=lab-db.service")?;
    let worker = start_with_library(lab, statuses, "lab-worker", "Requires=lab-db.service\nAfter=lab-db.service")?;
    upgrade(lab, statuses, &["lab-api", "lab-db", "lab-worker"])?;
    Ok([api, db, worker])
}

fn one_approval_restarts_each_daemon_of_an_upgraded_library_once_and_in_order(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let People { proposer, approver, .. } = People::of(&lab.cluster)?;
    let [api, db, worker] = three_stale_daemons(lab, statuses)?;
    let before = proposer.nodevouch("inventory")?;
    assert_eq!(before.matches(LIBRARY).count(), 3, "{before}");
    let proposed = proposer.nodevouch("propose restart --stale --name patch-day --drain cordon --soak 1s")?;
    assert!(proposed.contains("patch-day: Restart lab-api, lab-db, lab-worker"), "{proposed}");
    approver.nodevouch("approve patch-day --yes")?;
    phase(&lab.cluster, "patch-day", "Succeeded/Proven")?;

    for service in [&api, &db, &worker] {
        assert_eq!(service.count("start")?, [1, 1], "{}", service.name);
    }
    for node in [1, 2] {
        assert!(db.times(node, "start")? < api.times(node, "stop")?);
    }
    assert_eq!(audit(lab, |line| line["event"] == "NodeStarted" && line["proposal"] == "patch-day")?.len(), 2);
    assert_eq!(
        audit(lab, |line| line["event"] == "ProcessChanged" && line["daemon"] == "lab-worker")?,
        [] as [Value; 0]
    );
    eventually(|| {
        holds!(proposer.nodevouch("inventory")? == "Every declared daemon that is up runs what is on disk.")
    })?;
    assert_eq!(proposer.nodevouch("propose restart --stale")?, "");
    nothing_is_held(&lab.cluster)
}

fn propose_stale_says_which_daemons_it_leaves_out_and_why(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let proposer = People::of(&lab.cluster)?.proposer;
    install_library(lab)?;
    start_with_library(lab, statuses, "lab-core", "")?.declare(json!({"sensitivity": ["Core"]}))?;
    start_with_library(lab, statuses, "lab-fine", "")?;
    start_with_library(lab, statuses, "not-allowed", "")?;
    upgrade(lab, statuses, &["lab-core", "lab-fine", "not-allowed"])?;
    let output = proposer.command("propose restart --stale --name p").output()?;
    let said = String::from_utf8(output.stderr)?;
    assert!(said.contains("Leaves out lab-core: it is a Core daemon"), "{said}");
    assert!(
        said.contains(
            "Leaves out not-allowed: UnitNotAllowed: on n1, not-allowed.service is not in executor.allowedUnits"
        ),
        "{said}"
    );
    assert_eq!(lab.cluster.run("get proposals --output jsonpath={..spec.daemons}")?, r#"["lab-fine"]"#);
    await_reboot_condition(&lab.cluster, "n1", "True/StaleCoreUnit: the Core daemon lab-core is stale").map(drop)
}

fn a_daemon_that_does_not_start_leaves_the_remaining_daemons_alone(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let People { proposer, approver, .. } = People::of(&lab.cluster)?;
    let [api, ..] = three_stale_daemons(lab, statuses)?;
    // lab-db fails to start, because its ExecStartPre cannot write to a directory.
    lab.all().try_for_each(|node| node.run("rm /run/lab-db.log; mkdir /run/lab-db.log").map(drop))?;
    let invocations =
        || lab.all().map(|node| node.run("systemctl show lab-db --value -p InvocationID")).collect::<Result<Vec<_>>>();
    let before = invocations()?;
    proposer.nodevouch("propose restart --stale --name p --soak 1s")?;
    approver.nodevouch("approve p --yes")?;
    let failed = phase(&lab.cluster, "p", "Failed")?;
    let node = &failed.nodes.failed[0].node;
    assert!(failed.message.contains(&format!("on {node}")) && failed.message.contains("lab-db.service"), "{failed:#?}");
    assert_eq!(api.count("stop")?, [0, 0]);
    assert_eq!(invocations()?.iter().zip(&before).filter(|(now, before)| now == before).count(), 1);
    // lab-db is no longer stale on that node, and a retry must not skip it for that.
    let retry = proposer.nodevouch("retry p --output yaml")?;
    assert!(retry.contains(&format!("- {node}")) && !retry.contains("onlyIfStale"), "{retry}");
    lab.all().try_for_each(|node| node.run("rmdir /run/lab-db.log").map(drop))
}

fn restart_when_stale_restarts_for_a_library_and_asks_for_a_unit_file(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    lab.cluster.apply(policy(json!({"maxTier": "Runtime"})))?;
    install_library(lab)?;
    let upgraded = start_with_library(lab, statuses, "lab-upgraded", "")?;
    let edited = Service::start(lab, statuses, "lab-edited", "")?;
    for service in [&upgraded, &edited] {
        service.declare(json!({"restartWhenStale": true}))?;
    }
    lab.node(1).write_unit("lab-edited.service.d/edit.conf", "[Service]\nNice=1\n")?;
    upgrade(lab, statuses, &["lab-upgraded"])?;
    within(4 * PATIENCE, || lab.cluster.run("wait proposal/stale-lab-upgraded-1 --for condition=Ready"))?;
    let asking = phase(&lab.cluster, "stale-lab-edited-1", "AwaitingApproval")?;
    assert_eq!(asking.decision.unwrap().rules[0].rule.to_string(), "ChangedConfiguration");
    assert_eq!([upgraded.count("start")?, edited.count("start")?], [[1, 1], [0, 0]]);
    Ok(())
}
