# Generated from operator/api by `cargo lab generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: transitionpolicies.nodevouch.dev
spec:
  group: nodevouch.dev
  names:
    categories:
    - nodevouch
    kind: TransitionPolicy
    plural: transitionpolicies
    singular: transitionpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.maxTier
      name: Max Tier
      type: string
    - jsonPath: .spec.paused
      name: Paused
      type: boolean
    - jsonPath: .spec.deploymentBrake
      name: Brake
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A TransitionPolicy governs all TransitionProposals in the cluster. There can be only one, and it must be named default. If it does not exist, the default of each field applies.
        properties:
          spec:
            description: Which actions can run without approval, how many approvals the others need, and when and on how many nodes at once transitions can run.
            properties:
              approvalLifetime:
                description: How long an approval stays valid. The first node must start within this time of the approval's creation, and a rollout that then makes no progress for this long needs new approvals. From 1s to 24h. Defaults to 24h.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be from 1s to 24h, with its unit
                  rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')
              approvals:
                description: The number of different users who must approve a proposal that needs approval. From 1 to 8. Defaults to 1.
                format: int64
                maximum: 8
                minimum: 1
                type: integer
              approvalsForServiceAccounts:
                description: The minimum number of approvals for a proposal that a service account created. A GitOps controller hides who wrote the commit, so with only one approval that person could approve their own change. Does not apply to the operator's own proposals. From 1 to 8. Defaults to 2.
                format: int64
                maximum: 8
                minimum: 1
                type: integer
              deploymentBrake:
                description: If true, transitions that would put a new binary or new settings into service wait. Rollbacks, repairs and other restarts continue. Defaults to false.
                type: boolean
              ignoreRestartsOf:
                description: The names of DaemonIdentities that are meant to restart often outside nodevouch, such as by a timer. Their restarts on many nodes raise no alert, and hold no rollout.
                items:
                  maxLength: 253
                  type: string
                  x-kubernetes-validations:
                  - message: must be an object name of lower-case letters, digits, hyphens and dots
                    rule: self.matches(r'^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$')
                maxItems: 64
                type: array
              maxTier:
                description: The highest tier of action that can run without approval, provided that no other rule requires one. With Observe, every action needs approval. Runtime covers Start, Restart, Reload, overrides, Rollback and Resolve. Tested also covers ApplyChange and SwitchGeneration, which count as a Rollback if they have its effect. Provision and Reboot always need approval. Defaults to Observe.
                enum:
                - Observe
                - Runtime
                - Tested
                type: string
              maxUnavailable:
                description: 'The maximum number of nodes that can be in transition at once, across all proposals: a count, or a percentage of the cluster''s nodes that is rounded down. At least one node is always allowed. Defaults to 10%.'
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a count from 0 to 1000000, or a percentage from 0% to 100%
                  rule: 'type(self) == int ? self >= 0 && self <= 1000000 : self.matches(''^(100|[1-9]?[0-9])%$'')'
              paused:
                description: Set to true to pause all proposals. Nodes in progress finish, and no other node starts. Defaults to false.
                type: boolean
              rebootWhenRequired:
                description: If true, the operator proposes a Reboot of the nodes that require one. That proposal always waits for approval, and needs the chart's executor.allowReboot. Defaults to false.
                type: boolean
              serviceAccountsMayApprove:
                description: If true, approvals from service accounts count. Approvals from agents never count. Defaults to false.
                type: boolean
              unattributedStops:
                description: What to do when a daemon with repair enabled is stopped outside nodevouch, for example by systemctl stop. Restore proposes a restart after 10 seconds. Accept treats the stop as intended, and infers an override. Defaults to Restore.
                enum:
                - Restore
                - Accept
                type: string
              windows:
                description: Maintenance windows. A node can start a transition only while one of them is open. If omitted, nodes can start at any time.
                items:
                  description: A recurring period in which nodes can start transitions.
                  properties:
                    days:
                      description: The days of the week on which the window opens. Defaults to every day.
                      items:
                        description: A day of the week.
                        enum:
                        - Mon
                        - Tue
                        - Wed
                        - Thu
                        - Fri
                        - Sat
                        - Sun
                        type: string
                      maxItems: 7
                      type: array
                    end:
                      description: The time of day at which the window closes, as HH:MM in quotes. If this is not later than start, the window closes on the next day.
                      maxLength: 5
                      type: string
                      x-kubernetes-validations:
                      - message: must be a time from 00:00 to 23:59, in quotes
                        rule: self.matches(r'^([01][0-9]|2[0-3]):[0-5][0-9]$')
                    start:
                      description: The time of day at which the window opens, as HH:MM in quotes, such as "02:00".
                      maxLength: 5
                      type: string
                      x-kubernetes-validations:
                      - message: must be a time from 00:00 to 23:59, in quotes
                        rule: self.matches(r'^([01][0-9]|2[0-3]):[0-5][0-9]$')
                    timeZone:
                      description: The IANA time zone of days, start and end, such as Europe/Berlin. Defaults to UTC.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: must be an IANA time zone, such as Europe/Berlin
                        rule: self.matches('^[A-Z]') && self != 'Local' && timestamp('2026-01-01T00:00:00Z').getHours(self) >= 0
                  required:
                  - end
                  - start
                  type: object
                maxItems: 32
                type: array
            type: object
        required:
        - spec
        title: TransitionPolicy
        type: object
        x-kubernetes-validations:
        - message: the one policy is called default
          rule: self.metadata.name == 'default'
    served: true
    storage: true
