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
      - alert: NodevouchDaemonFailed
        expr: max by (kind, name) (nodevouch_declaration_ready_ignoring_stale{status="False"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} has failed"
          runbook_url: docs/runbook.md#nodevouchdaemonfailed
      - alert: NodevouchDaemonUnknown
        expr: max by (kind, name) (nodevouch_declaration_ready_ignoring_stale{status="Unknown"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} cannot be verified"
          runbook_url: docs/runbook.md#nodevouchdaemonunknown
      - alert: NodevouchDaemonStale
        # The range bridges a failover of the operator, which would otherwise start the day again.
        expr: max by (kind, name) (max_over_time(nodevouch_declaration_stale_nodes[10m])) > 0
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} has needed a restart for a day, now on {{ $value }} nodes"
          runbook_url: docs/runbook.md#nodevouchdaemonstale
      - alert: NodevouchGateCapped
        expr: max by (daemon) (nodevouch_gate_spared_nodes) > 0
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
