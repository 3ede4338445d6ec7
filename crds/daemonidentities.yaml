# Generated from operator/api by `cargo lab generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
