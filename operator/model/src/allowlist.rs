//! The [`Allowlist`]: what the executor's own flags let it touch, whatever the operator asks for.
//!
//! The executor enforces it. The operator reads the same flags from the executor's pod, so that it can reject a proposal
//! before anyone approves it.

use nodevouch_api::{Settings, UnitEvidence, UnitName};
use wildmatch::WildMatch;

use crate::{action::HostOp, change, init::InitSystem};

/// What the executor may act on. In each list, `*` in a pattern matches any text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Allowlist {
    /// The units that may be acted on. A pattern may leave out `.service`, and a template stands for its instances.
    pub units: Vec<String>,
    /// The directives of the catalog that a change may set or remove.
    pub directives: Vec<String>,
    /// The registries that may be provisioned.
    pub registries: Vec<String>,
    /// Whether the node may be rebooted.
    pub reboot: bool,
    /// Whether the executor has the privileges to run OpenRC's programs.
    pub openrc: bool,
}

/// Each `check_` method fails with a message that names the chart's value to change.
impl Allowlist {
    /// Reads the allowlist from the command line of an executor's container.
    pub fn from_arguments<'a>(arguments: impl IntoIterator<Item = &'a String>) -> Self {
        // A flag's value is in the same word after an equals sign, or else in the next word.
        let words: Vec<_> = arguments.into_iter().flat_map(|argument| argument.splitn(2, '=')).collect();
        let values = |flag| words.windows(2).filter(|pair| pair[0] == flag).map(|pair| pair[1].into()).collect();
        Self {
            units: values("--allow-unit"),
            directives: values("--allow-directive"),
            registries: values("--allow-registry"),
            reboot: words.contains(&"--allow-reboot"),
            openrc: words.contains(&"--openrc"),
        }
    }

    /// Checks that the executor may drive this init system.
    pub fn check_init(&self, init: InitSystem) -> Result<(), String> {
        match init {
            InitSystem::OpenRc if !self.openrc => {
                Err(format!("the node runs {}; set executor.openrc", init.traits().name))
            }
            InitSystem::Systemd | InitSystem::OpenRc => Ok(()),
        }
    }

    /// Checks the unit, and every other unit that the operation would disturb.
    pub fn check_units(&self, host_op: HostOp, unit: &UnitEvidence) -> Result<(), String> {
        if !unit.names().any(|name| self.allows_unit(name)) {
            return Err(format!("{} is not in executor.allowedUnits", unit.name));
        }
        match host_op.affected(unit).iter().find(|other| !self.allows_affected_unit(other)) {
            Some(other) => Err(format!("{other} would be disturbed too, and is not in executor.allowedUnits")),
            None => Ok(()),
        }
    }

    /// Checks each directive that differs between two sets of settings.
    pub fn check_directives(&self, before: &Settings, after: &Settings) -> Result<(), String> {
        match change::difference(before, after).find(|(name, _)| !any_matches(&self.directives, name)) {
            Some((name, _)) => Err(format!("{name} is not in executor.allowedDirectives")),
            None => Ok(()),
        }
    }

    /// Checks that the registry may be provisioned.
    pub fn check_registry(&self, registry: &str) -> Result<(), String> {
        if any_matches(&self.registries, registry) {
            return Ok(());
        }
        Err(format!("{registry} is not in executor.allowedRegistries"))
    }

    /// Checks that the node may be rebooted.
    pub fn check_reboot(&self) -> Result<(), String> {
        if self.reboot { Ok(()) } else { Err("executor.allowReboot is not set".into()) }
    }

    /// Whether an action on another unit may disturb `unit`. Any target may be disturbed: it runs nothing itself, and
    /// each unit that goes with it is checked too.
    pub fn allows_affected_unit(&self, unit: &str) -> bool {
        unit.ends_with(".target") || self.allows_unit(unit)
    }

    fn allows_unit(&self, unit: &str) -> bool {
        let template = UnitName::template_of(unit);
        let matches = |pattern: String| WildMatch::new(&pattern).matches(unit) || Some(pattern) == template;
        any_matches(&self.units, unit) || self.units.iter().map(|pattern| UnitName::qualify(pattern)).any(matches)
    }
}

fn any_matches(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name))
}
