use nodevouch_api::Kind;
use serde_json::{Value, json};

use super::*;

/// Checks rows of a strict version of some fields, a loose one, and what is said of that edit. The way back, and no edit
/// at all, must be no loosening.
fn check(base: Value, rows: &[(Value, Value, &str)], compare: impl Fn(&Value, &Value) -> Vec<Loosening>) {
    for (strict, loose, said) in rows {
        let [strict, loose] = [strict, loose].map(|fields| {
            let mut spec = base.clone();
            spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
            spec
        });
        assert_eq!(compare(&strict, &loose).iter().map(Loosening::to_string).collect::<Vec<_>>(), [*said]);
        assert_eq!((compare(&loose, &strict), compare(&loose, &loose)), (vec![], vec![]), "{said}");
    }
}

fn of_kind(kind: Kind) -> impl Fn(&Value, &Value) -> Vec<Loosening> {
    move |old, new| of_declaration(&Spec::parse(kind, old).unwrap(), Some(&Spec::parse(kind, new).unwrap()))
}

#[test]
fn an_identity_that_asks_for_less_is_loosened_and_one_that_asks_for_more_is_not() {
    let probe = |failures| json!({"probes": [{"tcpSocket": {"port": 22}, "failureThreshold": failures}]});
    let hardened = json!({"conformance": "Hardened"});
    let deviating = json!({"conformance": "Hardened", "deviations": [{"directive": "PrivateTmp", "reason": "x"}]});
    let rows = [
        (json!({"gate": "Continuous"}), json!({"gate": "Audit"}), "spec.gate goes from Continuous to Audit"),
        (json!({"gate": "Startup"}), json!({}), "spec.gate goes from Startup to None"),
        (
            json!({"gate": "Continuous"}),
            json!({"gate": "Continuous", "gateAfter": "2m"}),
            "spec.gateAfter goes from 0s to 120s",
        ),
        (probe(3), json!({}), "spec.probes loses tcpSocket :22"),
        (probe(3), probe(9), "spec.probes lets tcpSocket :22 fail for 47s in place of 17s"),
        (
            json!({"unit": "kubelet"}),
            json!({"unit": "kubelet", "probes": []}),
            "spec.probes no longer has the default probe",
        ),
        (json!({"children": [{"executable": "/bin/a"}]}), json!({}), "spec.children loses /bin/a"),
        (json!({"group": "g"}), json!({}), "spec.group is removed"),
        (json!({}), json!({"onlyIf": {"unitInstalled": true}}), "spec.onlyIf may leave out more nodes"),
        (hardened.clone(), json!({}), "spec.conformance goes from Hardened to None"),
        (hardened, deviating, "spec.deviations gains PrivateTmp"),
        (json!({"replaces": ["old"]}), json!({}), "spec.replaces loses old"),
        (json!({"sensitivity": ["Security"]}), json!({"sensitivity": ["Routine"]}), "spec.sensitivity loses Security"),
        (json!({}), json!({"sensitivity": ["Routine"]}), "spec.sensitivity loses its default, External"),
        (json!({"sensitivity": ["Core"]}), json!({}), "spec.sensitivity loses Security, UserData, Core"),
        (json!({"disruption": ["SessionLoss"]}), json!({"disruption": ["Brief"]}), "spec.disruption loses SessionLoss"),
        (json!({"recovery": "NonReversible"}), json!({}), "spec.recovery goes from NonReversible to Idempotent"),
        (json!({"repair": true, "inferStops": false}), json!({"repair": true}), "spec.inferStops is turned on"),
        (json!({}), json!({"nodeSelector": {"matchLabels": {"a": "b"}}}), "spec.nodeSelector may select fewer nodes"),
        (json!({}), json!({"maxUnverified": "1%"}), "spec.maxUnverified goes from 0 to 1%"),
        (json!({}), json!({"allowEmpty": true}), "spec.allowEmpty is turned on"),
    ];
    check(json!({"unit": "d", "user": "root"}), &rows, of_kind(Kind::DaemonIdentity));
}

#[test]
fn another_account_is_a_loosening_and_another_spelling_of_the_unit_is_not() {
    let edit =
        |old, new| of_kind(Kind::DaemonIdentity)(&old, &new).iter().map(Loosening::to_string).collect::<Vec<_>>();
    let found = edit(json!({"unit": "d", "user": "d"}), json!({"unit": "d.service", "user": "root"}));
    assert_eq!(found, ["spec.user goes from d to root"]);
    let found = edit(json!({"registry": "r", "unit": "d"}), json!({"registry": "r", "unit": "e"}));
    assert_eq!(found, ["spec.unit goes from d.service to e.service"]);
}

