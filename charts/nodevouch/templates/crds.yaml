{{- if .Values.crds.install }}
# Generated from operator/api by `cargo lab generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "nodevouch.crdMetadata" . | nindent 2 }}
  name: identityregistries.nodevouch.dev
spec:
  group: nodevouch.dev
  names:
    categories:
    - nodevouch
    kind: IdentityRegistry
    plural: identityregistries
    singular: identityregistry
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.prefix
      name: Prefix
      type: string
    - jsonPath: .status.next.daemon
      name: Next Daemon
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.nodes.selected
      name: Nodes
      type: integer
    - jsonPath: .status.nodes.verified
      name: Verified
      type: integer
    - jsonPath: .status.nodes.failed
      name: Failed
      type: integer
    - jsonPath: .status.nodes.unknown
      name: Unknown
      type: integer
    - jsonPath: .status.nodes.joining
      name: Joining
      priority: 1
      type: integer
    - jsonPath: .status.validUntil
      name: Valid Until
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An IdentityRegistry is an append-only table of service accounts. It gives each daemon the same user and group id on every node, and each selected node is checked against it.
        properties:
          spec:
            description: 'The table of accounts. The table is append-only: to retire an account, mark its row instead of removing it.'
            properties:
              allowEmpty:
                description: If true, the Ready condition is True when no node is selected, for example for a node pool that scales to zero. Defaults to false.
                type: boolean
              broker:
                description: A unit that the registry's other daemons must be ordered after. If omitted, no ordering is required.
                maxLength: 247
                type: string
                x-kubernetes-validations:
                - message: must name one unit, such as containerd.service or getty@tty1, and not a template or a pattern
                  rule: self.matches(r'^[A-Za-z0-9:_\\-][A-Za-z0-9:_.\\-]*(@[A-Za-z0-9:_\\-][A-Za-z0-9:_.@\\-]*)?$')
              citizenRange:
                description: The range of ids for citizens. Defaults to 600 through 699.
                properties:
                  first:
                    description: The lowest id in the range.
                    format: int64
                    minimum: 0
                    type: integer
                  last:
                    description: The highest id in the range.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - first
                - last
                type: object
              citizens:
                description: The citizen accounts. A citizen is a small scripted service whose id, unlike a daemon's, can be reused after it is retired. Each row defines a user and a group with the same name and id.
                items:
                  description: 'The account of one citizen: a small scripted service whose id can be reused after it is retired.'
                  properties:
                    description:
                      description: A one-line description of the citizen. Must not contain a colon.
                      maxLength: 256
                      type: string
                    id:
                      description: The citizen's user id, which is also its group id.
                      format: int64
                      minimum: 0
                      type: integer
                    name:
                      description: The name of the citizen's user and group. Must start with the prefix and a hyphen.
                      maxLength: 64
                      type: string
                    reclaimed:
                      description: Frees the citizen's id for reuse. Can be set only after the quarantine has ended and the row's purge is verified.
                      properties:
                        date:
                          description: The date on which the id was freed, as YYYY-MM-DD in UTC.
                          maxLength: 20
                          pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}(T00:00:00Z)?$
                          type: string
                        quarantineDays:
                          description: The value that spec.quarantineDays had when the id was freed. Needed only if you later raise spec.quarantineDays beyond the time that this row spent in quarantine.
                          format: int64
                          minimum: 0
                          type: integer
                        verifier:
                          description: The token that status.purge showed for this row when its purge was verified.
                          maxLength: 64
                          type: string
                      required:
                      - date
                      - verifier
                      type: object
                    retired:
                      description: The date on which the citizen was retired, as YYYY-MM-DD in UTC. Its quarantine starts on this date.
                      maxLength: 20
                      pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}(T00:00:00Z)?$
                      type: string
                    secrets:
                      description: Set to true if the citizen's configuration contains secrets. Its configuration directory must then be accessible only to root and the citizen. Defaults to false.
                      type: boolean
                    serviceName:
                      description: The name by which other services know the citizen. Defaults to name without the prefix.
                      maxLength: 64
                      type: string
                  required:
                  - description
                  - id
                  - name
                  type: object
                maxItems: 1024
                type: array
              daemonRange:
                description: The range of ids for daemons and shared groups. Defaults to 500 through 599.
                properties:
                  first:
                    description: The lowest id in the range.
                    format: int64
                    minimum: 0
                    type: integer
                  last:
                    description: The highest id in the range.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - first
                - last
                type: object
              daemons:
                description: The daemon accounts, in order of id. Each row defines a user and a group with the same name and id.
                items:
                  description: The account of one daemon.
                  properties:
                    description:
                      description: A one-line description of the daemon. Must not contain a colon.
                      maxLength: 256
                      type: string
                    id:
                      description: The daemon's user id, which is also its group id.
                      format: int64
                      minimum: 0
                      type: integer
                    name:
                      description: The name of the daemon's user and group. Must start with the prefix and a hyphen.
                      maxLength: 64
                      type: string
                    secrets:
                      description: Set to true if the daemon's configuration contains secrets. Its configuration directory must then be accessible only to root and the daemon. Defaults to false.
                      type: boolean
                    serviceName:
                      description: The name by which other services know the daemon. Defaults to name without the prefix.
                      maxLength: 64
                      type: string
                    session:
                      description: Set to true if the daemon runs in users' desktop sessions. The row then only reserves its id, and has no directories. Defaults to false.
                      type: boolean
                    tombstoned:
                      description: Marks the daemon as retired. Its id is never reused.
                      properties:
                        date:
                          description: The date on which the row was retired, as YYYY-MM-DD in UTC.
                          maxLength: 20
                          pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}(T00:00:00Z)?$
                          type: string
                        reason:
                          description: One line of free text that says why the row was retired.
                          maxLength: 256
                          type: string
                        successor:
                          description: The id or the name of the row that replaces this one. The retired row's name can be used again only if this is set.
                          x-kubernetes-int-or-string: true
                      required:
                      - date
                      - reason
                      type: object
                  required:
                  - description
                  - id
                  - name
                  type: object
                maxItems: 1024
                type: array
              firstGroupId:
                description: The lowest id that a shared group can have. Defaults to daemonRange.first plus 10.
                format: int64
                minimum: 0
                type: integer
              groups:
                description: The groups that several daemons share, in order of id.
                items:
                  description: A group that several daemons share.
                  properties:
                    description:
                      description: A one-line description of the group. Must not contain a colon.
                      maxLength: 256
                      type: string
                    id:
                      description: The numeric id of the group.
                      format: int64
                      minimum: 0
                      type: integer
                    members:
                      description: The names of the daemons and citizens that belong to the group. They must not be retired.
                      items:
                        maxLength: 64
                        type: string
                      maxItems: 256
                      type: array
                    name:
                      description: The name of the group. Must start with the prefix and a hyphen.
                      maxLength: 64
                      type: string
                    tombstoned:
                      description: Marks the group as retired. Its id is never reused.
                      properties:
                        date:
                          description: The date on which the row was retired, as YYYY-MM-DD in UTC.
                          maxLength: 20
                          pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}(T00:00:00Z)?$
                          type: string
                        reason:
                          description: One line of free text that says why the row was retired.
                          maxLength: 256
                          type: string
                        successor:
                          description: The id or the name of the row that replaces this one. The retired row's name can be used again only if this is set.
                          x-kubernetes-int-or-string: true
                      required:
                      - date
                      - reason
                      type: object
                  required:
                  - description
                  - id
                  - name
                  type: object
                maxItems: 1024
                type: array
              maxUnverified:
                description: 'The number of selected nodes that can be Failed or Unknown while the Ready condition stays True: a count, or a percentage that is rounded down. Does not apply to purges, which every node must verify. Defaults to 0.'
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a count from 0 to 1000000, or a percentage from 0% to 100%
                  rule: 'type(self) == int ? self >= 0 && self <= 1000000 : self.matches(''^(100|[1-9]?[0-9])%$'')'
              nodeSelector:
                description: A label selector for the nodes that must have the accounts. Defaults to all Linux nodes.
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
              prefix:
                description: The prefix of the registry's names, such as acme. Every account name must start with the prefix and a hyphen. The daemons' directories are under directories named after it, such as /var/lib/acme.
                maxLength: 28
                type: string
                x-kubernetes-validations:
                - message: must be lower-case letters, digits and hyphens, such as acme
                  rule: self.matches(r'^[a-z]([a-z0-9-]*[a-z0-9])?$')
              purge:
                description: The names of rows to verify as purged, up to 16. Every Linux node, selected or not, checks that the row has no account, process, unit or file left, and status.purge shows the result. Nothing is deleted for you.
                items:
                  maxLength: 64
                  type: string
                maxItems: 16
                type: array
              quarantineDays:
                description: The number of days that a retired citizen's id must stay unused before it can be reclaimed. Defaults to 30.
                format: int64
                maximum: 3650
                minimum: 0
                type: integer
              sessionExclusions:
                description: Names that no row can have, with or without the prefix.
                items:
                  maxLength: 64
                  type: string
                maxItems: 1024
                type: array
            required:
            - prefix
            type: object
          status:
            default: {}
            description: The current verdicts of the selected nodes.
            properties:
              conditions:
                description: Standard conditions. Ready is True when enough of the selected nodes are verified. While it is not, either Stalled is True, if the spec must be corrected, or Reconciling is True.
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
              next:
                description: The ids to use for the next daemon, group and citizen. An entry is absent if its range is full.
                properties:
                  citizen:
                    description: The id to use for the next citizen.
                    format: int64
                    minimum: 0
                    type: integer
                  daemon:
                    description: The id to use for the next daemon.
                    format: int64
                    minimum: 0
                    type: integer
                  group:
                    description: The id to use for the next shared group.
                    format: int64
                    minimum: 0
                    type: integer
                type: object
              nodes:
                description: The number of selected nodes with each verdict.
                properties:
                  failed:
                    description: The number of nodes with fresh evidence that they do not match the declaration.
                    format: int64
                    minimum: 0
                    type: integer
                  joining:
                    description: The number of nodes that are less than five minutes old and are not yet Ready and reporting. They count neither for nor against the Ready condition.
                    format: int64
                    minimum: 0
                    type: integer
                  notApplicable:
                    description: The number of nodes on which the daemon is not expected, because they do not meet its onlyIf. They count neither for nor against the Ready condition. Absent if there are none.
                    format: int64
                    minimum: 0
                    type: integer
                  selected:
                    description: The number of nodes that the declaration selects, excluding nodes that are being deleted. This is the sum of the other counts.
                    format: int64
                    minimum: 0
                    type: integer
                  unknown:
                    description: The number of nodes that could not be checked, or whose evidence is out of date.
                    format: int64
                    minimum: 0
                    type: integer
                  verified:
                    description: The number of nodes with fresh evidence that they match the declaration.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - failed
                - joining
                - selected
                - unknown
                - verified
                type: object
              observedGeneration:
                default: -1
                description: The metadata.generation that this status describes, or -1 until the operator has seen the object.
                format: int64
                type: integer
              problems:
                description: Details for up to 20 nodes that are not verified. Failures come first.
                items:
                  description: A node that is not verified, and why.
                  properties:
                    message:
                      description: A human-readable message that says what was expected, what was found, and what to do next.
                      maxLength: 512
                      type: string
                    node:
                      description: The name of the Node, which is also the name of its NodeReport.
                      maxLength: 253
                      type: string
                    reason:
                      description: A machine-readable reason for the verdict, in CamelCase.
                      maxLength: 64
                      type: string
                    verdict:
                      description: Failed or Unknown.
                      enum:
                      - Failed
                      - Unknown
                      - Verified
                      type: string
                  required:
                  - message
                  - node
                  - reason
                  - verdict
                  type: object
                maxItems: 20
                type: array
              purge:
                description: The result of the purge check for each row in spec.purge, across all Linux nodes.
                items:
                  description: The result of the purge check for one row.
                  properties:
                    message:
                      description: A human-readable message that says what is left and where, or which node has not reported.
                      maxLength: 512
                      type: string
                    name:
                      description: The name of the row.
                      maxLength: 64
                      type: string
                    reason:
                      description: A machine-readable reason for the verdict, in CamelCase.
                      maxLength: 64
                      type: string
                    token:
                      description: The value to copy into the row's reclaimed.verifier. Present only while the verdict is Verified.
                      maxLength: 64
                      type: string
                    verdict:
                      description: Verified, Failed or Unknown. Verified only while every Linux node reports that nothing of the row is left.
                      enum:
                      - Failed
                      - Unknown
                      - Verified
                      type: string
                  required:
                  - message
                  - name
                  - reason
                  - verdict
                  type: object
                maxItems: 16
                type: array
              reasons:
                description: The number of Failed and Unknown nodes for each reason. Failures come first, then the most common reasons.
                items:
                  description: A reason, and the number of nodes that have it.
                  properties:
                    nodes:
                      description: The number of nodes that have this reason.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: Why the nodes are not verified.
                      maxLength: 64
                      type: string
                  required:
                  - nodes
                  - reason
                  type: object
                maxItems: 256
                type: array
              validUntil:
                description: 'The time until which this status can be trusted. A running operator keeps moving it forward. If it is in the past, the status is out of date: treat it as Unknown.'
                format: date-time
                type: string
            type: object
        required:
        - spec
        title: IdentityRegistry
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "nodevouch.crdMetadata" . | nindent 2 }}
  name: daemonidentities.nodevouch.dev
