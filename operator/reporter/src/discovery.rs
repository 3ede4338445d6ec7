//! Lists a host's daemons. Each goes through the real verification, so that what is declared from this list is verified.

use nodevouch_api::{
    DiscoveredService, Discovery, IdentityCheckSpec, MAX_DISCOVERED, Outcome, ReceiptCheckSpec, Verdict, printable,
};
use nodevouch_host::{Host, HostRoot};
use nodevouch_model::{facts::DaemonFacts, known_units};
use serde_json::{from_value, json};

use crate::{daemon::Daemon, journal::Relay};

/// It looks through a view of its own, and so disturbs no watch of the reporter's.
pub async fn discover(host_root: HostRoot, request: &str) -> Discovery {
    let (mut host, mut daemons) = (Host::open(host_root), Vec::new());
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

/// It comes and goes by itself, so declaring it would only raise false alarms.
fn is_passing(facts: &DaemonFacts) -> bool {
    facts.supervisor.systemd().is_some_and(|unit| {
        unit.files.iter().any(|path| path.starts_with("/run/systemd/transient/"))
            || (!unit.enabled && !unit.listening && known_units::is_on_demand(&unit.id))
    })
}

async fn examine(host: &mut Host, unit: &str) -> Option<DiscoveredService> {
    let mut identity: IdentityCheckSpec = from_value(json!({"name": "found", "objectUid": "", "unit": unit})).ok()?;
    let receipt: ReceiptCheckSpec = from_value(json!({"name": "found", "objectUid": "", "daemon": "found"})).ok()?;
    let facts = match host.daemon(&identity).await {
        Ok(facts) => Some(facts).filter(|facts| !is_passing(facts))?,
        Err(fault) => {
            return Some(DiscoveredService { unit: unit.into(), problem: Some(explain(&fault)), ..Default::default() });
        }
    };
    let uid = facts.processes.first()?.uids[0];
    let dynamic = facts.supervisor.systemd().filter(|unit| unit.user.dynamic).and_then(|unit| unit.user.name.clone());
    let name = dynamic.or_else(|| facts.users.entries.iter().find(|user| user.id == uid).map(|user| user.name.clone()));
    identity.user = name.and_then(|name| name.try_into().ok());
    identity.uid = identity.user.is_none().then_some(uid);
    let (user, uid) = (identity.user.as_ref().map(ToString::to_string), identity.uid);
    let mut verified = Daemon::new(None, identity, vec![receipt], false).verify(host, &Relay::default()).await;
    let [identity, receipt] = [verified.pop()?.finding, verified.pop()?.finding];
    let flaw = |outcome: &Outcome| (outcome.verdict() != Verdict::Verified).then(|| explain(outcome));
    let executable = receipt.evidence.and_then(|evidence| evidence.executable.clone());
    Some(match (flaw(&identity.outcome), flaw(&receipt.outcome)) {
        (problem @ Some(_), _) => DiscoveredService { unit: unit.into(), problem, ..Default::default() },
        (None, problem) => DiscoveredService {
            unit: unit.into(),
            user,
            uid,
            executable: executable.filter(|_| problem.is_none()),
            problem,
        },
    })
}

fn explain(outcome: &Outcome) -> String {
    printable(&format!("{}: {}", outcome.reason, outcome.message()), 512)
}
