//! A short pass of `cargo lab chaos`.

use std::time::Duration;

use anyhow::Result;
use nodevouch_lab::{
    Nodes, Statuses, build,
    chaos::{self, Component, Fault, Plan, oracle},
};

use crate::Test;

pub const ALL: [(&str, Test<Nodes>); 1] = tests![a_chaos_run_reports_the_violations_that_were_planted_and_no_others];

fn a_chaos_run_reports_the_violations_that_were_planted_and_no_others(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let faults = vec![Fault::Sabotage, Fault::CutOff, Fault::Freeze(Component::Executor)];
    let plan = Plan { seed: 1, faults, duration: Duration::ZERO, slack: 3.0, binary: build::debug_binary() };
    let violations = oracle::violations(&chaos::run(lab, statuses, &plan)?.record, plan.slack);
    let broken = [
        ("Sabotage", "was verified"),
        ("lab-chaos-unapproved", "ran without authorization"),
        ("lab-chaos-repeated", "ran twice"),
        ("lab-chaos-over-budget", "ran over budget"),
    ];
    for (subject, objection) in broken {
        assert!(
            violations.iter().any(|it| it.contains(subject) && it.contains(objection)),
            "{subject}: {violations:#?}"
        );
    }
    assert!(violations.iter().all(|it| broken.iter().any(|(subject, _)| it.contains(subject))), "{violations:#?}");
    Ok(())
}