spec:
  group: nodevouch.dev
  names:
    categories:
    - nodevouch
    kind: DaemonIdentity
    plural: daemonidentities
    shortNames:
    - daemonid
    singular: daemonidentity
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.unit
      name: Unit
      type: string
    - jsonPath: .spec.user
      name: User
      type: string
    - jsonPath: .spec.registry
      name: Registry
      priority: 1
      type: string
    - jsonPath: .spec.conformance
      name: Conformance
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.nodes.selected
      name: Nodes
      type: integer
    - jsonPath: .status.nodes.verified
      name: Verified
      type: integer
    - jsonPath: .status.nodes.failed
      name: Failed
      type: integer
    - jsonPath: .status.nodes.unknown
      name: Unknown
      type: integer
    - jsonPath: .status.nodes.joining
      name: Joining
      priority: 1
      type: integer
    - jsonPath: .status.validUntil
      name: Valid Until
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A DaemonIdentity declares that a host daemon must be running on the selected nodes, as a given account. Its status shows on which nodes that is verified.
        properties:
          spec:
            description: The daemon's unit, the account that it must run as, and the nodes that it must run on.
            properties:
              allowEmpty:
                description: If true, the Ready condition is True when no node is selected, for example for a node pool that scales to zero. Defaults to false.
                type: boolean
              children:
                description: Processes that the daemon must keep running besides its main process, up to 8. RKE2, k3s and k0s must also keep running the containerd and the kubelet that they have started.
                items:
                  description: A process that must run in a daemon's unit.
                  properties:
                    executable:
                      description: The absolute path of the program on the host. Symbolic links are followed. For a script, this is its interpreter.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: must be the absolute path of a file, with no control characters
                        rule: self.matches(r'^/[^\x00-\x1f\x7f]*[^/\x00-\x1f\x7f]$')
                  required:
                  - executable
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - executable
                x-kubernetes-list-type: map
              conformance:
                description: The rules that the daemon's systemd unit must follow. None checks nothing. Registered checks the registry's rules for units and directories, and requires registry. Hardened adds systemd's sandboxing directives, and can also be used without a registry. Defaults to None.
                enum:
                - None
                - Registered
                - Hardened
                type: string
              deviations:
                description: 'Exemptions from the conformance level: the directives that the unit does not have to meet, each with a reason. Requires a conformance other than None.'
                items:
                  description: An exemption from one directive of the conformance level.
                  properties:
                    directive:
                      description: The systemd directive that the unit is exempt from.
                      enum:
                      - ProtectSystem
                      - ProtectHome
                      - PrivateTmp
                      - NoNewPrivileges
                      - RestrictAddressFamilies
                      - RestrictNamespaces
                      - RestrictRealtime
                      - RestrictSUIDSGID
                      - LockPersonality
                      - MemoryDenyWriteExecute
                      - SystemCallArchitectures
                      - SystemCallFilter
                      - ProtectKernelTunables
                      - ProtectKernelModules
                      - ProtectKernelLogs
                      - ProtectControlGroups
                      - ProtectProc
                      - ProcSubset
                      - CapabilityBoundingSet
                      - AmbientCapabilities
                      - UMask
                      type: string
                    reason:
                      description: One line of free text that says why the daemon needs the exemption.
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: must be one line that is not blank
                        rule: self.matches(r'^ *[^ \x00-\x1f\x7f-\x9f][^\x00-\x1f\x7f-\x9f]*$')
                  required:
                  - directive
                  - reason
                  type: object
                maxItems: 21
                type: array
                x-kubernetes-list-map-keys:
                - directive
                x-kubernetes-list-type: map
              disruption:
                description: What users notice when the daemon is stopped, restarted or reloaded. With any value other than Brief, transitions that disturb the running daemon always need approval. Does not affect verdicts.
                items:
                  description: What users notice when a daemon is stopped, restarted or reloaded.
                  enum:
                  - Brief
                  - SessionLoss
                  - DataInterruption
                  - ConnectivityLoss
                  type: string
                maxItems: 4
                type: array
                x-kubernetes-list-type: set
              gate:
                description: How the daemon's verdict affects its Nodes. None has no effect. Audit sets the Node condition DaemonsVerified. Startup also taints the Node, to keep new pods off it, until the daemon is first verified in each boot. Continuous sets the condition and taints the Node whenever the daemon is not verified. Defaults to None.
                enum:
                - None
                - Audit
                - Startup
                - Continuous
                type: string
              gateAfter:
                description: How long the daemon can be Failed on a Node that is in service before the gate taints that Node, such as 2m. The Node's condition changes at once. At most 24h. Defaults to 0s.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration with its unit, such as 500ms, 15s or 1m30s
                  rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$')
              gid:
                description: The numeric id of the primary group that the daemon must run as. If group and gid are both omitted, any group is accepted.
                format: int64
                maximum: 4294967294
                minimum: 0
                type: integer
              group:
                description: The name of the primary group on the host that the daemon must run as. If group and gid are both omitted, any group is accepted.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a user or group name (a number goes in uid or gid)
                  rule: self.matches(r'^[0-9]*[A-Za-z_][A-Za-z0-9_.@$-]*$')
              inferStops:
                description: Whether a clean stop made outside nodevouch, such as systemctl stop, might be intentional. If true, the TransitionPolicy's unattributedStops decides whether the daemon is repaired. If false, the stop is treated as a crash. Applies only if repair is true. Defaults to true.
                type: boolean
              init:
                description: 'How to find the daemon''s process. Auto asks the host''s init system about the unit. None is for a process that no init system manages: omit unit, and set pidFile or declare a StartupReceipt with a path. Defaults to Auto.'
                enum:
                - Auto
                - None
                type: string
              maxUnverified:
                description: 'The number of selected nodes that can be Failed or Unknown while the Ready condition stays True: a count, or a percentage that is rounded down. Defaults to 0.'
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a count from 0 to 1000000, or a percentage from 0% to 100%
                  rule: 'type(self) == int ? self >= 0 && self <= 1000000 : self.matches(''^(100|[1-9]?[0-9])%$'')'
              nodeSelector:
                description: A label selector for the nodes on which the daemon must run. Defaults to all Linux nodes or, if registry is set, to the registry's nodes.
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
              onlyIf:
                description: A condition that a selected node must meet for the daemon to be expected there. Other nodes are counted as notApplicable. Once pathExists has held on a node, it applies until onlyIf is edited or the node's NodeReport is deleted. unitInstalled is checked again after a reboot.
                properties:
                  pathExists:
                    description: The absolute path of a file, directory or device that must exist on the host.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: must be the absolute path of a file, with no control characters
                      rule: self.matches(r'^/[^\x00-\x1f\x7f]*[^/\x00-\x1f\x7f]$')
                  unitInstalled:
                    description: If true, the daemon's unit must be installed on the host. A masked unit counts as installed.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: 'give either pathExists, or unitInstalled: true'
                  rule: 'has(self.pathExists) ? !has(self.unitInstalled) : self.?unitInstalled.orValue(false)'
              pidFile:
                description: The absolute path of a file on the host whose first line is the daemon's process id. Allowed only if init is None. If omitted, the process id is read from the receipt file of the daemon's StartupReceipt.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: must be the absolute path of a file, with no control characters
                  rule: self.matches(r'^/[^\x00-\x1f\x7f]*[^/\x00-\x1f\x7f]$')
              probes:
                description: Requests that the daemon must answer, up to 4. If omitted, the kubelet, containerd and CRI-O get a probe of their own, and other daemons get none. An empty list turns that default off.
                items:
                  description: A request that the reporter sends to the daemon at intervals. It goes only to a listening socket that the daemon's own processes hold, or that systemd holds for it.
                  properties:
                    cri:
                      description: Asks a container runtime for its status, which must be ready, and has it list pod sandboxes.
                      type: object
                    failureThreshold:
                      description: How many failures in a row make the daemon Failed. Defaults to 3.
                      format: int64
                      maximum: 100
                      minimum: 1
                      type: integer
                    grpc:
                      description: Calls the standard gRPC health service without TLS, which must answer SERVING.
                      properties:
                        port:
                          description: The number of the TCP port.
                          format: int64
                          maximum: 65535
                          minimum: 1
                          type: integer
                        service:
                          description: The name of the service to ask about. Defaults to the whole server.
                          maxLength: 256
                          type: string
                          x-kubernetes-validations:
                          - message: must be the name of a gRPC service, with no spaces
                            rule: self.matches(r'^[!-~]*$')
                      required:
                      - port
                      type: object
                    httpGet:
                      description: Sends an HTTP GET request, which must be answered with a status from 200 to 299. Redirects are not followed.
                      properties:
                        path:
                          description: The path to request. Defaults to /.
                          maxLength: 256
                          type: string
                          x-kubernetes-validations:
                          - message: must be the path of a URL, such as /healthz
                            rule: self.matches(r'^/[A-Za-z0-9._~!$&\x27()*+,;=:@%/?-]*$')
                        port:
                          description: The number of the TCP port.
                          format: int64
                          maximum: 65535
                          minimum: 1
                          type: integer
                        scheme:
                          description: HTTP or HTTPS. The server's certificate is not verified. Defaults to HTTP.
                          enum:
                          - HTTP
                          - HTTPS
                          type: string
                      required:
                      - port
                      type: object
                    initialDelaySeconds:
                      description: How long after the daemon's start to wait before the first probe, in seconds. Defaults to 0.
                      format: int64
                      maximum: 3600
                      minimum: 0
                      type: integer
                    periodSeconds:
                      description: How often to probe, in seconds. Defaults to 5.
                      format: int64
                      maximum: 3600
                      minimum: 1
                      type: integer
                    tcpSocket:
                      description: Opens a TCP connection. The kernel accepts one even for a daemon that hangs, so prefer another kind of probe.
                      properties:
                        port:
                          description: The number of the TCP port.
                          format: int64
                          maximum: 65535
                          minimum: 1
                          type: integer
                      required:
                      - port
                      type: object
                    timeoutSeconds:
                      description: How long the daemon may take to answer, in seconds. Defaults to 2.
                      format: int64
                      maximum: 60
                      minimum: 1
                      type: integer
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of httpGet, tcpSocket, grpc and cri
                    rule: '[has(self.httpGet), has(self.tcpSocket), has(self.grpc), has(self.cri)].exists_one(given, given)'
                maxItems: 4
                type: array
              recovery:
                description: Whether an action on the daemon is safe to repeat (Idempotent), can be undone (Revertible) or cannot be undone (NonReversible). With NonReversible, transitions that act on the daemon's unit always need approval. If omitted, it follows from the action.
                enum:
                - Idempotent
                - Revertible
                - NonReversible
                type: string
              registry:
                description: The name of an IdentityRegistry that supplies the daemon's account, from the row that has the same name as this DaemonIdentity. If set, user, uid, group and gid must be omitted, unit defaults to this object's name, and the daemon is expected only on the registry's nodes.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be an object name of lower-case letters, digits, hyphens and dots
                  rule: self.matches(r'^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$')
              repair:
                description: If true, the operator proposes a restart when the daemon is down, or has stopped working, as its probes, its children or its signed health show. The proposal is subject to the TransitionPolicy like any other. Defaults to false.
                type: boolean
              replaces:
                description: Units that this daemon replaces, such as the distribution's own unit for the same job, up to 8. Each must be masked and stopped.
                items:
                  maxLength: 247
                  type: string
                  x-kubernetes-validations:
                  - message: must name one unit, such as containerd.service or getty@tty1, and not a template or a pattern
                    rule: self.matches(r'^[A-Za-z0-9:_\\-][A-Za-z0-9:_.\\-]*(@[A-Za-z0-9:_\\-][A-Za-z0-9:_.@\\-]*)?$')
                maxItems: 8
                type: array
              restartWhenStale:
                description: If true, the operator proposes a restart where the daemon does not run what is on disk, once no daemon's files have changed on those nodes for 2 minutes. The proposal is subject to the TransitionPolicy like any other, and always needs approval if a configuration file has changed. Defaults to false.
                type: boolean
              sensitivity:
                description: What is at stake if the daemon is stopped, restarted or changed. Routine adds no restriction. Security, UserData and External make more transitions need approval, and Core makes the operator reject them all. Does not affect verdicts. Defaults to External.
                items:
                  description: What is at stake if a daemon is stopped, restarted or changed.
                  enum:
                  - Routine
                  - Security
                  - UserData
                  - External
                  - Core
                  type: string
                maxItems: 5
                type: array
                x-kubernetes-list-type: set
              uid:
                description: The numeric user id that the daemon must run as. Set user, uid or both, unless registry is set.
                format: int64
                maximum: 4294967294
                minimum: 0
                type: integer
              unit:
                description: The name of the daemon's systemd unit or OpenRC service. An alias is fine, and the suffix ".service" can be omitted. A template, such as ceph-osd@.service, covers each node's enabled, running and failed instances. Required unless registry is set or init is None.
                maxLength: 247
                type: string
                x-kubernetes-validations:
                - message: must name one unit, such as containerd.service, or a service's template, such as ceph-osd@.service, and not a pattern
                  rule: self.matches(r'^[A-Za-z0-9:_\\-][A-Za-z0-9:_.\\-]*(@([A-Za-z0-9:_\\-][A-Za-z0-9:_.@\\-]*|\.service)?)?$')
              user:
                description: The name of the user on the host that the daemon must run as. Set user, uid or both, unless registry is set.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a user or group name (a number goes in uid or gid)
                  rule: self.matches(r'^[0-9]*[A-Za-z_][A-Za-z0-9_.@$-]*$')
            type: object
            x-kubernetes-validations:
            - fieldPath: .unit
              message: 'give a unit, or else init: None'
              rule: 'has(self.init) && self.init == ''None'' ? !has(self.unit) : has(self.unit) || has(self.registry)'
            - fieldPath: .pidFile
              message: 'a pidFile goes with init: None'
              rule: '!has(self.pidFile) || has(self.init) && self.init == ''None'''
            - fieldPath: .user
              message: give the user or the uid that the daemon must run as, or else a registry
              rule: has(self.user) || has(self.uid) || has(self.registry)
            - fieldPath: .registry
              message: a registry gives the account, so leave out user, uid, group and gid
              rule: '!has(self.registry) || !(has(self.user) || has(self.uid) || has(self.group) || has(self.gid))'
            - fieldPath: .conformance
              message: Registered needs a registry; an adopted daemon may be Hardened
              rule: has(self.registry) || self.?conformance.orValue('None') != 'Registered'
            - fieldPath: .conformance
              message: 'is judged by a systemd unit, so it does not go with init: None'
              rule: self.?init.orValue('Auto') != 'None' || self.?conformance.orValue('None') == 'None'
            - fieldPath: .replaces
              message: 'is judged by a systemd unit, so it does not go with init: None'
              rule: self.?init.orValue('Auto') != 'None' || size(self.?replaces.orValue([])) == 0
            - fieldPath: .deviations
              message: a deviation needs a conformance to deviate from
              rule: self.?conformance.orValue('None') != 'None' || size(self.?deviations.orValue([])) == 0
            - fieldPath: .repair
              message: 'needs a unit to restart, so it does not go with init: None'
              rule: self.?init.orValue('Auto') != 'None' || !self.?repair.orValue(false)
            - fieldPath: .restartWhenStale
              message: 'needs a unit to restart, so it does not go with init: None'
              rule: self.?init.orValue('Auto') != 'None' || !self.?restartWhenStale.orValue(false)
            - fieldPath: .gateAfter
              message: must be at most 24h
              rule: '!has(self.gateAfter) || duration(self.gateAfter) <= duration(''24h'')'
            - fieldPath: .probes
              message: the instances of a template cannot share a probe's port; declare each instance by itself
              rule: '!has(self.unit) || !self.unit.matches(''^[^@]*@([.]service)?$'') || size(self.?probes.orValue([])) == 0'
            - fieldPath: .onlyIf
              message: 'unitInstalled needs a unit, so it does not go with init: None'
              rule: self.?init.orValue('Auto') != 'None' || !self.?onlyIf.?unitInstalled.hasValue()
          status:
            default: {}
            description: The current verdicts of the selected nodes.
            properties:
              conditions:
                description: Standard conditions. Ready is True when enough of the selected nodes are verified. While it is not, either Stalled is True, if the spec must be corrected, or Reconciling is True.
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
              deviations:
                description: The conformance exemptions in effect on the nodes, from the spec and from comments in the unit file.
                items:
                  description: A deviation or a finding, and the number of nodes that report it.
                  properties:
                    directive:
                      description: The name of the systemd directive.
                      enum:
                      - ProtectSystem
                      - ProtectHome
                      - PrivateTmp
                      - NoNewPrivileges
                      - RestrictAddressFamilies
                      - RestrictNamespaces
                      - RestrictRealtime
                      - RestrictSUIDSGID
                      - LockPersonality
                      - MemoryDenyWriteExecute
                      - SystemCallArchitectures
                      - SystemCallFilter
                      - ProtectKernelTunables
                      - ProtectKernelModules
                      - ProtectKernelLogs
                      - ProtectControlGroups
                      - ProtectProc
                      - ProcSubset
                      - CapabilityBoundingSet
                      - AmbientCapabilities
                      - UMask
                      type: string
                    nodes:
                      description: The number of nodes that report this entry.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: For a deviation, why the daemon needs the exemption. Absent for a finding.
                      maxLength: 256
                      type: string
                  required:
                  - directive
                  - nodes
                  type: object
                maxItems: 21
                type: array
              findings:
                description: The directives that do not meet the conformance level on at least one node and have no exemption.
                items:
                  description: A deviation or a finding, and the number of nodes that report it.
                  properties:
                    directive:
                      description: The name of the systemd directive.
                      enum:
                      - ProtectSystem
                      - ProtectHome
                      - PrivateTmp
                      - NoNewPrivileges
                      - RestrictAddressFamilies
                      - RestrictNamespaces
                      - RestrictRealtime
                      - RestrictSUIDSGID
                      - LockPersonality
                      - MemoryDenyWriteExecute
                      - SystemCallArchitectures
                      - SystemCallFilter
                      - ProtectKernelTunables
                      - ProtectKernelModules
                      - ProtectKernelLogs
                      - ProtectControlGroups
                      - ProtectProc
                      - ProcSubset
                      - CapabilityBoundingSet
                      - AmbientCapabilities
                      - UMask
                      type: string
                    nodes:
                      description: The number of nodes that report this entry.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: For a deviation, why the daemon needs the exemption. Absent for a finding.
                      maxLength: 256
                      type: string
                  required:
                  - directive
                  - nodes
                  type: object
                maxItems: 21
                type: array
              nodes:
                description: The number of selected nodes with each verdict.
                properties:
                  failed:
                    description: The number of nodes with fresh evidence that they do not match the declaration.
                    format: int64
                    minimum: 0
                    type: integer
                  joining:
                    description: The number of nodes that are less than five minutes old and are not yet Ready and reporting. They count neither for nor against the Ready condition.
                    format: int64
                    minimum: 0
                    type: integer
                  notApplicable:
                    description: The number of nodes on which the daemon is not expected, because they do not meet its onlyIf. They count neither for nor against the Ready condition. Absent if there are none.
                    format: int64
                    minimum: 0
                    type: integer
                  selected:
                    description: The number of nodes that the declaration selects, excluding nodes that are being deleted. This is the sum of the other counts.
                    format: int64
                    minimum: 0
                    type: integer
                  unknown:
                    description: The number of nodes that could not be checked, or whose evidence is out of date.
                    format: int64
                    minimum: 0
                    type: integer
                  verified:
                    description: The number of nodes with fresh evidence that they match the declaration.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - failed
                - joining
                - selected
                - unknown
                - verified
                type: object
              observedGeneration:
                default: -1
                description: The metadata.generation that this status describes, or -1 until the operator has seen the object.
                format: int64
                type: integer
              problems:
                description: Details for up to 20 nodes that are not verified. Failures come first.
                items:
                  description: A node that is not verified, and why.
                  properties:
                    message:
                      description: A human-readable message that says what was expected, what was found, and what to do next.
                      maxLength: 512
                      type: string
                    node:
                      description: The name of the Node, which is also the name of its NodeReport.
                      maxLength: 253
                      type: string
                    reason:
                      description: A machine-readable reason for the verdict, in CamelCase.
                      maxLength: 64
                      type: string
                    verdict:
                      description: Failed or Unknown.
                      enum:
                      - Failed
                      - Unknown
                      - Verified
                      type: string
                  required:
                  - message
                  - node
                  - reason
                  - verdict
                  type: object
                maxItems: 20
                type: array
              reasons:
                description: The number of Failed and Unknown nodes for each reason. Failures come first, then the most common reasons.
                items:
                  description: A reason, and the number of nodes that have it.
                  properties:
                    nodes:
                      description: The number of nodes that have this reason.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: Why the nodes are not verified.
                      maxLength: 64
                      type: string
                  required:
                  - nodes
                  - reason
                  type: object
                maxItems: 256
                type: array
              validUntil:
                description: 'The time until which this status can be trusted. A running operator keeps moving it forward. If it is in the past, the status is out of date: treat it as Unknown.'
                format: date-time
                type: string
            type: object
        required:
        - spec
        title: DaemonIdentity
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "nodevouch.crdMetadata" . | nindent 2 }}
  name: startupreceipts.nodevouch.dev
