# Verifies the Prometheus node exporter, with the unit, user and path of Debian's prometheus-node-exporter package.
apiVersion: nodevouch.dev/v1alpha1
kind: DaemonIdentity
metadata:
  name: node-exporter
spec:
  unit: prometheus-node-exporter.service
  user: prometheus
---
apiVersion: nodevouch.dev/v1alpha1
kind: StartupReceipt
metadata:
  name: node-exporter
spec:
  daemon: node-exporter
  executable:
    path: /usr/bin/prometheus-node-exporter
