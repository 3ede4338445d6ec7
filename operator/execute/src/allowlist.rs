//! The [`Allowlist`]: what the executor's own flags let it touch, whatever the operator asks for.

use nodevouch_api::UnitName;
use nodevouch_model::init::InitSystem;
use wildmatch::WildMatch;

/// What the executor may act on. In each list, `*` in a pattern matches any text.
#[derive(Clone, Debug, Default)]
pub struct Allowlist {
    /// The units that may be acted on. A pattern may leave out `.service`.
    pub units: Vec<String>,
    /// The directives of the catalog that a change may set or remove.
    pub directives: Vec<String>,
    /// The registries that may be provisioned.
    pub registries: Vec<String>,
    /// Whether the executor has the privileges to run OpenRC's programs.
    pub openrc: bool,
}

impl Allowlist {
    pub(crate) fn allows_init(&self, init: InitSystem) -> bool {
        match init {
            InitSystem::Systemd => true,
            InitSystem::OpenRc => self.openrc,
        }
    }

    pub(crate) fn allows_unit(&self, unit: &str) -> bool {
        any_matches(&self.units, unit)
            || self.units.iter().any(|pattern| WildMatch::new(&UnitName::qualify(pattern)).matches(unit))
    }

    /// Whether an action on another unit may disturb `unit`. Any target may be disturbed: it runs nothing itself, and
    /// each unit that goes with it is checked too.
    pub(crate) fn allows_affected_unit(&self, unit: &str) -> bool {
        unit.ends_with(".target") || self.allows_unit(unit)
    }

    pub(crate) fn allows_directive(&self, directive: &str) -> bool {
        any_matches(&self.directives, directive)
    }

    pub(crate) fn allows_registry(&self, registry: &str) -> bool {
        any_matches(&self.registries, registry)
    }
}

fn any_matches(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name))
}
