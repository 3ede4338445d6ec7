# k3s, where one unit runs both the kubelet and containerd.
executor:
  # Takes effect once executor.enabled is true.
  allowedUnits: [k3s, k3s-agent]
