//! What a rollout needs to know of the nodes and the declarations.

use std::{collections::BTreeMap, rc::Rc};

use nodevouch_api::{
    Check, DaemonIdentitySpec, DaemonRun, DeclarationKey, IdentityRegistrySpec, Reason, RebootFinding, Scope,
    UnitEvidence,
};

use crate::{decision::facts::Declared, objects::NodeFacts};

/// The nodes and the declarations, as a rollout reads them. The index implements it, and so do the tests' hosts.
pub trait Nodes {
    /// Every Linux Node that is not terminating.
    fn all(&self) -> impl Iterator<Item = (&str, &NodeFacts)>;

    /// A Node, even one that is terminating.
    fn node(&self, name: &str) -> Option<&NodeFacts>;

    /// Whether the Node is new, and has yet to be Ready and to report.
    fn is_joining(&self, node: &str) -> bool;

    /// A DaemonIdentity. `None` unless it is declared and can be proven.
    fn daemon(&self, name: &str) -> Option<Daemon<'_>>;

    /// The names of all DaemonIdentities.
    fn daemon_names(&self) -> Vec<&str>;

    /// An IdentityRegistry. `None` unless it is declared and can be proven.
    fn registry(&self, name: &str) -> Option<Registry<'_>>;

    /// The nodes on which the daemon is down or unhealthy, each with the reason. Terminating nodes are left out.
    fn unhealthy(&self, daemon: &str) -> BTreeMap<&str, Reason>;

    /// The nodes on which the daemon works, and does not run what is on disk.
    fn stale(&self, daemon: &str) -> Vec<&str>;

    /// The id of each set of files that has changed since a daemon of the node loaded it, by the node's fresh report.
    fn changed_files(&self, node: &str) -> Vec<&str>;

    /// The nodes on which the daemon is down or unhealthy, or may be. Nodes that are joining or terminating are left
    /// out.
    fn unavailable(&self, daemon: &str) -> BTreeMap<&str, Unavailable>;

    /// The daemon's unit, or each instance of its template, by the node's report if that is fresh. This costs much less
    /// than [`Self::view_daemon`].
    fn units(&self, node: &str, daemon: &str) -> Vec<&UnitEvidence>;

    /// The UID of a declaration. `None` if it does not exist.
    fn declaration_uid(&self, key: &DeclarationKey) -> Option<&str>;

    /// What the node's report shows of a daemon.
    fn view_daemon(&self, node: &str, daemon: &str) -> Seen<DaemonView<'_>>;

    /// What the node's report shows of the whole node. `None` unless that is fresh, and covers every declaration.
    fn view_node(&self, node: &str) -> Option<NodeView<'_>>;

    /// Whether a registry is verified on the node.
    fn view_registry(&self, node: &str, registry: &str) -> Seen<bool>;
}

/// A DaemonIdentity that can be proven.
pub struct Daemon<'a> {
    pub spec: &'a DaemonIdentitySpec,
    /// The daemon's unit. `None` for a process that no init system manages, and for a user unit.
    pub unit: Option<String>,
    /// How many nodes the identity selects and applies to.
    pub nodes: usize,
    /// How many of those are new, and have no evidence yet.
    pub joining: usize,
}

/// Why a daemon cannot be counted on, on one node.
#[derive(Clone, Copy, Debug)]
pub struct Unavailable {
    pub reason: Reason,
    /// The daemon is known not to work, or its Node is not Ready. Otherwise it may well be serving.
    pub is_down: bool,
}

/// An IdentityRegistry that can be proven.
pub struct Registry<'a> {
    pub spec: &'a IdentityRegistrySpec,
    /// The digest of the registry's table, as the nodes are given it.
    pub table: &'a str,
}

/// What one node shows of one declaration.
pub enum Seen<T> {
    /// The node is gone, or the declaration does not select it, does not apply to it, or has no instance there.
    NotSelected,
    /// The node has no fresh evidence of the declaration.
    NoEvidence,
    Visible(T),
}

/// One node with all of its declarations.
pub struct NodeView<'a> {
    pub boot_id: &'a str,
    /// Whether the node requires a reboot.
    pub reboot: RebootFinding,
    /// Every identity that selects the node.
    pub declared: Vec<Declared<'a>>,
    pub declarations: Vec<DeclarationView<'a>>,
}

