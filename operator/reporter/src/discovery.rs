//! Lists a host's services. Each goes through the real verification, so a declaration made from the list will pass.

use nodevouch_api::{
    DiscoveredService, Discovery, IdentityCheckSpec, MAX_DISCOVERED, Outcome, ReceiptCheckSpec, Verdict, printable,
};
use nodevouch_host::{Host, HostRoot};
use nodevouch_model::{facts::DaemonFacts, known_units};
use serde_json::{from_value, json};

use crate::{daemon::Daemon, journal::JournalReader};

/// Lists the running services that could be declared. `request` is the id that the answer repeats.
///
/// This opens a [`Host`] of its own, so that it disturbs none of the reporter's watches.
pub async fn discover(host_root: HostRoot, request: &str) -> Discovery {
    let mut host = Host::open(host_root);
    let mut daemons = Vec::new();
    let services = host.services().await.map(|mut services| {
        services.sort();
        services.retain(|unit| !known_units::is_session(unit));
        services
    });
    for unit in services.iter().flatten().take(MAX_DISCOVERED) {
        daemons.extend(examine(&mut host, unit).await);
    }
    Discovery { request: printable(request, 64), fault: services.err().map(|fault| fault.message().into()), daemons }
}

/// Whether the unit comes and goes by itself, so that declaring it would only raise false alarms.
fn is_short_lived(facts: &DaemonFacts) -> bool {
    facts.supervisor.systemd().is_some_and(|unit| {
        unit.files.iter().any(|path| path.starts_with("/run/systemd/transient/"))
            || (!unit.enabled && !unit.listening && known_units::is_on_demand(&unit.id))
    })
}

/// Declares `unit` with the account that it has now, and verifies that. `None` if the unit is not worth declaring.
async fn examine(host: &mut Host, unit: &str) -> Option<DiscoveredService> {
    let mut identity: IdentityCheckSpec = from_value(json!({"name": "found", "objectUid": "", "unit": unit})).ok()?;
    let receipt: ReceiptCheckSpec = from_value(json!({"name": "found", "objectUid": "", "daemon": "found"})).ok()?;
    let undeclarable = |problem| DiscoveredService { unit: unit.into(), problem: Some(problem), ..Default::default() };
    let facts = match host.daemon(&identity).await {
        Ok(facts) if is_short_lived(&facts) => return None,
        Ok(facts) => facts,
        Err(fault) => return Some(undeclarable(explain(&fault))),
    };
    let process_uid = facts.processes.first()?.uids[0];
    identity.user = user_name(&facts, process_uid).and_then(|name| name.try_into().ok());
    identity.uid = identity.user.is_none().then_some(process_uid);
    let user = identity.user.as_ref().map(ToString::to_string);
    let uid = identity.uid;

    let mut findings = Daemon::new(None, identity, vec![receipt], false)
        .verify(host, &JournalReader::default(), &Default::default())
        .await;
    let identity_finding = findings.pop()?.finding;
    let receipt_finding = findings.pop()?.finding;
    let problem_of = |outcome: &Outcome| (outcome.verdict() != Verdict::Verified).then(|| explain(outcome));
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
