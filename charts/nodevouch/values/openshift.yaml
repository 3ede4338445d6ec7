# OpenShift. The chart grants the privileged SCC by itself wherever it finds that API. With `helm template`, add
# `--api-versions security.openshift.io/v1`.
reporter:
  podAnnotations: &scc {openshift.io/required-scc: privileged}
executor:
  podAnnotations: *scc
  # Takes effect once executor.enabled is true.
  allowedUnits: [crio, kubelet]
