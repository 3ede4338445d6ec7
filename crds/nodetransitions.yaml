# Generated from operator/api by `cargo lab generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodetransitions.nodevouch.dev
spec:
  group: nodevouch.dev
  names:
    categories:
    - nodevouch
    kind: NodeTransition
    plural: nodetransitions
    singular: nodetransition
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.intent.proposal
      name: Proposal
      type: string
    - jsonPath: .spec.intent.action
      name: Action
      type: string
    - jsonPath: .spec.stage
      name: Stage
      type: string
    - jsonPath: .status.current.step
      name: Step
      type: string
    - jsonPath: .status.current.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'A NodeTransition holds the action that one node is asked to carry out, and the result. Users do not write it: only the operator can write its spec, and only that node''s executor can write its status.'
        properties:
          spec:
            description: The most recent transition that the operator has assigned to this node.
            properties:
              checks:
                description: What the operator will check on the node once the executor has succeeded. Removed once the transition is proven or withdrawn. Otherwise its pods count for the next transition of the same daemon too. With several daemons, it stays until they have been proven together.
                properties:
                  probeSeconds:
                    default: 0
                    description: How long after the action those pods are first looked at, in seconds. By then the slowest of their readiness and liveness probes has had the time to fail.
                    format: int64
                    minimum: 0
                    type: integer
                  readyPods:
                    description: The UIDs of the pods that were steadily Ready before the action. Those that still exist must be Ready again. For a Reboot, a DaemonSet's UID stands for its pod.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 4096
                    type: array
                  reboot:
                    description: What else a Reboot must show.
                    properties:
                      bootId:
                        description: The node's boot id. The node must report another one afterwards.
                        maxLength: 64
                        type: string
                      declarations:
                        description: The declarations that must be verified afterwards, each as KIND/NAME.
                        items:
                          maxLength: 320
                          type: string
                        maxItems: 1024
                        type: array
                      working:
                        description: The other DaemonIdentities whose daemons were working, each as KIND/NAME. Those must work again afterwards.
                        items:
                          maxLength: 320
                          type: string
                        maxItems: 256
                        type: array
                    required:
                    - bootId
                    type: object
                  startPod:
                    description: True if a new pod must start on the node.
                    type: boolean
                  together:
                    description: True if the proposal has several daemons. The pods are then looked at only when those soak together, after the last action on the node.
                    type: boolean
                type: object
              id:
                description: The unique id of this transition, made of the proposal's metadata.uid, the serial and any instancesDone.
                maxLength: 96
                type: string
              instancesDone:
                description: How many units the proposal has already done on this node, if it has several daemons or a template's instances. Each unit is a transition of its own, and those that follow one another share a serial.
                format: int64
                minimum: 0
                type: integer
              intent:
                description: The action to carry out, with everything that the executor needs to check it. Absent if the transition was withdrawn before an intent was written.
                properties:
                  action:
                    description: The action to carry out.
                    enum:
                    - Start
                    - Restart
                    - Reload
                    - Stop
                    - SetOverride
                    - LiftOverride
                    - ApplyChange
                    - SwitchGeneration
                    - Rollback
                    - Provision
                    - Resolve
                    - Reboot
                    type: string
                  administrator:
                    description: True if the proposer has the RBAC verb administer, and so can lift another user's override.
                    type: boolean
                  affected:
                    description: The other units on this node that the decision allows the action to affect.
                    items:
                      maxLength: 256
                      type: string
                    maxItems: 128
                    type: array
                  approvedWith:
                    description: The name of the proposal that stopped the daemon, if its approval is what allows this action. The executor acts only if its journal agrees.
                    maxLength: 253
                    type: string
                  approvers:
                    description: The users whose approvals counted.
                    items:
                      maxLength: 256
                      type: string
                    maxItems: 32
                    type: array
                  assumes:
                    description: The state, Stopped or Failed, that the decision assumed the unit to be in. Absent if the decision does not depend on the unit being down.
                    enum:
                    - Running
                    - Stopped
                    - Failed
                    - Respawning
                    - Changing
                    type: string
                  change:
                    description: The generation of the managed drop-in to put into effect, for ApplyChange, SwitchGeneration and Rollback.
                    properties:
                      from:
                        description: The generation that must be in effect before the change. An undo restores it.
                        format: int64
                        minimum: 0
                        type: integer
                      settings:
                        description: All directives that the drop-in sets after the change.
                        maxProperties: 64
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      to:
                        description: The generation to put into effect.
                        format: int64
                        minimum: 0
                        type: integer
                    required:
                    - from
                    - settings
                    - to
                    type: object
                  daemon:
                    description: The name of the DaemonIdentity or, for Provision, of the IdentityRegistry. Empty for Reboot.
                    maxLength: 253
                    type: string
                  expiresAt:
                    description: The time after which the executor does not start the action.
                    format: date-time
                    type: string
                  loads:
                    description: The id of the changed files that the decision allows the action to load. Absent if it may load none.
                    maxLength: 64
                    type: string
                  manifest:
                    description: A digest of the proposal's name and spec. A node refuses a digest that it has already carried out, so that re-creating a proposal does not repeat it.
                    maxLength: 64
                    type: string
                  onlyIfReason:
                    description: If set, the executor acts only if the daemon still reports one of these reasons.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 16
                    type: array
                  override:
                    description: The override to set, for Stop and SetOverride.
                    properties:
                      desired:
                        description: The desired state. LeaveAlone does nothing to the daemon, and keeps repair and other transitions away from it. Stopped also stops the daemon. Absent is like Stopped, but also allows the unit to be removed from the node.
                        enum:
                        - LeaveAlone
                        - Stopped
                        - Absent
                        type: string
                      thenStart:
                        description: If true, the daemon is started again when the override expires or is lifted. Neither that start, nor a lift by the override's holder, needs another approval. Allowed only if desired is Stopped, and until is not NextBoot. Defaults to false.
                        type: boolean
                      until:
                        description: 'When the override ends: NextBoot, Explicit (only when it is lifted), or an RFC 3339 time such as 2027-01-31T06:00:00Z, which is compared with the node''s clock. Defaults to NextBoot.'
                        maxLength: 40
                        type: string
                        x-kubernetes-validations:
                        - message: must be NextBoot, Explicit, or a time such as 2027-01-31T06:00:00Z
                          rule: self.matches(r'^(NextBoot|Explicit|[0-9]{4}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:[0-5][0-9]:[0-5][0-9](\.[0-9]{1,9})?(Z|[+-][0-9]{2}:[0-9]{2}))$')
                    required:
                    - desired
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .thenStart
                      message: goes with the desired state Stopped, and an until other than NextBoot
                      rule: '!self.?thenStart.orValue(false) || self.desired == ''Stopped'' && self.?until.orValue(''NextBoot'') != ''NextBoot'''
                  proposal:
                    description: The name of the TransitionProposal.
                    maxLength: 253
                    type: string
                  proposer:
                    description: The author of the proposal, for display. Includes the agent, if one acted for the user.
                    maxLength: 256
                    type: string
                  provisioning:
                    description: The account table to install, for Provision.
                    properties:
                      quarantineDays:
                        description: The registry's quarantineDays, which appears in comments in the generated sysusers.d file.
                        format: int64
                        minimum: 0
                        type: integer
                      table:
                        description: The digest of the account table that the decision covers. The executor gets the table itself from the reporter.
                        maxLength: 64
                        type: string
                    required:
                    - quarantineDays
                    - table
                    type: object
                  soakMillis:
                    description: How long the daemon must then stay verified, in milliseconds.
                    format: int64
                    minimum: 0
                    type: integer
                  timeoutMillis:
                    description: How long to wait for the daemon to become verified after the action, in milliseconds.
                    format: int64
                    minimum: 0
                    type: integer
                  unit:
                    description: The daemon's unit, or one instance of its template. Empty for Provision and Reboot.
                    maxLength: 256
                    type: string
                  user:
                    default: ''
                    description: The proposer's user name. This user becomes the holder of any override that the action sets.
                    maxLength: 1024
                    type: string
                required:
                - action
                - daemon
                - expiresAt
                - manifest
                - proposal
                - proposer
                - soakMillis
                - timeoutMillis
                - unit
                type: object
              proposalReason:
                description: The proposal's spec.reason, for the node's history.
                maxLength: 256
                type: string
              result:
                description: 'The result of the operator''s own checks: Proven, or else why it fails a transition in which the executor has succeeded. The executor then corrects its record.'
                properties:
                  message:
                    description: A human-readable message that says what happened and what to do next.
                    maxLength: 512
                    type: string
                  reason:
                    description: A machine-readable reason in CamelCase.
                    maxLength: 64
                    type: string
                required:
                - message
                - reason
                type: object
              serial:
                description: A counter that increases with each transition on this node, so that a delayed write cannot bring back an earlier transition.
                format: int64
                minimum: 0
                type: integer
              stage:
                description: What the operator wants from the executor. Prepare asks it to confirm that it would act, before the node is drained. Act asks it to carry out the action. Withdrawn takes back either request.
                enum:
                - Prepare
                - Act
                - Withdrawn
                type: string
              withdrawal:
                description: Why the operator withdrew the transition. Set only in the stage Withdrawn.
                properties:
                  message:
                    description: A human-readable message that says what happened and what to do next.
                    maxLength: 512
                    type: string
                  reason:
                    description: A machine-readable reason in CamelCase.
                    maxLength: 64
                    type: string
                required:
                - message
                - reason
                type: object
            required:
            - id
            - serial
            - stage
            type: object
          status:
            description: What the node's executor has done, as recorded in its journal.
            properties:
              current:
                description: The most recent transition that the executor has picked up.
                properties:
                  action:
                    description: The action that was requested.
                    enum:
                    - Start
                    - Restart
                    - Reload
                    - Stop
                    - SetOverride
                    - LiftOverride
                    - ApplyChange
                    - SwitchGeneration
                    - Rollback
                    - Provision
                    - Resolve
                    - Reboot
                    type: string
                  approvers:
                    description: The users whose approvals counted.
                    items:
                      maxLength: 256
                      type: string
                    maxItems: 32
                    type: array
                  daemon:
                    description: The name of the DaemonIdentity or, for Provision, of the IdentityRegistry. Empty for Reboot.
                    maxLength: 253
                    type: string
                  id:
                    description: The spec.id of the transition.
                    maxLength: 96
                    type: string
                  message:
                    description: A human-readable message that says what happened and what to do next.
                    maxLength: 512
                    type: string
                  proposal:
                    description: The name of the TransitionProposal.
                    maxLength: 253
                    type: string
                  proposalReason:
                    description: The proposal's spec.reason.
                    maxLength: 256
                    type: string
                  proposer:
                    description: The author of the proposal.
                    maxLength: 256
                    type: string
                  reason:
                    description: A machine-readable reason in CamelCase.
                    maxLength: 64
                    type: string
                  run:
                    description: The run of the daemon that resulted from the action.
                    properties:
                      invocationId:
                        description: The systemd invocation id of the run.
                        maxLength: 32
                        type: string
                      processId:
                        description: The id of the main process. Absent if the run has none.
                        format: int64
                        minimum: 0
                        type: integer
                      processStartTicks:
                        description: When the main process started, in clock ticks since boot.
                        format: int64
                        minimum: 0
                        type: integer
                    type: object
                  step:
                    description: How far the executor has got. Waiting, Prepared, Acting and Proving (verifying the result) mean that the transition has not finished. Succeeded, Failed and Refused are final, and Refused means that nothing was done.
                    enum:
                    - Waiting
                    - Prepared
                    - Acting
                    - Proving
                    - Succeeded
                    - Failed
                    - Refused
                    type: string
                  time:
                    description: When the transition reached this step, by the node's clock.
                    format: date-time
                    type: string
                required:
                - action
                - daemon
                - id
                - message
                - proposal
                - proposer
                - reason
                - step
                - time
                type: object
              history:
                description: The last 16 transitions in which the executor acted, oldest first.
                items:
                  description: The executor's record of one transition.
                  properties:
                    action:
                      description: The action that was requested.
                      enum:
                      - Start
                      - Restart
                      - Reload
                      - Stop
                      - SetOverride
                      - LiftOverride
                      - ApplyChange
                      - SwitchGeneration
                      - Rollback
                      - Provision
                      - Resolve
                      - Reboot
                      type: string
                    approvers:
                      description: The users whose approvals counted.
                      items:
                        maxLength: 256
                        type: string
                      maxItems: 32
                      type: array
                    daemon:
                      description: The name of the DaemonIdentity or, for Provision, of the IdentityRegistry. Empty for Reboot.
                      maxLength: 253
                      type: string
                    id:
                      description: The spec.id of the transition.
                      maxLength: 96
                      type: string
                    message:
                      description: A human-readable message that says what happened and what to do next.
                      maxLength: 512
                      type: string
                    proposal:
                      description: The name of the TransitionProposal.
                      maxLength: 253
                      type: string
                    proposalReason:
                      description: The proposal's spec.reason.
                      maxLength: 256
                      type: string
                    proposer:
                      description: The author of the proposal.
                      maxLength: 256
                      type: string
                    reason:
                      description: A machine-readable reason in CamelCase.
                      maxLength: 64
                      type: string
                    run:
                      description: The run of the daemon that resulted from the action.
                      properties:
                        invocationId:
                          description: The systemd invocation id of the run.
                          maxLength: 32
                          type: string
                        processId:
                          description: The id of the main process. Absent if the run has none.
                          format: int64
                          minimum: 0
                          type: integer
                        processStartTicks:
                          description: When the main process started, in clock ticks since boot.
                          format: int64
                          minimum: 0
                          type: integer
                      type: object
                    step:
                      description: How far the executor has got. Waiting, Prepared, Acting and Proving (verifying the result) mean that the transition has not finished. Succeeded, Failed and Refused are final, and Refused means that nothing was done.
                      enum:
                      - Waiting
                      - Prepared
                      - Acting
                      - Proving
                      - Succeeded
                      - Failed
                      - Refused
                      type: string
                    time:
                      description: When the transition reached this step, by the node's clock.
                      format: date-time
                      type: string
                  required:
                  - action
                  - daemon
                  - id
                  - message
                  - proposal
                  - proposer
                  - reason
                  - step
                  - time
                  type: object
                maxItems: 16
                type: array
            type: object
        required:
        - spec
        title: NodeTransition
        type: object
    served: true
    storage: true
    subresources:
      status: {}
