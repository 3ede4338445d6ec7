# Each trouble begins at minute 5. Its alert is quiet until its time is up, and fires then.
rule_files: [alerts.yaml]
tests:
  # A stale daemon pages no one. The operator is away for a moment at minute 600.
  - interval: 1m
    input_series:
      - {series: 'nodevouch_declaration_ready{kind="StartupReceipt", name="sshd", status="False"}', values: 0 0 0 0 0 1x1500}
      - {series: 'nodevouch_declaration_ready_ignoring_stale{kind="StartupReceipt", name="sshd", status="False"}', values: 0x1500}
      - {series: 'nodevouch_declaration_stale_nodes{kind="StartupReceipt", name="sshd"}', values: 0 0 0 0 0 3x595 stale _ 3x900}
    alert_rule_test:
      - {alertname: NodevouchDaemonFailed, eval_time: 1445m}
      - {alertname: NodevouchDaemonStale, eval_time: 1444m}
      - alertname: NodevouchDaemonStale
        eval_time: 1445m
        exp_alerts:
          - exp_labels: {severity: warning, kind: StartupReceipt, name: sshd}
            exp_annotations:
              summary: "StartupReceipt sshd has needed a restart for a day, now on 3 nodes"
              runbook_url: docs/runbook.md#nodevouchdaemonstale
  - interval: 1m
    input_series:
      - {series: 'nodevouch_leader', values: 1 1 1 1 1 0x400}
      - {series: 'nodevouch_declaration_ready_ignoring_stale{kind="DaemonIdentity", name="sshd", status="False"}', values: 0 0 0 0 0 1x400}
      - {series: 'nodevouch_declaration_ready_ignoring_stale{kind="DaemonIdentity", name="sshd", status="Unknown"}', values: 0 0 0 0 0 1x400}
      - {series: 'nodevouch_watch_unsynced{resource="Policy"}', values: _ _ _ _ _ 1x400}
      - {series: 'nodevouch_gate_spared_nodes{daemon="gpu"}', values: _ _ _ _ _ 3x400}
      - {series: 'nodevouch_gate_tainted_nodes{since="Service"}', values: 0 0 0 0 0 3x400}
      - {series: 'nodevouch_repair_suspended{daemon="gpu"}', values: _ _ _ _ _ 1x400}
      - {series: 'nodevouch_unattributed_restart_nodes{daemon="sshd"}', values: _ _ _ _ _ 12x400}
      - {series: 'nodevouch_blocked_nodes{reason="UndoFailed"}', values: 0 0 0 0 0 3x400}
      - {series: 'nodevouch_proposals{phase="AwaitingApproval"}', values: 0 0 0 0 0 3x400}
    alert_rule_test:
      - {alertname: NodevouchNoLeader, eval_time: 6m}
      - alertname: NodevouchNoLeader
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No nodevouch operator leads, so every status is expiring"
              runbook_url: docs/runbook.md#nodevouchnoleader
      - {alertname: NodevouchWatchFailing, eval_time: 9m}
      - alertname: NodevouchWatchFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, resource: Policy}
            exp_annotations:
              summary: "The operator cannot watch Policy, so rollouts and repairs stand still"
              runbook_url: docs/runbook.md#nodevouchwatchfailing
      - {alertname: NodevouchDaemonFailed, eval_time: 9m}
      - alertname: NodevouchDaemonFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, kind: DaemonIdentity, name: sshd}
            exp_annotations:
              summary: "DaemonIdentity sshd has failed"
              runbook_url: docs/runbook.md#nodevouchdaemonfailed
      - {alertname: NodevouchDaemonUnknown, eval_time: 19m}
      - alertname: NodevouchDaemonUnknown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, kind: DaemonIdentity, name: sshd}
            exp_annotations:
              summary: "DaemonIdentity sshd cannot be verified"
              runbook_url: docs/runbook.md#nodevouchdaemonunknown
      - {alertname: NodevouchGateCapped, eval_time: 5m}
      - alertname: NodevouchGateCapped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, daemon: gpu}
            exp_annotations:
              summary: "The gate of gpu is at its cap, and 3 unproven nodes stay in service"
              runbook_url: docs/runbook.md#nodevouchgatecapped
      - {alertname: NodevouchNodesHeld, eval_time: 34m}
      - alertname: NodevouchNodesHeld
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "The gate has kept pods off 3 nodes for a long time"
              runbook_url: docs/runbook.md#nodevouchnodesheld
      - {alertname: NodevouchRepairSuspended, eval_time: 9m}
      - alertname: NodevouchRepairSuspended
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, daemon: gpu}
            exp_annotations:
              summary: "gpu is down on too many nodes to be repaired"
              runbook_url: docs/runbook.md#nodevouchrepairsuspended
      - {alertname: NodevouchUnattributedRestarts, eval_time: 5m}
      - alertname: NodevouchUnattributedRestarts
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, daemon: sshd}
            exp_annotations:
              summary: "Something outside nodevouch has restarted sshd on 12 nodes, so its rollouts wait"
              runbook_url: docs/runbook.md#nodevouchunattributedrestarts
      - {alertname: NodevouchNodeBlocked, eval_time: 5m}
      - alertname: NodevouchNodeBlocked
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "An undo has failed on 3 nodes"
              runbook_url: docs/runbook.md#nodevouchnodeblocked
      - {alertname: NodevouchProposalWaiting, eval_time: 244m}
      - alertname: NodevouchProposalWaiting
        eval_time: 245m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: "3 proposals await approval"
              runbook_url: docs/runbook.md#nodevouchproposalwaiting
