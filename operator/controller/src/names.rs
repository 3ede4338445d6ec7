//! The names and labels of the objects that the operator writes.

/// The name of the Lease that the leader holds.
pub const LEADER_LEASE: &str = "operator.nodevouch.dev";
/// An annotation on that Lease while its holder cannot keep statuses up to date, as when a watch keeps failing.
pub const STALLED_ANNOTATION: &str = "nodevouch.dev/stalled";
/// The ConfigMap that holds the rollouts' slots, and its key.
pub(crate) const SLOTS: &str = "nodevouch-slots";
pub(crate) const SLOTS_KEY: &str = "slots.json";
/// The ConfigMap that holds the audit trail's checkpoint, and its key.
pub(crate) const CHECKPOINT: &str = "nodevouch-audit";
pub(crate) const CHECKPOINT_KEY: &str = "checkpoint.json";
/// The finalizer that keeps a proposal until its transitions have ended.
pub(crate) const FINALIZER: &str = "nodevouch.dev/wind-down";
/// The label on every object that the operator makes.
pub(crate) const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "nodevouch");
pub(crate) const COMPONENT: &str = "app.kubernetes.io/component";
pub(crate) const FIELD_MANAGER: &str = "nodevouch-operator";
pub(crate) const APP_NAME: (&str, &str) = ("app.kubernetes.io/name", "nodevouch");
/// The name of a canary pod is this, followed by the id of its transition.
pub(crate) const CANARY_PREFIX: &str = "nodevouch-canary-";
pub(crate) const CANARY_COMPONENT: &str = "canary";
