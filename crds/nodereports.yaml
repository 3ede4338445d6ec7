# Generated from operator/api by `cargo lab generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
