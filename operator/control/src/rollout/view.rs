//! What a rollout needs to know of the fleet.

use std::collections::BTreeMap;

use nodevouch_api::{Check, DaemonIdentitySpec, DaemonRun, IdentityRegistrySpec, Reason, Scope, UnitEvidence};

use crate::objects::NodeFacts;

pub trait Nodes {
    /// Every Node that is not terminating.
    fn all(&self) -> impl Iterator<Item = (&str, &NodeFacts)>;

    fn node(&self, name: &str) -> Option<&NodeFacts>;

    /// Nothing, unless it is declared and can be proven.
    fn daemon(&self, name: &str) -> Option<Daemon<'_>>;

    /// The names of those that ask for repair.
    fn repaired(&self) -> Vec<&str>;

    /// Nothing, unless it is declared and can be proven.
    fn registry(&self, name: &str) -> Option<Registry<'_>>;

    /// The nodes on which it is down or unwell.
    fn troubled(&self, daemon: &str) -> BTreeMap<&str, Reason>;

    fn see(&self, node: &str, daemon: &str) -> Seen<DaemonView<'_>>;

    /// Whether it counts as verified there.
    fn see_registry(&self, node: &str, registry: &str) -> Seen<bool>;
}

pub struct Daemon<'a> {
    pub spec: &'a DaemonIdentitySpec,
    /// Absent for a process that no init system manages, and for a user unit.
    pub unit: Option<String>,
    /// How many it selects.
    pub nodes: usize,
}

pub struct Registry<'a> {
    pub spec: &'a IdentityRegistrySpec,
    /// The digest of what the nodes have of it.
    pub table: &'a str,
}

pub enum Seen<T> {
    /// The node is gone, or the declaration does not select it.
    NotSelected,
    /// It has no evidence that can be believed.
    NoEvidence,
    Visible(T),
}

/// One daemon on one node.
pub struct DaemonView<'a> {
    pub unit: &'a UnitEvidence,
    pub run: DaemonRun,
    /// Of its identity, its receipts and its bindings.
    pub reasons: Vec<Reason>,
    /// Of those that do not count as verified, which also takes a Node that is Ready.
    pub unverified: Vec<Reason>,
    pub watched: Coverage,
    /// One of its bindings has fallen silent after it was heard.
    pub lapsed: bool,
    /// Every identity that selects the node, with a name that its unit has there.
    pub declared: Vec<(String, &'a DaemonIdentitySpec)>,
}

/// What the node looks at, besides who the daemon is. A receipt or a binding that was meant for it and cannot be proven
/// leaves a gap, whatever others there are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Coverage {
    pub receipt: bool,
    pub health: bool,
    pub conformance: bool,
    /// A receipt has the digest of the unit's files.
    pub unit_files: bool,
}

impl Coverage {
    /// Whether the node would give `reason` if it held. If not, its absence says nothing, and `onlyIfReason` must wait.
    pub(super) fn would_show(self, reason: Reason) -> bool {
        // A reason that no check of a daemon gives does not depend on what is declared for the daemon.
        let mut checks = Check::giving(reason).filter(|check| check.traits().scope != Scope::Registry).peekable();
        checks.peek().is_none() || checks.any(|check| self.includes(check, reason))
    }

    /// A field that is not declared is never wrong, so it is enough that the check's declaration exists.
    fn includes(self, check: Check, reason: Reason) -> bool {
        match check.traits().scope {
            // The unit's files can be newer than the process whether or not their digest is declared.
            Scope::Receipt if check == Check::UnitDigest && reason.awaits_restart() => self.receipt && self.unit_files,
            Scope::Receipt | Scope::ReceiptFile => self.receipt,
            Scope::Conformance => self.conformance,
            Scope::Binding => self.health,
            Scope::Identity | Scope::OtherUnits => true,
            Scope::Registry => false,
        }
    }
}

impl<'a> DaemonView<'a> {
    pub(super) fn identities_of(&self, unit: &str) -> Vec<&'a DaemonIdentitySpec> {
        self.declared.iter().filter(|(name, _)| name == unit).map(|(_, spec)| *spec).collect()
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    /// The reasons that a node with `coverage` can show, and one with only an identity cannot.
    fn gained(coverage: Coverage) -> String {
        let is_gained = |reason: &&Reason| coverage.would_show(**reason) && !Coverage::default().would_show(**reason);
        Reason::VARIANTS.iter().filter(is_gained).map(Reason::to_string).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn only_if_reason_waits_for_the_declaration_whose_check_gives_the_reason() {
        let none = Coverage::default();
        assert_eq!(
            gained(Coverage { receipt: true, ..none }),
            "Started NoMainProcess WrongExecutable ExecutableReplaced StartTimeMismatch UnitFileUntrusted ReceiptMissing \
             ReceiptIsSymlink ReceiptNotRegular ReceiptHardLinked ReceiptDirectoryUntrusted ReceiptWrongOwner \
             ReceiptWrongMode ReceiptTooLarge ReceiptMalformed ReceiptMissingKey ReceiptExtraKey ReceiptEdited \
             ReceiptWrongDaemon ReceiptFromOtherBoot ReceiptProcessGone ReceiptPidReused ReceiptOtherProcess \
             MainProcessIsWrapper ReceiptTimeInvalid WrongDigest WrongArguments WrongVersion SupervisorUntrusted \
             WrongUnitDigest UnitNotEnabled StartBudgetExceeded BootBudgetExceeded StoppedGracefully StopUnproven \
             AwaitingReceipt Hashing BudgetUnmeasurable"
        );
        assert_eq!(
            gained(Coverage { health: true, ..none }),
            "HealthActive HealthDegraded HealthFailed HealthSilent BindingConflict KeyFileMissing KeyFileInvalid \
             KeyFileUntrusted HealthWarming AwaitingHealth HealthVoided"
        );
        assert_eq!(
            gained(Coverage { conformance: true, ..none }),
            "UnitFileUntrusted RestartRequired UnitNotRegistered UnitNotHardened DirectoryMissing WrongOwnership"
        );
        assert!(Coverage { receipt: true, unit_files: true, ..none }.would_show(Reason::RestartRequired));
        let all = Coverage { receipt: true, health: true, conformance: true, unit_files: true };
        assert!(Reason::VARIANTS.iter().all(|reason| all.would_show(*reason)));
    }
}
