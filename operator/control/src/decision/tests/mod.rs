//! The decision rules, the facts that they read, the counting of approvals, and the policy.

mod laws;

use nodevouch_api::{Action::*, *};
use nodevouch_model::{
    action::{ActionTraits, Capability, HostOp},
    testing::{merged, wall},
};
use serde_json::{Value, json};
use strum::VariantArray;

use super::{
    approval::{Approval, PendingDecision},
    facts::{DecisionFacts, Declared},
    *,
};

const ADMIN: Authorization =
    Authorization { operate: true, administer: true, automation: false, unattended: false, expires: true };

/// Takes one bit for each member of `all` from the low end of `bits`, and returns the members whose bits are set.
fn subset<T: Copy + Ord>(all: &[T], bits: &mut u32) -> std::collections::BTreeSet<T> {
    let chosen =
        all.iter().enumerate().filter(|(index, _)| *bits >> index & 1 == 1).map(|(_, member)| *member).collect();
    *bits >>= all.len();
    chosen
}

/// Every other hazard must reject, so a new one fails a test until it has a rule or is listed here.
const APPROVABLE_HAZARDS: [Hazard; 5] = [
    Hazard::BelowConformance,
    Hazard::ChangesNotRoutine,
    Hazard::GenerationUnproven,
    Hazard::SensitiveSetting,
    Hazard::SyntaxError,
];
/// The first only gives a warning, and the second asks only about the operator's own proposals.
const OTHER_HAZARDS: [Hazard; 2] = [Hazard::NoHealthCheck, Hazard::ChangedConfiguration];
/// The circumstances but `ApprovedWithStop`, which stands for an approval.
const PARTIAL_EXEMPTIONS: [Circumstance; 3] =
    [Circumstance::UnitFailed, Circumstance::UnattributedStop, Circumstance::LastKnownGood];

/// How many bits [`facts_from_bits`] reads. Each set bit is a worse fact. The hazards that always reject have a test of
/// their own, and the disruption `Brief` is left out because no rule reads it.
const FACT_BITS: u32 = 16;

fn facts_from_bits(mut bits: u32) -> DecisionFacts {
    let facts = Facts {
        sensitivity: subset(Sensitivity::VARIANTS, &mut bits),
        disruption: subset(&Disruption::VARIANTS[1..], &mut bits),
        hazards: subset(&APPROVABLE_HAZARDS, &mut bits),
        recovery: subset(&[Recovery::NonReversible], &mut bits).pop_first().unwrap_or_default(),
        ..Default::default()
    };
    DecisionFacts { facts, circumstances: subset(&PARTIAL_EXEMPTIONS, &mut !bits) }
}

/// Every `maxTier` with every kind of caller.
fn policies_and_callers() -> impl Iterator<Item = (Tier, Authorization)> {
    (0..48).map(|n: usize| {
        let [operate, administer, automation, expires] = [1, 2, 4, 8].map(|bit| n & bit != 0);
        (Tier::VARIANTS[n / 16], Authorization { operate, administer, automation, unattended: automation, expires })
    })
}

/// A proposal of the action for the daemon `d`, with whatever else that action requires.
fn spec_of(action: Action) -> TransitionProposalSpec {
    let more = match action {
        SetOverride => json!({"override": {"desired": "LeaveAlone"}}),
        ApplyChange => json!({"change": {"Nice": 1}}),
        SwitchGeneration => json!({"generation": 7}),
        Provision => json!({"daemon": null, "registry": "r"}),
        Reboot => json!({"daemon": null}),
        _ => json!({}),
    };
    TransitionProposalSpec::parse(&merged(json!({"daemon": "d", "action": action}), more)).unwrap()
}

