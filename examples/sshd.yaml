# Verifies sshd on every Linux node. On Debian the unit is ssh.service, and sshd.service works as its alias.
apiVersion: nodevouch.dev/v1alpha1
kind: DaemonIdentity
metadata:
  name: sshd
spec:
  unit: sshd.service
  user: root
---
apiVersion: nodevouch.dev/v1alpha1
kind: StartupReceipt
metadata:
  name: sshd
spec:
  daemon: sshd
  executable:
    path: /usr/sbin/sshd
  files:
    - path: /etc/ssh/sshd_config
    - path: /etc/ssh/sshd_config.d/*.conf
