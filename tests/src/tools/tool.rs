//! The programs that the lab runs, and their pinned versions.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Etcd,
    ApiServer,
    ControllerManager,
    Scheduler,
    Kubelet,
    Kubectl,
    Helm,
    Actionlint,
    CargoDeny,
}

pub(super) const KUBERNETES: &str = "1.34.3";
pub(super) const HELM: &str = "4.2.0";
/// conda-forge has no later etcd.
pub(super) const CONDA_ETCD: &str = "3.4.16";

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Scheduler => "kube-scheduler",
            Self::Kubelet => "kubelet",
            Self::Kubectl => "kubectl",
            Self::Helm => "helm",
            Self::Actionlint => "actionlint",
            Self::CargoDeny => "cargo-deny",
        }
    }
}
