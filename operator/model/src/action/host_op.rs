//! What an action does to a host. Two actions with the same operation have the same facts, checks and postcondition.

use std::{collections::BTreeSet, sync::Arc};

use nodevouch_api::{FileRole, PendingFiles, Reason, UnitEvidence};

use crate::known_units;

/// An operation that the executor performs on a host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HostOp {
    Start,
    Restart,
    Reload,
    /// Journal an override, and stop the unit.
    Stop,
    /// Replace the managed drop-in, and restart the unit.
    Change(GenerationTarget),
    /// Create a registry's accounts and directories.
    Provision,
    /// Reboot the node. This has no unit of its own.
    Reboot,
    /// Change only the journal.
    JournalOnly(JournalOp),
}

/// Which generation of the drop-in a change leads to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GenerationTarget {
    /// A new generation, made from the current one and the proposal's settings.
    New,
    /// The generation that the proposal names.
    Numbered,
    /// The nearest ancestor of the current generation that has passed a soak.
    LastProven,
}

/// An operation that changes only the journal, and leaves every unit alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JournalOp {
    SetOverride,
    LiftOverride,
    /// End the block that a failed undo or a damaged journal has left on the node.
    Unblock,
}

/// What an operation does to its own unit.
#[derive(Clone, Copy, PartialEq)]
enum UnitEffect {
    None,
    Start,
    Restart,
    Reload,
    Stop,
}

/// One row of the table of operations.
struct Traits {
    unit: UnitEffect,
    asks_init: bool,
    writes_drop_in: bool,
    replaces_override: bool,
    /// Whether the operation may be done to the kubelet or the container runtime, because a mistake could still be
    /// undone afterwards.
    safe_for_node_critical: bool,
}

impl HostOp {
    #[deny(clippy::wildcard_enum_match_arm)]
    fn traits(self) -> Traits {
        #[rustfmt::skip]
        let (unit, asks_init, writes_drop_in, replaces_override, safe_for_node_critical) = match self {
            //                                            unit                 init   drop-in override node-critical
            Self::Start =>                                (UnitEffect::Start,   true,  false,  false,   true),
            Self::Restart =>                              (UnitEffect::Restart, true,  false,  false,   true),
            Self::Reload =>                               (UnitEffect::Reload,  true,  false,  false,   true),
            Self::Stop =>                                 (UnitEffect::Stop,    true,  false,  true,    false),
            Self::Change(_) =>                            (UnitEffect::Restart, true,  true,   false,   false),
            Self::Provision =>                            (UnitEffect::None,    true,  false,  false,   true),
            Self::Reboot =>                               (UnitEffect::None,    true,  false,  false,   true),
            Self::JournalOnly(JournalOp::SetOverride) =>  (UnitEffect::None,    false, false,  true,    true),
            Self::JournalOnly(JournalOp::LiftOverride) => (UnitEffect::None,    false, false,  true,    true),
            Self::JournalOnly(JournalOp::Unblock) =>      (UnitEffect::None,    false, false,  false,   true),
        };
        Traits { unit, asks_init, writes_drop_in, replaces_override, safe_for_node_critical }
    }

    /// Whether the operation is meant to leave the daemon running.
    pub fn runs(self) -> bool {
        match self.traits().unit {
            UnitEffect::Start | UnitEffect::Restart | UnitEffect::Reload => true,
            UnitEffect::Stop | UnitEffect::None => false,
        }
    }

    /// Whether the operation starts a daemon that is down, along with whatever its unit pulls in.
    pub fn starts(self) -> bool {
        match self.traits().unit {
            UnitEffect::Start | UnitEffect::Restart => true,
            UnitEffect::Reload | UnitEffect::Stop | UnitEffect::None => false,
        }
    }

    /// Whether the operation takes the unit's dependents down, if only for a moment.
    pub fn stops(self) -> bool {
        match self.traits().unit {
            UnitEffect::Restart | UnitEffect::Stop => true,
            UnitEffect::Start | UnitEffect::Reload | UnitEffect::None => false,
        }
    }

    /// Whether, for a daemon that is down, the operation only brings it back with unchanged settings.
    pub fn revives(self) -> bool {
        self.starts() && !self.writes_drop_in()
    }

    /// Whether the operation starts, stops, restarts or reloads its unit.
    pub fn disturbs_unit(self) -> bool {
        self.traits().unit != UnitEffect::None
    }

    /// Whether the operation is meant to leave running the daemons that it disturbs.
    pub fn leaves_daemons_running(self) -> bool {
        self.runs() || self == Self::Reboot
    }

    /// Whether the operation needs the init system.
    pub fn asks_init(self) -> bool {
        self.traits().asks_init
    }

    /// Whether the operation replaces the unit's managed drop-in.
    pub fn writes_drop_in(self) -> bool {
        self.traits().writes_drop_in
    }

    /// Whether the operation ends the unit's override. It may also set a new one.
    pub fn replaces_override(self) -> bool {
        self.traits().replaces_override
    }

    /// Returns the other running units that the operation would stop, restart or reload if it were done to `unit`.
    pub fn affected(self, unit: &UnitEvidence) -> Vec<String> {
        let mut reached = BTreeSet::new();
        if self.stops() {
            reached.extend(&unit.dependents);
        }
        if self.starts() {
            reached.extend(&unit.conflicts);
        }
        if self.traits().unit == UnitEffect::Reload {
            reached.extend(&unit.reloads);
        }
        reached.into_iter().cloned().collect()
    }

    /// Returns the changed files that the operation would load if it were done to `unit`. A reload may load them all,
    /// because some daemons execute themselves again.
    pub fn loads(self, unit: &UnitEvidence) -> Option<&Arc<PendingFiles>> {
        unit.pending.as_ref().filter(|_| match self.traits().unit {
            UnitEffect::Restart | UnitEffect::Reload => true,
            UnitEffect::Start => unit.state.is_down(),
            UnitEffect::Stop | UnitEffect::None => false,
        })
    }

    /// Whether the operation is proven although the daemon still has this reason, because only a restart would cure it.
    pub fn leaves_stale(self, reason: Reason, unit: &UnitEvidence) -> bool {
        let has_new_configuration =
            unit.pending.iter().flat_map(|pending| &pending.files).any(|file| file.role == FileRole::Config);
        match self.traits().unit {
            UnitEffect::Start => reason.is_stale(),
            UnitEffect::Reload => reason.is_stale() && !(reason == Reason::FileChanged && has_new_configuration),
            UnitEffect::Restart | UnitEffect::Stop | UnitEffect::None => false,
        }
    }

    /// Returns the kubelet or container runtime that the operation would stop or change, if any. Restarting one is
    /// allowed.
    pub fn stopped_node_critical(self, unit: &UnitEvidence) -> Option<&String> {
        let directly = unit.names().chain(&unit.dependents).filter(|_| !self.traits().safe_for_node_critical);
        let by_conflict = unit.conflicts.iter().filter(|_| self.starts());
        directly.chain(by_conflict).find(|name| known_units::is_node_critical(name))
    }
}
