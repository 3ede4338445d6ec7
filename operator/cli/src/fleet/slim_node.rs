//! A Node without the parts that no command reads. Its managed fields and its list of images would take most of the time
//! that it takes to parse a fleet.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{Node, NodeCondition, NodeSpec, NodeStatus, NodeSystemInfo},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
};
use serde::{Deserialize, Deserializer};

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = Node)]
pub(super) struct SlimNode {
    #[serde(deserialize_with = "slim_metadata")]
    metadata: ObjectMeta,
    spec: Option<NodeSpec>,
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: Option<String>,
    uid: Option<String>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    conditions: Option<Vec<NodeCondition>>,
    node_info: Option<NodeSystemInfo>,
}

fn slim_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    let Metadata { name, uid, creation_timestamp, deletion_timestamp, labels, annotations } =
        Metadata::deserialize(deserializer)?;
    Ok(ObjectMeta { name, uid, creation_timestamp, deletion_timestamp, labels, annotations, ..Default::default() })
}

impl From<SlimNode> for Node {
    fn from(node: SlimNode) -> Self {
        let Status { conditions, node_info } = node.status;
        let status = NodeStatus { conditions, node_info, ..Default::default() };
        Self { metadata: node.metadata, spec: node.spec, status: Some(status) }
    }
}
