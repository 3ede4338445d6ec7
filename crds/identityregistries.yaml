# Generated from operator/api by `cargo lab generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
