# Verifies containerd on every Linux node. If your distribution installs it in /usr/local/bin, change executable.path.
apiVersion: nodevouch.dev/v1alpha1
kind: DaemonIdentity
metadata:
  name: containerd
spec:
  unit: containerd.service
  user: root
---
apiVersion: nodevouch.dev/v1alpha1
kind: StartupReceipt
metadata:
  name: containerd
spec:
  daemon: containerd
  executable:
    path: /usr/bin/containerd
  files:
    - path: /etc/containerd/config.toml
