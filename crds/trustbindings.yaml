# Generated from operator/api by `cargo lab generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