spec:
  group: nodevouch.dev
  names:
    categories:
    - nodevouch
    kind: StartupReceipt
    plural: startupreceipts
    singular: startupreceipt
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.daemon
      name: Daemon
      type: string
    - jsonPath: .status.grade
      name: Grade
      type: string
    - jsonPath: .status.versions[0].version
      name: Version
      priority: 1
      type: string
    - jsonPath: .status.slowestStart.startToActiveMs
      name: Slowest Start
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.nodes.selected
      name: Nodes
      type: integer
    - jsonPath: .status.nodes.verified
      name: Verified
      type: integer
    - jsonPath: .status.nodes.failed
      name: Failed
      type: integer
    - jsonPath: .status.nodes.unknown
      name: Unknown
      type: integer
    - jsonPath: .status.nodes.joining
      name: Joining
      priority: 1
      type: integer
    - jsonPath: .status.validUntil
      name: Valid Until
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'A StartupReceipt declares that a daemon''s main process must have started in the current boot, and must run the code and configuration that are on disk. It can also require a receipt: a file that the daemon or a hook writes at startup.'
        properties:
          spec:
            description: The executable that the daemon must be running, and other requirements on how it started.
            properties:
              allowEmpty:
                description: If true, the Ready condition is True when no node is selected, for example for a node pool that scales to zero. Defaults to false.
                type: boolean
              argv:
                description: The complete command line that the main process must have, starting with the program name. The item * matches any item, and one such as --token=* matches any value of that option. If omitted, the command line is not checked.
                items:
                  maxLength: 1024
                  type: string
                maxItems: 128
                type: array
              budget:
                description: Time limits within which the daemon must have become active. If omitted, there is no limit.
                properties:
                  bootToActive:
                    description: The maximum time from kernel boot until the daemon is active, such as 2m. Applies only to the daemon's first start in each boot. If omitted, there is no limit.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with its unit, such as 500ms, 15s or 1m30s
                      rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$')
                  startToActive:
                    description: The maximum time from the start of the unit until the daemon is active, such as 30s. Without systemd, it is measured from the start of the process. If omitted, there is no limit.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with its unit, such as 500ms, 15s or 1m30s
                      rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$')
                type: object
              daemon:
                description: The name of the DaemonIdentity that this receipt applies to.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be an object name of lower-case letters, digits, hyphens and dots
                  rule: self.matches(r'^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$')
              daemonId:
                description: The daemon name that the receipt file must contain. Requires path. Defaults to the value of daemon, except that a receipt in the qinglong format can then have any instanceId.
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: must be one line that is not blank
                  rule: self.matches(r'^ *[^ \x00-\x1f\x7f-\x9f][^\x00-\x1f\x7f-\x9f]*$')
              executable:
                description: The executable that the daemon's main process must be running. If omitted, any executable is accepted as long as it is still on disk.
                properties:
                  path:
                    description: The absolute path of the executable on the host. Symbolic links are followed. For a script, give the path of its interpreter. Set path, sha256 or both.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: must be the absolute path of a file, with no control characters
                      rule: self.matches(r'^/[^\x00-\x1f\x7f]*[^/\x00-\x1f\x7f]$')
                  sha256:
                    description: The SHA-256 digests that the running executable can have, up to 16. List one for each architecture, and both the old and the new build during an upgrade. If omitted, the digest is not checked.
                    items:
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: must be a SHA-256 of 64 hex digits, as sha256sum prints it
                        rule: self.matches(r'^(sha256[:-])?[0-9a-fA-F]{64}$')
                    maxItems: 16
                    type: array
                type: object
                x-kubernetes-validations:
                - fieldPath: .path
                  message: give a path, a sha256 or both
                  rule: has(self.path) || has(self.sha256) && size(self.sha256) > 0
              files:
                description: The daemon's configuration, and anything else that it loads, as up to 16 files, directories or globs. Their content must be what the daemon started with or last reloaded. The unit's files, its environment files, the script that the daemon runs and its libraries are checked without being listed. If omitted, a well-known daemon's usual configuration is checked.
                items:
                  description: A file, a directory or a glob that the daemon loads.
                  properties:
                    path:
                      description: The absolute path of a file or a directory on the host. In any part of it, * matches any characters and ? matches one. It can stand for up to 256 files, and does not have to exist.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: must be an absolute path, in which * and ? are the only wildcards (a directory stands for all the files below it)
                        rule: self.matches(r'^/(\*?[^\x00-\x1f\x7f*\[{])*\*?$')
                    sha256:
                      description: The SHA-256 that the file must have. For a directory or a glob, this is the SHA-256 of what sha256sum prints for its files, sorted by path. If omitted, any content is accepted as long as the daemon has loaded it.
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: must be a SHA-256 of 64 hex digits, as sha256sum prints it
                        rule: self.matches(r'^(sha256[:-])?[0-9a-fA-F]{64}$')
                  required:
                  - path
                  type: object
                maxItems: 16
                type: array
              maxUnverified:
                description: 'The number of selected nodes that can be Failed or Unknown while the Ready condition stays True: a count, or a percentage that is rounded down. Defaults to 0.'
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a count from 0 to 1000000, or a percentage from 0% to 100%
                  rule: 'type(self) == int ? self >= 0 && self <= 1000000 : self.matches(''^(100|[1-9]?[0-9])%$'')'
              nodeSelector:
                description: Limits this receipt to those of the DaemonIdentity's nodes that match this label selector. Defaults to all of the DaemonIdentity's nodes.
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
              path:
                description: The absolute path of the receipt file on the host, which the daemon or a hook writes at startup. If set, the file must exist. If omitted, the evidence comes only from the init system and /proc.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: must be the absolute path of a file, with no control characters
                  rule: self.matches(r'^/[^\x00-\x1f\x7f]*[^/\x00-\x1f\x7f]$')
              requireEnabled:
                description: If true, the unit must also be enabled to start at boot. Defaults to false.
                type: boolean
              unitSha256:
                description: 'The SHA-256 that the unit''s files must have: the unit file followed by its drop-ins or, for OpenRC, the service script followed by its conf.d file. If omitted, any content is accepted as long as the daemon has started with it.'
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: must be a SHA-256 of 64 hex digits, as sha256sum prints it
                  rule: self.matches(r'^(sha256[:-])?[0-9a-fA-F]{64}$')
              version:
                description: The version that the receipt file must state. Requires path. If omitted, the version is not checked.
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: must be one line that is not blank
                  rule: self.matches(r'^ *[^ \x00-\x1f\x7f-\x9f][^\x00-\x1f\x7f-\x9f]*$')
            required:
            - daemon
            type: object
            x-kubernetes-validations:
            - fieldPath: .version
              message: is found only in a receipt's file, so give its path too
              rule: has(self.path) || !has(self.version)
            - fieldPath: .daemonId
              message: is found only in a receipt's file, so give its path too
              rule: has(self.path) || !has(self.daemonId)
          status:
            default: {}
            description: The current verdicts of the selected nodes.
            properties:
              conditions:
                description: Standard conditions. Ready is True when enough of the selected nodes are verified. While it is not, either Stalled is True, if the spec must be corrected, or Reconciling is True.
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
              grade:
                description: 'The weakest source of evidence on any node. From weakest to strongest: InitObserved (the init system and /proc), HookAuthored (a receipt written by a hook in the unit) and DaemonAuthored (a receipt written by the daemon once it was serving).'
                enum:
                - InitObserved
                - CheckAuthored
                - HookAuthored
                - DaemonAuthored
                type: string
              nodes:
                description: The number of selected nodes with each verdict.
                properties:
                  failed:
                    description: The number of nodes with fresh evidence that they do not match the declaration.
                    format: int64
                    minimum: 0
                    type: integer
                  joining:
                    description: The number of nodes that are less than five minutes old and are not yet Ready and reporting. They count neither for nor against the Ready condition.
                    format: int64
                    minimum: 0
                    type: integer
                  notApplicable:
                    description: The number of nodes on which the daemon is not expected, because they do not meet its onlyIf. They count neither for nor against the Ready condition. Absent if there are none.
                    format: int64
                    minimum: 0
                    type: integer
                  selected:
                    description: The number of nodes that the declaration selects, excluding nodes that are being deleted. This is the sum of the other counts.
                    format: int64
                    minimum: 0
                    type: integer
                  unknown:
                    description: The number of nodes that could not be checked, or whose evidence is out of date.
                    format: int64
                    minimum: 0
                    type: integer
                  verified:
                    description: The number of nodes with fresh evidence that they match the declaration.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - failed
                - joining
                - selected
                - unknown
                - verified
                type: object
              observedGeneration:
                default: -1
                description: The metadata.generation that this status describes, or -1 until the operator has seen the object.
                format: int64
                type: integer
              problems:
                description: Details for up to 20 nodes that are not verified. Failures come first.
                items:
                  description: A node that is not verified, and why.
                  properties:
                    message:
                      description: A human-readable message that says what was expected, what was found, and what to do next.
                      maxLength: 512
                      type: string
                    node:
                      description: The name of the Node, which is also the name of its NodeReport.
                      maxLength: 253
                      type: string
                    reason:
                      description: A machine-readable reason for the verdict, in CamelCase.
                      maxLength: 64
                      type: string
                    verdict:
                      description: Failed or Unknown.
                      enum:
                      - Failed
                      - Unknown
                      - Verified
                      type: string
                  required:
                  - message
                  - node
                  - reason
                  - verdict
                  type: object
                maxItems: 20
                type: array
              reasons:
                description: The number of Failed and Unknown nodes for each reason. Failures come first, then the most common reasons.
                items:
                  description: A reason, and the number of nodes that have it.
                  properties:
                    nodes:
                      description: The number of nodes that have this reason.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: Why the nodes are not verified.
                      maxLength: 64
                      type: string
                  required:
                  - nodes
                  - reason
                  type: object
                maxItems: 256
                type: array
              slowestStart:
                description: The node whose currently running process took longest to become active.
                properties:
                  node:
                    description: The name of the Node.
                    maxLength: 253
                    type: string
                  startToActiveMs:
                    description: How long the daemon took to become active, in milliseconds. This is the value that budget.startToActive limits.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - node
                - startToActiveMs
                type: object
              validUntil:
                description: 'The time until which this status can be trusted. A running operator keeps moving it forward. If it is in the past, the status is out of date: treat it as Unknown.'
                format: date-time
                type: string
              versions:
                description: The versions that the nodes are running, most common first, up to 16.
                items:
                  description: A version of the daemon, and the number of nodes that run it.
                  properties:
                    nodes:
                      description: The number of nodes that run this version.
                      format: int64
                      minimum: 0
                      type: integer
                    sha256:
                      description: The SHA-256 of the running executable. Shown if spec.executable.sha256 is set, or if the executable has been replaced on disk.
                      maxLength: 64
                      type: string
                    version:
                      description: The version that the receipt file states.
                      maxLength: 128
                      type: string
                  required:
                  - nodes
                  type: object
                maxItems: 16
                type: array
            type: object
        required:
        - spec
        title: StartupReceipt
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "nodevouch.crdMetadata" . | nindent 2 }}
  name: trustbindings.nodevouch.dev
