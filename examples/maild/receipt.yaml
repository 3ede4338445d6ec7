# Declares the example daemon in operator/evidence/examples/maild.rs, and requires the receipt file that it writes at
# startup.
apiVersion: nodevouch.dev/v1alpha1
kind: DaemonIdentity
metadata:
  name: maild
spec:
  unit: maild.service
  user: mail
---
apiVersion: nodevouch.dev/v1alpha1
kind: StartupReceipt
metadata:
  name: maild
spec:
  daemon: maild
  path: /var/lib/maild/active.json
  executable:
    path: /opt/maild/maild
  argv: [/opt/maild/maild, /etc/maild/health.key, /var/lib/maild]
  version: 1.0.0
  requireEnabled: true
  budget:
    startToActive: 30s
