//! Tests of compiling declarations, and of which of them each node is asked to check.

use nodevouch_api::{DeclarationKey, Kind, Labels, MAX_CHECKS_PER_KIND, Reason};
use serde_json::{Value, json};

use super::*;
use crate::testing::{binding, declare, key, wall};

fn plan(identity: Value, receipt: Value) -> Plan {
    Plan::compile(&[declare(Kind::DaemonIdentity, "d", identity), declare(Kind::StartupReceipt, "r", receipt)].into())
}

fn digests(identity: Value, receipt: Value) -> Vec<String> {
    plan(identity, receipt).targets().map(|(_, target)| target.digest.clone()).collect()
}

#[test]
fn a_digest_changes_with_what_a_node_verifies_and_with_nothing_else() {
    let identity = json!({"unit": "a", "user": "root"});
    let receipt = json!({"daemon": "d"});
    let before = digests(identity.clone(), receipt.clone());
    let other_user = digests(json!({"unit": "a", "user": "bin"}), receipt.clone());
    assert!(other_user[0] != before[0] && other_user[1] != before[1]);
    let other_path = digests(identity, json!({"daemon": "d", "executable": {"path": "/bin/a"}}));
    assert!(other_path[0] == before[0] && other_path[1] != before[1]);
    assert_eq!(digests(json!({"unit": "a", "user": "root", "maxUnverified": 3}), receipt), before);
}

/// Operators and reporters of different releases must agree on the digest.
#[test]
fn the_digest_of_a_given_check_spec_never_changes() {
    // printf 'nodevouch.identity-proof.v1\0{"name":"d","objectUid":"uid-d","unit":"a","user":"root"}' | sha256sum
    assert_eq!(digests(json!({"unit": "a", "user": "root"}), json!({"daemon": "d"}))[0], "d07a80c86b9cc9caca66d88c");
}

#[test]
fn a_receipt_narrows_its_daemons_nodes_and_nothing_selects_windows() {
    let plan = plan(
        json!({"unit": "a", "uid": 0, "nodeSelector": {"matchLabels": {"pool": "gpu"}}}),
        json!({"daemon": "d", "nodeSelector": {"matchLabels": {"zone": "a"}}}),
    );
    let selected = |labels: &[(&str, &str)]| {
        let labels = labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        plan.selecting("n1", &labels).iter().map(|(key, _)| key.name.clone()).collect::<String>()
    };
    assert_eq!(selected(&[("pool", "gpu")]), "d");
    assert_eq!(selected(&[("pool", "gpu"), ("zone", "a")]), "dr");
    assert_eq!(selected(&[("zone", "a")]), "");
    assert_eq!(selected(&[("pool", "gpu"), ("kubernetes.io/os", "windows")]), "");
}

#[test]
fn an_invalid_identity_makes_its_receipt_fail_with_daemon_not_found() {
    let plan = plan(json!({"unit": "a", "user": "root", "novel": true}), json!({"daemon": "d"}));
    let reasons: Vec<_> = plan.entries().map(|(_, target)| target.unwrap_err().reason).collect();
    assert_eq!(reasons, [Reason::InvalidSpec, Reason::DaemonNotFound]);
}

/// The names and reasons of what `n1` has no room for. The declarations have been created in this order.
fn refused(declarations: Vec<(DeclarationKey, Declaration)>, is_already_checked: fn(&str) -> bool) -> Vec<String> {
    let dated = declarations.into_iter().zip(0..);
    let dated = dated.map(|((key, declaration), second)| (key, Declaration { created: wall(second), ..declaration }));
    let plan = Plan::compile(&dated.collect());
    let mut targets = plan.selecting_ignoring_labels("n1");
    let refused = refuse_excess(&mut targets, |key| is_already_checked(&key.name));
    assert_eq!(report_spec(&targets, 2).keys().count() + refused.len(), plan.targets().count());
    refused.iter().map(|(key, outcome)| format!("{key} {}", outcome.reason)).collect()
}

#[test]
fn past_the_limit_the_newcomer_is_refused_with_its_receipt_whatever_its_name() {
    let identity = |name: &str| declare(Kind::DaemonIdentity, name, json!({"unit": "a", "uid": 0}));
    let others = (0..MAX_CHECKS_PER_KIND).map(|number| identity(&format!("d{number:03}")));
    let newcomer =
        [identity("a"), declare(Kind::StartupReceipt, "a", json!({"daemon": "a", "executable": {"path": "/a"}}))];
    let expected = ["DaemonIdentity/a TooManyDeclarations", "StartupReceipt/a TooManyDeclarations"];
    assert_eq!(refused(others.clone().collect(), |_| false), [""; 0]);
    assert_eq!(refused(others.clone().chain(newcomer.clone()).collect(), |_| false), expected);
    // The oldest is the newcomer if its selector has only now come to match the node.
    assert_eq!(refused(newcomer.into_iter().chain(others).collect(), |name| name != "a"), expected);
}