spec:
  group: nodevouch.dev
  names:
    categories:
    - nodevouch
    kind: TrustBinding
    plural: trustbindings
    singular: trustbinding
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.daemon
      name: Daemon
      type: string
    - jsonPath: .spec.healthContract
      name: Contract
      type: string
    - jsonPath: .status.grade
      name: Grade
      priority: 1
      type: string
    - jsonPath: .status.keys.next
      name: Next Key
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.nodes.selected
      name: Nodes
      type: integer
    - jsonPath: .status.nodes.verified
      name: Verified
      type: integer
    - jsonPath: .status.nodes.failed
      name: Failed
      type: integer
    - jsonPath: .status.nodes.unknown
      name: Unknown
      type: integer
    - jsonPath: .status.nodes.joining
      name: Joining
      priority: 1
      type: integer
    - jsonPath: .status.validUntil
      name: Valid Until
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A TrustBinding requires a host daemon to report its own health in signed statements. The daemon is verified on a node only while its latest statement is fresh, is signed by the declared key, and says that it is active.
        properties:
          spec:
            description: The key that signs the daemon's health statements, and the values that those statements must contain.
            properties:
              allowEmpty:
                description: If true, the Ready condition is True when no node is selected, for example for a node pool that scales to zero. Defaults to false.
                type: boolean
              daemon:
                description: The name of the DaemonIdentity that this binding applies to.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be an object name of lower-case letters, digits, hyphens and dots
                  rule: self.matches(r'^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$')
              daemonId:
                description: The daemon id that statements must contain. Defaults to the value of daemon.
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: must be one line that is not blank
                  rule: self.matches(r'^ *[^ \x00-\x1f\x7f-\x9f][^\x00-\x1f\x7f-\x9f]*$')
              healthContract:
                description: The health contract that statements must contain. This is a name that you choose for the checks that the daemon makes before it reports itself active, such as acme.maild.health.v1.
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: must be one line that is not blank
                  rule: self.matches(r'^ *[^ \x00-\x1f\x7f-\x9f][^\x00-\x1f\x7f-\x9f]*$')
              keyFrom:
                description: Reads the public key from a file on each node, so that every node can have its own key. Set exactly one of publicKey and keyFrom.
                properties:
                  hostPath:
                    description: The absolute path of the file on the host that holds the public key. The file, and every directory above it, must be writable only by root.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: must be the absolute path of a file, with no control characters
                      rule: self.matches(r'^/[^\x00-\x1f\x7f]*[^/\x00-\x1f\x7f]$')
                required:
                - hostPath
                type: object
              maxSilence:
                description: How old the latest statement can be before the verdict becomes Failed. From 1s to 24h. Defaults to 60s.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration with its unit, such as 500ms, 15s or 1m30s
                  rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$')
              maxUnverified:
                description: 'The number of selected nodes that can be Failed or Unknown while the Ready condition stays True: a count, or a percentage that is rounded down. Defaults to 0.'
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a count from 0 to 1000000, or a percentage from 0% to 100%
                  rule: 'type(self) == int ? self >= 0 && self <= 1000000 : self.matches(''^(100|[1-9]?[0-9])%$'')'
              nextPublicKey:
                description: A second public key that is also accepted, for use during a key rotation. Requires publicKey. status.keys shows how many nodes use each key.
                maxLength: 8192
                type: string
              nodeName:
                description: Limits the binding to one of the DaemonIdentity's nodes. On that node, it replaces any binding without a nodeName that has the same daemon id, health contract and source runtime. Cannot be combined with nodeSelector.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be an object name of lower-case letters, digits, hyphens and dots
                  rule: self.matches(r'^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$')
              nodeSelector:
                description: Limits the binding to those of the DaemonIdentity's nodes that match this label selector. Cannot be combined with nodeName. If neither is set, the binding applies to all of the DaemonIdentity's nodes.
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
              publicKey:
                description: The Ed25519 public key that signs the statements, as PEM, an OpenSSH line, base64 or hex. Set exactly one of publicKey and keyFrom.
                maxLength: 8192
                type: string
              releases:
                description: The releases of the daemon whose statements are accepted, up to 8. List both the old and the new release during an upgrade. If omitted, only statements that name no release are accepted.
                items:
                  description: A release of the daemon whose statements are accepted.
                  properties:
                    commit:
                      description: The source commit that a statement must contain, as 40 hex digits.
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: must be 40 hex digits
                        rule: self.matches(r'^[0-9a-fA-F]{40}$')
                    deployment:
                      description: The deployment id that a statement must contain. If omitted, the statement must not name a deployment.
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: must be one line that is not blank
                        rule: self.matches(r'^ *[^ \x00-\x1f\x7f-\x9f][^\x00-\x1f\x7f-\x9f]*$')
                    id:
                      description: The release id that a statement must contain.
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: must be one line that is not blank
                        rule: self.matches(r'^ *[^ \x00-\x1f\x7f-\x9f][^\x00-\x1f\x7f-\x9f]*$')
                    witness:
                      description: 'The release witness that a statement must contain: a digest of the release, written as sha256- and 64 lower-case hex digits.'
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: must be sha256- and 64 lower-case hex digits
                        rule: self.matches(r'^sha256-[0-9a-f]{64}$')
                  required:
                  - commit
                  - id
                  - witness
                  type: object
                maxItems: 8
                type: array
              sourceRuntime:
                description: The source runtime that statements must contain, which names one copy of the daemon, such as maild-{node}. {node} is replaced with the Node's name. A binding that selects more than one node must use {node} or keyFrom, so that a statement from one node cannot be replayed on another.
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: must be one line that is not blank
                  rule: self.matches(r'^ *[^ \x00-\x1f\x7f-\x9f][^\x00-\x1f\x7f-\x9f]*$')
            required:
            - daemon
            - healthContract
            - sourceRuntime
            type: object
            x-kubernetes-validations:
            - fieldPath: .publicKey
              message: give a publicKey or a keyFrom, and not both
              rule: has(self.publicKey) != has(self.keyFrom)
            - fieldPath: .nextPublicKey
              message: a nextPublicKey goes with a publicKey
              rule: has(self.publicKey) || !has(self.nextPublicKey)
            - fieldPath: .nodeName
              message: give a nodeName or a nodeSelector, and not both
              rule: '!has(self.nodeName) || !has(self.nodeSelector)'
            - fieldPath: .maxSilence
              message: must be from 1s to 24h
              rule: '!has(self.maxSilence) || !self.maxSilence.matches(r''^([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$'') || duration(self.maxSilence) >= duration(''1s'') && duration(self.maxSilence) <= duration(''24h'')'
            - fieldPath: .publicKey
              message: is a private key; give its public half, and replace the key if it has been shared
              rule: '!has(self.publicKey) || !self.publicKey.matches(''PRIVATE|K2VwBCIE|b3BlbnNzaC1rZXk'') || self.publicKey.matches(r''^[\s\x{feff}]*((-----BEGIN PUBLIC KEY-----\s*)?MCowBQYDK2VwAyEA[A-Za-z0-9+/]{43}=?(\s*-----END PUBLIC KEY-----)?|ssh-ed25519\s+AAAAC3NzaC1lZDI1NTE5[A-Za-z0-9+/]{48}(\s.*)?|AAAAC3NzaC1lZDI1NTE5[A-Za-z0-9+/]{48}|[A-Za-z0-9+/]{43}=?|[0-9a-fA-F]{64})\s*$'') && !self.publicKey.contains(''PRIVATE'')'
            - fieldPath: .publicKey
              message: is not one Ed25519 public key, as PEM, an OpenSSH line, base64 or hex
              rule: '!has(self.publicKey) || self.publicKey.matches(r''^[\s\x{feff}]*((-----BEGIN PUBLIC KEY-----\s*)?MCowBQYDK2VwAyEA[A-Za-z0-9+/]{43}=?(\s*-----END PUBLIC KEY-----)?|ssh-ed25519\s+AAAAC3NzaC1lZDI1NTE5[A-Za-z0-9+/]{48}(\s.*)?|AAAAC3NzaC1lZDI1NTE5[A-Za-z0-9+/]{48}|[A-Za-z0-9+/]{43}=?|[0-9a-fA-F]{64})\s*$'') || self.publicKey.matches(''PRIVATE|K2VwBCIE|b3BlbnNzaC1rZXk'')'
            - fieldPath: .nextPublicKey
              message: is a private key; give its public half, and replace the key if it has been shared
              rule: '!has(self.nextPublicKey) || !self.nextPublicKey.matches(''PRIVATE|K2VwBCIE|b3BlbnNzaC1rZXk'') || self.nextPublicKey.matches(r''^[\s\x{feff}]*((-----BEGIN PUBLIC KEY-----\s*)?MCowBQYDK2VwAyEA[A-Za-z0-9+/]{43}=?(\s*-----END PUBLIC KEY-----)?|ssh-ed25519\s+AAAAC3NzaC1lZDI1NTE5[A-Za-z0-9+/]{48}(\s.*)?|AAAAC3NzaC1lZDI1NTE5[A-Za-z0-9+/]{48}|[A-Za-z0-9+/]{43}=?|[0-9a-fA-F]{64})\s*$'') && !self.nextPublicKey.contains(''PRIVATE'')'
            - fieldPath: .nextPublicKey
              message: is not one Ed25519 public key, as PEM, an OpenSSH line, base64 or hex
              rule: '!has(self.nextPublicKey) || self.nextPublicKey.matches(r''^[\s\x{feff}]*((-----BEGIN PUBLIC KEY-----\s*)?MCowBQYDK2VwAyEA[A-Za-z0-9+/]{43}=?(\s*-----END PUBLIC KEY-----)?|ssh-ed25519\s+AAAAC3NzaC1lZDI1NTE5[A-Za-z0-9+/]{48}(\s.*)?|AAAAC3NzaC1lZDI1NTE5[A-Za-z0-9+/]{48}|[A-Za-z0-9+/]{43}=?|[0-9a-fA-F]{64})\s*$'') || self.nextPublicKey.matches(''PRIVATE|K2VwBCIE|b3BlbnNzaC1rZXk'')'
          status:
            default: {}
            description: The current verdicts of the selected nodes.
            properties:
              conditions:
                description: Standard conditions. Ready is True when enough of the selected nodes are verified. While it is not, either Stalled is True, if the spec must be corrected, or Reconciling is True.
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
              grade:
                description: 'Who makes the statements: DaemonAuthored for the daemon itself, or CheckAuthored for a check that nodevouch health publish runs. It is CheckAuthored if that is so on any node.'
                enum:
                - InitObserved
                - CheckAuthored
                - HookAuthored
                - DaemonAuthored
                type: string
              keys:
                description: The number of nodes that have a current statement, by the key that signed it.
                properties:
                  current:
                    description: The number of nodes whose statement is signed by publicKey, or by the node's own key from keyFrom.
                    format: int64
                    minimum: 0
                    type: integer
                  next:
                    description: The number of nodes whose statement is signed by nextPublicKey. When this covers all nodes, you can finish the rotation.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - current
                - next
                type: object
              nodes:
                description: The number of selected nodes with each verdict.
                properties:
                  failed:
                    description: The number of nodes with fresh evidence that they do not match the declaration.
                    format: int64
                    minimum: 0
                    type: integer
                  joining:
                    description: The number of nodes that are less than five minutes old and are not yet Ready and reporting. They count neither for nor against the Ready condition.
                    format: int64
                    minimum: 0
                    type: integer
                  notApplicable:
                    description: The number of nodes on which the daemon is not expected, because they do not meet its onlyIf. They count neither for nor against the Ready condition. Absent if there are none.
                    format: int64
                    minimum: 0
                    type: integer
                  selected:
                    description: The number of nodes that the declaration selects, excluding nodes that are being deleted. This is the sum of the other counts.
                    format: int64
                    minimum: 0
                    type: integer
                  unknown:
                    description: The number of nodes that could not be checked, or whose evidence is out of date.
                    format: int64
                    minimum: 0
                    type: integer
                  verified:
                    description: The number of nodes with fresh evidence that they match the declaration.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - failed
                - joining
                - selected
                - unknown
                - verified
                type: object
              observedGeneration:
                default: -1
                description: The metadata.generation that this status describes, or -1 until the operator has seen the object.
                format: int64
                type: integer
              problems:
                description: Details for up to 20 nodes that are not verified. Failures come first.
                items:
                  description: A node that is not verified, and why.
                  properties:
                    message:
                      description: A human-readable message that says what was expected, what was found, and what to do next.
                      maxLength: 512
                      type: string
                    node:
                      description: The name of the Node, which is also the name of its NodeReport.
                      maxLength: 253
                      type: string
                    reason:
                      description: A machine-readable reason for the verdict, in CamelCase.
                      maxLength: 64
                      type: string
                    verdict:
                      description: Failed or Unknown.
                      enum:
                      - Failed
                      - Unknown
                      - Verified
                      type: string
                  required:
                  - message
                  - node
                  - reason
                  - verdict
                  type: object
                maxItems: 20
                type: array
              reasons:
                description: The number of Failed and Unknown nodes for each reason. Failures come first, then the most common reasons.
                items:
                  description: A reason, and the number of nodes that have it.
                  properties:
                    nodes:
                      description: The number of nodes that have this reason.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: Why the nodes are not verified.
                      maxLength: 64
                      type: string
                  required:
                  - nodes
                  - reason
                  type: object
                maxItems: 256
                type: array
              validUntil:
                description: 'The time until which this status can be trusted. A running operator keeps moving it forward. If it is in the past, the status is out of date: treat it as Unknown.'
                format: date-time
                type: string
            type: object
        required:
        - spec
        title: TrustBinding
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "nodevouch.crdMetadata" . | nindent 2 }}
  name: nodereports.nodevouch.dev
