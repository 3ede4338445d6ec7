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

/// Returns the key and the value of the label that names a Node's pool: the first provider's label that it has, or else
/// any label whose key ends in `pool`.
pub fn pool_label(labels: &Labels) -> Option<(&String, &String)> {
    let of_provider = POOL_LABELS.iter().find_map(|key| labels.get_key_value(*key));
    of_provider.or_else(|| labels.iter().find(|(key, _)| key.ends_with("pool")))
}

/// Returns the name by which people know a Node's pool, or `none` if no label names one.
pub fn pool_name(labels: &Labels) -> &str {
    match pool_label(labels) {
        Some((key, value)) if value.is_empty() || key == POOL_LABELS[0] => key.rsplit('/').next().unwrap_or(key),
        Some((_, value)) => value,
        None => "none",
    }
}

/// Returns a text that is the same for the Nodes of one pool. It comes from [`pool_label`], or else from the Node's name
/// up to its first digit.
pub fn pool_of(node: &str, labels: &Labels) -> String {
    match pool_label(labels) {
        Some((key, value)) => format!("{key}={value}"),
        None => node.chars().take_while(|character| !character.is_ascii_digit()).collect(),
    }
}
