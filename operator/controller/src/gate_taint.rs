//! The gate's taint, whose key is a setting.

use std::{str::FromStr, sync::Arc};

use k8s_openapi::api::core::v1::Taint;
use nodevouch_api::{GATE_TAINT, GATE_TAINT_VALUE, TRANSITION_TAINT};

/// How the keys of Kubernetes' and the autoscalers' own taints start. The chart's schema refuses the same keys.
const TAKEN: [&str; 5] = [
    "node.kubernetes.io/",
    "node-role.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "karpenter.sh/",
    "ToBeDeletedByClusterAutoscaler",
];

/// The taint that the gate sets.
///
/// The operator recognizes a taint from before a change of the key by the default key, or by the gate's value. An
/// annotation could not record the old key, because a kubelet may edit its Node's annotations, and could then have the
/// operator remove any taint.
#[derive(Clone, Debug)]
pub struct GateTaint {
    pub(crate) key: Arc<str>,
}

impl Default for GateTaint {
    fn default() -> Self {
        Self { key: GATE_TAINT.into() }
    }
}

impl FromStr for GateTaint {
    type Err = &'static str;

    /// The gate removes every taint that has its key, so the key must be nobody else's.
    fn from_str(key: &str) -> Result<Self, Self::Err> {
        let is_taken = key == TRANSITION_TAINT || TAKEN.iter().any(|start| key.starts_with(start));
        if is_taken {
            Err("that taint has another meaning; choose a key of your own")
        } else {
            Ok(Self { key: key.into() })
        }
    }
}

impl GateTaint {
    pub(crate) fn to_taint(&self) -> Taint {
        let value = (*self.key != *GATE_TAINT).then(|| GATE_TAINT_VALUE.to_owned());
        Taint { key: self.key.to_string(), value, effect: "NoSchedule".into(), ..Default::default() }
    }

    /// Whether `taint` is the gate's, under the present key or an earlier one.
    pub(crate) fn owns(&self, taint: &Taint) -> bool {
        taint.key == *self.key || taint.key == GATE_TAINT || taint.value.as_deref() == Some(GATE_TAINT_VALUE)
    }

    /// Whether `taint` is the gate's, and has an earlier key or lacks the value.
    pub(crate) fn is_outdated(&self, taint: &Taint) -> bool {
        let is_marked = taint.key == GATE_TAINT || taint.value.as_deref() == Some(GATE_TAINT_VALUE);
        self.owns(taint) && (taint.key != *self.key || !is_marked)
    }
}
