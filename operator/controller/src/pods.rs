//! Reduces pods to what rollouts read: any pod on a node, an executor's pod, and a canary pod.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, Probe};
use kube::ResourceExt;
use nodevouch_control::rollout::{Canary, ExecutorPod, PodFacts, PodId, PodOwner, PodPhase};
use nodevouch_model::allowlist::Allowlist;

use crate::names::{APP_NAME, CANARY_PREFIX};

/// `own_namespace` is the operator's.
pub(crate) fn facts(pod: &Pod, own_namespace: &str) -> PodFacts {
    let id = PodId {
        namespace: pod.namespace().unwrap_or_default(),
        name: pod.name_any(),
        uid: pod.uid().unwrap_or_default(),
    };
    let is_ours = id.namespace == own_namespace && pod.labels().get(APP_NAME.0).is_some_and(|name| name == APP_NAME.1);
    let status = pod.status.as_ref();
    let mut conditions = status.into_iter().flat_map(|status| status.conditions.iter().flatten());
    let ready = conditions.find(|condition| condition.type_ == "Ready" && condition.status == "True");
    let containers =
        pod.spec.iter().flat_map(|spec| spec.containers.iter().chain(spec.init_containers.iter().flatten()));
    // The proof already rests on live evidence from our own pods, so no transition waits for their probes.
    let probes = containers
        .flat_map(|container| container.readiness_probe.iter().chain(&container.liveness_probe))
        .filter(|_| !is_ours);
    let previous_runs = container_statuses(pod).filter_map(|container| {
        let run = container.last_state.as_ref()?.terminated.as_ref()?;
        Some((run.started_at.as_ref()?.0, run.finished_at.as_ref()?.0))
    });
    let starts =
        container_statuses(pod).filter_map(|container| container.state.as_ref()?.running.as_ref()?.started_at.as_ref());
    let mut volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    let owners = pod.owner_references();
    let is_canary = is_ours && id.name.starts_with(CANARY_PREFIX);
    PodFacts {
        // A static pod is owned by its Node.
        owner: if is_canary || owners.iter().any(|owner| matches!(&*owner.kind, "DaemonSet" | "Node")) {
            PodOwner::Node
        } else if owners.is_empty() {
            PodOwner::None
        } else {
            PodOwner::Workload
        },
        phase: match status.and_then(|status| status.phase.as_deref()) {
            Some("Succeeded") => PodPhase::Succeeded,
            Some("Failed") => PodPhase::Failed,
            _ => PodPhase::Unfinished,
        },
        daemon_set: owners.iter().find(|owner| owner.kind == "DaemonSet").map(|owner| owner.uid.clone()),
        id,
        is_ours,
        labels: pod.labels().clone(),
        deleting: pod.metadata.deletion_timestamp.is_some(),
        ready_since: ready.map(|ready| ready.last_transition_time.as_ref().map(|time| time.0).unwrap_or_default()),
        started: starts.map(|time| time.0).max(),
        previous_runs: previous_runs.collect(),
        has_ended_by_itself: has_ended_by_itself(pod),
        probe_time: probes.map(time_to_fail).max().unwrap_or_default(),
        has_empty_dir: volumes.any(|volume| volume.empty_dir.is_some()),
    }
}

/// Whether a container of a pod that runs to completion has exited, or has run out of its own memory. An exit code
/// above 127 means a signal, or that the runtime has lost the container.
fn has_ended_by_itself(pod: &Pod) -> bool {
    let restart_policy = pod.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref());
    let mut ends = container_statuses(pod).filter_map(|container| container.state.as_ref()?.terminated.as_ref());
    matches!(restart_policy, Some("Never" | "OnFailure"))
        && ends.any(|end| end.exit_code < 128 || end.reason.as_deref() == Some("OOMKilled"))
}

/// The statuses of the pod's containers, and of its sidecars, which are init containers that keep running.
fn container_statuses(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let init = pod.status.iter().flat_map(|status| status.init_container_statuses.iter().flatten());
    let sidecars = init.filter(|container| container.started == Some(true));
    pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten()).chain(sidecars)
}

/// The longest time from a fault until the probe has failed often enough. The defaults are those of Kubernetes.
fn time_to_fail(probe: &Probe) -> Duration {
    let number = |value: Option<i32>, default| u64::from(value.unwrap_or(default).unsigned_abs());
    let timeout = number(probe.timeout_seconds, 1);
    let period = number(probe.period_seconds, 10).max(timeout);
    Duration::from_secs(number(probe.failure_threshold, 3) * period + timeout)
}

