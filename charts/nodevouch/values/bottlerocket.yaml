# Bottlerocket's SELinux policy lets only super_t use D-Bus. That type is not confined by SELinux at all.
reporter:
  seLinuxOptions: &super {user: system_u, role: system_r, type: super_t, level: s0}
executor:
  seLinuxOptions: *super
  # Takes effect once executor.enabled is true.
  allowedUnits: [containerd, kubelet]
