//! Tests of the catalog, of the generations, and of the hazards of a change.

use nodevouch_api::{
    Action, Directive, Facts, Generations, Hazard::*, MAX_GENERATIONS, Settings, TransitionProposalSpec,
};
use serde_json::{Value, json};
use strum::VariantArray;

use super::*;
use crate::{testing::merged, unit_file::UnitText};

fn parse_settings(settings: Value) -> Settings {
    serde_json::from_value(settings).unwrap()
}

fn proposal(action: Action, fields: Value) -> TransitionProposalSpec {
    TransitionProposalSpec::parse(&merged(json!({"daemon": "d", "action": action}), fields)).unwrap()
}

/// Applies a change as a transition would. A change that is not proven is undone.
fn apply(all: &mut Generations, change: Value, proven: bool) {
    let change = requested_change(&proposal(Action::ApplyChange, json!({"change": change})), all).unwrap().unwrap();
    put_into_effect(all, &change);
    all.kept.last_mut().unwrap().proven = proven;
    all.current = if proven { change.to } else { change.from };
}

#[test]
fn no_value_writes_anything_but_its_own_directive() {
    let valid_values = [
        "yes",
        "1",
        "5%",
        "0027",
        "always",
        "continue",
        "native",
        "@system-service",
        "/var/x",
        "AF_UNIX",
        "CAP_KILL",
        "",
        "pid",
        "invisible",
    ];
    let injections = [
        "\nExecStart=/bin/sh",
        "\rUser=root",
        "\n",
        " \\",
        "\\\n",
        "\0",
        " %h",
        "%i",
        " ExecStart=x",
        "\"",
        "'",
        ";",
        "#",
        "\u{2028}",
        "\t",
    ];
    for name in catalog::names() {
        let accepted: Vec<_> = valid_values.into_iter().filter(|value| catalog::flaw(name, value).is_none()).collect();
        assert!(!accepted.is_empty(), "{name}");
        for value in accepted {
            let unit = UnitText::parse([("", &*render(1, &parse_settings(json!({name: value}))))]);
            let assignments: Vec<_> = unit.section("Service").chain(unit.section("Unit")).collect();
            assert!(
                assignments.iter().all(|assignment| assignment.key == name)
                    && assignments.last().unwrap().value == value
            );
            for injection in injections {
                assert!(
                    [format!("{value}{injection}"), format!("{injection}{value}")]
                        .iter()
                        .all(|bad| catalog::flaw(name, bad).is_some()),
                    "{name} {value} {injection:?}"
                );
            }
        }
    }
    assert_eq!(catalog::names().count(), 54, "a pattern that does not compile drops its directives");
}

#[test]
fn what_runs_code_or_changes_the_account_is_locked_and_what_systemd_would_ignore_is_refused() {
    for (settings, expected) in [
        (json!({"ExecStart": "/bin/true"}), Some(DirectiveLocked)),
        (json!({"ExecStopPost": ""}), Some(DirectiveLocked)),
        (json!({"User": "root"}), Some(DirectiveLocked)),
        (json!({"Environment": "A=b"}), Some(DirectiveLocked)),
        (json!({"AmbientCapabilities": "CAP_SYS_ADMIN"}), Some(DirectiveLocked)),
        (json!({"MemoryMax\nUser": "1G"}), Some(DirectiveUnknown)),
        (json!({"memorymax": "1G"}), Some(DirectiveUnknown)),
        (json!({"MemoryMax": 0}), Some(DirectiveUnknown)),
        (json!({"MemoryMax": "101%"}), Some(DirectiveUnknown)),
        (json!({"LimitNOFILE": "9:8"}), Some(DirectiveUnknown)),
        (json!({"LimitCORE": "1G:512M"}), Some(DirectiveUnknown)),
        (json!({"Nice": 20}), Some(DirectiveUnknown)),
        // YAML reads an unquoted 0027 as the number 23.
        (json!({"UMask": 23}), Some(DirectiveUnknown)),
        (json!({"CapabilityBoundingSet": "CAP_NOTHING"}), Some(DirectiveUnknown)),
        (json!({"SystemCallFilter": "~@mout"}), Some(DirectiveUnknown)),
        (json!({"RestrictAddressFamilies": "~AF_PACKT"}), Some(DirectiveUnknown)),
        (json!({"ReadWritePaths": "/var/../etc"}), Some(DirectiveUnknown)),
        (
            json!({"Restart": false, "PrivateTmp": true, "LimitNOFILE": 65536, "LimitCORE": "1M:infinity", "Nice": -5}),
            None,
        ),
    ] {
        assert_eq!(flaws(&parse_settings(settings.clone())).next().map(|(hazard, _)| hazard), expected, "{settings}");
    }
}

#[test]
fn the_settings_for_findings_conform_whatever_the_unit_had_before() {
    let fixes = settings_for_findings(Directive::VARIANTS, &[]);
    let own = "[Service]\nCapabilityBoundingSet=~CAP_KILL\nAmbientCapabilities=CAP_CHOWN\nSystemCallFilter=~@mount\n\
               RestrictAddressFamilies=AF_NETLINK\nSystemCallArchitectures=x86\nRestrictNamespaces=net\nUMask=0\n";
    let unit = UnitText::parse([("own", own), ("ours", &render(1, &fixes))]);
    assert!(flaws(&fixes).next().is_none() && fixes.0.iter().all(|(name, value)| catalog::is_strong(name, value)));
    assert!(Directive::VARIANTS.iter().all(|directive| crate::conformance::Sandbox(&unit).conforms(*directive)));
}

