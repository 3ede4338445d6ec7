//! What goes into the controller, and what comes out of it besides writes.

use std::time::Duration;

use nodevouch_api::{DeclarationKey, Kind};
use nodevouch_model::{Moment, plan::Declaration};
use strum::VariantArray;

use crate::{
    audit::HistoryFacts,
    audit_checkpoint::Checkpoint,
    audit_line::AuditLine,
    index::KeyChange,
    objects::{LeaseState, NodeFacts, OwnedObject, ReportFacts, ReporterPod, StoredDeclaration},
    rollout::RolloutObject,
    write::{WriteKey, WriteResult},
};

/// Something that has happened. Where an event carries an object, `None` means that the object is gone.
#[derive(Debug)]
pub enum Event {
    /// A watch has finished its list, or has ended and must list again.
    Watch {
        resource: Resource,
        synced: bool,
    },
    /// A declaration, with what writing its status needs.
    Declaration(DeclarationKey, Option<Box<(Declaration, StoredDeclaration)>>),
    /// A Node, with its age.
    Node(String, Option<(NodeFacts, Duration)>),
    /// A NodeReport, by its node's name.
    Report(String, Option<Box<ReportFacts>>),
    /// A node's Lease. `listed` means that it came in a list, so the change may be of any age.
    Lease {
        node: String,
        lease: Option<(OwnedObject, LeaseState)>,
        listed: bool,
    },
    /// A reporter's pod, by the pod's name.
    ReporterPod(String, Option<ReporterPod>),
    Rollout(RolloutObject),
    /// A NodeHistory, by its node's name.
    History(String, Option<HistoryFacts>),
    /// The audit trail's checkpoint, with its ConfigMap's resource version.
    AuditCheckpoint(Option<(Checkpoint, String)>),
    /// The watch on Leases has delivered the leader's Lease.
    LeaderLease {
        version: Option<String>,
        vacant: bool,
    },
    /// A round of the election has read this version of the leader's Lease, or has written it if `renewed` is set.
    /// `began` is when that round began.
    Probed {
        version: String,
        began: Moment,
        renewed: bool,
    },
    /// Until when this replica may write.
    Leadership {
        until: Option<Moment>,
    },
    /// A [`Write`](crate::write::Write) has ended.
    Written {
        key: WriteKey,
        result: WriteResult,
    },
    /// Decide what follows from the events so far, and from the time. Send it after each batch of events, and at
    /// [`Controller::poll_timeout`](crate::Controller::poll_timeout).
    Tick,
}

/// What the operator has a watch on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Resource {
    #[strum(to_string = "{0}")]
    Declarations(Kind),
    Nodes,
    Reports,
    Leases,
    ReporterPods,
    Proposals,
    NodeSets,
    Approvals,
    Policy,
    NodeTransitions,
    Slots,
    ExecutorPods,
    OperatorPods,
    Canaries,
    NodeHistories,
    AuditCheckpoint,
}

impl Resource {
    /// Every resource, with one `Declarations` for each kind.
    pub fn all() -> impl Iterator<Item = Self> {
        use Resource::*;
        let others = [
            Nodes,
            Reports,
            ReporterPods,
            Proposals,
            NodeSets,
            Approvals,
            Policy,
            NodeTransitions,
            Slots,
            ExecutorPods,
            OperatorPods,
            Canaries,
            NodeHistories,
            AuditCheckpoint,
            Leases,
        ];
        Kind::VARIANTS.iter().copied().map(Declarations).chain(others)
    }

    /// Whether verdicts depend on the resource. The controller decides nothing while such a watch is not synced. Any
    /// other holds up only rollouts and repairs.
    pub fn is_needed_for_verdicts(self) -> bool {
        use Resource::*;
        match self {
            Declarations(_) | Nodes | Reports | Leases | ReporterPods => true,
            Proposals | NodeSets | Approvals | Policy | NodeTransitions | Slots | ExecutorPods | OperatorPods
            | Canaries | NodeHistories | AuditCheckpoint => false,
        }
    }
}

/// Something to do once, with no retry and no answer.
#[derive(Debug)]
pub enum Notice {
    /// Print the audit line, and record an Event on its object, which has this UID if that is known.
    Audit { line: Box<AuditLine>, uid: Option<String> },
    /// Record an Event on the TrustBinding with this UID.
    KeyChanged { change: KeyChange, binding_uid: String },
    /// The watches are healthy again after this long.
    OutageEnded(Duration),
    /// The API server answers, but the watches deliver nothing. Restart them all.
    RelistEverything,
    /// A watch on declarations shows another spec than the stored one. Restart those watches.
    RelistDeclarations,
    /// Lists of the policy and the approvals keep differing from their watches. Restart those two.
    RelistPolicyAndApprovals,
    /// Nobody leads. Run a round of the election now.
    LeaderLeaseVacant,
}
