//! Laws that hold between the decisions on different actions, for every daemon, policy and caller.

use nodevouch_model::change;

use super::*;

/// One daemon on one node.
#[derive(Clone, Debug)]
struct Daemon {
    identity: DaemonIdentitySpec,
    unit: UnitEvidence,
}

/// The settings that the tests change between: none, two routine ones, a strong one and a weak one.
fn all_settings() -> [Value; 5] {
    let security = |value| json!({"NoNewPrivileges": value});
    [json!({}), json!({"Nice": "5"}), json!({"Nice": "7"}), security("yes"), security("no")]
}

/// Daemons of every sensitivity, disruption, conformance and state, with and without a dependent.
fn daemons() -> Vec<Daemon> {
    let mut daemons = Vec::new();
    for sensitivity in [json!([]), json!(["Routine"]), json!(["Security"]), json!(["UserData"]), json!(["External"])] {
        for disruption in Disruption::VARIANTS {
            for conformance in ["None", "Hardened"] {
                let identity =
                    json!({"sensitivity": sensitivity, "disruption": [disruption], "conformance": conformance});
                for more in [
                    json!({}),
                    json!({"state": "Failed"}),
                    json!({"state": "Stopped", "ending": "Stopped"}),
                    json!({"dependents": ["other.service"]}),
                ] {
                    daemons.push(Daemon {
                        identity: serde_json::from_value(identity.clone()).unwrap(),
                        unit: serde_json::from_value(merged(json!({"name": "d.service", "state": "Running"}), more))
                            .unwrap(),
                    });
                }
            }
        }
    }
    daemons
}

impl Daemon {
    /// Returns what a proposal with these fields asks for, under each policy and for each caller who may propose it.
    fn decisions(&self, fields: Value) -> Vec<(DecisionOutcome, Option<ApproverClass>)> {
        let spec = TransitionProposalSpec::parse(&merged(json!({"daemon": "d"}), fields)).unwrap();
        let declared = Declared { name: "d", unit: self.unit.name.clone(), spec: &self.identity, evidence: None };
        let facts = &facts::of_node(&spec, "d", &self.unit, &[declared]);
        let needs_administrator = ActionTraits::of(spec.action).capability == Capability::Administer;
        let decide = |(max_tier, caller): (Tier, Authorization)| {
            let caller =
                Authorization { operate: true, administer: caller.administer || needs_administrator, ..caller };
            let host_op = HostOp::from(&spec);
            decide::outcome_and_class(&RuleInput { action: spec.action, host_op, facts, max_tier, caller })
        };
        policies_and_callers().map(decide).collect()
    }

    /// Returns the daemon after a change to these settings, which has been proven.
    fn changed_to(&self, settings: &Value) -> Self {
        let mut generations = self.unit.generations.clone().unwrap_or_default();
        let number = change::next_number(&generations);
        let generation = json!({"number": number, "parent": generations.current, "settings": settings, "proven": true});
        generations.kept.push(serde_json::from_value(generation).unwrap());
        generations.current = number;
        Self { unit: UnitEvidence { generations: Some(generations), ..self.unit.clone() }, ..self.clone() }
    }
}

/// The fields of an ApplyChange that turns the settings `from` into `to`. `None` if that would remove a setting, which
/// an ApplyChange cannot do.
fn apply(from: &Value, to: &Value) -> Option<Value> {
    let keeps_all = from.as_object().unwrap().keys().all(|name| to.get(name).is_some());
    keeps_all.then(|| json!({"action": "ApplyChange", "change": to}))
}

/// Every pair of different settings.
fn changes() -> impl Iterator<Item = (Value, Value)> {
    all_settings()
        .into_iter()
        .flat_map(|from| all_settings().map(|to| (from.clone(), to)))
        .filter(|(from, to)| from != to)
}

#[track_caller]
fn assert_at_least<T: PartialOrd>(more: &[T], less: &[T], case: impl std::fmt::Debug) {
    assert!(more.iter().zip(less).all(|(more, less)| more >= less), "{case:?}");
}

#[test]
fn every_action_that_leads_to_the_same_settings_gets_the_same_decision() {
    for daemon in daemons() {
        for (before, after) in changes() {
            let changed = daemon.changed_to(&before).changed_to(&after);
            let by_number = changed.decisions(json!({"action": "SwitchGeneration", "generation": 1}));
            assert!(changed.decisions(json!({"action": "Rollback"})) == by_number, "{changed:?}");
            let Some(apply_again) = apply(&after, &before) else { continue };
            assert!(changed.decisions(apply_again.clone()) == by_number, "{changed:?}");
            // Generation 1 is now older than the last known good one.
            let later = changed.changed_to(&after);
            let by_number = later.decisions(json!({"action": "SwitchGeneration", "generation": 1}));
            assert!(later.decisions(apply_again) == by_number, "{later:?}");
        }
    }
}

#[test]
fn every_action_that_stops_or_starts_a_daemon_gets_the_same_decision_as_its_equal() {
    for daemon in daemons() {
        let stop = daemon.decisions(json!({"action": "Stop"}));
        assert!(daemon.decisions(json!({"action": "SetOverride", "override": {"desired": "Stopped"}})) == stop);
        if daemon.unit.state.is_down() && daemon.unit.dependents.is_empty() {
            assert!(daemon.decisions(json!({"action": "Start"})) == daemon.decisions(json!({"action": "Restart"})));
        }
    }
}

#[test]
fn no_action_that_stops_a_daemon_asks_less_than_a_restart() {
    for daemon in daemons() {
        let daemon = daemon.changed_to(&json!({"Nice": "5"}));
        let restart = daemon.decisions(json!({"action": "Restart"}));
        for action in Action::VARIANTS {
            let spec =
                TransitionProposalSpec { generation: spec_of(*action).generation.map(|_| 0), ..spec_of(*action) };
            if HostOp::from(&spec).stops() {
                assert_at_least(&daemon.decisions(json!(spec)), &restart, (action, &daemon));
            }
        }
    }
}

#[test]
fn a_rollback_to_the_last_known_good_generation_never_asks_more_than_the_change_did() {
    for daemon in daemons() {
        for (before, after) in changes() {
            let Some(change) = apply(&before, &after) else { continue };
            let daemon = daemon.changed_to(&before);
            let rollback = daemon.changed_to(&after).decisions(json!({"action": "Rollback"}));
            assert_at_least(&daemon.decisions(change), &rollback, (&after, &daemon));
        }
    }
}