#[test]
fn the_invariants_hold_for_every_action_fact_policy_and_caller() {
    let inputs: Vec<_> = (0..1 << FACT_BITS).map(facts_from_bits).collect();
    for (max_tier, caller) in policies_and_callers() {
        let all = |action| {
            let host_op = HostOp::from(&spec_of(action));
            let decide = |facts| decide::outcome_and_class(&RuleInput { action, host_op, facts, max_tier, caller });
            inputs.iter().map(decide).collect::<Vec<_>>()
        };
        let decided: Vec<_> = Action::VARIANTS.iter().map(|action| all(*action)).collect();
        for (action, results) in Action::VARIANTS.iter().zip(&decided) {
            let capable = if ActionTraits::of(*action).capability == Capability::Operate {
                caller.operate
            } else {
                caller.administer
            };
            for (bits, (result, input)) in results.iter().zip(&inputs).enumerate() {
                // No tier, expiry or kind of caller turns a Reject into anything else.
                let rejected = !capable || input.facts.sensitivity.contains(&Sensitivity::Core);
                assert_eq!(result.0 == DecisionOutcome::Reject, rejected, "{action} {input:?} {caller:?}");
                let is_rollback = input.circumstances.contains(&Circumstance::LastKnownGood);
                let tier = ActionTraits::of(if is_rollback { Rollback } else { *action }).tier;
                assert!(result.0 != DecisionOutcome::Allow || (caller.expires && tier <= max_tier));
                assert!(result.0 != DecisionOutcome::Allow || *action != Reboot);
                // A worse fact never gives a milder result.
                assert!((0..FACT_BITS).all(|bit| results[bits | 1 << bit] >= *result), "{action} {input:?} {caller:?}");
            }
        }
    }
}

#[test]
fn nothing_lifts_the_rejection_of_a_hazard() {
    for (hazard, action) in Hazard::VARIANTS
        .iter()
        .filter(|hazard| !APPROVABLE_HAZARDS.contains(hazard) && !OTHER_HAZARDS.contains(hazard))
        .flat_map(|hazard| Action::VARIANTS.iter().map(move |action| (hazard, action)))
    {
        for ((max_tier, caller), mut input) in
            policies_and_callers().flat_map(|setting| [0, 0xffff].map(|bits| (setting, facts_from_bits(bits))))
        {
            input.facts.hazards.insert(*hazard);
            input.circumstances.insert(Circumstance::ApprovedWithStop);
            let host_op = HostOp::from(&spec_of(*action));
            let decision = decide(&RuleInput { action: *action, host_op, facts: &input, max_tier, caller });
            assert_eq!(decision.outcome, DecisionOutcome::Reject, "{hazard} {action}");
        }
    }
}

/// Decides on an action for a unit among these identities. Returns the outcome, the class and the rules as words.
fn decided(action: Action, unit: Value, declared: Value, caller: Authorization) -> String {
    let mut unit: UnitEvidence = serde_json::from_value(merged(json!({"state": "Running"}), unit)).unwrap();
    unit.name = UnitName::qualify(&unit.name);
    let declared: Vec<DaemonIdentitySpec> = serde_json::from_value(declared).unwrap();
    let declared: Vec<_> = declared
        .iter()
        .map(|spec| Declared { name: "d", unit: spec.unit.as_ref().unwrap().qualified(), spec, evidence: None })
        .collect();
    let spec = spec_of(action);
    let facts = &facts::of_node(&spec, "d", &unit, &declared);
    let decision = decide(&RuleInput { action, host_op: HostOp::from(&spec), facts, max_tier: Tier::Tested, caller });
    let words = decision
        .class
        .map(|class| class.to_string())
        .into_iter()
        .chain(decision.rules.iter().map(|fired| fired.rule.to_string()));
    words.fold(decision.outcome.to_string(), |all, word| format!("{all} {word}"))
}