/// Reads the allowlist from the flags of the executor's container. `None` for a pod that is not scheduled or has ended.
pub(crate) fn executor(pod: Pod) -> Option<ExecutorPod> {
    if matches!(pod.status.and_then(|status| status.phase).as_deref(), Some("Succeeded" | "Failed")) {
        return None;
    }
    let spec = pod.spec?;
    let container = spec.containers.into_iter().find(|container| container.name == "executor")?;
    let allowlist = Allowlist::from_arguments(container.command.iter().chain(&container.args).flatten());
    Some(ExecutorPod { node: spec.node_name?, allowlist })
}

pub(crate) fn canary(pod: &Pod) -> Canary {
    let status = pod.status.clone().unwrap_or_default();
    let state = container_statuses(pod).find_map(|container| container.state.clone()).unwrap_or_default();
    let join =
        |reason: Option<String>, message: Option<String>| Vec::from_iter(reason.into_iter().chain(message)).join(": ");
    let created = pod.creation_timestamp().map(|time| time.0).unwrap_or_default();
    match (state.running, state.terminated, state.waiting) {
        (Some(_), ..) => Canary::Started,
        (_, Some(end), _) if end.exit_code == 0 => Canary::Started,
        _ if status.reason.is_some() => Canary::Failed { message: join(status.reason, status.message), created },
        (_, Some(end), _) => Canary::Failed { message: join(end.reason, end.message), created },
        (_, _, Some(waiting)) => {
            Canary::Pending(format!("it is {}; see the kubelet's log", join(waiting.reason, waiting.message)))
        }
        (None, None, None) => Canary::Pending("the kubelet has not taken it up; see the kubelet's log".into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(fields: Value) -> Pod {
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn the_probe_time_is_that_of_the_slowest_readiness_probe_with_the_defaults_of_kubernetes() {
        for (probes, seconds) in [
            (json!([null]), 0),
            (json!([{}]), 31),
            (json!([{"periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": 2}]), 15),
            (json!([{"periodSeconds": 2}, {"periodSeconds": 20}]), 61),
        ] {
            let containers: Vec<_> =
                probes.as_array().unwrap().iter().map(|probe| json!({"name": "c", "readinessProbe": probe})).collect();
            let facts = facts(&pod(json!({"spec": {"containers": containers}})), "ours");
            assert_eq!(facts.probe_time.as_secs(), seconds, "{probes}");
        }
    }

    #[test]
    fn a_jobs_container_has_ended_by_itself_unless_it_was_killed() {
        for (restart_policy, end, expected) in [
            ("Never", json!({"exitCode": 1}), true),
            ("Never", json!({"exitCode": 137, "reason": "OOMKilled"}), true),
            ("Never", json!({"exitCode": 137, "reason": "Error"}), false),
            ("OnFailure", json!({"exitCode": 255, "reason": "Unknown"}), false),
            ("Always", json!({"exitCode": 1}), false),
        ] {
            let status = json!({"containerStatuses": [{"name": "c", "state": {"terminated": end}}]});
            let pod = pod(json!({"spec": {"restartPolicy": restart_policy}, "status": status}));
            assert_eq!(has_ended_by_itself(&pod), expected, "{restart_policy} {end}");
        }
    }

    #[test]
    fn the_allowlist_is_read_from_flags_in_either_form() {
        let args = ["executor", "--allow-unit=a", "--allow-unit", "b-*", "--allow-directive=Nice", "--openrc"];
        let spec = json!({"nodeName": "n1", "containers": [{"name": "executor", "args": args}]});
        let Allowlist { units, directives, registries, reboot, openrc } =
            executor(pod(json!({"spec": spec}))).unwrap().allowlist;
        assert_eq!(
            json!([units, directives, registries, reboot, openrc]),
            json!([["a", "b-*"], ["Nice"], [], false, true])
        );
        assert!(executor(pod(json!({"spec": spec, "status": {"phase": "Failed"}}))).is_none());
    }

    #[test]
    fn a_canary_has_started_only_if_its_container_runs_or_has_succeeded() {
        let with_state = |state: Value| json!({"containerStatuses": [{"name": "c", "state": state}]});
        for (status, expected) in [
            (json!({}), "Pending"),
            (with_state(json!({"waiting": {"reason": "ContainerCreating"}})), "Pending"),
            (with_state(json!({"running": {}})), "Started"),
            (with_state(json!({"terminated": {"exitCode": 0}})), "Started"),
            (with_state(json!({"terminated": {"exitCode": 128, "reason": "StartError"}})), "Failed"),
            (json!({"phase": "Failed", "reason": "OutOfpods"}), "Failed"),
        ] {
            let found = format!("{:?}", canary(&pod(json!({"status": status}))));
            assert!(found.starts_with(expected), "{status}: {found}");
        }
    }
}
