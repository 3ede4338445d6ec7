# Generated from operator/api by `cargo lab generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: transitionproposals.nodevouch.dev
spec:
  group: nodevouch.dev
  names:
    categories:
    - nodevouch
    kind: TransitionProposal
    plural: transitionproposals
    shortNames:
    - proposal
    - proposals
    singular: transitionproposal
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .spec.daemon
      name: Daemon
      type: string
    - jsonPath: .spec.daemons
      name: Daemons
      priority: 1
      type: string
    - jsonPath: .spec.registry
      name: Registry
      priority: 1
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.progress
      name: Nodes
      type: string
    - jsonPath: .spec.author.name
      name: Author
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A TransitionProposal requests an action on host daemons, such as a restart, or a reboot of nodes. The operator decides whether the action is allowed, waits for any approvals that it needs, rolls it out node by node, and verifies the result on each node.
        properties:
          spec:
            description: The action to carry out and the nodes to carry it out on. Only paused and cancelled can be edited after creation.
            properties:
              action:
                description: The action to carry out. Start, Restart and Reload act on the daemon's unit. Stop, SetOverride and LiftOverride set or remove an override, which marks the daemon as deliberately stopped or left alone. ApplyChange, SwitchGeneration and Rollback change the unit's settings and restart it. Provision creates a registry's accounts. Resolve unblocks a node after a failed undo, or sets its damaged journal aside. Reboot reboots the node.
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
              author:
                description: The user who created the proposal. Set by the operator's admission webhook, which overwrites any value that you supply.
                properties:
                  agent:
                    description: The name of the agent that acted for the user, from the user extra nodevouch.dev/agent. Absent if the user acted directly.
                    maxLength: 1024
                    type: string
                  groups:
                    description: The groups that the user belonged to when the object was created.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 1024
                    type: array
                  instance:
                    description: The UID of the caller's pod or, if it has none, the id of its credential. Absent if the request carried neither.
                    maxLength: 1024
                    type: string
                  name:
                    description: The user name, as authenticated by the API server.
                    maxLength: 1024
                    type: string
                  sealed:
                    description: The user's uid and extra, which some authorizers need. They can hold credentials, so they are encrypted with a key that only the operator has. Absent if the request carried neither.
                    maxLength: 32768
                    type: string
                required:
                - name
                type: object
              cancelled:
                description: Set to true to end the proposal. Nodes in progress finish, and no other node starts. This cannot be undone. Defaults to false.
                type: boolean
              change:
                description: 'The systemd directives to set, as a map from name to value, such as MemoryMax: 512M. They are merged into the settings from earlier changes. Required for the action ApplyChange, and not allowed with any other.'
                maxProperties: 64
                minProperties: 1
                type: object
                x-kubernetes-preserve-unknown-fields: true
              daemon:
                description: The name of the DaemonIdentity to act on. Required unless daemons is set, or the action is Provision or Reboot.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be an object name of lower-case letters, digits, hyphens and dots
                  rule: self.matches(r'^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$')
              daemons:
                description: The names of up to 64 DaemonIdentities to act on, in place of daemon. Allowed with the actions Start, Restart and Reload. Each node is drained once. Its daemons are acted on in dependency order, and then soak together.
                items:
                  maxLength: 253
                  type: string
                  x-kubernetes-validations:
                  - message: must be an object name of lower-case letters, digits, hyphens and dots
                    rule: self.matches(r'^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$')
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              dryRun:
                description: If true, the operator records its decision in the status and changes nothing. The proposal ends in the phase DryRun, or Rejected if it would not be allowed. Defaults to false.
                type: boolean
              generation:
                description: The number of the generation (a saved version of the unit's managed drop-in) to switch to. 0 removes the drop-in. Required for the action SwitchGeneration, and not allowed with any other.
                format: int64
                minimum: 0
                type: integer
              nodeName:
                description: Limits the proposal to one node, which must be one of the daemon's nodes. Cannot be combined with nodeSelector or nodeNames.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be an object name of lower-case letters, digits, hyphens and dots
                  rule: self.matches(r'^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$')
              nodeNames:
                description: Limits the proposal to the listed nodes, which must all be nodes of the daemon. Cannot be combined with nodeSelector or nodeName.
                items:
                  maxLength: 253
                  type: string
                maxItems: 10000
                type: array
              nodeSelector:
                description: Limits the proposal to those of the daemon's nodes that match this label selector. Set at most one of nodeSelector, nodeName and nodeNames. If none is set, the proposal covers all of the daemon's nodes.
                properties:
                  matchExpressions:
                    description: A list of label requirements. An object must meet all of them.
                    items:
                      description: A requirement on the value of one label.
                      properties:
                        key:
                          description: The label key that the requirement applies to.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label key, such as pool or example.com/pool
                            rule: self.matches(r'^([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$')
                        operator:
                          description: 'How the label must relate to values: In, NotIn, Exists or DoesNotExist.'
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The label values. Must be non-empty for In and NotIn, and empty for Exists and DoesNotExist.
                          items:
                            maxLength: 63
                            type: string
                            x-kubernetes-validations:
                            - message: must be a label value of letters, digits, hyphens, underscores and dots
                              rule: self.matches(r'^([A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?)?$')
                          maxItems: 256
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values, and Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be a label value of letters, digits, hyphens, underscores and dots
                        rule: self.matches(r'^([A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?)?$')
                    description: A map of labels. An object must have all of them, with these values.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a label key, such as pool or example.com/pool
                      rule: self.all(key, size(key) <= 317 && key.matches(r'^([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$'))
                type: object
              notAfter:
                description: The deadline for the first node to start, after which the proposal expires. A proposal can run without approval only if this is at most 24 hours after its creation. If omitted, the proposal never expires and always needs approval.
                format: date-time
                type: string
              onlyIfReason:
                description: Limits the proposal to nodes where the DaemonIdentity, or one of its StartupReceipts or TrustBindings, reports one of these reasons, such as ExecutableReplaced. If omitted, nodes are not filtered by reason.
                items:
                  maxLength: 64
                  pattern: ^(Running|Completed|Listening|Active|Scheduled|NotApplicable|Started|UnitNotFound|NoInstances|UnitMasked|UnitInvalid|UnitInactive|UnitFailed|ProcessExited|CrashLooping|PidFileMissing|PidFileInvalid|PidFileStale|AccountMissing|WrongUser|WrongGroup|NoMainProcess|WrongExecutable|ExecutableReplaced|StartTimeMismatch|UnitFileUntrusted|Starting|AccountUnresolved|ClockStepped|ProcessStopped|ProcessFrozen|ProcessStuck|DescriptorsExhausted|TimerElapsed|JobFailed|MemberFailed|ChildMissing|ProbeFailed|PortNotOwned|AwaitingProgress|AwaitingProbe|ReceiptMissing|ReceiptIsSymlink|ReceiptNotRegular|ReceiptHardLinked|ReceiptDirectoryUntrusted|ReceiptWrongOwner|ReceiptWrongMode|ReceiptTooLarge|ReceiptMalformed|ReceiptMissingKey|ReceiptExtraKey|ReceiptEdited|ReceiptWrongDaemon|ReceiptFromOtherBoot|ReceiptProcessGone|ReceiptPidReused|ReceiptOtherProcess|MainProcessIsWrapper|ReceiptTimeInvalid|WrongDigest|WrongArguments|WrongVersion|SupervisorUntrusted|WrongUnitDigest|RestartRequired|LibraryReplaced|FileChanged|WrongFileDigest|UnitNotEnabled|StartBudgetExceeded|BootBudgetExceeded|StoppedGracefully|StopUnproven|AwaitingReceipt|Hashing|BudgetUnmeasurable|ProcessUnknown|HealthActive|HealthDegraded|HealthFailed|HealthSilent|BindingConflict|KeyFileMissing|KeyFileInvalid|KeyFileUntrusted|HealthWarming|AwaitingHealth|HealthVoided|SessionUnitInstalled|UnitNotRegistered|UnitNotHardened|ReplacedUnitNotMasked|DirectoryMissing|WrongOwnership|ConformanceUnsupported|Installed|Purged|NumberTaken|NameTaken|AccountIncomplete|MembershipMissing|UserNamedAfterGroup|UnlistedMember|LoginShell|UnitWithoutRow|AccountMisused|TombstoneInUse|RetiredAccountExists|FragmentMissing|FragmentDiffers|PurgeLeftover|PurgeScanning|OverrideViolated|Overridden|NoHostPid|AccessDenied|InitUnavailable|HostUnreadable|SocketUnavailable|SocketReplaced|ReportTooLarge)$
                  type: string
                maxItems: 16
                type: array
              onlyIfRequired:
                description: If true, only the nodes that require a reboot are rebooted. Allowed with the action Reboot. Defaults to false.
                type: boolean
              onlyIfStale:
                description: If true, a daemon is acted on only where it does not run the code and configuration that are on disk. Allowed with the actions Restart and Reload, and not together with onlyIfReason. Defaults to false.
                type: boolean
              override:
                description: 'The override to set: the desired state of the daemon, and how long it lasts. Required for the action SetOverride, and not allowed with any other.'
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
              paused:
                description: Set to true to pause the rollout. Nodes in progress finish, and no other node starts until this is false again. Defaults to false.
                type: boolean
              reason:
                description: One line of free text that tells approvers and later readers why the action is needed.
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: must be one line that is not blank
                  rule: self.matches(r'^ *[^ \x00-\x1f\x7f-\x9f][^\x00-\x1f\x7f-\x9f]*$')
              registry:
                description: The name of the IdentityRegistry whose accounts to create. Required for the action Provision, and not allowed with any other.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be an object name of lower-case letters, digits, hyphens and dots
                  rule: self.matches(r'^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$')
              rollout:
                description: Controls how the action moves across the nodes. If omitted, it runs on one node at a time, and only a Reboot drains the node.
                properties:
                  drain:
                    description: What to do with a node's pods during its transition. None leaves them alone. Cordon keeps new pods off the node. Evict also evicts the pods that are running there. Defaults to None, and for a Reboot to Evict.
                    enum:
                    - None
                    - Cordon
                    - Evict
                    type: string
                  maxUnavailable:
                    description: 'The maximum number of this proposal''s nodes that can be unavailable at once: a count, or a percentage that is rounded down. A node is unavailable while it is in transition, and while its daemon is down or unknown. At least one node is always allowed. Defaults to 1.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a count from 0 to 1000000, or a percentage from 0% to 100%
                      rule: 'type(self) == int ? self >= 0 && self <= 1000000 : self.matches(''^(100|[1-9]?[0-9])%$'')'
                  pauseAfter:
                    description: If set, only this many nodes start at first. Once they have succeeded, the operator sets paused to true, and the rollout waits until someone resumes it.
                    format: int64
                    maximum: 10000
                    minimum: 1
                    type: integer
                  perTopology:
                    description: The key of a node label, such as topology.kubernetes.io/zone. If set, maxUnavailable applies separately to each value of the label, and nodes without the label form one group. If omitted, it applies to all nodes together.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: must be a label key, such as pool or example.com/pool
                      rule: self.matches(r'^([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$')
                  soak:
                    description: How long the daemon must stay verified after the action before the node counts as done. From 0s to 24h. Defaults to 30s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be at most 24h, with its unit
                      rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$') && duration(self) >= duration('0s') && duration(self) <= duration('24h')
                  timeout:
                    description: How long to wait for the daemon to become verified after the action. The same limit applies separately to draining the node, and to its pods after the soak. From 1s to 24h. Defaults to 5m, and for a Reboot to 15m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be from 1s to 24h, with its unit
                      rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')
                  waitForPods:
                    description: A label selector for pods in any namespace. If set, each node is cordoned, and nothing is evicted or done there until these pods have finished. The timeout does not apply to this wait.
                    properties:
                      matchExpressions:
                        description: A list of label requirements. An object must meet all of them.
                        items:
                          description: A requirement on the value of one label.
                          properties:
                            key:
                              description: The label key that the requirement applies to.
                              maxLength: 317
                              type: string
                              x-kubernetes-validations:
                              - message: must be a label key, such as pool or example.com/pool
                                rule: self.matches(r'^([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$')
                            operator:
                              description: 'How the label must relate to values: In, NotIn, Exists or DoesNotExist.'
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The label values. Must be non-empty for In and NotIn, and empty for Exists and DoesNotExist.
                              items:
                                maxLength: 63
                                type: string
                                x-kubernetes-validations:
                                - message: must be a label value of letters, digits, hyphens, underscores and dots
                                  rule: self.matches(r'^([A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?)?$')
                              maxItems: 256
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .values
                            message: In and NotIn need values, and Exists and DoesNotExist take none
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        maxItems: 32
                        type: array
                      matchLabels:
                        additionalProperties:
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label value of letters, digits, hyphens, underscores and dots
                            rule: self.matches(r'^([A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?)?$')
                        description: A map of labels. An object must have all of them, with these values.
                        maxProperties: 32
                        type: object
                        x-kubernetes-validations:
                        - message: each key must be a label key, such as pool or example.com/pool
                          rule: self.all(key, size(key) <= 317 && key.matches(r'^([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$'))
                    type: object
                type: object
              until:
                description: 'For the action Stop, when the stop ends: an RFC 3339 time, Explicit (only when it is lifted) or NextBoot. With a time or Explicit, the proposal''s approval also covers starting the daemon again. Defaults to NextBoot.'
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be NextBoot, Explicit, or a time such as 2027-01-31T06:00:00Z
                  rule: self.matches(r'^(NextBoot|Explicit|[0-9]{4}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:[0-5][0-9]:[0-5][0-9](\.[0-9]{1,9})?(Z|[+-][0-9]{2}:[0-9]{2}))$')
            required:
            - action
            type: object
            x-kubernetes-validations:
            - message: only paused and cancelled may be edited; make a new proposal
              rule: '(has(self.daemon) ? has(oldSelf.daemon) && self.daemon == oldSelf.daemon : !has(oldSelf.daemon)) && (has(self.daemons) ? has(oldSelf.daemons) && self.daemons == oldSelf.daemons : !has(oldSelf.daemons)) && (has(self.registry) ? has(oldSelf.registry) && self.registry == oldSelf.registry : !has(oldSelf.registry)) && (has(self.action) ? has(oldSelf.action) && self.action == oldSelf.action : !has(oldSelf.action)) && (has(self.override) ? has(oldSelf.override) && self.override == oldSelf.override : !has(oldSelf.override)) && (has(self.until) ? has(oldSelf.until) && self.until == oldSelf.until : !has(oldSelf.until)) && (has(self.change) ? has(oldSelf.change) && self.change == oldSelf.change : !has(oldSelf.change)) && (has(self.generation) ? has(oldSelf.generation) && self.generation == oldSelf.generation : !has(oldSelf.generation)) && (has(self.reason) ? has(oldSelf.reason) && self.reason == oldSelf.reason : !has(oldSelf.reason)) && (has(self.nodeSelector) ? has(oldSelf.nodeSelector) && self.nodeSelector == oldSelf.nodeSelector : !has(oldSelf.nodeSelector)) && (has(self.nodeName) ? has(oldSelf.nodeName) && self.nodeName == oldSelf.nodeName : !has(oldSelf.nodeName)) && (has(self.nodeNames) ? has(oldSelf.nodeNames) && self.nodeNames == oldSelf.nodeNames : !has(oldSelf.nodeNames)) && (has(self.onlyIfReason) ? has(oldSelf.onlyIfReason) && self.onlyIfReason == oldSelf.onlyIfReason : !has(oldSelf.onlyIfReason)) && (has(self.onlyIfStale) ? has(oldSelf.onlyIfStale) && self.onlyIfStale == oldSelf.onlyIfStale : !has(oldSelf.onlyIfStale)) && (has(self.onlyIfRequired) ? has(oldSelf.onlyIfRequired) && self.onlyIfRequired == oldSelf.onlyIfRequired : !has(oldSelf.onlyIfRequired)) && (has(self.rollout) ? has(oldSelf.rollout) && self.rollout == oldSelf.rollout : !has(oldSelf.rollout)) && (has(self.dryRun) ? has(oldSelf.dryRun) && self.dryRun == oldSelf.dryRun : !has(oldSelf.dryRun)) && (has(self.notAfter) ? has(oldSelf.notAfter) && self.notAfter == oldSelf.notAfter : !has(oldSelf.notAfter)) && (has(self.author) ? has(oldSelf.author) && self.author == oldSelf.author : !has(oldSelf.author))'
            - fieldPath: .cancelled
              message: cannot be taken back; make a new proposal
              rule: self.?cancelled.orValue(false) || !oldSelf.?cancelled.orValue(false)
            - fieldPath: .nodeSelector
              message: give only one of nodeSelector, nodeName and nodeNames
              rule: '[has(self.nodeSelector), has(self.nodeName), has(self.nodeNames)].filter(given, given).size() <= 1'
            - fieldPath: .daemon
              message: is needed for every action but Provision, which takes a registry instead, and Reboot
              rule: has(self.daemons) || has(self.daemon) != (self.action in ['Provision', 'Reboot'])
            - fieldPath: .daemons
              message: goes in place of daemon, with the action Start, Restart or Reload
              rule: '!has(self.daemons) || !has(self.daemon) && self.action in [''Start'', ''Restart'', ''Reload'']'
            - fieldPath: .onlyIfStale
              message: goes with the action Restart or Reload, in place of onlyIfReason
              rule: '!self.?onlyIfStale.orValue(false) || self.action in [''Restart'', ''Reload''] && size(self.?onlyIfReason.orValue([])) == 0'
            - fieldPath: .onlyIfRequired
              message: goes with the action Reboot
              rule: '!self.?onlyIfRequired.orValue(false) || self.action == ''Reboot'''
            - fieldPath: .onlyIfReason
              message: does not go with the action Reboot, which takes onlyIfRequired
              rule: self.action != 'Reboot' || size(self.?onlyIfReason.orValue([])) == 0
            - fieldPath: .until
              message: goes with the action Stop; for SetOverride, give override.until
              rule: '!has(self.until) || self.action == ''Stop'''
            - fieldPath: .registry
              message: goes with the action Provision, which needs it
              rule: has(self.registry) == (self.action == 'Provision')
            - fieldPath: .override
              message: goes with the action SetOverride, which needs it
              rule: has(self.override) == (self.action == 'SetOverride')
            - fieldPath: .change
              message: goes with the action ApplyChange, which needs at least one directive in it
              rule: has(self.change) == (self.action == 'ApplyChange')
            - fieldPath: .generation
              message: goes with the action SwitchGeneration, which needs it
              rule: has(self.generation) == (self.action == 'SwitchGeneration')
          status:
            default: {}
            description: The operator's decision on the proposal, and the progress of its rollout.
            properties:
              approvals:
                description: The TransitionApprovals that name this proposal, up to 32. Those that count come first, followed by the newest of those that are ignored.
                items:
                  description: A TransitionApproval that names the proposal, and whether it counts.
                  properties:
                    author:
                      description: The user who created the TransitionApproval.
                      maxLength: 256
                      type: string
                    decision:
                      description: Approve or Deny.
                      enum:
                      - Approve
                      - Deny
                      type: string
                    ignored:
                      description: Why the approval or denial does not count. Absent if it counts.
                      maxLength: 512
                      type: string
                    name:
                      description: The name of the TransitionApproval.
                      maxLength: 253
                      type: string
                    reason:
                      description: The TransitionApproval's spec.reason.
                      maxLength: 256
                      type: string
                    time:
                      description: When the TransitionApproval was created.
                      format: date-time
                      type: string
                  required:
                  - author
                  - decision
                  - name
                  type: object
                maxItems: 32
                type: array
              approvalsNeeded:
                description: The number of different users who must approve. Absent unless the decision is AskFirst.
                format: int64
                minimum: 0
                type: integer
              circumstances:
                description: 'Conditions that hold on every node and can exempt the action from a rule: UnitFailed (the unit has failed), UnattributedStop (it went down, and no transition or override accounts for that), LastKnownGood (the change returns to the settings of the last known good generation) and ApprovedWithStop (the action ends a stop whose approval covers that).'
                items:
                  description: A state of the unit that can exempt an action from a rule.
                  enum:
                  - UnitFailed
                  - UnattributedStop
                  - LastKnownGood
                  - ApprovedWithStop
                  type: string
                maxItems: 8
                type: array
              conditions:
                description: Standard conditions. Ready is True only in the phase Succeeded. Reconciling is True until the proposal finishes. Stalled is True if it finishes in any phase other than Succeeded. Compact is True while nodes.compact is set.
                items:
                  description: A standard Kubernetes condition.
                  properties:
                    lastTransitionTime:
                      description: When the condition last changed from one status to another.
                      format: date-time
                      type: string
                    message:
                      description: A human-readable explanation of the status.
                      maxLength: 512
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: A machine-readable reason for the status, in CamelCase.
                      maxLength: 64
                      type: string
                    status:
                      description: 'The status of the condition: True, False or Unknown.'
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    type:
                      description: 'The type of the condition: Ready, Reconciling, Stalled or, only on a proposal, Compact.'
                      enum:
                      - Ready
                      - Reconciling
                      - Stalled
                      - Compact
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              decision:
                description: Whether the proposal is allowed, needs approval or is rejected, and which rules led to that.
                properties:
                  class:
                    description: Who can approve, if the outcome is AskFirst. An Approver needs the RBAC verb approve on the declaration. An Administrator needs both approve and administer.
                    enum:
                    - Approver
                    - Administrator
                    type: string
                  outcome:
                    description: Allow (the proposal runs without approval), AskFirst (it needs approval) or Reject (it cannot run).
                    enum:
                    - Allow
                    - AskFirst
                    - Reject
                    type: string
                  rules:
                    description: Every rule that objected to the proposal. Rules that reject it come first.
                    items:
                      description: A decision rule that objected to a proposal, or warned about it.
                      properties:
                        message:
                          description: A human-readable explanation of the rule's objection.
                          maxLength: 512
                          type: string
                        rule:
                          description: The name of the rule.
                          enum:
                          - NoCapability
                          - Core
                          - NoUnit
                          - TooManyUnits
                          - StopsLifeline
                          - NeedsSystemd
                          - ReadOnly
                          - GenerationUnknown
                          - GenerationsDiffer
                          - DirectiveUnknown
                          - DirectiveLocked
                          - NoExecutor
                          - UnitNotAllowed
                          - DirectiveNotAllowed
                          - RegistryNotAllowed
                          - RebootNotAllowed
                          - Unsupported
                          - Security
                          - External
                          - UserData
                          - Automation
                          - SecurityOverride
                          - NotRoutine
                          - GenerationUnproven
                          - SensitiveSetting
                          - ChangedConfiguration
                          - Reboot
                          - NonReversible
                          - SessionLoss
                          - DataInterruption
                          - ConnectivityLoss
                          - BelowConformance
                          - SyntaxError
                          - AboveMaxTier
                          - Replayable
                          - NoHealthCheck
                          - NotEnabled
                          - EndsOverride
                          - ApprovedWithStop
                          type: string
                      required:
                      - message
                      - rule
                      type: object
                    maxItems: 32
                    type: array
                  tier:
                    description: The tier of the action, which is compared with the TransitionPolicy's maxTier.
                    enum:
                    - Observe
                    - Runtime
                    - Tested
                    type: string
                  warnings:
                    description: What an approver should know, although it does not change the outcome.
                    items:
                      description: A decision rule that objected to a proposal, or warned about it.
                      properties:
                        message:
                          description: A human-readable explanation of the rule's objection.
                          maxLength: 512
                          type: string
                        rule:
                          description: The name of the rule.
                          enum:
                          - NoCapability
                          - Core
                          - NoUnit
                          - TooManyUnits
                          - StopsLifeline
                          - NeedsSystemd
                          - ReadOnly
                          - GenerationUnknown
                          - GenerationsDiffer
                          - DirectiveUnknown
                          - DirectiveLocked
                          - NoExecutor
                          - UnitNotAllowed
                          - DirectiveNotAllowed
                          - RegistryNotAllowed
                          - RebootNotAllowed
                          - Unsupported
                          - Security
                          - External
                          - UserData
                          - Automation
                          - SecurityOverride
                          - NotRoutine
                          - GenerationUnproven
                          - SensitiveSetting
                          - ChangedConfiguration
                          - Reboot
                          - NonReversible
                          - SessionLoss
                          - DataInterruption
                          - ConnectivityLoss
                          - BelowConformance
                          - SyntaxError
                          - AboveMaxTier
                          - Replayable
                          - NoHealthCheck
                          - NotEnabled
                          - EndsOverride
                          - ApprovedWithStop
                          type: string
                      required:
                      - message
                      - rule
                      type: object
                    maxItems: 32
                    type: array
                required:
                - outcome
                - tier
                type: object
              digest:
                description: Identifies the current decision. A TransitionApproval must carry this value to count. It covers the proposal's UID and spec, its nodes, its facts and the policy.
                maxLength: 71
                type: string
              earlierDigests:
                description: The proposal's previous digests, newest first. A denial that names one of them still counts, but an approval does not.
                items:
                  maxLength: 71
                  type: string
                maxItems: 32
                type: array
              emptyDirPods:
                description: The pods whose emptyDir data the drain would lose. Set only if rollout.drain is Evict.
                properties:
                  count:
                    description: How many there are on the proposal's nodes.
                    format: int64
                    minimum: 0
                    type: integer
                  names:
                    description: Up to 32 of them, each as NAMESPACE/NAME.
                    items:
                      maxLength: 320
                      type: string
                    maxItems: 32
                    type: array
                required:
                - count
                type: object
              facts:
                description: What the action would disturb, combined over all nodes. If a node's facts go beyond these when the rollout reaches it, the proposal is decided again and earlier approvals stop counting.
                properties:
                  daemons:
                    description: The other DaemonIdentities that declare one of those units. The proposer and the approvers need their RBAC verbs on each of these too.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 1024
                    type: array
                  disruption:
                    description: The disruption that users of the affected units would notice.
                    items:
                      description: What users notice when a daemon is stopped, restarted or reloaded.
                      enum:
                      - Brief
                      - SessionLoss
                      - DataInterruption
                      - ConnectivityLoss
                      type: string
                    maxItems: 8
                    type: array
                  hazards:
                    description: Other findings that can make the decision stricter, such as StopsLifeline (the action would stop or change the kubelet or the container runtime).
                    items:
                      description: A finding about an action that can cause it to be rejected, to need approval, or to get a warning.
                      enum:
                      - NoUnit
                      - TooManyUnits
                      - StopsLifeline
                      - NeedsSystemd
                      - ReadOnly
                      - GenerationUnknown
                      - GenerationsDiffer
                      - DirectiveUnknown
                      - DirectiveLocked
                      - NoExecutor
                      - UnitNotAllowed
                      - DirectiveNotAllowed
                      - RegistryNotAllowed
                      - Unsupported
                      - BelowConformance
                      - ChangesNotRoutine
                      - GenerationUnproven
                      - SensitiveSetting
                      - SyntaxError
                      - NoHealthCheck
                      - RebootNotAllowed
                      - ChangedConfiguration
                      type: string
                    maxItems: 32
                    type: array
                  loads:
                    description: The id of each set of changed files that the action would load on some node. status.loads describes them.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 10000
                    type: array
                  notEnabled:
                    description: For a Reboot, the DaemonIdentities that run on some node, and are not enabled there.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 1024
                    type: array
                  overridden:
                    description: For a Reboot, the DaemonIdentities with an override on some node that a boot would end or violate.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 1024
                    type: array
                  recovery:
                    default: Idempotent
                    description: 'How the action can be recovered from: Idempotent (safe to repeat), Revertible (can be undone) or NonReversible (cannot be undone).'
                    enum:
                    - Idempotent
                    - Revertible
                    - NonReversible
                    type: string
                  sensitivity:
                    description: The combined sensitivity of the affected units.
                    items:
                      description: What is at stake if a daemon is stopped, restarted or changed.
                      enum:
                      - Routine
                      - Security
                      - UserData
                      - External
                      - Core
                      type: string
                    maxItems: 8
                    type: array
                  settings:
                    description: The unit settings that the action would set or remove. For Provision, the digest of the account table that it would install.
                    items:
                      maxLength: 1100
                      type: string
                    maxItems: 256
                    type: array
                  units:
                    description: The daemon's unit, and the running units that the action would stop, restart or reload with it.
                    items:
                      maxLength: 256
                      type: string
                    maxItems: 1024
                    type: array
                type: object
              finishedAt:
                description: When the proposal reached a final phase.
                format: date-time
                type: string
              halt:
                description: Why the rollout has halted. While this is set, no other node starts, and the proposal ends when the running nodes finish.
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
              hasPaused:
                description: True once the rollout has made the pause that rollout.pauseAfter asks for.
                type: boolean
              lastChange:
                description: What the last write of this status changed. If the operator is killed before it has printed the audit lines for that, the next one prints them. Removed once the proposal has finished and they are printed.
                properties:
                  events:
                    description: One entry for each audit line.
                    items:
                      description: One audit line of a proposal. The rest of the line follows from the proposal.
                      properties:
                        event:
                          description: What has happened.
                          enum:
                          - Decided
                          - Approved
                          - Denied
                          - ApprovalIgnored
                          - NodeStarted
                          - NodeSucceeded
                          - NodeSkipped
                          - NodeFailed
                          - Finished
                          - ProcessChanged
                          - OverrideInferred
                          - Fault
                          - RepairSuspended
                          - RepairAbandoned
                          - UnattributedRestarts
                          - GateCapped
                          - GateLifted
                          - Loosened
                          - LogsRead
                          type: string
                        name:
                          description: The name of the Node or the TransitionApproval that it has happened to.
                          maxLength: 253
                          type: string
                      required:
                      - event
                      type: object
                    maxItems: 30000
                    type: array
                  previousVersion:
                    description: The proposal's metadata.resourceVersion before the write. The ids of the audit lines are made from it.
                    maxLength: 64
                    type: string
                  time:
                    description: When the operator made the write.
                    format: date-time
                    type: string
                required:
                - events
                - previousVersion
                - time
                type: object
              loads:
                description: 'What the action would newly load: each set of files that have changed since a daemon loaded them, up to 16 sets. Those with a syntax error come first, and then those on the most nodes.'
                items:
                  description: A set of changed files that an action would load, and the nodes that have it.
                  properties:
                    daemon:
                      description: The DaemonIdentity whose files they are. That may be one which restarts with the proposal's own.
                      maxLength: 253
                      type: string
                    files:
                      description: Up to 16 of the files.
                      items:
                        description: A file that is not as the daemon has loaded it.
                        properties:
                          change:
                            description: Changed, Added, Removed, Unreadable, or MayHaveChanged (it is newer than the daemon, and no reporter saw what it held before).
                            enum:
                            - Changed
                            - Added
                            - Removed
                            - MayHaveChanged
                            - Unreadable
                            type: string
                          path:
                            description: The file's path on the host.
                            maxLength: 256
                            type: string
                          role:
                            description: 'What the file is to the daemon: Config (listed in a StartupReceipt''s files), Unit, Environment, Script, Executable or Library.'
                            enum:
                            - Config
                            - Unit
                            - Environment
                            - Script
                            - Executable
                            - Library
                            type: string
                          sha256:
                            description: The SHA-256 of the file on disk. Absent unless every user of the host can read the file.
                            maxLength: 64
                            type: string
                          syntaxErrorLine:
                            description: The line of the first syntax error, if this is a Config file in TOML, JSON or YAML that no longer parses.
                            format: int64
                            minimum: 0
                            type: integer
                        required:
                        - change
                        - path
                        - role
                        type: object
                      maxItems: 16
                      type: array
                    fingerprints:
                      description: The fingerprints by which another node can be seen to run these files. Absent if that cannot be told, because a file is not world-readable or is gone.
                      maxLength: 2048
                      type: string
                    nodeCount:
                      description: How many nodes have these files.
                      format: int64
                      minimum: 0
                      type: integer
                    nodes:
                      description: The first three of those nodes.
                      items:
                        maxLength: 253
                        type: string
                      maxItems: 3
                      type: array
                    provenOn:
                      description: A node on which the daemon is verified, and has loaded exactly this content. Absent if none is known to have.
                      maxLength: 253
                      type: string
                    unlistedFiles:
                      description: How many more files there are.
                      format: int64
                      minimum: 0
                      type: integer
                  required:
                  - daemon
                  - files
                  - nodeCount
                  - nodes
                  type: object
                maxItems: 16
                type: array
              message:
                description: A human-readable explanation of the phase.
                maxLength: 512
                type: string
              nodes:
                description: The proposal's nodes, grouped by progress. The set of nodes is fixed when the proposal is first decided.
                properties:
                  alreadyFailing:
                    additionalProperties:
                      items:
                        maxLength: 253
                        type: string
                      maxItems: 256
                      type: array
                    description: 'For several daemons or a reboot: the daemons that were down on each succeeded node, and that the action did not have to bring up. They do not halt the rollout as Regressed.'
                    type: object
                  compact:
                    description: Takes the place of pending, succeeded and skipped while a rollout over more than 100 nodes is running and is not paused. nodevouch report lists the nodes at any time.
                    properties:
                      nodeSet:
                        description: The name of the ProposalNodeSet.
                        maxLength: 253
                        type: string
                      pending:
                        description: How many nodes are pending.
                        format: int64
                        minimum: 0
                        type: integer
                      skipped:
                        description: The nodes that have been skipped, in the same form.
                        maxLength: 1668
                        type: string
                      succeeded:
                        description: The nodes that have succeeded, as a bitmap in base64. The lowest bit of the first byte is the set's first node.
                        maxLength: 1668
                        type: string
                    required:
                    - nodeSet
                    - pending
                    - skipped
                    - succeeded
                    type: object
                  failed:
                    description: Nodes on which the action was refused, failed, or could not be verified.
                    items:
                      description: A node, with the reason and the message of its transition.
                      properties:
                        message:
                          description: A human-readable message that says what happened and what to do next.
                          maxLength: 512
                          type: string
                        node:
                          description: The name of the Node.
                          maxLength: 253
                          type: string
                        reason:
                          description: A machine-readable reason in CamelCase.
                          maxLength: 64
                          type: string
                      required:
                      - message
                      - node
                      - reason
                      type: object
                    maxItems: 10000
                    type: array
                  instancesDone:
                    additionalProperties:
                      items:
                        maxLength: 256
                        type: string
                      maxItems: 8192
                      type: array
                    description: 'For several daemons or a template''s instances: the units that are done on each node that has not succeeded yet.'
                    type: object
                  notes:
                    description: What the executors of up to 32 of the succeeded nodes have to add, such as what a Resolve has lost.
                    items:
                      description: A node, with the reason and the message of its transition.
                      properties:
                        message:
                          description: A human-readable message that says what happened and what to do next.
                          maxLength: 512
                          type: string
                        node:
                          description: The name of the Node.
                          maxLength: 253
                          type: string
                        reason:
                          description: A machine-readable reason in CamelCase.
                          maxLength: 64
                          type: string
                      required:
                      - message
                      - node
                      - reason
                      type: object
                    maxItems: 32
                    type: array
                  pending:
                    description: Nodes on which nothing has been done yet.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 10000
                    type: array
                  running:
                    description: Nodes whose transition is in progress.
                    items:
                      description: A transition that is in progress on one node.
                      properties:
                        node:
                          description: The name of the Node, which is also the name of its NodeTransition.
                          maxLength: 253
                          type: string
                        nodeUid:
                          description: The Node's metadata.uid.
                          maxLength: 64
                          type: string
                        serial:
                          description: The spec.serial that this transition has in the node's NodeTransition.
                          format: int64
                          minimum: 0
                          type: integer
                        since:
                          description: When the node got its slot, which is its place within the TransitionPolicy's maxUnavailable.
                          format: date-time
                          type: string
                      required:
                      - node
                      - nodeUid
                      - serial
                      - since
                      type: object
                    maxItems: 10000
                    type: array
                  skipped:
                    description: 'Nodes that needed no action when the rollout reached them: they were gone, no longer met onlyIfReason, onlyIfStale or onlyIfRequired, or were already in the requested state.'
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 10000
                    type: array
                  succeeded:
                    description: Nodes on which the action was carried out and its result verified.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 10000
                    type: array
                type: object
              observedGeneration:
                default: -1
                description: The metadata.generation that this status describes, or -1 until the operator has seen the object.
                format: int64
                type: integer
              phase:
                default: Pending
                description: The proposal's phase. Pending, AwaitingApproval and Running mean that it has not finished. Succeeded, Failed, Rejected, Cancelled, Expired and DryRun are final.
                enum:
                - Pending
                - AwaitingApproval
                - Running
                - Succeeded
                - Failed
                - Rejected
                - Cancelled
                - Expired
                - DryRun
                type: string
              policyVersion:
                description: A digest of the version of the decision rules and of the TransitionPolicy fields that affect decisions. If it changes, the proposal gets a new digest.
                maxLength: 64
                type: string
              progress:
                description: The number of nodes that have succeeded or been skipped, out of the total, such as 3/10.
                maxLength: 16
                type: string
              progressedAt:
                description: When a node last succeeded. If the policy's approvalLifetime passes with no node in progress, the proposal needs new approvals.
                format: date-time
                type: string
              reason:
                description: A machine-readable reason for the phase, in CamelCase.
                maxLength: 64
                type: string
              startedAt:
                description: When an executor first acted under the current approvals.
                format: date-time
                type: string
              uids:
                description: The objects that the decision is for. If one of them is deleted and created again before the rollout reaches it, the proposal is decided again and earlier approvals stop counting.
                properties:
                  declaration:
                    description: The metadata.uid of the DaemonIdentity or the IdentityRegistry. For several daemons, a digest of their UIDs. Empty for a Reboot.
                    maxLength: 64
                    type: string
                  nodes:
                    default: []
                    description: The first eight characters of each Node's metadata.uid. Empty while status.nodes.compact is set.
                    items:
                      maxLength: 8
                      type: string
                    maxItems: 10000
                    type: array
                required:
                - declaration
                type: object
              unlistedLoads:
                description: How many more sets of files there are than loads lists.
                format: int64
                minimum: 0
                type: integer
            type: object
        required:
        - spec
        title: TransitionProposal
        type: object
    selectableFields:
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources:
      status: {}