#[test]
fn facts_come_from_the_table_the_declarations_and_the_affected_units() {
    let routine = |unit| json!({"unit": unit, "sensitivity": ["Routine"]});
    let lossy = json!({"unit": "a", "sensitivity": ["External"], "disruption": ["SessionLoss"]});
    for (action, unit, declared, expected) in [
        (Restart, json!({"name": "a"}), json!([routine("a")]), "Allow"),
        (Restart, json!({"name": "containerd"}), json!([routine("containerd")]), "Allow"),
        (Restart, json!({"name": "a"}), json!([{"unit": "a"}]), "AskFirst Approver External"),
        (
            Restart,
            json!({"name": "a"}),
            json!([routine("a"), {"unit": "a", "sensitivity": ["UserData"]}]),
            "AskFirst Approver UserData",
        ),
        (
            Restart,
            json!({"name": "a"}),
            json!([{"unit": "a", "sensitivity": ["Routine"], "recovery": "NonReversible"}]),
            "AskFirst Approver NonReversible",
        ),
        (
            Reload,
            json!({"name": "a", "aliases": ["sshd.service"]}),
            json!([routine("a")]),
            "AskFirst Approver Security",
        ),
        (Restart, json!({"name": "dbus"}), json!([routine("dbus")]), "Reject Core"),
        (Start, json!({"name": "reboot.target", "state": "Stopped"}), json!([routine("reboot.target")]), "Reject Core"),
        (
            Restart,
            json!({"name": "a", "dependents": ["b.service"]}),
            json!([routine("a")]),
            "AskFirst Approver External",
        ),
        (Reload, json!({"name": "a", "dependents": ["b.service"]}), json!([routine("a")]), "Allow"),
        (
            Restart,
            json!({"name": "a", "dependents": ["kubelet.service"]}),
            json!([routine("a"), routine("kubelet")]),
            "Allow",
        ),
        (
            Start,
            json!({"name": "a", "conflicts": ["kubelet.service"]}),
            json!([routine("a"), routine("kubelet")]),
            "Reject StopsLifeline",
        ),
        (Restart, json!({"name": "a", "truncated": true}), json!([routine("a")]), "Reject TooManyUnits"),
        (
            Restart,
            json!({"name": "a", "state": "Respawning"}),
            json!([lossy]),
            "AskFirst Approver External SessionLoss",
        ),
        (Restart, json!({"name": "a", "state": "Stopped"}), json!([lossy]), "AskFirst Approver External"),
        (Restart, json!({"name": "a", "state": "Failed"}), json!([lossy]), "Allow"),
        (
            Restart,
            json!({"name": "a", "state": "Failed", "dependents": ["b.service"]}),
            json!([lossy]),
            "AskFirst Approver External",
        ),
    ] {
        assert_eq!(decided(action, unit.clone(), declared, ADMIN), expected, "{action} {unit}");
    }
    let replayable =
        decided(Restart, json!({"name": "a"}), json!([routine("a")]), Authorization { expires: false, ..ADMIN });
    assert_eq!(replayable, "AskFirst Approver Replayable");
}

#[test]
fn overrides_and_changes_have_the_facts_of_what_they_do() {
    let of = |unit, sensitivity| json!({"unit": unit, "sensitivity": [sensitivity], "disruption": ["Brief"]});
    let a = json!([of("a", "Routine")]);
    let kubelet = json!([of("a", "Routine"), of("kubelet", "Routine")]);
    let ssh = json!([of("ssh", "Security")]);
    let lossy = json!([{"unit": "a", "sensitivity": ["Routine"], "disruption": ["SessionLoss"]}]);
    let operator = Authorization { administer: false, ..ADMIN };
    for (action, unit, declared, caller, expected) in [
        (Stop, json!({"name": "a"}), &a, operator, "Allow"),
        (Stop, json!({"name": "a"}), &a, Authorization { automation: true, ..ADMIN }, "AskFirst Approver Automation"),
        (Stop, json!({"name": "a"}), &lossy, ADMIN, "AskFirst Approver SessionLoss"),
        (SetOverride, json!({"name": "a", "dependents": ["b.service"]}), &lossy, ADMIN, "Allow"),
        (Stop, json!({"name": "ssh"}), &ssh, operator, "AskFirst Administrator Security SecurityOverride"),
        (Stop, json!({"name": "ssh"}), &ssh, ADMIN, "AskFirst Approver Security"),
        (SetOverride, json!({"name": "ssh"}), &ssh, ADMIN, "Allow"),
        (Restart, json!({"name": "a", "kills": ["DataInterruption"]}), &a, ADMIN, "AskFirst Approver DataInterruption"),
        (Reload, json!({"name": "a", "kills": ["DataInterruption"]}), &a, ADMIN, "Allow"),
        (Stop, json!({"name": "kubelet"}), &kubelet, ADMIN, "Reject StopsLifeline"),
        (SetOverride, json!({"name": "kubelet"}), &kubelet, ADMIN, "Allow"),
        (ApplyChange, json!({"name": "a", "dependents": ["kubelet.service"]}), &kubelet, ADMIN, "Reject StopsLifeline"),
        (ApplyChange, json!({"name": "a"}), &a, ADMIN, "Allow"),
        (ApplyChange, json!({"name": "a"}), &a, operator, "Reject NoCapability"),
        (ApplyChange, json!({"name": "a", "unchangeable": "ReadOnly"}), &a, ADMIN, "Reject ReadOnly"),
        (Rollback, json!({"name": "a", "unchangeable": "NeedsSystemd"}), &a, ADMIN, "Reject NeedsSystemd"),
        (SwitchGeneration, json!({"name": "a"}), &a, ADMIN, "Reject GenerationUnknown"),
        (Resolve, json!({"name": "a"}), &lossy, ADMIN, "Allow"),
        (Restart, json!({"name": "ssh", "state": "Stopped", "ending": "Stopped"}), &ssh, operator, "Allow"),
        (Restart, json!({"name": "ssh", "state": "Stopped"}), &ssh, operator, "AskFirst Approver Security"),
    ] {
        assert_eq!(decided(action, unit.clone(), declared.clone(), caller), expected, "{action} {unit}");
    }
}

