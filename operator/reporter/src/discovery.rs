//! Lists a host's services. Each goes through the real verification, so a declaration made from the list will pass.

use std::{collections::BTreeSet, path::Path, time::Duration};

use nodevouch_api::{
    AbsolutePath, Check, DeclaredFile, DiscoveredService, Discovery, FilePattern, IdentityCheckSpec, MAX_CHILDREN,
    MAX_DECLARED_FILES, MAX_DISCOVERED, Outcome, Reason, ReceiptCheckSpec, Scope, Source, UnitName, Verdict, printable,
};
use nodevouch_host::{Host, HostRoot, PrivateSocket, ReadCache, Reader};
use nodevouch_model::{
    facts::{ActiveState, DaemonFacts, Process, Unit},
    known_files, known_programs, known_units,
};
use nodevouch_verify::daemon::Finding;
use serde_json::{from_value, json};
use tokio::{runtime::Handle, task::spawn_blocking};

use crate::daemon::{Daemon, DaemonSpec, Surroundings};

/// The least age of a child that is listed.
const LONG_LIVED: Duration = Duration::from_secs(10);

/// Lists the running services that could be declared. `request` is the id that the answer repeats.
///
/// This opens a [`Host`] of its own on another thread, so that it disturbs none of the reporter's watches and holds up
/// no verdict.
pub async fn discover(host_root: HostRoot, private: PrivateSocket, request: &str) -> Discovery {
    let listed =
        spawn_blocking(move || Handle::current().block_on(list(Host::open(host_root, private).reader()))).await;
    let (daemons, fault) = match listed {
        Ok(Ok(daemons)) => (daemons, None),
        Ok(Err(fault)) => (Vec::new(), Some(fault.message().into())),
        Err(error) => (Vec::new(), Some(printable(&error.to_string(), 512))),
    };
    Discovery { request: printable(request, 64), fault, daemons }
}

async fn list(mut reader: Reader) -> Result<Vec<DiscoveredService>, Outcome> {
    let mut services = reader.services().await?;
    services.extend(idle_sshd(&mut reader).await);
    for name in known_units::FIREWALLS.map(UnitName::qualify) {
        services.extend(reader.unit(&name).await.ok().filter(is_active_firewall).map(|unit| unit.id));
    }
    services.sort();
    services.dedup();
    services.retain(|unit| !known_units::is_session(unit));
    let mut daemons = Vec::new();
    for unit in services.iter().take(MAX_DISCOVERED) {
        daemons.extend(examine(&mut reader, unit).await);
    }
    Ok(daemons)
}

/// Returns the unit of an sshd whose socket is listening. Other services that wait for a connection are not listed,
/// because nothing says which account they will change to.
async fn idle_sshd(reader: &mut Reader) -> Option<String> {
    let facts = reader.daemon(&identity_of(known_units::SSHD)?, &mut ReadCache::default()).await.ok()?;
    facts.supervisor.unit().filter(|unit| unit.listening).map(|unit| unit.id.clone())
}

/// Whether the unit is a firewall that is in force. It need not have a process.
fn is_active_firewall(unit: &Unit) -> bool {
    known_units::is_firewall(&unit.id) && unit.active == ActiveState::Active
}

/// Returns the spec of an identity that declares nothing but its unit.
fn identity_of(unit: &str) -> Option<IdentityCheckSpec> {
    from_value(json!({"name": "found", "objectUid": "", "unit": unit, "probes": []})).ok()
}

/// Returns the executables of the children that the daemon keeps running.
///
/// A shell may run one command after another, so its child must also have run for half as long as the shell has.
async fn long_lived_children(reader: &mut Reader, facts: &DaemonFacts) -> Vec<String> {
    let age = |process: &Process| facts.at.since(process.started);
    let shell = facts.processes.first().filter(|main| known_programs::is_shell(&main.command));
    let least_age = shell.map_or(LONG_LIVED, |shell| LONG_LIVED.max(age(shell) / 2));
    let children =
        reader.supervised(facts).await.unwrap_or_default().into_iter().filter(|child| age(&child.process) >= least_age);
    let paths = children.filter_map(|child| AbsolutePath::try_from(child.executable.to_str()?.to_owned()).ok());
    BTreeSet::from_iter(paths).iter().take(MAX_CHILDREN).map(ToString::to_string).collect()
}

