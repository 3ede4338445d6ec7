# Generated from operator/api by `cargo lab generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodehistories.nodevouch.dev
spec:
  group: nodevouch.dev
  names:
    categories:
    - nodevouch
    kind: NodeHistory
    plural: nodehistories
    singular: nodehistory
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'A NodeHistory lists what has happened to one node''s daemons: failures, recoveries, reboots, restarts and transitions. It is a copy of a file on the node, and only that node''s reporter writes it. Read it with nodevouch history.'
        properties:
          spec:
            description: The node's history, as its reporter keeps it on the host.
            properties:
              entries:
                default: []
                description: The most recent entries of each kind, in the order in which they were recorded.
                items:
                  description: One thing that has happened on a node.
                  properties:
                    daemon:
                      description: The name of the DaemonIdentity. Absent for a reboot.
                      maxLength: 253
                      type: string
                    event:
                      description: What happened.
                      enum:
                      - Failed
                      - Stale
                      - Recovered
                      - Booted
                      - ProcessChanged
                      - OverrideInferred
                      - Transition
                      - LogsRead
                      - Tainted
                      - Untainted
                      type: string
                    followsOverride:
                      description: For ProcessChanged, true if the daemon is under an override, or this is its first start after one.
                      type: boolean
                    message:
                      description: A human-readable description.
                      maxLength: 512
                      type: string
                    reason:
                      description: For Failed and Stale, the daemon's gravest reason.
                      maxLength: 64
                      type: string
                    run:
                      description: For ProcessChanged, the daemon's new run. It has no process if the daemon has stopped.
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
                    serial:
                      description: A number that is higher for each later entry of this node.
                      format: int64
                      minimum: 0
                      type: integer
                    time:
                      description: When it happened, by the node's clock.
                      format: date-time
                      type: string
                    transition:
                      description: For Transition, what was done, for whom, and with what result.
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
                        after:
                          description: What the daemon ran when the transition ended. Absent if it had no process.
                          properties:
                            executable:
                              description: The SHA-256 of the running executable. Absent unless the daemon has a StartupReceipt.
                              maxLength: 64
                              type: string
                            loaded:
                              description: 'A short hash of all that the daemon has loaded: its executable, libraries, unit, scripts and configuration.'
                              maxLength: 64
                              type: string
                          type: object
                        approvers:
                          description: The users whose approvals counted.
                          items:
                            maxLength: 256
                            type: string
                          maxItems: 32
                          type: array
                        before:
                          description: What the daemon ran before the action. Absent if it had no process.
                          properties:
                            executable:
                              description: The SHA-256 of the running executable. Absent unless the daemon has a StartupReceipt.
                              maxLength: 64
                              type: string
                            loaded:
                              description: 'A short hash of all that the daemon has loaded: its executable, libraries, unit, scripts and configuration.'
                              maxLength: 64
                              type: string
                          type: object
                        began:
                          description: When the executor began to act. Absent if it refused, or if no reporter saw it begin.
                          format: date-time
                          type: string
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
                    user:
                      description: For LogsRead, the user who asked.
                      maxLength: 256
                      type: string
                  required:
                  - event
                  - serial
                  - time
                  type: object
                maxItems: 192
                type: array
            type: object
          status:
            description: How much of the history is in the operator's audit trail.
            properties:
              audited:
                default: 0
                description: The serial of the last entry for which the operator has printed an audit line.
                format: int64
                minimum: 0
                type: integer
            type: object
        required:
        - spec
        title: NodeHistory
        type: object
    served: true
    storage: true
    subresources:
      status: {}