#[test]
fn a_receipt_is_loosened_by_a_lost_pin_and_not_by_one_that_moves() {
    let [a, b] = ["a", "b"].map(|digit| digit.repeat(64));
    let pinned = |digests: &[&String]| json!({"executable": {"sha256": digests}});
    let gains = format!("spec.executable.sha256 gains {b}");
    let rows = [
        (pinned(&[&a]), json!({}), "spec.executable.sha256 is removed"),
        (pinned(&[&a]), pinned(&[&a, &b]), &*gains),
        (json!({"executable": {"path": "/bin/d"}}), json!({}), "spec.executable.path is removed"),
        (json!({"argv": ["d", "-x"]}), json!({"argv": ["d", "*"]}), "spec.argv has more wildcards"),
        (
            json!({"executable": {"path": "/bin/d"}, "files": [{"path": "/etc/d"}]}),
            json!({"executable": {"path": "/bin/d"}}),
            "spec.files loses /etc/d",
        ),
        (
            json!({"files": [{"path": "/d", "sha256": a}]}),
            json!({"files": [{"path": "/d"}]}),
            "spec.files loses the sha256 of /d",
        ),
        (json!({"requireEnabled": true}), json!({}), "spec.requireEnabled is turned off"),
        (
            json!({"budget": {"startToActive": "5s"}}),
            json!({"budget": {"startToActive": "9s"}}),
            "spec.budget.startToActive goes from 5s to 9s",
        ),
    ];
    check(json!({"daemon": "d"}), &rows, of_kind(Kind::StartupReceipt));
    let [old, new] = [a, b].map(|digest| json!({"daemon": "d", "executable": {"sha256": [digest]}}));
    assert_eq!(of_kind(Kind::StartupReceipt)(&old, &new), []);
}

#[test]
fn a_first_file_is_a_loosening_because_it_may_replace_a_default_list() {
    for receipt in [json!({"daemon": "d", "executable": {"path": "/usr/sbin/sshd"}}), json!({"daemon": "d"})] {
        let mut new = receipt.clone();
        new["files"] = json!([{"path": "/etc/motd"}]);
        let found: Vec<_> = of_kind(Kind::StartupReceipt)(&receipt, &new).iter().map(Loosening::to_string).collect();
        assert_eq!(found, ["spec.files replaces the default list, if the daemon has one"]);
    }
}

#[test]
fn a_binding_is_loosened_by_a_new_key_or_a_longer_silence() {
    let rows = [
        (json!({}), json!({"nextPublicKey": "b"}), "spec.nextPublicKey trusts a new key"),
        (json!({}), json!({"maxSilence": "2m"}), "spec.maxSilence goes from 60s to 120s"),
        (json!({}), json!({"nodeName": "n1"}), "spec.nodeName may select fewer nodes"),
    ];
    let base = json!({"daemon": "d", "healthContract": "c", "sourceRuntime": "r", "publicKey": "a"});
    check(base, &rows, of_kind(Kind::TrustBinding));
}

#[test]
fn a_policy_that_lets_more_through_is_loosened() {
    let window = json!({"windows": [{"start": "02:00", "end": "04:00"}]});
    let rows = [
        (json!({}), json!({"maxTier": "Runtime"}), "spec.maxTier goes from Observe to Runtime"),
        (json!({"approvals": 2}), json!({}), "spec.approvals goes from 2 to 1"),
        (json!({}), json!({"approvalsForServiceAccounts": 1}), "spec.approvalsForServiceAccounts goes from 2 to 1"),
        (json!({}), json!({"serviceAccountsMayApprove": true}), "spec.serviceAccountsMayApprove is turned on"),
        (
            json!({"approvalLifetime": "1m"}),
            json!({"approvalLifetime": "2m"}),
            "spec.approvalLifetime goes from 60s to 120s",
        ),
        (json!({}), json!({"maxUnavailable": "50%"}), "spec.maxUnavailable goes from 10% to 50%"),
        (json!({}), json!({"unattributedStops": "Accept"}), "spec.unattributedStops goes from Restore to Accept"),
        (json!({"deploymentBrake": true}), json!({}), "spec.deploymentBrake is turned off"),
        (json!({"paused": true}), json!({}), "spec.paused is turned off"),
        (json!({}), json!({"ignoreRestartsOf": ["d"]}), "spec.ignoreRestartsOf gains d"),
        (window, json!({}), "spec.windows is removed"),
    ];
    let parse = |spec: &Value| TransitionPolicySpec::parse(spec).unwrap();
    check(json!({}), &rows, |old, new| of_policy(&parse(old), &parse(new)));
}
