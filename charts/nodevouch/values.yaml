image:
  repository: localhost/nodevouch
  # The image tag. If empty, the chart's appVersion is used.
  tag: ""
  # The image digest, as sha256:HEX. If set, it takes precedence over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

crds:
  # Whether the chart installs the CRDs. Set to false if you apply the files in crds/ some other way.
  install: true
  # Whether the CRDs survive an uninstall. If false, uninstalling deletes them, and every nodevouch object with them.
  # The Secret nodevouch-author-key stays or goes with them.
  keep: true

log:
  # The log format: text or json.
  format: text
  # The log level, optionally with levels for single modules, such as info,nodevouch_host=debug.
  level: info

# The Deployment that writes statuses, runs the gate and coordinates rollouts.
operator:
  # One replica is the leader. The others are standbys that are ready to take over.
  replicas: 2
  # The maximum number of Lease renewals per second from all reporters together. Each reporter renews every 2 s. If the
  # cluster has more than twice this many nodes, reporters renew less often.
  renewalBudget: 50
  # These requests are enough for 1,200 nodes with 20 daemons each. There is no memory limit, so that the operator is
  # not killed when the cluster grows.
  resources:
    requests: {cpu: 50m, memory: 80Mi}
  priorityClassName: system-cluster-critical
  nodeSelector:
    kubernetes.io/os: linux
  # Extra tolerations. Every nodevouch pod always tolerates the gate's taint.
  tolerations: []
  # If empty, the replicas prefer to run on different nodes.
  affinity: {}
  podLabels: {}
  podAnnotations: {}
  extraEnv: []

# The Deployment that turns statuses and Node conditions Unknown once no operator keeps them up to date. Apart from its
# resources, its pod has the operator's settings.
watchdog:
  resources:
    requests: {cpu: 5m, memory: 24Mi}

# The gate taints a Node whose daemons are not verified. A DaemonIdentity turns it on with spec.gate.
gate:
  # The key of the gate's taint. Under any key but this one, the taint has the value nodevouch-unverified. If you change
  # the key, the operator moves each Node's taint to the new one.
  taintKey: nodevouch.dev/unverified
  # How long a gated daemon can be Unknown before its Node is tainted. Keep this above 2m.
  grace: 5m
  # The maximum number of gated Nodes that the gate can take out of service, in all and in each pool and zone: a count,
  # or a percentage that is rounded down. At least one Node is always allowed.
  cap: 20%
  # Whether to run a Job after an uninstall that removes nodevouch's taints, cordons, Node conditions and finalizers,
  # and turns every status Unknown.
  releaseOnUninstall: true

# What `nodevouch coverage` and its metric count as undeclared.
coverage:
  # Services that need no declaration. A * matches any text, and the suffix .service can be omitted.
  ignore: []

# Objects for Prometheus and Grafana. For each, `labels` are those by which your Prometheus or Grafana selects it, and
# an empty `namespace` means nodevouch's own.
monitoring:
  # A PodMonitor for the operator's metrics. It needs the Prometheus Operator.
  podMonitor:
    enabled: false
    namespace: ""
    labels: {}
  # A PrometheusRule with the alerts. It needs the Prometheus Operator.
  rules:
    enabled: false
    namespace: ""
    labels: {}
    # The address of your copy of docs/runbook.md. Each alert links to its section there.
    runbookUrl: ""
  # A ConfigMap with the dashboard, for the sidecar of Grafana's chart.
  dashboard:
    enabled: false
    namespace: ""
    labels:
      grafana_dashboard: "1"

# The operator's admission webhook, which records authors and validates IdentityRegistries.
webhook:
  # The webhook's port on the operator's pods. The API server must be able to reach it. A private GKE cluster allows
  # port 10250 by default.
  port: 10250
  # The webhook's URL, as https://HOST:PORT. Set this if the API server cannot reach the operator's Service. If empty,
  # the Service is used.
  url: ""

# The read-only DaemonSet that runs the checks on each node.
reporter:
  # The port for health probes. The reporter uses the host's network, so this port must be free on each node's loopback
  # address.
  probePort: 19470
  # A directory on the host for the reporter's state: the records that keep health statements from being replayed, and
  # the key that signs the projection.
  stateDir: /var/lib/nodevouch/reporter
  # The rate limit of the health socket, in frames per second for each user on the host. The limit is ten times higher
  # on a connection once one of its statements has been accepted.
  healthRate: 500
  # The address on which to accept health statements over Idunn's RUDP protocol, such as 127.0.0.1:17870. If empty, RUDP
  # is disabled.
  rudpBind: ""
  # The address on which to serve the projection, a signed record of daemon health for consumers outside the cluster,
  # such as 0.0.0.0:19471. If empty, the projection is not served.
  projectionBind: ""
  # The UDP address on which to serve the projection to Idunn's consumers, by their snapshot query, such as
  # 0.0.0.0:17871. If empty, queries are not answered.
  queryBind: ""
  # How many reporter pods an upgrade replaces at once. A node is Unknown while its reporter is being replaced, so this
  # is also how many nodes are unverified during an upgrade.
  maxUnavailable: 10%
  minReadySeconds: 5
  # The reporter uses far less CPU than this. On a saturated node, the request decides how soon it gets to run.
  resources:
    requests: {cpu: 100m, memory: 24Mi}
    limits: {memory: 96Mi}
  priorityClassName: system-node-critical
  # The nodes that run a reporter. A Linux node without one is Unknown for every declaration that selects it. Fargate's
  # Nodes and virtual ones are always left out.
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - operator: Exists
  affinity: {}
  # The default AppArmor and SELinux profiles would keep the reporter from reading the host's processes.
  appArmorProfile:
    type: Unconfined
  seLinuxOptions:
    type: spc_t
  podLabels: {}
  podAnnotations: {}
  # If the API server's Service address works only once the CNI is up, set KUBERNETES_SERVICE_HOST and
  # KUBERNETES_SERVICE_PORT here.
  extraEnv: []

# The DaemonSet that carries out proposals. It is the only component that changes a host.
executor:
  # Whether to run the executor. A proposal is rejected if one of its nodes has none.
  enabled: false
  # The units that the executor can act on. Any unit that an action would also disturb must be listed too. A * matches
  # any text, and the suffix .service can be omitted.
  allowedUnits: []
  # The systemd directives that a change can set or remove in those units. A * matches any text. Directives outside
  # nodevouch's catalog are never allowed.
  allowedDirectives: ["*"]
  # The IdentityRegistries whose accounts the executor can create. A * matches any text.
  allowedRegistries: ["*"]
  # Set to true to let the executor reboot its node. A reboot disturbs every unit, whatever allowedUnits says.
  allowReboot: false
  # Set to true to also act on nodes that run OpenRC. This makes the executor's container privileged.
  openrc: false
  # The port for health probes, on each node's loopback address.
  probePort: 19472
  # A directory on the host for the executor's journal, which records the node's transitions, overrides and generations.
  stateDir: /var/lib/nodevouch/executor
  maxUnavailable: 10%
  minReadySeconds: 0
  resources:
    requests: {cpu: 50m, memory: 24Mi}
    limits: {memory: 96Mi}
  priorityClassName: system-node-critical
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - operator: Exists
  affinity: {}
  appArmorProfile:
    type: Unconfined
  seLinuxOptions:
    type: spc_t
  podLabels: {}
  podAnnotations: {}
  extraEnv: []
