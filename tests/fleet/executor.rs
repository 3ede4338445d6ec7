//! The real executor's decisions, on a simulated host whose daemons restart at once.

use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client};
use nodevouch_api::{NodeTransition, Reason, UnitEvidence, UnitState};
use nodevouch_execute::{Command, Event, Executor, JobResult, testing::observed};
use nodevouch_host::{clocks, now};
use nodevouch_model::{
    allowlist::Allowlist,
    journal::Journal,
    observer::{DeclarationResult, UnitSnapshot},
};
use nodevouch_reporter::TransitionsView;
use serde_json::json;
use tokio::{sync::watch, time::timeout};

use super::host::{BOOT, Daemons};

const ALLOWED_UNITS: &str = "bench@*";

/// The pod by which the operator knows that the node has an executor. No kubelet runs it.
pub fn pod(node: &str) -> Result<Pod> {
    let labels = json!({"app.kubernetes.io/name": "nodevouch", "app.kubernetes.io/component": "executor"});
    let container = json!({"name": "executor", "image": "none", "args": ["executor", "--allow-unit", ALLOWED_UNITS]});
    Ok(serde_json::from_value(json!({
        "metadata": {"name": format!("executor-{node}"), "labels": labels},
        "spec": {"nodeName": node, "serviceAccountName": "nodevouch-executor", "containers": [container]},
    }))?)
}

/// Carries out what `object` asks for. Returns once the operator has given a transition its result.
pub async fn run(
    client: Client,
    node: &str,
    host: watch::Sender<Daemons>,
    mut object: watch::Receiver<Option<Box<NodeTransition>>>,
) -> Result<()> {
    let api = Api::<NodeTransition>::all(client);
    let mut executor = Executor::new(Allowlist { units: vec![ALLOWED_UNITS.into()], ..Default::default() }, clocks());
    let mut written = None;
    let mut daemon = String::new();
    object.mark_changed();
    while object.borrow().as_ref().is_none_or(|object| object.spec.result.is_none()) {
        let event = match executor.poll_write() {
            None => {
                let pause = executor.poll_timeout().map(|until| until.since(now())).unwrap_or_default();
                if let Ok(changed) = timeout(pause, object.changed()).await {
                    changed?;
                    executor.handle(Event::Stored(object.borrow_and_update().clone()), clocks());
                }
                Event::Tick
            }
            Some(Command::SetStatus(status)) => {
                if written.as_ref() != Some(&status) {
                    let patch = json!([{"op": "add", "path": "/status", "value": status}]);
                    api.patch_status(node, &Default::default(), &nodevouch_cluster::json_patch(patch)?).await?;
                    written = Some(status);
                }
                continue;
            }
            Some(Command::Release) => continue,
            Some(Command::OpenJournal) => Event::JournalOpened(Ok(Box::default())),
            Some(Command::WriteJournal(bytes)) => {
                let state = Journal::parse(&bytes).map_err(anyhow::Error::msg)?.state().clone();
                let transitions = TransitionsView { in_flight: state.in_flight, ended: state.history.into() };
                host.send_modify(|daemons| daemons.transitions = transitions.into());
                Event::JournalWritten(Ok(()))
            }
            Some(Command::Reserve(_)) => Event::Reserved(Ok(())),
            Some(Command::Connect(_)) => Event::Connected(Ok(())),
            Some(Command::Observe { name, unit, .. }) => {
                let snapshot = snapshot(&host.borrow(), &name, unit);
                daemon = name;
                Event::Observed(Some(observed(1, BOOT, snapshot, now().0.as_secs_f64()).into()))
            }
            Some(Command::RunSteps { .. }) => {
                host.send_modify(|daemons| {
                    daemons.restarted.insert(daemon.clone(), now());
                });
                Event::JobEnded(JobResult::Done)
            }
            Some(command @ (Command::SetJournalAside | Command::WriteDropIn(_))) => {
                bail!("cannot simulate {command:?}")
            }
        };
        executor.handle(event, clocks());
    }
    Ok(())
}

fn snapshot(daemons: &Daemons, name: &str, unit: String) -> UnitSnapshot {
    let reason = if daemons.broken.contains(name) { Reason::UnitFailed } else { Reason::Running };
    UnitSnapshot {
        unit: UnitEvidence { name: unit, state: UnitState::Running, ..Default::default() },
        run: daemons.run_of(name),
        started: Some(daemons.restarted.get(name).copied().unwrap_or_default()),
        verdicts: vec![DeclarationResult { declaration: name.into(), reason, message: String::new() }],
        ..Default::default()
    }
}
