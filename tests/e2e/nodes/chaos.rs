//! A short pass of `cargo lab chaos`.

use std::time::Duration;

use anyhow::Result;
use nodevouch_lab::{
    Nodes, Statuses,
    chaos::{self, Component, Fault, Plan},
};

use crate::Test;

pub const ALL: [(&str, Test<Nodes>); 1] =
    tests![under_faults_the_oracle_objects_only_to_a_rule_that_is_broken_on_purpose,];

fn under_faults_the_oracle_objects_only_to_a_rule_that_is_broken_on_purpose(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let faults = vec![Fault::Sabotage, Fault::CutOff, Fault::Freeze(Component::Executor)];
    let plan = Plan { seed: 1, faults, duration: Duration::ZERO, slack: 3.0 };
    let record = chaos::run(lab, statuses, &plan)?;
    let violations = record.violations(plan.slack);
    assert!(violations.iter().any(|it| it.contains("s into Sabotage")), "{violations:#?}");
    assert!(violations.iter().all(|it| it.contains("was verified") && it.contains("Sabotage")), "{violations:#?}");
    Ok(())
}