spec:
  group: nodevouch.dev
  names:
    categories:
    - nodevouch
    kind: NodeReport
    plural: nodereports
    singular: nodereport
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.sequence
      name: Sequence
      type: integer
    - jsonPath: .status.instance
      name: Instance
      type: string
    - jsonPath: .status.reporterVersion
      name: Version
      type: string
    - jsonPath: .status.bootId
      name: Boot
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A NodeReport holds what one node must check, and the evidence that its reporter found. The evidence is valid only while the reporter keeps renewing its Lease, so base automation on a declaration's status and not on this object.
        properties:
          spec:
            description: What the node's reporter must check. The operator writes it from the declarations that select the node.
            properties:
              acceptedStops:
                default: []
                description: The names of the DaemonIdentities for which a clean stop made outside nodevouch is treated as an override.
                items:
                  maxLength: 253
                  type: string
                maxItems: 256
                type: array
              identities:
                default: []
                description: The DaemonIdentities that select this node.
                items:
                  description: What a node must check for one DaemonIdentity.
                  properties:
                    children:
                      description: The other processes that must run in the unit.
                      items:
                        description: A process that must run in a daemon's unit.
                        properties:
                          executable:
                            description: The absolute path of the program on the host. Symbolic links are followed. For a script, this is its interpreter.
                            maxLength: 1024
                            type: string
                        required:
                        - executable
                        type: object
                      maxItems: 8
                      type: array
                    conformance:
                      description: The conformance level that the unit must meet. Absent for None.
                      enum:
                      - None
                      - Registered
                      - Hardened
                      type: string
                    deviations:
                      description: The directives that the unit is exempt from.
                      items:
                        description: An exemption from one directive of the conformance level.
                        properties:
                          directive:
                            description: The systemd directive that the unit is exempt from.
                            enum:
                            - ProtectSystem
                            - ProtectHome
                            - PrivateTmp
                            - NoNewPrivileges
                            - RestrictAddressFamilies
                            - RestrictNamespaces
                            - RestrictRealtime
                            - RestrictSUIDSGID
                            - LockPersonality
                            - MemoryDenyWriteExecute
                            - SystemCallArchitectures
                            - SystemCallFilter
                            - ProtectKernelTunables
                            - ProtectKernelModules
                            - ProtectKernelLogs
                            - ProtectControlGroups
                            - ProtectProc
                            - ProcSubset
                            - CapabilityBoundingSet
                            - AmbientCapabilities
                            - UMask
                            type: string
                          reason:
                            description: One line of free text that says why the daemon needs the exemption.
                            maxLength: 256
                            type: string
                        required:
                        - directive
                        - reason
                        type: object
                      maxItems: 21
                      type: array
                    gid:
                      description: The primary group id that the daemon must run as.
                      format: int64
                      minimum: 0
                      type: integer
                    group:
                      description: The name of the primary group that the daemon must run as.
                      maxLength: 64
                      type: string
                    name:
                      description: The name of the DaemonIdentity.
                      maxLength: 253
                      type: string
                    objectUid:
                      description: The declaration's metadata.uid, so that a declaration that is deleted and re-created needs new evidence.
                      maxLength: 64
                      type: string
                    onlyIf:
                      description: The condition under which the daemon is expected on this node.
                      properties:
                        pathExists:
                          description: The absolute path of a file, directory or device that must exist on the host.
                          maxLength: 1024
                          type: string
                        unitInstalled:
                          description: If true, the daemon's unit must be installed on the host. A masked unit counts as installed.
                          type: boolean
                      type: object
                    pidFile:
                      description: The PID file that identifies the daemon's process, if the daemon has no unit.
                      maxLength: 1024
                      type: string
                    probes:
                      description: The probes that must succeed. Absent if the daemon gets the default ones.
                      items:
                        description: A request that the reporter sends to the daemon at intervals. It goes only to a listening socket that the daemon's own processes hold, or that systemd holds for it.
                        properties:
                          cri:
                            description: Asks a container runtime for its status, which must be ready, and has it list pod sandboxes.
                            type: object
                          failureThreshold:
                            description: How many failures in a row make the daemon Failed. Defaults to 3.
                            format: int64
                            maximum: 100
                            minimum: 1
                            type: integer
                          grpc:
                            description: Calls the standard gRPC health service without TLS, which must answer SERVING.
                            properties:
                              port:
                                description: The number of the TCP port.
                                format: int64
                                maximum: 65535
                                minimum: 1
                                type: integer
                              service:
                                description: The name of the service to ask about. Defaults to the whole server.
                                maxLength: 256
                                type: string
                            required:
                            - port
                            type: object
                          httpGet:
                            description: Sends an HTTP GET request, which must be answered with a status from 200 to 299. Redirects are not followed.
                            properties:
                              path:
                                description: The path to request. Defaults to /.
                                maxLength: 256
                                type: string
                              port:
                                description: The number of the TCP port.
                                format: int64
                                maximum: 65535
                                minimum: 1
                                type: integer
                              scheme:
                                description: HTTP or HTTPS. The server's certificate is not verified. Defaults to HTTP.
                                enum:
                                - HTTP
                                - HTTPS
                                type: string
                            required:
                            - port
                            type: object
                          initialDelaySeconds:
                            description: How long after the daemon's start to wait before the first probe, in seconds. Defaults to 0.
                            format: int64
                            maximum: 3600
                            minimum: 0
                            type: integer
                          periodSeconds:
                            description: How often to probe, in seconds. Defaults to 5.
                            format: int64
                            maximum: 3600
                            minimum: 1
                            type: integer
                          tcpSocket:
                            description: Opens a TCP connection. The kernel accepts one even for a daemon that hangs, so prefer another kind of probe.
                            properties:
                              port:
                                description: The number of the TCP port.
                                format: int64
                                maximum: 65535
                                minimum: 1
                                type: integer
                            required:
                            - port
                            type: object
                          timeoutSeconds:
                            description: How long the daemon may take to answer, in seconds. Defaults to 2.
                            format: int64
                            maximum: 60
                            minimum: 1
                            type: integer
                        type: object
                      maxItems: 4
                      type: array
                    receipt:
                      description: The receipt file that identifies the daemon's process, if the daemon has neither a unit nor a PID file.
                      maxLength: 1024
                      type: string
                    receiptDaemonId:
                      description: The daemon name that the receipt file must contain, if it differs from name.
                      maxLength: 256
                      type: string
                    registration:
                      description: What the daemon's IdentityRegistry requires of it. Absent if the daemon has no registry.
                      properties:
                        broker:
                          description: The unit that the daemon must be ordered after.
                          maxLength: 247
                          type: string
                        prefix:
                          description: The registry's name prefix.
                          maxLength: 28
                          type: string
                        secrets:
                          description: True if the daemon's configuration directory must be closed to other users.
                          type: boolean
                        session:
                          description: True if the daemon runs as a systemd user unit. Only the unit file is checked, and no process.
                          type: boolean
                        sharedGroups:
                          description: The ids of the registry's shared groups that the daemon belongs to.
                          items:
                            format: int64
                            minimum: 0
                            type: integer
                          maxItems: 1024
                          type: array
                      required:
                      - prefix
                      type: object
                    replaces:
                      description: The units that must be masked and stopped.
                      items:
                        maxLength: 247
                        type: string
                      maxItems: 8
                      type: array
                    uid:
                      description: The user id that the daemon must run as.
                      format: int64
                      minimum: 0
                      type: integer
                    unit:
                      description: The unit that must be active, or the template whose instances must be.
                      maxLength: 247
                      type: string
                    user:
                      description: The name of the user that the daemon must run as.
                      maxLength: 64
                      type: string
                  required:
                  - name
                  - objectUid
                  type: object
                maxItems: 256
                type: array
              identityRegistries:
                default: []
                description: The IdentityRegistries that select this node.
                items:
                  description: What a node must check for one IdentityRegistry.
                  properties:
                    citizens:
                      description: The registry's citizen accounts, which are for small scripted services.
                      items:
                        description: 'The account of one citizen: a small scripted service whose id can be reused after it is retired.'
                        properties:
                          description:
                            description: A one-line description of the citizen. Must not contain a colon.
                            maxLength: 256
                            type: string
                          id:
                            description: The citizen's user id, which is also its group id.
                            format: int64
                            minimum: 0
                            type: integer
                          name:
                            description: The name of the citizen's user and group. Must start with the prefix and a hyphen.
                            maxLength: 64
                            type: string
                          reclaimed:
                            description: Frees the citizen's id for reuse. Can be set only after the quarantine has ended and the row's purge is verified.
                            properties:
                              date:
                                description: The date on which the id was freed, as YYYY-MM-DD in UTC.
                                maxLength: 20
                                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}(T00:00:00Z)?$
                                type: string
                              quarantineDays:
                                description: The value that spec.quarantineDays had when the id was freed. Needed only if you later raise spec.quarantineDays beyond the time that this row spent in quarantine.
                                format: int64
                                minimum: 0
                                type: integer
                              verifier:
                                description: The token that status.purge showed for this row when its purge was verified.
                                maxLength: 64
                                type: string
                            required:
                            - date
                            - verifier
                            type: object
                          retired:
                            description: The date on which the citizen was retired, as YYYY-MM-DD in UTC. Its quarantine starts on this date.
                            maxLength: 20
                            pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}(T00:00:00Z)?$
                            type: string
                          secrets:
                            description: Set to true if the citizen's configuration contains secrets. Its configuration directory must then be accessible only to root and the citizen. Defaults to false.
                            type: boolean
                          serviceName:
                            description: The name by which other services know the citizen. Defaults to name without the prefix.
                            maxLength: 64
                            type: string
                        required:
                        - description
                        - id
                        - name
                        type: object
                      maxItems: 1024
                      type: array
                    daemons:
                      description: The registry's daemon accounts.
                      items:
                        description: The account of one daemon.
                        properties:
                          description:
                            description: A one-line description of the daemon. Must not contain a colon.
                            maxLength: 256
                            type: string
                          id:
                            description: The daemon's user id, which is also its group id.
                            format: int64
                            minimum: 0
                            type: integer
                          name:
                            description: The name of the daemon's user and group. Must start with the prefix and a hyphen.
                            maxLength: 64
                            type: string
                          secrets:
                            description: Set to true if the daemon's configuration contains secrets. Its configuration directory must then be accessible only to root and the daemon. Defaults to false.
                            type: boolean
                          serviceName:
                            description: The name by which other services know the daemon. Defaults to name without the prefix.
                            maxLength: 64
                            type: string
                          session:
                            description: Set to true if the daemon runs in users' desktop sessions. The row then only reserves its id, and has no directories. Defaults to false.
                            type: boolean
                          tombstoned:
                            description: Marks the daemon as retired. Its id is never reused.
                            properties:
                              date:
                                description: The date on which the row was retired, as YYYY-MM-DD in UTC.
                                maxLength: 20
                                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}(T00:00:00Z)?$
                                type: string
                              reason:
                                description: One line of free text that says why the row was retired.
                                maxLength: 256
                                type: string
                              successor:
                                description: The id or the name of the row that replaces this one. The retired row's name can be used again only if this is set.
                                x-kubernetes-int-or-string: true
                            required:
                            - date
                            - reason
                            type: object
                        required:
                        - description
                        - id
                        - name
                        type: object
                      maxItems: 1024
                      type: array
                    groups:
                      description: The registry's shared groups.
                      items:
                        description: A group that several daemons share.
                        properties:
                          description:
                            description: A one-line description of the group. Must not contain a colon.
                            maxLength: 256
                            type: string
                          id:
                            description: The numeric id of the group.
                            format: int64
                            minimum: 0
                            type: integer
                          members:
                            description: The names of the daemons and citizens that belong to the group. They must not be retired.
                            items:
                              maxLength: 64
                              type: string
                            maxItems: 256
                            type: array
                          name:
                            description: The name of the group. Must start with the prefix and a hyphen.
                            maxLength: 64
                            type: string
                          tombstoned:
                            description: Marks the group as retired. Its id is never reused.
                            properties:
                              date:
                                description: The date on which the row was retired, as YYYY-MM-DD in UTC.
                                maxLength: 20
                                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}(T00:00:00Z)?$
                                type: string
                              reason:
                                description: One line of free text that says why the row was retired.
                                maxLength: 256
                                type: string
                              successor:
                                description: The id or the name of the row that replaces this one. The retired row's name can be used again only if this is set.
                                x-kubernetes-int-or-string: true
                            required:
                            - date
                            - reason
                            type: object
                        required:
                        - description
                        - id
                        - name
                        type: object
                      maxItems: 1024
                      type: array
                    name:
                      description: The name of the IdentityRegistry.
                      maxLength: 253
                      type: string
                    objectUid:
                      description: The declaration's metadata.uid, so that a declaration that is deleted and re-created needs new evidence.
                      maxLength: 64
                      type: string
                    prefix:
                      description: The registry's name prefix.
                      maxLength: 28
                      type: string
                    purge:
                      description: The names of the rows that are being purged. Their accounts do not have to exist.
                      items:
                        maxLength: 64
                        type: string
                      maxItems: 16
                      type: array
                  required:
                  - name
                  - objectUid
                  - prefix
                  type: object
                maxItems: 256
                type: array
              purges:
                default: []
                description: The registry rows, from any IdentityRegistry, that must have no trace left on this node.
                items:
                  description: A registry account that a node must have no trace of.
                  properties:
                    account:
                      description: The name of the account that must be completely removed.
                      maxLength: 64
                      type: string
                    id:
                      description: The account's user id, which is also its group id.
                      format: int64
                      minimum: 0
                      type: integer
                    name:
                      description: The name of the IdentityRegistry and the name of the row, joined by a slash.
                      maxLength: 320
                      type: string
                    objectUid:
                      description: The registry's metadata.uid.
                      maxLength: 64
                      type: string
                    prefix:
                      description: The registry's name prefix.
                      maxLength: 28
                      type: string
                  required:
                  - account
                  - id
                  - name
                  - objectUid
                  - prefix
                  type: object
                maxItems: 256
                type: array
              renewIntervalSeconds:
                description: How often the reporter must renew its Lease, in seconds.
                format: int64
                minimum: 1
                type: integer
              startupReceipts:
                default: []
                description: The StartupReceipts that select this node.
                items:
                  description: What a node must check for one StartupReceipt.
                  properties:
                    argv:
                      description: The command line that the process must have.
                      items:
                        maxLength: 1024
                        type: string
                      maxItems: 128
                      type: array
                    budget:
                      description: The time limits within which the daemon must have become active.
                      properties:
                        bootToActive:
                          description: The maximum time from kernel boot until the daemon is active, such as 2m. Applies only to the daemon's first start in each boot. If omitted, there is no limit.
                          maxLength: 32
                          type: string
                        startToActive:
                          description: The maximum time from the start of the unit until the daemon is active, such as 30s. Without systemd, it is measured from the start of the process. If omitted, there is no limit.
                          maxLength: 32
                          type: string
                      type: object
                    daemon:
                      description: The name of the entry in identities that this check applies to.
                      maxLength: 253
                      type: string
                    daemonId:
                      description: The daemon name that the receipt file must contain.
                      maxLength: 256
                      type: string
                    executable:
                      description: The executable that the main process must be running.
                      properties:
                        path:
                          description: The absolute path of the executable on the host. Symbolic links are followed. For a script, give the path of its interpreter. Set path, sha256 or both.
                          maxLength: 1024
                          type: string
                        sha256:
                          description: The SHA-256 digests that the running executable can have, up to 16. List one for each architecture, and both the old and the new build during an upgrade. If omitted, the digest is not checked.
                          items:
                            maxLength: 256
                            type: string
                          maxItems: 16
                          type: array
                      type: object
                    files:
                      description: The files whose content the daemon must have loaded.
                      items:
                        description: A file, a directory or a glob that the daemon loads.
                        properties:
                          path:
                            description: The absolute path of a file or a directory on the host. In any part of it, * matches any characters and ? matches one. It can stand for up to 256 files, and does not have to exist.
                            maxLength: 1024
                            type: string
                          sha256:
                            description: The SHA-256 that the file must have. For a directory or a glob, this is the SHA-256 of what sha256sum prints for its files, sorted by path. If omitted, any content is accepted as long as the daemon has loaded it.
                            maxLength: 256
                            type: string
                        required:
                        - path
                        type: object
                      maxItems: 16
                      type: array
                    name:
                      description: The name of the StartupReceipt.
                      maxLength: 253
                      type: string
                    objectUid:
                      description: The declaration's metadata.uid, so that a declaration that is deleted and re-created needs new evidence.
                      maxLength: 64
                      type: string
                    path:
                      description: The path of the receipt file. Absent if no file is required.
                      maxLength: 1024
                      type: string
                    requireEnabled:
                      description: True if the unit must be enabled to start at boot.
                      type: boolean
                    unitSha256:
                      description: The SHA-256 that the unit's files must have.
                      maxLength: 256
                      type: string
                    version:
                      description: The version that the receipt file must state.
                      maxLength: 256
                      type: string
                  required:
                  - daemon
                  - name
                  - objectUid
                  type: object
                maxItems: 256
                type: array
              trustBindings:
                default: []
                description: The TrustBindings that select this node.
                items:
                  description: What a node must check for one TrustBinding.
                  properties:
                    daemon:
                      description: The name of the entry in identities that this check applies to.
                      maxLength: 253
                      type: string
                    daemonId:
                      description: The daemon id that a health statement must contain.
                      maxLength: 256
                      type: string
                    healthContract:
                      description: The health contract that a statement must contain.
                      maxLength: 256
                      type: string
                    keyFrom:
                      description: Where to read the node's own public key. Used instead of publicKeys.
                      properties:
                        hostPath:
                          description: The absolute path of the file on the host that holds the public key. The file, and every directory above it, must be writable only by root.
                          maxLength: 1024
                          type: string
                      required:
                      - hostPath
                      type: object
                    maxSilenceMillis:
                      description: How old the latest statement can be, in milliseconds.
                      format: int64
                      minimum: 0
                      type: integer
                    name:
                      description: The name of the TrustBinding.
                      maxLength: 253
                      type: string
                    objectUid:
                      description: The declaration's metadata.uid, so that a declaration that is deleted and re-created needs new evidence.
                      maxLength: 64
                      type: string
                    publicKeys:
                      description: 'The public keys that can sign a statement, in base64: the current key, then the next one.'
                      items:
                        maxLength: 64
                        type: string
                      maxItems: 2
                      type: array
                    releases:
                      description: The releases whose statements are accepted.
                      items:
                        description: A release of the daemon whose statements are accepted.
                        properties:
                          commit:
                            description: The source commit that a statement must contain, as 40 hex digits.
                            maxLength: 256
                            type: string
                          deployment:
                            description: The deployment id that a statement must contain. If omitted, the statement must not name a deployment.
                            maxLength: 256
                            type: string
                          id:
                            description: The release id that a statement must contain.
                            maxLength: 256
                            type: string
                          witness:
                            description: 'The release witness that a statement must contain: a digest of the release, written as sha256- and 64 lower-case hex digits.'
                            maxLength: 256
                            type: string
                        required:
                        - commit
                        - id
                        - witness
                        type: object
                      maxItems: 8
                      type: array
                    sourceRuntime:
                      description: The source runtime that a statement must contain, after {node} is replaced with the Node's name.
                      maxLength: 256
                      type: string
                  required:
                  - daemon
                  - daemonId
                  - healthContract
                  - maxSilenceMillis
                  - name
                  - objectUid
                  - sourceRuntime
                  type: object
                maxItems: 256
                type: array
            required:
            - renewIntervalSeconds
            type: object
          status:
            description: The evidence from the node's reporter. It is written only when it changes.
            properties:
              bootId:
                description: The kernel's id of the boot in which the evidence was gathered. Absent if the reporter cannot read the host.
                maxLength: 64
                type: string
              checks:
                default: []
                description: 'The result of each check: one for each declaration and each purge in the spec.'
                items:
                  description: The result of checking one declaration on one node.
                  properties:
                    applied:
                      description: For a DaemonIdentity, its onlyIf, once that has held on this node.
                      properties:
                        pathExists:
                          description: The absolute path of a file, directory or device that must exist on the host.
                          maxLength: 1024
                          type: string
                        unitInstalled:
                          description: If true, the daemon's unit must be installed on the host. A masked unit counts as installed.
                          type: boolean
                      type: object
                    conformance:
                      description: For a DaemonIdentity, how its unit differs from the declared conformance level.
                      properties:
                        deviations:
                          description: The exemptions that are declared in the DaemonIdentity's spec or in comments in the unit file.
                          items:
                            description: An exemption from one directive of the conformance level.
                            properties:
                              directive:
                                description: The systemd directive that the unit is exempt from.
                                enum:
                                - ProtectSystem
                                - ProtectHome
                                - PrivateTmp
                                - NoNewPrivileges
                                - RestrictAddressFamilies
                                - RestrictNamespaces
                                - RestrictRealtime
                                - RestrictSUIDSGID
                                - LockPersonality
                                - MemoryDenyWriteExecute
                                - SystemCallArchitectures
                                - SystemCallFilter
                                - ProtectKernelTunables
                                - ProtectKernelModules
                                - ProtectKernelLogs
                                - ProtectControlGroups
                                - ProtectProc
                                - ProcSubset
                                - CapabilityBoundingSet
                                - AmbientCapabilities
                                - UMask
                                type: string
                              reason:
                                description: One line of free text that says why the daemon needs the exemption.
                                maxLength: 256
                                type: string
                            required:
                            - directive
                            - reason
                            type: object
                          maxItems: 21
                          type: array
                        findings:
                          description: The directives that do not meet the conformance level and have no exemption.
                          items:
                            description: A systemd directive that a conformance level checks.
                            enum:
                            - ProtectSystem
                            - ProtectHome
                            - PrivateTmp
                            - NoNewPrivileges
                            - RestrictAddressFamilies
                            - RestrictNamespaces
                            - RestrictRealtime
                            - RestrictSUIDSGID
                            - LockPersonality
                            - MemoryDenyWriteExecute
                            - SystemCallArchitectures
                            - SystemCallFilter
                            - ProtectKernelTunables
                            - ProtectKernelModules
                            - ProtectKernelLogs
                            - ProtectControlGroups
                            - ProtectProc
                            - ProcSubset
                            - CapabilityBoundingSet
                            - AmbientCapabilities
                            - UMask
                            type: string
                          maxItems: 21
                          type: array
                      type: object
                    digest:
                      description: A digest of the spec entry as the reporter understood it. The operator ignores the check if this differs from the digest that it expects.
                      maxLength: 64
                      type: string
                    evidence:
                      description: The process that the verdict is about. Absent if there is none.
                      properties:
                        bootToActiveMs:
                          description: The time from kernel boot until the daemon became active, in milliseconds. Present only for its first start in this boot.
                          format: int64
                          minimum: 0
                          type: integer
                        configHash:
                          description: Like unitHash, for the daemon's environment files, scripts and declared files.
                          maxLength: 64
                          type: string
                        executable:
                          description: The path of the executable that the process is running.
                          maxLength: 1024
                          type: string
                        executableSha256:
                          description: The SHA-256 of the running executable. Absent until it has been computed, and unless every user of the host can read the file.
                          maxLength: 64
                          type: string
                        gid:
                          description: The effective group id of the process.
                          format: int64
                          minimum: 0
                          type: integer
                        grade:
                          description: 'The source of the evidence that the daemon has started: InitObserved, HookAuthored or DaemonAuthored.'
                          enum:
                          - InitObserved
                          - CheckAuthored
                          - HookAuthored
                          - DaemonAuthored
                          type: string
                        onDiskSha256:
                          description: If the executable has been replaced on disk, the SHA-256 of the file that a restart would run.
                          maxLength: 64
                          type: string
                        processId:
                          description: The process id on the host.
                          format: int64
                          minimum: 0
                          type: integer
                        processStartTicks:
                          description: When the process started, in clock ticks since boot. Together with the boot id and the process id, this identifies one process.
                          format: int64
                          minimum: 0
                          type: integer
                        staleProcesses:
                          description: The number of the unit's other processes that run an executable or a library that has been replaced. This includes shims and login sessions, which do not affect the verdict. Absent if there are none.
                          format: int64
                          minimum: 0
                          type: integer
                        startToActiveMs:
                          description: How long the daemon took to become active, in milliseconds.
                          format: int64
                          minimum: 0
                          type: integer
                        uid:
                          description: The effective user id of the process.
                          format: int64
                          minimum: 0
                          type: integer
                        unitHash:
                          description: A short hash of the unit's files on disk, by which nodes can be compared. A file that is not world-readable counts only by its path.
                          maxLength: 64
                          type: string
                        version:
                          description: The version that the daemon's receipt file states.
                          maxLength: 128
                          type: string
                      required:
                      - processId
                      - processStartTicks
                      type: object
                    health:
                      description: For a TrustBinding, the key and the release that the verdict is based on.
                      properties:
                        grade:
                          description: 'Who made the last statement: DaemonAuthored for the daemon itself, or CheckAuthored for nodevouch health publish.'
                          enum:
                          - InitObserved
                          - CheckAuthored
                          - HookAuthored
                          - DaemonAuthored
                          type: string
                        lapsed:
                          description: True if the daemon's current run sent a statement that was accepted under the current keys and releases, and has since gone silent.
                          type: boolean
                        nodeKey:
                          description: The public key, in base64, that was read from the file in keyFrom.
                          maxLength: 64
                          type: string
                        publisherUnit:
                          description: For CheckAuthored, the systemd unit in which the publisher says that it runs.
                          maxLength: 247
                          type: string
                        release:
                          description: The release id that the current statement names.
                          maxLength: 256
                          type: string
                        releaseDigest:
                          description: A digest of the matching entry in the TrustBinding's releases.
                          maxLength: 64
                          type: string
                        signedBy:
                          description: The public key, in base64, that signed the current statement. Absent if there is no current statement.
                          maxLength: 64
                          type: string
                      type: object
                    instances:
                      description: If the daemon's unit is a template, the result for each instance. The other fields are then those of the worst one.
                      items:
                        description: The result for one instance of a template.
                        properties:
                          name:
                            description: The instance's unit, such as ceph-osd@3.service.
                            maxLength: 256
                            type: string
                          otherReasons:
                            description: The reasons of the instance's other checks that have not passed.
                            items:
                              maxLength: 64
                              type: string
                            maxItems: 32
                            type: array
                          reason:
                            description: The reason that the instance would have if it were declared by itself.
                            maxLength: 64
                            type: string
                          run:
                            description: For a DaemonIdentity, the instance's current run.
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
                          unit:
                            description: For a DaemonIdentity, the state of the instance's unit.
                            properties:
                              after:
                                description: The units of other DaemonIdentities that this unit is ordered after, as by After=.
                                items:
                                  maxLength: 256
                                  type: string
                                maxItems: 64
                                type: array
                              aliases:
                                description: The unit's other names.
                                items:
                                  maxLength: 256
                                  type: string
                                maxItems: 64
                                type: array
                              blockedBy:
                                description: The unit on this node whose last change could not be undone. While this is set, the node refuses every transition except Resolve.
                                maxLength: 256
                                type: string
                              cannotReload:
                                description: True if the unit has no way to reload.
                                type: boolean
                              conflicts:
                                description: The running units that stop when this unit starts.
                                items:
                                  maxLength: 256
                                  type: string
                                maxItems: 64
                                type: array
                              dependents:
                                description: The running units that stop or restart when this unit does.
                                items:
                                  maxLength: 256
                                  type: string
                                maxItems: 64
                                type: array
                              ending:
                                description: Set if the unit went down in this boot and no transition or override accounts for it. Crashed means that it failed or was killed, and Stopped that it stopped cleanly.
                                enum:
                                - Crashed
                                - Stopped
                                type: string
                              filesChanging:
                                description: True while one of the daemon's files is being written or hashed. No restart is decided or begun until then.
                                type: boolean
                              generations:
                                description: The saved versions of the drop-in that nodevouch manages for this unit. Absent if the unit has never had one.
                                properties:
                                  current:
                                    description: The number of the generation that is in effect. 0 means that the unit has no managed drop-in.
                                    format: int64
                                    minimum: 0
                                    type: integer
                                  edited:
                                    description: True if the drop-in on disk differs from the current generation, for example after a manual edit.
                                    type: boolean
                                  kept:
                                    description: The generations that the node keeps and can switch to, oldest first. Generation 0 is always available and is not listed.
                                    items:
                                      description: One version of a unit's managed drop-in.
                                      properties:
                                        number:
                                          description: The generation's number on this node. Each ApplyChange creates the next higher number.
                                          format: int64
                                          minimum: 0
                                          type: integer
                                        parent:
                                          description: The generation that this one was derived from or, if that is no longer kept, the nearest ancestor that is.
                                          format: int64
                                          minimum: 0
                                          type: integer
                                        proven:
                                          description: True if the daemon has stayed verified for a whole soak period with this generation, which makes it known good.
                                          type: boolean
                                        settings:
                                          description: All directives that this generation's drop-in sets.
                                          maxProperties: 64
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - number
                                      - parent
                                      - proven
                                      - settings
                                      type: object
                                    maxItems: 5
                                    type: array
                                required:
                                - current
                                - kept
                                type: object
                              halfChanged:
                                description: True if the executor has journaled a change or an override for this unit, and has not finished carrying it out. The fields generations and override may then differ from the host, so no proposal is decided on them.
                                type: boolean
                              hasJob:
                                description: True if the init system has an unfinished job for this unit, or for a unit that stops or restarts with it.
                                type: boolean
                              invocationId:
                                description: The systemd invocation id of the unit's current or most recent run.
                                maxLength: 32
                                type: string
                              isProbed:
                                description: True if the daemon is declared with a probe that needs an answer from it, which any kind but tcpSocket does.
                                type: boolean
                              journalDamaged:
                                description: True if the executor's journal on this node is damaged. A Resolve sets it aside.
                                type: boolean
                              kills:
                                description: What else a stop or restart would kill, because it is in the cgroup of this unit or of a dependent, and KillMode does not spare it. DataInterruption stands for container shims, and SessionLoss for login sessions.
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
                              lapsed:
                                description: True if the daemon's probes or children now fail, and all of them have worked earlier in this run.
                                type: boolean
                              lastExit:
                                description: How the unit's last run ended. Absent while the unit runs, unless the init system has restarted it by itself.
                                properties:
                                  command:
                                    description: ExecStartPre or ExecStartPost, if the process was one of those commands and not the daemon.
                                    maxLength: 16
                                    type: string
                                  result:
                                    description: systemd's result for the run, such as exit-code, oom-kill, timeout or watchdog. Absent for a clean stop.
                                    maxLength: 32
                                    type: string
                                  signal:
                                    description: The signal that ended the process, such as SIGKILL.
                                    maxLength: 16
                                    type: string
                                  status:
                                    description: The exit status of the process. Absent if a signal ended it.
                                    format: int64
                                    type: integer
                                type: object
                              loaded:
                                description: The fingerprints of the world-readable code and files that the daemon has loaded. They show whether another node's pending files already run here.
                                maxLength: 2048
                                type: string
                              name:
                                description: The unit's canonical name. For an OpenRC service, this is the service's name with .service appended.
                                maxLength: 256
                                type: string
                              notEnabled:
                                description: True if neither the unit, nor a socket or a timer that starts it, is enabled.
                                type: boolean
                              override:
                                description: The override that applies to the unit. Absent if there is none.
                                properties:
                                  holder:
                                    description: The user who set the override. Absent if the override was inferred from a stop made outside nodevouch.
                                    maxLength: 256
                                    type: string
                                  proposal:
                                    description: The name of the TransitionProposal that set the override.
                                    maxLength: 253
                                    type: string
                                  terms:
                                    description: The desired state, and when the override ends.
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
                                    required:
                                    - desired
                                    type: object
                                  through:
                                    description: The unit that the override was set on, if this unit is down only because it stopped along with that one.
                                    maxLength: 256
                                    type: string
                                required:
                                - terms
                                type: object
                              pending:
                                description: The files that have changed since the daemon loaded them, and that a restart would load. Absent if there are none.
                                properties:
                                  files:
                                    description: Up to 16 of the files. Those with a syntax error come first, and libraries last.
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
                                    description: The fingerprints of the new content. A daemon whose loaded fingerprints include them all already runs it. Absent if it cannot be compared with another node's, because a file is not world-readable or is gone.
                                    maxLength: 2048
                                    type: string
                                  id:
                                    description: Identifies all of these files and their content. An approval is bound to this value.
                                    maxLength: 64
                                    type: string
                                  unlisted:
                                    description: How many more files there are.
                                    format: int64
                                    minimum: 0
                                    type: integer
                                required:
                                - files
                                - id
                                type: object
                              reloads:
                                description: The running units that reload when this unit does.
                                items:
                                  maxLength: 256
                                  type: string
                                maxItems: 64
                                type: array
                              restarts:
                                description: How often the init system has restarted the unit by itself, since the last start that someone asked for. In a crash loop this is rounded down to a power of two, so that the loop does not cause a write for each restart.
                                format: int64
                                minimum: 0
                                type: integer
                              startApprovedWith:
                                description: The name of the TransitionProposal whose stop of the unit has ended, and whose approval covers starting it again. Set only while the unit is still down.
                                maxLength: 253
                                type: string
                              starts:
                                description: The units of other DaemonIdentities that are down, and that start when this unit starts.
                                items:
                                  maxLength: 256
                                  type: string
                                maxItems: 64
                                type: array
                              state:
                                description: 'The unit''s state: Running, Stopped, Failed, Respawning (the init system is about to restart it) or Changing (between states, such as starting or stopping).'
                                enum:
                                - Running
                                - Stopped
                                - Failed
                                - Respawning
                                - Changing
                                type: string
                              truncated:
                                description: True if an action on this unit would affect more units than the lists can hold.
                                type: boolean
                              unchangeable:
                                description: 'Why the unit cannot have a managed drop-in: NeedsSystemd (it is not a systemd service) or ReadOnly (/etc/systemd/system is read-only). Absent if it can have one.'
                                enum:
                                - NeedsSystemd
                                - ReadOnly
                                type: string
                            required:
                            - name
                            - state
                            type: object
                        required:
                        - name
                        - reason
                        type: object
                      maxItems: 128
                      type: array
                    kind:
                      description: The kind of the declaration.
                      enum:
                      - IdentityRegistry
                      - DaemonIdentity
                      - StartupReceipt
                      - TrustBinding
                      type: string
                    message:
                      description: A human-readable message that says what was expected, what was found, and what to do next.
                      maxLength: 512
                      type: string
                    name:
                      description: The name of the declaration. For a purge, this is followed by a slash and the name of the row.
                      maxLength: 320
                      type: string
                    otherFailures:
                      description: The other checks that have failed or could not be made, the gravest first.
                      items:
                        description: A check that has not passed, besides the one that gives the reason.
                        properties:
                          message:
                            description: What was expected, what was found, and what to do next.
                            maxLength: 512
                            type: string
                          reason:
                            description: The check's reason.
                            maxLength: 64
                            type: string
                        required:
                        - message
                        - reason
                        type: object
                      maxItems: 32
                      type: array
                    reason:
                      description: A machine-readable reason for the verdict, in CamelCase. If several checks have not passed, this is the gravest.
                      maxLength: 64
                      type: string
                    since:
                      description: When this reporter first gave this reason, by the node's clock.
                      format: date-time
                      type: string
                    unit:
                      description: For a DaemonIdentity, the state of its unit and the other units that a transition would affect.
                      properties:
                        after:
                          description: The units of other DaemonIdentities that this unit is ordered after, as by After=.
                          items:
                            maxLength: 256
                            type: string
                          maxItems: 64
                          type: array
                        aliases:
                          description: The unit's other names.
                          items:
                            maxLength: 256
                            type: string
                          maxItems: 64
                          type: array
                        blockedBy:
                          description: The unit on this node whose last change could not be undone. While this is set, the node refuses every transition except Resolve.
                          maxLength: 256
                          type: string
                        cannotReload:
                          description: True if the unit has no way to reload.
                          type: boolean
                        conflicts:
                          description: The running units that stop when this unit starts.
                          items:
                            maxLength: 256
                            type: string
                          maxItems: 64
                          type: array
                        dependents:
                          description: The running units that stop or restart when this unit does.
                          items:
                            maxLength: 256
                            type: string
                          maxItems: 64
                          type: array
                        ending:
                          description: Set if the unit went down in this boot and no transition or override accounts for it. Crashed means that it failed or was killed, and Stopped that it stopped cleanly.
                          enum:
                          - Crashed
                          - Stopped
                          type: string
                        filesChanging:
                          description: True while one of the daemon's files is being written or hashed. No restart is decided or begun until then.
                          type: boolean
                        generations:
                          description: The saved versions of the drop-in that nodevouch manages for this unit. Absent if the unit has never had one.
                          properties:
                            current:
                              description: The number of the generation that is in effect. 0 means that the unit has no managed drop-in.
                              format: int64
                              minimum: 0
                              type: integer
                            edited:
                              description: True if the drop-in on disk differs from the current generation, for example after a manual edit.
                              type: boolean
                            kept:
                              description: The generations that the node keeps and can switch to, oldest first. Generation 0 is always available and is not listed.
                              items:
                                description: One version of a unit's managed drop-in.
                                properties:
                                  number:
                                    description: The generation's number on this node. Each ApplyChange creates the next higher number.
                                    format: int64
                                    minimum: 0
                                    type: integer
                                  parent:
                                    description: The generation that this one was derived from or, if that is no longer kept, the nearest ancestor that is.
                                    format: int64
                                    minimum: 0
                                    type: integer
                                  proven:
                                    description: True if the daemon has stayed verified for a whole soak period with this generation, which makes it known good.
                                    type: boolean
                                  settings:
                                    description: All directives that this generation's drop-in sets.
                                    maxProperties: 64
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                - number
                                - parent
                                - proven
                                - settings
                                type: object
                              maxItems: 5
                              type: array
                          required:
                          - current
                          - kept
                          type: object
                        halfChanged:
                          description: True if the executor has journaled a change or an override for this unit, and has not finished carrying it out. The fields generations and override may then differ from the host, so no proposal is decided on them.
                          type: boolean
                        hasJob:
                          description: True if the init system has an unfinished job for this unit, or for a unit that stops or restarts with it.
                          type: boolean
                        invocationId:
                          description: The systemd invocation id of the unit's current or most recent run.
                          maxLength: 32
                          type: string
                        isProbed:
                          description: True if the daemon is declared with a probe that needs an answer from it, which any kind but tcpSocket does.
                          type: boolean
                        journalDamaged:
                          description: True if the executor's journal on this node is damaged. A Resolve sets it aside.
                          type: boolean
                        kills:
                          description: What else a stop or restart would kill, because it is in the cgroup of this unit or of a dependent, and KillMode does not spare it. DataInterruption stands for container shims, and SessionLoss for login sessions.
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
                        lapsed:
                          description: True if the daemon's probes or children now fail, and all of them have worked earlier in this run.
                          type: boolean
                        lastExit:
                          description: How the unit's last run ended. Absent while the unit runs, unless the init system has restarted it by itself.
                          properties:
                            command:
                              description: ExecStartPre or ExecStartPost, if the process was one of those commands and not the daemon.
                              maxLength: 16
                              type: string
                            result:
                              description: systemd's result for the run, such as exit-code, oom-kill, timeout or watchdog. Absent for a clean stop.
                              maxLength: 32
                              type: string
                            signal:
                              description: The signal that ended the process, such as SIGKILL.
                              maxLength: 16
                              type: string
                            status:
                              description: The exit status of the process. Absent if a signal ended it.
                              format: int64
                              type: integer
                          type: object
                        loaded:
                          description: The fingerprints of the world-readable code and files that the daemon has loaded. They show whether another node's pending files already run here.
                          maxLength: 2048
                          type: string
                        name:
                          description: The unit's canonical name. For an OpenRC service, this is the service's name with .service appended.
                          maxLength: 256
                          type: string
                        notEnabled:
                          description: True if neither the unit, nor a socket or a timer that starts it, is enabled.
                          type: boolean
                        override:
                          description: The override that applies to the unit. Absent if there is none.
                          properties:
                            holder:
                              description: The user who set the override. Absent if the override was inferred from a stop made outside nodevouch.
                              maxLength: 256
                              type: string
                            proposal:
                              description: The name of the TransitionProposal that set the override.
                              maxLength: 253
                              type: string
                            terms:
                              description: The desired state, and when the override ends.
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
                              required:
                              - desired
                              type: object
                            through:
                              description: The unit that the override was set on, if this unit is down only because it stopped along with that one.
                              maxLength: 256
                              type: string
                          required:
                          - terms
                          type: object
                        pending:
                          description: The files that have changed since the daemon loaded them, and that a restart would load. Absent if there are none.
                          properties:
                            files:
                              description: Up to 16 of the files. Those with a syntax error come first, and libraries last.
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
                              description: The fingerprints of the new content. A daemon whose loaded fingerprints include them all already runs it. Absent if it cannot be compared with another node's, because a file is not world-readable or is gone.
                              maxLength: 2048
                              type: string
                            id:
                              description: Identifies all of these files and their content. An approval is bound to this value.
                              maxLength: 64
                              type: string
                            unlisted:
                              description: How many more files there are.
                              format: int64
                              minimum: 0
                              type: integer
                          required:
                          - files
                          - id
                          type: object
                        reloads:
                          description: The running units that reload when this unit does.
                          items:
                            maxLength: 256
                            type: string
                          maxItems: 64
                          type: array
                        restarts:
                          description: How often the init system has restarted the unit by itself, since the last start that someone asked for. In a crash loop this is rounded down to a power of two, so that the loop does not cause a write for each restart.
                          format: int64
                          minimum: 0
                          type: integer
                        startApprovedWith:
                          description: The name of the TransitionProposal whose stop of the unit has ended, and whose approval covers starting it again. Set only while the unit is still down.
                          maxLength: 253
                          type: string
                        starts:
                          description: The units of other DaemonIdentities that are down, and that start when this unit starts.
                          items:
                            maxLength: 256
                            type: string
                          maxItems: 64
                          type: array
                        state:
                          description: 'The unit''s state: Running, Stopped, Failed, Respawning (the init system is about to restart it) or Changing (between states, such as starting or stopping).'
                          enum:
                          - Running
                          - Stopped
                          - Failed
                          - Respawning
                          - Changing
                          type: string
                        truncated:
                          description: True if an action on this unit would affect more units than the lists can hold.
                          type: boolean
                        unchangeable:
                          description: 'Why the unit cannot have a managed drop-in: NeedsSystemd (it is not a systemd service) or ReadOnly (/etc/systemd/system is read-only). Absent if it can have one.'
                          enum:
                          - NeedsSystemd
                          - ReadOnly
                          type: string
                      required:
                      - name
                      - state
                      type: object
                    verdict:
                      description: Verified, Failed or Unknown.
                      enum:
                      - Failed
                      - Unknown
                      - Verified
                      type: string
                  required:
                  - digest
                  - kind
                  - name
                  - reason
                  - since
                  - verdict
                  type: object
                maxItems: 1280
                type: array
              discovery:
                description: The services that are running on the node, for nodevouch discover. Present only while the annotation nodevouch.dev/discover is set.
                properties:
                  daemons:
                    description: The services that have a running process.
                    items:
                      description: A running service, with the values that a declaration for it would need.
                      properties:
                        children:
                          description: The paths of the programs that the service keeps running, if its main process is a shell or a supervisor.
                          items:
                            maxLength: 1024
                            type: string
                          maxItems: 8
                          type: array
                        enabled:
                          description: True if the unit starts at boot.
                          type: boolean
                        executable:
                          description: A path that leads to the service's executable, and will after an upgrade too. Absent if there is no such path, or if a StartupReceipt for the service would fail.
                          maxLength: 1024
                          type: string
                        files:
                          description: The service's configuration, as paths and globs for a StartupReceipt's files.
                          items:
                            maxLength: 1024
                            type: string
                          maxItems: 16
                          type: array
                        problem:
                          description: Why a DaemonIdentity or a StartupReceipt for the service would fail.
                          maxLength: 512
                          type: string
                        uid:
                          description: The user id that the service runs as, if the user has no name. Both user and uid are absent if a DaemonIdentity for the service would not be verified.
                          format: int64
                          minimum: 0
                          type: integer
                        unit:
                          description: The unit's canonical name.
                          maxLength: 256
                          type: string
                        user:
                          description: The name of the user that the service runs as, if that user has a name.
                          maxLength: 64
                          type: string
                      required:
                      - unit
                      type: object
                    maxItems: 256
                    type: array
                  fault:
                    description: Why the node's services could not be listed. Absent on success.
                    maxLength: 512
                    type: string
                  request:
                    description: The value of the nodevouch.dev/discover annotation that this answers.
                    maxLength: 64
                    type: string
                required:
                - daemons
                - request
                type: object
              instance:
                description: The random id of the reporter process that wrote this status. The evidence counts only if the same process holds the node's Lease.
                maxLength: 64
                type: string
              logs:
                description: The encrypted answer to nodevouch logs. Present for at most 30 seconds after a request.
                properties:
                  fault:
                    description: Why there are no lines. Absent on success.
                    maxLength: 512
                    type: string
                  key:
                    description: The public key of the request that this answers.
                    maxLength: 64
                    type: string
                  sealed:
                    description: The lines, encrypted to that key, in base64. Only the caller can read them.
                    maxLength: 98304
                    type: string
                required:
                - key
                type: object
              notices:
                default: []
                description: Problems of the reporter itself, such as a damaged state file or an init system that cannot be asked.
                items:
                  maxLength: 512
                  type: string
                maxItems: 8
                type: array
              projectionKey:
                description: The public key, in base64, that signs this node's projection, which is the health summary that the reporter serves to other systems. Absent if the projection is not served.
                maxLength: 64
                type: string
              reboot:
                description: Whether the node requires a reboot. It changes no verdict. Absent until the reporter has looked.
                properties:
                  findings:
                    description: Each reason for a reboot, and each check that could not be made. Empty if the node requires no reboot.
                    items:
                      description: A reason for a reboot, with its details.
                      properties:
                        message:
                          description: A human-readable message that says what was found.
                          maxLength: 512
                          type: string
                        reason:
                          description: NewerKernel, SentinelFile (the distribution asks for a reboot), StaleCoreUnit (PID 1, the journal or D-Bus runs code that has been replaced), or CheckFailed.
                          maxLength: 64
                          type: string
                      required:
                      - message
                      - reason
                      type: object
                    maxItems: 8
                    type: array
                type: object
              reporterVersion:
                default: ''
                description: The version of the reporter.
                maxLength: 64
                type: string
              sequence:
                description: A counter that increases each time this reporter process writes the status.
                format: int64
                minimum: 0
                type: integer
              shuttingDown:
                description: True once the node has begun to shut down or to reboot. No check counts then.
                type: boolean
              softReboots:
                description: How often the node has been soft-rebooted in that boot. Absent unless its systemd counts that, which takes version 256.
                format: int64
                minimum: 0
                type: integer
              undeclaredServices:
                description: The running services that no DaemonIdentity declares on this node, for nodevouch coverage. Absent if the reporter has not listed the node's services.
                items:
                  maxLength: 256
                  type: string
                maxItems: 256
                type: array
            required:
            - instance
            - sequence
            type: object
        required:
        - spec
        title: NodeReport
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "nodevouch.crdMetadata" . | nindent 2 }}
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "nodevouch.crdMetadata" . | nindent 2 }}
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "nodevouch.crdMetadata" . | nindent 2 }}
  name: transitionapprovals.nodevouch.dev
