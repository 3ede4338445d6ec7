# kind, with the image loaded by `kind load image-archive target/nodevouch.tar`.
image: {repository: localhost/nodevouch, tag: dev, pullPolicy: Never}
operator:
  replicas: 1
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Exists}
executor:
  enabled: true
  allowedUnits: [containerd, kubelet]