fn policy(spec: Value) -> Policy {
    Policy::new(TransitionPolicySpec::parse(&spec).unwrap()).unwrap()
}

#[test]
fn no_one_approves_themselves_or_twice_and_no_agent_approves_at_all() {
    let names = ["alice", "Alice", "bob", "system:serviceaccount:ci:bot", "system:node:n1"];
    let authors = names.into_iter().flat_map(|name| {
        [None, Some("helper".to_owned())].map(|agent| Author { name: name.into(), agent, ..Default::default() })
    });
    let authors: Vec<_> = authors.collect();
    let digest = format!("sha256-{}", "0".repeat(64));
    let approval = |(name, author): (&str, &Author)| {
        let spec = json!({"proposal": "p", "digest": digest, "decision": "Approve", "author": author});
        Approval { name: name.into(), created: wall(0), spec: TransitionApprovalSpec::parse(&spec).unwrap() }
    };
    // Every proposer with every pair of approvers, under every combination of four yes-or-no settings.
    let triples = (0..authors.len().pow(3)).map(|n| (&authors[n / 100], [&authors[n / 10 % 10], &authors[n % 10]]));
    for (proposer, [one, other]) in triples {
        for (bots, class, administers, age) in
            (0..16).map(|n| (n & 1 == 1, ApproverClass::VARIANTS[n >> 1 & 1], n & 4 != 0, 86_400 + n as i64 / 8))
        {
            let policy = policy(json!({"serviceAccountsMayApprove": bots}));
            let pending = PendingDecision {
                own_declarations: 1,
                declarations: vec![DeclarationKey::new(Kind::DaemonIdentity, "d")],
                digest: &digest,
                earlier_digests: &[],
                proposer,
                class,
                policy: &policy,
                start: wall(age),
            };
            let given = [("a", one), ("b", other)].map(approval);
            let observed =
                pending.count(&given, |_, _, verb, _| Some(verb == Capability::Approve || administers)).unwrap();
            let may = |author: &&Author| {
                !author.name.eq_ignore_ascii_case(&proposer.name)
                    && !author.is_agent()
                    && (bots || !author.is_service_account())
            };
            let people: std::collections::BTreeSet<_> =
                [one, other].into_iter().filter(may).map(|author| author.name.to_lowercase()).collect();
            let expected =
                if age == 86_400 && (administers || class == ApproverClass::Approver) { people.len() } else { 0 };
            assert_eq!(
                observed.iter().filter(|observed| observed.ignored.is_none()).count(),
                expected,
                "{proposer:?} {observed:?}"
            );
        }
    }
}

#[test]
fn only_the_deciding_fields_are_in_a_policys_version() {
    let same = |spec| policy(spec).version() == Policy::default().version();
    assert!(same(
        json!({"paused": true, "deploymentBrake": true, "maxUnavailable": 3, "approvals": 1, "windows": [{"start": "01:00", "end": "02:00"}]})
    ));
    for spec in [
        json!({"maxTier": "Runtime"}),
        json!({"approvals": 2}),
        json!({"approvalsForServiceAccounts": 1}),
        json!({"serviceAccountsMayApprove": true}),
    ] {
        assert!(!same(spec));
    }
    assert_eq!([0, 19, 20, 5000].map(|nodes| Policy::default().budget(nodes)), [1, 1, 2, 500]);
}

#[test]
fn a_window_keeps_local_hours_and_may_pass_midnight() {
    let policy =
        policy(json!({"windows": [{"days": ["Sat"], "start": "23:00", "end": "02:00", "timeZone": "Europe/Berlin"}]}));
    for (time, open) in [
        ("2026-01-03T21:59:59Z", false),
        ("2026-01-03T22:00:00Z", true),
        ("2026-01-04T00:59:59Z", true),
        ("2026-01-04T01:00:00Z", false),
        ("2026-01-03T00:30:00Z", false),
        ("2026-07-04T21:00:00Z", true),
        ("2026-07-05T00:00:00Z", false),
    ] {
        assert_eq!(policy.has_open_window(time.parse().unwrap()), open, "{time}");
    }
}
