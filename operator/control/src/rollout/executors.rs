//! Which nodes have an executor, and what each may act on.

use std::{collections::BTreeMap, sync::Arc};

use nodevouch_model::allowlist::Allowlist;

/// An executor's pod.
#[derive(Clone, Debug)]
pub struct ExecutorPod {
    pub node: String,
    /// The allowlist in the container's flags.
    pub allowlist: Allowlist,
}

/// The executors' pods. A pod counts whether or not it is Ready, because a Resolve is for one that is not.
#[derive(Debug, Default)]
pub struct Executors {
    /// Each pod's node, by the pod's name.
    nodes: BTreeMap<String, String>,
    /// Each pod's allowlist, by its node and its name. Equal ones are shared.
    allowlists: BTreeMap<(String, String), Arc<Allowlist>>,
    last_added: Arc<Allowlist>,
}

impl Executors {
    /// Takes in a change to the pod with this name. `None` means that it is gone.
    pub fn set(&mut self, name: String, pod: Option<ExecutorPod>) {
        if let Some(node) = self.nodes.remove(&name) {
            self.allowlists.remove(&(node, name.clone()));
        }
        let Some(ExecutorPod { node, allowlist }) = pod else { return };
        if *self.last_added != allowlist {
            self.last_added = allowlist.into();
        }
        self.allowlists.insert((node.clone(), name.clone()), self.last_added.clone());
        self.nodes.insert(name, node);
    }

    /// The allowlist of the node's executor. `None` if the node has no executor.
    pub(super) fn on(&self, node: &str) -> Option<&Allowlist> {
        let ((found, _), allowlist) = self.allowlists.range((node.to_owned(), String::new())..).next()?;
        (found == node).then_some(&**allowlist)
    }
}
