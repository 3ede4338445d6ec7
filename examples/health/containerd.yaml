# Requires signed health for containerd. On each node, containerd-health.service signs the statements with that node's
# own key. The DaemonIdentity is in ../containerd.yaml.
apiVersion: nodevouch.dev/v1alpha1
kind: TrustBinding
metadata:
  name: containerd
spec:
  daemon: containerd
  healthContract: nodevouch.containerd.answers.v1
  sourceRuntime: containerd-{node}
  keyFrom:
    hostPath: /etc/nodevouch/containerd.key.pub
  maxSilence: 30s
