//! Lists a host's services. Each goes through the real verification, so a declaration made from the list will pass.

use std::{collections::BTreeSet, time::Duration};

use nodevouch_api::{
    AbsolutePath, Check, DiscoveredService, Discovery, IdentityCheckSpec, MAX_CHILDREN, MAX_DISCOVERED, Outcome,
    ReceiptCheckSpec, Scope, Source, Verdict, printable,
};
use nodevouch_host::{Host, HostRoot, Reader};
use nodevouch_model::{
    facts::{DaemonFacts, Process},
    known_programs, known_units,
};
use serde_json::{from_value, json};

use tokio::{runtime::Handle, task::spawn_blocking};

use crate::daemon::{Daemon, DaemonSpec, Surroundings};

/// The least age of a child that is listed.
const LONG_LIVED: Duration = Duration::from_secs(10);

/// Lists the running services that could be declared. `request` is the id that the answer repeats.
///
/// This opens a [`Host`] of its own on another thread, so that it disturbs none of the reporter's watches and holds up
/// no verdict.
pub async fn discover(host_root: HostRoot, request: &str) -> Discovery {
    let listed = spawn_blocking(move || Handle::current().block_on(list(Host::open(host_root).reader()))).await;
    let (daemons, fault) = match listed {
        Ok(Ok(daemons)) => (daemons, None),
        Ok(Err(fault)) => (Vec::new(), Some(fault.message().into())),
        Err(error) => (Vec::new(), Some(printable(&error.to_string(), 512))),
    };
    Discovery { request: printable(request, 64), fault, daemons }
}

async fn list(mut reader: Reader) -> Result<Vec<DiscoveredService>, Outcome> {
    let mut services = reader.services().await?;
    services.sort();
    services.retain(|unit| !known_units::is_session(unit));
    let mut daemons = Vec::new();
    for unit in services.iter().take(MAX_DISCOVERED) {
        daemons.extend(examine(&mut reader, unit).await);
    }
    Ok(daemons)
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

/// Whether the unit comes and goes by itself, so that declaring it would only raise false alarms.
fn is_short_lived(facts: &DaemonFacts) -> bool {
    facts.supervisor.systemd().is_some_and(|unit| {
        unit.files.iter().any(|path| path.starts_with("/run/systemd/transient/"))
            || (!unit.enabled && !unit.listening && known_units::is_on_demand(&unit.id))
    })
}

/// Declares `unit` with the account that it has now, and verifies that. `None` if the unit is not worth declaring.
async fn examine(reader: &mut Reader, unit: &str) -> Option<DiscoveredService> {
    let mut identity: IdentityCheckSpec =
        from_value(json!({"name": "found", "objectUid": "", "unit": unit, "probes": []})).ok()?;
    let receipt: ReceiptCheckSpec = from_value(json!({"name": "found", "objectUid": "", "daemon": "found"})).ok()?;
    let undeclarable = |problem| DiscoveredService { unit: unit.into(), problem: Some(problem), ..Default::default() };
    let facts = match reader.daemon(&identity).await {
        Ok(facts) if is_short_lived(&facts) => return None,
        Ok(facts) => facts,
        Err(fault) => return Some(undeclarable(explain(&fault))),
    };
    let process_uid = facts.processes.first()?.uids[0];
    identity.user = user_name(&facts, process_uid).and_then(|name| name.try_into().ok());
    identity.uid = identity.user.is_none().then_some(process_uid);
    let user = identity.user.as_ref().map(ToString::to_string);
    let uid = identity.uid;

    let children = long_lived_children(reader, &facts).await;

    let spec = DaemonSpec { identity, receipts: vec![receipt], accepts_stop: false };
    let mut findings = Daemon::new(spec.into()).verify(reader, &Surroundings::default()).await.findings;
    let receipt_finding = findings.pop()?;
    let identity_finding = findings.pop()?;
    let problem_of = |outcome: &Outcome| {
        // A daemon that does not work right now is all the more worth declaring.
        let is_about_liveness = Check::giving(outcome.reason).all(|check| check.traits().scope == Scope::Liveness)
            && outcome.reason.source() == Source::Check;
        (outcome.verdict() != Verdict::Verified && !is_about_liveness).then(|| explain(outcome))
    };
    if let Some(problem) = problem_of(&identity_finding.outcome) {
        return Some(undeclarable(problem));
    }
    let problem = problem_of(&receipt_finding.outcome);
    let executable = receipt_finding.evidence.and_then(|evidence| evidence.executable.clone());
    Some(DiscoveredService {
        unit: unit.into(),
        user,
        uid,
        executable: executable.filter(|_| problem.is_none()),
        children,
        problem,
    })
}

/// Returns the name of the unit's dynamic user, or else the host's name for `uid`.
fn user_name(facts: &DaemonFacts, uid: u32) -> Option<String> {
    let dynamic = facts.supervisor.systemd().filter(|unit| unit.user.dynamic).and_then(|unit| unit.user.name.clone());
    dynamic.or_else(|| facts.users.entries.iter().find(|user| user.id == uid).map(|user| user.name.clone()))
}

fn explain(outcome: &Outcome) -> String {
    printable(&format!("{}: {}", outcome.reason, outcome.message()), 512)
}
