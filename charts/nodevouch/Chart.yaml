apiVersion: v2
name: nodevouch
description: Proves the host daemons under a Kubernetes cluster
type: application
version: 0.2.0
appVersion: 0.2.0
# ValidatingAdmissionPolicy, and the node's name in a pod's token.
kubeVersion: ">=1.30.0-0"
keywords: [node, systemd, daemon, health]
annotations:
  artifacthub.io/license: Apache-2.0
