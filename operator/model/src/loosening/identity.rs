//! The loosenings of a DaemonIdentity.

use std::time::Duration;

use nodevouch_api::{DaemonIdentitySpec, Disruption, DurationString, Probe, Sensitivity};

use super::found::Found;
use crate::known_units;

pub(super) fn compare(old: &DaemonIdentitySpec, new: &DaemonIdentitySpec, found: &mut Found) {
    let DaemonIdentitySpec {
        registry,
        unit,
        pid_file,
        user,
        uid,
        group,
        gid,
        children,
        only_if,
        deviations,
        replaces,
        disruption,
        recovery,
        // These are read through their methods, or by the functions below.
        probes: _,
        conformance: _,
        gate: _,
        gate_after: _,
        sensitivity: _,
        infer_stops: _,
        // A change of `init` shows as a change of `unit` or `pidFile`. `repair` and `restartWhenStale` only make
        // proposals, which the policy still decides.
        init: _,
        repair: _,
        restart_when_stale: _,
        // Every kind has these.
        node_selector: _,
        max_unverified: _,
        allow_empty: _,
    } = old;
    found.replaced("registry", registry, &new.registry);
    // With a registry, the row gives the account, and the unit if none is named.
    if new.registry.is_none() || new.unit.is_some() {
        let [old_unit, new_unit] = [unit, &new.unit].map(|unit| unit.as_ref().map(|unit| unit.qualified()));
        found.replaced("unit", &old_unit, &new_unit);
    }
    if new.registry.is_none() {
        found.replaced("user", user, &new.user);
        found.replaced("uid", uid, &new.uid);
        found.replaced("group", group, &new.group);
        found.replaced("gid", gid, &new.gid);
    }
    found.replaced("pidFile", pid_file, &new.pid_file);
    compare_probes(old, new, found);
    let [old_children, new_children] = [children, &new.children].map(|all| all.iter().map(|child| &child.executable));
    found.lost("children", old_children, new_children);
    if new.only_if.is_some() && new.only_if != *only_if {
        found.add("onlyIf", "may leave out more nodes");
    }
    found.lowered("conformance", old.conformance(), new.conformance());
    // A deviation from a level that was not required before takes nothing away.
    let [old_deviations, new_deviations] = [deviations, &new.deviations]
        .map(|all| all.iter().map(|one| one.directive).filter(|directive| directive.level() <= old.conformance()));
    found.gained("deviations", old_deviations, new_deviations);
    found.lost("replaces", replaces, &new.replaces);
    found.lowered("gate", old.gate(), new.gate());
    if old.gate.is_some() {
        found.raised("gateAfter", gate_after(old), gate_after(new));
    }
    if !old.sensitivity.is_empty() {
        found.lost("sensitivity", restrictions(old), restrictions(new));
    } else if !restrictions(new).contains(&Sensitivity::External) {
        found.add("sensitivity", "loses its default, External");
    }
    found.lost("disruption", disruption.iter().filter(|one| **one != Disruption::Brief), &new.disruption);
    found.lowered("recovery", recovery.unwrap_or_default(), new.recovery.unwrap_or_default());
    found.turned_on("inferStops", old.infers_stops() || !old.repairs(), new.infers_stops());
}

fn gate_after(spec: &DaemonIdentitySpec) -> Duration {
    spec.gate_after.as_ref().map(DurationString::duration).unwrap_or_default()
}

/// The sensitivities that restrict transitions, with the default applied. Core forbids them all.
fn restrictions(spec: &DaemonIdentitySpec) -> Vec<Sensitivity> {
    use Sensitivity::*;
    match &spec.sensitivity[..] {
        [] => vec![External],
        given if given.contains(&Core) => vec![Security, UserData, External, Core],
        given => given.iter().copied().filter(|one| *one != Routine).collect(),
    }
}

fn compare_probes(old: &DaemonIdentitySpec, new: &DaemonIdentitySpec, found: &mut Found) {
    let has_default = old.unit.as_ref().is_some_and(|unit| known_units::is_node_critical(&unit.qualified()));
    if has_default && old.probes.is_none() && new.probes.is_some() {
        found.add("probes", "no longer has the default probe");
    }
    // How long a daemon can hang before the probe fails it.
    let time_to_fail =
        |probe: &Probe| probe.initial_delay() + probe.period() * probe.failure_threshold() + probe.timeout();
    let request = |probe: &Probe| (probe.http_get.clone(), probe.tcp_socket.clone(), probe.grpc.clone());
    for probe in old.probes.iter().flatten() {
        let same = new.probes.iter().flatten().filter(|other| request(other) == request(probe));
        match same.map(time_to_fail).min() {
            None => found.add("probes", format!("loses {}", probe.action())),
            Some(now) if now > time_to_fail(probe) => {
                found.add(
                    "probes",
                    format!("lets {} fail for {now:?} in place of {:?}", probe.action(), time_to_fail(probe)),
                );
            }
            Some(_) => {}
        }
    }
}
