# runbook_url is relative to the top of the repository. Put the address of your copy before it.
groups:
  - name: nodevouch
    rules:
      - alert: NodevouchNoLeader
        expr: absent(nodevouch_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No nodevouch operator leads, so every status is expiring"
          runbook_url: docs/runbook.md#nodevouchnoleader
      - alert: NodevouchWatchFailing
        expr: max by (resource) (nodevouch_watch_unsynced) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The operator cannot watch {{ $labels.resource }}, so rollouts and repairs stand still"
          runbook_url: docs/runbook.md#nodevouchwatchfailing
      - alert: NodevouchDaemonFailedWidely
        expr: sum by (daemon) (max by (daemon, pool) (nodevouch_daemon_nodes{state="Failed"})) > 10
        # It fires before the alerts of single nodes would, and lasts until they can take over.
        for: 2m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.daemon }} has failed on {{ $value }} nodes
            {{- with printf "nodevouch_failing_node{daemon=%q, state='Failed'}" $labels.daemon | query | sortByLabel "node" }},
            such as {{ first . | label "node" }}: {{ first . | label "reason" }}{{ end }}
          description: "Run: nodevouch status {{ $labels.daemon }}"
          runbook_url: docs/runbook.md#nodevouchdaemonfailedwidely
      - alert: NodevouchDaemonFailed
        # The reason is not a label, because a daemon in a crash loop has one after another, and each would page anew.
        expr: |
          max by (node, pool, daemon) (nodevouch_failing_node{state="Failed"})
          unless on (daemon) (
            ALERTS{alertname="NodevouchDaemonFailedWidely", alertstate="firing"}
            and on (daemon) sum by (daemon) (max by (daemon, pool) (nodevouch_daemon_nodes{state="Failed"})) > 10)
        for: 5m
        keep_firing_for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.daemon }} has failed on {{ $labels.node }}
            {{- with printf "nodevouch_failing_node{node=%q, daemon=%q}" $labels.node $labels.daemon | query }}:
            {{ first . | label "reason" }}{{ end }}
          description: "Run: nodevouch why {{ $labels.node }} {{ $labels.daemon }}"
          runbook_url: docs/runbook.md#nodevouchdaemonfailed
      - alert: NodevouchDaemonFailedOnCordonedNode
        expr: max by (node, pool, daemon) (nodevouch_failing_node{state="Cordoned"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.daemon }} has failed on {{ $labels.node }}, which is cordoned"
          runbook_url: docs/runbook.md#nodevouchdaemonfailedoncordonednode
      - alert: NodevouchDaemonUnknownWidely
        expr: max(sum by (daemon) (max by (daemon, pool) (nodevouch_daemon_nodes{state="Unknown"}))) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Daemons on {{ $value }} nodes cannot be verified"
          runbook_url: docs/runbook.md#nodevouchdaemonunknownwidely
      - alert: NodevouchDaemonUnknown
        # A dead kubelet makes the node's other daemons Unknown, and has its own alert.
        expr: |
          max by (node, pool) (nodevouch_failing_node{state="Unknown"})
          unless on (node) nodevouch_failing_node{state=~"Failed|Cordoned"}
          unless on () ALERTS{alertname="NodevouchDaemonUnknownWidely", alertstate="firing"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            Daemons on {{ $labels.node }} cannot be verified
            {{- with printf "nodevouch_failing_node{node=%q, state='Unknown'}" $labels.node | query | sortByLabel "daemon" }}:
            {{ first . | label "reason" }}{{ end }}
          runbook_url: docs/runbook.md#nodevouchdaemonunknown
      - alert: NodevouchNotConforming
        expr: sum by (daemon) (max by (daemon, pool) (nodevouch_daemon_nodes{state="NotConforming"})) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.daemon }} is not set up as declared on {{ $value }} nodes"
          runbook_url: docs/runbook.md#nodevouchnotconforming
      - alert: NodevouchDeclarationNotChecked
        expr: |
          max by (kind, name) (nodevouch_declaration_ready{status!="True"}) == 1
          unless on (kind, name) nodevouch_declaration_nodes{verdict=~"Failed|Unknown"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} is checked on no node"
          runbook_url: docs/runbook.md#nodevouchdeclarationnotchecked
      - alert: NodevouchDaemonStale
        # The range bridges a failover of the operator, which would otherwise start the day again.
        expr: max by (kind, name) (max_over_time(nodevouch_declaration_stale_nodes[10m])) > 0
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} has needed a restart for a day, now on {{ $value }} nodes"
          runbook_url: docs/runbook.md#nodevouchdaemonstale
      - alert: NodevouchGateCapped
        # It does not fire if overrides and rollouts can account for all those nodes.
        expr: |
          max by (daemon) (nodevouch_gate_spared_nodes) > 0
          unless on (daemon) max by (daemon) (nodevouch_gate_spared_nodes)
            <= sum by (daemon) (max by (daemon, pool) (nodevouch_daemon_nodes{state="Maintenance"}))
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The gate of {{ $labels.daemon }} is at its cap, and {{ $value }} unproven nodes stay in service"
          runbook_url: docs/runbook.md#nodevouchgatecapped
      - alert: NodevouchNodesHeld
        expr: sum(max by (since) (nodevouch_gate_tainted_nodes)) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The gate has kept pods off {{ $value }} nodes for a long time"
          runbook_url: docs/runbook.md#nodevouchnodesheld
      - alert: NodevouchRepairSuspended
        expr: max by (daemon) (nodevouch_repair_suspended) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.daemon }} is down on too many nodes to be repaired"
          runbook_url: docs/runbook.md#nodevouchrepairsuspended
      - alert: NodevouchUnattributedRestarts
        expr: max by (daemon) (nodevouch_unattributed_restart_nodes) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Something outside nodevouch has restarted {{ $labels.daemon }} on {{ $value }} nodes, so its rollouts wait"
          runbook_url: docs/runbook.md#nodevouchunattributedrestarts
      - alert: NodevouchNodeBlocked
        expr: max(nodevouch_blocked_nodes) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "An undo has failed on {{ $value }} nodes"
          runbook_url: docs/runbook.md#nodevouchnodeblocked
      - alert: NodevouchProposalWaiting
        expr: max(nodevouch_proposals{phase="AwaitingApproval"}) > 0
        for: 4h
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} proposals await approval"
          runbook_url: docs/runbook.md#nodevouchproposalwaiting
