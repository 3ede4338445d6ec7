# Restarts containerd, one node at a time, on each node where its binary has been replaced on disk since it started.
apiVersion: nodevouch.dev/v1alpha1
kind: TransitionProposal
metadata:
  name: restart-containerd-cve
spec:
  daemon: containerd
  action: Restart
  reason: Load the patched binary
  onlyIfReason: [ExecutableReplaced]
  rollout: {maxUnavailable: 1, soak: 30s, timeout: 5m}
