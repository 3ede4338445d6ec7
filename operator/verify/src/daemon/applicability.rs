//! Decides which units a DaemonIdentity covers on a node, and combines the findings of a template's instances.

use nodevouch_api::{DaemonRun, IdentityCheckSpec, InstanceResult, MAX_INSTANCES, OnlyIf, Outcome, Reason};

use super::finding::Finding;

/// The outcome for a daemon whose `onlyIf` does not hold.
pub fn not_applicable(only_if: &OnlyIf) -> Outcome {
    let lacks = only_if.path_exists.as_deref().unwrap_or("its unit");
    Outcome::new(Reason::NotApplicable, format!("the daemon is not expected, because this node does not have {lacks}"))
}

/// Checks that a template has instances, and not too many.
pub fn check_instances(spec: &IdentityCheckSpec, count: usize) -> Result<(), Outcome> {
    let template = spec.unit.as_ref().map(|unit| unit.qualified()).unwrap_or_default();
    match count {
        0 => Err(Outcome::new(
            Reason::NoInstances,
            format!(
                "no instance of {template} is enabled or running; enable one, or correct spec.unit or spec.nodeSelector"
            ),
        )),
        1..=MAX_INSTANCES => Ok(()),
        _ => Err(Outcome::new(
            Reason::HostUnreadable,
            format!(
                "{template} has more than the limit of {MAX_INSTANCES} instances; declare those that matter one by one"
            ),
        )),
    }
}

/// Returns the finding of a template: that of its worst instance, with a result for each. `None` if there is none.
pub fn combine<'a>(instances: impl Iterator<Item = (&'a String, &'a Finding)> + Clone) -> Option<Finding> {
    let (name, worst) = instances.clone().min_by_key(|(_, finding)| finding.outcome.reason.gravity())?;
    let message = worst.outcome.message();
    let is_named = message.is_empty() || message.contains(name);
    let outcome =
        if is_named { worst.outcome.clone() } else { Outcome::new(worst.outcome.reason, format!("{name}: {message}")) };
    let result = |(name, finding): (&String, &Finding)| InstanceResult {
        name: name.clone(),
        reason: finding.outcome.reason,
        other_reasons: finding.other_failures.iter().map(|failure| failure.reason).collect(),
        run: finding.unit.as_deref().map(|unit| DaemonRun::of(Some(unit), finding.evidence.as_deref())),
        unit: finding.unit.clone(),
    };
    Some(Finding { outcome, instances: instances.map(result).collect(), ..worst.clone() })
}
