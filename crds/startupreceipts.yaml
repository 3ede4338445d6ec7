# Generated from operator/api by `cargo lab generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
