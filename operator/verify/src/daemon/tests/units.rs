//! Units that systemd calls active, or inactive, which does not say whether they work.

use nodevouch_api::Outcome;

use super::*;

#[test]
fn a_child_that_keeps_the_unit_active_is_not_the_daemon_unless_the_unit_says_so() {
    for (needs_main_process, expected) in [(true, ProcessExited), (false, Running)] {
        let found = reason(|facts| {
            facts.processes = vec![Process { command: "containerd-shim".into(), ..process(8, 200.0) }];
            service(facts).main_pid = None;
            service(facts).needs_main_process = needs_main_process;
        });
        assert_eq!(found, expected);
    }
}

#[test]
fn a_oneshot_that_a_timer_runs_is_healthy_before_during_and_after_a_run_that_ends() {
    for (active, began, expected) in [
        (ActiveState::Inactive, 0.0, Scheduled),
        (ActiveState::Activating, 9999.0, Scheduled),
        (ActiveState::Activating, 6400.1, Scheduled),
        (ActiveState::Deactivating, 9000.0, Scheduled),
        (ActiveState::Activating, 6400.0, Starting),
        (ActiveState::Failed, 9999.0, UnitFailed),
    ] {
        let found = reason(|facts| {
            facts.at = at(10_000.0);
            without_process(facts, active, SubState::Other);
            unit(facts).scheduled = true;
            service(facts).oneshot = true;
            times(facts).activation_began = at(began);
        });
        assert_eq!(found, expected, "{active:?} since {began}");
    }
}

#[test]
fn a_timer_that_cannot_fire_and_a_target_with_a_failed_member_fail() {
    let judge = |name: &str, change: fn(&mut Unit)| {
        let mut facts = running();
        change(unit(&mut facts));
        let spec = IdentityCheckSpec { unit: name.to_owned().try_into().ok(), ..identity_spec(json!({})) };
        liveness_reason(&History::default().judge_liveness(&spec, &facts, &LivenessFacts::default()))
    };
    assert_eq!(judge("a.timer", |_| {}), Running);
    assert_eq!(judge("a.timer", |unit| unit.sub = SubState::Elapsed), TimerElapsed);
    assert_eq!(judge("a.timer", |unit| unit.stays_active = Some("a.service".into())), TimerElapsed);
    assert_eq!(judge("a.target", |_| {}), Running);
    assert_eq!(judge("a.target", |unit| unit.failed_members.push("a.service".into())), MemberFailed);
}

#[test]
fn a_template_has_the_finding_of_its_worst_instance_and_names_that() {
    for (reasons, expected) in [
        ([Running, UnitFailed, Starting], (UnitFailed, "osd@1.service: text")),
        ([WrongUser, Running, ProbeFailed], (ProbeFailed, "osd@2.service: text")),
        // The gate tolerates the first, so it must not hide the second.
        ([ExecutableReplaced, AccessDenied, Started], (AccessDenied, "osd@1.service: text")),
        ([Started, ExecutableReplaced, Started], (ExecutableReplaced, "osd@1.service: text")),
    ] {
        let names = [0, 1, 2].map(|number| format!("osd@{number}.service"));
        let findings = reasons.map(|reason| Finding::from(Outcome::new(reason, "text")));
        let combined = applicability::combine(names.iter().zip(&findings)).unwrap();
        assert_eq!((combined.outcome.reason, combined.outcome.message()), expected);
        assert!(combined.instances.iter().map(|instance| instance.reason).eq(reasons));
    }
}