#[test]
fn the_newcomer_is_refused_if_it_would_make_the_report_too_large() {
    let children: Vec<_> = (0..8).map(|child| json!({"executable": format!("/{child}{}", "x".repeat(1000))})).collect();
    let large =
        |name: String| declare(Kind::DaemonIdentity, &name, json!({"unit": "a", "uid": 0, "children": children}));
    let descending_names = |count: usize| (0..count).map(|number| large(format!("d{:03}", 999 - number))).collect();
    let room = 100 - refused(descending_names(100), |_| false).len();
    assert!((80..90).contains(&room), "{room}");
    assert_eq!(
        refused(descending_names(room + 1), |_| false),
        [format!("DaemonIdentity/d{} ReportTooLarge", 999 - room)]
    );
}

fn bindings(specs: &[(&str, Value)]) -> Plan {
    let bindings = specs.iter().map(|(name, spec)| declare(Kind::TrustBinding, name, binding(spec.clone())));
    Plan::compile(&bindings.chain([declare(Kind::DaemonIdentity, "d", json!({"unit": "d", "uid": 0}))]).collect())
}

/// The names of the bindings that a node is asked to check.
fn bindings_on(plan: &Plan, node: &str) -> Vec<String> {
    let spec = report_spec(&plan.selecting(node, &Labels::new()), 2);
    spec.trust_bindings.into_iter().map(|binding| binding.name).collect()
}

#[test]
fn a_binding_that_names_a_node_replaces_the_one_that_selects_it() {
    let plan = bindings(&[
        ("fleet", json!({})),
        ("other", json!({"healthContract": "other"})),
        ("special", json!({"nodeName": "n2", "sourceRuntime": "d-n2"})),
    ]);
    assert_eq!([bindings_on(&plan, "n1"), bindings_on(&plan, "n2")], [["fleet", "other"], ["other", "special"]]);
}

#[test]
fn one_runtime_for_several_nodes_is_asked_of_none() {
    let mut plan = bindings(&[("b", json!({"sourceRuntime": "fixed"}))]);
    let labels = Labels::new();
    let mut with_nodes = |nodes: &[&str]| {
        let changed = plan.update_nodes(nodes.iter().map(|node| (*node, &labels)));
        (changed, bindings_on(&plan, "n1").len(), plan.entries().last().unwrap().1.err().map(|outcome| outcome.reason))
    };
    assert_eq!(with_nodes(&["n1"]), (false, 1, None));
    assert_eq!(with_nodes(&["n1", "n2"]), (true, 0, Some(Reason::RuntimeNotPerNode)));
    assert_eq!(with_nodes(&["n1"]), (true, 1, None));
}

#[test]
fn one_runtime_and_key_in_the_bindings_of_two_nodes_is_asked_of_neither() {
    for (second_key, expected) in [(1, 0), (2, 1)] {
        let on = |node, number| json!({"sourceRuntime": "fixed", "nodeName": node, "publicKey": key(number).public().to_pem()});
        let mut plan = bindings(&[("a", on("n1", 1)), ("b", on("n2", second_key))]);
        plan.update_nodes([].into_iter());
        assert_eq!([bindings_on(&plan, "n1").len(), bindings_on(&plan, "n2").len()], [expected; 2]);
    }
}

#[test]
fn a_weak_or_private_key_makes_the_spec_invalid_and_is_not_shown_in_the_message() {
    for (field, text, says) in
        [("publicKey", "00".repeat(32), "weak"), ("nextPublicKey", key(1).to_pem().to_string(), "private")]
    {
        let plan = bindings(&[("b", json!({field: text}))]);
        let outcome = plan.entries().last().unwrap().1.unwrap_err();
        assert_eq!(outcome.reason, Reason::InvalidSpec);
        assert!(outcome.message().starts_with(&format!("spec.{field}: is a {says} key")), "{outcome:?}");
        assert!(!text.lines().any(|line| outcome.message().contains(line)));
    }
}

/// A plan of the registry `acme`, with these fields replaced, and one identity.
fn registered(registry: Value, name: &str, identity: Value) -> Plan {
    let mut spec = crate::testing::acme();
    spec.as_object_mut().unwrap().extend(registry.as_object().unwrap().clone());
    Plan::compile(
        &[declare(Kind::IdentityRegistry, "acme", spec), declare(Kind::DaemonIdentity, name, identity)].into(),
    )
}

#[test]
fn an_identity_needs_a_live_row_of_a_valid_registry() {
    for (registry, name, identity, reason) in [
        (json!({}), "acme-cache", json!({"registry": "acme"}), None),
        (json!({}), "acme-cache", json!({"registry": "other"}), Some(Reason::RegistryNotFound)),
        (json!({"firstGroupId": 1}), "acme-cache", json!({"registry": "acme"}), Some(Reason::RegistryNotFound)),
        (json!({}), "acme-oldd", json!({"registry": "acme"}), Some(Reason::RowNotFound)),
        (json!({}), "acme-tls", json!({"registry": "acme"}), Some(Reason::RowNotFound)),
        (json!({}), "acme-notifyd", json!({"registry": "acme", "conformance": "Hardened"}), Some(Reason::InvalidSpec)),
        (json!({}), "d", json!({"unit": "d.socket", "uid": 0, "conformance": "Hardened"}), Some(Reason::InvalidSpec)),
    ] {
        let plan = registered(registry, name, identity.clone());
        assert_eq!(plan.entries().last().unwrap().1.err().map(|outcome| outcome.reason), reason, "{name} {identity}");
    }
}
