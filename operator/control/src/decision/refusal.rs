//! What a node's executor is sure to refuse, so that the proposal is rejected before anyone approves it.

use nodevouch_api::{DecisionRule, DropInUnsupported, GenerationChange, Generations, Hazard, UnitEvidence};
use nodevouch_model::{
    action::{HostOp, JournalOp},
    allowlist::Allowlist,
    change,
    init::InitSystem,
};

/// Why one node would not carry an action out.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub hazard: Hazard,
    /// The rule that rejects a proposal for that hazard.
    pub rule: DecisionRule,
    pub message: String,
}

impl Refusal {
    pub fn no_executor() -> Self {
        let message =
            "there is no executor; see the chart's executor.enabled and executor.nodeSelector, or leave the node out"
                .into();
        Self { hazard: Hazard::NoExecutor, rule: DecisionRule::NoExecutor, message }
    }

    /// Returns why an executor with this allowlist would refuse to provision the registry.
    pub fn of_registry(registry: &str, allowlist: &Allowlist) -> Option<Self> {
        let message = allowlist.check_registry(registry).err()?;
        Some(Self { hazard: Hazard::RegistryNotAllowed, rule: DecisionRule::RegistryNotAllowed, message })
    }

    /// Returns why an executor with this allowlist would refuse to reboot a node that has these units.
    pub fn of_reboot<'a>(mut units: impl Iterator<Item = &'a UnitEvidence>, allowlist: &Allowlist) -> Option<Self> {
        if let Err(message) = allowlist.check_reboot() {
            return Some(Self { hazard: Hazard::RebootNotAllowed, rule: DecisionRule::RebootNotAllowed, message });
        }
        let needs_systemd = |unit| is_openrc(unit).then(|| "a reboot needs systemd, and the node runs OpenRC".into());
        let message = units.find_map(|unit| needs_systemd(unit).or(check_node_block(unit).err()))?;
        Some(Self { hazard: Hazard::Unsupported, rule: DecisionRule::Unsupported, message })
    }

    /// Returns why an executor with this allowlist would refuse the operation on `unit`.
    pub fn of_unit(
        host_op: HostOp,
        unit: &UnitEvidence,
        change: Option<&GenerationChange>,
        allowlist: &Allowlist,
    ) -> Option<Self> {
        if let Err(message) = allowlist.check_units(host_op, unit) {
            return Some(Self { hazard: Hazard::UnitNotAllowed, rule: DecisionRule::UnitNotAllowed, message });
        }
        if let Err(message) = check_supported(host_op, unit, allowlist) {
            return Some(Self { hazard: Hazard::Unsupported, rule: DecisionRule::Unsupported, message });
        }
        let change = change?;
        let before = change::settings(&unit.generations.clone().unwrap_or_default(), change.from);
        let message = allowlist.check_directives(&before, &change.settings).err()?;
        Some(Self { hazard: Hazard::DirectiveNotAllowed, rule: DecisionRule::DirectiveNotAllowed, message })
    }
}

/// A report does not name the init system. But every service of systemd can have a drop-in, and none of OpenRC can.
fn is_openrc(unit: &UnitEvidence) -> bool {
    unit.name.ends_with(".service") && unit.unchangeable == Some(DropInUnsupported::NeedsSystemd)
}

fn check_supported(host_op: HostOp, unit: &UnitEvidence, allowlist: &Allowlist) -> Result<(), String> {
    if is_openrc(unit) && host_op.asks_init() {
        allowlist.check_init(InitSystem::OpenRc)?;
    }
    if host_op == HostOp::Reload && unit.cannot_reload {
        return Err(format!("{} has no way to reload; restart it", unit.name));
    }
    if host_op == HostOp::Reload && unit.state.is_down() {
        return Err(format!("{} is not running; start it", unit.name));
    }
    let is_foreign = |generations: &Generations| generations.edited && generations.current == 0;
    if host_op.writes_drop_in() && unit.generations.as_ref().is_some_and(is_foreign) {
        return Err(format!("{} is in no journal, and would be lost; rename or remove it", change::path(&unit.name)));
    }
    if host_op == HostOp::JournalOnly(JournalOp::Unblock) { Ok(()) } else { check_node_block(unit) }
}

/// Fails if the unit's node takes no transition but a Resolve.
fn check_node_block(unit: &UnitEvidence) -> Result<(), String> {
    match &unit.blocked_by {
        _ if unit.journal_damaged => {
            Err("the executor cannot use the journal, which is damaged; propose Resolve".into())
        }
        Some(unit) => {
            Err(format!("the undo of a change to {unit} has failed; look at it, then propose Resolve for its daemon"))
        }
        None => Ok(()),
    }
}
