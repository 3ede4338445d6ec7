# For the spec of a Kustomization with `wait: true`, from Flux 2.5 on.
#
# A daemon that is down may come back, so only Stalled fails at once, and anything else at the timeout. Flux's CEL has no
# clock, so it cannot look at validUntil.
healthCheckExprs:
  - apiVersion: nodevouch.dev/v1alpha1
    kind: DaemonIdentity
    inProgress: &unseen status.observedGeneration != metadata.generation
    failed: &stalled has(status.conditions) && status.conditions.exists(c, c.type == 'Stalled' && c.status == 'True')
    current: &ready has(status.conditions) && status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
  - apiVersion: nodevouch.dev/v1alpha1
    kind: IdentityRegistry
    inProgress: *unseen
    failed: *stalled
    current: *ready
  - apiVersion: nodevouch.dev/v1alpha1
    kind: StartupReceipt
    inProgress: *unseen
    failed: *stalled
    current: *ready
  - apiVersion: nodevouch.dev/v1alpha1
    kind: TrustBinding
    inProgress: *unseen
    failed: *stalled
    current: *ready
  - apiVersion: nodevouch.dev/v1alpha1
    kind: TransitionProposal
    inProgress: *unseen
    failed: *stalled
    current: *ready
  - apiVersion: nodevouch.dev/v1alpha1
    kind: TransitionApproval
    current: has(metadata.name)
  - apiVersion: nodevouch.dev/v1alpha1
    kind: TransitionPolicy
    current: has(metadata.name)
  - apiVersion: nodevouch.dev/v1alpha1
    kind: ProposalNodeSet
    current: has(metadata.name)
  - apiVersion: nodevouch.dev/v1alpha1
    kind: NodeHistory
    current: has(metadata.name)
  - apiVersion: nodevouch.dev/v1alpha1
    kind: NodeReport
    # Only a declaration's status says whether a report counts.
    current: "false"
  - apiVersion: nodevouch.dev/v1alpha1
    kind: NodeTransition
    inProgress: "!has(status.current) || status.current.id != spec.id"
    failed: status.current.step in ['Failed', 'Refused']
    current: status.current.step == 'Succeeded'