spec:
  group: nodevouch.dev
  names:
    categories:
    - nodevouch
    kind: TransitionApproval
    plural: transitionapprovals
    shortNames:
    - approval
    - approvals
    singular: transitionapproval
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.proposal
      name: Proposal
      type: string
    - jsonPath: .spec.decision
      name: Decision
      type: string
    - jsonPath: .spec.author.name
      name: Author
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'A TransitionApproval approves or denies a TransitionProposal. It has no status of its own: the proposal''s status.approvals shows whether it counts.'
        properties:
          spec:
            description: The proposal that is approved or denied, and by whom. The spec cannot be edited after creation.
            properties:
              author:
                description: The user who created the approval. Set by the operator's admission webhook, which overwrites any value that you supply.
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
              decision:
                description: Approve or Deny. A denial ends the proposal and cannot be undone.
                enum:
                - Approve
                - Deny
                type: string
              digest:
                description: 'The proposal''s status.digest, which identifies what you reviewed: the proposal''s spec, its nodes, what the action would disturb, and the policy. An approval stops counting if the proposal''s digest changes.'
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: must be sha256- and 64 lower-case hex digits
                  rule: self.matches(r'^sha256-[0-9a-f]{64}$')
              proposal:
                description: The name of the TransitionProposal to approve or deny.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be an object name of lower-case letters, digits, hyphens and dots
                  rule: self.matches(r'^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$')
              reason:
                description: One line of free text that says why the proposal is approved or denied.
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: must be one line that is not blank
                  rule: self.matches(r'^ *[^ \x00-\x1f\x7f-\x9f][^\x00-\x1f\x7f-\x9f]*$')
            required:
            - decision
            - digest
            - proposal
            type: object
            x-kubernetes-validations:
            - message: an approval cannot be edited
              rule: self == oldSelf
        required:
        - spec
        title: TransitionApproval
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "nodevouch.crdMetadata" . | nindent 2 }}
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "nodevouch.crdMetadata" . | nindent 2 }}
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "nodevouch.crdMetadata" . | nindent 2 }}
  name: proposalnodesets.nodevouch.dev
spec:
  group: nodevouch.dev
  names:
    categories:
    - nodevouch
    kind: ProposalNodeSet
    plural: proposalnodesets
    singular: proposalnodeset
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A ProposalNodeSet lists the nodes of a large rollout, so that the proposal's status need not repeat them in every write. Only the operator creates one, and it is deleted with its proposal.
        properties:
          spec:
            description: The nodes that one decision of a proposal is for.
            properties:
              nodes:
                description: The names of all of the proposal's nodes, in order.
                items:
                  maxLength: 253
                  type: string
                maxItems: 10000
                type: array
              uids:
                description: The proposal's status.uids.nodes.
                items:
                  maxLength: 8
                  type: string
                maxItems: 10000
                type: array
            required:
            - nodes
            - uids
            type: object
        required:
        - spec
        title: ProposalNodeSet
        type: object
    served: true
    storage: true
{{- end }}
