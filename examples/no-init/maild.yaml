# Verifies a process that no init system manages. The reporter finds it through its PID file.
apiVersion: nodevouch.dev/v1alpha1
kind: DaemonIdentity
metadata:
  name: maild
spec:
  init: None
  pidFile: /opt/maild/maild.pid
  user: mail
---
apiVersion: nodevouch.dev/v1alpha1
kind: StartupReceipt
metadata:
  name: maild
spec:
  daemon: maild
  executable:
    path: /opt/maild/maild