#[test]
fn a_rollback_goes_to_the_last_good_ancestor_and_generations_stay_bounded() {
    let to = |all: &Generations, action, fields| {
        requested_change(&proposal(action, fields), all).map(|found| found.map(|change| change.to))
    };
    let mut all = Generations::default();
    assert_eq!(to(&all, Action::Rollback, json!({})), Ok(None));
    apply(&mut all, json!({"Nice": 1}), true);
    all.current = 0;
    apply(&mut all, json!({"Nice": 2}), true);
    // Generation 1 is proven, but is not an ancestor of the current one.
    assert_eq!(to(&all, Action::Rollback, json!({})), Ok(Some(0)));
    assert_eq!(to(&all, Action::ApplyChange, json!({"change": {"Nice": 2}})), Ok(None));
    assert_eq!(
        to(&Generations { edited: true, ..all.clone() }, Action::ApplyChange, json!({"change": {"Nice": 2}})),
        Ok(Some(3))
    );
    apply(&mut all, json!({"TasksMax": 3}), true);
    assert_eq!(settings(&all, 3), parse_settings(json!({"Nice": 2, "TasksMax": 3})));
    for weight in 4..40 {
        apply(&mut all, json!({"CPUWeight": weight}), false);
    }
    assert_eq!((all.current, all.kept.len(), next_number(&all)), (3, MAX_GENERATIONS, 40));
    assert_eq!(to(&all, Action::Rollback, json!({})), Ok(Some(2)));
    let switch = |number| to(&all, Action::SwitchGeneration, json!({"generation": number}));
    assert_eq!([0, 1, 3, 39].map(switch), [Ok(Some(0)), Err(GenerationUnknown), Ok(None), Ok(Some(39))]);
}

#[test]
fn hazards_follow_from_the_real_difference() {
    let mut all = Generations::default();
    apply(&mut all, json!({"PrivateTmp": true}), true);
    apply(&mut all, json!({"Nice": 1}), true);
    let facts_of = |action, fields: &Value, declared: Value| {
        let mut facts = Facts::default();
        let declared = serde_json::from_value(declared).unwrap();
        add_facts(
            &mut facts,
            &requested_change(&proposal(action, fields.clone()), &all).unwrap().unwrap(),
            &all,
            &[&declared],
        );
        facts.hazards.remove(&GenerationUnproven);
        format!("{:?} {:?}", facts.settings, facts.hazards)
    };
    let hardened = json!({"conformance": "Hardened"});
    let sensitive = "{ChangesNotRoutine, SensitiveSetting}";
    let below = "{BelowConformance, ChangesNotRoutine, SensitiveSetting}";
    let deviating = json!({"conformance": "Hardened", "deviations": [{"directive": "PrivateTmp", "reason": "why"}]});
    for (action, fields, declared, setting, hazards) in [
        (Action::Rollback, json!({}), &hardened, "no more Nice", "{}"),
        (Action::SwitchGeneration, json!({"generation": 0}), &hardened, "no more Nice\", \"no more PrivateTmp", below),
        (Action::ApplyChange, json!({"change": {"MemoryMax": "1G"}}), &hardened, "MemoryMax=1G", "{}"),
        (Action::ApplyChange, json!({"change": {"ProtectHome": true}}), &hardened, "ProtectHome=yes", sensitive),
        (Action::ApplyChange, json!({"change": {"PrivateTmp": false}}), &hardened, "PrivateTmp=no", below),
        (Action::ApplyChange, json!({"change": {"PrivateTmp": false}}), &deviating, "PrivateTmp=no", sensitive),
        (Action::ApplyChange, json!({"change": {"PrivateTmp": false}}), &json!({}), "PrivateTmp=no", sensitive),
        (Action::ApplyChange, json!({"change": {"ReadWritePaths": "/"}}), &hardened, "ReadWritePaths=/", below),
        (
            Action::ApplyChange,
            json!({"change": {"CapabilityBoundingSet": "CAP_KILL"}}),
            &hardened,
            "CapabilityBoundingSet=CAP_KILL",
            below,
        ),
    ] {
        assert_eq!(facts_of(action, &fields, declared.clone()), format!("{{\"{setting}\"}} {hazards}"));
    }
}

#[test]
fn taking_one_capability_away_leaves_the_others() {
    let text = render(1, &parse_settings(json!({"CapabilityBoundingSet": "~CAP_CHOWN"})));
    let unit = UnitText::parse([("own", "[Service]\nCapabilityBoundingSet=CAP_KILL\n"), ("ours", &text)]);
    assert_eq!(crate::conformance::Sandbox(&unit).capabilities(Directive::CapabilityBoundingSet), !1);
}

#[test]
fn an_edited_drop_in_always_needs_a_change_and_that_change_is_sensitive() {
    let all = Generations { edited: true, ..Default::default() };
    let mut facts = Facts::default();
    let change = requested_change(&proposal(Action::Rollback, json!({})), &all).unwrap().unwrap();
    add_facts(&mut facts, &change, &all, &[&serde_json::from_value(json!({"conformance": "Hardened"})).unwrap()]);
    assert_eq!(facts.hazards, [BelowConformance, ChangesNotRoutine, SensitiveSetting].into());
}

#[test]
fn no_rollback_goes_past_a_generation_that_was_read_back_from_its_drop_in() {
    let read = parse(&render(3, &parse_settings(json!({"ProtectHome": "yes"})))).unwrap();
    let mut all = Generations { current: 3, kept: vec![read], edited: false };
    let rollback = proposal(Action::Rollback, json!({}));
    assert_eq!(requested_change(&rollback, &all), Ok(None));
    apply(&mut all, json!({"Nice": "1"}), true);
    assert_eq!(requested_change(&rollback, &all).unwrap().map(|change| change.to), Some(3));
}