/// One declaration on one node.
pub struct DeclarationView<'a> {
    pub key: DeclarationKey,
    /// The reason in the node's report.
    pub reason: Reason,
    pub message: &'a str,
    /// The operator counts it as verified.
    pub is_verified: bool,
    pub run: DaemonRun,
}

/// One daemon on one node.
pub struct DaemonView<'a> {
    pub unit: &'a UnitEvidence,
    pub run: DaemonRun,
    /// Every reported reason of the daemon's identity, whose gravest comes first, and of its receipts and bindings.
    pub reasons: Vec<Reason>,
    /// The reasons of those declarations that the operator does not count as verified. A pass is not enough for that:
    /// the Node must also be Ready.
    pub unverified: Vec<Reason>,
    pub coverage: Coverage,
    /// One of the daemon's bindings has fallen silent after it was heard.
    pub lapsed: bool,
    /// Every identity that selects the node.
    pub declared: Rc<[Declared<'a>]>,
    /// If the daemon's unit is a template, a view of each instance. The fields above are then those of the worst one.
    pub instances: Vec<DaemonView<'a>>,
}

impl DaemonView<'_> {
    /// The first of its reasons that says that the daemon is down or unhealthy, if any does.
    pub(super) fn why_down_or_unhealthy(&self) -> Option<Reason> {
        self.reasons.iter().copied().find(|reason| reason.is_down_or_unhealthy())
    }

    /// The views of a template's instances, or else this view alone.
    pub(super) fn units(&self) -> &[Self] {
        if self.instances.is_empty() { std::slice::from_ref(self) } else { &self.instances }
    }

    /// The view of the daemon, or if it is a template, of its instance `unit`. `None` if there is no such instance.
    pub(super) fn of_unit(&self, unit: &str) -> Option<&Self> {
        if self.instances.is_empty() {
            Some(self)
        } else {
            self.instances.iter().find(|instance| instance.unit.name == unit)
        }
    }
}

/// Which checks a node makes of a daemon, besides those of its identity.
///
/// If a receipt or a binding was meant for the node and cannot be proven, its kind does not count as covered, whatever
/// others of that kind there are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Coverage {
    pub receipt: bool,
    pub health: bool,
    pub conformance: bool,
    /// A receipt has the digest of the unit's files.
    pub unit_files: bool,
}

impl Coverage {
    /// Whether the node would report `reason` if it applied. If not, its absence says nothing, and `onlyIfReason` must
    /// wait.
    pub(super) fn would_show(self, reason: Reason) -> bool {
        // A reason that no check of a daemon gives does not depend on what is declared for the daemon.
        let mut checks = Check::giving(reason).filter(|check| check.traits().scope != Scope::Registry).peekable();
        checks.peek().is_none() || checks.any(|check| self.includes(check, reason))
    }

    /// Whether the node makes `check`. A field that is not declared is never wrong, so it is enough that the check's
    /// declaration exists.
    fn includes(self, check: Check, reason: Reason) -> bool {
        match check.traits().scope {
            // The unit's files can have changed whether or not their digest is declared.
            Scope::Receipt if check == Check::UnitDigest && reason.is_stale() => self.receipt && self.unit_files,
            // A daemon with no receipt gets these checks with its identity.
            Scope::Receipt if [Check::OtherExecutables, Check::Libraries, Check::Files].contains(&check) => true,
            Scope::Receipt | Scope::ReceiptFile => self.receipt,
            Scope::Conformance => self.conformance,
            Scope::Binding => self.health,
            Scope::Identity | Scope::Liveness | Scope::OtherUnits => true,
            Scope::Registry => false,
        }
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
            "Started NoMainProcess WrongExecutable StartTimeMismatch UnitFileUntrusted ReceiptMissing \
             ReceiptIsSymlink ReceiptNotRegular ReceiptHardLinked ReceiptDirectoryUntrusted ReceiptWrongOwner \
             ReceiptWrongMode ReceiptTooLarge ReceiptMalformed ReceiptMissingKey ReceiptExtraKey ReceiptEdited \
             ReceiptWrongDaemon ReceiptFromOtherBoot ReceiptProcessGone ReceiptPidReused ReceiptOtherProcess \
             MainProcessIsWrapper ReceiptTimeInvalid WrongDigest WrongArguments WrongVersion SupervisorUntrusted \
             WrongUnitDigest WrongFileDigest UnitNotEnabled StartBudgetExceeded \
             BootBudgetExceeded StoppedGracefully StopUnproven AwaitingReceipt BudgetUnmeasurable"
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