/// Declares `unit` with the account that it has now, and verifies that. `None` if the unit is not worth declaring.
async fn examine(reader: &mut Reader, unit: &str) -> Option<DiscoveredService> {
    let mut identity = identity_of(unit)?;
    let receipt: ReceiptCheckSpec = from_value(json!({"name": "found", "objectUid": "", "daemon": "found"})).ok()?;
    let undeclarable = |problem| DiscoveredService { unit: unit.into(), problem: Some(problem), ..Default::default() };
    let facts = match reader.daemon(&identity, &mut ReadCache::default()).await {
        Ok(facts) if facts.supervisor.unit().is_some_and(Unit::is_short_lived) => return None,
        Ok(facts) => facts,
        Err(fault) => return Some(undeclarable(explain(&fault))),
    };
    let idle = facts.supervisor.unit().filter(|unit| unit.listening && unit.user.name.is_none());
    let process_uid = facts
        .processes
        .first()
        .map(|main| main.uids[0])
        .or(idle.or(facts.supervisor.unit().filter(|unit| is_active_firewall(unit))).map(|_| 0))?;
    identity.user = user_name(&facts, process_uid).and_then(|name| name.try_into().ok());
    identity.uid = identity.user.is_none().then_some(process_uid);
    let user = identity.user.as_ref().map(ToString::to_string);
    let uid = identity.uid;

    let children = long_lived_children(reader, &facts).await;

    let mut daemon = Daemon::new(DaemonSpec { identity, receipts: vec![receipt], accepts_stop: false }.into());
    let mut findings = daemon.verify(reader, &Surroundings::default()).await.findings;
    let receipt_finding = findings.pop()?;
    if let Some(problem) = problem_of(&findings.pop()?) {
        return Some(undeclarable(problem));
    }
    let mut service = DiscoveredService {
        unit: unit.into(),
        user,
        uid,
        children,
        problem: problem_of(&receipt_finding),
        ..Default::default()
    };
    if service.problem.is_none() {
        let running = receipt_finding.evidence.and_then(|evidence| evidence.executable.clone());
        let running = running.or_else(|| idle?.launch()?.program.clone()).unwrap_or_default();
        add_receipt_fields(&mut service, reader, &daemon.spec, &facts, Path::new(&running)).await;
    }
    Some(service)
}

/// Says why a declaration would fail. A daemon that is stale, or does not work right now, is all the more worth
/// declaring.
fn problem_of(finding: &Finding) -> Option<String> {
    let is_problem = |outcome: &&Outcome| {
        let reason = outcome.reason;
        let is_about_liveness = Check::giving(reason).all(|check| check.traits().scope == Scope::Liveness)
            && reason.source() == Source::Check;
        outcome.verdict() != Verdict::Verified && !is_about_liveness && !reason.is_stale() && reason != Reason::Hashing
    };
    finding.outcomes().find(is_problem).map(explain)
}

/// Fills in what the service's StartupReceipt can require. `running` is the path of the file that it runs.
async fn add_receipt_fields(
    service: &mut DiscoveredService,
    reader: &mut Reader,
    spec: &DaemonSpec,
    facts: &DaemonFacts,
    running: &Path,
) {
    let paths = configuration_paths(reader, facts, running);
    let mut spec = spec.clone();
    for receipt in &mut spec.receipts {
        receipt.files = paths.iter().map(|path| DeclaredFile { path: path.clone(), sha256: None }).collect();
    }
    let comparison = Daemon::new(spec.into()).compare_files(reader, facts).await;
    let stable_path = comparison.code.as_ref().ok().and_then(|code| code.stable_path.as_ref()?.to_str());
    let stable_path = if facts.processes.is_empty() { running.to_str() } else { stable_path };
    service.executable =
        stable_path.and_then(|path| AbsolutePath::try_from(path.to_owned()).ok()).map(|path| path.to_string());
    service.files = paths.iter().filter(|path| comparison.is_worth_declaring(path)).map(ToString::to_string).collect();
    service.enabled = facts.supervisor.unit().is_some_and(|unit| unit.enabled);
}

/// Returns the configuration that the daemon's command line names or, if that names none, its usual one.
fn configuration_paths(reader: &mut Reader, facts: &DaemonFacts, running: &Path) -> Vec<FilePattern> {
    let launch = facts.supervisor.unit().and_then(Unit::launch).cloned().unwrap_or_default();
    if launch.has_own_root {
        return Vec::new();
    }
    let argv = facts.processes.first().and_then(|main| reader.arguments(main).ok()).unwrap_or_default();
    let exists = |path: &str| reader.files().is_ok_and(|mut files| files.exists(path) == Ok(true));
    let paths = known_files::configuration_of(running, known_files::named_configuration([&argv, &launch.argv], exists));
    let valid = paths.into_iter().filter_map(|path| path.to_owned().try_into().ok());
    valid.take(MAX_DECLARED_FILES).collect()
}

/// Returns the name of the unit's dynamic user, or else the host's name for `uid`.
fn user_name(facts: &DaemonFacts, uid: u32) -> Option<String> {
    let dynamic = facts.supervisor.systemd().filter(|unit| unit.user.dynamic).and_then(|unit| unit.user.name.clone());
    dynamic.or_else(|| facts.users.entries.iter().find(|user| user.id == uid).map(|user| user.name.clone()))
}

fn explain(outcome: &Outcome) -> String {
    printable(&format!("{}: {}", outcome.reason, outcome.message()), 512)
}
