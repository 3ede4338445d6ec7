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

/// If this variable is set, the lab runs the oldest Kubernetes and Helm that the chart supports.
pub const OLDEST: &str = "NODEVOUCH_LAB_OLDEST";

pub fn is_oldest() -> bool {
    std::env::var_os(OLDEST).is_some()
}

/// The newest Kubernetes that the lab runs. kubectl is always of this version, because the tests use its flags.
pub(super) const KUBERNETES: &str = "1.34.3";

pub(crate) fn kubernetes_version() -> &'static str {
    if is_oldest() { "1.30.3" } else { KUBERNETES }
}

pub(super) fn helm_version() -> &'static str {
    if is_oldest() { "3.19.0" } else { "4.2.0" }
}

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
