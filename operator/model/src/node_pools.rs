//! Tells which node pool a Node belongs to.

use nodevouch_api::Labels;

/// The labels by which the common providers name a node's pool.
const POOL_LABELS: [&str; 7] = [
    "node-role.kubernetes.io/control-plane",
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "doks.digitalocean.com/node-pool",
    "kops.k8s.io/instancegroup",
];

/// Returns the key and the value of the first provider's label for a pool that a Node has.
pub fn provider_label(labels: &Labels) -> Option<(&String, &String)> {
    POOL_LABELS.iter().find_map(|key| labels.get_key_value(*key))
}

/// Returns a text that is the same for the Nodes of one pool. It comes from a provider's label, or else from any label
/// whose key ends in `pool`, or else from the Node's name up to its first digit.
pub fn pool_of(node: &str, labels: &Labels) -> String {
    match provider_label(labels).or_else(|| labels.iter().find(|(key, _)| key.ends_with("pool"))) {
        Some((key, value)) => format!("{key}={value}"),
        None => node.chars().take_while(|character| !character.is_ascii_digit()).collect(),
    }
}
